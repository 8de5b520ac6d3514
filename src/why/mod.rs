//! Explanations: what lowered a state, and what the rest of it depends on.

mod dot;
mod text;

use crate::error::suggest;
use crate::facts::spell;
use crate::framework::{Cause, Node};
use crate::ir::{FactKind, Located, Names, Position, Site, Solution, Solver};
use crate::llvm::Snapshot;
use crate::{Error, LlvmModule, Optimist, Options, positions};
use rustc_hash::FxHashSet;
use serde::Serialize;

/// Of a longer list of causes, this many are kept from its start and this many from its end.
const ENDS: usize = 25;
/// The most supports that are listed.
const SUPPORTS: usize = 25;

/// One attribute at one position, with its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Claim {
    /// The attribute.
    pub attribute: &'static str,
    /// The position.
    pub position: String,
    /// The demangled name of the symbol, if it is mangled.
    pub name: Option<String>,
    /// What holds, such as `align(16)`, unless nothing does.
    pub holds: Option<String>,
    /// Why no rule was run for it, if none was.
    pub given: Option<&'static str>,
}

/// One thing that lowered a state. In a list of them, each is followed by the causes of what it read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Link {
    /// How many times the causes have branched on the way here.
    pub depth: usize,
    /// The state that fell.
    #[serde(flatten)]
    pub claim: Claim,
    /// What its rule said.
    pub reason: &'static str,
    /// The instruction that it blamed.
    pub instruction: Option<String>,
    /// The source line of that, or of the position.
    pub source: Option<String>,
}

/// Why an attribute has its state at a position. `Display` gives what `optimist why` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// The result.
    #[serde(flatten)]
    pub claim: Claim,
    /// Why it is no better: the way from it to each root cause.
    pub causes: Vec<Link>,
    /// How many links were left out of the middle of `causes`.
    pub causes_left_out: usize,
    /// What it rests on, each with the number of reads that lead there. The same attribute comes first.
    pub supports: Vec<(usize, Claim)>,
    /// How many more it rests on.
    pub supports_left_out: usize,
}

impl Optimist {
    /// Solves one attribute at one position, such as `@f:arg0`, and explains the result.
    pub fn why(
        &self,
        module: &mut LlvmModule,
        attribute: &str,
        position: &str,
        options: &Options,
    ) -> Result<Explanation, Error> {
        self.explain(module, attribute, position, options, |explainer| explainer.explanation())
    }

    /// As [`Optimist::why`], and with the graph of all that the result depends on, in Graphviz's DOT language.
    pub fn why_with_graph(
        &self,
        module: &mut LlvmModule,
        attribute: &str,
        position: &str,
        options: &Options,
    ) -> Result<(Explanation, String), Error> {
        self.explain(module, attribute, position, options, |explainer| {
            (explainer.explanation(), explainer.dot())
        })
    }

    fn explain<R>(
        &self,
        module: &mut LlvmModule,
        attribute: &str,
        position: &str,
        options: &Options,
        then: impl FnOnce(&Explainer<'_>) -> R,
    ) -> Result<R, Error> {
        let named = self.facts_named(attribute)?;
        let (domain, kind) = named[0];
        let inapplicable =
            |hint| Error::Inapplicable { attribute: kind.name(), position: position.to_owned(), hint };
        if !domain.applies_to(&module.header()) {
            return Err(inapplicable(format!("the domain `{}` is not for this module", domain.name())));
        }
        let workers = options.workers(module)?;
        let snapshot = &Snapshot::take(module, &workers);
        let (module, at) = (snapshot.module(), positions::parse(snapshot, position)?);
        let root =
            named.iter().find_map(|(_, kind)| kind.node(&self.registry, module, at)).ok_or_else(|| {
                let others =
                    kind.positions(module, at.function()).into_iter().map(|other| snapshot.position(other));
                let others: Vec<_> = others.collect();
                let hint = suggest(position, others.iter().map(|other| (other.clone(), other.clone())))
                    .or_else(|| Some(format!("did you mean {}?", others.first()?)));
                inapplicable(hint.unwrap_or_else(|| format!("it says that {}", kind.about())))
            })?;
        let mut solver = Solver::new(module, &self.registry, options.solver);
        solver.seed_node(root);
        let solution = &solver.solve(&workers)?;
        Ok(then(&Explainer { snapshot, solution, facts: self.facts_by_kind(), root }))
    }
}

struct Explainer<'a> {
    snapshot: &'a Snapshot<'a>,
    solution: &'a Solution<'a>,
    facts: Vec<Option<&'a dyn FactKind>>,
    root: Node,
}

impl Explainer<'_> {
    fn explanation(&self) -> Explanation {
        let (mut causes, supports) = (self.causes(), self.supports());
        let causes_left_out = causes.len().saturating_sub(2 * ENDS);
        if causes_left_out > 0 {
            causes.drain(ENDS..ENDS + causes_left_out);
        }
        Explanation {
            claim: self.claim(self.root),
            causes: causes.iter().map(|cause| self.link(cause)).collect(),
            causes_left_out,
            supports: supports
                .iter()
                .take(SUPPORTS)
                .map(|&(distance, node)| (distance, self.claim(node)))
                .collect(),
            supports_left_out: supports.len().saturating_sub(SUPPORTS),
        }
    }

    /// The tree of causes in preorder. A node's causes appear once, and an answer that was given has none.
    fn causes(&self) -> Vec<(usize, Node, Option<Cause<Site>>)> {
        let (mut links, mut pending, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut next = Some((0, self.root));
        loop {
            if let Some((depth, node)) = next.filter(|next| seen.insert(next.1)) {
                let mut causes = self.solution.causes(node);
                causes.dedup();
                let depth = depth + usize::from(causes.len() > 1 && node != self.root);
                pending.extend(causes.into_iter().rev().map(|cause| (depth, node, Some(cause))));
                if self.solution.state(node).is_some_and(|state| state.is_known && !state.is_best) {
                    pending.push((depth, node, None));
                }
            }
            let Some((depth, node, cause)) = pending.pop() else { return links };
            links.push((depth, node, cause));
            next = cause.and_then(|cause| Some((depth, cause.via?)));
        }
    }

    /// All that the root's rule reads, directly or not, of which something holds.
    fn supports(&self) -> Vec<(usize, Node)> {
        let holds = |&node: &Node| self.solution.state(node).is_some_and(|state| !state.is_worst);
        let mut found =
            self.reach(|node| if holds(&node) { self.solution.dependencies(node) } else { Vec::new() });
        let is_shown = |node: Node| {
            let kind = self.facts[node.kind.index()];
            kind.is_none_or(|kind| kind.show(self.solution, self.snapshot, self.position(node)).is_some())
        };
        // What `facts` leaves out is named only where the root's own rule reads it.
        found.retain(|&(distance, node)| distance > 0 && holds(&node) && (distance == 1 || is_shown(node)));
        found.sort_by_key(|support| support.1.kind != self.root.kind);
        found
    }

    /// The root and all that `reads` leads to, breadth first, each with its distance.
    fn reach(&self, mut reads: impl FnMut(Node) -> Vec<Node>) -> Vec<(usize, Node)> {
        let (mut found, mut seen) = (vec![(0, self.root)], FxHashSet::from_iter([self.root]));
        let mut next = 0;
        while let Some(&(distance, node)) = found.get(next) {
            found.extend(
                reads(node).into_iter().filter(|&read| seen.insert(read)).map(|read| (distance + 1, read)),
            );
            next += 1;
        }
        found
    }

    /// A node's position. For an attribute that users do not see, it is the function that the node belongs to.
    fn position(&self, node: Node) -> Position {
        let module = self.snapshot.module();
        let function = || module.functions().nth(self.solution.registry().unit(module, node));
        self.facts[node.kind.index()].map_or_else(
            || function().map_or(Position::Module, Position::Function),
            |kind| kind.position(module, node),
        )
    }

    fn claim(&self, node: Node) -> Claim {
        let (module, registry) = (self.snapshot.module(), self.solution.registry());
        let (attribute, at, state) =
            (registry.name(node.kind), self.position(node), self.solution.state(node));
        let kind = self.facts[node.kind.index()];
        let holds = state.as_ref().filter(|state| !state.is_worst).map(|state| {
            match kind.and_then(|kind| kind.show(self.solution, self.snapshot, at)) {
                Some(value) => spell(attribute, &value),
                None if let Some(kind) = kind => format!("{attribute} ({})", kind.about()),
                None if state.text == "true" || state.text.len() > 60 => attribute.to_owned(),
                None => format!("{attribute}({})", state.text),
            }
        });
        let given = match at.function().map(|function| &module[function]) {
            _ if state.as_ref().is_some_and(|state| state.is_best) => {
                "has it by the IR's own word, by what LLVM knows of its library, or from a plugin"
            }
            Some(function) if !function.is_defined() => {
                "is only declared, and its declaration promises no more"
            }
            Some(function) if !function.is_editable() => {
                "has a body that must be left alone, as under optnone"
            }
            Some(function) if !function.is_exact() => "has a body that the linker may replace",
            _ => "needs no analysis: the IR or a plugin gives the answer",
        };
        Claim {
            attribute,
            position: kind.map_or_else(|| registry.label(module, node), |_| self.snapshot.position(at)),
            name: positions::source_name(module, at),
            holds,
            given: state.map_or(Some("was not reached before the work budget ended"), |state| {
                state.is_known.then_some(given)
            }),
        }
    }

    fn link(&self, &(depth, node, cause): &(usize, Node, Option<Cause<Site>>)) -> Link {
        let (claim, place) = (self.claim(node), cause.and_then(|cause| cause.place));
        Link {
            depth,
            reason: cause.map(|cause| cause.reason).or(claim.given).unwrap_or_default(),
            claim,
            instruction: place.map(|site| plain(&self.snapshot.text(site))),
            source: self.snapshot.source(place.map_or_else(|| self.position(node), Site::position)),
        }
    }
}

/// An instruction on one line, without the metadata at its end.
fn plain(instruction: &str) -> String {
    let mut text = instruction;
    while let Some((before, attached)) = text.rsplit_once(", !")
        && attached.rsplit_once(" !").is_some_and(|(_, number)| number.parse::<u32>().is_ok())
    {
        text = before;
    }
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}
