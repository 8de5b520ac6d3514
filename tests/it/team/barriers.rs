//! Which aligned barriers go.

use super::{module, optimized, reached};
use crate::support::{attempt, optimist, optimize};

const DECLARATIONS: &str = "@a = global i32 0
    @b = global i32 0
    @s = internal SHARED global i32 poison
    @t = internal SHARED global i32 poison
    @dynamic = external SHARED global [0 x i8]
    @also_dynamic = external SHARED global [0 x i8]
    declare void @unknown()
    declare void @pure() memory(none)
    define internal void @meet() { BARRIER  ret void }";

/// How many barriers are left of a kernel's body.
#[track_caller]
fn left_in(kernel: &str, body: &str) -> usize {
    let code = format!(
        "{DECLARATIONS} define ptx_kernel void @{kernel}(ptr %p, ptr %q, i1 %c) {{ {body}  ret void }}"
    );
    reached(&code).matches("call void @llvm.nvvm.barrier").count()
}

#[track_caller]
fn left(body: &str) -> usize {
    left_in("kernel", body)
}

#[test]
fn the_start_and_the_end_of_a_kernel_are_barriers() {
    assert_eq!(left("BARRIER  store i32 1, ptr %p  BARRIER"), 0);
    assert_eq!(left("call void @unknown()  BARRIER  call i32 @llvm.abs.i32(i32 0, i1 0)"), 0);
    // A function of another module may hold a region, whatever memory it touches.
    assert_eq!(left("call void @unknown()  BARRIER  call void @pure()"), 1);
}

#[test]
fn a_counted_barrier_goes_only_if_it_is_for_one_thread() {
    let counted = |count: &str| {
        left(&format!(
            "store i32 {count}, ptr addrspace(3) @s  %n = load i32, ptr addrspace(3) @s
             call void @llvm.nvvm.barrier.cta.sync.count(i32 7, i32 %n)"
        ))
    };
    assert_eq!((counted("1"), counted("32")), (0, 1));
    assert_eq!(left("call void @llvm.nvvm.barrier.cta.sync.count(i32 7, i32 1)"), 0);
    let either =
        "%n = select i1 %c, i32 1, i32 64  call void @llvm.nvvm.barrier.cta.sync.count(i32 7, i32 %n)";
    assert_eq!(left(either), 1);
}

#[test]
fn one_of_two_neighbours_stays() {
    assert_eq!(left("store i32 1, ptr %p  BARRIER  BARRIER  call void @meet()  store i32 2, ptr %q"), 1);
}

#[test]
fn a_barrier_between_conflicting_accesses_stays() {
    let read = "%v = load i32, ptr %p  store i32 %v, ptr SHARED @dynamic";
    assert_eq!(left(&format!("store i32 1, ptr @a  BARRIER  {read}")), 1);
    assert_eq!(left(&format!("{read}  BARRIER  store i32 1, ptr @a")), 1);
    assert_eq!(left("store i32 1, ptr @a  BARRIER  store i32 2, ptr @a"), 1);
    assert_eq!(left("store i32 1, ptr @a  BARRIER  call void @unknown()"), 1);
    assert_eq!(left("store i32 1, ptr SHARED @dynamic  BARRIER  store i32 2, ptr SHARED @also_dynamic"), 1);
}

#[test]
fn a_barrier_before_a_signal_to_other_teams_stays() {
    assert_eq!(left("store i32 1, ptr @a  BARRIER  atomicrmw add ptr @b, i32 1 monotonic"), 1);
    assert_eq!(left("store i32 1, ptr @a  BARRIER  store volatile i32 1, ptr @b"), 1);
}

#[test]
fn a_barrier_between_unrelated_accesses_goes() {
    assert_eq!(left("store i32 1, ptr @a  BARRIER  store i32 2, ptr @b"), 0);
    assert_eq!(left("%m = alloca i32  store i32 1, ptr %m  BARRIER  call void @unknown()"), 0);
    assert_eq!(
        left(
            "%v = load i32, ptr %p  BARRIER  %w = load i32, ptr %q  store i32 %v, ptr SHARED @s  %x = load i32, ptr SHARED @s"
        ),
        0
    );
}

#[test]
fn thread_0_needs_no_barrier_against_itself() {
    let guards = |second: &str| {
        format!(
            "IS_FIRST  br i1 %first, label %one, label %between
            one: store i32 1, ptr %p  br label %between
            between: BARRIER  br i1 {second}, label %two, label %end
            two: store i32 2, ptr %q  br label %end
            end:"
        )
    };
    assert_eq!(left(&guards("%first")), 0);
    assert_eq!(left(&guards("%c")), 1);
    // In a block of several rows, many threads have an x of 0.
    assert_eq!(left_in("cuda", &guards("%first")), 1);
}

#[test]
fn a_loop_carries_a_conflict_round() {
    let body = "br label %loop
        loop: BARRIER  call void @unknown()  BARRIER  br i1 %c, label %loop, label %end
        end:";
    assert_eq!(left(body), 1);
}

#[test]
fn the_barriers_of_other_kernels_and_of_builtins_stay() {
    assert_eq!(left_in("cuda", "BARRIER  BARRIER"), 2);
    let builtin = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)";
    assert_eq!(left(&format!("{builtin}  {builtin}")), 2);
    // The builtin may be in divergent code, so it does not stand in for an aligned one.
    assert_eq!(left(&format!("store i32 1, ptr %p  BARRIER  {builtin}  store i32 2, ptr %q")), 2);
}

#[test]
fn assembly_conflicts_by_what_its_text_does() {
    let after_store = |text: &str| {
        left(&format!(r#"store i32 1, ptr %p  BARRIER  call i32 asm "{text}", "=r,l"(ptr %q) memory(none)"#))
    };
    assert_eq!(
        [after_store("cvt.u32.u64 $0, $1;"), after_store("ld.u32 $0, [$1];"), after_store("pmevent 0;")],
        [0, 1, 1]
    );
    let hidden = r#"define i32 @load(ptr %p) nosync memory(none) optnone noinline {
        %v = call i32 asm "ld.u32 $0, [$1];", "=r,l"(ptr %p) memory(none)  ret i32 %v }
        define ptx_kernel void @kernel(ptr %p) { store i32 1, ptr %p  BARRIER  call i32 @load(ptr %p)  ret void }"#;
    assert!(optimized(hidden).contains("call void @llvm.nvvm.barrier"));
}

#[test]
fn a_barrier_that_is_not_aligned_stays() {
    assert_eq!(left("BARRIER  call void @llvm.nvvm.barrier.cta.sync.all(i32 8)"), 1);
}

#[test]
fn a_helper_keeps_its_barrier_for_the_callers_that_need_it() {
    let text = optimized(
        "declare void @unknown()
        define void @helper() { call void @unknown()  BARRIER  ret void }
        define ptx_kernel void @kernel() { call void @helper()  call void @helper()  ret void }",
    );
    let checks = "CHECK: define void @helper()
        CHECK: barrier
        CHECK: @kernel()
        CHECK-NEXT: call void @helper()
        CHECK-NEXT: call void @helper.specialized()
        CHECK: define internal void @helper.specialized()
        CHECK-NEXT: call void @unknown()
        CHECK-NEXT: ret void";
    crate::support::file_check(&text, checks);
}

#[test]
fn a_function_that_is_called_a_barrier_but_does_more_stays() {
    let text = optimized(
        "@a = global i32 0
        define void @counts() \"llvm.assume\"=\"ompx_aligned_barrier\" { atomicrmw add ptr @a, i32 1 monotonic  BARRIER  ret void }
        declare void @waits() \"llvm.assume\"=\"ompx_aligned_barrier\"
        define ptx_kernel void @kernel() { call void @waits()  call void @counts()  ret void }",
    );
    assert!(text.contains("call void @counts") && !text.contains("call void @waits"), "{text}");
}

/// What is left on amdgcn, in a kernel of this mode, of a body that is spelled with a letter for each instruction:
/// a `S`tore, a `L`oad, an aligned `B`arrier, and a `r`elease, an `a`cquire, a `f`ull or a device-`w`ide fence.
fn left_on_amdgcn(body: &str, mode: u8) -> String {
    let letters = [
        ('S', "store i32 1, ptr %p"),
        ('L', "call void @use(ptr %p)"),
        ('B', "call void @llvm.amdgcn.s.barrier()"),
        ('r', r#"fence syncscope("workgroup") release"#),
        ('a', r#"fence syncscope("workgroup") acquire"#),
        ('f', r#"fence syncscope("workgroup") seq_cst"#),
        ('w', r#"fence syncscope("agent") seq_cst"#),
    ];
    let spell = |letter| {
        let inst = letters.iter().find(|entry| entry.0 == letter).unwrap().1;
        format!("{inst} {}\n", if letter == 'B' { "ALIGNED" } else { "" })
    };
    let code = format!(
        "declare void @use(ptr) nocallback nosync memory(argmem: read)
        define amdgpu_kernel void @kernel(ptr %p) {{ {} ret void }}",
        body.chars().map(spell).collect::<String>()
    );
    let ir = module(&code)
        .replace("nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa")
        .replace("i8 2 }", &format!("i8 {mode} }}"));
    let letter = |line: &str| Some(letters.iter().find(|entry| line.contains(entry.1))?.0);
    optimize(&ir, "openmp").lines().filter_map(letter).collect()
}

#[test]
fn amdgcn_barriers_are_aligned_only_in_spmd_mode() {
    assert_eq!([left_on_amdgcn("SrBa", 2), left_on_amdgcn("SrBa", 1)], ["S", "SrBa"]);
}

#[test]
fn a_barrier_without_both_fences_never_stands_in_for_one_with_them() {
    for (body, expected) in
        [("SfBfBL", "SfBfL"), ("SBSfBfL", "SBSfBfL"), ("SrBaBBL", "SrBaL"), ("SBBL", "SBL")]
    {
        assert_eq!(left_on_amdgcn(body, 2), expected, "{body}");
    }
    // The second has no fence for the reader, and the first of the other none for the writer.
    assert!(left_on_amdgcn("SrBarBL", 2).contains("rBa"));
    assert!(left_on_amdgcn("SBarBaL", 2).contains("rBa"));
}

#[test]
fn fences_go_with_their_barrier_unless_they_serve_others() {
    for (body, expected) in [("SrBarBaL", "SrBaL"), ("SfBfBfL", "SfBfL"), ("SwfBf", "Sw"), ("SwBf", "SwBf")] {
        assert_eq!(left_on_amdgcn(body, 2), expected, "{body}");
    }
}

#[test]
fn a_removal_is_reported() {
    let ir = module("define ptx_kernel void @kernel() { BARRIER  ret void }");
    let output = attempt(&mut optimist(["opt", "-", "-S", "--domains", "openmp", "--remarks"]), ir);
    let remarks = String::from_utf8_lossy(&output.stderr);
    assert!(
        remarks.contains("Removed a barrier that orders nothing in kernel kernel. [OMP190]"),
        "{remarks}"
    );
}
