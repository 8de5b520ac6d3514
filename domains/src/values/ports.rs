//! The values that cross a function's boundary.

use super::{Evaluation, Liveness, Values};
use crate::device;
use optimist_framework::lattice::Row;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;
use smallvec::SmallVec;

/// The calls of a function, if no others exist or can be added, and its body is what they run.
#[inline(always)]
pub fn known_callers(module: &Module, function: FunctionId) -> Option<&[Caller]> {
    let callers = module.call_graph().all_callers(function)?;
    // A call of a `speculatable` function may yet be moved out from under its guards.
    let may_gain = module[function].has(Flags::SPECULATABLE) || device::may_gain_callers(module, function);
    (module[function].is_exact() && !may_gain).then_some(callers)
}

/// The arguments that live calls pass to a function. The best state means that there is no such call.
pub struct Inputs;

impl Attribute for Inputs {
    type Program = Module;
    type Key = FunctionId;
    type State = Row<Values>;
    const NAME: &'static str = "inputs";
    const FLOW: Flow = Flow::Down;
    const WIDEN_AFTER: u32 = 4;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Evaluation>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Row<Values>> {
        known_callers(module, function).is_none().then(Row::worst)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Row<Values> {
        let module = cx.program();
        let (last, mut is_called) = (cx.state(), !cx.state().is_best());
        // A copied argument is not the caller's pointer.
        let start = |index| {
            if module[function].signature.parameter(index).has(Flags::COPIED) {
                Values::Any
            } else {
                last.get(index)
            }
        };
        let mut passed: SmallVec<[Values; 8]> = (0..module[function].parameters.len()).map(start).collect();
        let callers = module.call_graph().callers(function);
        if is_called {
            module.warm_arguments(callers.iter());
        }
        for calls in callers.chunk_by(|a, b| a.site.function == b.site.function) {
            let mut live = None;
            for &caller in calls {
                let argument = |index| crate::ports::passed(module, function.argument(index), caller);
                // It does not matter whether a call is live if all that it passes is allowed for already.
                let is_allowed = |(index, all): (usize, &Values)| {
                    all.is_worst()
                        || argument(index)
                            .is_some_and(|value| all.is_below(&Values::of_constant(module, value)))
                };
                if is_called && passed.iter().enumerate().all(is_allowed) {
                    continue;
                }
                let live = live.get_or_insert_with(|| cx.peek::<Evaluation>(caller.site.function));
                if !live.contains(caller.site.inst) {
                    continue;
                }
                let mut fell = !std::mem::replace(&mut is_called, true);
                for (index, all) in passed.iter_mut().enumerate().filter(|(_, all)| !all.is_worst()) {
                    let met =
                        all.meet(&argument(index).map_or(Values::Any, |value| live.values(module, value)));
                    fell |= std::mem::replace(all, met) != met;
                }
                if fell {
                    cx.acquit();
                    cx.lower(&passed[..].into(), "is called", caller.site);
                }
            }
            if cx.is_worst() {
                break;
            }
        }
        Row::best()
    }
}

impl Fact for Inputs {
    const ABOUT: &'static str = "the arguments that live calls pass";

    fn show(_: &dyn Names, _: FunctionId, _: &Row<Values>) -> Json {
        Json::Null
    }
}

/// The values that a function returns to its live callers.
pub struct Output;

impl Attribute for Output {
    type Program = Module;
    type Key = FunctionId;
    type State = Values;
    const NAME: &'static str = "output";
    const WIDEN_AFTER: u32 = 4;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Evaluation>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Values> {
        (!module[function].is_exact() || module[function].result == Type::Void).then_some(Values::Any)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Values {
        let (live, body) = (cx.get::<Evaluation>(function), &cx.program()[function].body);
        for inst in live.returns(body) {
            cx.lower(&live.values(cx.program(), body.operands(inst)[0]), "returns", function.at(inst));
        }
        Values::None
    }
}

impl Fact for Output {
    const ABOUT: &'static str = "the values that live calls get back";

    fn show(_: &dyn Names, _: FunctionId, _: &Values) -> Json {
        Json::Null
    }
}

/// The values of an argument or a result. An integer's are written as `range`, which makes any other value
/// poison; as no other value arrives, that changes nothing.
pub struct PortValues;

impl Attribute for PortValues {
    type Program = Module;
    type Key = Port;
    type State = Values;
    const NAME: &'static str = "range";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Inputs>();
    }

    fn known(module: &Module, port: Port) -> Option<Values> {
        match port {
            Port::Return(function) => Output::known(module, function),
            Port::Argument(argument) => {
                known_callers(module, argument.function).is_none().then_some(Values::Any)
            }
        }
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Values {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(port.function()));
        let body = &module[port.function()].body;
        match port {
            Port::Argument(argument) => {
                // This read only gives `why` its way to the calls.
                cx.get::<Inputs>(argument.function);
                cx.lower(&live.values(module, Value::Argument(argument.index)), "gets what calls pass", None);
            }
            Port::Return(function) => {
                cx.acquit();
                for inst in live.returns(body) {
                    cx.lower(&live.values(module, body.operands(inst)[0]), "returns", function.at(inst));
                }
            }
        }
        Values::None
    }
}

impl Fact for PortValues {
    const ABOUT: &'static str = "the values that an integer argument or result may have";

    fn applies(module: &Module, port: Port) -> bool {
        matches!(module.port_type(port), Type::Int(_))
    }

    fn show(names: &dyn Names, _: Port, values: &Values) -> Json {
        values.describe(names.module()).into()
    }

    fn annotate(module: &Module, port: Port, values: &Values, plan: &mut Plan) {
        let Values::Integers(found) = *values else { return };
        let stated = Values::from(module.port_attributes(port).range).integers(found.bits);
        let is_known =
            module.port_attributes(port).has(Flags::RANGE) && stated == super::Integers::all(found.bits);
        let is_narrower = stated.low <= found.low
            && found.high <= stated.high
            && (found.low, found.high) != (stated.low, stated.high);
        if is_narrower && !is_known {
            let end = Value::int(found.bits, found.high.wrapping_add(1)).signed().unwrap_or(0);
            plan.annotate(
                Target::Port(port),
                Annotation::Range(Range { bits: found.bits, start: found.low, end }),
            );
        }
    }
}
