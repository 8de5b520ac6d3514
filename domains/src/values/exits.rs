//! The ways in which a function can be left, whatever its arguments.
//!
//! The best state is "never". That is sound around a cycle: an exit takes finitely many steps, so if one
//! can happen, a derivation of it exists that does not rest on itself.

use fixedbitset::FixedBitSet;
use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;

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
    let module = facts.program();
    let Some(call) = module.call(site) else { return Ways::worst() };
    if call.has(Flags::WILLRETURN)
        && call.has(Flags::NOUNWIND)
        && !call.has(Flags::NORETURN)
        && matches!(module[site].op, Op::Call)
    {
        return Ways::new(Exits::RETURNS);
    }
    let found = call.callee().map_or(Ways::worst(), |callee| facts.get::<Exits>(callee));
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

impl Attribute for Exits {
    type Program = Module;
    type Key = FunctionId;
    type State = Ways;
    const NAME: &'static str = "exits";

    fn known(module: &Module, function: FunctionId) -> Option<Ways> {
        (!module[function].is_exact()).then(|| Ways::new(allowed(|flag| module[function].has(flag))))
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Ways {
        let (module, body) = (cx.program(), &cx.program()[function].body);
        let mut unseen = allowed(|flag| module[function].has(flag));
        let (mut entered, mut blocks) =
            (FixedBitSet::with_capacity(body.blocks().len()), vec![BlockId::ENTRY]);
        while let Some(block) = blocks.pop().filter(|_| unseen != 0) {
            // Of the last instruction looked at: whether it goes on normally, and whether to a landing pad.
            let mut onward = Ways::worst();
            for inst in body.block(block) {
                let (op, site) = (body[inst].op, function.at(inst));
                onward = if op.is_call() { may_leave(cx, site) } else { Ways::worst() };
                let (ways, reason) = match op {
                    Op::Return => (Exits::RETURNS, "returns"),
                    Op::Call => (onward.bits() & Exits::UNWINDS, "makes a call that may unwind"),
                    op if crate::function::lets_exceptions_out(op) => {
                        (Exits::UNWINDS, "may let an exception out")
                    }
                    _ => continue,
                };
                cx.lower(&Ways::new(ways & unseen), reason, site);
                unseen &= !ways;
                if !onward.any(Exits::RETURNS) {
                    onward = Ways::best();
                    break;
                }
            }
            let next = body.successors(block).enumerate();
            let next = next
                .filter(|&(place, _)| onward.any(if place == 0 { Exits::RETURNS } else { Exits::UNWINDS }));
            blocks.extend(next.map(|(_, next)| next).filter(|next| !entered.put(next.index())));
        }
        Ways::best()
    }
}

impl Fact for Exits {
    const ABOUT: &'static str = "whether the function may return or unwind, whatever its arguments";

    fn show(_: &dyn Names, _: FunctionId, ways: &Ways) -> Json {
        ["never", "by returning", "by unwinding", "either way"][ways.bits() as usize].into()
    }
}
