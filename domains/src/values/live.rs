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
}

impl Live {
    pub(super) fn new(reached: Reached, is_called: bool) -> Self {
        Live { extent: Extent::Part(Arc::new(reached)), is_called }
    }

    /// Whether anything may call the function. If not, the rest describes it as if something did.
    #[inline]
    pub fn is_called(&self) -> bool {
        self.is_called
    }

    /// Whether an instruction may run.
    #[inline]
    pub fn contains(&self, inst: InstId) -> bool {
        match &self.extent {
            Extent::Part(reached) => reached.insts.contains(inst.index()),
            extent => matches!(extent, Extent::Everything),
        }
    }

    /// Whether a block may be entered.
    #[inline]
    pub fn has_block(&self, body: &Body, block: BlockId) -> bool {
        self.contains(InstId(body.span(block).start))
    }

    /// Whether control may pass along an edge of the control-flow graph.
    #[inline]
    pub fn has_edge(&self, from: BlockId, to: BlockId) -> bool {
        match &self.extent {
            Extent::Part(reached) => {
                reached.open.contains(from.index()) || reached.edges.binary_search(&(from, to)).is_ok()
            }
            extent => matches!(extent, Extent::Everything),
        }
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
        if let Extent::Part(reached) = &self.extent { &reached.values } else { &[] }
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
            Callee::Assembly | Callee::Irregular => return None,
        };
        Some(targets.functions())
    }
}

impl Lattice for Live {
    #[inline]
    fn best() -> Self {
        Live { extent: Extent::Nothing, is_called: false }
    }
    #[inline]
    fn worst() -> Self {
        Live { extent: Extent::Everything, is_called: true }
    }
    fn meet(&self, other: &Self) -> Self {
        let extent = match (&self.extent, &other.extent) {
            (Extent::Nothing, extent) | (extent, Extent::Nothing) => extent.clone(),
            (Extent::Part(a), Extent::Part(b)) => {
                Extent::Part(if a == b { a.clone() } else { Arc::new(a.union(b)) })
            }
            _ => Extent::Everything,
        };
        Live { extent, is_called: self.is_called || other.is_called }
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
