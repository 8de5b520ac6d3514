//! The OpenMP GPU domain.

pub mod team;

/// The `openmp` domain.
pub fn domain() -> optimist_ir::Domain {
    team::stage(optimist_ir::Domain::new("openmp"))
}
