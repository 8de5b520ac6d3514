//! Accesses to objects, by offset and across calls.

mod follow;

pub use follow::{Action, Use, follow};
