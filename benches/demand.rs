//! Counts the updates that one function's memory effects take, beside those of a full solve.
//!
//! Its arguments are modules: `cargo bench --bench demand -- sqlite.bc`.

use optimist::core::function::MemoryEffects;
use optimist::framework::{self, Workers};
use optimist::ir::Solver;
use optimist::llvm::Snapshot;
use optimist::{LlvmModule, Optimist, Options};

fn main() -> anyhow::Result<()> {
    let (optimist, workers) =
        (Optimist::default(), Workers::new(std::thread::available_parallelism()?.get())?);
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with('-')) {
        let mut llvm = LlvmModule::parse(std::fs::read(&path)?, &path)?;
        let snapshot = Snapshot::take(&mut llvm, &workers);
        let module = snapshot.module();
        let functions: Vec<_> = module.definitions().collect();
        let count = |index: usize| {
            let mut solver = Solver::new(module, optimist.registry(), framework::Options::default());
            solver.seed::<MemoryEffects>([functions[index]]);
            solver.solve(&Workers::inline()).map(|solution| solution.statistics().total.updates)
        };
        let mut counts = Vec::new();
        workers.stream(functions.len(), count, |count| counts.push(count));
        let mut counts = counts.into_iter().collect::<Result<Vec<_>, _>>()?;
        drop(snapshot);
        counts.sort_unstable();
        let median = counts.get(counts.len() / 2).copied().unwrap_or(0);
        let report = optimist.optimize(&mut llvm, &Options::default())?;
        let full: u64 = report.stages.iter().map(|stage| stage.solver.total.updates).sum();
        println!("{path}: median {median} of {full} updates, {:.3}", median as f64 / full as f64);
    }
    Ok(())
}
