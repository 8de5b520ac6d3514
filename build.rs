//! Lets the binaries find LLVM's library where it is not on the system's search path.

fn main() {
    let folder =
        std::env::var("DEP_OPTIMIST_SHIM_LIBDIR").expect("optimist-llvm names LLVM's library folder");
    // Two packages share this script, so it cannot name its own path.
    println!("cargo::rerun-if-env-changed=DEP_OPTIMIST_SHIM_LIBDIR");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    // A plugin's build script reads this.
    println!("cargo::metadata=libdir={folder}");
}
