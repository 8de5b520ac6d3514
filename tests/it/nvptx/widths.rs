//! The alignment of the objects that a module owns.

use super::{check, expect};

/// A kernel that passes `pointer` to a callee, which reads two neighbouring floats `gap` bytes apart.
fn program(globals: &str, prelude: &str, pointer: &str, gap: u8) -> String {
    format!(
        "{globals}
         define internal float @pair(ptr %p) noinline #0 {{
           %a = load float, ptr %p, align 4
           %q = getelementptr inbounds i8, ptr %p, i64 {gap}
           %b = load float, ptr %q, align 4
           %sum = fadd float %a, %b
           ret float %sum
         }}
         define ptx_kernel void @k(ptr byval(%table) align 4 %in) #0 {{
           {prelude}
           call float @pair(ptr {pointer})
           ret void
         }}"
    )
}

#[test]
fn a_stack_slot_is_aligned_only_where_that_buys_a_wider_access() {
    let slot = "%slot = alloca [6 x float], align 4  %odd = getelementptr i8, ptr %slot, i64 4";
    expect(&program("", slot, "%slot", 4), "alloca [6 x float], align 8", 1);
    expect(&program("", slot, "%slot", 8), "alloca [6 x float], align 4", 1);
    expect(&program("", slot, "%odd", 4), "alloca [6 x float], align 4", 1);
}

#[test]
fn a_frame_gains_no_padding() {
    let raised =
        |prelude, times| expect(&program("", prelude, "%slot", 4), "alloca [2 x float], align 8", times);
    raised("alloca i32  alloca i32  %slot = alloca [2 x float], align 4", 1);
    raised("alloca i32  %slot = alloca [2 x float], align 4  alloca i32", 0);
    raised("%slot = alloca [2 x float], align 4  alloca i32", 0);
    // The back end adds a buffer for variadic arguments, and a temporary to index a vector.
    let slot = "%slot = alloca [2 x float], align 4  %n = load i32, ptr %in";
    for more in
        ["call void (ptr, ...) @show(ptr null, i32 %n)", "extractelement <3 x i32> zeroinitializer, i32 %n"]
    {
        expect(
            &program("declare void @show(ptr, ...)", &format!("{slot}  {more}"), "%slot", 4),
            "float], align 8",
            0,
        );
    }
}

#[test]
fn a_kernels_parameter_keeps_its_layout() {
    expect(&program("", "", "%in", 4), "align 8", 0);
}

#[test]
fn only_our_own_variables_are_aligned() {
    let raised = |space: u8, definitions: &str| {
        let pointer = format!("addrspacecast (ptr addrspace({space}) @g to ptr)");
        let result = super::optimized(&program(definitions, "", &pointer, 4));
        result.lines().any(|line| line.starts_with("@g =") && line.ends_with("align 8"))
    };
    assert!(raised(1, "@g = internal addrspace(1) global [3 x float] zeroinitializer, align 4"));
    assert!(!raised(1, "@g = addrspace(1) global [3 x float] zeroinitializer, align 4"));
    assert!(!raised(
        1,
        "@g = internal addrspace(1) global [3 x float] zeroinitializer, section \"s\", align 4"
    ));
    assert!(!raised(3, "@g = external addrspace(3) global [0 x float], align 4"));

    let constant = |name, floats| {
        format!("@{name} = internal addrspace(4) global [{floats} x float] zeroinitializer, align 4\n")
    };
    assert!(raised(4, &(constant("h", 2) + &constant("g", 4))));
    // Padding could take all files' constants past the size of their bank.
    assert!(!raised(4, &(constant("h", 3) + &constant("g", 4))));

    let shared = |floats| format!("@g = internal addrspace(3) global [{floats} x float] undef, align 4\n");
    assert!(raised(3, &shared(3)));
    // Padding could take these past the limit of shared memory.
    assert!(!raised(3, &shared(12289)));
    assert!(!raised(3, &(shared(3) + "@dynamic = external addrspace(3) global [0 x float]")));
}

#[test]
fn an_internal_functions_copy_is_aligned_with_its_sources() {
    let program = |linkage: &str, source: &str| {
        format!(
            "define {linkage} float @pair(ptr byval([2 x float]) align 4 %p) noinline #0 {{
               %a = load float, ptr %p, align 4
               %q = getelementptr inbounds i8, ptr %p, i64 4
               %b = load float, ptr %q, align 4
               ret float %b
             }}
             define ptx_kernel void @k(ptr %any) #0 {{
               %slot = alloca [2 x float], align 4
               call float @pair(ptr byval([2 x float]) align 4 {source})
               ret void
             }}"
        )
    };
    check(&format!(
        "; CHECK: @pair(ptr byval([2 x float]) align 8 %p)
         ; CHECK: %a = load float, ptr %p, align 8
         ; CHECK: %slot = alloca [2 x float], align 8
         ; CHECK: @pair(ptr byval([2 x float]) align 8 %slot)
         {}",
        program("internal", "%slot")
    ));
    expect(&program("", "%slot"), "align 8", 0);
    expect(&program("internal", "%any"), "align 8", 0);
}
