//! Raises the alignment of the objects that the module owns, where that allows a wider access.
//!
//! A run of neighbouring accesses *wishes* for its start to be aligned to its width. Wishes flow up from callees
//! to the stack slots, globals and `byval` parameters that they concern. They only decide what is worth doing:
//! more alignment on an object of our own is always right.

use crate::passing::source_ports;
use crate::target::{is_by_value, is_kernel, space};
use optimist_domains::alignment::{Alignment, alignment_of};
use optimist_domains::pointer::{Offset, Pointers, Root, receiver};
use optimist_domains::values::known_callers;
use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

/// The widths of access that are worth having, in bytes.
const WIDTHS: [u64; 3] = [16, 8, 4];
/// The back end makes a loop of bytes of a memory intrinsic that is this long.
const LONG_COPY: u64 = 128;
/// The static shared memory that a kernel may have.
const SHARED_BYTES: u64 = 48 * 1024;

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

/// The largest alignment that fulfils one of an object's wishes.
fn wanted(wishes: Wishes) -> Align {
    WIDTHS.into_iter().find(|&width| wishes.any(1 << width)).map_or(Align::ONE, Align::of)
}

/// What a function wishes of each root: by its own accesses, and by passing it to these parameters.
struct Wishful(BTreeMap<Root, (Wishes, Vec<(Offset, Argument)>)>);

impl Digest for Wishful {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
        let mut found = BTreeMap::<Root, (Wishes, Vec<_>)>::new();
        // Only accesses of one kind in one block can merge. Each is its start, its size and its alignment.
        let mut groups = BTreeMap::<_, BTreeSet<(i64, u64, Align)>>::new();
        let mut note = |inst: InstId, kind: u8, pointer: Value, size: u64, align: Align| {
            let trace = pointers.trace(module, pointer);
            for &root in pointers.roots(&trace) {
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
                    for &root in pointers.roots(&trace) {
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
        Some(wanted(*wishes).bytes()).filter(|&bytes| bytes > 1).into()
    }
}

/// Whether padding between shared variables could take some kernel past its limit.
fn is_shared_memory_tight(module: &Module) -> bool {
    let used_by = |function: FunctionId| {
        module[function].body.references().iter().filter_map(|&(_, value)| match value {
            Value::Global { id, .. } if module[id].space == space::SHARED => Some(id),
            _ => None,
        })
    };
    let padded = |global: &GlobalId| {
        module[*global].size.next_multiple_of(module[*global].align.bytes().max(WIDTHS[0]))
    };
    // Any kernel may reach any other function, and any variable whose address is in an initializer.
    let (kernels, others): (Vec<_>, Vec<_>) = module.definitions().partition(|&f| is_kernel(module, f));
    let common: BTreeSet<_> = others.into_iter().flat_map(used_by).collect();
    let own = |kernel| used_by(kernel).collect::<BTreeSet<_>>().difference(&common).map(padded).sum::<u64>();
    let shared = || module.globals().map(|id| &module[id]).filter(|global| global.space == space::SHARED);
    let most = common.iter().map(padded).sum::<u64>() + kernels.into_iter().map(own).max().unwrap_or(0);
    // A launch may ask for all the dynamic shared memory that the static variables leave.
    shared().any(|global| global.size % WIDTHS[0] != 0)
        && (most > SHARED_BYTES || shared().any(|global| global.linkage == Linkage::Declared))
}

/// Aligns stack slots, globals and the `byval` parameters of internal functions as their accesses wish.
pub struct AlignObjects;

impl Rewriter for AlignObjects {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let arguments = || {
            let all = module.definitions().flat_map(|function| Argument::within(module, Some(function)));
            all.filter(|&argument| WiderAccess::applies(module, argument))
        };
        solver.seed::<WiderAccess>(arguments());
        let copies = arguments().filter(|&argument| is_by_value(module, argument));
        solver.seed::<Alignment>(copies.flat_map(|parameter| source_ports(module, parameter)));
    }

    fn plan_module(&self, mut solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let (mut slots, mut globals, mut copies) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for function in module.definitions().filter(|&function| module[function].is_editable()) {
            for &root in module.digest::<Wishful>(function).0.keys() {
                let align = wanted(wishes_for(&mut solution, function, root));
                match root {
                    Root::Stack(inst) => raise(&mut slots, function.at(inst), align),
                    Root::Global(global) => raise(&mut globals, global, align),
                    Root::Argument(index) => {
                        let parameter = function.argument(index as usize);
                        if let Some(sources) = sources_to_raise(solution, parameter, align) {
                            sources.into_iter().for_each(|slot| raise(&mut slots, slot, align));
                            copies.push((parameter, align));
                        }
                    }
                    _ => {}
                }
            }
        }
        for (slot, wanted) in slots {
            if matches!(module[slot].op, Op::Alloca { align, .. } if align < wanted) {
                plan.edits.push(Edit::Align(slot, wanted));
            }
        }
        let is_tight = LazyCell::new(|| is_shared_memory_tight(module));
        for (id, wanted) in globals {
            let global = &module[id];
            let is_ours = match global.space {
                space::SHARED => global.linkage.is_exact() && !*is_tight,
                _ => global.linkage == Linkage::Local,
            };
            if is_ours && !global.has_section && global.align < wanted {
                plan.edits.push(Edit::AlignGlobal(id, wanted));
            }
        }
        plan.edits.extend(copies.into_iter().map(|(parameter, align)| align_copy(module, parameter, align)));
    }
}

/// A function and its calls must agree on the alignment of a `byval` parameter.
fn align_copy(module: &Module, parameter: Argument, align: Align) -> Edit {
    let calls = module.call_graph().callers(parameter.function).iter();
    let targets = calls.map(|caller| Target::CallArgument(caller.site, parameter.index));
    let steps = targets
        .chain([Target::Port(parameter.into())])
        .map(|target| Step::Annotate(target, Annotation::Align(align)));
    Edit::Rewrite(Rewrite { steps: steps.collect() })
}

fn raise<K: Ord>(wanted: &mut BTreeMap<K, Align>, key: K, align: Align) {
    let entry = wanted.entry(key).or_default();
    *entry = align.max(*entry);
}

/// A `byval` argument's alignment is also a promise about its source. So it can rise only if each source has
/// that alignment, or lies in one of the stack slots that this returns.
fn sources_to_raise(mut solution: &Solution<'_>, parameter: Argument, align: Align) -> Option<Vec<Site>> {
    let module = solution.program();
    if !is_by_value(module, parameter)
        || module[parameter.function].convention != Convention::Ordinary
        || module.port_attributes(parameter.into()).align >= align
        || module.calls(parameter.function).any(|call| module[call.site].flags.contains(InstFlags::MUST_TAIL))
    {
        return None;
    }
    let mut slots = Vec::new();
    for caller in known_callers(module, parameter.function)? {
        let (site, source) = (caller.site, caller.argument(module, parameter.index as usize)?);
        let is_plain = caller.callback.is_none() && !module[site].flags.contains(InstFlags::MUST_TAIL);
        (is_plain && module[site.function].is_editable()).then_some(())?;
        if alignment_of(&mut solution, site.function, source).align() < align {
            let trace = module.digest::<Pointers>(site.function).trace(module, source);
            let Root::Stack(slot) = trace.root()? else { return None };
            (trace.offset.stride().min(Align::of(trace.offset.bytes() as u64)) >= align).then_some(())?;
            slots.push(site.function.at(slot));
        }
    }
    Some(slots)
}
