//! A snapshot, tied to the module that it was taken of.

use crate::apply::Applier;
use crate::names::LocalNames;
use crate::{LlvmModule, read};
use llvm_sys::prelude::*;
use optimist_framework::Workers;
use optimist_ir::{Check, Conflict, FunctionId, Module, Plan, Site};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// The LLVM values behind a snapshot's numbers.
pub(crate) struct Handles {
    pub functions: Vec<LLVMValueRef>,
    pub globals: Vec<LLVMValueRef>,
    /// By function. They lie in the snapshot's memory, and must not be used after it is gone.
    pub insts: Vec<&'static [LLVMValueRef]>,
}

impl Handles {
    pub fn function(&self, function: FunctionId) -> LLVMValueRef {
        self.functions[function.index()]
    }

    pub fn inst(&self, site: Site) -> LLVMValueRef {
        self.insts[site.function.index()][site.inst.index()]
    }
}

/// How much a plan changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Changed {
    /// Nothing.
    #[default]
    Nothing,
    /// Attributes and alignments alone.
    Attributes,
    /// Instructions, blocks or symbols.
    Code,
}

/// A snapshot of a module, which cannot change until the snapshot is [applied](Snapshot::apply) or dropped.
pub struct Snapshot<'m> {
    pub(crate) llvm: &'m mut LlvmModule,
    pub(crate) module: Module,
    pub(crate) handles: Handles,
    pub(crate) names: RefCell<FxHashMap<FunctionId, LocalNames>>,
}

impl<'m> Snapshot<'m> {
    /// Reads the module, its functions in parallel.
    pub fn take(llvm: &'m mut LlvmModule, workers: &Workers) -> Self {
        let (module, handles) = read::module(llvm, workers);
        Snapshot { llvm, module, handles, names: RefCell::default() }
    }

    /// The snapshot itself.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Makes a plan's edits, on the calling thread. After a conflict the module is unchanged.
    pub fn apply(self, plan: &Plan, workers: &Workers) -> Result<Changed, Conflict> {
        plan.check(&self.module)?;
        let changed = Applier::new(self.llvm, &self.module, &self.handles).apply(&plan.edits);
        workers.discard(self.module);
        Ok(changed)
    }

    /// Adds run-time checks. One that has no room, as after a `musttail` call, is left out.
    pub fn add_checks(self, checks: &[Check]) -> Changed {
        if checks.is_empty() {
            return Changed::Nothing;
        }
        Applier::new(self.llvm, &self.module, &self.handles).add_checks(checks);
        Changed::Code
    }
}
