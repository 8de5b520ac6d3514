//! `optimist facts`

use super::{RunOptions, files};
use crate::{FactFilter, Finding, Optimist};
use anyhow::{Context, Result};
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
    /// First test the rules on this module: lattice laws, monotonicity and the certificate
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Facts {
    pub fn run(self, optimist: &Optimist) -> Result<()> {
        let mut module = files::read_module(&self.input)?;
        let filter = FactFilter { functions: self.functions, attributes: self.attributes };
        let (options, input) = (self.options.into(), || files::name(&self.input));
        if self.check {
            optimist.audit(&mut module, &filter, &options).with_context(input)?;
        }
        let findings = optimist.facts(&mut module, &filter, &options).with_context(input)?;
        if self.json {
            files::print_json(&findings)
        } else {
            files::print(Finding::table(&findings).as_bytes())
        }
    }
}
