//! Writes `core`'s alignments where the back end looks for them when it merges accesses.

use crate::stores::best_apart;
use crate::target::is_kernel;
use optimist_domains::alignment::{AlignAccesses, Alignment, alignment_of};
use optimist_framework::Lattice;
use optimist_ir::*;

/// Raises the alignment of accesses. Stores that should not merge get no more than their size.
fn align_accesses(solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
    let (apart, start) = (best_apart(solution, function), plan.edits.len());
    AlignAccesses.plan_function(solution, function, plan);
    if apart.is_empty() {
        return;
    }
    let mut edits = plan.edits.split_off(start);
    edits.retain(|edit| !matches!(edit, Edit::Align(site, _) if apart.contains_key(&site.inst)));
    plan.edits.extend(edits);
    for (inst, align) in apart {
        let site = function.at(inst);
        if solution.program()[site].op.access().is_some_and(|(access, _)| access.align != align) {
            plan.edits.push(Edit::Align(site, align));
        }
    }
}

/// Raises the alignment of accesses, of the back end's parameter wrappers, and of the pointers that internal
/// functions take and return. Signatures that other modules see stay as they are.
pub struct StateAlignments;

impl Rewriter for StateAlignments {
    fn register(&self, registry: &mut optimist_framework::Registry<Module>) {
        registry.add::<Alignment>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let ports = module.definitions().flat_map(|function| Port::within(module, Some(function)));
        // Nothing is known of what a launch passes but what the kernel states.
        let may_be_aligned = |port: Port| {
            !is_kernel(module, port.function()) || module.port_attributes(port).align > Align::ONE
        };
        solver.seed::<Alignment>(
            ports.filter(|&port| Alignment::applies(module, port) && may_be_aligned(port)),
        );
    }

    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        align_accesses(solution, function, plan);
        for call in module.calls(function).filter(|call| call.intrinsic() == Some(Intrinsic::Wrap)) {
            let found = alignment_of(&mut solution, function, Value::Inst(call.site.inst)).align();
            if found > call.result()[0].align {
                plan.annotate(Target::CallResult(call.site), Annotation::Align(found));
            }
        }
        if module[function].linkage == Linkage::Local && module[function].convention != Convention::Kernel {
            for port in Port::within(module, Some(function)).filter(|&port| Alignment::applies(module, port))
            {
                let found = solution.get::<Alignment>(port);
                if !found.is_worst() {
                    Alignment::annotate(module, port, &found, plan);
                }
            }
        }
    }
}
