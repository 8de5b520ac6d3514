//! Checks on the solver and on rules, which share none of its scheduling. None catches an unsound rule.

use crate::context::{Source, typed};
use crate::lattice::laws::Broken;
use crate::solver::column::Column;
use crate::solver::run::WIDENED;
use crate::{Attribute, Cause, KindId, Node, Program, Registry, Solution, Stop};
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
        let Some(column) = solution.column(node) else { return false };
        column.is_worst(0) || {
            let holds = |start| {
                let (result, reads) = solution.replay(node, start);
                column.is_below(0, result.state(0)) && reads.iter().all(|&read| is_settled(solution, read))
            };
            // A rule that resumes, and widens within, may have come further than one fresh run does.
            holds(None) || holds(Some(column.state(0)))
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

fn is_settled<P: Program>(solution: &Solution<'_, P>, node: Node) -> bool {
    let registry = solution.registry();
    solution.locate(node).is_some() || registry.rule(node).known(solution.program(), registry, node).is_some()
}

/// Tests the [lattice laws](crate::lattice::laws) on the states that one kind reached.
pub fn laws<P: Program>(solution: &Solution<'_, P>, kind: KindId) -> Result<(), Broken> {
    let mut states = solution.registry().kinds[kind.index()].rule.column();
    let rows = solution.nodes().filter(|node| node.kind == kind).filter_map(|node| solution.store.last(node));
    rows.zip(0..).for_each(|(state, place)| states.put(place, state.state(0)));
    states.check_laws()
}

/// A rule that gave a better result from worse states of its own stratum.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the rule of `{attribute}` is not monotone at {position}: it gives {from_better}, but {from_worse} once what it reads has fallen"
)]
pub struct NotMonotone {
    /// The rule's [name](Attribute::NAME).
    pub attribute: &'static str,
    /// The [label](crate::Key::label) of its key.
    pub position: String,
    /// Its result on the better states.
    pub from_better: String,
    /// Its result on the worse ones.
    pub from_worse: String,
}

/// Tests that a node's result only falls as the states of its stratum go from the best, through those that
/// the solve saw, to the final ones and on to the worst.
pub fn monotone<P: Program>(solution: &Solution<'_, P>, node: Node) -> Result<(), NotMonotone> {
    let (program, registry) = (solution.program(), solution.registry());
    let at = |end| {
        let mut source = Extreme { solution, reader: node, end, column: None, is_complete: true };
        let result = registry.rule(node).evaluate(program, registry, node, None, &mut source);
        source.is_complete.then_some(result)
    };
    let is_from_rule = solution.statistics().stop == Stop::Fixpoint
        && solution.causes(node).iter().all(|cause| cause.reason != WIDENED);
    let solved = solution.column(node).filter(|_| is_from_rule);
    let results = [at(End::Best), solved, Some(solution.replay(node, None).0), at(End::Worst)];
    let results: Vec<_> = results.into_iter().flatten().collect();
    match results.windows(2).find(|pair| !pair[1].is_below(0, pair[0].state(0))) {
        None => Ok(()),
        Some(pair) => Err(NotMonotone {
            attribute: registry.name(node.kind),
            position: registry.label(program, node),
            from_better: pair[0].describe(0),
            from_worse: pair[1].describe(0),
        }),
    }
}

#[derive(PartialEq)]
enum End {
    Best,
    Worst,
}

/// Shows a rule its own stratum at one end of the lattice, and lower strata as they were solved.
struct Extreme<'a, 'p, P: Program> {
    solution: &'a Solution<'p, P>,
    reader: Node,
    end: End,
    column: Option<Box<dyn Column>>,
    /// Whether every lower node that it read had been solved.
    is_complete: bool,
}

impl<P: Program> Source<P> for Extreme<'_, '_, P> {
    fn read(&mut self, node: Node, _: usize, _: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        let store = &self.solution.store;
        if store.stratum(node) < store.stratum(self.reader) {
            let found = store.last(node);
            self.is_complete &= found.is_some();
            return Some(self.column.insert(found?).state(0));
        }
        let column = self.column.insert(store.registry.rule(node).column());
        let row = column.push_best();
        if self.end == End::Worst {
            column.set_worst(row);
        }
        Some(column.state(row))
    }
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
                    None,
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
