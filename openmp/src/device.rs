//! What a device module is made of: its runtime interface and its kernels.

use crate::code::{Code, int};
use crate::runtime::{self, Routine, Row};
use optimist_ir::*;
use rustc_hash::FxHashMap;

/// The offsets of the fields of a kernel environment (`ConfigurationEnvironmentTy` in libomptarget's Environment.h).
pub mod field {
    /// Whether workers use the runtime's own state machine.
    pub const STATE_MACHINE: u64 = 0;
    /// Whether regions may nest.
    pub const MAY_NEST: u64 = 1;
    /// The execution mode.
    pub const MODE: u64 = 2;
    /// The fewest threads. The most follow.
    pub const THREADS: u64 = 4;
    /// The fewest teams. The most follow.
    pub const TEAMS: u64 = 12;
}

/// How a kernel's threads start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// One main thread runs the sequential code, and the workers wait for regions.
    Generic,
    /// All threads run all code.
    Spmd,
}

/// Where a kernel's threads go after `__kmpc_target_init`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork {
    /// The block in which user code starts. Only the entry block and user code lead to it.
    pub user: BlockId,
    /// The block that workers go to. It only returns.
    pub workers: BlockId,
}

/// An OpenMP kernel.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The function that calls `__kmpc_target_init`.
    pub function: FunctionId,
    /// That call.
    pub init: Site,
    /// With debug info, clang makes the kernel proper a stub. This is its call of [`Kernel::function`].
    pub stub: Option<Site>,
    /// Its mode.
    pub mode: Mode,
    /// Its kernel environment. In the argument form of LLVM 14 to 16 there is none.
    pub environment: Option<GlobalId>,
    /// Whether its workers use the runtime's own state machine.
    pub has_state_machine: bool,
    /// How it goes on after that call, if it does as clang makes it and its configuration is its own.
    pub fork: Option<Fork>,
}

impl Kernel {
    /// A field of its environment.
    pub fn field(&self, module: &Module, offset: u64, bits: u8) -> Option<i64> {
        module[self.environment?].initial_value(offset, Type::Int(bits))?.signed()
    }

    /// The most threads that a block can have. The host caps each launch by this field, and may launch any
    /// smaller number, down to one: by `OMP_TEAMS_THREAD_LIMIT`, by the registers that the kernel needs, or for
    /// a short loop (`GenericKernelTy::getNumThreads` and `getNumBlocks` in libomptarget).
    pub fn most_threads(&self, module: &Module) -> Option<u32> {
        self.field(module, field::THREADS + 4, 32).filter(|&most| most > 0).map(|most| most as u32)
    }

    /// The global in which LLVM 14 to 16 tell the host its mode.
    pub fn mode_global(&self, module: &Module) -> Option<GlobalId> {
        let global = module.global_named(&format!("{}_exec_mode", self.name(module)))?;
        module[global].initial_value(0, Type::Int(8)).map(|_| global)
    }

    /// Adds the step that keeps its workers out of the runtime's state machine.
    pub(crate) fn drop_state_machine(&self, code: &mut Code) {
        code.step(match self.environment {
            Some(environment) => Step::Build(Build::SetInitializer(environment, field::STATE_MACHINE, 0)),
            None => Step::SetOperand(self.init, 2, int(1, 0)),
        });
    }

    /// The name that the host launches it by.
    pub fn name<'m>(&self, module: &'m Module) -> &'m str {
        &module[self.stub.map_or(self.function, |stub| stub.function)].name
    }

    /// Whether a block runs only after `__kmpc_target_init` has sent its thread to the user's code.
    pub fn is_user_code(&self, module: &Module, block: BlockId) -> bool {
        self.fork.is_some_and(|fork| module[self.function].body.dominators().dominates(fork.user, block))
    }
}

/// The runtime functions and the kernels of a module.
#[derive(Debug, Default)]
pub struct Device {
    rows: Vec<Option<Row>>,
    /// In the order of their functions.
    kernels: Vec<Kernel>,
    /// A function that shows the runtime interface to be one that we do not know.
    pub foreign: Option<FunctionId>,
    /// Whether the module uses the runtime, through an interface that we know.
    pub is_known: bool,
    /// Whether the runtime has been linked in.
    pub is_linked: bool,
    /// Whether it is this module's own, so that other modules reach it only through this one's functions. It is
    /// after a device link, and in each of NVIDIA's files without `-foffload-lto`.
    pub is_closed: bool,
}

impl Device {
    /// The summary of a module.
    pub fn of(module: &Module) -> &Device {
        module.summary()
    }

    /// The table's row for a function.
    pub fn row(&self, function: FunctionId) -> Option<&Row> {
        self.rows.get(function.index())?.as_ref()
    }

    /// The function of the runtime that a call calls.
    pub fn routine(&self, call: &Call<'_>) -> Option<Routine> {
        Some(self.row(call.callee()?)?.routine)
    }

    /// The kernels.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel whose call of `__kmpc_target_init` is in `function`.
    pub fn kernel(&self, function: FunctionId) -> Option<&Kernel> {
        let index = self.kernels.binary_search_by_key(&function, |kernel| kernel.function).ok()?;
        Some(&self.kernels[index])
    }

    /// Whether a function has a body that is no part of the runtime, and that we may change.
    pub fn is_user(&self, module: &Module, function: FunctionId) -> bool {
        self.is_known
            && module[function].is_editable()
            && self.row(function).is_none()
            && !runtime::is_reserved(&module[function].name)
    }

    /// Whether new code may call a function of the runtime. The link drops those that nothing called, and without
    /// `-foffload-lto` clang links only those that the file calls.
    pub fn offers(&self, module: &Module, name: &str) -> bool {
        let is_usable = |found| self.row(found).is_some() && (!self.is_linked || module[found].is_defined());
        module.function_named(name).map_or(!self.is_linked, is_usable)
    }
}

/// Whether the host can launch a function. CUDA-style kernels count too.
pub fn is_launched(function: &Function) -> bool {
    function.convention == Convention::Kernel || function.signature.function().string("kernel").is_some()
}

impl Summary for Device {
    fn scan(module: &Module) -> Self {
        let is_openmp = module.header().flag("openmp-device").is_some()
            || module.functions().any(|id| module[id].name.starts_with("__kmpc_"));
        if module.header().arch() == Arch::Other || !is_openmp {
            return Device::default();
        }
        let rows: Vec<_> = module.functions().map(|id| runtime::row(&module[id])).collect();
        let is_called = |id| !module.call_graph().callers(id).is_empty();
        let foreign = module
            .functions()
            .find(|&id| rows[id.index()].is_none() && is_called(id) && runtime::is_foreign(&module[id]));
        if foreign.is_some() {
            return Device { foreign, ..Device::default() };
        }
        let init =
            module.functions().find(|id| rows[id.index()].is_some_and(|row| row.routine == Routine::Init));
        let is_linked = module.definitions().any(|id| module[id].name.starts_with("__kmpc_"));
        let kernels = init.map_or_else(Vec::new, |init| kernels(module, init));
        let is_local = |linkage| linkage == Linkage::Local;
        let is_closed = is_linked
            && module
                .definitions()
                .all(|id| is_local(module[id].linkage) || !runtime::is_reserved(&module[id].name))
            && module
                .globals()
                .all(|id| is_local(module[id].linkage) || !runtime::is_state(&module[id].name));
        Device { rows, kernels, foreign, is_known: true, is_linked, is_closed }
    }
}

fn kernels(module: &Module, init: FunctionId) -> Vec<Kernel> {
    let by_function = module.call_graph().callers(init).chunk_by(|a, b| a.site.function == b.site.function);
    let mut kernels: Vec<_> = by_function
        .filter(|calls| calls.len() == 1)
        .filter_map(|calls| kernel(module, calls[0].site))
        .collect();
    let mut users: FxHashMap<GlobalId, u32> = FxHashMap::default();
    kernels.iter().filter_map(|kernel| kernel.environment).for_each(|id| *users.entry(id).or_default() += 1);
    for kernel in &mut kernels {
        kernel.fork = kernel.fork.filter(|_| kernel.environment.is_none_or(|id| users[&id] == 1));
    }
    kernels
}

fn kernel(module: &Module, init: Site) -> Option<Kernel> {
    let function = init.function;
    let stub = match module.call_graph().all_callers(function) {
        _ if is_launched(&module[function]) && module.call_graph().callers(function).is_empty() => None,
        Some([only]) if is_launched(&module[only.site.function]) => Some(only.site),
        _ => return None,
    };
    let (environment, mode, state_machine) = match *module.call(init)?.arguments() {
        [Value::Global { id, offset: 0, .. }, _] => {
            let read = |offset| module[id].initial_value(offset, Type::Int(8));
            read(field::MAY_NEST)?;
            (Some(id), read(field::MODE)?, read(field::STATE_MACHINE)?)
        }
        [_, mode, state_machine, ..] => (None, mode, state_machine),
        _ => return None,
    };
    let mode = match mode.signed()? {
        1 => Mode::Generic,
        bits if bits & 2 != 0 => Mode::Spmd,
        _ => return None,
    };
    let has_state_machine = state_machine.signed()? != 0;
    Some(Kernel { function, init, stub, mode, environment, has_state_machine, fork: fork(module, init) })
}

fn fork(module: &Module, init: Site) -> Option<Fork> {
    let body = &module[init.function].body;
    let last = body.terminator(BlockId::ENTRY);
    let &[test] = body.users(Value::Inst(init.inst)) else { return None };
    let is_fork = module[init.function].is_editable()
        && body[init.inst].block == BlockId::ENTRY
        && body[last].op == Op::Branch
        && body.users(Value::Inst(test)) == [last]
        && body.operands(test).contains(&Value::int(32, -1))
        && (init.inst.0 + 1..last.0)
            .map(|inst| body[InstId(inst)].op)
            .all(|op| !op.is_call() && op.access().is_none());
    let (user, workers) = match (body[test].op, &body.successors(BlockId::ENTRY).collect::<Vec<_>>()[..]) {
        (Op::Compare(Predicate::Eq), &[user, workers]) | (Op::Compare(Predicate::Ne), &[workers, user]) => {
            (user, workers)
        }
        _ => return None,
    };
    let is_plain = only_returns(module, init.function, workers) && user != workers;
    let enters_once =
        body.predecessors(user).all(|from| from == BlockId::ENTRY || body.dominators().dominates(user, from));
    (is_fork && is_plain && enters_once).then_some(Fork { user, workers })
}

/// Whether a block does nothing but return, perhaps by way of a few like it.
fn only_returns(module: &Module, function: FunctionId, first: BlockId) -> bool {
    let body = &module[function].body;
    let is_idle = |inst| match module.call(function.at(inst)) {
        Some(call) => call.intrinsic() == Some(Intrinsic::Lifetime),
        None => matches!(body[inst].op, Op::Return | Op::Branch) && body.operands(inst).is_empty(),
    };
    let blocks = std::iter::successors(Some(first), |&block| body.successors(block).next());
    let mut idle = blocks.take(4).take_while(|&block| body.block(block).all(is_idle));
    idle.any(|block| body[body.terminator(block)].op == Op::Return)
}
