//! Decides who runs each item: the *team*, which is all threads, or its *leader*, which is thread 0.
//!
//! The leader runs everything, in the order in which the main thread did. The others run only the backward slice
//! of the anchors. That slice stops at what must happen once, whose result the leader broadcasts. Between two
//! anchors that have such an item, the leader also makes all reads of shared memory: they then need no barrier
//! against its writes.

use super::Spine;
use super::objects::Objects;
use super::skeleton::Item;
use super::work::{Work, touches};
use crate::facts::{Effects, Uses};
use fixedbitset::FixedBitSet;
use optimist_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// What an item does to memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Footprint {
    /// It must happen only once.
    pub is_once: bool,
    pub reads_shared: bool,
    /// Private classes.
    reads: SmallVec<[usize; 2]>,
    writes: SmallVec<[usize; 2]>,
}

/// An item, with what is decided of it.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub item: Item,
    pub footprint: Footprint,
    /// Only the leader may run it.
    pub is_led: bool,
    /// The whole team runs it.
    pub is_team: bool,
}

/// The decisions for one function.
pub(super) struct Slice {
    /// Those of its chains, one after another.
    pub tasks: Vec<Task>,
    /// By instruction. One outside the chains has none.
    task_of: Vec<Option<u32>>,
    /// The leader's results that the team needs.
    pub broadcast: FixedBitSet,
}

impl Slice {
    pub fn task(&self, inst: InstId) -> Option<&Task> {
        Some(&self.tasks[self.task_of[inst.index()]? as usize])
    }
}

/// What came of slicing.
pub(super) enum Sliced {
    Done(Vec<Slice>),
    /// These classes cannot be private: the leader alone writes to them or knows where they are, and the team
    /// needs that.
    Share(Vec<usize>),
    /// The team needs the result of this reduction.
    Stuck(Site),
}

pub(super) struct Slicer<'a, 'm> {
    pub solution: &'a Solution<'m>,
    pub spines: &'a [Spine],
    pub objects: &'a Objects,
    /// The globalized variables that stay with the runtime's allocator.
    pub allocated: &'a FxHashSet<Site>,
}

/// Something that every thread must have.
#[derive(Clone, Copy)]
enum Need {
    /// By the numbers of a spine and of its task.
    Task(usize, usize),
    Value(usize, InstId),
    Class(usize),
}

impl Slicer<'_, '_> {
    fn add_footprint(&self, spine: &Spine, inst: InstId, to: &mut Footprint) {
        let (module, site) = (self.solution.program(), spine.function.at(inst));
        let touched = match spine.work[inst.index()] {
            Work::Plain(effects) => {
                to.is_once |= effects.contains(Effects::WRITES);
                to.reads_shared |= effects.contains(Effects::READS);
                touches(self.solution, site)
            }
            Work::Scope(made) => return to.is_once |= self.allocated.contains(&spine.function.at(made)),
            Work::Region(_) | Work::Trusted => touches(self.solution, site),
            Work::Spine(_) => {
                let copies = module.call(site).into_iter().flat_map(|call| {
                    let arguments = call.arguments().iter().enumerate();
                    arguments.filter(move |(index, _)| call.parameter_has(*index, Flags::BYVAL))
                });
                copies.map(|(_, &pointer)| (pointer, Uses::READ)).collect()
            }
            _ => return,
        };
        for (pointer, uses) in touched {
            let (reads, writes) = (uses.contains(Uses::READ), uses.contains(Uses::WRITTEN));
            match self.objects.private(spine.function, pointer) {
                Some(class) => {
                    to.reads.extend(reads.then_some(class));
                    to.writes.extend(writes.then_some(class));
                }
                None => {
                    to.reads_shared |= reads;
                    to.is_once |= writes;
                }
            }
        }
    }

    /// A function's tasks, with those marked that only the leader may run.
    fn tasks(&self, spine: &Spine) -> Slice {
        let body = &self.solution.program()[spine.function].body;
        let mut slice = Slice {
            tasks: Vec::new(),
            task_of: vec![None; body.len()],
            broadcast: FixedBitSet::with_capacity(body.len()),
        };
        let is_anchor =
            |item: &Item| matches!(*item, Item::Inst(inst) if spine.work[inst.index()].is_anchor());
        for stretch in spine.skeleton.chains.iter().flat_map(|chain| chain.items.split_inclusive(is_anchor)) {
            let first = slice.tasks.len();
            for &item in stretch {
                let may_stop =
                    matches!(item, Item::Island(island) if spine.skeleton.islands[island].may_stop);
                let mut footprint = Footprint { is_once: may_stop, ..Footprint::default() };
                for &inst in spine.skeleton.insts(&item) {
                    self.add_footprint(spine, inst, &mut footprint);
                    slice.task_of[inst.index()] = Some(slice.tasks.len() as u32);
                }
                slice.tasks.push(Task { item, footprint, is_led: false, is_team: false });
            }
            // The last item is an anchor or a terminator.
            let last = slice.tasks.len() - 1;
            if slice.tasks[first..last].iter().any(|task| task.footprint.is_once) {
                (first..last)
                    .for_each(|task| slice.tasks[task].is_led = self.is_led(spine, &slice, first, task));
            }
        }
        slice
    }

    /// Whether a task is the leader's, in a stretch with a guard that starts at task `first`.
    fn is_led(&self, spine: &Spine, slice: &Slice, first: usize, task: usize) -> bool {
        let body = &self.solution.program()[spine.function].body;
        let Task { item, footprint, .. } = &slice.tasks[task];
        let is_leaders = |operand: &Value| {
            let from = operand.inst().and_then(|inst| slice.task_of[inst.index()]).map(|from| from as usize);
            from.is_some_and(|from| (first..task).contains(&from) && slice.tasks[from].is_led)
        };
        let follows = match *item {
            // The team can repeat a store to its own copy, and a phi belongs to the head of its chain.
            Item::Inst(inst) if matches!(body[inst].op, Op::Store(_) | Op::Phi) => false,
            _ => spine.skeleton.insts(item).iter().any(|&inst| body.operands(inst).iter().any(is_leaders)),
        };
        footprint.is_once || footprint.reads_shared || follows
    }

    pub fn slice(&self) -> Sliced {
        let module = self.solution.program();
        let mut slices: Vec<_> = self.spines.iter().map(|spine| self.tasks(spine)).collect();
        let mut pending: Vec<_> = self.objects.captured.iter().map(|&class| Need::Class(class)).collect();
        let mut writers: FxHashMap<usize, Vec<(usize, usize)>> = FxHashMap::default();
        for (number, (spine, slice)) in self.spines.iter().zip(&slices).enumerate() {
            let body = &module[spine.function].body;
            for (index, task) in slice.tasks.iter().enumerate() {
                task.footprint
                    .writes
                    .iter()
                    .for_each(|&class| writers.entry(class).or_default().push((number, index)));
                if let Item::Inst(inst) = task.item
                    && (spine.work[inst.index()].is_anchor()
                        || inst == body.terminator(body[inst].block)
                        || matches!(body[inst].op, Op::Alloca { .. }) && !task.footprint.is_once)
                {
                    pending.push(Need::Task(number, index));
                }
            }
        }
        let mut to_share = Vec::new();
        while let Some(need) = pending.pop() {
            match need {
                Need::Class(class) => {
                    for (spine, task) in writers.remove(&class).into_iter().flatten() {
                        if slices[spine].tasks[task].is_led {
                            to_share.push(class)
                        } else {
                            pending.push(Need::Task(spine, task))
                        }
                    }
                }
                Need::Value(number, inst) => {
                    let (spine, slice) = (&self.spines[number], &mut slices[number]);
                    let Some(task) = slice.task_of[inst.index()] else { continue };
                    if spine.work[inst.index()] == Work::ReduceTeams {
                        return Sliced::Stuck(spine.function.at(inst));
                    } else if slice.tasks[task as usize].is_led {
                        slice.broadcast.insert(inst.index());
                        to_share.extend(self.objects.private(spine.function, Value::Inst(inst)));
                    } else {
                        pending.push(Need::Task(number, task as usize));
                    }
                }
                Need::Task(number, task) => {
                    let (spine, task) = (&self.spines[number], &mut slices[number].tasks[task]);
                    if !std::mem::replace(&mut task.is_team, true) {
                        let insts = spine.skeleton.insts(&task.item).iter();
                        let operands = insts.flat_map(|&inst| module[spine.function].body.operands(inst));
                        pending.extend(
                            operands.filter_map(|operand| Some(Need::Value(number, operand.inst()?))),
                        );
                        pending.extend(task.footprint.reads.iter().map(|&class| Need::Class(class)));
                    }
                }
            }
        }
        if to_share.is_empty() { Sliced::Done(slices) } else { Sliced::Share(to_share) }
    }
}
