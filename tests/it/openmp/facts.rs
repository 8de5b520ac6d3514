//! The analyses, as `facts --json` shows them.

use super::*;
use crate::support::optimist;
use serde_json::{Value as Json, json};

/// What one attribute says at the one position that ends in `end`.
#[track_caller]
fn fact(ir: &str, attribute: &str, end: &str) -> Json {
    let shown = run(&mut optimist(["facts", "-", "--json", "--attribute", attribute]), ir);
    let all: Vec<Json> = serde_json::from_str(&shown).unwrap();
    let mut found = all.into_iter().filter(|it| it["position"].as_str().unwrap().ends_with(end));
    found.next().map_or(Json::Null, |it| it["value"].clone())
}

const PROGRAM: &str = "
void elsewhere(int *);
static void both(int *p) { *p += 1; }
static void alone(int *p) { *p += 2; }
void run(int *a) {
#pragma omp target map(a[:64])
  {
    alone(a);
    both(a);
    elsewhere(a);
#pragma omp parallel
    both(a + 1);
  }
#pragma omp target parallel map(a[:64])
  both(a);
}";

#[test]
fn kernel_info_names_kernels_modes_regions_and_the_obstacle() {
    let ir = compile(PROGRAM, &["-gline-tables-only"]);
    let generic = fact(&ir, "kernel-info", "_l6");
    assert_eq!(generic["mode"], "generic");
    assert_eq!(generic["unknown_regions"], true);
    assert_eq!(generic["regions"].as_array().unwrap().len(), 1);
    assert!(generic["regions"][0].as_str().unwrap().ends_with("_l6_omp_outlined"), "{generic}");
    assert!(generic["against_spmd"]["reason"].as_str().unwrap().contains("elsewhere"), "{generic}");
    assert!(generic["against_spmd"]["at"].as_str().unwrap().ends_with(":10:5"), "{generic}");

    let spmd = fact(&ir, "kernel-info", "_l14");
    assert_eq!((&spmd["mode"], &spmd["against_spmd"]), (&json!("spmd"), &Json::Null));
    let both = fact(&ir, "kernel-info", "@both");
    assert_eq!(both["modes"], json!(["generic", "spmd"]));
    assert_eq!(both["kernels"].as_array().unwrap().len(), 2);
    assert_eq!(fact(&ir, "kernel-info", "@alone")["modes"], json!(["generic"]));
}

#[test]
fn a_kernel_behind_a_debug_stub_is_found() {
    assert_eq!(
        fact(
            &compile(PROGRAM, &["-g", "-O0", "-Xclang", "-disable-O0-optnone"]),
            "kernel-info",
            "_l6_debug__"
        )["mode"],
        "generic"
    );
}

#[test]
fn only_the_main_thread_runs_a_generic_kernels_user_code() {
    let ir = compile(PROGRAM, &[]);
    let blocks = |end| fact(&ir, "execution-domain", end)["main_thread_only"].clone();
    assert_eq!(blocks("_l6"), json!(["%user_code.entry"]));
    assert_eq!(blocks("@alone"), json!(["%entry"]));
    for shared in ["@both", "_l14", "_l6_omp_outlined"] {
        assert_eq!(blocks(shared), json!([]), "{shared}");
    }
}

#[test]
fn unknown_code_ends_the_stretch_between_aligned_barriers() {
    let code = "call void @barrier()\n br label %clean
        clean:\n store i32 1, ptr %data\n br label %second
        second:\n call void @barrier()\n br label %before
        before:\n br label %call
        call:\n call void @unknown(ptr null)\n br label %after
        after:\n br label %third
        third:\n call void @barrier()\n br label %last
        last:";
    let ir = device(&[
        &kernel("k", SPMD, code),
        r#"declare void @barrier() "llvm.assume"="ompx_aligned_barrier""#,
    ]);
    let blocks = &fact(&ir, "execution-domain", "@k")["between_aligned_barriers"];
    assert_eq!(*blocks, json!(["%entry", "%user", "%clean", "%last", "%exit"]));
}

fn wrappers(more: &str) -> String {
    let functions = r#"
define void @top() {
  call void @outer() "llvm.assume"="omp_no_openmp,ompx_aligned_barrier"
  ret void
}
define internal void @outer() "llvm.assume"="ompx_own" {
  call void @inner()
  call void @outer()
  ret void
}
define internal void @inner() {
  ret void
}"#;
    device(&[functions, more])
}

#[test]
fn an_assumption_is_inherited_two_calls_deep_but_an_aligned_barrier_is_not() {
    assert_eq!(fact(&wrappers(""), "assumption-info", "@inner"), json!(["omp_no_openmp", "ompx_own"]));
}

#[test]
fn an_assumption_is_lost_with_one_plain_caller_or_an_unknown_one() {
    for more in ["define void @plain() {\n call void @outer()\n ret void\n}", "@table = global ptr @outer"] {
        assert_eq!(fact(&wrappers(more), "assumption-info", "@inner"), json!(["ompx_own"]));
    }
}

#[test]
fn a_module_for_another_runtime_passes_through_with_a_remark() {
    let ir = r#"
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k() {
  call void @__kmpc_kernel_init(i32 96, i16 1)
  %x = call align 4 ptr @__kmpc_alloc_shared(i64 4)
  call void @__kmpc_free_shared(ptr %x, i64 4)
  call void @__kmpc_barrier_simple_spmd(ptr null, i32 0)
  ret void
}
declare void @__kmpc_barrier_simple_spmd(ptr, i32)
declare void @__kmpc_kernel_init(i32, i16)
declare ptr @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(ptr, i64)"#;
    assert_eq!(support::optimize(ir, "openmp"), support::optimize(ir, "none"));
    let remarks = remarks(ir);
    assert!(remarks.len() == 1 && remarks[0].text.contains("__kmpc_kernel_init"), "{remarks:?}");
}
