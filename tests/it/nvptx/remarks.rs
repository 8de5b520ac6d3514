//! Each copy that stays is explained, and each that goes is told of.

const CALLEES: &str = "
    declare void @unknown(ptr)
    define internal void @outer(ptr %p) noinline #0 {
      %seen = call float @read(ptr %p)
      %inner = call i32 @clear(ptr %p)
      ret void
    }
    define internal i32 @clear(ptr %p) noinline #0 {
      %old = atomicrmw xchg ptr %p, i32 0 monotonic
      ret i32 %old
    }
    define internal float @read(ptr %p) noinline #0 {
      %v = load float, ptr %p
      ret float %v
    }
    define internal void @own(ptr byval(%table) align 4 %p) noinline #0 {
      %cleared = call i32 @clear(ptr %p)
      ret void
    }
    define internal float @reader(ptr byval(%table) align 4 %p) noinline #0 {
      %v = call float @read(ptr %p)
      ret float %v
    }";

const COPY: &str = "%copy = alloca %table
                    call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %in, i64 256, i1 false)";

fn remarks(target: u8, body: &str) -> Vec<String> {
    let kernel =
        format!("define ptx_kernel void @k(ptr byval(%table) align 4 %in) #{target} {{ {body} ret void }}");
    let report = super::report(&format!("{CALLEES}\n{kernel}"));
    report.remarks.iter().map(|remark| format!("{}: {}", remark.location, remark.text)).collect()
}

#[track_caller]
fn expect(target: u8, body: &str, parts: &[&str]) {
    let said = remarks(target, body);
    assert!(said.iter().any(|remark| parts.iter().all(|part| remark.contains(part))), "{said:#?}");
}

#[test]
fn a_write_is_named_with_the_calls_that_lead_to_it() {
    assert_eq!(
        remarks(0, "call void @outer(ptr %in)"),
        ["@k:arg0: Each thread copies parameter 0 of @k (256 bytes) to local memory: in @clear, \
             it is written. [NVPTX120]\n  @k:#0: this call can reach it\n  \
             @outer:%inner: this call can reach it\n  @clear:%old: it is written"]
    );
}

#[test]
fn each_kind_of_copy_that_stays_has_its_reason() {
    expect(0, "call void @unknown(ptr %in)", &["NVPTX120", "code that cannot be seen (@unknown)"]);
    expect(1, "call float @read(ptr %in)", &["NVPTX120", "needs sm_70 and PTX 7.7"]);
    expect(0, &format!("{COPY} call void @outer(ptr %copy)"), &["NVPTX121", "@clear:%old: it is written"]);
    expect(0, "call void @own(ptr byval(%table) align 4 %in)", &["NVPTX122", "@clear:%old: it is written"]);
}

#[test]
fn each_copy_that_goes_is_told_of() {
    expect(0, "call float @read(ptr %in)", &["NVPTX110"]);
    expect(0, &format!("{COPY} load float, ptr %copy"), &["NVPTX111", "256 bytes"]);
    expect(0, "call float @reader(ptr byval(%table) align 4 %in)", &["NVPTX112", "@reader"]);
}

#[test]
fn a_parameter_that_the_back_end_reads_in_place_gets_none() {
    for target in [0, 1] {
        assert_eq!(remarks(target, "load float, ptr %in  load volatile float, ptr %in"), [""; 0]);
    }
}
