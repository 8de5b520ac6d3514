//! Local copies of kernel parameters.

use super::{check, expect, ptx};

/// A kernel with a parameter `%in` and a slot `%copy`. `FILL` copies the one to the other.
fn kernel(target: u8, body: &str) -> String {
    let fill = "call void @llvm.memcpy.p0.p0.i64(ptr align 16 %copy, ptr align 4 %in, i64 256, i1 false)";
    format!(
        "declare void @unknown(ptr)
         declare void @promised(ptr readonly captures(none))
         define internal float @read(ptr %p) noinline #{target} {{
           %v = load float, ptr %p, align 16
           ret float %v
         }}
         define internal i64 @length(ptr %begin, ptr %end) noinline #{target} {{
           %b = ptrtoint ptr %begin to i64
           %e = ptrtoint ptr %end to i64
           %n = sub i64 %e, %b
           ret i64 %n
         }}
         define internal i64 @outer(ptr %begin, ptr %end) noinline #{target} {{
           %n = call i64 @length(ptr %begin, ptr %end)
           ret i64 %n
         }}
         define ptx_kernel void @k(ptr byval(%table) align 4 %in, ptr %out, i64 %i, i1 %c) #{target} {{
         entry:
           %copy = alloca %table, align 16
           {}
           %p = getelementptr inbounds float, ptr %copy, i64 %i
           %v = load float, ptr %p, align 4
           store float %v, ptr %out
           ret void
         }}",
        body.replace("FILL", fill).replace(';', "\n")
    )
}

#[test]
fn a_copy_that_is_only_read_goes() {
    for body in [
        "FILL",
        "call void @llvm.lifetime.start.p0(ptr %copy); FILL",
        "FILL; call float @read(ptr %copy)",
        "FILL; %t = alloca ptr; store ptr %copy, ptr %t; %q = load ptr, ptr %t; call float @read(ptr %q)",
        "br i1 %c, label %fill, label %on; fill:; FILL; br label %on; on:",
        "FILL; %end = getelementptr i8, ptr %copy, i64 %i; call i64 @outer(ptr %copy, ptr %end)",
        "FILL; %end = getelementptr i8, ptr %copy, i64 %i; %b = ptrtoint ptr %copy to i64;
         %e = ptrtoint ptr %end to i64; %last = add i64 %e, -4; %at = select i1 %c, i64 %b, i64 %last;
         %n = sub i64 %at, %b; store i64 %n, ptr %out",
        // LLVM splits copies like this.
        "%a = load i32, ptr %in; store i32 %a, ptr %copy;
         %from = getelementptr i8, ptr %in, i64 4; %to = getelementptr i8, ptr %copy, i64 4;
         call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 252, i1 false)",
    ] {
        expect(&kernel(0, body), "alloca %table", 0);
    }
    assert!(!ptx(&kernel(0, "FILL; call float @read(ptr %copy)")).contains("depot"));
}

#[test]
fn a_copy_that_may_differ_from_its_source_stays() {
    for body in [
        "FILL; store float 0.0, ptr %copy",
        "FILL; store float 0.0, ptr %in",
        "FILL; call void @unknown(ptr %copy)",
        "FILL; call void @unknown(ptr %in)",
        "FILL; call i64 @outer(ptr %copy, ptr %copy); call i64 @outer(ptr %copy, ptr %in)",
        "FILL; call i64 @length(ptr %out, ptr %copy); call i64 @outer(ptr %copy, ptr %copy)",
        "FILL; %n = ptrtoint ptr %copy to i64; %m = add i64 %n, 4; store i64 %m, ptr %out",
        "FILL; %b = ptrtoint ptr %copy to i64; %at = select i1 %c, i64 %b, i64 0; sub i64 %at, %b",
        "FILL; load volatile float, ptr %copy",
        "FILL; %same = icmp eq ptr %copy, %in; store i1 %same, ptr %out",
        "FILL; call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %out, i64 4, i1 false)",
        "FILL; %from = getelementptr i8, ptr %in, i64 4; %a = load i32, ptr %from; store i32 %a, ptr %copy",
        "call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %out, i64 256, i1 false)",
        "call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %in, i64 256, i1 true)",
        // The slot would reach past the parameter's end.
        "%from = getelementptr i8, ptr %in, i64 4;
         call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %from, i64 8, i1 false)",
        // These count on an alignment that the parameter lacks.
        "FILL; call void @promised(ptr %copy)",
        "FILL; call void @llvm.assume(i1 true) [\"align\"(ptr %copy, i64 16)]",
    ] {
        expect(&kernel(0, body), "alloca %table", 1);
    }
}

#[test]
fn the_back_end_can_lower_the_uses_that_a_parameter_inherits() {
    for uses in [
        "%q = getelementptr i8, ptr %copy, i64 %i; %same = icmp eq ptr %q, %copy; store i1 %same, ptr %out",
        "%q = freeze ptr %copy; %w = load i32, ptr %q; store volatile i32 %w, ptr %out",
        "%s = insertvalue {ptr} poison, ptr %copy, 0; %q = extractvalue {ptr} %s, 0",
    ] {
        let program = kernel(0, &format!("FILL; {uses}"));
        expect(&program, "select i1 true", 1);
        assert!(!ptx(&program).contains("depot"));
    }
    expect(&kernel(0, "FILL"), "select", 0);
}

#[test]
fn accesses_fall_to_the_sources_alignment() {
    let body = "FILL; %w = load <4 x float>, ptr %copy, align 16; call float @read(ptr align 16 %copy)";
    check(&format!(
        "; CHECK: %v = load float, ptr %p, align 4
         ; CHECK: %w = load <4 x float>, ptr %in, align 4
         ; CHECK: call float @read(ptr align 4 %in)
         {}",
        kernel(0, body)
    ));
}

/// Copies the row that `%at` names to `%row`, in a loop.
fn rows(target: u8, header: &str, after: &str) -> String {
    format!(
        "declare void @promised(ptr readonly captures(none))
         define ptx_kernel void @k(ptr byval(%table) align 4 %in, ptr %out, i64 %i) #{target} {{
         entry:
           %row = alloca [8 x float], align 4
           %t = alloca ptr
           br label %loop
         loop:
           %at = phi i64 [0, %entry], [%next, %loop]
           {}
           %from = getelementptr inbounds [8 x float], ptr %in, i64 %at
           call void @llvm.memcpy.p0.p0.i64(ptr %row, ptr %from, i64 32, i1 false)
           %p = getelementptr inbounds float, ptr %row, i64 %i
           %v = load float, ptr %p
           store volatile float %v, ptr %out
           {}
           %next = add i64 %at, 1
           %again = icmp ult i64 %next, %i
           br i1 %again, label %loop, label %done
         done:
           ret void
         }}",
        header.replace(';', "\n"),
        after.replace(';', "\n")
    )
}

#[test]
fn a_copy_of_a_varying_part_goes_unless_an_old_address_is_kept() {
    let slot = "alloca [8 x float]";
    expect(&rows(0, "", ""), slot, 0);
    expect(&rows(0, "load float, ptr %row", ""), slot, 1);
    expect(&rows(0, "%old = phi ptr [%out, %entry], [%p, %loop]", "load float, ptr %old"), slot, 1);
    expect(&rows(0, "", "%old = load ptr, ptr %t; load float, ptr %old; store ptr %p, ptr %t"), slot, 1);
}

#[test]
fn an_old_target_keeps_a_part_whose_address_is_taken() {
    expect(&rows(0, "", "call void @promised(ptr %row)"), "alloca [8 x float]", 0);
    expect(&rows(1, "", "call void @promised(ptr %row)"), "alloca [8 x float]", 1);
    expect(&rows(1, "", ""), "alloca [8 x float]", 0);
}

#[test]
fn a_callees_copy_goes_if_every_caller_passes_a_parameter() {
    let program = |second: &str| {
        format!(
            "define internal float @pick(ptr dereferenceable(256) %from, i64 %i) noinline #0 {{
               %copy = alloca %table, align 4
               call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %from, i64 256, i1 false)
               call void @llvm.nvvm.membar.gl()
               %p = getelementptr inbounds float, ptr %copy, i64 %i
               %v = load float, ptr %p
               ret float %v
             }}
             define ptx_kernel void @k(ptr byval(%table) align 4 %in, ptr %out, i64 %i) #0 {{
               call float @pick(ptr %in, i64 %i)
               call float @pick(ptr {second}, i64 0)
               ret void
             }}"
        )
    };
    expect(&program("%in"), "alloca", 0);
    expect(&program("%out"), "alloca", 1);
}
