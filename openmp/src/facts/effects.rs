//! What a call of a function may do, as far as it matters who runs it and in which team.
//!
//! Each instruction contributes some [`Effects`], and a function has those of all its instructions. What it
//! does to its own locals is no effect, and what it does through its arguments is in [`ArgumentUses`].

use super::unseen::unseen_effects;
use super::{ArgumentUses, AssumptionInfo, UnseenCode, Uses, assumes, union_lattice, uses_at};
use crate::code::BLOCK_SIZE;
use crate::device::Device;
use crate::entries::Entries;
use crate::exits::is_fixed_course;
use crate::growth;
use crate::launch;
use crate::regions::{Region, exchanger};
use crate::runtime::Routine;
use crate::static_loop::Schedule;
use fixedbitset::FixedBitSet;
use optimist_domains::pointer::{Pointers, Root};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

bitflags::bitflags! {
    /// What code may do. Unless a flag says otherwise, the regions that the code starts are included.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u32 {
        /// It reads memory that another thread may write.
        const READS = 1;
        /// It does something that must not be done twice.
        const WRITES = 1 << 1;
        /// It may not return.
        const MAY_HANG = 1 << 2;
        /// It calls the runtime in a way that the calling context can simplify.
        const ASKS_CONTEXT = 1 << 3;
        /// It asks for the kernel's mode.
        const ASKS_MODE = 1 << 4;
        /// It asks whether it is in an active region.
        const ASKS_ACTIVE = 1 << 5;
        /// It asks for the nesting level, outside its regions.
        const ASKS_LEVEL = 1 << 6;
        /// It asks for the level, one region down.
        const ASKS_LEVEL_1_DOWN = 1 << 7;
        /// It asks for the level, two regions down.
        const ASKS_LEVEL_2_DOWN = 1 << 8;
        /// It asks for the level, three regions down. Any deeper, it needs the runtime's state.
        const ASKS_LEVEL_3_DOWN = 1 << 9;
        /// It needs the runtime's record of the regions around it.
        const NEEDS_STATE = 1 << 10;
        /// It makes the runtime keep state for each thread. The runtime then serializes all later regions.
        const THREAD_STATE = 1 << 11;
        /// It changes the size of later teams, outside its regions.
        const RESIZES = 1 << 12;
        /// It waits for the innermost team, outside its regions.
        const BARRIER = 1 << 13;
        /// It has a reduction within the innermost team, outside its regions.
        const REDUCES = 1 << 14;
        /// It waits for threads of the block or the warp, whatever the team.
        const HARDWARE_SYNC = 1 << 15;
        /// It starts a region that has a barrier and that only the runtime can start.
        const BARRIER_IN_REGION = 1 << 16;
        /// It starts a known region.
        const STARTS_REGION = 1 << 17;
        /// It starts a region that only the runtime can start.
        const RUNTIME_REGION = 1 << 18;
        /// It does so after it has made thread state.
        const LATE_RUNTIME_REGION = 1 << 19;
        /// It calls code that may start regions that we cannot see.
        const HIDES_REGIONS = 1 << 20;
        /// In SPMD mode, all threads must run it together.
        const NEEDS_TEAM = 1 << 21;
        /// As sequential code it cannot run in SPMD mode, whether by one thread or by all.
        const BLOCKS_SPMD = 1 << 22;
        /// It starts a region in which another may start.
        const NESTS = 1 << 23;
        /// It starts any region after it has made thread state.
        const LATE_REGION = 1 << 24;
        /// It waits for the team in code that we cannot change, outside its regions.
        const HIDDEN_BARRIER = 1 << 25;
        /// It waits for the team in a branch that threads may take differently, outside its regions. They may then
        /// meet at different barriers, which OpenMP forbids and the hardware allows.
        const CONDITIONAL_BARRIER = 1 << 26;
    }
}
union_lattice!(Effects);

impl Effects {
    /// The flags that ask for the level.
    pub const LEVELS: Effects = Effects::from_bits_retain(0xf << 6);
    /// What code that we cannot see may do.
    pub const UNKNOWN_CODE: Effects = Effects::OPAQUE_WORK
        .union(Effects::ASKS_ACTIVE)
        .union(Effects::NEEDS_STATE)
        .union(Effects::THREAD_STATE)
        .union(Effects::RESIZES)
        .union(Effects::BARRIER)
        .union(Effects::HIDDEN_BARRIER)
        .union(Effects::CONDITIONAL_BARRIER)
        .union(Effects::HIDES_REGIONS)
        .union(Effects::BLOCKS_SPMD);
    /// The ways of waiting for the innermost team.
    pub const WAITS_FOR_TEAM: Effects = Effects::BARRIER.union(Effects::REDUCES);
    /// Code with one of these may be right in SPMD mode only once it is rewritten for its context.
    pub const NEEDS_CONTEXT: Effects = Effects::WAITS_FOR_TEAM.union(Effects::NEEDS_TEAM);
    pub(super) const OPAQUE_WORK: Effects = Effects::READS.union(Effects::WRITES).union(Effects::MAY_HANG);
    const HARDWARE: Effects = Effects::OPAQUE_WORK.union(Effects::HARDWARE_SYNC).union(Effects::BLOCKS_SPMD);

    pub(super) fn when(self, condition: bool) -> Effects {
        if condition { self } else { Effects::empty() }
    }

    /// Whether the runtime may start a region after it has begun to serialize them. Where the size of a team
    /// is not known, it starts them all.
    pub fn may_serialize(self, module: &Module) -> bool {
        self.contains(Effects::LATE_RUNTIME_REGION)
            || self.contains(Effects::LATE_REGION)
                && (self.contains(Effects::RESIZES) || !BLOCK_SIZE.is_known(module))
    }
}

/// The effects of a function.
pub struct Behaviour;

impl Behaviour {
    /// Declares what [`effects_at`] reads.
    pub fn read_by(reads: &mut Reads<'_>) {
        reads.add::<Behaviour>().add::<UnseenCode>().add::<ArgumentUses>().add::<AssumptionInfo>();
    }
}

/// The effects of one instruction. The caller must [read what it does](Behaviour::read_by).
pub fn effects_at<'m>(facts: &mut impl Facts<'m, Module>, site: Site) -> Effects {
    let module = facts.program();
    let (op, operands) = (module[site].op, module[site.function].body.operands(site.inst));
    let through = |index: usize, uses| access(module, site.function, operands[index], uses);
    match op {
        Op::Load(load) if load.is_simple() => through(0, Uses::READ),
        Op::Store(store) if store.is_simple() => through(1, Uses::WRITTEN),
        Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Fence => Effects::READS | Effects::WRITES,
        Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr) => through(0, Uses::ESCAPES),
        Op::Unknown | Op::Resume | Op::LandingPad { .. } => Effects::OPAQUE_WORK | Effects::BLOCKS_SPMD,
        _ => module.call(site).map_or(Effects::empty(), |call| {
            let mut effects = call_effects(facts, &call) | Effects::BLOCKS_SPMD.when(op == Op::Invoke);
            for (index, &argument) in call.arguments().iter().enumerate() {
                if module.type_of(site.function, argument).is_pointer() && !is_scope(module, &call) {
                    effects |= through(index, uses_at(facts, &call, index));
                }
            }
            effects
        }),
    }
}

/// Whether a call ends the life of a local that its own function allocated.
fn is_scope(module: &Module, call: &Call<'_>) -> bool {
    let made_by =
        |value: Value| Device::of(module).routine(&module.call(call.site.function.at(value.inst()?))?);
    Device::of(module).routine(call) == Some(Routine::Free)
        && made_by(call.arguments()[0]) == Some(Routine::Alloc)
}

/// The effects of using a pointer. A local's address differs from thread to thread, so whatever looks at it
/// must be done only once.
fn access(module: &Module, function: FunctionId, pointer: Value, uses: Uses) -> Effects {
    if uses.is_empty() {
        return Effects::empty();
    }
    let pointers = module.digest::<Pointers>(function);
    let shared =
        Effects::READS.when(uses.contains(Uses::READ)) | Effects::WRITES.when(uses.contains(Uses::WRITTEN));
    let is_allocation = |inst| {
        module.call(function.at(inst)).and_then(|call| Device::of(module).routine(&call))
            == Some(Routine::Alloc)
    };
    let local = Effects::WRITES.when(uses.contains(Uses::ESCAPES));
    let of_root = |root: &Root| match *root {
        Root::Stack(_) => local,
        Root::Inst(inst) if is_allocation(inst) => local,
        Root::Argument(index) if module[function].signature.parameter(index as usize).has(Flags::BYVAL) => {
            local
        }
        Root::Global(global) if module[global].is_constant => Effects::empty(),
        Root::Argument(_) | Root::Function(_) | Root::Undefined | Root::Null(0) => Effects::empty(),
        Root::Inst(_) => shared | local,
        _ => shared,
    };
    pointers.roots(&pointers.trace(module, pointer)).iter().map(of_root).collect()
}

/// The effects of a call, other than through its arguments.
pub(crate) fn call_effects<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'m>) -> Effects {
    let module = facts.program();
    if let Some(region) = Region::of(module, call) {
        return region_effects(facts, &region);
    }
    if let Some(row) = call.callee().and_then(|callee| Device::of(module).row(callee)) {
        return match row.routine {
            Routine::StaticLoop { .. } => match Schedule::of(call) {
                Schedule::Teams => Effects::empty(),
                Schedule::Chunks | Schedule::Even => Effects::ASKS_CONTEXT,
                Schedule::Other => Effects::NEEDS_STATE,
            },
            Routine::Alloc => {
                let users = module[call.site.function].body.users(Value::Inst(call.site.inst));
                let mut calls = users.iter().filter_map(|&user| module.call(call.site.function.at(user)));
                Effects::WRITES.when(!calls.any(|call| is_scope(module, &call)))
            }
            Routine::Reduce => {
                let is_ours = |helper: (FunctionId, u32)| !Entries::of(module).is_opaque(helper.0);
                row.effects | Effects::HIDDEN_BARRIER.when(!exchanger(module, call).is_some_and(is_ours))
            }
            Routine::Free if is_scope(module, call) => Effects::empty(),
            Routine::Init | Routine::Deinit if Device::of(module).kernel(call.site.function).is_none() => {
                Effects::UNKNOWN_CODE
            }
            _ => row.effects,
        };
    }
    if let Some(function) = call.function.filter(|function| function.intrinsic.is_some()) {
        return intrinsic_effects(call, &function.name) | through_vectors(module, call);
    }
    let effects = callee_effects(facts, call);
    if is_trusted(facts, call, effects) {
        let late = Effects::LATE_REGION | Effects::LATE_RUNTIME_REGION;
        let excused = Effects::BLOCKS_SPMD | Effects::THREAD_STATE | late;
        return (effects - excused) | Effects::NEEDS_TEAM | Effects::RESIZES.when(effects.intersects(late));
    }
    effects
}

/// Whether only the user's word lets a call with these effects run in SPMD mode. All threads then make it.
pub(crate) fn is_trusted<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>, effects: Effects) -> bool {
    effects.contains(Effects::BLOCKS_SPMD) && assumes(facts, call, &["ompx_spmd_amenable"])
}

/// The effects of a call of anything but the runtime or an intrinsic.
pub(crate) fn callee_effects<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> Effects {
    let module = facts.program();
    if let Some(callee) = call.callee().filter(|&callee| !Entries::of(module).is_opaque(callee)) {
        return entered_effects(facts, callee);
    }
    if let Some(assembly) = call.assembly() {
        let may_call = assembly.contains(Assembly::UNKNOWN) && !assumes(facts, call, &["ompx_no_call_asm"]);
        return assembly_effects(call, assembly) | Effects::UNKNOWN_CODE.when(may_call);
    }
    unseen_effects(facts, call)
        | call.callee().map_or(Effects::empty(), |callee| module.digest::<Warning>(callee).0)
}

/// The effects of a function, to those that enter it. One that gets no copies asks the runtime.
pub(crate) fn entered_effects<'m>(facts: &mut impl Facts<'m, Module>, function: FunctionId) -> Effects {
    let effects = facts.get::<Behaviour>(function);
    if !effects.contains(Effects::ASKS_CONTEXT) || !growth::is_pinned(&facts.program()[function]) {
        return effects;
    }
    (effects | Effects::NEEDS_STATE) - Effects::ASKS_CONTEXT.when(!effects.intersects(Effects::NEEDS_CONTEXT))
}

fn assembly_effects(call: &Call<'_>, assembly: Assembly) -> Effects {
    let access = call.memory().anywhere();
    Effects::READS.when(!access.is_empty())
        | Effects::OPAQUE_WORK.when(access.contains(ModRef::WRITE))
        | Effects::BLOCKS_SPMD.when(assembly.contains(Assembly::ASKS_THREAD))
        | Effects::HARDWARE.when(assembly.contains(Assembly::CONVERGES))
}

/// What a body does to the hardware's threads. It counts even where the linker may replace that body, and
/// whatever is assumed of it.
struct Warning(Effects);

impl Digest for Warning {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let intrinsics = module.calls(function).filter(|call| call.intrinsic().is_some());
        let all: Effects =
            intrinsics.filter_map(|call| Some(intrinsic_effects(&call, &call.function?.name))).collect();
        Warning(all & (Effects::HARDWARE_SYNC | Effects::BLOCKS_SPMD))
    }
}

/// The effects of an intrinsic through arguments that may be vectors of pointers, which no trace follows.
fn through_vectors(module: &Module, call: &Call<'_>) -> Effects {
    let is_vector = |&argument: &Value| module.type_of(call.site.function, argument) == Type::Other;
    let is_accessed = !call.memory().at(Location::Argument).is_empty();
    (Effects::READS | Effects::WRITES).when(is_accessed && call.arguments().iter().any(is_vector))
}

fn intrinsic_effects(call: &Call<'_>, name: &str) -> Effects {
    const UNIFORM: [&str; 4] = ["ntid.", "ctaid.", "nctaid.", "warpsize"];
    const PER_THREAD: [&str; 3] = ["llvm.amdgcn.workitem.", "llvm.amdgcn.mbcnt.", "llvm.amdgcn.s.getreg"];
    let register = name.strip_prefix("llvm.nvvm.read.ptx.sreg.");
    let asks_thread = register
        .is_some_and(|register| !UNIFORM.iter().any(|start| register.starts_with(start)))
        || PER_THREAD.iter().any(|start| name.starts_with(start));
    let access = call.memory().without(Location::Argument).anywhere();
    match call.intrinsic() {
        Some(Intrinsic::Lifetime | Intrinsic::Assume | Intrinsic::Marker) => Effects::empty(),
        _ if call.function.is_some_and(|function| function.has(Flags::CONVERGENT))
            && !name.starts_with("llvm.experimental.convergence") =>
        {
            Effects::HARDWARE
        }
        _ if access.contains(ModRef::WRITE) || call.is_volatile() => Effects::OPAQUE_WORK,
        _ => Effects::READS.when(!access.is_empty()) | Effects::BLOCKS_SPMD.when(asks_thread),
    }
}

/// The effects of a region's body, with those through its captures.
pub(crate) fn body_effects<'m>(facts: &mut impl Facts<'m, Module>, region: &Region<'_>) -> Effects {
    let module = facts.program();
    let Some(body) = region.body else { return Effects::UNKNOWN_CODE };
    let captures =
        (2..module[body].parameters.len()).filter(|&index| module[body].parameters[index].is_pointer());
    let uses: Uses = captures.map(|index| facts.get::<ArgumentUses>(body.argument(index))).collect();
    let effects = entered_effects(facts, body);
    effects
        | Effects::READS.when(uses.contains(Uses::READ))
        | Effects::WRITES.when(uses.contains(Uses::WRITTEN))
        | Effects::NEEDS_STATE
            .when(!region.is_callable(module) || effects.contains(Effects::ASKS_LEVEL_3_DOWN))
}

fn region_effects<'m>(facts: &mut impl Facts<'m, Module>, region: &Region<'_>) -> Effects {
    let body = body_effects(facts, region);
    let start = Effects::ASKS_CONTEXT | Effects::STARTS_REGION | Effects::NEEDS_TEAM;
    let hidden = Effects::HIDES_REGIONS.when(region.body.is_none());
    let kept = Effects::OPAQUE_WORK
        | Effects::ASKS_MODE
        | Effects::ASKS_ACTIVE
        | Effects::NEEDS_STATE
        | Effects::THREAD_STATE
        | Effects::BARRIER_IN_REGION;
    let levels = Effects::from_bits_retain((body & Effects::LEVELS).bits() << 1) & Effects::LEVELS;
    start
        | hidden
        | body & kept
        | levels
        | Effects::NESTS.when(body.intersects(Effects::STARTS_REGION | Effects::HIDES_REGIONS))
        | Effects::THREAD_STATE.when(body.contains(Effects::STARTS_REGION | Effects::NEEDS_STATE))
        | Effects::BARRIER_IN_REGION
            .when(body.contains(Effects::BARRIER | Effects::NEEDS_STATE | Effects::ASKS_CONTEXT))
        | Effects::RUNTIME_REGION
            .when(launch::needs_runtime(region, body) || launch::is_counted(region, body))
        | Effects::RESIZES.when(region.condition() != Some(true) && launch::needs_runtime(region, body))
        | Effects::BLOCKS_SPMD.when(launch::obstacle(facts.program(), region, body).is_some())
}

/// Those of some instructions, which are in order, that may run after one that makes thread state.
fn late_events(body: &Body, events: &[(InstId, Effects)]) -> Vec<(InstId, Effects)> {
    let makers = events.iter().filter(|event| event.1.contains(Effects::THREAD_STATE));
    let mut pending: Vec<_> = makers.flat_map(|event| body.successors(body[event.0].block)).collect();
    let mut late = FixedBitSet::with_capacity(if events.is_empty() { 0 } else { body.blocks().len() });
    while let Some(block) = pending.pop() {
        if !late.put(block.index()) {
            pending.extend(body.successors(block));
        }
    }
    let is_late = |&(inst, effects): &(InstId, Effects)| match body[inst].block.index() {
        block if effects.contains(Effects::THREAD_STATE) => late.put(block),
        block => late.contains(block),
    };
    events.iter().copied().filter(is_late).collect()
}

impl Attribute for Behaviour {
    type Program = Module;
    type Key = FunctionId;
    type State = Effects;
    const NAME: &'static str = "openmp-effects";

    fn reads(reads: &mut Reads<'_>) {
        Behaviour::read_by(reads);
    }

    fn known(module: &Module, function: FunctionId) -> Option<Effects> {
        Entries::of(module).is_opaque(function).then_some(Effects::UNKNOWN_CODE)
    }

    fn update(id: FunctionId, cx: &mut Cx<'_, Self>) -> Effects {
        let (module, mut all, mut barriers) = (cx.program(), Effects::empty(), Vec::new());
        let (function, cfg) = (&module[id], module[id].body.cfg());
        let (is_recursive, mut events) = (Entries::of(module).is_recursive(id), Vec::new());
        for (inst, kind) in function.body.insts() {
            let effects = effects_at(cx, id.at(inst));
            barriers.extend(effects.contains(Effects::BARRIER).then_some(kind.block));
            if effects.intersects(Effects::THREAD_STATE | Effects::STARTS_REGION) {
                events.push((inst, effects));
            }
            if !all.contains(effects) {
                cx.lower(&effects, if kind.op.is_call() { "calls" } else { "runs" }, id.at(inst));
                all |= effects;
            }
            cx.acquit();
        }
        for (inst, effects) in late_events(&function.body, &events) {
            let late = Effects::LATE_REGION.when(effects.contains(Effects::STARTS_REGION))
                | Effects::LATE_RUNTIME_REGION.when(effects.contains(Effects::RUNTIME_REGION));
            cx.lower(&late, "starts a region after thread state was made", id.at(inst));
        }
        if !barriers.is_empty()
            && !all.contains(Effects::CONDITIONAL_BARRIER)
            && !is_fixed_course(module, id, &barriers)
        {
            cx.lower(
                &Effects::CONDITIONAL_BARRIER,
                "has a barrier in a branch that threads may take differently",
                None,
            );
        }
        let must_end = function.has(Flags::WILLRETURN | Flags::MUSTPROGRESS);
        Effects::MAY_HANG.when((cfg.has_cycle() || is_recursive) && !must_end)
    }
}

impl Fact for Behaviour {
    const ABOUT: &'static str = "what the function does that depends on who runs it, and in which team";

    fn applies(module: &Module, function: FunctionId) -> bool {
        Device::of(module).is_user(module, function)
    }

    fn show(_: &dyn Names, _: FunctionId, effects: &Effects) -> serde_json::Value {
        effects.names()
    }
}
