//! Gives kernels private versions of the inline functions and templates that they call.
//!
//! The linker may replace such a body, so it proves nothing, and its callers are never all known. Yet any of
//! its definitions is as good as another, so our calls may as well keep to the one that is here.

use crate::target::is_kernel;
use fixedbitset::FixedBitSet;
use optimist_domains::device::may_gain_callers;
use optimist_ir::*;

/// Internalizes the `linkonce_odr` and `weak_odr` functions through which kernels pass pointers. That may take
/// a copy, so it leaves those that are to be small.
pub struct Privatize;

impl Rewriter for Privatize {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let mut pending: Vec<_> =
            module.definitions().filter(|&function| is_kernel(module, function)).collect();
        let mut reached = FixedBitSet::with_capacity(module.functions().len());
        while let Some(caller) = pending.pop() {
            if module[caller].is_editable() {
                let callees = module.calls(caller).filter_map(|call| call.callee());
                pending.extend(callees.filter(|callee| !reached.put(callee.index())));
            }
        }
        for id in reached.ones().map(|index| FunctionId(index as u32)) {
            let function = &module[id];
            if function.linkage == Linkage::Equivalent
                && function.is_editable()
                && function.convention == Convention::Ordinary
                && function.parameters.iter().chain([&function.result]).any(|ty| ty.may_hold_pointer())
                && !may_gain_callers(module, id)
                && !function.has(Flags::SMALL)
            {
                plan.edits.push(Step::Privatize(id).into());
            }
        }
    }
}
