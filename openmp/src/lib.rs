//! The OpenMP GPU domain.
//!
//! [`runtime`] describes the device runtime and [`device`] finds the kernels. [`facts`] has the analyses, and
//! each stage of [`domain`] solves some of them, decides, and edits.

mod chunks;
mod classes;
mod clauses;
mod code;
mod convergence;
mod counted;
pub mod device;
pub mod entries;
mod exits;
pub mod facts;
mod flatten;
mod fortran;
mod generic;
mod growth;
mod launch;
pub mod place;
mod prepare;
mod queries;
pub mod regions;
pub mod runtime;
mod scratch;
mod specialize;
mod spmd;
pub mod stale;
mod static_loop;
pub mod team;

use device::Device;
use optimist_ir::*;

/// Nine tenths of the runtime's code is in functions whose names start so. No rewrite adds a call of one.
const BULK: &[&str] =
    &["__kmpc_parallel_", "__kmpc_dispatch_", "__kmpc_for_static_", "__kmpc_distribute_", "__kmpc_nvptx_"];

/// Each round follows a stack variable through one more call.
const INLINING_DEPTH: usize = 16;

/// The `openmp` domain.
pub fn domain() -> Domain {
    // Without `-foffload-lto`, clang links the runtime into each of NVIDIA's files, and no device link optimizes.
    let mut without_link = Stage::new("openmp-state-machines");
    without_link.points = Points::EARLY_SIMPLIFICATION;
    let domain = Domain::new("openmp")
        .only_if(|header| header.arch() != Arch::Other)
        .fact::<facts::AssumptionInfo>()
        .fact::<facts::KernelInfo>()
        .fact::<facts::ExecutionDomain>()
        .fact::<facts::ReachedBy>()
        .fact::<facts::MainThreadOnly>()
        .fact::<facts::Behaviour>()
        .fact::<facts::ArgumentUses>()
        .fact::<place::HeapToStack>()
        .fact::<place::HeapToShared>()
        .replacing_openmp_opt(|module| Device::of(module).is_known)
        .dropping_unused(BULK)
        .stage(Stage::new("openmp-unwrap"))
        .rewrite(ReportInterface)
        .rewrite(prepare::Unwrap)
        .stage(Stage::new("openmp-fortran").rounds(fortran::ROUNDS))
        .rewrite(fortran::Normalize)
        .stage(Stage::new("openmp-resolve"))
        .rewrite(convergence::MarkConvergent)
        .rewrite(prepare::Resolve)
        .stage(Stage::new("openmp-privatize"))
        .rewrite(prepare::Privatize)
        .stage(Stage::new("openmp-inline").rounds(INLINING_DEPTH))
        .rewrite(generic::InlineStackCallees)
        .stage(Stage::new("openmp-clauses"))
        .rewrite(clauses::DropClauses)
        .stage(Stage::new("openmp-flatten"))
        .rewrite(flatten::Flatten)
        .rewrite(scratch::ShrinkScratch)
        .stage(Stage::new("openmp-specialize").rounds(specialize::ROUNDS))
        .rewrite(specialize::Specialize)
        .stage(Stage::new("openmp-place"))
        .rewrite(queries::Queries)
        .rewrite(place::Place)
        .rewrite(generic::Conclude)
        .rewrite(generic::AddWrappers)
        .rewrite(team::UnmarkTeamBarriers)
        .stage(without_link)
        .rewrite(generic::Finish { needs_runtime: true })
        .stage(Stage::new("openmp-state-machines").at(Points::LINK_EARLY))
        .rewrite(generic::Finish { needs_runtime: false });
    team::stage(domain)
}

/// Says why a module for another runtime is left as it is.
struct ReportInterface;

impl Rewriter for ReportInterface {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let Some(function) = Device::of(module).foreign else { return };
        let message = format!(
            "The module is left to LLVM's own OpenMP pass: {} belongs to a runtime interface that is not known. \
             Compile it with clang 14 to 22.",
            module[function].name
        );
        let at = module
            .call_graph()
            .callers(function)
            .first()
            .map_or(Position::Module, |it| Position::Value(it.site));
        plan.remarks.push(Remark::new(RemarkKind::Missed, "OMP-interface", at, message));
    }
}

/// A number with its noun, such as "1 byte" or "2 bytes".
fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
