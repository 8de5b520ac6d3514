//! `captures`: what of a pointer argument may outlive the call.
//!
//! Each live use of the pointer, or of one computed from it, is charged with what it reveals or hands on.
//! A volatile access reveals the address. A comparison with null reveals only nullness, unless an offset
//! was added first. A store to a stack slot captures nothing if [no load of the copy does](super::Held).

use super::held::{self, local_copy};
use super::{Next, Use, for_each_use, is_pointer, receiver};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;

/// What a function may capture of an argument; LLVM's `AANoCapture`.
pub struct Capturing;

/// What a call may capture of one argument. The caller must read [`Capturing`].
#[inline]
pub fn captures_at<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>, index: usize) -> Captures {
    let mut captures = call.parameter_captures(index);
    if call.is_volatile() {
        return Captures::ADDRESS;
    }
    if !captures.is_empty() {
        // A call that only reads and always returns has no way out but its result.
        if !call.memory().anywhere().contains(ModRef::WRITE)
            && call.has(Flags::NOUNWIND)
            && call.has(Flags::WILLRETURN)
        {
            captures &= match facts.program()[call.site].ty {
                Type::Void => Captures::empty(),
                _ if call.intrinsic() == Some(Intrinsic::Wrap) => Captures::RETURNED,
                _ => Captures::all(),
            };
        }
        captures &=
            receiver(call, index).map_or(Captures::all(), |parameter| facts.get::<Capturing>(parameter));
    }
    // A result that gives no right to access is no copy of the pointer, so what it reveals is charged here.
    let returned = Captures::from_bits_retain(captures.bits() << 4);
    match facts.program()[call.site].ty {
        Type::Void => captures & Captures::ESCAPED,
        ty if ty.may_hold_pointer() && returned.intersects(Captures::PROVENANCE) => captures,
        _ => captures & Captures::ESCAPED | returned,
    }
}

/// Calls `each` with what every use of `root` captures, until it returns false.
/// The caller must read [`Capturing`].
pub fn captures_of<'m, F: Facts<'m, Module>>(
    facts: &mut F,
    function: FunctionId,
    live: &Live,
    root: Value,
    mut each: impl FnMut(&mut F, Captures, &'static str, Site) -> bool,
) {
    let module = facts.program();
    for_each_use(module, function, live, root, |site, pointer, used| {
        let (captures, reason) = match used {
            Use::Access(access, _) if access.volatile => (Captures::ADDRESS, "is accessed as volatile"),
            Use::Access(..) | Use::Called => return Next::Continue,
            Use::Argument(call, index) => (captures_at(facts, &call, index), "is passed to a call"),
            Use::Compared(Predicate::Eq | Predicate::Ne, Value::Null(_)) if pointer == root => {
                (Captures::ADDRESS_IS_NULL, "is compared with null")
            }
            Use::Compared(..) | Use::Address => (Captures::ADDRESS, "has its address looked at"),
            Use::Returned => (Captures::RETURNED, "is returned"),
            Use::Stored(_) => (Captures::ESCAPED, "is stored"),
            Use::Escapes => (Captures::ESCAPED, "escapes"),
        };
        let comes_back = matches!(used, Use::Argument(..)) && captures.intersects(Captures::RETURNED);
        let mut captures =
            if matches!(used, Use::Argument(..)) { captures & Captures::ESCAPED } else { captures };
        // The nullness of another pointer tells of this one's address.
        if pointer != root && captures.intersects(Captures::ADDRESS) {
            captures |= Captures::ADDRESS;
        }
        match each(facts, captures, reason, site) {
            false => Next::Stop,
            true if comes_back => Next::Follow,
            true => Next::Continue,
        }
    });
}

impl Attribute for Capturing {
    type Program = Module;
    type Key = Argument;
    type State = Captures;
    const NAME: &'static str = "captures";

    fn reads(reads: &mut Reads<'_>) {
        held::add_reads(reads.add::<Liveness>());
    }

    fn known(module: &Module, argument: Argument) -> Option<Captures> {
        let stated = module.port_attributes(argument.into()).captures;
        (stated.is_empty() || !module[argument.function].is_exact() || !is_pointer(module, argument))
            .then_some(stated)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Captures {
        let (live, stated) =
            (cx.peek::<Liveness>(argument.function), cx.program().port_attributes(argument.into()).captures);
        cx.acquit();
        captures_of(
            cx,
            argument.function,
            &live,
            Value::Argument(argument.index),
            |cx, captures, reason, site| {
                if local_copy(cx, &live, site).is_some() {
                    return true;
                }
                // What leaves in another way may also come back in the result.
                let captures = captures | Captures::from_bits_retain(captures.bits() >> 4);
                cx.lower(&(captures & stated), reason, site);
                !cx.is_worst()
            },
        );
        Captures::best()
    }
}

impl Fact for Capturing {
    const ABOUT: &'static str = "what of a pointer argument may outlive the call";
    const ALIASES: &'static [&'static str] = &["nocapture"];

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, captures: &Captures) -> serde_json::Value {
        captures.to_string().into()
    }

    fn annotate(module: &Module, argument: Argument, captures: &Captures, plan: &mut Plan) {
        if *captures != module.port_attributes(argument.into()).captures {
            plan.annotate(Target::Port(argument.into()), Annotation::Captures(*captures));
        }
    }
}
