//! Post-dominators with respect to the ways by which a function returns, and the control dependence that follows.

use fixedbitset::FixedBitSet;
use optimist_framework::graph::{Graph, Lists};
use optimist_ir::*;

/// The tree of post-dominators. Its root follows the last block. Code that never returns is not in it.
pub(crate) struct PostDominators(pub Dominators);

impl Digest for PostDominators {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let body = &module[function].body;
        let (mut graph, exit) = (Graph::default(), body.blocks().len() as u32);
        for block in body.blocks() {
            let leaves = matches!(body[body.terminator(block)].op, Op::Return | Op::Resume).then_some(exit);
            graph.push(body.successors(block).map(|next| next.0).chain(leaves));
        }
        graph.push([]);
        PostDominators(Dominators::new(&graph.reversed(), &graph, BlockId(exit)))
    }
}

impl PostDominators {
    /// Whether a block runs and can lead to a return.
    pub fn returns(&self, body: &Body, block: BlockId) -> bool {
        body.cfg().rank(block).is_some() && self.0.parent(block).is_some()
    }

    /// For each block, the branches that decide whether it runs (Ferrante, Ottenstein and Warren, 1987).
    pub fn controls(&self, body: &Body) -> Lists<BlockId> {
        let mut pairs = Vec::new();
        for branch in body.blocks().filter(|&block| self.returns(body, block)) {
            for next in body.successors(branch).filter(|&next| self.returns(body, next)) {
                let way = std::iter::successors(Some(next), |&block| self.0.parent(block));
                pairs.extend(
                    way.take_while(|&block| Some(block) != self.0.parent(branch))
                        .map(|block| (block.0, branch)),
                );
            }
        }
        Lists::grouped(body.blocks().len(), &pairs)
    }
}

/// Whether all calls of a function that return run these blocks equally often and in the same order. They do if
/// constants alone decide that, as in a loop of three rounds.
pub(crate) fn is_fixed_course(module: &Module, function: FunctionId, blocks: &[BlockId]) -> bool {
    let (body, after) = (&module[function].body, module.digest::<PostDominators>(function));
    let controls = after.controls(body);
    let deciders =
        |block: BlockId| controls.list(block.index()).iter().map(|&branch| body.terminator(branch));
    let mut pending: Vec<_> = blocks.iter().flat_map(|&block| deciders(block)).collect();
    let mut seen = FixedBitSet::with_capacity(body.len());
    while let Some(inst) = pending.pop() {
        if seen.put(inst.index()) {
            continue;
        }
        let operands = body.operands(inst);
        let only_computes = matches!(
            body[inst].op,
            Op::Branch | Op::Switch | Op::Phi | Op::Select | Op::Binary(_) | Op::Compare(_) | Op::Cast(_)
        );
        if !only_computes || operands.iter().any(|it| it.inst().is_none() && it.signed().is_none()) {
            return false;
        }
        pending
            .extend(operands.iter().filter_map(|operand| operand.inst()).chain(deciders(body[inst].block)));
        if body[inst].op == Op::Phi {
            pending.extend(body.incoming(inst).map(|(_, from)| body.terminator(from)));
        }
    }
    blocks.iter().all(|&block| after.returns(body, block))
}
