//! `optimist opt`

use super::{RunOptions, files};
use crate::{Optimist, Options};
use anyhow::{Context, Result, ensure};
use std::io::IsTerminal;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Opt {
    /// A .ll or .bc file, or - for standard input
    input: PathBuf,
    /// Where to write the module, or - for standard output
    #[arg(short, default_value = "-")]
    output: PathBuf,
    /// Write text instead of bitcode
    #[arg(short = 'S')]
    text: bool,
    #[command(flatten)]
    options: RunOptions,
    /// Stop after this many edits and print the last, to bisect a suspected miscompile
    #[arg(long, value_name = "N")]
    max_edits: Option<usize>,
    /// Assume nothing, and add code that tests the deduced facts at run time
    #[arg(long)]
    check: bool,
    /// Print remarks to standard error
    #[arg(long)]
    remarks: bool,
    /// Write the counted work and the time of each stage, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

impl Opt {
    pub fn run(self, optimist: &Optimist) -> Result<()> {
        let is_unreadable = !self.text && files::is_standard(&self.output) && std::io::stdout().is_terminal();
        ensure!(!is_unreadable, "bitcode is not for a terminal; add -S for text, or -o FILE");
        let mut module = files::read_module(&self.input)?;
        let input = || files::name(&self.input);
        let options = Options { max_edits: self.max_edits, check: self.check, ..self.options.into() };
        let report = optimist.optimize(&mut module, &options).with_context(input)?;
        if let Some(edit) = &report.last_edit {
            files::note(&format!("edit {}: {edit}", report.edits()));
        }
        if report.edits() > 0 {
            module
                .verify()
                .context("the edits made invalid IR, so nothing was written")
                .with_context(input)?;
        }
        if self.remarks {
            for remark in &report.remarks {
                files::diagnose(&format!("{}: remark: {}", remark.location, remark.text));
            }
        }
        if let Some(path) = &self.stats {
            files::write(path, &serde_json::to_vec_pretty(&report)?)?;
        }
        files::write(&self.output, &if self.text { module.to_text() } else { module.to_bitcode() })
    }
}
