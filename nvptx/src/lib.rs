//! The `nvptx` domain: no needless copies of kernel parameters, and the widest accesses that are legal.
//!
//! It steers the back end with attributes, casts and metadata, and never emits its lowering of parameters:
//! `llc` always runs that, and a second run over a lowered kernel gives wrong code.

mod alignment;
mod copies;
mod lowering;
mod objects;
mod passing;
mod private;
mod registers;
mod remarks;
mod residence;
mod spaces;
mod stores;
mod target;
mod trail;
mod unwritten;
mod widths;

pub use copies::SpareCopy;
pub use registers::InRegisters;
pub use residence::Residence;
pub use unwritten::Unwritten;
pub use widths::WiderAccess;

use optimist_ir::{Arch, Domain, Points, Stage};

/// A round removes one layer of copies. Only a stage that changed code runs again.
const ROUNDS: usize = 32;

/// The `nvptx` domain.
pub fn domain() -> Domain {
    // Inlining makes copies and removes calls, so nothing is decided before it. Copies go before the loop
    // passes, which can then tidy up. Accesses are described last, when unrolling has shown their offsets.
    let last = Points::OPTIMIZER_LAST | Points::LINK_LAST;
    let after_inlining = Points::OPTIMIZER_EARLY | last;
    Domain::new("nvptx")
        .only_if(|header| header.arch() == Arch::Nvptx)
        .fact::<Unwritten>()
        .fact::<Residence>()
        .fact::<SpareCopy>()
        .fact::<InRegisters>()
        .fact::<WiderAccess>()
        .stage(Stage::new("nvptx-private").at(after_inlining))
        .rewrite(private::Privatize)
        .stage(Stage::new("nvptx-copies").at(after_inlining).rounds(ROUNDS))
        .rewrite(unwritten::MarkParameters)
        .rewrite(copies::RemoveCopies)
        .rewrite(passing::PassByReference)
        .stage(Stage::new("nvptx-objects").at(last))
        .rewrite(objects::AlignObjects)
        .stage(Stage::new("nvptx").at(last))
        .rewrite(remarks::ExplainCopies)
        .rewrite(alignment::StateAlignments)
        .rewrite(spaces::NameSpaces)
        .rewrite(lowering::KeepGeneric)
}
