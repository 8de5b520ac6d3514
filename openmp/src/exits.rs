//! Post-dominators with respect to the ways by which a function returns.

use optimist_framework::graph::Graph;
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
