//! What is said of each copy of a kernel parameter, whether it goes or stays.

use crate::copies::{Refusal, RemoveCopies, candidates, examine};
use crate::passing::{PassByReference, call_obstacle, callee_obstacle, forwarding_calls, parameters};
use crate::target::can_address_parameters;
use crate::trail::Obstacle;
use crate::unwritten::{MarkParameters, trail_of, unmarked};
use optimist_domains::pointer::ArgumentAccess;
use optimist_ir::*;

/// The reason for a copy that a newer target would not need.
pub const NEEDS_ADDRESS: &str = "has its address taken, which in place needs sm_70 and PTX 7.7";

/// The most calls that are listed on the way down to a write.
const NOTES: usize = 16;

fn parameter(module: &Module, argument: Argument) -> String {
    let bytes = module.port_attributes(argument.into()).pointee_size;
    format!("parameter {} of @{} ({bytes} bytes)", argument.index, module[argument.function].name)
}

fn local_copy(module: &Module, slot: Site) -> String {
    let bytes = if let Op::Alloca { size, .. } = module[slot].op { size } else { 0 };
    format!("local copy of a kernel parameter in @{} ({bytes} bytes)", module[slot.function].name)
}

pub fn read_in_place(module: &Module, argument: Argument) -> Remark {
    let message = format!("Nothing writes {}, so it is read in place.", parameter(module, argument));
    Remark::new(RemarkKind::Passed, "NVPTX110", argument.position(), message)
}

pub fn copy_removed(module: &Module, slot: Site, fill: InstId) -> Remark {
    let message = format!("Removed a {}.", local_copy(module, slot));
    Remark::new(RemarkKind::Passed, "NVPTX111", slot.function.at(fill).position(), message)
}

pub fn passed_by_reference(module: &Module, argument: Argument, call: Site) -> Remark {
    let message = format!("Passing {} by reference.", parameter(module, argument));
    Remark::new(RemarkKind::Passed, "NVPTX112", call.position(), message)
}

fn missed(solution: &Solution<'_>, id: &'static str, at: Position, what: &str, obstacle: Obstacle) -> Remark {
    let module = solution.program();
    let mut notes = vec![(obstacle.site, format!("it {}", obstacle.reason))];
    if let Some(parameter) = obstacle.via {
        notes.extend(way_to_write(solution, parameter));
    }
    let (site, reason) = &notes[notes.len() - 1];
    let callee =
        module.call(*site).and_then(|call| call.function).filter(|callee| callee.intrinsic.is_none());
    let callee = callee.map_or_else(String::new, |callee| format!(" (@{})", callee.name));
    let message = format!("{what}: in @{}, {reason}{callee}.", module[site.function].name);
    Remark { notes, ..Remark::new(RemarkKind::Missed, id, at, message) }
}

/// The calls from a parameter down to a write through it, as `core` found them.
fn way_to_write(solution: &Solution<'_>, parameter: Argument) -> impl Iterator<Item = (Site, String)> {
    let (module, registry) = (solution.program(), solution.registry());
    let first = registry.node::<ArgumentAccess>(module, parameter);
    // An access state falls at most twice, for a read and for a write.
    let writer = move |node| {
        let is_write = |site: Site| match module.call(site) {
            Some(call) if call.intrinsic() == Some(Intrinsic::Copy) => None,
            Some(_) => None,
            None => Some(!matches!(module[site].op, Op::Load(access) if !access.volatile)),
        };
        let causes = solution.causes(node);
        let certain = causes.iter().find(|cause| cause.place.and_then(is_write) == Some(true));
        certain.or(causes.iter().rfind(|cause| cause.place.and_then(is_write).is_none())).copied()
    };
    std::iter::successors(writer(first), move |cause| writer(cause.via.filter(|via| via.kind == first.kind)?))
        .filter_map(|cause| cause.place)
        .map(|site| {
            let is_passed = module.call(site).is_some_and(|call| call.intrinsic().is_none());
            (site, if is_passed { "it may be written by a call" } else { "it is written" }.to_owned())
        })
        .take(NOTES)
}

/// Names what forces each copy that is left.
pub struct ExplainCopies;

impl Rewriter for ExplainCopies {
    fn seed(&self, solver: &mut Solver<'_>) {
        MarkParameters.seed(solver);
        RemoveCopies.seed(solver);
        PassByReference.seed(solver);
    }

    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        for argument in unmarked(module, function) {
            let obstacle = match trail_of(&mut solution, argument) {
                Err(obstacle) => Some(obstacle),
                Ok(_) if can_address_parameters(&module[function]) != Some(false) => None,
                Ok(trail) => trail.indirect.map(|site| Obstacle::new(site, NEEDS_ADDRESS)),
            };
            let what = || format!("Each thread copies {} to local memory", parameter(module, argument));
            plan.remarks.extend(
                obstacle.map(|found| missed(solution, "NVPTX120", argument.position(), &what(), found)),
            );
        }
        for slot in candidates(module, function) {
            if let Err(Refusal::Needed(obstacle)) = examine(&mut solution, slot) {
                let what = format!("A {} stays", local_copy(module, slot));
                plan.remarks.push(missed(solution, "NVPTX121", slot.position(), &what, obstacle));
            }
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for argument in parameters(module) {
            let mut in_callee = None;
            for (call, source) in forwarding_calls(solution, argument) {
                let in_callee = *in_callee.get_or_insert_with(|| callee_obstacle(solution, argument, call));
                let obstacle = in_callee
                    .map(|found| {
                        if module[argument.function].is_exact() {
                            found
                        } else {
                            Obstacle { site: call, ..found }
                        }
                    })
                    .or_else(|| call_obstacle(solution, argument, call, source))
                    .unwrap_or(Obstacle::new(
                        call,
                        "goes to a function that other callers pass their own copies",
                    ));
                let what = format!("A kernel parameter is copied to {}", parameter(module, argument));
                plan.remarks.push(missed(solution, "NVPTX122", call.position(), &what, obstacle));
            }
        }
    }
}
