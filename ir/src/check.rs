//! Run-time checks, as data. The checking mode makes them in place of edits.

use crate::{Align, BlockId, FunctionId, Range, Site, Value};

/// When a [`Check`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Before an instruction runs.
    Before(Site),
    /// When a load or a call has given its result.
    After(Site),
    /// When a call unwinds. The claim must be [`Claim::Never`].
    Unwinding(Site),
    /// When an exception leaves a function. The claim must be [`Claim::Never`].
    Leaving(FunctionId),
}

/// The value that a [`Claim`] is about. It is a pointer, or an integer of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A parameter of the function.
    Parameter(u32),
    /// An operand of the instruction, by LLVM's numbering.
    Operand(u32),
    /// The instruction's result.
    Result,
}

/// What should be true of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// It is not null.
    NonNull,
    /// It is a multiple of this.
    Aligned(Align),
    /// It lies in this range.
    Within(Range),
    /// It equals this constant or parameter.
    Equals(Value),
}

/// What should be true at a [`Moment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The moment never comes.
    Never,
    /// A value has a property.
    Has(Subject, Property),
    /// The instruction, a `br` or a `switch`, goes to this block.
    GoesTo(BlockId),
}

/// Code that ends the program with a message if a claim is false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// When it is made.
    pub moment: Moment,
    /// What it tests.
    pub claim: Claim,
    /// What it prints.
    pub message: String,
}
