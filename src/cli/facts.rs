//! `optimist facts`

use super::{RunOptions, files};
use crate::{FactFilter, Finding, Optimist};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Facts {
    /// A .ll or .bc file, or - for standard input
    input: PathBuf,
    /// Print JSON: a list of {position, domain, attribute, value}
    #[arg(long)]
    json: bool,
    /// Only facts within this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Only this attribute; may be repeated
    #[arg(long = "attribute", value_name = "NAME")]
    attributes: Vec<String>,
    #[command(flatten)]
    options: RunOptions,
}

impl Facts {
    pub fn run(self, optimist: &Optimist) -> Result<()> {
        let mut module = files::read_module(&self.input)?;
        let filter = FactFilter { functions: self.functions, attributes: self.attributes };
        let findings = optimist
            .facts(&mut module, &filter, &self.options.into())
            .with_context(|| self.input.display().to_string())?;
        let text = if self.json { serde_json::to_string_pretty(&findings)? + "\n" } else { lines(&findings) };
        files::print(text.as_bytes())
    }
}

/// One line for each position.
fn lines(findings: &[Finding]) -> String {
    let line = |group: &[Finding]| {
        let facts = group.iter().map(|finding| match &finding.value {
            Value::Bool(true) => format!(" {}", finding.attribute),
            Value::String(text) => format!(" {}({text})", finding.attribute),
            value => format!(" {}({value})", finding.attribute),
        });
        format!("{}{}\n", group[0].position, facts.collect::<String>())
    };
    findings.chunk_by(|a, b| a.position == b.position).map(line).collect()
}
