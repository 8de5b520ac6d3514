//! Writes the steps for the small pieces of code that the rewrites make, on either target.
//!
//! It prefers the target's intrinsics to the runtime's functions, which a link may already have dropped.

use crate::device::Device;
use optimist_ir::*;

pub(crate) const I32: Type = Type::Int(32);
pub(crate) const POINTER: Type = Type::Pointer(0);
const AMDGCN_BLOCK_SIZE: &str = "__kmpc_get_hardware_num_threads_in_block";

/// A rewrite under construction.
pub(crate) struct Code {
    pub rewrite: Rewrite,
    is_amdgcn: bool,
}

/// An integer constant.
pub(crate) fn int(bits: u8, value: i64) -> Operand {
    Operand::Existing(FunctionId(0), Value::int(bits, value))
}

/// The null pointer.
pub(crate) const NULL: Operand = Operand::Existing(FunctionId(0), Value::Null(0));

/// Whether [`Code::block_size`] can be used in a module.
pub(crate) fn knows_block_size(module: &Module) -> bool {
    module.header().arch() == Arch::Nvptx || Device::of(module).offers(module, AMDGCN_BLOCK_SIZE)
}

impl Code {
    pub fn new(module: &Module) -> Code {
        Code { rewrite: Rewrite::default(), is_amdgcn: module.header().arch() == Arch::Amdgcn }
    }

    pub fn step(&mut self, step: Step) -> Operand {
        self.rewrite.push(step)
    }

    pub fn build(&mut self, build: Build) -> Operand {
        self.step(Step::Build(build))
    }

    pub fn insert(&mut self, at: Operand, new: New) -> Operand {
        self.build(Build::Insert(at, new))
    }

    /// One of a call's arguments, as earlier steps have left it.
    pub fn argument(&mut self, call: Site, index: u32) -> Operand {
        self.build(Build::OperandOf(call, index))
    }

    /// Calls a function that the module need not have declared.
    pub fn call(
        &mut self,
        at: Operand,
        name: &'static str,
        result: Type,
        arguments: &[(Type, Operand)],
    ) -> Operand {
        let (parameters, arguments) = arguments.iter().copied().unzip();
        let callee = self.build(Build::Declare { name, result, parameters });
        self.insert(at, New::Call(callee, arguments))
    }

    /// A stack slot of `size` bytes, aligned to that size, as a generic pointer.
    pub fn stack_slot(&mut self, function: FunctionId, size: u64) -> Operand {
        let slot = self.step(Step::Alloca { function, size, align: Align::of(size) });
        self.step(Step::CastPointer(slot, POINTER))
    }

    /// The thread's number in its block.
    pub fn thread_id(&mut self, at: Operand) -> Operand {
        let name = if self.is_amdgcn { "llvm.amdgcn.workitem.id.x" } else { "llvm.nvvm.read.ptx.sreg.tid.x" };
        self.call(at, name, I32, &[])
    }

    /// The number of threads in the block.
    pub fn block_size(&mut self, at: Operand) -> Operand {
        let name = if self.is_amdgcn { AMDGCN_BLOCK_SIZE } else { "llvm.nvvm.read.ptx.sreg.ntid.x" };
        self.call(at, name, I32, &[])
    }

    /// A fence among the threads of the block.
    pub fn fence(&mut self, at: Operand) {
        self.insert(at, New::Fence(if self.is_amdgcn { "workgroup" } else { "block" }));
    }

    /// An aligned barrier that also orders memory, which amdgcn's does not by itself.
    pub fn barrier(&mut self, at: Operand) {
        if self.is_amdgcn {
            self.fence(at);
            self.call(at, "llvm.amdgcn.s.barrier", Type::Void, &[]);
            self.fence(at);
        } else {
            self.call(at, "llvm.nvvm.barrier.cta.sync.aligned.all", Type::Void, &[(I32, int(32, 0))]);
        }
    }

    /// Makes all but the block's first `threads` threads skip from before `first` to before `resume`.
    pub fn guard(&mut self, first: Operand, resume: Operand, threads: u32) {
        let id = self.thread_id(first);
        let test = match threads {
            1 => New::Compare(Predicate::Eq, id, int(32, 0)),
            _ => New::Compare(Predicate::Ult, id, int(32, threads.into())),
        };
        let test = self.insert(first, test);
        let (end, after) = (self.build(Build::Split(resume)), self.build(Build::BlockOf(resume)));
        self.insert(end, New::Jump(after));
        let (start, inside) = (self.build(Build::Split(first)), self.build(Build::BlockOf(first)));
        self.insert(start, New::Branch(test, inside, after));
    }

    /// Deletes a call, and gives its users a value instead.
    pub fn replace(&mut self, site: Site, value: Operand) {
        self.step(Step::ReplaceUses(site.function, Value::Inst(site.inst), value));
        self.step(Step::Erase(site));
    }
}
