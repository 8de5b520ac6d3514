//! What holds of a module, without changing it.

use crate::ir::{FactKind, FunctionId, Module, Names, Solver};
use crate::llvm::Snapshot;
use crate::{Error, LlvmModule, Optimist, Options};
use serde::Serialize;

/// Which facts to find. An empty list selects all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FactFilter {
    /// Names of functions, with or without the `@`.
    pub functions: Vec<String>,
    /// Names of attributes.
    pub attributes: Vec<String>,
}

/// One fact that holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Where, such as `@f:arg0`.
    pub position: String,
    /// The domain of the attribute.
    pub domain: &'static str,
    /// The attribute.
    pub attribute: &'static str,
    /// What it says. A plain property is `true`.
    pub value: serde_json::Value,
}

impl FactFilter {
    /// The selected functions, and `None` for what lies outside all functions.
    fn scopes(&self, module: &Module) -> Result<Vec<Option<FunctionId>>, Error> {
        if self.functions.is_empty() {
            return Ok([None].into_iter().chain(module.definitions().map(Some)).collect());
        }
        let find = |name: &String| {
            let function = module.function_named(name.strip_prefix('@').unwrap_or(name));
            let hint = "name one that the module defines".to_owned();
            let unknown = Error::Unknown { what: "function", name: name.clone(), hint };
            function.filter(|&function| module[function].is_defined()).map(Some).ok_or(unknown)
        };
        self.functions.iter().map(find).collect()
    }
}

impl Optimist {
    /// Solves the selected facts, and only what they depend on. Those that say nothing are left out.
    pub fn facts(
        &self,
        module: &mut LlvmModule,
        filter: &FactFilter,
        options: &Options,
    ) -> Result<Vec<Finding>, Error> {
        for name in &filter.attributes {
            Error::unless_among(
                "attribute",
                name,
                self.domains.iter().flat_map(|domain| domain.facts()).map(FactKind::name),
            )?;
        }
        let domains = self.active(module, options)?;
        let kinds = domains.iter().rev().flat_map(|domain| domain.facts().map(|kind| (domain.name(), kind)));
        let is_wanted =
            |name| filter.attributes.is_empty() || filter.attributes.iter().any(|wanted| wanted == name);
        let kinds: Vec<_> = kinds.filter(|(_, kind)| is_wanted(kind.name())).collect();

        let workers = options.workers(module)?;
        let snapshot = Snapshot::take(module, &workers);
        let module = snapshot.module();
        let mut roots = Vec::new();
        for scope in filter.scopes(module)? {
            let first = roots.len();
            for &(domain, kind) in &kinds {
                roots.extend(
                    kind.positions(module, scope).into_iter().map(|position| (position, domain, kind)),
                );
            }
            roots[first..].sort_by_key(|root| root.0);
        }
        let mut solver = Solver::new(module, &self.registry, options.solver);
        let nodes =
            roots.iter().filter_map(|&(position, _, kind)| kind.node(&self.registry, module, position));
        nodes.for_each(|node| solver.seed_node(node));
        let solution = solver.solve(&workers)?;

        let findings = roots.into_iter().filter_map(|(position, domain, kind)| {
            let value = kind.show(&solution, &snapshot, position)?;
            Some(Finding { position: snapshot.position(position), domain, attribute: kind.name(), value })
        });
        Ok(findings.collect())
    }
}
