//! What becomes of rules that are wrong.

use optimist_framework::graph::Graph;
use optimist_framework::*;

/// Each unit's one edge leads to the next, and the last unit has none.
struct Line(Graph);

impl Program for Line {
    type Place = ();
    fn units(&self) -> &Graph {
        &self.0
    }
}

const PANICS: u8 = 0;
const PANICS_IN_KNOWN: u8 = 1;
const READS_UNDECLARED: u8 = 2;
const NEGATES: u8 = 3;

struct Faulty<const FAULT: u8>;

impl<const FAULT: u8> Attribute for Faulty<FAULT> {
    type Program = Line;
    type Key = usize;
    type State = bool;
    const NAME: &'static str = ["panics", "panics-in-known", "reads-undeclared", "negates"][FAULT as usize];

    fn known(_: &Line, unit: usize) -> Option<bool> {
        assert!(FAULT != PANICS_IN_KNOWN || unit != 99, "out of luck");
        None
    }

    fn update(unit: usize, cx: &mut Cx<'_, Self>) -> bool {
        match (FAULT, cx.program().0.successors(unit)) {
            (NEGATES, &[next]) => !cx.get::<Self>(next as usize),
            (_, &[next]) => cx.get::<Self>(next as usize),
            (PANICS, _) => panic!("out of luck"),
            (READS_UNDECLARED, _) => cx.get::<Faulty<NEGATES>>(0),
            _ => true,
        }
    }
}

fn solve<const FAULT: u8, R>(threads: usize, then: fn(Result<Solution<'_, Line>, SolveError>) -> R) -> R {
    let line = Line(Graph::from_lists((1..=100).map(|next| Some(next).filter(|&next| next < 100))));
    let mut registry = Registry::default();
    registry.add::<Faulty<FAULT>>();
    let mut solver = Solver::new(&line, &registry, Options { tile_weight: 7, budget: None });
    solver.seed::<Faulty<FAULT>>(0..100);
    then(solver.solve(&Workers::new(threads).unwrap()))
}

fn message(result: Result<Solution<'_, Line>, SolveError>) -> String {
    result.err().unwrap().to_string()
}

#[test]
fn a_panic_names_the_attribute_and_the_position() {
    for threads in [1, 2] {
        assert_eq!(
            solve::<PANICS, _>(threads, message),
            "the attribute `panics` failed at unit 99: out of luck"
        );
        assert_eq!(
            solve::<PANICS_IN_KNOWN, _>(threads, message),
            "the attribute `panics-in-known` failed at unit 99: out of luck"
        );
    }
}

#[test]
fn an_undeclared_read_names_both_attributes() {
    assert_eq!(
        solve::<READS_UNDECLARED, _>(1, message),
        "the attribute `reads-undeclared` failed at unit 99: it reads `negates`, which its `reads` does not declare"
    );
}

#[test]
fn a_rule_that_is_not_monotone_is_found_out() {
    let error = solve::<NEGATES, _>(1, |result| {
        let solution = result.unwrap();
        solution.nodes().try_for_each(|node| check::monotone(&solution, node)).unwrap_err()
    });
    assert_eq!(
        error.to_string(),
        "the rule of `negates` is not monotone at unit 98: it gives false, but true once what it reads has fallen"
    );
}
