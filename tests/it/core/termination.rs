//! `willreturn`, `mustprogress`, `noreturn` and `norecurse`, which a cycle must not prove.

use super::holds;

#[test]
fn straight_code_returns() {
    holds(
        "declare void @unknown()
        declare void @returns() willreturn
        ; @leaf willreturn mustprogress; @above willreturn; @waits !willreturn !mustprogress; @indirect !willreturn
        define void @leaf() { call void @returns()  ret void }
        define void @above() { call void @leaf()  ret void }
        define void @waits() { call void @unknown()  ret void }
        define void @indirect(ptr %f) { call void %f()  ret void }",
    );
}

#[test]
fn recursion_does_not_prove_willreturn() {
    holds(
        "; @own !willreturn !mustprogress; @ping !willreturn; @pong !willreturn; @above !willreturn
        define void @own(i1 %c) { br i1 %c, label %a, label %b  a: call void @own(i1 %c)  ret void  b: ret void }
        define void @ping(i1 %c) { br i1 %c, label %a, label %b  a: call void @pong(i1 %c)  ret void  b: ret void }
        define void @pong(i1 %c) { call void @ping(i1 %c)  ret void }
        define void @above(i1 %c) { call void @pong(i1 %c)  ret void }
        @slot = internal constant ptr @through_pointer
        ; @through_pointer !willreturn !norecurse
        define void @through_pointer(i1 %c) {
          br i1 %c, label %a, label %b
          a: %f = load ptr, ptr @slot  call void %f(i1 %c)  ret void
          b: ret void }",
    );
}

#[test]
fn a_loop_may_not_end() {
    holds(
        "; @spins !willreturn !mustprogress; @tangled !willreturn
        define void @spins(i1 %c) { br label %a  a: br i1 %c, label %a, label %b  b: ret void }
        define void @tangled(i1 %c, i1 %d) {
          br i1 %c, label %a, label %b  a: br label %b  b: br i1 %d, label %a, label %e  e: ret void }",
    );
}

#[test]
fn a_function_that_must_progress_and_only_reads_returns() {
    holds(
        "; @reads willreturn; @recurses willreturn; @writes !willreturn; @polls !willreturn; @relaxed !willreturn
        define void @reads(ptr %p) mustprogress {
          br label %a  a: %c = load i1, ptr %p  br i1 %c, label %a, label %b  b: ret void }
        define void @recurses(i1 %c) mustprogress {
          br i1 %c, label %a, label %b  a: call void @recurses(i1 %c)  ret void  b: ret void }
        define void @writes(ptr %p, i1 %c) mustprogress {
          br label %a  a: store volatile i8 0, ptr %p  br i1 %c, label %a, label %b  b: ret void }
        define void @polls(ptr %p) mustprogress {
          br label %a  a: %c = load volatile i1, ptr %p  br i1 %c, label %a, label %b  b: ret void }
        define void @relaxed(ptr %p) mustprogress {
          br label %a
          a: %v = load atomic i8, ptr %p monotonic, align 1  %c = trunc i8 %v to i1  br i1 %c, label %a, label %b
          b: ret void }",
    );
}

#[test]
fn a_volatile_store_may_not_return() {
    holds(
        "; @stores !willreturn; @loads willreturn; @fills !willreturn
        define void @stores(ptr %p) { store volatile i8 0, ptr %p  ret void }
        define i8 @loads(ptr %p) { %v = load volatile i8, ptr %p  ret i8 %v }
        define void @fills(ptr %p) { call void @llvm.memset(ptr %p, i8 0, i64 8, i1 true)  ret void }",
    );
}

#[test]
fn a_second_return_is_a_loop() {
    holds(
        "declare i32 @save(ptr) returns_twice willreturn nounwind
        ; @f !willreturn
        define i32 @f(ptr %p) { %v = call i32 @save(ptr %p)  ret i32 %v }",
    );
}

#[test]
fn noreturn_needs_every_return_dead() {
    holds(
        "declare void @exit() noreturn
        declare i32 @personality(...)
        ; @dies noreturn; @above noreturn; @spins noreturn; @own noreturn; @maybe !noreturn; @catches !noreturn
        define void @dies() { call void @exit()  ret void }
        define void @above() { call void @dies()  ret void }
        define void @spins() { br label %a  a: br label %a }
        define void @own() { call void @own()  ret void }
        define void @maybe(i1 %c) { br i1 %c, label %a, label %b  a: call void @dies()  ret void  b: ret void }
        define void @catches() personality ptr @personality {
          invoke void @dies() to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } catch ptr null  ret void
          ok: unreachable }",
    );
}

#[test]
fn norecurse_needs_no_cycle_and_no_unknown_code() {
    holds(
        "declare void @unknown()
        declare void @leaf() nocallback
        ; @plain norecurse; @ping !norecurse; @pong !norecurse; @above norecurse; @out !norecurse; @above_out !norecurse
        define void @plain() { call void @leaf()  ret void }
        define void @ping(i1 %c) { br i1 %c, label %a, label %b  a: call void @pong(i1 %c)  ret void  b: ret void }
        define void @pong(i1 %c) { call void @ping(i1 %c)  ret void }
        define void @above(i1 %c) { call void @ping(i1 %c)  ret void }
        define void @out() { call void @unknown()  ret void }
        define void @above_out() { call void @out()  ret void }
        ; @above_weak !norecurse
        define weak void @weak() { ret void }
        define void @above_weak() { call void @weak()  ret void }",
    );
}

#[test]
fn norecurse_passes_down_to_functions_that_only_it_reaches() {
    holds(
        "declare void @unknown()
        ; @only norecurse; @deeper norecurse; @shared !norecurse; @own !norecurse
        define void @main() norecurse { call void @only()  call void @shared()  call void @own(i1 true)  ret void }
        define internal void @only() { call void @deeper()  ret void }
        define internal void @deeper() { call void @unknown()  ret void }
        define internal void @shared() { call void @unknown()  ret void }
        define void @other() { call void @shared()  ret void }
        define internal void @own(i1 %c) { br i1 %c, label %a, label %b  a: call void @own(i1 false)  ret void  b: ret void }",
    );
}

#[test]
fn a_function_that_must_progress_may_call_one_that_spins() {
    holds(
        "; @halts !mustprogress !willreturn; @between !mustprogress !willreturn; @f !willreturn; @above !willreturn
        define internal void @halts(i1 %c) { br label %a  a: br i1 %c, label %a, label %b  b: ret void }
        define internal void @between(i1 %c) { call void @halts(i1 %c)  ret void }
        define void @f(i1 %c) mustprogress { call void @between(i1 %c)  ret void }
        define void @above(i1 %c) mustprogress { call void @f(i1 %c)  ret void }
        ; @ping !willreturn; @pong !willreturn
        define void @ping(i1 %c) mustprogress { call void @pong(i1 %c)  ret void }
        define void @pong(i1 %c) { br i1 %c, label %a, label %b  a: call void @ping(i1 %c)  ret void  b: ret void }",
    );
}

#[test]
fn the_callees_of_a_function_that_comes_back_make_progress() {
    holds(
        "; @spins mustprogress; @between mustprogress
        define internal void @spins(i1 %c) { br label %a  a: br i1 %c, label %a, label %b  b: ret void }
        define internal void @between(i1 %c) { call void @spins(i1 %c)  ret void }
        define void @f(i1 %c) willreturn { call void @between(i1 %c)  ret void }",
    );
}

#[test]
fn a_select_passes_on_the_poison_of_its_condition_only() {
    let function = |name: &str, test: &str| {
        format!(
            "define void @{name}(i1 %c, ptr %out) {{
            entry: br label %loop
            loop: %i = phi i32 [ 0, %entry ], [ %next, %loop ]  %next = add nsw i32 %i, 1
              store i32 0, ptr %out  %more = icmp ne i32 %next, 0
              %again = select {test}  br i1 %again, label %loop, label %exit
            exit: ret void
            }}\n"
        )
    };
    holds(&format!(
        "; @ends willreturn; @spins !willreturn\n{}{}",
        function("ends", "i1 %more, i1 %c, i1 false"),
        function("spins", "i1 %c, i1 true, i1 %more")
    ));
}
