//! Replaces loads with what was stored, where that takes a view across calls.
//!
//! A stack slot that no call sees is left to LLVM's own local passes.

use super::objects::place;
use super::search::{Search, Wanted};
use super::{GlobalAccesses, Object, Objects, Reachable, StackAccesses};
use crate::function::{MemoryEffects, NoSync};
use crate::pointer::{Capturing, Initializes, Pointers, Root, captures_at, receiver};
use crate::values::{Liveness, known_callers};
use optimist_framework::lattice::CommonSet;
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use smallvec::SmallVec;

/// The loads of a function that always give one constant, or one value of the function.
pub struct Forwarded;

/// What a function does with one of its stack slots.
#[derive(Clone, Copy, Default)]
struct Slot {
    is_passed: bool,
    is_captured: bool,
    /// The function stores to it, or a callee is sure to.
    is_written: bool,
}

/// By `alloca`. It spares asking for the accesses of slots from which nothing could be forwarded.
fn slots(cx: &mut Cx<'_, Forwarded>, function: FunctionId) -> FxHashMap<InstId, Slot> {
    let (module, mut slots) = (cx.program(), FxHashMap::<_, Slot>::default());
    let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
    let slot_of = |value: Value| match value.inst().and_then(|_| pointers.trace(module, value).root()) {
        Some(Root::Stack(slot)) => Some(slot),
        _ => None,
    };
    for (id, _) in body.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_))) {
        slot_of(body.operands(id)[1])
            .into_iter()
            .for_each(|slot| slots.entry(slot).or_default().is_written = true);
    }
    for call in module.calls(function).filter(|call| call.intrinsic() != Some(Intrinsic::Lifetime)) {
        for (index, &argument) in call.arguments().iter().enumerate() {
            let Some(slot) = slot_of(argument).map(|slot| slots.entry(slot).or_default()) else { continue };
            if call.intrinsic().is_some() {
                slot.is_written |=
                    index == 0 && call.arguments().get(1).is_some_and(|source| !source.is_local());
            } else if !slot.is_captured {
                slot.is_passed = true;
                slot.is_captured = captures_at(cx, &call, index).intersects(Captures::PROVENANCE);
                slot.is_written = slot.is_written
                    || module[call.site].op == Op::Call
                        && receiver(&call, index)
                            .is_some_and(|parameter| !cx.get::<Initializes>(parameter).is_worst());
            }
        }
    }
    slots
}

fn value_of(cx: &mut Cx<'_, Forwarded>, load: Site, size: u32, objects: &[(Object, i64)]) -> Option<Value> {
    let (ty, mut found) = (cx.program()[load].ty, None);
    for &(object, offset) in objects {
        let accesses = match object {
            Object::Stack(site) => cx.get::<StackAccesses>(site),
            Object::Global(global) => cx.get::<GlobalAccesses>(global),
        };
        // The load is itself an access, so there are none only while they are not solved.
        let spans = accesses.members().filter(|spans| !spans.is_empty())?;
        let value = Search::run(cx, load, Wanted { object, offset, size, ty }, spans)?;
        (*found.get_or_insert(value) == value).then_some(())?;
    }
    found
}

impl Attribute for Forwarded {
    type Program = Module;
    type Key = FunctionId;
    type State = CommonSet<(InstId, Value)>;
    const NAME: &'static str = "forwarded";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Objects>().add::<StackAccesses>().add::<GlobalAccesses>();
        reads
            .add::<Reachable>()
            .add::<NoSync>()
            .add::<MemoryEffects>()
            .add::<Capturing>()
            .add::<Initializes>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Self::State> {
        (!module[function].is_editable()).then(|| [].into_iter().collect())
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        let (body, has_callers) = (&module[function].body, known_callers(module, function).is_some());
        let (mut seen_slots, mut forwarded) = (None, Vec::new());
        let mut parameters: SmallVec<[_; 8]> = smallvec::smallvec![None; module[function].parameters.len()];
        for (id, inst) in body.insts() {
            let Op::Load(access) = inst.op else { continue };
            let Some((root, offset)) = place(module, function, body.operands(id)[0]) else { continue };
            let objects: SmallVec<[_; 2]> = match root {
                Root::Argument(index) if has_callers => {
                    let get = || cx.get::<Objects>(function.argument(index as usize));
                    let Some(objects) = parameters[index as usize].get_or_insert_with(get).members() else {
                        continue;
                    };
                    objects.iter().map(|&(object, start)| (object, start + offset)).collect()
                }
                Root::Global(global) if GlobalAccesses::applies(module, global) => {
                    smallvec::smallvec![(Object::Global(global), offset)]
                }
                Root::Stack(slot) => match seen_slots.get_or_insert_with(|| slots(cx, function)).get(&slot) {
                    Some(Slot { is_passed: true, is_captured: false, is_written: true }) => {
                        smallvec::smallvec![(Object::Stack(function.at(slot)), offset)]
                    }
                    _ => continue,
                },
                _ => continue,
            };
            // `half` and `bfloat` have one size, and are not told apart.
            let is_scalar = matches!(
                inst.ty,
                Type::Int(_) | Type::Pointer(_) | Type::Float(FloatKind::Single | FloatKind::Double)
            );
            if is_scalar
                && access.is_simple()
                && live.contains(id)
                && live.values(module, Value::Inst(id)).only().is_none()
            {
                forwarded
                    .extend(value_of(cx, function.at(id), access.size, &objects).map(|value| (id, value)));
            }
        }
        forwarded.into_iter().collect()
    }
}

impl Fact for Forwarded {
    const ABOUT: &'static str = "the loads that give what a known store wrote, here or in another function";

    fn show(names: &dyn Names, function: FunctionId, loads: &Self::State) -> Json {
        let name = |inst| names.value(function.at(inst)).unwrap_or_default();
        let describe = |&(load, value): &(InstId, Value)| {
            let shown = match value {
                Value::Inst(inst) => name(inst),
                Value::Argument(index) => format!("arg{index}"),
                _ => crate::values::Values::of_constant(names.module(), value).describe(names.module()),
            };
            (name(load), shown)
        };
        loads.members().into_iter().flatten().map(describe).collect()
    }

    fn annotate(_: &Module, function: FunctionId, loads: &Self::State, plan: &mut Plan) {
        for &(load, value) in loads.members().into_iter().flatten() {
            let replace = Step::ReplaceUses(function, Value::Inst(load), Operand::Existing(function, value));
            plan.edits.push(Edit::Rewrite(Rewrite { steps: vec![replace, Step::Erase(function.at(load))] }));
        }
    }
}
