//! Which loads of shared memory are folded, and which stores go.

use super::{module, optimized, reached};
use crate::support::{facts, file_check};
use serde_json::json;

const STATE: &str = "@state = internal SHARED global [2 x i32] poison
    @flag = global i32 0
    declare void @use(i32) nocallback
    declare void @unknown()
    define internal void @set(i32 %value) { IS_FIRST  br i1 %first, label %store, label %done
      store: store i32 %value, ptr SHARED @state  br label %done
      done: ret void }
    define internal void @set_1() { IS_FIRST  br i1 %first, label %store, label %done
      store: store i32 1, ptr SHARED @state  br label %done
      done: ret void }
    define internal void @set_2() { IS_FIRST  br i1 %first, label %store, label %done
      store: store i32 2, ptr SHARED @state  br label %done
      done: ret void }
    define internal void @show() { %v = load i32, ptr SHARED @state  call void @use(i32 %v)  ret void }";

fn kernel(more: &str, body: &str) -> String {
    format!("{STATE} {more} define ptx_kernel void @kernel(ptr %p, i32 %n, i1 %c) {{ {body}  ret void }}")
}

/// What is passed to `@use`, in sorted order.
#[track_caller]
fn shown(code: &str) -> Vec<String> {
    let text = reached(code);
    let arguments = text.split("call void @use(i32 ").skip(1);
    let mut all: Vec<_> = arguments.map(|rest| rest[..rest.find(')').unwrap()].to_owned()).collect();
    all.sort();
    all
}

/// What `@show` sees after thread 0 has stored 1, all have met, and `between` has run.
#[track_caller]
fn after(more: &str, between: &str) -> Vec<String> {
    shown(&kernel(more, &format!("call void @set_1()  BARRIER  {between}  call void @show()")))
}

#[test]
fn each_phase_sees_what_thread_0_stored_before_it() {
    let code = kernel(
        "",
        "call void @set_1()  BARRIER  call void @show()  BARRIER  call void @set_2()  BARRIER  call void @show()",
    );
    assert_eq!(shown(&code), ["1", "2"]);
    assert!(!optimized(&code).contains("@state"));
}

#[test]
fn a_store_that_may_not_happen_leaves_both_values() {
    assert_eq!(
        after("", "br i1 %c, label %a, label %b  a: call void @set_2()  br label %b  b: BARRIER"),
        ["%v"]
    );
    let by_others = "IS_FIRST  br i1 %first, label %b, label %a  a: store i32 2, ptr SHARED @state  br label %b  b: BARRIER";
    assert_eq!(after("", by_others), ["%v"]);
}

#[test]
fn a_loop_brings_a_later_store_back() {
    let body = "call void @set_1()  br label %loop
        loop: BARRIER  call void @show()  BARRIER  call void @set_2()  br i1 %c, label %loop, label %end
        end:";
    assert_eq!(shown(&kernel("", body)), ["%v"]);
}

#[test]
fn a_store_may_arrive_by_any_synchronization() {
    let hand_over = |signal: &str| {
        format!(
            "IS_FIRST  br i1 %first, label %give, label %take
            give: store i32 2, ptr SHARED @state  {signal}  ret void
            take: call void @llvm.nvvm.barrier.cta.sync.all(i32 8)"
        )
    };
    for signal in
        ["fence release", "store atomic i32 1, ptr @flag release, align 4", "call void @unknown()", ""]
    {
        assert_eq!(after("", &hand_over(signal)), ["%v"], "{signal}");
    }
    assert_eq!(after("", "fence seq_cst  call void @unknown()"), ["1"]);
}

#[test]
fn other_ways_of_writing_stop_forwarding() {
    for write in [
        "store i8 2, ptr SHARED @state",
        "store float 2.0, ptr SHARED @state",
        "%at = getelementptr i32, ptr SHARED @state, i32 %n  store i32 2, ptr SHARED %at",
        "atomicrmw add ptr SHARED @state, i32 1 monotonic",
        "call void @llvm.memset.p3.i32(ptr SHARED @state, i8 2, i32 4, i1 false)",
        "store ptr SHARED @state, ptr %p  call void @unknown()",
        "%either = select i1 %c, ptr addrspacecast (ptr SHARED @state to ptr), ptr %p  store i32 2, ptr %either",
    ] {
        assert_eq!(after("", &format!("{write}  BARRIER")), ["%v"], "{write}");
    }
    assert_eq!(
        after("", "store i32 2, ptr SHARED getelementptr (i8, ptr SHARED @state, i32 4)  BARRIER"),
        ["1"]
    );
}

#[test]
fn unknown_code_may_call_back() {
    let exported = "define void @exported() { store i32 2, ptr SHARED @state  ret void }";
    assert_eq!(after(exported, "call void @unknown()  BARRIER"), ["%v"]);
    assert_eq!(after(exported, "call void %p()  BARRIER"), ["%v"]);
    assert_eq!(after(exported, "BARRIER"), ["1"]);
    let reader = "define void @reader() { call void @show()  ret void }";
    let text = optimized(&kernel(reader, "call void @set_1()  BARRIER  call void @unknown()"));
    assert!(
        text.contains("store i32 1, ptr addrspace(3) @state")
            && text.contains("call void @llvm.nvvm.barrier"),
        "{text}"
    );
}

#[test]
fn recursion_is_not_walked_but_allowed_for() {
    let recursive = "define internal void @again(i1 %c) { br i1 %c, label %more, label %last
          more: %d = load volatile i1, ptr @flag  call void @again(i1 %d)  call void @set_1()  ret void
          last: call void @set_2()  ret void }";
    assert_eq!(after(recursive, "call void @again(i1 %c)  BARRIER"), ["%v"]);
}

#[test]
fn a_threads_own_number_is_not_anothers() {
    let body = "IS_FIRST  br i1 %first, label %store, label %done
        store: call void @set(i32 %tid)  br label %done
        done: BARRIER  %v = load i32, ptr SHARED @state  %zero = icmp eq i32 %v, 0  %z = zext i1 %zero to i32
        br i1 %first, label %end, label %other
        other: call void @use(i32 %z)  br label %end
        end:";
    assert_eq!(shown(&kernel("", body)), ["%z"]);
}

#[test]
fn a_parameter_of_the_kernel_is_the_same_in_all_threads() {
    let body = "call void @set(i32 %n)  BARRIER  %v = load i32, ptr SHARED @state  call void @use(i32 %v)";
    assert_eq!(shown(&kernel("", body)), ["%n"]);
}

#[test]
fn a_parameter_is_not_forwarded_to_a_load_of_another_type() {
    let code = "@cell = internal SHARED global i16 poison
        define ptx_kernel void @kernel(half %h, ptr %p) {
          store half %h, ptr SHARED @cell  %b = load bfloat, ptr SHARED @cell  store bfloat %b, ptr %p  ret void }";
    assert!(optimized(code).contains("store bfloat %b"));
}

#[test]
fn a_loaded_pointer_stays_based_on_the_parameter_that_was_stored() {
    let code = "@cell = internal SHARED global ptr poison
        @data = global i32 0
        define internal i32 @through(ptr noalias %p) {
          store ptr %p, ptr SHARED @cell  %q = load ptr, ptr SHARED @cell
          store i32 1, ptr %p  store i32 2, ptr %q  %v = load i32, ptr %p  ret i32 %v }
        define ptx_kernel void @kernel() { call i32 @through(ptr @data)  ret void }";
    assert!(optimized(code).contains("store i32 2, ptr %q"));
}

#[test]
fn stores_that_others_may_see_stay() {
    let code = "@public = SHARED global i32 poison
        @used = internal SHARED global i32 poison
        @private = internal SHARED global i32 poison
        @lasting = internal global i32 0
        @llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr SHARED @used to ptr)], section \"llvm.metadata\"
        define ptx_kernel void @kernel() {
          store i32 1, ptr SHARED @public  store i32 2, ptr SHARED @used  store i32 3, ptr SHARED @private
          store i32 4, ptr @lasting  ret void }";
    let checks = "CHECK-NOT: @private
        CHECK: store i32 1
        CHECK-NEXT: store i32 2
        CHECK-NEXT: store i32 4";
    file_check(&optimized(code), checks);
}

#[test]
fn kernels_of_two_modes_get_their_own_runtime() {
    let code = "@other_kernel_environment = weak_odr constant { i8, i8, i8 } { i8 1, i8 0, i8 1 }
        @mode = internal SHARED global i8 poison
        declare void @use(i32) nocallback
        define internal void @__kmpc_start(ptr %environment) {
          %at = getelementptr i8, ptr %environment, i32 2  %mode = load i8, ptr %at
          store i8 %mode, ptr SHARED @mode  ret void }
        define internal void @show() { %m = load i8, ptr SHARED @mode  %v = zext i8 %m to i32  call void @use(i32 %v)  ret void }
        define ptx_kernel void @kernel() { call void @__kmpc_start(ptr @kernel_kernel_environment)  call void @show()  ret void }
        define ptx_kernel void @other() { call void @__kmpc_start(ptr @other_kernel_environment)  call void @show()  ret void }";
    assert_eq!(shown(code), ["1", "2"]);
}

#[test]
fn the_fact_names_what_is_still_read() {
    let code =
        kernel("", "%x = load i32, ptr %p  call void @set(i32 %x)  BARRIER  call void @show()  BARRIER");
    let expected = json!({ "reads": ["@state"], "barriers": 1, "needless_barriers": 1 });
    assert_eq!(facts(&module(&code), "team-state")["@kernel"], expected);
}
