//! Lattices and a deterministic parallel fixpoint solver. Nothing here knows of LLVM.
//!
//! A [`Program`] is a graph of *units*, such as functions. An [`Attribute`] gives each of its keys a
//! state in a [`Lattice`], by a rule that may read other attributes through [`Cx::get`]. One attribute
//! at one key is a [`Node`]. The [`Solver`] creates nodes as they are asked for, starts each at its
//! best state, and lowers them until every rule is satisfied: the greatest fixpoint.
//!
//! [`check`] holds a slow, obvious solver and a certificate, which share no scheduling with it.

mod attribute;
mod cache;
pub mod check;
mod context;
pub mod graph;
pub mod lattice;
mod registry;
pub mod rounds;
mod schedule;
mod solution;
mod solver;
mod statistics;
mod workers;

pub use attribute::{Attribute, Flow, Key, Program};
pub use cache::{warm, warm_one, warm_run};
pub use context::{Cause, Cx, Facts};
pub use lattice::Lattice;
pub use registry::{KindId, Node, Reads, Registry};
pub use solution::{AnyState, Solution};
pub use solver::{Options, SolveError, Solver, panic_message};
pub use statistics::{Counts, Statistics, Step, Stop, ThreadUse, Trace};
pub use workers::Workers;
