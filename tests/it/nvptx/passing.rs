//! Kernel parameters that are passed on by value.

use super::{check, expect, ptx};

/// A kernel that passes `%in` to `@pick`, whose own copy is `%own`.
fn program(linkage: &str, in_callee: &str, in_kernel: &str) -> String {
    format!(
        "declare void @unknown(ptr)
         define {linkage} float @pick(ptr byval(%table) align 4 %own, ptr %other, i64 %i) noinline #0 {{
           {in_callee}
           %p = getelementptr inbounds float, ptr %own, i64 %i
           %v = load float, ptr %p
           ret float %v
         }}
         define ptx_kernel void @k(ptr byval(%table) align 4 %in, ptr %out, i64 %i) #0 {{
           %v = tail call float @pick(ptr byval(%table) align 4 %in, ptr %out, i64 %i)
           store float %v, ptr %out
           {in_kernel}
           ret void
         }}"
    )
}

#[test]
fn a_callee_that_only_reads_gets_a_reference() {
    let simple = program("internal", "", "");
    check(&format!(
        r#"; CHECK: define internal float @pick(ptr align 4 dereferenceable(256) %own,
           ; CHECK: define ptx_kernel void @k(ptr byval(%table) align 4 "nvvm.grid_constant" %in,
           ; CHECK: %v = call float @pick(ptr align 4 %in,
           {simple}"#
    ));
    assert!(!ptx(&simple).contains("depot"));
}

#[test]
fn the_callee_then_reads_argument_memory() {
    let silent = program("internal", "", "").replace("noinline", "noinline memory(none)");
    expect(&silent, "{ noinline memory(argmem: read)", 1);
}

#[test]
fn a_struct_that_travels_in_registers_stays_by_value() {
    let fixed = program("internal", "", "").replace("ptr %own, i64 %i", "ptr %own, i64 3");
    expect(&fixed, "byval", 3);
    let outer =
        "define internal float @outer(ptr byval(%table) align 4 %own, ptr %other, i64 %i) noinline #0 {
                   %v = call float @pick(ptr byval(%table) align 4 %own, ptr %other, i64 %i)
                   ret float %v
                 }";
    let forwarded = |program: &str| program.replace("tail call float @pick", "call float @outer") + outer;
    expect(&forwarded(&fixed), "byval", 5);
    expect(&forwarded(&program("internal", "", "")), "byval", 1);
}

#[test]
fn other_callers_keep_the_signature() {
    let other = "call float @pick(ptr byval(%table) align 4 %out, ptr %out, i64 0)";
    for program in [program("", "", ""), program("internal", "", other)] {
        check(&format!(
            "; CHECK: define {{{{.*}}}}float @pick(ptr byval(%table) align 4 %own,
             ; CHECK: %v = call float @pick.private(ptr align 4 %in,
             ; CHECK: define internal float @pick.private(ptr align 4 dereferenceable(256) %own,
             {program}"
        ));
    }
}

#[test]
fn a_copy_that_can_be_told_from_its_source_stays() {
    let call = "@pick(ptr byval(%table) align 4 %in";
    for in_callee in [
        "store float 0.0, ptr %own",
        "call void @unknown(ptr %own)",
        "%same = icmp eq ptr %own, %other  store i1 %same, ptr %other",
    ] {
        expect(&program("internal", in_callee, ""), call, 1);
    }
    expect(&program("internal", "", "store float 0.0, ptr %in"), call, 1);
    expect(&program("weak", "", ""), call, 1);
}

#[test]
fn a_copy_that_is_more_aligned_than_its_source_stays() {
    let program = program("internal", "", "").replace("align 4 %own", "align 16 %own");
    expect(
        &program.replace("@pick(ptr byval(%table) align 4", "@pick(ptr byval(%table) align 16"),
        "byval",
        3,
    );
}
