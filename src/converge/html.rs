//! Reports as one HTML page, which has no script and loads nothing.

use super::tables::{Table, milliseconds};
use super::{Convergence, Schedule, plots};
use crate::framework::Counts;
use crate::positions::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// How many lost facts are named.
const LOST_ROWS: usize = 200;
/// A cell with more bytes than this may be broken anywhere.
const LONG_CELL: usize = 24;

/// One self-contained page with the plots and tables of each report.
pub fn page(reports: &[Convergence]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "Optimist: convergence" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "How the fixpoint converges" }
                @if reports.len() > 1 {
                    nav { @for (number, report) in reports.iter().enumerate() { a href={ "#m" (number) } { (report.module) } " " } }
                }
                @for (number, report) in reports.iter().enumerate() { section id={ "m" (number) } { (section(report)) } }
            }
        }
    };
    page.into_string()
}

fn section(report: &Convergence) -> Markup {
    let total = &report.total.counts;
    let figures = [
        ("nodes", total.nodes.to_string()),
        ("updates", total.updates.to_string()),
        ("updates per node", format!("{:.2}", total.updates as f64 / total.nodes.max(1) as f64)),
        ("state changes", total.changes.to_string()),
        ("longest chain", report.total.longest_chain.to_string()),
        ("ms to solve", milliseconds(report.schedules[0].seconds)),
        ("facts that the cap loses", report.lost.len().to_string()),
    ];
    let steps: Vec<_> = report.steps.iter().map(|step| step.work.counts).collect();
    let mut kinds: Vec<_> =
        report.kinds.iter().map(|kind| (kind.attribute.to_owned(), kind.work.seconds * 1000.0)).collect();
    kinds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let schedules = |unit, value: fn(&Schedule) -> f64| {
        let bar = |run: &Schedule| (format!("{}, -j {}", run.schedule, run.threads), value(run));
        plots::bars(unit, &report.schedules.iter().map(bar).collect::<Vec<_>>())
    };
    let comparison =
        schedules("updates", |run| run.counts.updates as f64) + &schedules("ms", |run| run.seconds * 1000.0);
    html! {
        h2 { (report.module) }
        p { (report.summary()) }
        dl { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } }
        div.cards {
            (plot("Work so far, in our schedule", progress("step", &steps)))
            (plot("Work so far, in a model of LLVM's rounds", progress("round, stratum after stratum", &report.rounds)))
            (plot("Schedules and threads", comparison))
            (table(&report.by_schedule()))
            (plot("Time by attribute", plots::bars("ms", &kinds)))
            (table(&report.by_kind()))
            (table(&report.by_step()))
            (table(&report.most_updated()))
            (table(&report.losses(LOST_ROWS)))
        }
    }
}

fn progress(along: &str, steps: &[Counts]) -> String {
    let series = |name, count: fn(&Counts) -> u64| (name, steps.iter().map(count).collect());
    plots::running_totals(
        along,
        &[series("updates", |step| step.updates), series("state changes", |step| step.changes)],
    )
}

fn plot(title: &str, svg: String) -> Markup {
    html! { div.card { h3 { (title) } (PreEscaped(svg)) } }
}

fn table(table: &Table) -> Markup {
    html! {
        div.card {
            h3 { (table.title) }
            @if !table.rows.is_empty() {
                table {
                    tr { @for (column, name) in table.head.iter().enumerate() { th.label[column < table.labels] { (name) } } }
                    @for row in &table.rows {
                        tr { @for (column, cell) in row.iter().enumerate() { td.label[column < table.labels].long[cell.len() > LONG_CELL] { (printable(cell)) } } }
                    }
                }
            }
        }
    }
}
