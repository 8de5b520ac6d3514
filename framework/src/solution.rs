//! The result of a solve: states, and the reasons for them.

use crate::context::Source;
use crate::solver::board::{Horizon, KNOWN, Slot};
use crate::solver::column::Column;
use crate::solver::store::Store;
use crate::solver::tile::Tile;
use crate::{
    Attribute, Cause, Facts, KindId, Lattice, Node, Program, Registry, Statistics, ThreadUse, Trace,
};
use std::any::Any;

/// The final state of every node that was created.
pub struct Solution<'p, P: Program> {
    pub(crate) store: Store<'p, P>,
    pub(crate) tiles: Vec<Option<Box<Tile<P::Place>>>>,
    /// What [`Store::warm`] takes, for the kinds that were seeded in every unit.
    pub(crate) seeded: Vec<(KindId, bool)>,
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
        let board = &self.store.boards[node.kind.index()];
        match board.word(node.key) {
            word if word.is_final(Horizon::ALL) => {
                Some(board.state(node.key, word, |it| it, A::State::clone))
            }
            _ => registry.known::<A>(node.kind, program, key),
        }
    }

    /// The state of `A` at `key`. One that is not [solved](Solution::solved) is the worst, which is true.
    #[inline]
    pub fn get<A: Attribute<Program = P>>(&self, key: A::Key) -> A::State {
        self.solved::<A>(key).unwrap_or_else(A::State::worst)
    }

    /// Starts to [load](crate::warm) the states of some units, before a walk over most of them.
    pub fn warm(&self, units: &[u32]) {
        self.store.warm(units, &self.seeded);
    }

    /// Keeps the counts, and leaves the rest to be freed by another thread.
    pub fn into_counts(self, workers: &crate::Workers) -> (Statistics, ThreadUse) {
        workers.discard((self.tiles, self.store.boards));
        (self.statistics, self.thread_use)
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
        self.tiles.iter().flatten().flat_map(|tile| &tile.entries).map(|entry| entry.node)
    }

    /// How often a node's rule ran.
    pub fn updates(&self, node: Node) -> u32 {
        self.locate(node).map_or(0, |(tile, slot)| tile.entries[slot as usize].updates)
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
        let view = |column: &dyn Column, is_known| AnyState {
            text: column.describe(0),
            is_best: column.is_best(0),
            is_worst: column.is_worst(0),
            is_known,
        };
        match self.column(node) {
            Some(column) => Some(view(&*column, false)),
            None => Some(view(&*registry.rule(node).known(program, registry, node)?, true)),
        }
    }

    /// Whether a node's state claims something that it does not in another solution of the same problem.
    pub fn is_better(&self, node: Node, other: &Self) -> bool {
        self.column(node).is_some_and(|ours| match other.store.last(node) {
            Some(theirs) => !ours.is_below(0, theirs.state(0)),
            None => !ours.is_worst(0),
        })
    }

    /// What a [traced](crate::Solver::traced) solve recorded.
    pub fn trace(&self) -> Option<&Trace> {
        self.trace.as_ref()
    }

    /// What a node's rule reads, given the final states: the nodes and known answers that its state rests on.
    pub fn dependencies(&self, node: Node) -> Vec<Node> {
        let mut reads = self.locate(node).map_or_else(Vec::new, |_| self.replay(node, None).1);
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    pub(crate) fn locate(&self, node: Node) -> Option<(&Tile<P::Place>, Slot)> {
        let slot = self.store.slots.as_ref()?[node.kind.index()].word(node.key).slot()?;
        Some((self.tiles[self.store.tile(self.store.unit(node)) as usize].as_ref()?, slot))
    }

    /// A column that holds just the state of a node that was created.
    pub(crate) fn column(&self, node: Node) -> Option<Box<dyn Column>> {
        self.store.last(node).filter(|_| self.store.word(node).stamp() != KNOWN)
    }

    /// Runs a node's rule once more on the final states, from `start` or the best. Returns its result and its reads.
    pub(crate) fn replay(&self, node: Node, start: Option<&dyn Any>) -> (Box<dyn Column>, Vec<Node>) {
        let Store { program, registry, .. } = self.store;
        let mut source = Replay { store: &self.store, reads: Vec::new(), last: None };
        (registry.rule(node).evaluate(program, registry, node, start, &mut source), source.reads)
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
    last: Option<Box<dyn Column>>,
}

impl<P: Program> Source<P> for Replay<'_, P> {
    fn read(&mut self, node: Node, _: usize, _: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        self.reads.push(node);
        Some(self.last.insert(self.store.last(node)?).state(0))
    }

    fn hears_known(&self) -> bool {
        true
    }
}
