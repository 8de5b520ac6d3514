//! The ways in which a function can be left, whatever its arguments.
//!
//! The best state is "never". That is sound around a cycle: an exit takes finitely many steps, so if one
//! can happen, a derivation of it exists that does not rest on itself.

use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;
use smallvec::{SmallVec, smallvec};

type Ways = Bits<3>;

/// Whether a function may return, and whether it may unwind.
pub struct Exits;

impl Exits {
    /// It may return.
    pub const RETURNS: u64 = 1;
    /// It may unwind.
    pub const UNWINDS: u64 = 2;
}

#[inline]
fn allowed(has: impl Fn(Flags) -> bool) -> u64 {
    u64::from(!has(Flags::NORETURN)) * Exits::RETURNS + u64::from(!has(Flags::NOUNWIND)) * Exits::UNWINDS
}

/// The ways in which the call at `site` may end.
#[inline(always)]
pub(super) fn may_leave<'m>(facts: &mut impl Facts<'m, Module>, site: Site) -> Ways {
    ends(facts.program(), site, |callee| facts.get::<Exits>(callee))
}

/// The same, given the ways in which a callee may end.
#[inline(always)]
fn ends(module: &Module, site: Site, of: impl FnOnce(FunctionId) -> Ways) -> Ways {
    let Some(call) = module.call(site) else { return Ways::worst() };
    if call.has(Flags::WILLRETURN)
        && call.has(Flags::NOUNWIND)
        && !call.has(Flags::NORETURN)
        && matches!(module[site].op, Op::Call)
    {
        return Ways::new(Exits::RETURNS);
    }
    let found = call.callee().map_or(Ways::worst(), of);
    let ways = found.bits() & allowed(|flag| call.has(flag));
    // Funclets also catch hardware faults, which `nounwind` does not rule out.
    let body = &module[site.function].body;
    let is_funclet =
        |pad| body.block(pad).map(|inst| body[inst].op).find(|&op| op != Op::Phi) == Some(Op::Unknown);
    let catches_faults = body.unknown().next().is_some()
        && matches!(module[site].op, Op::Invoke)
        && body.successors(module[site].block).any(is_funclet);
    Ways::new(ways | if catches_faults { Exits::UNWINDS } else { 0 })
}

/// Searches a function for its exits, and tells `found` of the first of each way. `of` gives a callee's ways.
/// Returns the ways that the function is allowed and does not have.
#[inline]
fn search<C>(
    module: &Module,
    function: FunctionId,
    context: &mut C,
    of: impl Fn(&mut C, FunctionId) -> Ways,
    found: impl Fn(&mut C, u64, &'static str, Site),
) -> u64 {
    let (body, mut unseen) = (&module[function].body, allowed(|flag| module[function].has(flag)));
    let mut entered: SmallVec<[bool; 64]> = smallvec![false; body.blocks().len()];
    let mut blocks: SmallVec<[BlockId; 16]> = smallvec![BlockId::ENTRY];
    'blocks: while let Some(block) = blocks.pop().filter(|_| unseen != 0) {
        // Whether the terminator goes on normally, and whether to a landing pad.
        let mut onward = Ways::worst();
        for inst in body.block(block) {
            let (op, site) = (body[inst].op, function.at(inst));
            let (ways, reason) = match op {
                Op::Return => (Exits::RETURNS, "returns"),
                Op::Call | Op::Invoke => {
                    onward = ends(module, site, |callee| of(context, callee));
                    (
                        if op == Op::Call { onward.bits() & Exits::UNWINDS } else { 0 },
                        "makes a call that may unwind",
                    )
                }
                op if crate::function::lets_exceptions_out(op) => {
                    (Exits::UNWINDS, "may let an exception out")
                }
                _ => continue,
            };
            found(context, ways & unseen, reason, site);
            unseen &= !ways;
            if op == Op::Call && !std::mem::replace(&mut onward, Ways::worst()).any(Exits::RETURNS) {
                continue 'blocks;
            }
        }
        for (place, next) in body.successors(block).enumerate() {
            let is_taken = onward.any(if place == 0 { Exits::RETURNS } else { Exits::UNWINDS });
            if is_taken && !std::mem::replace(&mut entered[next.index()], true) {
                blocks.push(next);
            }
        }
    }
    unseen
}

impl Attribute for Exits {
    type Program = Module;
    type Key = FunctionId;
    type State = Ways;
    const NAME: &'static str = "exits";

    fn known(module: &Module, function: FunctionId) -> Option<Ways> {
        let stated = |function: FunctionId| Ways::new(allowed(|flag| module[function].has(flag)));
        // A function that cannot unwind usually has a way to its return that needs nothing of any other body.
        let surely = |_: &mut (), callee: FunctionId| {
            if module[callee].is_exact() { Ways::best() } else { stated(callee) }
        };
        let has_all = || {
            module[function].has(Flags::NOUNWIND)
                && search(module, function, &mut (), surely, |_, _, _, _| {}) == 0
        };
        (!module[function].is_exact() || has_all()).then(|| stated(function))
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Ways {
        let found = |cx: &mut Cx<'_, Self>, ways, reason, site| cx.lower(&Ways::new(ways), reason, site);
        search(cx.program(), function, cx, Cx::get::<Exits>, found);
        Ways::best()
    }
}

impl Fact for Exits {
    const ABOUT: &'static str = "whether the function may return or unwind, whatever its arguments";

    fn show(_: &dyn Names, _: FunctionId, ways: &Ways) -> Json {
        ["never", "by returning", "by unwinding", "either way"][ways.bits() as usize].into()
    }
}
