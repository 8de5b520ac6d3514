//! All that tiles share.

use super::board::{Board, Boards, Cells, Horizon, Slot};
use crate::schedule::Schedule;
use crate::{Attribute, Key, KindId, Node, Program, Registry};
use std::any::Any;
use std::sync::OnceLock;

pub(crate) struct Store<'p, P: Program> {
    pub program: &'p P,
    pub registry: &'p Registry<P>,
    pub schedule: Schedule,
    pub strata: Vec<usize>,
    pub boards: Boards,
    /// Whether every node keeps its entry, and the causes of its falls.
    pub explains: bool,
}

impl<'p, P: Program> Store<'p, P> {
    pub fn new(program: &'p P, registry: &'p Registry<P>, schedule: Schedule) -> Self {
        let boards = Boards(registry.kinds().map(|_| OnceLock::new()).collect());
        Self { program, registry, strata: registry.strata(), schedule, boards, explains: true }
    }

    #[inline]
    pub fn stratum(&self, node: Node) -> usize {
        self.strata[node.kind.index()]
    }

    #[inline]
    pub fn unit(&self, node: Node) -> usize {
        self.registry.rule(node).unit(self.program, node.key)
    }

    #[inline]
    pub fn tile(&self, unit: usize) -> u32 {
        self.schedule.seats[unit].tile
    }

    /// The cells of `A`, which are made if this is their first use.
    #[inline]
    pub fn cells<A: Attribute<Program = P>>(&self, kind: KindId) -> &Cells<A::State> {
        let new = || {
            Box::new(Cells::<A::State>::new(A::Key::count(self.program), A::Key::IS_SPARSE)) as Box<dyn Board>
        };
        let board: &dyn Any = &**self.boards.0[kind.index()].get_or_init(new);
        board.downcast_ref().expect("a kind's board holds its states")
    }

    /// A node's slot, for the tile that owns it, or between steps.
    #[inline]
    pub fn slot(&self, node: Node) -> Option<Slot> {
        self.boards.get(node.kind)?.slot(node.key)
    }

    /// Whether a node is final, and below its best. One that was final at once may have no slot.
    pub fn has_fallen(&self, node: Node) -> bool {
        self.boards
            .get(node.kind)
            .and_then(|board| board.column(node.key))
            .is_some_and(|state| !state.is_best(0))
    }

    /// A node's final state, after the solve.
    pub fn last(&self, node: Node) -> Option<&dyn Any> {
        self.boards.get(node.kind)?.last(node.key, Horizon::ALL)
    }
}
