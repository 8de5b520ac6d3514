//! `nosync`. The LangRef names the ways to synchronize: atomics stronger than `monotonic`, volatile
//! accesses, and convergent calls. A call that writes no memory and is not convergent has none of them, as
//! LLVM counts the first two as writes.

use super::{inherit_from_targets, stated};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Facts};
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
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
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
            if is_allowed_to_synchronize(&call) {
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

fn is_allowed_to_synchronize(call: &Call<'_>) -> bool {
    let is_copy = matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill));
    let is_pure = !call.memory().anywhere().contains(ModRef::WRITE) && !call.has(Flags::CONVERGENT);
    !call.has(Flags::NOSYNC) && !is_copy && !is_pure
}

/// Whether a call may synchronize with another thread. The caller must read [`NoSync`].
#[inline]
pub fn may_synchronize<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> bool {
    call.is_volatile()
        || is_allowed_to_synchronize(call) && !call.callee().is_some_and(|callee| facts.get::<NoSync>(callee))
}
