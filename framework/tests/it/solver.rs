//! The solver on shapes that are hard for it, with its work counted.

use optimist_framework::graph::Graph;
use optimist_framework::lattice::Rising;
use optimist_framework::*;

/// `units` steers the schedule, and rules follow `reads`.
struct Shape {
    units: Graph,
    reads: Graph,
    /// The unit whose state is 1 by itself.
    source: usize,
}

impl Program for Shape {
    type Place = usize;
    fn units(&self) -> &Graph {
        &self.units
    }
}

impl Shape {
    fn new<L: IntoIterator<Item = u32>>(len: u32, edges: impl Fn(u32) -> L, source: u32) -> Self {
        let reads = Graph::from_lists((0..len).map(edges));
        Shape { units: reads.clone(), reads, source: source as usize }
    }

    fn chain(len: u32) -> Self {
        Shape::new(len, |unit| Some(unit + 1).filter(|&next| next < len), len - 1)
    }

    /// The same reads, with all units side by side in one wave.
    fn in_one_wave(self) -> Self {
        Shape { units: Graph::from_lists(self.reads.iter().map(|_| [])), ..self }
    }
}

const GET: u8 = 0;
const INHERIT: u8 = 1;
/// Adds one to all that it reads.
const COUNT: u8 = 2;

struct Highest<const HOW: u8>;

impl<const HOW: u8> Attribute for Highest<HOW> {
    type Program = Shape;
    type Key = usize;
    type State = Rising;
    const NAME: &'static str = ["get", "inherit", "count"][HOW as usize];

    fn update(unit: usize, cx: &mut Cx<'_, Self>) -> Rising {
        for &next in cx.program().reads.successors(unit) {
            if HOW == INHERIT {
                cx.inherit(next as usize, "inherits", unit);
            } else {
                let state = Rising(cx.get::<Self>(next as usize).0.saturating_add(u64::from(HOW == COUNT)));
                cx.lower(&state, "reads", unit);
            }
        }
        Rising(u64::from(unit == cx.program().source))
    }
}

fn solve<const HOW: u8, R>(
    shape: &Shape,
    roots: impl IntoIterator<Item = usize>,
    options: Options,
    then: impl FnOnce(&Solution<'_, Shape>) -> R,
) -> R {
    let mut registry = Registry::default();
    registry.add::<Highest<HOW>>();
    let mut solver = Solver::new(shape, &registry, options).traced();
    solver.seed::<Highest<HOW>>(roots);
    let solution = solver.solve(&Workers::new(2).unwrap()).unwrap();
    assert_eq!(check::certify(&solution), Ok(()));
    then(&solution)
}

fn tiles(tile_weight: u64) -> Options {
    Options { tile_weight, budget: None }
}

#[test]
fn each_unit_of_a_graph_without_cycles_is_updated_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let lists: Vec<_> = (0..500).map(|unit| [(); 3].map(|()| random.u32(unit + 1..520))).collect();
    let shape = Shape::new(520, |unit| lists.get(unit as usize).into_iter().flatten().copied(), 519);
    for weight in [1, 3, 16, 100] {
        let mut registry = Registry::default();
        registry.add::<Highest<GET>>();
        let mut solver = Solver::new(&shape, &registry, tiles(weight));
        solver.seed::<Highest<GET>>((0..520).rev());
        assert_eq!(solver.solve(&Workers::inline()).unwrap().statistics().total.updates, 520, "{weight}");
    }
}

#[test]
fn chains_side_by_side_each_keep_to_their_own_tiles() {
    let shape = Shape::new(400, |unit| Some(unit + 4).filter(|&next| next < 400), 399);
    solve::<GET, _>(&shape, 0..400, tiles(10), |solution| {
        let steps = &solution.statistics().steps;
        assert_eq!(steps.iter().map(|step| step.tiles).collect::<Vec<_>>(), [4; 10]);
    });
}

#[test]
fn a_reader_wakes_when_the_state_fell_in_the_step_that_read_it() {
    fn with<const HOW: u8>() {
        solve::<HOW, _>(&Shape::chain(2).in_one_wave(), 0..2, tiles(1), |solution| {
            let steps = &solution.statistics().steps;
            assert_eq!((steps[0].tiles, steps[0].counts.changes, steps.len()), (2, 1, 2));
            assert_eq!(solution.get::<Highest<HOW>>(0), Rising(1));
        });
        // Here the state exists already, and falls in the step in which a new node first reads it.
        let shape = Shape::new(4, |unit| [Some(1), Some(2), Some(3), None][unit as usize], 3).in_one_wave();
        solve::<HOW, _>(&shape, [0, 2, 3], tiles(1), |solution| {
            assert_eq!(solution.statistics().steps[1].counts.nodes, 1);
            assert_eq!(
                solution.trace().unwrap().fallen[1].iter().map(|node| node.key).collect::<Vec<_>>(),
                [2]
            );
            assert_eq!(solution.get::<Highest<HOW>>(0), Rising(1));
        });
    }
    with::<GET>();
    with::<INHERIT>();
}

#[test]
fn a_chain_of_a_million_needs_no_deep_stack_and_linear_work() {
    const LEN: u32 = 1_000_000;
    let shape = Shape::chain(LEN);
    for options in [Options::default(), tiles(u64::MAX)] {
        solve::<GET, _>(&shape, [0], options, |solution| {
            assert_eq!(solution.get::<Highest<GET>>(0), Rising(1));
            assert!(solution.statistics().total.updates <= 2 * u64::from(LEN));
            let root = solution.registry().node::<Highest<GET>>(&shape, 0);
            assert_eq!(solution.chain(root).count(), LEN as usize);
        });
    }
}

#[test]
fn callees_come_first_so_that_each_node_of_a_chain_runs_once() {
    solve::<COUNT, _>(&Shape::chain(10_000), 0..10_000, tiles(100), |solution| {
        assert_eq!(solution.get::<Highest<COUNT>>(0), Rising(10_000));
        assert_eq!(solution.statistics().total.updates, 10_000);
    });
}

#[test]
fn high_fan_in_takes_linear_work() {
    // Unit 0 reads all others, which form a cycle through it, and so fall one after another.
    const LEN: u32 = 50_000;
    let shape = Shape::new(LEN, |unit| if unit == 0 { 1..LEN } else { unit - 1..unit }, LEN / 2);
    solve::<INHERIT, _>(&shape, 0..LEN as usize, tiles(50), |solution| {
        assert!((0..LEN as usize).all(|unit| solution.get::<Highest<INHERIT>>(unit) == Rising(1)));
        let total = solution.statistics().total;
        assert!(total.updates == u64::from(LEN) && total.work() <= 6 * u64::from(LEN), "{total:?}");
    });
}

#[test]
fn only_what_a_root_needs_is_created() {
    solve::<GET, _>(&Shape::chain(10_000), [9_990], tiles(4), |solution| {
        assert_eq!(solution.nodes().count(), 10);
        assert_eq!(solution.solved::<Highest<GET>>(0), None);
    });
}

#[test]
fn widening_ends_a_count_that_would_rise_for_ever() {
    solve::<COUNT, _>(&Shape::new(3, |unit| [(unit + 1) % 3], 0), [0], tiles(1), |solution| {
        let statistics = solution.statistics();
        assert_eq!((solution.get::<Highest<COUNT>>(0), statistics.stop), (Rising::worst(), Stop::Fixpoint));
        assert!(statistics.total.widenings > 0 && statistics.total.updates < 100);
    });
}

#[test]
fn a_budget_keeps_what_is_final_and_cuts_the_rest() {
    let options = Options { tile_weight: 10, budget: Some(100) };
    solve::<COUNT, _>(&Shape::chain(1000), 0..1000, options, |solution| {
        assert_eq!(solution.statistics().stop, Stop::Budget);
        assert!(solution.statistics().total.work() < 110);
        assert_eq!(solution.get::<Highest<COUNT>>(990), Rising(10));
        assert_eq!(solution.get::<Highest<COUNT>>(0), Rising::worst());
    });
}

#[test]
fn a_tile_that_uses_up_its_share_of_the_budget_goes_on_in_the_next_sweep() {
    // Units 18 and 19 share a tile, and 19 comes first.
    let reads = |unit| match unit {
        0 => Vec::from_iter(2..20),
        19 => vec![19; 100_000],
        _ => vec![],
    };
    let shape = Shape { units: Shape::chain(20).units, ..Shape::new(20, reads, 18) };
    solve::<GET, _>(&shape, [0], Options { tile_weight: 2, budget: Some(600_000) }, |solution| {
        assert_eq!(
            (solution.get::<Highest<GET>>(0), solution.statistics().stop),
            (Rising(1), Stop::Fixpoint)
        );
    });
}

#[test]
fn a_cap_on_rounds_loses_the_far_end_of_a_chain() {
    solve::<GET, _>(&Shape::chain(100), 0..100, Options::default(), |solution| {
        let capped = rounds::solve(solution, 32);
        assert_eq!(capped.rounds.len(), 32);
        assert_eq!(capped.lost.iter().map(|node| node.key).collect::<Vec<_>>(), Vec::from_iter(0..68));
        assert_eq!(rounds::solve(solution, 100).lost, []);
    });
}
