//! A snapshot, tied to the module that it was taken of.

use crate::apply::Applier;
use crate::names::LocalNames;
use crate::{LlvmModule, read};
use llvm_sys::prelude::*;
use optimist_framework::{Workers, warm_run};
use optimist_ir::{Check, FunctionId, Module, Site};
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

    pub fn warm(&self, site: Site) {
        warm_inst(self.inst(site));
    }
}

/// Starts to load an instruction into the cache, with its last operands, which lie before it.
pub(crate) fn warm_inst(inst: LLVMValueRef) {
    warm_run(inst.wrapping_byte_sub(64), 128);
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

/// A snapshot of a module, which cannot change until the snapshot is [edited](Snapshot::edit) or dropped.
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

    /// Lets `job` make edits on the calling thread. Nothing is deleted until it ends, so it may still ask for
    /// names and emit remarks. The snapshot comes back if nothing changed.
    pub fn edit<R>(
        self,
        workers: &Workers,
        job: impl FnOnce(&Self, &mut Applier<'_>) -> R,
    ) -> (R, Changed, Option<Self>) {
        let mut applier = Applier::new(self.llvm, &self.module, &self.handles);
        let (result, changed) = (job(&self, &mut applier), applier.finish());
        if changed == Changed::Nothing {
            return (result, changed, Some(self));
        }
        workers.discard(self.module);
        (result, changed, None)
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
