//! A model of the schedule of LLVM's Attributor, to compare ours with.
//!
//! Each round updates the nodes on a list in the program's order, and puts the readers of those that fell on
//! the next list. When the cap on rounds is reached, what is still on the list goes to its worst state, and so
//! does all that read it. It does not widen. Unlike LLVM it keeps our strata, each with a cap of its own,
//! because a rule need not be monotone in a lower one; and it does not update a node as it creates it.

use crate::context::Source;
use crate::solver::column::Column;
use crate::{Cause, Counts, Node, Program, Solution};
use rustc_hash::FxHashMap;
use std::any::Any;

/// What capped rounds make of a problem.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The work of each round, stratum after stratum.
    pub rounds: Vec<Counts>,
    /// All work.
    pub total: Counts,
    /// The nodes that end up worse than in the solution, in the program's order.
    pub lost: Vec<Node>,
}

/// Solves the nodes of `solution` again, in at most `cap` rounds for each stratum.
pub fn solve<P: Program>(solution: &Solution<'_, P>, cap: usize) -> Outcome {
    let store = &solution.store;
    let mut nodes: Vec<Node> = solution.nodes().collect();
    nodes.sort_by_cached_key(|&node| (store.stratum(node), store.unit(node), node));
    let mut run = Rounds {
        solution,
        cap,
        numbers: FxHashMap::default(),
        cells: Vec::new(),
        columns: store.registry.kinds.iter().map(|kind| kind.rule.column()).collect(),
        outcome: Outcome::default(),
    };
    for stratum in nodes.chunk_by(|&a, &b| store.stratum(a) == store.stratum(b)) {
        let list = stratum.iter().map(|&node| run.create(node)).collect();
        run.iterate(list);
    }
    nodes.retain(|&node| {
        let theirs = run.state(node, run.cells[run.numbers[&node]].row);
        solution.column(node).is_some_and(|ours| !ours.is_below(0, theirs))
    });
    nodes.sort_by_cached_key(|&node| (store.unit(node), node));
    Outcome { lost: nodes, ..run.outcome }
}

struct Cell {
    node: Node,
    row: u32,
    /// Who read it since it last fell.
    readers: Vec<usize>,
}

struct Rounds<'a, 'p, P: Program> {
    solution: &'a Solution<'p, P>,
    cap: usize,
    numbers: FxHashMap<Node, usize>,
    cells: Vec<Cell>,
    /// By kind.
    columns: Vec<Box<dyn Column>>,
    outcome: Outcome,
}

impl<P: Program> Rounds<'_, '_, P> {
    fn state(&self, node: Node, row: u32) -> &dyn Any {
        self.columns[node.kind.index()].state(row)
    }

    fn create(&mut self, node: Node) -> usize {
        self.outcome.total.nodes += 1;
        self.numbers.insert(node, self.cells.len());
        self.cells.push(Cell { node, row: self.columns[node.kind.index()].push_best(), readers: Vec::new() });
        self.cells.len() - 1
    }

    fn iterate(&mut self, mut list: Vec<usize>) {
        let (program, registry) = (self.solution.program(), self.solution.registry());
        for _ in 0..self.cap {
            if list.is_empty() {
                return;
            }
            let (mut next, mut counts) = (Vec::new(), Counts::default());
            for reader in list {
                let Cell { node, row, .. } = self.cells[reader];
                if self.columns[node.kind.index()].is_worst(row) {
                    continue;
                }
                counts.updates += 1;
                let mut update = Update { run: self, reader, next: &mut next, reads: &mut counts.reads };
                let result = registry.rule(node).evaluate(program, registry, node, None, &mut update);
                if self.columns[node.kind.index()].lower(row, result.state(0)) {
                    counts.changes += 1;
                    next.append(&mut self.cells[reader].readers);
                }
            }
            self.outcome.total += counts;
            self.outcome.rounds.push(counts);
            next.sort_unstable();
            next.dedup();
            list = next;
        }
        while let Some(unfinished) = list.pop() {
            let Cell { node, row, ref mut readers } = self.cells[unfinished];
            let column = &mut self.columns[node.kind.index()];
            if !column.is_worst(row) {
                column.set_worst(row);
                self.outcome.total.cut += 1;
                list.append(readers);
            }
        }
    }
}

struct Update<'r, 'a, 'p, P: Program> {
    run: &'r mut Rounds<'a, 'p, P>,
    reader: usize,
    next: &'r mut Vec<usize>,
    reads: &'r mut u64,
}

impl<P: Program> Source<P> for Update<'_, '_, '_, P> {
    fn read(&mut self, node: Node, _: usize, _: Option<Cause<P::Place>>) -> Option<&dyn Any> {
        let store = &self.run.solution.store;
        let is_lower = store.stratum(node) < store.stratum(self.run.cells[self.reader].node);
        *self.reads += 1;
        let number = self.run.numbers.get(&node).copied().unwrap_or_else(|| {
            let new = self.run.create(node);
            if is_lower {
                self.run.iterate(vec![new])
            } else {
                self.next.push(new)
            }
            new
        });
        if !is_lower {
            self.run.cells[number].readers.push(self.reader);
        }
        Some(self.run.state(node, self.run.cells[number].row))
    }
}
