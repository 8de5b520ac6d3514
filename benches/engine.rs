//! Criterion benchmarks of the lattices, the solver, and each phase of a run, on one and two threads.
//!
//! The phases run on SQLite, which `benches/tools/corpus` builds, or on the module that `BENCH_INPUT` names.

use criterion::{BatchSize, Bencher, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use optimist::framework::graph::Graph;
use optimist::framework::lattice::{Bits, BoundedSet, Flat, Interval, Rising};
use optimist::framework::{self, Attribute, Cx, Lattice, Program, Registry, Solver, Workers};
use optimist::{LlvmModule, Optimist, Options};
use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

const THREADS: [usize; 2] = [1, 2];

fn meet<L: Lattice>(criterion: &mut Criterion, name: &str, make: impl Fn(&mut Rng) -> L) {
    let mut random = Rng::with_seed(1);
    let states: Vec<_> = (0..1025).map(|_| make(&mut random)).collect();
    let mut group = criterion.benchmark_group("meet");
    group.throughput(Throughput::Elements(1024)).bench_function(name, |bencher| {
        bencher.iter(|| states.windows(2).for_each(|pair| drop(black_box(pair[0].meet(&pair[1])))));
    });
}

fn lattices(criterion: &mut Criterion) {
    meet(criterion, "bits", |random| Bits::<0xffff>::new(random.u64(..)));
    meet(criterion, "flat", |random| Flat::Only(random.u8(..2)));
    meet(criterion, "interval", |random| Interval::new(random.i64(-99..0), random.i64(0..99)));
    meet(criterion, "bounded-set", |random| (0..3).map(|_| random.u32(..9)).collect::<BoundedSet<_, 8>>());
    meet(criterion, "product", |random| (random.bool(), Rising(random.u64(..))));
}

struct Calls(Graph);

impl Program for Calls {
    type Place = usize;

    fn units(&self) -> &Graph {
        &self.0
    }
}

/// Which of 64 marks a unit reaches. The rule costs almost nothing, so the time is the solver's own.
struct Reaches;

impl Attribute for Reaches {
    type Program = Calls;
    type Key = usize;
    type State = Bits<{ u64::MAX }>;
    const NAME: &'static str = "reaches";

    fn update(unit: usize, cx: &mut Cx<'_, Self>) -> Self::State {
        for &next in cx.program().0.successors(unit) {
            cx.inherit(next as usize, "reaches", unit);
        }
        Bits::new(u64::from(unit.is_multiple_of(997)) << (unit % 64))
    }
}

fn solver(criterion: &mut Criterion) {
    const UNITS: u32 = 100_000;
    let mut random = Rng::with_seed(1);
    let graphs = [
        ("chain", Graph::from_lists((0..UNITS).map(|unit| unit.checked_sub(1)))),
        ("layers", Graph::from_lists((0..UNITS).map(|unit| [(); 3].map(|()| random.u32(..=unit / 2))))),
        (
            "one-component",
            Graph::from_lists((0..UNITS).map(|unit| [(unit + 1) % UNITS, random.u32(..UNITS)])),
        ),
    ];
    let mut registry = Registry::default();
    registry.add::<Reaches>();
    let mut group = criterion.benchmark_group("solver");
    group.throughput(Throughput::Elements(UNITS.into())).sample_size(10);
    for (name, graph) in graphs {
        let program = Calls(graph);
        for threads in THREADS {
            let workers = Workers::new(threads).unwrap();
            let seeded = || Solver::new(&program, &registry, framework::Options::default());
            group.bench_function(BenchmarkId::new(name, threads), |bencher| {
                let solve = |mut solver: Solver<'_, Calls>| {
                    solver.seed::<Reaches>(0..UNITS as usize);
                    solver.solve(&workers).unwrap().statistics().total
                };
                bencher.iter_batched(seeded, solve, BatchSize::PerIteration);
            });
        }
    }
}

fn input() -> Vec<u8> {
    let path = std::env::var("BENCH_INPUT").unwrap_or_else(|_| {
        let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/tools/corpus");
        let output = Command::new(corpus).args(["--only", "sqlite"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    });
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

/// Times one phase within whole runs, as it meets caches and digests there. `all` is their sum.
fn phase(bencher: &mut Bencher<'_>, bytes: &[u8], name: &str, threads: usize) {
    let (optimist, options) =
        (Optimist::default(), Options { threads: threads.try_into().ok(), ..Options::default() });
    let run = |_| {
        let report = optimist.optimize(&mut LlvmModule::parse(bytes, "input").unwrap(), &options).unwrap();
        let phases = report.stages.iter().flat_map(|stage| &stage.seconds);
        Duration::from_secs_f64(
            phases.filter(|phase| name == "all" || *phase.0 == name).map(|phase| phase.1).sum(),
        )
    };
    bencher.iter_custom(|runs| (0..runs).map(run).sum());
}

fn phases(criterion: &mut Criterion) {
    let bytes = std::cell::LazyCell::new(input);
    let mut group = criterion.benchmark_group("phase");
    // Each run reads the module anew, which takes longer than the phase, so few runs are asked for.
    group
        .sample_size(10)
        .sampling_mode(criterion::SamplingMode::Flat)
        .measurement_time(Duration::from_secs(3));
    for name in ["snapshot", "solve", "plan", "apply", "all"] {
        for threads in THREADS {
            group.bench_function(BenchmarkId::new(name, threads), |bencher| {
                phase(bencher, &bytes, name, threads)
            });
        }
    }
}

criterion_group!(benches, lattices, solver, phases);
criterion_main!(benches);
