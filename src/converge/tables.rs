//! A report as tables, which the terminal and the HTML page share.

use super::{Convergence, Work};
use crate::framework::Stop;
use crate::llvm::demangle;
use crate::positions::printable;
use std::fmt::{Display, Formatter, Result};

/// Neighbouring steps share a row so that there are no more rows than this.
const STEP_ROWS: usize = 16;
/// How many lost facts are named.
const LOST_ROWS: usize = 10;

pub(super) struct Table {
    pub title: String,
    /// How many columns, from the left, hold text rather than numbers.
    pub labels: usize,
    pub head: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

pub(super) fn milliseconds(seconds: f64) -> String {
    format!("{:.2}", seconds * 1000.0)
}

/// A position, with the demangled name of its function.
fn place(position: &str) -> String {
    let plain = position.strip_prefix('@').and_then(|rest| demangle(rest.split(':').next()?));
    plain.map_or(position.to_owned(), |plain| format!("{position} ({plain})"))
}

fn work_table(
    title: &str,
    labels: &[&'static str],
    rows: impl Iterator<Item = (Vec<String>, Work)>,
) -> Table {
    let row = |(labels, Work { counts, longest_chain, seconds }): (Vec<String>, Work)| {
        let numbers = [
            counts.nodes,
            counts.updates,
            counts.changes,
            longest_chain as u64,
            counts.widenings,
            counts.cut,
        ];
        labels
            .into_iter()
            .chain(numbers.map(|number| number.to_string()))
            .chain([milliseconds(seconds)])
            .collect()
    };
    Table {
        title: title.to_owned(),
        labels: labels.len(),
        head: [labels, &["nodes", "updates", "changes", "longest chain", "widened", "cut", "ms"]].concat(),
        rows: rows.map(row).collect(),
    }
}

impl Convergence {
    pub(super) fn summary(&self) -> String {
        let end = if self.stop == Stop::Fixpoint { "reached its fixpoint" } else { "ran out of budget" };
        let Convergence { functions, instructions, facts, .. } = self;
        let steps = self.steps.len();
        format!(
            "{functions} functions, {instructions} instructions, {facts} facts; {end} after {steps} steps"
        )
    }

    pub(super) fn by_kind(&self) -> Table {
        let kinds = self.kinds.iter().map(|kind| (vec![kind.attribute.to_owned()], kind.work.clone()));
        work_table(
            "By attribute",
            &["attribute"],
            kinds.chain([(vec!["all".to_owned()], self.total.clone())]),
        )
    }

    pub(super) fn by_step(&self) -> Table {
        let size = self.steps.len().div_ceil(STEP_ROWS).max(1);
        let span = |first: usize, last: usize| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let rows = self.steps.chunks(size).zip((1..).step_by(size)).map(|(steps, first)| {
            let strata = || steps.iter().map(|step| step.stratum);
            let strata = span(strata().min().unwrap_or(0), strata().max().unwrap_or(0));
            (vec![span(first, first + steps.len() - 1), strata], Work::sum(steps))
        });
        work_table("By step", &["steps", "strata"], rows)
    }

    pub(super) fn most_updated(&self) -> Table {
        let rows = self
            .hottest
            .iter()
            .map(|hot| vec![hot.attribute.to_owned(), place(&hot.position), hot.updates.to_string()]);
        Table {
            title: "Most updated".to_owned(),
            labels: 2,
            head: vec!["attribute", "position", "updates"],
            rows: rows.collect(),
        }
    }

    pub(super) fn by_schedule(&self) -> Table {
        let rows = self.schedules.iter().map(|run| {
            let name = match run.schedule {
                "tiles" => "tiles (ours)".to_owned(),
                "rounds" => format!("rounds (model of LLVM's, cap {})", self.cap),
                other => other.to_owned(),
            };
            let numbers = [
                run.threads as u64,
                run.steps as u64,
                run.counts.updates,
                run.counts.reads,
                run.facts_lost as u64,
            ];
            [name]
                .into_iter()
                .chain(numbers.map(|number| number.to_string()))
                .chain([milliseconds(run.seconds)])
                .collect()
        });
        let head = vec!["schedule", "threads", "steps", "updates", "reads", "facts lost", "ms"];
        Table { title: "Schedules".to_owned(), labels: 1, head, rows: rows.collect() }
    }

    /// The first `most` of the facts that the cap loses.
    pub(super) fn losses(&self, most: usize) -> Table {
        let (count, cap) = (self.lost.len(), self.cap);
        let some = if count > most { format!("; the first {most}") } else { String::new() };
        Table {
            title: format!("A cap of {cap} rounds loses {count} of {} facts{some}", self.facts),
            labels: 2,
            head: vec!["fact", "position"],
            rows: self
                .lost
                .iter()
                .take(most)
                .map(|lost| vec![lost.fact.clone(), place(&lost.position)])
                .collect(),
        }
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        /// A longer cell pushes its own row out of line, rather than widening all.
        const WIDEST: usize = 60;
        writeln!(f, "{}", self.title)?;
        if self.rows.is_empty() {
            return Ok(());
        }
        let head = self.head.iter().map(|&name| name.to_owned()).collect();
        let cells = self.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
        let rows: Vec<Vec<String>> = [head].into_iter().chain(cells).collect();
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count().min(WIDEST)).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.head.len()).map(width).collect();
        for row in &rows {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                if column < self.labels { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
            });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

impl Display for Convergence {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}: {}", printable(&self.module), self.summary())?;
        [self.by_kind(), self.by_step(), self.most_updated(), self.by_schedule(), self.losses(LOST_ROWS)]
            .iter()
            .try_for_each(|table| write!(f, "\n{table}"))
    }
}
