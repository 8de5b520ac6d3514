//! The core domain: facts that mean something on every target.

/// The `core` domain.
pub fn domain() -> optimist_ir::Domain {
    optimist_ir::Domain::new("core")
}
