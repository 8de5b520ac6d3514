//! The functions that mean more to a walk than their bodies or attributes say.

use super::frame::Frame;
use super::known::Known;
use crate::facts::{says_aligned, states_aligned};
use optimist_ir::*;

/// What a call of a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What its body says.
    Defined,
    /// It waits for all threads of the block, and does nothing else. [`Launch::barrier`] says where they are.
    Barrier,
    /// It returns the thread's number in its team.
    Thread,
    /// It starts a kernel, and the runtime is not linked in yet.
    Start,
    /// It touches nothing that the program can see.
    Inert,
    /// What its attributes allow, short of calling back into the module.
    Leaf,
    /// Anything.
    Foreign,
}

/// The runtime's aligned barrier. On amdgcn it has fences unless its argument is `relaxed`, which is 0
/// (`syncThreads` in Synchronization.cpp).
pub const THREADS_ALIGNED: &str = "_ZN4ompx11synchronize14threadsAligned";
/// It calls that with fences.
pub const SIMPLE_SPMD: &str = "__kmpc_barrier_simple_spmd";
const NVPTX_BARRIER: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";
const AMDGCN_BARRIER: &str = "llvm.amdgcn.s.barrier";

/// Whether a function says that it is an aligned barrier, and has nothing in its body that would go with it.
/// On amdgcn nothing tells what such a function orders.
fn is_assumed_barrier(module: &Module, id: FunctionId) -> bool {
    states_aligned(module[id].signature.function())
        && module.header().arch() == Arch::Nvptx
        && module[id].body.insts().all(|(_, inst)| inst.op.access().is_none() && inst.op != Op::Fence)
        && module.calls(id).all(|call| call.function.is_some_and(|callee| callee.name == NVPTX_BARRIER))
}

/// The role of a function.
pub fn role(module: &Module, id: FunctionId) -> Role {
    let function = &module[id];
    let is_void = function.result == Type::Void;
    match function.name.as_str() {
        NVPTX_BARRIER | AMDGCN_BARRIER | SIMPLE_SPMD if is_void => Role::Barrier,
        name if is_void && (name.starts_with(THREADS_ALIGNED) || is_assumed_barrier(module, id)) => {
            Role::Barrier
        }
        "llvm.nvvm.read.ptx.sreg.tid.x" | "llvm.amdgcn.workitem.id.x" => Role::Thread,
        _ if function.is_defined() && function.linkage != Linkage::Replaceable => Role::Defined,
        "__kmpc_get_hardware_thread_id_in_block" if function.result == Type::Int(32) => Role::Thread,
        "__kmpc_target_init" => Role::Start,
        "__kmpc_target_deinit" | "__kmpc_global_thread_num" => Role::Inert,
        name if !crate::runtime::is_reserved(name)
            && !function.is_defined()
            && crate::runtime::row(function).is_some() =>
        {
            Role::Leaf
        }
        _ => match function.intrinsic {
            Some(Intrinsic::Lifetime | Intrinsic::Assume | Intrinsic::Marker) => Role::Inert,
            Some(_) => Role::Leaf,
            None if function.is_library || function.has(Flags::NOCALLBACK) => Role::Leaf,
            None => Role::Foreign,
        },
    }
}

/// A barrier that all threads of the block reach together.
#[derive(Clone, Copy)]
pub struct Barrier {
    /// Whether it also orders memory, for the writer before it and for the reader after it.
    pub is_fenced: bool,
    /// The fences before and after it that make it so, where those are instructions of their own.
    pub fences: Option<[InstId; 2]>,
}

/// The nearest of some instructions that does more than compute.
fn nearest_effect(body: &Body, mut insts: impl Iterator<Item = u32>) -> Option<InstId> {
    let has_effect = |op: Op| op.is_call() || op.access().is_some() || matches!(op, Op::Fence | Op::Unknown);
    insts.find(|&inst| has_effect(body[InstId(inst)].op)).map(InstId)
}

/// The nearest such instructions before and after one, within its block.
fn neighbours(body: &Body, inst: InstId) -> [Option<InstId>; 2] {
    let span = body.span(body[inst].block);
    [nearest_effect(body, (span.start..inst.0).rev()), nearest_effect(body, inst.0 + 1..span.end)]
}

/// The fences of an `s_barrier`, if it has both. One with a wider scope serves others than the block too.
fn fences(body: &Body, barrier: InstId) -> Option<[InstId; 2]> {
    let is_fence = |&inst: &InstId, order| body[inst].flags.contains(InstFlags::BLOCK_SCOPE | order);
    let [before, after] = neighbours(body, barrier);
    Some([
        before.filter(|it| is_fence(it, InstFlags::RELEASES))?,
        after.filter(|it| is_fence(it, InstFlags::ACQUIRES))?,
    ])
}

/// How one kernel is launched, which decides what some calls do.
#[derive(Clone, Copy)]
pub struct Launch<'m> {
    module: &'m Module,
    roles: &'m [Role],
    /// Whether the runtime starts it. The team is then one row of threads, which is not true of bare or CUDA kernels.
    is_openmp: bool,
    /// Whether it runs in SPMD mode. No thread then leaves while others still meet at aligned barriers.
    is_spmd: bool,
}

impl<'m> Launch<'m> {
    pub fn of(module: &'m Module, kernel: FunctionId) -> Self {
        let environment = module.global_named(&format!("{}_kernel_environment", module[kernel].name));
        let mode = environment.and_then(|global| {
            module[global].initial_value(crate::device::field::MODE, Type::Int(8))?.signed()
        });
        let (roles, mode) = (&module.summary::<super::survey::Survey>().roles, mode.unwrap_or(0));
        Launch { module, roles, is_openmp: mode != 0, is_spmd: mode & 2 != 0 }
    }

    /// The role of a function in this kernel.
    pub fn role(&self, function: FunctionId) -> Role {
        match self.roles[function.index()] {
            Role::Thread if !self.is_openmp => Role::Inert,
            role => role,
        }
    }

    /// The aligned barrier that an instruction is.
    ///
    /// A barrier counts warps wherever they are, so two calls in divergent code may be one meeting. Only the
    /// runtime's own barriers are known to be aligned, and those that say so, as ours do. A user's builtin does not.
    pub fn barrier(&self, frame: &Frame<'_>, inst: InstId) -> Option<Barrier> {
        let call = self
            .module
            .call(frame.function.at(inst))
            .filter(|_| self.is_spmd && frame.body[inst].op == Op::Call)?;
        let name = call
            .function
            .filter(|_| call.callee().is_some_and(|it| self.role(it) == Role::Barrier))?
            .name
            .as_str();
        if !says_aligned(&call) && name != SIMPLE_SPMD {
            return None;
        }
        let fences = (name == AMDGCN_BARRIER).then(|| fences(frame.body, inst)).flatten();
        let is_fenced = match call.arguments() {
            _ if name == AMDGCN_BARRIER => fences.is_some(),
            &[ordering] if self.module.header().arch() == Arch::Amdgcn => {
                let Known::Constant(ordering) = frame.get(ordering) else { return None };
                ordering.signed()? != 0
            }
            _ => true,
        };
        Some(Barrier { is_fenced, fences })
    }

    /// Whether a fence is part of an aligned barrier next to it.
    pub fn is_part_of_barrier(&self, frame: &Frame<'_>, fence: InstId) -> bool {
        let mut barriers =
            neighbours(frame.body, fence).into_iter().filter_map(|inst| self.barrier(frame, inst?));
        barriers.any(|barrier| barrier.fences.is_some_and(|fences| fences.contains(&fence)))
    }
}
