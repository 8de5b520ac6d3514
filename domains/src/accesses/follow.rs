//! Follows an address forward through one function, to all that is done with it.

use optimist_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// What an instruction does with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It loads from there.
    Load(Access),
    /// It stores there.
    Store(Access),
    /// It is the source of a copy.
    CopyFrom,
    /// It is this argument of any other call.
    Pass(usize),
    /// Anything else, after which the address may be anywhere.
    Escape,
}

/// One use of an address, or of one that is computed from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The instruction.
    pub inst: InstId,
    /// What it does.
    pub action: Action,
    /// How far from the address it does that. `None` if that varies, or if it may use another address.
    pub offset: Option<i64>,
}

/// Calls `each` with every use that `users` make of `address`, directly or by way of `getelementptr`, casts,
/// phis and selects, until it returns `None`. Comparisons and lifetime markers are left out.
pub fn follow(
    module: &Module,
    function: FunctionId,
    address: Value,
    users: &[InstId],
    mut each: impl FnMut(Use) -> Option<()>,
) -> Option<()> {
    let body = &module[function].body;
    let mut pending = SmallVec::<[(Value, &[InstId], Option<i64>); 8]>::new();
    let mut merges = FxHashSet::default();
    pending.push((address, users, Some(0)));
    while let Some((pointer, users, offset)) = pending.pop() {
        for inst in users.chunk_by(|a, b| a == b).map(|repeats| repeats[0]) {
            let mut derive =
                |offset| pending.push((Value::Inst(inst), body.users(Value::Inst(inst)), offset));
            match body[inst].op {
                Op::Gep => derive(offset.and_then(|at| at.checked_add(body.gep(inst).constant_offset()?))),
                Op::Cast(CastOp::AddressSpace) => derive(offset),
                Op::Phi | Op::Select if merges.insert(inst) => derive(None),
                Op::Phi | Op::Select | Op::Compare(_) => {}
                _ => {
                    let places = body.operands(inst).iter().enumerate().filter(|entry| *entry.1 == pointer);
                    for action in places.filter_map(|(place, _)| action(module, function.at(inst), place)) {
                        each(Use { inst, action, offset })?;
                    }
                }
            }
        }
    }
    Some(())
}

fn action(module: &Module, site: Site, place: usize) -> Option<Action> {
    Some(match (module[site].op, module.call(site)) {
        (Op::Load(access), _) => Action::Load(access),
        (Op::Store(access), _) if place == 1 => Action::Store(access),
        (_, Some(call)) if place < call.arguments().len() => match call.intrinsic() {
            Some(Intrinsic::Lifetime) => return None,
            Some(Intrinsic::Copy) if place == 1 && !call.is_volatile() => Action::CopyFrom,
            _ => Action::Pass(place),
        },
        _ => Action::Escape,
    })
}
