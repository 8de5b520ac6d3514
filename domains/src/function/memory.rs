//! `memory`: what a function may read and write, by location.
//!
//! An access is charged to the objects that its address may be based on. The function's own stack and
//! constant globals are free, as no caller can see a change in them. An address of unknown origin may be a
//! copy of an argument, so it counts as both kinds of memory; so does a callee's access to "other" memory.
//! A volatile access may also touch state that we cannot see, and one that orders memory makes the writes of
//! other threads visible, which to a caller is like writing anywhere.

use crate::pointer::{Root, for_each_object};
use crate::ports::Returned;
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// The memory effects of a function; LLVM's `AAMemoryBehavior` and `AAMemoryLocation`.
pub struct MemoryEffects;

/// The effects of a call as its callee sees them. The caller must read [`MemoryEffects`].
#[inline]
pub fn call_effects<'m>(facts: &mut impl Facts<'m, Module>, live: &Live, call: &Call<'_>) -> Memory {
    let (allowed, targets) = (call.memory(), live.targets(facts.program(), call));
    match targets.filter(|_| allowed != Memory::NONE) {
        Some(targets) => {
            let of = |target| {
                let effects = allowed & facts.get::<MemoryEffects>(target);
                let through_arguments = effects.at(Location::Argument);
                if through_arguments.is_empty() || shows_its_pointers(facts.program(), call, target) {
                    effects
                } else {
                    effects | Memory::only(Location::Other, through_arguments)
                }
            };
            targets.map(of).fold(Memory::NONE, |all, effects| all | effects)
        }
        None => allowed,
    }
}

/// Whether the call's pointer arguments, as its caller reads them, are all that `target` gets. They are not
/// if it takes an integer for a pointer, if only it may access null, or if `musttail` forwards more.
#[inline]
fn shows_its_pointers(module: &Module, call: &Call<'_>, target: FunctionId) -> bool {
    let (caller, target) = (call.site.function, &module[target]);
    let is_passed = |(index, &ty): (usize, &Type)| {
        call.arguments().get(index).is_some_and(|&argument| module.type_of(caller, argument) == ty)
    };
    (target.excludes_null(0) || !module[caller].excludes_null(0))
        && !(module[caller].is_variadic && module[call.site].flags.contains(InstFlags::MUST_TAIL))
        && (call.function.is_some() || target.parameters.iter().enumerate().all(is_passed))
}

/// The effects of `access` through `address`.
#[inline]
fn through(cx: &mut Cx<'_, MemoryEffects>, function: FunctionId, address: Value, access: ModRef) -> Memory {
    let module = cx.program();
    let argument = Memory::only(Location::Argument, access);
    let other = Memory::only(Location::Other, access) | Memory::only(Location::Errno, access);
    let mut effects = Memory::NONE;
    for_each_object(cx, function, address, |root| {
        effects = effects
            | match root {
                Root::Argument(_) => argument,
                Root::Stack(_) | Root::Undefined => Memory::NONE,
                Root::Global(global) if module[global].is_constant => Memory::NONE,
                Root::Null(space) if module[function].excludes_null(space) => Memory::NONE,
                Root::Global(_) | Root::Function(_) | Root::Null(_) => other,
                Root::Inst(inst)
                    if module.call(function.at(inst)).is_some_and(|call| call.result_has(Flags::NOALIAS)) =>
                {
                    other
                }
                Root::Inst(_) | Root::Unknown => argument | other,
            }
    });
    effects
}

/// Whether a call only marks the lifetime of a stack slot, as a great many do.
#[inline]
fn is_on_own_stack(body: &Body, call: &Call<'_>) -> bool {
    call.intrinsic() == Some(Intrinsic::Lifetime)
        && matches!(call.arguments(), &[Value::Inst(slot)] if matches!(body[slot].op, Op::Alloca { .. }))
}

fn of_call(cx: &mut Cx<'_, MemoryEffects>, live: &Live, call: &Call<'_>) {
    let (module, function) = (cx.program(), call.site.function);
    let callee = call_effects(cx, live, call);
    let mut effects =
        callee.without(Location::Argument) | Memory::only(Location::Argument, callee.at(Location::Other));
    if call.is_volatile() {
        effects = effects | Memory::only(Location::Inaccessible, ModRef::all());
    }
    for (index, &argument) in call.arguments().iter().enumerate() {
        if module.type_of(function, argument).may_hold_pointer() {
            // The caller makes a copy even if the callee never looks at it.
            let during = if call.parameter_has(index, Flags::BYVAL) {
                ModRef::READ
            } else {
                callee.at(Location::Argument)
            };
            let [stated, declared] = call.parameter(index);
            // What the callee does through a copy of the pointer is among its other effects.
            let access = if call.parameter_has(index, Flags::BYVAL) {
                during
            } else {
                during & stated.access() & declared.access()
            };
            if !access.is_empty() {
                effects = effects | through(cx, function, argument, access);
            }
        }
    }
    cx.lower(&(effects & module[function].signature.function().memory), "calls", call.site);
}

impl Attribute for MemoryEffects {
    type Program = Module;
    type Key = FunctionId;
    type State = Memory;
    const NAME: &'static str = "memory";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<Returned>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Memory> {
        let stated = module[function].signature.function().memory;
        (stated == Memory::NONE || !module[function].is_exact()).then_some(stated)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Memory {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        let (body, stated) = (&module[function].body, module[function].signature.function().memory);
        // The call itself clobbers such an argument.
        let is_clobbered =
            |index| module[function].signature.parameter(index).has(Flags::INALLOCA | Flags::PREALLOCATED);
        let clobbers = (0..module[function].parameters.len()).any(is_clobbered);
        for (id, inst) in live.insts(body) {
            let (site, access) = (function.at(id), inst.op.access());
            cx.acquit();
            let (effects, reason) = match (inst.op, access) {
                (Op::Fence | Op::Unknown, _) => (Memory::ANY, "may do anything"),
                (_, Some((access, _))) if access.ordering == Ordering::Synchronizing => {
                    (Memory::ANY, "orders memory")
                }
                (op, Some((access, address))) => {
                    let is_plain = !access.volatile && access.ordering <= Ordering::Unordered;
                    let (kind, reason) = match op {
                        Op::Load(_) if is_plain => (ModRef::READ, "reads"),
                        Op::Store(_) if is_plain => (ModRef::WRITE, "writes"),
                        _ => (ModRef::all(), "makes a volatile or atomic access"),
                    };
                    let unseen = Memory::only(
                        Location::Inaccessible,
                        if access.volatile { kind } else { ModRef::empty() },
                    );
                    (through(cx, function, body.operands(id)[address], kind) | unseen, reason)
                }
                _ => {
                    if let Some(call) = module.call(site).filter(|call| !is_on_own_stack(body, call)) {
                        of_call(cx, &live, &call);
                        if cx.is_worst() {
                            break;
                        }
                    }
                    continue;
                }
            };
            cx.acquit();
            cx.lower(&(effects & stated), reason, site);
        }
        if clobbers { Memory::only(Location::Argument, ModRef::all()) & stated } else { Memory::NONE }
    }
}

impl Fact for MemoryEffects {
    const ABOUT: &'static str = "the memory that the function may read and write";
    const ALIASES: &'static [&'static str] = &["readnone", "readonly", "writeonly", "argmemonly"];

    fn show(_: &dyn Names, _: FunctionId, effects: &Memory) -> serde_json::Value {
        effects.to_string().into()
    }

    fn annotate(module: &Module, function: FunctionId, effects: &Memory, plan: &mut Plan) {
        if *effects != module[function].signature.function().memory {
            plan.annotate(Target::Function(function), Annotation::Memory(*effects));
        }
    }
}
