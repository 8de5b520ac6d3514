//! All that tiles share.

use super::board::{Board, Stamp, Table, Word};
use super::column::Column;
use super::tile::Tile;
use crate::schedule::Schedule;
use crate::{Cause, Counts, KindId, Node, Program, Registry, Stop};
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

    /// Makes a tile's open nodes of a stratum final: as they are at a fixpoint, and otherwise at their worst.
    pub fn settle(
        &self,
        tile: &mut Tile<P::Place>,
        stratum: usize,
        stamp: Stamp,
        stop: Stop,
        counts: &mut [Counts],
    ) {
        tile.agendas[stratum].subscriptions = Vec::new();
        tile.agendas[stratum].tasks = Default::default();
        for slot in std::mem::take(&mut tile.agendas[stratum].open) {
            let node = tile.entries[slot as usize].node;
            let (rule, board) = (self.registry.rule(node), &self.boards[node.kind.index()]);
            if std::mem::replace(&mut tile.entries[slot as usize].is_final, true) {
                continue;
            }
            if stop == Stop::Fixpoint {
                rule.settle(self.program, board, node.key, stamp, tile.state(slot));
            } else {
                let mut worst = rule.column();
                let row = worst.push_best();
                worst.set_worst(row);
                rule.settle(self.program, board, node.key, stamp, Some(worst.state(row)));
                let reason = "was unfinished when the work budget ended";
                tile.blame(slot, &[Cause { reason, place: None, via: None }]);
                counts[node.kind.index()].cut += 1;
            }
        }
        tile.tidy();
    }

    /// Shows other tiles the states that fell and may fall further.
    pub fn publish(&mut self, tile: &mut Tile<P::Place>) {
        for &slot in &tile.changed {
            let entry = tile.entries[slot as usize];
            if let Some(state) = tile.state(slot).filter(|_| !entry.is_final) {
                let new = || self.registry.rule(entry.node).column();
                self.boards[entry.node.kind.index()].set_draft(entry.node.key, entry.falls, state, new);
            }
        }
        tile.changed.clear();
    }

    /// A column that holds just a node's final state.
    pub fn last(&self, node: Node) -> Option<Box<dyn Column>> {
        self.registry.rule(node).last(&self.boards[node.kind.index()], node.key)
    }
}
