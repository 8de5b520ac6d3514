//! Drops the clauses of a region where they make no difference.
//!
//! - A `num_threads` that asks for all threads that a block can have. The runtime gives a region the smaller of
//!   its clause and the block, and without a clause the smaller of `nthreads-var` and the block
//!   (`determineNumberOfThreads` in Parallelism.cpp). That variable starts unbounded.
//! - An `if` in an SPMD kernel, for a block of one thread, which clang launches where the clause is false. The
//!   runtime takes memory for each region that it serializes, and on amdgcn never gives it back (Allocator.cpp).

use crate::code::{BLOCK_SIZE, Code, I32, int};
use crate::device::{Device, Kernel};
use crate::facts::{Behaviour, Effects, ReachedBy, Roles, body_effects};
use crate::queries::of_kernels;
use crate::regions::{Region, Request, argument, regions};
use optimist_ir::*;

pub(crate) struct DropClauses;

fn with_clauses(module: &Module) -> impl Iterator<Item = Region<'_>> {
    regions(module)
        .filter(|region| matches!(region.request(), Request::Exactly(2..)) || region.condition().is_none())
}

fn drop_size(solution: &Solution<'_>, region: &Region<'_>) -> Option<Edit> {
    let (module, site) = (solution.program(), region.call.site);
    let Request::Exactly(threads @ 2..) = region.request() else { return None };
    let most_threads = |kernel: &Kernel| {
        let may_resize =
            solution.get::<Behaviour>(kernel.function).intersects(Effects::RESIZES | Effects::LATE_REGION);
        kernel.most_threads(module).filter(|_| !may_resize).map(i64::from)
    };
    let covers_all =
        of_kernels(solution, site.function, most_threads)?.iter().all(|&most| most <= threads.into());
    covers_all.then(|| Step::SetOperand(site, argument::THREADS, int(32, -1)).into())
}

fn drop_condition(mut solution: &Solution<'_>, region: &Region<'_>) -> Option<Edit> {
    let (module, site) = (solution.program(), region.call.site);
    let is_done = |inst| module[site.function.at(inst)].op == Op::Binary(BinaryOp::Or);
    let is_due = region.condition().is_none()
        && !region.argument(argument::CONDITION).inst().is_some_and(is_done)
        && solution.get::<ReachedBy>(site.function).1 == Roles::SPMD_SEQUENTIAL
        && !body_effects(&mut solution, region).contains(Effects::ASKS_ACTIVE)
        && BLOCK_SIZE.is_known(module);
    is_due.then(|| {
        let (mut code, at) = (Code::new(module), site.into());
        let (condition, size) = (code.argument(site, argument::CONDITION), code.block_size(at));
        let is_alone = code.insert(at, New::Compare(Predicate::Eq, size, int(32, 1)));
        let is_alone = code.insert(at, New::Cast(CastOp::ZExt, is_alone, I32));
        let condition = code.insert(at, New::Binary(BinaryOp::Or, condition, is_alone));
        code.step(Step::SetOperand(site, argument::CONDITION, condition));
        Edit::Rewrite(code.rewrite)
    })
}

impl Rewriter for DropClauses {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        if with_clauses(module).next().is_some() {
            solver.seed::<ReachedBy>(with_clauses(module).map(|region| region.call.site.function));
            solver.seed::<Behaviour>(Device::of(module).kernels().iter().map(|kernel| kernel.function));
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        for region in with_clauses(solution.program()) {
            plan.edits
                .extend(drop_size(solution, &region).into_iter().chain(drop_condition(solution, &region)));
        }
    }
}
