//! What kind of work each instruction of sequential code is.

use crate::device::Device;
use crate::facts::{Effects, Uses, body_effects, call_effects, callee_effects, is_trusted, uses_at};
use crate::place::allocation::Allocation;
use crate::regions::Region;
use crate::runtime::Routine;
use crate::specialize::context::{Context, Launch};
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// It only computes, and no operand makes that undefined.
    Pure,
    /// It only computes, given the right operands.
    Delicate,
    /// It accesses memory through its pointer operands, and has these other effects.
    Plain(Effects),
    /// It marks the life of a stack slot.
    Marker,
    /// It allocates or frees the globalized variable that this instruction makes.
    Scope(InstId),
    /// It starts a region.
    Region(Launch),
    /// It calls a function that has anchors.
    Spine(FunctionId),
    /// All threads make this call, on the user's word.
    Trusted,
    /// All threads join a reduction across teams, in which thread 0 does the work and gets the result.
    ReduceTeams,
    /// It ends the kernel's user code.
    Deinit,
}

impl Work {
    /// Whether all threads must run it.
    pub fn is_anchor(self) -> bool {
        matches!(self, Work::Region(_) | Work::Spine(_) | Work::Trusted | Work::ReduceTeams | Work::Deinit)
    }

    pub fn of(mut facts: &Solution<'_>, site: Site, context: Context) -> Work {
        use BinaryOp::*;
        let module = facts.program();
        let Some(call) = module.call(site) else {
            return match module[site].op {
                Op::Load(access) | Op::Store(access) if access.is_simple() => Work::Plain(Effects::empty()),
                Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Fence => Work::Plain(Effects::WRITES),
                Op::Alloca { size, .. }
                    if size == Access::UNKNOWN_SIZE || module[site].block != BlockId::ENTRY =>
                {
                    Work::Plain(Effects::WRITES)
                }
                Op::Binary(UDiv | SDiv | URem | SRem) => Work::Delicate,
                _ => Work::Pure,
            };
        };
        if let Some(region) = Region::of(module, &call) {
            return Work::Region(context.launch(module, &region, body_effects(&mut facts, &region)).0);
        }
        let effects = call_effects(&mut facts, &call);
        let allocation =
            |value: Value| Some(Allocation::at(module, site.function.at(value.inst()?))?.site.inst);
        match (Device::of(module).routine(&call), call.callee()) {
            (Some(Routine::Alloc), _) => Work::Scope(site.inst),
            (Some(Routine::Free), _) if let Some(inst) = allocation(call.arguments()[0]) => Work::Scope(inst),
            (Some(Routine::Deinit), _) => Work::Deinit,
            (Some(Routine::ReduceTeams), _) => Work::ReduceTeams,
            (
                Some(
                    Routine::Query(_)
                    | Routine::Constant
                    | Routine::TeamCount
                    | Routine::BlockSize
                    | Routine::Empty,
                ),
                _,
            ) => Work::Delicate,
            _ if call.intrinsic() == Some(Intrinsic::Lifetime) => Work::Marker,
            _ if call.intrinsic().is_some() && call.has(Flags::SPECULATABLE) && effects.is_empty() => {
                Work::Delicate
            }
            _ if !effects.contains(Effects::NEEDS_TEAM) => Work::Plain(effects),
            (_, callee) => {
                let own = callee_effects(&mut facts, &call);
                callee.filter(|_| !is_trusted(&mut facts, &call, own)).map_or(Work::Trusted, Work::Spine)
            }
        }
    }
}

/// The pointers that an instruction accesses memory through, less those into constants.
pub(super) fn touches(mut facts: &Solution<'_>, site: Site) -> SmallVec<[(Value, Uses); 2]> {
    let module = facts.program();
    let operands = module[site.function].body.operands(site.inst);
    let mut all: SmallVec<[_; 2]> = match (module[site].op, module.call(site)) {
        (Op::Load(_), _) => smallvec![(operands[0], Uses::READ)],
        (Op::Store(_), _) => smallvec![(operands[1], Uses::WRITTEN)],
        (Op::Atomic(_), _) => smallvec![(operands[0], Uses::READ | Uses::WRITTEN)],
        (_, Some(call)) if Device::of(module).routine(&call) != Some(Routine::Free) => {
            let pointers = call
                .arguments()
                .iter()
                .enumerate()
                .filter(|it| module.type_of(site.function, *it.1).is_pointer());
            pointers.map(|(index, &pointer)| (pointer, uses_at(&mut facts, &call, index))).collect()
        }
        _ => return SmallVec::new(),
    };
    let pointers = module.digest::<Pointers>(site.function);
    all.retain(|&mut (pointer, uses)| match pointers.trace(module, pointer).root() {
        Some(Root::Global(global)) if module[global].is_constant => uses.contains(Uses::RETURNED),
        Some(Root::Function(_) | Root::Null(0)) => false,
        _ => true,
    });
    all
}
