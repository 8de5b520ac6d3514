//! Inline assembly is judged by its text.

use super::*;
use optimist::ir::{Arch, Assembly};

#[test]
fn ptx_is_recognised_by_its_instructions() {
    let orders = Assembly::READS | Assembly::WRITES | Assembly::ORDERS;
    for (text, expected) in [
        ("", Assembly::empty()),
        ("rcp.approx.ftz.f32 $0,$1;", Assembly::empty()),
        (
            "{\n\t.reg .u32 lo, r<2>; // halves\n\tmov.b64 {lo,r1}, $1;\n\tadd.cc.u32 $0, lo, r1;\n\t}",
            Assembly::empty(),
        ),
        ("{ .reg .pred p; setp.ne.s32 p, $2, 0x10; @!p ld.global.cg.f32 $0, [$1+4]; }", Assembly::READS),
        ("st.global.v2.f32 [$0], {$1, $2};", Assembly::WRITES),
        ("ld.acquire.gpu.u32 $0, [$1];", orders),
        ("atom.add.u32 $0, [$1], 1;", orders),
        ("mov.u32 $0, %ctaid.x;", Assembly::empty()),
        ("mov.u32 $0, %laneid;", Assembly::ASKS_THREAD),
        ("shfl.sync.down.b32 $0, $1, 1, 31, -1;", Assembly::CONVERGES),
        ("bar.sync 0;", orders | Assembly::CONVERGES),
        ("mov.u64 $0, table;", Assembly::all()),
        ("add.s32 $0, $1, 1; call helper, ();", Assembly::all()),
        ("again: bra again;", Assembly::all()),
        ("/* add */ trap;", Assembly::all()),
    ] {
        assert_eq!(Assembly::of(Arch::Nvptx, text), expected, "{text}");
    }
}

#[test]
fn amds_assembly_is_recognised_by_its_instructions() {
    for (text, expected) in [
        ("v_add_f32 $0, $1, $2 ; a sum\n s_nop 1", Assembly::empty()),
        ("global_load_dword $0, $1, off offset:4\n s_waitcnt vmcnt(0)", Assembly::READS),
        ("v_mov_b32 $0, $1 row_shr:1", Assembly::CONVERGES),
        ("v_mbcnt_lo_u32_b32 $0, -1, 0", Assembly::ASKS_THREAD),
        ("v_mov_b32 $0, exec_lo", Assembly::all()),
        ("s_swappc_b64 $0, $1", Assembly::all()),
    ] {
        assert_eq!(Assembly::of(Arch::Amdgcn, text), expected, "{text}");
    }
}

#[test]
fn only_assembly_that_minds_its_thread_or_is_unknown_keeps_a_kernel_generic() {
    for (text, mode) in
        [("add.u32 $0, $0, 1;", 3), ("ld.u32 $0, [$1];", 3), ("mov.u32 $0, %tid.x;", 1), ("pmevent 0;", 1)]
    {
        let code = format!(r#"call i32 asm "{text}", "=r,l"(ptr %data) memory(none)  {}"#, region("body"));
        check(
            &device(&[&kernel("k", GENERIC, &code), BODY]),
            &format!("CHECK: {{ i8 {{{{.}}}}, i8 {{{{.}}}}, i8 {mode},"),
        );
    }
}

#[test]
fn a_load_with_no_clobber_is_a_read_to_every_domain() {
    let memory = |text: &str| {
        let ir = format!(
            r#"target triple = "nvptx64-nvidia-cuda"
            define i32 @f(ptr %p) {{ %v = call i32 asm "{text}", "=r,l"(ptr %p) nounwind memory(none)  ret i32 %v }}"#
        );
        support::optimize(&ir, "core")
            .lines()
            .find(|line| line.starts_with("attributes #0"))
            .unwrap()
            .to_owned()
    };
    assert!(memory("cvt.u32.u64 $0, $1;").contains("memory(none)"));
    assert!(memory("ld.global.u32 $0, [$1];").contains("memory(read)"));
    assert!(!memory("pmevent 0;").contains("memory("));
}
