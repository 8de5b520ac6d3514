//! What is said of each copy of a kernel parameter, whether it goes or stays.

use crate::copies::{Refusal, RemoveCopies, candidates, examine};
use crate::passing::{PassByReference, call_obstacle, callee_obstacle, costly_parameters, forwarding_calls};
use crate::trail::Obstacle;
use crate::unwritten::{MarkParameters, reason_for_copy, unmarked};
use optimist_ir::*;
use std::cell::LazyCell;

/// The reason for a copy that a newer target would not need.
pub const NEEDS_ADDRESS: &str = "has its address taken, which in place needs sm_70 and PTX 7.7";

/// The most calls that are listed on the way down to an obstacle.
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

fn missed(module: &Module, id: &'static str, at: Position, what: &str, obstacle: &Obstacle) -> Remark {
    let &Obstacle { site, reason, ref calls } = obstacle;
    let callee = module.call(site).and_then(|call| call.function).filter(|callee| callee.intrinsic.is_none());
    let callee = callee.map_or_else(String::new, |callee| format!(" (@{})", callee.name));
    let message = format!("{what}: in @{}, it {reason}{callee}.", module[site.function].name);
    let way = calls.iter().take(NOTES).map(|&call| (call, "this call can reach it".to_owned()));
    let notes = way.chain([(site, format!("it {reason}"))]).collect();
    Remark { notes, ..Remark::new(RemarkKind::Missed, id, at, message) }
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
            if let Some(obstacle) = reason_for_copy(solution, argument) {
                let what = format!("Each thread copies {} to local memory", parameter(module, argument));
                plan.remarks.push(missed(module, "NVPTX120", argument.position(), &what, &obstacle));
            }
        }
        for slot in candidates(module, function) {
            if let Err(Refusal::Needed(obstacle)) = examine(&mut solution, slot) {
                let what = format!("A {} stays", local_copy(module, slot));
                plan.remarks.push(missed(module, "NVPTX121", slot.position(), &what, &obstacle));
            }
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for argument in costly_parameters(solution) {
            let in_callee = LazyCell::new(|| callee_obstacle(solution, argument));
            for (call, source) in forwarding_calls(solution, argument) {
                let obstacle = call_obstacle(solution, argument, call, source).or_else(|| in_callee.clone());
                let obstacle = obstacle
                    .unwrap_or(Obstacle::new(call, "is passed to a recursive function with other callers"));
                let what = format!("A kernel parameter is copied to {}", parameter(module, argument));
                plan.remarks.push(missed(module, "NVPTX122", call.position(), &what, &obstacle));
            }
        }
    }
}
