//! Address spaces and non-coherent loads in callees.

use super::{expect, ptx};

/// Two kernels with the parameter `%p`, and a callee that promises all that it can of its own.
fn program(linkage: &str, first: (&str, &str), second: (&str, &str)) -> String {
    let kernel = |name: &str, (attributes, body): (&str, &str)| {
        let body = body.replace("GET", "call float @get");
        format!("define ptx_kernel void @{name}(ptr {attributes} %p, ptr %out) #0 {{ {body} ret void }}\n")
    };
    format!(
        "@tile = internal addrspace(3) global [8 x float] undef
         @weights = addrspace(4) global [8 x float] zeroinitializer
         @fixed = internal addrspace(1) constant [2 x float] [float 1.0, float 2.0]
         @variable = addrspace(1) global float 0.0
         declare void @unknown(ptr)
         define {linkage} float @get(ptr noalias readonly %from) noinline #0 {{
           %v = load float, ptr %from
           ret float %v
         }}
         {}{}",
        kernel("first", first),
        kernel("second", second)
    )
}

/// The callee's load in the PTX.
fn load(program: &str) -> String {
    let code = ptx(program);
    let mut loads = code.split_whitespace().filter(|word| word.starts_with("ld.") && !word.contains("param"));
    loads.next().unwrap().to_owned()
}

fn variable(name: &str, space: u8) -> String {
    format!("GET(ptr addrspacecast (ptr addrspace({space}) @{name} to ptr))")
}

const PASS: (&str, &str) = ("", "GET(ptr %p)");
const RESTRICTED: (&str, &str) = ("noalias", "GET(ptr %p)");
const IDLE: (&str, &str) = ("", "");

#[test]
fn a_callee_names_the_space_that_all_callers_pass() {
    assert_eq!(load(&program("internal", PASS, PASS)), "ld.global.b32");
    assert_eq!(load(&program("internal", PASS, ("", &variable("variable", 1)))), "ld.global.b32");
    assert_eq!(load(&program("internal", ("", &variable("tile", 3)), IDLE)), "ld.shared.b32");
    assert_eq!(load(&program("internal", ("", &variable("weights", 4)), IDLE)), "ld.const.b32");
}

#[test]
fn mixed_or_unknown_callers_keep_it_generic() {
    let stays = |linkage, second| expect(&program(linkage, PASS, second), "addrspacecast ptr", 0);
    let shared = variable("tile", 3);
    stays("internal", ("", &shared));
    stays("internal", ("", "%slot = alloca float  GET(ptr %slot)"));
    stays("internal", ("", "%q = load ptr, ptr %p  GET(ptr %q)"));
    stays("internal", ("byval(%table)", "GET(ptr %p)"));
    stays("internal", ("", "call void @unknown(ptr @get)"));
    stays("", PASS);
}

#[test]
fn a_pointer_in_a_parameter_is_global_until_the_kernel_changes_it() {
    let inner = "%q = load ptr, ptr %p  GET(ptr %q)";
    expect(&program("internal", ("byval(ptr)", inner), IDLE), "to ptr addrspace(1)", 1);
    let changed = format!("%slot = alloca float  store ptr %slot, ptr %p  {inner}");
    expect(&program("internal", ("byval(ptr)", &changed), IDLE), "to ptr addrspace(1)", 0);
}

#[test]
fn memory_that_no_thread_writes_is_read_non_coherently() {
    assert_eq!(load(&program("internal", RESTRICTED, RESTRICTED)), "ld.global.nc.b32");
    assert_eq!(load(&program("internal", RESTRICTED, ("", &variable("fixed", 1)))), "ld.global.nc.b32");
}

#[test]
fn one_kernel_that_may_write_it_forbids_that() {
    let global = variable("variable", 1);
    for second in [
        PASS,
        ("readonly", "GET(ptr %p)"),
        ("noalias", "store float 0.0, ptr %p  GET(ptr %p)"),
        ("noalias", "GET(ptr %p)  call void @unknown(ptr %p)"),
        ("noalias", "store ptr %p, ptr %out  GET(ptr %p)"),
        ("", &global),
    ] {
        expect(&program("internal", RESTRICTED, second), "!invariant.load", 0);
    }
    let volatile = program("internal", RESTRICTED, IDLE).replace("load float", "load volatile float");
    expect(&volatile, "!invariant.load", 0);
}

#[test]
fn a_returned_pointer_keeps_its_space() {
    let code = ptx("@tile = internal addrspace(3) global [8 x float] undef
         define internal ptr @at(i64 %i) noinline #0 {
           %p = getelementptr float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %i
           ret ptr %p
         }
         define ptx_kernel void @k(i64 %i) #0 {
           %p = call ptr @at(i64 %i)
           store float 1.0, ptr %p
           ret void
         }");
    assert!(code.contains("st.shared"), "{code}");
}

#[test]
fn a_store_that_never_runs_keeps_constant_memory_generic() {
    let code = ptx("@weights = addrspace(4) global [8 x float] zeroinitializer
         define internal float @visit(ptr %p, i1 %resets) noinline #0 {
           br i1 %resets, label %reset, label %read
         reset:
           store float 0.0, ptr %p
           br label %read
         read:
           %v = load float, ptr %p
           ret float %v
         }
         define ptx_kernel void @k(i1 %resets) #0 {
           call float @visit(ptr addrspacecast (ptr addrspace(4) @weights to ptr), i1 %resets)
           ret void
         }");
    assert!(!code.contains("st.const") && !code.contains("ld.const"), "{code}");
}

#[test]
fn a_callee_that_writes_the_stack_names_it() {
    let with = |kernel, access: &str| {
        let callee = program("internal", ("", kernel), IDLE).replace("readonly", "");
        callee.replace("ret float", &format!("{access}  ret float"))
    };
    let (slot, write) = ("%slot = alloca float  GET(ptr %slot)", "store float 1.0, ptr %from");
    assert_eq!(load(&with(slot, write)), "ld.local.b32");
    for access in [
        "",
        "store volatile float 1.0, ptr %from",
        "store float 1.0, ptr %from  cmpxchg ptr %from, i32 0, i32 1 monotonic monotonic",
    ] {
        expect(&with(slot, access), "addrspace(5)", 0);
    }
    expect(&with(&format!("{slot}  GET(ptr %p)"), write), "addrspacecast ptr", 0);
}

/// A kernel that reads through a pointer into its parameter, which a callee returns.
fn returned_parameter(target: &str, more: &str) -> String {
    format!(
        "define internal ptr @at(ptr %table, i64 %i) noinline {target} {{
           %p = getelementptr float, ptr %table, i64 %i
           ret ptr %p
         }}
         define ptx_kernel void @k(ptr byval(%table) align 4 %in, i64 %i, ptr %out) {target} {{
           %p = call ptr @at(ptr %in, i64 %i)
           %v = load float, ptr %p
           store float %v, ptr %out
           {more}
           ret void
         }}"
    )
}

#[test]
fn a_kernel_reads_a_returned_part_of_its_parameter_as_a_parameter() {
    for more in [
        "",
        "call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %p, i64 %i, i1 false)",
        "%same = icmp eq ptr %p, %in  store i1 %same, ptr %out",
        "%null = icmp eq ptr %p, null  store i1 %null, ptr %out",
        "%c = trunc i64 %i to i1  %q = select i1 %c, ptr %p, ptr %in  %w = load i8, ptr %q  store i8 %w, ptr %out",
        "%q = call ptr @at(ptr %p, i64 1)  %w = load i8, ptr %q  store i8 %w, ptr %out",
    ] {
        let code = ptx(&returned_parameter("#0", more));
        assert!(code.contains("cvta.to.param") && !code.contains("__local_depot"), "{more}: {code}");
    }
    let promised = returned_parameter("#0", "").replace("byval", "readonly captures(none) byval");
    let code = ptx(&promised);
    assert!(code.contains("cvta.to.param") && !code.contains("__local_depot"), "{code}");
}

#[test]
fn a_parameter_that_may_be_copied_is_not_read_as_one() {
    for (target, more) in [
        ("#1", ""),
        ("", ""),
        ("#0", "store float 0.0, ptr %p"),
        ("#0", "store ptr %p, ptr %out"),
        ("#0", "load atomic i32, ptr %p monotonic, align 4"),
        ("#0", "call ptr @at(ptr %out, i64 0)"),
    ] {
        expect(&returned_parameter(target, more), "addrspace(101)", 0);
    }
}
