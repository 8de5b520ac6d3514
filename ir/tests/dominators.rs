//! Dominators, against their definition.

use fastrand::Rng;
use optimist_framework::graph::Graph;
use optimist_ir::{BlockId, Dominators};

/// The blocks that `root` reaches without passing `avoided`.
fn reached(graph: &Graph, root: u32, avoided: Option<u32>) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; graph.len()], vec![root]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut seen[block as usize], true) {
            pending.extend(graph.successors(block as usize));
        }
    }
    seen
}

#[test]
fn a_block_dominates_what_cannot_be_reached_without_it() {
    for seed in 0..5000 {
        let mut rng = Rng::with_seed(seed);
        let (len, degree) = (rng.u32(1..20), rng.usize(2..5));
        let edges = (0..len).map(|_| (0..rng.usize(..=degree)).map(|_| rng.u32(..len)).collect::<Vec<_>>());
        let (graph, root) = (Graph::from_lists(edges), rng.u32(..len));
        let tree = Dominators::new(&graph, &graph.reversed(), BlockId(root));
        let live = reached(&graph, root, None);
        let without: Vec<_> = (0..len).map(|block| reached(&graph, root, Some(block))).collect();
        let dominates = |a: u32, b: u32| live[b as usize] && !without[a as usize][b as usize];
        for block in 0..len {
            for other in 0..len {
                assert_eq!(
                    tree.dominates(BlockId(other), BlockId(block)),
                    dominates(other, block),
                    "{graph:?}"
                );
            }
            let strict = || (0..len).filter(|&other| other != block && dominates(other, block));
            let nearest = strict().find(|&near| strict().all(|far| dominates(far, near)));
            assert_eq!(tree.parent(BlockId(block)), nearest.map(BlockId), "{graph:?}");
        }
    }
}

#[test]
fn a_ladder_of_a_million_blocks_needs_no_deep_stack() {
    const LEN: u32 = 1_000_000;
    let graph = Graph::from_lists((0..LEN).map(|block| [(block + 1) % LEN, block.saturating_sub(1)]));
    let tree = Dominators::new(&graph, &graph.reversed(), BlockId::ENTRY);
    assert_eq!(tree.parent(BlockId(LEN - 1)), Some(BlockId(LEN - 2)));
}
