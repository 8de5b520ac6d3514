//! `mustprogress`. A function that always comes back makes progress. So does one whose callers all come
//! back, as they would not if it ran for ever.
//!
//! A caller's own `mustprogress` says nothing of its callees: the LangRef lets it call one that never returns,
//! as C++ does with `while (true) {}`.

use super::{WillReturn, stated};
use crate::values::known_callers;
use optimist_framework::{Attribute, Cx, Flow};
use optimist_ir::*;

/// The function comes back or has an effect, sooner or later.
pub struct MustProgress;

impl Attribute for MustProgress {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "mustprogress";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<WillReturn>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::MUSTPROGRESS)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        if cx.get::<WillReturn>(function) {
            return true;
        }
        let Some(callers) = known_callers(cx.program(), function).filter(|callers| !callers.is_empty())
        else {
            return false;
        };
        for caller in callers {
            // A broker may run the function on a thread that nothing waits for.
            if caller.callback.is_some() {
                return cx.give_up("is called back", caller.site);
            }
            if !cx.get::<WillReturn>(caller.site.function) {
                if cx.program()[caller.site.function].has(Flags::MUSTPROGRESS) {
                    return cx.give_up("is called by a function that need not come back", caller.site);
                }
                cx.inherit(caller.site.function, "is called by", caller.site);
            }
            if cx.is_worst() {
                break;
            }
        }
        true
    }
}

impl Fact for MustProgress {
    const ABOUT: &'static str = "the function comes back or has an effect, sooner or later";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::MUSTPROGRESS);
    }
}
