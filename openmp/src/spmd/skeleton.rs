//! The control flow that all threads must follow.
//!
//! All threads must reach each *anchor*: a region, or a call that leads to one. So all take the branches that
//! an anchor depends on. The blocks that depend on any other branch form *islands*, such as a sequential loop,
//! which the other threads can skip whole. What is left is a set of straight *chains* of instructions and islands.

use crate::classes::Classes;
use crate::exits::PostDominators;
use fixedbitset::FixedBitSet;
use optimist_ir::*;
use std::collections::{BTreeMap, BTreeSet};

/// A loop or a branch with no anchor, one way in and one way out.
#[derive(Debug)]
pub(super) struct Island {
    /// The terminator that enters it, its blocks' instructions, and the phis of its exit.
    pub insts: Vec<InstId>,
    /// The instruction after those phis.
    pub resume: InstId,
    /// Whether it may run into code that never returns, such as a trap.
    pub may_stop: bool,
}

/// One link of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Inst(InstId),
    /// A number in [`Skeleton::islands`].
    Island(usize),
}

/// Items that run one after another. The first may be phis, and the last is a terminator.
#[derive(Debug)]
pub(super) struct Chain {
    pub items: Vec<Item>,
    /// The chains that may follow.
    pub next: Vec<usize>,
}

/// A function as chains, each after those that dominate it.
#[derive(Debug, Default)]
pub(super) struct Skeleton {
    pub chains: Vec<Chain>,
    pub islands: Vec<Island>,
}

/// Why a function has no skeleton.
pub(super) enum Flaw {
    /// Some islands share their way in or out with other code. These steps give them their own.
    Unshaped(Vec<Step>),
    /// All threads would have to follow this terminator into code that never returns.
    NeverReturns(InstId),
}

impl Skeleton {
    /// The instructions of an item.
    pub fn insts<'a>(&'a self, item: &'a Item) -> &'a [InstId] {
        match item {
            Item::Inst(inst) => std::slice::from_ref(inst),
            Item::Island(island) => &self.islands[*island].insts,
        }
    }

    /// The skeleton of a function, given its anchors. A kernel's starts at `start`, after its entry block.
    pub fn new(
        module: &Module,
        function: FunctionId,
        start: BlockId,
        anchors: &[InstId],
    ) -> Result<Skeleton, Flaw> {
        let body = &module[function].body;
        let mut flow = Flow::new(body, module.digest::<PostDominators>(function), anchors)?;
        let funnels = flow.funnels(function, anchors);
        if !funnels.is_empty() {
            return Err(Flaw::Unshaped(funnels));
        }
        let shapes = flow.shapes();
        let forwards: Vec<_> = shapes.iter().flat_map(|shape| shape.forwards(function, body)).collect();
        if !forwards.is_empty() {
            return Err(Flaw::Unshaped(forwards));
        }
        flow.chains(start, &shapes)
    }
}

/// The blocks of an island, and the edges in and out of it.
#[derive(Default)]
struct Shape {
    blocks: Vec<BlockId>,
    /// The blocks outside it whose branch is part of it.
    heads: Vec<BlockId>,
    /// The other edges into it.
    entries: Vec<(BlockId, BlockId)>,
    exits: Vec<(BlockId, BlockId)>,
}

impl Shape {
    fn is_regular(&self) -> bool {
        let meet = |edges: &[(BlockId, BlockId)]| edges.iter().all(|edge| edge.1 == edges[0].1);
        let has_one_entry =
            if self.entries.is_empty() { self.heads.len() == 1 } else { self.heads.is_empty() };
        has_one_entry && meet(&self.entries) && meet(&self.exits) && !self.exits.is_empty()
    }

    fn head(&self) -> BlockId {
        self.heads.first().copied().unwrap_or_else(|| self.entries[0].0)
    }

    fn forwards(&self, function: FunctionId, body: &Body) -> impl Iterator<Item = Step> + use<> {
        let forward = |edges: &[(BlockId, BlockId)]| {
            let mut from: Vec<_> = edges.iter().map(|edge| edge.0).collect();
            from.dedup();
            Step::Build(Build::Forward(function, from, edges[0].1))
        };
        let shares_entry =
            self.entries.len() > 1 || self.entries.iter().any(|edge| body.successors(edge.0).len() > 1);
        let shares_exit = body.predecessors(self.exits[0].1).len() > self.exits.len();
        let steps = [shares_entry.then(|| forward(&self.entries)), shares_exit.then(|| forward(&self.exits))];
        steps.into_iter().flatten()
    }
}

struct Flow<'m> {
    body: &'m Body,
    /// The blocks that run and that can reach a `ret`. Only they take part in post-dominance.
    returning: FixedBitSet,
    /// The blocks whose branch all threads take.
    followed: FixedBitSet,
    /// The blocks that depend on another branch.
    inner: FixedBitSet,
}

impl<'m> Flow<'m> {
    fn new(body: &'m Body, after: &PostDominators, anchors: &[InstId]) -> Result<Flow<'m>, Flaw> {
        let empty = FixedBitSet::with_capacity(body.blocks().len());
        let mut flow = Flow { body, returning: empty.clone(), followed: empty.clone(), inner: empty };
        let runs = |block: &BlockId| body.cfg().rank(*block).is_some();
        flow.returning.extend(body.blocks().filter(|&block| after.returns(body, block)).map(BlockId::index));
        let mut pending: Vec<_> = anchors.iter().map(|&anchor| body[anchor].block).filter(runs).collect();
        if let Some(stuck) =
            pending.iter().chain([&BlockId::ENTRY]).find(|block| !flow.returning[block.index()])
        {
            return Err(Flaw::NeverReturns(body.terminator(*stuck)));
        }
        let controls = after.controls(body);
        while let Some(block) = pending.pop() {
            pending.extend(
                controls.list(block.index()).iter().filter(|branch| !flow.followed.put(branch.index())),
            );
        }
        let is_inner =
            |&block: &usize| controls.list(block).iter().any(|branch| !flow.followed[branch.index()]);
        let inner: Vec<_> = flow.returning.ones().filter(is_inner).collect();
        flow.inner.extend(inner);
        Ok(flow)
    }

    fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.body.successors(block).filter(|next| self.returning[next.index()])
    }

    /// The blocks of the natural loop at `header`, if there is one and it avoids `barred`.
    fn loop_at(&self, header: BlockId, barred: &FixedBitSet) -> Option<BTreeSet<BlockId>> {
        let goes_back = |from: &BlockId| self.body.dominators().dominates(header, *from);
        let mut pending: Vec<_> = self.body.predecessors(header).filter(goes_back).collect();
        let mut blocks =
            (!pending.is_empty() && !barred[header.index()]).then(|| BTreeSet::from([header]))?;
        while let Some(block) = pending.pop() {
            if barred[block.index()] {
                return None;
            } else if blocks.insert(block) {
                pending.extend(self.body.predecessors(block).filter(goes_back));
            }
        }
        Some(blocks)
    }

    /// All threads would follow a loop whose way out decides whether an anchor runs, with barriers in every
    /// round. These steps give each such loop one way out, after which a single branch decides.
    fn funnels(&self, function: FunctionId, anchors: &[InstId]) -> Vec<Step> {
        let (mut barred, mut steps) = (FixedBitSet::with_capacity(self.returning.len()), Vec::new());
        barred.extend(anchors.iter().map(|&anchor| self.body[anchor].block.index()));
        for &header in self.body.cfg().order().iter().filter(|block| self.returning[block.index()]) {
            let Some(blocks) = self.loop_at(header, &barred) else { continue };
            barred.extend(blocks.iter().map(|block| block.index()));
            let edges = blocks.iter().flat_map(|&from| self.successors(from).map(move |to| (from, to)));
            let exits: BTreeSet<_> = edges.filter(|edge| !blocks.contains(&edge.1)).collect();
            let has_several = exits.iter().any(|edge| Some(edge.1) != exits.first().map(|first| first.1));
            if has_several && blocks.iter().any(|block| self.followed[block.index()]) {
                steps.push(Step::Build(Build::Funnel(function, exits.into_iter().collect())));
            }
        }
        steps
    }

    fn is_head(&self, block: BlockId) -> bool {
        self.body.successors(block).len() > 1 && !self.followed[block.index()] && !self.inner[block.index()]
    }

    /// The islands. All threads follow the branches of one that has several ways in or out.
    fn shapes(&mut self) -> Vec<Shape> {
        let blocks = || self.returning.ones().map(|block| BlockId(block as u32));
        let is_part = |block: BlockId| self.inner[block.index()] || self.is_head(block);
        let mut classes = Classes::new(self.returning.len());
        for block in blocks().filter(|&block| is_part(block)) {
            let inner = self.successors(block).filter(|next| self.inner[next.index()]);
            inner.for_each(|next| classes.merge(block.index(), next.index()));
        }
        let mut shapes: BTreeMap<usize, Shape> = BTreeMap::new();
        for block in blocks() {
            if is_part(block) {
                let shape = shapes.entry(classes.of(block.index())).or_default();
                if self.inner[block.index()] { &mut shape.blocks } else { &mut shape.heads }.push(block);
                let leaving = self.successors(block).filter(|next| !self.inner[next.index()]);
                shape.exits.extend(leaving.map(|next| (block, next)));
            } else {
                for next in self.successors(block).filter(|next| self.inner[next.index()]) {
                    shapes.entry(classes.of(next.index())).or_default().entries.push((block, next));
                }
            }
        }
        let (regular, irregular): (Vec<_>, Vec<_>) = shapes.into_values().partition(Shape::is_regular);
        for block in irregular.iter().flat_map(|shape| shape.blocks.iter().chain(&shape.heads)) {
            self.inner.remove(block.index());
            self.followed.insert(block.index());
        }
        regular
    }

    /// Whether a block can go to code that never returns, other than a bare `unreachable`.
    fn may_stop(&self, block: BlockId) -> bool {
        let is_bare = |next| self.body.block(next).all(|inst| self.body[inst].op == Op::Unreachable);
        self.body.successors(block).any(|next| !self.returning[next.index()] && !is_bare(next))
    }

    fn island(&self, shape: &Shape) -> Island {
        let (body, head) = (self.body, shape.head());
        let mut insts = vec![body.terminator(head)];
        insts.extend(shape.blocks.iter().flat_map(|&block| body.block(block)));
        let exit = body.block(shape.exits[0].1);
        let phis = exit.clone().take_while(|&inst| body[inst].op == Op::Phi).count();
        insts.extend(exit.clone().take(phis));
        let may_stop = shape.blocks.iter().chain([&head]).any(|&block| self.may_stop(block));
        Island { insts, resume: InstId(body.span(shape.exits[0].1).start + phis as u32), may_stop }
    }

    fn chains(&self, start: BlockId, shapes: &[Shape]) -> Result<Skeleton, Flaw> {
        let body = self.body;
        let heads: BTreeMap<_, _> =
            shapes.iter().enumerate().map(|(number, shape)| (shape.head(), number)).collect();
        let islands: Vec<_> = shapes.iter().map(|shape| self.island(shape)).collect();
        let (mut chains, mut chain_of) = (Vec::new(), vec![None; self.returning.len()]);
        for &first in body.cfg().order() {
            let is_trunk = self.returning[first.index()] && !self.inner[first.index()];
            if !is_trunk || chain_of[first.index()].is_some() || !body.dominators().dominates(start, first) {
                continue;
            }
            let (mut items, mut next) = (Vec::new(), InstId(body.span(first).start));
            let last = loop {
                let block = body[next].block;
                chain_of[block.index()] = Some(chains.len());
                items.extend((next.0..body.terminator(block).0).map(|inst| Item::Inst(InstId(inst))));
                if let Some(&island) = heads.get(&block) {
                    items.push(Item::Island(island));
                    next = islands[island].resume;
                } else if let Some(straight) = self.straight_on(block) {
                    next = straight;
                } else {
                    break block;
                }
            };
            if self.may_stop(last) {
                return Err(Flaw::NeverReturns(body.terminator(last)));
            }
            items.push(Item::Inst(body.terminator(last)));
            chains.push((items, last));
        }
        let link = |(items, last)| Chain {
            items,
            next: self.successors(last).filter_map(|it| chain_of[it.index()]).collect(),
        };
        Ok(Skeleton { chains: chains.into_iter().map(link).collect(), islands })
    }

    /// The first instruction of the block that `block` jumps to, if nothing else leads there and it is no phi.
    fn straight_on(&self, block: BlockId) -> Option<InstId> {
        let next = self.body.successors(block).next().filter(|_| self.body.successors(block).len() == 1)?;
        let first = InstId(self.body.span(next).start);
        (self.body.predecessors(next).len() == 1 && self.body[first].op != Op::Phi).then_some(first)
    }
}
