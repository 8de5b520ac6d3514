//! What is not settled in an OpenMP device module, although the IR makes it look so.
//!
//! A later OpenMP optimization may change a kernel's mode. It then rewrites the kernel's environment, which
//! is `constant`, changes the arguments of runtime calls, and adds new ones.

use optimist_ir::{FunctionId, GlobalId, Module, Summary};

struct Unsettled(bool);

impl Summary for Unsettled {
    fn scan(module: &Module) -> Self {
        Unsettled(module.header().flag("openmp-device").is_some())
    }
}

/// Whether a global's initializer may yet be rewritten.
pub fn may_be_rewritten(module: &Module, global: GlobalId) -> bool {
    let name = &module[global].name;
    name.contains("_kernel_environment") || name.ends_with("_exec_mode")
}

/// Whether a function may yet gain calls, or have their arguments changed.
#[inline]
pub fn may_gain_callers(module: &Module, function: FunctionId) -> bool {
    module.summary::<Unsettled>().0
        && ["__kmpc_", "omp_"].iter().any(|start| module[function].name.starts_with(start))
}
