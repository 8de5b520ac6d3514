//! `noalias`.
//!
//! A result has it if it is null or comes fresh from an allocator, and no other copy of it is left behind.
//! An argument has it if every live call passes a stack object of the caller's own that never escapes and is
//! no other argument of that call. Then nothing else can reach the object until the call ends. The same goes
//! for a caller's own `noalias` argument, and for a `byval` copy. It says nothing of an argument through which
//! nothing is accessed, and so holds of that too.

use super::{ArgumentAccess, Capturing, Pointers, Root, captures_of, for_each_object};
use crate::ports::{Returned, for_each_source, is_closed};
use crate::values::{Liveness, known_callers};
use optimist_framework::{Attribute, Cx, Flow};
use optimist_ir::*;

/// An object with more direct uses than this is not examined, as each call would examine them all again.
const USES: usize = 64;

/// An argument or a result is the only way to its object.
pub struct NoAlias;

/// Whether no more than `allowed` is ever captured of an object's provenance.
fn stays_private(cx: &mut Cx<'_, NoAlias>, function: FunctionId, object: Value, allowed: Captures) -> bool {
    let (live, mut budget) = (cx.peek::<Liveness>(function), 0..USES);
    let mut is_private = cx.program()[function].body.users(object).len() <= USES;
    if is_private {
        captures_of(cx, function, &live, object, |_, captures, _, _| {
            is_private = (captures - Captures::ADDRESS - allowed).is_empty() && budget.next().is_some();
            is_private
        });
    }
    is_private
}

fn is_fresh(cx: &mut Cx<'_, NoAlias>, function: FunctionId, pointer: Value) -> bool {
    let (module, pointers) = (cx.program(), cx.program().digest::<Pointers>(function));
    pointers.roots(&pointers.trace(module, pointer)).iter().all(|&root| match root {
        Root::Null(space) => module[function].excludes_null(space),
        Root::Inst(inst) => module.call(function.at(inst)).is_some_and(|call| {
            (call.result_has(Flags::NOALIAS)
                || call.callee().is_some_and(|callee| cx.get::<NoAlias>(Port::Return(callee))))
                && stays_private(cx, function, Value::Inst(inst), Captures::RETURNED)
        }),
        _ => false,
    })
}

fn is_exclusive(cx: &mut Cx<'_, NoAlias>, site: Site, pointer: Value) -> bool {
    let (module, function) = (cx.program(), site.function);
    // GPU threads share a `__restrict__` pointer, and count on barriers to order their accesses.
    let may_wait = module.call(site).is_some_and(|call| call.has(Flags::CONVERGENT));
    let (object, value) = match module.digest::<Pointers>(function).trace(module, pointer).root() {
        Some(object @ Root::Stack(inst)) => (object, Value::Inst(inst)),
        Some(object @ Root::Argument(index))
            if !may_wait && cx.get::<NoAlias>(function.argument(index as usize).into()) =>
        {
            (object, Value::Argument(index))
        }
        _ => return false,
    };
    // The callee may resume a coroutine, which then goes on using the object.
    if module[function].has(Flags::PRESPLITCOROUTINE) {
        return false;
    }
    let mut mentions = 0;
    for &operand in module[function]
        .body
        .operands(site.inst)
        .iter()
        .filter(|&&operand| module.type_of(function, operand).may_hold_pointer())
    {
        // What is loaded cannot be a pointer that never escapes, but what a call or a phi gives can.
        for_each_object(cx, function, operand, |root| {
            let may_be_copy =
                matches!(root, Root::Inst(inst) if !matches!(module[function.at(inst)].op, Op::Load(_)));
            mentions += usize::from(root == object || may_be_copy);
        });
    }
    mentions == 1 && stays_private(cx, function, value, Captures::empty())
}

impl Attribute for NoAlias {
    type Program = Module;
    type Key = Port;
    type State = bool;
    const NAME: &'static str = "noalias";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Capturing>().add::<Returned>().add::<ArgumentAccess>();
    }

    fn known(module: &Module, port: Port) -> Option<bool> {
        let is_stated = module.port_attributes(port).has(Flags::NOALIAS | Flags::BYVAL);
        (is_stated || is_closed(module, port)).then_some(is_stated)
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> bool {
        if let Port::Argument(argument) = port {
            if cx.get::<ArgumentAccess>(argument).is_empty()
                && known_callers(cx.program(), argument.function).is_some()
            {
                return true;
            }
            if cx.get::<Capturing>(argument).intersects(Captures::PROVENANCE) {
                cx.lower(&false, "escapes", None);
                return false;
            }
        }
        // A broker may run several calls at once.
        let is_direct =
            cx.program().call_graph().callers(port.function()).iter().all(|caller| caller.callback.is_none());
        let are_known = is_direct
            && for_each_source(cx, port, |cx, site, pointer| {
                let holds = match port {
                    Port::Return(function) => is_fresh(cx, function, pointer),
                    Port::Argument(_) => is_exclusive(cx, site, pointer),
                };
                cx.lower(&holds, "gets a pointer that may have copies", site);
                holds
            });
        are_known || cx.give_up("may get any pointer from its callers", None)
    }
}

impl Fact for NoAlias {
    const ABOUT: &'static str = "the pointer is the only way to its object";

    fn applies(module: &Module, port: Port) -> bool {
        module.port_type(port).is_pointer()
    }

    fn annotate(module: &Module, port: Port, _: &bool, plan: &mut Plan) {
        plan.flag_port(module, port, Flags::NOALIAS);
    }
}
