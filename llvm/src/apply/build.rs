//! The steps that make new code. `shim/build.cpp` has those that need C++.

use super::Applier;
use super::steps::Builder;
use crate::c_string;
use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{
    LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMAttributeFunctionIndex, LLVMIntPredicate, LLVMLinkage,
};
use optimist_ir::{BinaryOp, Build, CastOp, FunctionId, New, Operand, Predicate, Type};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_char;

unsafe extern "C" {
    fn optimist_position(builder: LLVMBuilderRef, place: LLVMValueRef);
    fn optimist_call(
        builder: LLVMBuilderRef,
        callee: LLVMValueRef,
        arguments: *mut LLVMValueRef,
        count: u32,
    ) -> LLVMValueRef;
    fn optimist_move(inst: LLVMValueRef, to: LLVMBuilderRef);
    fn optimist_replace_in(inst: LLVMValueRef, old: LLVMValueRef, new: LLVMValueRef);
    fn optimist_relocate(old: LLVMValueRef, new: LLVMValueRef);
    fn optimist_size_of(slot: LLVMValueRef) -> LLVMValueRef;
    fn optimist_function(like: LLVMValueRef, suffix: *const c_char, ty: LLVMTypeRef) -> LLVMValueRef;
    fn optimist_add_parameters(function: LLVMValueRef, count: u32) -> LLVMValueRef;
    fn optimist_split(before: LLVMValueRef) -> LLVMValueRef;
    fn optimist_forward(to: LLVMBasicBlockRef, from: *mut LLVMBasicBlockRef, count: usize);
    fn optimist_funnel(edges: *const [LLVMBasicBlockRef; 2], count: usize);
    fn optimist_repair_dominance(function: LLVMValueRef);
    fn optimist_promote_slots(function: LLVMValueRef);
    fn optimist_try_callee(call: LLVMValueRef, callee: LLVMValueRef);
    fn optimist_inline(call: LLVMValueRef) -> LLVMValueRef;
    fn optimist_declare(module: LLVMModuleRef, name: *const c_char, ty: LLVMTypeRef) -> LLVMValueRef;
    fn optimist_set_initializer(global: LLVMValueRef, offset: u64, number: i64) -> bool;
    fn optimist_copy(
        function: LLVMValueRef,
        suffix: *const c_char,
        insts: *mut LLVMValueRef,
        count: usize,
    ) -> LLVMValueRef;
}

/// What these steps leave for later ones.
#[derive(Default)]
pub(super) struct Built {
    /// The instructions of each copy, by their numbers in its original.
    copies: FxHashMap<LLVMValueRef, Vec<LLVMValueRef>>,
    /// The functions that took over the bodies of the snapshot's.
    remade: BTreeMap<FunctionId, LLVMValueRef>,
    to_inline: Vec<LLVMValueRef>,
    to_repair: BTreeSet<FunctionId>,
    to_promote: BTreeSet<FunctionId>,
}

type Made = [Option<LLVMValueRef>];

impl Applier<'_> {
    pub(super) unsafe fn build(&mut self, step: &Build, made: &Made) -> Option<LLVMValueRef> {
        let get = |operand| self.operand(operand, made);
        unsafe {
            match *step {
                Build::Insert(place, ref new) => return Some(self.insert(&self.at(place, made), new, made)),
                Build::Move(site, place) => optimist_move(self.handles.inst(site), self.at(place, made).0),
                Build::ReplaceIn(site, old, new) => {
                    let old = get(Operand::Existing(site.function, old));
                    optimist_replace_in(self.handles.inst(site), old, get(new));
                }
                Build::OperandOf(site, index) => {
                    let inst = self.handles.inst(site);
                    assert!(index < LLVMGetNumOperands(inst) as u32, "the instruction has operand {index}");
                    return Some(LLVMGetOperand(inst, index));
                }
                Build::Inline(site) => self.built.to_inline.push(self.handles.inst(site)),
                Build::Block(function) => {
                    let block = LLVMAppendBasicBlockInContext(self.context, get(function), c"".as_ptr());
                    return Some(LLVMBasicBlockAsValue(block));
                }
                Build::Mark(call, key, value) => {
                    let (key_len, value_len) = (key.len() as u32, value.len() as u32);
                    let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
                    let attribute = LLVMCreateStringAttribute(self.context, key, key_len, value, value_len);
                    LLVMAddCallSiteAttribute(get(call), LLVMAttributeFunctionIndex, attribute);
                }
                Build::Relocate(function, old, new) => {
                    let (old, new) = (self.value(function, old), get(new));
                    optimist_relocate(old, new);
                }
                Build::SizeOf(slot) => return Some(optimist_size_of(self.handles.inst(slot))),
                Build::Function { like, suffix, ref parameters } => {
                    let ty = self.function_type(Type::Void, parameters);
                    return Some(optimist_function(
                        self.handles.function(like),
                        c_string(suffix).as_ptr(),
                        ty,
                    ));
                }
                Build::AddParameters(function, count) => {
                    let new = optimist_add_parameters(self.handles.function(function), count);
                    self.built.remade.insert(function, new);
                    return Some(new);
                }
                Build::Parameter(function, index) => {
                    assert!(index < LLVMCountParams(get(function)), "the function has parameter {index}");
                    return Some(LLVMGetParam(get(function), index));
                }
                Build::BlockOf(inst) => {
                    return Some(LLVMBasicBlockAsValue(LLVMGetInstructionParent(self.place(inst, made))));
                }
                Build::Split(before) => return Some(optimist_split(self.place(before, made))),
                Build::Forward(function, ref from, to) => {
                    let mut from: Vec<_> = from.iter().map(|&block| self.block(function, block)).collect();
                    optimist_forward(self.block(function, to), from.as_mut_ptr(), from.len());
                }
                Build::Funnel(function, ref edges) => {
                    let ends = |&edge: &(_, _)| <[_; 2]>::from(edge).map(|block| self.block(function, block));
                    let edges: Vec<_> = edges.iter().map(ends).collect();
                    optimist_funnel(edges.as_ptr(), edges.len());
                    self.built.to_repair.insert(function);
                }
                Build::RepairDominance(function) => _ = self.built.to_repair.insert(function),
                Build::PromoteSlots(function) => _ = self.built.to_promote.insert(function),
                Build::TryCallee(site, callee) => {
                    optimist_try_callee(self.handles.inst(site), self.handles.function(callee));
                }
                Build::Declare { name, result, ref parameters } => {
                    return Some(self.declare(name, result, parameters));
                }
                Build::Slot { name, like, space } => {
                    let (ty, name) = (LLVMTypeOf(get(like)), c_string(name));
                    let slot =
                        LLVMAddGlobalInAddressSpace(self.llvm.as_raw(), ty, name.as_ptr(), space.into());
                    LLVMSetInitializer(slot, LLVMGetPoison(ty));
                    LLVMSetLinkage(slot, LLVMLinkage::LLVMInternalLinkage);
                    return Some(slot);
                }
                Build::SetInitializer(global, offset, number) => {
                    let is_set =
                        optimist_set_initializer(self.handles.globals[global.index()], offset, number);
                    assert!(is_set, "an integer starts at offset {offset} of the initializer");
                }
                Build::Copy(function, suffix) => {
                    let mut insts = self.handles.insts[function.index()].to_vec();
                    let (original, suffix) = (self.handles.function(function), c_string(suffix));
                    let copy = optimist_copy(original, suffix.as_ptr(), insts.as_mut_ptr(), insts.len());
                    self.built.copies.insert(copy, insts);
                    return Some(copy);
                }
                Build::Redirect { call, within, argument, to } => {
                    let twin = |copy| self.built.copies[&get(copy)][call.inst.index()];
                    let call = within.map_or_else(|| self.handles.inst(call), twin);
                    LLVMSetOperand(call, argument.unwrap_or(LLVMGetNumOperands(call) as u32 - 1), get(to));
                }
            }
        }
        None
    }

    pub(super) fn finish_building(&mut self) {
        let built = std::mem::take(&mut self.built);
        let handle =
            |function| built.remade.get(&function).copied().unwrap_or(self.handles.function(function));
        unsafe {
            let unused: Vec<_> = built.to_inline.into_iter().map(|call| optimist_inline(call)).collect();
            built.to_repair.into_iter().for_each(|function| optimist_repair_dominance(handle(function)));
            built.to_promote.into_iter().for_each(|function| optimist_promote_slots(handle(function)));
            unused
                .into_iter()
                .filter(|callee| !callee.is_null())
                .chain(built.remade.keys().map(|&function| self.handles.function(function)))
                .for_each(|callee| LLVMDeleteFunction(callee));
        }
    }

    /// An instruction whose uses were replaced is still the place that it was.
    fn place(&self, place: Operand, made: &Made) -> LLVMValueRef {
        match place {
            Operand::Existing(function, value) => self.value(function, value),
            Operand::Made(step) => made[step].expect("the step made a place"),
        }
    }

    unsafe fn at(&self, place: Operand, made: &Made) -> Builder {
        let place = self.place(place, made);
        unsafe {
            let is_place = !LLVMIsAInstruction(place).is_null() || LLVMValueIsBasicBlock(place) != 0;
            assert!(is_place, "a place is an instruction or a block");
            let builder = Builder(LLVMCreateBuilderInContext(self.context));
            optimist_position(builder.0, place);
            builder
        }
    }

    fn function_type(&self, result: Type, parameters: &[Type]) -> LLVMTypeRef {
        let mut types: Vec<_> = parameters.iter().map(|&ty| self.ty(ty)).collect();
        unsafe { LLVMFunctionType(self.ty(result), types.as_mut_ptr(), types.len() as u32, 0) }
    }

    unsafe fn declare(&self, name: &str, result: Type, parameters: &[Type]) -> LLVMValueRef {
        let ty = self.function_type(result, parameters);
        unsafe {
            let function = optimist_declare(self.llvm.as_raw(), c_string(name).as_ptr(), ty);
            let is_same = !LLVMIsAFunction(function).is_null() && LLVMGlobalGetValueType(function) == ty;
            assert!(is_same, "`{name}` is a function of the expected type");
            function
        }
    }

    unsafe fn insert(&self, builder: &Builder, new: &New, made: &Made) -> LLVMValueRef {
        let (at, unnamed, get) = (builder.0, c"".as_ptr(), |operand| self.operand(operand, made));
        let all = |operands: &[Operand]| operands.iter().map(|&operand| get(operand)).collect::<Vec<_>>();
        unsafe {
            let block = |operand| LLVMValueAsBasicBlock(get(operand));
            let scope = |name: &str| LLVMGetSyncScopeID(self.context, name.as_ptr().cast(), name.len());
            match *new {
                New::Binary(op, a, b) => LLVMBuildBinOp(at, binary(op), get(a), get(b), unnamed),
                New::Compare(test, a, b) => LLVMBuildICmp(at, predicate(test), get(a), get(b), unnamed),
                New::Select(test, a, b) => LLVMBuildSelect(at, get(test), get(a), get(b), unnamed),
                New::Cast(op, value, ty) => LLVMBuildCast(at, cast(op), get(value), self.ty(ty), unnamed),
                New::Offset(pointer, bytes) => {
                    LLVMBuildGEP2(at, self.ty(Type::Int(8)), get(pointer), &mut get(bytes), 1, unnamed)
                }
                New::Alloca(size, align) => {
                    let slot = LLVMBuildAlloca(at, LLVMArrayType2(self.ty(Type::Int(8)), size), unnamed);
                    LLVMSetAlignment(slot, align.bytes() as u32);
                    LLVMBuildPointerCast(at, slot, self.ty(Type::Pointer(0)), unnamed)
                }
                New::AtomicAdd(value, address, name) => {
                    let (add, ordering) = (
                        LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd,
                        LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic,
                    );
                    LLVMBuildAtomicRMWSyncScope(at, add, get(address), get(value), ordering, scope(name))
                }
                New::Load(ty, address) => LLVMBuildLoad2(at, self.ty(ty), get(address), unnamed),
                New::LoadSlot(slot) => {
                    LLVMBuildLoad2(at, LLVMGlobalGetValueType(get(slot)), get(slot), unnamed)
                }
                New::Store(value, address, align) => {
                    let store = LLVMBuildStore(at, get(value), get(address));
                    align.inspect(|align| LLVMSetAlignment(store, align.bytes().min(1 << 31) as u32));
                    store
                }
                New::Call(callee, ref arguments) => {
                    assert!(!LLVMIsAFunction(get(callee)).is_null(), "a direct call names a function");
                    optimist_call(at, get(callee), all(arguments).as_mut_ptr(), arguments.len() as u32)
                }
                New::CallPointer(pointer, ref arguments) => {
                    let (mut values, count) = (all(arguments), arguments.len() as u32);
                    let mut types: Vec<_> = values.iter().map(|&value| LLVMTypeOf(value)).collect();
                    let ty = LLVMFunctionType(self.ty(Type::Void), types.as_mut_ptr(), count, 0);
                    LLVMBuildCall2(at, ty, get(pointer), values.as_mut_ptr(), count, unnamed)
                }
                New::Fence(name) => {
                    let ordering = LLVMAtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent;
                    LLVMBuildFenceSyncScope(at, ordering, scope(name), unnamed)
                }
                New::Return => LLVMBuildRetVoid(at),
                New::Jump(to) => LLVMBuildBr(at, block(to)),
                New::Branch(test, yes, no) => LLVMBuildCondBr(at, get(test), block(yes), block(no)),
            }
        }
    }
}

fn binary(op: BinaryOp) -> LLVMOpcode {
    match op {
        BinaryOp::Add => LLVMAdd,
        BinaryOp::Sub => LLVMSub,
        BinaryOp::Mul => LLVMMul,
        BinaryOp::UDiv => LLVMUDiv,
        BinaryOp::SDiv => LLVMSDiv,
        BinaryOp::URem => LLVMURem,
        BinaryOp::SRem => LLVMSRem,
        BinaryOp::Shl => LLVMShl,
        BinaryOp::LShr => LLVMLShr,
        BinaryOp::AShr => LLVMAShr,
        BinaryOp::And => LLVMAnd,
        BinaryOp::Or => LLVMOr,
        BinaryOp::Xor => LLVMXor,
    }
}

fn cast(op: CastOp) -> LLVMOpcode {
    match op {
        CastOp::Trunc => LLVMTrunc,
        CastOp::ZExt => LLVMZExt,
        CastOp::SExt => LLVMSExt,
        CastOp::FloatToUnsigned => LLVMFPToUI,
        CastOp::FloatToSigned => LLVMFPToSI,
        CastOp::UnsignedToFloat => LLVMUIToFP,
        CastOp::SignedToFloat => LLVMSIToFP,
        CastOp::FloatTrunc => LLVMFPTrunc,
        CastOp::FloatExt => LLVMFPExt,
        CastOp::PtrToInt => LLVMPtrToInt,
        CastOp::PtrToAddr => LLVMPtrToAddr,
        CastOp::IntToPtr => LLVMIntToPtr,
        CastOp::Bit => LLVMBitCast,
        CastOp::AddressSpace => LLVMAddrSpaceCast,
    }
}

fn predicate(predicate: Predicate) -> LLVMIntPredicate {
    use LLVMIntPredicate::*;
    match predicate {
        Predicate::Eq => LLVMIntEQ,
        Predicate::Ne => LLVMIntNE,
        Predicate::Ugt => LLVMIntUGT,
        Predicate::Uge => LLVMIntUGE,
        Predicate::Ult => LLVMIntULT,
        Predicate::Ule => LLVMIntULE,
        Predicate::Sgt => LLVMIntSGT,
        Predicate::Sge => LLVMIntSGE,
        Predicate::Slt => LLVMIntSLT,
        Predicate::Sle => LLVMIntSLE,
    }
}
