//! `nofree`. Only a call can free memory, and freeing counts as a write.

use super::{inherit_from_targets, stated};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// The function frees no memory.
pub struct NoFree;

impl Attribute for NoFree {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "nofree";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::NOFREE)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        if let Some(inst) = module[function].body.unknown().find(|&inst| live.contains(inst)) {
            return cx.give_up("has an instruction that is not modelled", function.at(inst));
        }
        for call in live.calls(module, function).filter(is_allowed_to_free) {
            inherit_from_targets(cx, &live, &call);
            if cx.is_worst() {
                break;
            }
        }
        true
    }
}

impl Fact for NoFree {
    const ABOUT: &'static str = "the function frees no memory";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::NOFREE);
    }
}

fn is_allowed_to_free(call: &Call<'_>) -> bool {
    !call.has(Flags::NOFREE) && call.memory().anywhere().contains(ModRef::WRITE)
}

/// Whether a call may free memory. The caller must read [`NoFree`].
#[inline]
pub fn may_free<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> bool {
    is_allowed_to_free(call) && !call.callee().is_some_and(|callee| facts.get::<NoFree>(callee))
}
