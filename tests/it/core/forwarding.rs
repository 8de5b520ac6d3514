//! Stores that are forwarded to loads across calls, and the facts under that.

use super::holds;
use crate::support::{facts, llvm, optimize, run};
use serde_json::json;

#[test]
fn a_store_reaches_a_load_in_a_callee() {
    holds(
        "; CHECK-LABEL: @second(
        ; CHECK-NEXT: ret i32 7
        define internal i32 @second(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define internal i32 @pass(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  %v = call i32 @second(ptr %q)  ret i32 %v }
        define i32 @main(i32 %x) {
          %s = alloca [2 x i32]  %b = getelementptr i8, ptr %s, i64 4
          store i32 %x, ptr %s  store i32 7, ptr %b
          %v = call i32 @pass(ptr %s)  store i32 8, ptr %b  ret i32 %v }",
    );
}

#[test]
fn a_store_in_a_callee_reaches_a_load_in_its_caller() {
    holds(
        "define internal void @set(ptr %p) { store i32 5, ptr %p  ret void }
        define internal void @maybe(ptr %p, i1 %c) { br i1 %c, label %a, label %b
          a: store i32 5, ptr %p  br label %b
          b: ret void }
        ; CHECK-LABEL: @sure(
        ; CHECK: ret i32 5
        define i32 @sure() { %s = alloca i32  store i32 1, ptr %s  call void @set(ptr %s)  %v = load i32, ptr %s  ret i32 %v }
        ; CHECK-LABEL: @unsure(
        ; CHECK: ret i32 %v
        define i32 @unsure(i1 %c) {
          %s = alloca i32  store i32 1, ptr %s  call void @maybe(ptr %s, i1 %c)  %v = load i32, ptr %s  ret i32 %v }",
    );
}

#[test]
fn a_value_passes_a_call_that_writes_another_field() {
    holds(
        "declare void @unknown()
        define internal void @first(ptr %p) { store i32 5, ptr %p  call void @unknown()  ret void }
        define internal void @wide(ptr %p) { store i64 5, ptr %p  ret void }
        define internal void @any(ptr %p, i64 %i) { %q = getelementptr i32, ptr %p, i64 %i  store i32 5, ptr %q  ret void }
        ; CHECK-LABEL: @f(
        ; CHECK: call void @use(i32 %x, i32 %overlapped, i32 %indexed)
        declare void @use(i32, i32, i32)
        define void @f(i32 %x, i64 %i) {
          %s = alloca i64  %b = getelementptr i8, ptr %s, i64 4
          store i32 %x, ptr %b  call void @first(ptr %s)  %kept = load i32, ptr %b
          call void @wide(ptr %s)  %overlapped = load i32, ptr %b
          store i32 %x, ptr %b  call void @any(ptr %s, i64 %i)  %indexed = load i32, ptr %b
          call void @use(i32 %kept, i32 %overlapped, i32 %indexed)  ret void }",
    );
}

#[test]
fn a_field_that_is_never_changed_holds_its_initializer() {
    holds(
        "@config = internal global { i32, i32 } { i32 3, i32 0 }
        @leaked = internal global { i32, i32 } { i32 3, i32 0 }
        @public = global { i32, i32 } { i32 3, i32 0 }
        declare void @unknown(ptr)
        declare void @use(i32, i32, i32, i32)
        define internal void @count(ptr %p, i32 %n) { %q = getelementptr i8, ptr %p, i64 4  store i32 %n, ptr %q  ret void }
        ; CHECK: call void @use(i32 3, i32 %changed, i32 %lost, i32 %seen)
        define void @f(i32 %n) {
          call void @count(ptr @config, i32 %n)  call void @count(ptr @public, i32 %n)  call void @unknown(ptr @leaked)
          %same = load i32, ptr @config  %changed = load i32, ptr getelementptr (i8, ptr @config, i64 4)
          %lost = load i32, ptr @leaked  %seen = load i32, ptr @public
          call void @use(i32 %same, i32 %changed, i32 %lost, i32 %seen)  ret void }",
    );
}

/// What `@f` returns after storing 1 to an internal global, running `between`, and loading it again.
fn after(between: &str) -> String {
    let ir = format!(
        "@g = internal global i32 0
        @other = internal global i32 0
        @flag = global i32 0
        declare void @unknown()
        declare void @quiet() nosync
        declare void @leaf() nosync nocallback
        declare i32 @setjmp(ptr) returns_twice nosync nocallback
        define void @writes(i32 %x) {{ store i32 %x, ptr @g  ret void }}
        define internal void @writes_other(i32 %x) {{ store i32 %x, ptr @other  ret void }}
        define internal void @writes_two() {{ store i32 2, ptr @g  ret void }}
        define internal void @acquires() {{ fence acquire  ret void }}
        define i32 @f(i32 %x) {{ store i32 1, ptr @g  {between}  %v = load i32, ptr @g  ret i32 %v }}"
    );
    optimize(&ir, "core").rsplit("ret i32 ").next().unwrap().lines().next().unwrap().to_owned()
}

#[test]
fn a_global_keeps_its_value_over_calls_that_cannot_reach_a_write() {
    assert_eq!(after("call void @writes_other(i32 %x)"), "1");
    assert_eq!(after("call void @leaf()"), "1");
    assert_eq!(after("call void @writes_two()"), "2");
    assert_eq!(after("call void @writes(i32 %x)"), "%v");
    assert_eq!(after("call void @quiet()"), "%v");
    assert_eq!(after("call i32 @setjmp(ptr @flag)"), "%v");
}

#[test]
fn another_thread_may_write_a_global_wherever_this_one_synchronizes() {
    for between in [
        "call void @unknown()",
        "call void @acquires()",
        "fence seq_cst",
        "load atomic i32, ptr @flag acquire, align 4",
    ] {
        assert_eq!(after(between), "%v", "{between}");
    }
}

#[test]
fn an_address_that_gets_away_stops_forwarding() {
    holds(
        "@sink = global ptr null
        declare void @unknown()
        declare void @writes(ptr captures(none))
        declare void @reads(ptr readonly captures(none))
        declare void @use(i32, i32, i32, i32)
        define internal void @keeps(ptr %p) { store ptr %p, ptr @sink  ret void }
        define weak void @replaceable(ptr %p) { ret void }
        ; CHECK: call void @use(i32 %va, i32 %vb, i32 %vc, i32 1)
        define void @f() {
          %a = alloca i32  %b = alloca i32  %c = alloca i32  %d = alloca i32
          store i32 1, ptr %a  store i32 1, ptr %b  store i32 1, ptr %c  store i32 1, ptr %d
          call void @keeps(ptr %a)  call void @writes(ptr %b)  call void @replaceable(ptr %c)  call void @reads(ptr %d)
          call void @unknown()
          %va = load i32, ptr %a  %vb = load i32, ptr %b  %vc = load i32, ptr %c  %vd = load i32, ptr %d
          call void @use(i32 %va, i32 %vb, i32 %vc, i32 %vd)  ret void }",
    );
}

#[test]
fn an_exception_may_leave_a_callee_between_its_writes() {
    holds(
        "declare void @throws()
        declare i32 @personality(...)
        define internal void @twice(ptr %p) { store i32 1, ptr %p  call void @throws()  store i32 2, ptr %p  ret void }
        ; CHECK: ret i32 %v
        define i32 @f() personality ptr @personality {
          %s = alloca i32  store i32 2, ptr %s  invoke void @twice(ptr %s) to label %done unwind label %pad
          done: ret i32 0
          pad: landingpad { ptr, i32 } cleanup  %v = load i32, ptr %s  ret i32 %v }",
    );
}

#[test]
fn loops_recursion_and_aliases_keep_their_results() {
    let ir = "define internal void @look(ptr %p) { ret void }
        define internal i32 @aliased(ptr %p, ptr %q) { store i32 1, ptr %p  store i32 2, ptr %q  %v = load i32, ptr %p  ret i32 %v }
        define internal i32 @either(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define internal i32 @deeper(ptr %outer, i32 %n) {
          %own = alloca i32  store i32 %n, ptr %own  store i32 40, ptr %outer
          %last = icmp eq i32 %n, 0  br i1 %last, label %done, label %more
          more: %m = sub i32 %n, 1  call i32 @deeper(ptr %own, i32 %m)  br label %done
          done: %v = load i32, ptr %own  ret i32 %v }
        define i32 @main() {
          entry: %a = alloca i32  %b = alloca i32  %c = alloca i32  %d = alloca i32  %e = alloca i32
          %two = call i32 @aliased(ptr %a, ptr %a)
          store i32 3, ptr %b  store i32 4, ptr %c
          %three = call i32 @either(ptr %b)  %four = call i32 @either(ptr %c)
          %forty = call i32 @deeper(ptr %d, i32 2)
          call void @look(ptr %e)  br label %loop
          loop: %i = phi i32 [ 10, %entry ], [ %next, %skip ]
          %first = icmp eq i32 %i, 10  br i1 %first, label %keep, label %skip
          keep: store i32 %i, ptr %e  br label %skip
          skip: %ten = load i32, ptr %e  %next = add i32 %i, 1
          %end = icmp eq i32 %next, 15  br i1 %end, label %done, label %loop
          done: %s1 = add i32 %two, %three  %s2 = add i32 %s1, %four  %s3 = add i32 %s2, %forty  %sum = add i32 %s3, %ten
          %wrong = sub i32 %sum, 59  ret i32 %wrong }";
    run(&mut llvm("lli", ["--force-interpreter"]), optimize(ir, "core"));
}

#[test]
fn the_facts_can_be_listed() {
    let ir = "@g = internal global i64 0
        declare void @unknown()
        define internal i32 @read(ptr %p) { %q = getelementptr i8, ptr %p, i64 4  %v = load i32, ptr %q  ret i32 %v }
        define void @open() { call void @unknown()  ret void }
        define i32 @f() {
          %s = alloca [3 x i32]  %t = getelementptr i8, ptr %s, i64 4  store i32 1, ptr %s
          call i32 @read(ptr @g)  call i32 @read(ptr %t)  %v = load i32, ptr %s  ret i32 %v }";
    assert_eq!(facts(ir, "objects")["@read:arg0"], json!(["@f:%s+4", "@g+0"]));
    assert_eq!(facts(ir, "argument-accesses")["@read:arg0"], json!(["read 4..8"]));
    assert_eq!(facts(ir, "stack-accesses")["@f:%s"], json!(["read 0..4", "write 0..4", "read 8..12"]));
    assert_eq!(facts(ir, "global-accesses")["@g"], json!(["read 4..8"]));
    assert_eq!(facts(ir, "forwarded")["@f"], json!({ "%v": "{1}" }));
    assert_eq!(facts(ir, "reachable")["@f"], json!(["@read"]));
    assert!(!facts(ir, "reachable").contains_key("@open"));
}

#[test]
fn a_forwarded_pointer_stays_based_on_its_noalias_argument() {
    holds(
        "@g = global i32 0
        declare void @reads(ptr readonly captures(none))
        ; CHECK: store i32 1, ptr %p
        ; CHECK-NEXT: store i32 2, ptr %p
        define internal i32 @f(ptr noalias %p) {
          %s = alloca ptr  store ptr %p, ptr %s  call void @reads(ptr %s)  %q = load ptr, ptr %s
          store i32 1, ptr %p  store i32 2, ptr %q  %v = load i32, ptr %p  ret i32 %v }
        define i32 @main() { %v = call i32 @f(ptr @g)  ret i32 %v }",
    );
}

#[test]
fn formats_of_one_size_are_different_types() {
    holds(
        "declare void @reads(ptr readonly captures(none))
        ; CHECK: %v = load bfloat
        define bfloat @f(half %x) {
          %s = alloca half  store half %x, ptr %s  call void @reads(ptr %s)  %v = load bfloat, ptr %s  ret bfloat %v }",
    );
}
