//! Whether an argument's object outlasts the function's use of it.
//!
//! LLVM acts on `dereferenceable` by running a load earlier than the program would, or where it would not at
//! all. That is harmless wherever the object still exists, and it adds no load where all later uses of the pointer
//! are stores. So after anything that may free memory, the pointer must either be stored through at most, or be
//! accessed before control can turn aside, which shows that the object is still there.
//!
//! A stated `dereferenceable` promises as much.

use super::ending::{may_end_objects, may_end_objects_at, may_end_objects_unwinding, stays};
use super::{
    Capturing, LoadedOnce, Need, Next, Pointers, Required, Root, Spares, Use, captures_at, for_each_use,
    is_pointer, receiver,
};
use crate::function::{NoFree, NoSync, NoUnwind, WillReturn, always_returns};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use smallvec::{SmallVec, smallvec};

/// What follows a point, up to the next use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ahead {
    /// An access that is sure to run, and so shows that the object is there.
    Proof,
    /// Any other use.
    Risk,
}

/// The instructions that use an argument, in order.
#[derive(Default)]
struct Uses {
    /// Those that may lead to a load.
    reads: SmallVec<[(InstId, Ahead); 16]>,
    /// The stores that show the object to be there. LLVM moves no store on the strength of `dereferenceable`.
    stores: SmallVec<[InstId; 16]>,
}

/// The object that an argument points into on entry exists wherever the function may use the argument.
pub struct Kept;

/// The uses of the argument, or `None` if it escapes.
fn uses(cx: &mut Cx<'_, Kept>, argument: Argument, live: &Live) -> Option<Uses> {
    let (module, mut uses, mut escapes) = (cx.program(), Uses::default(), false);
    let pointers = module.digest::<Pointers>(argument.function);
    for_each_use(module, argument.function, live, Value::Argument(argument.index), |site, pointer, used| {
        let is_own = pointers.trace(module, pointer).root() == Some(Root::Argument(argument.index));
        let (needs, captures) = match used {
            Use::Access(access, ModRef::WRITE) if access.is_simple() => {
                uses.stores.extend((is_own && access.size > 0).then_some(site.inst));
                return Next::Continue;
            }
            Use::Access(access, _) => (!access.volatile && access.size > 0, Captures::empty()),
            Use::Argument(call, index) => {
                let parameter = receiver(&call, index);
                if may_end_objects(cx, &call) {
                    match parameter {
                        Some(parameter) => cx.inherit(parameter, "is passed to", site),
                        None => drop(cx.give_up("is passed to a call that may free it", site)),
                    }
                }
                (Need::of_call(cx, &call, index).bytes > 0, captures_at(cx, &call, index))
            }
            Use::Stored(_) | Use::Escapes => (false, Captures::ESCAPED),
            Use::Called | Use::Compared(..) | Use::Returned | Use::Address => return Next::Continue,
        };
        uses.reads.push((site.inst, if needs && is_own { Ahead::Proof } else { Ahead::Risk }));
        // A load of the copy may be folded to the argument.
        if captures.intersects(Captures::PROVENANCE) {
            cx.give_up("escapes, and the function may free memory", site);
        }
        escapes = cx.is_worst();
        match captures.intersects(Captures::RETURNED) {
            _ if escapes => Next::Stop,
            true => Next::Follow,
            false => Next::Continue,
        }
    });
    uses.stores.sort_unstable();
    uses.reads.sort_unstable();
    uses.reads.dedup_by_key(|used| used.0);
    (!escapes).then_some(uses)
}

/// Whether an instruction is sure to pass control on.
fn goes_on(cx: &mut Cx<'_, Kept>, site: Site) -> bool {
    match (cx.program().call(site), cx.program()[site].op) {
        (Some(call), _) => always_returns(cx, &call),
        (_, Op::Store(access) | Op::Atomic(access)) => !access.volatile,
        (_, op) => op != Op::Unknown,
    }
}

/// Walks back from each use as far as the ones before it, and gives a place where the object may end too soon.
fn ends_early(cx: &mut Cx<'_, Kept>, function: FunctionId, live: &Live, uses: &Uses) -> Option<Site> {
    let Uses { reads: uses, stores } = uses;
    let body = &cx.program()[function].body;
    let mut pending: SmallVec<[_; 16]> =
        uses.iter().map(|&(inst, ahead)| (body[inst].block, inst.0, ahead)).collect();
    let mut left: SmallVec<[Option<Ahead>; 64]> = smallvec![None; body.blocks().len()];
    while let Some((block, end, mut ahead)) = pending.pop() {
        let earlier = uses[..uses.partition_point(|used| used.0.0 < end)].last().map(|used| used.0);
        let earlier = earlier.filter(|&inst| body[inst].block == block);
        for inst in (earlier.map_or(body.span(block).start, |inst| inst.0)..end).rev() {
            let site = function.at(InstId(inst));
            // A call that may not return may also turn aside after it has freed, which inlining would show.
            if ahead == Ahead::Proof && !goes_on(cx, site) {
                ahead = Ahead::Risk;
            }
            if ahead == Ahead::Risk && may_end_objects_at(cx, site) {
                return Some(site);
            }
            if matches!(body[site.inst].op, Op::Store(_)) && stores.binary_search(&site.inst).is_ok() {
                ahead = Ahead::Proof;
            }
        }
        for before in
            body.predecessors(block).filter(|&before| earlier.is_none() && stays(body, live, before, block))
        {
            let last = function.at(body.terminator(before));
            if may_end_objects_unwinding(cx, last, block) {
                return Some(last);
            }
            let is_sure = ahead == Ahead::Proof
                && body.cfg().rank(block) > body.cfg().rank(before)
                && body.successors(before).filter(|&next| stays(body, live, before, next)).count() == 1;
            let ahead = if is_sure { Ahead::Proof } else { Ahead::Risk };
            if left[before.index()] < Some(ahead) {
                left[before.index()] = Some(ahead);
                pending.push((before, last.inst.0 + 1, ahead));
            }
        }
    }
    None
}

impl Attribute for Kept {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "kept";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<Capturing>().alongside::<Required>();
        reads.alongside::<Spares>().alongside::<LoadedOnce>();
        reads.alongside::<NoFree>().alongside::<NoSync>().alongside::<WillReturn>().alongside::<NoUnwind>();
    }

    fn known(module: &Module, argument: Argument) -> Option<bool> {
        if !module[argument.function].is_exact() || !is_pointer(module, argument) {
            return Some(false);
        }
        (module.port_attributes(argument.into()).dereferenceable > 0).then_some(true)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        let function = argument.function;
        if cx.get::<NoFree>(function) && cx.get::<NoSync>(function) {
            return true;
        }
        if cx.get::<Capturing>(argument).intersects(Captures::PROVENANCE) {
            cx.lower(&false, "escapes, and the function may free memory", None);
            return false;
        }
        if !cx.get::<LoadedOnce>(argument) {
            cx.lower(&false, "may be loaded from again, and the function may free memory", None);
            return false;
        }
        let live = cx.peek::<Liveness>(function);
        let Some(uses) = uses(cx, argument, &live) else { return false };
        ends_early(cx, function, &live, &uses)
            .is_none_or(|site| cx.give_up("is used after this, which may free it", site))
    }
}

impl Fact for Kept {
    const ABOUT: &'static str = "the argument's object is not freed while the function may still use it";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }
}
