//! What may end an object's life: a call that frees memory, or anything that lets another thread do so.
//!
//! Many functions do either only on their way to a panic or an exit. The code after a call of one runs only
//! if it took another way, and so finds every object as it was.

use crate::function::{NoFree, NoSync, may_free, may_synchronize};
use crate::values::{Live, Liveness};
use fixedbitset::FixedBitSet;
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// Whether a call may end an object, however it is left. The caller must read [`NoFree`] and [`NoSync`].
#[inline]
pub(super) fn may_end_objects<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> bool {
    may_free(facts, call) || may_synchronize(facts, call)
}

/// Whether an instruction may end an object and then finish without unwinding. The caller must also read
/// [`Spares`].
#[inline]
pub(super) fn may_end_objects_at<'m>(facts: &mut impl Facts<'m, Module>, site: Site) -> bool {
    let op = facts.program()[site].op;
    match facts.program().call(site) {
        Some(call) => {
            call.has(Flags::RETURNS_TWICE)
                || may_end_objects(facts, &call)
                    && !call.callee().is_some_and(|callee| facts.get::<Spares>(callee))
        }
        None => {
            matches!(op, Op::Fence | Op::Unknown)
                || op
                    .access()
                    .is_some_and(|(access, _)| access.volatile || access.ordering == Ordering::Synchronizing)
        }
    }
}

/// Whether `next` is where an `invoke` at `site` unwinds to, and the call may have ended an object by then.
#[inline]
pub(super) fn may_end_objects_unwinding<'m>(
    facts: &mut impl Facts<'m, Module>,
    site: Site,
    next: BlockId,
) -> bool {
    let (module, body) = (facts.program(), &facts.program()[site.function].body);
    body[site.inst].op == Op::Invoke
        && body.successors(body[site.inst].block).nth(1) == Some(next)
        && module.call(site).is_none_or(|call| may_end_objects(facts, &call))
}

/// Whether an edge may run or stays in the code. A dead edge of a `switch` or an `invoke` does, and LLVM may move
/// a load up along it.
#[inline]
pub(super) fn stays(body: &Body, live: &Live, from: BlockId, to: BlockId) -> bool {
    let last = body.terminator(from);
    live.has_edge(from, to) || live.contains(last) && matches!(body[last].op, Op::Switch | Op::Invoke)
}

/// A call of the function that returns has ended no object.
pub struct Spares;

impl Attribute for Spares {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "spares";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<NoFree>().alongside::<NoSync>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        (!module[function].is_exact()).then_some(false)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        if cx.get::<NoFree>(function) && cx.get::<NoSync>(function) {
            return true;
        }
        let (body, live) = (&cx.program()[function].body, cx.peek::<Liveness>(function));
        let mut pending: Vec<_> = live.returns(body).map(|inst| body[inst].block).collect();
        let mut seen = FixedBitSet::with_capacity(body.blocks().len());
        while let Some(block) = pending.pop() {
            if let Some(inst) =
                body.block(block).rev().find(|&inst| may_end_objects_at(cx, function.at(inst)))
            {
                return cx.give_up("may free memory or synchronize, and then return", function.at(inst));
            }
            for before in body.predecessors(block).filter(|&before| stays(body, &live, before, block)) {
                let site = function.at(body.terminator(before));
                if may_end_objects_unwinding(cx, site, block) {
                    return cx.give_up("may catch an exception after memory is freed, and then return", site);
                }
                pending.extend((!seen.put(before.index())).then_some(before));
            }
        }
        true
    }
}

impl Fact for Spares {
    const ABOUT: &'static str = "nothing on the way to a return frees memory or synchronizes";
}
