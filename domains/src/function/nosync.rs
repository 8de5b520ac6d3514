//! `nosync`. The LangRef names the ways to synchronize: atomics stronger than `monotonic`, volatile
//! accesses, and convergent calls. A call that touches no memory and is not convergent has none of them.

use super::{inherit_from_targets, stated};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function never synchronizes with another thread.
pub struct NoSync;

impl Attribute for NoSync {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "nosync";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::NOSYNC)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, live) = (cx.program(), cx.get::<Liveness>(function));
        for (id, inst) in live.insts(&module[function].body) {
            let site = function.at(id);
            match (inst.op, inst.op.access()) {
                (Op::Fence | Op::Unknown, _) => return cx.give_up("may synchronize", site),
                (_, Some((access, _))) if access.volatile || access.ordering == Ordering::Synchronizing => {
                    return cx.give_up("makes a volatile or ordered access", site);
                }
                _ => {}
            }
            let Some(call) = module.call(site) else { continue };
            if call.is_volatile() {
                return cx.give_up("makes a volatile access", site);
            }
            let is_plain_copy = matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill));
            let is_pure = call.memory() == Memory::NONE && !call.has(Flags::CONVERGENT);
            if !is_plain_copy && !is_pure && !call.has(Flags::NOSYNC) {
                inherit_from_targets(cx, &live, &call);
            }
            if cx.is_worst() {
                break;
            }
        }
        true
    }
}

impl Fact for NoSync {
    const ABOUT: &'static str = "the function never synchronizes with another thread";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::NOSYNC);
    }
}
