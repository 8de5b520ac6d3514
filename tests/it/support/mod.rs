//! What the tests share: the built product, LLVM's tools, and short ways to run them.

pub mod folder;

use optimist::{FactFilter, LlvmModule, Optimist, Options};
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

/// The command that is being tested.
pub const OPTIMIST: &str = env!("CARGO_BIN_EXE_optimist");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The pass plugin. `cargo test` does not build it by itself.
pub fn plugin() -> &'static str {
    static PLUGIN: LazyLock<String> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        // With this test among the targets, dependencies get the features that they were built with already.
        cargo.current_dir(repository("")).args(["build", "--quiet", "--lib", "--test", "it"]);
        run(cargo.args((!cfg!(debug_assertions)).then_some("--release")), "");
        Path::new(OPTIMIST).with_file_name("liboptimist_pass.so").display().to_string()
    });
    &PLUGIN
}

/// One of LLVM's tools, such as `opt`, with arguments.
pub fn llvm(tool: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(Path::new(optimist::llvm::TOOLS).join(tool));
    command.args(arguments);
    command
}

/// The `optimist` command, with arguments.
pub fn optimist(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(OPTIMIST);
    command.args(arguments);
    command
}

/// Runs a command on `input`, whatever comes of it.
pub fn attempt(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    command
        .stdin(file)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; run scripts/setup test"))
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> String {
    let output = attempt(command, input);
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Optimizes IR through the library, with a pass's options such as `core;threads=2`. The result must verify.
#[track_caller]
pub fn optimize(ir: &str, options: &str) -> String {
    let mut module = LlvmModule::parse(ir, "test.ll").unwrap_or_else(|error| panic!("{error}"));
    Optimist::default().optimize(&mut module, &options.parse().unwrap()).unwrap();
    let text = String::from_utf8(module.to_text()).unwrap();
    module.verify().unwrap_or_else(|error| panic!("{error}\n{text}"));
    text
}

/// Checks text against the `CHECK` lines in `checks`, with LLVM's FileCheck.
#[track_caller]
pub fn file_check(text: &str, checks: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), checks).unwrap();
    run(&mut llvm("FileCheck", [file.path()]), text);
}

/// Optimizes IR, and checks the result against the IR's own `CHECK` lines.
#[track_caller]
pub fn check(options: &str, ir: &str) {
    file_check(&optimize(ir, options), ir);
}

/// What one attribute says of some IR, by position. Positions where it says nothing are absent.
#[track_caller]
pub fn facts(ir: &str, attribute: &str) -> std::collections::BTreeMap<String, serde_json::Value> {
    let mut module = LlvmModule::parse(ir, "test.ll").unwrap_or_else(|error| panic!("{error}"));
    let filter = FactFilter { attributes: vec![attribute.to_owned()], ..FactFilter::default() };
    let findings = Optimist::default().facts(&mut module, &filter, &Options::default()).unwrap();
    findings.into_iter().map(|finding| (finding.position, finding.value)).collect()
}
