//! A quick slice of the random offload programs.

use crate::support::{attempt, plugin, repository};
use serde_json::{Value as Json, json};
use std::process::Command;

/// The runner's summary, and what it said of each failure.
fn campaign(options: &[&str]) -> (Json, String) {
    let output = attempt(Command::new(repository("tests/random-offload/run")).args(options), "");
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let summary: Json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{said}"));
    assert_eq!(summary["invalid"], json!([]), "{said}");
    (summary, said)
}

#[test]
fn random_programs_print_what_the_host_does() {
    // Seeds from 20 have a launch limit, those from 200 a block of less than a warp, and 649 a critical section
    // that some lanes of a wave skip.
    let slices = [("sm_80", "0"), ("gfx90a", "40"), ("sm_80", "20"), ("gfx1100", "200"), ("gfx90a", "640")];
    for (target, first) in slices {
        let (summary, said) =
            campaign(&["--plugin", plugin(), "--target", target, "--first", first, "--count", "20"]);
        assert_eq!(summary["different"], json!([]), "{said}");
        assert!(summary["guards"].as_u64() >= Some(5), "{summary}");
        assert!(summary["state_machine"].as_u64() >= Some(2), "{summary}");
    }
}

#[test]
fn random_programs_are_right_with_only_our_pass() {
    let (summary, said) = campaign(&["--plugin", plugin(), "--alone", "--first", "20", "--count", "10"]);
    assert_eq!(summary["different"], json!([]), "{said}");
}

#[test]
fn random_programs_catch_llvms_miscompiles() {
    let (summary, said) = campaign(&["--llvm", "--batch", "1", "--first", "9", "--count", "1"]);
    assert_ne!(summary["different"], json!([]));
    assert!(said.contains("wrong output") || said.contains("divergent barrier"), "{said}");
}
