//! `optimist list`

use super::files;
use crate::Optimist;
use anyhow::Result;
use std::fmt::Write;

pub fn run(optimist: &Optimist) -> Result<()> {
    let registry = optimist.registry();
    let mut text = String::new();
    for domain in optimist.domains().iter().rev() {
        writeln!(text, "{}", domain.name())?;
        for fact in domain.facts() {
            writeln!(text, "  {:<18} {}", fact.name(), fact.about())?;
            if !fact.aliases().is_empty() {
                writeln!(text, "  {:<18} also named: {}", "", fact.aliases().join(", "))?;
            }
            let reads: Vec<_> = registry.reads(fact.id(registry)).map(|kind| registry.name(kind)).collect();
            if !reads.is_empty() {
                writeln!(text, "  {:<18} reads: {}", "", reads.join(", "))?;
            }
        }
    }
    files::print(text.as_bytes())
}
