//! Teams that may be smaller than their block, in a kernel that turns SPMD.
//!
//! In SPMD mode the runtime's barrier waits for the whole block, also for threads that a `num_threads` or `if`
//! clause leaves out (`__kmpc_barrier` in Synchronization.cpp). So such a team is *counted*: thread 0 writes its
//! size to shared memory before the region, and each barrier in the region waits for that many threads. The
//! runtime's own barriers at both ends of a region order that record against the team.

use crate::code::{Code, I32, int};
use crate::place::allocation::SHARED;
use crate::regions::{Region, argument};
use optimist_ir::*;

/// The runtime's number for the barrier of a team in generic mode. SPMD mode leaves it free.
const NAMED_BARRIER: i64 = 7;

impl Code<'_> {
    /// The addresses of the team's size, and of the number of arrivals at its barriers.
    fn record(&mut self, at: Operand) -> (Operand, Operand) {
        let record = self.counted_team.unwrap_or_else(|| {
            let name = "counted_team".to_owned();
            self.step(Step::Global { name, named_after: None, size: 8, align: Align::of(4), space: SHARED })
        });
        self.counted_team = Some(record);
        (record, self.insert(at, New::Offset(record, int(32, 4))))
    }

    /// The size of the team.
    pub fn counted_size(&mut self, at: Operand) -> Operand {
        let (size, _) = self.record(at);
        self.insert(at, New::Load(I32, size))
    }

    /// Decides the size of a region's team, given the number that it asks for, and records it. Returns the size.
    ///
    /// On NVIDIA the runtime's reduction shuffles among all lanes of a warp (Reduction.cpp). So there a team that
    /// `reduces` is the whole block, whole warps or one thread, as in generic mode (`determineNumberOfThreads`).
    pub fn count_team(&mut self, region: &Region<'_>, reduces: bool) -> Operand {
        let (site, at) = (region.call.site, region.call.site.into());
        let (wanted, block) = (self.argument(site, argument::THREADS), self.block_size(at));
        let mut part = wanted;
        if reduces && !self.is_amdgcn {
            let warps = self.insert(at, New::Binary(BinaryOp::And, wanted, int(32, -32)));
            let is_small = self.insert(at, New::Compare(Predicate::Eq, warps, int(32, 0)));
            part = self.insert(at, New::Select(is_small, int(32, 1), warps));
        }
        // Less one, both 0 and -1 compare as large. Either means that there is no clause.
        let [last, last_in_block] =
            [wanted, block].map(|it| self.insert(at, New::Binary(BinaryOp::Sub, it, int(32, 1))));
        let is_part = self.insert(at, New::Compare(Predicate::Ult, last, last_in_block));
        let size = self.insert(at, New::Select(is_part, part, block));
        let size = self.unless_off(region, size);
        let (size_address, arrivals) = self.record(at);
        let first = self.insert(at, New::Store(size, size_address, None));
        self.insert(at, New::Store(int(32, 0), arrivals, None));
        self.guard(first, at, 1);
        size
    }

    /// `threads`, or one if a region's `if` clause is false.
    pub fn unless_off(&mut self, region: &Region<'_>, threads: Operand) -> Operand {
        let (site, at) = (region.call.site, region.call.site.into());
        let condition = self.argument(site, argument::CONDITION);
        let is_off = self.insert(at, New::Compare(Predicate::Eq, condition, int(32, 0)));
        self.insert(at, New::Select(is_off, int(32, 1), threads))
    }

    /// A barrier for the team.
    pub fn counted_barrier(&mut self, site: Site) {
        let (start, end) = self.split(site.into());
        let [whole, part, alone, several] = self.blocks(site.function);
        let (size, block) = (self.counted_size(start), self.block_size(start));
        let is_whole = self.insert(start, New::Compare(Predicate::Eq, size, block));
        self.insert(start, New::Branch(is_whole, whole, part));
        self.block_barrier(whole);
        self.insert(whole, New::Jump(end));
        let is_alone = self.insert(part, New::Compare(Predicate::Eq, size, int(32, 1)));
        self.insert(part, New::Branch(is_alone, alone, several));
        self.flush(alone);
        self.insert(alone, New::Jump(end));
        let spinning =
            if self.is_amdgcn { several } else { self.wait_in_warps(site.function, several, size, end) };
        self.spin(site.function, spinning, size, end);
    }

    /// NVIDIA has a barrier for a number of whole warps (PTX ISA, "bar"). Returns the block for any other size.
    fn wait_in_warps(
        &mut self,
        function: FunctionId,
        start: Operand,
        size: Operand,
        end: Operand,
    ) -> Operand {
        let [whole, other] = self.blocks(function);
        let rest = self.insert(start, New::Binary(BinaryOp::And, size, int(32, 31)));
        let is_whole = self.insert(start, New::Compare(Predicate::Eq, rest, int(32, 0)));
        self.insert(start, New::Branch(is_whole, whole, other));
        let arguments = [(I32, int(32, NAMED_BARRIER)), (I32, size)];
        self.call(whole, "llvm.nvvm.barrier.cta.sync.count", Type::Void, &arguments);
        self.insert(whole, New::Jump(end));
        other
    }

    /// Each thread takes a ticket, and waits until its round of `size` tickets is sold out. The warps of a block
    /// all make progress, which the runtime's `namedBarrier` relies on too.
    fn spin(&mut self, function: FunctionId, start: Operand, size: Operand, end: Operand) {
        let ([wait, done], scope) = (self.blocks(function), self.block_scope());
        let (_, arrivals) = self.record(start);
        if self.is_amdgcn {
            // A wave has one program counter, so all its lanes must have their tickets before any waits.
            self.call(start, "llvm.amdgcn.wave.barrier", Type::Void, &[]);
        }
        self.insert(start, New::Fence(scope));
        let ticket = self.insert(start, New::AtomicAdd(int(32, 1), arrivals, scope));
        let place = self.insert(start, New::Binary(BinaryOp::URem, ticket, size));
        let round = self.insert(start, New::Binary(BinaryOp::Sub, ticket, place));
        self.insert(start, New::Jump(wait));
        self.pause(wait);
        let sold = self.insert(wait, New::AtomicAdd(int(32, 0), arrivals, scope));
        let arrived = self.insert(wait, New::Binary(BinaryOp::Sub, sold, round));
        let is_early = self.insert(wait, New::Compare(Predicate::Ult, arrived, size));
        self.insert(wait, New::Branch(is_early, wait, done));
        self.insert(done, New::Fence(scope));
        self.insert(done, New::Jump(end));
    }

    /// A point at which other threads may run. NVIDIA's `nanosleep` would need sm_70.
    fn pause(&mut self, at: Operand) {
        if self.is_amdgcn {
            self.call(at, "llvm.amdgcn.s.sleep", Type::Void, &[(I32, int(32, 1))]);
        } else {
            let lanes = self.call(at, "llvm.nvvm.activemask", I32, &[]);
            self.call(at, "llvm.nvvm.bar.warp.sync", Type::Void, &[(I32, lanes)]);
        }
    }
}
