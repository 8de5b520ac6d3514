//! What holds of a module, without changing it.

use crate::framework::{self, Node};
use crate::ir::{FactKind, FunctionId, Module, Names, Position, Solver};
use crate::llvm::Snapshot;
use crate::positions::{self, printable};
use crate::{Error, Json, LlvmModule, Optimist, Options};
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
    pub value: Json,
}

impl Finding {
    /// The findings as `optimist facts` prints them: one line for each position.
    pub fn table(findings: &[Finding]) -> String {
        let line = |group: &[Finding]| {
            let facts = group.iter().map(|finding| spell(finding.attribute, &finding.value));
            printable(&facts.fold(group[0].position.clone(), |line, fact| line + " " + &fact)) + "\n"
        };
        findings.chunk_by(|a, b| a.position == b.position).map(line).collect()
    }
}

/// An attribute with its value, such as `nounwind` or `align(16)`.
pub(crate) fn spell(attribute: &str, value: &Json) -> String {
    match value {
        Json::Bool(true) => attribute.to_owned(),
        Json::String(text) => format!("{attribute}({text})"),
        value => format!("{attribute}({value})"),
    }
}

/// The selected facts, each with the name of its domain.
pub(crate) struct Selection<'o> {
    optimist: &'o Optimist,
    kinds: Vec<(&'static str, &'o dyn FactKind)>,
}

/// One selected fact at one position.
pub(crate) struct Root<'o> {
    position: Position,
    domain: &'static str,
    kind: &'o dyn FactKind,
    pub node: Node,
}

impl<'o> Selection<'o> {
    /// Every position of the selected functions at which a selected fact applies, in the module's order.
    pub fn roots(&self, module: &Module, filter: &FactFilter) -> Result<Vec<Root<'o>>, Error> {
        let mut roots = Vec::new();
        for scope in filter.scopes(module)? {
            let first = roots.len();
            for &(domain, kind) in &self.kinds {
                roots.extend(kind.positions(module, scope).into_iter().filter_map(|position| {
                    let node = kind.node(&self.optimist.registry, module, position)?;
                    Some(Root { position, domain, kind, node })
                }));
            }
            roots[first..].sort_by_key(|root| root.position);
        }
        Ok(roots)
    }
}

impl FactFilter {
    /// The selected functions, and `None` for what lies outside all functions.
    fn scopes(&self, module: &Module) -> Result<Vec<Option<FunctionId>>, Error> {
        if self.functions.is_empty() {
            return Ok([None].into_iter().chain(module.definitions().map(Some)).collect());
        }
        self.functions.iter().map(|name| positions::defined_function(module, name).map(Some)).collect()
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
        let selection = self.select(module, filter, options)?;
        let workers = options.workers(module)?;
        let snapshot = Snapshot::take(module, &workers);
        let roots = selection.roots(snapshot.module(), filter)?;
        let solution = self.solver(snapshot.module(), &roots, options.solver).solve(&workers)?;
        let findings = roots.into_iter().filter_map(|Root { position, domain, kind, .. }| {
            let value = kind.show(&solution, &snapshot, position)?;
            Some(Finding { position: snapshot.position(position), domain, attribute: kind.name(), value })
        });
        Ok(findings.collect())
    }

    pub(crate) fn select(
        &self,
        module: &LlvmModule,
        filter: &FactFilter,
        options: &Options,
    ) -> Result<Selection<'_>, Error> {
        let mut wanted = Vec::new();
        for name in &filter.attributes {
            let names: Vec<_> = self.facts_named(name)?.iter().map(|(_, kind)| kind.name()).collect();
            wanted.extend(&names[..if names[0] == name { 1 } else { names.len() }]);
        }
        let domains = self.active(module, options)?;
        let kinds = domains.iter().rev().flat_map(|domain| domain.facts().map(|kind| (domain.name(), kind)));
        let is_wanted = |name| wanted.is_empty() || wanted.contains(&name);
        Ok(Selection { optimist: self, kinds: kinds.filter(|(_, kind)| is_wanted(kind.name())).collect() })
    }

    pub(crate) fn solver<'m>(
        &'m self,
        module: &'m Module,
        roots: &[Root<'_>],
        options: framework::Options,
    ) -> Solver<'m> {
        let mut solver = Solver::new(module, &self.registry, options);
        roots.iter().for_each(|root| solver.seed_node(root.node));
        solver
    }
}
