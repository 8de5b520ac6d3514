//! Makes the edits of a plan.
//!
//! Edits name instructions of the snapshot, so all that deletes one waits until the end.

mod attributes;
mod build;
mod checks;
mod cuts;
mod steps;
mod variants;

use crate::snapshot::Handles;
use crate::{Changed, LlvmModule};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_framework::warm_run;
use optimist_ir::{Conflict, Conflicts, Edit, Home, Module, Op, Step, Target, Variant};
use rustc_hash::FxHashMap;

/// Makes the edits to one [snapshot](crate::Snapshot::edit).
// Every `unsafe` block in this module relies on one thing: nothing else changes the module while the snapshot
// lasts, so each handle is live until `finish` deletes it.
pub struct Applier<'a> {
    llvm: &'a LlvmModule,
    context: LLVMContextRef,
    module: &'a Module,
    handles: &'a Handles,
    annotator: attributes::Annotator<'a>,
    /// What stands for a value whose uses were replaced.
    replaced: FxHashMap<LLVMValueRef, LLVMValueRef>,
    deferred: cuts::Deferred,
    built: build::Built,
    variants: Option<Vec<(Variant, Home)>>,
    conflicts: Conflicts,
    changed: Changed,
}

impl<'a> Applier<'a> {
    pub(crate) fn new(llvm: &'a LlvmModule, module: &'a Module, handles: &'a Handles) -> Self {
        let context = unsafe { LLVMGetModuleContext(llvm.as_raw()) };
        let annotator = attributes::Annotator::new(context, module, handles);
        Applier {
            llvm,
            context,
            module,
            handles,
            annotator,
            replaced: FxHashMap::default(),
            deferred: Default::default(),
            built: Default::default(),
            variants: None,
            conflicts: Conflicts::default(),
            changed: Changed::Nothing,
        }
    }

    /// Makes more edits. After a conflict, none of these is made.
    pub fn apply(&mut self, edits: &[Edit]) -> Result<(), Conflict> {
        self.conflicts.check(self.module, edits)?;
        self.changed =
            self.changed.max(if edits.is_empty() { Changed::Nothing } else { Changed::Attributes });
        let set_alignment = |value, align: optimist_ir::Align| unsafe {
            LLVMSetAlignment(value, align.bytes().min(1 << 31) as u32);
        };
        edits.iter().for_each(|edit| self.warm(edit));
        for edit in edits {
            match edit {
                Edit::Annotate(target, annotation) => self.annotator.annotate(*target, annotation),
                &Edit::Align(site, align) => {
                    let op = self.module[site].op;
                    assert!(
                        op.access().is_some() || matches!(op, Op::Alloca { .. }),
                        "{op:?} has no alignment"
                    );
                    set_alignment(self.handles.inst(site), align);
                }
                &Edit::AlignGlobal(global, align) => {
                    set_alignment(self.handles.globals[global.index()], align)
                }
                Edit::Specialize(variants) => {
                    self.variants = Some(variants.clone());
                    self.changed = Changed::Code;
                }
                &Edit::Invariant(site) => unsafe {
                    assert!(matches!(self.module[site].op, Op::Load(_)), "only a load can be invariant");
                    let name = "invariant.load";
                    let kind =
                        LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32);
                    let empty = LLVMMDNodeInContext2(self.context, std::ptr::null_mut(), 0);
                    LLVMSetMetadata(self.handles.inst(site), kind, LLVMMetadataAsValue(self.context, empty));
                },
                Edit::Rewrite(rewrite) => {
                    self.rewrite(rewrite);
                    self.changed = Changed::Code;
                }
            }
        }
        Ok(())
    }

    /// Starts to load what the commonest edits change, as a walk through LLVM's objects waits for each in turn.
    fn warm(&self, edit: &Edit) {
        match *edit {
            Edit::Annotate(Target::CallArgument(site, _), _) | Edit::Align(site, _) => {
                self.handles.warm(site)
            }
            Edit::Annotate(target, _) => warm_run(self.handles.function(target.function()), 128),
            Edit::Rewrite(ref rewrite) => {
                if let Some(&Step::ReplaceUses(function, old, _)) = rewrite.steps.first() {
                    let insts =
                        old.inst().into_iter().chain(self.module[function].body.users(old).iter().copied());
                    insts.for_each(|inst| self.handles.warm(function.at(inst)));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn finish(mut self) -> Changed {
        self.annotator.flush();
        if let Some(variants) = self.variants.take() {
            self.specialize(&variants);
        }
        self.delete();
        self.finish_building();
        self.changed
    }
}
