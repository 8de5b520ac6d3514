//! The bytes behind a pointer whose contents may matter.
//!
//! Code often puts a pointer into a local structure and hands that to helpers that never look at the field.
//! Nothing can come of such a copy, so it is no escape. A load does not count if its result goes nowhere, or
//! only to parameters that are never used.

use super::{Next, Pointers, Root, Use, for_each_use, is_pointer, receiver};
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

/// The bytes behind an argument whose contents may have any effect.
pub struct Consulted;

/// Whether a load's result goes only to parameters that are never used.
fn is_ignored(module: &Module, load: Site) -> bool {
    let loaded = Value::Inst(load.inst);
    module[load.function].body.users(loaded).iter().all(|&user| {
        module.call(load.function.at(user)).is_some_and(|call| {
            let operands = module[load.function].body.operands(user);
            (0..operands.len()).filter(|&place| operands[place] == loaded).all(|place| {
                place < call.arguments().len()
                    && receiver(&call, place).is_some_and(|parameter| {
                        module[parameter.function].body.users(Value::Argument(parameter.index)).is_empty()
                    })
            })
        })
    })
}

/// What is consulted through `root`, as seen from `origin` bytes past it. Gives the worst state as soon as
/// `enough` holds of that.
fn consulted<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    live: &Live,
    root: Value,
    origin: i64,
    enough: impl Fn(Bytes) -> bool,
) -> Bytes {
    let (module, mut all) = (facts.program(), Bytes::best());
    let pointers = module.digest::<Pointers>(function);
    for_each_use(module, function, live, root, |site, pointer, used| {
        let trace = pointers.trace(module, pointer);
        let is_traced = trace.root() == pointers.trace(module, root).root();
        let start =
            trace.offset.exact().filter(|&offset| is_traced && offset >= 0).map(|offset| offset - origin);
        let bytes = match used {
            Use::Access(access, _) if !access.is_simple() => None,
            Use::Access(_, ModRef::WRITE) | Use::Compared(..) => return Next::Continue,
            Use::Access(_, ModRef::READ) if is_ignored(module, site) => return Next::Continue,
            Use::Access(access, _) => {
                start.zip(access.bytes()).map(|(start, size)| Bytes::between(start, start + size as i64))
            }
            Use::Argument(call, _) if call.intrinsic() == Some(Intrinsic::Lifetime) => return Next::Continue,
            Use::Argument(call, 0) if !call.bulk_addresses().is_empty() && !call.is_volatile() => {
                return Next::Continue;
            }
            Use::Argument(call, index) => start
                .zip(receiver(&call, index))
                .map(|(start, parameter)| facts.get::<Consulted>(parameter).moved(start)),
            _ => None,
        };
        all = bytes.map(|bytes| all.meet(&bytes)).filter(|&all| !enough(all)).unwrap_or_else(Bytes::worst);
        if all.is_worst() { Next::Stop } else { Next::Continue }
    });
    all
}

/// Whether the store at `site` writes to a part of a stack slot that nothing consults. The caller must read
/// [`Consulted`].
pub(super) fn is_unread<'m>(facts: &mut impl Facts<'m, Module>, live: &Live, site: Site) -> bool {
    let (module, body) = (facts.program(), &facts.program()[site.function].body);
    let Op::Store(access) = body[site.inst].op else { return false };
    let trace = module.digest::<Pointers>(site.function).trace(module, body.operands(site.inst)[1]);
    let (Some(Root::Stack(slot)), Some(offset), Some(size @ ..128), true) =
        (trace.root(), trace.offset.exact(), access.bytes(), access.is_simple())
    else {
        return false;
    };
    let overlaps = |bytes: Bytes| bytes.0 & Bytes::between(0, size as i64).0 != 0;
    !overlaps(consulted(facts, site.function, live, Value::Inst(slot), offset, overlaps))
}

impl Attribute for Consulted {
    type Program = Module;
    type Key = Argument;
    type State = Bytes;
    const NAME: &'static str = "consulted";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Bytes> {
        (!module[argument.function].is_exact() || !is_pointer(module, argument)).then(Bytes::worst)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Bytes {
        let live = cx.get::<Liveness>(argument.function);
        let bytes = consulted(cx, argument.function, &live, Value::Argument(argument.index), 0, |_| false);
        cx.lower(&bytes, "is read or escapes", None);
        Bytes::best()
    }
}

impl Fact for Consulted {
    const ABOUT: &'static str = "the bytes behind the argument whose contents may matter";

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn show(_: &dyn Names, _: Argument, bytes: &Bytes) -> serde_json::Value {
        (0..128).filter(|byte| bytes.0 >> byte & 1 != 0).collect::<Vec<_>>().into()
    }
}
