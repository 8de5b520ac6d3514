//! Writes attributes. LLVM builds a new set for each one added and a new list for each set, so steps from
//! set to set are remembered, and a list is built once for each run of edits to one function or call.

use crate::kinds::KINDS;
use crate::read::raw::{Interned, sets_of};
use crate::snapshot::Handles;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{Annotation, Flags, Location, ModRef, Module, Port, Site, Target};
use rustc_hash::FxHashMap;

unsafe extern "C" {
    fn optimist_list_of(owner: LLVMValueRef) -> Interned;
    fn optimist_set_list(owner: LLVMValueRef, sets: *const Interned, count: usize);
    fn optimist_set_add(context: LLVMContextRef, set: Interned, attribute: LLVMAttributeRef) -> Interned;
    fn optimist_set_remove(context: LLVMContextRef, set: Interned, kind: u32) -> Interned;
    fn optimist_initializes(context: LLVMContextRef, bounds: *const i64, spans: usize) -> LLVMAttributeRef;
}

/// LLVM's verifier rejects `writable` where nothing may be written.
static NOT_WRITABLE: Annotation = Annotation::Remove(Flags::WRITABLE);

pub(super) struct Annotator<'a> {
    context: LLVMContextRef,
    module: &'a Module,
    handles: &'a Handles,
    /// The function or call whose sets are being changed.
    owner: Option<LLVMValueRef>,
    sets: Vec<Interned>,
    steps: FxHashMap<(Interned, Annotation), Interned>,
}

impl<'a> Annotator<'a> {
    pub fn new(context: LLVMContextRef, module: &'a Module, handles: &'a Handles) -> Self {
        Self { context, module, handles, owner: None, sets: Vec::new(), steps: FxHashMap::default() }
    }

    pub fn annotate(&mut self, target: Target, annotation: &Annotation) {
        let call = |site: Site| {
            assert!(self.module[site].op.is_call(), "only a call has attributes");
            self.handles.inst(site)
        };
        let (owner, index) = match target {
            Target::Function(function) => (self.handles.function(function), 0),
            Target::Port(Port::Return(function)) => (self.handles.function(function), 1),
            Target::Port(Port::Argument(argument)) => {
                (self.handles.function(argument.function), 2 + argument.index)
            }
            Target::Call(site) => (call(site), 0),
            Target::CallResult(site) => (call(site), 1),
            Target::CallArgument(site, index) => (call(site), 2 + index),
        };
        if self.owner != Some(owner) {
            self.flush();
            self.owner = Some(owner);
            self.sets.extend(unsafe { sets_of(optimist_list_of(owner)) });
        }
        self.sets.resize(self.sets.len().max(index as usize + 1).max(2), std::ptr::null());
        self.change(index as usize, annotation);
        match annotation {
            Annotation::Access(access) if !access.contains(ModRef::WRITE) => {
                self.change(index as usize, &NOT_WRITABLE)
            }
            Annotation::Memory(memory) if !memory.at(Location::Argument).contains(ModRef::WRITE) => {
                (2..self.sets.len()).for_each(|index| self.change(index, &NOT_WRITABLE));
            }
            _ => {}
        }
    }

    pub fn flush(&mut self) {
        if let Some(owner) = self.owner.take() {
            unsafe { optimist_set_list(owner, self.sets.as_ptr(), self.sets.len()) };
            self.sets.clear();
        }
    }

    fn change(&mut self, index: usize, annotation: &Annotation) {
        let (context, set) = (self.context, self.sets[index]);
        self.sets[index] = *self
            .steps
            .entry((set, annotation.clone()))
            .or_insert_with(|| unsafe { step(context, set, annotation) });
    }
}

unsafe fn step(context: LLVMContextRef, set: Interned, annotation: &Annotation) -> Interned {
    unsafe {
        let number =
            |set, kind, value| optimist_set_add(context, set, LLVMCreateEnumAttribute(context, kind, value));
        let add = |set, flags| KINDS.of(flags).fold(set, |set, kind| number(set, kind, 0));
        let remove = |flags| KINDS.of(flags).fold(set, |set, kind| optimist_set_remove(context, set, kind));
        match *annotation {
            Annotation::Add(flags) => add(set, flags),
            Annotation::Remove(flags) => remove(flags),
            Annotation::Memory(memory) => number(set, KINDS.memory, memory.0.into()),
            Annotation::Access(access) => {
                let flag = [Flags::READNONE, Flags::READONLY, Flags::WRITEONLY, Flags::empty()]
                    [usize::from(access.bits())];
                add(remove(Flags::READNONE | Flags::READONLY | Flags::WRITEONLY), flag)
            }
            Annotation::Captures(captures) => number(set, KINDS.captures, captures.bits().into()),
            Annotation::Align(align) => number(set, KINDS.align, align.bytes()),
            Annotation::Dereferenceable(bytes) => number(set, KINDS.dereferenceable, bytes),
            Annotation::DereferenceableOrNull(bytes) => number(set, KINDS.dereferenceable_or_null, bytes),
            Annotation::NoFpClass(mask) => number(set, KINDS.no_fp_class, mask.into()),
            Annotation::Range(range) => KINDS.of(Flags::RANGE).fold(set, |set, kind| {
                let [start, end] =
                    [range.start, range.end].map(|bound| bound as u64 & u64::MAX >> (64 - range.bits));
                optimist_set_add(
                    context,
                    set,
                    LLVMCreateConstantRangeAttribute(context, kind, range.bits.into(), &start, &end),
                )
            }),
            Annotation::Initializes(ref spans) => {
                let bounds: Vec<i64> = spans.iter().flat_map(|&(start, end)| [start, end]).collect();
                optimist_set_add(context, set, optimist_initializes(context, bounds.as_ptr(), spans.len()))
            }
            Annotation::String(key, ref value) => {
                let (key_len, value_len) = (key.len() as u32, value.len() as u32);
                let attribute = LLVMCreateStringAttribute(
                    context,
                    key.as_ptr().cast(),
                    key_len,
                    value.as_ptr().cast(),
                    value_len,
                );
                optimist_set_add(context, set, attribute)
            }
        }
    }
}
