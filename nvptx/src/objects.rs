//! Raises the alignment of the objects that the module owns, where that allows a wider access.
//!
//! More alignment on an object of our own is always right. It is given only where it adds no padding to a stack
//! frame, none to the constant bank, and none to shared memory that a kernel might miss.

use crate::passing::{must_tail_call, source_ports};
use crate::target::{by_value, is_by_value, is_kernel, space};
use crate::unwritten::{MarkParameters, reason_for_copy, unmarked};
use crate::widths::{WIDTHS, WiderAccess, wanted, wishes};
use optimist_domains::alignment::{Alignment, alignment_of};
use optimist_domains::pointer::{Pointers, Root};
use optimist_domains::values::known_callers;
use optimist_ir::*;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

/// The static shared memory that a kernel may have.
const SHARED_BYTES: u64 = 48 * 1024;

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

/// Whether more alignment could put padding into the constant bank. It holds 64 KiB for all files that are linked
/// together, so no file can tell how much room is left. Variables that all end on a boundary need none.
fn may_pad_constants(module: &Module, wanted: Align) -> bool {
    let mut constants = module.globals().map(|id| &module[id]).filter(|it| it.space == space::CONSTANT);
    constants.any(|global| global.size % wanted.bytes() != 0)
}

/// For each stack slot, the most alignment that it can be given without moving anything.
struct Frame(FxHashMap<InstId, Align>);

/// Whether the back end adds to a function's frame: a buffer for variadic arguments, a copy of a `byval`
/// parameter that no kernel analysis accounts for, or a temporary to index a vector at run time.
fn gets_more_objects(module: &Module, function: FunctionId) -> bool {
    let body = &module[function].body;
    let is_variadic =
        |call: Call<'_>| call.function.is_none_or(|callee| callee.is_variadic) && call.assembly().is_none();
    let indexes_vector = |(id, inst): (InstId, &Inst)| {
        let index = body.operands(id).last().filter(|index| index.is_local());
        inst.op == Op::Pure
            && index.is_some_and(|&index| matches!(module.type_of(function, index), Type::Int(_)))
    };
    module.calls(function).any(is_variadic)
        || !is_kernel(module, function) && by_value(module, function).next().is_some()
        || body.insts().any(indexes_vector)
}

impl Frame {
    /// The back end lays objects out upwards in order, its copies of parameters first and in reverse.
    fn of(solution: &Solution<'_>, function: FunctionId) -> Frame {
        let (module, mut end, mut most) = (solution.program(), 0u64, Align::ONE);
        let mut place = |size: u64, align: Align| {
            let start = end.next_multiple_of(align.bytes());
            (end, most) = (start + size, most.max(align));
            Align::of(start)
        };
        let copied =
            unmarked(module, function).filter(|&argument| reason_for_copy(solution, argument).is_some());
        for argument in copied.collect::<Vec<_>>().into_iter().rev() {
            let stated = module.port_attributes(argument.into());
            place(stated.pointee_size, stated.align);
        }
        let mut slots = FxHashMap::default();
        for (id, inst) in module[function].body.insts() {
            if let Op::Alloca { size, align } = inst.op
                && size != Access::UNKNOWN_SIZE
            {
                slots.insert(id, place(size.into(), align));
            }
        }
        // The frame's size is rounded up to its alignment. Where the back end adds objects of its own, that size
        // is not known, and the alignment must stay.
        let whole = if gets_more_objects(module, function) {
            most
        } else {
            Align::of(end.next_multiple_of(most.bytes()))
        };
        Frame(slots.into_iter().map(|(slot, start)| (slot, start.min(whole))).collect())
    }
}

/// The alignments that stack slots are to get.
struct Slots<'a, 'm> {
    solution: &'a Solution<'m>,
    frames: FxHashMap<FunctionId, Frame>,
    raised: BTreeMap<Site, Align>,
}

impl Slots<'_, '_> {
    fn room(&mut self, slot: Site) -> Align {
        let frame =
            self.frames.entry(slot.function).or_insert_with(|| Frame::of(self.solution, slot.function));
        frame.0.get(&slot.inst).copied().unwrap_or(Align::ONE)
    }

    fn raise(&mut self, slot: Site, align: Align) {
        if matches!(self.solution.program()[slot].op, Op::Alloca { align: old, .. } if old < align) {
            raise(&mut self.raised, slot, align);
        }
    }
}

fn raise<K: Ord>(wanted: &mut BTreeMap<K, Align>, key: K, align: Align) {
    let entry = wanted.entry(key).or_default();
    *entry = align.max(*entry);
}

/// Aligns stack slots, globals and the `byval` parameters of internal functions as their accesses wish.
pub struct AlignObjects;

impl Rewriter for AlignObjects {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let callees = || module.definitions().filter(|&function| known_callers(module, function).is_some());
        let arguments = callees().flat_map(|function| Argument::within(module, Some(function)));
        solver.seed::<WiderAccess>(arguments.filter(|&argument| WiderAccess::applies(module, argument)));
        let copies = callees().flat_map(|function| by_value(module, function));
        solver.seed::<Alignment>(copies.flat_map(|parameter| source_ports(module, parameter)));
        MarkParameters.seed(solver);
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let mut slots = Slots { solution, frames: FxHashMap::default(), raised: BTreeMap::new() };
        let (mut globals, mut copies) = (BTreeMap::new(), Vec::new());
        for function in module.definitions().filter(|&function| module[function].is_editable()) {
            for (root, wishes) in wishes(solution, function) {
                let align = wanted(wishes, Align::MAX);
                match root {
                    _ if align == Align::ONE => {}
                    Root::Stack(inst) => {
                        let room = slots.room(function.at(inst));
                        slots.raise(function.at(inst), wanted(wishes, room));
                    }
                    Root::Global(global) => raise(&mut globals, global, align),
                    Root::Argument(index) => {
                        let parameter = function.argument(index as usize);
                        if let Some(sources) = sources_to_raise(solution, parameter, align)
                            && sources.iter().all(|&slot| slots.room(slot) >= align)
                        {
                            sources.into_iter().for_each(|slot| slots.raise(slot, align));
                            copies.push(align_copy(module, parameter, align));
                        }
                    }
                    _ => {}
                }
            }
        }
        plan.edits.extend(slots.raised.into_iter().map(|(slot, align)| Edit::Align(slot, align)));
        plan.edits.extend(copies);
        let is_tight = LazyCell::new(|| is_shared_memory_tight(module));
        for (id, wanted) in globals {
            let global = &module[id];
            let is_ours = match global.space {
                space::SHARED => global.linkage.is_exact() && !*is_tight,
                space::CONSTANT => global.linkage == Linkage::Local && !may_pad_constants(module, wanted),
                _ => global.linkage == Linkage::Local,
            };
            if is_ours && !global.has_section && global.align < wanted {
                plan.edits.push(Edit::AlignGlobal(id, wanted));
            }
        }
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

/// A `byval` argument's alignment is also a promise about its source. So it can rise only if each source has
/// that alignment, or lies in one of the stack slots that this returns.
fn sources_to_raise(mut solution: &Solution<'_>, parameter: Argument, align: Align) -> Option<Vec<Site>> {
    let module = solution.program();
    if !is_by_value(module, parameter)
        || module[parameter.function].convention != Convention::Ordinary
        || module.port_attributes(parameter.into()).align >= align
        || must_tail_call(module, parameter.function).is_some()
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
