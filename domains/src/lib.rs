//! The `core` domain: facts that mean something on every target.
//!
//! [`values`] finds what can run and what it computes. Every other rule looks only at that live code:
//! [`function`] has the facts about whole functions, and [`mod@pointer`] those about pointers that cross a
//! function's boundary. The other domains build on the same attributes and digests.

pub mod accesses;
pub mod alignment;
pub mod device;
pub mod function;
pub mod heap_to_stack;
pub mod pointer;
pub mod ports;
mod simplify;
pub mod values;

use optimist_ir::{Domain, Stage};

/// The `core` domain.
pub fn domain() -> Domain {
    let domain = Domain::new("core")
        .stage(Stage::new("core").without_causes().in_parts().scanning::<pointer::Pointers>())
        .solve::<values::Liveness>()
        .annotate::<values::PortValues>()
        .solve::<values::Exits>()
        .solve::<values::Computed>()
        .solve::<values::Evaluation>()
        .fact::<values::Inputs>()
        .fact::<values::Output>()
        .fact::<values::Contents>()
        .fact::<function::CallEdges>()
        .solve::<function::NoCallback>()
        .solve::<function::EnteredFrom>()
        .annotate::<function::NoUnwind>()
        .annotate::<function::NoSync>()
        .annotate::<function::NoFree>()
        .annotate::<function::NoReturn>()
        .annotate::<function::NoRecurse>()
        .annotate::<function::WillReturn>()
        .annotate::<function::MustProgress>()
        .annotate::<function::NonConvergent>()
        .annotate::<function::MemoryEffects>()
        .annotate::<ports::Returned>()
        .annotate::<ports::NoUndef>()
        .annotate::<ports::FpClasses>()
        .fact::<pointer::Held>()
        .annotate::<pointer::Capturing>()
        .annotate::<pointer::ArgumentAccess>()
        .annotate::<pointer::NotFreed>()
        .solve::<pointer::OffHeap>()
        .rewrite(pointer::MarkOffHeap)
        .annotate::<pointer::Initializes>()
        .solve::<pointer::Required>()
        .solve::<pointer::Spares>()
        .fact::<pointer::LoadedOnce>()
        .solve::<pointer::Kept>()
        .fact::<pointer::Extent>()
        .annotate::<pointer::NonNull>()
        .annotate::<pointer::Dereferenceable>()
        .annotate::<pointer::NoAlias>()
        .annotate::<alignment::Alignment>()
        .rewrite(alignment::AlignAccesses)
        .fact::<heap_to_stack::DirectCalls>()
        .fact::<heap_to_stack::FitsStack>()
        .rewrite(heap_to_stack::HeapToStack)
        .rewrite(simplify::Simplify);
    accesses::add_to(domain)
}
