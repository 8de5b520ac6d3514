//! Limits the code that copies of the user's functions add.
//!
//! A stage that would exceed the budget first *pins* functions, with an attribute that later stages and the link
//! see too. A pinned function has one version for all its callers, which asks the runtime what it needs.

use optimist_ir::*;

const PINNED: &str = "optimist-no-copies";
/// A stage's copies may add this fraction of the user's instructions.
const FRACTION: usize = 4;
/// They may add this many instructions to any module.
const LEAST_BUDGET: usize = 1000;
/// Up to this size a function is likely to be inlined even under `-Os`, and a copy then costs nothing.
const TINY: usize = 16;

pub(crate) fn is_pinned(function: &Function) -> bool {
    function.signature.function().string(PINNED).is_some()
}

/// The edit that pins the functions that cost most, if `copies` would add too much. It names a function once for
/// each copy, and none that is pinned.
pub(crate) fn pins(module: &Module, mut copies: Vec<FunctionId>) -> Option<Edit> {
    let device = crate::device::Device::of(module);
    let size = |function: FunctionId| module[function].body.len();
    let own: usize = module.definitions().filter(|&id| device.is_user(module, id)).map(size).sum();
    let mut budget = LEAST_BUDGET.max(own / FRACTION);
    copies.sort_unstable();
    let mut costs: Vec<_> =
        copies.chunk_by(|a, b| a == b).map(|same| (same.len() * size(same[0]), same[0])).collect();
    costs.sort_unstable();
    let mut is_affordable = |cost: usize, function: FunctionId| {
        let must_be_small = module[function].has(Flags::SMALL) && size(function) > TINY;
        !must_be_small && budget.checked_sub(cost).inspect(|&left| budget = left).is_some()
    };
    let pin = |function| Step::Annotate(Target::Function(function), Annotation::String(PINNED, "".into()));
    let steps: Vec<_> =
        costs.into_iter().filter(|&(cost, it)| !is_affordable(cost, it)).map(|it| pin(it.1)).collect();
    (!steps.is_empty()).then_some(Edit::Rewrite(Rewrite { steps }))
}
