//! How far an argument's object reaches past the pointer, whether or not it still exists.
//!
//! An object never shrinks (LangRef, "Allocated Objects"), and a pointer only ever gives access to one. So
//! an access shows the extent for good, whatever is freed afterwards. Once something else shows that the
//! object exists, all of those bytes do.

use super::{Pointers, Required, needed_before};
use crate::ports::{for_each_source, is_closed};
use crate::values::Liveness;
use optimist_framework::lattice::Falling;
use optimist_framework::{Attribute, Cx, Facts, Flow, Lattice};
use optimist_ir::*;

/// How many bytes from an argument on lie in its object.
pub struct Extent;

/// The extent of an operand of the instruction at `site`. The caller must read [`Extent`] and [`Required`].
pub(super) fn extent_at<'m>(facts: &mut impl Facts<'m, Module>, site: Site, pointer: Value) -> u64 {
    let (module, body) = (facts.program(), &facts.program()[site.function].body);
    let trace = module.digest::<Pointers>(site.function).trace(module, pointer);
    let base = match (trace.in_argument(), pointer.inst()) {
        (Some((index, offset)), _) => Some((Value::Argument(index as u32), offset)),
        (_, Some(inst)) if body[inst].op == Op::Gep => {
            body.gep(inst).constant_offset().map(|offset| (body.operands(inst)[0], offset))
        }
        _ => None,
    };
    let mut bytes = needed_before(facts, site, pointer).bytes;
    if let Some((base, offset @ 0..)) = base {
        let mut whole = if base == pointer { 0 } else { needed_before(facts, site, base).bytes };
        if let Value::Argument(index) = base {
            whole = whole.max(facts.get::<Extent>(site.function.argument(index as usize)).0);
        }
        bytes = bytes.max(if whole == u64::MAX { whole } else { whole.saturating_sub(offset as u64) });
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
        let are_known = for_each_source(cx, argument.into(), |cx, site, pointer| {
            let bytes = extent_at(cx, site, pointer);
            cx.lower(&Falling(bytes.max(least)), "gets a pointer into an object that may end there", site);
            bytes > least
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
