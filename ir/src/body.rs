//! A function's instructions and blocks, in flat arrays.

use crate::{Attributes, BlockId, CallInfo, Cfg, Dominators, Inst, InstId, Op, Store, Stored, Value};
use optimist_framework::graph::{Graph, group};
use optimist_framework::{warm_one, warm_run};
use std::iter::repeat_n;
use std::ops::Range;

/// What a reader fills in to make a [`Body`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct BodyParts {
    /// The instructions, block after block.
    pub insts: Stored<[Inst]>,
    /// The operands, one instruction's after another's.
    pub operands: Stored<[Value]>,
    /// The calls and invokes, in order.
    pub calls: Stored<[CallInfo]>,
    /// Each [`Op::Unknown`].
    pub unknown: Stored<[InstId]>,
    /// Each [`Op::Return`].
    pub returns: Stored<[InstId]>,
    /// The incoming blocks of each phi, one phi after another.
    pub incoming: Stored<[BlockId]>,
    /// The metadata of loads. A load whose `detail` is out of range has none.
    pub load_promises: Stored<[Stored<Attributes>]>,
    /// Each operand that is a function or a global, other than a direct call's callee.
    pub references: Stored<[(InstId, Value)]>,
    /// The blocks.
    pub cfg: Cfg,
}

/// An operand that is an instruction or an argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Use {
    /// The number of what is used. The arguments follow the instructions.
    pub used: u32,
    /// The number of the instruction that uses it.
    pub user: u32,
}

/// A function's code. A declaration's is empty.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Body {
    parts: BodyParts,
    /// By [`Use::used`], where its users start.
    first_users: Stored<[u32]>,
    users: Stored<[InstId]>,
    /// The size of all its tables, which follow the instructions.
    bytes: usize,
}

impl std::ops::Index<InstId> for Body {
    type Output = Inst;
    #[inline]
    fn index(&self, inst: InstId) -> &Inst {
        &self.parts.insts[inst.index()]
    }
}

/// An address computation: the base, plus the offset, plus each index times its scale.
#[derive(Clone, Copy, Debug)]
pub struct Gep<'m> {
    /// The pointer that it starts from.
    pub base: Value,
    /// The constant part, in bytes.
    pub offset: i64,
    terms: &'m [Value],
}

impl Gep<'_> {
    /// Each index that is not constant, with the bytes per step. An index is signed.
    #[inline]
    pub fn terms(&self) -> impl ExactSizeIterator<Item = (Value, i64)> {
        self.terms.chunks_exact(2).map(|term| (term[0], term[1].signed().unwrap_or(1)))
    }

    /// The offset, if there is no variable part.
    #[inline]
    pub fn constant_offset(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.offset)
    }
}

impl Body {
    /// Puts together the body of a function with this many `arguments`. The `uses` are in the order of the operands.
    #[inline]
    pub fn new(parts: BodyParts, arguments: usize, uses: &[Use], store: &impl Store) -> Self {
        let first_users = store.table(repeat_n(0, parts.insts.len() + arguments + 1));
        let users = store.table(repeat_n(InstId(0), uses.len()));
        group(uses.iter().map(|one| (one.used, InstId(one.user))), first_users, users);
        let bytes = store.bytes_since(&parts.insts);
        Body { parts, first_users: Stored::new(first_users), users: Stored::new(users), bytes }
    }

    pub(crate) fn warm_header(&self) {
        warm_one(&self.parts.calls);
        warm_one(&self.parts.load_promises);
        self.cfg().warm_header();
        warm_one(&self.users);
    }

    pub(crate) fn warm(&self) {
        warm_run(self.parts.insts.as_ptr(), self.bytes);
    }

    /// The number of instructions.
    #[inline]
    pub fn len(&self) -> usize {
        self.parts.insts.len()
    }

    /// Whether this is a declaration's body.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.parts.insts.is_empty()
    }

    /// Every instruction's number.
    #[inline]
    pub fn inst_ids(&self) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + use<> {
        (0..self.len() as u32).map(InstId)
    }

    /// Every instruction.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = (InstId, &Inst)> {
        self.inst_ids().zip(&self.parts.insts)
    }

    /// Every block.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.cfg().len() as u32).map(BlockId)
    }

    /// A block's instructions, in order.
    #[inline]
    pub fn block(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + Clone + use<> {
        self.span(block).map(InstId)
    }

    /// The numbers of a block's instructions.
    #[inline]
    pub fn span(&self, block: BlockId) -> Range<u32> {
        self.cfg().span(block)
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstId {
        InstId(self.span(block).end - 1)
    }

    /// Where a block's terminator can go, in its order, repeats included.
    #[inline]
    pub fn successors(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone {
        self.cfg().after(block).iter().copied()
    }

    /// The blocks that can go to `block`, once for each edge.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.cfg().before(block).iter().copied()
    }

    /// The control-flow graph, with blocks as vertices, computed on first use.
    pub fn graph(&self) -> &Graph {
        self.cfg().successors()
    }

    /// Orders and cycles of the control-flow graph.
    #[inline]
    pub fn cfg(&self) -> &Cfg {
        &self.parts.cfg
    }

    /// The dominator tree, computed on first use.
    #[inline]
    pub fn dominators(&self) -> &Dominators {
        self.cfg().dominators()
    }

    /// Whether every path from the entry to `later` passes `earlier` first.
    #[inline]
    pub fn dominates(&self, earlier: InstId, later: InstId) -> bool {
        let (from, to) = (self[earlier].block, self[later].block);
        if from == to { earlier < later } else { self.dominators().dominates(from, to) }
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, inst: InstId) -> &[Value] {
        let BodyParts { insts, operands, .. } = &self.parts;
        let start = self[inst].first_operand as usize;
        &operands
            [start..insts.get(inst.index() + 1).map_or(operands.len(), |next| next.first_operand as usize)]
    }

    #[inline]
    pub(crate) fn operand(&self, place: usize) -> &Value {
        &self.parts.operands[place]
    }

    /// A call's operands.
    #[inline]
    pub(crate) fn call_operands(&self, call: &CallInfo) -> &[Value] {
        &self.parts.operands[call.operands.start as usize..call.operands.end as usize]
    }

    /// The parts of an [`Op::Gep`].
    #[inline]
    pub fn gep(&self, inst: InstId) -> Gep<'_> {
        debug_assert_eq!(self[inst].op, Op::Gep);
        let operands = self.operands(inst);
        Gep { base: operands[0], offset: operands[1].signed().unwrap_or(0), terms: &operands[2..] }
    }

    /// Each value of an [`Op::Phi`], with the block that it comes from.
    #[inline]
    pub fn incoming(&self, phi: InstId) -> impl Iterator<Item = (Value, BlockId)> + Clone {
        debug_assert_eq!(self[phi].op, Op::Phi);
        self.operands(phi)
            .iter()
            .copied()
            .zip(self.parts.incoming[self[phi].detail as usize..].iter().copied())
    }

    /// What an [`Op::Load`]'s metadata (`!nonnull`, `!range` and so on) says, as the matching attributes.
    #[inline]
    pub fn load_promises(&self, load: InstId) -> &Attributes {
        self.parts
            .load_promises
            .get(self[load].detail as usize)
            .map_or(Attributes::none(), |promises| promises)
    }

    /// Whether any load has `!invariant.load`, which [`Body::load_promises`] gives as `readonly`.
    pub fn has_invariant_load(&self) -> bool {
        self.parts.load_promises.iter().any(|promises| promises.has(crate::Flags::READONLY))
    }

    /// The calls and invokes, in order. [`crate::Module::calls`] gives richer views of them.
    #[inline]
    pub fn calls(&self) -> &[CallInfo] {
        &self.parts.calls
    }

    /// Each operand that is a function or a global, other than a direct call's callee.
    pub fn references(&self) -> &[(InstId, Value)] {
        &self.parts.references
    }

    /// Each [`Op::Unknown`].
    #[inline]
    pub fn unknown(&self) -> impl Iterator<Item = InstId> {
        self.parts.unknown.iter().copied()
    }

    /// Each `ret`.
    #[inline]
    pub fn returns(&self) -> impl Iterator<Item = InstId> {
        self.parts.returns.iter().copied()
    }

    /// The instructions that use an instruction or an argument, in order, once for each use.
    #[inline]
    pub fn users(&self, value: Value) -> &[InstId] {
        let number = match value {
            Value::Inst(inst) => inst.index(),
            Value::Argument(index) => self.len() + index as usize,
            _ => return &[],
        };
        match self.first_users.get(number..number + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}
