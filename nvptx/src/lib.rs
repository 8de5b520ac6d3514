//! The NVPTX domain.

/// The `nvptx` domain.
pub fn domain() -> optimist_ir::Domain {
    optimist_ir::Domain::new("nvptx")
}
