//! All that tiles share.

use super::board::{Board, Table, Word};
use super::column::Column;
use crate::schedule::Schedule;
use crate::{KindId, Node, Program, Registry};
use rustc_hash::FxHashMap;

pub(crate) struct Store<'p, P: Program> {
    pub program: &'p P,
    pub registry: &'p Registry<P>,
    pub schedule: Schedule,
    pub strata: Vec<usize>,
    /// By kind, its place among those of its stratum.
    pub places: Vec<usize>,
    /// By kind.
    pub boards: Vec<Board>,
    /// If every node keeps its entry and the causes of its falls, these keep the slots of final nodes.
    pub slots: Option<Vec<Board>>,
}

/// A board for each kind. Those of one stratum with the same dense keys share a table.
fn boards<P: Program>(registry: &Registry<P>, strata: &[usize]) -> Vec<Board> {
    let mut tables = FxHashMap::<_, (Table, usize)>::default();
    let group = |kind: KindId| (strata[kind.index()], registry.kinds[kind.index()].dense_keys.ok_or(kind));
    let lane = |kind| {
        let count = &mut tables.entry(group(kind)).or_default().1;
        std::mem::replace(count, *count + 1)
    };
    let lanes: Vec<_> = registry.kinds().map(lane).collect();
    let board = |(kind, lane)| {
        let (table, stride) = tables[&group(kind)].clone();
        Board::new(table, stride, lane)
    };
    registry.kinds().zip(lanes).map(board).collect()
}

impl<'p, P: Program> Store<'p, P> {
    pub fn new(program: &'p P, registry: &'p Registry<P>, schedule: Schedule) -> Self {
        let strata = registry.strata();
        let place = |kind: usize| strata[..kind].iter().filter(|&&other| other == strata[kind]).count();
        let places = (0..strata.len()).map(place).collect();
        Self { program, registry, boards: boards(registry, &strata), strata, places, schedule, slots: None }
    }

    /// Makes every node keep its entry.
    pub fn keep_slots(&mut self) {
        self.slots = Some(boards(self.registry, &self.strata));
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

    #[inline]
    pub fn word(&self, node: Node) -> Word {
        self.boards[node.kind.index()].word(node.key)
    }

    /// Puts a kind on a list for [`Store::warm`], unless it is there.
    pub fn add_to_warm(&self, kinds: &mut Vec<(KindId, bool)>, kind: KindId) {
        let shares =
            |other: &(KindId, _)| self.boards[other.0.index()].shares_table(&self.boards[kind.index()]);
        if kinds.iter().all(|other| other.0 != kind) {
            kinds.push((kind, !kinds.iter().any(shares)));
        }
    }

    /// Loads the states of some units. With each kind comes whether its table of cells is wanted too.
    pub fn warm(&self, units: &[u32], kinds: &[(KindId, bool)]) {
        for &(kind, with_cells) in kinds {
            let board = &self.boards[kind.index()];
            self.registry.kinds[kind.index()].rule.warm(self.program, board, units, with_cells);
        }
    }

    /// A column that holds just a node's final state.
    pub fn last(&self, node: Node) -> Option<Box<dyn Column>> {
        self.registry.rule(node).last(&self.boards[node.kind.index()], node.key)
    }
}
