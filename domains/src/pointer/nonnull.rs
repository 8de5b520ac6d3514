//! `nonnull`: the pointer is not null, or it is poison already.
//!
//! An argument has it if the function is sure to access it, or if every live call passes such a pointer.
//! `undef` is not one, as the attribute would turn it into poison.

use super::evidence::nonnull_side;
use super::trace::cannot_wrap;
use super::{Pointers, Required, Root, Steps, any_earlier_call, any_evidence};
use crate::ports::{Returned, for_each_source, is_closed, stated_at};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Facts, Flow};
use optimist_ir::*;

/// At most this many instructions and arguments are looked at one by one for each source.
const STEPS: usize = 12;

/// An argument or a result is not null.
pub struct NonNull;

/// Whether a constant cannot be null, as seen from `function`.
pub fn is_nonnull_constant(module: &Module, function: FunctionId, value: Value) -> bool {
    let (linkage, space) = match value {
        Value::Function(target) => (module[target].linkage, module[target].space),
        Value::Global { id, offset, space }
            if space == module[id].space && (offset == 0 || (offset as u64) < module[id].size) =>
        {
            (module[id].linkage, space)
        }
        _ => return false,
    };
    linkage != Linkage::Optional && module[function].excludes_null(space)
}

fn is_promised(attributes: &Attributes, holder: &Function, ty: Type) -> bool {
    let has_object = attributes.dereferenceable > 0
        || attributes.has(Flags::BYVAL | Flags::SRET) && attributes.pointee_size > 0;
    attributes.has(Flags::NONNULL)
        || has_object && matches!(ty, Type::Pointer(space) if holder.excludes_null(space))
}

/// Whether an operand of the instruction at `site` is not null there. The caller must read [`NonNull`].
pub fn is_nonnull<'m>(facts: &mut impl Facts<'m, Module>, site: Site, pointer: Value) -> bool {
    let (module, function) = (facts.program(), site.function);
    let (holder, pointers) = (&module[function], module.digest::<Pointers>(function));
    let trace = pointers.trace(module, pointer);
    let is_nonnull_root = |&root: &Root| match root {
        Root::Argument(index) => facts.get::<NonNull>(function.argument(index as usize).into()),
        Root::Stack(inst) => {
            matches!(holder.body[inst].ty, Type::Pointer(space) if holder.excludes_null(space))
        }
        Root::Global(id) => {
            is_nonnull_constant(module, function, Value::Global { id, offset: 0, space: module[id].space })
        }
        Root::Function(target) => is_nonnull_constant(module, function, Value::Function(target)),
        Root::Inst(inst) => match module.call(function.at(inst)) {
            Some(call) => {
                let promiser = call.function.filter(|_| call.allows_null()).unwrap_or(holder);
                call.result().iter().any(|promises| is_promised(promises, promiser, holder.body[inst].ty))
                    || call.callee().is_some_and(|callee| facts.get::<NonNull>(Port::Return(callee)))
            }
            None => {
                matches!(holder.body[inst].op, Op::Load(_))
                    && is_promised(holder.body.load_promises(inst), holder, holder.body[inst].ty)
            }
        },
        Root::Null(_) | Root::Undefined | Root::Unknown => false,
    };
    trace.steps.contains(Steps::LEAVES_NULL)
        || trace.steps.contains(Steps::NO_WRAP | Steps::SAME_SPACE)
            && pointers.roots(&trace).iter().all(is_nonnull_root)
        || any_evidence(module, site, pointer, |_, need| need.nonnull)
}

/// Whether a pointer is not null at `site`, for a reason that may differ from one way there to the next.
/// `steps` counts down the values that may still be looked at.
fn is_nonnull_each_way(cx: &mut Cx<'_, NonNull>, site: Site, pointer: Value, steps: &mut usize) -> bool {
    let (holder, function) = (&cx.program()[site.function], site.function);
    let Some(left) = steps.checked_sub(1) else { return false };
    *steps = if pointer.is_local() { left } else { *steps };
    if is_nonnull(cx, site, pointer) || any_earlier_call(cx, site, pointer, |need| need.nonnull) {
        return true;
    }
    let (body, Some(inst)) = (&holder.body, pointer.inst()) else { return false };
    match body[inst].op {
        Op::Phi => {
            let (live, block) = (cx.peek::<Liveness>(function), body[inst].block);
            body.incoming(inst).filter(|&(_, from)| live.has_edge(from, block)).all(|(value, from)| {
                let last = body.terminator(from);
                let test = body
                    .operands(last)
                    .first()
                    .and_then(|test| test.inst())
                    .filter(|_| body[last].op == Op::Branch);
                let side = test.and_then(|test| nonnull_side(body, test, value));
                side.is_some_and(|side| body.successors(from).nth(1 - side) != Some(block))
                    || is_nonnull_each_way(cx, function.at(last), value, steps)
            })
        }
        Op::Select => {
            body.operands(inst)[1..].iter().all(|&value| is_nonnull_each_way(cx, site, value, steps))
        }
        Op::Gep => cannot_wrap(holder, inst) && is_nonnull_each_way(cx, site, body.operands(inst)[0], steps),
        _ => false,
    }
}

impl Attribute for NonNull {
    type Program = Module;
    type Key = Port;
    type State = bool;
    const NAME: &'static str = "nonnull";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Required>().add::<Returned>();
    }

    fn known(module: &Module, port: Port) -> Option<bool> {
        let is_stated =
            is_promised(module.port_attributes(port), &module[port.function()], module.port_type(port));
        (is_stated || is_closed(module, port)).then_some(is_stated)
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> bool {
        if let Port::Argument(Argument { function, index }) = port
            && cx.peek::<Required>(function).get(index as usize).nonnull
        {
            return true;
        }
        let are_known = for_each_source(cx, port, |cx, site, pointer| {
            let holds = is_nonnull_each_way(cx, site, pointer, &mut { STEPS })
                || stated_at(cx.program(), port, site).has(Flags::NONNULL);
            cx.lower(&holds, "gets a pointer that may be null", site);
            holds
        });
        are_known || cx.give_up("may get any pointer from its callers", None)
    }
}

impl Fact for NonNull {
    const ABOUT: &'static str = "the pointer is not null";

    fn applies(module: &Module, port: Port) -> bool {
        module.port_type(port).is_pointer()
    }

    fn annotate(module: &Module, port: Port, _: &bool, plan: &mut Plan) {
        if module.port_attributes(port).dereferenceable == 0 {
            plan.flag_port(module, port, Flags::NONNULL);
        }
    }
}
