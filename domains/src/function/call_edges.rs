//! The functions that live code may call.

use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// What a function may call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edges {
    /// In order. `None` stands for every function.
    callees: Option<Arc<[FunctionId]>>,
    has_unknown: bool,
}

impl Edges {
    fn new(mut callees: Vec<FunctionId>, has_unknown: bool) -> Self {
        callees.sort_unstable();
        callees.dedup();
        Edges { callees: Some(callees.into()), has_unknown }
    }

    /// The known callees in order, declarations and callbacks included. `None` means any function at all.
    pub fn callees(&self) -> Option<&[FunctionId]> {
        self.callees.as_deref()
    }

    /// Whether it also calls a pointer that is not known, or inline assembly.
    pub fn has_unknown(&self) -> bool {
        self.has_unknown
    }
}

impl Lattice for Edges {
    fn best() -> Self {
        Edges { callees: Some(Arc::default()), has_unknown: false }
    }
    fn worst() -> Self {
        Edges { callees: None, has_unknown: true }
    }
    fn meet(&self, other: &Self) -> Self {
        match (self.callees(), other.callees()) {
            (Some(ours), Some(theirs)) => {
                Edges::new([ours, theirs].concat(), self.has_unknown || other.has_unknown)
            }
            _ => Self::worst(),
        }
    }
}

/// What the live code of a function's body here may call; LLVM's `AACallEdges`. It is true of the symbol
/// only if the function [is exact](Function::is_exact).
pub struct CallEdges;

impl Attribute for CallEdges {
    type Program = Module;
    type Key = FunctionId;
    type State = Edges;
    const NAME: &'static str = "call-edges";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Edges> {
        (!module[function].is_defined()).then(Edges::worst)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Edges {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        let mut callees = Vec::new();
        let mut unknown = module[function].body.unknown().find(|&inst| live.contains(inst));
        for call in live.calls(module, function) {
            match live.targets(module, &call) {
                Some(targets) => callees.extend(targets),
                None => unknown = unknown.or(Some(call.site.inst)),
            }
            for callback in call.function.iter().flat_map(|broker| &broker.callbacks) {
                match call.arguments().get(callback.callee) {
                    Some(&Value::Function(target)) => callees.push(target),
                    _ => unknown = unknown.or(Some(call.site.inst)),
                }
            }
        }
        cx.acquit();
        if let Some(inst) = unknown {
            cx.lower(&Edges::new(Vec::new(), true), "calls unknown code", function.at(inst));
        }
        Edges::new(callees, false)
    }
}

impl Fact for CallEdges {
    const ABOUT: &'static str = "the functions that live code may call, and whether it calls unknown code";

    fn show(names: &dyn Names, _: FunctionId, edges: &Edges) -> Json {
        let callees: Vec<_> =
            edges.callees().into_iter().flatten().map(|callee| names.position(callee.position())).collect();
        if edges.is_best() { Json::Null } else { json!({ "callees": callees, "unknown": edges.has_unknown }) }
    }
}
