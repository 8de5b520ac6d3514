//! Pointers: where they come from, what is done with them, and what is known of those that cross a
//! function's boundary.

mod access;
mod captures;
mod dereferenceable;
mod ending;
mod evidence;
mod extent;
mod held;
mod initializes;
mod invariant;
mod kept;
mod low_bits;
mod noalias;
mod nofree;
mod nonnull;
mod off_heap;
mod required;
mod trace;
mod uses;

pub use access::{ArgumentAccess, access_at};
pub use captures::{Capturing, captures_at, captures_of};
pub use dereferenceable::Dereferenceable;
pub use ending::Spares;
pub use evidence::{any_earlier_call, any_evidence};
pub use extent::Extent;
pub use held::{Bytes, Fates, Held};
pub use initializes::{Initializes, Spans};
pub use invariant::LoadedOnce;
pub use kept::Kept;
pub use noalias::NoAlias;
pub use nofree::NotFreed;
pub use nonnull::{NonNull, is_nonnull, is_nonnull_constant};
pub use off_heap::{MarkOffHeap, OffHeap};
pub use required::{Need, Required};
pub use trace::{Offset, Pointers, Root, Steps, Trace, for_each_object};
pub use uses::{Next, Use, for_each_use, for_each_use_among, use_at};

use optimist_ir::{Argument, Call, Flags, Module};

/// The parameter that receives a call's pointer argument as it is, in a body that is sure to run.
#[inline]
pub fn receiver(call: &Call<'_>, index: usize) -> Option<Argument> {
    let is_received =
        call.function.is_some_and(|callee| callee.is_exact() && index < callee.parameters.len());
    Some(call.callee().filter(|_| is_received && !call.parameter_has(index, Flags::COPIED))?.argument(index))
}

fn is_pointer(module: &Module, argument: Argument) -> bool {
    module.port_type(argument.into()).is_pointer()
}
