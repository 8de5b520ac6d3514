//! Which kernel parameters are read in place.

use super::{expect, optimized, ptx};

const HELPERS: &str = "
    @anywhere = addrspace(1) global ptr null
    declare void @unknown(ptr)
    declare void @promised(ptr readonly captures(none))
    declare void @keeper(ptr readonly)
    define internal float @read(ptr %p) noinline #0 {
      %v = load float, ptr %p
      ret float %v
    }
    define weak float @replaceable(ptr %p) noinline #0 {
      %v = load float, ptr %p
      ret float %v
    }
    define internal void @write(ptr %p) noinline #0 {
      store float 0.0, ptr %p
      ret void
    }
    define internal void @watch(ptr %p) noinline #0 {
      load volatile float, ptr %p
      ret void
    }
    define internal i1 @is_local(ptr %p) noinline #0 {
      %is = call i1 @llvm.nvvm.isspacep.local(ptr %p)
      ret i1 %is
    }
    define internal ptr @same(ptr %p) noinline #0 {
      ret ptr %p
    }
    define internal void @put(ptr %slot, ptr %p) noinline #0 {
      store ptr %p, ptr %slot
      ret void
    }
    define internal float @read_through(ptr %slot) noinline #0 {
      %p = load ptr, ptr %slot
      %v = load float, ptr %p
      ret float %v
    }
    define internal void @write_through(ptr %slot) noinline #0 {
      %p = load ptr, ptr %slot
      store float 0.0, ptr %p
      ret void
    }
    define internal void @write_through_copy(ptr byval([2 x ptr]) %slots) noinline #0 {
      call void @write_through(ptr %slots)
      ret void
    }
    define internal float @descend(ptr %slot, i64 %n) noinline #0 {
      %done = icmp eq i64 %n, 0
      br i1 %done, label %leaf, label %deeper
    deeper:
      %m = sub i64 %n, 1
      %below = call float @descend(ptr %slot, i64 %m)
      ret float %below
    leaf:
      %v = call float @read_through(ptr %slot)
      ret float %v
    }";

/// A kernel with a parameter `%in`, tables `%t` and `%u`, and the second field `%t1` of the first.
fn kernel(target: u8, body: &str) -> String {
    format!(
        "{HELPERS}
         define ptx_kernel void @k(ptr byval(%table) align 16 %in, ptr %out, i64 %i) #{target} {{
           %t = alloca [2 x ptr]
           %u = alloca [2 x ptr]
           %t1 = getelementptr inbounds ptr, ptr %t, i64 1
           {}
           ret void
         }}",
        body.replace(';', "\n")
    )
}

const MARK: &str = "\"nvvm.grid_constant\"";

#[test]
fn a_parameter_that_is_only_read_needs_no_copy() {
    for body in [
        "call float @read(ptr %in)",
        "call void @promised(ptr %in)",
        "%p = call ptr @same(ptr %in); call float @read(ptr %p)",
        "store ptr %in, ptr %t; call float @read_through(ptr %t)",
        "store ptr %in, ptr %t; call float @descend(ptr %t, i64 %i)",
        "call void @put(ptr %t, ptr %in); call float @read_through(ptr %t)",
        "store ptr %in, ptr %t; store ptr %t, ptr %u; %p = load ptr, ptr %u; call float @read_through(ptr %p)",
        // The other field leads elsewhere.
        "store ptr %in, ptr %t; store ptr %out, ptr %t1; call void @write_through(ptr %t1)",
        "store ptr %in, ptr %t; call void @llvm.memcpy.p0.p0.i64(ptr %u, ptr %t1, i64 8, i1 false);
         call void @write_through(ptr %u)",
    ] {
        expect(&kernel(0, body), MARK, 1);
    }
    let code = ptx(&kernel(0, "%v = call float @read(ptr %in); store float %v, ptr %out"));
    assert!(code.contains("cvta.param") && !code[code.find(".entry").unwrap()..].contains("depot"), "{code}");
}

#[test]
fn a_parameter_that_may_be_written_keeps_its_copy() {
    for body in [
        "store float 0.0, ptr %in",
        "atomicrmw add ptr %in, i32 1 monotonic",
        "call void @watch(ptr %in)",
        "call i1 @is_local(ptr %in)",
        "call void @llvm.memset.p0.i64(ptr %in, i8 0, i64 4, i1 false)",
        "call void @write(ptr %in)",
        "call void @unknown(ptr %in)",
        "call void @keeper(ptr %in)",
        "call float @replaceable(ptr %in)",
        "call void %out(ptr %in)",
        "call void asm sideeffect \"\", \"l\"(ptr %in)",
        "%p = call ptr @same(ptr %in); call void @write(ptr %p)",
        "%n = ptrtoint ptr %in to i64; store i64 %n, ptr %out",
        "%p = addrspacecast ptr %in to ptr addrspace(5); load float, ptr addrspace(5) %p",
        "store ptr %in, ptr %out",
        "store ptr %in, ptr addrspace(1) @anywhere",
        "call void @put(ptr %out, ptr %in)",
        "store ptr %in, ptr %t; call void @write_through(ptr %t)",
        "store ptr %in, ptr %t; call void @write_through_copy(ptr byval([2 x ptr]) %t)",
        "store ptr %in, ptr %t; call void @promised(ptr %t)",
        "store ptr %in, ptr %t; store ptr %t, ptr %out",
        "call void @put(ptr %t1, ptr %in); call void @write_through(ptr %t1)",
        "store ptr %in, ptr %t1; %p = getelementptr ptr, ptr %t, i64 %i; call void @write_through(ptr %p)",
        "%p = getelementptr ptr, ptr %t, i64 %i; store ptr %in, ptr %p; call void @write_through(ptr %t1)",
        "store ptr %in, ptr %t; store ptr %t, ptr %u; %p = load ptr, ptr %u; call void @write_through(ptr %p)",
        "store ptr %t, ptr %u; %p = load ptr, ptr %u; store ptr %in, ptr %p; call void @write_through(ptr %t)",
        "store ptr %in, ptr %t; call void @llvm.memcpy.p0.p0.i64(ptr %u, ptr %t, i64 %i, i1 false);
         call void @write_through(ptr %u)",
        "store ptr %in, ptr %t; %n = load i64, ptr %t; store i64 %n, ptr %u; call void @write_through(ptr %u)",
        "store ptr %in, ptr %t; %n = load <2 x i64>, ptr %t; store <2 x i64> %n, ptr %u;
         call void @write_through(ptr %u)",
        "store ptr %in, ptr %t; %p = atomicrmw xchg ptr %t, ptr null monotonic; call void @write(ptr %p)",
        "%s = insertvalue {ptr, i32} poison, ptr %in, 0; %p = extractvalue {ptr, i32} %s, 0;
         call void @write(ptr %p)",
    ] {
        expect(&kernel(0, &format!("call float @read(ptr %in); {body}")), MARK, 0);
    }
}

#[test]
fn a_read_only_parameter_is_marked_unless_the_back_end_needs_no_mark() {
    for (stated, marks) in
        [("readonly", 1), ("readonly captures(address)", 1), ("readonly captures(none)", 0)]
    {
        let reader = kernel(0, "call float @read(ptr %in)").replace("align 16 %in", &format!("{stated} %in"));
        expect(&reader, MARK, marks);
        let code = ptx(&reader);
        assert!(!code[code.find(".entry").unwrap()..].contains("depot"), "{code}");
    }
}

#[test]
fn the_mark_needs_sm_70_and_ptx_7_7() {
    let reader = kernel(0, "call float @read(ptr %in)");
    for (target, is_marked) in [("sm_60,+ptx80", false), ("sm_70,+ptx76", false), ("sm_70,+ptx77", true)] {
        let (cpu, features) = target.split_once(',').unwrap();
        let stated = format!(r#"i64 %i) "target-cpu"="{cpu}" "target-features"="{features}""#);
        assert_eq!(optimized(&reader.replace("i64 %i) #0", &stated)).contains(MARK), is_marked, "{target}");
    }
}

#[test]
fn the_lowering_is_never_emitted() {
    let result = optimized(&kernel(0, "call float @read(ptr %in)"));
    assert!(!result.contains("addrspace(101)") && result.contains("byval(%table) align 16"), "{result}");
}
