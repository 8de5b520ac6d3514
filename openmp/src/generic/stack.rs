//! Takes what workers may use off the stack of a generic kernel's main thread, which no other thread can reach.
//!
//! clang globalizes the user's variables, but not a `firstprivate` array, a temporary or a parameter that is passed
//! by value, and flang globalizes nothing. Such a variable goes to shared memory, or else to the heap. The new place
//! lasts as long as the function's call, and no other call has it meanwhile.

use crate::code::{Code, POINTER, int};
use crate::device::{Device, Kernel, Mode};
use crate::entries::Entries;
use crate::facts::*;
use crate::place::allocation::{
    HEAP_ALIGN, can_grow_stack, can_relocate, relocation_obstacles, shared_global,
};
use crate::place::budget::Budget;
use crate::runtime::Routine;
use crate::stale::{Gain, weaken};
use optimist_framework::{Attribute, Cx, Registry};
use optimist_ir::*;
use std::collections::BTreeSet;

const I64: Type = Type::Int(64);

/// A stack slot or a `byval` parameter.
#[derive(Clone, Copy)]
struct Variable {
    value: Value,
    /// Its bytes, if they are constant and a call has just one of it.
    size: Option<u64>,
    align: Align,
}

fn variables(module: &Module, id: FunctionId) -> impl Iterator<Item = Variable> {
    let function = &module[id];
    let parameters = (0..function.parameters.len()).filter_map(|index| {
        let (stated, value) = (function.signature.parameter(index), Value::Argument(index as u32));
        stated.has(Flags::BYVAL).then_some(Variable {
            value,
            size: Some(stated.pointee_size),
            align: stated.align,
        })
    });
    let slots = function.body.insts().filter_map(|(id, inst)| {
        let Op::Alloca { size, align } = inst.op else { return None };
        let is_fixed = size != Access::UNKNOWN_SIZE && inst.block == BlockId::ENTRY;
        Some(Variable { value: Value::Inst(id), size: is_fixed.then_some(size.into()), align })
    });
    parameters.chain(slots)
}

/// The variables of a function that the workers of a generic kernel may use.
struct UsedByWorkers;

impl Attribute for UsedByWorkers {
    type Program = Module;
    type Key = FunctionId;
    type State = optimist_framework::lattice::Flat<Vec<Value>>;
    const NAME: &'static str = "used-by-workers";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<ReachedBy>();
        Behaviour::read_by(reads);
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let has_workers = cx.get::<ReachedBy>(function).1.contains(Roles::GENERIC_SEQUENTIAL)
            && cx.get::<Behaviour>(function).intersects(Effects::STARTS_REGION | Effects::HIDES_REGIONS);
        let values = variables(cx.program(), function).filter(|_| has_workers).map(|variable| variable.value);
        Self::State::Only(
            values.filter(|&value| uses_of(cx, function, value).contains(Uses::CAPTURED)).collect(),
        )
    }
}

/// The pair of functions that gets and returns memory which all threads can reach.
fn allocator(module: &Module) -> Option<(&'static str, &'static str)> {
    let device = Device::of(module);
    // NVIDIA's driver supplies `malloc`.
    let has = |name| {
        device.offers(module, name) || module.header().arch() == Arch::Nvptx && name_is_libc(module, name)
    };
    [("__kmpc_alloc_shared", "__kmpc_free_shared"), ("malloc", "free")]
        .into_iter()
        .find(|pair| has(pair.0) && has(pair.1))
}

fn name_is_libc(module: &Module, name: &str) -> bool {
    !name.starts_with("__kmpc_")
        && module.function_named(name).is_none_or(|id| Device::of(module).row(id).is_some())
}

/// The rewrite of one function.
struct Mover<'m> {
    code: Code<'m>,
    function: FunctionId,
    /// The instruction before which its variables are made.
    start: Operand,
}

impl Mover<'_> {
    /// Workers run a kernel's entry block too. All that it does but start the kernel moves to the user's code.
    fn delay_entry(&mut self, kernel: &Kernel) {
        let body = &self.code.module[self.function].body;
        let init = kernel.init.inst;
        let stays = |inst| {
            let is_fork = inst == init
                || body.operands(inst).contains(&Value::Inst(init))
                || body[inst].op == Op::Branch;
            is_fork || matches!(body[inst].op, Op::Alloca { size, .. } if size != Access::UNKNOWN_SIZE)
        };
        let early = body.block(BlockId::ENTRY).filter(|&inst| !stays(inst));
        let early: Vec<_> = early.map(|inst| self.function.at(inst)).collect();
        early.iter().for_each(|&site| _ = self.code.build(Build::Move(site, self.start)));
        self.start = early.first().map_or(self.start, |&site| site.into());
    }

    fn in_shared_memory(&mut self, Variable { value, align, .. }: Variable, size: u64) -> Operand {
        let named_after = value.inst().map(|inst| self.function.at(inst));
        let global = self.code.step(shared_global(named_after, size, align));
        self.code.step(Step::CastPointer(global, POINTER))
    }

    /// Where the life of a variable ends: at the function's end, or for a slot of varying size, where the stack is
    /// cut back to what it was before.
    fn ends(&self, varying: Option<InstId>) -> Vec<Site> {
        let (module, function) = (self.code.module, self.function);
        let (device, body) = (Device::of(module), &module[function].body);
        let follows = |site: &Site| varying.is_none_or(|slot| body.dominates(slot, site.inst));
        let cuts_back = |call: &Call<'_>| {
            call.function.is_some_and(|callee| callee.name.starts_with("llvm.stackrestore"))
                && call.arguments()[0]
                    .inst()
                    .zip(varying)
                    .is_some_and(|(saved, slot)| body.dominates(saved, slot))
        };
        let cuts: Vec<_> =
            module.calls(function).filter(cuts_back).map(|call| call.site).filter(follows).collect();
        if !cuts.is_empty() {
            // A later one is that of a scope further out.
            let is_first =
                |cut: &&Site| !cuts.iter().any(|other| body.dominates(other.inst, cut.inst) && other != *cut);
            return cuts.iter().filter(is_first).copied().collect();
        }
        let deinits = module.calls(function).filter(|call| device.routine(call) == Some(Routine::Deinit));
        let returns = body.returns().filter(|_| device.kernel(function).is_none());
        deinits.map(|call| call.site).chain(returns.map(|inst| function.at(inst))).filter(follows).collect()
    }

    fn on_heap(&mut self, variable: Variable, (get, give_back): (&'static str, &'static str)) -> Operand {
        let varying = variable.value.inst().filter(|_| variable.size.is_none());
        let (at, size) = match varying.map(|slot| self.function.at(slot)) {
            Some(slot) => (slot.into(), self.code.build(Build::SizeOf(slot))),
            None => (self.start, int(64, variable.size.unwrap_or(0) as i64)),
        };
        let spare = variable.align.bytes().saturating_sub(HEAP_ALIGN);
        let size = (I64, self.code.insert(at, New::Binary(BinaryOp::Add, size, int(64, spare as i64))));
        let memory = self.code.call(at, get, POINTER, &[size]);
        let arguments = [(POINTER, memory), size];
        for end in self.ends(varying) {
            self.code.call(
                end.into(),
                give_back,
                Type::Void,
                &arguments[..if give_back == "free" { 1 } else { 2 }],
            );
        }
        if spare == 0 {
            return memory;
        }
        let address = self.code.insert(at, New::Cast(CastOp::PtrToInt, memory, I64));
        let negated = self.code.insert(at, New::Binary(BinaryOp::Sub, int(64, 0), address));
        let padding = self
            .code
            .insert(at, New::Binary(BinaryOp::And, negated, int(64, variable.align.bytes() as i64 - 1)));
        self.code.insert(at, New::Offset(memory, padding))
    }

    fn relocate(&mut self, variable: Variable, place: Operand) {
        self.code.build(Build::Relocate(self.function, variable.value, place));
        if let (Value::Argument(_), Some(size)) = (variable.value, variable.size) {
            let parameter = Operand::Existing(self.function, variable.value);
            let source = self.code.insert(self.start, New::Cast(CastOp::AddressSpace, parameter, POINTER));
            let (size, is_volatile) = ((I64, int(64, size as i64)), (Type::Int(1), int(1, 0)));
            let arguments = [(POINTER, place), (POINTER, source), size, is_volatile];
            self.code.call(self.start, "llvm.memcpy.p0.p0.i64", Type::Void, &arguments);
        }
    }
}

/// The first instruction that only the function's own caller runs, if variables can be made there.
fn start(module: &Module, function: FunctionId) -> Option<InstId> {
    let body = &module[function].body;
    let Some(kernel) = Device::of(module).kernel(function) else {
        return body.block(BlockId::ENTRY).next();
    };
    let user = kernel.fork?.user;
    let is_plain = body.predecessors(user).len() == 1
        && body.operands(kernel.init.inst).iter().all(|it| it.inst().is_none());
    body.block(user).next().filter(|&inst| is_plain && body[inst].op != Op::Phi)
}

pub(super) struct ShareStack;

fn users(module: &Module) -> impl Iterator<Item = FunctionId> {
    module
        .definitions()
        .filter(|&id| Device::of(module).is_user(module, id) && !Entries::of(module).is_opaque(id))
}

impl Rewriter for ShareStack {
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<UsedByWorkers>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<UsedByWorkers>(users(solver.program()));
        solver.seed::<MainThreadOnly>(users(solver.program()));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let (mut budget, mut changed, mut edits) = (None, Vec::new(), Vec::new());
        for function in users(module).filter(|&id| can_grow_stack(module, id)) {
            let used = solution.get::<UsedByWorkers>(function).only().filter(|used| !used.is_empty());
            let Some((used, start)) = used.zip(start(module, function)) else { continue };
            let mut mover = Mover { code: Code::new(module), function, start: function.at(start).into() };
            let kernel = Device::of(module).kernel(function);
            kernel.inspect(|kernel| mover.delay_entry(kernel));
            let is_unique = kernel.is_some()
                || solution.get::<MainThreadOnly>(function) && !Entries::of(module).is_recursive(function);
            let budget = budget.get_or_insert_with(|| Budget::new(module));
            for variable in variables(module, function).filter(|it| used.contains(&it.value)) {
                let (place, name) = match allocator(module) {
                    _ if !can_relocate(module, function, variable.value) => continue,
                    _ if let Some(size) = variable.size.filter(|_| is_unique)
                        && budget.take(function, size, variable.align) =>
                    {
                        (mover.in_shared_memory(variable, size), "shared memory")
                    }
                    Some(allocator) => (mover.on_heap(variable, allocator), "the heap"),
                    None => continue,
                };
                mover.relocate(variable, place);
                let message = format!(
                    "Moved a variable from the main thread's stack to {name}, where workers can reach it."
                );
                let at = function.at(variable.value.inst().unwrap_or(start));
                plan.remarks.push(Remark::new(RemarkKind::Passed, "OMP-share", at.position(), message));
            }
            changed.push(function);
            edits.push(Edit::Rewrite(mover.code.rewrite));
        }
        weaken(module, changed, Gain::Accesses, plan);
        plan.edits.append(&mut edits);
    }
}

/// On amdgcn clang passes an object by value, or returns one, through a pointer in the stack's own address space.
/// Such a variable can leave the stack, in either mode, only once those callees are inlined.
pub(crate) struct InlineStackCallees;

/// The functions that pass such pointers.
fn passers(module: &Module) -> impl Iterator<Item = FunctionId> {
    let has_workers = Device::of(module).kernels().iter().any(|kernel| kernel.mode == Mode::Generic);
    let passes = |&id: &FunctionId| variables(module, id).any(|it| !can_relocate(module, id, it.value));
    users(module).filter(move |_| has_workers && module.header().stack_space != 0).filter(passes)
}

impl Rewriter for InlineStackCallees {
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<UsedByWorkers>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<UsedByWorkers>(passers(solver.program()));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let (module, mut calls) = (solution.program(), BTreeSet::new());
        let entries = Entries::of(module);
        for function in passers(module) {
            let used = solution.get::<UsedByWorkers>(function).only().unwrap_or_default();
            let obstacles = used.into_iter().flat_map(|value| relocation_obstacles(module, function, value));
            let is_plain = |call: &Call<'_>| {
                call.callee().is_some_and(|it| !entries.is_opaque(it) && !entries.is_recursive(it))
            };
            calls.extend(
                obstacles
                    .filter_map(|inst| module.call(function.at(inst)))
                    .filter(is_plain)
                    .map(|call| call.site),
            );
        }
        plan.edits.extend(calls.into_iter().map(|call| Edit::from(Step::Build(Build::Inline(call)))));
    }
}
