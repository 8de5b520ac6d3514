//! Drops each `num_threads` clause that asks for all threads that a block can have.
//!
//! The runtime gives a region the smaller of its clause and the block, and without a clause the smaller of
//! `nthreads-var` and the block (`determineNumberOfThreads` in Parallelism.cpp). That variable starts unbounded.

use crate::code::int;
use crate::device::{Device, Kernel};
use crate::facts::{Behaviour, Effects, ReachedBy};
use crate::queries::of_kernels;
use crate::regions::{Region, Request, argument};
use optimist_ir::*;

pub(crate) struct DropClauses;

/// Each region with a constant clause, and that constant.
fn requests(module: &Module) -> impl Iterator<Item = (Site, u32)> {
    let users = module.definitions().filter(|&id| Device::of(module).is_user(module, id));
    users.flat_map(|id| module.calls(id)).filter_map(|call| match Region::of(module, &call)?.request() {
        Request::Exactly(threads @ 2..) => Some((call.site, threads)),
        _ => None,
    })
}

impl Rewriter for DropClauses {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        if requests(module).next().is_some() {
            solver.seed::<ReachedBy>(requests(module).map(|(site, _)| site.function));
            solver.seed::<Behaviour>(Device::of(module).kernels().iter().map(|kernel| kernel.function));
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let most_threads = |kernel: &Kernel| {
            let effects = solution.get::<Behaviour>(kernel.function);
            kernel
                .most_threads(module)
                .filter(|_| !effects.intersects(Effects::RESIZES | Effects::LATE_REGION))
                .map(i64::from)
        };
        for (site, threads) in requests(module) {
            if of_kernels(solution, site.function, most_threads)
                .is_some_and(|all| all.iter().all(|&most| most <= threads.into()))
            {
                plan.edits.push(Step::SetOperand(site, argument::THREADS, int(32, -1)).into());
            }
        }
    }
}
