//! Compiles the C++ shim against the LLVM that `llvm-sys` found.

use std::process::Command;

fn llvm_config(question: &str) -> String {
    let program = std::env::var("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys names its llvm-config");
    let output = Command::new(program).arg(question).output().expect("llvm-config runs");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn main() {
    let mut build = cc::Build::new();
    build.cpp(true).debug(false).define("NDEBUG", None).flag("-isystem").flag(llvm_config("--includedir"));
    build.flags(llvm_config("--cxxflags").split_whitespace().filter(|flag| !flag.starts_with("-I")));
    let shim =
        std::fs::read_dir("shim").expect("the shim's folder exists").flatten().map(|entry| entry.path());
    let mut sources: Vec<_> = shim.filter(|path| path.extension().is_some_and(|end| end == "cpp")).collect();
    sources.sort();
    build.files(sources).compile("optimist_shim");

    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rustc-env=OPTIMIST_LLVM_BINDIR={}", llvm_config("--bindir"));
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", llvm_config("--libdir"));
    println!("cargo::metadata=libdir={}", llvm_config("--libdir"));
}
