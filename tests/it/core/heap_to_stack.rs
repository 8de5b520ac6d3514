//! Small allocations that move to the stack, and those that must not.

use crate::support::{check, llvm, optimize, run};

const HOST: &str = "x86_64-unknown-linux-gnu";
const DECLARATIONS: &str = "
    @g = global ptr null
    declare ptr @malloc(i64)
    declare ptr @calloc(i64, i64)
    declare ptr @aligned_alloc(i64, i64)
    declare ptr @realloc(ptr, i64)
    declare void @free(ptr)
    declare i32 @setjmp(ptr) returns_twice
    declare void @unknown(ptr)
    declare void @borrow(ptr captures(none))
    declare void @look(ptr captures(none)) nofree
    define void @fill(ptr %p) { store i32 1, ptr %p  ret void }
    define void @release(ptr %p) { call void @free(ptr %p)  ret void }
    define ptr @same(ptr %p) { ret ptr %p }";

fn module(triple: &str, code: &str) -> String {
    format!("target triple = \"{triple}\"\n{DECLARATIONS}\n{code}")
}

/// The optimized `@f`, whose code is `body` after `%p` is allocated.
fn optimized(triple: &str, attributes: &str, body: &str) -> String {
    let f = format!("define void @f(i1 %c, i64 %n, ptr %q) {attributes} {{ entry: {body}\n ret void }}");
    let text = optimize(&module(triple, &f), "core");
    text[text.find("define void @f(").unwrap()..].split("\n}").next().unwrap().to_owned()
}

#[track_caller]
fn assert_moves(triple: &str, body: &str) {
    let f = optimized(triple, "", body);
    assert!(f.contains("alloca") && !f.contains("alloc(") && !f.contains("@free"), "{f}");
}

#[track_caller]
fn assert_stays(triple: &str, attributes: &str, body: &str) {
    let f = optimized(triple, attributes, body);
    assert!(!f.contains("alloca") && f.contains("alloc("), "{f}");
}

fn after_malloc(uses: &str) -> String {
    format!("%p = call ptr @malloc(i64 16)\n{uses}")
}

#[test]
fn an_allocation_moves_with_a_free_on_all_paths_some_or_none() {
    for uses in [
        "call void @fill(ptr %p)  call void @look(ptr %p)  call void @free(ptr %p)",
        "br i1 %c, label %a, label %b  a: call void @free(ptr %p)  ret void  b: call void @free(ptr %p)",
        "br i1 %c, label %a, label %b  a: call void @free(ptr %p)  ret void  b: call void @fill(ptr %p)",
        "%r = call ptr @same(ptr %p)  call void @fill(ptr %r)",
        "%r = select i1 %c, ptr %p, ptr null  call void @free(ptr %r)",
        "%r = select i1 %c, ptr %p, ptr %q  call void @fill(ptr %r)  call void @free(ptr %p)",
    ] {
        assert_moves(HOST, &after_malloc(uses));
    }
}

#[test]
fn an_allocation_stays_if_it_or_its_address_may_outlive_the_call() {
    for uses in [
        "store ptr %p, ptr @g",
        "call void @unknown(ptr %p)",
        "%r = call ptr @same(ptr %p)  store ptr %r, ptr @g",
        "%a = ptrtoaddr ptr %p to i64  store i64 %a, ptr %q",
        "store volatile i8 1, ptr %p",
        "%r = addrspacecast ptr %p to ptr addrspace(1)  store i8 1, ptr addrspace(1) %r",
        "call void @fill(ptr %q) [\"deopt\"(ptr %p)]",
    ] {
        assert_stays(HOST, "", &after_malloc(uses));
    }
    check(
        "core",
        &module(HOST, "define ptr @f() { %p = call ptr @malloc(i64 8)  ret ptr %p }\n; CHECK-NOT: alloca"),
    );
}

#[test]
fn an_allocation_stays_if_its_free_cannot_be_deleted() {
    for uses in [
        "call void @release(ptr %p)",
        "call void @borrow(ptr %p)",
        "%r = call ptr @realloc(ptr %p, i64 32)  call void @free(ptr %r)",
        "%r = select i1 %c, ptr %p, ptr %q  call void @free(ptr %r)",
        "%o = call ptr @malloc(i64 8)  %r = select i1 %c, ptr %p, ptr %o  call void @free(ptr %r)",
        "call void @free(ptr %p) nobuiltin",
    ] {
        assert_stays(HOST, "", &after_malloc(uses));
    }
}

#[test]
fn only_small_constant_sizes_move() {
    assert_moves(HOST, "%p = call ptr @malloc(i64 128)  call void @fill(ptr %p)");
    for call in [
        "malloc(i64 129)",
        "malloc(i64 0)",
        "malloc(i64 %n)",
        "calloc(i64 9223372036854775809, i64 8)",
        "aligned_alloc(i64 24, i64 48)",
        "aligned_alloc(i64 4096, i64 16)",
        "aligned_alloc(i64 %n, i64 16)",
    ] {
        assert_stays(HOST, "", &format!("%p = call ptr @{call}  call void @look(ptr %p)"));
    }
    let many = optimized(HOST, "", &"call ptr @malloc(i64 100)\n".repeat(5));
    assert_eq!((many.matches("alloca").count(), many.matches("@malloc").count()), (2, 3), "{many}");
}

#[test]
fn a_slot_is_as_aligned_as_its_allocation() {
    for (call, align) in [
        ("ptr @malloc(i64 4)", 16),
        ("align 32 ptr @malloc(i64 4)", 32),
        ("ptr @aligned_alloc(i64 64, i64 64)", 64),
    ] {
        let f = optimized(HOST, "", &format!("%p = call {call}  call void @look(ptr %p)"));
        assert!(f.contains(&format!("x i8], align {align}\n")), "{f}");
    }
}

#[test]
fn only_the_librarys_own_malloc_moves() {
    assert_stays(HOST, "", "%p = call ptr @malloc(i64 16) nobuiltin");
    for attributes in ["\"no-builtins\"", "\"no-builtin-malloc\"", "\"no-builtin-free\"", "sanitize_address"]
    {
        assert_stays(HOST, attributes, &after_malloc("call void @free(ptr %p)"));
    }
    let own = "@heap = global [64 x i8] zeroinitializer
        define ptr @malloc(i64 %n) { ret ptr @heap }
        define void @f() { %p = call ptr @malloc(i64 8)  store i8 1, ptr %p  ret void }
        ; CHECK-NOT: alloca";
    check("core", own);
}

#[test]
fn a_loop_shares_a_slot_only_if_no_round_sees_the_one_before() {
    let round = |uses: &str| {
        format!(
            "br label %loop
            loop: %old = phi ptr [null, %entry], [%p, %loop]
              %p = call ptr @malloc(i64 16)
              {uses}
              br i1 %c, label %loop, label %done
            done:"
        )
    };
    assert_moves(HOST, &round("call void @fill(ptr %p)  call void @free(ptr %p)"));
    assert_stays(HOST, "", &round("call void @fill(ptr %p)  call void @look(ptr %old)"));
    assert_stays(HOST, "", &round("%same = icmp eq ptr %p, %old  store i1 %same, ptr %q"));
    assert_stays(HOST, "", &after_malloc("call i32 @setjmp(ptr %q)  call void @fill(ptr %p)"));
}

#[test]
fn nothing_moves_where_recursion_shows() {
    for call in ["call void @f(i1 false, i64 0, ptr %q)", "call void %q()", "call void @unknown(ptr @f)"] {
        let uses =
            format!("br i1 %c, label %a, label %b  a: {call}  br label %b  b: call void @free(ptr %p)");
        assert_stays(HOST, "", &after_malloc(&uses));
    }
}

#[test]
fn a_tail_call_that_is_given_the_slot_loses_its_marker() {
    let f = optimized(HOST, "", &after_malloc("tail call void @look(ptr %p)  tail call void @look(ptr %q)"));
    assert!(f.contains("alloca") && f.matches("tail call").count() == 1, "{f}");
    let must =
        "define void @f(ptr %q) { %p = call ptr @malloc(i64 8)  musttail call void @look(ptr %p)  ret void }
        ; CHECK-NOT: alloca";
    check("core", &module(HOST, must));
}

#[test]
fn on_a_gpu_the_pointer_must_stay_in_its_thread() {
    let gpu = "nvptx64-nvidia-cuda";
    assert_moves(gpu, &after_malloc("store i32 1, ptr %p  call void @free(ptr %p)"));
    assert_stays(gpu, "", &after_malloc("atomicrmw add ptr %p, i32 1 monotonic"));
    assert_stays(gpu, "", &after_malloc("call void @look(ptr %p)"));
}

#[test]
fn calloc_is_cleared_each_time_round_a_loop() {
    let program = r#"
        int printf(const char *, ...); void *calloc(unsigned long, unsigned long); void free(void *);
        static int add(int *counts, int n) { return counts[n % 2] += n; }
        static int sum(int length) {
          int total = 0;
          for (int n = 1; n <= 10; n++) {
            int *counts = calloc(length, sizeof *counts);
            if (!counts) return -1;
            total += add(counts, n);
            for (int *p = counts; p != counts + length; p++) total += *p;
            free(counts);
          }
          return total;
        }
        int main(void) { printf("%d", sum(4)); }"#;
    let compile =
        ["-x", "c", "-", "-g", "-O2", "-S", "-emit-llvm", "-o", "-", "-Xclang", "-disable-llvm-passes"];
    let ir = run(&mut llvm("opt", ["-S", "-passes=sroa"]), run(&mut llvm("clang", compile), program));
    let moved = optimize(&ir, "core");
    assert!(moved.contains("alloca [16 x i8]") && !moved.contains("call void @free"), "{moved}");
    assert_eq!(run(&mut llvm("lli", ["-O0"]), moved), "110");
}
