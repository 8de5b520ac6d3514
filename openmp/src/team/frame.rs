//! What a walk has found in one function, for one chain of calls that leads to it.

use super::known::Known;
use super::memory::{Cell, View};
use optimist_ir::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

const UNSEEN: u32 = u32::MAX;

/// A block that threads reach.
pub struct Visit {
    /// What they see on entering it.
    pub view: View,
    /// The number of the instruction after the last that they reach.
    pub end: u32,
    /// Where its instructions start in [`Frame::values`].
    start: u32,
}

/// One function, as one chain of calls runs it. It takes room only for the blocks that are reached.
pub struct Frame<'m> {
    pub function: FunctionId,
    pub body: &'m Body,
    pub arguments: Vec<Known>,
    pub visits: Vec<Visit>,
    /// By block, its place in `visits`.
    places: Vec<u32>,
    pub values: Vec<Known>,
    pub edges: FxHashSet<(BlockId, BlockId)>,
    /// Whether one of `edges` goes back.
    pub has_loop: bool,
    /// The calls that are walked.
    pub callees: BTreeMap<InstId, Frame<'m>>,
    pub result: Known,
    /// What threads see on returning.
    pub exit: View,
}

impl<'m> Frame<'m> {
    pub fn new(module: &'m Module, function: FunctionId) -> Self {
        let body = &module[function].body;
        Frame {
            function,
            body,
            arguments: vec![Known::Nothing; module[function].parameters.len()],
            visits: Vec::new(),
            places: vec![UNSEEN; body.blocks().len()],
            values: Vec::new(),
            edges: FxHashSet::default(),
            has_loop: false,
            callees: BTreeMap::new(),
            result: Known::Nothing,
            exit: View::default(),
        }
    }

    /// A block's place in [`Frame::visits`], if it is reached.
    pub fn place(&self, block: BlockId) -> Option<usize> {
        Some(self.places[block.index()]).filter(|&place| place != UNSEEN).map(|place| place as usize)
    }

    /// A block's visit, which is made if it is new.
    pub fn visit(&mut self, block: BlockId) -> &mut Visit {
        if self.places[block.index()] == UNSEEN {
            let (span, start) = (self.body.span(block), self.values.len());
            self.places[block.index()] = self.visits.len() as u32;
            self.visits.push(Visit { view: View::default(), end: span.start, start: start as u32 });
            self.values.resize(start + span.len(), Known::Nothing);
        }
        &mut self.visits[self.places[block.index()] as usize]
    }

    /// The blocks that are reached, in the function's order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.body.blocks().filter(|&block| self.place(block).is_some())
    }

    /// The instructions of a block that are reached.
    pub fn block(&self, block: BlockId) -> impl Iterator<Item = InstId> + use<> {
        let end = self.place(block).map_or(0, |place| self.visits[place].end);
        (self.body.span(block).start..end).map(InstId)
    }

    /// All instructions that are reached.
    pub fn insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks().flat_map(|block| self.block(block))
    }

    /// An instruction's place in [`Frame::values`], if its block is reached.
    pub fn slot(&self, inst: InstId) -> Option<usize> {
        let block = self.body[inst].block;
        Some((self.visits[self.place(block)?].start + inst.0 - self.body.span(block).start) as usize)
    }

    /// What is known of an operand.
    pub fn get(&self, value: Value) -> Known {
        match value {
            Value::Inst(inst) => self.slot(inst).map_or(Known::Nothing, |slot| self.values[slot]),
            Value::Argument(index) => self.arguments[index as usize],
            _ => Known::of_constant(value),
        }
    }

    /// The operands that a phi or a select may choose.
    pub fn choices(&self, inst: InstId) -> impl Iterator<Item = Value> {
        let (operands, Inst { op, block, .. }) = (self.body.operands(inst), self.body[inst]);
        let incoming = (op == Op::Phi).then(|| self.body.incoming(inst)).into_iter().flatten();
        let arms = match (op == Op::Select).then(|| self.get(operands[0]).outcomes()) {
            None => &[],
            Some(Some([true, true])) => &operands[1..2],
            Some(Some([false, false])) => &operands[2..],
            Some(_) => &operands[1..],
        };
        let incoming = incoming.filter(move |&(_, from)| self.edges.contains(&(from, block)));
        incoming.map(|(value, _)| value).chain(arms.iter().copied())
    }

    /// What is known of the address of a load, a store or an atomic update.
    pub fn address(&self, inst: InstId) -> Option<Known> {
        self.body[inst].op.access().map(|(_, place)| self.get(self.body.operands(inst)[place]))
    }

    /// The part of a global that a load or a store accesses, if that is always the same.
    pub fn cell(&self, module: &Module, inst: InstId) -> Option<Cell> {
        let Known::Constant(Value::Global { id, offset, .. }) = self.address(inst)? else { return None };
        let (size, ty) = match self.body[inst].op {
            Op::Load(access) => (access.size, self.body[inst].ty),
            Op::Store(access) => (access.size, module.type_of(self.function, self.body.operands(inst)[0])),
            _ => return None,
        };
        Some(Cell { global: id, offset, size, ty })
    }
}
