//! The start of a statically scheduled loop.

use crate::code::{Code, I32, int};
use optimist_ir::*;

/// How `__kmpc_for_static_init_*` or `__kmpc_distribute_static_init_*` shares out a loop. The numbers and
/// the arithmetic are those of `for_static_init` in Workshare.cpp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// Chunks of a given size go to the threads in turn.
    Chunks,
    /// Each thread gets one run, and their lengths differ by one at most.
    Even,
    /// Among teams, whatever thread asks.
    Teams,
    /// In any other way.
    Other,
}

impl Schedule {
    pub fn of(call: &Call<'_>) -> Schedule {
        const MODIFIERS: i64 = 3 << 29;
        let has_chunk = call.arguments()[8].signed().is_none_or(|chunk| chunk > 0);
        match call.arguments()[2].signed().map(|kind| kind & !MODIFIERS) {
            Some(33) if has_chunk => Schedule::Chunks,
            Some(33 | 34) => Schedule::Even,
            Some(91 | 92) => Schedule::Teams,
            _ => Schedule::Other,
        }
    }
}

/// Arithmetic on a loop's counter, made before one call.
struct Counter<'a, 'm> {
    code: &'a mut Code<'m>,
    at: Operand,
    bits: u8,
    is_signed: bool,
}

impl Counter<'_, '_> {
    fn make(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        let op = match op {
            BinaryOp::SDiv if !self.is_signed => BinaryOp::UDiv,
            BinaryOp::SRem if !self.is_signed => BinaryOp::URem,
            op => op,
        };
        self.code.insert(self.at, New::Binary(op, a, b))
    }

    fn is_less(&mut self, a: Operand, b: Operand) -> Operand {
        self.code
            .insert(self.at, New::Compare(if self.is_signed { Predicate::Slt } else { Predicate::Ult }, a, b))
    }

    fn is_equal(&mut self, a: Operand, b: Operand) -> Operand {
        self.code.insert(self.at, New::Compare(Predicate::Eq, a, b))
    }

    fn select(&mut self, test: Operand, a: Operand, b: Operand) -> Operand {
        self.code.insert(self.at, New::Select(test, a, b))
    }

    /// Chunk n goes to thread n modulo the team's size.
    fn chunks(
        &mut self,
        [lower, upper]: [Operand; 2],
        (thread, size): (Operand, Operand),
        chunk: Operand,
    ) -> Share {
        use BinaryOp::*;
        let is_positive = self.code.insert(self.at, New::Compare(Predicate::Sgt, chunk, int(self.bits, 0)));
        let length = self.select(is_positive, chunk, int(self.bits, 1));
        let (skipped, span) = (self.make(Mul, thread, length), self.make(Sub, upper, lower));
        let last_chunk = self.make(SDiv, span, length);
        let last_thread = self.make(SRem, last_chunk, size);
        let (start, stride) = (self.make(Add, lower, skipped), self.make(Mul, size, length));
        Share { start, length, stride, is_last: self.is_equal(thread, last_thread) }
    }

    /// The first threads each take one of the iterations that are left over.
    fn even(&mut self, [lower, upper]: [Operand; 2], (thread, size): (Operand, Operand)) -> Share {
        use BinaryOp::*;
        let (zero, one, span) = (int(self.bits, 0), int(self.bits, 1), self.make(Sub, upper, lower));
        let total = self.make(Add, span, one);
        let (least, left_over) = (self.make(SDiv, total, size), self.make(SRem, total, size));
        let takes_more = self.is_less(thread, left_over);
        let (extra, extras_before) =
            (self.select(takes_more, one, zero), self.select(takes_more, thread, left_over));
        let plain_before = self.make(Mul, thread, least);
        let skipped = self.make(Add, plain_before, extras_before);
        let (start, length) = (self.make(Add, lower, skipped), self.make(Add, least, extra));
        let done = self.make(Add, skipped, length);
        let (ends_loop, has_work) = (self.is_equal(done, total), self.is_less(zero, length));
        Share { start, length, stride: total, is_last: self.make(And, ends_loop, has_work) }
    }
}

/// A thread's first run of iterations.
struct Share {
    start: Operand,
    length: Operand,
    /// The distance to its next run.
    stride: Operand,
    /// Whether the loop's last iteration is this thread's.
    is_last: Operand,
}

/// Replaces a call with its arithmetic, for a thread whose number and team size are given. Each iteration goes
/// to the thread that the runtime gives it to, as OpenMP promises of two loops with the same schedule.
pub(crate) fn expand(
    code: &mut Code,
    module: &Module,
    call: &Call<'_>,
    schedule: Schedule,
    is_signed: bool,
    team: (Operand, Operand),
) {
    let (at, ty) = (call.site.into(), module.type_of(call.site.function, call.arguments()[8]));
    let [last, lower, upper, stride, chunk] = [3, 4, 5, 6, 8].map(|index| code.argument(call.site, index));
    let bounds = [lower, upper].map(|address| code.insert(at, New::Load(ty, address)));
    let team = <[_; 2]>::from(team).map(|number| code.insert(at, New::Cast(CastOp::ZExt, number, ty))).into();
    let bits = if ty == I32 { 32 } else { 64 };
    let mut counter = Counter { code, at, bits, is_signed };
    let share = match schedule {
        Schedule::Chunks => counter.chunks(bounds, team, chunk),
        _ => counter.even(bounds, team),
    };
    let after = counter.make(BinaryOp::Add, share.start, share.length);
    let end = counter.make(BinaryOp::Sub, after, int(bits, 1));
    let is_last = code.insert(at, New::Cast(CastOp::ZExt, share.is_last, I32));
    for (value, address) in [(is_last, last), (share.start, lower), (end, upper), (share.stride, stride)] {
        code.insert(at, New::Store(value, address, None));
    }
    code.step(Step::Erase(call.site));
    if schedule == Schedule::Chunks && is_signed && call.arguments()[8].signed() == Some(1) {
        crate::chunks::sharpen(code, module, call);
    }
}
