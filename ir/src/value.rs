//! Types and operands.

use crate::{FunctionId, GlobalId, InstId};

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatKind {
    /// `float`
    Single,
    /// `double`
    Double,
    /// Any other.
    Other,
}

/// As much of a type as the analyses need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// `void`
    Void,
    /// An integer of this many bits, at most 64.
    Int(u8),
    /// A pointer into this address space.
    Pointer(u16),
    /// A scalar floating-point number.
    Float(FloatKind),
    /// A vector, an aggregate or a wide integer that holds no pointer.
    Data,
    /// Anything else. It may hold pointers.
    Other,
}

impl Type {
    /// Whether it is one pointer.
    #[inline]
    pub fn is_pointer(self) -> bool {
        matches!(self, Type::Pointer(_))
    }

    /// Whether it is a pointer or may hold one.
    #[inline]
    pub fn may_hold_pointer(self) -> bool {
        matches!(self, Type::Pointer(_) | Type::Other)
    }
}

/// An operand. Instructions and arguments belong to one function; the rest mean the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    /// An instruction's result.
    Inst(InstId),
    /// A parameter.
    Argument(u32),
    /// An integer constant.
    Int {
        /// Its width, at most 64.
        bits: u8,
        /// Its value, sign-extended. So `i1 true` is -1.
        value: i64,
    },
    /// A `float` or `double` constant.
    Float {
        /// Its format.
        kind: FloatKind,
        /// Its encoding.
        bits: u64,
    },
    /// A function's address.
    Function(FunctionId),
    /// A constant address in or near a global, with offsets and address-space casts folded in.
    Global {
        /// The global.
        id: GlobalId,
        /// Bytes from its start.
        offset: i64,
        /// The pointer's address space, which a cast may have made differ from the global's.
        space: u16,
    },
    /// The null pointer of this address space.
    Null(u16),
    /// `undef`
    Undef(Type),
    /// `poison`
    Poison(Type),
    /// Any other constant, inline assembly or metadata. Two of them need not be equal.
    Opaque(Type),
}

impl Value {
    /// An integer constant of `bits` bits, from the low bits of `value`.
    #[inline]
    pub fn int(bits: u8, value: i64) -> Value {
        let spare = 64 - u32::from(bits);
        Value::Int { bits, value: value << spare >> spare }
    }

    /// An integer constant's value, sign-extended.
    #[inline]
    pub fn signed(self) -> Option<i64> {
        if let Value::Int { value, .. } = self { Some(value) } else { None }
    }

    /// An integer constant's value, zero-extended.
    #[inline]
    pub fn unsigned(self) -> Option<u64> {
        if let Value::Int { bits, value } = self {
            Some(value as u64 & u64::MAX >> (64 - bits))
        } else {
            None
        }
    }

    /// The instruction, if this is one's result.
    #[inline]
    pub fn inst(self) -> Option<InstId> {
        if let Value::Inst(inst) = self { Some(inst) } else { None }
    }

    /// The same as `==`, and quicker where either is [local](Value::is_local).
    #[inline(always)]
    pub fn is(self, other: Value) -> bool {
        match self {
            Value::Inst(inst) => matches!(other, Value::Inst(it) if it == inst),
            Value::Argument(index) => matches!(other, Value::Argument(it) if it == index),
            _ => self == other,
        }
    }

    /// Whether it belongs to one function.
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self, Value::Inst(_) | Value::Argument(_))
    }
}
