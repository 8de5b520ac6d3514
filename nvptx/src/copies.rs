//! Local copies of a kernel parameter that can give way to the parameter itself.
//!
//! A stack slot *mirrors* unwritten memory if each write to it puts there the very bytes that the memory holds
//! at the same place. Any read then gives those bytes or undefined ones, so it may as well read the original.
//! That covers one `memcpy`, and also the fields and pieces into which LLVM splits one.
//!
//! Where the source's place varies, as with `table.rows[i]`, one `memcpy` must fill the slot, and come before
//! every use of it. Each use then sees the source's address as the last fill saw it.

use crate::remarks;
use crate::residence::{PARAMETER, Residence, lies_in, residence_of};
use crate::target::{can_address_parameters, has_kernel_parameters, is_kernel, is_lowered, space};
use crate::trail::{self, Claim, Obstacle, Purpose, Quarry, follow};
use optimist_domains::alignment::{Alignment, alignment_of};
use optimist_domains::pointer::{Pointers, Root};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A write to a stack slot of bytes that were read from elsewhere.
#[derive(Clone, Copy)]
struct Fill {
    inst: InstId,
    /// Where in the slot they go.
    offset: i64,
    source: Value,
    /// How many there are, if this is a `memcpy` of constant length.
    length: Option<u64>,
}

/// The fills of each of a function's stack slots, in order.
struct Fills(BTreeMap<InstId, Vec<Fill>>);

impl Digest for Fills {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
        let transfer = |inst: InstId| {
            let operands = body.operands(inst);
            match (body[inst].op, module.call(function.at(inst))) {
                (Op::Store(access), _) if access.is_simple() => {
                    let load = operands[0].inst()?;
                    matches!(body[load].op, Op::Load(access) if access.is_simple())
                        .then(|| (operands[1], body.operands(load)[0], None))
                }
                (_, Some(call)) if call.intrinsic() == Some(Intrinsic::Copy) && !call.is_volatile() => {
                    Some((operands[0], operands[1], operands[2].unsigned()))
                }
                _ => None,
            }
        };
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        for (inst, (to, source, length)) in body.inst_ids().filter_map(|inst| Some((inst, transfer(inst)?))) {
            let to = pointers.trace(module, to);
            if let (Some(Root::Stack(slot)), Some(offset)) = (to.root(), to.offset.exact()) {
                slots.entry(slot).or_default().push(Fill { inst, offset, source, length });
            }
        }
        Fills(slots)
    }
}

/// The stack slots of a function that may be copies.
pub fn candidates(module: &Module, function: FunctionId) -> impl Iterator<Item = Site> {
    let is_open =
        has_kernel_parameters(module) && module[function].is_editable() && !is_lowered(module, function);
    let slots = is_open.then(|| module.digest::<Fills>(function).0.keys());
    slots.into_iter().flatten().map(move |&slot| function.at(slot))
}

/// How to do without a copy.
pub struct Removal {
    source: Value,
    offset: i64,
    fills: Vec<InstId>,
    align: Align,
    claims: Vec<Claim>,
}

/// Why a stack slot stays.
pub enum Refusal {
    /// It is no copy of a parameter.
    Unrelated,
    /// It is one, but is needed.
    Needed(Obstacle),
}

/// Decides what becomes of a stack slot.
pub fn examine<'m>(facts: &mut impl Facts<'m, Module>, slot: Site) -> Result<Removal, Refusal> {
    let (module, function) = (facts.program(), slot.function);
    let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
    let generic = Type::Pointer(space::GENERIC);
    let (Op::Alloca { size, align }, true) = (module[slot].op, module[slot].ty == generic) else {
        return Err(Refusal::Unrelated);
    };
    let all = module.digest::<Fills>(function).0.get(&slot.inst).into_iter().flatten();
    let fills: Vec<Fill> =
        all.copied().filter(|fill| lies_in(residence_of(facts, function, fill.source), PARAMETER)).collect();
    // A slot that just holds a field or two is not worth a remark.
    let bulk = fills.iter().find(|fill| body[fill.inst].op == Op::Call);
    let refuse = |obstacle| if bulk.is_some() { Refusal::Needed(obstacle) } else { Refusal::Unrelated };
    let first = *bulk.or(fills.first()).filter(|_| size != Access::UNKNOWN_SIZE).ok_or(Refusal::Unrelated)?;
    let because = |inst, reason| refuse(Obstacle::new(function.at(inst), reason));

    let origin = |fill: &Fill| {
        let (index, offset) = pointers.trace(module, fill.source).in_argument()?;
        Some((index, offset - fill.offset))
    };
    let extent = |index: usize| {
        let stated = module[function].signature.parameter(index);
        if stated.has(Flags::BYVAL) { stated.pointee_size } else { stated.dereferenceable }
    };
    let fixed = origin(&first)
        .filter(|&(index, offset)| offset >= 0 && offset as u64 + u64::from(size) <= extent(index));
    let (source, offset, fills): (_, _, Vec<_>) = match fixed {
        Some((index, offset)) => {
            let mirrored = fills.iter().filter(|fill| origin(fill) == fixed);
            (Value::Argument(index as u32), offset, mirrored.map(|fill| fill.inst).collect())
        }
        None => (first.source, 0, vec![first.inst]),
    };
    let source_align = alignment_of(facts, function, source).plus(offset).align();
    let lowered = (source_align < align).then_some(source_align);
    let quarry =
        Quarry { function, address: Value::Inst(slot.inst), purpose: Purpose::Merge, lowered, fills: &fills };
    let trail = follow(facts, quarry).map_err(refuse)?;

    if module.type_of(function, source) != generic {
        return Err(because(first.inst, "is filled from another address space"));
    }
    if fixed.is_none() {
        if first.offset != 0 || first.length != Some(size.into()) {
            return Err(because(first.inst, "is larger than what is copied into it"));
        }
        let is_early = |&&user: &&InstId| user != first.inst && !body.dominates(first.inst, user);
        if let Some(&user) = trail.users.iter().find(is_early) {
            return Err(because(user, "may be used before it is filled"));
        }
        // A table could carry the address past the next fill, and so could a pointer made before this one.
        if trail.is_stored && body.cfg().on_cycle(body[first.inst].block) {
            return Err(because(first.inst, "is filled again while a table holds its address"));
        }
    }
    // The back end would copy the whole parameter instead of this part.
    if let Some(site) = trail.indirect
        && is_kernel(module, function)
        && can_address_parameters(&module[function]) != Some(true)
        && fixed.is_none_or(|(index, _)| extent(index) != u64::from(size))
    {
        return Err(refuse(Obstacle::new(site, remarks::NEEDS_ADDRESS)));
    }
    Ok(Removal { source, offset, fills, align: source_align, claims: trail.claims })
}

/// A stack slot is a copy of a kernel parameter, and is not needed.
pub struct SpareCopy;

impl Attribute for SpareCopy {
    type Program = Module;
    type Key = Site;
    type State = bool;
    const NAME: &'static str = "spare_copy";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Residence>().add::<Alignment>();
        trail::reads(reads);
    }

    fn update(slot: Site, cx: &mut Cx<'_, Self>) -> bool {
        match examine(cx, slot) {
            Ok(_) => true,
            Err(Refusal::Unrelated) => cx.give_up("is no copy of an unwritten kernel parameter", slot),
            Err(Refusal::Needed(obstacle)) => cx.give_up(obstacle.reason, obstacle.site),
        }
    }
}

impl Fact for SpareCopy {
    const ABOUT: &'static str = "the stack slot is a copy of a kernel parameter, and is not needed";

    fn applies(module: &Module, site: Site) -> bool {
        matches!(module[site].op, Op::Alloca { .. })
    }
}

/// Replaces spare copies with their sources.
pub struct RemoveCopies;

impl Rewriter for RemoveCopies {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<SpareCopy>(module.definitions().flat_map(|function| candidates(module, function)));
    }

    /// Copies in different functions may share a callee, whose claims must suit them all.
    fn plan_module(&self, mut solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let mut lowest = FxHashMap::default();
        for slot in module.definitions().flat_map(|function| candidates(module, function)) {
            let is_spare = solution.get::<SpareCopy>(slot);
            let Some(Ok(removal)) = is_spare.then(|| examine(&mut solution, slot)) else { continue };
            for &claim in &removal.claims {
                let align = lowest.entry(claim).or_insert(Align::MAX);
                if removal.align < *align {
                    *align = removal.align;
                    plan.edits.push(match claim {
                        Claim::Load(site) => Edit::Align(site, *align),
                        Claim::Attribute(target) => Edit::Annotate(target, Annotation::Align(*align)),
                    });
                }
            }
            plan.edits.push(Edit::Rewrite(replace(module, slot, &removal)));
            plan.remarks.push(remarks::copy_removed(module, slot, removal.fills[0]));
        }
    }
}

fn replace(module: &Module, slot: Site, removal: &Removal) -> Rewrite {
    let (function, mut rewrite) = (slot.function, Rewrite::default());
    let mut source = Operand::Existing(function, removal.source);
    if removal.offset != 0 {
        let bytes = Operand::Existing(function, Value::int(64, removal.offset));
        source = rewrite.push(Step::Build(Build::Insert(slot.into(), New::Offset(source, bytes))));
    }
    rewrite.push(Step::ReplaceUses(function, Value::Inst(slot.inst), source));
    let is_marker = |&&user: &&InstId| {
        module.call(function.at(user)).is_some_and(|call| call.intrinsic() == Some(Intrinsic::Lifetime))
    };
    let markers = module[function].body.users(Value::Inst(slot.inst)).iter().filter(is_marker);
    for &inst in markers.chain(&removal.fills).chain([&slot.inst]) {
        rewrite.push(Step::Erase(function.at(inst)));
    }
    rewrite
}
