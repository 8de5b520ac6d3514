//! Components, against reachability.

use fastrand::Rng;
use optimist_framework::graph::Graph;

/// Up to `most` vertices, with up to three edges each.
pub fn random(rng: &mut Rng, most: usize) -> Graph {
    let (len, degree) = (rng.u32(1..=most as u32), rng.usize(1..=3));
    Graph::from_lists((0..len).map(|_| (0..rng.usize(..=degree)).map(|_| rng.u32(..len)).collect::<Vec<_>>()))
}

/// The vertices at the end of a path of one edge or more.
fn reached(graph: &Graph, from: usize) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; graph.len()], graph.successors(from).to_vec());
    while let Some(vertex) = pending.pop() {
        if !std::mem::replace(&mut seen[vertex as usize], true) {
            pending.extend(graph.successors(vertex as usize));
        }
    }
    seen
}

#[test]
fn components_are_the_classes_of_mutual_reachability() {
    for seed in 0..3000 {
        let graph = random(&mut Rng::with_seed(seed), 14);
        let components = graph.components();
        let reach: Vec<_> = (0..graph.len()).map(|vertex| reached(&graph, vertex)).collect();
        for (a, from_a) in reach.iter().enumerate() {
            assert_eq!(components.on_cycle(a), from_a[a], "{graph:?}");
            assert!(components.members().list(components.of(a)).contains(&(a as u32)));
            for (b, from_b) in reach.iter().enumerate() {
                assert_eq!(
                    components.of(a) == components.of(b),
                    a == b || from_a[b] && from_b[a],
                    "{graph:?}"
                );
                assert!(!from_a[b] || components.of(b) <= components.of(a), "{graph:?}");
            }
        }
        assert_eq!(components.members().iter().map(<[u32]>::len).sum::<usize>(), graph.len());
    }
}

#[test]
fn a_cycle_of_a_million_needs_no_deep_stack() {
    let graph = Graph::from_lists((1..=1_000_000).map(|next| [next % 1_000_000]));
    assert_eq!(graph.components().members().len(), 1);
}
