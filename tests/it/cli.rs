//! The command line.

use crate::support::*;

#[test]
fn no_domain_prints_a_module_as_opt_does() {
    let ir = "target triple = \"x86_64-pc-linux-gnu\"\ndefine i32 @f(ptr %p) {\n %v = load i32, ptr %p\n ret i32 %v\n}";
    assert_eq!(
        run(&mut optimist(["opt", "-S", "--domains", "none", "-"]), ir),
        run(&mut llvm("opt", ["-S"]), ir)
    );
}
