//! Orders, cycles and dominators of a control-flow graph. Nothing here recurses.

use crate::{BlockId, Store, Stored};
use fixedbitset::FixedBitSet;
use optimist_framework::graph::{Graph, group};
use optimist_framework::warm_one;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::OnceLock;

const NONE: u32 = u32::MAX;

/// Walks depth first from `root`. `enter` gets the end and the start of each edge, and says whether the end is
/// new. `leave` gets each vertex after all that was entered from it.
#[inline]
fn walk<Edges: Iterator<Item = u32>>(
    root: u32,
    successors: impl Fn(u32) -> Edges,
    mut enter: impl FnMut(u32, u32) -> bool,
    mut leave: impl FnMut(u32),
) {
    enter(root, root);
    let (mut vertex, mut edges, mut path) = (root, successors(root), Vec::new());
    loop {
        if let Some(next) = edges.find(|&next| enter(next, vertex)) {
            if path.capacity() == 0 {
                path = Vec::with_capacity(32);
            }
            path.push((vertex, edges));
            (vertex, edges) = (next, successors(next));
        } else {
            leave(vertex);
            let Some(above) = path.pop() else { return };
            (vertex, edges) = above;
        }
    }
}

/// Where a block starts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BlockStart {
    /// Among the instructions.
    pub inst: u32,
    /// Among the edges.
    pub edge: u32,
}

/// One successor of a terminator.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FlowEdge {
    /// The number of the terminator's block.
    pub from: u32,
    /// The number of the successor.
    pub to: u32,
}

/// The shape of a function's control flow.
#[derive(Debug, Default)]
pub struct Cfg {
    /// One more entry holds the totals.
    starts: Stored<[BlockStart]>,
    successors: Stored<[BlockId]>,
    first_predecessors: Stored<[u32]>,
    predecessors: Stored<[BlockId]>,
    order: Stored<[BlockId]>,
    ranks: Stored<[u32]>,
    has_cycle: bool,
    dominators: OnceLock<Dominators>,
    graphs: OnceLock<Box<Graphs>>,
}

/// What few rules ask for.
#[derive(Debug)]
struct Graphs {
    successors: Graph,
    predecessors: Graph,
    cyclic: OnceLock<FixedBitSet>,
}

impl Cfg {
    /// Takes the starts of at least one block followed by the totals, and the edges block after block.
    #[inline]
    pub fn new(starts: &[BlockStart], edges: &[FlowEdge], store: &impl Store) -> Self {
        let len = starts.len() - 1;
        let first_predecessors = store.table(repeat_n(0, len + 1));
        let predecessors = store.table(repeat_n(BlockId::ENTRY, edges.len()));
        group(edges.iter().map(|edge| (edge.to, BlockId(edge.from))), first_predecessors, predecessors);

        let (ranks, order) = (store.table(repeat_n(NONE, len)), store.table(repeat_n(BlockId::ENTRY, len)));
        let successors = |block: u32| {
            let (start, end) = (starts[block as usize].edge, starts[block as usize + 1].edge);
            edges[start as usize..end as usize].iter().map(|edge| edge.to)
        };
        let mut first = len;
        let leave = |block| {
            first -= 1;
            order[first] = BlockId(block);
        };
        walk(0, successors, |block, _| std::mem::replace(&mut ranks[block as usize], 0) == NONE, leave);
        let order = &order[first..];
        order.iter().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let goes_back =
            |edge: &FlowEdge| (ranks[edge.to as usize]..NONE).contains(&ranks[edge.from as usize]);
        Cfg {
            has_cycle: edges.iter().any(goes_back),
            starts: store.keep(starts.iter().copied()),
            successors: store.keep(edges.iter().map(|edge| BlockId(edge.to))),
            first_predecessors: Stored::new(first_predecessors),
            predecessors: Stored::new(predecessors),
            order: Stored::new(order),
            ranks: Stored::new(ranks),
            dominators: OnceLock::new(),
            graphs: OnceLock::new(),
        }
    }

    pub(crate) fn warm_header(&self) {
        warm_one(&self.starts);
        warm_one(&self.order);
        warm_one(&self.has_cycle);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    #[inline]
    pub(crate) fn span(&self, block: BlockId) -> Range<u32> {
        let end = self.starts[block.index() + 1].inst;
        self.starts[block.index()].inst..end
    }

    #[inline]
    pub(crate) fn after(&self, block: BlockId) -> &[BlockId] {
        let end = self.starts[block.index() + 1].edge;
        &self.successors[self.starts[block.index()].edge as usize..end as usize]
    }

    #[inline]
    pub(crate) fn before(&self, block: BlockId) -> &[BlockId] {
        let end = self.first_predecessors[block.index() + 1];
        &self.predecessors[self.first_predecessors[block.index()] as usize..end as usize]
    }

    #[inline]
    pub(crate) fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| {
            let after = |block| numbers(self.after(BlockId(block)));
            Dominators::find(self.len(), after, |block| numbers(self.before(BlockId(block))), 0)
        })
    }

    fn graphs(&self) -> &Graphs {
        self.graphs.get_or_init(|| {
            let mut successors = Graph::with_capacity(self.len(), self.successors.len());
            (0..self.len() as u32).for_each(|block| successors.push(numbers(self.after(BlockId(block)))));
            Box::new(Graphs { predecessors: successors.reversed(), successors, cyclic: OnceLock::new() })
        })
    }

    pub(crate) fn successors(&self) -> &Graph {
        &self.graphs().successors
    }

    /// The graph with its edges turned round, computed on first use.
    pub fn predecessors(&self) -> &Graph {
        &self.graphs().predecessors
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
            let components = self.predecessors().components();
            (0..self.len()).filter(|&block| components.on_cycle(block)).collect()
        };
        self.has_cycle && self.graphs().cyclic.get_or_init(find).contains(block.index())
    }
}

fn numbers(blocks: &[BlockId]) -> impl Iterator<Item = u32> {
    blocks.iter().map(|block| block.0)
}

/// A dominator tree, by the semi-NCA algorithm (Georgiadis, 2005). Given a reversed graph with one
/// exit as its root, it is the tree of post-dominators.
#[derive(Debug)]
pub struct Dominators(Box<[Node]>);

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: u32,
    /// The block's subtree, as a span of preorder numbers. It is empty if the root does not reach it.
    start: u32,
    end: u32,
}

/// A block while the tree is sought. All but `block` and `size` are depth-first numbers.
#[derive(Clone, Copy)]
struct Vertex {
    block: u32,
    idom: u32,
    ancestor: u32,
    semi: u32,
    least: u32,
    size: u32,
}

impl Dominators {
    /// The tree of `graph`, whose reverse is `predecessors`.
    pub fn new(graph: &Graph, predecessors: &Graph, root: BlockId) -> Self {
        let after = |block| graph.successors(block as usize).iter().copied();
        Self::find(
            graph.len(),
            after,
            |block| predecessors.successors(block as usize).iter().copied(),
            root.0,
        )
    }

    fn find<Edges: Iterator<Item = u32>>(
        len: usize,
        successors: impl Fn(u32) -> Edges,
        predecessors: impl Fn(u32) -> Edges,
        root: u32,
    ) -> Self {
        // Until the end, a node's `start` is its depth-first number.
        let mut nodes: Box<[Node]> = repeat_n(Node { parent: NONE, start: NONE, end: 0 }, len).collect();
        let mut all = Vec::with_capacity(len);
        let enter = |block: u32, parent: u32| {
            let is_new = nodes[block as usize].start == NONE;
            if is_new {
                let number = all.len() as u32;
                nodes[block as usize].start = number;
                let idom = nodes[parent as usize].start;
                all.push(Vertex { block, idom, ancestor: idom, semi: number, least: number, size: 1 });
            }
            is_new
        };
        walk(root, successors, enter, |_| {});

        let mut path = Vec::new();
        for vertex in (1..all.len()).rev() {
            let mut semi = vertex as u32;
            let before = predecessors(all[vertex].block).map(|block| nodes[block as usize].start);
            for before in before.filter(|&number| number != NONE) {
                let mut top = before as usize;
                while top > vertex && all[top].ancestor as usize > vertex {
                    path.push(top);
                    top = all[top].ancestor as usize;
                }
                while let Some(below) = path.pop() {
                    let above = all[all[below].ancestor as usize];
                    (all[below].least, all[below].ancestor) =
                        (all[below].least.min(above.least), above.ancestor);
                }
                semi = semi.min(all[before as usize].least);
            }
            (all[vertex].semi, all[vertex].least) = (semi, semi);
        }
        for vertex in 1..all.len() {
            while all[vertex].idom > all[vertex].semi {
                all[vertex].idom = all[all[vertex].idom as usize].idom;
            }
        }

        for vertex in (1..all.len()).rev() {
            let Vertex { idom, size, .. } = all[vertex];
            all[idom as usize].size += size;
        }
        // A node's `end` grows as its children are placed, and is right once the last one is.
        nodes[root as usize].end = 1;
        for vertex in &all[1..] {
            let parent = all[vertex.idom as usize].block;
            let start = nodes[parent as usize].end;
            nodes[parent as usize].end += vertex.size;
            nodes[vertex.block as usize] = Node { parent, start, end: start + 1 };
        }
        Dominators(nodes)
    }

    /// A block's immediate dominator. The root and unreached blocks have none.
    #[inline]
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        Some(self.0[block.index()].parent).filter(|&parent| parent != NONE).map(BlockId)
    }

    /// Whether the root reaches `block`, and only by way of `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.subtree(dominator).contains(&self.0[block.index()].start)
    }

    /// The preorder numbers of the blocks that `block` dominates. Its own comes first.
    #[inline]
    pub fn subtree(&self, block: BlockId) -> Range<u32> {
        self.0[block.index()].start..self.0[block.index()].end
    }
}
