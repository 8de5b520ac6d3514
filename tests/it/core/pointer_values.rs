//! What is known of a pointer: `nonnull`, `align`, `dereferenceable` and `noalias`.

use super::holds;

#[test]
fn an_access_that_always_runs_vouches_for_its_pointer() {
    holds(
        "; @loads:arg0 nonnull align(8) dereferenceable(8); @above:arg0 nonnull align(8) dereferenceable(8)
        define i64 @loads(ptr %p) { %v = load i64, ptr %p, align 8  ret i64 %v }
        define i64 @above(ptr %p) { %v = call i64 @loads(ptr %p)  ret i64 %v }
        ; @field:arg0 nonnull align(4) dereferenceable(12); @wild:arg0 !nonnull !dereferenceable align(8)
        define void @field(ptr %p) { %q = getelementptr inbounds i8, ptr %p, i64 4  store i64 0, ptr %q, align 8  ret void }
        define void @wild(ptr %p) { %q = getelementptr i8, ptr %p, i64 8  store i64 0, ptr %q, align 8  ret void }
        ; @before:arg0 !dereferenceable; @sides:arg0 nonnull align(2) dereferenceable(2)
        define void @before(ptr %p) { %q = getelementptr inbounds i8, ptr %p, i64 -8  store i64 0, ptr %q  ret void }
        define void @sides(ptr %p, i1 %c) {
          br i1 %c, label %a, label %b  a: store i32 0, ptr %p  ret void  b: store i16 0, ptr %p  ret void }
        ; @copies:arg1 nonnull dereferenceable(16); @maybe_none:arg0 !nonnull !dereferenceable !align
        define void @copies(ptr %p, ptr %q) { call void @llvm.memcpy(ptr %p, ptr %q, i64 16, i1 false)  ret void }
        define void @maybe_none(ptr %p, i64 %n) { call void @llvm.memset(ptr align 8 %p, i8 0, i64 %n, i1 false)  ret void }",
    );
}

#[test]
fn an_access_that_may_not_run_proves_nothing() {
    holds(
        "declare void @may_exit() nounwind nofree nosync
        declare void @may_throw() willreturn nofree nosync
        ; @guarded:arg0 !nonnull !align !dereferenceable; @exits:arg0 !nonnull !align !dereferenceable
        define void @guarded(ptr %p, i1 %c) { br i1 %c, label %a, label %b  a: store i32 0, ptr %p  ret void  b: ret void }
        define void @exits(ptr %p) { call void @may_exit()  store i32 0, ptr %p  ret void }
        ; @throws:arg0 !nonnull !align; @spins:arg0 !nonnull !align; @recurses:arg0 !nonnull !align
        define void @throws(ptr %p) { call void @may_throw()  store i32 0, ptr %p  ret void }
        define void @spins(ptr %p, i1 %c) { br label %a  a: br i1 %c, label %a, label %b  b: store i32 0, ptr %p  ret void }
        define void @recurses(ptr %p, i1 %c) {
          br i1 %c, label %a, label %b  a: call void @recurses(ptr %p, i1 %c)  ret void  b: store i32 0, ptr %p  ret void }
        ; @volatile:arg0 !nonnull !dereferenceable; @after_volatile:arg0 !nonnull; @aborts:arg0 !nonnull
        define i32 @volatile(ptr %p) { %v = load volatile i32, ptr %p  ret i32 %v }
        define void @after_volatile(ptr %p, ptr %q) { store volatile i8 0, ptr %q  store i32 0, ptr %p  ret void }
        define void @aborts(ptr %p, i1 %c) {
          br i1 %c, label %a, label %b  a: call void @llvm.trap()  unreachable  b: store i32 0, ptr %p  ret void }
        ; @either:arg0 !nonnull !align
        define void @either(ptr %p, ptr %q, i1 %c) { %r = select i1 %c, ptr %p, ptr %q  store i32 0, ptr %r  ret void }",
    );
}

#[test]
fn an_attribute_that_only_makes_poison_needs_nothing() {
    holds(
        "declare void @soft(ptr nonnull align 8)
        declare void @hard(ptr noundef nonnull align 8)
        ; @a:arg0 !nonnull !align; @b:arg0 nonnull align(8)
        define void @a(ptr %p) { call void @soft(ptr %p)  ret void }
        define void @b(ptr %p) { call void @hard(ptr %p)  ret void }",
    );
}

#[test]
fn null_is_an_address_where_the_function_or_the_space_says_so() {
    holds(
        "; @valid:arg0 !nonnull align(4); @space:arg0 !nonnull; @stack:return !nonnull; @offset:return !nonnull
        define void @valid(ptr %p) null_pointer_is_valid { store i32 0, ptr %p  ret void }
        define void @space(ptr addrspace(3) %p) { store i32 0, ptr addrspace(3) %p  ret void }
        define ptr @stack() null_pointer_is_valid { %a = alloca i8  ret ptr %a }
        define ptr @offset(ptr %p) null_pointer_is_valid { %q = getelementptr inbounds i8, ptr %p, i64 -4  ret ptr %q }
        ; @zero !memory(none); @cast:return !nonnull
        define void @zero() null_pointer_is_valid { store i32 0, ptr null  ret void }
        define ptr @cast(ptr addrspace(3) nonnull %p) { %q = addrspacecast ptr addrspace(3) %p to ptr  ret ptr %q }",
    );
}

#[test]
fn an_argument_has_what_all_calls_pass() {
    holds(
        "@g = global [64 x i8] zeroinitializer, align 32
        declare void @use(ptr)
        ; @f:arg0 nonnull align(16) dereferenceable(24); @deeper:arg0 nonnull align(8) dereferenceable(16)
        define internal void @f(ptr %p) { %q = getelementptr inbounds i8, ptr %p, i64 8  call void @deeper(ptr %q)  ret void }
        define internal void @deeper(ptr %p) { call void @use(ptr %p)  ret void }
        ; @with_null:arg0 !nonnull !dereferenceable align(32); @with_undef:arg0 !nonnull !align !dereferenceable !noundef
        define internal void @with_null(ptr %p) { call void @use(ptr %p)  ret void }
        define internal void @with_undef(ptr %p) { call void @use(ptr %p)  ret void }
        define void @main() {
          %a = alloca [24 x i8], align 16
          call void @f(ptr %a)  call void @f(ptr @g)
          call void @with_null(ptr @g)  call void @with_null(ptr null)
          call void @with_undef(ptr @g)  call void @with_undef(ptr undef)
          ret void }",
    );
}

#[test]
fn a_pointer_that_moves_around_a_cycle_keeps_only_what_each_step_keeps() {
    holds(
        "@g = global [4096 x i8] zeroinitializer, align 64
        declare i1 @use(ptr)
        ; @walks:arg0 nonnull align(4) !dereferenceable; @wraps:arg0 !nonnull; @loops:return align(8) !dereferenceable
        define internal void @walks(ptr %p) {
          %c = call i1 @use(ptr %p)  br i1 %c, label %a, label %b
          a: %q = getelementptr inbounds i8, ptr %p, i64 4  call void @walks(ptr %q)  ret void
          b: ret void }
        define internal void @wraps(ptr %p) {
          %c = call i1 @use(ptr %p)  br i1 %c, label %a, label %b
          a: %q = getelementptr i8, ptr %p, i64 4  call void @wraps(ptr %q)  ret void
          b: ret void }
        define ptr @loops() {
          e: br label %a
          a: %p = phi ptr [ @g, %e ], [ %q, %a ]  %q = getelementptr i8, ptr %p, i64 24
          %c = call i1 @use(ptr %p)  br i1 %c, label %a, label %b
          b: ret ptr %p }
        define void @main() { call void @walks(ptr @g)  call void @wraps(ptr @g)  ret void }",
    );
}

#[test]
fn a_test_for_null_counts_only_on_its_own_side() {
    holds(
        "declare void @use(ptr)
        ; @then:arg0 nonnull; @else:arg0 !nonnull; @after:arg0 !nonnull; @same_target:arg0 !nonnull
        define internal void @then(ptr %p) { call void @use(ptr %p)  ret void }
        define internal void @else(ptr %p) { call void @use(ptr %p)  ret void }
        define internal void @after(ptr %p) { call void @use(ptr %p)  ret void }
        define internal void @same_target(ptr %p) { call void @use(ptr %p)  ret void }
        define void @main(ptr %p) {
          %c = icmp ne ptr %p, null  br i1 %c, label %a, label %b
          a: call void @then(ptr %p)  br label %d
          b: call void @else(ptr %p)  br label %d
          d: call void @after(ptr %p)  br i1 %c, label %e, label %e
          e: call void @same_target(ptr %p)  ret void }",
    );
}

#[test]
fn a_weak_symbol_may_be_null() {
    holds(
        "@sure = external global i32
        @weak = extern_weak global i32
        declare extern_weak void @optional()
        ; @a:return nonnull dereferenceable(4); @b:return !nonnull !dereferenceable; @c:return !nonnull
        define ptr @a() { ret ptr @sure }
        define ptr @b() { ret ptr @weak }
        define ptr @c() { ret ptr @optional }
        ; CHECK: icmp eq ptr @optional, null
        define i1 @tests() { %c = icmp eq ptr @optional, null  ret i1 %c }",
    );
}

#[test]
fn memory_that_may_go_away_is_not_dereferenceable() {
    holds(
        "declare void @release(ptr)
        ; @frees:arg0 nonnull !dereferenceable; @stack:return !dereferenceable
        define void @frees(ptr %p) { store i32 0, ptr %p  call void @release(ptr %p)  ret void }
        define ptr @stack() { %a = alloca i64  ret ptr %a }
        @g = global i64 0
        ; @end:return !dereferenceable; @indexed:return !dereferenceable; @back:return !dereferenceable
        define ptr @end() { ret ptr getelementptr (i8, ptr @g, i64 8) }
        define ptr @indexed(i64 %i) { %p = getelementptr inbounds i8, ptr @g, i64 %i  ret ptr %p }
        define ptr @back() { %p = getelementptr i8, ptr @g, i64 -4  ret ptr %p }",
    );
}

#[test]
fn accesses_get_the_alignment_of_their_addresses() {
    holds(
        "define void @f(ptr align 16 %p, i64 %i, ptr %other) {
          ; CHECK: store i8 0, ptr %p, align 16
          store i8 0, ptr %p, align 1
          ; CHECK: store i8 1, ptr %a, align 4
          %a = getelementptr i8, ptr %p, i64 4  store i8 1, ptr %a, align 1
          ; CHECK: store i8 2, ptr %b, align 16
          %b = getelementptr i8, ptr %a, i64 12  store i8 2, ptr %b, align 1
          ; CHECK: store i8 3, ptr %c, align 8
          %c = getelementptr i64, ptr %p, i64 %i  store i8 3, ptr %c, align 1
          ; CHECK: store i8 4, ptr %d, align 1{{$}}
          %d = getelementptr i8, ptr %p, i64 %i  store i8 4, ptr %d, align 1
          ; CHECK: store i8 5, ptr addrspace(1) %e, align 1{{$}}
          %e = addrspacecast ptr %p to ptr addrspace(1)  store i8 5, ptr addrspace(1) %e, align 1
          ; CHECK: store i8 6, ptr %other, align 1{{$}}
          store i8 6, ptr %other, align 1
          ret void }",
    );
}

#[test]
fn a_copy_does_not_have_the_originals_address() {
    holds(
        "@g = global i32 0, align 64
        ; @f:arg0 align(4) !returned; @f:return align(4); @above:return !align(64)
        define internal ptr @f(ptr byval(i32) align 4 %p) { store i32 1, ptr %p, align 1  ret ptr %p }
        define ptr @above() { %p = call ptr @f(ptr byval(i32) align 4 @g)  ret ptr %p }
        ; CHECK: store i32 1, ptr %p, align 4
        ; @original:arg0 !align
        define void @original(ptr %p) { %q = call ptr @f(ptr byval(i32) align 4 %p)  ret void }",
    );
}

#[test]
fn a_fresh_allocation_is_noalias_while_no_copy_stays_behind() {
    holds(
        "@g = global ptr null
        declare noalias ptr @allocate()
        ; @wraps:return noalias; @above:return noalias; @keeps:return !noalias; @cycle:return !noalias
        define ptr @wraps(i1 %c) { %p = call ptr @allocate()  %q = select i1 %c, ptr %p, ptr null  ret ptr %q }
        define ptr @above(i1 %c) { %p = call ptr @wraps(i1 %c)  store i8 0, ptr %p  ret ptr %p }
        define ptr @keeps() { %p = call ptr @allocate()  store ptr %p, ptr @g  ret ptr %p }
        define ptr @cycle() { %p = call ptr @allocate()  store ptr %p, ptr %p  ret ptr %p }
        ; @or_given:return !noalias; @given:return !noalias
        define ptr @or_given(i1 %c, ptr %a) { %p = call ptr @allocate()  %q = select i1 %c, ptr %p, ptr %a  ret ptr %q }
        define ptr @given(ptr noalias %a) { ret ptr %a }",
    );
}

#[test]
fn a_private_stack_object_is_noalias_in_one_argument() {
    holds(
        "@g = global ptr null
        define ptr @same(ptr %p) { ret ptr %p }
        ; @apart:arg0 noalias; @apart:arg1 noalias; @twice:arg0 !noalias; @copied:arg0 !noalias; @escaped:arg0 !noalias
        define internal void @apart(ptr %p, ptr %q) { store i8 0, ptr %p  store i8 1, ptr %q  ret void }
        define internal void @twice(ptr %p, ptr %q) { store i8 0, ptr %p  store i8 1, ptr %q  ret void }
        define internal void @copied(ptr %p, ptr %q) { store i8 0, ptr %p  store i8 1, ptr %q  ret void }
        define internal void @escaped(ptr %p) { store i8 0, ptr %p  %q = load ptr, ptr @g  store i8 1, ptr %q  ret void }
        define void @main() {
          %a = alloca i8  %b = alloca i8  %c = alloca i8  %d = alloca i8  %e = alloca i8
          call void @apart(ptr %a, ptr %b)
          call void @twice(ptr %c, ptr %c)
          %copy = call ptr @same(ptr %d)  call void @copied(ptr %d, ptr %copy)
          store ptr %e, ptr @g  call void @escaped(ptr %e)
          ret void }",
    );
}

#[test]
fn null_stays_possible_between_functions_that_disagree_on_it() {
    holds(
        "declare void @use(ptr)
        define void @at_zero(ptr %p) null_pointer_is_valid { store i32 0, ptr %p  ret void }
        declare dereferenceable(4) ptr @gives_zero() null_pointer_is_valid
        ; @up:arg0 !nonnull !dereferenceable; @back:return !nonnull !dereferenceable; @down:arg0 !nonnull !dereferenceable
        define void @up(ptr %p) { call void @at_zero(ptr %p)  ret void }
        define ptr @back() { %p = call ptr @gives_zero()  ret ptr %p }
        define internal void @down(ptr %p) { call void @use(ptr %p)  ret void }
        define void @valid(ptr dereferenceable(4) %p) null_pointer_is_valid { call void @down(ptr %p)  ret void }
        ; @passes_null !memory(none); @through_pointer !memory(none)
        define void @passes_null() { call void @at_zero(ptr null)  ret void }
        define void @through_pointer(i1 %c) {
          %f = select i1 %c, ptr @at_zero, ptr @up  call void %f(ptr null)  ret void }",
    );
}

#[test]
fn a_pointer_that_may_be_poison_is_not_dereferenceable() {
    holds(
        "@a = global i32 0
        @b = global i32 0
        ; @unsure:return nonnull !dereferenceable; @sure:return dereferenceable(4); @claims:return !dereferenceable
        define ptr @unsure(i1 %c) { %p = select i1 %c, ptr @a, ptr @b  ret ptr %p }
        define ptr @sure(i1 noundef %c) { %p = select i1 %c, ptr @a, ptr @b  ret ptr %p }
        define align 64 ptr @claims() { ret ptr @a }",
    );
}

#[test]
fn the_alignment_of_byref_is_part_of_the_convention() {
    holds(
        "; @k:arg0 align(4)
        define amdgpu_kernel void @k(ptr addrspace(4) byref(i64) align 4 %p) {
          %v = load i64, ptr addrspace(4) %p, align 8  ret void }",
    );
}

#[test]
fn an_absolute_symbol_may_be_null() {
    holds(
        "@g = external global i8, !absolute_symbol !{i64 0, i64 256}
        ; @f:return !nonnull !dereferenceable
        define ptr @f() { ret ptr @g }
        ; CHECK: icmp eq ptr @g, null
        define i1 @tests() { %c = icmp eq ptr @g, null  ret i1 %c }",
    );
}
