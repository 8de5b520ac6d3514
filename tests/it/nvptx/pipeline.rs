//! The plugin in clang's device pipelines: what the PTX is like, and what the kernels compute.

use crate::support::{attempt, llvm, plugin, repository, run};
use serde_json::{Value as Json, json};
use std::path::PathBuf;
use std::process::{Command, Output};

fn source(program: &str) -> PathBuf {
    repository(&format!("tests/programs/cuda/{program}.cu"))
}

fn with_plugin() -> String {
    format!("-fpass-plugin={}", plugin())
}

/// A program's device code for sm_80, as text.
fn compile(program: &str, flags: &[&str]) -> String {
    let device = "-x cuda --cuda-device-only --offload-arch=sm_80 --cuda-feature=+ptx80 -nogpulib -nogpuinc";
    let mut clang = llvm("clang", device.split(' ').chain(["-ffp-contract=off", "-S", "-o", "-"]));
    run(clang.args(flags).arg(source(program)), "")
}

/// The PTX of the function whose name has `name` in it.
fn function<'a>(ptx: &'a str, name: &str) -> &'a str {
    let mut functions = ptx.split("-- Begin function ").skip(1);
    functions.find(|code| code.lines().next().unwrap().contains(name)).unwrap()
}

fn local_bytes(code: &str) -> u32 {
    let size = |(_, rest): (&str, &str)| rest.split(['[', ']']).nth(1).unwrap().parse().unwrap();
    code.split_once("__local_depot").map_or(0, size)
}

/// The loads and stores, other than those of parameters.
fn accesses(code: &str) -> Vec<&str> {
    let is_access = |word: &&str| word.starts_with("ld.") || word.starts_with("st.");
    code.split_whitespace().filter(is_access).filter(|word| !word.contains(".param")).collect()
}

#[test]
fn cuda_kernels_lose_their_copies_and_narrow_accesses() {
    let ptx = compile("byval_copies", &["-O3", &with_plugin()]);
    assert_eq!(local_bytes(function(&ptx, "by_value")), 0);
    assert_eq!(local_bytes(function(&ptx, "through_table")), 16);
    assert_eq!(accesses(function(&ptx, "twice")), ["ld.global.v4.b32", "st.global.v4.b32"]);
}

#[test]
fn an_openmp_callee_gets_wide_global_accesses() {
    let program = "
        typedef struct { _Alignas(16) float x[4]; } Quad;
        #pragma omp begin declare target
        Quad quads[64];
        __attribute__((noinline)) static void twice(float *restrict to, const float *restrict from) {
          for (int i = 0; i < 4; i++) to[i] = 2 * from[i];
        }
        #pragma omp end declare target
        void run(void) {
        #pragma omp target teams distribute parallel for
          for (int i = 0; i < 32; i++) twice(quads[i].x, quads[32 + i].x);
        }";
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(file.path(), program).unwrap();
    let device = "-fopenmp --offload-arch=sm_80 --cuda-feature=+ptx80 --offload-device-only \
                  -nogpulib -nogpuinc -O3 -S -emit-llvm -o -";
    let ir = run(llvm("clang", device.split(' ')).arg(with_plugin()).arg(file.path()), "");
    // The link simplifies the casts away, so the plugin must make them again.
    let load = format!("-load-pass-plugin={}", plugin());
    let linked = run(&mut llvm("opt", [&load, "-passes=lto<O3>", "-S"]), &ir);
    for module in [ir, linked] {
        let ptx = run(&mut llvm("llc", ["-mcpu=sm_80"]), module);
        assert_eq!(accesses(function(&ptx, "twice")), ["ld.global.v4.b32", "st.global.v4.b32"]);
    }
}

/// The benchmark's counts. It prints none if `ptxas` refuses an output.
fn benchmark(arch: &str) -> Json {
    let mut compare = Command::new(repository("benches/tools/compare-nvptx"));
    let output = attempt(compare.args([plugin(), "--json", "--arch", arch]), "");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn the_benchmark_loses_half_its_local_bytes_and_no_count_gets_worse() {
    for arch in ["sm_60", "sm_80", "sm_90"] {
        let counts = benchmark(arch);
        let total = |side: &str| counts[side]["total"]["local bytes"].as_u64().unwrap();
        assert!(counts["optimist"].as_object().unwrap().len() > 25);
        assert_eq!(counts["worse"], json!([]), "{arch}");
        // On sm_60 the hardware cannot take a parameter's address.
        assert!(arch == "sm_60" || 2 * total("optimist") <= total("llvm"), "{counts}");
    }
}

fn run_on_cpu(program: &str, modules: &[String]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let mut harness = Command::new(repository("tests/cuda-on-cpu/run"));
    harness.arg(source(program));
    for (index, module) in modules.iter().enumerate() {
        let path = folder.path().join(format!("{index}.ll"));
        std::fs::write(&path, module).unwrap();
        harness.arg(path);
    }
    attempt(&mut harness, "")
}

#[test]
fn optimized_kernels_keep_their_results_and_their_claims_hold() {
    for program in ["parameters", "lambdas", "matrices", "stencils", "hazards"] {
        let plain = compile(program, &["-O1", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
        let by_name = crate::support::optimize(&plain, "nvptx");
        let output =
            run_on_cpu(program, &[plain, by_name, compile(program, &["-O3", "-emit-llvm", &with_plugin()])]);
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(String::from_utf8_lossy(&output.stdout).lines().count() >= 6);
    }
}

#[test]
fn the_cpu_run_catches_false_claims() {
    let ir = compile("hazards", &["-O1", "-emit-llvm", "-fno-discard-value-names"]);
    for (old, new, fault) in [
        ("align 4 %a,", "align 4 \"nvvm.grid_constant\" %a,", "a write to a parameter"),
        ("load float, ptr %p, align 4", "load float, ptr %p, align 8", "its claimed alignment"),
        (
            "load float, ptr %from, align 4",
            "load float, ptr %from, align 4, !invariant.load !{}",
            "non-coherent",
        ),
        (
            "load float, ptr %p, align 4",
            "load float, ptr %p, align 4  %wrong = addrspacecast ptr %p to ptr addrspace(3)
             %again = load float, ptr %p",
            "the wrong address space",
        ),
        (
            "load float, ptr %p, align 4",
            "load float, ptr %p, align 4  %wrong = addrspacecast ptr %p to ptr addrspace(5)
             %again = load float, ptr %p",
            "the wrong address space",
        ),
    ] {
        assert!(ir.contains(old), "`{old}` in\n{ir}");
        let output = run_on_cpu("hazards", &[ir.replace(old, new)]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(70) && said.contains(fault), "{new}: {said}");
    }
}
