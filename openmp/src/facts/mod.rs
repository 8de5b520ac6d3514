//! The analyses. Each knows the runtime by its [table](crate::runtime), and never reads the runtime's code.

mod assumptions;
mod effects;
mod execution_domain;
mod kernel_info;
mod obstacles;
mod reach;
mod unseen;
mod uses;

pub(crate) use assumptions::{ALIGNED_BARRIER, says_aligned, states_aligned};
pub use assumptions::{AssumptionInfo, Assumptions, assumes};
pub use effects::{Behaviour, Effects, effects_at};
pub(crate) use effects::{body_effects, call_effects, callee_effects, is_trusted};
pub use execution_domain::{
    Blocks, ExecutionDomain, MainThreadOnly, is_aligned_barrier, is_main_thread_only,
};
pub use kernel_info::{KernelInfo, KernelSummary};
pub use obstacles::{Obstacle, spmd_obstacle, trace};
pub(crate) use obstacles::{is_convertible, path_from, subject};
pub use reach::{Reach, ReachedBy, ReachedRegions, Roles, Wrappers};
pub use unseen::UnseenCode;
pub use uses::{ArgumentUses, Uses, uses_at, uses_of, visit_uses};

/// Makes a set of flags a lattice whose best state is empty.
macro_rules! union_lattice {
    ($name:ident) => {
        impl optimist_framework::Lattice for $name {
            fn best() -> Self {
                Self::empty()
            }
            fn worst() -> Self {
                Self::all()
            }
            fn meet(&self, other: &Self) -> Self {
                *self | *other
            }
        }

        impl $name {
            /// The members' names, as facts show them.
            fn names(self) -> serde_json::Value {
                self.iter_names().map(|(name, _)| name.to_lowercase().replace('_', "-")).collect()
            }
        }
    };
}
use union_lattice;
