//! Makes the variants of an [`optimist_ir::Edit::Specialize`]. shim/variants.cpp is the other half.

use super::Applier;
use llvm_sys::prelude::*;
use optimist_ir::{Home, Variant, Version};

#[repr(C)]
struct List<T>(*const T, usize);

impl<T> From<&Vec<T>> for List<T> {
    fn from(items: &Vec<T>) -> Self {
        List(items.as_ptr(), items.len())
    }
}

#[repr(C)]
struct Changes {
    blocks: List<LLVMBasicBlockRef>,
    values: List<[LLVMValueRef; 2]>,
    erased: List<LLVMValueRef>,
    calls: List<[LLVMValueRef; 2]>,
}

unsafe extern "C" {
    fn optimist_copy_variant(function: LLVMValueRef, changes: &Changes) -> LLVMValueRef;
    fn optimist_become_variant(function: LLVMValueRef, changes: &Changes, rename: bool);
    fn optimist_delete_unused_globals(module: LLVMModuleRef);
}

impl Applier<'_> {
    /// No handle is live afterwards.
    pub(super) fn specialize(&mut self, variants: &[(Variant, Home)]) {
        let mut made: Vec<_> =
            variants.iter().map(|(variant, _)| self.handles.function(variant.function)).collect();
        // Copies come first, while the bodies that they are made from are whole.
        for (index, (variant, _)) in variants.iter().enumerate().filter(|(_, entry)| entry.1 == Home::Copy) {
            made[index] = self.make(variant, Home::Copy, &made);
        }
        for (variant, home) in variants.iter().filter(|entry| entry.1 != Home::Copy) {
            self.make(variant, *home, &made);
        }
        unsafe { optimist_delete_unused_globals(self.llvm.as_raw()) }
    }

    fn make(&self, variant: &Variant, home: Home, made: &[LLVMValueRef]) -> LLVMValueRef {
        let id = variant.function;
        let (function, inst) = (self.handles.function(id), |inst| self.handles.inst(id.at(inst)));
        let callee = |version| match version {
            Version::Original(function) => self.handles.function(function),
            Version::Variant(index) => made[index],
        };
        let blocks: Vec<_> = variant.blocks.iter().map(|&block| self.block(id, block)).collect();
        let values: Vec<_> =
            variant.values.iter().map(|&(old, new)| [self.value(id, old), self.value(id, new)]).collect();
        let erased: Vec<_> = variant.erased.iter().copied().map(inst).collect();
        let calls: Vec<_> =
            variant.calls.iter().map(|&(call, version)| [inst(call), callee(version)]).collect();
        let changes = Changes {
            blocks: (&blocks).into(),
            values: (&values).into(),
            erased: (&erased).into(),
            calls: (&calls).into(),
        };
        if home == Home::Copy {
            return unsafe { optimist_copy_variant(function, &changes) };
        }
        unsafe { optimist_become_variant(function, &changes, home == Home::Renamed) };
        function
    }
}
