//! The low bits of an index, which tell `4 * i + 2` from any other integer.
//!
//! Low bits of a sum, a product or a bitwise operation depend only on low bits of its operands, so wrapping
//! does no harm. No more bits are claimed than a value has, so neither does extending it.

use crate::values::arithmetic::step_of;
use optimist_ir::{BinaryOp, Body, CastOp, Op, Type, Value};

/// How many operations are looked through.
const DEPTH: u32 = 5;

/// The integers that agree with `value` in their `count` lowest bits.
#[derive(Clone, Copy, Debug)]
pub struct LowBits {
    pub value: i64,
    pub count: u32,
}

impl LowBits {
    const ANY: LowBits = LowBits { value: 0, count: 0 };

    pub fn exactly(value: i64) -> LowBits {
        LowBits { value, count: 64 }
    }

    pub fn of(body: &Body, value: Value) -> LowBits {
        Self::within(body, value, DEPTH)
    }

    /// How many low bits are sure to be zero.
    fn zeros(self) -> u32 {
        self.value.trailing_zeros().min(self.count)
    }

    pub fn times(self, other: LowBits) -> LowBits {
        let count = (self.count + other.zeros()).min(other.count + self.zeros()).min(64);
        LowBits { value: self.value.wrapping_mul(other.value), count }
    }

    fn at_most(self, count: u32) -> LowBits {
        LowBits { count: self.count.min(count), ..self }
    }

    fn either(self, other: LowBits) -> LowBits {
        self.at_most(other.count.min((self.value ^ other.value).trailing_zeros()))
    }

    fn combine(self, op: BinaryOp, other: LowBits) -> LowBits {
        let both = |value| LowBits { value, count: self.count.min(other.count) };
        match op {
            BinaryOp::Add => both(self.value.wrapping_add(other.value)),
            BinaryOp::Sub => both(self.value.wrapping_sub(other.value)),
            BinaryOp::Or => both(self.value | other.value),
            BinaryOp::Xor => both(self.value ^ other.value),
            BinaryOp::And => {
                let count = self.count.min(other.count).max(self.zeros()).max(other.zeros());
                LowBits { value: self.value & other.value, count }
            }
            BinaryOp::Mul => self.times(other),
            // An amount that is not poison is below 64, so six bits settle it.
            BinaryOp::Shl if other.count >= 6 => self.times(LowBits::exactly(1 << (other.value & 63))),
            BinaryOp::Shl => self.times(LowBits::ANY),
            _ => LowBits::ANY,
        }
    }

    fn within(body: &Body, value: Value, depth: u32) -> LowBits {
        let (inst, bits) = match value {
            Value::Int { bits, value } => return LowBits { value, count: bits.into() },
            Value::Inst(inst) if depth > 0 => match body[inst].ty {
                Type::Int(bits) => (inst, bits),
                _ => return LowBits::ANY,
            },
            _ => return LowBits::ANY,
        };
        let operands = body.operands(inst);
        let of = |operand: usize| Self::within(body, operands[operand], depth - 1);
        let found = match body[inst].op {
            Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => of(0),
            Op::Binary(op @ (BinaryOp::Mul | BinaryOp::Shl | BinaryOp::And)) => of(0).combine(op, of(1)),
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor)) => match of(0) {
                LowBits { count: 0, .. } => LowBits::ANY,
                left => left.combine(op, of(1)),
            },
            Op::Select => of(1).either(of(2)),
            Op::Phi if operands.len() == 2 => [0, 1]
                .into_iter()
                .find_map(|back| Some((1 - back, step_of(body, inst, operands[back])?)))
                .map_or_else(
                    || of(0).either(of(1)),
                    |(start, step)| of(start).at_most(Self::within(body, step, depth - 1).zeros()),
                ),
            _ => LowBits::ANY,
        };
        found.at_most(bits.into())
    }
}

#[cfg(test)]
mod tests {
    use super::{BinaryOp, LowBits};

    #[test]
    fn each_operation_holds_the_results_of_its_members() {
        type Meaning = fn(i64, i64) -> i64;
        let operations: [(BinaryOp, Meaning); 7] = [
            (BinaryOp::Add, |a, b| a + b),
            (BinaryOp::Sub, |a, b| a - b),
            (BinaryOp::Mul, |a, b| a * b),
            (BinaryOp::And, |a, b| a & b),
            (BinaryOp::Or, |a, b| a | b),
            (BinaryOp::Xor, |a, b| a ^ b),
            (BinaryOp::Shl, |a, b| a << (b & 63)),
        ];
        let samples = || (-9..9).flat_map(|value| [0, 1, 2, 3, 6].map(|count| LowBits { value, count }));
        let members = |bits: LowBits| (-3..4).map(move |high| bits.value + (high << bits.count));
        let holds = |bits: LowBits, value: i64| (bits.value ^ value).trailing_zeros() >= bits.count;
        for (ours, theirs) in samples().flat_map(|ours| samples().map(move |theirs| (ours, theirs))) {
            for (a, b) in members(ours).flat_map(|a| members(theirs).map(move |b| (a, b))) {
                assert!(holds(ours.either(theirs), a) && holds(ours.either(theirs), b));
                for (op, meaning) in operations {
                    assert!(holds(ours.combine(op, theirs), meaning(a, b)), "{op:?} {ours:?} {theirs:?}");
                }
            }
        }
    }
}
