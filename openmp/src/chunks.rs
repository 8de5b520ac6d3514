//! Shows LLVM that a chunk of size one is one iteration.
//!
//! clang nests two loops for `schedule(static, 1)`, its default on a GPU:
//!
//! ```text
//! while (upper = min(upper, last), lower <= upper) {
//!     for (i = lower; i <= upper; i++) body;
//!     lower += stride, upper += stride;
//! }
//! ```
//!
//! Both bounds start equal, and no store lifts `upper` above `lower`. So the inner test also implies that `i` is
//! `lower`. Saying so lets LLVM remove that loop.

use crate::code::Code;
use optimist_ir::*;

/// The stack slots that one call of `__kmpc_for_static_init_*` fills.
struct Slots<'m> {
    module: &'m Module,
    init: Site,
    body: &'m Body,
}

impl Slots<'_> {
    /// The slot that an argument points to, and the stores to it that may follow the call. It has no other use
    /// than to be loaded.
    fn slot(&self, argument: Value) -> Option<(Value, Vec<InstId>)> {
        let (body, mut stores) = (self.body, Vec::new());
        argument.inst().filter(|&slot| matches!(body[slot].op, Op::Alloca { .. }))?;
        for &user in body.users(argument).iter().filter(|&&user| user != self.init.inst) {
            match body[user].op {
                Op::Load(_) => {}
                Op::Store(_) if body.operands(user)[0] != argument => {
                    stores.extend((!body.dominates(user, self.init.inst)).then_some(user));
                }
                _ => {
                    _ = self
                        .module
                        .call(self.init.function.at(user))?
                        .intrinsic()
                        .filter(|&it| it == Intrinsic::Lifetime)?
                }
            }
        }
        Some((argument, stores))
    }

    /// The load of `slot` that a value is, if that follows the call.
    fn load(&self, value: Value, slot: Value) -> Option<InstId> {
        let is_load =
            |&inst: &InstId| matches!(self.body[inst].op, Op::Load(_)) && self.body.operands(inst) == [slot];
        value.inst().filter(is_load).filter(|&inst| self.body.dominates(self.init.inst, inst))
    }

    /// The operands of a value that is the result of `op`, with no signed overflow if it is a sum.
    fn operands(&self, value: Value, op: Op) -> Option<&[Value]> {
        let inst = value.inst().filter(|&inst| self.body[inst].op == op)?;
        let is_exact =
            op != Op::Binary(BinaryOp::Add) || self.body[inst].flags.contains(InstFlags::NO_SIGNED_WRAP);
        is_exact.then(|| self.body.operands(inst))
    }

    fn is_beside(&self, store: InstId, value: Value, slot: Value) -> bool {
        self.load(value, slot).is_some_and(|load| self.body[load].block == self.body[store].block)
    }

    /// Whether a store adds the stride to its slot.
    fn advances(&self, store: InstId, stride: Value) -> bool {
        let &[value, slot] = self.body.operands(store) else { return false };
        self.operands(value, Op::Binary(BinaryOp::Add))
            .is_some_and(|sum| self.is_beside(store, sum[0], slot) && self.load(sum[1], stride).is_some())
    }

    /// Whether a store leaves its slot no larger.
    fn clamps(&self, store: InstId) -> bool {
        let &[value, slot] = self.body.operands(store) else { return false };
        let Some(&[test, limit, old]) = self.operands(value, Op::Select) else { return false };
        self.operands(test, Op::Compare(Predicate::Sgt)).is_some_and(|test| {
            self.is_beside(store, test[0], slot) && test[1] == limit && self.is_beside(store, old, slot)
        })
    }

    /// Each test `i <= upper` of a counter that starts at `lower` and rises, with that counter and its start.
    fn tests(&self, arguments: &[Value]) -> Option<Vec<(InstId, Value, InstId)>> {
        let body = self.body;
        let [(lower, lowers), (upper, uppers), (stride, strides)] =
            [self.slot(arguments[4])?, self.slot(arguments[5])?, self.slot(arguments[6])?];
        let (&[step], &[clamp, other_step], []) = (&lowers[..], &uppers[..], &strides[..]) else {
            return None;
        };
        let latch = body[step].block;
        let header = body.successors(latch).next().filter(|_| body.successors(latch).len() == 1)?;
        let is_plain = lower != upper
            && !body.cfg().on_cycle(body[self.init.inst].block)
            && body[other_step].block == latch
            && body[clamp].block != latch
            && self.advances(step, stride)
            && self.advances(other_step, stride)
            && self.clamps(clamp);
        let test_of = |test: InstId| {
            let &[counter, bound] = self.operands(Value::Inst(test), Op::Compare(Predicate::Sle))? else {
                return None;
            };
            let &[first, next] = self.operands(counter, Op::Phi)? else { return None };
            let (start, next) = self
                .load(first, lower)
                .zip(Some(next))
                .or_else(|| self.load(next, lower).zip(Some(first)))?;
            let rise = self.operands(next, Op::Binary(BinaryOp::Add))?;
            // The way from the latch to the counter leads through its start, so `lower` has not moved since.
            let is_fresh = body.dominators().dominates(header, body[start].block)
                && body.dominates(start, counter.inst()?);
            let is_counted = rise[0] == counter && rise[1].signed() == Some(1) && body[test].block != latch;
            (is_fresh && is_counted && self.is_beside(test, bound, upper)).then_some((test, counter, start))
        };
        let loads = body.users(upper).iter().filter(|_| is_plain);
        Some(
            loads.flat_map(|&load| body.users(Value::Inst(load))).filter_map(|&test| test_of(test)).collect(),
        )
    }
}

/// Sharpens the inner tests of the loop that `call` starts with a signed counter and chunks of size one.
pub(crate) fn sharpen(code: &mut Code, module: &Module, call: &Call<'_>) {
    let function = call.site.function;
    let slots = Slots { module, init: call.site, body: &module[function].body };
    for (test, counter, start) in slots.tests(call.arguments()).into_iter().flatten() {
        let &[branch] = slots.body.users(Value::Inst(test)) else { continue };
        if slots.body[branch].op == Op::Branch {
            let (at, counter) = (function.at(branch).into(), Operand::Existing(function, counter));
            let is_first = code.insert(at, New::Compare(Predicate::Eq, counter, function.at(start).into()));
            let both = code.insert(at, New::Binary(BinaryOp::And, function.at(test).into(), is_first));
            code.build(Build::ReplaceIn(function.at(branch), Value::Inst(test), both));
        }
    }
}
