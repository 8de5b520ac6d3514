//! A function's instructions and blocks, in flat arrays.

use crate::{Attributes, BlockId, CallInfo, Cfg, Dominators, Inst, InstId, Op, Value};
use optimist_framework::graph::{Graph, Lists};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// What a reader fills in to make a [`Body`].
#[derive(Clone, Debug, Default)]
pub struct BodyParts {
    /// The instructions, block after block.
    pub insts: Vec<Inst>,
    /// Each instruction's operands.
    pub operands: Lists<Value>,
    /// For each block, the number of the instruction after its last.
    pub block_ends: Vec<u32>,
    /// Each block's successors.
    pub successors: Graph,
    /// The calls and invokes, in order.
    pub calls: Vec<CallInfo>,
    /// The incoming blocks of each phi, one phi after another.
    pub incoming: Vec<BlockId>,
    /// The metadata of loads. A load whose `detail` is out of range has none.
    pub load_promises: Vec<Arc<Attributes>>,
    /// Each operand that is a function or a global, other than a direct call's callee.
    pub references: Vec<(InstId, Value)>,
    /// Each [`Op::Unknown`].
    pub unknown: Vec<InstId>,
}

/// A function's code. A declaration's is empty.
#[derive(Debug, Default)]
pub struct Body {
    parts: BodyParts,
    cfg: OnceLock<Cfg>,
    dominators: OnceLock<Dominators>,
    /// Arguments follow the instructions.
    users: OnceLock<Lists<InstId>>,
}

impl From<BodyParts> for Body {
    fn from(parts: BodyParts) -> Self {
        Body { parts, ..Body::default() }
    }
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
    pub fn inst_ids(&self) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + use<> {
        (0..self.len() as u32).map(InstId)
    }

    /// Every instruction.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = (InstId, &Inst)> {
        self.inst_ids().zip(&self.parts.insts)
    }

    /// Every block.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.parts.block_ends.len() as u32).map(BlockId)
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
        let ends = &self.parts.block_ends;
        block.index().checked_sub(1).map_or(0, |previous| ends[previous])..ends[block.index()]
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstId {
        InstId(self.parts.block_ends[block.index()] - 1)
    }

    /// Where a block's terminator can go, in its order, repeats included.
    #[inline]
    pub fn successors(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone {
        self.parts.successors.successors(block.index()).iter().map(|&next| BlockId(next))
    }

    /// The blocks that can go to `block`, once for each edge.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.cfg().predecessors().successors(block.index()).iter().map(|&previous| BlockId(previous))
    }

    /// The control-flow graph, with blocks as vertices.
    pub fn graph(&self) -> &Graph {
        &self.parts.successors
    }

    /// Orders and cycles of the control-flow graph, computed on first use.
    #[inline]
    pub fn cfg(&self) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(self.graph()))
    }

    /// The dominator tree, computed on first use.
    pub fn dominators(&self) -> &Dominators {
        self.dominators
            .get_or_init(|| Dominators::new(self.graph(), self.cfg().predecessors(), BlockId::ENTRY))
    }

    /// Whether every path from the entry to `later` passes `earlier` first.
    pub fn dominates(&self, earlier: InstId, later: InstId) -> bool {
        let (from, to) = (self[earlier].block, self[later].block);
        if from == to { earlier < later } else { self.dominators().dominates(from, to) }
    }

    /// An instruction's operands.
    #[inline]
    pub fn operands(&self, inst: InstId) -> &[Value] {
        self.parts.operands.list(inst.index())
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
    pub fn unknown(&self) -> impl Iterator<Item = InstId> {
        self.parts.unknown.iter().copied()
    }

    /// Each `ret`.
    pub fn returns(&self) -> impl Iterator<Item = InstId> {
        self.blocks().map(|block| self.terminator(block)).filter(|&inst| matches!(self[inst].op, Op::Return))
    }

    /// The instructions that use an instruction or an argument, in order, once for each use.
    /// The table is computed on first use.
    #[inline]
    pub fn users(&self, value: Value) -> &[InstId] {
        let number = |value| match value {
            Value::Inst(inst) => Some(inst.0),
            Value::Argument(index) => Some(self.len() as u32 + index),
            _ => None,
        };
        let users = self.users.get_or_init(|| {
            let (mut uses, mut count) = (Vec::with_capacity(2 * self.len()), self.len() as u32);
            for (operands, user) in self.parts.operands.iter().zip(self.inst_ids()) {
                for used in operands.iter().filter_map(|&operand| number(operand)) {
                    count = count.max(used + 1);
                    uses.push((used, user));
                }
            }
            Lists::grouped(count as usize, &uses)
        });
        number(value)
            .filter(|&number| (number as usize) < users.len())
            .map_or(&[], |number| users.list(number as usize))
    }
}
