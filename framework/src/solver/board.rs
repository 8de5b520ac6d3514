//! The states of one kind that every tile may read, by key.
//!
//! Most nodes are final after one update. Their owner writes them here at once, with the number of its job,
//! which tells each reader whether it may look yet. A node takes one word, and the kinds of a stratum that have
//! the same type of key lie side by side, so that all facts of one function share a cache line or two.

use super::column::Column;
use crate::{Key, Lattice, warm};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

/// A node's number within its tile.
pub(crate) type Slot = u32;

/// The number of a job: one tile's share of one step.
pub(crate) type Stamp = u32;

/// Marks an answer that was read off the program, which is the same whenever it is seen.
pub(crate) const KNOWN: Stamp = 1;

/// Which final states a job may see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Horizon {
    /// The first job of its step.
    pub step: Stamp,
    pub own: Stamp,
}

impl Horizon {
    /// While no job runs.
    pub const ALL: Horizon = Horizon { step: Stamp::MAX, own: Stamp::MAX };
}

/// How many sparse items are made at a time.
const PAGE: usize = 16;

/// An array that is made at once, or page by page.
pub(crate) struct Paged<T> {
    len: usize,
    dense: Box<[T]>,
    pages: Box<[OnceLock<Box<[T]>>]>,
}

fn defaults<T: Default>(count: usize) -> Box<[T]> {
    std::iter::repeat_with(T::default).take(count).collect()
}

impl<T: Default> Paged<T> {
    fn new(len: usize, is_sparse: bool) -> Self {
        let (dense, pages) = if is_sparse { (0, len.div_ceil(PAGE)) } else { (len, 0) };
        Paged { len, dense: defaults(dense), pages: defaults(pages) }
    }

    #[inline]
    fn find(&self, index: usize) -> Option<&T> {
        self.dense.get(index).or_else(|| Some(&self.pages[index / PAGE].get()?[index % PAGE]))
    }

    #[inline]
    fn make(&self, index: usize) -> &T {
        self.find(index)
            .unwrap_or_else(|| &self.pages[index / PAGE].get_or_init(|| defaults(PAGE))[index % PAGE])
    }
}

/// A final node's stamp and the code of its state, or else zero and one more than its slot.
#[derive(Default)]
pub(crate) struct Cell(AtomicU64);

/// The codes of states. One that [packs](Lattice::pack) has that number plus `PACKED`.
const BEST: u32 = 0;
const WORST: u32 = 1;
const STORED: u32 = 2;
const PACKED: u32 = 3;

/// What a cell held when it was read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Word(u64);

impl Word {
    #[inline]
    pub fn stamp(self) -> Stamp {
        (self.0 >> 32) as Stamp
    }

    /// Whether there is no such node yet.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The slot of a node that is not final.
    #[inline]
    pub fn slot(self) -> Option<Slot> {
        u32::try_from(self.0).ok()?.checked_sub(1)
    }

    #[inline]
    pub fn is_final(self, horizon: Horizon) -> bool {
        self.stamp().wrapping_sub(1) < horizon.step - 1 || self.stamp() == horizon.own
    }

    /// Whether the node is final, and below its best.
    pub fn has_fallen(self) -> bool {
        self.is_final(Horizon::ALL) && self.0 as u32 != BEST
    }
}

impl Cell {
    #[inline]
    pub fn word(&self) -> Word {
        Word(self.0.load(Acquire))
    }

    #[inline]
    pub fn set_slot(&self, slot: Slot) {
        self.0.store(u64::from(slot) + 1, Release);
    }
}

/// The cells of some kinds, key after key. They are made on first use.
pub(crate) type Table = Arc<OnceLock<Paged<Cell>>>;

pub(crate) struct Board {
    table: Table,
    /// How many kinds share the table, and this one's place among them.
    stride: usize,
    lane: usize,
    /// The final states that do not fit a word, as a `Paged<OnceLock<S>>`.
    stored: OnceLock<Box<dyn Any + Send + Sync>>,
    /// The nodes that had fallen and were not final at the last barrier: their falls, and their rows.
    drafts: FxHashMap<u32, (u32, u32)>,
    rows: Option<Box<dyn Column>>,
}

impl Board {
    pub fn new(table: Table, stride: usize, lane: usize) -> Self {
        Board { table, stride, lane, stored: OnceLock::new(), drafts: FxHashMap::default(), rows: None }
    }

    #[inline]
    pub fn find(&self, key: u32) -> Option<&Cell> {
        self.table.get()?.find(key as usize * self.stride + self.lane)
    }

    #[inline]
    pub fn word(&self, key: u32) -> Word {
        self.find(key).map_or_else(Word::default, Cell::word)
    }

    pub fn shares_table(&self, other: &Board) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }

    /// Loads the stored states of some keys, and perhaps their cells, with those of the other kinds in the table.
    #[inline]
    pub fn warm<S: Lattice>(&self, keys: impl Iterator<Item = Range<usize>>, with_cells: bool) {
        let cells = self.table.get().filter(|_| with_cells).map_or(&[][..], |table| &table.dense);
        let stored = self.states::<S>().map_or(&[][..], |states| &states.dense);
        for keys in keys.take_while(|_| cells.len() + stored.len() > 0) {
            cells.get(keys.start * self.stride..keys.end * self.stride).inspect(|cells| warm(cells));
            stored.get(keys).inspect(|states| warm(states));
        }
    }

    #[inline]
    pub fn cell<P, K: Key<P>>(&self, program: &P, key: u32) -> &Cell {
        self.find(key).unwrap_or_else(|| self.make(K::count(program), K::IS_SPARSE, key))
    }

    #[cold]
    fn make(&self, keys: usize, is_sparse: bool, key: u32) -> &Cell {
        let cells = self.table.get_or_init(|| Paged::new(keys * self.stride, is_sparse));
        cells.make(key as usize * self.stride + self.lane)
    }

    /// The state in a final node's word. `lend` takes one that is kept here, and `give` any other.
    #[inline]
    pub fn state<'a, S: Lattice, R>(
        &'a self,
        key: u32,
        word: Word,
        give: impl FnOnce(S) -> R,
        lend: impl FnOnce(&'a S) -> R,
    ) -> R {
        give(match word.0 as u32 {
            BEST => S::best(),
            WORST => S::worst(),
            STORED => return lend(self.stored(key).expect("a state is stored before its word")),
            code => S::unpack(code - PACKED),
        })
    }

    fn states<S: Lattice>(&self) -> Option<&Paged<OnceLock<S>>> {
        self.stored.get()?.downcast_ref()
    }

    fn stored<S: Lattice>(&self, key: u32) -> Option<&S> {
        self.states::<S>()?.find(key as usize)?.get()
    }

    /// Makes a node final. Only a known answer may be written twice.
    #[inline]
    pub fn settle<S: Lattice>(&self, cell: &Cell, key: u32, stamp: Stamp, state: S) {
        let code = match () {
            () if state.is_best() => BEST,
            () if state.is_worst() => WORST,
            () => match state.pack().and_then(|number| number.checked_add(PACKED)) {
                Some(code) => code,
                None => self.store(key, state),
            },
        };
        cell.0.store(u64::from(stamp) << 32 | u64::from(code), Release);
    }

    #[inline(never)]
    fn store<S: Lattice>(&self, key: u32, state: S) -> u32 {
        let new = || {
            let cells = self.table.get().expect("the node has a cell");
            let is_sparse = cells.dense.is_empty() || size_of::<S>() > 32;
            Box::new(Paged::<OnceLock<S>>::new(cells.len / self.stride, is_sparse)) as Box<_>
        };
        let states = self.stored.get_or_init(new).downcast_ref::<Paged<OnceLock<S>>>();
        states.expect("a kind's board holds its states").make(key as usize).get_or_init(|| state);
        STORED
    }

    pub fn draft(&self, key: u32) -> Option<(u32, &dyn Any)> {
        let &(falls, row) = self.drafts.get(&key)?;
        Some((falls, self.rows.as_ref()?.state(row)))
    }

    pub fn set_draft(
        &mut self,
        key: u32,
        falls: u32,
        state: &dyn Any,
        new: impl FnOnce() -> Box<dyn Column>,
    ) {
        let next = self.drafts.len() as u32;
        let draft = self.drafts.entry(key).or_insert((0, next));
        if std::mem::replace(&mut draft.0, falls) != falls {
            self.rows.get_or_insert_with(new).put(draft.1, state);
        }
    }

    pub fn clear_drafts(&mut self) {
        (self.drafts, self.rows) = Default::default();
    }
}
