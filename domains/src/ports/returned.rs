//! `returned`: the function always returns one of its arguments.
//!
//! Every live return must lead back to it through phis, selects and calls that do the same.

use crate::values::Liveness;
use optimist_framework::lattice::Flat;
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;
use smallvec::SmallVec;

/// A result that merges more values than this is not followed.
const MERGES: usize = 32;

/// The argument that a function returns.
pub struct Returned;

fn stated(function: &Function) -> Option<u32> {
    (0..function.parameters.len() as u32)
        .find(|&index| function.signature.parameter(index as usize).has(Flags::RETURNED))
}

impl Returned {
    /// The argument that a call is sure to return, if it returns. The caller must read [`Returned`].
    #[inline]
    pub fn by<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>) -> Flat<Value> {
        match call.callee().map_or(Flat::Any, |callee| facts.get::<Returned>(callee)) {
            Flat::Unreached => Flat::Unreached,
            Flat::Only(index) => Flat::Only(call.arguments()[index as usize]),
            Flat::Any => Flat::Any,
        }
    }
}

impl Attribute for Returned {
    type Program = Module;
    type Key = FunctionId;
    type State = Flat<u32>;
    const NAME: &'static str = "returned";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Flat<u32>> {
        let function = &module[function];
        let is_closed = !function.is_exact() || !function.parameters.contains(&function.result);
        let is_plain = |&index: &u32| !function.signature.parameter(index as usize).has(Flags::COPIED);
        stated(function)
            .map(|index| Some(index).filter(is_plain).map_or(Flat::Any, Flat::Only))
            .or(is_closed.then_some(Flat::Any))
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Flat<u32> {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        let body = &module[function].body;
        let mut pending: SmallVec<[(Value, InstId); 8]> =
            live.returns(body).map(|inst| (body.operands(inst)[0], inst)).collect();
        let mut seen = SmallVec::<[InstId; 8]>::new();
        while let Some((value, user)) = pending.pop().filter(|_| !cx.is_worst()) {
            cx.acquit();
            let inst = match value {
                // A copy is not what the caller passed, and the verifier rejects `returned` with `sret`.
                Value::Argument(index)
                    if !module[function]
                        .signature
                        .parameter(index as usize)
                        .has(Flags::COPIED | Flags::SRET) =>
                {
                    cx.lower(&Flat::Only(index), "returns an argument", function.at(user));
                    continue;
                }
                Value::Inst(inst) if seen.contains(&inst) => continue,
                Value::Inst(inst) if seen.len() < MERGES => inst,
                _ => return cx.give_up("returns something else", function.at(user)),
            };
            seen.push(inst);
            let operands = body.operands(inst);
            match (body[inst].op, module.call(function.at(inst)).and_then(|call| call.callee())) {
                (Op::Select, _) => pending.extend([(operands[1], inst), (operands[2], inst)]),
                (Op::Phi, _) => {
                    let incoming =
                        body.incoming(inst).filter(|&(_, from)| live.has_edge(from, body[inst].block));
                    pending.extend(incoming.map(|(value, _)| (value, inst)));
                }
                (_, Some(callee)) => match cx.get::<Returned>(callee) {
                    Flat::Unreached => {}
                    Flat::Only(index) => pending.push((operands[index as usize], inst)),
                    Flat::Any => cx.lower(&Flat::Any, "returns what a call gives", function.at(inst)),
                },
                _ => return cx.give_up("returns something else", function.at(inst)),
            }
        }
        Flat::Unreached
    }
}

impl Fact for Returned {
    const ABOUT: &'static str = "the argument that the function always returns";

    fn show(_: &dyn Names, _: FunctionId, argument: &Flat<u32>) -> serde_json::Value {
        argument.only().map(|index| format!("arg{index}")).into()
    }

    fn annotate(module: &Module, function: FunctionId, argument: &Flat<u32>, plan: &mut Plan) {
        if let Flat::Only(index) = *argument {
            plan.flag_port(module, function.argument(index as usize).into(), Flags::RETURNED);
        }
    }
}
