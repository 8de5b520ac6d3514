//! Where nodes live, and the copy of them that other tiles may read.

use super::column::Column;
use crate::schedule::Schedule;
use crate::{Node, Program, Registry};
use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A node's number within its tile.
pub(crate) type Slot = u32;

/// The part of a node that its readers need.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub node: Node,
    /// Its row in its kind's column.
    pub row: u32,
    pub falls: u32,
    /// It will never change again, so reading it needs no subscription.
    pub is_final: bool,
}

/// The nodes of one tile.
#[derive(Default)]
pub(crate) struct Table {
    pub entries: Vec<Entry>,
    columns: Vec<Option<Box<dyn Column>>>,
}

impl Table {
    #[inline]
    pub fn column(&self, node: Node) -> &dyn Column {
        self.columns[node.kind.index()].as_deref().expect("a node's column exists")
    }

    #[inline]
    pub fn column_mut<P: Program>(&mut self, registry: &Registry<P>, node: Node) -> &mut dyn Column {
        if self.columns.is_empty() {
            self.columns.resize_with(registry.kinds.len(), || None);
        }
        &mut **self.columns[node.kind.index()].get_or_insert_with(|| registry.rule(node).column())
    }

    #[inline]
    pub fn state(&self, slot: Slot) -> &dyn Any {
        let entry = &self.entries[slot as usize];
        self.column(entry.node).state(entry.row)
    }

    /// Copies one node from its owner's table. New nodes must come in the order of their slots.
    pub fn copy<P: Program>(&mut self, registry: &Registry<P>, owner: &Table, slot: Slot) {
        let entry = owner.entries[slot as usize];
        match self.entries.get_mut(slot as usize) {
            Some(old) => *old = entry,
            None => self.entries.push(entry),
        }
        self.column_mut(registry, entry.node).put(entry.row, owner.state(slot));
    }
}

/// All that tiles share. Only `slots` changes during a step.
pub(crate) struct Store<'p, P: Program> {
    pub program: &'p P,
    pub registry: &'p Registry<P>,
    pub schedule: Schedule,
    pub strata: Vec<usize>,
    /// Each tile's nodes as of the last barrier.
    pub published: Vec<Table>,
    /// By kind and key, one more than the node's slot. Only the owning tile writes an element. Others
    /// ignore a slot beyond the published table, so what they see does not depend on timing.
    slots: Vec<OnceLock<Box<[AtomicU32]>>>,
}

impl<'p, P: Program> Store<'p, P> {
    pub fn new(program: &'p P, registry: &'p Registry<P>, schedule: Schedule) -> Self {
        Self {
            program,
            registry,
            strata: registry.strata(),
            published: schedule.waves.iter().map(|_| Table::default()).collect(),
            slots: registry.kinds().map(|_| OnceLock::new()).collect(),
            schedule,
        }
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

    /// A node's slot, for the tile that owns it.
    #[inline]
    pub fn slot(&self, node: Node) -> Option<Slot> {
        self.slots[node.kind.index()].get()?[node.key as usize].load(Relaxed).checked_sub(1)
    }

    pub fn set_slot(&self, node: Node, slot: Slot) {
        let slots = self.slots[node.kind.index()].get_or_init(|| {
            (0..self.registry.rule(node).count(self.program)).map(|_| AtomicU32::new(0)).collect()
        });
        slots[node.key as usize].store(slot + 1, Relaxed);
    }

    /// A node as of the last barrier, for any tile.
    #[inline]
    pub fn published(&self, tile: u32, node: Node) -> Option<(&Table, Slot)> {
        let table = &self.published[tile as usize];
        self.slot(node).filter(|&slot| (slot as usize) < table.entries.len()).map(|slot| (table, slot))
    }
}
