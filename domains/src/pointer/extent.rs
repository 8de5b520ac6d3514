//! How far an argument's object reaches past the pointer, whether or not it still exists.
//!
//! An object never shrinks (LangRef, "Allocated Objects"), and a pointer only ever gives access to one. So
//! an access shows the extent for good, whatever is freed afterwards. Once something else shows that the
//! object exists, all of those bytes do.

use super::{Pointers, Required, Steps, any_evidence, receiver};
use crate::ports::{for_each_source, is_closed};
use crate::values::Liveness;
use optimist_framework::lattice::Falling;
use optimist_framework::{Attribute, Cx, Facts, Flow, Lattice};
use optimist_ir::*;

/// A pointer's first uses are searched for calls that access it, up to this many.
const USES: usize = 16;

/// How many bytes from an argument on lie in its object.
pub struct Extent;

/// The most bytes behind `pointer` that were accessed on every way to `site`, here or in a callee.
fn accessed<'m>(facts: &mut impl Facts<'m, Module>, site: Site, pointer: Value) -> u64 {
    let (module, body, mut bytes) = (facts.program(), &facts.program()[site.function].body, 0);
    any_evidence(module, site, pointer, |_, need| {
        bytes = bytes.max(need.bytes);
        false
    });
    for call in body.users(pointer).iter().take(USES).filter_map(|&user| module.call(site.function.at(user)))
    {
        let index = call.arguments().iter().position(|&argument| argument == pointer);
        if let Some(parameter) = index.and_then(|index| receiver(&call, index))
            && body.dominates(call.site.inst, site.inst)
        {
            bytes = bytes.max(facts.get::<Required>(parameter.function).get(parameter.index as usize).bytes);
        }
    }
    bytes
}

/// The extent of an operand of the instruction at `site`. The caller must read [`Extent`] and [`Required`].
pub(super) fn extent_at<'m>(facts: &mut impl Facts<'m, Module>, site: Site, pointer: Value) -> u64 {
    let module = facts.program();
    let trace = module.digest::<Pointers>(site.function).trace(module, pointer);
    let inherited = match trace.in_argument().filter(|_| trace.steps.contains(Steps::FORWARD)) {
        Some((index, offset)) => {
            let (root, known) =
                (Value::Argument(index as u32), facts.get::<Extent>(site.function.argument(index)).0);
            if known == u64::MAX {
                return known;
            }
            known
                .max(if root == pointer { 0 } else { accessed(facts, site, root) })
                .saturating_sub(offset as u64)
        }
        None => 0,
    };
    inherited.max(accessed(facts, site, pointer))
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
        let least = cx.get::<Required>(argument.function).get(argument.index as usize).bytes;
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
