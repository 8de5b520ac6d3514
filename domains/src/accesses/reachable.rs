//! The functions that a call may run.

use crate::function::CallEdges;
use optimist_framework::lattice::BoundedSet;
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;

/// The functions of this module that a call of a function may run, itself included, if they are few; LLVM's
/// `AAInterFnReachability`.
pub struct Reachable;

impl Attribute for Reachable {
    type Program = Module;
    type Key = FunctionId;
    type State = BoundedSet<FunctionId, 32>;
    const NAME: &'static str = "reachable";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<CallEdges>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Self::State> {
        let is_leaf = module[function].has(Flags::NOCALLBACK) && !module[function].is_defined();
        (!module[function].is_exact()).then(if is_leaf { Self::State::best } else { Self::State::worst })
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let edges = cx.get::<CallEdges>(function);
        let Some(callees) = edges.callees().filter(|_| !edges.has_unknown()) else {
            cx.lower(&Self::State::worst(), "may run unknown code", None);
            return Self::State::worst();
        };
        callees.iter().for_each(|&callee| cx.inherit(callee, "calls", None));
        cx.acquit();
        cx.lower(&[function].into_iter().collect(), "runs itself", None);
        Self::State::best()
    }
}

impl Fact for Reachable {
    const ABOUT: &'static str = "the other functions of this module that a call may run, if there are few";

    fn show(names: &dyn Names, function: FunctionId, reached: &Self::State) -> Json {
        let others = reached.members().into_iter().flatten().filter(|&&other| other != function);
        others.map(|other| names.position(other.position())).collect()
    }
}
