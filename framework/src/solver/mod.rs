//! The parallel solver.
//!
//! It takes the lowest stratum that has anything to do, and sweeps up and down over its waves until all
//! that is left there waits for lower strata. In a step, each dirty tile of one wave runs until it is quiet.
//! A barrier then publishes their changes and delivers their messages in order. The first sweeps, which have
//! most of the work, have one barrier each, and their steps [overlap](jobs). Threads only execute this
//! schedule, so states, causes and statistics are the same for any number of them, even for rules that
//! are not monotone. States only ever fall, and no lock guards them.

pub(crate) mod board;
pub(crate) mod column;
mod jobs;
pub(crate) mod run;
pub(crate) mod store;
pub(crate) mod tile;

use crate::schedule::Schedule;
use crate::{Attribute, Counts, Flow, Key, KindId, Node, Program, Registry, Solution};
use crate::{Statistics, Stop, ThreadUse, Trace, Workers};
use board::{Horizon, KNOWN, Stamp};
use jobs::{Job, Jobs, Outcome};
use run::{Roots, Run};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use store::Store;
use tile::{Message, Subscription, Tile, Watcher};

/// A step with fewer pending nodes than this is not worth handing to other threads.
const LIGHT_STEP: usize = 3;
/// This many sweeps of a stratum have one barrier each. Later ones have one for each step, so that a fall goes
/// all the way in one sweep, and a node that reads many others is not run again for each.
const WHOLE_SWEEPS: usize = 8;
/// Steps share a barrier only while the budget has this much for each of their tiles.
const AMPLE: u64 = 50_000;

/// What shapes a solve, besides the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The [weight](Program::weight) of a tile. `u64::MAX` gives one tile, and so a plain worklist.
    pub tile_weight: u64,
    /// The most [work](Counts::work) to do. Each tile of a step may use all of that step's share of what is left.
    /// The default, far above what converging rules need, is ten million plus 1,000 per unit of weight.
    pub budget: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { tile_weight: 1000, budget: None }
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
    roots: Roots<'p, P>,
    flow: Flow,
    /// How many barriers it has had since the solver last turned to it.
    barriers: usize,
    dirty: BTreeSet<u32>,
    /// The tiles with discarded nodes.
    parked: BTreeSet<u32>,
    /// The tiles that ran since the stratum was last quiet.
    touched: Vec<u32>,
    /// The direction, and the first tile in that direction that it has not passed.
    cursor: Option<(Flow, u32)>,
}

/// Takes roots, and solves them together with all that they ask for.
pub struct Solver<'p, P: Program> {
    store: Store<'p, P>,
    /// Empty until a tile has work, and while it is out.
    tiles: Vec<Option<Box<Tile<P::Place>>>>,
    sweeps: Vec<Sweep<'p, P>>,
    /// The number of the next job.
    stamp: Stamp,
    /// By tile, the stamp of its latest job.
    stamps: Vec<Stamp>,
    budget: u64,
    explains: bool,
    /// See [`Solution::seeded`].
    seeded: Vec<(KindId, bool)>,
    statistics: Statistics,
    /// By thread, and then by kind.
    counts: Vec<Mutex<Vec<Counts>>>,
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
                roots: Roots { makers: Vec::new(), tables: Vec::new(), scans: false },
                flow,
                barriers: 0,
                dirty: BTreeSet::new(),
                parked: BTreeSet::new(),
                touched: Vec::new(),
                cursor: None,
            }
        };
        let weight: u64 = (0..program.units().len()).map(|unit| u64::from(program.weight(unit))).sum();
        Self {
            tiles: store.schedule.waves.iter().map(|_| None).collect(),
            stamp: KNOWN + 1,
            stamps: vec![KNOWN; store.schedule.waves.len()],
            sweeps: (0..store.strata.iter().max().map_or(0, |top| top + 1)).map(sweep).collect(),
            budget: options.budget.unwrap_or(10_000_000 + 1000 * weight),
            statistics: Statistics { tiles: store.schedule.waves.len(), ..Statistics::default() },
            explains: true,
            seeded: Vec::new(),
            counts: Vec::new(),
            trace: None,
            store,
        }
    }

    /// Makes the solve record a [`Trace`], which costs two readings of the clock for each update.
    #[must_use]
    pub fn traced(self) -> Self {
        let kind_times = vec![Duration::ZERO; self.store.strata.len()];
        Self { trace: Some(Trace { kind_times, ..Trace::default() }), ..self }
    }

    /// Makes the solve keep only states and counts. The [causes](Solution::causes) and the list of
    /// [nodes](Solution::nodes), which it then lacks, take more memory than those.
    pub fn forget_causes(&mut self) {
        self.explains = false;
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

    /// Asks for `A` at the keys that `keys` gives for each unit, if any, which must belong to that unit. Unlike
    /// [`Solver::seed`], this leaves the listing to the threads.
    ///
    /// # Panics
    /// If `A` is not registered.
    pub fn seed_units<A: Attribute<Program = P>, I: Iterator<Item = A::Key>>(
        &mut self,
        keys: impl Fn(usize) -> Option<I> + Send + Sync + 'p,
    ) {
        let (program, kind) = (self.store.program, self.store.registry.kind::<A>());
        let stratum = self.store.strata[kind.index()];
        if self.sweeps[stratum].roots.makers.is_empty() {
            for id in 0..self.tiles.len() {
                self.tile(id as u32).agendas[stratum].roots = self.store.schedule.ranks[id].clone();
            }
            self.sweeps[stratum].dirty = (0..self.tiles.len() as u32).collect();
        }
        let Roots { makers, tables, scans } = &mut self.sweeps[stratum].roots;
        self.store.registry.reads(kind).chain([kind]).for_each(|read| self.store.add_to_warm(tables, read));
        self.store.add_to_warm(&mut self.seeded, kind);
        *scans |= !A::IS_LIGHT;
        makers.push(Box::new(move |run, unit| {
            if let Some(keys) = keys(unit) {
                keys.for_each(|key| run.demand::<A>(Node { kind, key: key.index(program) as u32 }, key));
            }
        }));
    }

    /// Asks for one node.
    pub fn seed_node(&mut self, node: Node) {
        self.demand(node, self.store.unit(node));
    }

    /// Runs until every rule is satisfied or the budget ends.
    pub fn solve(mut self, workers: &Workers) -> Result<Solution<'p, P>, SolveError> {
        let none = vec![Counts::default(); self.store.strata.len()];
        self.counts = (0..workers.threads()).map(|_| Mutex::new(none.clone())).collect();
        if self.explains {
            self.store.keep_slots();
        }
        let mut current = None;
        while let Some(stratum) = self.next_stratum(current) {
            current = Some(stratum);
            if self.statistics.total.work() >= self.budget {
                self.cut(workers);
                break;
            }
            let start = Instant::now();
            let jobs = self.run_steps(stratum, workers);
            self.barrier(stratum, jobs, start, workers)?;
        }
        let counts: Vec<_> = self.counts.into_iter().flat_map(Mutex::into_inner).collect();
        let (registry, mut thread_use) = (self.store.registry, ThreadUse::new());
        for kind in registry.kinds() {
            let each = counts.iter().map(|counts| counts[kind.index()]);
            let sum: Counts = each.clone().sum();
            if sum.nodes > 0 {
                self.statistics.total.cut += sum.cut;
                self.statistics.kinds.insert(registry.name(kind), sum);
                thread_use.insert(registry.name(kind), each.map(|counts| counts.updates).collect());
            }
        }
        Ok(Solution {
            store: self.store,
            tiles: self.tiles,
            seeded: self.seeded,
            statistics: self.statistics,
            thread_use,
            trace: self.trace,
        })
    }

    fn tile(&mut self, id: u32) -> &mut Tile<P::Place> {
        self.tiles[id as usize].get_or_insert_with(|| Box::new(Tile::new(id, self.sweeps.len())))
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
            self.sweeps[stratum].barriers = 0;
            for id in std::mem::take(&mut self.sweeps[stratum].parked) {
                self.tile(id).unpark(stratum);
                self.sweeps[stratum].dirty.insert(id);
            }
            Some(stratum)
        })
    }

    /// Takes the dirty tiles of the next wave, turning the sweep round when none is ahead, if it `may_turn`.
    fn next_wave(&mut self, stratum: usize, may_turn: bool) -> Option<Vec<u32>> {
        let (sweep, schedule) = (&mut self.sweeps[stratum], &self.store.schedule);
        let ahead = |(flow, from): (Flow, u32)| match flow {
            Flow::Up => sweep.dirty.range(from..).next().map(|&tile| (flow, tile)),
            Flow::Down => sweep.dirty.range(..=from).next_back().map(|&tile| (flow, tile)),
        };
        let start = |flow| (flow, if flow == Flow::Up { 0 } else { u32::MAX });
        let cursor = sweep.cursor.unwrap_or(start(sweep.flow));
        let back = if cursor.0 == Flow::Up { Flow::Down } else { Flow::Up };
        let (flow, tile) = ahead(cursor).or_else(|| ahead(start(back)).filter(|_| may_turn))?;
        let wave = schedule.waves[tile as usize].clone();
        sweep.cursor = Some((flow, if flow == Flow::Up { wave.start } else { wave.end - 1 }));
        let mut tiles: Vec<u32> = sweep.dirty.extract_if(wave, |_| true).collect();
        tiles.sort_by_key(|&tile| std::cmp::Reverse(schedule.weights[tile as usize]));
        Some(tiles)
    }

    /// Runs the steps up to the next barrier.
    fn run_steps(&mut self, stratum: usize, workers: &Workers) -> Vec<Job<P::Place>> {
        let left = self.budget - self.statistics.total.work();
        let is_whole = self.sweeps[stratum].barriers < WHOLE_SWEEPS;
        self.sweeps[stratum].barriers += 1;
        self.sweeps[stratum].cursor.take_if(|_| is_whole);
        let (mut all, mut steps, mut pending) = (Vec::new(), 0, 0);
        while (steps == 0 || is_whole && all.len() as u64 * AMPLE < left)
            && let Some(wave) = self.next_wave(stratum, steps == 0)
        {
            let step = self.stamp;
            for id in wave {
                let (horizon, tile) = (Horizon { step, own: self.stamp }, self.tiles[id as usize].take());
                pending += tile.as_ref().map_or(0, |tile| tile.agendas[stratum].pending());
                all.push(Job { horizon, tile: Mutex::new(tile), outcome: OnceLock::new() });
                self.stamps[id as usize] = self.stamp;
                self.stamp += 1;
            }
            steps += 1;
        }
        let (store, Sweep { kinds, roots, flow, .. }) = (&self.store, &self.sweeps[stratum]);
        let (jobs, is_traced) = (Jobs { all: &all, stamps: &self.stamps }, self.trace.is_some());
        let work = |job: &Job<P::Place>| {
            let tile = job.tile.lock().ok().and_then(|mut tile| tile.take());
            let mut tile = tile.expect("a dirty tile exists, and is taken once");
            let mut run = Run::new(store, &jobs, &mut tile, stratum, job.horizon);
            run.counts.resize(kinds.len(), Counts::default());
            run.clock = is_traced.then(|| (vec![Duration::ZERO; kinds.len()], Instant::now()));
            let result = catch_unwind(AssertUnwindSafe(|| run.until_quiet(roots, *flow, left / steps)));
            let failure = result.err().map(|panic| (run.culprit(), panic_message(&*panic)));
            let Run { counts, clock: times, .. } = run;
            if let Ok(mut all) = self.counts[workers.current()].lock() {
                kinds.iter().zip(&counts).for_each(|(kind, &counts)| all[kind.index()] += counts);
            }
            job.outcome.get_or_init(|| Outcome { tile, counts: counts.into_iter().sum(), times, failure });
        };
        if all.len() == 1 || pending < LIGHT_STEP {
            all.iter().for_each(work);
        } else {
            workers.for_each(&all, work);
        }
        all
    }

    /// Takes in what the jobs that started at `start` bring back.
    fn barrier(
        &mut self,
        stratum: usize,
        jobs: Vec<Job<P::Place>>,
        mut start: Instant,
        workers: &Workers,
    ) -> Result<(), SolveError> {
        let mut outboxes = Vec::with_capacity(jobs.len());
        for Job { horizon, outcome, .. } in jobs {
            let Outcome { mut tile, counts, times, failure } = outcome.into_inner().expect("each job ran");
            if let Some((culprit, message)) = failure {
                let (Store { program, registry, .. }, Some(node)) = (&self.store, culprit) else {
                    std::panic::resume_unwind(Box::new(message))
                };
                let (attribute, position) = (registry.name(node.kind), registry.label(program, node));
                return Err(SolveError { attribute, position, message });
            }
            let (sweep, is_new_step) = (&mut self.sweeps[stratum], horizon.step == horizon.own);
            self.statistics.add(is_new_step.then_some(stratum), counts);
            if let Some((trace, (times, end))) = self.trace.as_mut().zip(times) {
                sweep.kinds.iter().zip(times).for_each(|(kind, time)| trace.kind_times[kind.index()] += time);
                let slots: BTreeSet<_> = tile.changed.iter().collect();
                let fallen = slots.into_iter().map(|&slot| tile.entries[slot as usize].node);
                trace.add(is_new_step, end.saturating_duration_since(start), fallen);
                start = start.max(end);
            }
            self.store.publish(&mut tile);
            outboxes.push(std::mem::take(&mut tile.outbox));
            let (id, agenda) = (tile.id, &mut tile.agendas[stratum]);
            sweep.touched.extend((!std::mem::replace(&mut agenda.has_run, true)).then_some(id));
            sweep.dirty.extend((agenda.pending() > 0).then_some(id));
            sweep.parked.extend((!agenda.parked.is_empty()).then_some(id));
            self.tiles[id as usize] = Some(tile);
        }
        for message in outboxes.into_iter().flatten() {
            match message {
                Message::Demand(node, unit) => self.demand(node, unit as usize),
                Message::Subscribe(subscription) => self.subscribe(stratum, subscription),
                Message::Wake(watcher) => self.wake(stratum, watcher),
            }
        }
        if self.sweeps[stratum].dirty.is_empty() && self.sweeps[stratum].parked.is_empty() {
            self.close(stratum, Stop::Fixpoint, workers);
        }
        self.trace.iter_mut().for_each(|trace| trace.add(false, start.elapsed(), []));
        Ok(())
    }

    fn wake(&mut self, stratum: usize, watcher: Watcher) {
        if self.tile(watcher.tile).enqueue(stratum, watcher.task) {
            self.sweeps[stratum].dirty.insert(watcher.tile);
        }
    }

    /// A subscription waits on the owner's agenda without making it dirty: the target cannot fall
    /// until the owner runs anyway. It may have fallen in the very step in which it was read, though.
    fn subscribe(&mut self, stratum: usize, mut subscription: Subscription) {
        let owner = self.store.tile(subscription.unit as usize);
        let word = self.store.word(subscription.target);
        match word.slot().map(|slot| self.tile(owner).entries[slot as usize]) {
            None if word.has_fallen() => return self.wake(stratum, subscription.watcher),
            None if !word.is_empty() => return,
            None => self.demand(subscription.target, subscription.unit as usize),
            Some(entry) if entry.falls != subscription.seen => {
                self.wake(stratum, subscription.watcher);
                subscription.seen = entry.falls;
                if subscription.watcher.task.heir.is_none() {
                    return;
                }
            }
            Some(_) => {}
        }
        self.tile(owner).agendas[stratum].subscriptions.push(subscription);
    }

    /// Makes all nodes of a stratum [final](Store::settle).
    fn close(&mut self, stratum: usize, stop: Stop, workers: &Workers) {
        let (sweep, store) = (&mut self.sweeps[stratum], &self.store);
        let mut tiles = Vec::new();
        for id in std::mem::take(&mut sweep.touched) {
            let Some(tile) = &mut self.tiles[id as usize] else { continue };
            tile.agendas[stratum].has_run = false;
            tiles.extend(
                self.tiles[id as usize]
                    .take_if(|tile| !tile.agendas[stratum].open.is_empty())
                    .map(Mutex::new),
            );
        }
        workers.for_each(&tiles, |tile| {
            if let (Ok(mut tile), Ok(mut counts)) = (tile.lock(), self.counts[workers.current()].lock()) {
                store.settle(&mut tile, stratum, self.stamp, stop, &mut counts);
            }
        });
        for tile in tiles.into_iter().flat_map(Mutex::into_inner) {
            let id = tile.id as usize;
            self.tiles[id] = Some(tile);
        }
        (self.stamp, sweep.barriers) = (self.stamp + 1, 0);
        sweep.kinds.iter().for_each(|kind| self.store.boards[kind.index()].clear_drafts());
    }

    /// Ends soundly without a fixpoint. A final node has read only final nodes, so it stands.
    fn cut(&mut self, workers: &Workers) {
        (0..self.sweeps.len()).for_each(|stratum| self.close(stratum, Stop::Budget, workers));
        self.statistics.stop = Stop::Budget;
    }
}

/// The text of a caught panic.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it panicked").to_owned()
}
