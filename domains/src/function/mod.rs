//! Facts about whole functions.
//!
//! Most say that something never happens. If it did, it would happen after finitely many calls, in an
//! instruction that a rule sees. So they may assume themselves around a cycle. `willreturn` and `norecurse`
//! may not, and look at the call graph's cycles instead.

mod call_edges;
mod convergent;
mod loops;
mod memory;
mod mustprogress;
mod nofree;
mod norecurse;
mod noreturn;
mod nosync;
mod nounwind;
mod willreturn;

pub use call_edges::{CallEdges, Edges};
pub use convergent::NonConvergent;
pub(crate) use loops::HasHiddenLoops;
pub use memory::{MemoryEffects, call_effects};
pub use mustprogress::MustProgress;
pub use nofree::{NoFree, may_free};
pub use norecurse::{EnteredFrom, NoCallback, NoRecurse};
pub use noreturn::NoReturn;
pub use nosync::{NoSync, may_synchronize};
pub use nounwind::{NoUnwind, lets_exceptions_out};
pub use willreturn::{WillReturn, always_returns};

use crate::values::Live;
use optimist_framework::{Attribute, Cx};
use optimist_ir::{Call, Flags, FunctionId, Module};

/// The [known](Attribute::known) answer for an attribute with no value: it holds if the function states it,
/// and otherwise only a body that is sure to be the one that runs can prove it.
#[inline]
pub fn stated(module: &Module, function: FunctionId, flag: Flags) -> Option<bool> {
    let is_stated = module[function].has(flag);
    (is_stated || !module[function].is_exact()).then_some(is_stated)
}

/// [Inherits](Cx::inherit) from every function that `call` may reach, or gives up if they are not all known.
#[inline]
pub fn inherit_from_targets<A>(cx: &mut Cx<'_, A>, live: &Live, call: &Call<'_>)
where
    A: Attribute<Program = Module, Key = FunctionId>,
{
    match live.targets(cx.program(), call) {
        Some(targets) => targets.for_each(|target| cx.inherit(target, "calls", call.site)),
        None => drop(cx.give_up("calls unknown code", call.site)),
    }
}
