//! Constants, dead code and call targets, and the rewrites that follow from them.

use super::holds;

#[test]
fn values_and_liveness_sharpen_each_other() {
    holds(
        "declare i32 @unknown()
        ; CHECK-LABEL: @picks(
        ; CHECK-NOT: @unknown
        ; CHECK: ret i32 7
        define internal i32 @picks(i32 %mode) {
          %c = icmp eq i32 %mode, 1  br i1 %c, label %a, label %b
          a: ret i32 7
          b: %v = call i32 @unknown()  %w = call i32 @picks(i32 %v)  ret i32 %w }
        ; CHECK-LABEL: @main(
        ; CHECK: call i32 @picks(i32 1)
        ; CHECK: ret i32 8
        define i32 @main() { %v = call i32 @picks(i32 1)  %w = add i32 %v, 1  ret i32 %w }",
    );
}

#[test]
fn a_small_set_decides_a_comparison() {
    holds(
        "; CHECK: %maybe = icmp eq i32 %a, 5
        ; CHECK: call void @use(i1 false, i1 true, i1 %maybe)
        declare void @use(i1, i1, i1)
        define internal void @f(i32 %a) {
          %no = icmp eq i32 %a, 3  %yes = icmp ult i32 %a, 6  %maybe = icmp eq i32 %a, 5
          call void @use(i1 %no, i1 %yes, i1 %maybe)  ret void }
        define void @main() { call void @f(i32 1)  call void @f(i32 5)  ret void }",
    );
}

#[test]
fn undef_and_frozen_poison_are_not_constants() {
    holds(
        "; CHECK-LABEL: @frozen(
        ; CHECK: ret i32 %f
        define i32 @frozen(i32 %a) { %zero = and i32 %a, 0  %f = freeze i32 %zero  ret i32 %f }
        ; CHECK-LABEL: @twice(
        ; CHECK: ret i32 %v
        define i32 @twice(i1 %c) { %v = select i1 %c, i32 undef, i32 1  ret i32 %v }
        ; @frozen:return !range; @twice:return !range",
    );
}

#[test]
fn an_internal_global_holds_its_initializer_or_what_live_code_stores() {
    holds(
        "@never = internal global i32 1
        @same = internal global i32 2
        @changed = internal global i32 3
        @dead_store = internal global i32 4
        define internal void @uncalled() { store i32 9, ptr @dead_store  ret void }
        define void @sets() { store i32 2, ptr @same  store i32 5, ptr @changed  ret void }
        ; CHECK: call void @use(i32 1, i32 2, i32 %c, i32 4)
        define void @reads() {
          %a = load i32, ptr @never  %b = load i32, ptr @same  %c = load i32, ptr @changed  %d = load i32, ptr @dead_store
          call void @use(i32 %a, i32 %b, i32 %c, i32 %d)  ret void }
        declare void @use(i32, i32, i32, i32)",
    );
}

#[test]
fn a_global_that_may_change_unseen_is_not_folded() {
    let cases = [
        "@g = global i32 1",
        "@g = weak constant i32 1",
        "@g = external constant i32",
        "@g = internal externally_initialized global i32 1",
        "@g = internal global i32 1, section \"table\"",
        "@g = internal global i32 1  @other = alias i32, ptr @g",
        "@g = internal global i32 1  @holder = global ptr @g",
        "@g = internal global i32 1  @llvm.used = appending global [1 x ptr] [ptr @g], section \"llvm.metadata\"",
        "@g = internal global i32 1  define ptr @leaks() { ret ptr @g }",
        "@g = internal global i32 1  define i64 @leaks() { ret i64 ptrtoint (ptr @g to i64) }",
        "@g = internal global i32 1  define void @part() { store i8 1, ptr getelementptr (i8, ptr @g, i64 1)  ret void }",
        "@g = internal global i32 1  define void @typed() { store float 1.0, ptr @g  ret void }",
        "@g = internal global i32 1  define void @atomic() { %v = atomicrmw add ptr @g, i32 1 monotonic  ret void }",
        "@g = internal global i32 1  define void @slow(i32 %v) noinline optnone { store i32 %v, ptr @g  ret void }",
        "@g = internal global i32 1  define void @asm() { call void asm \"\", \"=*m\"(ptr elementtype(i32) @g)  ret void }",
    ];
    for global in cases {
        holds(&format!(
            "{global}\n; CHECK: ret i32 %loaded\ndefine i32 @f() {{ %loaded = load i32, ptr @g  ret i32 %loaded }}"
        ));
    }
}

#[test]
fn volatile_and_ordered_loads_stay() {
    holds(
        "@g = internal constant i32 1
        @h = internal global i32 2
        ; CHECK: %a = load volatile i32, ptr @g
        ; CHECK: load atomic i32, ptr @h acquire
        ; CHECK: add i32 %a,
        define i32 @f() {
          %a = load volatile i32, ptr @g  %b = load atomic i32, ptr @h acquire, align 4  %v = add i32 %a, %b  ret i32 %v }",
    );
}

#[test]
fn a_constant_is_read_in_the_targets_byte_order() {
    let ir =
        "@g = constant [4 x i8] c\"\\01\\00\\00\\00\"  define i32 @f() { %v = load i32, ptr @g  ret i32 %v }";
    holds(&format!("target datalayout = \"e\"  {ir}\n; CHECK: ret i32 1{{{{$}}}}"));
    holds(&format!("target datalayout = \"E\"  {ir}\n; CHECK: ret i32 {{{{%v|16777216}}}}"));
}

#[test]
fn a_kernel_environment_is_not_folded() {
    holds(
        "@k_kernel_environment = weak_odr protected constant { i8, i8, i8 } { i8 1, i8 1, i8 1 }
        ; CHECK: %mode = load i8
        ; CHECK: ret i8 %mode
        define internal i8 @mode(ptr %environment) {
          %field = getelementptr inbounds i8, ptr %environment, i64 2  %mode = load i8, ptr %field  ret i8 %mode }
        ; @mode:return !range
        define i8 @k() { %mode = call i8 @mode(ptr @k_kernel_environment)  ret i8 %mode }
        !llvm.module.flags = !{!0}
        !0 = !{i32 7, !\"openmp-device\", i32 51}",
    );
}

#[test]
fn code_after_a_call_that_never_returns_is_cut_off() {
    holds(
        "declare void @exit() noreturn
        declare void @never()
        define void @dies() { call void @exit()  unreachable }
        ; CHECK: call void @dies()
        ; CHECK-NEXT: unreachable
        define void @f() { call void @dies()  call void @never()  ret void }",
    );
}

#[test]
fn an_invoke_of_a_callee_that_cannot_unwind_becomes_a_call() {
    holds(
        "declare i32 @personality(...)
        declare i32 @__C_specific_handler(...)
        define i32 @quiet(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        ; CHECK-LABEL: @f(
        ; CHECK: %v = call i32 @quiet
        ; CHECK-NOT: landingpad
        define i32 @f(ptr %p) personality ptr @personality {
          e: %v = invoke i32 @quiet(ptr %p) to label %ok unwind label %pad
          pad: %x = landingpad { ptr, i32 } cleanup  br label %ok
          ok: %r = phi i32 [ %v, %e ], [ 0, %pad ]  ret i32 %r }
        ; CHECK-LABEL: @faults(
        ; CHECK: invoke i32 @quiet
        ; CHECK: catchpad
        define void @faults(ptr %p) personality ptr @__C_specific_handler {
          %v = invoke i32 @quiet(ptr %p) to label %ok unwind label %pad
          pad: %s = catchswitch within none [label %catch] unwind to caller
          catch: %c = catchpad within %s [ptr null]  catchret from %c to label %ok
          ok: ret void }",
    );
}

#[test]
fn a_switch_becomes_a_jump_when_one_target_is_live() {
    holds(
        "declare void @use(i32)
        ; CHECK-LABEL: define internal void @f(
        ; CHECK-NOT: switch
        ; CHECK: call void @use(i32 10)
        ; CHECK-LABEL: define internal void @g(
        ; CHECK: switch
        define internal void @f(i32 %a) {
          e: switch i32 %a, label %other [ i32 1, label %join  i32 2, label %join  i32 3, label %other ]
          other: br label %join
          join: %v = phi i32 [ 10, %e ], [ 10, %e ], [ 20, %other ]  call void @use(i32 %v)  ret void }
        define internal void @g(i32 %a) {
          switch i32 %a, label %other [ i32 1, label %one ]  one: call void @use(i32 1)  ret void  other: ret void }
        define void @main() { call void @f(i32 1)  call void @f(i32 2)  call void @g(i32 1)  call void @g(i32 65)  ret void }",
    );
}

#[test]
fn an_indirect_call_with_one_target_becomes_direct() {
    holds(
        "@hook = internal global ptr null
        @either = internal global ptr @one
        declare void @one()
        declare void @two()
        define void @sets() { store ptr @one, ptr @hook  store ptr @two, ptr @either  ret void }
        ; CHECK-LABEL: @calls(
        ; CHECK: call void @one()
        ; CHECK: call void %g()
        define void @calls() { %f = load ptr, ptr @hook  call void %f()  %g = load ptr, ptr @either  call void %g()  ret void }
        ; CHECK-LABEL: @zero(
        ; CHECK: call void %f()
        define void @zero() null_pointer_is_valid { %f = load ptr, ptr @hook  call void %f()  ret void }",
    );
}

#[test]
fn a_function_that_nothing_calls_stays_and_is_annotated() {
    holds(
        "; @unused nounwind memory(argmem: read); @unused:arg0 readonly
        ; CHECK: load i32, ptr %p
        define internal i32 @unused(ptr %p) { %v = load i32, ptr %p  ret i32 %v }",
    );
}

#[test]
fn the_address_of_a_thread_local_is_not_one_constant() {
    holds(
        "@own = thread_local global ptr null
        @first = internal global ptr @function
        declare void @function()
        define void @publishes() { store ptr @own, ptr @first  ret void }
        ; CHECK: ret ptr %p
        define ptr @f() { %p = load ptr, ptr @first  ret ptr %p }",
    );
}

#[test]
fn a_pointer_that_is_loaded_in_another_address_space_is_not_folded() {
    holds(
        "declare void @code() addrspace(1)
        @table = constant ptr addrspace(1) @code
        ; CHECK: ret ptr %p
        define ptr @f() { %p = load ptr, ptr @table  ret ptr %p }",
    );
}

#[test]
fn a_kernel_environment_is_known_by_its_use() {
    holds(
        "@renamed = internal constant { i8, i8, i8 } { i8 1, i8 1, i8 1 }
        declare i32 @__kmpc_target_init(ptr, ptr)
        ; CHECK: ret i8 %mode
        define i8 @k() {
          %r = call i32 @__kmpc_target_init(ptr @renamed, ptr null)
          %mode = load i8, ptr getelementptr (i8, ptr @renamed, i64 2)  ret i8 %mode }",
    );
}

#[test]
fn dead_targets_of_a_switch_or_an_invoke_are_emptied() {
    holds(
        "declare void @never()
        declare void @throws() noreturn
        declare i32 @personality(...)
        ; CHECK-LABEL: define {{.*}} @f(
        ; CHECK-NOT: @never
        define internal i32 @f(i32 %a) personality ptr @personality {
          e: switch i32 %a, label %other [ i32 1, label %one  i32 2, label %two  i32 3, label %other ]
          other: %v = phi i32 [ %a, %e ], [ %a, %e ]  call void @never()  br label %join
          one: invoke void @throws() to label %after unwind label %pad
          after: call void @never()  br label %join
          pad: %x = landingpad { ptr, i32 } catch ptr null  br label %join
          two: br label %join
          join: %r = phi i32 [ %v, %other ], [ 5, %after ], [ 6, %pad ], [ 7, %two ]  ret i32 %r }
        ; @f:return range(i32 6, 8)
        define void @main() { %a = call i32 @f(i32 1)  %b = call i32 @f(i32 2)  ret void }",
    );
}

#[test]
fn a_table_too_large_to_follow_still_hides_the_functions_in_it() {
    let rows = "{ i32, ptr } { i32 1, ptr null }, ".repeat(5000);
    holds(&format!(
        "@table = constant [5001 x {{ i32, ptr }}] [{rows} {{ i32, ptr }} {{ i32 2, ptr @listed }}]
        ; CHECK-LABEL: @listed(
        ; CHECK-NEXT: ret i32 %x
        define internal i32 @listed(i32 %x) {{ ret i32 %x }}
        ; CHECK-LABEL: @last(
        ; CHECK: load i32
        define i32 @last() {{
          %y = call i32 @listed(i32 3)
          %v = load i32, ptr getelementptr (i8, ptr @table, i64 80000)
          ret i32 %v
        }}"
    ));
}
