//! The conversion to SPMD mode.

use super::*;

const CONVERTED: &str = "CHECK: @k_kernel_environment = {{.*}} { i8 0, i8 {{.}}, i8 3,";
const STILL_GENERIC: &str = "CHECK: @k_kernel_environment = {{.*}} { i8 {{.}}, i8 {{.}}, i8 1,";

/// A generic kernel in which `REGION` starts `@body`.
fn generic(code: &str, more: &str) -> String {
    device(&[&kernel("k", GENERIC, &code.replace("REGION", &region("body"))), BODY, more])
}

/// The barriers, tests for thread 0, regions, and instructions that mention `%data`, in their order.
fn outline(ir: &str) -> String {
    let text = support::optimize(ir, "openmp");
    let kernel = text.split_once("void @k(").unwrap().1.split_once("\n}").unwrap().0;
    let word = |line: &str| {
        let marks =
            [("barrier", "barrier"), ("icmp eq i32", "guard"), ("@body", "region"), ("@broadcast", "slot")];
        let mark =
            marks.iter().find(|mark| line.contains(mark.0) && !line.contains("%role")).map(|mark| mark.1);
        mark.or_else(|| {
            ["load", "store", "atomicrmw", "memset"]
                .into_iter()
                .find(|op| line.contains(op) && line.contains("%data"))
        })
    };
    kernel.lines().filter_map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn neighbouring_effects_share_a_guard_and_none_needs_a_barrier_before_the_exit() {
    let code = "store i32 1, ptr %data
        %sum = add i32 %n, 1
        %old = atomicrmw add ptr %data, i32 %sum monotonic
        call void @llvm.memset.p0.i64(ptr %data, i8 0, i64 2, i1 false)
        REGION
        store i32 2, ptr %data";
    let ir = generic(code, "");
    assert_eq!(outline(&ir), "guard store atomicrmw memset barrier region barrier guard store");
    assert_eq!(said(&ir, "OMP120"), ["Converted kernel k to SPMD mode with 2 guards. [OMP120]"]);
}

#[test]
fn one_guard_holds_a_whole_loop() {
    let code = "br label %loop
        loop:
        %i = phi i32 [ 0, %user ], [ %next, %loop ]
        store volatile i32 %i, ptr %data
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, %n
        br i1 %more, label %loop, label %done
        done:
        REGION";
    assert_eq!(outline(&generic(code, "")), "guard store barrier region");
}

#[test]
fn a_loop_whose_way_out_decides_on_a_region_is_still_guarded_whole() {
    let code = "br label %loop
        loop:\n %seen = load volatile i1, ptr %data\n br i1 %seen, label %work, label %again
        again:\n %over = load volatile i1, ptr %data\n br i1 %over, label %done, label %loop
        work:\n REGION\n br label %done
        done:";
    let ir = generic(code, "");
    assert!(said(&ir, "OMP120")[0].contains("with 1 guard."));
    assert_eq!(outline(&ir).matches("barrier").count(), 1);
}

#[test]
fn what_the_team_needs_of_a_guard_is_broadcast() {
    let code = "%ticket = load i32, ptr %data
        store i32 0, ptr %data
        %wanted = icmp ne i32 %ticket, 0
        br i1 %wanted, label %work, label %done
        work:\n REGION\n br label %done
        done:";
    assert_eq!(outline(&generic(code, "")), "guard load store slot barrier slot region");
}

#[test]
fn a_read_by_all_threads_is_ordered_against_a_regions_writes() {
    let code = "br label %loop
        loop:\n REGION
        %more = load i1, ptr %data
        br i1 %more, label %loop, label %done
        done:";
    assert_eq!(outline(&generic(code, "")), "barrier region barrier load");
}

#[test]
fn a_kernel_without_regions_converts() {
    let ir = device(&[&kernel("k", GENERIC, "store i32 1, ptr %data")]);
    check(&ir, CONVERTED);
    assert_eq!(outline(&ir), "guard store");
}

#[test]
fn library_calls_and_calls_without_openmp_are_guarded_whole() {
    let code = "%block = call ptr @malloc(i64 8)\n call void @quiet(ptr %block)\n call void @free(ptr %block)\n REGION";
    let more = r#"declare ptr @malloc(i64) declare void @free(ptr) declare void @quiet(ptr) "llvm.assume"="omp_no_openmp""#;
    assert!(said(&generic(code, more), "OMP120")[0].contains("with 1 guard."));
}

#[test]
fn unknown_code_and_code_that_knows_its_thread_block_the_conversion() {
    let asks = function(
        "internal void @asks(ptr %p)",
        "%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n store i32 %id, ptr %p",
    );
    let more = format!(r#"{asks} declare void @serial() "llvm.assume"="omp_no_parallelism""#);
    for call in [
        "call void @unknown(ptr null)",
        "call void @serial()",
        "call void @asks(ptr %data)",
        "call void %data()",
        r#"call void asm sideeffect "pmevent 0;", ""()"#,
        "call void @unknown(ptr null) memory(none)",
        "call void @llvm.nvvm.barrier.cta.sync.all(i32 1)",
    ] {
        let ir = generic(&format!("{call}\n REGION"), &more);
        check(&ir, STILL_GENERIC);
        assert_eq!(said(&ir, "OMP121").len(), 1, "{call}");
    }
}

#[test]
fn an_assumption_reaches_an_unknown_callee_through_wrappers_of_that_call_alone() {
    let wrappers = function("internal void @outer()", "call void @inner()")
        + &function("internal void @inner()", "call void @unknown(ptr null)");
    let assumed = "call void @outer() \"llvm.assume\"=\"ompx_spmd_amenable\"\n REGION";
    check(&generic(assumed, &wrappers), CONVERTED);
    assert!(said(&generic(assumed, &wrappers), "OMP120")[0].contains("with 0 guards"));
    let both = generic(assumed, &(wrappers + &kernel("plain", GENERIC, "call void @outer()")));
    check(&both, &format!("{CONVERTED}\nCHECK: @plain_kernel_environment = {{{{.*}}}} i8 1, i32 1,"));
}

#[test]
fn a_helper_of_both_modes_is_copied_before_it_gets_guards() {
    let helper =
        function("internal void @helper(ptr %p)", &format!("store i32 1, ptr %p\n{}", region("body")));
    let other = kernel("other", GENERIC, "call void @unknown(ptr null)\n call void @helper(ptr %data)");
    let checks = "CHECK-LABEL: define {{.*}} @helper(\nCHECK: tid.x\nCHECK: store i32 1
        CHECK-LABEL: define {{.*}} @other(\nCHECK: call void @helper.context(
        CHECK-LABEL: define {{.*}} @helper.context(\nCHECK-NEXT: store i32 1\nCHECK-NOT: sreg.tid.x\nCHECK-NOT: barrier\nCHECK: @__kmpc_parallel_60";
    check(&generic("call void @helper(ptr %data)", &(helper + &other)), checks);
}

#[test]
fn a_function_that_gains_a_barrier_loses_the_attributes_that_deny_it() {
    let helper = function(
        "internal void @helper(ptr noalias %p) nosync memory(readwrite, inaccessiblemem: none)",
        &format!("store i32 1, ptr %p\n{}", region("body")),
    );
    let checks = "CHECK: define internal void @helper(ptr %p) [[SET:#[0-9]+]]\nCHECK: attributes [[SET]] = { convergent memory(readwrite) }";
    check(&generic("call void @helper(ptr %data)", &helper), checks);
}

#[test]
fn a_stack_slot_whose_address_is_stored_moves_to_shared_memory_or_blocks_the_conversion() {
    let ir = |bytes: u32| {
        let slot = format!("entry:\n %slot = alloca [{bytes} x i8], align 8");
        generic("store i32 1, ptr %slot\n store ptr %slot, ptr %data\n REGION", "").replace("entry:", &slot)
    };
    check(
        &ir(16),
        &format!("{CONVERTED}\nCHECK: @slot_shared = internal addrspace(3) global [16 x i8] poison, align 8"),
    );
    check(&ir(60_000), STILL_GENERIC);
    assert!(said(&ir(60_000), "OMP121")[0].contains("cannot move to shared memory"));
}

const CAPTURES: &str = "void run(int *out, int n) {
#pragma omp target map(out[:64])
  {
    int only_read = n * 2, written = 0;
#pragma omp parallel for
    for (int i = 0; i < 64; i++)
      if ((out[i] = only_read) == i)
        written = 1;
    out[0] = written;
  }
}";

#[test]
fn a_capture_that_regions_only_read_is_private_on_both_targets_and_with_debug_info() {
    let amdgcn = ["-fopenmp-targets=amdgcn-amd-amdhsa", "-Xopenmp-target", "-march=gfx90a"];
    for flags in [&[][..], &["-g", "-O0", "-Xclang", "-disable-O0-optnone"], &amdgcn] {
        let text = support::optimize(&compile(CAPTURES, flags), "openmp");
        let checks = "CHECK: { i8 0, i8 0, i8 3,\nCHECK-NOT: only_read{{.*}}addrspace(3)\nCHECK: @written{{.*}} addrspace(3) global [4 x i8]
            CHECK-NOT: only_read{{.*}}addrspace(3) global\nCHECK-NOT: call {{.*}}@__kmpc_{{alloc_shared|parallel}}";
        support::file_check(&text, checks);
        run(&mut llvm("llc", ["-o", "-"]), text);
    }
}

#[test]
fn a_miss_names_the_kernel_the_line_the_calls_and_a_remedy() {
    let source = "void elsewhere(void);
static void helper(void) { elsewhere(); }
void run(void) {
#pragma omp target
  helper();
}";
    let remark =
        remarks(&compile(source, &["-gline-tables-only"])).into_iter().find(|it| it.id == "OMP121").unwrap();
    assert!(remark.location.ends_with(":2:28"), "{remark:?}");
    let parts = [
        "_run_l4 stays in generic mode",
        "the call of elsewhere",
        "ompx_spmd_amenable",
        ":5:3: ",
        "calls helper",
    ];
    support::folder::assert_has(&remark.text, &parts);
}

#[test]
fn the_argument_form_of_llvm_14_converts() {
    let ir = format!(
        r#"
target triple = "nvptx64-nvidia-cuda"
@k_exec_mode = weak constant i8 1
define weak ptx_kernel void @k(ptr %data) {{
  %role = call i32 @__kmpc_target_init(ptr null, i8 1, i1 true, i1 true)
  %main = icmp eq i32 %role, -1
  br i1 %main, label %user, label %exit
user:
  store i32 1, ptr %data
  call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @body, ptr null, ptr null, i64 0)
  call void @__kmpc_target_deinit(ptr null, i8 1, i1 true)
  ret void
exit:
  ret void
}}
{BODY}
declare i32 @__kmpc_target_init(ptr, i8, i1, i1)
declare void @__kmpc_target_deinit(ptr, i8, i1)
declare void @__kmpc_parallel_51(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64)"#
    );
    check(
        &ir,
        "CHECK: @k_exec_mode = weak constant i8 3\nCHECK: _init(ptr null, i8 2, i1 false,\nCHECK: _deinit(ptr null, i8 2,",
    );
    assert_eq!(outline(&ir), "guard store barrier region");
}

#[test]
fn a_linked_runtime_sees_only_the_new_mode() {
    let runtime = "@IsSPMDMode = weak addrspace(3) global i32 undef
define internal i32 @__kmpc_target_init(ptr %environment, ptr %launch) {
  %field = getelementptr i8, ptr %environment, i64 2
  %mode = load i8, ptr %field
  %bit = and i8 %mode, 2
  %is_generic = icmp eq i8 %bit, 0
  br i1 %is_generic, label %generic, label %spmd
generic:
  store i32 0, ptr addrspace(3) @IsSPMDMode
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %role = sub i32 %id, 97
  ret i32 %role
spmd:
  store i32 1, ptr addrspace(3) @IsSPMDMode
  ret i32 -1
}";
    let ir = generic("REGION", "").replace("declare i32 @__kmpc_target_init(ptr, ptr)", runtime);
    let old = "CHECK-NOT: store i32 0, ptr addrspace(3) @IsSPMDMode";
    let checks = format!("{CONVERTED}\n{old}\nCHECK: store i32 1, ptr addrspace(3) @IsSPMDMode\n{old}");
    for domains in ["openmp", ""] {
        support::file_check(&support::optimize(&ir, domains), &checks);
    }
}

#[test]
fn kernels_that_start_a_shared_helpers_region_in_different_ways_each_get_a_copy() {
    let helper =
        function("internal void @helper(ptr %p)", &format!("store i32 1, ptr %p\n{}", region("body")));
    let may_resize = r#"call void @unknown(ptr null) "llvm.assume"="ompx_spmd_amenable""#;
    let other = kernel("other", GENERIC, &format!("{may_resize}\n call void @helper(ptr %data)"));
    let checks = "CHECK-LABEL: define internal void @helper(\nCHECK: store i32 1\nCHECK: barrier\nCHECK: call void @body
        CHECK-LABEL: define internal void @helper.context(\nCHECK: store i32 1\nCHECK: call void @__kmpc_parallel_60";
    check(&generic("call void @helper(ptr %data)", &(helper + &other)), checks);
}

#[test]
fn unknown_code_in_a_region_blocks_the_conversion_only_if_the_runtime_starts_a_later_one() {
    let opaque = function("internal void @opaque(ptr %a, ptr %b)", "call void @unknown(ptr null)");
    let start = region("opaque");
    check(&generic(&format!("REGION\n{start}\n REGION"), &opaque), CONVERTED);
    check(&generic(&format!("{start}\n{start}"), &opaque), STILL_GENERIC);
    let repeated = format!(
        "br label %loop\n loop:\n{start}\n %more = load i1, ptr %data\n br i1 %more, label %loop, label %done\n done:"
    );
    check(&generic(&repeated, &opaque), STILL_GENERIC);
}
