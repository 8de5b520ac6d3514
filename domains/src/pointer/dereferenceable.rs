//! `dereferenceable`: this many bytes can be loaded without a fault.
//!
//! LLVM takes the attribute to hold for as long as the pointer is in scope, and moves loads on the strength
//! of it. So it is not enough that the bytes are there on entry. They must stay: because they are a caller's
//! stack or a global, because a caller has the same promise, or because the function [keeps](Kept) them.
//! A result outlives the call, so only a global or another result can vouch for it.
//!
//! The attribute implies `noundef`, and `nonnull` unless null is valid, so those must hold as well.

use super::kept::may_end_objects_at;
use super::{Kept, Pointers, Required, Root, Steps, any_evidence};
use crate::function::{NoFree, NoSync};
use crate::ports::{NoUndef, for_each_source, is_closed};
use crate::values::Liveness;
use optimist_framework::lattice::Falling;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use smallvec::SmallVec;

/// In a function that may free memory, an access counts only this many instructions before a call.
const NEARBY: usize = 64;

/// How many bytes can be loaded through an argument or a result.
pub struct Dereferenceable;

fn stated(module: &Module, port: Port) -> u64 {
    let attributes = module.port_attributes(port);
    let if_nonnull = if attributes.has(Flags::NONNULL) && attributes.has(Flags::NOUNDEF) {
        attributes.dereferenceable_or_null
    } else {
        0
    };
    let pointee =
        if attributes.has(Flags::BYVAL | Flags::BYREF | Flags::SRET) { attributes.pointee_size } else { 0 };
    attributes.dereferenceable.max(if_nonnull).max(pointee)
}

/// The bytes behind a pointer that flows into `port`.
fn bytes(cx: &mut Cx<'_, Dereferenceable>, port: Port, function: FunctionId, pointer: Value) -> u64 {
    let (module, pointers) = (cx.program(), cx.program().digest::<Pointers>(function));
    let (body, trace) = (&module[function].body, pointers.trace(module, pointer));
    let Some(offset) =
        trace.offset.exact().filter(|_| trace.steps.contains(Steps::FORWARD | Steps::SAME_SPACE))
    else {
        return 0;
    };
    let may_be_poison =
        !trace.steps.contains(Steps::NO_SELECT) || module.port_attributes(port).align > Align::ONE;
    if may_be_poison && !cx.get::<NoUndef>(port) {
        return 0;
    }
    let is_null_lost = |allows_null: bool| allows_null && module[port.function()].excludes_null(0);
    // A coroutine's frame may be destroyed during a call, and its arguments may be gone when it is resumed.
    let is_unsure =
        module[function].has(Flags::PRESPLITCOROUTINE) || is_null_lost(!module[function].excludes_null(0));
    let of_root = |&root: &Root| match (root, port) {
        _ if is_unsure => 0,
        (Root::Global(id), _) if module[id].linkage != Linkage::Optional && !module[id].is_thread_local => {
            module[id].size
        }
        (Root::Argument(index), Port::Argument(_)) => {
            cx.get::<Dereferenceable>(function.argument(index as usize).into()).0
        }
        (Root::Stack(inst), Port::Argument(_)) => match body[inst].op {
            Op::Alloca { size, .. } if size != Access::UNKNOWN_SIZE => size.into(),
            _ => 0,
        },
        (Root::Inst(inst), _) => match module.call(function.at(inst)) {
            Some(call) if is_null_lost(call.allows_null()) => 0,
            Some(call) => {
                let found =
                    call.callee().map_or(0, |callee| cx.get::<Dereferenceable>(Port::Return(callee)).0);
                found.max(call.result()[0].dereferenceable)
            }
            None if matches!(body[inst].op, Op::Load(_)) => body.load_promises(inst).dereferenceable,
            None => 0,
        },
        _ => 0,
    };
    match pointers.roots(&trace).iter().map(of_root).min().unwrap_or(0) {
        u64::MAX => u64::MAX,
        bytes => bytes.saturating_sub(offset as u64),
    }
}

/// The bytes behind a pointer that were accessed before `site`, with nothing freed since.
fn bytes_accessed(cx: &mut Cx<'_, Dereferenceable>, site: Site, pointer: Value) -> u64 {
    let (module, function, mut bytes) = (cx.program(), site.function, 0);
    let (body, keeps_all) =
        (&module[function].body, cx.get::<NoFree>(function) && cx.get::<NoSync>(function));
    let previous = |&inst: &InstId| {
        let (block, mut predecessors) = (body[inst].block, body.predecessors(body[inst].block));
        match inst.0 == body.span(block).start {
            true => predecessors.next().filter(|_| predecessors.len() == 0).map(|only| body.terminator(only)),
            false => Some(InstId(inst.0 - 1)),
        }
    };
    let before =
        std::iter::successors(Some(site.inst), previous).skip(1).take(if keeps_all { 0 } else { NEARBY });
    let recent: SmallVec<[InstId; NEARBY]> =
        before.take_while(|&inst| !may_end_objects_at(cx, function.at(inst))).collect();
    let is_recent = |inst: InstId| keeps_all || recent.contains(&inst);
    any_evidence(module, site, pointer, |inst, need| {
        bytes = bytes.max(if is_recent(inst) { need.bytes } else { 0 });
        false
    });
    bytes
}

impl Attribute for Dereferenceable {
    type Program = Module;
    type Key = Port;
    type State = Falling;
    const NAME: &'static str = "dereferenceable";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads
            .add::<Liveness>()
            .add::<Required>()
            .add::<Kept>()
            .add::<NoFree>()
            .add::<NoSync>()
            .alongside::<NoUndef>();
    }

    fn known(module: &Module, port: Port) -> Option<Falling> {
        is_closed(module, port).then(|| Falling(stated(module, port)))
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Falling {
        let (module, function) = (cx.program(), port.function());
        let mut least = stated(module, port);
        let is_kept = matches!(port, Port::Argument(argument) if cx.get::<Kept>(argument));
        if let (Port::Argument(argument), true) = (port, is_kept) {
            least = least.max(cx.get::<Required>(function).get(argument.index as usize).bytes);
        }
        // A broker may call back after the caller's frame is gone.
        let is_direct = module.call_graph().callers(function).iter().all(|caller| caller.callback.is_none());
        let are_known = is_direct
            && for_each_source(cx, port, |cx, site, pointer| {
                let mut bytes = bytes(cx, port, site.function, pointer);
                if is_kept && module[site.function].excludes_null(0) && bytes != u64::MAX {
                    bytes = bytes.max(bytes_accessed(cx, site, pointer));
                }
                cx.lower(&Falling(bytes.max(least)), "gets a pointer to no more", site);
                bytes > least
            });
        if !are_known {
            cx.lower(&Falling(least), "may get any pointer from its callers", None);
        }
        Falling::best()
    }
}

impl Fact for Dereferenceable {
    const ABOUT: &'static str = "how many bytes can be loaded through the pointer";
    const ALIASES: &'static [&'static str] = &["dereferenceable_or_null"];

    fn applies(module: &Module, port: Port) -> bool {
        module.port_type(port).is_pointer()
    }

    fn show(_: &dyn Names, _: Port, bytes: &Falling) -> serde_json::Value {
        (!bytes.is_best()).then_some(bytes.0).into()
    }

    fn annotate(module: &Module, port: Port, bytes: &Falling, plan: &mut Plan) {
        if bytes.0 > module.port_attributes(port).dereferenceable && !bytes.is_best() {
            plan.annotate(Target::Port(port), Annotation::Dereferenceable(bytes.0));
        }
    }
}
