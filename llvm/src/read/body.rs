//! Turns the records of one function's instructions into a body.

use super::Reader;
use super::raw::*;
use llvm_sys::LLVMOpcode::*;
use optimist_framework::graph::Lists;
use optimist_ir::*;

impl Reader<'_> {
    pub(super) fn body(&mut self, raw: &RawFunction) -> Body {
        let values = raw.operands.iter().map(|operand| self.value(operand)).collect();
        let mut parts = BodyParts {
            insts: Vec::with_capacity(raw.insts.len()),
            operands: Lists::from_lengths(values, raw.insts.iter().map(|inst| inst.operands)),
            block_ends: Vec::with_capacity(raw.blocks as usize),
            successors: Lists::with_capacity(raw.blocks as usize, raw.edges as usize),
            calls: Vec::with_capacity(raw.calls as usize),
            incoming: Vec::with_capacity(raw.labels.len() - raw.edges as usize),
            load_promises: raw.promises.iter().map(|promises| self.promises(promises)).collect(),
            references: Vec::new(),
            unknown: Vec::new(),
        };
        let (mut labels, mut promises) = (&*raw.labels, 0);
        for (inst, id) in raw.insts.iter().zip(0..) {
            let op = op(inst);
            let mut detail = u32::MAX;
            match op {
                Op::Call | Op::Invoke => {
                    detail = parts.calls.len() as u32;
                    parts.calls.push(self.call(inst, InstId(id), parts.operands.list(id as usize)));
                }
                Op::Phi => {
                    detail = parts.incoming.len() as u32;
                    let incoming = labels.split_off(..inst.labels as usize).unwrap_or_default();
                    parts.incoming.extend(incoming.iter().map(|&block| BlockId(block)));
                }
                Op::Unknown => parts.unknown.push(InstId(id)),
                _ if inst.flags & HAS_PROMISES != 0 => (detail, promises) = (promises, promises + 1),
                _ => {}
            }
            if inst.has_symbols {
                let is_direct =
                    op.is_call() && matches!(parts.calls[detail as usize].callee, Callee::Direct(_));
                let values = parts.operands.list(id as usize);
                for &value in &values[..values.len() - usize::from(is_direct)] {
                    if matches!(value, Value::Function(_) | Value::Global { .. }) {
                        parts.references.push((InstId(id), value));
                    }
                }
            }
            let (flags, block) =
                (InstFlags::from_bits_truncate(inst.flags), BlockId(parts.block_ends.len() as u32));
            parts.insts.push(Inst { op, ty: inst.ty.into(), flags, block, detail });
            if inst.flags & ENDS_BLOCK != 0 {
                parts.block_ends.push(id + 1);
                parts
                    .successors
                    .push(labels.split_off(..inst.labels as usize).unwrap_or_default().iter().copied());
            }
        }
        parts.into()
    }

    fn call(&mut self, raw: &RawInst, inst: InstId, operands: &[Value]) -> CallInfo {
        let callee = match operands[operands.len() - 1] {
            _ if raw.flags & SPECIAL != 0 => Callee::Irregular,
            _ if raw.flags & ASSEMBLY != 0 => Callee::Assembly,
            Value::Function(function) => Callee::Direct(function),
            _ => Callee::Indirect,
        };
        CallInfo { inst, callee, arguments: raw.number as u32, signature: self.signature(raw.attributes) }
    }

    #[inline(always)]
    pub(super) fn value(&self, raw: &RawValue) -> Value {
        match raw.kind {
            ValueKind::Inst => Value::Inst(InstId(raw.number as u32)),
            ValueKind::Argument => Value::Argument(raw.number as u32),
            ValueKind::Int => Value::Int { bits: raw.ty.number as u8, value: raw.number },
            ValueKind::Float => match raw.ty.into() {
                Type::Float(kind) => Value::Float { kind, bits: raw.number as u64 },
                ty => Value::Opaque(ty),
            },
            ValueKind::Function => Value::Function(FunctionId(self.symbols[&raw.handle])),
            ValueKind::Global => Value::Global {
                id: GlobalId(self.symbols[&raw.handle]),
                offset: raw.number,
                space: raw.ty.number,
            },
            ValueKind::Null => Value::Null(raw.ty.number),
            ValueKind::Undef => Value::Undef(raw.ty.into()),
            ValueKind::Poison => Value::Poison(raw.ty.into()),
            ValueKind::Opaque => Value::Opaque(raw.ty.into()),
        }
    }
}

#[inline]
fn op(inst: &RawInst) -> Op {
    use Predicate::*;
    let size = u32::try_from(inst.number).unwrap_or(Access::UNKNOWN_SIZE);
    let align = Align::from_log2(inst.align_log2.into());
    let orderings = [Ordering::Plain, Ordering::Unordered, Ordering::Monotonic, Ordering::Synchronizing];
    let access = || Access {
        size,
        align,
        ordering: orderings[usize::from(inst.ordering)],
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
        LLVMAlloca => Op::Alloca { size, align },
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
