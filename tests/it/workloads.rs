//! Quick slices of the runs that `docs/validation.md` describes.

use crate::support::{plugin, repository, run};
use std::process::Command;

fn validate(script: &str, arguments: &[&str]) -> String {
    run(
        Command::new(repository("tests/workloads").join(script)).args(arguments).args(["--plugin", plugin()]),
        "",
    )
}

#[test]
fn csmith_programs_keep_their_checksums_and_pass_their_checks() {
    let summary = validate("csmith", &["30"]);
    assert!(summary.starts_with("30 programs") && summary.contains(": 0 failed"), "{summary}");
}
