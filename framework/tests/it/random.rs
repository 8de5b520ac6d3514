//! The solver on seeded random problems: five kinds in three strata, whose rules are lists of terms.

use fastrand::Rng;
use optimist_framework::check::{self, SlowSolver};
use optimist_framework::graph::Graph;
use optimist_framework::lattice::{Bits, Rising};
use optimist_framework::*;

type State = (Bits<0x3f>, Rising);
const KINDS: usize = 5;
const STRATUM: [usize; KINDS] = [0, 1, 1, 2, 2];
/// With six bits, a state this high has fallen too few times to be widened.
const LOW_CEILING: u64 = 6;

#[derive(Clone, Copy, Debug)]
struct Source {
    kind: usize,
    key: usize,
}

#[derive(Clone, Debug)]
enum Term {
    Constant(u64),
    Inherit(usize),
    /// The source's bits, shifted and masked, and its count plus one.
    Get(Source, u32, u64),
    /// Falls as the source improves.
    Not(Source, u64),
    /// Reads on only once the source has one of these bits.
    If(Source, u64, Box<Term>),
}

#[derive(Debug)]
struct Problem {
    graph: Graph,
    rules: Vec<[Vec<Term>; KINDS]>,
    known: Vec<[Option<u64>; KINDS]>,
    roots: Vec<Source>,
    ceiling: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Monotone,
    /// Not monotone, and with counts that rise until they are widened.
    Wild,
}

impl Program for Problem {
    type Place = usize;
    fn units(&self) -> &Graph {
        &self.graph
    }
}

impl Problem {
    fn new(rng: &mut Rng, most: usize, rules: Rules) -> Self {
        let graph = crate::graph::random(rng, most);
        let (len, terms) = (graph.len(), rng.usize(1..5));
        let mut rule =
            |unit, kind| (0..rng.usize(..=terms)).map(|_| term(rng, &graph, unit, kind, rules)).collect();
        let all = (0..len).map(|unit| std::array::from_fn(|kind| rule(unit, kind))).collect();
        Problem {
            rules: all,
            known: (0..len)
                .map(|_| std::array::from_fn(|_| (rng.u8(..12) == 0).then(|| bits(rng))))
                .collect(),
            roots: (0..rng.usize(1..=3 * len))
                .map(|_| Source { kind: rng.usize(..KINDS), key: rng.usize(..len) })
                .collect(),
            ceiling: if rules == Rules::Wild { u64::MAX } else { LOW_CEILING },
            graph,
        }
    }

    fn solve<'p>(
        &'p self,
        registry: &'p Registry<Self>,
        options: Options,
        workers: &Workers,
    ) -> Solution<'p, Self> {
        let mut solver = Solver::new(self, registry, options);
        self.roots.iter().for_each(|&root| solver.seed_node(node(registry, root)));
        solver.solve(workers).unwrap()
    }
}

fn bits(rng: &mut Rng) -> u64 {
    rng.u64(..) & rng.u64(..) & rng.u64(..)
}

fn term(rng: &mut Rng, graph: &Graph, unit: usize, kind: usize, rules: Rules) -> Term {
    let along_an_edge = rng.choice(graph.successors(unit)).filter(|_| rng.u8(..4) > 0);
    let key = along_an_edge.map_or_else(|| rng.usize(..graph.len()), |&key| key as usize);
    let source = Source { kind: rng.usize(..STRATUM.partition_point(|&s| s <= STRATUM[kind])), key };
    match rng.u8(..10) {
        0 | 1 => Term::Constant(bits(rng)),
        2..5 => Term::Inherit(key),
        5 if rules == Rules::Wild || STRATUM[source.kind] < STRATUM[kind] => Term::Not(source, bits(rng)),
        5..8 => Term::Get(source, rng.u32(..2), !bits(rng)),
        _ => Term::If(source, rng.u64(..), Box::new(term(rng, graph, unit, kind, rules))),
    }
}

struct Kind<const N: usize>;

/// Evaluates an expression with `K` as the kind of the given number.
macro_rules! with_kind {
    ($number:expr, $K:ident => $body:expr) => {
        with_kind!($number, $K => $body; 0 1 2 3 4)
    };
    ($number:expr, $K:ident => $body:expr; $($n:literal)*) => {
        match $number {
            $($n => { type $K = Kind<$n>; $body })*
            _ => unreachable!(),
        }
    };
}

impl<const N: usize> Kind<N> {
    fn apply(term: &Term, place: usize, cx: &mut Cx<'_, Self>) {
        let ceiling = cx.program().ceiling;
        let mut get = |source: Source| with_kind!(source.kind, K => cx.get::<K>(source.key));
        let state = match *term {
            Term::Constant(bits) => (Bits::new(bits), Rising(0)),
            Term::Inherit(key) => return cx.inherit(key, "inherits", place),
            Term::Get(source, shift, mask) => {
                let (bits, Rising(count)) = get(source);
                (Bits::new(bits.bits() << shift & mask), Rising(count.saturating_add(1).min(ceiling)))
            }
            Term::Not(source, mask) => (Bits::new(!get(source).0.bits() & mask), Rising(0)),
            Term::If(source, mask, ref then) if get(source).0.any(mask) => {
                return Self::apply(then, place, cx);
            }
            Term::If(..) => return,
        };
        cx.lower(&state, "has a term", place);
    }
}

impl<const N: usize> Attribute for Kind<N> {
    type Program = Problem;
    type Key = usize;
    type State = State;
    const NAME: &'static str = ["a", "b", "c", "d", "e"][N];
    const FLOW: Flow = if STRATUM[N] == 1 { Flow::Down } else { Flow::Up };

    fn reads(reads: &mut Reads<'_, Problem>) {
        for kind in (0..KINDS).filter(|&kind| STRATUM[kind] <= STRATUM[N]) {
            with_kind!(kind, K => reads.add::<K>());
        }
    }

    fn known(problem: &Problem, key: usize) -> Option<State> {
        problem.known[key][N].map(|bits| (Bits::new(bits), Rising(0)))
    }

    fn update(key: usize, cx: &mut Cx<'_, Self>) -> State {
        cx.program().rules[key][N].iter().enumerate().for_each(|(place, term)| Self::apply(term, place, cx));
        State::best()
    }
}

/// Each kind's id is its number.
fn registry() -> Registry<Problem> {
    let mut registry = Registry::default();
    for kind in 0..KINDS {
        assert_eq!(with_kind!(kind, K => registry.add::<K>()).index(), kind);
    }
    assert_eq!(registry.strata(), STRATUM);
    registry
}

fn node(registry: &Registry<Problem>, source: Source) -> Node {
    Node { kind: registry.kinds().nth(source.kind).unwrap(), key: source.key as u32 }
}

fn state(solution: &Solution<'_, Problem>, node: Node) -> State {
    with_kind!(node.kind.index(), K => solution.get::<K>(node.key as usize))
}

fn tiles(rng: &mut Rng) -> Options {
    Options { tile_weight: rng.choice([1, 1, 2, 3, 5, 12, u64::MAX]).unwrap(), budget: None }
}

#[test]
fn the_solver_agrees_with_the_slow_one_on_monotone_problems() {
    let (registry, workers) = (registry(), Workers::new(2).unwrap());
    let (mut total, mut wide_steps) = (Counts::default(), 0);
    for seed in 0..10_000 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::new(rng, if seed % 50 == 0 { 80 } else { 20 }, Rules::Monotone);
        let solution = problem.solve(&registry, tiles(rng), &workers);
        let mut slow = SlowSolver::new(&problem, &registry);
        for node in problem.roots.iter().map(|&root| node(&registry, root)).chain(solution.nodes()) {
            let expected = with_kind!(node.kind.index(), K => slow.get::<K>(node.key as usize));
            assert_eq!(state(&solution, node), expected, "seed {seed}, {node:?}");
        }
        assert_eq!(check::certify(&solution), Ok(()), "seed {seed}");
        total += solution.statistics().total;
        wide_steps += solution.statistics().steps.iter().filter(|step| step.tiles > 1).count();
    }
    assert!(total.discarded > 10_000 && total.inherited > 10_000 && wide_steps > 10_000, "{total:?}");
}

#[test]
fn a_solve_that_forgets_causes_finds_the_same_states() {
    let (registry, workers) = (registry(), Workers::new(2).unwrap());
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let (problem, options) = (Problem::new(rng, 30, Rules::Monotone), tiles(rng));
        let mut solver = Solver::new(&problem, &registry, options);
        solver.forget_causes();
        problem.roots.iter().for_each(|&root| solver.seed_node(node(&registry, root)));
        let (lean, full) = (solver.solve(&workers).unwrap(), problem.solve(&registry, options, &workers));
        for root in problem.roots.iter().map(|&root| node(&registry, root)) {
            assert_eq!(state(&lean, root), state(&full, root), "seed {seed}, {root:?}");
        }
    }
}

#[test]
fn every_thread_count_gives_the_same_account_of_wild_problems() {
    let registry = registry();
    let pools = [1, 2, 7].map(|threads| Workers::new(threads).unwrap());
    let mut total = Counts::default();
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::new(rng, 400, Rules::Wild);
        let options = Options { budget: rng.bool().then(|| rng.u64(..5000)), ..tiles(rng) };
        let [one, two, seven] = pools.each_ref().map(|workers| {
            let solution = problem.solve(&registry, options, workers);
            assert_eq!(check::certify(&solution), Ok(()), "seed {seed}");
            let account =
                |node| (node, state(&solution, node), solution.causes(node), solution.updates(node));
            (solution.nodes().map(account).collect::<Vec<_>>(), solution.statistics().clone())
        });
        assert!(one == two && one == seven, "seed {seed}");
        total += one.1.total;
    }
    assert!(total.widenings > 100 && total.cut > 100, "{total:?}");
}

#[test]
fn a_budget_never_leaves_a_state_better_than_the_fixpoint() {
    let (registry, workers) = (registry(), Workers::inline());
    let mut survivors = 0;
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let (problem, options) = (Problem::new(rng, 30, Rules::Monotone), tiles(rng));
        let budget = rng.u64(..=problem.solve(&registry, options, &workers).statistics().total.work());
        let cut = problem.solve(&registry, Options { budget: Some(budget), ..options }, &workers);
        let mut slow = SlowSolver::new(&problem, &registry);
        for node in cut.nodes() {
            let exact = with_kind!(node.kind.index(), K => slow.get::<K>(node.key as usize));
            let found = state(&cut, node);
            assert!(found.is_worst() || found == exact, "seed {seed}, {node:?}");
            survivors += usize::from(cut.statistics().stop == Stop::Budget && !found.is_worst());
        }
        assert_eq!(check::certify(&cut), Ok(()), "seed {seed}");
    }
    assert!(survivors > 1000);
}

#[test]
fn every_fall_has_a_chain_that_ends() {
    let registry = registry();
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::new(rng, 40, Rules::Wild);
        let solution = problem.solve(&registry, tiles(rng), &Workers::inline());
        let nodes = solution.nodes().count();
        for node in solution.nodes() {
            let links = solution.chain(node).take(nodes + 1).count();
            assert!(
                links <= nodes && (links == 0) == state(&solution, node).is_best(),
                "seed {seed}, {node:?}"
            );
        }
    }
}

#[test]
fn monotone_rules_pass_the_check_and_lose_nothing_to_enough_rounds() {
    let registry = registry();
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::new(rng, 30, Rules::Monotone);
        let solution = problem.solve(&registry, tiles(rng), &Workers::inline());
        assert_eq!(
            solution.nodes().try_for_each(|node| check::monotone(&solution, node)),
            Ok(()),
            "seed {seed}"
        );
        let outcome = rounds::solve(&solution, usize::MAX);
        assert_eq!((outcome.lost, outcome.total.cut), (vec![], 0), "seed {seed}");
    }
}
