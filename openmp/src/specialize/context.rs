//! Calling contexts: what is known of the team and the regions around a call.

use crate::code::BLOCK_SIZE;
use crate::device::Mode;
use crate::facts::Effects;
use crate::launch;
use crate::regions::{Region, Request};
use optimist_ir::Module;

/// The threads of the innermost team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Team {
    /// One thread.
    One,
    /// Each thread of an SPMD kernel is a team of one, and yet a barrier waits for all (`__kmpc_barrier` in
    /// Synchronization.cpp).
    Each,
    /// All threads of the block.
    Block,
    /// The first threads of the block, up to this many.
    First(u32),
    /// The first threads of the block, as many as a [record](crate::counted) says.
    Counted,
    /// Only the runtime knows.
    Unknown,
}

/// Who starts the outermost regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Start {
    /// The kernel's mode, once it is rewritten.
    pub mode: Mode,
    /// Whether the code is still written for a main thread, and is about to turn SPMD.
    pub is_converted: bool,
    /// Whether a region's clauses alone decide its team.
    pub is_plain: bool,
}

/// A calling context. What a function cannot observe is left out, so that it needs fewer copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    /// It is absent inside a region.
    pub start: Option<Start>,
    pub team: Team,
    pub level: u8,
    pub is_active: Option<bool>,
    pub mode: Option<Mode>,
    /// Whether all threads of the block pass the same barriers in the same order.
    pub is_in_step: bool,
}

/// How a region is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Launch {
    /// Not at all, as it has no effect.
    Skip,
    /// By a call on each thread that meets it.
    Serial,
    /// By a call on all threads of the block, or on the first few.
    Direct(Option<u32>),
    /// By the runtime.
    Runtime,
}

impl Context {
    /// That of a kernel's own code.
    pub fn of_kernel(module: &Module, mode: Mode, is_converted: bool, effects: Effects) -> Context {
        let is_plain = !effects.contains(Effects::RESIZES)
            && !effects.may_serialize(module)
            && BLOCK_SIZE.is_known(module);
        let team = if mode == Mode::Spmd && !is_converted { Team::Each } else { Team::One };
        let start = Some(Start { mode, is_converted, is_plain });
        Context { start, team, level: 0, is_active: Some(false), mode: Some(mode), is_in_step: false }
    }

    pub fn is_converted(&self) -> bool {
        self.start.is_some_and(|start| start.is_converted)
    }

    /// That of a call which all threads make on the user's word, with no guards inside.
    pub fn trusted(self) -> Context {
        let start = self.start.map(|start| Start { is_converted: false, ..start });
        Context { start, team: Team::Each, ..self }
    }

    /// As much of it as a function with these effects can observe, if it can observe any.
    pub fn seen_by(self, effects: Effects) -> Option<Context> {
        let gets_guards = self.is_converted() && effects.contains(Effects::NEEDS_TEAM);
        let is_alone = self.team == Team::Each && !effects.contains(Effects::BARRIER);
        (gets_guards || effects.contains(Effects::ASKS_CONTEXT)).then(|| Context {
            start: self.start.filter(|_| gets_guards || effects.contains(Effects::STARTS_REGION)),
            team: if is_alone { Team::One } else { self.team },
            level: if effects.intersects(Effects::LEVELS) { self.level } else { 0 },
            is_active: self.is_active.filter(|_| effects.contains(Effects::ASKS_ACTIVE)),
            mode: self.mode.filter(|_| effects.contains(Effects::ASKS_MODE)),
            is_in_step: self.is_in_step && effects.intersects(Effects::WAITS_FOR_TEAM),
        })
    }

    /// How a region whose body has these effects is started here, and the context of that body if it is known.
    ///
    /// The runtime runs a region on the thread that meets it if it is nested, if its `if` clause is false, or once
    /// there is thread state. It then raises the level, but not the active level (`__kmpc_parallel_60` in
    /// Parallelism.cpp).
    pub fn launch(self, module: &Module, region: &Region<'_>, body: Effects) -> (Launch, Option<Context>) {
        let may_stray =
            body.intersects(Effects::CONDITIONAL_BARRIER | Effects::HIDDEN_BARRIER | Effects::HARDWARE_SYNC);
        let inner = |team, is_active| {
            let is_in_step = team == Team::Block && !may_stray;
            Some(Context { start: None, team, level: self.level + 1, is_active, is_in_step, ..self })
        };
        let serial = (Launch::Serial, inner(Team::One, self.is_active));
        let needs_state = body.contains(Effects::NEEDS_STATE);
        if !needs_state && !body.intersects(Effects::WRITES | Effects::MAY_HANG) {
            return (Launch::Skip, None);
        }
        let Some(start) = self.start else {
            return if needs_state { (Launch::Runtime, None) } else { serial };
        };
        let team = match region.request() {
            _ if start.mode == Mode::Generic
                && launch::is_serial_in_generic_mode(module, region)
                && !needs_state =>
            {
                return serial;
            }
            _ if start.is_converted && launch::stays_serial(region, body) => {
                return (Launch::Direct(Some(1)), serial.1);
            }
            _ if start.is_converted && launch::is_counted(region, body) => {
                return (Launch::Runtime, inner(Team::Counted, None));
            }
            _ if start.mode == Mode::Spmd && region.condition() == Some(false) && !needs_state => {
                return serial;
            }
            _ if start.mode == Mode::Generic || !start.is_plain || region.condition() != Some(true) => {
                Team::Unknown
            }
            Request::All => Team::Block,
            Request::Exactly(threads) => Team::First(threads),
            Request::Varying => Team::Unknown,
        };
        let launch = match team {
            _ if launch::needs_runtime(region, body) => Launch::Runtime,
            Team::Block => Launch::Direct(None),
            Team::First(threads) => Launch::Direct(Some(threads)),
            _ => Launch::Runtime,
        };
        (launch, inner(team, (team != Team::Unknown).then_some(true)))
    }
}
