//! Gathers the leader's tasks into as few guards as their order allows.
//!
//! A guard runs on past what the team can do before it (arithmetic) or repeat after it (a store to its own copy).

use super::Spine;
use super::order::{Event, Traffic};
use super::skeleton::Item;
use super::slice::{Slice, Task};
use super::work::Work;
use crate::specialize::context::Launch;
use fixedbitset::FixedBitSet;
use optimist_ir::*;

/// Code that only the leader runs.
#[derive(Debug)]
pub(super) struct Guard {
    pub first: InstId,
    /// The instruction after its last.
    pub resume: InstId,
    /// The team's arithmetic that moves up before it.
    pub hoisted: Vec<InstId>,
    /// Its results that the team needs.
    pub broadcast: Vec<InstId>,
    /// Its stores to private classes, which the team repeats after it.
    pub repeated: Vec<InstId>,
}

/// A function's guards, and what each of its chains does to shared memory.
#[derive(Debug, Default)]
pub(super) struct Layout {
    pub guards: Vec<Guard>,
    /// Each event comes with the instruction that a barrier for it would go before.
    pub events: Vec<Vec<(InstId, Event)>>,
}

struct Open {
    guard: Guard,
    traffic: Traffic,
    /// The team's instructions since its last task. They are in it only if it gets another.
    passed: Vec<InstId>,
}

struct Gatherer<'a> {
    body: &'a Body,
    spine: &'a Spine,
    slice: &'a Slice,
    /// The leader's instructions that every thread runs anyway, with the same result.
    known: FixedBitSet,
    open: Option<Open>,
    guards: Vec<Guard>,
    events: Vec<(InstId, Event)>,
}

impl Layout {
    pub fn new(body: &Body, spine: &Spine, slice: &Slice) -> Layout {
        let known = FixedBitSet::with_capacity(body.len());
        let mut gatherer =
            Gatherer { body, spine, slice, known, open: None, guards: Vec::new(), events: Vec::new() };
        let (mut tasks, mut events) = (slice.tasks.iter(), Vec::new());
        for chain in &spine.skeleton.chains {
            tasks.by_ref().take(chain.items.len()).for_each(|task| gatherer.add(task));
            events.push(std::mem::take(&mut gatherer.events));
        }
        Layout { guards: gatherer.guards, events }
    }
}

impl Gatherer<'_> {
    fn add(&mut self, task: &Task) {
        let Item::Inst(inst) = task.item else {
            return if task.is_team { self.team(task) } else { self.leader(task) };
        };
        let (op, work) = (self.body[inst].op, self.spine.work[inst.index()]);
        let is_last = inst == self.body.terminator(self.body[inst].block);
        match work {
            Work::Marker | Work::Scope(_) if !task.footprint.is_once => self.known.insert(inst.index()),
            _ if !task.is_team => {
                if !self.is_harmless(task, inst) {
                    self.leader(task);
                }
            }
            _ if let Some(open) = &mut self.open
                && !is_last
                && (work == Work::Pure
                    || work == Work::Delicate && op == Op::Call
                    || matches!(op, Op::Store(_))) =>
            {
                open.passed.push(inst);
            }
            _ => self.team(task),
        }
    }

    /// Whether one of the leader's instructions needs no guard of its own, though a guard may run over it.
    fn is_harmless(&mut self, task: &Task, inst: InstId) -> bool {
        let is_known = |operand: &Value| {
            let is_everywhere =
                |inst: InstId| self.known[inst.index()] || self.slice.task(inst).is_none_or(|it| it.is_team);
            operand.inst().is_none_or(is_everywhere)
        };
        let (op, operands) = (self.body[inst].op, self.body.operands(inst));
        let is_private = !task.footprint.is_once && !task.footprint.reads_shared;
        match self.spine.work[inst.index()] {
            Work::Pure | Work::Delicate if !task.is_led && op != Op::Phi && operands.iter().all(is_known) => {
                self.known.set(inst.index(), self.open.is_none());
                true
            }
            _ if self.slice.broadcast[inst.index()] => false,
            Work::Pure => true,
            _ => is_private && matches!(op, Op::Store(_)) && is_known(&operands[1]),
        }
    }

    fn leader(&mut self, task: &Task) {
        let insts = self.spine.skeleton.insts(&task.item);
        let resume = match task.item {
            Item::Inst(inst) => InstId(inst.0 + 1),
            Item::Island(island) => self.spine.skeleton.islands[island].resume,
        };
        let Open { guard, traffic, passed } = self.open.get_or_insert_with(|| {
            let guard = Guard {
                first: insts[0],
                resume,
                hoisted: Vec::new(),
                broadcast: Vec::new(),
                repeated: Vec::new(),
            };
            Open { guard, traffic: Traffic::empty(), passed: Vec::new() }
        });
        for inst in passed.drain(..) {
            if matches!(self.body[inst].op, Op::Store(_)) { &mut guard.repeated } else { &mut guard.hoisted }
                .push(inst);
        }
        guard.resume = resume;
        guard.broadcast.extend(insts.iter().filter(|inst| self.slice.broadcast[inst.index()]));
        if task.footprint.is_once {
            *traffic |= Traffic::LEADER_WRITES;
        } else if task.footprint.reads_shared {
            *traffic |= Traffic::LEADER_READS;
        }
    }

    fn team(&mut self, task: &Task) {
        if let Some(Open { guard, mut traffic, .. }) = self.open.take() {
            traffic.set(Traffic::SLOT_WRITES, !guard.broadcast.is_empty());
            self.events.push((guard.first, Event::Access(traffic)));
            if !guard.broadcast.is_empty() {
                self.events.extend(
                    [Event::Barrier, Event::Access(Traffic::SLOT_READS)].map(|it| (guard.resume, it)),
                );
            }
            self.guards.push(guard);
        }
        let first = self.spine.skeleton.insts(&task.item)[0];
        let work = if let Item::Inst(inst) = task.item { self.spine.work[inst.index()] } else { Work::Pure };
        let reads = if task.footprint.reads_shared { Traffic::TEAM_READS } else { Traffic::empty() };
        let events: &[Event] = match work {
            Work::Region(Launch::Skip) => &[],
            Work::Region(Launch::Runtime) => &[Event::Barrier],
            Work::Region(Launch::Direct(Some(1))) => &[Event::Access(Traffic::LEADER_WRITES)],
            Work::Region(_) | Work::Trusted => &[Event::Access(Traffic::TEAM_WRITES)],
            // The runtime broadcasts within the reduction, as a guard does.
            Work::ReduceTeams => &[
                Event::Access(Traffic::LEADER_WRITES | Traffic::SLOT_WRITES),
                Event::Access(Traffic::SLOT_READS),
            ],
            Work::Spine(callee) => &[Event::Access(reads), Event::Call(callee)],
            _ if self.body[first].op == Op::Return => &[Event::Return],
            _ => &[Event::Access(reads)],
        };
        let events = events.iter().filter(|&&event| event != Event::Access(Traffic::empty()));
        self.events.extend(events.map(|&event| (first, event)));
    }
}
