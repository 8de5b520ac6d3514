//! The dependency graph, in Graphviz's DOT language.

use super::Explainer;
use crate::framework::Node;
use crate::positions::printable;

/// Text for a quoted label. Graphviz gives backslashes and ampersands a meaning there.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn id(node: Node) -> String {
    format!("n{}_{}", node.kind.index(), node.key)
}

impl Explainer<'_> {
    /// An edge leads from a reader to what it read. It is red if that lowered the reader.
    pub(super) fn dot(&self) -> String {
        let mut edges = String::new();
        let nodes = self.reach(|node| {
            let mut blamed: Vec<_> =
                self.solution.causes(node).iter().filter_map(|cause| cause.via).collect();
            blamed.sort_unstable();
            let mut reads = [self.solution.dependencies(node), blamed.clone()].concat();
            reads.sort_unstable();
            reads.dedup();
            for &read in &reads {
                let style = if blamed.binary_search(&read).is_ok() { " [color=red]" } else { "" };
                edges += &format!("  {} -> {}{style};\n", id(node), id(read));
            }
            reads
        });
        let vertices = nodes.iter().map(|&(_, node)| {
            let claim = self.claim(node);
            let color = if claim.holds.is_some() { "honeydew" } else { "mistyrose" };
            let fact = claim.holds.unwrap_or_else(|| format!("no {}", claim.attribute));
            let lines: Vec<_> =
                [fact, claim.position].iter().chain(&claim.name).map(|line| escaped(line)).collect();
            format!("  {} [label=\"{}\", fillcolor={color}];\n", id(node), lines.join("\\n"))
        });
        format!(
            "digraph why {{\n  node [shape=box, style=filled];\n{}{edges}}}\n",
            vertices.collect::<String>()
        )
    }
}
