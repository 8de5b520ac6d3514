//! Alignment reaches each access, and claims no more than is true.

use super::{check, expect};

#[test]
fn each_offset_in_a_parameter_gets_its_own() {
    check(
        "; CHECK: %a = load i32, ptr %in, align 16
         ; CHECK: %b = load i32, ptr %pb, align 4
         ; CHECK: %c = load i32, ptr %pc, align 8
         ; CHECK: %d = load i32, ptr %pd, align 16
         define ptx_kernel void @k(ptr byval(%table) align 16 %in) #0 {
           %a = load i32, ptr %in, align 4
           %pb = getelementptr i8, ptr %in, i64 4
           %b = load i32, ptr %pb, align 4
           %pc = getelementptr i8, ptr %pb, i64 4
           %c = load i32, ptr %pc, align 4
           %pd = getelementptr float, ptr %in, i64 8
           %d = load i32, ptr %pd, align 4
           ret void
         }",
    );
}

#[test]
fn it_passes_through_the_back_ends_wrapper() {
    check(
        "; CHECK: %param = call align 8 ptr addrspace(101) @llvm.nvvm.internal.addrspace.wrap
         ; CHECK: %a = load i32, ptr addrspace(101) %param, align 8
         ; CHECK: %b = load i32, ptr addrspace(101) %pb, align 4
         define ptx_kernel void @k(ptr byval(%table) align 8 %in) #0 {
           %param = call ptr addrspace(101) @llvm.nvvm.internal.addrspace.wrap.p101.p0(ptr %in)
           %a = load i32, ptr addrspace(101) %param, align 4
           %pb = getelementptr i8, ptr addrspace(101) %param, i64 12
           %b = load i32, ptr addrspace(101) %pb, align 4
           ret void
         }",
    );
}

#[test]
fn an_offset_survives_calls_and_returns() {
    check(
        "; CHECK: %v = load i32, ptr {{.*}}, align 16
         ; CHECK: define internal align 16 ptr @forward(ptr align 4 %p)
         ; CHECK: %a = load i32, ptr %p, align 4
         ; CHECK: %b = load i32, ptr %q, align 16
         define ptx_kernel void @k(ptr byval(%table) align 16 %in) #0 {
           %p = getelementptr i8, ptr %in, i64 4
           %back = call ptr @forward(ptr %p)
           %v = load i32, ptr %back, align 4
           ret void
         }
         define internal ptr @forward(ptr %p) #0 {
           %a = load i32, ptr %p, align 1
           %q = getelementptr i8, ptr %p, i64 12
           %b = load i32, ptr %q, align 1
           ret ptr %q
         }",
    );
}

#[test]
fn indices_keep_their_stride_and_offset() {
    check(
        "; CHECK: %a = load float, ptr %pa, align 8
         ; CHECK: %b = load float, ptr %pb, align 16
         ; CHECK: %c = load float, ptr %pc, align 4
         ; CHECK: %d = load float, ptr %pd, align 8
         ; CHECK: %e = load float, ptr %pe, align 16
         ; CHECK: %f = load float, ptr %pf, align 4
         ; CHECK: %g = load float, ptr %walker, align 8
         define ptx_kernel void @k(ptr align 16 %in, i32 %i, i1 %which) #0 {
         entry:
           %four = shl i32 %i, 2
           %index = or i32 %four, 2
           %wide = sext i32 %index to i64
           %pa = getelementptr float, ptr %in, i64 %wide
           %a = load float, ptr %pa, align 1
           %pb = getelementptr float, ptr %pa, i64 2
           %b = load float, ptr %pb, align 1
           %pc = getelementptr float, ptr %in, i32 %i
           %c = load float, ptr %pc, align 1
           %pd = select i1 %which, ptr %pa, ptr %pb
           %d = load float, ptr %pd, align 1
           br label %loop
         loop:
           %even = phi i32 [8, %entry], [%next_even, %loop]
           %any = phi i32 [8, %entry], [%next_any, %loop]
           %walker = phi ptr [%in, %entry], [%next_walker, %loop]
           %pe = getelementptr float, ptr %in, i32 %even
           %e = load float, ptr %pe, align 1
           %pf = getelementptr float, ptr %in, i32 %any
           %f = load float, ptr %pf, align 1
           %g = load float, ptr %walker, align 1
           %next_even = add i32 %even, 4
           %next_any = add i32 %any, %i
           %next_walker = getelementptr i8, ptr %walker, i64 24
           br i1 %which, label %loop, label %done
         done:
           ret void
         }",
    );
}

#[test]
fn memory_intrinsics_get_it() {
    check(
        "; CHECK: @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 16 %in,
         ; CHECK: @llvm.memset.p0.i64(ptr align 32 %out,
         define ptx_kernel void @k(ptr byval(%table) align 16 %in, ptr align 32 %out) #0 {
           %to = getelementptr i8, ptr %out, i64 40
           call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr align 4 %in, i64 16, i1 false)
           call void @llvm.memset.p0.i64(ptr %out, i8 0, i64 16, i1 false)
           ret void
         }",
    );
}

#[test]
fn a_callee_has_only_what_all_callers_give() {
    let program = |linkage: &str, more: &str| {
        format!(
            "define ptx_kernel void @k(ptr byval(%table) align 16 %in, ptr %any) #0 {{
               call i32 @first(ptr %in)
               {more}
               ret void
             }}
             define {linkage} i32 @first(ptr %p) #0 {{
               %a = load i32, ptr %p, align 4
               ret i32 %a
             }}"
        )
    };
    let load = |align| format!("%a = load i32, ptr %p, align {align}\n");
    expect(&program("internal", ""), &load(16), 1);
    expect(&program("linkonce_odr", ""), &load(16), 1);
    expect(
        &program("internal", "%p = getelementptr i8, ptr %in, i64 8  call i32 @first(ptr %p)"),
        &load(8),
        1,
    );
    expect(&program("internal", "call i32 @first(ptr %any)"), &load(4), 1);
    expect(&program("internal", "store ptr @first, ptr %any"), &load(4), 1);
    expect(&program("", ""), &load(4), 1);
    expect(&program("weak", ""), &load(4), 1);
    // Other modules may count on this one, so the kernel gets its own.
    expect(&program("weak_odr", ""), &load(4), 1);
    expect(&program("weak_odr", ""), &load(16), 1);
}

#[test]
fn a_callees_copy_is_not_its_source() {
    check(
        "; CHECK: define ptx_kernel void @k(ptr align 64 %in)
         ; CHECK: define internal i32 @first(ptr byval(%table) align 4 %p)
         ; CHECK: %a = load i32, ptr %p, align 4
         define ptx_kernel void @k(ptr align 64 %in) #0 {
           call i32 @first(ptr byval(%table) align 4 %in)
           ret void
         }
         define internal i32 @first(ptr byval(%table) align 4 %p) #0 {
           %a = load i32, ptr %p, align 1
           ret i32 %a
         }",
    );
}

#[test]
fn other_targets_are_left_alone() {
    crate::support::check(
        "nvptx",
        r#"; CHECK: load i32, ptr %in, align 4
           target triple = "x86_64-unknown-linux-gnu"
           define i32 @f(ptr byval(i128) align 16 %in) {
             %a = load i32, ptr %in, align 4
             ret i32 %a
           }"#,
    );
}
