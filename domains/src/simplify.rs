//! Folds constants, removes dead code, and makes indirect calls with one target direct.
//!
//! A value that is "this constant, or poison" may become the constant, and code that never runs may become
//! anything. No function is deleted, and no signature changes.

use crate::values::{Live, Liveness};
use optimist_ir::*;
use std::collections::BTreeSet;

pub(crate) struct Simplify;

impl Rewriter for Simplify {
    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let (module, live) = (solution.program(), solution.get::<Liveness>(function));
        fold_constants(module, function, &live, plan);
        let body = &module[function].body;
        let cuts = live.narrowed(body).filter_map(|block| cut(body, function, block, &live));
        plan.edits.extend(cuts.map(Edit::from));
        plan.edits.extend(dead_targets(body, &live).map(|inst| Step::Unreachable(function.at(inst)).into()));
        let indirect =
            body.calls().iter().filter(|call| call.callee == Callee::Indirect && live.contains(call.inst));
        for call in indirect.filter_map(|call| module.call(function.at(call.inst))) {
            let values = live.values(module, call.called_value());
            let mut targets = live.targets(module, &call).into_iter().flatten();
            // A target that is not also null is a constant, which is folded anyway.
            if let (Some(target), None, None) = (targets.next(), targets.next(), values.only()) {
                plan.edits.push(Step::SetCallee(call.site, target).into());
            }
        }
    }
}

fn fold_constants(module: &Module, function: FunctionId, live: &Live, plan: &mut Plan) {
    let body = &module[function].body;
    let replace = |old, new| Step::ReplaceUses(function, old, Operand::Existing(function, new));
    for index in 0..module[function].parameters.len() {
        let argument = Value::Argument(index as u32);
        if let Some(new) =
            live.values(module, argument).constant().filter(|_| !body.users(argument).is_empty())
        {
            plan.edits.push(replace(argument, new).into());
        }
    }
    for &(inst, values) in live.known_results() {
        // The result of a `musttail` call must be what is returned.
        let Some(new) = values.constant().filter(|_| !body[inst].flags.contains(InstFlags::MUST_TAIL)) else {
            continue;
        };
        let has_effect =
            body[inst].op.is_call() || body[inst].op.access().is_some_and(|(access, _)| !access.is_simple());
        let erase = (!has_effect).then_some(Step::Erase(function.at(inst)));
        plan.edits.push(Edit::Rewrite(Rewrite {
            steps: [replace(Value::Inst(inst), new)].into_iter().chain(erase).collect(),
        }));
    }
}

/// Where each dead block starts that stays the target of a live `switch` or `invoke`.
fn dead_targets(body: &Body, live: &Live) -> impl Iterator<Item = InstId> {
    let stays = |&from: &BlockId| {
        let last = body.terminator(from);
        matches!(body[last].op, Op::Switch | Op::Invoke) && live.contains(last)
    };
    let targets = live.narrowed(body).filter(stays).flat_map(|from| body.successors(from));
    let dead: BTreeSet<_> = targets.filter(|&block| !live.has_block(body, block)).collect();
    dead.into_iter()
        .filter_map(|block| body.block(block).find(|&inst| body[inst].op != Op::Phi))
        .filter(|&inst| !matches!(body[inst].op, Op::Unreachable | Op::LandingPad { .. } | Op::Unknown))
}

/// The step that cuts off the dead code after a live block, if there is any.
fn cut(body: &Body, function: FunctionId, block: BlockId, live: &Live) -> Option<Step> {
    let last = body.terminator(block);
    if !live.contains(last) {
        let first_dead = body.block(block).find(|&inst| !live.contains(inst))?;
        let must_stay = body[InstId(first_dead.0 - 1)].flags.contains(InstFlags::MUST_TAIL);
        return (body[first_dead].op != Op::Unreachable && !must_stay)
            .then_some(Step::Unreachable(function.at(first_dead)));
    }
    let site = function.at(last);
    match body[last].op {
        Op::Invoke => {
            (!live.has_edge(block, body.successors(block).next_back()?)).then_some(Step::DropUnwindEdge(site))
        }
        Op::Branch | Op::Switch if !body.operands(last).is_empty() => {
            let mut taken = live.successors(body, block);
            let Some(first) = taken.next() else { return Some(Step::Unreachable(site)) };
            taken.all(|next| next == first).then_some(Step::Jump(site, first))
        }
        _ => None,
    }
}
