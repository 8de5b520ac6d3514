//! How a module's fixpoint is reached, and how other schedules would fare on the same problem.

mod html;
mod plots;
mod tables;

pub use html::page;

use crate::facts::{Root, spell};
use crate::framework::{self, Counts, Node, Stop, rounds};
use crate::ir::{Module, Names, Solution};
use crate::llvm::Snapshot;
use crate::{Error, FactFilter, LlvmModule, Optimist, Options, options};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::time::Instant;

/// How many of the most updated nodes are named.
const HOTTEST: usize = 10;
/// A schedule's time is the least of this many runs.
const RUNS: usize = 3;

/// What to study.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Study {
    /// The facts to solve.
    pub filter: FactFilter,
    /// The cap on LLVM-style rounds.
    pub cap: usize,
    /// The thread counts to compare. Empty means one, and the most that the options allow.
    pub threads: Vec<usize>,
}

impl Default for Study {
    /// All facts, with the cap that LLVM's Attributor has.
    fn default() -> Self {
        Study { filter: FactFilter::default(), cap: 32, threads: Vec::new() }
    }
}

/// The work of one kind of attribute, of one step, or of a whole solve.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Work {
    /// What was counted.
    #[serde(flatten)]
    pub counts: Counts,
    /// The most links from a state that fell here to its root cause.
    pub longest_chain: usize,
    /// The time on one thread, with the cost of measuring it.
    pub seconds: f64,
}

/// The work of one kind of attribute.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KindWork {
    /// Its name.
    pub attribute: &'static str,
    /// Its work.
    #[serde(flatten)]
    pub work: Work,
}

/// The work of one step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepWork {
    /// The stratum that was being solved.
    pub stratum: usize,
    /// How many tiles ran, which is how many threads it could use.
    pub tiles: usize,
    /// Its work.
    #[serde(flatten)]
    pub work: Work,
}

/// A node whose rule ran often.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hot {
    /// Its attribute.
    pub attribute: &'static str,
    /// Its position.
    pub position: String,
    /// How often its rule ran.
    pub updates: u32,
}

/// One way of solving the problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Schedule {
    /// `tiles`, which is ours; `worklist`; or `rounds`, a [model](rounds) of LLVM's.
    pub schedule: &'static str,
    /// The threads that it ran on.
    pub threads: usize,
    /// Its steps or rounds.
    pub steps: usize,
    /// Its work.
    #[serde(flatten)]
    pub counts: Counts,
    /// Its time. The model of rounds is not tuned, so compare that one by its counts.
    pub seconds: f64,
    /// How many facts are weaker than ours.
    pub facts_lost: usize,
}

/// A fact that we find and that capped rounds weaken or lose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Lost {
    /// Where.
    pub position: String,
    /// What we find, such as `align(16)`.
    pub fact: String,
}

/// The report on one module. `Display` gives the tables that `optimist converge` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Convergence {
    /// The module's name.
    pub module: String,
    /// How many functions it defines.
    pub functions: usize,
    /// How many instructions they have.
    pub instructions: usize,
    /// How many facts hold.
    pub facts: usize,
    /// Why the solve ended.
    pub stop: Stop,
    /// All work.
    pub total: Work,
    /// Each kind that had work, the busiest first.
    pub kinds: Vec<KindWork>,
    /// Each step, in order.
    pub steps: Vec<StepWork>,
    /// The nodes that were updated most.
    pub hottest: Vec<Hot>,
    /// The schedules and thread counts.
    pub schedules: Vec<Schedule>,
    /// The cap on rounds.
    pub cap: usize,
    /// The work of each of those rounds, stratum after stratum.
    pub rounds: Vec<Counts>,
    /// What the cap loses.
    pub lost: Vec<Lost>,
}

impl Optimist {
    /// Solves a module's facts under several schedules, and tells `progress` of each as it starts.
    ///
    /// A first run is not timed, so no time includes the scans of function bodies, which all runs share.
    pub fn converge(
        &self,
        module: &mut LlvmModule,
        name: &str,
        study: &Study,
        options: &Options,
        progress: &dyn Fn(&str),
    ) -> Result<Convergence, Error> {
        progress("scanning");
        let (selection, workers) = (self.select(module, &study.filter, options)?, options.workers(module)?);
        let snapshot = &Snapshot::take(module, &workers);
        let module = snapshot.module();
        let roots = selection.roots(module, &study.filter)?;
        self.solver(module, &roots, options.solver).solve(&workers)?;
        progress("tracing");
        let solution = &self.solver(module, &roots, options.solver).traced().solve(&options::start(1)?)?;

        let kinds = self.facts_by_kind();
        let shown = |node: Node| {
            let kind = kinds[node.kind.index()]?;
            let position = kind.position(module, node);
            Some((position, spell(kind.name(), &kind.show(solution, snapshot, position)?)))
        };
        let facts: FxHashMap<_, _> =
            roots.iter().filter_map(|root| Some((root.node, shown(root.node)?))).collect();

        let mut threads = study.threads.clone();
        if threads.is_empty() {
            threads = vec![1, options.thread_count()?];
            threads.dedup();
        }
        let worklist = ("worklist", 1, framework::Options { tile_weight: u64::MAX, ..options.solver });
        let mut schedules = Vec::new();
        for (schedule, threads, solver) in
            threads.iter().map(|&n| ("tiles", n, options.solver)).chain([worklist])
        {
            progress(&format!("{schedule}, threads: {threads}"));
            let (other, seconds) = self.fastest(module, &roots, solver, threads)?;
            let (steps, counts) = (other.statistics().steps.len(), other.statistics().total);
            let facts_lost = facts.keys().filter(|&&node| solution.is_better(node, &other)).count();
            schedules.push(Schedule { schedule, threads, steps, counts, seconds, facts_lost });
        }

        progress("rounds");
        let start = Instant::now();
        let capped = rounds::solve(solution, study.cap);
        let seconds = start.elapsed().as_secs_f64();
        let lost = capped.lost.iter().filter_map(|node| facts.get(node));
        let lost: Vec<_> =
            lost.map(|(at, fact)| Lost { position: snapshot.position(*at), fact: fact.clone() }).collect();
        let (steps, counts) = (capped.rounds.len(), capped.total);
        schedules.push(Schedule {
            schedule: "rounds",
            threads: 1,
            steps,
            counts,
            seconds,
            facts_lost: lost.len(),
        });

        let (total, kinds, steps) = account(solution, &roots);
        Ok(Convergence {
            module: name.to_owned(),
            functions: module.definitions().count(),
            instructions: module.instruction_count(),
            facts: facts.len(),
            stop: solution.statistics().stop,
            total,
            kinds,
            steps,
            hottest: hottest(solution),
            schedules,
            cap: study.cap,
            rounds: capped.rounds,
            lost,
        })
    }

    /// Solves a few times, and returns a solution and the least time.
    fn fastest<'m>(
        &'m self,
        module: &'m Module,
        roots: &[Root<'_>],
        solver: framework::Options,
        threads: usize,
    ) -> Result<(Solution<'m>, f64), Error> {
        let workers = options::start(threads)?;
        let run = || {
            let start = Instant::now();
            Ok::<_, Error>((
                self.solver(module, roots, solver).solve(&workers)?,
                start.elapsed().as_secs_f64(),
            ))
        };
        let (solution, first) = run()?;
        Ok((solution, (1..RUNS).try_fold(first, |least, _| run().map(|again| least.min(again.1)))?))
    }
}

/// For each node that fell, the length of its [chain](Solution::chain). Chains share their ends.
fn chain_lengths(solution: &Solution<'_>) -> FxHashMap<Node, usize> {
    let mut lengths = FxHashMap::default();
    for node in solution.nodes() {
        let mut length = 0;
        let is_new = |link: &Node| lengths.get(link).inspect(|&&known| length = known).is_none();
        let new: Vec<Node> = solution.chain(node).map(|link| link.0).take_while(is_new).collect();
        lengths.extend(new.into_iter().rev().zip(length + 1..));
    }
    lengths
}

/// The work of a traced solve: in all, by kind and by step.
fn account(solution: &Solution<'_>, roots: &[Root<'_>]) -> (Work, Vec<KindWork>, Vec<StepWork>) {
    let (statistics, registry) = (solution.statistics(), solution.registry());
    let (trace, lengths) = (solution.trace().expect("the solve was traced"), chain_lengths(solution));
    let mut longest = vec![0; registry.kinds().len()];
    lengths
        .iter()
        .for_each(|(node, &length)| longest[node.kind.index()] = length.max(longest[node.kind.index()]));

    // The budget also cuts the roots that it leaves no time to create.
    let mut counts: Vec<Counts> = registry
        .kinds()
        .map(|kind| statistics.kinds.get(registry.name(kind)).copied().unwrap_or_default())
        .collect();
    for root in roots.iter().filter(|root| solution.state(root.node).is_none()) {
        counts[root.node.kind.index()].cut += 1;
    }

    let kind = |kind: framework::KindId| {
        let (attribute, seconds) = (registry.name(kind), trace.kind_times[kind.index()].as_secs_f64());
        let work = Work { counts: counts[kind.index()], longest_chain: longest[kind.index()], seconds };
        (work.counts != Counts::default()).then_some(KindWork { attribute, work })
    };
    let mut kinds: Vec<_> = registry.kinds().filter_map(kind).collect();
    kinds.sort_by_key(|kind| Reverse(kind.work.counts.updates));

    let steps =
        statistics.steps.iter().zip(&trace.step_times).zip(&trace.fallen).map(|((step, time), fallen)| {
            let longest_chain =
                fallen.iter().filter_map(|node| lengths.get(node).copied()).max().unwrap_or(0);
            let work = Work { counts: step.counts, longest_chain, seconds: time.as_secs_f64() };
            StepWork { stratum: step.stratum, tiles: step.tiles, work }
        });
    let mut steps: Vec<_> = steps.collect();
    let (mut total, cut) = (Work::sum(&steps), counts.iter().map(|counts| counts.cut).sum());
    total.counts.cut = cut;
    steps.last_mut().into_iter().for_each(|last| last.work.counts.cut = cut);
    (total, kinds, steps)
}

impl Work {
    fn sum(steps: &[StepWork]) -> Work {
        steps.iter().fold(Work::default(), |mut sum, step| {
            sum.counts += step.work.counts;
            let longest_chain = sum.longest_chain.max(step.work.longest_chain);
            Work { longest_chain, seconds: sum.seconds + step.work.seconds, ..sum }
        })
    }
}

fn hottest(solution: &Solution<'_>) -> Vec<Hot> {
    let mut nodes: Vec<_> = solution.nodes().map(|node| (Reverse(solution.updates(node)), node)).collect();
    nodes.sort_unstable();
    let registry = solution.registry();
    let hot = |&(Reverse(updates), node): &(Reverse<u32>, Node)| Hot {
        attribute: registry.name(node.kind),
        position: registry.label(solution.program(), node),
        updates,
    };
    nodes.iter().take(HOTTEST).map(hot).collect()
}
