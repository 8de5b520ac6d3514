//! Whether an argument's object outlasts the function's use of it.
//!
//! LLVM acts on `dereferenceable` by running a load earlier than the program would, or where it would not at
//! all. That is harmless wherever the object still exists, and there is no such load after the pointer's last
//! use. So after anything that may free memory, the pointer must either go unused, or be accessed before
//! control can turn aside, which shows that the object is still there.
//!
//! A stack object or a global lasts anyway, and a stated `dereferenceable` promises as much.

use super::ending::{may_end_objects, may_end_objects_at, may_end_objects_unwinding};
use super::{
    Capturing, LoadedOnce, Need, Next, OffHeap, Pointers, Required, Root, Spares, Use, captures_at,
    for_each_use, is_pointer, receiver,
};
use crate::function::{NoFree, NoSync, NoUnwind, WillReturn, always_returns};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What is known of the object at one point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Present,
    /// It may have been freed, but all that follows so far is sure to run.
    InDoubt,
    Lost,
}

/// The object that an argument points into on entry exists wherever the function may use the argument.
pub struct Kept;

/// The instructions that use the argument, each with whether it needs the object. `None` if it escapes.
fn uses(cx: &mut Cx<'_, Kept>, argument: Argument, live: &Live) -> Option<FxHashMap<InstId, bool>> {
    let (module, mut uses, mut escapes) = (cx.program(), FxHashMap::default(), false);
    let pointers = module.digest::<Pointers>(argument.function);
    for_each_use(module, argument.function, live, Value::Argument(argument.index), |site, pointer, used| {
        let is_own = pointers.trace(module, pointer).root() == Some(Root::Argument(argument.index));
        let (needs, captures) = match used {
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
        *uses.entry(site.inst).or_default() |= needs && is_own;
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
    (!escapes).then_some(uses)
}

impl Attribute for Kept {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "kept";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<OffHeap>().alongside::<Capturing>().alongside::<Required>();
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
        let (module, function) = (cx.program(), argument.function);
        if cx.get::<NoFree>(function) && cx.get::<NoSync>(function) || cx.get::<OffHeap>(argument) {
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
        let (body, live) = (&module[function].body, cx.get::<Liveness>(function));
        let Some(uses) = uses(cx, argument, &live) else { return false };
        let (mut entered, mut pending) =
            (vec![None; body.blocks().len()], vec![(BlockId::ENTRY, Object::Present)]);
        while let Some((block, mut object)) = pending.pop() {
            for site in body.block(block).filter(|&inst| live.contains(inst)).map(|inst| function.at(inst)) {
                let op = module[site].op;
                match (
                    object,
                    (op.is_call() || op.access().is_some()).then(|| uses.get(&site.inst)).flatten(),
                ) {
                    (Object::Present, _) | (_, None) => {}
                    (Object::InDoubt, Some(true)) => object = Object::Present,
                    _ => return cx.give_up("is used where it may have been freed", site),
                }
                if object == Object::InDoubt
                    && module.call(site).is_some_and(|call| !always_returns(cx, &call))
                {
                    object = Object::Lost;
                } else if object == Object::Present && may_end_objects_at(cx, site) {
                    object = Object::InDoubt;
                }
            }
            // A dead edge of a `switch` or an `invoke` stays, and LLVM may move a load up along it.
            let last = body.terminator(block);
            let keeps_edges = live.contains(last) && matches!(body[last].op, Op::Switch | Op::Invoke);
            let ways: SmallVec<[BlockId; 2]> =
                body.successors(block).filter(|&next| keeps_edges || live.has_edge(block, next)).collect();
            for &next in &ways {
                let is_sure = ways.len() == 1 && body.cfg().rank(next) > body.cfg().rank(block);
                let is_lost = match object {
                    Object::Present => may_end_objects_unwinding(cx, function.at(last), next),
                    _ => !is_sure,
                };
                let object = if is_lost { Object::Lost } else { object };
                if entered[next.index()] < Some(object) {
                    entered[next.index()] = Some(object);
                    pending.push((next, object));
                }
            }
        }
        true
    }
}

impl Fact for Kept {
    const ABOUT: &'static str = "the argument's object is not freed while the function may still use it";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }
}
