//! Pointers that are stored into a stack slot, and what is done with the copies.

use super::holds;
use crate::support::{llvm, optimize, run};

/// `@f` puts its argument into the second field of a pair, and hands the pair to a helper with this body.
fn helper_does(claims: &str, body: &str) {
    holds(&format!(
        "@copy = global ptr null
        declare void @unknown(ptr)
        define void @ignores(ptr %q) {{ ret void }}
        define void @leaks(ptr %at) {{ %q = load ptr, ptr %at  store ptr %q, ptr @copy  ret void }}
        define void @leaks_before(ptr %at) {{
          %back = getelementptr i8, ptr %at, i64 -8  call void @leaks(ptr %back)  ret void
        }}
        define void @helper(ptr %pair, i64 %i) {{
          %second = getelementptr i8, ptr %pair, i64 8
          {body}
          call void @unknown(ptr null)  ret void
        }}
        ; @f:arg0 {claims}
        define void @f(ptr %p, ptr %other, i64 %i) {{
          %pair = alloca [3 x ptr]  %second = getelementptr i8, ptr %pair, i64 8
          store ptr %other, ptr %pair  store ptr %p, ptr %second
          call void @helper(ptr %pair, i64 %i)  ret void
        }}"
    ));
}

#[test]
fn a_copy_that_is_never_used_is_no_escape() {
    for body in ["", "call void @leaks(ptr %pair)", "%q = load ptr, ptr %second  call void @ignores(ptr %q)"]
    {
        helper_does("captures(none) readnone nofree", body);
    }
}

#[test]
fn accesses_through_a_copy_are_charged_to_the_argument() {
    let load = "%q = load ptr, ptr %second";
    helper_does("captures(none) readonly", &format!("{load}  %x = load i8, ptr %q"));
    helper_does("captures(none) writeonly", &format!("{load}  store i8 0, ptr %q"));
    helper_does(
        "captures(none) !readonly !nofree",
        &format!("{load}  call void @unknown(ptr captures(none) %q)"),
    );
}

#[test]
fn a_copy_that_may_get_out_is_an_escape() {
    for body in [
        "call void @leaks(ptr %second)",
        "call void @unknown(ptr captures(none) %pair)",
        "store ptr %pair, ptr @copy",
        "%n = load i32, ptr %second  store i32 %n, ptr @copy",
        "%n = load i128, ptr %pair  store i128 %n, ptr @copy",
        "%q = load ptr, ptr %second  %c = icmp eq ptr %q, @copy  store i1 %c, ptr @copy",
        "%at = getelementptr i8, ptr %pair, i64 %i  call void @leaks(ptr %at)",
        "%at = getelementptr i8, ptr %pair, i64 16  call void @leaks_before(ptr %at)",
        "call void @llvm.memcpy.p0.p0.i64(ptr @copy, ptr %second, i64 8, i1 false)",
    ] {
        helper_does("!captures !readonly !readnone !nofree", body);
    }
}

#[test]
fn a_field_far_into_a_slot_is_not_lost_sight_of() {
    holds(
        "@copy = global ptr null
        define void @leaks(ptr %big) {
          %far = getelementptr i8, ptr %big, i64 200  %q = load ptr, ptr %far  store ptr %q, ptr @copy  ret void
        }
        ; @f:arg0 !captures
        define void @f(ptr %p) {
          %big = alloca [256 x i8]  %far = getelementptr i8, ptr %big, i64 200  store ptr %p, ptr %far
          call void @leaks(ptr %big)  ret void
        }",
    );
}

#[test]
fn a_local_copy_is_still_an_alias() {
    let ir = "; @both:arg0 !noalias; @wraps:arg0 captures(none) !readonly
        define internal i32 @both(ptr %p, ptr %cell) noinline {
          store i32 1, ptr %p  %q = load ptr, ptr %cell  store i32 2, ptr %q  %x = load i32, ptr %p  ret i32 %x
        }
        define i32 @wraps(ptr noalias %p) noinline {
          %cell = alloca ptr  store ptr %p, ptr %cell  %x = call i32 @both(ptr %p, ptr %cell)  ret i32 %x
        }
        define i32 @main() {
          %a = alloca i32  %x = call i32 @wraps(ptr %a)  %y = load i32, ptr %a
          %sum = add i32 %x, %y  %wrong = sub i32 %sum, 4  ret i32 %wrong
        }";
    holds(ir);
    let optimized = run(&mut llvm("opt", ["-O2", "-S"]), optimize(ir, "core"));
    run(&mut llvm("lli", ["-"]), optimized);
}
