//! The result of evaluating one function.

use super::{Targets, Values};
use fixedbitset::FixedBitSet;
use optimist_framework::Lattice;
use optimist_framework::lattice::Row;
use optimist_ir::{BlockId, Body, Call, Callee, FunctionId, Inst, InstId, Module, Value};
use std::sync::Arc;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reached {
    pub insts: FixedBitSet,
    /// The blocks that may go to each of their successors.
    pub open: FixedBitSet,
    /// The live edges of the other blocks, in order.
    pub edges: Vec<(BlockId, BlockId)>,
    pub arguments: Row<Values>,
    /// The live instructions whose result is not [`Values::Any`], in order.
    pub values: Vec<(InstId, Values)>,
}

impl Reached {
    #[inline]
    fn values(&self, inst: InstId) -> Values {
        match self.values.binary_search_by_key(&inst, |entry| entry.0) {
            Ok(place) => self.values[place].1,
            Err(_) if self.insts.contains(inst.index()) => Values::Any,
            Err(_) => Values::None,
        }
    }

    /// Whether this allows all that `other` does.
    fn covers(&self, other: &Reached) -> bool {
        let has_edge = |edge: &(BlockId, _)| {
            self.open.contains(edge.0.index()) || self.edges.binary_search(edge).is_ok()
        };
        let mut theirs = other.values.iter().peekable();
        let mut allows = |&(inst, values): &(InstId, Values)| {
            while theirs.next_if(|entry| entry.0 < inst).is_some() {}
            match theirs.peek().filter(|entry| entry.0 == inst) {
                Some(entry) => values == entry.1 || values.is_below(&entry.1),
                None => !other.insts.contains(inst.index()),
            }
        };
        self.insts.is_superset(&other.insts)
            && self.open.is_superset(&other.open)
            && other.edges.iter().all(has_edge)
            && self.arguments.is_below(&other.arguments)
            && self.values.iter().all(&mut allows)
    }

    fn union(&self, other: &Reached) -> Reached {
        let (mut insts, mut open) = (self.insts.clone(), self.open.clone());
        insts.union_with(&other.insts);
        open.union_with(&other.open);
        let mut edges: Vec<_> = self.edges.iter().chain(&other.edges).copied().collect();
        edges.retain(|edge| !open.contains(edge.0.index()));
        edges.sort();
        edges.dedup();
        let ours = self.values.iter().map(|&(inst, values)| (inst, values.meet(&other.values(inst))));
        let only_theirs = other.values.iter().filter(|entry| !self.insts.contains(entry.0.index())).copied();
        let mut values: Vec<_> = ours.chain(only_theirs).filter(|entry| !entry.1.is_worst()).collect();
        values.sort_by_key(|entry| entry.0);
        Reached { insts, open, edges, arguments: self.arguments.meet(&other.arguments), values }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Extent {
    Nothing,
    Part(Arc<Reached>),
    Everything,
}

/// The code of one function that may run, and the values that it may compute. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Live {
    extent: Extent,
    is_called: bool,
    /// Whether every instruction may run, and whether every edge may be taken, which is quicker to see here.
    is_whole: bool,
    is_open: bool,
}

impl Live {
    pub(super) fn new(reached: Reached, is_called: bool) -> Self {
        Self::of(Extent::Part(Arc::new(reached)), is_called)
    }

    #[inline]
    fn of(extent: Extent, is_called: bool) -> Self {
        let (is_whole, is_open) = match &extent {
            Extent::Part(reached) => (reached.insts.is_full(), reached.open.is_full()),
            extent => (matches!(extent, Extent::Everything), matches!(extent, Extent::Everything)),
        };
        Live { extent, is_called, is_whole, is_open }
    }

    pub(super) fn reached(&self) -> Option<&Reached> {
        if let Extent::Part(reached) = &self.extent { Some(reached) } else { None }
    }

    /// Whether anything may call the function. If not, the rest describes it as if something did.
    #[inline]
    pub fn is_called(&self) -> bool {
        self.is_called
    }

    /// Whether an instruction may run.
    #[inline]
    pub fn contains(&self, inst: InstId) -> bool {
        self.is_whole || self.reached().is_some_and(|reached| reached.insts.contains(inst.index()))
    }

    /// Whether a block may be entered.
    #[inline]
    pub fn has_block(&self, body: &Body, block: BlockId) -> bool {
        self.is_whole || self.contains(InstId(body.span(block).start))
    }

    /// Whether control may pass along an edge of the control-flow graph.
    #[inline]
    pub fn has_edge(&self, from: BlockId, to: BlockId) -> bool {
        let has =
            |it: &Reached| it.open.contains(from.index()) || it.edges.binary_search(&(from, to)).is_ok();
        self.is_open || self.reached().is_some_and(has)
    }

    /// The live blocks that may not go to all of their successors, or may not get as far as that.
    pub fn narrowed(&self, body: &Body) -> impl Iterator<Item = BlockId> {
        let blocks =
            self.reached().filter(|_| !self.is_open).into_iter().flat_map(|reached| reached.open.zeroes());
        blocks.map(|block| BlockId(block as u32)).filter(|&block| self.has_block(body, block))
    }

    /// The successors that a block may go to.
    #[inline]
    pub fn successors(&self, body: &Body, block: BlockId) -> impl Iterator<Item = BlockId> {
        body.successors(block).filter(move |&next| self.has_edge(block, next))
    }

    /// The instructions that may run.
    #[inline]
    pub fn insts<'m>(&self, body: &'m Body) -> impl Iterator<Item = (InstId, &'m Inst)> {
        body.insts().filter(|&(inst, _)| self.contains(inst))
    }

    /// The calls that may run.
    #[inline]
    pub fn calls<'m>(&self, module: &'m Module, function: FunctionId) -> impl Iterator<Item = Call<'m>> {
        module.calls(function).filter(|call| self.contains(call.site.inst))
    }

    /// Each `ret` that may run.
    pub fn returns(&self, body: &Body) -> impl Iterator<Item = InstId> {
        body.returns().filter(|&inst| self.contains(inst))
    }

    /// The values of an operand of this function.
    #[inline]
    pub fn values(&self, module: &Module, value: Value) -> Values {
        match (value, &self.extent) {
            (Value::Inst(inst), Extent::Part(reached)) => reached.values(inst),
            (Value::Argument(index), Extent::Part(reached)) => reached.arguments.get(index as usize),
            (Value::Inst(_) | Value::Argument(_), Extent::Nothing) => Values::None,
            _ => Values::of_constant(module, value),
        }
    }

    /// The live instructions of whose result something is known.
    pub fn known_results(&self) -> &[(InstId, Values)] {
        self.reached().map_or(&[], |reached| &reached.values)
    }

    /// The functions that a call of this function may reach, if all are known. An indirect call may have
    /// another type than its target, so only facts about the target as a whole carry over.
    #[inline]
    pub fn targets(
        &self,
        module: &Module,
        call: &Call<'_>,
    ) -> Option<impl Iterator<Item = FunctionId> + use<>> {
        let targets = match call.info.callee {
            Callee::Direct(function) => Targets::only(function),
            Callee::Indirect => match self.values(module, call.called_value()) {
                Values::Targets(targets)
                    if !targets.has_null || module[call.site.function].excludes_null(0) =>
                {
                    targets
                }
                _ => return None,
            },
            Callee::Assembly(_) | Callee::Irregular => return None,
        };
        Some(targets.functions())
    }
}

impl Lattice for Live {
    #[inline]
    fn best() -> Self {
        Live::of(Extent::Nothing, false)
    }
    #[inline]
    fn worst() -> Self {
        Live::of(Extent::Everything, true)
    }
    fn meet(&self, other: &Self) -> Self {
        let extent = match (&self.extent, &other.extent) {
            (Extent::Nothing, extent) | (extent, Extent::Nothing) => extent.clone(),
            (Extent::Part(a), Extent::Part(b)) if b.covers(a) => other.extent.clone(),
            (Extent::Part(a), Extent::Part(b)) => Extent::Part(Arc::new(a.union(b))),
            _ => Extent::Everything,
        };
        Live::of(extent, self.is_called || other.is_called)
    }
    fn widen(&self, next: &Self) -> Self {
        if self == next { next.clone() } else { Self::worst() }
    }
    #[inline]
    fn is_best(&self) -> bool {
        matches!(self.extent, Extent::Nothing)
    }
    #[inline]
    fn is_worst(&self) -> bool {
        matches!(self.extent, Extent::Everything)
    }
}
