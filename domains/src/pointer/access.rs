//! `readnone`, `readonly` and `writeonly` on arguments.
//!
//! They speak of accesses through pointers based on the argument. While it does not escape, its uses show
//! them all. Once it does, any access that the function charges to argument memory may be one.

use super::held::{self, local_copy};
use super::{Capturing, Next, Use, captures_at, for_each_use, is_pointer, receiver};
use crate::function::{MemoryEffects, call_effects};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// What a function may do through a pointer argument.
pub struct ArgumentAccess;

/// What a call may do through one argument, copies that it makes of the pointer included.
/// The caller must read [`ArgumentAccess`] and [`MemoryEffects`].
#[inline]
pub fn access_at<'m>(
    facts: &mut impl Facts<'m, Module>,
    live: &Live,
    call: &Call<'_>,
    index: usize,
) -> ModRef {
    if call.is_volatile() {
        return ModRef::all();
    }
    let allowed = call.parameter_access(index);
    match receiver(call, index) {
        _ if allowed.is_empty() || call.parameter_has(index, Flags::COPIED) => allowed,
        Some(parameter) => allowed & facts.get::<ArgumentAccess>(parameter),
        None => allowed & call_effects(facts, live, call).at(Location::Argument),
    }
}

impl Attribute for ArgumentAccess {
    type Program = Module;
    type Key = Argument;
    type State = ModRef;
    const NAME: &'static str = "access";

    fn reads(reads: &mut Reads<'_>) {
        held::add_reads(reads.add::<Liveness>());
    }

    fn known(module: &Module, argument: Argument) -> Option<ModRef> {
        let stated = module.port_attributes(argument.into());
        let is_clobbered = stated.has(Flags::INALLOCA | Flags::PREALLOCATED);
        let is_open = module[argument.function].is_exact() && is_pointer(module, argument) && !is_clobbered;
        (stated.access().is_empty() || !is_open).then(|| stated.access())
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> ModRef {
        let (module, function) = (cx.program(), argument.function);
        let (live, stated) = (cx.peek::<Liveness>(function), module.port_attributes(argument.into()));
        // A stated `memory` need not cover the function's own copy.
        let charged = if stated.has(Flags::BYVAL) {
            ModRef::all()
        } else {
            cx.get::<MemoryEffects>(function).at(Location::Argument)
        };
        let (most, mut found) = (charged & stated.access(), ModRef::empty());
        if most.is_empty() {
            return most;
        }
        for_each_use(module, function, &live, Value::Argument(argument.index), |site, _, used| {
            cx.acquit();
            let mut next = Next::Continue;
            let (access, reason) = match used {
                Use::Access(access, _) if access.volatile => (ModRef::all(), "is accessed as volatile"),
                // `initializes` trusts `writeonly`, and an atomic store before the first write is undefined.
                Use::Access(access, ModRef::WRITE) if !access.is_simple() => {
                    (ModRef::all(), "is written atomically")
                }
                Use::Access(_, access) => (access, "is accessed"),
                Use::Called => (ModRef::READ, "is called"),
                Use::Compared(..) | Use::Returned | Use::Address => return Next::Continue,
                Use::Stored(_) if !cx.get::<Capturing>(argument).intersects(Captures::PROVENANCE) => {
                    (local_copy(cx, &live, site).unwrap_or(ModRef::all()), "is stored")
                }
                Use::Stored(_) | Use::Escapes => (ModRef::all(), "escapes"),
                Use::Argument(call, index) => {
                    let captures = captures_at(cx, &call, index);
                    if captures.intersects(Captures::RETURNED) {
                        next = Next::Follow;
                    }
                    if captures.contains(Captures::PROVENANCE) {
                        (ModRef::all(), "is captured by a call")
                    } else {
                        let later = if captures.contains(Captures::READ_PROVENANCE) {
                            ModRef::READ
                        } else {
                            ModRef::empty()
                        };
                        (later | access_at(cx, &live, &call, index), "is passed to a call")
                    }
                }
            };
            cx.lower(&(access & most), reason, site);
            found |= access;
            if found.contains(most) { Next::Stop } else { next }
        });
        ModRef::empty()
    }
}

impl Fact for ArgumentAccess {
    const ABOUT: &'static str = "readnone, readonly or writeonly: what is done through a pointer argument";
    const ALIASES: &'static [&'static str] = &["readnone", "readonly", "writeonly"];

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, access: &ModRef) -> serde_json::Value {
        access.to_string().into()
    }

    fn annotate(module: &Module, argument: Argument, access: &ModRef, plan: &mut Plan) {
        if *access != module.port_attributes(argument.into()).access() {
            plan.annotate(Target::Port(argument.into()), Annotation::Access(*access));
        }
    }
}
