//! Brings flang's device code into the shape of clang's, which the other stages know.
//!
//! flang outlines each construct, and hands it its variables in a struct. A loop is a call of the runtime, which
//! calls the outlined body for each iteration. A round does the first of these that is due:
//!
//! 1. [`loops`] writes such a call out as a loop.
//! 2. Each outlined function that is now called directly goes back into its caller, and its struct dissolves.
//! 3. [`captures`] hands a region the fields of its struct one by one.

mod captures;
mod loops;

use crate::device::Device;
use optimist_ir::*;

pub(crate) const ROUNDS: usize = 8;

/// What LLVM's `OpenMPIRBuilder` puts into the name of each function that it outlines.
const OUTLINED: &str = "..omp_par";

pub(crate) struct Normalize;

/// Inlines the outlined functions that have one plain call, the innermost first.
fn inline(module: &Module, outlined: &[FunctionId]) -> Vec<Edit> {
    let only_call = |&function: &FunctionId| match module.call_graph().all_callers(function)? {
        [Caller { site, callback: None, .. }] if site.function != function => Some((function, *site)),
        _ => None,
    };
    let is_plain =
        |(_, site): &(FunctionId, Site)| module[site.function].is_editable() && module[*site].op == Op::Call;
    let mut calls: Vec<_> = outlined.iter().filter_map(only_call).filter(is_plain).collect();
    calls.sort_by_key(|(callee, _)| module.call_graph().components().of(callee.index()));
    let steps =
        |site: Site| [Build::Inline(site), Build::PromoteSlots(site.function)].map(Step::Build).to_vec();
    calls.into_iter().map(|(_, site)| Edit::Rewrite(Rewrite { steps: steps(site) })).collect()
}

impl Rewriter for Normalize {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let is_outlined =
            |&id: &FunctionId| module[id].name.contains(OUTLINED) && Device::of(module).is_user(module, id);
        let outlined: Vec<_> = module.definitions().filter(is_outlined).collect();
        plan.edits = loops::lower(module);
        if plan.edits.is_empty() {
            plan.edits = inline(module, &outlined);
        }
        if plan.edits.is_empty() && !outlined.is_empty() {
            plan.edits.extend(captures::unpack(module));
        }
    }
}
