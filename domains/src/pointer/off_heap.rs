//! Arguments that point into a stack object or a global. Neither can be freed, so they are `nofree`
//! wherever they escape to, and last for the whole call. That is not so for a callback, which a broker may run
//! after the frame is gone, or for a thread's own copy of a global.

use super::{NotFreed, Pointers, Root, is_pointer};
use crate::ports::{for_each_source, is_closed};
use crate::values::{Liveness, known_callers};
use optimist_framework::{Attribute, Cx, Flow};
use optimist_ir::*;

/// Every live call passes a pointer into a stack object or a global, or null.
pub struct OffHeap;

impl Attribute for OffHeap {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "off-heap";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, argument: Argument) -> Option<bool> {
        let is_open =
            !is_closed(module, argument.into()) && known_callers(module, argument.function).is_some();
        (!is_open).then_some(false)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        if let Some(caller) =
            module.call_graph().callers(argument.function).iter().find(|caller| caller.callback.is_some())
        {
            return cx.give_up("is called back", caller.site);
        }
        let are_known = for_each_source(cx, argument.into(), |cx, site, pointer| {
            let pointers = module.digest::<Pointers>(site.function);
            for &root in pointers.roots(&pointers.trace(module, pointer)) {
                match root {
                    Root::Argument(index) => cx.inherit(site.function.argument(index as usize), "gets", site),
                    // A coroutine's locals live in its frame, which is freed.
                    Root::Stack(_) if !module[site.function].has(Flags::PRESPLITCOROUTINE) => {}
                    Root::Global(id) if !module[id].is_thread_local => {}
                    Root::Function(_) => {}
                    Root::Null(space) if module[site.function].excludes_null(space) => {}
                    _ => drop(cx.give_up("gets a pointer that may be on the heap", site)),
                }
            }
            !cx.is_worst()
        });
        are_known || cx.give_up("may get any pointer from its callers", None)
    }
}

impl Fact for OffHeap {
    const ABOUT: &'static str = "every call passes a stack object or a global, which nothing can free";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }
}

/// Writes `nofree` on the arguments that are off the heap, unless [`NotFreed`] does. Both must be seeded.
pub struct MarkOffHeap;

impl Rewriter for MarkOffHeap {
    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        for argument in
            Argument::within(module, Some(function)).filter(|&argument| is_pointer(module, argument))
        {
            if solution.get::<OffHeap>(argument) && !solution.get::<NotFreed>(argument) {
                plan.flag_port(module, argument.into(), Flags::NOFREE);
            }
        }
    }
}
