//! Keeps the back end from a way of lowering parameters that it cannot finish.
//!
//! LLVM 22 moves all uses of a kernel's `byval` parameter into parameter memory unless one is a write, an
//! escape, a phi or a select. It then crashes on, or miscompiles, a comparison, a `freeze` or an `insertvalue`.
//! A removed copy can hand such uses to a parameter. A `select` that changes nothing makes it take a generic
//! address instead.

use crate::target::{by_value, is_kernel, is_lowered};
use crate::unwritten::{MarkParameters, Unwritten};
use optimist_ir::*;

/// The first use that the back end would try to move and cannot: the user, and the address that it uses.
fn immovable_use(body: &Body, parameter: Value) -> Option<(InstId, Value)> {
    let (mut pending, mut found) = (vec![parameter], None);
    while let Some(address) = pending.pop() {
        for &user in body.users(address) {
            match body[user].op {
                Op::Gep => pending.push(Value::Inst(user)),
                Op::Phi | Op::Select => return None,
                Op::Compare(_) | Op::Freeze | Op::Insert(_) | Op::Cast(CastOp::PtrToAddr) => {
                    found = found.or(Some((user, address)));
                }
                _ => {}
            }
        }
    }
    found
}

/// Makes the back end take a generic address of each unwritten parameter that needs one.
pub struct KeepGeneric;

impl Rewriter for KeepGeneric {
    fn seed(&self, solver: &mut Solver<'_>) {
        MarkParameters.seed(solver);
    }

    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let (module, body) = (solution.program(), &solution.program()[function].body);
        for argument in by_value(module, function).filter(|_| is_kernel(module, function)) {
            if let Some((user, address)) = immovable_use(body, Value::Argument(argument.index))
                && solution.get::<Unwritten>(argument)
                && !is_lowered(module, function)
            {
                let (site, mut rewrite) = (function.at(user), Rewrite::default());
                let [always, old] =
                    [Value::int(1, 1), address].map(|value| Operand::Existing(function, value));
                let same =
                    rewrite.push(Step::Build(Build::Insert(site.into(), New::Select(always, old, old))));
                rewrite.push(Step::Build(Build::ReplaceIn(site, address, same)));
                plan.edits.push(Edit::Rewrite(rewrite));
            }
        }
    }
}
