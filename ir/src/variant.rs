//! Versions of functions that are right only for some of their calls.

use crate::{BlockId, FunctionId, InstId, Value};

/// What a call in a [`Variant`] calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    /// A function as it is.
    Original(FunctionId),
    /// An earlier variant of the same edit.
    Variant(usize),
}

/// A function, cut down to what some of its calls need.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The function.
    pub function: FunctionId,
    /// The blocks that may run, in order.
    pub blocks: Vec<BlockId>,
    /// Instructions and arguments, each with the constant or argument that takes its place.
    pub values: Vec<(Value, Value)>,
    /// Instructions to delete, none of them a terminator. Any users that are left get poison.
    pub erased: Vec<InstId>,
    /// Calls, each with its new callee.
    pub calls: Vec<(InstId, Version)>,
}

/// Where a [`Variant`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It takes the place of the function's body.
    InPlace,
    /// The same, and the function gets a copy's name, so that nothing takes it for the original.
    Renamed,
    /// It becomes a new internal function. Only the blocks that may run are copied.
    Copy,
}
