//! `willreturn` on functions with counted loops.

use super::holds;

/// A loop that counts `%i` up from any start, and goes round again while `%c` holds.
fn counting(step: &str, test: &str, claim: &str) {
    holds(&format!(
        "; @f {claim}
        define void @f(i8 %start, i8 %n, i32 %wide, ptr %p) {{
          e: br label %a
          a: %i = phi i8 [ %start, %e ], [ %next, %a ]  %next = {step}  %m = load i8, ptr %p  {test}
          br i1 %c, label %a, label %b
          b: ret void }}"
    ));
}

#[test]
fn a_counter_that_must_not_wrap_ends_its_loop() {
    for (step, test) in [
        ("add nsw i8 %i, 2", "%c = icmp sle i8 %next, %n"),
        ("sub nuw i8 %i, 1", "%c = icmp ne i8 %i, %m"),
        ("add nuw i8 %i, 1", "%w = zext i8 %i to i32  %c = icmp ult i32 %w, %wide"),
        ("add nsw i8 %i, 1", "%q = getelementptr i8, ptr %p, i8 %i  %c = load i1, ptr %q"),
    ] {
        counting(step, test, "willreturn mustprogress");
    }
}

#[test]
fn a_counter_that_does_not_move_or_is_not_tested_ends_nothing() {
    for (step, test) in [
        ("add nsw i8 %i, 0", "%c = icmp slt i8 %i, %n"),
        ("add nsw i8 %i, %n", "%c = icmp slt i8 %i, 9"),
        ("sub nsw i8 1, %i", "%c = icmp slt i8 %i, 9"),
        ("add nsw i8 %n, 1", "%c = icmp slt i8 %next, 9"),
        ("add nsw i8 %i, 1", "%c = icmp slt i8 %m, 9"),
        ("add nsw i8 %i, 1", "%f = freeze i8 %i  %c = icmp sle i8 %f, %n"),
        ("add i8 %i, 1", "%w = zext i8 %i to i32  %c = icmp ult i32 %w, %wide"),
        ("add i8 %i, 1", "%c = icmp ne i8 %i, %m"),
        ("add i8 %i, 1", "%c = icmp ne i8 %i, %next"),
        ("add i8 %i, 1", "%c = icmp ule i8 %i, %n"),
        ("add i8 %i, 2", "%c = icmp ult i8 %i, %n"),
        ("ashr i8 %i, 1", "%c = icmp ne i8 %i, 0"),
    ] {
        counting(step, test, "!willreturn !mustprogress");
    }
}

#[test]
fn a_wrapping_counter_ends_its_loop_at_a_strict_or_fixed_bound() {
    for test in ["%c = icmp ult i8 %i, %m", "%c = icmp sgt i8 %n, %next", "%c = icmp ne i8 %next, %n"] {
        counting("add i8 %i, -3", test, "willreturn");
    }
}

#[test]
fn a_loop_that_is_said_to_end_does_so_from_every_start() {
    type Step = (&'static str, fn(u8, u8) -> u8);
    type Test = (&'static str, fn(u8, u8) -> bool);
    let steps: [Step; 4] = [
        ("add", u8::wrapping_add),
        ("sub", u8::wrapping_sub),
        ("lshr", |a, b| a >> b),
        ("udiv", |a, b| a / b),
    ];
    let tests: [Test; 10] = [
        ("eq", |a, b| a == b),
        ("ne", |a, b| a != b),
        ("ult", |a, b| a < b),
        ("ule", |a, b| a <= b),
        ("ugt", |a, b| a > b),
        ("uge", |a, b| a >= b),
        ("slt", |a, b| (a as i8) < b as i8),
        ("sle", |a, b| a as i8 <= b as i8),
        ("sgt", |a, b| a as i8 > b as i8),
        ("sge", |a, b| a as i8 >= b as i8),
    ];
    let (mut random, mut ir, mut ends) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for number in 0..3000 {
        let ((op, step), (predicate, test)) = (steps[random.usize(..4)], tests[random.usize(..10)]);
        let (by, bound) = (random.u8(1..8), random.u8(..8).wrapping_sub(4) ^ (random.u8(..2) << 7));
        let (is_swapped, stays_if) = (random.bool(), random.bool());
        let stays = |i| stays_if == if is_swapped { test(bound, i) } else { test(i, bound) };
        let turns = |start| std::iter::successors(Some(start), |&i| Some(step(i, by))).take(257);
        ends.push((0..=255).all(|start| !turns(start).all(stays)));
        let operands = if is_swapped { format!("{bound}, %i") } else { format!("%i, {bound}") };
        let labels = if stays_if { "%a, label %b" } else { "%b, label %a" };
        ir += &format!(
            "define void @f{number}(i8 %start) {{
              e: br label %a
              a: %i = phi i8 [ %start, %e ], [ %next, %a ]  %next = {op} i8 %i, {by}
              %c = icmp {predicate} i8 {operands}  br i1 %c, label {labels}
              b: ret void }}\n"
        );
    }
    let found = crate::support::facts(&ir, "willreturn");
    for (number, ends) in ends.iter().enumerate() {
        assert!(*ends || !found.contains_key(&format!("@f{number}")), "@f{number} may never end");
    }
    assert!(found.len() * 10 > ends.iter().filter(|&&ends| ends).count() * 7, "{} found", found.len());
}

#[test]
fn a_walk_within_an_object_ends() {
    for (flag, claim) in [("inbounds", "willreturn"), ("", "!willreturn")] {
        holds(&format!(
            "; @f {claim}
            define void @f(ptr %s) {{
              e: br label %a
              a: %p = phi ptr [ %s, %e ], [ %q, %a ]  %q = getelementptr {flag} i8, ptr %p, i64 1
              %c = icmp ne ptr %q, null  br i1 %c, label %a, label %b
              b: ret void }}"
        ));
    }
}

#[test]
fn every_turn_must_count_and_pass_the_test() {
    holds(
        "; @skips_test !willreturn; @skips_step !willreturn; @no_exit !willreturn; @second_entry !willreturn
        define void @skips_test(i1 %skip) {
          e: br label %a
          a: %i = phi i8 [ 0, %e ], [ %next, %l ]  %next = add i8 %i, 1  br i1 %skip, label %l, label %t
          t: %c = icmp ult i8 %i, 9  br i1 %c, label %l, label %b
          l: br label %a
          b: ret void }
        define void @skips_step(i1 %skip) {
          e: br label %a
          a: %i = phi i8 [ 0, %e ], [ %next, %l ], [ %i, %t ]  %c = icmp ult i8 %i, 9  br i1 %c, label %t, label %b
          t: br i1 %skip, label %a, label %l
          l: %next = add nsw i8 %i, 1  br label %a
          b: ret void }
        define void @no_exit(ptr %p) {
          e: br label %a
          a: %i = phi i64 [ 0, %e ], [ %next, %a ], [ %next, %t ]  %next = add nsw i64 %i, 1
          %c = icmp slt i64 %i, 9  br i1 %c, label %a, label %t
          t: br label %a }
        define void @second_entry(i1 %side, i1 %stay) {
          e: br i1 %side, label %a, label %l
          a: %i = phi i8 [ 0, %e ], [ %j, %l ]  %next = add nsw i8 %i, 1  %c = icmp slt i8 %i, 9  br i1 %c, label %l, label %b
          l: %j = phi i8 [ 0, %e ], [ 0, %a ]  br label %a
          b: ret void }",
    );
}

#[test]
fn nested_loops_must_each_end() {
    for (inner, outer, claim) in [(1, 1, "willreturn"), (0, 1, "!willreturn"), (1, 0, "!willreturn")] {
        holds(&format!(
            "; @f {claim}
            define void @f(i32 %n) {{
              e: br label %outer
              outer: %i = phi i32 [ 0, %e ], [ %i1, %l ]  %c = icmp slt i32 %i, %n  br i1 %c, label %inner, label %b
              inner: %j = phi i32 [ 0, %outer ], [ %j1, %inner ]  %j1 = add nsw i32 %j, {inner}
              %d = icmp slt i32 %j1, %n  br i1 %d, label %inner, label %l
              l: %i1 = add nsw i32 %i, {outer}  br label %outer
              b: ret void }}"
        ));
    }
}
