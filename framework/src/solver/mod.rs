//! The parallel solver.
//!
//! It takes the lowest stratum that has anything to do, and sweeps up and down over its waves until all
//! that is left there waits for lower strata. In a step, each dirty tile of one wave runs until it is quiet. A barrier then
//! publishes their changes and delivers their messages in tile order. Threads only execute this
//! schedule, so states, causes and statistics are the same for any number of them, even for rules that
//! are not monotone. States only ever fall, and no lock guards them.

pub(crate) mod board;
pub(crate) mod column;
pub(crate) mod run;
pub(crate) mod store;
pub(crate) mod tile;

use crate::schedule::Schedule;
use crate::{Attribute, Cause, Counts, Flow, Key, KindId, Node, Program, Registry, Solution};
use crate::{Statistics, Step, Stop, Trace, Workers};
use board::{Horizon, KNOWN, Stamp};
use run::{Roots, Run};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use store::Store;
use tile::{Message, Subscription, Tile, Watcher};

/// A step with fewer pending nodes than this is not worth handing to other threads.
const LIGHT_STEP: usize = 3;

/// What shapes a solve, besides the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The [weight](Program::weight) of a tile. `u64::MAX` gives one tile, and so a plain worklist.
    pub tile_weight: u64,
    /// The most [work](Counts::work) to do. Each tile of the last step may use all that was left of it.
    /// The default, far above what converging rules need, is ten million plus 1,000 per unit of weight.
    pub budget: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { tile_weight: 600, budget: None }
    }
}

/// A rule panicked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the attribute `{attribute}` failed at {position}: {message}")]
pub struct SolveError {
    /// The rule's [name](Attribute::NAME).
    pub attribute: &'static str,
    /// The [label](Key::label) of its key.
    pub position: String,
    /// What the panic said.
    pub message: String,
}

/// The sweep over one stratum.
struct Sweep<'p, P: Program> {
    kinds: Vec<KindId>,
    roots: Vec<Roots<'p, P>>,
    flow: Flow,
    dirty: BTreeSet<u32>,
    /// The tiles with discarded nodes.
    parked: BTreeSet<u32>,
    /// The tiles that ran since the stratum was last quiet.
    touched: BTreeSet<u32>,
    /// The direction, and the first tile in that direction that it has not passed.
    cursor: Option<(Flow, u32)>,
}

/// A tile that is out for one step, and what it brings back.
struct Job<Place> {
    tile: Box<Tile<Place>>,
    stamp: Stamp,
    thread: usize,
    error: Option<SolveError>,
    /// By kind. It is empty unless the solve is traced.
    times: Vec<Duration>,
}

/// Takes roots, and solves them together with all that they ask for.
pub struct Solver<'p, P: Program> {
    store: Store<'p, P>,
    /// Empty until a tile has work, and while it is out.
    tiles: Vec<Option<Box<Tile<P::Place>>>>,
    sweeps: Vec<Sweep<'p, P>>,
    /// The number of the next job.
    stamp: Stamp,
    budget: u64,
    statistics: Statistics,
    /// By kind.
    counts: Vec<Counts>,
    trace: Option<Trace>,
}

impl<'p, P: Program> Solver<'p, P> {
    /// A solver with no roots.
    pub fn new(program: &'p P, registry: &'p Registry<P>, options: Options) -> Self {
        let store = Store::new(program, registry, Schedule::new(program, options.tile_weight));
        let sweep = |stratum| {
            let kinds: Vec<_> =
                registry.kinds().filter(|kind| store.strata[kind.index()] == stratum).collect();
            let flow = kinds.iter().map(|kind| registry.kinds[kind.index()].flow).max().unwrap_or(Flow::Up);
            Sweep {
                kinds,
                roots: Vec::new(),
                flow,
                dirty: BTreeSet::new(),
                parked: BTreeSet::new(),
                touched: BTreeSet::new(),
                cursor: None,
            }
        };
        let weight: u64 = (0..program.units().len()).map(|unit| u64::from(program.weight(unit))).sum();
        Self {
            tiles: store.schedule.waves.iter().map(|_| None).collect(),
            stamp: KNOWN + 1,
            sweeps: (0..store.strata.iter().max().map_or(0, |top| top + 1)).map(sweep).collect(),
            budget: options.budget.unwrap_or(10_000_000 + 1000 * weight),
            statistics: Statistics { tiles: store.schedule.waves.len(), ..Statistics::default() },
            counts: vec![Counts::default(); registry.kinds.len()],
            trace: None,
            store,
        }
    }

    /// Makes the solve record a [`Trace`], which costs two readings of the clock for each update.
    #[must_use]
    pub fn traced(self) -> Self {
        let kind_times = vec![Duration::ZERO; self.counts.len()];
        Self { trace: Some(Trace { kind_times, ..Trace::default() }), ..self }
    }

    /// Makes the solve keep only states and counts. The [causes](Solution::causes) and the list of
    /// [nodes](Solution::nodes), which it then lacks, take more memory than those.
    pub fn forget_causes(&mut self) {
        self.store.explains = false;
    }

    /// The program.
    pub fn program(&self) -> &'p P {
        self.store.program
    }

    /// Asks for `A` at each of `keys`.
    ///
    /// # Panics
    /// If `A` is not registered.
    pub fn seed<A: Attribute<Program = P>>(&mut self, keys: impl IntoIterator<Item = A::Key>) {
        let program = self.store.program;
        for key in keys {
            self.demand(self.store.registry.node::<A>(program, key), key.unit(program));
        }
    }

    /// Asks for `A` at the keys that `keys` gives for each unit, which must belong to that unit. Unlike
    /// [`Solver::seed`], this leaves the listing to the threads.
    ///
    /// # Panics
    /// If `A` is not registered.
    pub fn seed_units<A: Attribute<Program = P>, I: Iterator<Item = A::Key>>(
        &mut self,
        keys: impl Fn(usize) -> I + Send + Sync + 'p,
    ) {
        let (program, kind) = (self.store.program, self.store.registry.kind::<A>());
        let stratum = self.store.strata[kind.index()];
        if self.sweeps[stratum].roots.is_empty() {
            for id in 0..self.tiles.len() {
                self.tile(id as u32).agendas[stratum].roots = self.store.schedule.ranks[id].clone();
            }
            self.sweeps[stratum].dirty = (0..self.tiles.len() as u32).collect();
        }
        self.sweeps[stratum].roots.push(Box::new(move |run, unit| {
            keys(unit).for_each(|key| run.demand::<A>(Node { kind, key: key.index(program) as u32 }))
        }));
    }

    /// Asks for one node.
    pub fn seed_node(&mut self, node: Node) {
        self.demand(node, self.store.unit(node));
    }

    /// Runs until every rule is satisfied or the budget ends.
    pub fn solve(mut self, workers: &Workers) -> Result<Solution<'p, P>, SolveError> {
        let mut threads = vec![vec![0; workers.threads()]; self.counts.len()];
        workers.install(|| {
            let mut current = None;
            while let Some(stratum) = self.next_stratum(current) {
                current = Some(stratum);
                if self.statistics.total.work() >= self.budget {
                    self.cut();
                    break;
                }
                let start = self.trace.is_some().then(Instant::now);
                let jobs = self.run_wave(stratum, workers);
                self.record(&jobs);
                self.barrier(stratum, jobs, &mut threads)?;
                self.trace
                    .iter_mut()
                    .zip(start)
                    .for_each(|(trace, start)| trace.step_times.push(start.elapsed()));
            }
            Ok(())
        })?;
        let registry = self.store.registry;
        let used = || registry.kinds().filter(|kind| self.counts[kind.index()].nodes > 0);
        self.statistics.kinds = used().map(|kind| (registry.name(kind), self.counts[kind.index()])).collect();
        let thread_use =
            used().map(|kind| (registry.name(kind), std::mem::take(&mut threads[kind.index()]))).collect();
        Ok(Solution {
            store: self.store,
            tiles: self.tiles,
            statistics: self.statistics,
            thread_use,
            trace: self.trace,
        })
    }

    /// Adds a step to the trace, before its changes are published.
    fn record(&mut self, jobs: &[Job<P::Place>]) {
        let Some(trace) = &mut self.trace else { return };
        let mut fallen = Vec::new();
        for Job { tile, times, .. } in jobs {
            trace.kind_times.iter_mut().zip(times).for_each(|(sum, &time)| *sum += time);
            let slots: BTreeSet<_> = tile.changed.iter().collect();
            fallen.extend(slots.into_iter().map(|&slot| tile.entries[slot as usize].node));
        }
        trace.fallen.push(fallen);
    }

    fn tile(&mut self, id: u32) -> &mut Tile<P::Place> {
        self.tiles[id as usize]
            .get_or_insert_with(|| Box::new(Tile::new(id, self.counts.len(), self.sweeps.len())))
    }

    fn demand(&mut self, node: Node, unit: usize) {
        let (seat, stratum) = (self.store.schedule.seats[unit], self.store.stratum(node));
        let demands = &mut self.tile(seat.tile).agendas[stratum].demands;
        demands.push((seat.rank, node));
        if demands.len() == 1 {
            self.sweeps[stratum].dirty.insert(seat.tile);
        }
    }

    /// Staying in a stratum gathers its demands, which are then solved in few and wide steps.
    fn next_stratum(&mut self, current: Option<usize>) -> Option<usize> {
        current.filter(|&stratum| !self.sweeps[stratum].dirty.is_empty()).or_else(|| {
            let stratum =
                self.sweeps.iter().position(|sweep| !sweep.dirty.is_empty() || !sweep.parked.is_empty())?;
            self.sweeps[stratum].cursor = None;
            for id in std::mem::take(&mut self.sweeps[stratum].parked) {
                self.tile(id).unpark(stratum);
                self.sweeps[stratum].dirty.insert(id);
            }
            Some(stratum)
        })
    }

    /// Takes the dirty tiles of the next wave, turning the sweep round when none is ahead.
    fn next_wave(&mut self, stratum: usize) -> Vec<u32> {
        let sweep = &mut self.sweeps[stratum];
        let ahead = |(flow, from): (Flow, u32)| match flow {
            Flow::Up => sweep.dirty.range(from..).next().map(|&tile| (flow, tile)),
            Flow::Down => sweep.dirty.range(..=from).next_back().map(|&tile| (flow, tile)),
        };
        let start = |flow| (flow, if flow == Flow::Up { 0 } else { u32::MAX });
        let cursor = sweep.cursor.unwrap_or(start(sweep.flow));
        let back = if cursor.0 == Flow::Up { Flow::Down } else { Flow::Up };
        let (flow, tile) =
            ahead(cursor).or_else(|| ahead(start(back))).expect("the stratum has a dirty tile");
        let wave = self.store.schedule.waves[tile as usize].clone();
        sweep.cursor = Some((flow, if flow == Flow::Up { wave.start } else { wave.end - 1 }));
        let tiles: Vec<u32> = sweep.dirty.extract_if(wave, |_| true).collect();
        sweep.touched.extend(&tiles);
        tiles
    }

    fn run_wave(&mut self, stratum: usize, workers: &Workers) -> Vec<Job<P::Place>> {
        let wave = self.next_wave(stratum);
        let tiles = wave.iter().filter_map(|&id| self.tiles[id as usize].take());
        let times = vec![Duration::ZERO; self.trace.as_ref().map_or(0, |trace| trace.kind_times.len())];
        let step = self.stamp;
        let job = |(tile, stamp)| Job { tile, stamp, thread: 0, error: None, times: times.clone() };
        let mut jobs: Vec<_> = tiles.zip(step..).map(job).collect();
        self.stamp += jobs.len() as Stamp;
        let (store, Sweep { roots, flow, .. }) = (&self.store, &self.sweeps[stratum]);
        let allowance = self.budget - self.statistics.total.work();
        let work = |job: &mut Job<P::Place>| {
            job.thread = workers.current();
            let mut run =
                Run::new(store, &mut job.tile, stratum, Horizon { step, own: job.stamp }, &mut job.times);
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run.until_quiet(roots, *flow, allowance))) {
                let Some(node) = run.culprit() else { std::panic::resume_unwind(panic) };
                job.error = Some(SolveError {
                    attribute: store.registry.name(node.kind),
                    position: store.registry.label(store.program, node),
                    message: panic_message(&*panic),
                });
            }
        };
        let pending: usize = jobs.iter().map(|job| job.tile.agendas[stratum].pending()).sum();
        if jobs.len() == 1 || pending < LIGHT_STEP {
            jobs.iter_mut().for_each(work);
        } else {
            workers.for_each(&mut jobs, work);
        }
        jobs
    }

    fn barrier(
        &mut self,
        stratum: usize,
        jobs: Vec<Job<P::Place>>,
        threads: &mut [Vec<u64>],
    ) -> Result<(), SolveError> {
        let mut step = Step { stratum, tiles: jobs.len(), ..Step::default() };
        let mut outboxes = Vec::with_capacity(jobs.len());
        for Job { mut tile, thread, error, .. } in jobs {
            error.map_or(Ok(()), Err)?;
            let before = step.counts.work();
            for kind in self.sweeps[stratum].kinds.iter().map(|kind| kind.index()) {
                let counts = std::mem::take(&mut tile.counts[kind]);
                threads[kind][thread] += counts.updates;
                self.counts[kind] += counts;
                step.counts += counts;
            }
            step.span = step.span.max(step.counts.work() - before);
            publish(&mut self.store, &mut tile);
            outboxes.push(std::mem::take(&mut tile.outbox));
            let (id, agenda) = (tile.id, &tile.agendas[stratum]);
            if agenda.pending() > 0 {
                self.sweeps[stratum].dirty.insert(id);
            }
            self.sweeps[stratum].parked.extend((!agenda.parked.is_empty()).then_some(id));
            self.tiles[id as usize] = Some(tile);
        }
        for message in outboxes.into_iter().flatten() {
            match message {
                Message::Demand(node, unit) => self.demand(node, unit as usize),
                Message::Subscribe(subscription) => self.subscribe(stratum, subscription),
                Message::Wake(watcher) => self.wake(stratum, watcher),
            }
        }
        self.statistics.total += step.counts;
        self.statistics.steps.push(step);
        if self.sweeps[stratum].dirty.is_empty() && self.sweeps[stratum].parked.is_empty() {
            self.close(stratum, Stop::Fixpoint);
        }
        Ok(())
    }

    fn wake(&mut self, stratum: usize, watcher: Watcher<P::Place>) {
        if self.tile(watcher.tile).enqueue(stratum, watcher.task) {
            self.sweeps[stratum].dirty.insert(watcher.tile);
        }
    }

    /// A subscription waits on the owner's agenda without making it dirty: the target cannot fall
    /// until the owner runs anyway. It may have fallen in the very step in which it was read, though.
    fn subscribe(&mut self, stratum: usize, mut subscription: Subscription<P::Place>) {
        let owner = self.store.tile(subscription.unit as usize);
        let slot = self.store.slot(subscription.target);
        match slot.map(|slot| self.tile(owner).entries[slot as usize]) {
            None if self.store.has_fallen(subscription.target) => {
                return self.wake(stratum, subscription.watcher);
            }
            None => self.demand(subscription.target, subscription.unit as usize),
            Some(entry) if entry.falls != subscription.seen => {
                self.wake(stratum, subscription.watcher);
                subscription.seen = entry.falls;
                if subscription.watcher.task.heir.is_none() {
                    return;
                }
            }
            Some(entry) if entry.is_final => return,
            Some(_) => {}
        }
        self.tile(owner).agendas[stratum].subscriptions.push(subscription);
    }

    /// Makes all nodes of a stratum final: as they are at a fixpoint, and otherwise at their worst.
    fn close(&mut self, stratum: usize, stop: Stop) {
        let (sweep, boards) = (&mut self.sweeps[stratum], &mut self.store.boards);
        sweep.cursor = None;
        for id in std::mem::take(&mut sweep.touched) {
            let Some(tile) = &mut self.tiles[id as usize] else { continue };
            tile.agendas[stratum].subscriptions = Vec::new();
            tile.agendas[stratum].tasks = Default::default();
            for slot in std::mem::take(&mut tile.agendas[stratum].open) {
                let node = tile.entries[slot as usize].node;
                let was_final = std::mem::replace(&mut tile.entries[slot as usize].is_final, true);
                match boards.get(node.kind).filter(|_| !was_final) {
                    None => {}
                    Some(board) if stop == Stop::Fixpoint => {
                        board.settle(node.key, self.stamp, tile.state(slot))
                    }
                    Some(board) => {
                        board.settle_worst(node.key, self.stamp);
                        let reason = "was unfinished when the work budget ended";
                        tile.blame(slot, &[Cause { reason, place: None, via: None }]);
                        self.counts[node.kind.index()].cut += 1;
                    }
                }
            }
            tile.tidy();
        }
        self.stamp += 1;
        for &kind in &sweep.kinds {
            boards.get_mut(kind).into_iter().for_each(|board| board.clear_drafts());
        }
    }

    /// Ends soundly without a fixpoint. A final node has read only final nodes, so it stands.
    fn cut(&mut self) {
        (0..self.sweeps.len()).for_each(|stratum| self.close(stratum, Stop::Budget));
        self.statistics.total.cut = self.counts.iter().map(|counts| counts.cut).sum();
        self.statistics.stop = Stop::Budget;
    }
}

/// Shows other tiles the states that fell and may fall further.
fn publish<P: Program>(store: &mut Store<'_, P>, tile: &mut Tile<P::Place>) {
    for &slot in &tile.changed {
        let entry = tile.entries[slot as usize];
        if let Some(state) = tile.state(slot).filter(|_| !entry.is_final)
            && let Some(board) = store.boards.get_mut(entry.node.kind)
        {
            board.set_draft(entry.node.key, entry.falls, state);
        }
    }
    tile.changed.clear();
}

/// The text of a caught panic.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it panicked").to_owned()
}
