//! The steps of a rewrite that make new code: instructions, blocks and functions.
//!
//! A place is an [`Operand`]. If that is an instruction, new code goes before it, and if it is a block that a
//! step made, at its end.

use crate::{Align, BinaryOp, BlockId, CastOp, FunctionId, GlobalId, Operand, Predicate, Site, Type, Value};

/// An instruction to make. It has no flags that could make it poison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum New {
    /// Integer arithmetic.
    Binary(BinaryOp, Operand, Operand),
    /// `icmp`
    Compare(Predicate, Operand, Operand),
    /// `select`: the condition, and the values if it is true and if it is false.
    Select(Operand, Operand, Operand),
    /// A conversion. One to the value's own type makes nothing, and stands for the value.
    Cast(CastOp, Operand, Type),
    /// A pointer plus an integer number of bytes.
    Offset(Operand, Operand),
    /// `alloca` of this many bytes, as a generic pointer.
    Alloca(u64, Align),
    /// A monotonic `atomicrmw add` of a value to an address, with this `syncscope`.
    AtomicAdd(Operand, Operand, &'static str),
    /// `load` from an address that is aligned for the type.
    Load(Type, Operand),
    /// `load` of all that a [`Build::Slot`] holds.
    LoadSlot(Operand),
    /// `store` of a value to an address, which has this alignment or else that of the type.
    Store(Operand, Operand, Option<Align>),
    /// A call of a function, with the function's own type and convention.
    Call(Operand, Vec<Operand>),
    /// A call through a pointer, with no result.
    CallPointer(Operand, Vec<Operand>),
    /// A sequentially consistent `fence` with this `syncscope`.
    Fence(&'static str),
    /// `ret void`
    Return,
    /// `br` to a block.
    Jump(Operand),
    /// `br`: the condition, and the blocks for true and for false.
    Branch(Operand, Operand, Operand),
}

/// A [`Step`](crate::Step) that makes or moves code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Build {
    /// Makes an instruction at a place, with the source line of that place.
    Insert(Operand, New),
    /// Moves an instruction to a place.
    Move(Site, Operand),
    /// Makes one instruction use another value wherever it uses this one.
    ReplaceIn(Site, Value, Operand),
    /// Names an instruction's operand, by LLVM's numbering, as the steps so far have left it.
    OperandOf(Site, u32),
    /// Puts a string attribute, a key and a value, on a call that a step made.
    Mark(Operand, &'static str, &'static str),
    /// Makes the users of a stack slot or a `byval` parameter use a generic pointer instead. Its lifetime
    /// markers stay with it. Where the stack has an address space of its own, its pointers must be only offset,
    /// chosen between, compared, accessed, copied from or to, or cast to generic ones.
    Relocate(FunctionId, Value, Operand),
    /// Makes the number of bytes of an `alloca`, as an `i64`, before it.
    SizeOf(Site),
    /// Makes an empty block in a function.
    Block(Operand),
    /// Makes an internal, convergent function with no result and no block.
    Function {
        /// The function whose name starts its own, and whose string attributes, such as the target's, it gets.
        like: FunctionId,
        /// The end of its name.
        suffix: &'static str,
        /// The types of its parameters.
        parameters: Vec<Type>,
    },
    /// Gives a function that nothing calls directly this many more parameters, all generic pointers. It makes
    /// the function anew, so later steps may name its instructions but not the function or its arguments.
    AddParameters(FunctionId, u32),
    /// Names a parameter of a function that a step made.
    Parameter(Operand, u32),
    /// Names the block that now holds an instruction.
    BlockOf(Operand),
    /// Moves all that precedes an instruction in its block to a new block, which takes over the predecessors
    /// and has no terminator yet. It makes that block.
    Split(Operand),
    /// Sends the edges from these predecessors to a block through one new block.
    Forward(FunctionId, Vec<BlockId>, BlockId),
    /// Sends these edges through one new block, which then switches to where each was going.
    Funnel(FunctionId, Vec<(BlockId, BlockId)>),
    /// After all other steps, gives phis to each value that no longer dominates its uses. On the ways round
    /// its definition it is undefined.
    RepairDominance(FunctionId),
    /// After all other steps, turns stack slots that are only loaded and stored into values: LLVM's SROA.
    PromoteSlots(FunctionId),
    /// Makes an indirect call test for this function, and call it directly.
    TryCallee(Site, FunctionId),
    /// After all other steps, inlines a direct call if LLVM can. A callee that is then unused and internal goes.
    Inline(Site),
    /// Names a function or an intrinsic. If the module lacks the function, it is declared `convergent`.
    Declare {
        /// Its name.
        name: &'static str,
        /// The type of its result.
        result: Type,
        /// The types of its parameters.
        parameters: Vec<Type>,
    },
    /// Makes an internal, uninitialized global that can hold a value.
    Slot {
        /// Its name.
        name: &'static str,
        /// The value whose type it gets.
        like: Operand,
        /// Its address space.
        space: u16,
    },
    /// Sets the integer that starts at this offset in a global's initializer.
    SetInitializer(GlobalId, u64, i64),
    /// Makes an internal copy of a function that no step has added code to. This ends its name.
    Copy(FunctionId, &'static str),
    /// Makes a call name another function of the same type.
    Redirect {
        /// The call.
        call: Site,
        /// The [`Build::Copy`] of the call's function that is to change, instead of the function itself.
        within: Option<Operand>,
        /// The argument that changes, instead of the callee.
        argument: Option<u32>,
        /// The new function.
        to: Operand,
    },
}

impl Build {
    /// The function whose code it changes, where it says so itself.
    pub(crate) fn function(&self) -> Option<FunctionId> {
        match *self {
            Build::Insert(Operand::Existing(function, _), _)
            | Build::Split(Operand::Existing(function, _))
            | Build::Block(Operand::Existing(function, _))
            | Build::Relocate(function, ..)
            | Build::AddParameters(function, _)
            | Build::Forward(function, ..)
            | Build::Funnel(function, _)
            | Build::RepairDominance(function)
            | Build::PromoteSlots(function) => Some(function),
            Build::Move(site, _)
            | Build::SizeOf(site)
            | Build::ReplaceIn(site, ..)
            | Build::TryCallee(site, _)
            | Build::Inline(site)
            | Build::Redirect { call: site, within: None, .. } => Some(site.function),
            _ => None,
        }
    }
}

impl From<Site> for Operand {
    fn from(site: Site) -> Self {
        Operand::Existing(site.function, Value::Inst(site.inst))
    }
}

impl From<FunctionId> for Operand {
    fn from(function: FunctionId) -> Self {
        Operand::Existing(function, Value::Function(function))
    }
}
