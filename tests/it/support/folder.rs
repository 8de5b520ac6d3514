//! A temporary folder to run shell commands in, as a user would.

use super::{OPTIMIST, attempt, repository, run};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// It is deleted when dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// A shell script that stops at its first failure. On its `PATH` are the folder's own `bin`, the built
    /// `optimist`, and LLVM's tools.
    pub fn shell(&self, script: &str) -> Command {
        let first =
            [self.path("bin"), Path::new(OPTIMIST).parent().unwrap().into(), optimist::llvm::TOOLS.into()];
        let rest = env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.0.path());
        command.env("PATH", env::join_paths(first.into_iter().chain(env::split_paths(&rest))).unwrap());
        command.env_remove("OPTIMIST_THREADS").env_remove("OPTIMIST_LOG");
        command
    }

    /// Runs a script that must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        run(&mut self.shell(script), "")
    }

    /// Runs a script, within 4 GB and 60 seconds of processor time, that must end with status 1. Returns its
    /// standard error.
    #[track_caller]
    pub fn fail(&self, script: &str) -> String {
        let output = attempt(&mut self.shell(&format!("ulimit -v 4000000 -t 60\n{script}")), "");
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(1), "{script}\n{message}");
        message
    }
}

/// The blocks of code in one language under a heading of a Markdown file, subsections included.
#[track_caller]
pub fn documented(page: &str, heading: &str, language: &str) -> String {
    let text = fs::read_to_string(repository(page)).unwrap().replace('\r', "");
    let (_, section) = text.split_once(&format!("{heading}\n")).expect("the page has the heading");
    let level = |line: &str| line.bytes().take_while(|&byte| byte == b'#').count();
    let (mut code, mut fence) = (String::new(), None);
    for line in section.lines() {
        match (fence, line.strip_prefix("```")) {
            (None, Some(kind)) => fence = Some(kind),
            (Some(_), Some(_)) => fence = None,
            (Some(kind), None) if kind == language => code.extend([line, "\n"]),
            (None, None) if (1..=level(heading)).contains(&level(line)) => break,
            _ => {}
        }
    }
    assert!(!code.is_empty(), "{page} has no {language} under {heading}");
    code
}

/// Requires that `text` has all of `parts`, in their order.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("`{part}` is missing from:\n{text}") };
        rest = after;
    }
}
