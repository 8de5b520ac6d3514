//! What can run, and what it computes. Values and liveness are solved together, so each sharpens the other.
//!
//! An [`Evaluation`] runs one function on the [`Inputs`] that its live callers give it, the [`Output`] of its
//! callees and the [`Contents`] of internal globals. Other rules read the result through [`Liveness`].
//!
//! An evaluation cannot pass a branch on a result that is still unknown, and goes on when that result
//! arrives. To keep such waits rare, two cheaper analyses come first: [`Exits`] says whether a call can return at
//! all, and [`Computed`] which results are worth waiting for.

pub mod arithmetic;
mod computed;
mod evaluate;
mod exits;
mod globals;
mod lattice;
mod live;
mod liveness;
mod ports;

pub use computed::Computed;
pub use exits::Exits;
pub use globals::Contents;
pub use lattice::{Integers, Targets, Values};
pub use live::Live;
pub use liveness::{Evaluation, Liveness};
pub use ports::{Inputs, Output, PortValues, known_callers};
