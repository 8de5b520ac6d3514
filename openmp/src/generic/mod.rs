//! What is left to do for kernels once their modes are settled: the nesting flag, and the reasons why some stay
//! generic.
//!
//! Those need more. clang, flang and the runtime have faults that only conversion to SPMD mode hides, and
//! [`stack`], [`small_blocks`] and [`wrappers`] each repair one. [`machine`] gives their workers a loop.

mod machine;
mod small_blocks;
mod stack;
mod wrappers;

pub(crate) use stack::InlineStackCallees;
pub(crate) use wrappers::AddWrappers;

use crate::device::{Device, Kernel, Mode, field};
use crate::facts::{Behaviour, Effects, Obstacle, path_from, spmd_obstacle};
use crate::spmd::{self, Outcome};
use optimist_framework::Registry;
use optimist_ir::*;

/// Finishes the kernels that stay generic. None can turn SPMD after that, so in a pipeline it waits until the
/// runtime is linked in.
pub(crate) struct Finish {
    /// Whether it leaves a module alone that has yet to meet the runtime.
    pub needs_runtime: bool,
}

impl Finish {
    fn is_due(&self, module: &Module) -> bool {
        let device = Device::of(module);
        (device.is_linked || !self.needs_runtime)
            && device.kernels().iter().any(|it| it.mode == Mode::Generic)
    }
}

const FINISHERS: [&dyn Rewriter; 3] =
    [&stack::ShareStack, &small_blocks::SmallBlocks, &machine::StateMachines];

impl Rewriter for Finish {
    fn register(&self, registry: &mut Registry<Module>) {
        FINISHERS.iter().for_each(|finisher| finisher.register(registry));
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        if self.is_due(solver.program()) {
            FINISHERS.iter().for_each(|finisher| finisher.seed(solver));
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        if self.is_due(solution.program()) {
            FINISHERS.iter().for_each(|finisher| finisher.plan_module(solution, plan));
        }
    }
}

/// Clears the nesting flag where no region starts another, and says why kernels are still generic.
pub(crate) struct Conclude;

impl Rewriter for Conclude {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let open = Device::of(module)
            .kernels()
            .iter()
            .filter(|it| it.mode == Mode::Generic || says_it_nests(module, it));
        solver.seed::<Behaviour>(open.map(|kernel| kernel.function));
    }

    fn plan_module(&self, mut solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let mut report = |kernel: &Kernel, obstacle: &Obstacle| {
            let opening = format!("Kernel {} stays in generic mode", kernel.name(module));
            plan.remarks.push(obstacle.remark(module, RemarkKind::Analysis, "OMP121", &opening));
        };
        let kernels = Device::of(module).kernels();
        for kernel in kernels.iter().filter(|kernel| kernel.mode == Mode::Generic && kernel.has_state_machine)
        {
            spmd_obstacle(&mut solution, kernel).inspect(|obstacle| report(kernel, obstacle));
        }
        for outcome in spmd::plan(solution) {
            let Outcome::Failed(kernels, obstacle) = outcome else { continue };
            for kernel in &kernels {
                let chain = path_from(module, kernel.function, obstacle.site());
                report(kernel, &Obstacle { chain, ..obstacle.clone() });
            }
        }
        clear_nesting(solution, plan);
    }
}

fn says_it_nests(module: &Module, kernel: &Kernel) -> bool {
    kernel.fork.is_some() && kernel.field(module, field::MAY_NEST, 8).is_some_and(|flag| flag != 0)
}

/// Clears the nesting flag of each kernel in which no region can start another.
pub(crate) fn clear_nesting(solution: &Solution<'_>, plan: &mut Plan) {
    let module = solution.program();
    let is_flat = |kernel: &&Kernel| {
        says_it_nests(module, kernel)
            && !solution.get::<Behaviour>(kernel.function).intersects(Effects::NESTS | Effects::HIDES_REGIONS)
    };
    let environments =
        Device::of(module).kernels().iter().filter(is_flat).filter_map(|kernel| kernel.environment);
    plan.edits
        .extend(environments.map(|id| Step::Build(Build::SetInitializer(id, field::MAY_NEST, 0)).into()));
}
