//! Which alignments would allow a wider access.
//!
//! A run of neighbouring accesses *wishes* for its start to be aligned to its width. Wishes flow up from
//! callees to the stack slots, globals and `byval` parameters that they concern. They only decide what is worth
//! doing.

use optimist_domains::pointer::{Offset, Pointers, Root, receiver};
use optimist_domains::values::known_callers;
use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;
use std::collections::{BTreeMap, BTreeSet};

/// The widths of access that are worth having, in bytes.
pub const WIDTHS: [u64; 3] = [16, 8, 4];
/// The back end makes a loop of bytes of a memory intrinsic that is this long.
pub const LONG_COPY: u64 = 128;

/// Bit `width + remainder` is set if an access could be `width` bytes wide, were the pointer to leave
/// `remainder` when divided by that.
pub type Wishes = Bits<0xffff_fff0>;

fn wish(width: u64, remainder: i64) -> Wishes {
    Wishes::new(1 << (width + remainder.rem_euclid(width as i64) as u64))
}

/// A pointer's wishes, as wishes for the root that it lies `offset` from.
fn for_root(wishes: Wishes, offset: Offset) -> Wishes {
    let widths = WIDTHS.into_iter().filter(|&width| width <= offset.stride().bytes());
    let all = widths.flat_map(|width| (0..width).map(move |remainder| (width, remainder)));
    all.filter(|(width, remainder)| wishes.any(1 << (width + remainder)))
        .fold(Wishes::best(), |all, (width, remainder)| {
            all.meet(&wish(width, remainder as i64 - offset.bytes()))
        })
}

/// The largest alignment up to `most` that fulfils one of an object's wishes.
pub fn wanted(wishes: Wishes, most: Align) -> Align {
    WIDTHS
        .into_iter()
        .find(|&width| width <= most.bytes() && wishes.any(1 << width))
        .map_or(Align::ONE, Align::of)
}

/// What a function wishes of each root: by its own accesses, and by passing it to these parameters.
struct Wishful(BTreeMap<Root, (Wishes, Vec<(Offset, Argument)>)>);

impl Digest for Wishful {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
        let mut found = BTreeMap::<Root, (Wishes, Vec<_>)>::new();
        let has_known_callers = known_callers(module, function).is_some();
        let can_change = |root: &&Root| match root {
            Root::Argument(_) => has_known_callers,
            root => matches!(root, Root::Stack(_) | Root::Global(_)),
        };
        // Only accesses of one kind in one block can merge. Each is its start, its size and its alignment.
        let mut groups = BTreeMap::<_, BTreeSet<(i64, u64, Align)>>::new();
        let mut note = |inst: InstId, kind: u8, pointer: Value, size: u64, align: Align| {
            let trace = pointers.trace(module, pointer);
            for &root in pointers.roots(&trace).iter().filter(can_change) {
                let group = groups.entry((root, body[inst].block, kind, trace.offset.stride())).or_default();
                group.insert((trace.offset.bytes(), size, align));
            }
        };
        for (id, inst) in body.insts() {
            if let Some((access, address)) = inst.op.access()
                && let Some(size) = access.bytes().filter(|_| access.is_simple())
            {
                note(id, address as u8, body.operands(id)[address], size, access.align);
            }
        }
        for call in module.calls(function) {
            let is_bulk = !call.bulk_addresses().is_empty();
            let length = is_bulk.then(|| call.arguments()[2].unsigned()).flatten();
            for (index, &pointer) in call.arguments().iter().enumerate() {
                if !module.type_of(function, pointer).is_pointer() {
                    continue;
                } else if let Some(length) = length.filter(|&length| length < LONG_COPY) {
                    note(call.site.inst, 2, pointer, length, call.parameter(index)[0].align);
                } else if let Some(parameter) = receiver(&call, index) {
                    let trace = pointers.trace(module, pointer);
                    for &root in pointers.roots(&trace).iter().filter(can_change) {
                        found.entry(root).or_default().1.push((trace.offset, parameter));
                    }
                }
            }
        }
        for ((root, _, _, stride), group) in groups {
            let wishes = &mut found.entry(root).or_default().0;
            // Going down, `end` is where the run that starts at this access ends.
            let (mut next, mut end) = (i64::MAX, i64::MAX);
            for &(start, size, align) in group.iter().rev() {
                let own_end = start + size as i64;
                end = if own_end >= next { end.max(own_end) } else { own_end };
                next = start;
                let fits =
                    |&width: &u64| align.bytes() < width && width <= stride.bytes().min((end - start) as u64);
                *wishes = WIDTHS
                    .into_iter()
                    .filter(fits)
                    .fold(*wishes, |all, width| all.meet(&wish(width, -start)));
            }
        }
        Wishful(found)
    }
}

fn wishes_for<'m>(facts: &mut impl Facts<'m, Module>, function: FunctionId, root: Root) -> Wishes {
    let Some((own, passes)) = facts.program().digest::<Wishful>(function).0.get(&root) else {
        return Wishes::best();
    };
    passes.iter().fold(*own, |all, &(offset, to)| all.meet(&for_root(facts.get::<WiderAccess>(to), offset)))
}

/// What is wished of each object and argument of a function.
pub fn wishes(mut solution: &Solution<'_>, function: FunctionId) -> impl Iterator<Item = (Root, Wishes)> {
    let roots = solution.program().digest::<Wishful>(function).0.keys();
    roots.map(move |&root| (root, wishes_for(&mut solution, function, root)))
}

/// The alignments of an argument that would allow a wider access, in its function or below.
pub struct WiderAccess;

impl Attribute for WiderAccess {
    type Program = Module;
    type Key = Argument;
    type State = Wishes;
    const NAME: &'static str = "wider_access";

    fn known(module: &Module, argument: Argument) -> Option<Wishes> {
        // What unknown callers pass cannot be helped.
        known_callers(module, argument.function).is_none().then(Wishes::best)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Wishes {
        wishes_for(cx, argument.function, Root::Argument(argument.index))
    }
}

impl Fact for WiderAccess {
    const ABOUT: &'static str = "the alignment of a pointer argument that would allow a wider access";

    fn applies(module: &Module, argument: Argument) -> bool {
        module.port_type(argument.into()).is_pointer()
    }

    fn show(_: &dyn Names, _: Argument, wishes: &Wishes) -> serde_json::Value {
        Some(wanted(*wishes, Align::MAX).bytes()).filter(|&bytes| bytes > 1).into()
    }
}
