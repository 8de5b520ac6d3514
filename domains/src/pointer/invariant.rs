//! Whether `!invariant.load` may come to apply to an argument.
//!
//! The code generator may run such a load again at any later point if its address is `dereferenceable`. After
//! inlining, that includes the loads of callees.

use super::{Capturing, Next, Use, captures_at, for_each_use, is_pointer, receiver};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// No load through the argument has `!invariant.load`, here or in a callee.
pub struct LoadedOnce;

impl Attribute for LoadedOnce {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "loaded-once";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<Capturing>();
    }

    fn known(module: &Module, _: Argument) -> Option<bool> {
        (!module.summary::<InvariantLoads>().0).then_some(true)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        let (module, function) = (cx.program(), argument.function);
        let (body, live) = (&module[function].body, cx.peek::<Liveness>(function));
        for_each_use(module, function, &live, Value::Argument(argument.index), |site, _, used| {
            let mut next = Next::Continue;
            match used {
                Use::Access(_, ModRef::READ) if body.load_promises(site.inst).has(Flags::READONLY) => {
                    cx.give_up("is the address of an invariant load", site);
                }
                Use::Argument(call, index) => {
                    match receiver(&call, index) {
                        Some(parameter) => cx.inherit(parameter, "is passed to", site),
                        None if call.function.is_some_and(|callee| !callee.is_defined()) => {}
                        None => drop(cx.give_up("is passed to code that may have invariant loads", site)),
                    }
                    if captures_at(cx, &call, index).intersects(Captures::RETURNED) {
                        next = Next::Follow;
                    }
                }
                Use::Stored(_) | Use::Escapes => {
                    cx.give_up("escapes, and the module has invariant loads", site);
                }
                _ => {}
            }
            if cx.is_worst() { Next::Stop } else { next }
        });
        true
    }
}

impl Fact for LoadedOnce {
    const ABOUT: &'static str = "no load through the argument is invariant, so none is repeated later";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }
}

/// Whether any load of the module has `!invariant.load`.
struct InvariantLoads(bool);

impl Summary for InvariantLoads {
    fn scan(module: &Module) -> Self {
        InvariantLoads(module.functions().any(|function| module[function].body.has_invariant_load()))
    }
}
