//! `optimist why`

use super::{RunOptions, files};
use crate::Optimist;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Why {
    /// A .ll or .bc file, or - for standard input
    input: PathBuf,
    /// An attribute that `list` shows, such as nounwind
    attribute: String,
    /// @f, @f:return, @f:arg0, @f:%name, @g or module
    position: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write the graph of all that the result depends on, for Graphviz; - prints it alone
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

impl Why {
    pub fn run(self, optimist: &Optimist) -> Result<()> {
        let prints_graph = self.dot.as_deref().is_some_and(files::is_standard);
        ensure!(!(prints_graph && self.json), "--json and --dot cannot both use standard output");
        let mut module = files::read_module(&self.input)?;
        let (options, input) = (self.options.into(), || files::name(&self.input));
        let explanation = match &self.dot {
            None => {
                optimist.why(&mut module, &self.attribute, &self.position, &options).with_context(input)?
            }
            Some(path) => {
                let both = optimist.why_with_graph(&mut module, &self.attribute, &self.position, &options);
                let (explanation, graph) = both.with_context(input)?;
                files::write(path, graph.as_bytes())?;
                explanation
            }
        };
        match (prints_graph, self.json) {
            (true, _) => Ok(()),
            (_, true) => files::print_json(&explanation),
            _ => files::print(explanation.to_string().as_bytes()),
        }
    }
}
