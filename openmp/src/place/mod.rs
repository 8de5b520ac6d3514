//! Puts each globalized variable in the cheapest right place: the stack, else shared memory, else where it is.

pub(crate) mod allocation;
pub(crate) mod budget;
mod homes;

pub use homes::{HeapToShared, HeapToStack};

use crate::device::Device;
use crate::entries::Entries;
use crate::facts::{Obstacle, ReachedBy, Roles, subject};
use crate::runtime::Routine;
use crate::stale::{Gain, weaken};
use allocation::{Allocation, drop_tails, shared_remark, stack_remark};
use budget::Budget;
use optimist_framework::{Attribute, Key};
use optimist_ir::*;
use rustc_hash::FxHashSet;

pub(crate) struct Place;

/// The allocations in the user's code, function by function.
fn sites(module: &Module) -> impl Iterator<Item = Site> {
    let device = Device::of(module);
    let allocator =
        module.functions().find(|&id| device.row(id).is_some_and(|row| row.routine == Routine::Alloc));
    let callers = allocator.into_iter().flat_map(|allocator| module.call_graph().callers(allocator));
    callers.map(|caller| caller.site).filter(move |site| device.is_user(module, site.function))
}

impl Rewriter for Place {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<HeapToStack>(sites(module));
        solver.seed::<HeapToShared>(sites(module));
        solver.seed::<ReachedBy>(sites(module).map(|site| site.function));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let (mut budget, mut moves) = (None, Vec::new());
        let (mut grown, mut with_globals) = (FxHashSet::default(), Vec::new());
        for allocation in sites(module).filter_map(|site| Allocation::at(module, site)) {
            let (site, size, mut rewrite) =
                (allocation.site, allocation.size.unwrap_or(0), Rewrite::default());
            let is_dead = solution.get::<ReachedBy>(site.function).1.is_empty();
            let mut fits = || {
                budget.get_or_insert_with(|| Budget::new(module)).take(site.function, size, allocation.align)
            };
            if solution.get::<HeapToStack>(site) {
                if grown.insert(site.function) {
                    drop_tails(module, site.function, plan);
                }
                allocation.move_to_stack(size, &mut rewrite);
                plan.remarks.extend((!is_dead).then(|| stack_remark(site)));
            } else if is_dead {
                continue;
            } else if solution.get::<HeapToShared>(site) && fits() {
                with_globals.push(site.function);
                allocation.move_to_shared(size, &mut rewrite);
                plan.remarks.push(shared_remark(site, size));
            } else {
                plan.remarks.extend(missed(solution, site));
                continue;
            }
            moves.push(Edit::Rewrite(rewrite));
        }
        weaken(module, with_globals, Gain::Accesses, plan);
        plan.edits.append(&mut moves);
    }
}

/// The first reason that an attribute gave for a site, and the places that the solver's causes lead through.
fn cause<A: Attribute<Program = Module, Key = Site>>(
    solution: &Solution<'_>,
    site: Site,
) -> (&'static str, Vec<Site>) {
    let node = solution.registry().node::<A>(solution.program(), site);
    let reason = solution.causes(node).first().map_or("does not fit", |cause| cause.reason);
    (reason, solution.chain(node).filter_map(|(_, cause)| cause.place).collect())
}

/// The calls from a kernel down to `site`, and that kernel's name.
fn path_from_kernel<'m>(solution: &Solution<'m>, site: Site) -> (Vec<Site>, Option<&'m str>) {
    let module = solution.program();
    let (mut chain, mut seen) = (vec![site], FxHashSet::from_iter([site.function]));
    loop {
        let function = chain[chain.len() - 1].function;
        let kernel = Device::of(module).kernel(function);
        let is_reached =
            |caller: FunctionId| !(solution.get::<ReachedBy>(caller).1 - Roles::UNKNOWN).is_empty();
        let mut edges = Entries::of(module).to(function).iter();
        match edges.find(|edge| is_reached(edge.site.function) && seen.insert(edge.site.function)) {
            Some(edge) if kernel.is_none() => chain.push(edge.site),
            _ => return (chain.into_iter().rev().collect(), kernel.map(|kernel| kernel.name(module))),
        }
    }
}

fn missed(solution: &Solution<'_>, site: Site) -> Vec<Remark> {
    let module = solution.program();
    let (path, kernel) = path_from_kernel(solution, site);
    let place = kernel.map_or_else(|| site.function.label(module), |name| format!("kernel {name}"));
    let ((not_stack, uses), (not_shared, _)) =
        (cause::<HeapToStack>(solution, site), cause::<HeapToShared>(solution, site));
    let reason = format!("it {not_stack}, and as to shared memory, it {not_shared}");
    let advice = "Keep its address within its thread, or make it a small variable of the sequential code";
    let stays = Obstacle { chain: path.clone(), reason, advice };
    let opening = format!("A globalized variable in {place} stays with the runtime's slow allocator");
    let mut remarks = vec![stays.remark(module, RemarkKind::Missed, "OMP112", &opening)];
    if let Some(&user) = uses.last().filter(|_| not_stack.contains("address")) {
        let reason = format!("{} may keep its address", subject(module, user));
        let advice = "Pass the variable by value, or define the function in this module";
        let chain = path[..path.len() - 1].iter().copied().chain(uses).collect();
        let opening = format!("A globalized variable in {place} cannot move to the stack");
        remarks.push(Obstacle { chain, reason, advice }.remark(
            module,
            RemarkKind::Missed,
            "OMP113",
            &opening,
        ));
    }
    remarks
}
