//! The pass plugin inside the real tools, by the commands of docs/pipelines.md.

use crate::support::folder::{Folder, assert_has, documented};
use crate::support::*;
use std::collections::BTreeMap;

/// What `examples/project` prints, as GCC compiles it.
const CHECKSUM: &str = "1597889381\n";

fn project() -> Folder {
    let folder = Folder::new();
    run(folder.shell("cp \"$0\"/* .").arg(repository("examples/project")), "");
    folder
}

fn commands(heading: &str) -> String {
    documented("docs/pipelines.md", &format!("## {heading}"), "sh")
}

/// Runs a script with `PLUGIN` set, and returns all that it prints.
#[track_caller]
fn with_plugin(folder: &Folder, script: &str) -> String {
    run(
        folder
            .shell(&format!("set -E; exec 3>&2; trap 'cat log >&3' ERR; {{\n{script}\n}} >log 2>&1; cat log"))
            .env("PLUGIN", plugin()),
        "",
    )
}

/// Runs a script, and returns the edits that the pass made in each module that it ran on.
#[track_caller]
fn edits(folder: &Folder, script: &str) -> BTreeMap<String, usize> {
    let (log, mut edits) =
        (with_plugin(folder, &format!("export OPTIMIST_LOG=debug\n{script}")), BTreeMap::new());
    for (path, counts) in log.lines().filter_map(|line| line.split_once("] ")?.1.split_once(": core: ")) {
        let made: usize = counts.split(' ').next().unwrap().parse().unwrap();
        *edits.entry(path.rsplit('/').next().unwrap().to_owned()).or_default() += made;
    }
    edits
}

/// Requires that a script runs the pass on `modules`, to some effect, and builds a program that prints the
/// right sum.
#[track_caller]
fn assert_builds(script: &str, modules: &[&str]) {
    let folder = project();
    let edits = edits(&folder, script);
    assert!(modules.iter().all(|&module| edits.contains_key(module)), "{edits:?}");
    assert!(edits.values().sum::<usize>() > 0, "{edits:?}");
    assert_eq!(folder.run("./checksum"), CHECKSUM);
}

#[test]
fn opt() {
    assert_builds(&commands("opt"), &["whole.bc"]);
}

#[test]
fn clang_at_each_level_but_zero() {
    for level in ["-O1", "-O2", "-O3", "-Os", "-O2 -g"] {
        assert_builds(&commands("clang").replace("-O2", level), &["checksum.c"]);
    }
    assert!(edits(&project(), &commands("clang").replace("-O2", "-O0")).is_empty());
}

#[test]
fn full_lto() {
    assert_builds(&commands("Full LTO"), &["checksum.c", "ld-temp.o"]);
}

#[test]
fn thin_lto() {
    assert_builds(&commands("ThinLTO"), &["checksum.c", "checksum.o"]);
}

#[test]
fn distributed_thin_lto() {
    assert_builds(&commands("Distributed ThinLTO"), &["main.linked.bc", "checksum.linked.bc"]);
}

/// LLVM 22's device runtime for the shell, less the target.
const RUNTIME: &str = "\"${XDG_CACHE_HOME:-$HOME/.cache}\"/optimist/gpu-on-cpu/wheels/runtime22";

/// Runs a vendor's commands with more `flags`, and requires the pass to have run in the device link.
fn link_offload(folder: &Folder, vendor: &str, flags: &str) {
    folder.write("offload.c", include_str!("../../examples/offload.c"));
    let clang = format!("clang-22() {{ command clang-22 \"$@\" -nogpulib -nogpuinc {flags}; }}");
    let commands = documented("docs/pipelines.md", &format!("### {vendor}"), "sh");
    let log = with_plugin(folder, &format!("export OPTIMIST_LOG=debug\n{clang}\n{commands}"));
    assert_has(&log, &["offload.c: openmp", "ld-temp.o: openmp", "ld-temp.o: core"]);
}

#[test]
fn the_openmp_device_link_for_nvidia() {
    let folder = Folder::new();
    let runtime = format!("llvm-link --suppress-warnings {RUNTIME}-nvptx.bc --override \"$0\" -o runtime.o");
    run(folder.shell(&runtime).arg(repository("tests/gpu-on-cpu/adapter-22.ll")), "");
    let version = "--cuda-feature=+ptx80 -Wl,--device-compiler=--cuda-feature=+ptx80";
    link_offload(
        &folder,
        "NVIDIA",
        &format!("{version} -Xoffload-linker runtime.o -Xoffload-linker --lto-emit-asm"),
    );

    let program = folder.read("a.out");
    let ptx = &program[program.find(".version").unwrap()..];
    let ptx = &ptx[..ptx.find('\0').unwrap()];
    assert_has(ptx, &[".entry __omp_offloading_"]);
    assert!(!ptx.contains("__kmpc_alloc_shared"), "{ptx}");
    folder.write("device.ptx", &ptx[..=ptx.rfind('}').unwrap()]);
    run(folder.shell("\"$0\" ptxas -c -arch sm_80 device.ptx").arg(repository("scripts/env")), "");
}

#[test]
fn the_openmp_device_link_for_amd() {
    let folder = Folder::new();
    folder.run(&format!("cp {RUNTIME}-amdgcn.bc runtime.o"));
    link_offload(&folder, "AMD", "-Xoffload-linker runtime.o");
    assert_has(&folder.run("llvm-objdump --offloading a.out"), &["elf", "gfx90a"]);
    assert!(!folder.read("a.out").contains("__kmpc_alloc_shared"));
}

#[test]
fn cmake() {
    assert_builds(&commands("CMake"), &["checksum.c", "checksum.c.o"]);
}

#[test]
fn rustc() {
    let folder = project();
    let edits = edits(&folder, &commands("rustc").replace("-C linker=", "-W linker-messages -C linker="));
    assert!(edits["words.bc"] > 0, "{edits:?}");
    assert!(edits.iter().any(|(name, &made)| name.ends_with(".rcgu.o") && made > 0), "{edits:?}");
    let expected = "{\"AND\": 2, \"BIRD\": 1, \"CAT\": 1, \"DOG\": 1, \"THE\": 3} true\n";
    assert_eq!(folder.run("./words"), expected);
    let link = "library=$(rustc --print target-libdir)
        clang -Wno-override-module optimized.bc \"$library\"/libstd-*.so -Wl,-rpath,\"$library\" -o words; ./words";
    assert_eq!(folder.run(link), expected);
}

#[test]
fn options_reach_clang_and_lld() {
    assert_builds(&commands("Options"), &["checksum.c", "ld-temp.o"]);
    let nothing = commands("Options").replace("=core,", "=").replace("threads=1", "none");
    assert!(edits(&project(), &nothing).is_empty());
}

#[test]
fn an_edit_limit_names_its_last_edit() {
    let log = with_plugin(&project(), &commands("Finding a miscompile"));
    assert_has(&log, &["optimist: edit 3: "]);
    assert_eq!(log.lines().count(), 1, "{log}");
}

const GAINS_ATTRIBUTES: &str = "define i32 @f(ptr %p) { %v = load i32, ptr %p  ret i32 %v }";
const LOSES_A_BLOCK: &str = "define i32 @f() { br i1 true, label %a, label %b  a: ret i32 1  b: ret i32 2 }";

fn opt_with(ir: &str, flags: &str) -> String {
    with_plugin(
        Folder::new().write("f.ll", ir),
        &format!("opt -load-pass-plugin=\"$PLUGIN\" -S {flags} <f.ll"),
    )
}

#[test]
fn the_pass_and_the_command_make_the_same_module() {
    let ir = crate::threads::random_module(50);
    assert_eq!(opt_with(&ir, "-passes=optimist"), run(&mut optimist(["opt", "-S", "-"]), &ir));
}

#[test]
fn only_analyses_that_still_hold_are_kept() {
    let invalidated = |ir, pass| {
        let analyses = "function(require<domtree>,require<memoryssa>)";
        let flags = format!(
            "-debug-pass-manager -verify-analysis-invalidation -passes='{analyses},{pass},{analyses}'"
        );
        let log = opt_with(ir, &flags);
        ["DominatorTreeAnalysis", "MemorySSAAnalysis"]
            .map(|name| log.matches(&format!("Running analysis: {name}")).count() > 1)
    };
    assert_eq!(invalidated(GAINS_ATTRIBUTES, "optimist<none>"), [false, false]);
    assert_eq!(invalidated(GAINS_ATTRIBUTES, "optimist"), [false, true]);
    assert_eq!(invalidated(LOSES_A_BLOCK, "optimist"), [true, true]);
}

#[test]
fn llvms_instruments_see_the_pass() {
    assert_has(
        &opt_with(GAINS_ATTRIBUTES, "-passes=optimist -time-passes"),
        &["timing report", ")  optimist\n"],
    );
    let printed = opt_with(GAINS_ATTRIBUTES, "-passes=optimist -print-after=optimist -disable-output");
    assert_has(&printed, &["IR Dump After optimist", "nounwind"]);
    let skipped = opt_with(GAINS_ATTRIBUTES, "-passes=optimist -opt-bisect-limit=0");
    assert_has(&skipped, &["BISECT: NOT running pass (1) optimist"]);
    assert!(!skipped.contains("nounwind"));
    assert_has(
        &opt_with("", "-passes='optimist<core;threads=2>' -print-pipeline-passes"),
        &["optimist<core;threads=2>"],
    );
}

#[test]
fn a_bad_option_fails_the_compilation() {
    for (option, message) in [("cor", "did you mean core?"), ("threads=0", "`threads=0` is invalid")] {
        let script = format!("opt -load-pass-plugin={} -passes='optimist<{option}>' -S </dev/null", plugin());
        assert_has(&Folder::new().fail(&script), &["error: optimist: ", message]);
    }
}
