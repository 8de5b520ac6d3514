//! Loops that are sure to end.
//!
//! A loop ends if each turn takes a counter one fixed step on and passes a test that leaves the loop, and
//!
//! - the step must not wrap and the test depends on the counter: it would come to branch on poison; or
//! - the counter may wrap, but cannot step over the values that fail the test; or
//! - the counter shrinks towards zero, and zero fails the test.
//!
//! If that is true of every loop, and each has one entry, no execution is endless: it would stay for good in
//! some outermost loop. A loop with no such exit is not counted, even where an overflow would end it in theory.

use crate::values::Live;
use optimist_ir::*;
use smallvec::SmallVec;

/// A test is followed back to its counter through at most this many instructions.
const DEPTH: usize = 6;
/// The search ends when the loops' sizes add up to this many times the function's.
const NESTING: usize = 16;

/// How a phi changes from one turn to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// It moves by a constant, and becomes poison instead of wrapping.
    Steady,
    /// It moves by a constant with this many low zeros, and wraps.
    Wrapping(u32),
    /// It is shifted or divided down.
    Shrinking,
}

struct Loop<'a> {
    body: &'a Body,
    header: BlockId,
    /// The blocks that go back to the header.
    latches: &'a [BlockId],
    /// By block, the header of the last loop that was found to hold it.
    owners: &'a [Option<BlockId>],
}

impl Loop<'_> {
    fn has(&self, block: BlockId) -> bool {
        self.owners[block.index()] == Some(self.header)
    }

    /// If `phi` is a counter: how it changes, and its next value.
    fn counter(&self, phi: InstId) -> Option<(Change, InstId)> {
        let body = self.body;
        (body[phi].op == Op::Phi && body[phi].block == self.header).then_some(())?;
        let mut later = body.incoming(phi).filter(|(_, from)| self.latches.binary_search(from).is_ok());
        let next = later.next()?.0.inst()?;
        later.all(|(value, _)| value == Value::Inst(next)).then_some(())?;
        let &[from, by] = body.operands(next) else { return None };
        let by = by.unsigned().filter(|&by| by != 0 && from == Value::Inst(phi))?;
        let cannot_wrap =
            body[next].flags.intersects(InstFlags::NO_SIGNED_WRAP | InstFlags::NO_UNSIGNED_WRAP);
        let change = match body[next].op {
            Op::Gep | Op::Binary(BinaryOp::Add | BinaryOp::Sub) if cannot_wrap => Change::Steady,
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) => Change::Wrapping(by.trailing_zeros()),
            Op::Binary(BinaryOp::LShr) => Change::Shrinking,
            Op::Binary(BinaryOp::UDiv) if by > 1 => Change::Shrinking,
            _ => return None,
        };
        Some((change, next))
    }

    /// Whether branching on `value` is undefined once some steady counter is poison.
    fn follows_steady_counter(&self, value: Value, depth: usize) -> bool {
        let Some(inst) = value.inst().filter(|&inst| self.has(self.body[inst].block)) else { return false };
        let count = match self.body[inst].op {
            Op::Phi => return self.counter(inst).is_some_and(|(change, _)| change == Change::Steady),
            Op::Load(access) if access.is_simple() => 1,
            // Only its condition is sure to make it poison.
            Op::Select => 1,
            Op::Binary(_) | Op::Cast(_) | Op::Compare(_) | Op::Gep => 3,
            _ => 0,
        };
        let mut operands = self.body.operands(inst).iter().take(count);
        depth > 0 && operands.any(|&operand| self.follows_steady_counter(operand, depth - 1))
    }

    /// Whether `counted` is a counter, or its next value, that cannot keep `counted stays bound` true.
    fn runs_out(&self, counted: Value, stays: Predicate, bound: Value) -> Option<bool> {
        let inst = counted.inst()?;
        let stepped =
            || self.counter(self.body.operands(inst).first()?.inst()?).filter(|found| found.1 == inst);
        let Type::Int(bits) = self.body[inst].ty else { return None };
        Some(match self.counter(inst).or_else(stepped)?.0 {
            Change::Steady => true,
            Change::Wrapping(zeros) => {
                let is_fixed = bound.inst().is_none_or(|inst| !self.has(self.body[inst].block));
                (is_fixed || !matches!(stays, Predicate::Eq | Predicate::Ne))
                    && failing_run(stays, bound, bits) >= 1 << zeros
            }
            Change::Shrinking => match stays {
                Predicate::Ne => bound.signed()? == 0,
                Predicate::Uge => bound.signed()? != 0,
                Predicate::Sgt => bound.signed()? >= 0,
                _ => stays == Predicate::Ugt,
            },
        })
    }

    /// Whether `block` ends in a test that each turn passes, and that must fail at last.
    fn ends_at(&self, block: BlockId) -> bool {
        let (body, branch) = (self.body, self.body.terminator(block));
        let Some(exit) = body.successors(block).position(|next| !self.has(next)) else { return false };
        let (Op::Branch | Op::Switch, Some(&test)) = (body[branch].op, body.operands(branch).first()) else {
            return false;
        };
        let is_counted = match test.inst().map(|inst| (body[inst].op, body.operands(inst))) {
            Some((Op::Compare(predicate), &[left, right])) if body[branch].op == Op::Branch => {
                let stays = if exit == 0 { predicate.inverse() } else { predicate };
                self.runs_out(left, stays, right) == Some(true)
                    || self.runs_out(right, stays.swapped(), left) == Some(true)
            }
            _ => false,
        };
        (is_counted || self.follows_steady_counter(test, DEPTH))
            && self.latches.iter().all(|&latch| body.dominators().dominates(block, latch))
    }
}

/// How many consecutive values of `x` are sure to make `x stays bound` false.
fn failing_run(stays: Predicate, bound: Value, bits: u8) -> i128 {
    use Predicate::*;
    let (size, is_strict) = (1i128 << bits, i128::from(matches!(stays, Ult | Ugt | Slt | Sgt)));
    let below = match stays {
        Eq => return size - 1,
        Ne => return 1,
        Ult | Ule | Ugt | Uge => bound.unsigned().map(i128::from),
        Slt | Sle | Sgt | Sge => bound.signed().map(|bound| i128::from(bound) + size / 2),
    };
    let beyond = |below| if matches!(stays, Ult | Ule | Slt | Sle) { size - 1 - below } else { below };
    below.map_or(0, beyond) + is_strict
}

/// The branch that closes a live loop which may never end, if there is one.
pub(super) fn endless_loop(body: &Body, live: &Live) -> Option<InstId> {
    let cfg = body.cfg();
    if !cfg.has_cycle() {
        return None;
    }
    let (mut owners, mut budget) = (vec![None; body.blocks().len()], NESTING * body.blocks().len());
    for &header in cfg.order() {
        let goes_back = |&from: &BlockId| cfg.rank(from) >= cfg.rank(header) && live.has_edge(from, header);
        let mut latches: SmallVec<[BlockId; 2]> = body.predecessors(header).filter(goes_back).collect();
        latches.sort_unstable();
        let Some(&latch) = latches.first() else { continue };
        let (mut blocks, mut pending) = (vec![header], latches.to_vec());
        owners[header.index()] = Some(header);
        while let Some(block) = pending.pop() {
            // The entry reaches a latch without passing the header only if the loop has a second way in.
            if block == BlockId::ENTRY || budget == 0 {
                return Some(body.terminator(latch));
            }
            if owners[block.index()].replace(header) != Some(header) {
                budget -= 1;
                blocks.push(block);
                pending.extend(body.predecessors(block).filter(|&from| cfg.rank(from).is_some()));
            }
        }
        let found = Loop { body, header, latches: &latches, owners: &owners };
        if !blocks.iter().any(|&block| found.ends_at(block)) {
            return Some(body.terminator(latch));
        }
    }
    None
}

/// The function calls something that returns twice, which makes loops that its blocks do not show.
pub(crate) struct HasHiddenLoops(pub bool);

impl Digest for HasHiddenLoops {
    fn scan(module: &Module, function: FunctionId) -> Self {
        HasHiddenLoops(module.calls(function).any(|call| call.has(Flags::RETURNS_TWICE)))
    }
}
