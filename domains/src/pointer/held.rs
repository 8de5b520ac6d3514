//! What becomes of the pointers that are held in an object.
//!
//! Code often puts a pointer into a local structure and hands that to helpers. While the structure's address
//! is only offset and passed to such helpers, every copy of the pointer comes from one of their loads. If none
//! of those copies is captured, the store is no escape, and what is done through them is all that comes of it.

use super::{
    ArgumentAccess, Capturing, Next, Pointers, Root, Use, access_at, captures_at, for_each_use, is_pointer,
    receiver,
};
use crate::function::MemoryEffects;
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;

/// Some of the 128 bytes from a pointer on, and all later ones. The worst state has the earlier ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(u128);

impl Lattice for Bytes {
    fn best() -> Self {
        Bytes(0)
    }
    fn worst() -> Self {
        Bytes(u128::MAX)
    }
    fn meet(&self, other: &Self) -> Self {
        Bytes(self.0 | other.0)
    }
}

impl Bytes {
    /// The bytes from `start` up to `end`, of those that lie at or after the pointer.
    fn between(start: i64, end: i64) -> Bytes {
        let from = |place: i64| u128::MAX.checked_shl(place.clamp(0, 128) as u32).unwrap_or(0);
        Bytes(from(start) & !from(end))
    }

    fn among(self, others: Bytes) -> Bytes {
        Bytes(self.0 & others.0)
    }

    /// The same bytes, as seen from a pointer that lies `offset` before theirs.
    fn moved(self, offset: i64) -> Bytes {
        let distance = offset.unsigned_abs().min(128) as u32;
        match offset {
            _ if self.is_worst() => self,
            0.. => Bytes(self.0.checked_shl(distance).unwrap_or(0)),
            _ => Bytes(!(!self.0).checked_shr(distance).unwrap_or(0)),
        }
    }
}

/// The bytes that hold a pointer which may be captured, which may be read through, and which may be written through.
pub type Fates = (Bytes, Bytes, Bytes);

/// What becomes of the pointers that are held behind an argument.
pub struct Held;

/// What is done through a load's result, or `None` if any of it may be captured.
fn fate<'m>(facts: &mut impl Facts<'m, Module>, live: &Live, load: Site) -> Option<ModRef> {
    let (module, mut all) = (facts.program(), Some(ModRef::empty()));
    if !module[load].ty.is_pointer() {
        return all.filter(|_| !module[load].flags.contains(InstFlags::USED));
    }
    for_each_use(module, load.function, live, Value::Inst(load.inst), |_, _, used| {
        let access = match used {
            Use::Access(access, how) if access.is_simple() => Some(how),
            Use::Argument(call, index) if captures_at(facts, &call, index).is_empty() => {
                Some(access_at(facts, live, &call, index))
            }
            _ => None,
        };
        all = all.zip(access).map(|(all, access)| all | access);
        if all.is_some() { Next::Continue } else { Next::Stop }
    });
    all
}

/// The fates of the `wanted` bytes behind `root`, counted from `origin` bytes past it. Once all of them may be
/// captured, that is the worst state.
fn fates<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    live: &Live,
    root: Value,
    origin: i64,
    wanted: Bytes,
) -> Fates {
    let (module, mut all) = (facts.program(), Fates::best());
    let pointers = module.digest::<Pointers>(function);
    for_each_use(module, function, live, root, |site, pointer, used| {
        let trace = pointers.trace(module, pointer);
        let is_traced = trace.root() == pointers.trace(module, root).root();
        let start =
            trace.offset.exact().filter(|&offset| is_traced && offset >= 0).map(|offset| offset - origin);
        let found = match used {
            Use::Access(access, _) if !access.is_simple() => None,
            Use::Access(_, ModRef::WRITE) | Use::Compared(..) => return Next::Continue,
            Use::Access(access, _) => start.zip(access.bytes()).map(|(start, size)| {
                let bytes = Bytes::between(start, start + size as i64).among(wanted);
                let fate = if bytes.is_best() { None } else { fate(facts, live, site) };
                let only = |holds: bool| if holds { bytes } else { Bytes::best() };
                let has = |how| only(fate.is_none_or(|fate| fate.contains(how)));
                (only(fate.is_none()), has(ModRef::READ), has(ModRef::WRITE))
            }),
            Use::Argument(call, _) if call.intrinsic() == Some(Intrinsic::Lifetime) => return Next::Continue,
            Use::Argument(call, 0) if !call.bulk_addresses().is_empty() && !call.is_volatile() => {
                return Next::Continue;
            }
            // This spares looking at the callee's loads.
            Use::Argument(call, index)
                if captures_at(facts, &call, index).intersects(Captures::PROVENANCE) =>
            {
                None
            }
            Use::Argument(call, index) => start.zip(receiver(&call, index)).map(|(start, parameter)| {
                let (captured, read, written) = facts.get::<Held>(parameter);
                (captured.moved(start), read.moved(start), written.moved(start))
            }),
            _ => None,
        };
        all = found
            .map(|found| all.meet(&found))
            .filter(|all| all.0.among(wanted) != wanted)
            .unwrap_or_else(Fates::worst);
        if all.is_worst() { Next::Stop } else { Next::Continue }
    });
    all
}

/// What is done through the copy of a pointer that the store at `site` makes, if it goes to a stack slot and is
/// never captured from there. The caller must read [`Held`] and all that it does.
pub(super) fn local_copy<'m>(facts: &mut impl Facts<'m, Module>, live: &Live, site: Site) -> Option<ModRef> {
    let (module, body) = (facts.program(), &facts.program()[site.function].body);
    let Op::Store(access) = body[site.inst].op else { return None };
    let trace = module.digest::<Pointers>(site.function).trace(module, body.operands(site.inst)[1]);
    let Some(Root::Stack(slot)) = trace.root().filter(|_| access.is_simple()) else { return None };
    let wanted = Bytes::between(0, access.bytes().filter(|&size| size < 128)? as i64);
    let (captured, read, written) =
        fates(facts, site.function, live, Value::Inst(slot), trace.offset.exact()?, wanted);
    let only = |bytes: Bytes, how| if bytes.among(wanted).is_best() { ModRef::empty() } else { how };
    captured.among(wanted).is_best().then(|| only(read, ModRef::READ) | only(written, ModRef::WRITE))
}

/// Declares the reads that [`local_copy`] makes.
pub(super) fn add_reads(reads: &mut Reads<'_>) {
    reads
        .alongside::<Held>()
        .alongside::<Capturing>()
        .alongside::<ArgumentAccess>()
        .alongside::<MemoryEffects>();
}

impl Attribute for Held {
    type Program = Module;
    type Key = Argument;
    type State = Fates;
    const NAME: &'static str = "held";

    fn reads(reads: &mut Reads<'_>) {
        add_reads(reads.add::<Liveness>());
    }

    fn known(module: &Module, argument: Argument) -> Option<Fates> {
        (!module[argument.function].is_exact() || !is_pointer(module, argument)).then(Fates::worst)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Fates {
        let live = cx.peek::<Liveness>(argument.function);
        let found = fates(cx, argument.function, &live, Value::Argument(argument.index), 0, Bytes::worst());
        cx.lower(&found, "is read or escapes", None);
        Fates::best()
    }
}

impl Fact for Held {
    const ABOUT: &'static str = "what becomes of the pointers that are held behind the argument";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, (captured, read, written): &Fates) -> serde_json::Value {
        let mask = |bytes: &Bytes| format!("{:#x}", bytes.0);
        serde_json::json!({ "captured": mask(captured), "read": mask(read), "written": mask(written) })
    }
}
