//! The functions that mean more to a walk than their bodies or attributes say.

use optimist_ir::*;

/// What a call of a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What its body says.
    Defined,
    /// It waits until all threads of the team have made this very call, and does nothing else.
    Barrier,
    /// It waits for all threads of the team, which are at this very call if the kernel is in SPMD mode.
    BlockBarrier,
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

fn assumes_barrier(attributes: &Attributes) -> bool {
    attributes
        .string("llvm.assume")
        .is_some_and(|all| all.split(',').any(|one| one == "ompx_aligned_barrier"))
}

/// Whether a body, if there is one, has nothing but fences and intrinsics that touch no argument.
fn only_waits(module: &Module, function: FunctionId) -> bool {
    let is_bare = |call: Call<'_>| {
        call.intrinsic().is_some()
            && !call.arguments().iter().any(|&value| module.type_of(function, value).is_pointer())
    };
    module[function].body.insts().all(|(_, inst)| inst.op.access().is_none())
        && module.calls(function).all(is_bare)
}

/// The role of a function.
pub fn role(module: &Module, id: FunctionId) -> Role {
    let function = &module[id];
    let is_void = function.result == Type::Void;
    match function.name.as_str() {
        _ if is_void && assumes_barrier(function.signature.function()) && only_waits(module, id) => {
            Role::Barrier
        }
        "llvm.nvvm.barrier.cta.sync.aligned.all" | "__kmpc_barrier_simple_spmd" if is_void => Role::Barrier,
        "llvm.amdgcn.s.barrier" => Role::BlockBarrier,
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

/// How one kernel is launched, which decides what some calls do.
#[derive(Clone, Copy)]
pub struct Launch<'m> {
    module: &'m Module,
    roles: &'m [Role],
    /// Whether the runtime starts it. The team is then one row of threads, and none of them leaves while
    /// others still meet at aligned barriers. Neither is true of bare or CUDA kernels.
    pub is_openmp: bool,
    is_spmd: bool,
}

impl<'m> Launch<'m> {
    pub fn of(module: &'m Module, kernel: FunctionId) -> Self {
        let environment = module.global_named(&format!("{}_kernel_environment", module[kernel].name));
        let mode = environment.and_then(|global| {
            module[global].initial_value(crate::device::field::MODE, Type::Int(8))?.signed()
        });
        let roles = &module.summary::<super::survey::Survey>().roles;
        Launch { module, roles, is_openmp: mode.is_some(), is_spmd: mode.is_some_and(|mode| mode & 2 != 0) }
    }

    /// The role of a function in this kernel. It is never [`Role::BlockBarrier`].
    pub fn role(&self, function: FunctionId) -> Role {
        match self.roles[function.index()] {
            Role::BlockBarrier if self.is_spmd => Role::Barrier,
            Role::BlockBarrier => Role::Leaf,
            Role::Thread if !self.is_openmp => Role::Inert,
            role => role,
        }
    }

    /// Whether a fence is part of the aligned barrier next to it. On amdgcn a barrier alone orders no memory.
    pub fn is_part_of_barrier(&self, fence: Site) -> bool {
        let is_barrier = |inst: u32| {
            let callee = self.module.call(fence.function.at(InstId(inst))).and_then(|call| call.callee());
            callee.is_some_and(|callee| self.roles[callee.index()] == Role::BlockBarrier)
        };
        self.is_spmd && (is_barrier(fence.inst.0 + 1) || is_barrier(fence.inst.0.saturating_sub(1)))
    }
}
