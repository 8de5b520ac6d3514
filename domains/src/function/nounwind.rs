//! `nounwind`. An exception leaves by a call, or from a landing pad; an invoke only leads to one.
//!
//! If no invoke unwinds either, no landing pad is entered, and what they do is of no account.

use super::{inherit_from_targets, stated};
use crate::values::{Live, Liveness};
use fixedbitset::FixedBitSet;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function never unwinds.
pub struct NoUnwind;

/// Holds the function to unwinding nowhere in the code that it reaches without an exception.
fn never_enters_a_pad(cx: &mut Cx<'_, NoUnwind>, function: FunctionId, live: &Live) -> bool {
    let (module, body) = (cx.program(), &cx.program()[function].body);
    let (mut pending, mut seen) = (vec![BlockId::ENTRY], FixedBitSet::with_capacity(body.blocks().len()));
    while let Some(block) = pending.pop() {
        for site in body.block(block).filter(|&inst| live.contains(inst)).map(|inst| function.at(inst)) {
            if lets_exceptions_out(module[site].op) {
                return cx.give_up("may let an exception out", site);
            }
            if let Some(call) = module.call(site).filter(|call| !call.has(Flags::NOUNWIND)) {
                inherit_from_targets(cx, live, &call);
                if cx.is_worst() {
                    return false;
                }
            }
        }
        let count = if body[body.terminator(block)].op == Op::Invoke { 1 } else { usize::MAX };
        let normal = body.successors(block).take(count);
        pending.extend(normal.filter(|&next| live.has_edge(block, next) && !seen.put(next.index())));
    }
    true
}

impl Attribute for NoUnwind {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "nounwind";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::NOUNWIND)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        for (id, inst) in live.insts(&module[function].body) {
            if lets_exceptions_out(inst.op) {
                return never_enters_a_pad(cx, function, &live);
            }
            if let Some(call) =
                module.call(function.at(id)).filter(|call| inst.op == Op::Call && !call.has(Flags::NOUNWIND))
            {
                inherit_from_targets(cx, &live, &call);
                if cx.is_worst() {
                    break;
                }
            }
        }
        true
    }
}

impl Fact for NoUnwind {
    const ABOUT: &'static str = "the function never unwinds";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::NOUNWIND);
    }
}

/// Whether reaching `op` means that an exception may leave, or that the search for a handler went further up.
pub fn lets_exceptions_out(op: Op) -> bool {
    matches!(op, Op::Resume | Op::LandingPad { catches_all: false } | Op::Unknown)
}
