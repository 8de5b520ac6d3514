//! One tile's share of a step: it runs its nodes until they are quiet.
//!
//! A tile sees its own writes at once and other tiles' as of the last barrier. All that it wants of
//! another tile goes into its outbox.

use super::store::{Entry, Slot, Store, Table};
use crate::context::{Source, typed};
use crate::{Attribute, Cause, Counts, Cx, Flow, Lattice, Node, Program};
use std::any::Any;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How many first reads may be evaluated inside one another before the next is queued.
const NESTING: usize = 16;
/// The reason for a fall that no rule asked for.
pub(crate) const WIDENED: &str = "kept falling, and was widened";
/// Ends a linked list.
const END: u32 = u32::MAX;

/// Something to do for a node: run its rule, or with `heir`, meet in the state that the cause names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task<Place> {
    pub slot: Slot,
    pub heir: Option<Cause<Place>>,
}

/// A wish to have `task` done in `tile` when another node falls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watcher<Place> {
    pub tile: u32,
    pub task: Task<Place>,
}

/// A read of a state that may still fall.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subscription<Place> {
    pub target: Node,
    pub unit: u32,
    /// How often the target had fallen when it was read.
    pub seen: u32,
    pub watcher: Watcher<Place>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Message<Place> {
    /// Solve this node of a lower stratum, in this unit.
    Demand(Node, u32),
    Subscribe(Subscription<Place>),
    Wake(Watcher<Place>),
}

/// A tile's pending work in one stratum.
pub(crate) struct Agenda<Place> {
    /// Nodes to create, each with its unit's rank.
    pub demands: Vec<(u32, Node)>,
    pub subscriptions: Vec<Subscription<Place>>,
    pub tasks: VecDeque<Task<Place>>,
    /// The nodes created since the stratum was last quiet.
    pub open: Vec<Slot>,
}

/// The part of a node that only its tile needs.
#[derive(Clone, Copy)]
pub(crate) struct Private {
    pub updates: u32,
    last_watcher: u32,
    last_cause: u32,
    queued: bool,
}

pub(crate) struct Tile<Place> {
    pub id: u32,
    pub table: Table,
    pub private: Vec<Private>,
    pub agendas: Vec<Agenda<Place>>,
    pub outbox: Vec<Message<Place>>,
    /// Nodes that changed since the last barrier.
    pub changed: Vec<Slot>,
    /// By kind, the work since the last barrier.
    pub counts: Vec<Counts>,
    /// Linked lists: an item, and the place of the same node's previous one.
    watchers: Vec<(Watcher<Place>, u32)>,
    causes: Vec<(Cause<Place>, u32)>,
}

impl<Place: Copy> Tile<Place> {
    pub fn new(id: u32, kinds: usize, strata: usize) -> Self {
        let agenda = |_| Agenda {
            demands: Vec::new(),
            subscriptions: Vec::new(),
            tasks: VecDeque::new(),
            open: Vec::new(),
        };
        Self {
            id,
            table: Table::default(),
            private: Vec::new(),
            agendas: (0..strata).map(agenda).collect(),
            outbox: Vec::new(),
            changed: Vec::new(),
            counts: vec![Counts::default(); kinds],
            watchers: Vec::new(),
            causes: Vec::new(),
        }
    }

    /// Queues a task unless it is pointless, and says whether it did.
    pub fn enqueue(&mut self, stratum: usize, task: Task<Place>) -> bool {
        let queued = &mut self.private[task.slot as usize].queued;
        // A queued run reads everything again, inherited states included.
        let needed = !*queued && !self.table.entries[task.slot as usize].is_final;
        if needed {
            *queued = task.heir.is_none();
            self.agendas[stratum].tasks.push_back(task);
        }
        needed
    }

    pub fn blame(&mut self, slot: Slot, cause: Cause<Place>) {
        let previous =
            std::mem::replace(&mut self.private[slot as usize].last_cause, self.causes.len() as u32);
        self.causes.push((cause, previous));
    }

    /// What lowered a node, oldest first.
    pub fn causes(&self, slot: Slot) -> Vec<Cause<Place>> {
        let last = self.causes.get(self.private[slot as usize].last_cause as usize);
        let mut causes: Vec<_> =
            std::iter::successors(last, |link| self.causes.get(link.1 as usize)).map(|link| link.0).collect();
        causes.reverse();
        causes
    }

    fn watch(&mut self, slot: Slot, watcher: Watcher<Place>) {
        let previous =
            std::mem::replace(&mut self.private[slot as usize].last_watcher, self.watchers.len() as u32);
        self.watchers.push((watcher, previous));
    }
}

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
    work: u64,
    frames: Vec<Frame>,
    /// Held back until the rule ends, as a discarded run must leave no trace.
    reads: Vec<Subscription<P::Place>>,
    causes: Vec<Cause<P::Place>>,
    /// Discarded nodes, which run again after the barrier.
    parked: Vec<Slot>,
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
        times: &'a mut [Duration],
    ) -> Self {
        let clock = (!times.is_empty()).then(|| (times, Instant::now()));
        let (frames, reads, causes, parked) = Default::default();
        Self { store, tile, stratum, work: 0, frames, reads, causes, parked, demanded: None, clock }
    }

    /// The node whose rule is running.
    pub fn culprit(&self) -> Option<Node> {
        self.frames.last().map(|frame| self.tile.table.entries[frame.slot as usize].node).or(self.demanded)
    }

    /// Charges the time since the last reading to the rule that is running.
    #[inline]
    fn lap(&mut self) {
        if let Some((times, last)) = &mut self.clock {
            let start = std::mem::replace(last, Instant::now());
            if let Some(frame) = self.frames.last() {
                times[self.tile.table.entries[frame.slot as usize].node.kind.index()] += *last - start;
            }
        }
    }

    /// Works until the tile is quiet or has done `allowance` work. What is left stays on the agenda.
    pub fn until_quiet(&mut self, flow: Flow, allowance: u64) {
        let store = self.store;
        let mut demands = std::mem::take(&mut self.agenda().demands);
        match flow {
            Flow::Up => demands.sort_by_key(|demand| demand.0),
            Flow::Down => demands.sort_by_key(|demand| std::cmp::Reverse(demand.0)),
        }
        for (rank, node) in demands {
            self.demanded = Some(node);
            if self.work >= allowance {
                self.agenda().demands.push((rank, node));
            } else if store.slot(node).is_none()
                && !store.registry.rule(node).is_known(store.program, store.registry, node)
            {
                self.create(node);
            }
        }
        self.demanded = None;
        for subscription in std::mem::take(&mut self.agenda().subscriptions) {
            // Only the end of the budget leaves a target uncreated.
            if let Some(slot) = store.slot(subscription.target) {
                self.subscribe(slot, subscription);
            }
        }
        while self.work < allowance
            && let Some(task) = self.agenda().tasks.pop_front()
        {
            let Entry { node, is_final, .. } = self.tile.table.entries[task.slot as usize];
            self.tile.private[task.slot as usize].queued &= task.heir.is_some();
            if !is_final {
                store.registry.rule(node).execute(self, task);
            }
        }
        for slot in std::mem::take(&mut self.parked) {
            self.tile.private[slot as usize].queued = false;
            self.tile.enqueue(self.stratum, Task { slot, heir: None });
        }
    }

    fn agenda(&mut self) -> &mut Agenda<P::Place> {
        &mut self.tile.agendas[self.stratum]
    }

    fn create(&mut self, node: Node) -> Slot {
        let slot = self.tile.private.len() as Slot;
        let row = self.tile.table.column_mut(self.store.registry, node).push_best();
        self.tile.table.entries.push(Entry { node, row, falls: 0, is_final: false });
        self.tile.private.push(Private { updates: 0, last_watcher: END, last_cause: END, queued: false });
        self.tile.counts[node.kind.index()].nodes += 1;
        self.agenda().open.push(slot);
        self.store.set_slot(node, slot);
        let task = Task { slot, heir: None };
        if self.frames.len() < NESTING {
            self.store.registry.rule(node).execute(self, task);
        } else {
            self.tile.enqueue(self.stratum, task);
        }
        slot
    }

    /// Registers a watcher of one of our nodes, and wakes it if it has already missed a fall.
    fn subscribe(&mut self, slot: Slot, subscription: Subscription<P::Place>) {
        let entry = self.tile.table.entries[slot as usize];
        let missed = entry.falls != subscription.seen;
        if missed {
            self.wake(subscription.watcher);
        }
        if !entry.is_final && (!missed || subscription.watcher.task.heir.is_some()) {
            self.tile.watch(slot, subscription.watcher);
        }
    }

    fn wake(&mut self, watcher: Watcher<P::Place>) {
        if watcher.tile == self.tile.id {
            self.tile.enqueue(self.stratum, watcher.task);
        } else {
            self.tile.outbox.push(Message::Wake(watcher));
        }
    }

    pub fn execute<A: Attribute<Program = P>>(&mut self, task: Task<P::Place>) {
        let store = self.store;
        let Entry { node, row, falls, .. } = self.tile.table.entries[task.slot as usize];
        let old = typed::<A::State>(self.tile.table.state(task.slot)).clone();
        self.begin(node, task);
        let mut new = match task.heir {
            None => Cx::<A>::evaluate(store.program, store.registry, node, old.clone(), self),
            Some(cause) => self.bequest(cause).map_or_else(|| old.clone(), |state| old.meet(typed(state))),
        };
        let discarded = self.frames.last().is_some_and(|frame| frame.discarded);
        let fell = !discarded && new != old;
        if fell {
            if falls >= A::WIDEN_AFTER {
                let widened = new.meet(&old.widen(&new));
                if widened != new {
                    self.tile.counts[node.kind.index()].widenings += 1;
                    self.causes.push(Cause { reason: WIDENED, place: None, via: None });
                    new = widened;
                }
            }
            self.tile.table.column_mut(store.registry, node).put(row, &new);
        }
        self.end(node, task, fell.then(|| new.is_worst()));
    }

    fn begin(&mut self, node: Node, task: Task<P::Place>) {
        self.lap();
        self.work += 1;
        let counts = &mut self.tile.counts[node.kind.index()];
        if task.heir.is_some() {
            counts.inherited += 1;
        } else {
            counts.updates += 1;
            self.tile.private[task.slot as usize].updates += 1;
        }
        self.frames.push(Frame {
            slot: task.slot,
            reads: self.reads.len(),
            causes: self.causes.len(),
            discarded: false,
        });
    }

    /// The state that an heir is to meet in.
    fn bequest(&mut self, cause: Cause<P::Place>) -> Option<&dyn Any> {
        self.causes.push(cause);
        let node = cause.via?;
        let owner = self.store.tile(self.store.unit(node));
        if owner == self.tile.id {
            return Some(self.tile.table.state(self.store.slot(node)?));
        }
        self.store.published(owner, node).map(|(table, slot)| table.state(slot))
    }

    /// Ends the top frame. `fell_to_worst` is `None` if the state did not fall at all.
    fn end(&mut self, node: Node, task: Task<P::Place>, fell_to_worst: Option<bool>) {
        self.lap();
        let frame = self.frames.pop().expect("every end has its begin");
        let slot = frame.slot;
        let is_final = !frame.discarded
            && (fell_to_worst == Some(true) || task.heir.is_none() && self.reads.len() == frame.reads);
        if frame.discarded {
            self.tile.counts[node.kind.index()].discarded += 1;
            self.tile.private[slot as usize].queued = true;
            self.parked.push(slot);
        } else if !is_final {
            for place in frame.reads..self.reads.len() {
                let read = self.reads[place];
                match self.store.slot(read.target) {
                    Some(target) if self.store.tile(read.unit as usize) == self.tile.id => {
                        self.subscribe(target, read)
                    }
                    _ => self.tile.outbox.push(Message::Subscribe(read)),
                }
            }
        }
        self.tile.table.entries[slot as usize].is_final = is_final;
        if fell_to_worst.is_some() {
            self.causes[frame.causes..].iter().for_each(|&cause| self.tile.blame(slot, cause));
            self.tile.counts[node.kind.index()].changes += 1;
            self.tile.table.entries[slot as usize].falls += 1;
            self.notify(slot);
        }
        let was_published = (slot as usize) < self.store.published[self.tile.id as usize].entries.len();
        if was_published && (is_final || fell_to_worst.is_some()) {
            self.tile.changed.push(slot);
        }
        self.reads.truncate(frame.reads);
        self.causes.truncate(frame.causes);
    }

    /// Wakes a node's watchers. Those that run again will subscribe again, so only heirs stay.
    fn notify(&mut self, slot: Slot) {
        let mut next = std::mem::replace(&mut self.tile.private[slot as usize].last_watcher, END);
        while next != END {
            let (watcher, previous) = self.tile.watchers[next as usize];
            self.wake(watcher);
            if watcher.task.heir.is_some() {
                let kept = &mut self.tile.private[slot as usize].last_watcher;
                self.tile.watchers[next as usize].1 = std::mem::replace(kept, next);
            }
            next = previous;
        }
    }
}

impl<P: Program> Source<P> for Run<'_, P> {
    fn read(&mut self, node: Node, unit: usize, heir: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        let store = self.store;
        let reader = self.frames.last().expect("only a running rule reads").slot;
        self.work += 1;
        self.tile.counts[self.tile.table.entries[reader as usize].node.kind.index()].reads += 1;

        let (owner, is_lower) = (store.tile(unit), store.stratum(node) < self.stratum);
        let found = if owner == self.tile.id {
            let slot = store.slot(node).or_else(|| (!is_lower).then(|| self.create(node)));
            slot.map(|slot| (&self.tile.table, slot))
        } else {
            store.published(owner, node)
        };
        let entry = found.map(|(table, slot)| table.entries[slot as usize]);
        if is_lower && entry.is_none() {
            self.tile.outbox.push(Message::Demand(node, unit as u32));
            self.frames.last_mut()?.discarded = true;
        } else if !entry.is_some_and(|entry| entry.is_final) {
            let watcher = Watcher { tile: self.tile.id, task: Task { slot: reader, heir } };
            let seen = entry.map_or(0, |entry| entry.falls);
            self.reads.push(Subscription { target: node, unit: unit as u32, seen, watcher });
        }
        found.map(|(table, slot)| table.state(slot))
    }

    fn record(&mut self, cause: Cause<P::Place>) {
        self.causes.push(cause);
    }
}
