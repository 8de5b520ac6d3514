//! Takes the runtime's state out of kernels whose mode is final, and the barriers that it needed.
//!
//! The device runtime keeps a team's mode, level and size in shared memory. Thread 0 stores them between
//! barriers, and every runtime call loads them. A walk follows those cells through each kernel, and
//! so finds what each load gives and which code is dead. Stores that nothing needs then go, and so
//! do the barriers that no longer order anything. None of this depends on the runtime's layout.
//!
//! What holds in one kernel, or at one point of it, need not hold at another, so the result is a set of
//! [variants](Variant) of the functions on the way. Kernels share those that come out the same.

mod barriers;
mod calls;
mod frame;
mod known;
mod marks;
mod memory;
mod needs;
mod outcome;
mod survey;
mod walk;

use crate::device::is_launched;
pub(crate) use marks::UnmarkTeamBarriers;
use optimist_framework::lattice::Flat;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
pub use outcome::Outcome;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value as Json, json};
use std::sync::Arc;
use survey::Survey;

/// Any walk may evaluate this many instructions before it stops entering calls.
const LEAST_BUDGET: usize = 50_000;
/// All walks together may also evaluate this many for each instruction of the module.
const BUDGET_PER_INSTRUCTION: usize = 16;

/// All but the last round only [pin](crate::growth) functions. Each pin may make callers differ in new ways.
const ROUNDS: usize = 4;

/// Adds the stage. It must follow all that may change a kernel's mode.
pub(crate) fn stage(domain: Domain) -> Domain {
    let points =
        Points::EARLY_SIMPLIFICATION | Points::OPTIMIZER_LAST | Points::LINK_EARLY | Points::LINK_LAST;
    domain
        .stage(Stage::new("openmp-team-state").at(points).rounds(ROUNDS))
        .fact::<TeamState>()
        .rewrite(Specialize)
}

fn is_runtime(function: &Function) -> bool {
    crate::runtime::is_reserved(&function.name)
}

fn can_walk(function: &Function) -> bool {
    function.is_editable() && function.body.unknown().next().is_none()
}

struct Budget(usize);

impl Summary for Budget {
    fn scan(module: &Module) -> Self {
        let kernels = module.definitions().filter(|&function| is_launched(&module[function])).count();
        Budget(LEAST_BUDGET + BUDGET_PER_INSTRUCTION * module.instruction_count() / kernels.max(1))
    }
}

/// What a kernel needs of shared memory and of its aligned barriers.
pub struct TeamState;

impl Attribute for TeamState {
    type Program = Module;
    type Key = FunctionId;
    type State = Flat<Arc<Outcome>>;
    const NAME: &'static str = "team-state";

    fn update(kernel: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let module = cx.program();
        if !is_launched(&module[kernel]) || !module.call_graph().callers(kernel).is_empty() {
            return cx.give_up("does not run only as a kernel", None);
        }
        if !can_walk(&module[kernel]) {
            return cx.give_up(
                "has code that must stay as it is",
                module[kernel].body.unknown().next().map(|at| kernel.at(at)),
            );
        }
        if !module.summary::<Survey>().has_work {
            return cx.give_up("is in a module with no aligned barrier or internal shared memory", None);
        }
        Flat::Only(Arc::new(Outcome::of(module, kernel, module.summary::<Budget>().0)))
    }
}

impl Fact for TeamState {
    const ABOUT: &'static str =
        "the internal shared memory that a kernel must read, and the barriers that it needs";

    fn applies(module: &Module, function: FunctionId) -> bool {
        is_launched(&module[function])
    }

    fn show(names: &dyn Names, _: FunctionId, state: &Self::State) -> Json {
        let Flat::Only(outcome) = state else { return Json::Null };
        let read: Vec<_> = outcome.read.iter().map(|global| names.position(global.position())).collect();
        json!({ "reads": read, "barriers": outcome.barriers, "needless_barriers": outcome.removed_barriers.len() })
    }
}

fn kernels(module: &Module) -> impl Iterator<Item = FunctionId> {
    let is_ours = crate::device::Device::of(module).foreign.is_none();
    module.definitions().filter(move |&function| is_ours && is_launched(&module[function]))
}

struct Specialize;

impl Rewriter for Specialize {
    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<TeamState>(kernels(solver.program()));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let (mut variants, mut originals, mut outcomes) = (Variants::default(), Vec::new(), Vec::new());
        for kernel in kernels(module) {
            match solution.get::<TeamState>(kernel).only() {
                Some(outcome) => {
                    variants.add(&outcome);
                    originals.extend(&outcome.originals);
                    outcomes.push((kernel, outcome));
                }
                None => originals.push(kernel),
            }
        }
        let variants = variants.house(module, originals);
        let copies = variants.iter().filter(|it| it.1 == Home::Copy).map(|it| it.0.function);
        if let Some(pins) =
            crate::growth::pins(module, copies.filter(|&id| !is_runtime(&module[id])).collect())
        {
            return plan.edits.push(pins);
        }
        plan.is_last_round = true;
        outcomes.iter().for_each(|(kernel, outcome)| report(module, *kernel, outcome, plan));
        for id in module.definitions().filter(|&id| is_runtime(&module[id]) && module[id].is_editable()) {
            if module[id].has(Flags::NOINLINE) && module.summary::<Survey>().is_linked {
                marks::release(module, id, plan);
            }
        }
        if !variants.is_empty() {
            plan.edits.push(Edit::Specialize(variants));
        }
    }
}

fn report(module: &Module, kernel: FunctionId, outcome: &Outcome, plan: &mut Plan) {
    let (own, inner): (Vec<Site>, Vec<Site>) =
        outcome.removed_barriers.iter().partition(|site| !is_runtime(&module[site.function]));
    let mut seen = FxHashSet::default();
    for site in own.into_iter().filter(|&site| seen.insert(site)) {
        let message = format!("Removed a barrier that orders nothing in kernel {}.", module[kernel].name);
        plan.remarks.push(Remark::new(RemarkKind::Passed, "OMP190", site.position(), message));
    }
    if !inner.is_empty() {
        let message = format!("Removed {} of the runtime's barriers, which order nothing here.", inner.len());
        plan.remarks.push(Remark::new(RemarkKind::Passed, "OMP190", kernel.position(), message));
    }
}

/// The variants of all kernels, each once.
#[derive(Default)]
struct Variants {
    all: Vec<Variant>,
    numbers: FxHashMap<Variant, usize>,
}

impl Variants {
    fn add(&mut self, outcome: &Outcome) {
        let mut numbers = Vec::with_capacity(outcome.variants.len());
        for mut variant in outcome.variants.iter().cloned() {
            for (_, version) in &mut variant.calls {
                if let Version::Variant(number) = version {
                    *number = numbers[*number];
                }
            }
            numbers.push(*self.numbers.entry(variant).or_insert_with_key(|variant| {
                self.all.push(variant.clone());
                self.all.len() - 1
            }));
        }
    }

    /// Gives each function's body to its first variant, unless the original may still run.
    fn house(self, module: &Module, originals: Vec<FunctionId>) -> Vec<(Variant, Home)> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let survey = module.summary::<Survey>();
        let roots = originals.into_iter().chain(crate::entries::escaping_functions(module));
        let mut taken = survey::reached(&survey.names, roots);
        let house = |variant: Variant| {
            let function = &module[variant.function];
            let home = match taken.put(variant.function.index()) {
                _ if is_launched(function) => Home::InPlace,
                true => Home::Copy,
                false if is_runtime(function) => Home::Renamed,
                false => Home::InPlace,
            };
            (variant, home)
        };
        self.all.into_iter().map(house).collect()
    }
}
