//! Makes generic mode work in a block of less than a warp.
//!
//! The runtime takes the number of workers to be the block's size less a warp, which then wraps round
//! (`getMaxTeamThreads` in Mapping.cpp). It shares a loop among billions of threads, and most of it never runs.
//! Any kernel can get such a block, from `thread_limit` or from `OMP_TEAMS_THREAD_LIMIT`. Its regions now ask for
//! one thread there, which the main thread is by itself.

use crate::code::{BLOCK_SIZE, Code, int};
use crate::device::Device;
use crate::facts::{ReachedBy, Roles};
use crate::regions::{Region, argument};
use optimist_ir::*;

/// These return that same number of workers.
const COUNTS: [&str; 2] = ["omp_get_max_threads", "omp_get_thread_limit"];

pub(super) struct SmallBlocks;

fn asks_count(module: &Module, call: &Call<'_>) -> bool {
    Device::of(module).routine(call).is_some()
        && call.function.is_some_and(|it| COUNTS.contains(&it.name.as_str()))
}

/// The calls that depend on the number of workers. A kernel with a state machine of its own was finished before.
fn calls(module: &Module) -> impl Iterator<Item = Call<'_>> {
    let device = Device::of(module);
    let is_due =
        BLOCK_SIZE.is_known(module) && device.kernels().iter().any(|kernel| kernel.has_state_machine);
    let users = module.definitions().filter(move |&id| is_due && device.is_user(module, id));
    let calls = users.flat_map(|id| module.calls(id)).filter(|call| module[call.site].op == Op::Call);
    calls.filter(|call| Region::of(module, call).is_some() || asks_count(module, call))
}

impl Rewriter for SmallBlocks {
    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<ReachedBy>(calls(solver.program()).map(|call| call.site.function));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for call in calls(module) {
            let (site, mut code) = (call.site, Code::new(module));
            let roles = solution.get::<ReachedBy>(site.function).1;
            if asks_count(module, &call) && roles.intersects(Roles::GENERIC) {
                let again = call
                    .callee()
                    .map(|callee| code.insert(site.into(), New::Call(callee.into(), Vec::new())));
                let count = again.expect("a routine is called directly");
                let is_positive = code.insert(site.into(), New::Compare(Predicate::Sgt, count, int(32, 0)));
                let count = code.insert(site.into(), New::Select(is_positive, count, int(32, 1)));
                code.replace(site, count);
            // In SPMD mode a smaller team would leave its barriers waiting for the rest of the block.
            } else if roles.contains(Roles::GENERIC_SEQUENTIAL) && Roles::GENERIC.contains(roles) {
                let (size, warp) = (code.block_size(site.into()), code.warp_size(site.into()));
                let is_small = code.insert(site.into(), New::Compare(Predicate::Ult, size, warp));
                let wanted = code.argument(site, argument::THREADS);
                let threads = code.insert(site.into(), New::Select(is_small, int(32, 1), wanted));
                code.step(Step::SetOperand(site, argument::THREADS, threads));
            } else {
                continue;
            }
            plan.edits.push(Edit::Rewrite(code.rewrite));
        }
    }
}
