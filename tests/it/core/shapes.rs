//! Facts that must cross a whole call graph, on the shapes of `benches/tools/shapes`.

use super::stated;
use crate::support::{optimize, repository, run};
use optimist::{LlvmModule, Optimist};
use std::process::Command;

fn generate(shape: &str, size: usize, order: Option<&str>) -> String {
    run(Command::new(repository("benches/tools/shapes")).args(order).args([shape, &size.to_string()]), "")
}

fn finds_all_of_the_key(shape: &str) {
    for order in [None, Some("--reverse")] {
        let text = optimize(&generate(shape, 300, order), "core");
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
fn counted_work_grows_in_step_with_the_module() {
    for shape in ["chain", "fanin", "scc", "sccs", "huge"] {
        for order in [None, Some("--reverse")] {
            let [small, large] = [300, 3000].map(|size| {
                let mut module = LlvmModule::parse(generate(shape, size, order), "test.ll").unwrap();
                let report = Optimist::default().optimize(&mut module, &"core".parse().unwrap()).unwrap();
                let counts = report.stages[0].solver.total;
                assert!(counts.nodes <= 40 * size as u64, "{shape} {order:?}: {counts:?}");
                assert!(counts.updates <= 2 * counts.nodes, "{shape} {order:?}: {counts:?}");
                counts.work()
            });
            assert!(large <= 12 * small, "{shape} {order:?}: {small} and then {large}");
        }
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
