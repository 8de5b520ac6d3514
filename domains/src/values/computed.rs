//! Which results an evaluation waits for. This only steers precision and cost; either answer is sound.

use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use rustc_hash::FxHashSet;

/// The result comes from constants, arguments, globals and other such results, or is cut to a few bits.
pub struct Computed;

impl Attribute for Computed {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "computed";

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        let is_scalar = matches!(module[function].result, Type::Int(_) | Type::Pointer(_) | Type::Float(_));
        (!is_scalar || !module[function].is_exact()).then_some(false)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let (module, body) = (cx.program(), &cx.program()[function].body);
        let mut pending: Vec<Value> = body.returns().map(|inst| body.operands(inst)[0]).collect();
        let is_in_global = |address: Value| {
            let gep = address.inst().filter(|&inst| body[inst].op == Op::Gep);
            !gep.map_or(address, |gep| body.gep(gep).base).is_local()
        };
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop().filter(|_| !cx.is_worst()) {
            let Some(inst) = value.inst().filter(|&inst| seen.insert(inst)) else { continue };
            let (operands, site) = (body.operands(inst), function.at(inst));
            match body[inst].op {
                Op::Binary(BinaryOp::And | BinaryOp::URem) if !operands[1].is_local() => {}
                Op::Select => pending.extend(&operands[1..]),
                Op::Phi | Op::Binary(_) | Op::Cast(_) | Op::Compare(_) => pending.extend(operands),
                Op::Load(_) if is_in_global(operands[0]) => {}
                _ => match module.call(site).and_then(|call| call.callee()) {
                    Some(callee) => cx.inherit(callee, "returns what a call gives", site),
                    None => return cx.give_up("returns a value that is not followed", site),
                },
            }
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
