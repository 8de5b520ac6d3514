//! Turns the records of one function's instructions into a body.

use super::Reader;
use super::raw::*;
use llvm_sys::LLVMOpcode::*;
use llvm_sys::core::{LLVMGetCalledValue, LLVMGetInlineAsmAsmString};
use llvm_sys::prelude::LLVMValueRef;
use optimist_ir::*;

impl Reader {
    pub(super) fn body(&mut self, raw: &RawFunction) -> Body {
        let Reader { arch, arena, decoder, called, barred, returns, unknown, .. } = self;
        let arena = &*arena;
        if raw.insts.is_empty() {
            return Body::default();
        }
        let insts = arena.keep(raw.insts.iter().enumerate().map(|(id, inst)| {
            let op = op(inst);
            match op {
                Op::Return => returns.push(InstId(id as u32)),
                Op::Unknown => unknown.push(InstId(id as u32)),
                _ => {}
            }
            let RawInst { block, detail, first_operand, ty, flags, .. } = *inst;
            let flags = InstFlags::from_bits_truncate(flags);
            Inst { op, ty: ty.into(), flags, block: BlockId(block), detail, first_operand }
        }));
        let operands = arena.keep(raw.operands.iter().map(value));
        let calls = arena.keep(raw.calls.iter().map(|call| {
            let mut signature = decoder.shared(call.attributes, arena);
            let callee = match call.kind {
                CalleeKind::Direct => {
                    let callee = FunctionId(raw.operands[call.end_operand as usize - 1].index);
                    called[callee.index()] = true;
                    if signature.has(Flags::NOBUILTIN) {
                        barred.push(callee);
                    }
                    Callee::Direct(callee)
                }
                CalleeKind::Indirect => Callee::Indirect,
                CalleeKind::Assembly => {
                    let assembly = Assembly::of(*arch, &assembly_text(raw.handles[call.inst as usize]));
                    if *arch != Arch::Other {
                        signature = decoder.corrected(call.attributes, assembly, arena);
                    }
                    Callee::Assembly(assembly)
                }
                CalleeKind::Irregular => Callee::Irregular,
            };
            let operands = call.first_operand..call.end_operand;
            CallInfo { inst: InstId(call.inst), callee, arguments: call.arguments, operands, signature }
        }));
        let reference = |one: &RawReference| (InstId(one.inst), operands[one.operand as usize]);
        let parts = BodyParts {
            unknown: arena.keep(unknown.iter().copied()),
            returns: arena.keep(returns.iter().copied()),
            incoming: arena.keep(raw.incoming.iter().map(|&block| BlockId(block))),
            load_promises: arena.keep(raw.promises.iter().map(|promises| decoder.promises(promises, arena))),
            references: arena.keep(raw.references.iter().map(reference)),
            cfg: Cfg::new(&raw.starts, &raw.edges, arena),
            insts,
            operands,
            calls,
        };
        unknown.clear();
        returns.clear();
        Body::new(parts, raw.types.len() - 1, &raw.uses, arena)
    }
}

fn assembly_text(call: LLVMValueRef) -> String {
    let mut len = 0;
    // SAFETY: the call is live, and its callee is inline assembly.
    unsafe { crate::text(LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &mut len), len) }
}

#[inline(always)]
pub(super) fn value(raw: &RawValue) -> Value {
    match raw.kind {
        ValueKind::Inst => Value::Inst(InstId(raw.index)),
        ValueKind::Argument => Value::Argument(raw.index),
        ValueKind::Int => Value::Int { bits: raw.type_number as u8, value: raw.number },
        ValueKind::Float => match raw.ty() {
            Type::Float(kind) => Value::Float { kind, bits: raw.number as u64 },
            ty => Value::Opaque(ty),
        },
        ValueKind::Function => Value::Function(FunctionId(raw.index)),
        ValueKind::Global => {
            Value::Global { id: GlobalId(raw.index), offset: raw.number, space: raw.type_number }
        }
        ValueKind::Null => Value::Null(raw.type_number),
        ValueKind::Undef => Value::Undef(raw.ty()),
        ValueKind::Poison => Value::Poison(raw.ty()),
        ValueKind::Opaque => Value::Opaque(raw.ty()),
    }
}

#[inline(always)]
fn op(inst: &RawInst) -> Op {
    use Predicate::*;
    const ORDERINGS: [Ordering; 4] =
        [Ordering::Plain, Ordering::Unordered, Ordering::Monotonic, Ordering::Synchronizing];
    let (size, align) = (inst.number, || Align::from_log2(inst.align_log2.into()));
    let access = || Access {
        size,
        align: align(),
        ordering: ORDERINGS[usize::from(inst.ordering) % ORDERINGS.len()],
        volatile: inst.flags & VOLATILE != 0,
    };
    let is_special = inst.flags & SPECIAL != 0;
    match inst.opcode {
        LLVMRet => Op::Return,
        LLVMBr => Op::Branch,
        LLVMSwitch => Op::Switch,
        LLVMUnreachable => Op::Unreachable,
        LLVMResume => Op::Resume,
        LLVMCall => Op::Call,
        LLVMInvoke => Op::Invoke,
        LLVMLandingPad => Op::LandingPad { catches_all: is_special },
        LLVMAlloca => Op::Alloca { size, align: align() },
        LLVMLoad => Op::Load(access()),
        LLVMStore => Op::Store(access()),
        LLVMAtomicRMW | LLVMAtomicCmpXchg => Op::Atomic(access()),
        LLVMFence => Op::Fence,
        LLVMGetElementPtr if !is_special => Op::Gep,
        LLVMGetElementPtr | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => Op::Pure,
        LLVMPHI => Op::Phi,
        LLVMSelect => Op::Select,
        LLVMFreeze => Op::Freeze,
        LLVMICmp => Op::Compare([Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][inst.number as usize]),
        LLVMExtractValue => Op::Extract(inst.number.try_into().ok()),
        LLVMInsertValue => Op::Insert(inst.number.try_into().ok()),
        LLVMAdd => Op::Binary(BinaryOp::Add),
        LLVMSub => Op::Binary(BinaryOp::Sub),
        LLVMMul => Op::Binary(BinaryOp::Mul),
        LLVMUDiv => Op::Binary(BinaryOp::UDiv),
        LLVMSDiv => Op::Binary(BinaryOp::SDiv),
        LLVMURem => Op::Binary(BinaryOp::URem),
        LLVMSRem => Op::Binary(BinaryOp::SRem),
        LLVMShl => Op::Binary(BinaryOp::Shl),
        LLVMLShr => Op::Binary(BinaryOp::LShr),
        LLVMAShr => Op::Binary(BinaryOp::AShr),
        LLVMAnd => Op::Binary(BinaryOp::And),
        LLVMOr => Op::Binary(BinaryOp::Or),
        LLVMXor => Op::Binary(BinaryOp::Xor),
        LLVMFNeg => Op::Float(FloatOp::Neg),
        LLVMFAdd => Op::Float(FloatOp::Add),
        LLVMFSub => Op::Float(FloatOp::Sub),
        LLVMFMul => Op::Float(FloatOp::Mul),
        LLVMFDiv => Op::Float(FloatOp::Div),
        LLVMFRem => Op::Float(FloatOp::Rem),
        LLVMFCmp => Op::Float(FloatOp::Compare),
        LLVMTrunc => Op::Cast(CastOp::Trunc),
        LLVMZExt => Op::Cast(CastOp::ZExt),
        LLVMSExt => Op::Cast(CastOp::SExt),
        LLVMFPToUI => Op::Cast(CastOp::FloatToUnsigned),
        LLVMFPToSI => Op::Cast(CastOp::FloatToSigned),
        LLVMUIToFP => Op::Cast(CastOp::UnsignedToFloat),
        LLVMSIToFP => Op::Cast(CastOp::SignedToFloat),
        LLVMFPTrunc => Op::Cast(CastOp::FloatTrunc),
        LLVMFPExt => Op::Cast(CastOp::FloatExt),
        LLVMPtrToInt => Op::Cast(CastOp::PtrToInt),
        LLVMPtrToAddr => Op::Cast(CastOp::PtrToAddr),
        LLVMIntToPtr => Op::Cast(CastOp::IntToPtr),
        LLVMBitCast => Op::Cast(CastOp::Bit),
        LLVMAddrSpaceCast => Op::Cast(CastOp::AddressSpace),
        _ => Op::Unknown,
    }
}
