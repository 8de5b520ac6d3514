//! Two checks on the solver that share none of its scheduling. Neither catches a wrong rule.

use crate::context::{Source, typed};
use crate::solver::column::Column;
use crate::{Attribute, Cause, Node, Program, Registry, Solution};
use std::any::Any;
use std::collections::BTreeMap;

/// A state that its own rule does not justify.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the state of `{attribute}` at {position} is better than its rule allows")]
pub struct Unjustified {
    /// The rule's [name](Attribute::NAME).
    pub attribute: &'static str,
    /// The [label](crate::Key::label) of its key.
    pub position: String,
}

/// Evaluates every result once more: each must be no better than its rule makes of the final states.
pub fn certify<P: Program>(solution: &Solution<'_, P>) -> Result<(), Unjustified> {
    let justified = |node: Node| {
        let Some((tile, slot)) = solution.locate(node) else { return false };
        let (column, row) = (tile.table.column(node), tile.table.entries[slot as usize].row);
        column.is_worst(row) || {
            let (result, reads) = solution.replay(node);
            column.is_below(row, result.state(0)) && reads.iter().all(|&read| solution.locate(read).is_some())
        }
    };
    let registry = solution.registry();
    solution.nodes().find(|&node| !justified(node)).map_or(Ok(()), |node| {
        Err(Unjustified {
            attribute: registry.name(node.kind),
            position: registry.label(solution.program(), node),
        })
    })
}

/// The obvious solver: it evaluates every node of a stratum over and over until nothing changes.
/// It tracks no dependencies and does not widen.
pub struct SlowSolver<'p, P: Program> {
    program: &'p P,
    registry: &'p Registry<P>,
    strata: Vec<usize>,
    states: BTreeMap<Node, Box<dyn Column>>,
}

impl<'p, P: Program> SlowSolver<'p, P> {
    /// A solver that has solved nothing yet.
    pub fn new(program: &'p P, registry: &'p Registry<P>) -> Self {
        Self { program, registry, strata: registry.strata(), states: BTreeMap::new() }
    }

    /// Solves `A` at `key`.
    pub fn get<A: Attribute<Program = P>>(&mut self, key: A::Key) -> A::State {
        let node = self.registry.node::<A>(self.program, key);
        self.registry.known::<A>(node.kind, self.program, key).unwrap_or_else(|| {
            self.solve(node);
            typed::<A::State>(self.states[&node].state(0)).clone()
        })
    }

    fn create(&mut self, node: Node) -> bool {
        let is_new = !self.states.contains_key(&node);
        if is_new {
            let mut column = self.registry.rule(node).column();
            column.push_best();
            self.states.insert(node, column);
        }
        is_new
    }

    fn solve(&mut self, root: Node) {
        let (program, registry, stratum) = (self.program, self.registry, self.strata[root.kind.index()]);
        let mut changed = self.create(root);
        while std::mem::take(&mut changed) {
            let size = self.states.len();
            let nodes = self.states.keys().copied().filter(|node| self.strata[node.kind.index()] == stratum);
            for node in nodes.collect::<Vec<_>>() {
                let result = registry.rule(node).evaluate(
                    program,
                    registry,
                    node,
                    &mut Round { solver: self, stratum },
                );
                changed |= self.states.get_mut(&node).is_some_and(|state| state.lower(0, result.state(0)));
            }
            changed |= self.states.len() != size;
        }
    }
}

struct Round<'a, 'p, P: Program> {
    solver: &'a mut SlowSolver<'p, P>,
    stratum: usize,
}

impl<P: Program> Source<P> for Round<'_, '_, P> {
    fn read(&mut self, node: Node, _: usize, _: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        if self.solver.strata[node.kind.index()] < self.stratum {
            self.solver.solve(node);
        } else {
            self.solver.create(node);
        }
        Some(self.solver.states[&node].state(0))
    }
}
