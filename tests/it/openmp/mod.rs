//! The `openmp` domain, and what its tests share.

mod assembly;
mod contexts;
mod facts;
mod generic;
mod placement;
mod programs;
mod random;
mod spmd;
mod toolchains;

use crate::support::{self, llvm, run};
use optimist::{LlvmModule, Optimist, ShownRemark};

/// Device IR as clang writes it for some C, with none of LLVM's passes.
pub fn compile(source: &str, flags: &[&str]) -> String {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(file.path(), source).unwrap();
    let common = "-O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fopenmp -nogpulib -nogpuinc -foffload-lto \
                  --offload-device-only -Wno-unused-command-line-argument -S -emit-llvm -o -";
    let nvptx =
        ["-fopenmp-targets=nvptx64-nvidia-cuda", "-Xopenmp-target", "-march=sm_80", "--cuda-feature=+ptx80"];
    let has_target = flags.iter().any(|flag| flag.starts_with("-fopenmp-targets"));
    let words = common.split_whitespace().chain(nvptx.into_iter().filter(|_| !has_target));
    run(llvm("clang", words).args(flags).arg(file.path()), "")
}

/// The first three fields of a generic kernel's environment, and of an SPMD kernel's.
pub const GENERIC: &str = "i8 1, i8 1, i8 1";
pub const SPMD: &str = "i8 0, i8 1, i8 2";

/// A kernel whose user code is `code`.
pub fn kernel(name: &str, mode: &str, code: &str) -> String {
    format!(
        r#"
@{name}_kernel_environment = weak_odr protected constant %env {{ %config {{ {mode}, i32 1, i32 128, i32 -1, i32 -1, i32 0, i32 0 }}, ptr null, ptr null }}
define weak_odr protected ptx_kernel void @{name}(ptr %launch, ptr %data, i32 %n) "kernel" {{
entry:
  %role = call i32 @__kmpc_target_init(ptr @{name}_kernel_environment, ptr %launch)
  %runs = icmp eq i32 %role, -1
  br i1 %runs, label %user, label %exit
user:
  {code}
  call void @__kmpc_target_deinit()
  br label %exit
exit:
  ret void
}}
"#
    )
}

/// A device module that holds `parts`. Its `@unknown` may do anything, and so keeps a kernel generic.
pub fn device(parts: &[&str]) -> String {
    format!(
        r#"
target triple = "nvptx64-nvidia-cuda"
%config = type {{ i8, i8, i8, i32, i32, i32, i32, i32, i32 }}
%env = type {{ %config, ptr, ptr }}
{}
declare void @unknown(ptr)
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare ptr @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(ptr, i64)
declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
!llvm.module.flags = !{{!0, !1}}
!0 = !{{i32 7, !"openmp", i32 51}}
!1 = !{{i32 7, !"openmp-device", i32 51}}
"#,
        parts.join("\n")
    )
}

/// The call that starts `body`, which has no captures.
pub fn region(body: &str) -> String {
    format!(
        "call void @__kmpc_parallel_60(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @{body}, ptr null, ptr null, i64 0, i32 0)"
    )
}

/// Optimizes with this domain alone, and checks the result with FileCheck.
#[track_caller]
pub fn check(ir: &str, checks: &str) {
    support::file_check(&support::optimize(ir, "openmp"), checks);
}

/// The remarks of this domain.
pub fn remarks(ir: &str) -> Vec<ShownRemark> {
    let mut module = LlvmModule::parse(ir, "test.ll").unwrap_or_else(|error| panic!("{error}"));
    Optimist::default().optimize(&mut module, &"openmp".parse().unwrap()).unwrap().remarks
}

/// The text of each remark with this identifier.
pub fn said(ir: &str, id: &str) -> Vec<String> {
    remarks(ir).into_iter().filter(|remark| remark.id == id).map(|remark| remark.text).collect()
}

/// A function that returns nothing.
pub fn function(header: &str, code: &str) -> String {
    format!("define {header} {{\n{code}\n ret void\n}}")
}

/// A region's body, `@body`, that has an effect.
pub const BODY: &str = "@sink = global i32 0
define internal void @body(ptr %thread, ptr %bound) {
  %old = atomicrmw add ptr @sink, i32 1 monotonic
  ret void
}";
