//! Specializes device code for its calling context: converts kernels to SPMD mode, calls regions directly,
//! and folds what the runtime would be asked.
//!
//! Edits cannot name code that other edits of their plan make, so a round does the first of these that is due:
//!
//! 1. It gives sequential code the shape that guards need.
//! 2. It pins the functions whose copies would exceed the budget.
//! 3. It copies each function that runs in more than one context.
//! 4. It rewrites each function for its one context.

pub(crate) mod context;
mod fold;
mod versions;

use crate::classes::Classes;
use crate::code::Code;
use crate::device::{Device, Mode};
use crate::entries::Entries;
use crate::facts::Behaviour;
use crate::generic::clear_nesting;
use crate::growth;
use crate::runtime::Routine;
use crate::spmd::{self, Conversion, Outcome};
use crate::stale::{Gain, weaken};
use crate::static_loop::Schedule;
use fold::Folder;
use optimist_ir::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use versions::{Versions, context_at};

/// The most rounds that the stage needs. Pins and copies can change which kernels convert, which starts it over.
pub(crate) const ROUNDS: usize = 14;

pub(crate) struct Specialize;

/// Whether a kernel is generic, or the user's code has a call that a context could simplify.
fn has_work(module: &Module) -> bool {
    let device = Device::of(module);
    let is_foldable = |call: Call<'_>| match device.routine(&call) {
        Some(Routine::StaticLoop { .. }) => Schedule::of(&call) != Schedule::Teams,
        routine => matches!(
            routine,
            Some(Routine::Parallel | Routine::Query(_) | Routine::Barrier | Routine::Reduce)
        ),
    };
    let mut calls =
        module.definitions().filter(|&id| device.is_user(module, id)).flat_map(|id| module.calls(id));
    !device.kernels().is_empty()
        && (device.kernels().iter().any(|kernel| kernel.mode == Mode::Generic) || calls.any(is_foldable))
}

impl Rewriter for Specialize {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        if has_work(module) {
            let edges = module.functions().flat_map(|function| Entries::of(module).from(function));
            solver.seed::<Behaviour>(Device::of(module).kernels().iter().map(|kernel| kernel.function));
            solver.seed::<Behaviour>(module.definitions().filter(|&id| growth::is_pinned(&module[id])));
            solver.seed::<Behaviour>(edges.filter(|edge| edge.argument.is_some()).map(|edge| edge.target));
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        if !has_work(module) {
            return;
        }
        let mut conversions = Vec::new();
        for outcome in spmd::plan(solution) {
            match outcome {
                Outcome::Ready(conversion) => conversions.push(*conversion),
                Outcome::Unshaped(steps) => plan.edits.extend(steps.into_iter().map(Edit::from)),
                Outcome::Failed(..) => {}
            }
        }
        if !plan.edits.is_empty() {
            return;
        }
        let converted: FxHashSet<_> =
            conversions.iter().flat_map(|it| &it.kernels).map(|it| it.function).collect();
        let versions = Versions::find(solution, |kernel| converted.contains(&kernel));
        if let Some(pins) = growth::pins(module, versions.optional_copies(solution)) {
            return plan.edits.push(pins);
        }
        match versions.separate() {
            Some(copies) => plan.edits.push(Edit::Rewrite(copies)),
            None => rewrite(solution, &versions, &conversions, plan),
        }
    }
}

/// A body that no longer asks the runtime is right only with its callers' rewrites, and the reverse. So the
/// functions that contexts connect make one edit.
fn rewrite(solution: &Solution<'_>, versions: &Versions, conversions: &[Conversion], plan: &mut Plan) {
    let module = solution.program();
    let mut classes = Classes::new(module.functions().len());
    for &(_, edge, _) in versions.edges.iter().filter(|edge| versions.all[edge.2].1.is_some()) {
        classes.merge(edge.site.function.index(), edge.target.index());
    }
    let (mut codes, mut with_barriers) = (BTreeMap::new(), Vec::new());
    for conversion in conversions {
        let code = codes
            .entry(classes.of(conversion.kernels[0].function.index()))
            .or_insert_with(|| Code::new(module));
        conversion.write(module, code, plan);
        with_barriers.extend(conversion.functions());
    }
    for &version in versions.all.iter().filter(|version| version.1.is_some()) {
        let code = codes.entry(classes.of(version.0.index())).or_insert_with(|| Code::new(module));
        let mut folder = Folder { solution, code, remarks: &mut plan.remarks, has_barrier: false };
        for call in module.calls(version.0) {
            if let Some(context) = context_at(module, version, call.site.inst) {
                folder.fold(&call, context);
            }
        }
        with_barriers.extend(folder.has_barrier.then_some(version.0));
    }
    // Each function above a new barrier must be convergent, also those that only now call it.
    let starters =
        versions.edges.iter().filter(|edge| edge.1.argument.is_some() && versions.all[edge.2].1.is_some());
    with_barriers.extend(starters.map(|edge| edge.1.site.function));
    let rewrites: Vec<_> =
        codes.into_values().map(|code| code.rewrite).filter(|it| !it.steps.is_empty()).collect();
    if !rewrites.is_empty() {
        weaken(module, with_barriers, Gain::Barriers, plan);
        clear_nesting(solution, plan);
        plan.edits.extend(rewrites.into_iter().map(Edit::Rewrite));
    }
}
