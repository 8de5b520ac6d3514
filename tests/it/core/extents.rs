//! How far objects reach, which calls leave them in place, and what earlier calls show.

use super::holds;
use crate::support::{llvm, optimize, run};

/// Uses `%p` after `call`, on one side of a branch only.
fn reads_after(claim: &str, call: &str) {
    holds(&format!(
        "declare void @unknown()
        declare void @panic() noreturn
        declare i32 @personality(...)
        define void @checks(i1 %bad) {{
          br i1 %bad, label %fail, label %fine
        fail: call void @panic()  unreachable
        fine: ret void
        }}
        define void @recovers(i1 %bad) personality ptr @personality {{
          invoke void @checks(i1 %bad) to label %done unwind label %pad
        pad: %e = landingpad ptr catch ptr null  br label %done
        done: ret void
        }}
        ; @f:arg0 {claim}
        define i32 @f(ptr %p, i1 %bad, i1 %c) personality ptr @personality {{
          store i32 0, ptr %p
          {call}
          br i1 %c, label %read, label %skip
        read: %x = load i32, ptr %p  ret i32 %x
        skip: ret i32 0
        }}"
    ));
}

#[test]
fn a_call_that_frees_only_on_its_way_out_spares_the_code_after_it() {
    let invoke = "invoke void @checks(i1 %bad) to label %next unwind label %pad
        pad: %e = landingpad ptr cleanup";
    reads_after("dereferenceable(4)", "call void @checks(i1 %bad)");
    reads_after("dereferenceable(4)", &format!("{invoke}  resume ptr %e\nnext:"));
    reads_after("!dereferenceable", &format!("{invoke}  br label %next\nnext:"));
    reads_after("!dereferenceable", "call void @recovers(i1 %bad)");
}

#[test]
fn an_invariant_load_matters_only_to_its_own_pointer() {
    holds(
        "declare void @unknown()
        define i32 @reloads(ptr %p) { %x = load i32, ptr %p, !invariant.load !{}  ret i32 %x }
        ; @f:arg0 !dereferenceable; @f:arg1 dereferenceable(4)
        define i32 @f(ptr %p, ptr %q) {
          %x = call i32 @reloads(ptr %p)  store i32 0, ptr %q  call void @unknown()  ret i32 %x
        }",
    );
}

/// A caller accesses 16 bytes and then may free them. `first` opens the callee.
fn after_a_free(claim: &str, access: &str, first: &str) {
    holds(&format!(
        "declare void @unknown()
        define void @fills(ptr %p) {{ store i128 0, ptr %p, align 1  ret void }}
        ; @callee:arg0 {claim}
        define internal i8 @callee(ptr %p, i1 %c) {{
          {first}
          br i1 %c, label %read, label %skip
        read: %x = load i8, ptr %p  ret i8 %x
        skip: ret i8 0
        }}
        define internal i8 @between(ptr %p, i1 %c) {{
          call void @unknown()  %x = call i8 @callee(ptr %p, i1 %c)  ret i8 %x
        }}
        define i8 @caller(ptr %p, i1 %c) {{
          {access}
          %x = call i8 @between(ptr %p, i1 %c)  ret i8 %x
        }}"
    ));
}

#[test]
fn an_object_that_is_still_there_is_as_large_as_it_was() {
    let (wide, narrow) = ("store i128 0, ptr %p, align 1", "store i8 0, ptr %p");
    after_a_free("dereferenceable(16)", wide, narrow);
    after_a_free("dereferenceable(16)", "call void @unknown()  call void @fills(ptr %p)", narrow);
    after_a_free("!dereferenceable", wide, "");
    after_a_free("!dereferenceable", wide, &format!("{narrow}  call void @unknown()"));
    after_a_free(
        "dereferenceable(1)",
        &format!("br i1 %c, label %a, label %b\na: {wide}  br label %b\nb:"),
        narrow,
    );
}

#[test]
fn an_object_off_the_heap_outlasts_the_call() {
    let functions = |name: &str| {
        format!(
            "define internal ptr @{name}(ptr %p, i1 %c) {{
              store i32 0, ptr %p  call void @unknown(ptr %p)  br i1 %c, label %read, label %skip
            read: %x = load i32, ptr %p  ret ptr %p
            skip: ret ptr %p
            }}\n"
        )
    };
    holds(&format!(
        "declare void @unknown(ptr)
        declare !callback !0 void @spawn(ptr, ptr, i1)
        ; @local:arg0 dereferenceable(4); @local:return dereferenceable(4)
        ; @any:arg0 !dereferenceable; @any:return !dereferenceable
        ; @later:arg0 !dereferenceable; @later:return !dereferenceable
        {}{}{}
        define void @f(ptr %any, i64 %i, i1 %c) {{
          %a = alloca [8 x i32]  %at = getelementptr i32, ptr %a, i64 %i
          call ptr @local(ptr %at, i1 %c)  call ptr @any(ptr %any, i1 %c)
          call void @spawn(ptr @later, ptr %at, i1 %c)  ret void
        }}
        !0 = !{{!1}}
        !1 = !{{i64 0, i64 1, i64 2, i1 false}}",
        functions("local"),
        functions("any"),
        functions("later")
    ));
}

#[test]
fn no_load_is_moved_past_the_unmapping_of_its_page() {
    let ir = "declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
        declare i32 @munmap(ptr, i64)
        @page = global ptr null
        define void @release(i1 %gone) noinline {
          br i1 %gone, label %yes, label %no
        yes: %p = load ptr, ptr @page  call i32 @munmap(ptr %p, i64 4096)  ret void
        no: ret void
        }
        define internal i32 @peek(ptr %p, i1 %gone) noinline {
        entry: br i1 %gone, label %done, label %read
        read: %x = load i32, ptr %p  br label %done
        done: %r = phi i32 [ 0, %entry ], [ %x, %read ]  ret i32 %r
        }
        define i32 @main(i32 %count) {
          %p = call ptr @mmap(ptr null, i64 4096, i32 3, i32 34, i32 -1, i64 0)
          store ptr %p, ptr @page  store i64 0, ptr %p  %gone = icmp ne i32 %count, 99
          call void @release(i1 %gone)  %r = call i32 @peek(ptr %p, i1 %gone)  ret i32 %r
        }";
    let optimized = run(&mut llvm("opt", ["-O2", "-S"]), optimize(ir, "core"));
    run(&mut llvm("lli", ["-"]), optimized);
}

/// A caller runs `before`, which defines the `%q` that it passes on.
fn passes(claims: &str, before: &str) {
    holds(&format!(
        "@g = global i64 0, align 8
        declare void @unknown()
        declare void @takes(ptr)
        define void @needs(ptr %p) {{ store i64 0, ptr %p, align 8  ret void }}
        ; @callee:arg0 {claims}
        define internal void @callee(ptr %p) {{ call void @takes(ptr %p)  ret void }}
        define void @caller(ptr %p, i1 %c) {{
        entry: call void @unknown()
          {before}
          call void @callee(ptr %q)  ret void
        }}"
    ));
}

#[test]
fn an_earlier_call_shows_what_it_needs() {
    let load = "%q = load ptr, ptr %p";
    passes("nonnull align(8)", &format!("{load}  call void @needs(ptr %q)"));
    passes("nonnull", &format!("{load}  call void @takes(ptr noundef nonnull %q)"));
    passes("!nonnull", &format!("{load}  call void @takes(ptr nonnull %q)"));
    passes(
        "!nonnull !align",
        &format!("{load}  br i1 %c, label %a, label %b\na: call void @needs(ptr %q)  br label %b\nb:"),
    );
}

#[test]
fn a_phi_is_nonnull_if_each_way_in_says_so() {
    let tested = |sides| {
        format!(
            "%null = icmp eq ptr %p, null  br i1 %null, {sides}
            other: br label %join
            join: %q = phi ptr [ %p, %entry ], [ @g, %other ]"
        )
    };
    passes("nonnull", &tested("label %other, label %join"));
    passes("!nonnull", &tested("label %join, label %other"));
}

#[test]
fn what_every_call_states_holds_of_the_parameter() {
    holds(
        "declare void @takes(ptr, ptr)
        ; @callee:arg0 nonnull align(4); @callee:arg1 !nonnull !align
        define internal void @callee(ptr %p, ptr %q) { call void @takes(ptr %p, ptr %q)  ret void }
        define void @f(ptr %p, ptr %q) {
          call void @callee(ptr nonnull align 8 %p, ptr nonnull align 8 %q)
          call void @callee(ptr nonnull align 4 %p, ptr %q)  ret void
        }",
    );
}

#[test]
fn a_volatile_access_shows_only_alignment() {
    holds(
        "; @f:arg0 align(8) !nonnull !dereferenceable; @f:arg1 align(4) !nonnull; @f:arg2 !align
        define void @f(ptr %a, ptr %b, ptr %c) {
          %x = load volatile i64, ptr %a, align 8  store volatile i32 0, ptr %b, align 4
          store i32 0, ptr %c, align 4  ret void
        }",
    );
}

#[test]
fn a_call_that_may_free_and_then_exit_is_not_vouched_for_by_the_next_access() {
    let ir = "@page = global ptr null
        declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
        declare i32 @munmap(ptr, i64)
        declare void @exit(i32) noreturn nounwind memory(inaccessiblemem: readwrite)
        define void @check(i1 %c) noinline {
          br i1 %c, label %stop, label %go
        stop: call void @exit(i32 0)  unreachable
        go: ret void
        }
        define internal void @step(i1 %c, i1 %d) alwaysinline {
          br i1 %c, label %unmap, label %next
        unmap: %q = load ptr, ptr @page  call i32 @munmap(ptr %q, i64 4096)  br label %next
        next: call void @check(i1 %d)  ret void
        }
        ; @f:arg0 !dereferenceable
        define i32 @f(ptr %p, i1 %c, i1 %d) noinline {
          %v = load i32, ptr %p  call void @step(i1 %c, i1 %d)  %w = load i32, ptr %p
          %s = add i32 %v, %w  ret i32 %s
        }
        define i32 @main() {
          %p = call ptr @mmap(ptr null, i64 4096, i32 3, i32 34, i32 -1, i64 0)
          store ptr %p, ptr @page  %r = call i32 @f(ptr %p, i1 true, i1 true)  ret i32 %r
        }";
    holds(ir);
    run(&mut llvm("lli", ["-"]), run(&mut llvm("opt", ["-O2", "-S"]), optimize(ir, "core")));
}

#[test]
fn only_a_load_after_a_free_stands_against_an_argument() {
    let after = |claim: &str, code: &str| {
        holds(&format!(
            "declare void @unknown()
            declare void @frees() nounwind willreturn
            define void @writes(ptr %p) {{ store i32 0, ptr %p  ret void }}
            ; @f:arg0 {claim}
            define void @f(ptr %p, ptr %q, i1 %c) {{
              store i32 0, ptr %p
              {code}
              ret void
            }}"
        ))
    };
    let (store, load) = ("store i32 1, ptr %p", "%x = load i32, ptr %p  store i32 %x, ptr %q");
    let maybe = |code: &str| format!("br i1 %c, label %then, label %end\nthen: {code}  br label %end\nend:");
    after("dereferenceable(4)", &format!("call void @unknown()  {}", maybe(store)));
    after("dereferenceable(4)", &format!("call void @frees()  {load}"));
    after("dereferenceable(4)", &format!("call void @frees()  {store}  {}", maybe(load)));
    after("!dereferenceable", &format!("call void @unknown()  {store}  {}", maybe(load)));
    after("!dereferenceable", &format!("call void @frees()  {}", maybe(&format!("{store}  {load}"))));
    after("!dereferenceable", &format!("call void @frees()  store volatile i32 0, ptr %q  {load}"));
    after("!dereferenceable", &format!("call void @unknown()  {}", maybe("call void @writes(ptr %p)")));
}

#[test]
fn a_pointer_that_a_stated_alignment_may_make_poison_is_not_dereferenceable() {
    let body = "{ br i1 %c, label %a, label %b\na: store i8 1, ptr %p  br label %b\nb: ret void }";
    holds(&format!(
        "@g = global [32 x i8] zeroinitializer, align 16
        ; @own:arg0 !dereferenceable; @accessed:arg0 !dereferenceable; @odd:arg0 !dereferenceable
        ; @even:arg0 dereferenceable(16)
        define internal void @own(ptr align 16 %p, i1 %c) {body}
        define internal void @accessed(ptr %p, i1 %c) {body}
        define internal void @odd(ptr %p, i1 %c) {body}
        define internal void @even(ptr %p, i1 %c) {body}
        define void @caller(ptr %p, i1 %c) {{
          store i8 0, ptr %p  call void @own(ptr %p, i1 %c)  call void @accessed(ptr align 16 %p, i1 %c)
          call void @odd(ptr align 16 getelementptr (i8, ptr @g, i64 1), i1 %c)
          call void @even(ptr align 16 getelementptr (i8, ptr @g, i64 16), i1 %c)  ret void
        }}"
    ));
}

#[test]
fn a_stack_object_does_not_vouch_for_its_owners_result() {
    holds(
        "; @same:return dereferenceable(64); @dangles:return !dereferenceable
        define internal ptr @same(ptr %p) { ret ptr %p }
        define ptr @dangles() { %a = alloca [64 x i8]  %r = call ptr @same(ptr %a)  ret ptr %r }",
    );
}

#[test]
fn a_test_against_null_says_nothing_of_null_itself() {
    let ir = "@g = global i8 0
        ; @branches:return !nonnull; @selects:return !nonnull
        define ptr @branches(ptr %x) noinline {
        entry: %c = icmp eq ptr %x, null  br i1 %c, label %other, label %join
        other: br label %join
        join: %r = phi ptr [ null, %entry ], [ @g, %other ]  ret ptr %r
        }
        define ptr @selects(ptr %x) {
          %c = icmp eq ptr %x, null  %r = select i1 %c, ptr @g, ptr null  ret ptr %r
        }
        define i32 @main() {
          %r = call ptr @branches(ptr @g)  %n = icmp ne ptr %r, null  %z = zext i1 %n to i32  ret i32 %z
        }";
    holds(ir);
    run(&mut llvm("lli", ["-"]), run(&mut llvm("opt", ["-O2", "-S"]), optimize(ir, "core")));
}

#[test]
fn a_field_that_must_be_defined_shows_that_its_base_is_not_null() {
    holds(
        "declare void @takes(ptr)
        ; @f:arg0 nonnull; @may_be_poison:arg0 !nonnull; @may_wrap:arg0 !nonnull; @stays:arg0 !nonnull
        define void @f(ptr %p) {
          %q = getelementptr inbounds i8, ptr %p, i64 8  call void @takes(ptr noundef %q)  ret void
        }
        define void @may_be_poison(ptr %p) {
          %q = getelementptr inbounds i8, ptr %p, i64 8  call void @takes(ptr %q)  ret void
        }
        define void @may_wrap(ptr %p) {
          %q = getelementptr i8, ptr %p, i64 8  call void @takes(ptr noundef %q)  ret void
        }
        define void @stays(ptr %p, i64 %n) {
          %q = getelementptr inbounds i8, ptr %p, i64 %n  call void @takes(ptr noundef %q)  ret void
        }",
    );
}
