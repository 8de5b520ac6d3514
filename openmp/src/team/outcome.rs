//! Turns the walk of one kernel into variants of the functions that it runs.

use super::barriers::{Object, Timeline, Touch};
use super::calls::{Barrier, Launch, Role};
use super::frame::Frame;
use super::known::Known;
use super::memory::{Blur, Shared};
use super::needs::{Needs, Reads};
use super::survey::Survey;
use optimist_ir::*;
use std::collections::BTreeSet;

/// The address spaces of constants and of a thread's stack, on both targets.
const CONSTANT: u16 = 4;
const STACK: u16 = 5;

/// What can be made of one kernel. It is right only as a whole.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Callees come before their callers. If there are any, the last is the kernel's.
    pub variants: Vec<Variant>,
    /// The functions that run as they are.
    pub originals: Vec<FunctionId>,
    /// The barriers that go, once for each chain of calls.
    pub removed_barriers: Vec<Site>,
    /// How many aligned barriers stay.
    pub barriers: usize,
    /// The internal globals in shared memory that are still read.
    pub read: Vec<GlobalId>,
}

/// A frame, with what has been decided about it.
struct Draft<'a, 'm> {
    frame: &'a Frame<'m>,
    needs: Needs,
    callees: Vec<(InstId, Draft<'a, 'm>)>,
    /// Each aligned barrier, with its number in the timeline.
    barriers: Vec<(InstId, Barrier, usize)>,
}

struct Planner<'a, 'm> {
    module: &'m Module,
    survey: &'m Survey,
    launch: Launch<'m>,
    shared: &'a Shared<'m>,
    reads: Reads<'a, 'm>,
    timeline: Timeline,
    outcome: Outcome,
}

impl Outcome {
    /// Walks a kernel, and decides.
    pub fn of(module: &Module, kernel: FunctionId, budget: usize) -> Outcome {
        let (frame, shared) = &super::walk::walk(module, kernel, budget);
        let (survey, reads) = (module.summary::<Survey>(), Reads::new(module, frame, shared));
        let mut planner = Planner {
            module,
            survey,
            launch: Launch::of(module, kernel),
            shared,
            reads,
            timeline: Timeline::default(),
            outcome: Outcome::default(),
        };
        let ends = (planner.timeline.point(), planner.timeline.point());
        let draft = planner.draft(frame, ends);
        let removable = planner.timeline.removable();
        planner.version(&draft, &removable);

        let Planner { mut outcome, reads, .. } = planner;
        outcome.barriers = removable.len() - outcome.removed_barriers.len();
        outcome.originals.extend(shared.unwalked.iter().chain(&shared.lost));
        outcome.originals.sort_unstable();
        outcome.originals.dedup();
        outcome.read.extend(reads.cells().map(|cell| cell.global).chain(shared.blurred(Blur::READ)));
        outcome.read.sort_unstable();
        outcome.read.dedup();
        outcome
    }
}

impl<'a, 'm> Planner<'a, 'm> {
    /// Lays a frame out in the timeline, between two points.
    fn draft(&mut self, frame: &'a Frame<'m>, (entry, exit): (u32, u32)) -> Draft<'a, 'm> {
        let mut draft =
            Draft { frame, needs: self.reads.needs(frame), callees: Vec::new(), barriers: Vec::new() };
        let starts: Vec<_> = frame.visits.iter().map(|_| self.timeline.point()).collect();
        self.timeline.link(entry, starts[0]);
        for &block in frame.body.cfg().order() {
            let Some(place) = frame.place(block) else { continue };
            let (mut point, is_first_only) = (starts[place], frame.visits[place].view.is_first_only());
            for inst in frame.block(block) {
                if draft.needs.keeps(frame, inst) {
                    point = self.lay_out(&mut draft, inst, point, is_first_only);
                }
                if frame.body[inst].op == Op::Return {
                    self.timeline.link(point, exit);
                }
            }
            let taken = frame.body.successors(block).filter(|&next| frame.edges.contains(&(block, next)));
            taken
                .filter_map(|next| frame.place(next))
                .for_each(|next| self.timeline.link(point, starts[next]));
        }
        draft
    }

    /// Adds an instruction at a point of the timeline, and returns the point after it.
    fn lay_out(&mut self, draft: &mut Draft<'a, 'm>, inst: InstId, point: u32, is_first_only: bool) -> u32 {
        let frame = draft.frame;
        let call = self.module.call(frame.function.at(inst));
        let mut touch = |object: Option<Object>, writes| {
            object
                .into_iter()
                .for_each(|object| self.timeline.touch(point, Touch { object, writes, is_first_only }));
        };
        let object = |pointer| {
            let may_conflict =
                !matches!(self.module.type_of(frame.function, pointer), Type::Pointer(CONSTANT | STACK));
            Object::at(self.module, self.shared, frame.get(pointer)).filter(|_| may_conflict)
        };
        let Some(call) = call else {
            match (frame.body[inst].op, frame.body.operands(inst)) {
                (Op::Load(access), &[address]) if access.is_simple() => touch(object(address), false),
                (Op::Store(access), &[_, address]) if access.is_simple() => touch(object(address), true),
                (Op::Fence, _) if self.launch.is_part_of_barrier(frame, inst) => {}
                (Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Fence, _) => {
                    touch(Some(Object::Everything), true)
                }
                _ => {}
            }
            return point;
        };
        let arguments = call.arguments().iter().enumerate();
        let pointers =
            arguments.filter(|&(_, &value)| self.module.type_of(frame.function, value).may_hold_pointer());
        if let Some(inner) = frame.callees.get(&inst) {
            let copied = pointers.filter(|&(index, _)| call.parameter_has(index, Flags::COPIED));
            copied.for_each(|(_, &value)| touch(object(value), false));
            let after = self.timeline.point();
            draft.callees.push((inst, self.draft(inner, (point, after))));
            return after;
        }
        let callee = match frame.get(call.called_value()) {
            Known::Constant(Value::Function(callee)) => Some(callee),
            _ => None,
        };
        let is_relevant = |callee: FunctionId| self.survey.relevant.contains(callee.index());
        match callee.map_or(Role::Foreign, |callee| self.launch.role(callee)) {
            Role::Barrier if let Some(barrier) = self.launch.barrier(frame, inst) => {
                let (number, after) = self.timeline.barrier(point, barrier.is_fenced);
                draft.barriers.push((inst, barrier, number));
                return after;
            }
            Role::Barrier => touch(Some(Object::Everything), true),
            Role::Foreign | Role::Defined if call.assembly().is_none() && callee.is_none_or(is_relevant) => {
                touch(Some(Object::Everything), true);
            }
            Role::Thread | Role::Start | Role::Inert => {}
            _ if !call.has(Flags::NOSYNC)
                && !call.memory().anywhere().is_empty()
                && !is_plain_transfer(&call) =>
            {
                touch(Some(Object::Everything), true);
            }
            _ => {
                for (index, &value) in pointers.filter(|&(index, _)| !call.parameter_access(index).is_empty())
                {
                    touch(object(value), call.parameter_access(index).contains(ModRef::WRITE));
                }
                let rest = call.memory().without(Location::Argument).anywhere();
                touch((!rest.is_empty()).then_some(Object::Exposed), rest.contains(ModRef::WRITE));
            }
        }
        point
    }

    /// Makes the variants of a frame and of its callees. A function stays as it is unless that changes an
    /// access to shared memory or a barrier, or cuts down the runtime.
    fn version(&mut self, draft: &Draft<'a, 'm>, removable: &[bool]) -> Version {
        let (frame, function) = (draft.frame, draft.frame.function);
        let calls: Vec<_> =
            draft.callees.iter().map(|(inst, inner)| (*inst, self.version(inner, removable))).collect();
        let blocks: Vec<_> = frame.blocks().collect();
        let mut erased: Vec<_> = frame.insts().filter(|&inst| !draft.needs.keeps(frame, inst)).collect();
        let barriers = draft.barriers.iter().filter(|entry| removable[entry.2]).map(|entry| entry.0);
        let is_cut = blocks.len() < frame.body.cfg().order().len();
        let is_worthwhile = barriers.clone().next().is_some()
            || erased
                .iter()
                .any(|&inst| self.reads.is_shared(frame, inst) || self.reads.is_lone_barrier(frame, inst))
            || calls.iter().any(|call| matches!(call.1, Version::Variant(_)))
            || is_cut && super::is_runtime(&self.module[function]);
        if !is_worthwhile {
            self.outcome.originals.push(function);
            return Version::Original(function);
        }
        self.outcome.removed_barriers.extend(barriers.clone().map(|inst| function.at(inst)));
        erased.extend(barriers);
        erased.extend(spare_fences(draft, removable));
        self.outcome.variants.push(Variant {
            function,
            blocks,
            values: draft.needs.replaced.clone(),
            erased,
            calls,
        });
        Version::Variant(self.outcome.variants.len() - 1)
    }
}

/// The fences that serve only barriers which go. LLVM leaves one fence between two barriers, for both.
fn spare_fences(draft: &Draft<'_, '_>, removable: &[bool]) -> BTreeSet<InstId> {
    let fences = |goes: bool| -> BTreeSet<_> {
        let barriers = draft.barriers.iter().filter(|entry| removable[entry.2] == goes);
        barriers.filter_map(|entry| entry.1.fences).flatten().collect()
    };
    &fences(true) - &fences(false)
}

fn is_plain_transfer(call: &Call<'_>) -> bool {
    matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill)) && !call.is_volatile()
}
