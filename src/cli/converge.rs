//! `optimist converge`

use super::{RunOptions, files};
use crate::converge::{self, Study};
use crate::{FactFilter, Optimist};
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Converge {
    /// .ll or .bc files, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Print JSON, with every step and every lost fact: a list with one report for each input
    #[arg(long)]
    json: bool,
    /// Also write one self-contained page with plots; - prints it alone
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The most rounds that the LLVM-style schedule may take
    #[arg(long, value_name = "ROUNDS", default_value_t = Study::default().cap)]
    cap: usize,
    /// The thread counts to compare [default: 1 and the most to use]
    #[arg(long, value_delimiter = ',', value_name = "N,...", value_parser = clap::value_parser!(u16).range(1..=256))]
    compare_threads: Vec<u16>,
    /// Only this attribute and what it reads; may be repeated
    #[arg(long = "attribute", value_name = "NAME")]
    attributes: Vec<String>,
    #[command(flatten)]
    options: RunOptions,
}

impl Converge {
    pub fn run(self, optimist: &Optimist) -> Result<()> {
        let prints_page = self.html.as_deref().is_some_and(files::is_standard);
        ensure!(!(prints_page && self.json), "--json and --html cannot both use standard output");
        let study = Study {
            filter: FactFilter { attributes: self.attributes, ..FactFilter::default() },
            cap: self.cap,
            threads: self.compare_threads.into_iter().map(usize::from).collect(),
        };
        let options = self.options.into();

        // It draws only on a terminal.
        let progress = ProgressBar::new(self.inputs.len() as u64)
            .with_style(ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}")?)
            .with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(120));
        let mut reports = Vec::new();
        for path in &self.inputs {
            let name = files::name(path);
            let say = |phase: &str| progress.set_message(format!("{name}: {phase}"));
            say("reading");
            let mut module = ManuallyDrop::into_inner(files::read_module(path)?);
            reports
                .push(optimist.converge(&mut module, &name, &study, &options, &say).context(name.clone())?);
            progress.inc(1);
        }
        progress.finish_and_clear();

        if let Some(path) = &self.html {
            files::write(path, converge::page(&reports).as_bytes())?;
        }
        match (prints_page, self.json) {
            (true, _) => Ok(()),
            (_, true) => files::print_json(&reports),
            _ => files::print(
                reports.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n").as_bytes(),
            ),
        }
    }
}
