//! Optimist: a parallel attributor for LLVM IR.
//!
//! ```
//! use optimist::{LlvmModule, Optimist, Options};
//!
//! let mut module = LlvmModule::parse("define i32 @id(i32 %x) { ret i32 %x }", "id.ll")?;
//! let report = Optimist::default().optimize(&mut module, &Options::default())?;
//! assert!(report.edits() > 0);
//! assert!(String::from_utf8(module.to_text())?.contains("nounwind"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod cli;
mod error;
mod facts;
mod optimize;
mod options;
#[doc(hidden)]
pub mod plugin;

pub use error::Error;
pub use facts::{FactFilter, Finding};
pub use optimist_domains as core;
pub use optimist_framework as framework;
pub use optimist_ir as ir;
pub use optimist_llvm as llvm;
pub use optimist_llvm::LlvmModule;
pub use optimist_nvptx as nvptx;
pub use optimist_openmp as openmp;
pub use optimize::{Report, ShownRemark, StageReport};
pub use options::Options;

use framework::Registry;
use ir::{Domain, Module};

/// A set of domains, ready to run. The default has the built-in ones.
pub struct Optimist {
    /// In the order in which they run.
    domains: Vec<Domain>,
    registry: Registry<Module>,
}

impl Default for Optimist {
    fn default() -> Self {
        let empty = Optimist { domains: Vec::new(), registry: Registry::default() };
        empty.with(core::domain()).with(nvptx::domain()).with(openmp::domain())
    }
}

impl Optimist {
    /// Adds a domain, which runs before those already there. So `core` runs last, and describes the code
    /// that the others leave.
    #[must_use]
    pub fn with(mut self, domain: Domain) -> Self {
        domain.register(&mut self.registry);
        self.domains.insert(0, domain);
        self
    }

    /// The domains, in the order in which they run.
    pub fn domains(&self) -> &[Domain] {
        &self.domains
    }

    /// Every attribute of every domain.
    pub fn registry(&self) -> &Registry<Module> {
        &self.registry
    }

    /// The domains that are selected and that apply to the module.
    fn active(&self, module: &LlvmModule, options: &Options) -> Result<Vec<&Domain>, Error> {
        let known = || self.domains.iter().map(Domain::name);
        for name in options.domains.iter().flatten() {
            Error::unless_among("domain", name, known().chain(["none"]))?;
        }
        let header = module.header();
        let is_selected = |domain: &Domain| {
            options.domains.as_ref().is_none_or(|names| names.iter().any(|name| name == domain.name()))
        };
        Ok(self.domains.iter().filter(|domain| is_selected(domain) && domain.applies_to(&header)).collect())
    }
}
