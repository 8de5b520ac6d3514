//! Runs the programs of `toolchains/` in the builds that users really have.
//!
//! A program's first comment says what it `PRINTS`, and has a line `WITH` the variables and the harness's options for
//! each build. With a line `SPMD`, no kernel may stay generic.

use super::compile;
use crate::support::folder::Folder;
use crate::support::{llvm, plugin, repository, run};
use serde_json::Value as Json;
use std::process::Command;

fn harness() -> Command {
    let mut command = Command::new(repository("tests/gpu-on-cpu/run"));
    command.current_dir(repository("tests/it/openmp/toolchains"));
    command
}

#[track_caller]
fn is_right(name: &str) {
    let text = std::fs::read_to_string(repository("tests/it/openmp/toolchains").join(name)).unwrap();
    let lines = |key: &'static str| text.lines().filter_map(move |line| Some(line.split_once(key)?.1.trim()));
    let expected = format!("{}\n", lines(" PRINTS:").next().unwrap());
    assert!(lines(" WITH:").next().is_some());
    for build in lines(" WITH:") {
        let (folder, mut command) = (Folder::new(), harness());
        command.args([name, "--plugin", plugin(), "--seeds", "1", "--stats"]).arg(folder.path("stats"));
        for word in build.split_whitespace() {
            match word.split_once('=') {
                Some((variable, value)) => command.env(variable, value),
                None => command.arg(word),
            };
        }
        assert_eq!(run(&mut command, ""), expected, "{build}");
        let stats: Json = serde_json::from_str(&folder.read("stats")).unwrap();
        assert_eq!(stats["generic_launches"] == 0, lines(" SPMD").any(str::is_empty), "{build}");
    }
}

macro_rules! programs {
    ($($test:ident: $name:literal,)*) => {$(
        #[test]
        fn $test() {
            is_right($name);
        }
    )*};
}

programs! {
    stores_reach_the_next_region_on_amd: "fences.c",
    waves_may_meet_at_different_barriers: "divergent_barriers.c",
    a_reduction_is_not_duplicated: "convergent.c",
    any_launch_runs_every_iteration: "launch_limits.c",
    partial_teams_have_barriers_of_their_own: "partial_teams.c",
    a_false_condition_takes_no_memory: "false_condition.c",
    workers_reach_what_was_on_the_main_threads_stack: "main_stack.cpp",
    workers_reach_objects_and_allocas: "stack_objects.cpp",
    another_file_may_hold_regions_and_assembly: "other_file.c",
    indirect_calls_are_no_obstacle_after_the_link: "indirect_calls.c",
    fortran_kernels_turn_spmd: "loops.f90",
    fortran_kernels_work_in_generic_mode: "generic.f90",
}

/// The device code of a source after the harness's pipelines with these options, as text.
fn linked(folder: &Folder, source: &str, options: &[&str]) -> String {
    run(
        harness().arg(folder.path(source)).arg("--emit-linked").arg(folder.path("linked.bc")).args(options),
        "",
    );
    run(llvm("llvm-dis", ["-o", "-"]).arg(folder.path("linked.bc")), "")
}

const FLAT: &str = "void run(int *a) {
#pragma omp target teams distribute parallel for map(a[:2000])
  for (int i = 0; i < 2000; i++) a[i] = i;
}";

#[test]
fn a_plain_loop_keeps_no_barrier_fence_or_state_in_any_build() {
    let folder = Folder::new();
    folder.write("flat.c", FLAT).write(
        "flat.f90",
        "subroutine run(a)\n integer :: a(2000), i\n !$omp target teams distribute parallel do
         do i = 1, 2000\n a(i) = i\n end do\n end subroutine\n",
    );
    for (source, build) in
        [("flat.c", "--target=gfx90a"), ("flat.c", "--no-lto"), ("flat.f90", "--target=gfx1100")]
    {
        let text = linked(&folder, source, &["--plugin", plugin(), build]);
        let kernel = text.split_once("_kernel void @").unwrap().1.split_once("\n}").unwrap().0;
        let leftovers = ["barrier", "fence", "addrspace(3)", "@__kmpc"];
        assert!(!leftovers.iter().any(|word| kernel.contains(word)), "{source} {build}\n{kernel}");
    }
}

#[test]
fn a_build_without_lto_gets_flat_loops_and_state_machines() {
    let source = repository("tests/it/openmp/toolchains/launch_limits.c");
    let options = ["--no-lto", "--plugin", plugin(), "--opt-flags=-pass-remarks=optimist"];
    let output = crate::support::attempt(harness().arg(source).args(options), "");
    let remarks = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && remarks.contains("[OMP-flatten]") && remarks.contains("[OMP131]"),
        "{remarks}"
    );
}

/// `kernels` kernels, each made from its number, that share a chain of 30 helpers which ends in `leaf`.
fn sharing(attribute: &str, leaf: &str, kernels: usize, kernel: impl Fn(usize) -> String) -> String {
    let head =
        |k: usize| format!("__attribute__(({attribute})) static int h{k}(struct Setting *c, int *a, int n)");
    let helper = |k: usize| {
        let body = format!("int s = 0; for (int j = 0; j < n % 5; j++) s += a[(n + j) & 63] * {k};");
        format!("{} {{ {body} return s ^ h{}(c, a, n + s); }}\n", head(k), k - 1)
    };
    format!(
        "int omp_get_num_threads(void);\n#pragma omp begin declare target\nstruct Setting {{ int order, count; }};
        {} {{ return a[n & 63] * {leaf}; }}\n{}#pragma omp end declare target\n{}",
        head(0),
        (1..30).map(helper).collect::<String>(),
        (0..kernels).map(|k| format!("void run{k}(int *a, int n) {{\n{}\n}}\n", kernel(k))).collect::<String>()
    )
}

fn with_setting(k: usize) -> String {
    format!(
        "#pragma omp target teams map(a[:1024])\n{{ struct Setting c = {{{k}, 0}};\n#pragma omp parallel for
        for (int i = 0; i < n; i++) {{ if (i == 0) c.count = 1; a[64 + i] = h29(&c, a, i); }}\n a[1000] = c.count; }}"
    )
}

fn with_size(k: usize) -> String {
    format!(
        "#pragma omp target map(a[:1024])\n{{ a[0]++;\n#pragma omp parallel for num_threads({})
        for (int i = 0; i < n; i++) a[64 + i] = h29(0, a, i); }}",
        k + 2
    )
}

#[test]
fn copies_for_kernels_and_contexts_keep_to_a_budget() {
    let shapes = [("c->order", with_setting as fn(usize) -> String), ("omp_get_num_threads()", with_size)];
    for (leaf, kernel) in shapes {
        let folder = Folder::new();
        folder.write("shared.c", sharing("noinline", leaf, 20, kernel));
        let ptx = |options: &[&str]| {
            run(&mut llvm("llc", ["-mcpu=sm_80", "-mattr=+ptx80"]), linked(&folder, "shared.c", options))
                .len()
        };
        let (ours, llvms) = (ptx(&["--plugin", plugin()]), ptx(&["--O2"]));
        assert!(ours <= 2 * llvms, "{leaf}: {ours} bytes against {llvms}");
    }
}

#[test]
fn code_that_is_to_be_small_gets_no_copies() {
    let copies = |attribute| {
        let source = sharing(attribute, "omp_get_num_threads()", 2, with_size).replace("h29(0", "h3(0");
        crate::support::optimize(&compile(&source, &[]), "openmp").matches("define internal i32 @h2").count()
    };
    assert_eq!((copies("noinline"), copies("noinline, minsize")), (2, 1));
}
