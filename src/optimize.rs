//! The main job: for each stage, snapshot, solve, decide and edit.

use crate::checking::Checks;
use crate::framework::{Statistics, ThreadUse, Workers, panic_message};
use crate::ir::{Conflict, Conflicts, Module, Plan, Remark, RemarkKind, Stage};
use crate::llvm::{Changed, Snapshot};
use crate::{Error, LlvmModule, Optimist, Options, positions};
use serde::Serialize;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

/// A remark, with its places spelled out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ShownRemark {
    /// Its kind.
    pub kind: RemarkKind,
    /// Its identifier, such as `OMP111`.
    pub id: &'static str,
    /// Its source line, or without debug info, its position.
    pub location: String,
    /// Its message, identifier and notes.
    pub text: String,
}

/// One run of one stage. Only `thread_use` and `seconds` vary from run to run.
#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    /// The stage's name.
    pub stage: &'static str,
    /// How many edits it made, or in the checking mode, how many checks.
    pub edits: usize,
    /// The solver's counted work.
    pub solver: Statistics,
    /// The updates that each thread ran.
    pub thread_use: ThreadUse,
    /// The time of each phase: snapshot, solve, plan and apply. Planning that other threads do while edits are
    /// being applied takes none.
    pub seconds: BTreeMap<&'static str, f64>,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Each stage that ran, in order.
    pub stages: Vec<StageReport>,
    /// Their remarks. Those of a pass plugin go to LLVM's diagnostics too.
    pub remarks: Vec<ShownRemark>,
    /// The edit with which [`Options::max_edits`] was reached.
    pub last_edit: Option<String>,
    /// How much of the module changed.
    #[serde(skip)]
    pub changed: Changed,
}

impl Report {
    fn add_remark(&mut self, snapshot: &Snapshot<'_>, remark: &Remark) {
        snapshot.emit(remark);
        let (location, text) = (snapshot.locate(remark.at), snapshot.render(remark));
        self.remarks.push(ShownRemark { kind: remark.kind, id: remark.id, location, text });
    }

    /// The number of edits made.
    pub fn edits(&self) -> usize {
        self.stages.iter().map(|stage| stage.edits).sum()
    }
}

/// Times phases that follow one another, or take turns.
struct Stopwatch {
    last: Instant,
    seconds: BTreeMap<&'static str, f64>,
}

impl Stopwatch {
    fn lap(&mut self, phase: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        *self.seconds.entry(phase).or_default() += (self.last - start).as_secs_f64();
    }
}

/// Cuts a plan down to the edits that are `left`. If that uses them up, it describes the last.
fn limit(plan: &mut Plan, left: usize, snapshot: &Snapshot<'_>) -> Option<String> {
    if plan.edits.len() > left {
        plan.edits.truncate(left);
        plan.remarks.retain(|remark| remark.kind != RemarkKind::Passed);
    }
    plan.edits.get(left.checked_sub(1)?).map(|edit| positions::describe(snapshot, edit))
}

impl Optimist {
    /// Optimizes a module in place.
    ///
    /// After an error the module is still valid, and has some of the edits before the one that failed.
    pub fn optimize(&self, module: &mut LlvmModule, options: &Options) -> Result<Report, Error> {
        let domains = self.active(module, options)?;
        let stages = domains.iter().flat_map(|domain| domain.stages());
        let stages: Vec<&Stage> = stages.filter(|stage| stage.points.intersects(options.point)).collect();
        let mut report = Report::default();
        if stages.is_empty() {
            return Ok(report);
        }
        let mut watch = Stopwatch { last: Instant::now(), seconds: BTreeMap::new() };
        for domain in domains.iter().filter(|_| options.max_edits.is_none() && !options.check) {
            if module.drop_unused(domain.unwanted()) {
                report.changed = Changed::Code;
            }
        }
        let (workers, name) = (options.workers(module)?, module.name());
        if options.check {
            return self.add_checks(&stages, Snapshot::take(module, &workers), options, &workers, watch);
        }
        let mut runs =
            stages.iter().flat_map(|&stage| (0..stage.rounds).map(move |round| (stage, round))).peekable();
        while runs.peek().is_some() && options.max_edits != Some(report.edits()) {
            let mut snapshot = Some(Snapshot::take(module, &workers));
            watch.lap("snapshot");
            // A stage that changes nothing leaves its snapshot, and the digests in it, to the next.
            while let Some(current) = snapshot.take()
                && let Some((stage, _)) = runs.next()
            {
                let (done, changed);
                let mut is_last_round = false;
                (done, changed, snapshot) = current.edit(&workers, |current, applier| {
                    self.decide(
                        stage,
                        current.module(),
                        options,
                        &workers,
                        &mut watch,
                        |mut plan, earlier| {
                            if let Some(most) = options.max_edits {
                                let left = most - report.edits() - earlier;
                                report.last_edit =
                                    limit(&mut plan, left, current).or(report.last_edit.take());
                            }
                            is_last_round |= plan.is_last_round;
                            plan.remarks.iter().for_each(|remark| report.add_remark(current, remark));
                            applier.apply(&plan.edits).map(|()| plan.edits.len())
                        },
                    )
                });
                watch.lap("apply");
                let done = StageReport { seconds: std::mem::take(&mut watch.seconds), ..done? };
                let (edits, updates, threads) = (done.edits, done.solver.total.updates, workers.threads());
                log::debug!("{name}: {}: {edits} edits, {updates} updates, {threads} threads", stage.name);
                log::trace!("{name}: {}: {:?}", stage.name, done.seconds);
                report.stages.push(done);
                report.changed = report.changed.max(changed);
                let is_over = is_last_round || changed != Changed::Code;
                while runs.next_if(|&(_, round)| round > 0 && is_over).is_some() {}
            }
        }
        Ok(report)
    }

    /// The checking mode. As no stage edits the module, all see one snapshot, and each runs once.
    fn add_checks(
        &self,
        stages: &[&Stage],
        snapshot: Snapshot<'_>,
        options: &Options,
        workers: &Workers,
        mut watch: Stopwatch,
    ) -> Result<Report, Error> {
        watch.lap("snapshot");
        let (mut report, mut checks) = (Report::default(), Checks::new(&snapshot));
        for stage in stages {
            let mut conflicts = Conflicts::default();
            let done = self.decide(stage, snapshot.module(), options, workers, &mut watch, |plan, _| {
                let before = checks.list.len();
                conflicts.check(snapshot.module(), &plan.edits)?;
                plan.edits.iter().for_each(|edit| checks.add(edit));
                checks.list.truncate(options.max_edits.unwrap_or(usize::MAX));
                Ok(checks.list.len() - before)
            })?;
            report.stages.push(StageReport { seconds: std::mem::take(&mut watch.seconds), ..done });
        }
        let checks = checks.list;
        report.changed = snapshot.add_checks(&checks);
        Ok(report)
    }

    /// Solves and plans a stage, and gives `take` each part of the plan until it meets a conflict. `take` hears how
    /// many edits it has made, and says how many more it makes. The report has no times yet.
    fn decide(
        &self,
        stage: &Stage,
        module: &Module,
        options: &Options,
        workers: &Workers,
        watch: &mut Stopwatch,
        mut take: impl FnMut(Plan, usize) -> Result<usize, Conflict>,
    ) -> Result<StageReport, Error> {
        let decide = || {
            let (solution, mut edits) =
                (stage.solve(module, &self.registry, options.solver, workers)?, Ok(0));
            watch.lap("solve");
            stage.plan(&solution, workers, |plan| {
                watch.lap("plan");
                if let Ok(earlier) = edits {
                    edits = take(plan, earlier).map(|more| earlier + more);
                }
                watch.lap("apply");
            });
            let (solver, thread_use) = solution.into_counts(workers);
            Ok(StageReport { stage: stage.name, edits: edits?, solver, thread_use, seconds: BTreeMap::new() })
        };
        catch_unwind(AssertUnwindSafe(decide))
            .unwrap_or_else(|panic| Err(Error::Stage { stage: stage.name, message: panic_message(&*panic) }))
    }
}
