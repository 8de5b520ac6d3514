//! Facts that rest on an object still being there, and on accesses that have already run.

use super::holds;

#[test]
fn a_pointer_that_is_done_with_before_anything_is_freed_is_dereferenceable() {
    holds(
        "declare void @unknown()
        declare void @returns() nounwind willreturn
        ; @before:arg0 dereferenceable(4)
        define i32 @before(ptr %p) { %x = load i32, ptr %p  call void @unknown()  ret i32 %x }
        ; @again:arg0 dereferenceable(4)
        define i32 @again(ptr %p, i1 %c) {
          store i32 0, ptr %p  call void @returns()  store i32 1, ptr %p  br i1 %c, label %read, label %skip
        read: %x = load i32, ptr %p  ret i32 %x
        skip: ret i32 0
        }",
    );
}

#[test]
fn a_writable_argument_gets_no_more_bytes_than_it_states() {
    holds(
        "; @none:arg0 nonnull !dereferenceable
        define void @none(ptr writable %p, i1 %c) {
          %x = load i64, ptr %p  br i1 %c, label %write, label %skip
        write: store i64 0, ptr %p  ret void
        skip: ret void
        }
        ; @some:arg0 dereferenceable(4)
        define i64 @some(ptr writable dereferenceable(4) %p) { %x = load i64, ptr %p  store i32 0, ptr %p  ret i64 %x }",
    );
}

#[test]
fn a_pointer_that_may_be_used_after_a_free_is_not_dereferenceable() {
    holds(
        "@copy = global ptr null
        declare void @unknown()
        declare void @release(ptr captures(none))
        ; @later:arg0 nonnull !dereferenceable
        define i32 @later(ptr %p, i1 %c) {
          store i32 0, ptr %p  call void @unknown()  br i1 %c, label %read, label %skip
        read: %x = load i32, ptr %p  ret i32 %x
        skip: ret i32 0
        }
        ; @calls_later:arg0 nonnull !dereferenceable
        define i32 @calls_later(ptr %p, i1 %c) { %x = call i32 @later(ptr %p, i1 %c)  ret i32 %x }
        ; @looped:arg0 !dereferenceable
        define void @looped(ptr %p, i1 %c) {
          br label %loop
        loop: %x = load i32, ptr %p  call void @unknown()  br i1 %c, label %loop, label %exit
        exit: ret void
        }
        ; @may_exit:arg0 !dereferenceable
        define i32 @may_exit(ptr %p) {
          store i32 0, ptr %p  call void @unknown()  call void @unknown()  %x = load i32, ptr %p  ret i32 %x
        }
        ; @handed:arg0 !dereferenceable
        define void @handed(ptr %p) { store i32 0, ptr %p  call void @release(ptr %p)  ret void }
        ; @copied:arg0 !dereferenceable
        define void @copied(ptr %p) { store i32 0, ptr %p  store ptr %p, ptr @copy  call void @unknown()  ret void }
        ; @fenced:arg0 !dereferenceable
        define i32 @fenced(ptr %p, i1 %c) {
          store i32 0, ptr %p  fence seq_cst  br i1 %c, label %read, label %skip
        read: %x = load i32, ptr %p  ret i32 %x
        skip: ret i32 0
        }",
    );
}

#[test]
fn an_invariant_load_may_be_repeated_after_a_free() {
    holds(
        "declare void @unknown()
        ; @f:arg0 !dereferenceable
        define i32 @f(ptr %p) { %x = load i32, ptr %p, !invariant.load !{}  call void @unknown()  ret i32 %x }",
    );
}

/// A callee that may read its argument, and a caller that gets the pointer from memory.
fn passing(claims: &str, before: &str) {
    holds(&format!(
        "declare void @unknown()
        ; @callee:arg0 {claims}
        define internal i8 @callee(ptr %p, i1 %c) {{
          br i1 %c, label %read, label %skip
        read: %x = load i8, ptr %p  ret i8 %x
        skip: ret i8 0
        }}
        define i8 @caller(ptr %cell, i1 %c) {{
          %p = load ptr, ptr %cell  %field = getelementptr inbounds i8, ptr %p, i64 8
          {before}
          %x = call i8 @callee(ptr %p, i1 %c)  ret i8 %x
        }}"
    ));
}

#[test]
fn an_access_before_a_call_describes_the_argument() {
    passing("nonnull align(8) dereferenceable(16)", "store i64 0, ptr %field, align 8");
    passing("align(8) !dereferenceable", "store i64 0, ptr %field, align 8  call void @unknown()");
    passing("align(8) dereferenceable(24)", "store i128 0, ptr %field, align 16");
}

#[test]
fn an_access_that_need_not_have_run_describes_nothing() {
    let nothing = "!nonnull !align !dereferenceable";
    passing(nothing, "br i1 %c, label %a, label %b\na: store i64 0, ptr %field, align 8  br label %b\nb:");
    passing(nothing, "store volatile i64 0, ptr %field, align 8");
}

#[test]
fn a_step_within_an_object_needs_the_object() {
    holds(
        "; @inside:arg0 nonnull align(4) !dereferenceable
        define void @inside(ptr %p, i64 %i) {
          %q = getelementptr inbounds i32, ptr %p, i64 %i  store i32 0, ptr %q, align 16  ret void
        }
        ; @anywhere:arg0 !nonnull !align
        define void @anywhere(ptr %p, i64 %i) {
          %q = getelementptr i8, ptr %p, i64 %i  store i32 0, ptr %q, align 4  ret void
        }",
    );
}

#[test]
fn only_a_rust_reference_is_promised_not_to_be_freed() {
    for (compilers, claim) in [("!0", "nofree"), ("!1", "!nofree"), ("!0, !1", "!nofree"), ("", "!nofree")] {
        holds(&format!(
            "declare void @unknown(ptr)
            ; @f:arg0 {claim}; @f:arg1 !nofree; @f:arg2 !nofree
            define void @f(ptr noalias dereferenceable(8) %a, ptr dereferenceable(8) %b, ptr noalias %c) {{
              call void @unknown(ptr %a)  call void @unknown(ptr %b)  call void @unknown(ptr %c)  ret void
            }}
            !llvm.ident = !{{{compilers}}}
            !0 = !{{!\"rustc version 1.95.0\"}}
            !1 = !{{!\"clang version 22.1.8\"}}"
        ));
    }
}

#[test]
fn a_load_may_be_moved_along_a_dead_edge_that_stays() {
    holds(
        "declare i1 @unknown()
        ; @f:arg0 !dereferenceable
        define i32 @f(ptr %p, i1 %frees) {
          store i32 0, ptr %p  br i1 %frees, label %free, label %read
        free: %c = call i1 @unknown()  %n = zext i1 %c to i8
          switch i8 %n, label %read [ i8 0, label %zero  i8 1, label %one ]
        read: %x = load i32, ptr %p  ret i32 %x
        zero: ret i32 0
        one: ret i32 1
        }",
    );
}

#[test]
fn threads_that_share_a_noalias_pointer_may_meet_in_a_callee() {
    holds(
        "declare void @barrier() convergent
        ; @waits:arg0 !noalias
        define internal i8 @waits(ptr %p) convergent {
          store i8 0, ptr %p  call void @barrier()  %x = load i8, ptr %p  ret i8 %x
        }
        define i8 @f(ptr noalias %p) convergent { %x = call i8 @waits(ptr %p)  ret i8 %x }",
    );
}

#[test]
fn a_noalias_argument_stays_so_until_it_has_a_copy() {
    holds(
        "@copy = global ptr null
        ; @alone:arg0 noalias; @twice:arg0 !noalias; @leaked:arg0 !noalias; @plain:arg0 !noalias
        define internal void @alone(ptr %p) { store i8 0, ptr %p  ret void }
        define internal void @twice(ptr %p, ptr %q) { store i8 0, ptr %p  store i8 1, ptr %q  ret void }
        define internal void @leaked(ptr %p) { store i8 0, ptr %p  ret void }
        define internal void @plain(ptr %p) { store i8 0, ptr %p  ret void }
        define void @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, ptr %d) {
          call void @alone(ptr %a)  call void @twice(ptr %b, ptr %b)
          store ptr %c, ptr @copy  call void @leaked(ptr %c)  call void @plain(ptr %d)  ret void
        }",
    );
}

#[test]
fn a_value_that_was_needed_on_its_own_path_is_defined() {
    let function = |name, first| {
        format!(
            "define i32 @{name}(i1 %c) {{
            entry: %x = call i32 @source()  br i1 %c, label %a, label %b
            a: call void @sink(i32 noundef %x)  br label %end
            b: br label %end
            end: %r = phi i32 [ %x, %{first} ], [ 0, %{} ]  ret i32 %r
            }}\n",
            if first == "a" { "b" } else { "a" }
        )
    };
    holds(&format!(
        "declare i32 @source()\ndeclare void @sink(i32)
        ; @same:return noundef; @other:return !noundef\n{}{}",
        function("same", "a"),
        function("other", "b")
    ));
}

#[test]
fn a_pointer_that_escapes_after_the_last_free_is_not_freed() {
    holds(
        "@copy = global ptr null
        declare void @unknown()
        ; @last:arg0 nofree; @first:arg0 !nofree; @looped:arg0 !nofree; @caller:arg0 !nofree
        define void @last(ptr %p) { call void @unknown()  store ptr %p, ptr @copy  ret void }
        define void @first(ptr %p) { store ptr %p, ptr @copy  call void @unknown()  ret void }
        define void @looped(ptr %p, i1 %c) {
          br label %loop
        loop: call void @last(ptr %p)  br i1 %c, label %loop, label %exit
        exit: ret void
        }
        define void @caller(ptr %p) { call void @last(ptr %p)  call void @unknown()  ret void }",
    );
}

#[test]
fn only_the_heap_can_be_freed() {
    holds(
        "@g = global i8 0
        declare void @unknown(ptr)
        ; @local:arg0 nofree; @mixed:arg0 !nofree
        define internal void @local(ptr %p) { call void @unknown(ptr %p)  call void @mixed(ptr %p)  ret void }
        define internal void @mixed(ptr %p) { call void @unknown(ptr %p)  ret void }
        define void @f(ptr %any) {
          %a = alloca i8  call void @local(ptr %a)  call void @local(ptr @g)  call void @mixed(ptr %any)  ret void
        }",
    );
}

#[test]
fn an_access_after_a_loop_counts_only_if_the_loop_ends() {
    let function = |name: &str, attribute: &str| {
        format!(
            "define i32 @{name}(ptr %p, ptr %inside, ptr %flag) {attribute} {{
              br label %head
            head: %c = load i1, ptr %flag  br i1 %c, label %body, label %exit
            body: %y = load i32, ptr %inside  br label %head
            exit: %x = load i32, ptr %p  ret i32 %x
            }}\n"
        )
    };
    holds(&format!(
        "; @ends:arg0 nonnull dereferenceable(4); @ends:arg1 !nonnull; @spins:arg0 !nonnull\n{}{}",
        function("ends", "willreturn"),
        function("spins", "")
    ));
}

#[test]
fn closing_a_file_frees_it_whatever_the_tables_say() {
    holds(
        r#"target triple = "x86_64-unknown-linux-gnu"
        declare i32 @fclose(ptr)
        declare i32 @fflush(ptr)
        ; @closes !nofree; @closes:arg0 !nofree; @flushes nofree
        define void @closes(ptr %p) { call i32 @fclose(ptr %p)  ret void }
        define void @flushes(ptr %p) { call i32 @fflush(ptr %p)  ret void }"#,
    );
}
