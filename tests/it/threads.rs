//! Threads share the work and never change the result, and work is done only on demand.

use crate::support::folder::{Folder, assert_has};
use crate::support::*;
use optimist::framework::{self, Workers};
use optimist::ir::Solver;
use optimist::llvm::Snapshot;
use optimist::{LlvmModule, Optimist, Options, Report};
use std::collections::BTreeSet;
use std::process::Command;

/// Many functions that call later ones at random, with some recursion and some unknown code.
pub fn random_module(functions: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let define = |n: usize| {
        let mut callee = || match random.u32(..40) {
            0 => "unknown".to_owned(),
            1 => format!("f{}", random.usize(..functions)),
            _ if n >= functions * 3 / 4 => "leaf".to_owned(),
            _ => format!("f{}", random.usize(n + 1..functions)),
        };
        let linkage = if n < functions / 4 { "" } else { "internal" };
        format!(
            "define {linkage} i32 @f{n}(ptr %p, i32 %n) {{
               %v = load i32, ptr %p, align 8
               %c = icmp ult i32 %v, %n
               br i1 %c, label %a, label %b
             a:
               %q = getelementptr inbounds i64, ptr %p, i64 {n}
               %x = call i32 @{}(ptr %q, i32 {n})
               ret i32 %x
             b:
               %y = call i32 @{}(ptr %p, i32 %n)
               ret i32 %y
             }}\n",
            callee(),
            callee()
        )
    };
    (0..functions).map(define).collect::<String>()
        + "declare i32 @unknown(ptr, i32)\ndefine i32 @leaf(ptr %p, i32 %n) { ret i32 1 }\n"
}

fn optimize_on(ir: &str, options: &str) -> (Vec<u8>, Report) {
    let mut module = LlvmModule::parse(ir, "large.ll").unwrap();
    let report = Optimist::default().optimize(&mut module, &options.parse().unwrap()).unwrap();
    (module.to_bitcode(), report)
}

/// Requires the same bytes, remarks and counted work from 1, 2 and 7 threads, and that an attribute of the
/// domain is updated on both of two threads.
#[track_caller]
fn assert_parallel(ir: &str, domain: &str) {
    let outcome = |threads: usize| {
        let (bytes, report) = optimize_on(ir, &format!("{domain};threads={threads}"));
        assert!(report.edits() > 0);
        (bytes, report.remarks, report.stages.into_iter().map(|stage| stage.solver).collect::<Vec<_>>())
    };
    let alone = outcome(1);
    assert!(outcome(2) == alone && outcome(7) == alone);

    let optimist = Optimist::default();
    let own = optimist.domains().iter().find(|known| known.name() == domain).unwrap();
    // On a busy machine, one thread may finish before the system runs the other.
    let is_shared = |_| {
        let stages = optimize_on(ir, &format!("{domain};threads=2")).1.stages;
        let mut uses =
            stages.iter().flat_map(|stage| own.facts().filter_map(|fact| stage.thread_use.get(fact.name())));
        uses.any(|updates| updates.len() == 2 && !updates.contains(&0))
    };
    assert!((0..50).any(is_shared), "each attribute of {domain} was updated on one thread only");
}

#[test]
fn core_runs_on_two_threads_with_the_same_result() {
    assert_parallel(&random_module(4000), "core");
}

#[test]
fn nvptx_runs_on_two_threads_with_the_same_result() {
    let kernel = |n| {
        format!(
            "define internal i32 @get{n}(ptr %p) noinline {{ %v = load i32, ptr %p  ret i32 %v }}
             define ptx_kernel void @k{n}(ptr byval([8 x i32]) align 16 %s, ptr %out) {{
               %v = call i32 @get{n}(ptr %s)  store i32 %v, ptr %out  ret void
             }}\n"
        )
    };
    let kernels: String = (0..2000).map(kernel).collect();
    assert_parallel(&format!("target triple = \"nvptx64-nvidia-cuda\"\n{kernels}"), "nvptx");
}

#[test]
fn openmp_runs_on_two_threads_with_the_same_result() {
    let source = run(Command::new(repository("benches/tools/kernels")).arg("150"), "");
    assert_parallel(&crate::openmp::compile(&source, &[]), "openmp");
}

#[test]
fn the_command_writes_the_same_bytes_for_every_thread_count() {
    let folder = Folder::new();
    folder.write("large.ll", random_module(1000));
    folder.run("for j in 1 2 7; do optimist opt large.ll -j $j -o $j.bc; done; cmp 1.bc 2.bc; cmp 1.bc 7.bc");
}

#[test]
fn the_size_of_a_tile_changes_the_schedule_and_not_the_facts() {
    let ir = random_module(200);
    let with = |weight| run(&mut optimist(["opt", "-", "-S", "--tile-weight", weight]), &ir);
    assert!(with("0") == with("600") && with("600") == with("1000000"));
    let steps = |weight| {
        run(&mut optimist(["converge", "-", "--json", "--tile-weight", weight]), &ir)
            .matches("stratum")
            .count()
    };
    assert!(steps("1") > steps("1000000"));
}

#[test]
fn a_small_module_starts_fewer_threads() {
    let options: Options = "threads=8".parse().unwrap();
    let threads = |functions| {
        options.workers(&LlvmModule::parse(random_module(functions), "m.ll").unwrap()).unwrap().threads()
    };
    assert_eq!((threads(20), threads(300), threads(2000)), (1, 3, 8));
}

#[test]
fn every_interface_sets_the_thread_count() {
    let folder = Folder::new();
    folder.write("large.ll", random_module(2000));
    let opt = format!("opt -load-pass-plugin={} -disable-output large.ll", plugin());
    for command in [
        "optimist opt large.ll -o out.bc -j 3".to_owned(),
        "OPTIMIST_THREADS=3 optimist opt large.ll -o out.bc".to_owned(),
        format!("OPTIMIST_THREADS=5 {opt} -passes='optimist<threads=3>'"),
        format!("OPTIMIST_THREADS=3 {opt} -passes=optimist"),
    ] {
        assert_has(&folder.run(&format!("OPTIMIST_LOG=debug {command} 2>&1")), &["3 threads"]);
    }
    assert_has(&folder.fail("OPTIMIST_THREADS=many optimist facts large.ll"), &["OPTIMIST_THREADS=many"]);
}

#[test]
fn one_fact_creates_only_the_attributes_that_it_depends_on() {
    let island = "define void @top() { call void @middle()  ret void }
                  define void @middle() { call void @bottom()  ret void }
                  define void @bottom() { ret void }
                  define void @caller(ptr %p) { call void @top()  call i32 @f0(ptr %p, i32 0)  ret void }";
    let mut module = LlvmModule::parse(random_module(4000) + island, "large.ll").unwrap();
    let (optimist, workers) = (Optimist::default(), Workers::inline());
    let snapshot = Snapshot::take(&mut module, &workers);
    let (module, registry) = (snapshot.module(), optimist.registry());
    let top = module.function_named("top").unwrap();
    let mut solver = Solver::new(module, registry, framework::Options::default());
    solver.seed::<optimist::core::function::NoUnwind>([top]);
    let solution = solver.solve(&workers).unwrap();

    assert!(solution.get::<optimist::core::function::NoUnwind>(top));
    let places: BTreeSet<_> = solution.nodes().map(|node| registry.label(module, node)).collect();
    assert_eq!(Vec::from_iter(places), ["@bottom", "@middle", "@top"]);
    let kinds = &solution.statistics().kinds;
    assert_eq!(kinds["nounwind"].nodes, 3);
    assert!(["nosync", "memory", "captures"].iter().all(|other| !kinds.contains_key(other)), "{kinds:?}");
}
