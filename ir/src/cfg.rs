//! Orders, cycles and dominators of a control-flow graph. Nothing here recurses.

use crate::BlockId;
use fixedbitset::FixedBitSet;
use optimist_framework::graph::Graph;
use std::sync::OnceLock;

const NONE: u32 = u32::MAX;

/// Walks depth first from `root`, calling `enter` with each vertex and its parent, and then `leave`.
fn walk(graph: &Graph, root: u32, mut enter: impl FnMut(u32, u32), mut leave: impl FnMut(u32)) {
    let mut seen = FixedBitSet::with_capacity(graph.len());
    let mut path = vec![(root, graph.successors(root as usize).iter())];
    seen.insert(root as usize);
    enter(root, root);
    while let Some((vertex, edges)) = path.last_mut() {
        if let Some(&next) = edges.find(|&&next| !seen.put(next as usize)) {
            enter(next, *vertex);
            path.push((next, graph.successors(next as usize).iter()));
        } else {
            leave(*vertex);
            path.pop();
        }
    }
}

/// The shape of a function's control flow.
#[derive(Debug)]
pub struct Cfg {
    predecessors: Graph,
    order: Vec<BlockId>,
    ranks: Vec<u32>,
    has_cycle: bool,
    cyclic: OnceLock<FixedBitSet>,
}

impl Cfg {
    pub(crate) fn new(graph: &Graph) -> Self {
        let mut order = Vec::with_capacity(graph.len());
        if !graph.is_empty() {
            walk(graph, 0, |_, _| {}, |block| order.push(BlockId(block)));
        }
        order.reverse();
        let mut ranks = vec![NONE; graph.len()];
        order.iter().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let goes_back = |block: &BlockId| {
            graph.successors(block.index()).iter().any(|&next| ranks[next as usize] <= ranks[block.index()])
        };
        let has_cycle = order.iter().any(goes_back);
        Cfg { predecessors: graph.reversed(), order, ranks, has_cycle, cyclic: OnceLock::new() }
    }

    /// The graph with its edges turned round.
    #[inline]
    pub fn predecessors(&self) -> &Graph {
        &self.predecessors
    }

    /// The blocks that the entry reaches, in reverse postorder: each after all that dominate it.
    #[inline]
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// A block's place in [`Cfg::order`], if the entry reaches it.
    #[inline]
    pub fn rank(&self, block: BlockId) -> Option<usize> {
        Some(self.ranks[block.index()]).filter(|&rank| rank != NONE).map(|rank| rank as usize)
    }

    /// Whether the entry reaches any cycle.
    #[inline]
    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// Whether a block that the entry reaches can reach itself.
    pub fn on_cycle(&self, block: BlockId) -> bool {
        let find = || {
            let components = self.predecessors.components();
            (0..self.ranks.len()).filter(|&block| components.on_cycle(block)).collect()
        };
        self.has_cycle && self.cyclic.get_or_init(find).contains(block.index())
    }
}

/// A dominator tree, by the semi-NCA algorithm (Georgiadis, 2005). Given a reversed graph with one
/// exit as its root, it is the tree of post-dominators.
#[derive(Debug)]
pub struct Dominators {
    parents: Vec<u32>,
    /// Each block's subtree, as a span of preorder numbers. It is empty if the root does not reach it.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// The tree of `graph`, whose reverse is `predecessors`.
    pub fn new(graph: &Graph, predecessors: &Graph, root: BlockId) -> Self {
        // Until the end, vertices go by their depth-first numbers.
        let (mut numbers, mut blocks, mut idom) = (vec![NONE; graph.len()], Vec::new(), Vec::new());
        let enter = |block: u32, parent: u32| {
            numbers[block as usize] = blocks.len() as u32;
            blocks.push(block as usize);
            idom.push(numbers[parent as usize] as usize);
        };
        walk(graph, root.0, enter, |_| {});

        let mut ancestor = idom.clone();
        let mut semi: Vec<usize> = (0..blocks.len()).collect();
        let (mut least, mut path) = (semi.clone(), Vec::new());
        for vertex in (1..blocks.len()).rev() {
            for &before in predecessors.successors(blocks[vertex]) {
                let Some(before) = Some(numbers[before as usize]).filter(|&number| number != NONE) else {
                    continue;
                };
                let mut top = before as usize;
                while top > vertex && ancestor[top] > vertex {
                    path.push(top);
                    top = ancestor[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[ancestor[below]]);
                    ancestor[below] = ancestor[ancestor[below]];
                }
                semi[vertex] = semi[vertex].min(least[before as usize]);
            }
            least[vertex] = semi[vertex];
        }
        for vertex in 1..blocks.len() {
            while idom[vertex] > semi[vertex] {
                idom[vertex] = idom[idom[vertex]];
            }
        }

        let mut sizes = vec![1; blocks.len()];
        (1..blocks.len()).rev().for_each(|vertex| sizes[idom[vertex]] += sizes[vertex]);
        let mut tree = Dominators { parents: vec![NONE; graph.len()], spans: vec![(NONE, 0); graph.len()] };
        let mut free = vec![1; blocks.len()];
        tree.spans[root.index()] = (0, sizes[0]);
        for vertex in 1..blocks.len() {
            let start = free[idom[vertex]];
            (free[idom[vertex]], free[vertex]) = (start + sizes[vertex], start + 1);
            tree.spans[blocks[vertex]] = (start, start + sizes[vertex]);
            tree.parents[blocks[vertex]] = blocks[idom[vertex]] as u32;
        }
        tree
    }

    /// A block's immediate dominator. The root and unreached blocks have none.
    #[inline]
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        Some(self.parents[block.index()]).filter(|&parent| parent != NONE).map(BlockId)
    }

    /// Whether the root reaches `block`, and only by way of `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.subtree(dominator).contains(&self.spans[block.index()].0)
    }

    /// The preorder numbers of the blocks that `block` dominates. Its own comes first.
    #[inline]
    pub fn subtree(&self, block: BlockId) -> std::ops::Range<u32> {
        self.spans[block.index()].0..self.spans[block.index()].1
    }
}
