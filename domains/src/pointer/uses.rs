//! Walks the live uses of a pointer and of all that is computed from it.

use crate::values::Live;
use optimist_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// What an instruction does with a pointer.
#[derive(Clone, Copy, Debug)]
pub enum Use<'m> {
    /// It loads, stores or updates what the pointer points to.
    Access(Access, ModRef),
    /// It passes the pointer as this argument.
    Argument(Call<'m>, usize),
    /// It calls the pointer.
    Called,
    /// It compares the pointer with this value.
    Compared(Predicate, Value),
    /// It returns the pointer.
    Returned,
    /// It stores the pointer itself to this address.
    Stored(Value),
    /// It takes the pointer's address as an integer, without the right to access anything.
    Address,
    /// It does anything else.
    Escapes,
}

/// What a walk does after a use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// It goes on.
    Continue,
    /// It goes on, and takes the instruction's result for a copy of the pointer.
    Follow,
    /// It ends.
    Stop,
}

/// Calls `visit` with each live instruction that uses `root` or a pointer computed from it, with that
/// pointer and the use. Offsets, casts, phis and selects are followed, and not shown.
pub fn for_each_use<'m>(
    module: &'m Module,
    function: FunctionId,
    live: &Live,
    root: Value,
    visit: impl FnMut(Site, Value, Use<'m>) -> Next,
) {
    for_each_use_among(module, function, live, root, module[function].body.users(root), visit);
}

/// As [`for_each_use`], starting from some users of `root`, which may be a constant.
pub fn for_each_use_among<'m>(
    module: &'m Module,
    function: FunctionId,
    live: &Live,
    root: Value,
    first: &[InstId],
    mut visit: impl FnMut(Site, Value, Use<'m>) -> Next,
) {
    let body = &module[function].body;
    let (mut pending, mut seen) = (SmallVec::<[InstId; 32]>::new(), FxHashSet::default());
    let mut next = Some(root);
    while let Some(pointer) = next.take().or_else(|| pending.pop().map(Value::Inst)) {
        let (users, mut last) = (if pointer.is(root) { first } else { body.users(pointer) }, None);
        for &inst in users.iter().filter(|&&inst| last.replace(inst) != Some(inst) && live.contains(inst)) {
            let (op, site) = (body[inst].op, function.at(inst));
            let mut is_copy = false;
            match op {
                // These have one pointer operand, so each is met once, unless the walk started within a loop.
                Op::Gep | Op::Cast(CastOp::AddressSpace) if !Value::Inst(inst).is(root) => pending.push(inst),
                Op::Gep
                | Op::Cast(CastOp::AddressSpace | CastOp::Bit)
                | Op::Phi
                | Op::Select
                | Op::Freeze => is_copy = true,
                _ => {
                    let operands = body.operands(inst);
                    for place in (0..operands.len()).filter(|&place| pointer.is(operands[place])) {
                        match use_at(module, site, place)
                            .map_or(Next::Continue, |used| visit(site, pointer, used))
                        {
                            Next::Continue => {}
                            Next::Follow => is_copy = true,
                            Next::Stop => return,
                        }
                    }
                }
            }
            if is_copy
                && !Value::Inst(inst).is(root)
                && body[inst].flags.contains(InstFlags::USED)
                && seen.insert(inst)
            {
                pending.push(inst);
            }
        }
    }
}

/// The use that an instruction makes of one operand. A mention in an assumption is none.
#[inline(always)]
pub fn use_at(module: &Module, site: Site, place: usize) -> Option<Use<'_>> {
    let operands = module[site.function].body.operands(site.inst);
    if let Some(call) = module.call(site) {
        return match place {
            _ if place < call.arguments().len() => Some(Use::Argument(call, place)),
            _ if place == operands.len() - 1 => Some(Use::Called),
            _ => (call.intrinsic() != Some(Intrinsic::Assume)).then_some(Use::Escapes),
        };
    }
    Some(match (module[site].op, place) {
        (Op::Load(access), _) => Use::Access(access, ModRef::READ),
        (Op::Store(access), 1) => Use::Access(access, ModRef::WRITE),
        (Op::Store(_), _) => Use::Stored(operands[1]),
        (Op::Atomic(access), 0) => Use::Access(access, ModRef::all()),
        (Op::Compare(predicate), _) => Use::Compared(predicate, operands[1 - place]),
        (Op::Return, _) => Use::Returned,
        (Op::Cast(CastOp::PtrToAddr), _) => Use::Address,
        _ => Use::Escapes,
    })
}
