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
//!
//! [`Optimist`] also finds [facts](Optimist::facts), [explains](Optimist::why) them and studies how they
//! [converge](Optimist::converge). To add attributes of your own, see [`ir::Fact`], [`plugin!`] and [`testing`].

mod audit;
mod checking;
pub mod cli;
pub mod converge;
mod error;
mod facts;
mod optimize;
mod options;
#[doc(hidden)]
pub mod plugin;
mod positions;
pub mod testing;
pub mod why;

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
pub use serde_json::{Value as Json, json};

use framework::Registry;
use ir::{Domain, FactKind, Module};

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

    /// The facts that users know by `name`, each with its domain. There is at least one, and aliases come last.
    fn facts_named(&self, name: &str) -> Result<Vec<(&Domain, &dyn FactKind)>, Error> {
        let all = || self.domains.iter().flat_map(|domain| domain.facts().map(move |kind| (domain, kind)));
        let aliased = all().filter(|(_, kind)| kind.aliases().contains(&name));
        let named: Vec<_> = all().filter(|(_, kind)| kind.name() == name).chain(aliased).collect();
        if named.is_empty() {
            let names = all().flat_map(|(_, kind)| kind.aliases().iter().copied().chain([kind.name()]));
            return Err(Error::unknown("attribute", name, names));
        }
        Ok(named)
    }

    /// By [kind](framework::KindId::index), the fact that it is, if users see it.
    fn facts_by_kind(&self) -> Vec<Option<&dyn FactKind>> {
        let mut facts = vec![None; self.registry.kinds().len()];
        for kind in self.domains.iter().flat_map(Domain::facts) {
            facts[kind.id(&self.registry).index()] = Some(kind);
        }
        facts
    }

    /// The domains that are selected and that apply to the module.
    fn active(&self, module: &LlvmModule, options: &Options) -> Result<Vec<&Domain>, Error> {
        let known = || self.domains.iter().map(Domain::name).chain(["none"]);
        let is_unknown = |name: &&String| !known().any(|known| known == *name);
        if let Some(name) = options.domains.iter().flatten().find(is_unknown) {
            return Err(Error::unknown("domain", name, known()));
        }
        let header = module.header();
        let is_selected = |domain: &Domain| {
            options.domains.as_ref().is_none_or(|names| names.iter().any(|name| name == domain.name()))
        };
        Ok(self.domains.iter().filter(|domain| is_selected(domain) && domain.applies_to(&header)).collect())
    }
}

/// Sends what `OPTIMIST_LOG` selects to standard error, unless there is a logger already.
fn start_log() {
    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        // ena logs each step of its union-find.
        let _ = env_logger::Builder::from_env("OPTIMIST_LOG")
            .filter_module("ena", log::LevelFilter::Off)
            .try_init();
    });
}
