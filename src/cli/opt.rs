//! `optimist opt`

use super::{RunOptions, files};
use crate::Optimist;
use anyhow::{Context, Result, ensure};
use std::io::{IsTerminal, Write};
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
        let input = || self.input.display().to_string();
        let report = optimist.optimize(&mut module, &self.options.into()).with_context(input)?;
        if report.edits() > 0 {
            module
                .verify()
                .context("the edits made invalid IR, so nothing was written")
                .with_context(input)?;
        }
        if self.remarks {
            let lines =
                report.remarks.iter().map(|remark| format!("{}: remark: {}\n", remark.location, remark.text));
            // As for any diagnostic, there is nowhere to report a failure to print it.
            let _ = std::io::stderr().write_all(lines.collect::<String>().as_bytes());
        }
        if let Some(path) = &self.stats {
            files::write(path, &serde_json::to_vec_pretty(&report)?)?;
        }
        files::write(&self.output, &if self.text { module.to_text() } else { module.to_bitcode() })
    }
}
