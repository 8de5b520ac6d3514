//! Code that the module does not show: other definitions, other callers, and calls that do more than call.

use super::holds;
use crate::support::optimize;

#[test]
fn a_body_that_may_be_replaced_proves_nothing() {
    for linkage in ["weak", "linkonce", "weak_odr", "linkonce_odr", "available_externally"] {
        holds(&format!(
            "; @f !nounwind !memory !willreturn !nosync !nofree !norecurse; @f:return !range !noundef
            ; @f:arg0 !nonnull !captures !readonly !align
            define {linkage} i32 @f(ptr %p) {{ %v = load i32, ptr %p  ret i32 1 }}
            ; @above !nounwind !memory !willreturn !norecurse; @above:arg0 !captures !nonnull
            ; CHECK: ret i32 %result
            define i32 @above(ptr %p) {{ %result = call i32 @f(ptr %p)  ret i32 %result }}"
        ));
    }
}

#[test]
fn semantic_interposition_makes_an_exported_body_replaceable() {
    holds(
        "; @open !nounwind; @bound nounwind
        define void @open() { ret void }
        define dso_local void @bound() { ret void }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !\"SemanticInterposition\", i32 1}",
    );
}

#[test]
fn callers_that_cannot_be_seen_may_pass_anything() {
    let uses = [
        "@table = global ptr @f",
        "@other = alias void (ptr, i32), ptr @f",
        "@llvm.used = appending global [1 x ptr] [ptr @f], section \"llvm.metadata\"",
        "define ptr @leaks() { ret ptr @f }",
        "define i64 @leaks() { ret i64 ptrtoint (ptr @f to i64) }",
        "define ptr @leaks() { ret ptr dso_local_equivalent @f }",
        "define void @passes() { call void @f(ptr @f, i32 1)  call void @use(ptr @f, i32 1)  ret void }",
        "define void @mistyped() { call void @f(i64 0)  ret void }",
        "define void @bundled() { call void @use(ptr null, i32 0) [ \"deopt\"(ptr @f) ]  ret void }",
        "define void @handles() personality ptr @f { ret void }",
    ];
    for other in uses {
        holds(&format!(
            "; @f:arg0 !nonnull !align !dereferenceable !noalias !noundef; @f:arg1 !range; @f !norecurse
            ; CHECK: call void @use(ptr %p, i32 %n)
            define internal void @f(ptr %p, i32 %n) {{ call void @use(ptr %p, i32 %n)  ret void }}
            declare void @use(ptr captures(none), i32)
            define void @main() norecurse {{ %a = alloca i64  call void @f(ptr %a, i32 1)  ret void }}
            {other}"
        ));
    }
}

#[test]
fn the_host_may_launch_an_internal_kernel() {
    holds(
        "@flag = internal global i32 0
        define internal ptx_kernel void @k(i32 %n) { store i32 %n, ptr @flag  ret void }
        ; CHECK: ret i32 %v
        define i32 @f() { %v = load i32, ptr @flag  ret i32 %v }",
    );
}

#[test]
fn some_bodies_are_left_alone_and_tell_nothing() {
    for attribute in
        ["noinline optnone", "naked", "presplitcoroutine", "prologue i8 144", "gc \"shadow-stack\""]
    {
        let ir = format!("define i32 @f() {attribute} {{ %v = add i32 1, 1  ret i32 %v }}");
        assert_eq!(optimize(&ir, "core"), optimize(&ir, "none"), "{attribute}");
        holds(&format!(
            "{ir}
            ; @above !nounwind !memory !willreturn
            ; CHECK: ret i32 %result
            define i32 @above() {{ %result = call i32 @f()  ret i32 %result }}"
        ));
    }
}

#[test]
fn every_call_in_an_optnone_body_counts() {
    holds(
        "; @f:arg0 range(i32 1, 3)
        define internal i32 @f(i32 %n) { ret i32 %n }
        define void @slow() noinline optnone {
          %a = call i32 @f(i32 1)  br i1 true, label %x, label %y  x: ret void  y: %b = call i32 @f(i32 2)  ret void }",
    );
}

#[test]
fn a_call_of_another_type_learns_nothing_from_its_callee() {
    holds(
        "define i32 @f(i32 %a, ptr %p) { ret i32 %a }
        ; @mistyped !nounwind !memory; @mistyped:arg0 !captures !returned !readnone; @convention !memory
        define ptr @mistyped(ptr %p) { %v = call ptr @f(ptr %p)  ret ptr %v }
        define i32 @convention(ptr %p) { %v = call fastcc i32 @f(i32 1, ptr %p)  ret i32 %v }",
    );
}

#[test]
fn an_operand_bundle_may_do_anything() {
    holds(
        "define void @empty() { ret void }
        ; @deopt !memory !nounwind; @deopt:arg0 !captures !readnone !readonly; @assumes:arg0 captures(none) readnone
        define void @deopt(ptr %p) { call void @empty() [ \"unknown\"(ptr %p) ]  ret void }
        define void @assumes(ptr %p) { call void @llvm.assume(i1 true) [ \"align\"(ptr %p, i64 8) ]  ret void }",
    );
}

#[test]
fn inline_assembly_does_all_that_its_attributes_allow() {
    holds(
        "; @any !memory !nosync !nofree !willreturn !norecurse; @any:arg0 !captures !readonly; @any:arg1 !nonnull
        define void @any(ptr %p, ptr %q) { call void asm sideeffect \"\", \"r\"(ptr %p) nounwind  store i8 0, ptr %q  ret void }
        ; @pure memory(none) nounwind
        define i32 @pure() { %v = call i32 asm \"\", \"=r\"() nounwind memory(none)  ret i32 %v }
        ; @jumps !memory !willreturn; @jumps:return range(i32 1, 3); @jumps:arg0 !captures
        define i32 @jumps(ptr %p) { callbr void asm \"\", \"r,!i\"(ptr %p) to label %a [label %b]  a: ret i32 1  b: ret i32 2 }",
    );
}

#[test]
fn a_computed_goto_may_reach_each_of_its_labels() {
    holds(
        "@labels = constant [2 x ptr] [ptr blockaddress(@f, %a), ptr blockaddress(@f, %b)]
        ; @f:return range(i32 1, 3)
        define i32 @f(ptr %target) { indirectbr ptr %target, [label %a, label %b]  a: ret i32 1  b: ret i32 2 }",
    );
}

#[test]
fn a_variadic_argument_may_be_written_and_captured() {
    holds(
        "define internal void @clears(i32 %n, ...) {
          %list = alloca [32 x i8]  call void @llvm.va_start(ptr %list)
          %area = load ptr, ptr %list  %p = load ptr, ptr %area  store i8 0, ptr %p
          call void @llvm.va_end(ptr %list)  ret void }
        ; @f:arg0 !captures !readonly !readnone; @clears:arg0 range(i32 1, 2)
        define void @f(ptr %p) { call void (i32, ...) @clears(i32 1, ptr %p)  ret void }
        ; @next:arg0 !readonly !readnone; @next !memory(none)
        define i32 @next(ptr %list) { %v = va_arg ptr %list, i32  ret i32 %v }",
    );
}

#[test]
fn a_musttail_call_keeps_its_return() {
    holds(
        "define i32 @seven(i32 %a) { ret i32 7 }
        declare i32 @exits(i32) noreturn
        ; CHECK: %v = musttail call i32 @seven
        ; CHECK-NEXT: ret i32 %v
        define i32 @f(i32 %a) { %v = musttail call i32 @seven(i32 %a)  ret i32 %v }
        ; CHECK: %v = musttail call i32 @exits
        ; CHECK-NEXT: ret i32 %v
        define i32 @g(i32 %a) { %v = musttail call i32 @exits(i32 %a)  ret i32 %v }",
    );
}

#[test]
fn a_callback_gets_what_its_broker_passes_on() {
    holds(
        "declare !callback !0 void @broker(ptr, ptr, i32)
        declare void @use(ptr captures(none), ptr, i32)
        ; @body:arg0 !nonnull; @body:arg1 nonnull align(16) !noalias !dereferenceable; @body:arg2 range(i32 4, 5)
        ; @body !norecurse !mustprogress
        define internal void @body(ptr %own, ptr %p, i32 %n) { call void @use(ptr %p, ptr %own, i32 %n)  ret void }
        define void @main() norecurse willreturn {
          %a = alloca i64, align 16  call void @broker(ptr @body, ptr captures(none) %a, i32 4)  ret void }
        !0 = !{!1}
        !1 = !{i64 0, i64 -1, i64 1, i64 2, i1 false}",
    );
}

#[test]
fn a_function_that_a_broker_gets_as_data_has_unknown_callers() {
    holds(
        "declare !callback !0 void @broker(ptr, ptr)
        ; @body:arg0 !nonnull
        define internal void @body(ptr %p) { ret void }
        define void @main() { call void @broker(ptr @body, ptr @body)  ret void }
        !0 = !{!1}
        !1 = !{i64 0, i64 1, i1 false}",
    );
}

#[test]
fn library_functions_are_known_only_where_they_are_builtins() {
    let module = |declared: &str, on_caller: &str, on_call: &str, claim: &str| {
        holds(&format!(
            "target triple = \"x86_64-unknown-linux-gnu\"
            {declared}
            ; @f {claim}
            define i64 @f(ptr %s) {on_caller} {{ %n = call i64 @strlen(ptr %s) {on_call}  ret i64 %n }}"
        ));
    };
    let (plain, unknown) = ("declare i64 @strlen(ptr)", "!memory !nounwind !willreturn");
    module(plain, "", "", "memory(argmem: read) nounwind willreturn");
    module(plain, "\"no-builtin-memcpy\"", "", "memory(argmem: read)");
    module(plain, "", "nobuiltin", unknown);
    module(plain, "\"no-builtins\"", "", unknown);
    module(plain, "\"no-builtin-strlen\"", "", unknown);
    module("declare i64 @strlen(ptr) nobuiltin", "", "", unknown);
    module("declare i64 @strlen(ptr, ptr)", "", "", unknown);
    module("define weak i64 @strlen(ptr %s) { ret i64 0 }", "", "", unknown);
}

#[test]
fn a_callee_may_get_pointers_that_the_call_does_not_show() {
    holds(
        "define void @writes(ptr %p) { store i8 0, ptr %p  ret void }
        define void @empty(ptr %p) { ret void }
        ; @as_integer !memory(none); @forwards !memory(none)
        define void @as_integer(i1 %c, i64 %n) { %f = select i1 %c, ptr @writes, ptr @empty  call void %f(i64 %n)  ret void }
        declare void @fills(i32, ...) memory(argmem: write)
        define void @forwards(i32 %n, ...) { musttail call void (i32, ...) @fills(i32 %n, ...)  ret void }",
    );
}

#[test]
fn an_irregular_call_still_has_its_callees_dangers() {
    holds(
        "declare void @barrier() convergent
        declare i32 @save() returns_twice
        ; @waits convergent !nosync; @saves !willreturn
        define void @waits() convergent { call void @barrier() memory(none) [ \"unknown\"() ]  ret void }
        define void @saves() { call void @save() willreturn  ret void }",
    );
}

#[test]
fn a_body_does_not_show_its_second_return() {
    holds(
        "declare void @remember()
        define i32 @save() returns_twice { call void @remember()  ret i32 0 }
        ; CHECK: ret i32 %v
        define i32 @f() { %v = call i32 @save()  ret i32 %v }",
    );
}

#[test]
fn a_speculatable_function_may_be_called_where_no_call_is_now() {
    holds(
        "; @twice:arg0 !noundef
        define internal i32 @twice(i32 %n) speculatable memory(none) { %v = add i32 %n, %n  ret i32 %v }
        define i32 @f(i1 %c, i32 %n) {
          br i1 %c, label %a, label %b
          a: switch i32 %n, label %d []
          d: %v = call i32 @twice(i32 %n)  ret i32 %v
          b: ret i32 0 }",
    );
}

#[test]
fn a_callee_may_resume_or_destroy_the_coroutine_that_calls_it() {
    holds(
        "declare void @resume()
        ; @suspends:arg0 !noalias !dereferenceable
        define internal void @suspends(ptr %awaiter) { call void @resume()  store i8 0, ptr %awaiter  ret void }
        define void @coroutine() presplitcoroutine { %a = alloca i8  call void @suspends(ptr %a)  ret void }",
    );
}
