//! `returned`, `noundef` and `range`.

use super::holds;

#[test]
fn returned_needs_the_same_argument_on_every_path() {
    holds(
        "; @same:arg1 returned; @above:arg0 returned; @own:arg0 returned; @either:arg0 !returned; @either:arg1 !returned
        define i32 @same(i32 %a, i32 %b) { ret i32 %b }
        define i32 @above(i32 %a) { %v = call i32 @same(i32 0, i32 %a)  ret i32 %v }
        define i32 @own(i32 %a, i1 %c) {
          br i1 %c, label %x, label %y  x: %v = call i32 @own(i32 %a, i1 false)  ret i32 %v  y: ret i32 %a }
        define i32 @either(i32 %a, i32 %b, i1 %c) { %v = select i1 %c, i32 %a, i32 %b  ret i32 %v }
        ; @swaps:arg0 !returned; @swaps:arg1 !returned; @moved:arg0 !returned
        define i32 @swaps(i32 %a, i32 %b, i1 %c) {
          br i1 %c, label %x, label %y  x: %v = call i32 @swaps(i32 %b, i32 %a, i1 false)  ret i32 %v  y: ret i32 %a }
        define ptr @moved(ptr %p) { %q = getelementptr i8, ptr %p, i64 1  ret ptr %q }",
    );
}

#[test]
fn noundef_survives_only_operations_that_make_no_poison() {
    holds(
        "; @adds:return noundef; @frozen:return noundef; @shifts:return noundef; @promised:return noundef
        define i32 @adds(i32 noundef %a) { %v = add i32 %a, 1  ret i32 %v }
        define i32 @frozen(i32 %a) { %v = freeze i32 %a  ret i32 %v }
        define i32 @shifts(i32 noundef %a) { %v = shl i32 %a, 31  ret i32 %v }
        define i32 @promised(ptr %p) { %v = load i32, ptr %p, !noundef !{}  ret i32 %v }
        ; @given:return !noundef; @overflows:return !noundef; @far:return !noundef; @loads:return !noundef
        define i32 @given(i32 %a) { %v = add i32 %a, 1  ret i32 %v }
        define i32 @overflows(i32 noundef %a) { %v = add nsw i32 %a, 1  ret i32 %v }
        define i32 @far(i32 noundef %a, i32 noundef %n) { %v = shl i32 %a, %n  ret i32 %v }
        define i32 @loads(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        ; @converts:return !noundef; @fast:return !noundef; @disjoint:return !noundef; @chooses:return !noundef
        define i32 @converts(float noundef %a) { %v = fptosi float %a to i32  ret i32 %v }
        define float @fast(float noundef %a) { %v = fadd nnan float %a, %a  ret float %v }
        define i32 @disjoint(i32 noundef %a) { %v = or disjoint i32 %a, 1  ret i32 %v }
        define i32 @chooses(i1 %c) { %v = select i1 %c, i32 1, i32 2  ret i32 %v }
        ; @partly:return !noundef; @lanes:return !noundef
        define i32 @partly(i1 noundef %c) { %v = select i1 %c, i32 1, i32 undef  ret i32 %v }
        define <2 x i32> @lanes() { ret <2 x i32> <i32 1, i32 poison> }",
    );
}

#[test]
fn a_stated_attribute_that_may_be_broken_stands_against_noundef() {
    holds(
        "; @null:return !noundef; @aligned:return !noundef; @ranged:return !noundef; @number:return !noundef
        define nonnull ptr @null(ptr noundef %p) { ret ptr %p }
        define align 8 ptr @aligned(ptr noundef %p) { ret ptr %p }
        define range(i32 0, 9) i32 @ranged(i32 noundef %a) { ret i32 %a }
        define nofpclass(nan) float @number(float noundef %a) { ret float %a }
        ; @kept:return noundef; @on_call:return !noundef; @callee:arg0 !noundef
        define range(i32 0, 9) i32 @kept(i32 noundef %a) { %v = and i32 %a, 7  ret i32 %v }
        define ptr @same(ptr noundef %p) { ret ptr %p }
        define internal void @callee(ptr %p) { ret void }
        define ptr @on_call(ptr noundef %p) {
          call void @callee(ptr nonnull %p)  %q = call nonnull ptr @same(ptr %p)  ret ptr %q }",
    );
}

#[test]
fn a_value_that_was_branched_on_is_defined() {
    holds(
        "; @after:return noundef; @beside:return !noundef
        define i1 @after(i1 %c) { br i1 %c, label %a, label %b  a: br label %b  b: ret i1 %c }
        define i1 @beside(i1 %c, i1 %d) {
          br i1 %d, label %a, label %b  a: br i1 %c, label %x, label %b  x: br label %b  b: ret i1 %c }",
    );
}

#[test]
fn memory_sanitizer_makes_noundef_part_of_the_convention() {
    holds(
        "; @f:return !noundef; @f:arg0 !noundef
        define internal i32 @f(i32 %a) sanitize_memory { ret i32 0 }
        define void @main() sanitize_memory { %v = call i32 @f(i32 1)  ret void }",
    );
}

#[test]
fn ranges_cross_calls_in_both_directions() {
    holds(
        "declare void @use(i32)
        ; @f:arg0 range(i32 3, 11); @f:return range(i32 4, 12); @masks:return range(i32 0, 256)
        define internal i32 @f(i32 %a) { %v = add i32 %a, 1  ret i32 %v }
        define i32 @masks(i32 %a) { %v = and i32 %a, 255  ret i32 %v }
        ; @with_undef:arg0 !range; @narrow:return range(i32 0, 4); @top:return range(i8 126, -128)
        define internal void @with_undef(i32 %a) { call void @use(i32 %a)  ret void }
        define range(i32 0, 4) i32 @narrow(i32 %a) { %v = and i32 %a, 255  ret i32 %v }
        define i8 @top(i1 %c) { %v = select i1 %c, i8 126, i8 127  ret i8 %v }
        define void @main() {
          %a = call i32 @f(i32 3)  %b = call i32 @f(i32 10)
          call void @with_undef(i32 1)  call void @with_undef(i32 undef)
          ret void }",
    );
}

#[test]
fn a_count_that_grows_around_a_cycle_has_no_range() {
    holds(
        "declare i1 @more()
        ; @down:arg0 !range; @up:return !range; @loops:return !range
        define internal void @down(i32 %n) {
          %c = call i1 @more()  br i1 %c, label %a, label %b
          a: %m = add i32 %n, 1  call void @down(i32 %m)  ret void
          b: ret void }
        define i32 @up() {
          %c = call i1 @more()  br i1 %c, label %a, label %b
          a: %n = call i32 @up()  %m = add i32 %n, 1  ret i32 %m
          b: ret i32 0 }
        define i32 @loops() {
          e: call void @down(i32 0)  br label %a
          a: %n = phi i32 [ 0, %e ], [ %m, %a ]  %m = add i32 %n, 1  %c = call i1 @more()  br i1 %c, label %a, label %b
          b: ret i32 %n }",
    );
}

#[test]
fn a_callee_that_creates_no_poison_may_still_break_its_own_attributes() {
    holds(
        "declare i32 @plain(i32) nocreateundeforpoison
        declare range(i32 0, 9) i32 @ranged(i32) nocreateundeforpoison
        ; @a:return noundef; @b:return !noundef
        define i32 @a(i32 noundef %n) { %v = call i32 @plain(i32 %n)  ret i32 %v }
        define i32 @b(i32 noundef %n) { %v = call i32 @ranged(i32 %n)  ret i32 %v }",
    );
}

#[test]
fn a_value_on_a_dead_edge_need_not_be_defined() {
    let function = |name: &str| {
        format!(
            "define i32 @after_{name}(i1 %c) {{
            entry: br i1 %c, label %call, label %end
            call: %x = call i32 @{name}()  br label %end
            end: %r = phi i32 [ %x, %call ], [ 0, %entry ]  ret i32 %r
            }}\n"
        )
    };
    holds(&format!(
        "declare i32 @fails() noreturn\ndeclare i32 @returns()
        ; @after_fails:return noundef; @after_returns:return !noundef\n{}{}",
        function("fails"),
        function("returns")
    ));
}
