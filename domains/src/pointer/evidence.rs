//! What code that has already run shows of a pointer: it was accessed, here or in a callee, or found not to be null.
//!
//! Only uses that dominate the place count. As the pointer's definition dominates them in turn, they saw the
//! value that it has there.

use super::Need;
use optimist_framework::{Facts, Lattice};
use optimist_ir::*;

/// A pointer's first uses are searched, up to this many.
const USES: usize = 32;
/// At most this many of them are calls that are asked what they need.
const CALLS: usize = 4;

/// What the access at `inst` needs of the pointer that lies `offset` bytes before `address`.
fn accessed(function: &Function, inst: InstId, address: Value, offset: Option<i64>) -> Option<Need> {
    let (access, place) = function.body[inst].op.access()?;
    (!access.volatile && access.size > 0 && address.is(function.body.operands(inst)[place])).then(|| {
        let align = crate::alignment::Congruence::from(access.align);
        let end = offset.and_then(|offset| u64::try_from(offset).ok()?.checked_add(access.bytes()?));
        Need {
            nonnull: true,
            align: offset.map_or_else(Lattice::worst, |offset| align.plus(offset.wrapping_neg())),
            bytes: end.unwrap_or(0),
        }
    })
}

/// If `test` compares `pointer` with null, the side of a branch on it where that is not null.
pub(super) fn nonnull_side(body: &Body, test: InstId, pointer: Value) -> Option<usize> {
    let Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne)) = body[test].op else { return None };
    let operands = body.operands(test);
    (pointer.is_local()
        && operands.contains(&pointer)
        && operands.iter().any(|operand| matches!(operand, Value::Null(_))))
    .then_some(usize::from(predicate == Predicate::Eq))
}

/// Whether `site` is only reached by way of one side of a branch.
fn guards(body: &Body, branch: InstId, side: usize, site: InstId) -> bool {
    let next = body.successors(body[branch].block).nth(side).filter(|_| body[branch].op == Op::Branch);
    next.is_some_and(|next| {
        body.predecessors(next).len() == 1 && body.dominators().dominates(next, body[site].block)
    })
}

/// Calls `each` with the instructions before `site` that show something of `pointer`, until it returns true.
/// Returns whether it did. The bytes that an access shows may have been freed since.
pub fn any_evidence(
    module: &Module,
    site: Site,
    pointer: Value,
    mut each: impl FnMut(InstId, Need) -> bool,
) -> bool {
    let (function, body) = (&module[site.function], &module[site.function].body);
    let Type::Pointer(space) = module.type_of(site.function, pointer) else { return false };
    let mut shows = |inst: InstId, need: Option<Need>, is_test: bool| {
        need.is_some_and(|need| {
            each(inst, Need { nonnull: need.nonnull && (is_test || function.excludes_null(space)), ..need })
        })
    };
    let is_earlier = |&inst: &InstId| body.dominates(inst, site.inst);
    body.users(pointer).iter().take(USES).copied().filter(is_earlier).any(|user| {
        let further = || body.users(Value::Inst(user)).iter().take(USES).copied();
        match body[user].op {
            Op::Compare(_) => nonnull_side(body, user, pointer).is_some_and(|side| {
                further().any(|branch| guards(body, branch, side, site.inst))
                    && shows(user, Some(Need { nonnull: true, ..Need::worst() }), true)
            }),
            Op::Gep if body[user].flags.contains(InstFlags::INBOUNDS) => {
                let offset = body.gep(user).constant_offset();
                further()
                    .filter(is_earlier)
                    .any(|inst| shows(inst, accessed(function, inst, Value::Inst(user), offset), false))
            }
            _ => shows(user, accessed(function, user, pointer, Some(0)), false),
        }
    })
}

/// Calls `each` with what the calls before `site` need of `pointer`, until it returns true. Returns whether it
/// did. The caller must read [`Required`](super::Required).
pub fn any_earlier_call<'m>(
    facts: &mut impl Facts<'m, Module>,
    site: Site,
    pointer: Value,
    mut each: impl FnMut(Need) -> bool,
) -> bool {
    let (module, body) = (facts.program(), &facts.program()[site.function].body);
    let is_earlier_call = |&&user: &&InstId| body[user].op.is_call() && body.dominates(user, site.inst);
    let calls = body.users(pointer).iter().take(USES).filter(is_earlier_call).take(CALLS);
    calls.filter_map(|&user| module.call(site.function.at(user))).any(|call| {
        let index = call.arguments().iter().position(|&argument| pointer.is(argument));
        index.is_some_and(|index| each(Need::of_call(facts, &call, index)))
    })
}
