//! The steps of a rewrite.

use super::Applier;
use super::cuts::Cut;
use crate::{c_string, name_of};
use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{BlockId, FloatKind, FunctionId, Op, Operand, Rewrite, Site, Step, Type, Value};

unsafe extern "C" {
    fn optimist_privatize(function: LLVMValueRef);
}

/// An instruction builder that frees itself.
pub(super) struct Builder(pub LLVMBuilderRef);

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.0) }
    }
}

impl Applier<'_> {
    pub(super) fn rewrite(&mut self, rewrite: &Rewrite) {
        let mut made = Vec::with_capacity(rewrite.steps.len());
        for step in &rewrite.steps {
            let value = unsafe { self.step(step, &made) };
            made.push(value);
        }
    }

    unsafe fn step(&mut self, step: &Step, made: &[Option<LLVMValueRef>]) -> Option<LLVMValueRef> {
        let bytes = |size| unsafe { LLVMArrayType2(LLVMInt8TypeInContext(self.context), size) };
        unsafe {
            match *step {
                Step::Global { ref name, named_after, size, align, space } => {
                    let name =
                        named_after.map_or_else(String::new, |site| name_of(self.handles.inst(site))) + name;
                    let global = LLVMAddGlobalInAddressSpace(
                        self.llvm.as_raw(),
                        bytes(size),
                        c_string(&name).as_ptr(),
                        space.into(),
                    );
                    LLVMSetInitializer(global, LLVMGetPoison(bytes(size)));
                    LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
                    LLVMSetAlignment(global, align.bytes() as u32);
                    return Some(global);
                }
                Step::Alloca { function, size, align } => {
                    let entry = LLVMGetEntryBasicBlock(self.handles.function(function));
                    let builder = self.before(LLVMGetFirstInstruction(entry));
                    let slot = LLVMBuildAlloca(builder.0, bytes(size), c"".as_ptr());
                    LLVMSetAlignment(slot, align.bytes() as u32);
                    return Some(slot);
                }
                Step::CastPointer(pointer, ty) => {
                    let (pointer, ty) = (self.operand(pointer, made), self.ty(ty));
                    return Some(if LLVMIsConstant(pointer) != 0 {
                        LLVMConstPointerCast(pointer, ty)
                    } else {
                        assert!(
                            !LLVMIsAAllocaInst(pointer).is_null(),
                            "only constants and allocas can be cast"
                        );
                        LLVMBuildPointerCast(
                            self.before(LLVMGetNextInstruction(pointer)).0,
                            pointer,
                            ty,
                            c"".as_ptr(),
                        )
                    });
                }
                Step::Privatize(function) => {
                    self.annotator.flush();
                    optimist_privatize(self.handles.function(function));
                }
                Step::AssumeSpace(function, pointer, space) => self.assume_space(function, pointer, space),
                Step::Annotate(target, ref annotation) => self.annotator.annotate(target, annotation),
                Step::DropTail(site) => {
                    assert_eq!(self.module[site].op, Op::Call, "only a call can be a tail call");
                    LLVMSetTailCall(self.handles.inst(site), 0);
                }
                Step::ReplaceUses(function, old, new) => {
                    let (old, new) = (self.value(function, old), self.operand(new, made));
                    assert_eq!(LLVMTypeOf(old), LLVMTypeOf(new), "a value's replacement has its type");
                    if old != new {
                        LLVMReplaceAllUsesWith(old, new);
                        self.replaced.insert(old, new);
                    }
                }
                Step::SetOperand(site, index, new) => self.set_operand(site, index, self.operand(new, made)),
                Step::SetCallee(site, callee) => {
                    assert!(self.module[site].op.is_call(), "only a call has a callee");
                    let last = LLVMGetNumOperands(self.handles.inst(site)) as u32 - 1;
                    self.set_operand(site, last, self.handles.function(callee));
                }
                Step::Erase(site) => self.deferred.erased.push(self.handles.inst(site)),
                Step::Jump(site, target) => {
                    assert!(
                        matches!(self.module[site].op, Op::Branch | Op::Switch),
                        "only a branch can become a jump"
                    );
                    self.deferred.cuts.push((site, Cut::Jump(target, self.block(site.function, target))));
                }
                Step::DropUnwindEdge(site) => {
                    assert_eq!(self.module[site].op, Op::Invoke, "only an invoke has an unwind edge");
                    self.deferred.cuts.push((site, Cut::UnwindEdge));
                }
                Step::Unreachable(site) => self.deferred.cuts.push((site, Cut::Unreachable)),
                Step::Build(ref build) => {
                    self.annotator.flush();
                    self.deferred.has_new_code = true;
                    return self.build(build, made);
                }
            }
        }
        None
    }

    unsafe fn assume_space(&self, function: FunctionId, pointer: Value, space: u16) {
        let old = self.value(function, pointer);
        unsafe {
            let builder = self.before(match pointer {
                Value::Inst(_) => LLVMGetNextInstruction(old),
                _ => LLVMGetFirstInstruction(self.block(function, BlockId::ENTRY)),
            });
            let there = LLVMBuildAddrSpaceCast(builder.0, old, self.ty(Type::Pointer(space)), c"".as_ptr());
            LLVMReplaceAllUsesWith(
                old,
                LLVMBuildAddrSpaceCast(builder.0, there, LLVMTypeOf(old), c"".as_ptr()),
            );
            LLVMSetOperand(there, 0, old);
        }
    }

    unsafe fn set_operand(&self, site: Site, index: u32, new: LLVMValueRef) {
        let inst = self.handles.inst(site);
        unsafe {
            assert!(index < LLVMGetNumOperands(inst) as u32, "the instruction has operand {index}");
            assert_eq!(LLVMTypeOf(LLVMGetOperand(inst, index)), LLVMTypeOf(new), "an operand keeps its type");
            LLVMSetOperand(inst, index, new);
        }
    }

    pub(super) unsafe fn before(&self, inst: LLVMValueRef) -> Builder {
        unsafe {
            let builder = Builder(LLVMCreateBuilderInContext(self.context));
            LLVMPositionBuilderBefore(builder.0, inst);
            builder
        }
    }

    pub(super) fn block(&self, function: FunctionId, block: BlockId) -> LLVMBasicBlockRef {
        let last = self.module[function].body.terminator(block);
        unsafe { LLVMGetInstructionParent(self.handles.inst(function.at(last))) }
    }

    pub(super) fn operand(&self, operand: Operand, made: &[Option<LLVMValueRef>]) -> LLVMValueRef {
        let mut value = match operand {
            Operand::Existing(function, value) => self.value(function, value),
            Operand::Made(step) => made[step].expect("the step made a value"),
        };
        while let Some(&newer) = self.replaced.get(&value) {
            value = newer;
        }
        value
    }

    pub(super) fn value(&self, function: FunctionId, value: Value) -> LLVMValueRef {
        let int = |bits, value: i64| unsafe { LLVMConstInt(self.ty(Type::Int(bits)), value as u64, 1) };
        unsafe {
            match value {
                Value::Inst(inst) => self.handles.inst(function.at(inst)),
                Value::Argument(index) => {
                    assert!(
                        (index as usize) < self.module[function].parameters.len(),
                        "the function has the argument"
                    );
                    LLVMGetParam(self.handles.function(function), index)
                }
                Value::Int { bits, value } => int(bits, value),
                Value::Float { kind, bits } => {
                    let width = if kind == FloatKind::Single { 32 } else { 64 };
                    LLVMConstBitCast(
                        self.value(function, Value::int(width, bits as i64)),
                        self.ty(Type::Float(kind)),
                    )
                }
                Value::Function(function) => self.handles.function(function),
                Value::Global { id, offset, space } => {
                    let address = LLVMConstGEP2(
                        self.ty(Type::Int(8)),
                        self.handles.globals[id.index()],
                        &mut int(64, offset),
                        1,
                    );
                    LLVMConstPointerCast(address, self.ty(Type::Pointer(space)))
                }
                Value::Null(space) => LLVMConstPointerNull(self.ty(Type::Pointer(space))),
                Value::Undef(ty) => LLVMGetUndef(self.ty(ty)),
                Value::Poison(ty) => LLVMGetPoison(self.ty(ty)),
                Value::Opaque(_) => panic!("an opaque value cannot be an operand of an edit"),
            }
        }
    }

    pub(super) fn ty(&self, ty: Type) -> LLVMTypeRef {
        unsafe {
            match ty {
                Type::Void => LLVMVoidTypeInContext(self.context),
                Type::Int(bits) => LLVMIntTypeInContext(self.context, bits.into()),
                Type::Pointer(space) => LLVMPointerTypeInContext(self.context, space.into()),
                Type::Float(FloatKind::Single) => LLVMFloatTypeInContext(self.context),
                Type::Float(FloatKind::Double) => LLVMDoubleTypeInContext(self.context),
                Type::Float(FloatKind::Other) | Type::Data | Type::Other => {
                    panic!("an edit cannot name the type {ty:?}")
                }
            }
        }
    }
}
