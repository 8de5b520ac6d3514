//! Takes what workers may use off the stack of a generic kernel's main thread, which no other thread can reach.
//!
//! clang globalizes the user's variables, but not a `firstprivate` array, a temporary or a parameter that is passed
//! by value, and flang globalizes nothing. Such a variable goes to shared memory, or else to the heap. The new place
//! lasts as long as the function's call, and no other call has it meanwhile.

use crate::code::{Code, POINTER, int};
use crate::device::{Device, Kernel};
use crate::entries::Entries;
use crate::facts::*;
use crate::place::allocation::{SHARED, can_grow_stack, can_relocate};
use crate::place::budget::Budget;
use crate::runtime::Routine;
use crate::stale::{Gain, weaken};
use optimist_framework::{Attribute, Cx, Registry};
use optimist_ir::*;

/// The alignment that both allocators give.
const HEAP_ALIGN: u64 = 16;
const I64: Type = Type::Int(64);

/// A stack slot or a `byval` parameter.
#[derive(Clone, Copy)]
struct Variable {
    value: Value,
    size: u64,
    align: Align,
}

fn variables(module: &Module, id: FunctionId) -> impl Iterator<Item = Variable> {
    let function = &module[id];
    let parameters = (0..function.parameters.len()).filter_map(|index| {
        let stated = function.signature.parameter(index);
        let value = Value::Argument(index as u32);
        stated.has(Flags::BYVAL).then_some(Variable { value, size: stated.pointee_size, align: stated.align })
    });
    let slots = function.body.block(BlockId::ENTRY).filter_map(|inst| match function.body[inst].op {
        Op::Alloca { size, align } if size != Access::UNKNOWN_SIZE => {
            Some(Variable { value: Value::Inst(inst), size: size.into(), align })
        }
        _ => None,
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
        let is_fork = |inst| {
            inst == init || body.operands(inst).contains(&Value::Inst(init)) || body[inst].op == Op::Branch
        };
        let early = body
            .block(BlockId::ENTRY)
            .filter(|&inst| !is_fork(inst) && !matches!(body[inst].op, Op::Alloca { .. }));
        let early: Vec<_> = early.map(|inst| self.function.at(inst)).collect();
        early.iter().for_each(|&site| _ = self.code.build(Build::Move(site, self.start)));
        self.start = early.first().map_or(self.start, |&site| site.into());
    }

    fn in_shared_memory(&mut self, Variable { value, size, align }: Variable) -> Operand {
        let named_after = value.inst().map(|inst| self.function.at(inst));
        let global = self.code.step(Step::Global {
            name: "_shared".to_owned(),
            named_after,
            size,
            align,
            space: SHARED,
        });
        self.code.step(Step::CastPointer(global, POINTER))
    }

    fn on_heap(&mut self, variable: Variable, (get, give_back): (&'static str, &'static str)) -> Operand {
        let (module, function) = (self.code.module, self.function);
        let spare = variable.align.bytes().saturating_sub(HEAP_ALIGN);
        let size = (I64, int(64, (variable.size + spare) as i64));
        let memory = self.code.call(self.start, get, POINTER, &[size]);
        let ends: Vec<_> = match Device::of(module).kernel(function) {
            Some(_) => {
                let ends = module
                    .calls(function)
                    .filter(|it| Device::of(module).routine(it) == Some(Routine::Deinit));
                ends.map(|call| call.site).collect()
            }
            None => module[function].body.returns().map(|inst| function.at(inst)).collect(),
        };
        let arguments = [(POINTER, memory), size];
        for end in ends {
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
        let address = self.code.insert(self.start, New::Cast(CastOp::PtrToInt, memory, I64));
        let negated = self.code.insert(self.start, New::Binary(BinaryOp::Sub, int(64, 0), address));
        let mask = int(64, variable.align.bytes() as i64 - 1);
        let padding = self.code.insert(self.start, New::Binary(BinaryOp::And, negated, mask));
        self.code.insert(self.start, New::Offset(memory, padding))
    }

    fn relocate(&mut self, variable: Variable, place: Operand) {
        self.code.build(Build::Relocate(self.function, variable.value, place));
        if let Value::Argument(_) = variable.value {
            let parameter = Operand::Existing(self.function, variable.value);
            let source = self.code.insert(self.start, New::Cast(CastOp::AddressSpace, parameter, POINTER));
            let (size, is_volatile) = ((I64, int(64, variable.size as i64)), (Type::Int(1), int(1, 0)));
            let arguments = [(POINTER, place), (POINTER, source), size, is_volatile];
            self.code.call(self.start, "llvm.memcpy.p0.p0.i64", Type::Void, &arguments);
        }
    }
}

/// The first instruction that only the function's own caller runs, if variables can be made there.
fn start(module: &Module, function: FunctionId) -> Option<InstId> {
    let body = &module[function].body;
    let Some(kernel) = Device::of(module).kernel(function) else {
        return body.block(BlockId::ENTRY).find(|&inst| !matches!(body[inst].op, Op::Alloca { .. }));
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
                    _ if is_unique && budget.take(function, variable.size, variable.align) => {
                        (mover.in_shared_memory(variable), "shared memory")
                    }
                    Some(allocator) => (mover.on_heap(variable, allocator), "the heap"),
                    None => continue,
                };
                mover.relocate(variable, place);
                let bytes = crate::count(variable.size, "byte");
                let message = format!(
                    "Moved {bytes} from the main thread's stack to {name}, where workers can reach them."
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
