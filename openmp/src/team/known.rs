//! What a walk knows of one value, and the instructions that only compute.

use optimist_domains::values::{Integers, Values, arithmetic};
use optimist_ir::*;

/// What is known of a value in every thread that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// It is never computed.
    Nothing,
    /// It is what shared memory starts with, for which any value may be taken.
    Junk,
    /// A number, null, or the address of a function or of a place in a global.
    Constant(Value),
    /// A pointer to somewhere in this global.
    Inside(GlobalId),
    /// A pointer into the thread's own stack.
    Stack,
    /// A parameter of the kernel, which is the same in all threads.
    Parameter(u32),
    /// The thread's number in its team.
    Thread,
    /// A condition that has this outcome in thread 0, and the opposite one in all others.
    InFirst(bool),
    /// Anything but an address that is still being followed.
    Any,
}

impl Known {
    /// An operand that is the same in every function.
    pub fn of_constant(value: Value) -> Known {
        match value {
            Value::Int { .. } | Value::Float { .. } | Value::Null(_) => Known::Constant(value),
            Value::Function(_) | Value::Global { .. } => Known::Constant(value),
            _ => Known::Any,
        }
    }

    /// The global that it points into.
    pub fn global(self) -> Option<GlobalId> {
        match self {
            Known::Constant(Value::Global { id, .. }) | Known::Inside(id) => Some(id),
            _ => None,
        }
    }

    /// The outcome of a condition in thread 0, and in the others.
    pub fn outcomes(self) -> Option<[bool; 2]> {
        match self {
            Known::Constant(Value::Int { bits: 1, value }) => Some([value != 0; 2]),
            Known::InFirst(outcome) => Some([outcome, !outcome]),
            _ => None,
        }
    }

    /// What is true of both. If that is [`Known::Any`], an address may have been forgotten.
    pub fn either(self, other: Known) -> Known {
        match (self, other) {
            (Known::Nothing, known) | (known, Known::Nothing) => known,
            (Known::Junk, known) | (known, Known::Junk) => known,
            _ if self == other => self,
            _ => self.global().filter(|&id| other.global() == Some(id)).map_or(Known::Any, Known::Inside),
        }
    }

    /// The integers that it may be in thread 0, and in the others.
    fn integers(self, bits: u8) -> [Integers; 2] {
        let one = |value| Integers::between(bits, value, value);
        match self {
            Known::Constant(Value::Int { value, .. }) => [one(value); 2],
            Known::InFirst(outcome) => [one(-i64::from(outcome)), one(-i64::from(!outcome))],
            Known::Thread => [one(0), Integers::between(bits, 1, Integers::all(bits).high)],
            _ => [Integers::all(bits); 2],
        }
    }

    fn from_results(results: [Option<Value>; 2]) -> Known {
        match results {
            [Some(first), Some(others)] if first == others => Known::Constant(first),
            [Some(Value::Int { bits: 1, value }), Some(_)] => Known::InFirst(value != 0),
            _ => Known::Any,
        }
    }

    fn is_number(self) -> bool {
        matches!(self, Known::Constant(Value::Int { .. }) | Known::InFirst(_) | Known::Thread)
    }

    /// Works out an operation for thread 0 and for the others.
    fn combine(
        self,
        other: Known,
        bits: u8,
        operation: impl Fn(Integers, Integers) -> Option<Value>,
    ) -> Known {
        if !self.is_number() && !other.is_number() {
            return Known::Any;
        }
        let (left, right) = (self.integers(bits), other.integers(bits));
        let first = operation(left[0], right[0]);
        let is_uniform = left[0] == left[1] && right[0] == right[1];
        Known::from_results([first, if is_uniform { first } else { operation(left[1], right[1]) }])
    }
}

/// Evaluates the instructions of one function that neither touch memory nor choose between values.
pub struct Calculator<'a, F> {
    pub module: &'a Module,
    pub function: FunctionId,
    /// What is known of an operand.
    pub operand: F,
}

impl<F: Fn(Value) -> Known> Calculator<'_, F> {
    /// The result, or `None` if the instruction is not understood and may let its operands out.
    pub fn result(&self, inst: InstId) -> Option<Known> {
        let body = &self.module[self.function].body;
        let operand = |place: usize| (self.operand)(body.operands(inst)[place]);
        Some(match (body[inst].op, body[inst].ty) {
            (Op::Alloca { .. }, _) => Known::Stack,
            (Op::Gep, _) => self.address(body.gep(inst)),
            (Op::Cast(CastOp::AddressSpace), Type::Pointer(space)) => match operand(0) {
                Known::Constant(Value::Global { id, offset, .. }) => {
                    Known::Constant(Value::Global { id, offset, space })
                }
                known @ (Known::Inside(_) | Known::Stack) => known,
                _ => return None,
            },
            (Op::Cast(op), Type::Int(bits)) => {
                let Type::Int(from) = self.type_of(body.operands(inst)[0]) else { return None };
                match operand(0) {
                    Known::Thread if bits >= 16 => Known::Thread,
                    known => known.combine(known, from, |value, _| arithmetic::cast(op, value, bits).only()),
                }
            }
            (Op::Binary(op), Type::Int(bits)) => {
                operand(0).combine(operand(1), bits, |a, b| Values::only(arithmetic::binary(op, a, b)))
            }
            (Op::Compare(predicate), Type::Int(1)) => {
                self.compare(predicate, body.operands(inst)[0], body.operands(inst)[1])
            }
            _ => return None,
        })
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.function, value)
    }

    fn address(&self, gep: Gep<'_>) -> Known {
        match (self.operand)(gep.base) {
            Known::Constant(Value::Global { id, offset, space }) => {
                let add = |sum: i64, (index, scale)| {
                    let Known::Constant(index) = (self.operand)(index) else { return None };
                    sum.checked_add(index.signed()?.checked_mul(scale)?)
                };
                let offset = offset.checked_add(gep.offset).and_then(|sum| gep.terms().try_fold(sum, add));
                offset
                    .map_or(Known::Inside(id), |offset| Known::Constant(Value::Global { id, offset, space }))
            }
            known @ (Known::Inside(_) | Known::Stack) => known,
            _ => Known::Any,
        }
    }

    fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Known {
        let truth = |outcome: bool| Value::int(1, outcome.into());
        let (a, b) = ((self.operand)(left), (self.operand)(right));
        let is_defined = |function: FunctionId| self.module[function].is_defined();
        let is_equal = match (a, b) {
            _ if left.is_local() && self.origin(left) == self.origin(right) => Some(true),
            (Known::Constant(Value::Null(0)), Known::Constant(Value::Null(0))) => Some(true),
            (Known::Constant(Value::Function(function)), Known::Constant(Value::Null(0))) => {
                is_defined(function).then_some(false)
            }
            _ => None,
        };
        match (predicate, is_equal, self.type_of(left)) {
            (Predicate::Eq | Predicate::Ne, Some(is_equal), _) => {
                Known::Constant(truth(is_equal == (predicate == Predicate::Eq)))
            }
            (_, _, Type::Int(bits)) => {
                a.combine(b, bits, |a, b| arithmetic::compare(predicate, a, b).map(truth))
            }
            _ => Known::Any,
        }
    }

    /// The value that `value` is a plain copy of, a few steps back.
    fn origin(&self, mut value: Value) -> Value {
        let body = &self.module[self.function].body;
        let is_zero = |value| matches!((self.operand)(value), Known::Constant(Value::Int { value: 0, .. }));
        for _ in 0..4 {
            let Some(inst) = value.inst() else { break };
            value = match (body[inst].op, body.operands(inst)) {
                (Op::Select, &[condition, yes, no]) => match (self.operand)(condition).outcomes() {
                    Some([true, true]) => yes,
                    Some([false, false]) => no,
                    _ => break,
                },
                (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[left, right]) if is_zero(right) => left,
                (Op::Binary(BinaryOp::Add), &[left, right]) if is_zero(left) => right,
                _ => break,
            };
        }
        value
    }
}
