//! The solver on a problem that has nothing to do with LLVM: the FIRST sets of a context-free grammar.
//!
//! Run it with `cargo run -p optimist-framework --example grammar`.

use optimist_framework::graph::Graph;
use optimist_framework::lattice::BoundedSet;
use optimist_framework::*;

/// A capital letter is a nonterminal, and any other character a terminal.
const RULES: [(char, &[&str]); 6] = [
    ('E', &["TX"]),
    ('X', &["+TX", ""]),
    ('T', &["T*F", "F"]),
    ('F', &["SN", "(E)"]),
    ('S', &["-", ""]),
    ('N', &["0", "1", "N0", "N1"]),
];

/// Each nonterminal is a unit, with an edge to those that it mentions.
struct Grammar(Graph);

impl Program for Grammar {
    type Place = &'static str;
    fn units(&self) -> &Graph {
        &self.0
    }
}

fn nonterminal(symbol: char) -> Option<usize> {
    RULES.iter().position(|rule| rule.0 == symbol)
}

/// The nonterminal never derives the empty string. That is assumed until a production shows otherwise.
struct Solid;

impl Attribute for Solid {
    type Program = Grammar;
    type Key = usize;
    type State = bool;
    const NAME: &'static str = "solid";

    fn update(rule: usize, cx: &mut Cx<'_, Self>) -> bool {
        for &production in RULES[rule].1 {
            let is_solid =
                production.chars().any(|symbol| nonterminal(symbol).is_none_or(|n| cx.get::<Self>(n)));
            cx.lower(&is_solid, "can be empty", production);
        }
        true
    }
}

/// The terminals that can start the nonterminal.
struct First;

impl Attribute for First {
    type Program = Grammar;
    type Key = usize;
    type State = BoundedSet<char, 128>;
    const NAME: &'static str = "first";

    fn reads(reads: &mut Reads<'_, Grammar>) {
        reads.add::<Solid>();
    }

    fn update(rule: usize, cx: &mut Cx<'_, Self>) -> Self::State {
        for &production in RULES[rule].1 {
            for symbol in production.chars() {
                let Some(inner) = nonterminal(symbol) else {
                    cx.lower(&BoundedSet::from_iter([symbol]), "has a terminal", production);
                    break;
                };
                cx.inherit(inner, "starts as another does", production);
                if cx.get::<Solid>(inner) {
                    break;
                }
            }
        }
        BoundedSet::best()
    }
}

fn first_sets() -> Result<Vec<String>, SolveError> {
    let mentions =
        |productions: &'static [&str]| productions.iter().flat_map(|production| production.chars());
    let edges = RULES.iter().map(|rule| mentions(rule.1).filter_map(nonterminal).map(|n| n as u32));
    let (grammar, mut registry) = (Grammar(Graph::from_lists(edges)), Registry::default());
    registry.add::<First>();
    let mut solver = Solver::new(&grammar, &registry, Options::default());
    solver.seed::<First>(0..RULES.len());
    let solution = solver.solve(&Workers::inline())?;
    let set = |rule| String::from_iter(solution.get::<First>(rule).members().unwrap_or_default());
    Ok((0..RULES.len()).map(set).collect())
}

fn main() -> Result<(), SolveError> {
    for (rule, set) in RULES.iter().zip(first_sets()?) {
        println!("FIRST({}) = {set}", rule.0);
    }
    Ok(())
}

#[test]
fn first_sets_see_through_empty_prefixes_and_left_recursion() {
    assert_eq!(first_sets().unwrap(), ["(-01", "+", "(-01", "(-01", "-", "01"]);
}
