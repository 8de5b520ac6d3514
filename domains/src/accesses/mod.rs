//! Accesses to objects by offset and across calls, and the stores that a load may see.
//!
//! An [`Object`] is a stack slot or an internal global. While its address is only offset, compared and passed
//! to calls that do no more with it, its [`Accesses`] list all that any thread can do to it. [`Objects`] goes
//! the other way, from a parameter to what it may point to, and [`Reachable`] says which functions a call
//! may run. [`Forwarded`] puts them together. It asks for an object's writes only where a load has a chance.

mod forward;
mod objects;
mod reachable;
mod search;
mod spans;

pub use forward::Forwarded;
pub use objects::{Object, Objects};
pub use reachable::Reachable;
pub use spans::{Accesses, ArgumentAccesses, Effect, GlobalAccesses, Span, StackAccesses};

use optimist_ir::Domain;

/// Adds these facts, and the forwarding of stores, to a domain's current stage.
pub(crate) fn add_to(domain: Domain) -> Domain {
    domain
        .solve::<Objects>()
        .solve::<ArgumentAccesses<false>>()
        .fact::<StackAccesses<false>>()
        .fact::<GlobalAccesses<false>>()
        .fact::<ArgumentAccesses>()
        .fact::<StackAccesses>()
        .fact::<GlobalAccesses>()
        .fact::<Reachable>()
        .annotate::<Forwarded>()
}
