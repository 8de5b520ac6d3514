//! A team's shared memory, as its threads see it.
//!
//! A plain load that races with a store gives `undef`, so only stores that happen before a load matter.
//! Those are the thread's own, and those that reach it by synchronization, of which there are two kinds:
//!
//! - All threads pass an aligned barrier together. Afterwards a cell holds what thread 0 saw there, or what
//!   another thread wrote last. So a store of thread 0 replaces the old value for all.
//! - Anything else may pair with any other such point in the launch. There a thread gives away what it has
//!   written since the last aligned barrier, and may from then on see all that is ever given away.

use super::known::Known;
use super::survey::{Footprint, Survey};
use optimist_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// A kernel's further cells are not followed.
const CELLS: usize = 96;

bitflags::bitflags! {
    /// How a global is accessed, other than cell by cell.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Blur: u8 {
        /// Any part may be read at any time.
        const READ = 1;
        /// Any part may be written at any time.
        const WRITTEN = 2;
        /// Any pointer may point into it.
        const ESCAPED = 4;
    }
}

/// Part of a global that is loaded and stored whole, with one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub global: GlobalId,
    pub offset: i64,
    pub size: u32,
    pub ty: Type,
}

impl Cell {
    /// Whether the two share a byte.
    fn overlaps(&self, other: &Cell) -> bool {
        let end = |cell: &Cell| cell.offset.saturating_add(cell.size.into());
        self.global == other.global && self.offset < end(other) && other.offset < end(self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot {
    /// What a load would give.
    seen: Known,
    /// What the thread has written last, if that was after the last aligned barrier.
    written: Known,
}

const UNTOUCHED: Slot = Slot { seen: Known::Junk, written: Known::Nothing };

fn slot(slots: &[Slot], cell: usize) -> Slot {
    slots.get(cell).copied().unwrap_or(UNTOUCHED)
}

/// The cells at one point, for thread 0 and for the other threads. `None` if they do not get there.
#[derive(Clone, Default)]
pub struct View([Option<Rc<Vec<Slot>>>; 2]);

impl View {
    /// The view of a team that has just started.
    pub fn start() -> View {
        View([Some(Rc::default()), Some(Rc::default())])
    }

    /// Whether no thread gets here.
    pub fn is_unreached(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Whether thread 0 alone gets here.
    pub fn is_first_only(&self) -> bool {
        self.0[1].is_none()
    }

    /// The view with thread 0, the others, both or neither.
    pub fn only(&self, kept: [bool; 2]) -> View {
        View([0, 1].map(|side| self.0[side].clone().filter(|_| kept[side])))
    }
}

/// What is true of shared memory throughout a launch. It only grows.
pub struct Shared<'m> {
    module: &'m Module,
    survey: &'m Survey,
    cells: Vec<Cell>,
    /// By cell, what threads give away.
    given: Vec<Known>,
    blurs: FxHashMap<GlobalId, Blur>,
    /// The functions that run without being walked, and all that they name.
    pub unwalked: FxHashSet<FunctionId>,
    /// The functions whose address has been forgotten.
    pub lost: FxHashSet<FunctionId>,
    /// Whether unknown code runs.
    pub calls_unknown: bool,
    has_synchronized: bool,
    /// Whether something has grown that the current walk may have relied on.
    is_stale: bool,
}

impl<'m> Shared<'m> {
    pub fn new(module: &'m Module) -> Self {
        Shared {
            module,
            survey: module.summary(),
            cells: Vec::new(),
            given: Vec::new(),
            blurs: FxHashMap::default(),
            unwalked: FxHashSet::default(),
            lost: FxHashSet::default(),
            calls_unknown: false,
            has_synchronized: false,
            is_stale: false,
        }
    }

    /// Ends a walk, and says whether its results stand.
    pub fn settle(&mut self) -> bool {
        if self.calls_unknown {
            let targets: Vec<_> = self.lost.iter().chain(&self.survey.open).copied().collect();
            targets.into_iter().for_each(|function| self.run_unwalked(function));
        }
        self.has_synchronized = false;
        !std::mem::take(&mut self.is_stale)
    }

    /// How a global is accessed, other than cell by cell.
    pub fn blur_of(&self, global: GlobalId) -> Blur {
        if self.survey.follows(global) {
            self.blurs.get(&global).copied().unwrap_or_default()
        } else {
            Blur::all()
        }
    }

    /// The followed globals that are accessed in such a way.
    pub fn blurred(&self, blur: Blur) -> impl Iterator<Item = GlobalId> {
        self.blurs.iter().filter(move |entry| entry.1.contains(blur)).map(|entry| *entry.0)
    }

    /// Notes an access through `pointer` that is not to a cell.
    pub fn blur(&mut self, pointer: Known, blur: Blur) {
        if let Some(global) = pointer.global().filter(|&global| !self.blur_of(global).contains(blur)) {
            *self.blurs.entry(global).or_default() |= blur;
            self.is_stale |= self.cells.iter().any(|cell| cell.global == global);
        }
    }

    /// Notes that a value goes where it is not followed.
    pub fn lose(&mut self, known: Known) {
        if let Known::Constant(Value::Function(function)) = known {
            self.lost.insert(function);
        }
        self.blur(known, Blur::all());
    }

    /// What is true of both values.
    pub fn either(&mut self, a: Known, b: Known) -> Known {
        let known = a.either(b);
        if known == Known::Any {
            self.lose(a);
            self.lose(b);
        }
        known
    }

    /// Allows for all that a function and those that it names may do, at any time.
    pub fn run_unwalked(&mut self, function: FunctionId) {
        let mut pending = vec![function];
        while let Some(function) = pending.pop() {
            if self.unwalked.insert(function) && self.survey.relevant.contains(function.index()) {
                self.calls_unknown |= self.survey.calls_unknown(self.module, function);
                for &(global, only_reads) in &self.module.digest::<Footprint>(function).0 {
                    self.blur(Known::Inside(global), if only_reads { Blur::READ } else { Blur::all() });
                }
                pending
                    .extend(self.survey.names.successors(function.index()).iter().map(|&id| FunctionId(id)));
            }
        }
    }

    /// Adds the threads of `from` to `into`, and says whether that changed it.
    pub fn merge(&mut self, into: &mut View, from: &View) -> bool {
        let mut has_changed = false;
        for (into, from) in into.0.iter_mut().zip(&from.0) {
            let Some(from) = from else { continue };
            let merged = match into {
                None => from.clone(),
                Some(old) if Rc::ptr_eq(old, from) || old == from => continue,
                Some(old) => {
                    let both = (0..old.len().max(from.len())).map(|cell| (slot(old, cell), slot(from, cell)));
                    let either = |(a, b): (Slot, Slot)| Slot {
                        seen: self.either(a.seen, b.seen),
                        written: self.either(a.written, b.written),
                    };
                    Rc::new(both.map(either).collect())
                }
            };
            has_changed |= into.as_ref() != Some(&merged);
            *into = Some(merged);
        }
        has_changed
    }

    /// The number of a cell, unless its global is written in other ways too.
    fn number(&mut self, cell: Cell) -> Option<usize> {
        if self.blur_of(cell.global).contains(Blur::WRITTEN) {
            return None;
        }
        let place = self.cells.iter().position(|other| other.overlaps(&cell)).unwrap_or(self.cells.len());
        if place == self.cells.len() && place < CELLS {
            self.cells.push(cell);
            self.given.push(Known::Nothing);
        }
        if self.cells.get(place) != Some(&cell) {
            self.blur(Known::Inside(cell.global), Blur::WRITTEN);
            return None;
        }
        Some(place)
    }

    pub fn load(&mut self, view: &View, cell: Cell) -> Known {
        let Some(cell) = self.number(cell) else { return Known::Any };
        let seen =
            view.0.iter().flatten().fold(Known::Junk, |all, slots| self.either(all, slot(slots, cell).seen));
        if seen == Known::Junk { Known::Any } else { seen }
    }

    pub fn store(&mut self, view: &mut View, cell: Cell, value: Known) {
        let number = self.number(cell);
        if !self.blur_of(cell.global).is_empty() {
            self.lose(value);
        }
        let Some(cell) = number else { return };
        // What speaks of the storing thread is not true of one that loads it.
        let value = if matches!(value, Known::Stack | Known::Thread | Known::InFirst(_)) {
            Known::Any
        } else {
            value
        };
        for slots in view.0.iter_mut().flatten().map(Rc::make_mut) {
            slots.resize(slots.len().max(cell + 1), UNTOUCHED);
            slots[cell] = Slot { seen: value, written: value };
        }
    }

    /// Passes an aligned barrier.
    pub fn barrier(&mut self, view: &mut View) {
        let [Some(first), others] = &view.0 else { return self.synchronize(view) };
        let others = others.as_ref().map_or(&[][..], |slots| slots);
        let after = |cell| Slot {
            seen: self.either(slot(first, cell).seen, slot(others, cell).written),
            ..UNTOUCHED
        };
        let after = Rc::new((0..first.len().max(others.len())).map(after).collect::<Vec<_>>());
        view.0.iter_mut().flatten().for_each(|slots| *slots = after.clone());
    }

    /// Passes any other point that may order this thread against another.
    pub fn synchronize(&mut self, view: &mut View) {
        for (cell, slot) in view.0.iter().flatten().flat_map(|slots| slots.iter().enumerate()) {
            let given = self.either(self.given[cell], slot.written);
            self.is_stale |=
                std::mem::replace(&mut self.given[cell], given) != given && self.has_synchronized;
        }
        self.has_synchronized = true;
        for slots in view.0.iter_mut().flatten() {
            for cell in 0..self.given.len() {
                let seen = self.either(slot(slots, cell).seen, self.given[cell]);
                if seen != slot(slots, cell).seen {
                    let slots = Rc::make_mut(slots);
                    slots.resize(slots.len().max(cell + 1), UNTOUCHED);
                    slots[cell].seen = seen;
                }
            }
        }
    }
}
