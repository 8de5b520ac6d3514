//! Uses of an address that come out the same wherever the object lies.
//!
//! Those are the order of two pointers into one object, and their distance. Neither lets the address out.

use super::{Obstacle, Outcome, Walk};
use optimist_domains::pointer::{Pointers, Root};
use optimist_framework::Facts;
use optimist_ir::*;
use rustc_hash::FxHashSet;

/// The integers of which an instruction gives one, give or take a constant.
fn passed_through(body: &Body, inst: InstId) -> Option<&[Value]> {
    match (body[inst].op, body.operands(inst)) {
        (Op::Binary(BinaryOp::Add), operands @ [_, Value::Int { .. }]) => Some(&operands[..1]),
        (Op::Phi, operands) => Some(operands),
        (Op::Select, operands) => Some(&operands[1..]),
        _ => None,
    }
}

impl<'m, F: Facts<'m, Module>> Walk<'_, 'm, F> {
    /// Requires two pointers at `site` to be into one object. Of two arguments, each call that the walk comes
    /// in by must show that.
    pub(super) fn require_same_object(&mut self, site: Site, pair: [Value; 2]) -> Outcome {
        let (body, pointers) =
            (&self.module[site.function].body, self.module.digest::<Pointers>(site.function));
        let is_once = |root| !matches!(root, Root::Inst(inst) if body.cfg().on_cycle(body[inst].block));
        match pair.map(|pointer| pointers.trace(self.module, pointer).root().filter(|&root| is_once(root))) {
            [Some(ours), Some(theirs)] if ours == theirs && ours != Root::Unknown => Ok(()),
            [Some(Root::Argument(ours)), Some(Root::Argument(theirs))]
                if site.function != self.quarry.function =>
            {
                self.require_of_callers(site, [ours, theirs])
            }
            _ => Err(Obstacle::new(site, "has its address compared with one that may lie elsewhere")),
        }
    }

    /// Allows an address to become an integer, if that is only used for distances within the object.
    pub(super) fn measure(&mut self, cast: Site) -> Outcome {
        let body = &self.module[cast.function].body;
        let lost = Err(Obstacle::new(cast, "has its address turned into an integer"));
        // This gathers all the addresses that are mixed with ours or taken from it, and checks each one's uses.
        let (mut pending, mut seen) = (vec![Value::Inst(cast.inst)], FxHashSet::default());
        while let Some(integer) = pending.pop() {
            self.spend(cast)?;
            let Some(inst) = integer.inst() else { return lost };
            if !seen.insert(inst) {
                continue;
            } else if matches!(body[inst].op, Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr)) {
                self.require_same_object(cast, [cast.inst, inst].map(|cast| body.operands(cast)[0]))?;
            } else if let Some(sources) = passed_through(body, inst) {
                pending.extend(sources);
            } else {
                return lost;
            }
            for &user in body.users(integer) {
                match body[user].op {
                    Op::Binary(BinaryOp::Sub) | Op::Compare(_) => pending.extend(body.operands(user)),
                    _ => pending.push(Value::Inst(user)),
                }
            }
        }
        Ok(())
    }
}
