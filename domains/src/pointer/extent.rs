//! How far an argument's object reaches past the pointer, whether or not it still exists.
//!
//! An object never shrinks (LangRef, "Allocated Objects"), and a pointer only ever gives access to one. So
//! an access shows the extent for good, whatever is freed afterwards. Once something else shows that the
//! object exists, all of those bytes do.

use super::{Need, Pointers, Required, Root, Steps, any_earlier_call, any_evidence};
use crate::ports::{for_each_source, is_closed};
use crate::values::Liveness;
use optimist_framework::lattice::Falling;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;

/// How many bytes from an argument on lie in its object.
pub struct Extent;

/// The size of a stack slot or a global that is sure to exist, and otherwise 0.
#[inline]
pub(super) fn size_of_root(module: &Module, function: FunctionId, root: Root) -> u64 {
    match root {
        Root::Global(id) if module[id].linkage != Linkage::Optional && !module[id].is_thread_local => {
            module[id].size
        }
        Root::Stack(inst) => match module[function].body[inst].op {
            Op::Alloca { size, .. } if size != Access::UNKNOWN_SIZE => size.into(),
            _ => 0,
        },
        _ => 0,
    }
}

/// The extent of an operand of the instruction at `site`. The search ends once it has found `enough`.
fn extent_at(cx: &mut Cx<'_, Extent>, site: Site, pointer: Value, enough: u64) -> u64 {
    let (module, body) = (cx.program(), &cx.program()[site.function].body);
    let trace = module.digest::<Pointers>(site.function).trace(module, pointer);
    let offset = trace.offset.exact().filter(|_| trace.steps.contains(Steps::FORWARD | Steps::SAME_SPACE));
    let (mut bytes, mut base) = (0, None);
    match (trace.root(), offset.map(i64::unsigned_abs)) {
        (Some(Root::Argument(index)), Some(offset)) => {
            bytes = match cx.get::<Extent>(site.function.argument(index as usize)).0 {
                u64::MAX => return u64::MAX,
                whole => whole.saturating_sub(offset),
            };
            base = Some((Value::Argument(index), offset)).filter(|base| base.0 != pointer);
        }
        (Some(root @ (Root::Stack(_) | Root::Global(_))), Some(offset)) => {
            return size_of_root(module, site.function, root).saturating_sub(offset);
        }
        // Through a phi, the root might be that of an earlier turn of a loop.
        (Some(Root::Inst(root)), Some(offset)) => {
            let is_one_step =
                |inst: InstId| body[inst].op == Op::Gep && body.operands(inst)[0] == Value::Inst(root);
            base = pointer.inst().is_some_and(is_one_step).then_some((Value::Inst(root), offset));
        }
        _ => {}
    }
    for (pointer, offset) in base.into_iter().chain([(pointer, 0)]) {
        let mut suffices = |need: Need| {
            bytes = bytes.max(need.bytes.saturating_sub(offset));
            bytes >= enough
        };
        if suffices(Need::worst())
            || any_evidence(module, site, pointer, |_, need| suffices(need))
            || any_earlier_call(cx, site, pointer, suffices)
        {
            break;
        }
    }
    bytes
}

impl Attribute for Extent {
    type Program = Module;
    type Key = Argument;
    type State = Falling;
    const NAME: &'static str = "extent";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Required>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Falling> {
        let stated = module.port_attributes(argument.into()).dereferenceable;
        (stated > 0 || is_closed(module, argument.into())).then_some(Falling(stated))
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Falling {
        let least = cx.peek::<Required>(argument.function).get(argument.index as usize).bytes;
        let mut most = u64::MAX;
        let are_known = for_each_source(cx, argument.into(), |cx, site, pointer| {
            most = most.min(extent_at(cx, site, pointer, most));
            cx.lower(&Falling(most.max(least)), "gets a pointer into an object that may end there", site);
            most > least
        });
        if !are_known {
            cx.lower(&Falling(least), "may get any pointer from its callers", None);
        }
        Falling::best()
    }
}

impl Fact for Extent {
    const ABOUT: &'static str = "how many bytes from the argument on lie in its object, if that still exists";

    fn applies(module: &Module, argument: Argument) -> bool {
        super::is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, bytes: &Falling) -> serde_json::Value {
        (!bytes.is_best()).then_some(bytes.0).into()
    }
}
