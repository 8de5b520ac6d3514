//! `willreturn`: every call comes back, by returning or unwinding, or has undefined behaviour.
//!
//! That holds of a function whose loops all end and whose calls all come back. A call within its own component
//! of the call graph proves nothing, as recursion would justify itself. A `mustprogress` function that only
//! reads memory has no way to make progress but to come back, so it may loop and recurse. Its callees must
//! still come back, as the attribute does not bind them.

use super::loops::endless_loop;
use super::{MemoryEffects, NoUnwind, stated};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// Every call of the function comes back.
pub struct WillReturn;

impl Attribute for WillReturn {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "willreturn";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<MemoryEffects>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::WILLRETURN)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, body) = (cx.program(), &cx.program()[function].body);
        let must_end = module[function].has(Flags::MUSTPROGRESS)
            && !cx.get::<MemoryEffects>(function).anywhere().contains(ModRef::WRITE);
        let (live, components) = (cx.peek::<Liveness>(function), module.call_graph().components());
        for (id, inst) in live.insts(body) {
            let (site, call) = (function.at(id), module.call(function.at(id)));
            let may_hang = matches!(
                inst.op,
                Op::Unknown
                    | Op::Store(Access { volatile: true, .. })
                    | Op::Atomic(Access { volatile: true, .. })
            );
            // A second return closes a loop that the control-flow graph does not show.
            if may_hang || call.is_some_and(|call| call.is_volatile() || call.has(Flags::RETURNS_TWICE)) {
                return cx.give_up("may never get past an instruction", site);
            }
            let Some(call) = call.filter(|call| !call.has(Flags::WILLRETURN)) else { continue };
            match call.callee() {
                None => return cx.give_up("calls unknown code", site),
                Some(callee)
                    if !must_end && components.of(callee.index()) == components.of(function.index()) =>
                {
                    return cx.give_up("may recurse", site);
                }
                Some(callee) => cx.inherit(callee, "calls", site),
            }
            if cx.is_worst() {
                return false;
            }
        }
        must_end
            || endless_loop(body, &live)
                .is_none_or(|branch| cx.give_up("has a loop that may not end", function.at(branch)))
    }
}

impl Fact for WillReturn {
    const ABOUT: &'static str = "every call of the function comes back";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::WILLRETURN);
    }
}

/// Whether a call is sure to return normally. The caller must read [`WillReturn`] and [`NoUnwind`].
#[inline]
pub fn always_returns<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> bool {
    (call.has(Flags::WILLRETURN) || call.callee().is_some_and(|callee| facts.get::<WillReturn>(callee)))
        && (call.has(Flags::NOUNWIND) || call.callee().is_some_and(|callee| facts.get::<NoUnwind>(callee)))
        && !call.is_volatile()
}
