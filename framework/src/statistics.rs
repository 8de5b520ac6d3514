//! What a solve did, as plain data.

use crate::Node;
use serde::Serialize;
use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;
use std::time::Duration;

/// Counted work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Nodes created.
    pub nodes: u64,
    /// Runs of a rule, discarded ones included.
    pub updates: u64,
    /// Runs thrown away because a lower stratum had to be solved first.
    pub discarded: u64,
    /// Reads of another node.
    pub reads: u64,
    /// Falls passed on by [`crate::Cx::inherit`], without a run of the rule.
    pub inherited: u64,
    /// Falls of a state.
    pub changes: u64,
    /// Falls that widening made deeper.
    pub widenings: u64,
    /// Nodes set to their worst state because the budget ran out.
    pub cut: u64,
}

impl Counts {
    /// The measure that the budget limits.
    pub fn work(&self) -> u64 {
        self.updates + self.reads + self.inherited
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.nodes += other.nodes;
        self.updates += other.updates;
        self.discarded += other.discarded;
        self.reads += other.reads;
        self.inherited += other.inherited;
        self.changes += other.changes;
        self.widenings += other.widenings;
        self.cut += other.cut;
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}

/// One step: the dirty tiles of one wave, each run until it is quiet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Step {
    /// The stratum that was being solved.
    pub stratum: usize,
    /// How many tiles ran.
    pub tiles: usize,
    /// The [work](Counts::work) of the busiest of them.
    pub span: u64,
    /// Their work together.
    #[serde(flatten)]
    pub counts: Counts,
}

/// Why a solve ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Every rule is satisfied.
    #[default]
    Fixpoint,
    /// The budget ran out, and all that was unfinished went to its worst state.
    Budget,
}

/// The account of a solve. It is the same for every thread count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Statistics {
    /// Why it ended.
    pub stop: Stop,
    /// How many tiles the program was cut into.
    pub tiles: usize,
    /// All work.
    pub total: Counts,
    /// The work of each kind that had any.
    pub kinds: BTreeMap<&'static str, Counts>,
    /// Each step, in order.
    pub steps: Vec<Step>,
}

impl Statistics {
    /// Adds one tile's work to the last step, or to a new one in the stratum that is given.
    pub(crate) fn add(&mut self, new_step: Option<usize>, counts: Counts) {
        self.steps.extend(new_step.map(|stratum| Step { stratum, ..Step::default() }));
        if let Some(step) = self.steps.last_mut() {
            (step.tiles, step.span) = (step.tiles + 1, step.span.max(counts.work()));
            step.counts += counts;
        }
        self.total += counts;
    }
}

/// For each kind, the updates that each thread ran. Unlike [`Statistics`], it varies from run to run.
pub type ThreadUse = BTreeMap<&'static str, Vec<u64>>;

/// What a [traced](crate::Solver::traced) solve records besides its [`Statistics`].
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// By [kind](crate::KindId::index), the time spent in its rule on all threads together.
    pub kind_times: Vec<Duration>,
    /// By [step](Statistics::steps), the time from the end of the previous one to its own.
    pub step_times: Vec<Duration>,
    /// By step, the nodes that fell in it.
    pub fallen: Vec<Vec<Node>>,
}

impl Trace {
    /// Adds to the last step, or to a new one.
    pub(crate) fn add(&mut self, is_new_step: bool, time: Duration, fallen: impl IntoIterator<Item = Node>) {
        self.step_times.extend(is_new_step.then_some(Duration::ZERO));
        self.fallen.extend(is_new_step.then(Vec::new));
        if let Some((sum, all)) = self.step_times.last_mut().zip(self.fallen.last_mut()) {
            *sum += time;
            all.extend(fallen);
        }
    }
}
