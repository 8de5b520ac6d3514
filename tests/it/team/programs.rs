//! Offload programs with the real device runtime linked in.

use crate::support::folder::Folder;
use crate::support::{OPTIMIST, attempt, llvm, repository, run};
use std::process::Command;

/// The harness, with our pass before and after the link. Before it, LLVM cleans up as its pipelines do.
fn harness(source: &str, folder: &Folder) -> Command {
    let mut command = Command::new(repository("tests/gpu-on-cpu/run"));
    let before = format!("opt-22 -passes=simplifycfg,sroa {{in}} | '{OPTIMIST}' opt - --remarks -o {{out}}");
    let after = format!("'{OPTIMIST}' opt {{in}} -o {{out}}");
    command.arg(repository(source)).args([
        "--max-captures",
        "16",
        "--opt",
        &before,
        "--post-link-opt",
        &after,
    ]);
    command.arg("--keep").arg(folder.path("kept"));
    command
}

/// The module that a run of [`harness`] ended with.
fn final_module(folder: &Folder) -> String {
    run(llvm("llvm-dis", ["-o", "-"]).arg(folder.path("kept/4-optimized.bc")), "")
}

#[test]
fn combined_loops_run_each_iteration_once() {
    let folder = Folder::new();
    let output =
        attempt(harness("tests/it/team/loops.c", &folder).args(["--schedule", "random", "--seeds", "1"]), "");
    let remarks = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "wrong 0\n", "{remarks}");
    assert_eq!(remarks.matches("[OMP-flatten]").count(), 3, "{remarks}");
}

#[test]
fn the_runtime_vanishes_from_a_plain_kernel_with_or_without_debug_info() {
    for flag in ["-g0", "-g"] {
        let folder = Folder::new();
        let expected = repository("tests/programs/openmp/spmd_loop.expected");
        run(
            harness("tests/programs/openmp/spmd_loop.c", &folder)
                .arg("--expect")
                .arg(expected)
                .args(["--", flag]),
            "",
        );
        let text = final_module(&folder);
        assert!(!text.contains("addrspace(3)"), "{text}");
        assert_eq!(text.contains("DISubprogram"), flag == "-g");
    }
}

#[test]
fn reductions_get_a_word_for_each_warp_of_the_largest_team() {
    let folder = Folder::new();
    let expected = repository("tests/programs/openmp/team_reduction.expected");
    let mut command = harness("tests/programs/openmp/team_reduction.c", &folder);
    run(command.arg("--expect").arg(expected).args(["--schedule", "lockstep"]), "");
    assert!(final_module(&folder).contains("@reduction_scratch = internal addrspace(3) global [16 x i8]"));
}
