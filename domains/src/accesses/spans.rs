//! All accesses through a pointer, by offset; LLVM's `AAPointerInfo`.
//!
//! The best state is "none". The worst means that the address goes where it is not followed, or that there
//! are too many accesses to list. Volatile and atomic accesses count as such.
//!
//! Each attribute comes in two forms. Without `READS`, reads are not told apart: an argument lists none, and an
//! object has one of anywhere. That is far cheaper, and all that forwarding needs.

use crate::pointer::{ArgumentAccess, Capturing, Next, Pointers, Root, Use, for_each_use_among, receiver};
use crate::values::Liveness;
use optimist_framework::graph::Lists;
use optimist_framework::lattice::BoundedSet;
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;
use smallvec::SmallVec;

/// What is done to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// They may be read.
    Read,
    /// This instruction may write them: a store, or a call whose callee's body is not followed.
    Write(Site),
    /// This call hands the address to a body that writes through it. Those writes are listed too.
    Handed(Site),
}

/// One access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The offset and the length, if the access always has just those.
    pub bytes: Option<(i64, u32)>,
    /// What is done.
    pub effect: Effect,
}

impl Span {
    /// Whether it may touch any of `size` bytes at `offset`.
    pub fn overlaps(&self, offset: i64, size: u32) -> bool {
        self.bytes.is_none_or(|(start, length)| {
            start < offset + i64::from(size) && offset < start + i64::from(length)
        })
    }
}

/// The accesses through a pointer, in any order and by any thread.
pub type Accesses = BoundedSet<Span, 48>;

/// Lowers the running state by all that `users` and what follows from them do with `pointer`.
fn collect<A, const READS: bool>(
    cx: &mut Cx<'_, A>,
    function: FunctionId,
    pointer: Value,
    root: Root,
    users: &[InstId],
) where
    A: Attribute<Program = Module, State = Accesses>,
{
    let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
    let (pointers, mut spans) = (module.digest::<Pointers>(function), SmallVec::<[Span; 32]>::new());
    let is_object = !matches!(root, Root::Argument(_));
    spans.extend((!READS && is_object).then_some(Span { bytes: None, effect: Effect::Read }));
    cx.acquit();
    for_each_use_among(module, function, &live, pointer, users, |site, pointer, used| {
        if !READS && matches!(used, Use::Access(access, ModRef::READ) if access.is_simple()) {
            return Next::Continue;
        }
        let trace = pointers.trace(module, pointer);
        let offset = trace.offset.exact().filter(|_| trace.root() == Some(root));
        let is_followed = match used {
            Use::Access(access, kind) if access.is_simple() => {
                let effect = if kind == ModRef::READ { Effect::Read } else { Effect::Write(site) };
                spans.push(Span { bytes: offset.zip(access.bytes().map(|_| access.size)), effect });
                true
            }
            Use::Argument(call, index) => of_call::<A, READS>(cx, &call, index, offset, &mut spans).is_some(),
            Use::Compared(..) => true,
            _ => false,
        };
        if !is_followed {
            cx.lower(&Accesses::worst(), "is used in a way that is not followed", site);
        }
        if is_followed { Next::Continue } else { Next::Stop }
    });
    cx.lower(&spans.iter().copied().collect(), "is accessed", users.first().map(|&user| function.at(user)));
}

fn of_call<A, const READS: bool>(
    cx: &mut Cx<'_, A>,
    call: &Call<'_>,
    index: usize,
    offset: Option<i64>,
    spans: &mut SmallVec<[Span; 32]>,
) -> Option<()>
where
    A: Attribute<Program = Module>,
{
    if let Some(parameter) = receiver(call, index) {
        let inner = cx.peek::<ArgumentAccesses<READS>>(parameter);
        let shift = |span: &Span| {
            let bytes = span.bytes.zip(offset).map(|((start, length), offset)| (start + offset, length));
            Span { bytes, ..*span }
        };
        let inner = inner.members()?;
        spans.extend(inner.iter().map(shift));
        let writes = inner.iter().any(|span| span.effect != Effect::Read);
        spans.extend(writes.then_some(Span { bytes: None, effect: Effect::Handed(call.site) }));
        return Some(());
    }
    let length = match call.intrinsic() {
        Some(Intrinsic::Lifetime) => return Some(()),
        Some(Intrinsic::Copy | Intrinsic::Fill) => {
            call.arguments()[2].unsigned().and_then(|n| n.try_into().ok())
        }
        _ => None,
    };
    // A body that may be replaced, or is not modelled, is taken at its word like a declaration.
    let (bytes, access) = (offset.zip(length), call.parameter_access(index));
    spans.extend((READS && access.contains(ModRef::READ)).then_some(Span { bytes, effect: Effect::Read }));
    spans.extend(access.contains(ModRef::WRITE).then_some(Span { bytes, effect: Effect::Write(call.site) }));
    (call.parameter_captures(index).is_empty() && !call.is_volatile()).then_some(())
}

fn show(accesses: &Accesses) -> Json {
    let describe = |span: &Span| {
        let kind = match span.effect {
            Effect::Read => "read",
            Effect::Write(_) => "write",
            Effect::Handed(_) => return None,
        };
        Some(match span.bytes {
            Some((start, length)) => format!("{kind} {start}..{}", start + i64::from(length)),
            None => format!("{kind} anywhere"),
        })
    };
    let mut all: Vec<_> = accesses.members().into_iter().flatten().filter_map(describe).collect();
    all.dedup();
    all.into()
}

/// The accesses that a function and its callees make through a parameter.
pub struct ArgumentAccesses<const READS: bool = true>;

impl<const READS: bool> Attribute for ArgumentAccesses<READS> {
    type Program = Module;
    type Key = Argument;
    type State = Accesses;
    const NAME: &'static str = if READS { "argument-accesses" } else { "argument-writes" };

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<Capturing>().alongside::<ArgumentAccess>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Accesses> {
        let is_open = Self::applies(module, argument) && module[argument.function].is_exact();
        (!is_open || module.port_attributes(argument.into()).has(Flags::COPIED)).then(Accesses::worst)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Accesses {
        let captures = cx.get::<Capturing>(argument);
        if captures.intersects(Captures::PROVENANCE) {
            cx.lower(&Accesses::worst(), "is captured", None);
            return Accesses::worst();
        }
        if !READS
            && !captures.intersects(Captures::RETURNED)
            && !cx.get::<ArgumentAccess>(argument).contains(ModRef::WRITE)
        {
            return Accesses::best();
        }
        let pointer = Value::Argument(argument.index);
        let users = cx.program()[argument.function].body.users(pointer);
        collect::<Self, READS>(cx, argument.function, pointer, Root::Argument(argument.index), users);
        Accesses::best()
    }
}

impl<const READS: bool> Fact for ArgumentAccesses<READS> {
    const ABOUT: &'static str = if READS {
        "the bytes that a call reads and writes through a pointer argument"
    } else {
        "the bytes that a call writes through a pointer argument"
    };

    fn applies(module: &Module, argument: Argument) -> bool {
        module.port_type(argument.into()).is_pointer()
    }

    fn show(_: &dyn Names, _: Argument, accesses: &Accesses) -> Json {
        if READS { show(accesses) } else { Json::Null }
    }
}

/// The accesses to a stack slot.
pub struct StackAccesses<const READS: bool = true>;

impl<const READS: bool> Attribute for StackAccesses<READS> {
    type Program = Module;
    type Key = Site;
    type State = Accesses;
    const NAME: &'static str = if READS { "stack-accesses" } else { "stack-writes" };

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<ArgumentAccesses<READS>>();
    }

    fn known(module: &Module, site: Site) -> Option<Accesses> {
        (!Self::applies(module, site) || !module[site.function].is_editable()).then(Accesses::worst)
    }

    fn update(site: Site, cx: &mut Cx<'_, Self>) -> Accesses {
        let pointer = Value::Inst(site.inst);
        let users = cx.program()[site.function].body.users(pointer);
        collect::<Self, READS>(cx, site.function, pointer, Root::Stack(site.inst), users);
        Accesses::best()
    }
}

impl<const READS: bool> Fact for StackAccesses<READS> {
    const ABOUT: &'static str = if READS {
        "the bytes of a stack slot that are read and written, here and in callees"
    } else {
        "the bytes of a stack slot that are written, here and in callees"
    };

    /// A slot outside the entry block may be made many times in one call.
    fn applies(module: &Module, site: Site) -> bool {
        matches!(module[site].op, Op::Alloca { .. }) && module[site].block == BlockId::ENTRY
    }

    fn show(_: &dyn Names, _: Site, accesses: &Accesses) -> Json {
        if READS { show(accesses) } else { Json::Null }
    }
}

/// By global, each operand that is an address in it, if it is [followed](GlobalAccesses).
struct Mentions(Lists<(Site, Value)>);

impl Summary for Mentions {
    fn scan(module: &Module) -> Self {
        let mut pairs = Vec::new();
        for function in module.definitions() {
            for &(inst, value) in module[function].body.references() {
                if let Value::Global { id, .. } = value
                    && <GlobalAccesses>::applies(module, id)
                {
                    pairs.push((id.0, (function.at(inst), value)));
                }
            }
        }
        Mentions(Lists::grouped(module.globals().len(), &pairs))
    }
}

/// The accesses to an internal global variable.
pub struct GlobalAccesses<const READS: bool = true>;

impl<const READS: bool> Attribute for GlobalAccesses<READS> {
    type Program = Module;
    type Key = GlobalId;
    type State = Accesses;
    const NAME: &'static str = if READS { "global-accesses" } else { "global-writes" };

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<ArgumentAccesses<READS>>();
    }

    fn known(module: &Module, global: GlobalId) -> Option<Accesses> {
        (!Self::applies(module, global)).then(Accesses::worst)
    }

    fn update(global: GlobalId, cx: &mut Cx<'_, Self>) -> Accesses {
        let module = cx.program();
        for &(site, pointer) in module.summary::<Mentions>().0.list(global.index()) {
            if !module[site.function].is_editable() {
                return cx.give_up("is used by code that is not modelled", site);
            }
            collect::<Self, READS>(cx, site.function, pointer, Root::Global(global), &[site.inst]);
            if cx.is_worst() {
                break;
            }
        }
        Accesses::best()
    }
}

impl<const READS: bool> Fact for GlobalAccesses<READS> {
    const ABOUT: &'static str = if READS {
        "the bytes of an internal global variable that are read and written"
    } else {
        "the bytes of an internal global variable that are written"
    };

    #[inline]
    fn applies(module: &Module, global: GlobalId) -> bool {
        let global = &module[global];
        !global.has_hidden_uses && !global.is_constant && global.is_definitive && !global.is_thread_local
    }

    fn show(_: &dyn Names, _: GlobalId, accesses: &Accesses) -> Json {
        if READS { show(accesses) } else { Json::Null }
    }
}
