//! Tells the runtime's aligned barriers from its others, in a way that outlasts inlining.

use super::calls::{Role, SIMPLE_SPMD, THREADS_ALIGNED, role};
use super::is_runtime;
use crate::code::Code;
use crate::facts::{ALIGNED_BARRIER, says_aligned};
use optimist_ir::*;

/// In SPMD mode `__kmpc_barrier` calls the aligned barrier, but the user may have put it in divergent code. This
/// gives it the same barrier without that claim.
pub(crate) struct UnmarkTeamBarriers;

impl Rewriter for UnmarkTeamBarriers {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let is_used =
            |id: FunctionId| module[id].has_hidden_uses || !module.call_graph().callers(id).is_empty();
        let aligned = module.function_named(SIMPLE_SPMD);
        for site in aligned.iter().flat_map(|&id| module.call_graph().callers(id)).map(|caller| caller.site) {
            let caller = &module[site.function];
            if is_runtime(caller) && caller.is_editable() && is_used(site.function) {
                let mut code = Code::new(module);
                code.block_barrier(site.into());
                code.step(Step::Erase(site));
                plan.edits.push(Edit::Rewrite(code.rewrite));
            }
        }
    }
}

/// Lets LLVM inline a function that the runtime keeps out of line only so that an optimizer can tell what it is.
pub(super) fn release(module: &Module, function: FunctionId, plan: &mut Plan) {
    plan.annotate(Target::Function(function), Annotation::Remove(Flags::NOINLINE));
    if module[function].name.starts_with(THREADS_ALIGNED) {
        let is_barrier =
            |call: &Call<'_>| call.callee().is_some_and(|callee| role(module, callee) == Role::Barrier);
        for call in module.calls(function).filter(|call| is_barrier(call) && !says_aligned(call)) {
            plan.annotate(Target::Call(call.site), Annotation::String("llvm.assume", ALIGNED_BARRIER.into()));
        }
    }
}
