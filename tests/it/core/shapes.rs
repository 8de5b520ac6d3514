//! Facts that must cross a whole call graph, on the shapes of `benches/tools/shapes`.

use super::stated;
use crate::support::{optimize, repository, run};
use std::process::Command;

fn finds_all_of_the_key(shape: &str) {
    for order in [None, Some("--reverse")] {
        let ir = run(Command::new(repository("benches/tools/shapes")).args(order).args([shape, "300"]), "");
        let text = optimize(&ir, "core");
        for (position, found) in stated(&text) {
            let wanted: &[&str] = match position.split_once(':') {
                None => &["nounwind", "memory(argmem: read)"],
                Some((_, "arg0")) => &["nonnull", "align(64)", "captures(none)"],
                Some(_) => &[],
            };
            let has_all = wanted.iter().all(|&word| found.iter().any(|stated| stated == word));
            assert!(has_all, "{order:?} {position} has only {found:?}");
        }
        assert!(text.contains("load i32, ptr %p, align 64"), "{order:?}");
    }
}

#[test]
fn a_chain() {
    finds_all_of_the_key("chain");
}

#[test]
fn many_callers() {
    finds_all_of_the_key("fanin");
}

#[test]
fn one_component() {
    finds_all_of_the_key("scc");
}

#[test]
fn a_chain_of_components() {
    finds_all_of_the_key("sccs");
}

#[test]
fn one_huge_function() {
    finds_all_of_the_key("huge");
}
