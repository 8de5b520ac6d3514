//! Integer operations on sets of values.
//!
//! Flags such as `nsw` are ignored: they only turn some results into poison, which every set allows.

use super::{Integers, Values};
use optimist_framework::Lattice;
use optimist_ir::{BinaryOp, Body, CastOp, InstId, Op, Predicate, Value};

/// Operands with at most this many members are worked through one by one.
const FEW: u32 = 4;

fn constant(bits: u8, value: i64) -> Integers {
    let value = Value::int(bits, value).signed().unwrap_or(value);
    Integers::between(bits, value, value)
}

/// The interval, unless it leaves the width and so may wrap.
fn fitting(bits: u8, low: i128, high: i128) -> Option<Integers> {
    let all = Integers::all(bits);
    (low >= all.low.into() && high <= all.high.into())
        .then(|| Integers::between(bits, low as i64, high as i64))
}

/// `None` where the operation is undefined or gives poison.
fn fold(op: BinaryOp, bits: u8, a: i64, b: i64) -> Option<i64> {
    let (unsigned_a, unsigned_b) = (constant(bits, a).unsigned().0, constant(bits, b).unsigned().0);
    let shift = || (unsigned_b < bits.into()).then_some(unsigned_b);
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::UDiv => unsigned_a.checked_div(unsigned_b)? as i64,
        BinaryOp::SDiv => a.checked_div(b)?,
        BinaryOp::URem => unsigned_a.checked_rem(unsigned_b)? as i64,
        BinaryOp::SRem => a.checked_rem(b)?,
        BinaryOp::Shl => a << shift()?,
        BinaryOp::LShr => (unsigned_a >> shift()?) as i64,
        BinaryOp::AShr => a >> shift()?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    })
}

fn gather(bits: u8, results: impl Iterator<Item = Option<i64>>) -> Values {
    results.fold(Values::None, |all, result| {
        all.meet(&result.map_or(Values::Any, |value| constant(bits, value).into()))
    })
}

/// Bounds on the result, if any can be given.
fn bound(op: BinaryOp, a: Integers, b: Integers) -> Option<Integers> {
    let bits = a.bits;
    let [a_low, a_high, b_low, b_high] = [a.low, a.high, b.low, b.high].map(i128::from);
    let product = |low: i128, high: i128| {
        let corners = [a_low * low, a_low * high, a_high * low, a_high * high];
        fitting(bits, corners.into_iter().min()?, corners.into_iter().max()?)
    };
    let shift = || b.only().filter(|shift| (0..bits.into()).contains(shift));
    let (least, most) = a.unsigned();
    match op {
        BinaryOp::Add => fitting(bits, a_low + b_low, a_high + b_high),
        BinaryOp::Sub => fitting(bits, a_low - b_high, a_high - b_low),
        BinaryOp::Mul => product(b_low, b_high),
        BinaryOp::Shl => product(1 << shift()?, 1 << shift()?),
        BinaryOp::LShr => fitting(bits, (least >> shift()?).into(), (most >> shift()?).into()),
        BinaryOp::AShr => fitting(bits, a_low >> shift()?, a_high >> shift()?),
        BinaryOp::UDiv if b.low > 0 => fitting(bits, i128::from(least) / b_high, i128::from(most) / b_low),
        BinaryOp::URem if b.low > 0 => fitting(bits, 0, (b_high - 1).min(most.into())),
        BinaryOp::SRem if b.low > 0 => {
            fitting(bits, (1 - b_high).max(a_low.min(0)), (b_high - 1).min(a_high.max(0)))
        }
        BinaryOp::And => {
            fitting(bits, 0, [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?.into())
        }
        BinaryOp::Or | BinaryOp::Xor if a.low >= 0 && b.low >= 0 => {
            fitting(bits, 0, (1 << (64 - (a.high | b.high).leading_zeros())) - 1)
        }
        _ => None,
    }
}

/// The results of an operation.
pub fn binary(op: BinaryOp, a: Integers, b: Integers) -> Values {
    if let (Some(left), Some(right)) = (a.members(FEW), b.members(FEW)) {
        return gather(a.bits, left.flat_map(|x| right.clone().map(move |y| fold(op, a.bits, x, y))));
    }
    bound(op, a, b).map_or(Values::Any, Values::from)
}

/// The results of a conversion to `bits` bits.
pub fn cast(op: CastOp, from: Integers, bits: u8) -> Values {
    let (least, most) = from.unsigned();
    let kept = fitting(bits, from.low.into(), from.high.into()).map(|_| Integers { bits, ..from });
    match (op, from.members(FEW)) {
        (CastOp::ZExt, _) if from.low >= 0 => kept.map_or(Values::Any, Values::from),
        (CastOp::ZExt, Some(members)) => {
            gather(bits, members.map(|value| Some(constant(from.bits, value).unsigned().0 as i64)))
        }
        (CastOp::ZExt, None) => fitting(bits, least.into(), most.into()).map_or(Values::Any, Values::from),
        (CastOp::Trunc, Some(members)) => gather(bits, members.map(Some)),
        (CastOp::Trunc | CastOp::SExt, _) => kept.map_or(Values::Any, Values::from),
        _ => Values::Any,
    }
}

/// The outcome, if it is the same for all members.
pub fn compare(predicate: Predicate, a: Integers, b: Integers) -> Option<bool> {
    let signed = |side: Integers| (i128::from(side.low), i128::from(side.high));
    let unsigned = |side: Integers| (i128::from(side.unsigned().0), i128::from(side.unsigned().1));
    let less = |a: (i128, i128), b: (i128, i128)| (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
    let is_apart = a.high < b.low || b.high < a.low || a.residues & b.residues == 0;
    let equal = (is_apart || a.only().is_some() && a == b).then_some(!is_apart);
    match predicate {
        Predicate::Eq => equal,
        Predicate::Ne => equal.map(|is| !is),
        Predicate::Slt => less(signed(a), signed(b)),
        Predicate::Sgt => less(signed(b), signed(a)),
        Predicate::Sge => less(signed(a), signed(b)).map(|is| !is),
        Predicate::Sle => less(signed(b), signed(a)).map(|is| !is),
        Predicate::Ult => less(unsigned(a), unsigned(b)),
        Predicate::Ugt => less(unsigned(b), unsigned(a)),
        Predicate::Uge => less(unsigned(a), unsigned(b)).map(|is| !is),
        Predicate::Ule => less(unsigned(b), unsigned(a)).map(|is| !is),
    }
}

/// What is added to or taken from a phi to give `next`.
pub(crate) fn step_of(body: &Body, phi: InstId, next: Value) -> Option<Value> {
    let next = next.inst()?;
    match (body[next].op, body.operands(next)) {
        (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[own, step]) if own == Value::Inst(phi) => Some(step),
        (Op::Binary(BinaryOp::Add), &[step, own]) if own == Value::Inst(phi) => Some(step),
        _ => None,
    }
}
