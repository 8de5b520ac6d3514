//! What is not settled in an OpenMP device module, although the IR makes it look so.
//!
//! A later OpenMP optimization may change a kernel's mode. It then rewrites the kernel's environment, which
//! is `constant`, changes the arguments of runtime calls, and adds new ones.

use optimist_ir::{FunctionId, GlobalId, Module, Summary, Value};
use rustc_hash::FxHashSet;

struct Unsettled {
    is_device: bool,
    /// The globals that a kernel starts with, whatever their names.
    environments: FxHashSet<GlobalId>,
}

impl Summary for Unsettled {
    fn scan(module: &Module) -> Self {
        let start = module.functions().find(|&function| module[function].name == "__kmpc_target_init");
        let calls = start.iter().flat_map(|&start| module.call_graph().callers(start));
        // The older interface passes a source location there, which may as well stay unknown.
        let environments = calls.filter_map(|call| match call.argument(module, 0)? {
            Value::Global { id, .. } => Some(id),
            _ => None,
        });
        Unsettled {
            is_device: module.header().flag("openmp-device").is_some(),
            environments: environments.collect(),
        }
    }
}

/// Whether a global's initializer may yet be rewritten.
pub fn may_be_rewritten(module: &Module, global: GlobalId) -> bool {
    let name = &module[global].name;
    name.contains("_kernel_environment")
        || name.ends_with("_exec_mode")
        || module.summary::<Unsettled>().environments.contains(&global)
}

/// Whether a function may yet gain calls, or have their arguments changed.
#[inline]
pub fn may_gain_callers(module: &Module, function: FunctionId) -> bool {
    module.summary::<Unsettled>().is_device
        && ["__kmpc_", "omp_"].iter().any(|start| module[function].name.starts_with(start))
}
