//! Shared state and barriers in kernels whose mode is final.

mod barriers;
mod programs;
mod state;

use crate::support::{llvm, optimize, run};

/// A device module around `code`, in which `@kernel` is an OpenMP kernel in SPMD mode.
fn module(code: &str) -> String {
    let code = code
        .replace("BARRIER", "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0) ALIGNED")
        .replace("ALIGNED", "\"llvm.assume\"=\"ompx_aligned_barrier\"")
        .replace("IS_FIRST", "%tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  %first = icmp eq i32 %tid, 0")
        .replace("SHARED", "addrspace(3)");
    format!(
        "target triple = \"nvptx64-nvidia-cuda\"
        @kernel_kernel_environment = weak_odr constant {{ i8, i8, i8 }} {{ i8 0, i8 0, i8 2 }}
        {code}
        !llvm.module.flags = !{{!0, !1}}
        !0 = !{{i32 7, !\"openmp\", i32 51}}
        !1 = !{{i32 7, !\"openmp-device\", i32 51}}"
    )
}

/// Optimizes a [`module`].
#[track_caller]
fn optimized(code: &str) -> String {
    optimize(&module(code), "openmp")
}

/// The same, less the helpers that a test does not use.
#[track_caller]
fn reached(code: &str) -> String {
    run(&mut llvm("opt", ["-S", "-passes=globaldce"]), optimized(code))
}
