//! `noreturn`. It allows unwinding, so only a live `ret` stands against it.

use super::stated;
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function never returns normally.
pub struct NoReturn;

impl Attribute for NoReturn {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "noreturn";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        stated(module, function, Flags::NORETURN)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let live = cx.peek::<Liveness>(function);
        let exit = live.returns(&cx.program()[function].body).next();
        exit.is_none_or(|inst| cx.give_up("may return", function.at(inst)))
    }
}

impl Fact for NoReturn {
    const ABOUT: &'static str = "the function never returns normally";

    fn annotate(module: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
        plan.flag_function(module, function, Flags::NORETURN);
    }
}
