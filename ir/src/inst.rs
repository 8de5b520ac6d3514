//! Instructions.

use crate::{Align, BlockId, Type};

/// One instruction. [`crate::Body`] has its operands.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its promises.
    pub flags: InstFlags,
    /// The block that holds it.
    pub block: BlockId,
    /// For a call, a phi or a load, its place in the matching table of [`crate::BodyParts`].
    pub detail: u32,
    /// Where its operands start among [the body's](crate::BodyParts::operands).
    pub first_operand: u32,
}

const _: () = assert!(size_of::<Inst>() <= 28);

/// What an instruction does. Unless a variant says otherwise, the operands are LLVM's, less any labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `ret`
    Return,
    /// `br`. With a condition, the first successor is taken when it is true.
    Branch,
    /// `switch`. Operand 0 is the condition and successor 0 the default. Operand n is the case for successor n.
    Switch,
    /// `unreachable`
    Unreachable,
    /// `resume`
    Resume,
    /// `call`; see [`crate::Module::call`].
    Call,
    /// `invoke`. The first successor is the normal one.
    Invoke,
    /// `landingpad`
    LandingPad {
        /// Whether the search for a handler ends here for every exception.
        catches_all: bool,
    },
    /// `alloca`
    Alloca {
        /// Its bytes, or [`Access::UNKNOWN_SIZE`].
        size: u32,
        /// Its alignment.
        align: Align,
    },
    /// `load`. The operand is the address.
    Load(Access),
    /// `store`. The operands are the value and the address.
    Store(Access),
    /// `atomicrmw` or `cmpxchg`. Operand 0 is the address.
    Atomic(Access),
    /// `fence`
    Fence,
    /// `getelementptr` on one pointer; see [`crate::Body::gep`].
    Gep,
    /// `phi`; see [`crate::Body::incoming`].
    Phi,
    /// `select`
    Select,
    /// `freeze`
    Freeze,
    /// Integer arithmetic, on scalars or vectors.
    Binary(BinaryOp),
    /// Floating-point arithmetic or comparison.
    Float(FloatOp),
    /// A conversion.
    Cast(CastOp),
    /// `icmp`
    Compare(Predicate),
    /// `extractvalue`, with its index if there is just one.
    Extract(Option<u16>),
    /// `insertvalue`, with its index if there is just one.
    Insert(Option<u16>),
    /// Any other instruction that only computes a value.
    Pure,
    /// Anything else. It may do anything, and may end its block.
    Unknown,
}

impl Op {
    /// The access of a load, a store or an atomic update, and which operand is its address.
    #[inline]
    pub fn access(self) -> Option<(Access, usize)> {
        match self {
            Op::Load(access) | Op::Atomic(access) => Some((access, 0)),
            Op::Store(access) => Some((access, 1)),
            _ => None,
        }
    }

    /// Whether it is a `call` or an `invoke`.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::Invoke)
    }
}

bitflags::bitflags! {
    /// Flags of an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u16 {
        /// `nuw`
        const NO_UNSIGNED_WRAP = 1;
        /// `nsw`, or `nusw` on a `getelementptr`.
        const NO_SIGNED_WRAP = 2;
        /// `inbounds`
        const INBOUNDS = 4;
        /// It has one of the above, or any other flag that can make its result poison.
        const MAY_POISON = 8;
        /// A `musttail` call.
        const MUST_TAIL = 16;
        /// A `tail` or `musttail` call, which promises not to touch the caller's stack.
        const TAIL = 32;
        /// An atomic operation or a fence with `syncscope("singlethread")`.
        const SINGLE_THREAD = 64;
        /// Its result has a use.
        const USED = 128;
        /// A fence among the threads of a GPU's block: `syncscope("workgroup")` or `syncscope("block")`.
        const BLOCK_SCOPE = 1 << 10;
        /// A fence that is `release` or stronger.
        const RELEASES = 1 << 11;
        /// A fence that is `acquire` or stronger.
        const ACQUIRES = 1 << 12;
        /// It has any fast-math flag.
        const FAST_MATH = 1 << 13;
        /// `nnan`
        const NO_NAN = 1 << 14;
        /// `ninf`
        const NO_INFINITY = 1 << 15;
    }
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// Without padding it leaves a byte for the tag of `Op`, which then fits in a word.
#[repr(Rust, packed)]
pub struct Access {
    /// The bytes touched, or [`Access::UNKNOWN_SIZE`].
    pub size: u32,
    /// The alignment that it claims.
    pub align: Align,
    /// Its strongest ordering.
    pub ordering: Ordering,
    /// Whether it is `volatile`.
    pub volatile: bool,
}

impl Access {
    /// A size that is not constant, or too large to state.
    pub const UNKNOWN_SIZE: u32 = u32::MAX;

    /// The bytes touched, if that is known.
    #[inline]
    pub fn bytes(self) -> Option<u64> {
        (self.size != Self::UNKNOWN_SIZE).then_some(self.size.into())
    }

    /// Whether it is neither volatile nor atomic.
    #[inline]
    pub fn is_simple(self) -> bool {
        !self.volatile && self.ordering == Ordering::Plain
    }
}

/// The strength of an atomic ordering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ordering {
    /// Not atomic.
    Plain,
    /// `unordered`
    Unordered,
    /// `monotonic`
    Monotonic,
    /// `acquire`, `release`, `acq_rel` or `seq_cst`.
    Synchronizing,
}

/// An integer operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// `add`
    Add,
    /// `sub`
    Sub,
    /// `mul`
    Mul,
    /// `udiv`
    UDiv,
    /// `sdiv`
    SDiv,
    /// `urem`
    URem,
    /// `srem`
    SRem,
    /// `shl`
    Shl,
    /// `lshr`
    LShr,
    /// `ashr`
    AShr,
    /// `and`
    And,
    /// `or`
    Or,
    /// `xor`
    Xor,
}

/// A floating-point operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    /// `fneg`
    Neg,
    /// `fadd`
    Add,
    /// `fsub`
    Sub,
    /// `fmul`
    Mul,
    /// `fdiv`
    Div,
    /// `frem`
    Rem,
    /// `fcmp`
    Compare,
}

/// A conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastOp {
    /// `trunc`
    Trunc,
    /// `zext`
    ZExt,
    /// `sext`
    SExt,
    /// `fptoui`
    FloatToUnsigned,
    /// `fptosi`
    FloatToSigned,
    /// `uitofp`
    UnsignedToFloat,
    /// `sitofp`
    SignedToFloat,
    /// `fptrunc`
    FloatTrunc,
    /// `fpext`
    FloatExt,
    /// `ptrtoint`
    PtrToInt,
    /// `ptrtoaddr`
    PtrToAddr,
    /// `inttoptr`
    IntToPtr,
    /// `bitcast`
    Bit,
    /// `addrspacecast`
    AddressSpace,
}

/// An integer or pointer comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// `eq`
    Eq,
    /// `ne`
    Ne,
    /// `ugt`
    Ugt,
    /// `uge`
    Uge,
    /// `ult`
    Ult,
    /// `ule`
    Ule,
    /// `sgt`
    Sgt,
    /// `sge`
    Sge,
    /// `slt`
    Slt,
    /// `sle`
    Sle,
}

impl Predicate {
    /// The comparison that holds when this one does not.
    #[must_use]
    pub fn inverse(self) -> Predicate {
        use Predicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The same comparison, with its operands exchanged.
    #[must_use]
    pub fn swapped(self) -> Predicate {
        use Predicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }
}
