//! Runs optimized programs on gpu-on-cpu.

use crate::support::folder::Folder;
use crate::support::{OPTIMIST, plugin, repository, run};
use serde_json::Value as Json;
use std::path::{Path, PathBuf};
use std::process::Command;

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|end| end == "c" || end == "cpp")).collect();
    sources.sort();
    assert!(!sources.is_empty());
    sources
}

fn harness(source: &Path, folder: &Folder) -> Command {
    let mut command = Command::new(repository("tests/gpu-on-cpu/run"));
    command.arg(source).args(["--max-captures", "16", "--reuse"]).arg(folder.path("clang"));
    command
}

/// The harness's options for our pass and no other, before and after the link.
fn alone() -> [String; 4] {
    let command = format!("'{OPTIMIST}' opt {{in}} -o {{out}}");
    ["--opt".to_owned(), command.clone(), "--post-link-opt".to_owned(), command]
}

/// The same for the plugin in the standard pipelines, or with other passes in place of the first.
fn pipelines(first: Option<&str>) -> [String; 4] {
    let opt =
        |passes| format!("opt-22 -load-pass-plugin='{}' -passes='{passes}' {{in}} -o {{out}}", plugin());
    let others = |passes| format!("opt-22 -passes='{passes}' {{in}} -o {{out}}");
    let before = first.map_or_else(|| opt("lto-pre-link<O2>"), others);
    ["--opt".to_owned(), before, "--post-link-opt".to_owned(), opt("lto<O2>")]
}

fn samples_are_right(options: &[String], clang: &str) {
    let folder = Folder::new();
    for source in sources("tests/programs/openmp") {
        let mut command = harness(&source, &folder);
        run(
            command.args(options).args(["--clang", clang, "--expect"]).arg(source.with_extension("expected")),
            "",
        );
    }
}

/// Returns the samples that cost more than with LLVM.
fn samples_are_leaner(target: &str, ratios: [f64; 3]) -> Json {
    let mut compare = Command::new(repository("benches/tools/compare-openmp"));
    compare
        .args(["--json", &format!("--target={target}"), &format!("-load-pass-plugin={}", plugin())])
        .args(sources("tests/programs/openmp"));
    let mut summary: Json = serde_json::from_str(&run(&mut compare, "")).unwrap();
    for (count, most) in ["critical_path", "barriers", "shared_bytes"].into_iter().zip(ratios) {
        assert!(summary["ratios"][count].as_f64().unwrap() <= most, "{summary}");
    }
    summary["worse"].take()
}

#[test]
fn the_samples_are_right_and_leaner_than_llvms_on_sm_80() {
    assert_eq!(samples_are_leaner("sm_80", [0.6, 0.6, 0.3]), serde_json::json!([]));
}

#[test]
fn the_samples_are_right_and_leaner_than_llvms_on_gfx90a() {
    samples_are_leaner("gfx90a", [0.65, 0.3, 0.3]);
}

#[test]
fn the_samples_are_right_and_leaner_than_llvms_on_gfx1100() {
    samples_are_leaner("gfx1100", [0.65, 0.3, 0.3]);
}

#[test]
fn the_samples_are_right_with_only_our_pass() {
    samples_are_right(&alone(), "22");
}

#[test]
fn the_samples_are_right_from_clang_19() {
    samples_are_right(&pipelines(None), "19");
}

#[test]
fn each_rules_program_prints_what_it_did_unoptimized() {
    let folder = Folder::new();
    for source in sources("tests/programs/openmp-rules") {
        let expected = run(&mut harness(&source, &folder), "");
        let text = std::fs::read_to_string(&source).unwrap();
        let generic: u64 = text.lines().next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        // The last converts only after the link, when other passes have reshaped the code.
        let reshape = "function(sroa,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate),gvn,tailcallelim),cgscc(inline)";
        for options in [alone(), pipelines(None), pipelines(Some(reshape))] {
            let mut command = harness(&source, &folder);
            let printed = run(command.args(&options).arg("--stats").arg(folder.path("stats")), "");
            assert_eq!(printed, expected, "{source:?} {options:?}");
            let stats: Json = serde_json::from_str(&folder.read("stats")).unwrap();
            assert_eq!(stats["generic_launches"], generic, "{source:?} {options:?}");
        }
    }
}

/// A region that is met both in sequential code and inside another region. Generic mode gives `num_threads(2)` one
/// thread and SPMD mode two, and a nested region always has one.
#[test]
fn a_nested_region_runs_serially_in_either_mode() {
    let source = |obstacle| {
        format!(
            "#include <stdio.h>
            #pragma omp declare target
            __attribute__((weak)) void opaque(void) {{}}
            #pragma omp end declare target
            static void count(int *total) {{
            #pragma omp parallel num_threads(2)
            #pragma omp atomic
              *total += 1;
            }}
            int main(void) {{
              int total = 0;
            #pragma omp target map(total)
              {{
                {obstacle};
                count(&total);
            #pragma omp parallel num_threads(2)
                count(&total);
              }}
              printf(\"%d\", total);
            }}"
        )
    };
    for (obstacle, total) in [("opaque()", "2"), ("", "4")] {
        let folder = Folder::new();
        folder.write("nested.c", source(obstacle));
        assert_eq!(run(harness(&folder.path("nested.c"), &folder).args(alone()), ""), total);
    }
}
