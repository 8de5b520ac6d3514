//! What a call may do whose callee cannot be examined.
//!
//! A function of another module may hold regions and barriers, whatever memory it says that it touches: to
//! `pure`, the runtime's state is no memory. But once the runtime is [this module's own](Device::is_closed),
//! other code can get at it only by calling a function of this module whose address it has.

use super::effects::entered_effects;
use super::{Behaviour, Effects, assumes};
use crate::device::Device;
use crate::entries::escaping_functions;
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// What an indirect call, or a call into another module, may do.
pub struct UnseenCode;

impl Attribute for UnseenCode {
    type Program = Module;
    type Key = ();
    type State = Effects;
    const NAME: &'static str = "unseen-code";

    fn reads(reads: &mut Reads<'_>) {
        Behaviour::read_by(reads);
    }

    fn known(module: &Module, (): ()) -> Option<Effects> {
        (!Device::of(module).is_closed).then_some(Effects::UNKNOWN_CODE)
    }

    /// What is called through a pointer keeps the version that asks the runtime. Any callee may have a
    /// hardware barrier.
    fn update((): (), cx: &mut Cx<'_, Self>) -> Effects {
        let all: Effects =
            escaping_functions(cx.program()).into_iter().map(|it| entered_effects(cx, it)).collect();
        let regions =
            Effects::STARTS_REGION | Effects::HIDES_REGIONS | Effects::THREAD_STATE | Effects::RESIZES;
        Effects::OPAQUE_WORK
            | Effects::BLOCKS_SPMD
            | Effects::CONDITIONAL_BARRIER
            | all & Effects::ASKS_ACTIVE
            | Effects::NEEDS_STATE.when(all.intersects(Effects::ASKS_CONTEXT | Effects::NEEDS_STATE))
            | (Effects::BARRIER | Effects::HIDDEN_BARRIER).when(all.intersects(Effects::NEEDS_CONTEXT))
            | Effects::UNKNOWN_CODE.when(all.intersects(regions))
    }
}

/// The effects of a call of a declaration, of a body that tells nothing, or through a pointer.
pub(super) fn unseen_effects<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> Effects {
    if assumes(facts, call, &["omp_no_openmp"]) {
        return Effects::OPAQUE_WORK;
    }
    let is_elsewhere =
        call.info.callee == Callee::Indirect || call.function.is_some_and(|it| !it.is_defined());
    let effects = if is_elsewhere { facts.get::<UnseenCode>(()) } else { Effects::UNKNOWN_CODE };
    let barriers = Effects::BARRIER | Effects::HIDDEN_BARRIER;
    // A hardware barrier counts as a write.
    let only_reads = !call.memory().anywhere().contains(ModRef::WRITE) && !effects.intersects(barriers);
    effects
        - Effects::BLOCKS_SPMD.when(only_reads)
        - Effects::HIDES_REGIONS.when(assumes(facts, call, &["omp_no_parallelism"]))
        - (Effects::HIDES_REGIONS | barriers).when(assumes(facts, call, &["omp_no_openmp_constructs"]))
        - (Effects::ASKS_ACTIVE | Effects::RESIZES).when(assumes(facts, call, &["omp_no_openmp_routines"]))
}
