//! The states of one kind that every tile may read, by key.
//!
//! Most nodes are final after one update. Their owner writes them here at once, with the number of its job,
//! and other tiles ignore them until that job's step is over. So a barrier has only the rest to copy.

use super::column::Column;
use crate::Lattice;
use crate::context::typed;
use rustc_hash::FxHashMap;
use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A node's number within its tile.
pub(crate) type Slot = u32;

/// The number of a job: one tile's share of one step.
pub(crate) type Stamp = u32;

/// Marks an answer that was read off the program, which is the same whenever it is seen.
pub(crate) const KNOWN: Stamp = 0;

/// Which final states a job may see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Horizon {
    /// The first job of its step.
    pub step: Stamp,
    pub own: Stamp,
}

impl Horizon {
    /// Between steps, and after the last.
    pub const ALL: Horizon = Horizon { step: Stamp::MAX, own: Stamp::MAX };
}

/// How many cells of sparse keys are made at a time.
const PAGE: usize = 16;

type Page<S> = Box<[Cell<S>]>;

struct Cell<S> {
    /// One more than the node's slot. Only the owning tile touches it during a step.
    slot: AtomicU32,
    last: OnceLock<(Stamp, S)>,
}

fn empty<S>(count: usize) -> Page<S> {
    (0..count).map(|_| Cell { slot: AtomicU32::new(0), last: OnceLock::new() }).collect()
}

pub(crate) struct Cells<S> {
    /// All cells, unless the keys are sparse.
    dense: Page<S>,
    pages: Box<[OnceLock<Page<S>>]>,
    /// The nodes that had fallen and were not final at the last barrier, with the number of their falls.
    drafts: FxHashMap<u32, (u32, S)>,
}

impl<S> Cells<S> {
    pub fn new(count: usize, is_sparse: bool) -> Self {
        let (dense, pages) = if is_sparse { (0, count.div_ceil(PAGE)) } else { (count, 0) };
        Cells {
            dense: empty(dense),
            pages: (0..pages).map(|_| OnceLock::new()).collect(),
            drafts: FxHashMap::default(),
        }
    }

    #[inline]
    fn find(&self, key: u32) -> Option<&Cell<S>> {
        let key = key as usize;
        self.dense.get(key).or_else(|| Some(&self.pages[key / PAGE].get()?[key % PAGE]))
    }

    #[inline]
    fn cell(&self, key: u32) -> &Cell<S> {
        let key = key as usize;
        self.dense.get(key).unwrap_or_else(|| &self.pages[key / PAGE].get_or_init(|| empty(PAGE))[key % PAGE])
    }

    #[inline]
    pub fn last(&self, key: u32, horizon: Horizon) -> Option<&(Stamp, S)> {
        self.find(key)?.last.get().filter(|last| last.0 < horizon.step || last.0 == horizon.own)
    }

    #[inline]
    pub fn clear_slot(&self, key: u32) {
        self.cell(key).slot.store(0, Relaxed);
    }

    /// Writes a final state, unless there is one.
    #[inline]
    pub fn settle(&self, key: u32, stamp: Stamp, state: S) {
        self.cell(key).last.get_or_init(|| (stamp, state));
    }
}

/// [`Cells`], with the type of their states erased.
pub(crate) trait Board: Any + Send + Sync {
    fn slot(&self, key: u32) -> Option<Slot>;
    fn set_slot(&self, key: u32, slot: Slot);
    fn last(&self, key: u32, horizon: Horizon) -> Option<&dyn Any>;
    /// A column that holds just the final state.
    fn column(&self, key: u32) -> Option<Box<dyn Column>>;
    /// `None` stands for the best state.
    fn settle(&self, key: u32, stamp: Stamp, state: Option<&dyn Any>);
    fn settle_worst(&self, key: u32, stamp: Stamp);
    fn draft(&self, key: u32) -> Option<(u32, &dyn Any)>;
    fn set_draft(&mut self, key: u32, falls: u32, state: &dyn Any);
    fn clear_drafts(&mut self);
}

impl<S: Lattice> Board for Cells<S> {
    #[inline]
    fn slot(&self, key: u32) -> Option<Slot> {
        self.find(key)?.slot.load(Relaxed).checked_sub(1)
    }
    #[inline]
    fn set_slot(&self, key: u32, slot: Slot) {
        self.cell(key).slot.store(slot + 1, Relaxed);
    }
    fn last(&self, key: u32, horizon: Horizon) -> Option<&dyn Any> {
        Some(&Cells::last(self, key, horizon)?.1)
    }
    fn column(&self, key: u32) -> Option<Box<dyn Column>> {
        Some(Box::new(vec![Cells::last(self, key, Horizon::ALL)?.1.clone()]))
    }
    fn settle(&self, key: u32, stamp: Stamp, state: Option<&dyn Any>) {
        Cells::settle(self, key, stamp, state.map_or_else(S::best, |state| typed::<S>(state).clone()));
    }
    fn settle_worst(&self, key: u32, stamp: Stamp) {
        Cells::settle(self, key, stamp, S::worst());
    }
    fn draft(&self, key: u32) -> Option<(u32, &dyn Any)> {
        self.drafts.get(&key).map(|(falls, state)| (*falls, state as &dyn Any))
    }
    fn set_draft(&mut self, key: u32, falls: u32, state: &dyn Any) {
        self.drafts.insert(key, (falls, typed::<S>(state).clone()));
    }
    fn clear_drafts(&mut self) {
        self.drafts = FxHashMap::default();
    }
}

/// Each kind's board, made on first use.
pub(crate) struct Boards(pub Vec<OnceLock<Box<dyn Board>>>);

impl Boards {
    #[inline]
    pub fn get(&self, kind: crate::KindId) -> Option<&dyn Board> {
        self.0[kind.index()].get().map(|board| &**board)
    }

    pub fn get_mut(&mut self, kind: crate::KindId) -> Option<&mut dyn Board> {
        Some(&mut **self.0[kind.index()].get_mut()?)
    }

    #[inline]
    pub fn cells<S: Lattice>(&self, kind: crate::KindId) -> Option<&Cells<S>> {
        (self.get(kind)? as &dyn Any).downcast_ref()
    }
}
