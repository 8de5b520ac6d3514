//! `nounwind`. An exception leaves by a call, or from a landing pad; an invoke only leads to one.

use super::{inherit_from_targets, stated};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function never unwinds.
pub struct NoUnwind;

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
        let (module, live) = (cx.program(), cx.get::<Liveness>(function));
        for (id, inst) in live.insts(&module[function].body) {
            if lets_exceptions_out(inst.op) {
                return cx.give_up("may let an exception out", function.at(id));
            }
            if let Some(call) =
                module.call(function.at(id)).filter(|call| inst.op == Op::Call && !call.has(Flags::NOUNWIND))
            {
                inherit_from_targets(cx, &live, &call);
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
