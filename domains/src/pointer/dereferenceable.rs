//! `dereferenceable`: this many bytes can be loaded without a fault.
//!
//! LLVM takes the attribute to hold for as long as the pointer is in scope, and moves loads on the strength
//! of it. So it is not enough that the bytes are there on entry. They must stay: because they are a caller's
//! stack or a global, because a caller has the same promise, or because the function [keeps](Kept) them.
//! While any byte of an object stays, so does its whole [`Extent`]. A result outlives the call, so only a
//! global, another result, or an argument that is [off the heap](OffHeap) can vouch for it.
//!
//! The attribute implies `noundef`, and `nonnull` unless null is valid, so those must hold as well.

use super::ending::{may_end_objects_at, may_end_objects_unwinding};
use super::extent::size_of_root;
use super::{Extent, Kept, OffHeap, Pointers, Required, Root, Spares, Steps, any_evidence};
use crate::function::{NoFree, NoSync};
use crate::ports::{NoUndef, for_each_source, is_closed, stated_at};
use crate::values::Liveness;
use optimist_framework::lattice::Falling;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use smallvec::SmallVec;

/// In a function that may free memory, an access counts only if at most this many instructions lie on the ways
/// from it to a call.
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
    if !trace.steps.contains(Steps::NO_SELECT) && !cx.get::<NoUndef>(port) {
        return 0;
    }
    let is_null_lost = |allows_null: bool| allows_null && module[port.function()].excludes_null(0);
    // A coroutine's frame may be destroyed during a call, and its arguments may be gone when it is resumed.
    let is_unsure =
        module[function].has(Flags::PRESPLITCOROUTINE) || is_null_lost(!module[function].excludes_null(0));
    let of_root = |&root: &Root| match (root, port) {
        _ if is_unsure => 0,
        (Root::Global(_), _) | (Root::Stack(_), Port::Argument(_)) => size_of_root(module, function, root),
        (Root::Argument(index), _) => {
            let argument = function.argument(index as usize);
            let lasts = matches!(port, Port::Argument(_)) || cx.get::<OffHeap>(argument);
            if lasts { cx.get::<Dereferenceable>(argument.into()).0 } else { 0 }
        }
        (Root::Inst(inst), _) => match module.call(function.at(inst)) {
            Some(call) if is_null_lost(call.allows_null()) => 0,
            Some(call) => {
                // A result may be an argument, and a stack object ends when this function does.
                let is_on_stack = |&argument: &Value| {
                    pointers
                        .roots(&pointers.trace(module, argument))
                        .iter()
                        .any(|root| matches!(root, Root::Stack(_)))
                };
                let may_dangle = matches!(port, Port::Return(_)) && call.arguments().iter().any(is_on_stack);
                let is_sure =
                    !may_dangle && (call.result()[0].align == Align::ONE || cx.get::<NoUndef>(port));
                let callee = call.callee().filter(|_| is_sure);
                let found = callee.map_or(0, |callee| cx.get::<Dereferenceable>(Port::Return(callee)).0);
                let found =
                    call.function.map_or(0, |callee| callee.signature.result().dereferenceable).max(found);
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

/// Whether a pointer was accessed before `site`, with no object ended since.
fn was_just_accessed(cx: &mut Cx<'_, Dereferenceable>, site: Site, pointer: Value) -> bool {
    let (module, function, body) = (cx.program(), site.function, &cx.program()[site.function].body);
    if cx.get::<NoFree>(function) && cx.get::<NoSync>(function) {
        return any_evidence(module, site, pointer, |_, need| need.bytes > 0);
    }
    let is_inside = |gep: InstId| {
        body[gep].op == Op::Gep
            && body.operands(gep)[0] == pointer
            && body[gep].flags.contains(InstFlags::INBOUNDS)
            && body.gep(gep).constant_offset() >= Some(0)
    };
    let is_access = |inst: InstId| {
        body[inst].op.access().is_some_and(|(access, place)| {
            let address = body.operands(inst)[place];
            access.size > 0 && (address == pointer || address.inst().is_some_and(is_inside))
        })
    };
    // Each way back from the site must meet an access before it meets the pointer's definition.
    let (mut pending, mut seen) =
        (SmallVec::<[InstId; 8]>::from_slice(&[site.inst]), SmallVec::<[BlockId; 8]>::new());
    for _ in 0..NEARBY {
        let Some(inst) = pending.pop() else { return true };
        let block = body[inst].block;
        let mut step = |cx: &mut Cx<'_, Dereferenceable>, before: InstId| {
            pending.extend((!is_access(before)).then_some(before));
            Value::Inst(before) != pointer && !may_end_objects_at(cx, function.at(before))
        };
        let is_safe = if inst.0 > body.span(block).start {
            step(cx, InstId(inst.0 - 1))
        } else {
            block != BlockId::ENTRY
                && body.predecessors(block).all(|before| {
                    let (last, is_new) = (body.terminator(before), !seen.contains(&before));
                    seen.extend(is_new.then_some(before));
                    !may_end_objects_unwinding(cx, function.at(last), block) && (!is_new || step(cx, last))
                })
        };
        if !is_safe {
            return false;
        }
    }
    false
}

/// Whether an argument's object exists wherever the function may use it.
fn is_kept(cx: &mut Cx<'_, Dereferenceable>, argument: Argument) -> bool {
    cx.get::<Kept>(argument) || cx.get::<OffHeap>(argument)
}

/// What is true of all the pointers that flow into a port.
struct Sources {
    /// The fewest bytes that any has, and where that one is.
    bytes: u64,
    site: Option<Site>,
    /// Whether each is a stack object or a global.
    are_sized: bool,
}

/// Looks at the sources of a port, if all are known, until one has no more than `least` bytes. An access just
/// before a call counts for one byte of `unproven`, an argument of which nothing else shows any.
fn sources(
    cx: &mut Cx<'_, Dereferenceable>,
    port: Port,
    unproven: Option<Argument>,
    least: u64,
) -> Option<Sources> {
    let (module, mut all) = (cx.program(), Sources { bytes: u64::MAX, site: None, are_sized: true });
    // A broker may call back after the caller's frame is gone.
    let is_direct =
        module.call_graph().callers(port.function()).iter().all(|caller| caller.callback.is_none());
    let are_known = is_direct
        && for_each_source(cx, port, |cx, site, pointer| {
            let align = module.port_attributes(port).align.max(stated_at(module, port, site).align);
            let is_defined = align == Align::ONE || cx.get::<NoUndef>(port);
            let mut bytes = if is_defined { bytes(cx, port, site.function, pointer) } else { 0 };
            all.are_sized = all.are_sized && bytes > 0 && {
                let root = module.digest::<Pointers>(site.function).trace(module, pointer).root();
                matches!(root, Some(Root::Stack(_) | Root::Global(_)))
            };
            if let Some(argument) = unproven.filter(|_| bytes == 0 && is_defined) {
                let was_accessed = is_kept(cx, argument)
                    && module[site.function].excludes_null(0)
                    && was_just_accessed(cx, site, pointer);
                bytes = was_accessed.into();
            }
            if bytes < all.bytes {
                (all.bytes, all.site) = (bytes, Some(site));
            }
            all.bytes > least
        });
    are_known.then_some(all)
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
            .alongside::<OffHeap>()
            .add::<Spares>()
            .alongside::<Extent>()
            .add::<NoFree>()
            .add::<NoSync>()
            .alongside::<NoUndef>();
    }

    fn known(module: &Module, port: Port) -> Option<Falling> {
        is_closed(module, port).then(|| Falling(stated(module, port)))
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Falling {
        let (module, function) = (cx.program(), port.function());
        let stated = stated(module, port);
        let (argument, required) = match port {
            Port::Argument(argument) => {
                (Some(argument), cx.peek::<Required>(function).get(argument.index as usize).bytes)
            }
            Port::Return(_) => (None, 0),
        };
        // What a front end states is the size of a type, which accesses seldom go beyond.
        let (argument, least) = if stated > 0 { (None, stated.max(required)) } else { (argument, 0) };
        let sources = sources(cx, port, argument.filter(|_| required == 0), least);
        let mut bytes = sources.as_ref().map_or(least, |sources| sources.bytes.max(least));
        if let Some(argument) = argument.filter(|_| bytes != u64::MAX)
            && (bytes > 0 || required > 0 && is_kept(cx, argument))
        {
            // The size of a stack object or a global is all there is to know.
            let is_open = sources.as_ref().is_some_and(|sources| !sources.are_sized);
            bytes = bytes.max(if is_open { cx.get::<Extent>(argument).0 } else { required });
        }
        match sources {
            Some(Sources { site, .. }) => cx.lower(&Falling(bytes), "gets a pointer to no more", site),
            None => cx.lower(&Falling(bytes), "may get any pointer from its callers", None),
        };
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
        let attributes = module.port_attributes(port);
        // With `writable`, the bytes would also be claimed to take stores, and LLVM would add some.
        let bytes = if attributes.has(Flags::WRITABLE) { stated(module, port) } else { bytes.0 };
        if bytes > attributes.dereferenceable && bytes != u64::MAX {
            plan.annotate(Target::Port(port), Annotation::Dereferenceable(bytes));
        }
    }
}
