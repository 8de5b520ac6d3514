//! Removes `convergent`. A function needs it only if it runs a convergent operation.

use crate::values::Liveness;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function runs no convergent operation.
pub struct NonConvergent;

impl Attribute for NonConvergent {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "non-convergent";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        let is_marked = module[function].has(Flags::CONVERGENT);
        // A call with a convergence token needs a convergent callee.
        let has_token =
            |caller: &Caller| module.call(caller.site).is_some_and(|call| !call.bundle_operands().is_empty());
        let must_stay =
            || !module[function].is_exact() || module.call_graph().callers(function).iter().any(has_token);
        (!is_marked || must_stay()).then_some(!is_marked)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        if let Some(inst) = module[function].body.unknown().find(|&inst| live.contains(inst)) {
            return cx.give_up("has an instruction that is not modelled", function.at(inst));
        }
        // The verifier wants the attribute for some calls even in dead code.
        for call in module.calls(function).filter(|call| call.has(Flags::CONVERGENT)) {
            match call
                .callee()
                .filter(|&callee| module[callee].has(Flags::CONVERGENT) && call.bundle_operands().is_empty())
            {
                Some(callee) => cx.inherit(callee, "calls", call.site),
                None => return cx.give_up("makes a convergent call", call.site),
            }
        }
        true
    }
}

impl Fact for NonConvergent {
    const ABOUT: &'static str = "a convergent function runs no convergent operation";
    const ALIASES: &'static [&'static str] = &["convergent"];

    fn applies(module: &Module, function: FunctionId) -> bool {
        module[function].has(Flags::CONVERGENT)
    }

    fn annotate(_: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.annotate(Target::Function(function), Annotation::Remove(Flags::CONVERGENT));
    }
}
