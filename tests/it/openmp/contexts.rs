//! What follows from the calling context: folded queries, direct regions, and private copies.

use super::*;

const DECLARED: &str =
    "declare i32 @omp_get_level() declare i32 @omp_get_thread_num() declare i32 @omp_get_num_teams()
    declare i8 @__kmpc_is_spmd_exec_mode() declare i32 @__kmpc_get_hardware_num_threads_in_block()";

fn asks(header: &str, query: &str) -> String {
    function(
        header,
        &format!(
            "%answer = call {query}()\n store volatile {} %answer, ptr @sink",
            &query[..query.find(' ').unwrap()]
        ),
    )
}

#[test]
fn each_context_gets_its_own_answer_and_an_unknown_one_none() {
    let outer = function("internal void @outer(ptr %a, ptr %b)", "call void @level()");
    let code = format!("call void @level()\n{}", region("outer"));
    let cuda = function("ptx_kernel void @cuda()", "call void @level()");
    let ir = device(&[
        &kernel("k", SPMD, &code),
        &outer,
        &cuda,
        &asks("internal void @level()", "i32 @omp_get_level"),
        BODY,
        DECLARED,
    ]);
    let checks = "CHECK-LABEL: @cuda(\nCHECK-NEXT: call void @level()
        CHECK-LABEL: internal void @level()\nCHECK-NEXT: call i32 @omp_get_level
        CHECK-LABEL: internal void @level.context()\nCHECK-NEXT: store volatile i32 0
        CHECK-LABEL: internal void @level.context{{.+}}()\nCHECK-NEXT: store volatile i32 1";
    check(&ir, checks);
}

#[test]
fn the_mode_that_is_folded_is_the_new_one() {
    let mode = asks("internal void @mode()", "i8 @__kmpc_is_spmd_exec_mode");
    for (obstacle, answer) in [("", 1), ("call void @unknown(ptr null)", 0)] {
        let ir = device(&[
            &kernel("k", GENERIC, &format!("call void @mode()\n{obstacle}")),
            &mode,
            BODY,
            DECLARED,
        ]);
        check(&ir, &format!("CHECK: store volatile i8 {answer}"));
    }
}

#[test]
fn a_region_with_unknown_code_is_left_to_the_runtime() {
    let outer = function("internal void @outer(ptr %a, ptr %b)", "call void @unknown(ptr null)");
    check(
        &device(&[&kernel("k", SPMD, &region("outer")), &outer]),
        "CHECK: i8 0, i8 1, i8 2\nCHECK: call void @__kmpc_parallel_60",
    );
}

#[test]
fn a_nested_region_is_called_directly_and_the_nesting_flag_cleared() {
    let outer = function("internal void @outer(ptr %a, ptr %b)", &region("body"));
    let ir = device(&[&kernel("k", SPMD, &region("outer")), &outer, BODY]);
    check(
        &ir,
        "CHECK: i8 0, i8 0, i8 2\nCHECK-NOT: call void @__kmpc_parallel_60\nCHECK: define internal void @outer\nCHECK: call void @body(",
    );
}

#[test]
fn a_capture_of_a_nested_region_moves_to_the_stack() {
    let source = "void run(int *out) {
    #pragma omp target parallel for map(out[:64])
      for (int i = 0; i < 64; i++) {
        int sum = 0;
    #pragma omp parallel
        sum += i;
        out[i] = sum;
      }
    }";
    check(
        &compile(source, &[]),
        "CHECK-NOT: addrspace(3)\nCHECK-NOT: call {{.*}}@__kmpc_{{alloc_shared|parallel}}",
    );
}

#[test]
fn chunks_of_one_iteration_leave_a_single_loop() {
    let loops = |chunk: u32| {
        let source = format!(
            "void run(int *out, int n) {{\n#pragma omp target parallel for schedule(static, {chunk}) map(out[:n])
            for (int i = 0; i < n; i++) out[i] = i; }}"
        );
        let load = format!("-load-pass-plugin={}", support::plugin());
        let words = [&load, "-passes=lto-pre-link<O1>,print<loops>", "-disable-output"];
        let output = support::attempt(&mut llvm("opt", words), compile(&source, &[]));
        String::from_utf8_lossy(&output.stderr).matches("Loop at depth").count()
    };
    assert_eq!((loops(1), loops(2)), (1, 2));
}

#[test]
fn only_a_region_that_does_nothing_and_ends_is_deleted() {
    let deleted = |code: &str| {
        let idle = function("internal void @idle(ptr %a, ptr %b)", code);
        said(&device(&[&kernel("k", GENERIC, &region("idle")), &idle, BODY]), "OMP160").len()
    };
    assert_eq!(deleted("%x = load i32, ptr @sink"), 1);
    assert_eq!(deleted("store i32 0, ptr @sink"), 0);
    assert_eq!(
        deleted(
            "br label %spin\n spin:\n %x = load i1, ptr @sink\n br i1 %x, label %spin, label %out\n out:"
        ),
        0
    );
}

#[test]
fn a_repeated_query_is_asked_once() {
    let code = "%a = call i32 @omp_get_thread_num()\n call void @unknown(ptr null)\n %b = call i32 @omp_get_thread_num()
        %c = call i32 @omp_get_level()\n store i32 %b, ptr @sink";
    let ir = device(&[&function("void @exported()", code), BODY, DECLARED]);
    check(&ir, "CHECK: %a = call\nCHECK-NOT: %b = call\nCHECK: %c = call\nCHECK: store i32 %a");
    assert_eq!(said(&ir, "OMP170").len(), 1);
}

#[test]
fn launch_bounds_give_only_ranges_unless_they_are_one() {
    let code = "%teams = call i32 @omp_get_num_teams()\n store volatile i32 %teams, ptr %data
        %threads = call i32 @__kmpc_get_hardware_num_threads_in_block()\n store volatile i32 %threads, ptr %data";
    let free = device(&[&kernel("k", SPMD, code), DECLARED]);
    check(&free, "CHECK: %teams = call\nCHECK: %threads = call range(i32 1, 129)");
    let bound = |teams: u32| {
        free.replace("i32 -1, i32 -1, i32 0", &format!("i32 {teams}, i32 {teams}, i32 0"))
            .replace(r#""kernel""#, &format!(r#""kernel" "omp_target_num_teams"="{teams}""#))
    };
    check(&bound(7), "CHECK: %teams = call range(i32 1, 8)");
    check(&bound(1), "CHECK: store volatile i32 1");
}

#[test]
fn a_clause_is_dropped_only_if_it_covers_any_block() {
    let guards = |threads: u32, before: &str| {
        let start = region("body").replace("i32 1, i32 -1", &format!("i32 1, i32 {threads}"));
        let ir = device(&[&kernel("k", SPMD, &format!("{before}\n{start}")), BODY]);
        let text = support::optimize(&ir, "openmp");
        text.contains(&format!(", {threads}\n"))
            || text.contains(&format!("i32 1, i32 {threads}, i32 -1, ptr @body"))
    };
    assert!(!guards(128, "") && guards(127, ""));
    // The callee may lower the size of teams without a clause.
    assert!(guards(128, "call void @unknown(ptr null)"));
}

#[test]
fn a_barrier_for_one_thread_keeps_the_scope_of_the_runtimes_flush() {
    let ir = device(&[
        &kernel("k", GENERIC, "call void @__kmpc_barrier(ptr null, i32 0)"),
        "declare void @__kmpc_barrier(ptr, i32)",
    ]);
    check(&ir, r#"CHECK: fence syncscope("device") seq_cst"#);
}

#[test]
fn all_that_may_wait_is_convergent() {
    let parts = [
        &kernel("k", SPMD, "call void @waits()\n call void @computes()"),
        &function("void @waits()", "call void @unknown(ptr null)"),
        &function("void @computes()", "%team = call i32 @omp_get_team_num()"),
        "declare i32 @omp_get_team_num()",
    ];
    let checks = "CHECK: define void @waits() [[SET:#[0-9]+]]\nCHECK: define void @computes() {
        CHECK: declare i32 @omp_get_team_num(){{$}}\nCHECK: declare void @unknown(ptr) [[SET]]
        CHECK: attributes [[SET]] = { convergent }";
    check(&device(&parts), checks);
}

#[test]
fn a_callee_that_is_called_a_kernel_is_copied_once() {
    let callee = function(
        r#"internal void @callee(ptr %p) "kernel""#,
        "%level = call i32 @omp_get_level()\n store i32 %level, ptr %p",
    );
    let ir = device(&[
        &kernel("k", SPMD, "call void @callee(ptr %data)"),
        &callee,
        "declare i32 @omp_get_level()",
    ]);
    assert_eq!(support::optimize(&ir, "openmp").matches("define ").count(), 3);
}

#[test]
fn a_kernel_gets_a_private_copy_of_an_exported_function_but_not_of_a_weak_one() {
    let code = "%x = call align 8 ptr @__kmpc_alloc_shared(i64 8)\n call void @unknown(ptr %x)\n call void @__kmpc_free_shared(ptr %x, i64 8)";
    let ir = |linkage| {
        device(&[
            &kernel("k", GENERIC, "call void @helper()"),
            &function(&format!("{linkage} void @helper()"), code),
        ])
    };
    let checks = "CHECK: call void @helper.internalized()\nCHECK: define void @helper()\nCHECK-NEXT: @__kmpc_alloc_shared
        CHECK: define internal void @helper.internalized()\nCHECK-NEXT: @x_shared";
    check(&ir(""), checks);
    check(&ir("weak"), "CHECK-NOT: internalized");
    assert_eq!(said(&ir("weak"), "OMP140").len(), 1);
}

#[test]
fn the_plugin_replaces_openmp_opt_only_where_it_knows_the_interface() {
    let runs_llvms_pass = |ir: &str, options: &str| {
        let load = format!("-load-pass-plugin={}", support::plugin());
        let words = [
            &load,
            "-passes=default<O2>",
            "-debug-pass-manager",
            "-disable-output",
            &format!("-optimist-options={options}"),
        ];
        let output = support::attempt(&mut llvm("opt", words), ir);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stderr).contains("Running pass: OpenMPOpt")
    };
    let known = device(&[&kernel("k", GENERIC, &region("body")), BODY]);
    assert!(!runs_llvms_pass(&known, ""));
    assert!(!runs_llvms_pass(&known.replace("__kmpc_target_init", "__kmpc_target_init.specialized"), ""));
    assert!(runs_llvms_pass(&known, "core"));
    assert!(runs_llvms_pass(&known.replace("__kmpc_parallel_60", "__kmpc_parallel_99"), ""));
    assert!(runs_llvms_pass(
        &known.replace("nvptx64-nvidia-cuda", "x86_64-linux-gnu").replace("ptx_kernel", ""),
        ""
    ));
}
