//! Replaces loads with what was stored, where that takes a view across calls.
//!
//! A stack slot that no call sees is left to LLVM's own local passes.

use super::search::{Search, Wanted};
use super::{ArgumentAccesses, GlobalAccesses, Object, Objects, Reachable, StackAccesses};
use crate::function::{MemoryEffects, NoSync};
use crate::pointer::{
    Capturing, Initializes, Next, Pointers, Root, Use, captures_at, for_each_use, receiver,
};
use crate::values::{Live, Liveness, known_callers};
use optimist_framework::lattice::{CommonSet, Flat};
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use smallvec::SmallVec;
use std::borrow::Cow;

/// The loads of a function that always give one constant, or one value of the function.
pub struct Forwarded;

/// Whether a stack slot is passed to a call, is never captured by one, and is stored to here or surely by a
/// callee. It spares asking for the accesses of slots from which nothing could be forwarded.
fn is_promising(cx: &mut Cx<'_, Forwarded>, live: &Live, slot: Site) -> bool {
    let (module, (mut is_passed, mut is_written, mut is_captured)) = (cx.program(), Default::default());
    for_each_use(module, slot.function, live, Value::Inst(slot.inst), |_, _, used| {
        match used {
            Use::Access(_, how) => is_written |= how.contains(ModRef::WRITE),
            Use::Argument(call, index) if call.intrinsic().is_some() => {
                is_written |= index == 0 && call.arguments().get(1).is_some_and(|source| !source.is_local());
            }
            Use::Argument(call, index) => {
                (is_passed, is_captured) =
                    (true, captures_at(cx, &call, index).intersects(Captures::PROVENANCE));
                is_written = is_written
                    || module[call.site].op == Op::Call
                        && receiver(&call, index)
                            .is_some_and(|parameter| !cx.peek::<Initializes>(parameter).is_worst());
            }
            Use::Compared(..) => {}
            _ => is_captured = true,
        }
        if is_captured { Next::Stop } else { Next::Continue }
    });
    is_passed && is_written && !is_captured
}

/// The objects that a parameter may point into, unless the writes through it are not followed.
fn objects<'m>(cx: &mut Cx<'m, Forwarded>, parameter: Argument) -> Cow<'m, <Objects as Attribute>::State> {
    match cx.peek::<Objects>(parameter) {
        all if all.is_worst() || !cx.peek::<ArgumentAccesses<false>>(parameter).is_worst() => all,
        _ => Cow::Owned(Lattice::worst()),
    }
}

/// The value that a load gives from each of `objects`. It is unreached while any of them has no access yet.
fn value_of(cx: &mut Cx<'_, Forwarded>, load: Site, size: u32, objects: &[(Object, i64)]) -> Flat<Value> {
    let (ty, mut found, mut is_waiting) = (cx.program()[load].ty, Flat::Unreached, false);
    for &(object, offset) in objects {
        let accesses = match object {
            Object::Stack(site) => cx.peek::<StackAccesses<false>>(site),
            Object::Global(global) => cx.peek::<GlobalAccesses<false>>(global),
        };
        is_waiting |= accesses.is_best();
        if !accesses.is_best() {
            let value = accesses
                .members()
                .and_then(|spans| Search::run(cx, load, Wanted { object, offset, size, ty }, spans));
            found = found.meet(&value.map_or(Flat::Any, Flat::Only));
        }
        if found.is_worst() {
            return found;
        }
    }
    if is_waiting { Flat::Unreached } else { found.only().map_or(Flat::Any, Flat::Only) }
}

impl Attribute for Forwarded {
    type Program = Module;
    type Key = FunctionId;
    type State = CommonSet<(InstId, Value)>;
    const NAME: &'static str = "forwarded";

    fn reads(reads: &mut Reads<'_>) {
        // An object's accesses fall once, from none to all, as they read only lower strata.
        reads
            .add::<Liveness>()
            .add::<Objects>()
            .alongside::<StackAccesses<false>>()
            .alongside::<GlobalAccesses<false>>();
        reads
            .add::<ArgumentAccesses<false>>()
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
        let (module, body) = (cx.program(), &cx.program()[function].body);
        let parameters = 0..known_callers(module, function).map_or(0, |_| module[function].parameters.len());
        let parameters: SmallVec<[_; 8]> =
            parameters.map(|index| objects(cx, function.argument(index))).collect();
        let is_followed = |&(_, value): &(InstId, Value)| matches!(value, Value::Global { id, .. } if <GlobalAccesses>::applies(module, id));
        let pointers = module.digest::<Pointers>(function);
        if parameters.iter().all(|objects| objects.is_worst())
            && !pointers.has_stack()
            && !body.references().iter().any(is_followed)
        {
            return [].into_iter().collect();
        }
        let live = cx.peek::<Liveness>(function);
        let (mut slots, mut forwarded, mut is_waiting) = (FxHashMap::default(), Vec::new(), false);
        for (id, inst) in body.insts() {
            let Op::Load(access) = inst.op else { continue };
            let Some((root, offset)) = pointers.trace(module, body.operands(id)[0]).place() else { continue };
            let objects: SmallVec<[_; 2]> = match root {
                Root::Argument(index) => match parameters.get(index as usize).and_then(|all| all.members()) {
                    Some(objects) => {
                        objects.iter().map(|&(object, start)| (object, start + offset)).collect()
                    }
                    None => continue,
                },
                Root::Global(global) if <GlobalAccesses>::applies(module, global) => {
                    smallvec::smallvec![(Object::Global(global), offset)]
                }
                Root::Stack(slot)
                    if *slots.entry(slot).or_insert_with(|| is_promising(cx, &live, function.at(slot))) =>
                {
                    smallvec::smallvec![(Object::Stack(function.at(slot)), offset)]
                }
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
                let value = value_of(cx, function.at(id), access.size, &objects);
                is_waiting |= value.is_best();
                forwarded.extend(value.only().map(|value| (id, value)));
            }
        }
        if is_waiting { Self::State::best() } else { forwarded.into_iter().collect() }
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
