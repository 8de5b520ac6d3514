//! `norecurse`: no path of calls leads from the function back to it.
//!
//! Such a path is a cycle of the call graph, or passes through unknown code. The second kind is ruled out if
//! the function reaches no unknown code, or if unknown code can only reach it through one `norecurse`
//! function, which is then already running. A call through a pointer is harmless if all its targets make direct
//! calls only: they cannot reach the function that makes it, or any caller of that.
//!
//! That also keeps the function off every cycle between others, which the LangRef asks for too. A stated
//! `norecurse` is only trusted to mean that its own function is not entered twice: Clang puts it on parallel
//! regions, which may well lie on such a cycle.

use super::stated;
use crate::values::{Inputs, Liveness, known_callers};
use optimist_framework::lattice::Flat;
use optimist_framework::{Attribute, Cx, Flow};
use optimist_ir::*;

/// The function is never entered while it runs.
pub struct NoRecurse;

impl Attribute for NoRecurse {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "norecurse";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<NoCallback>().add::<EnteredFrom>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::NORECURSE)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, components) = (cx.program(), cx.program().call_graph().components());
        if components.on_cycle(function.index()) {
            let live = cx.peek::<Liveness>(function);
            let is_inside =
                |callee: FunctionId| components.of(callee.index()) == components.of(function.index());
            if let Some(call) = live.calls(module, function).find(|call| call.callee().is_some_and(is_inside))
            {
                return cx.give_up("is on a cycle of calls", call.site);
            }
        } else if cx.get::<EnteredFrom>(function) != Flat::Any {
            return true;
        }
        cx.get::<NoCallback>(function).1
    }
}

impl Fact for NoRecurse {
    const ABOUT: &'static str = "the function is never entered while it runs";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::NORECURSE);
    }
}

/// Whether all that the function runs of this module it reaches by direct calls, and whether it does so apart
/// from calls through pointers to functions that do.
pub struct NoCallback;

impl Attribute for NoCallback {
    type Program = Module;
    type Key = FunctionId;
    type State = (bool, bool);
    const NAME: &'static str = "direct-calls-only";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<(bool, bool)> {
        let is_stated = module[function].has(Flags::NOCALLBACK) && !module[function].is_defined();
        (!module[function].is_exact()).then_some((is_stated, is_stated))
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> (bool, bool) {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        if let Some(inst) = module[function].body.unknown().find(|&inst| live.contains(inst)) {
            return cx.give_up("has an instruction that is not modelled", function.at(inst));
        }
        for call in live.calls(module, function) {
            if let Some(callee) = call.callee() {
                cx.inherit(callee, "calls", call.site);
                if cx.is_worst() {
                    break;
                }
            } else if live
                .targets(module, &call)
                .is_some_and(|mut all| all.all(|target| cx.get::<Self>(target).0))
            {
                cx.lower(&(false, true), "calls a pointer", call.site);
            } else {
                return cx.give_up("calls unknown code", call.site);
            }
        }
        (true, true)
    }
}

impl Fact for NoCallback {
    const ABOUT: &'static str = "all that the function runs of this module, it reaches by direct calls";

    fn show(_: &dyn Names, _: FunctionId, &(is_direct, is_known): &(bool, bool)) -> serde_json::Value {
        if is_known && !is_direct { "but for pointers to functions that do".into() } else { is_direct.into() }
    }
}

/// The one function marked `norecurse` that is running whenever this one is, with only direct calls between.
pub struct EnteredFrom;

impl Attribute for EnteredFrom {
    type Program = Module;
    type Key = FunctionId;
    type State = Flat<FunctionId>;
    const NAME: &'static str = "entered-from";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.beside::<Inputs>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Self::State> {
        if module[function].has(Flags::NORECURSE) {
            return Some(Flat::Only(function));
        }
        known_callers(module, function).is_none_or(<[_]>::is_empty).then_some(Flat::Any)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        for caller in cx.program().call_graph().callers(function) {
            if caller.callback.is_some() || cx.is_worst() {
                return cx.give_up("is called back", caller.site);
            }
            cx.inherit(caller.site.function, "is called by", caller.site);
        }
        Flat::Unreached
    }
}

impl Fact for EnteredFrom {
    const ABOUT: &'static str = "the one norecurse function under which the function runs";

    fn show(names: &dyn Names, function: FunctionId, root: &Self::State) -> serde_json::Value {
        root.only().filter(|&root| root != function).map(|root| names.position(root.position())).into()
    }
}
