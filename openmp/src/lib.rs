//! The OpenMP GPU domain.

/// The `openmp` domain.
pub fn domain() -> optimist_ir::Domain {
    optimist_ir::Domain::new("openmp")
}
