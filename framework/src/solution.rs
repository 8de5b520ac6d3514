//! The result of a solve: states, and the reasons for them.

use crate::context::{Source, typed};
use crate::solver::column::Column;
use crate::solver::store::{Slot, Store};
use crate::solver::tile::Tile;
use crate::{Attribute, Cause, Facts, Key, Lattice, Node, Program, Registry, Statistics, ThreadUse, Trace};
use std::any::Any;

/// The final state of every node that was created.
pub struct Solution<'p, P: Program> {
    pub(crate) store: Store<'p, P>,
    pub(crate) tiles: Vec<Option<Box<Tile<P::Place>>>>,
    pub(crate) statistics: Statistics,
    pub(crate) thread_use: ThreadUse,
    pub(crate) trace: Option<Trace>,
}

/// A state, for code that does not know its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnyState {
    /// Its `Debug` form.
    pub text: String,
    /// Whether it is the best of its lattice.
    pub is_best: bool,
    /// Whether it is the worst.
    pub is_worst: bool,
    /// Whether it was [read off the program](Attribute::known) or [fed in](Registry::feed), with no rule run.
    pub is_known: bool,
}

impl<'p, P: Program> Solution<'p, P> {
    /// The program.
    pub fn program(&self) -> &'p P {
        self.store.program
    }

    /// The kinds.
    pub fn registry(&self) -> &'p Registry<P> {
        self.store.registry
    }

    /// The state of `A` at `key`, unless nothing asked for it or the budget ended first.
    #[inline]
    pub fn solved<A: Attribute<Program = P>>(&self, key: A::Key) -> Option<A::State> {
        let Store { program, registry, .. } = self.store;
        let node = registry.node::<A>(program, key);
        registry.known::<A>(node.kind, program, key).or_else(|| {
            let (table, slot) = self.store.published(self.store.tile(key.unit(program)), node)?;
            Some(typed::<A::State>(table.state(slot)).clone())
        })
    }

    /// The state of `A` at `key`. One that is not [solved](Solution::solved) is the worst, which is true.
    #[inline]
    pub fn get<A: Attribute<Program = P>>(&self, key: A::Key) -> A::State {
        self.solved::<A>(key).unwrap_or_else(A::State::worst)
    }

    /// The counted work.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// How the updates were spread over the threads.
    pub fn thread_use(&self) -> &ThreadUse {
        &self.thread_use
    }

    /// Every node that was created.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.store.published.iter().flat_map(|table| &table.entries).map(|entry| entry.node)
    }

    /// How often a node's rule ran.
    pub fn updates(&self, node: Node) -> u32 {
        self.locate(node).map_or(0, |(tile, slot)| tile.private[slot as usize].updates)
    }

    /// What lowered a node, oldest first. It is empty for a perfect node and for a known answer.
    pub fn causes(&self, node: Node) -> Vec<Cause<P::Place>> {
        self.locate(node).map_or_else(Vec::new, |(tile, slot)| tile.causes(slot))
    }

    /// The way from a node to the root of its first fall. It has no cycle, because a state that
    /// lowers another has fallen earlier.
    pub fn chain(&self, node: Node) -> impl Iterator<Item = (Node, Cause<P::Place>)> {
        let link = |node| Some((node, *self.causes(node).first()?));
        std::iter::successors(link(node), move |(_, cause)| link(cause.via?))
    }

    /// A node's final state, whatever its type. One that is neither known nor solved has none.
    pub fn state(&self, node: Node) -> Option<AnyState> {
        let Store { program, registry, .. } = self.store;
        let view = |column: &dyn Column, row, is_known| AnyState {
            text: column.describe(row),
            is_best: column.is_best(row),
            is_worst: column.is_worst(row),
            is_known,
        };
        match self.row(node) {
            Some((column, row)) => Some(view(column, row, false)),
            None => Some(view(&*registry.rule(node).known(program, registry, node)?, 0, true)),
        }
    }

    /// Whether a node's state claims something that it does not in another solution of the same problem.
    pub fn is_better(&self, node: Node, other: &Self) -> bool {
        self.row(node).is_some_and(|(ours, row)| match other.row(node) {
            Some((theirs, their_row)) => !ours.is_below(row, theirs.state(their_row)),
            None => !ours.is_worst(row),
        })
    }

    /// What a [traced](crate::Solver::traced) solve recorded.
    pub fn trace(&self) -> Option<&Trace> {
        self.trace.as_ref()
    }

    /// What a node's rule reads, given the final states: the nodes and known answers that its state rests on.
    pub fn dependencies(&self, node: Node) -> Vec<Node> {
        let mut reads = self.locate(node).map_or_else(Vec::new, |_| self.replay(node).1);
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    pub(crate) fn locate(&self, node: Node) -> Option<(&Tile<P::Place>, Slot)> {
        let slot = self.store.slot(node)?;
        Some((self.tiles[self.store.tile(self.store.unit(node)) as usize].as_ref()?, slot))
    }

    pub(crate) fn row(&self, node: Node) -> Option<(&dyn Column, u32)> {
        self.locate(node).map(|(tile, slot)| (tile.table.column(node), tile.table.entries[slot as usize].row))
    }

    /// Runs a node's rule once more on the final states. Returns its result and its reads.
    pub(crate) fn replay(&self, node: Node) -> (Box<dyn Column>, Vec<Node>) {
        let Store { program, registry, .. } = self.store;
        let mut source = Replay { store: &self.store, reads: Vec::new() };
        (registry.rule(node).evaluate(program, registry, node, &mut source), source.reads)
    }
}

impl<'p, P: Program> Facts<'p, P> for &Solution<'p, P> {
    #[inline]
    fn program(&self) -> &'p P {
        self.store.program
    }
    #[inline]
    fn get<A: Attribute<Program = P>>(&mut self, key: A::Key) -> A::State {
        Solution::get::<A>(self, key)
    }
}

struct Replay<'a, P: Program> {
    store: &'a Store<'a, P>,
    reads: Vec<Node>,
}

impl<P: Program> Source<P> for Replay<'_, P> {
    fn read(&mut self, node: Node, unit: usize, _: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        self.reads.push(node);
        self.store.published(self.store.tile(unit), node).map(|(table, slot)| table.state(slot))
    }

    fn hears_known(&self) -> bool {
        true
    }
}
