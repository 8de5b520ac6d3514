//! One tile's share of a step: it runs its nodes until they are quiet.
//!
//! A tile sees its own writes at once and other tiles' as of the last barrier. All that it wants of
//! another tile goes into its outbox.

use super::board::{Board, Cells, Horizon, KNOWN, Slot};
use super::store::Store;
use super::tile::{Agenda, Entry, Message, Subscription, Task, Tile, Watcher};
use crate::context::{Source, typed};
use crate::{Attribute, Cause, Cx, Flow, Key, Lattice, Node, Program};
use std::any::Any;
use std::time::{Duration, Instant};

/// How many first reads may be evaluated inside one another before the next is queued.
const NESTING: usize = 16;
/// The reason for a fall that no rule asked for.
pub(crate) const WIDENED: &str = "kept falling, and was widened";

/// Creates one kind's roots in a unit.
pub(crate) type Roots<'p, P> = Box<dyn Fn(&mut Run<'_, P>, usize) + Send + Sync + 'p>;

/// A rule in progress.
struct Frame {
    slot: Slot,
    /// Where its share of [`Run::reads`] and [`Run::causes`] starts.
    reads: usize,
    causes: usize,
    discarded: bool,
}

/// A tile at work in one step.
pub(crate) struct Run<'a, P: Program> {
    store: &'a Store<'a, P>,
    tile: &'a mut Tile<P::Place>,
    stratum: usize,
    horizon: Horizon,
    work: u64,
    frames: Vec<Frame>,
    /// Held back until the rule ends, as a discarded run must leave no trace.
    reads: Vec<Subscription<P::Place>>,
    causes: Vec<Cause<P::Place>>,
    /// The demand that is being looked at.
    demanded: Option<Node>,
    /// In a traced solve, each kind's time and the last reading of the clock.
    clock: Option<(&'a mut [Duration], Instant)>,
}

impl<'a, P: Program> Run<'a, P> {
    pub fn new(
        store: &'a Store<'a, P>,
        tile: &'a mut Tile<P::Place>,
        stratum: usize,
        horizon: Horizon,
        times: &'a mut [Duration],
    ) -> Self {
        let clock = (!times.is_empty()).then(|| (times, Instant::now()));
        let (frames, reads, causes) = Default::default();
        Self { store, tile, stratum, horizon, work: 0, frames, reads, causes, demanded: None, clock }
    }

    /// The node whose rule is running.
    pub fn culprit(&self) -> Option<Node> {
        self.frames.last().map(|frame| self.tile.entries[frame.slot as usize].node).or(self.demanded)
    }

    /// Charges the time since the last reading to the rule that is running.
    #[inline(always)]
    fn lap(&mut self) {
        if self.clock.is_some() {
            self.read_clock();
        }
    }

    #[cold]
    fn read_clock(&mut self) {
        if let Some((times, last)) = &mut self.clock {
            let start = std::mem::replace(last, Instant::now());
            if let Some(frame) = self.frames.last() {
                times[self.tile.entries[frame.slot as usize].node.kind.index()] += *last - start;
            }
        }
    }

    /// Works until the tile is quiet or has done `allowance` work. What is left stays on the agenda.
    pub fn until_quiet(&mut self, roots: &[Roots<'_, P>], flow: Flow, allowance: u64) {
        let store = self.store;
        let next = if flow == Flow::Up { Iterator::next } else { DoubleEndedIterator::next_back };
        while self.work < allowance
            && let Some(rank) = next(&mut self.agenda().roots)
        {
            roots.iter().for_each(|roots| roots(self, store.schedule.units[rank as usize] as usize));
        }
        let mut demands = std::mem::take(&mut self.agenda().demands);
        demands.sort_by_key(|demand| if flow == Flow::Up { demand.0 } else { !demand.0 });
        for (rank, node) in demands {
            if self.work >= allowance {
                self.agenda().demands.push((rank, node));
            } else {
                store.registry.rule(node).demand(self, node);
            }
        }
        for subscription in std::mem::take(&mut self.agenda().subscriptions) {
            match store.slot(subscription.target) {
                Some(slot) => self.subscribe(slot, subscription),
                None if store.has_fallen(subscription.target) => {
                    self.tile.wake(self.stratum, subscription.watcher)
                }
                None => {}
            }
        }
        while self.work < allowance
            && let Some(task) = self.agenda().tasks.pop_front()
        {
            let entry = &mut self.tile.entries[task.slot as usize];
            entry.queued &= task.heir.is_some();
            if !entry.is_final {
                store.registry.rule(entry.node).execute(self, task);
            }
        }
    }

    fn agenda(&mut self) -> &mut Agenda<P::Place> {
        &mut self.tile.agendas[self.stratum]
    }

    /// Creates a node of ours, unless it exists or its answer is known.
    pub fn demand<A: Attribute<Program = P>>(&mut self, node: Node) {
        let (store, cells) = (self.store, self.store.cells::<A>(node.kind));
        if cells.slot(node.key).is_some() || cells.last(node.key, Horizon::ALL).is_some() {
            return;
        }
        let key = A::Key::from_index(store.program, node.key as usize);
        debug_assert_eq!(store.tile(key.unit(store.program)), self.tile.id, "a root is in another unit");
        self.demanded = Some(node);
        let known = store.registry.known::<A>(node.kind, store.program, key);
        self.demanded = None;
        if let Some(known) = known {
            return cells.settle(node.key, KNOWN, known);
        }
        let slot = self.tile.add(node);
        cells.set_slot(node.key, slot);
        let task = Task { slot, heir: None };
        if self.frames.len() < NESTING {
            self.update::<A>(cells, task);
        } else {
            self.tile.enqueue(self.stratum, task);
        }
        if !self.tile.entries[slot as usize].is_final {
            self.agenda().open.push(slot);
        } else if !store.explains && self.clock.is_none() && slot as usize + 1 == self.tile.entries.len() {
            self.tile.entries.pop();
            cells.clear_slot(node.key);
        }
    }

    /// Registers a watcher of one of our nodes, and wakes it if it has already missed a fall.
    fn subscribe(&mut self, slot: Slot, subscription: Subscription<P::Place>) {
        let entry = self.tile.entries[slot as usize];
        let missed = entry.falls != subscription.seen;
        if missed {
            self.tile.wake(self.stratum, subscription.watcher);
        }
        if !entry.is_final && (!missed || subscription.watcher.task.heir.is_some()) {
            self.tile.watch(slot, subscription.watcher);
        }
    }

    pub fn execute<A: Attribute<Program = P>>(&mut self, task: Task<P::Place>) {
        self.update::<A>(self.store.cells::<A>(self.tile.entries[task.slot as usize].node.kind), task);
    }

    fn update<A: Attribute<Program = P>>(&mut self, cells: &Cells<A::State>, task: Task<P::Place>) {
        let (store, slot) = (self.store, task.slot);
        let Entry { node, falls, .. } = self.tile.entries[slot as usize];
        let old = self.tile.state(slot).map_or_else(A::State::best, |state| typed::<A::State>(state).clone());
        self.begin(node, task);
        let mut new = match task.heir {
            None => {
                let view = Some((&store.boards, self.horizon));
                Cx::<A>::evaluate(store.program, store.registry, node, old.clone(), view, self)
            }
            Some(cause) => self.bequest(cause).map_or_else(|| old.clone(), |state| old.meet(typed(state))),
        };
        let fell = new != old;
        if fell && falls >= A::WIDEN_AFTER && self.frames.last().is_some_and(|frame| !frame.discarded) {
            let widened = new.meet(&old.widen(&new));
            if widened != new {
                self.tile.counts[node.kind.index()].widenings += 1;
                self.causes.push(Cause { reason: WIDENED, place: None, via: None });
                new = widened;
            }
        }
        match self.end(node, task, fell.then(|| new.is_worst())) {
            Outcome::Final => cells.settle(node.key, self.horizon.own, new),
            Outcome::Open if fell => self.tile.set_state(slot, &new),
            Outcome::Open | Outcome::Discarded => {}
        }
    }

    #[inline(always)]
    fn begin(&mut self, node: Node, task: Task<P::Place>) {
        self.lap();
        self.work += 1;
        let counts = &mut self.tile.counts[node.kind.index()];
        if task.heir.is_some() {
            counts.inherited += 1;
        } else {
            counts.updates += 1;
            self.tile.entries[task.slot as usize].updates += 1;
        }
        let (reads, causes) = (self.reads.len(), self.causes.len());
        self.frames.push(Frame { slot: task.slot, reads, causes, discarded: false });
    }

    /// A node as this job sees it: its state unless that is the best, and its falls unless it is final.
    fn look(&self, node: Node, owner: u32) -> (Option<&dyn Any>, Option<u32>) {
        let Some(board) = self.store.boards.get(node.kind) else { return (None, Some(0)) };
        if let Some(state) = board.last(node.key, self.horizon) {
            return (Some(state), None);
        }
        let draft = if owner == self.tile.id {
            let own = |slot| Some((self.tile.entries[slot as usize].falls, self.tile.state(slot)?));
            board.slot(node.key).and_then(own)
        } else {
            board.draft(node.key)
        };
        (draft.map(|draft| draft.1), Some(draft.map_or(0, |draft| draft.0)))
    }

    /// The state that an heir is to meet in.
    fn bequest(&mut self, cause: Cause<P::Place>) -> Option<&dyn Any> {
        self.causes.push(cause);
        let node = cause.via?;
        self.look(node, self.store.tile(self.store.unit(node))).0
    }

    #[inline(never)]
    fn subscribe_all(&mut self, first: usize) {
        for place in first..self.reads.len() {
            let read = self.reads[place];
            let is_ours = self.store.tile(read.unit as usize) == self.tile.id;
            match is_ours.then(|| self.store.slot(read.target)).flatten() {
                Some(target) => self.subscribe(target, read),
                None => self.tile.outbox.push(Message::Subscribe(read)),
            }
        }
    }

    /// Ends the top frame. `fell_to_worst` is `None` if the state did not fall at all.
    #[inline(always)]
    fn end(&mut self, node: Node, task: Task<P::Place>, fell_to_worst: Option<bool>) -> Outcome {
        self.lap();
        let frame = self.frames.pop().expect("every end has its begin");
        let slot = frame.slot;
        let outcome = if frame.discarded {
            self.tile.counts[node.kind.index()].discarded += 1;
            self.tile.entries[slot as usize].queued = true;
            self.agenda().parked.push(slot);
            Outcome::Discarded
        } else if fell_to_worst == Some(true) || task.heir.is_none() && self.reads.len() == frame.reads {
            self.tile.entries[slot as usize].is_final = true;
            Outcome::Final
        } else {
            self.subscribe_all(frame.reads);
            Outcome::Open
        };
        if fell_to_worst.is_some() && !frame.discarded {
            if self.store.explains {
                self.tile.blame(slot, &self.causes[frame.causes..]);
            }
            self.tile.counts[node.kind.index()].changes += 1;
            self.tile.entries[slot as usize].falls += 1;
            self.tile.notify(self.stratum, slot);
            if matches!(outcome, Outcome::Open) || self.clock.is_some() {
                self.tile.changed.push(slot);
            }
        }
        self.reads.truncate(frame.reads);
        self.causes.truncate(frame.causes);
        outcome
    }
}

/// How an update ended.
enum Outcome {
    Final,
    Open,
    Discarded,
}

impl<P: Program> Source<P> for Run<'_, P> {
    fn read(&mut self, node: Node, unit: usize, heir: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        let (store, owner) = (self.store, self.store.tile(unit));
        let frame = self.frames.last_mut().expect("only a running rule reads");
        // Lower strata are quiet, so each node there is final, and the rule has already looked for those.
        if store.stratum(node) < self.stratum {
            frame.discarded = true;
            self.tile.outbox.push(Message::Demand(node, unit as u32));
            return None;
        }
        let watcher = Watcher { tile: self.tile.id, task: Task { slot: frame.slot, heir } };
        if owner == self.tile.id {
            store.registry.rule(node).demand(self, node);
        }
        if let Some(seen) = self.look(node, owner).1 {
            self.reads.push(Subscription { target: node, unit: unit as u32, seen, watcher });
        }
        self.look(node, owner).0
    }

    fn record(&mut self, cause: Cause<P::Place>) {
        if self.store.explains {
            self.causes.push(cause);
        }
    }

    fn count(&mut self, reader: Node, reads: u64) {
        self.work += reads;
        self.tile.counts[reader.kind.index()].reads += reads;
    }
}
