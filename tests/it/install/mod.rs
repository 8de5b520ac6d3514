//! Both ways of installing, and a new plugin, by the commands of docs/install.md and docs/tutorial.md.

use crate::support::folder::{Folder, assert_has, documented};
use crate::support::*;
use crate::threads::random_module;
use std::path::Path;

const EMPTY_FUNCTION: &str = "echo 'define void @f() { ret void }'";

#[test]
fn the_archive_has_a_working_command_plugin_completions_and_manual() {
    let folder = Folder::new();
    let built = Path::new(plugin()).parent().unwrap();
    run(folder.shell("\"$0\" --built \"$1\" .").arg(repository("scripts/dist")).arg(built), "");
    let installed = |script: &str| folder.run(&format!("HOME=$PWD PATH=$PWD/.local/bin:$PATH\n{script}"));
    installed(&documented("docs/install.md", "## From the archive", "sh"));

    assert_has(
        &installed(&format!("which optimist; {EMPTY_FUNCTION} | optimist facts -")),
        &[".local/bin", "nounwind"],
    );
    let pass = "opt -load-pass-plugin .local/lib/liboptimist_pass.so -passes=optimist -S";
    assert_has(&installed(&format!("{EMPTY_FUNCTION} | {pass}")), &["nounwind"]);
    assert_has(&installed("man -M .local/share/man optimist"), &["OPT", "--domains", "WHY", "--dot"]);
    let complete = "set +u; source .local/share/bash-completion/completions/optimist
        COMP_WORDS=(optimist conv) COMP_CWORD=1; _optimist optimist conv optimist; echo \"${COMPREPLY[@]}\"";
    assert_eq!(installed(complete), "converge\n");
    installed(
        "cd .local/share; test -s zsh/site-functions/_optimist -a -s fish/vendor_completions.d/optimist.fish",
    );
}

#[test]
fn the_sources_that_new_writes_are_a_workspace_with_the_pass() {
    let tree = "cargo tree --locked --manifest-path scratch/optimist/Cargo.toml --package optimist-pass";
    assert_has(
        &Folder::new().run(&format!("optimist new scratch; {tree}")),
        &["scratch/optimist/pass", "llvm-sys"],
    );
}

#[test]
fn new_refuses_a_used_folder_and_a_name_that_cannot_build() {
    let folder = Folder::new();
    assert_has(&folder.write("used/notes", "mine").fail("optimist new used"), &["used exists already"]);
    assert_has(&folder.fail("optimist new 'my plugin'"), &["cannot name a crate", "--name"]);
    assert_has(&folder.fail("optimist new test"), &["`test` is taken"]);
    assert_eq!(folder.run("find . -type f"), "./used/notes\n");
}

/// One test, because each step needs the last and two of them compile all of Optimist.
#[test]
fn from_cargo_install_to_a_new_attribute_inside_clang() {
    let folder = Folder::new();
    // So dependencies are built once. The folder must be new: cargo takes a git checkout to be unchanged.
    let config = format!("build.build-dir = {:?}\nprofile.dev.debug = false", folder.path("build"));
    folder.write(".cargo/config.toml", config + "\nbuild.incremental = false");
    install_from_git(&folder);
    start_a_plugin(&folder);
    follow_the_tutorial(&folder);
    panic_inside_llvm(&folder);
}

fn install_from_git(folder: &Folder) {
    let commit = "git init -q origin; export GIT_DIR=$PWD/origin/.git GIT_WORK_TREE=$0
        git add -A; git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Test";
    run(folder.shell(commit).arg(repository("")), "");
    let install = documented("docs/install.md", "## With cargo", "sh");
    folder.run(&format!(
        "URL=file://$PWD/origin; {} --debug --root . --config .cargo/config.toml",
        install.trim()
    ));
    folder.run("rm -rf origin");
    let facts =
        folder.run(&format!("test $(which optimist) -ef bin/optimist; {EMPTY_FUNCTION} | optimist facts -"));
    assert_has(&facts, &["nounwind"]);
}

fn start_a_plugin(folder: &Folder) {
    let commands = documented("docs/tutorial.md", "## Start", "sh");
    assert_eq!(commands.lines().count(), 5);
    let log = folder.run(&format!("{{\n{commands}}} 2>&1 | tee /dev/stderr"));
    assert_has(&log, &["test result: ok. 1 passed", "remark: twice never allocates"]);
    assert!(!log.contains("warning"), "{log}");
}

fn follow_the_tutorial(folder: &Folder) {
    folder.write("mine/src/lib.rs", documented("docs/tutorial.md", "## Your own attribute", "rust"));
    assert_has(
        &folder.run(&format!("cd mine\n{}", documented("docs/tutorial.md", "## Use it", "sh"))),
        &[
            "callers_reach_what_their_live_calls_reach ... ok",
            "\nmine\n  reaches ",
            "@clean reaches(files)\n",
            "@clean calls\n",
            "@unlink(",
            "By attribute",
            "  reaches ",
            "\"offline\"",
        ],
    );
}

/// A panic ends the compilation with an error and status 1, on the calling thread and on a worker.
fn panic_inside_llvm(folder: &Folder) {
    folder.write("mine/src/lib.rs", include_str!("faulty.rs")).run("cd mine; cargo build");
    let opt =
        "opt -load-pass-plugin=mine/target/debug/libmine.so -passes='mine<threads=2>' -disable-output m.ll";
    for rest in [String::new(), random_module(1000)] {
        for (name, message) in
            [("in_rule", "`faulty` failed at @in_rule: the rule broke"), ("in_rewrite", "the rewrite broke")]
        {
            folder.write("m.ll", format!("define void @{name}() {{ ret void }}\n{rest}"));
            assert_has(&folder.fail(opt), &["error: mine: ", message]);
            assert_has(&folder.fail("mine/target/debug/mine opt m.ll -o m.bc"), &["mine: m.ll: ", message]);
        }
    }
}
