//! Which results an evaluation waits for. This only steers precision and cost; either answer is sound.

use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The result comes from constants, arguments, globals and other such results, or is cut to a few bits.
pub struct Computed;

/// The calls that a function's result comes from, unless it also comes from something that is not followed.
fn sources(module: &Module, function: FunctionId) -> Option<SmallVec<[(FunctionId, Site); 4]>> {
    let body = &module[function].body;
    let mut pending: SmallVec<[Value; 16]> = body.returns().map(|inst| body.operands(inst)[0]).collect();
    let is_in_global = |address: Value| {
        let gep = address.inst().filter(|&inst| body[inst].op == Op::Gep);
        !gep.map_or(address, |gep| body.gep(gep).base).is_local()
    };
    let (mut seen, mut calls) = (FxHashSet::default(), SmallVec::new());
    while let Some(value) = pending.pop() {
        let Some(inst) = value.inst() else { continue };
        let (operands, site) = (body.operands(inst), function.at(inst));
        match body[inst].op {
            Op::Binary(BinaryOp::And | BinaryOp::URem) if !operands[1].is_local() => {}
            Op::Select | Op::Phi | Op::Binary(_) | Op::Cast(_) | Op::Compare(_) if !seen.insert(inst) => {}
            Op::Select => pending.extend_from_slice(&operands[1..]),
            Op::Phi | Op::Binary(_) | Op::Cast(_) | Op::Compare(_) => pending.extend_from_slice(operands),
            Op::Load(_) if is_in_global(operands[0]) => {}
            _ => calls.push((module.call(site)?.callee().filter(|&callee| module[callee].is_exact())?, site)),
        }
    }
    Some(calls)
}

impl Attribute for Computed {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "computed";

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        let is_scalar = matches!(module[function].result, Type::Int(_) | Type::Pointer(_) | Type::Float(_));
        let calls = (is_scalar && module[function].is_exact()).then(|| sources(module, function)).flatten();
        calls.map_or(Some(false), |calls| calls.is_empty().then_some(true))
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        for (callee, site) in sources(cx.program(), function).into_iter().flatten() {
            cx.inherit(callee, "returns what a call gives", site);
        }
        true
    }
}

impl Fact for Computed {
    const ABOUT: &'static str = "the result may be a known value, so callers wait for it";

    fn show(_: &dyn Names, _: FunctionId, _: &bool) -> serde_json::Value {
        serde_json::Value::Null
    }
}
