//! `nounwind`, `nosync`, `nofree`, `memory` and the removal of `convergent`.

use super::holds;

#[test]
fn nounwind_passes_up_calls_and_around_cycles() {
    holds(
        "declare void @throws()
        declare void @quiet() nounwind
        ; @even nounwind; @odd nounwind; @thrower !nounwind; @above !nounwind; @promised nounwind
        define void @even(i1 %c) { br i1 %c, label %a, label %b  a: call void @odd(i1 %c)  ret void  b: ret void }
        define void @odd(i1 %c) { call void @quiet()  call void @even(i1 %c)  ret void }
        define void @thrower(i1 %c) { call void @throws()  call void @above(i1 %c)  ret void }
        define void @above(i1 %c) { call void @thrower(i1 %c)  ret void }
        define void @promised() { call void @throws() nounwind  ret void }
        ; @indirect !nounwind
        define void @indirect(ptr %f) { call void %f()  ret void }",
    );
}

#[test]
fn only_a_handler_that_catches_everything_stops_an_exception() {
    holds(
        "declare void @throws()
        declare i32 @personality(...)
        @type = external constant ptr
        ; @all nounwind; @some !nounwind; @cleans !nounwind; @again !nounwind
        define void @all() personality ptr @personality {
          invoke void @throws() to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } catch ptr null  ret void
          ok: ret void }
        define void @some() personality ptr @personality {
          invoke void @throws() to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } catch ptr @type  ret void
          ok: ret void }
        define void @cleans() personality ptr @personality {
          invoke void @throws() to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } cleanup  unreachable
          ok: ret void }
        define void @again() personality ptr @personality {
          invoke void @throws() to label %ok unwind label %pad
          pad: %e = landingpad { ptr, i32 } catch ptr null  resume { ptr, i32 } %e
          ok: ret void }",
    );
}

#[test]
fn a_funclet_may_let_an_exception_out() {
    holds(
        "declare void @throws()
        declare i32 @__CxxFrameHandler3(...)
        ; @f !nounwind !memory
        define void @f() personality ptr @__CxxFrameHandler3 {
          invoke void @throws() to label %ok unwind label %pad
          pad: %p = cleanuppad within none []  cleanupret from %p unwind to caller
          ok: ret void }",
    );
}

#[test]
fn only_ordered_or_volatile_accesses_synchronize() {
    holds(
        "; @relaxed nosync; @acquire !nosync; @release !nosync; @swap !nosync; @fence !nosync
        define i32 @relaxed(ptr %p) { %v = atomicrmw add ptr %p, i32 1 monotonic  ret i32 %v }
        define i32 @acquire(ptr %p) { %v = load atomic i32, ptr %p acquire, align 4  ret i32 %v }
        define void @release(ptr %p) { store atomic i32 0, ptr %p release, align 4  ret void }
        define void @swap(ptr %p) { %v = cmpxchg ptr %p, i32 0, i32 1 monotonic acquire  ret void }
        define void @fence() { fence seq_cst  ret void }
        ; @volatile !nosync; @copy nosync; @volatile_copy !nosync; @above !nosync
        define i32 @volatile(ptr %p) { %v = load volatile i32, ptr %p  ret i32 %v }
        define void @copy(ptr %p, ptr %q) { call void @llvm.memcpy(ptr %p, ptr %q, i64 8, i1 false)  ret void }
        define void @volatile_copy(ptr %p, ptr %q) { call void @llvm.memcpy(ptr %p, ptr %q, i64 8, i1 true)  ret void }
        define void @above() { call void @fence()  ret void }",
    );
}

#[test]
fn a_convergent_call_synchronizes_without_memory() {
    holds(
        "declare void @barrier() convergent memory(none)
        declare void @pure() memory(none)
        ; @waits !nosync; @computes nosync
        define void @waits() convergent { call void @barrier()  ret void }
        define void @computes() { call void @pure()  ret void }",
    );
}

#[test]
fn convergent_stays_only_above_a_convergent_operation() {
    holds(
        "declare void @barrier() convergent
        ; @leaf !convergent; @above_leaf !convergent; @waits convergent; @above_waits convergent
        define void @leaf() convergent { ret void }
        define void @above_leaf() convergent { call void @leaf() convergent  ret void }
        define void @waits() convergent { call void @barrier()  ret void }
        define void @above_waits() convergent { call void @waits()  ret void }
        ; @indirect convergent; @assembly convergent; @replaceable convergent
        define void @indirect(ptr %f) convergent { call void %f() convergent  ret void }
        define void @assembly() convergent { call void asm \"bar\", \"\"() convergent  ret void }
        define weak void @replaceable() convergent { ret void }",
    );
}

#[test]
fn a_callee_that_is_given_a_convergence_token_stays_convergent() {
    holds(
        "; @leaf convergent; @f convergent
        define void @leaf() convergent { ret void }
        define void @f() convergent {
          %t = call token @llvm.experimental.convergence.entry()
          call void @leaf() [ \"convergencectrl\"(token %t) ]
          ret void }",
    );
}

#[test]
fn only_a_call_that_writes_can_free() {
    holds(
        "target triple = \"x86_64-unknown-linux-gnu\"
        declare void @free(ptr)
        declare ptr @realloc(ptr, i64)
        declare ptr @malloc(i64)
        declare void @reads(ptr) memory(read)
        declare void @unknown()
        ; @frees !nofree; @grows !nofree; @allocates nofree; @looks nofree; @anything !nofree; @above !nofree
        define void @frees(ptr %p) { call void @free(ptr %p)  ret void }
        define ptr @grows(ptr %p) { %q = call ptr @realloc(ptr %p, i64 9)  ret ptr %q }
        define ptr @allocates() { %q = call ptr @malloc(i64 9)  ret ptr %q }
        define void @looks(ptr %p) { call void @reads(ptr %p)  ret void }
        define void @anything() { call void @unknown()  ret void }
        define void @above(ptr %p) { call void @frees(ptr %p)  ret void }",
    );
}

#[test]
fn accesses_are_charged_to_their_objects() {
    holds(
        "@g = global i32 0
        @table = constant [2 x i32] [i32 1, i32 2]
        ; @stack memory(none); @constant memory(none); @reads memory(argmem: read); @writes memory(argmem: write)
        define i32 @stack(i32 %x) { %a = alloca i32  store i32 %x, ptr %a  %v = load i32, ptr %a  ret i32 %v }
        define i32 @constant(i64 %i) { %p = getelementptr i32, ptr @table, i64 %i  %v = load i32, ptr %p  ret i32 %v }
        define i32 @reads(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define void @writes(ptr %p) { store i32 0, ptr %p  ret void }
        ; @global memory(write, argmem: none, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @global() { store i32 1, ptr @g  ret void }
        ; @either memory(write, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @either(i1 %c, ptr %p) { %q = select i1 %c, ptr %p, ptr @g  store i32 1, ptr %q  ret void }
        ; @loaded memory(write, argmem: readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @loaded(ptr %p) { %q = load ptr, ptr %p  store i32 1, ptr %q  ret void }
        ; @integer memory(write, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @integer(i64 %n) { %q = inttoptr i64 %n to ptr  store i32 1, ptr %q  ret void }",
    );
}

#[test]
fn a_callees_argument_memory_is_whatever_the_caller_passes() {
    holds(
        "@g = global i32 0
        define void @writes(ptr %p) { store i32 0, ptr %p  ret void }
        ; @own memory(none); @passes memory(argmem: write)
        define void @own() { %a = alloca i32  call void @writes(ptr %a)  ret void }
        define void @passes(ptr %p) { call void @writes(ptr %p)  ret void }
        ; @global memory(write, argmem: none, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @global() { call void @writes(ptr @g)  ret void }
        ; @rotates memory(write, inaccessiblemem: none, target_mem0: none, target_mem1: none)
        define void @rotates(ptr %p, i1 %c) {
          store i32 0, ptr %p  br i1 %c, label %a, label %b
          a: call void @rotates(ptr @g, i1 false)  ret void
          b: ret void }",
    );
}

#[test]
fn volatile_and_ordered_accesses_are_more_than_reads() {
    holds(
        "; @volatile memory(argmem: readwrite, inaccessiblemem: readwrite); @stack memory(inaccessiblemem: readwrite)
        define i32 @volatile(ptr %p) { %v = load volatile i32, ptr %p  ret i32 %v }
        define void @stack() { %a = alloca i32  store volatile i32 0, ptr %a  ret void }
        ; @relaxed memory(argmem: readwrite); @acquire !memory; @fence !memory; @unordered memory(argmem: read)
        define i32 @relaxed(ptr %p) { %v = load atomic i32, ptr %p monotonic, align 4  ret i32 %v }
        define i32 @acquire(ptr %p) { %v = load atomic i32, ptr %p acquire, align 4  ret i32 %v }
        define i32 @unordered(ptr %p) { %v = load atomic i32, ptr %p unordered, align 4  ret i32 %v }
        define void @fence() { fence acquire  ret void }
        ; @fill memory(inaccessiblemem: readwrite)
        define void @fill() { %a = alloca i64  call void @llvm.memset(ptr %a, i8 0, i64 8, i1 true)  ret void }",
    );
}

#[test]
fn passing_by_value_reads_the_original_and_never_writes_it() {
    holds(
        "define void @ignores(ptr byval(i32) %p) { ret void }
        define void @changes(ptr byval(i32) %p) { store i32 1, ptr %p  ret void }
        ; @a memory(argmem: read); @a:arg0 readonly captures(none) !initializes
        define void @a(ptr %p) { call void @ignores(ptr byval(i32) %p)  ret void }
        ; @b memory(argmem: read); @b:arg0 readonly !initializes; @changes:arg0 !readonly !readnone
        define void @b(ptr %p) { call void @changes(ptr byval(i32) %p)  ret void }
        ; @in_place memory(argmem: readwrite); @in_place:arg0 !readnone !readonly
        define void @in_place(ptr inalloca(i32) %p) { ret void }",
    );
}

#[test]
fn an_indirect_call_has_the_effects_of_its_known_targets() {
    holds(
        "define i32 @one(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define i32 @two(ptr %p) { ret i32 2 }
        declare i32 @unknown(ptr)
        ; @known memory(argmem: read) nounwind nosync nofree; @partly !memory !nounwind !nosync !nofree
        define i32 @known(i1 %c, ptr %p) { %f = select i1 %c, ptr @one, ptr @two  %v = call i32 %f(ptr %p)  ret i32 %v }
        define i32 @partly(i1 %c, ptr %p) {
          %f = select i1 %c, ptr @one, ptr @unknown  %v = call i32 %f(ptr %p)  ret i32 %v }",
    );
}

#[test]
fn dead_code_has_no_effects() {
    holds(
        "declare void @unknown()
        ; @logs memory(none) nounwind nosync nofree willreturn norecurse; @f memory(none) nounwind
        define internal void @logs(i1 %verbose) {
          br i1 %verbose, label %a, label %b  a: call void @unknown()  ret void  b: ret void }
        define void @f() { call void @logs(i1 false)  ret void }",
    );
}

#[test]
fn writable_goes_when_nothing_is_written() {
    holds(
        "; @f:arg0 readonly !writable
        define i32 @f(ptr writable dereferenceable(4) %p) { %v = load i32, ptr %p  ret i32 %v }",
    );
}

#[test]
fn a_landing_pad_counts_only_if_an_invoke_unwinds() {
    let function = |name: &str, callee: &str| {
        format!(
            "define void @{name}() personality ptr @personality {{
              invoke void @{callee}() to label %done unwind label %pad
            pad: %e = landingpad ptr cleanup  call void @throws()  resume ptr %e
            done: ret void
            }}\n"
        )
    };
    holds(&format!(
        "declare i32 @personality(...)
        declare void @throws()
        define internal void @checks(i1 %bad) {{
          br i1 %bad, label %fail, label %fine
        fail: call void @throws()  ret void
        fine: ret void
        }}
        define void @passes() {{ call void @checks(i1 false)  ret void }}
        ; @calm nounwind; @wild !nounwind\n{}{}",
        function("calm", "passes"),
        function("wild", "throws")
    ));
}

#[test]
fn a_call_through_a_known_pointer_recurses_only_if_a_target_may_come_back() {
    holds(
        "define void @leaf() { ret void }
        define void @other() { ret void }
        define void @back() { call void @loops(i1 true)  ret void }
        ; @picks norecurse; @loops !norecurse; @back !norecurse
        define void @picks(i1 %c) { %f = select i1 %c, ptr @leaf, ptr @other  call void %f()  ret void }
        define void @loops(i1 %c) { %f = select i1 %c, ptr @leaf, ptr @back  call void %f()  ret void }",
    );
}
