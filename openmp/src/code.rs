//! Writes the steps for the small pieces of code that the rewrites make, on either target.
//!
//! It prefers the target's intrinsics to the runtime's functions, which a link may already have dropped.

use crate::device::Device;
use crate::facts::ALIGNED_BARRIER;
use optimist_ir::*;

pub(crate) const I32: Type = Type::Int(32);
pub(crate) const POINTER: Type = Type::Pointer(0);

/// Something that is the same throughout a block, and three ways to get it.
pub(crate) struct Dimension {
    routine: &'static str,
    nvptx: &'static str,
    amdgcn: Source,
}

enum Source {
    Intrinsic(&'static str),
    /// At this offset among the hidden kernel arguments of code object version 5 and later, with this type. See
    /// "Code Object V5 Metadata" in LLVM's AMDGPU guide.
    HiddenArgument(i64, Type),
}

pub(crate) const BLOCK_SIZE: Dimension = Dimension {
    routine: "__kmpc_get_hardware_num_threads_in_block",
    nvptx: "llvm.nvvm.read.ptx.sreg.ntid.x",
    amdgcn: Source::HiddenArgument(12, Type::Int(16)),
};
pub(crate) const TEAM_COUNT: Dimension = Dimension {
    routine: "omp_get_num_teams",
    nvptx: "llvm.nvvm.read.ptx.sreg.nctaid.x",
    amdgcn: Source::HiddenArgument(0, I32),
};
pub(crate) const TEAM_NUMBER: Dimension = Dimension {
    routine: "omp_get_team_num",
    nvptx: "llvm.nvvm.read.ptx.sreg.ctaid.x",
    amdgcn: Source::Intrinsic("llvm.amdgcn.workgroup.id.x"),
};

impl Dimension {
    /// Whether [`Code::dimension`] can get it in a module. Runtimes with kernel environments need version 5.
    pub fn is_known(&self, module: &Module) -> bool {
        let device = Device::of(module);
        let has_hidden_arguments = || match module.header().flag("amdhsa_code_object_version") {
            Some(version) => version >= 500,
            None => device.kernels().first().is_some_and(|kernel| kernel.environment.is_some()),
        };
        module.header().arch() == Arch::Nvptx || device.offers(module, self.routine) || has_hidden_arguments()
    }
}

/// A rewrite under construction.
pub(crate) struct Code<'m> {
    pub rewrite: Rewrite,
    pub module: &'m Module,
    pub is_amdgcn: bool,
    /// The record of a [counted team](crate::counted), once a step has made it.
    pub counted_team: Option<Operand>,
}

/// An integer constant.
pub(crate) fn int(bits: u8, value: i64) -> Operand {
    Operand::Existing(FunctionId(0), Value::int(bits, value))
}

/// The null pointer.
pub(crate) const NULL: Operand = Operand::Existing(FunctionId(0), Value::Null(0));

impl<'m> Code<'m> {
    pub fn new(module: &'m Module) -> Self {
        let is_amdgcn = module.header().arch() == Arch::Amdgcn;
        Code { rewrite: Rewrite::default(), module, is_amdgcn, counted_team: None }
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

    /// One of the launch's dimensions, which must be [known](Dimension::is_known).
    pub fn dimension(&mut self, at: Operand, dimension: &Dimension) -> Operand {
        let name = match dimension.amdgcn {
            _ if !self.is_amdgcn => dimension.nvptx,
            Source::Intrinsic(name) => name,
            _ if Device::of(self.module).offers(self.module, dimension.routine) => dimension.routine,
            Source::HiddenArgument(offset, ty) => {
                let arguments = self.call(at, "llvm.amdgcn.implicitarg.ptr", Type::Pointer(4), &[]);
                let address = self.insert(at, New::Offset(arguments, int(64, offset)));
                let value = self.insert(at, New::Load(ty, address));
                return self.insert(at, New::Cast(CastOp::ZExt, value, I32));
            }
        };
        self.call(at, name, I32, &[])
    }

    /// The number of threads in the block.
    pub fn block_size(&mut self, at: Operand) -> Operand {
        self.dimension(at, &BLOCK_SIZE)
    }

    /// The number of threads in a warp.
    pub fn warp_size(&mut self, at: Operand) -> Operand {
        if self.is_amdgcn { self.call(at, "llvm.amdgcn.wavefrontsize", I32, &[]) } else { int(32, 32) }
    }

    /// The `syncscope` of the threads of a block.
    pub fn block_scope(&self) -> &'static str {
        if self.is_amdgcn { "workgroup" } else { "block" }
    }

    /// A fence among all threads of the device, which is what `__kmpc_flush` makes (Synchronization.cpp).
    pub fn flush(&mut self, at: Operand) {
        self.insert(at, New::Fence(if self.is_amdgcn { "agent" } else { "device" }));
    }

    /// A barrier for the whole block that also orders memory, as the runtime's `threadsAligned` does. NVIDIA's
    /// does that by itself (PTX ISA, "bar"), and AMD's needs a fence on each side (AMDGPU guide, "Memory Model").
    /// Returns the call.
    pub fn block_barrier(&mut self, at: Operand) -> Operand {
        if !self.is_amdgcn {
            return self.call(at, "llvm.nvvm.barrier.cta.sync.aligned.all", Type::Void, &[(I32, int(32, 0))]);
        }
        self.insert(at, New::Fence(self.block_scope()));
        let call = self.call(at, "llvm.amdgcn.s.barrier", Type::Void, &[]);
        self.insert(at, New::Fence(self.block_scope()));
        call
    }

    /// The same, where all threads are sure to meet at this very call. Only such a barrier may later be removed.
    pub fn barrier(&mut self, at: Operand) {
        let call = self.block_barrier(at);
        self.build(Build::Mark(call, "llvm.assume", ALIGNED_BARRIER));
    }

    /// Splits the code before `at`. Returns the block up to there, which has no terminator yet, and the rest.
    pub fn split(&mut self, at: Operand) -> (Operand, Operand) {
        (self.build(Build::Split(at)), self.build(Build::BlockOf(at)))
    }

    /// Empty blocks in a function.
    pub fn blocks<const N: usize>(&mut self, function: impl Into<Operand> + Copy) -> [Operand; N] {
        [(); N].map(|()| self.build(Build::Block(function.into())))
    }

    /// Calls a region's body as the runtime would, with pointers to the thread's number and to a zero, and the
    /// words of an array of captures (`invokeMicrotask` in Parallelism.cpp).
    pub fn call_body(&mut self, at: Operand, body: FunctionId, numbers: [Operand; 2], captures: Operand) {
        let mut arguments = numbers.to_vec();
        for (&ty, index) in self.module[body].parameters[2..].iter().zip(0..) {
            let address = self.insert(at, New::Offset(captures, int(64, 8 * index)));
            let capture = self.insert(at, New::Load(POINTER, address));
            arguments.push(self.insert(at, New::Cast(CastOp::PtrToInt, capture, ty)));
        }
        self.insert(at, New::Call(body.into(), arguments));
    }

    /// Makes all but the block's first `threads` threads skip from before `first` to before `resume`.
    pub fn guard(&mut self, first: Operand, resume: Operand, threads: u32) {
        let id = self.thread_id(first);
        let test = match threads {
            1 => New::Compare(Predicate::Eq, id, int(32, 0)),
            _ => New::Compare(Predicate::Ult, id, int(32, threads.into())),
        };
        let test = self.insert(first, test);
        let (end, after) = self.split(resume);
        self.insert(end, New::Jump(after));
        let (start, inside) = self.split(first);
        self.insert(start, New::Branch(test, inside, after));
    }

    /// Deletes a call, and gives its users a value instead.
    pub fn replace(&mut self, site: Site, value: Operand) {
        self.step(Step::ReplaceUses(site.function, Value::Inst(site.inst), value));
        self.step(Step::Erase(site));
    }
}
