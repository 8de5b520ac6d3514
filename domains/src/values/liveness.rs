//! Which code may run.
//!
//! Code is dead until an evaluation reaches it from a function that unknown code may call. Each step of an
//! execution follows from earlier ones, so no code that runs can stay dead on the strength of a cycle.

use super::evaluate::{Scope, evaluate};
use super::{Computed, Contents, Exits, Inputs, Live, Output};
use optimist_framework::lattice::Row;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use serde_json::{Value as Json, json};

/// One function, evaluated on what the rest of the module gives it. Read [`Liveness`] instead.
pub struct Evaluation;

impl Attribute for Evaluation {
    type Program = Module;
    type Key = FunctionId;
    type State = Live;
    const NAME: &'static str = "evaluation";
    const FLOW: Flow = Flow::Down;
    const WIDEN_AFTER: u32 = 24;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Exits>().add::<Computed>().add::<Inputs>().add::<Output>().add::<Contents>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Live> {
        (!module[function].is_editable()).then(Live::worst)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Live {
        let arguments = cx.get::<Inputs>(function);
        if !arguments.is_best() {
            let last = cx.state().clone();
            let live = Live::new(evaluate(cx, function, arguments, Scope::Module, last.reached()), true);
            cx.acquit();
            cx.lower(&live, "may be called", None);
        }
        Live::best()
    }
}

impl Fact for Evaluation {
    const ABOUT: &'static str = "the function run on what its callers, callees and globals give it";

    fn show(_: &dyn Names, _: FunctionId, _: &Live) -> Json {
        Json::Null
    }
}

/// The code of a function that may run, and the values that it computes; LLVM's `AAIsDead` and
/// `AAPotentialValues`. A function that nothing calls is described as if anything might.
pub struct Liveness;

impl Attribute for Liveness {
    type Program = Module;
    type Key = FunctionId;
    type State = Live;
    const NAME: &'static str = "liveness";
    const IS_LIGHT: bool = true;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Evaluation>().add::<Exits>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Live> {
        Evaluation::known(module, function)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Live {
        let live = cx.get::<Evaluation>(function);
        if live.is_best() || live.is_worst() {
            return Live::new(evaluate(cx, function, Row::worst(), Scope::Alone, None), live.is_called());
        }
        live
    }
}

impl Fact for Liveness {
    const ABOUT: &'static str = "the blocks that never run, and whether the function is ever called";

    fn show(names: &dyn Names, function: FunctionId, live: &Live) -> Json {
        let body = &names.module()[function].body;
        let dead = body.blocks().filter(|&block| !live.has_block(body, block));
        let dead: Vec<_> = dead.map(|block| names.block(function, block)).collect();
        if dead.is_empty() && live.is_called() {
            Json::Null
        } else {
            json!({ "called": live.is_called(), "dead_blocks": dead })
        }
    }
}
