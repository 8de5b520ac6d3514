//! One tile's share of a step: it runs its nodes until they are quiet.
//!
//! A tile sees its own writes at once, and other tiles' as of the end of the previous step. All that it wants
//! of another tile goes into its outbox.

use super::board::{Cell, Horizon, KNOWN, Slot};
use super::jobs::Jobs;
use super::store::Store;
use super::tile::{Agenda, Entry, Message, Subscription, Task, Tile, Watcher};
use crate::context::{Reader, Source, or_best};
use crate::{Attribute, Cause, Counts, Cx, Flow, Key, KindId, Lattice, Node, Program};
use std::any::Any;
use std::ops::Range;
use std::time::{Duration, Instant};

/// How many first reads may be evaluated inside one another before the next is queued.
const NESTING: u8 = 16;
/// The reason for a fall that no rule asked for.
pub(crate) const WIDENED: &str = "kept falling, and was widened";

/// How many units are loaded into the cache at a time.
const WARM: u32 = 16;

/// Creates one kind's roots in a unit.
type Maker<'p, P> = Box<dyn Fn(&mut Run<'_, P>, usize) + Send + Sync + 'p>;

/// The roots that a stratum has in every unit.
pub(crate) struct Roots<'p, P: Program> {
    pub makers: Vec<Maker<'p, P>>,
    /// The kinds that their rules read, and whether each is the first of these in its table of cells.
    pub tables: Vec<(KindId, bool)>,
    /// Whether any of their rules is not [light](Attribute::IS_LIGHT).
    pub scans: bool,
}

/// The rule in progress.
#[derive(Clone, Copy)]
struct Frame {
    slot: Slot,
    /// How many rules are running, one inside another.
    depth: u8,
    discarded: bool,
    /// Where its share of [`Run::reads`] and [`Run::causes`] starts.
    reads: u32,
    causes: u32,
}

/// A tile at work in one step.
pub(crate) struct Run<'a, P: Program> {
    store: &'a Store<'a, P>,
    jobs: &'a Jobs<'a, P::Place>,
    tile: &'a mut Tile<P::Place>,
    stratum: usize,
    horizon: Horizon,
    work: u64,
    frame: Frame,
    /// Held back until the rule ends, as a discarded run must leave no trace.
    reads: Vec<Subscription>,
    causes: Vec<Cause<P::Place>>,
    /// The demand that is being looked at.
    demanded: Option<Node>,
    /// For each kind of the stratum.
    pub counts: Vec<Counts>,
    /// In a traced solve, the time of each kind of the stratum and the last reading of the clock.
    pub clock: Option<(Vec<Duration>, Instant)>,
}

impl<'a, P: Program> Run<'a, P> {
    pub fn new(
        store: &'a Store<'a, P>,
        jobs: &'a Jobs<'a, P::Place>,
        tile: &'a mut Tile<P::Place>,
        stratum: usize,
        horizon: Horizon,
    ) -> Self {
        let frame = Frame { slot: 0, depth: 0, discarded: false, reads: 0, causes: 0 };
        let (reads, causes, demanded, counts, clock) = Default::default();
        Self { store, jobs, tile, stratum, horizon, work: 0, frame, reads, causes, demanded, counts, clock }
    }

    pub fn program(&self) -> &'a P {
        self.store.program
    }

    /// The node whose rule is running.
    pub fn culprit(&self) -> Option<Node> {
        (self.frame.depth > 0).then(|| self.tile.entries[self.frame.slot as usize].node).or(self.demanded)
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
        let running = self.culprit();
        if let Some((times, last)) = &mut self.clock {
            let start = std::mem::replace(last, Instant::now());
            if let Some(node) = running {
                times[self.store.places[node.kind.index()]] += *last - start;
            }
        }
    }

    /// Works until the tile is quiet or has done `allowance` work. What is left stays on the agenda.
    pub fn until_quiet(&mut self, roots: &Roots<'_, P>, flow: Flow, allowance: u64) {
        let store = self.store;
        while self.work < allowance && !self.agenda().roots.is_empty() {
            let Range { start, end } = self.agenda().roots;
            let count = (end - start).min(WARM);
            let first = if flow == Flow::Up { start } else { end - count };
            let units = &store.schedule.units[first as usize..][..count as usize];
            store.warm(units, &roots.tables);
            if roots.scans {
                store.program.warm(units, flow);
            }
            self.agenda().roots = if flow == Flow::Up { start + count..end } else { start..first };
            // One rule runs on all the units before the next does, which keeps its code in the cache.
            for make in &roots.makers {
                match flow {
                    Flow::Up => units.iter().for_each(|&unit| make(self, unit as usize)),
                    Flow::Down => units.iter().rev().for_each(|&unit| make(self, unit as usize)),
                }
            }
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
            let word = store.word(subscription.target);
            match word.slot() {
                Some(slot) => self.subscribe(slot, subscription),
                None if word.has_fallen() => self.tile.wake(self.stratum, subscription.watcher),
                // The allowance ran out before its target was created.
                None if word.is_empty() => self.agenda().subscriptions.push(subscription),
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

    fn agenda(&mut self) -> &mut Agenda {
        &mut self.tile.agendas[self.stratum]
    }

    #[inline(always)]
    fn counts(&mut self, node: Node) -> &mut Counts {
        &mut self.counts[self.store.places[node.kind.index()]]
    }

    /// Creates a node of ours, unless it exists or its answer is known.
    pub fn demand<A: Attribute<Program = P>>(&mut self, node: Node, key: A::Key) {
        let (store, board) = (self.store, &self.store.boards[node.kind.index()]);
        let cell = board.cell::<P, A::Key>(store.program, node.key);
        if cell.word().is_empty() {
            debug_assert_eq!(store.tile(key.unit(store.program)), self.tile.id, "a root is in another unit");
            self.demanded = Some(node);
            let known = store.registry.known::<A>(node.kind, store.program, key);
            self.demanded = None;
            match known {
                Some(known) => board.settle(cell, node.key, KNOWN, known),
                None => self.create::<A>(node, key, cell),
            }
        }
    }

    #[inline]
    fn create<A: Attribute<Program = P>>(&mut self, node: Node, key: A::Key, cell: &Cell) {
        let (store, slot) = (self.store, self.tile.add(node));
        let task = Task { slot, heir: None };
        cell.set_slot(slot);
        if let Some(slots) = &store.slots {
            slots[node.kind.index()].cell::<P, A::Key>(store.program, node.key).set_slot(slot);
        }
        if self.frame.depth == NESTING {
            self.counts(node).nodes += 1;
            self.tile.enqueue(self.stratum, task);
            return self.agenda().open.push(slot);
        }
        let outer = self.begin(slot);
        let (new, reads) = self.evaluate::<A>(node, key, A::State::best());
        // Most nodes are final at once, and unless they are to be explained, nothing else is kept of them.
        let is_done =
            !self.frame.discarded && (self.reads.len() == self.frame.reads as usize || new.is_worst());
        let is_done = is_done && store.slots.is_none() && self.clock.is_none() && self.tile.forget(slot);
        self.work += 1 + reads;
        let counts = self.counts(node);
        (counts.nodes, counts.updates, counts.reads) =
            (counts.nodes + 1, counts.updates + 1, counts.reads + reads);
        if is_done {
            counts.changes += u64::from(!new.is_best());
            self.reads.truncate(std::mem::replace(&mut self.frame, outer).reads as usize);
            return store.boards[node.kind.index()].settle(cell, node.key, self.horizon.own, new);
        }
        self.conclude::<A>(task, outer, &A::State::best(), new);
        if !self.tile.entries[slot as usize].is_final {
            self.agenda().open.push(slot);
        }
    }

    /// Registers a watcher of one of our nodes, and wakes it if it has already missed a fall.
    fn subscribe(&mut self, slot: Slot, subscription: Subscription) {
        let entry = self.tile.entries[slot as usize];
        let missed = entry.falls != subscription.seen;
        if missed {
            self.tile.wake(self.stratum, subscription.watcher);
        }
        if !entry.is_final && (!missed || subscription.watcher.task.heir.is_some()) {
            self.tile.watch(slot, subscription.watcher);
        }
    }

    pub fn execute<A: Attribute<Program = P>>(&mut self, task: Task) {
        let node = self.tile.entries[task.slot as usize].node;
        let old: A::State = or_best(self.tile.state(task.slot));
        let outer = self.begin(task.slot);
        self.work += 1;
        let new = if let Some(heir) = task.heir {
            let cause = self.tile.bequests[heir as usize];
            self.counts(node).inherited += 1;
            self.causes.push(cause);
            cause.via.map_or_else(|| old.clone(), |via| old.meet(&self.bequest(via)))
        } else {
            let key = A::Key::from_index(self.store.program, node.key as usize);
            let (new, reads) = self.evaluate::<A>(node, key, old.clone());
            self.work += reads;
            self.counts(node).updates += 1;
            self.counts(node).reads += reads;
            new
        };
        self.conclude::<A>(task, outer, &old, new);
    }

    /// Starts a frame, and returns the one that it is in.
    #[inline(always)]
    fn begin(&mut self, slot: Slot) -> Frame {
        self.lap();
        let (reads, causes, depth) =
            (self.reads.len() as u32, self.causes.len() as u32, self.frame.depth + 1);
        std::mem::replace(&mut self.frame, Frame { slot, depth, discarded: false, reads, causes })
    }

    #[inline(always)]
    fn evaluate<A: Attribute<Program = P>>(
        &mut self,
        node: Node,
        key: A::Key,
        old: A::State,
    ) -> (A::State, u64) {
        let (store, horizon) = (self.store, self.horizon);
        let reader = Reader::new(store.program, store.registry, node.kind, self);
        Cx::<A>::evaluate(reader.viewing(&store.boards, horizon, store.slots.is_some()), key, old)
    }

    /// Ends the top frame, in which a state went from `old` to `new`.
    #[inline(never)]
    fn conclude<A: Attribute<Program = P>>(
        &mut self,
        task: Task,
        outer: Frame,
        old: &A::State,
        mut new: A::State,
    ) {
        let Entry { node, falls, .. } = self.tile.entries[task.slot as usize];
        let fell = new != *old;
        if fell && falls >= A::WIDEN_AFTER && !self.frame.discarded {
            let widened = new.meet(&old.widen(&new));
            if widened != new {
                self.counts(node).widenings += 1;
                self.causes.push(Cause { reason: WIDENED, place: None, via: None });
                new = widened;
            }
        }
        match self.end(node, task, outer, fell.then(|| new.is_worst())) {
            Outcome::Final => {
                let board = &self.store.boards[node.kind.index()];
                board.settle(
                    board.cell::<P, A::Key>(self.store.program, node.key),
                    node.key,
                    self.horizon.own,
                    new,
                );
            }
            Outcome::Open if fell => self.tile.set_state(task.slot, new),
            Outcome::Open | Outcome::Discarded => {}
        }
    }

    /// The state that an heir is to meet in.
    fn bequest<S: Lattice>(&self, node: Node) -> S {
        match draft(self.store, self.jobs, self.tile, self.horizon, node, self.store.unit(node)) {
            Some((_, state)) => or_best(state),
            None => {
                self.store.boards[node.kind.index()].state(node.key, self.store.word(node), |it| it, S::clone)
            }
        }
    }

    /// `fell_to_worst` is `None` if the state did not fall at all.
    fn end(&mut self, node: Node, task: Task, outer: Frame, fell_to_worst: Option<bool>) -> Outcome {
        self.lap();
        let frame = std::mem::replace(&mut self.frame, outer);
        let (slot, reads, causes) = (frame.slot, frame.reads as usize, frame.causes as usize);
        self.tile.entries[slot as usize].updates += u32::from(task.heir.is_none());
        let outcome = if frame.discarded {
            self.counts(node).discarded += 1;
            self.tile.entries[slot as usize].queued = true;
            self.agenda().parked.push(slot);
            Outcome::Discarded
        } else if fell_to_worst == Some(true) || task.heir.is_none() && self.reads.len() == reads {
            self.tile.entries[slot as usize].is_final = true;
            Outcome::Final
        } else {
            for place in reads..self.reads.len() {
                let read = self.reads[place];
                let is_ours = self.store.tile(read.unit as usize) == self.tile.id;
                match is_ours.then(|| self.store.word(read.target).slot()).flatten() {
                    Some(target) => self.subscribe(target, read),
                    None => self.tile.outbox.push(Message::Subscribe(read)),
                }
            }
            Outcome::Open
        };
        if fell_to_worst.is_some() && !frame.discarded {
            if self.store.slots.is_some() {
                self.tile.blame(slot, &self.causes[causes..]);
            }
            self.counts(node).changes += 1;
            self.tile.entries[slot as usize].falls += 1;
            self.tile.notify(self.stratum, slot);
            if matches!(outcome, Outcome::Open) || self.clock.is_some() {
                self.tile.changed.push(slot);
            }
        }
        self.reads.truncate(reads);
        self.causes.truncate(causes);
        outcome
    }
}

/// Unless a node is final to the job of `ours`: its falls, and its state unless that is the best.
fn draft<'a, P: Program>(
    store: &'a Store<'_, P>,
    jobs: &Jobs<'a, P::Place>,
    ours: &'a Tile<P::Place>,
    horizon: Horizon,
    node: Node,
    unit: usize,
) -> Option<(u32, Option<&'a dyn Any>)> {
    let (board, owner) = (&store.boards[node.kind.index()], store.tile(unit));
    let is_final = || board.word(node.key).is_final(horizon);
    let tile = if owner == ours.id { Some(ours) } else { jobs.earlier(owner, horizon, is_final) };
    let in_tile = |tile: &'a Tile<_>| {
        let slot = board.word(node.key).slot()?;
        Some((tile.entries[slot as usize].falls, tile.state(slot)?))
    };
    let draft = (!is_final()).then(|| tile.map_or_else(|| board.draft(node.key), in_tile))?;
    Some((draft.map_or(0, |draft| draft.0), draft.map(|draft| draft.1)))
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
        // Lower strata are quiet, so each node there is final, and the rule has already looked for those.
        if store.stratum(node) < self.stratum {
            self.frame.discarded = true;
            self.tile.outbox.push(Message::Demand(node, unit as u32));
            return None;
        }
        if owner == self.tile.id {
            store.registry.rule(node).demand(self, node);
        }
        let bequest = self.tile.bequests.len() as u32;
        self.tile.bequests.extend(heir.filter(|_| !store.word(node).is_final(self.horizon)));
        let (seen, state) = draft(store, self.jobs, self.tile, self.horizon, node, unit)?;
        let task = Task { slot: self.frame.slot, heir: heir.map(|_| bequest) };
        let watcher = Watcher { tile: self.tile.id, task };
        self.reads.push(Subscription { target: node, unit: unit as u32, seen, watcher });
        state
    }

    fn record(&mut self, cause: Cause<P::Place>) {
        self.causes.push(cause);
    }
}
