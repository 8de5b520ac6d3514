//! The state machines of kernels that stay generic.

use super::*;

/// A kernel that runs `code`, and that stays generic as it asks for its thread.
fn staying(code: &str) -> String {
    let asks = "%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n store i32 %id, ptr %data\n";
    let start = |wrapper: &str| region("body").replace("@body, ptr null", &format!("@body, ptr @{wrapper}"));
    let code = code.replace("FIRST", &start("first")).replace("SECOND", &start("second"));
    let wrapper = |name| {
        function(
            &format!("internal void @{name}(i16 zeroext %level, i32 %id)"),
            "call void @body(ptr null, ptr null)",
        )
    };
    device(&[&kernel("k", GENERIC, &format!("{asks}{code}")), &wrapper("first"), &wrapper("second"), BODY])
}

#[test]
fn known_regions_are_called_directly() {
    let ir = staying("FIRST\n SECOND");
    let checks = "CHECK: { i8 0, i8 0, i8 1,\nCHECK: call i1 @__kmpc_kernel_parallel\nCHECK: icmp eq ptr %{{.*}}, @first
        CHECK-NOT: call void %\nCHECK: call void @first(i16 zeroext 0, i32 %role)\nCHECK-NOT: icmp eq ptr
        CHECK: call void @second(\nCHECK-NOT: call void %";
    check(&ir, checks);
    assert_eq!(said(&ir, "OMP131").len(), 1);
}

#[test]
fn unknown_code_needs_a_fallback_unless_it_is_assumed_to_start_no_region() {
    let ir = staying("FIRST\n call void @unknown(ptr null)");
    check(
        &ir,
        "CHECK: { i8 0, i8 1, i8 1,\nCHECK: call void @first(\nCHECK: call void %{{.*}}(i16 0, i32 %role)",
    );
    assert_eq!(said(&ir, "OMP132").len(), 1);
    assert!(said(&ir, "OMP133")[0].contains("the call of unknown"));
    let assumed =
        ir.replace("@unknown(ptr null)", r#"@unknown(ptr null) "llvm.assume"="omp_no_parallelism""#);
    assert_eq!((said(&assumed, "OMP131").len(), said(&assumed, "OMP133").len()), (1, 0));
}

#[test]
fn a_kernel_that_reaches_no_region_has_no_machine() {
    let ir = staying("");
    check(&ir, "CHECK: { i8 0, i8 0, i8 1,\nCHECK-NOT: __kmpc_kernel_parallel");
    assert_eq!(said(&ir, "OMP130").len(), 1);
}

#[test]
fn a_kernel_with_only_unknown_regions_keeps_the_runtimes_machine() {
    check(
        &staying("call void @unknown(ptr null)"),
        "CHECK: { i8 1, i8 1, i8 1,\nCHECK-NOT: __kmpc_kernel_parallel",
    );
}

#[test]
fn a_second_run_leaves_the_machine_as_it_is() {
    let once = support::optimize(&staying("FIRST\n SECOND"), "openmp");
    assert_eq!(support::optimize(&once, "openmp"), once);
}

#[test]
fn only_what_workers_may_use_leaves_the_main_threads_stack() {
    let slots = "entry:\n %kept = alloca i32\n %passed = alloca i32";
    let ir = |code: &str| {
        staying(&format!("store i32 1, ptr %kept\n store ptr %passed, ptr %data\n{code}"))
            .replace("entry:", slots)
    };
    check(
        &ir("FIRST"),
        "CHECK-NOT: @kept_shared\nCHECK: @passed_shared = internal addrspace(3)\nCHECK-NOT: @kept_shared",
    );
    assert_eq!((said(&ir("FIRST"), "OMP-share").len(), said(&ir(""), "OMP-share").len()), (1, 0));
}
