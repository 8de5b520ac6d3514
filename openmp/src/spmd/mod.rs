//! Plans the conversion of generic kernels to SPMD mode.
//!
//! A kernel's *spine* is the kernel and the functions on its way to regions. All threads run the spine, and any
//! other call is one piece of [work](work). Kernels that share part of their spines convert as a group. For each:
//!
//! 1. [`skeleton`] finds the control flow that all threads follow.
//! 2. [`objects`] finds the locals of which each thread can have a copy, and [`homes`] moves the others.
//! 3. [`slice`] decides what all threads run, and what thread 0 runs for them.
//! 4. [`guards`] gathers the latter, [`order`] places the barriers, and [`write`] makes the edits.

mod guards;
mod homes;
mod objects;
mod order;
mod skeleton;
mod slice;
mod work;
mod write;

use crate::classes::Classes;
use crate::device::{Device, Kernel, Mode};
use crate::entries::Entries;
use crate::facts::{Behaviour, Effects, Obstacle, is_convertible};
use crate::place::allocation::can_grow_stack;
use crate::place::budget::Budget;
use crate::specialize::context::Context;
use guards::Layout;
use homes::Homes;
use objects::Objects;
use optimist_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use skeleton::{Flaw, Skeleton};
use slice::{Slice, Sliced, Slicer};
use std::collections::{BTreeMap, BTreeSet};
use work::Work;

/// After this many rounds of slicing that each share a few more classes, all are shared.
const SLICINGS: usize = 8;
/// What the budget is charged for one broadcast value. Scalars take less, and share their slots.
const SLOT_BYTES: u64 = 16;

/// One function of a spine.
struct Spine {
    function: FunctionId,
    kernel: Option<Kernel>,
    /// By instruction.
    work: Vec<Work>,
    skeleton: Skeleton,
}

/// How one group of kernels turns SPMD.
pub(crate) struct Conversion {
    pub kernels: Vec<Kernel>,
    spines: Vec<Spine>,
    objects: Objects,
    /// There are none if only the leader touches memory, and so the locals can stay as they are.
    homes: Option<Homes>,
    slices: Vec<Slice>,
    layouts: Vec<Layout>,
    barriers: BTreeSet<Site>,
}

/// What came of planning one group.
pub(crate) enum Outcome {
    Ready(Box<Conversion>),
    /// These steps must be made first.
    Unshaped(Vec<Step>),
    /// These kernels stay generic.
    Failed(Vec<Kernel>, Obstacle),
}

/// Plans each group of the generic kernels whose code has nothing that stands against SPMD mode.
pub(crate) fn plan(solution: &Solution<'_>) -> Vec<Outcome> {
    let (module, mut budget) = (solution.program(), None);
    let mut plan_group = |mut spines: Vec<Spine>| {
        let (kernels, mut forwards): (Vec<_>, _) =
            (spines.iter().filter_map(|spine| spine.kernel).collect(), Vec::new());
        for spine in &mut spines {
            match spine.find_skeleton(module) {
                Ok(()) => {}
                Err(Flaw::Unshaped(steps)) => forwards.extend(steps),
                Err(Flaw::NeverReturns(inst)) => {
                    return Outcome::Failed(kernels, NEVER_RETURNS.at(spine.function.at(inst)));
                }
            }
        }
        if !forwards.is_empty() {
            return Outcome::Unshaped(forwards);
        }
        match Conversion::new(solution, spines, budget.get_or_insert_with(|| Budget::new(module))) {
            Ok(conversion) => Outcome::Ready(Box::new(conversion)),
            Err(obstacle) => Outcome::Failed(kernels, obstacle),
        }
    };
    groups(solution).into_iter().map(&mut plan_group).collect()
}

/// The spines, in classes of those that kernels share.
fn groups(mut solution: &Solution<'_>) -> Vec<Vec<Spine>> {
    let module = solution.program();
    let generic =
        Device::of(module).kernels().iter().filter(|it| it.mode == Mode::Generic && it.stub.is_none());
    let mut pending: Vec<_> =
        generic.filter(|kernel| is_convertible(&mut solution, kernel)).map(|it| it.function).collect();
    if pending.is_empty() {
        return Vec::new();
    }
    let kernels = pending.clone();
    let (mut classes, mut seen) = (Classes::new(module.functions().len()), FxHashSet::default());
    let mut members = Vec::new();
    while let Some(function) = pending.pop() {
        members.push(function);
        for edge in Entries::of(module).from(function).iter().filter(|edge| edge.argument.is_none()) {
            if let Work::Spine(callee) = Work::of(solution, edge.site, context(module, Effects::empty())) {
                classes.merge(function.index(), callee.index());
                pending.extend(seen.insert(callee).then_some(callee));
            }
        }
    }
    let effects: FxHashMap<_, _> = kernels
        .into_iter()
        .map(|kernel| (classes.of(kernel.index()), solution.get::<Behaviour>(kernel)))
        .collect();
    let mut groups: BTreeMap<usize, Vec<Spine>> = BTreeMap::new();
    members.sort_unstable();
    for function in members {
        let class = classes.of(function.index());
        let context = context(module, effects[&class]);
        let work = module[function]
            .body
            .inst_ids()
            .map(|inst| Work::of(solution, function.at(inst), context))
            .collect();
        let kernel = Device::of(module).kernel(function).copied();
        groups.entry(class).or_default().push(Spine {
            function,
            kernel,
            work,
            skeleton: Skeleton::default(),
        });
    }
    groups.into_values().collect()
}

/// The context of a spine, one of whose kernels has these effects. Any kernel will do: those whose contexts
/// differ get copies of what they share before anything is converted, and are then planned again.
fn context(module: &Module, effects: Effects) -> Context {
    Context::of_kernel(module, Mode::Spmd, true, effects)
}

impl Spine {
    fn find_skeleton(&mut self, module: &Module) -> Result<(), Flaw> {
        let body = &module[self.function].body;
        let start = self.kernel.and_then(|kernel| kernel.fork).map_or(BlockId::ENTRY, |fork| fork.user);
        let anchors = body.inst_ids().filter(|inst| self.work[inst.index()].is_anchor());
        let anchors = anchors.chain(body.block(start).take(1));
        self.skeleton = Skeleton::new(module, self.function, start, &anchors.collect::<Vec<_>>())?;
        Ok(())
    }
}

/// A reason to stay generic, and the advice for it.
struct Setback(&'static str, &'static str);

const NEVER_RETURNS: Setback = Setback(
    "all threads would have to follow code that never returns",
    "Let the code around the parallel regions return",
);
const IMMOVABLE: Setback = Setback(
    "a stack variable that all threads must see cannot move to shared memory",
    "Give it a small, fixed size outside recursion, or keep its address from being stored",
);
const NO_ROOM: Setback =
    Setback("shared memory has no room for the values to broadcast", "Use less shared memory");
const LEADERS_RESULT: Setback = Setback(
    "all threads would need the result of a reduction across teams",
    "End the teams region after the reduction",
);
const MUST_TAIL: Setback =
    Setback("a function with a `musttail` call cannot hold guards", "Make the call an ordinary one");

impl Setback {
    fn at(&self, site: Site) -> Obstacle {
        Obstacle { chain: vec![site], reason: self.0.to_owned(), advice: self.1 }
    }
}

impl Conversion {
    fn new(solution: &Solution<'_>, spines: Vec<Spine>, budget: &mut Budget) -> Result<Conversion, Obstacle> {
        let module = solution.program();
        if let Some(spine) = spines.iter().find(|spine| !can_grow_stack(module, spine.function)) {
            return Err(MUST_TAIL.at(spine.function.at(InstId(0))));
        }
        let mut objects = Objects::new(solution, &spines);
        let has_team_work = spines.iter().any(|spine| {
            spine.work.iter().any(|&work| work.is_anchor() && work != Work::Deinit)
                || spine.skeleton.chains.iter().any(|chain| chain.next.len() > 1)
        });
        let mut homes = has_team_work.then(Homes::default);
        let slices = slice(solution, &spines, &mut objects, &mut homes, budget)?;
        let layouts: Vec<_> = spines
            .iter()
            .zip(&slices)
            .map(|(spine, slice)| Layout::new(&module[spine.function].body, spine, slice))
            .collect();
        for (spine, layout) in spines.iter().zip(&layouts) {
            if let Some(site) = homes.as_ref().and_then(|_| homes::early_write(solution, spine, &objects)) {
                return Err(IMMOVABLE.at(site));
            }
            let widest = layout.guards.iter().max_by_key(|guard| guard.broadcast.len());
            if let Some(guard) = widest.filter(|guard| !guard.broadcast.is_empty())
                && !budget.take(spine.function, SLOT_BYTES * guard.broadcast.len() as u64, Align::ONE)
            {
                return Err(NO_ROOM.at(spine.function.at(guard.first)));
            }
        }
        let (kernels, barriers) =
            (spines.iter().filter_map(|it| it.kernel).collect(), order::barriers(&spines, &layouts));
        Ok(Conversion { kernels, spines, objects, homes, slices, layouts, barriers })
    }

    /// The functions that it changes.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.spines.iter().map(|spine| spine.function)
    }

    fn remarks(&self, module: &Module) -> impl Iterator<Item = Remark> {
        let guards = |is_counted: &dyn Fn(&Spine) -> bool| -> usize {
            self.spines
                .iter()
                .zip(&self.layouts)
                .filter(|it| is_counted(it.0))
                .map(|it| it.1.guards.len())
                .sum()
        };
        let in_helpers = guards(&|spine| spine.kernel.is_none());
        self.spines.iter().zip(&self.layouts).filter_map(move |(spine, layout)| {
            let (kernel, guards) =
                (spine.kernel?, crate::count((in_helpers + layout.guards.len()) as u64, "guard"));
            let message = format!("Converted kernel {} to SPMD mode with {guards}.", kernel.name(module));
            Some(Remark::new(RemarkKind::Passed, "OMP120", Position::Value(kernel.init), message))
        })
    }
}

/// Slices until no more classes have to be shared.
fn slice(
    solution: &Solution<'_>,
    spines: &[Spine],
    objects: &mut Objects,
    homes: &mut Option<Homes>,
    budget: &mut Budget,
) -> Result<Vec<Slice>, Obstacle> {
    let module = solution.program();
    let allocations = spines.iter().flat_map(|spine| {
        let made = spine
            .work
            .iter()
            .filter_map(|work| if let Work::Scope(inst) = *work { Some(inst) } else { None });
        made.map(|inst| spine.function.at(inst))
    });
    let all_allocations = allocations.collect();
    homes::share_unfit(module, objects);
    for round in 1.. {
        if let Some(homes) = homes {
            homes.settle(module, objects, budget).map_err(|site| IMMOVABLE.at(site))?;
        }
        let allocated = homes.as_ref().map_or(&all_allocations, |homes| &homes.allocated);
        let classes = match (Slicer { solution, spines, objects, allocated }).slice() {
            Sliced::Done(slices) => return Ok(slices),
            Sliced::Stuck(site) => return Err(LEADERS_RESULT.at(site)),
            Sliced::Share(classes) if round < SLICINGS => classes,
            Sliced::Share(_) => objects.locals.iter().map(|local| local.0).collect(),
        };
        classes.into_iter().for_each(|class| objects.share(class));
    }
    unreachable!("no class is left to share")
}
