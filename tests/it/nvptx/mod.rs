//! The `nvptx` domain.

mod alignment;
mod copies;
mod parameters;
mod passing;
mod pipeline;
mod remarks;
mod scale;
mod spaces;
mod stores;
mod widths;

use crate::support::{file_check, llvm, optimize, run};
use optimist::{LlvmModule, Optimist, Report};

/// Makes a module of some functions. `#0` is a target with `cvta.param`, and `#1` one without.
fn module(functions: &str) -> String {
    format!(
        r#"target triple = "nvptx64-nvidia-cuda"
        %table = type {{ [64 x float] }}
        {functions}
        attributes #0 = {{ "target-cpu"="sm_80" "target-features"="+ptx80" }}
        attributes #1 = {{ "target-cpu"="sm_60" "target-features"="+ptx80" }}"#
    )
}

fn optimized(functions: &str) -> String {
    optimize(&module(functions), "nvptx")
}

fn report(functions: &str) -> Report {
    let mut module = LlvmModule::parse(module(functions), "test.ll").unwrap();
    let report = Optimist::default().optimize(&mut module, &"nvptx".parse().unwrap()).unwrap();
    module.verify().unwrap();
    report
}

/// Checks the optimized functions against their own `CHECK` lines.
#[track_caller]
fn check(functions: &str) {
    file_check(&optimized(functions), functions);
}

/// The PTX of the optimized functions.
fn ptx(functions: &str) -> String {
    run(&mut llvm("llc", ["-mcpu=sm_80", "-mattr=+ptx80"]), optimized(functions))
}

/// Requires the optimized functions to have `text` so many times.
#[track_caller]
fn expect(functions: &str, text: &str, times: usize) {
    let result = optimized(functions);
    assert_eq!(result.matches(text).count(), times, "`{text}` in\n{result}");
}
