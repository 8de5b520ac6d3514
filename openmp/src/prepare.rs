//! Brings into view what the later stages need to see: values, callees and callers.

use crate::device::{Device, is_launched};
use crate::entries::Entries;
use fixedbitset::FixedBitSet;
use optimist_domains::values::Liveness;
use optimist_framework::Registry;
use optimist_ir::*;
use rustc_hash::FxHashMap;

/// An indirect call with more targets than this stays as it is.
const MOST_TARGETS: usize = 4;

/// `roots`, and the functions that they reach through bodies that we may change, in the module's order.
fn reached(module: &Module, roots: impl Iterator<Item = FunctionId>) -> Vec<FunctionId> {
    let (mut pending, mut seen): (Vec<_>, _) =
        (roots.collect(), FixedBitSet::with_capacity(module.functions().len()));
    while let Some(function) = pending.pop() {
        if !Entries::of(module).is_opaque(function) && !seen.put(function.index()) {
            pending.extend(Entries::of(module).from(function).iter().map(|edge| edge.target));
        }
    }
    seen.ones().map(|index| FunctionId(index as u32)).collect()
}

fn reached_by_kernels(module: &Module) -> Vec<FunctionId> {
    reached(module, Device::of(module).kernels().iter().map(|kernel| kernel.function))
}

/// Undoes some habits of front ends: a stack slot for every variable, slots outside the entry block, and with debug
/// info, a stub for a kernel.
pub(crate) struct Unwrap;

fn has_plain_slot(module: &Module, function: FunctionId) -> bool {
    let body = &module[function].body;
    let is_plain = |slot: InstId| {
        let is_whole = |access: Access| {
            access.is_simple() && matches!(body[slot].op, Op::Alloca { size, .. } if size == access.size)
        };
        body.users(Value::Inst(slot)).iter().all(|&user| match body[user].op {
            Op::Load(access) => is_whole(access),
            Op::Store(access) => is_whole(access) && body.operands(user)[0] != Value::Inst(slot),
            Op::Cast(CastOp::AddressSpace) => true,
            _ => module
                .call(function.at(user))
                .is_some_and(|call| call.intrinsic() == Some(Intrinsic::Lifetime)),
        })
    };
    body.block(BlockId::ENTRY).any(|inst| matches!(body[inst].op, Op::Alloca { .. }) && is_plain(inst))
}

/// The slots of constant size that a call makes at most once, but not in the entry block. They may as well be there.
fn late_slots(body: &Body) -> impl Iterator<Item = InstId> {
    let is_late = |(_, inst): &(InstId, &Inst)| {
        matches!(inst.op, Op::Alloca { size, .. } if size != Access::UNKNOWN_SIZE)
            && inst.block != BlockId::ENTRY
            && !body.cfg().on_cycle(inst.block)
    };
    body.insts().filter(is_late).map(|(slot, _)| slot)
}

impl Rewriter for Unwrap {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let device = Device::of(module);
        let mut add = |build| plan.edits.push(Step::Build(build).into());
        for kernel in device.kernels().iter().filter(|kernel| module[kernel.function].is_editable()) {
            if let Some(stub) = kernel.stub.filter(|stub| module[stub.function].is_editable()) {
                add(Build::Inline(stub));
                add(Build::PromoteSlots(stub.function));
            }
        }
        if !device.kernels().is_empty() {
            for function in module.definitions().filter(|&id| device.is_user(module, id)) {
                let first = function.at(InstId(0)).into();
                late_slots(&module[function].body)
                    .for_each(|slot| add(Build::Move(function.at(slot), first)));
                if has_plain_slot(module, function) {
                    add(Build::PromoteSlots(function));
                }
            }
        }
    }
}

/// Turns an indirect call with a few known targets into direct calls.
pub(crate) struct Resolve;

fn indirect_calls(module: &Module) -> impl Iterator<Item = Call<'_>> {
    let calls = reached_by_kernels(module).into_iter().flat_map(|function| module.calls(function));
    calls.filter(|call| {
        call.info.callee == Callee::Indirect && !module[call.site].flags.contains(InstFlags::MUST_TAIL)
    })
}

/// Whether a call is sure to have a function's type.
fn suits(module: &Module, call: &Call<'_>, target: &Function) -> bool {
    let is_exact = |ty: &Type| !matches!(ty, Type::Data | Type::Other | Type::Float(FloatKind::Other));
    let arguments = call.arguments().iter().map(|&argument| module.type_of(call.site.function, argument));
    !target.is_variadic
        && !is_launched(target)
        && target.result == module[call.site].ty
        && arguments.eq(target.parameters.iter().copied())
        && target.parameters.iter().chain([&target.result]).all(is_exact)
        && (0..target.parameters.len()).all(|index| {
            call.parameter_has(index, Flags::COPIED) == target.signature.parameter(index).has(Flags::COPIED)
        })
}

impl Rewriter for Resolve {
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<Liveness>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<Liveness>(indirect_calls(solver.program()).map(|call| call.site.function));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for call in indirect_calls(module) {
            let targets: Vec<_> = solution
                .get::<Liveness>(call.site.function)
                .targets(module, &call)
                .into_iter()
                .flatten()
                .collect();
            if let Some((&last, others)) = targets.split_last()
                && others.len() < MOST_TARGETS
                && targets.iter().all(|&target| suits(module, &call, &module[target]))
            {
                let tests = others.iter().map(|&target| Step::Build(Build::TryCallee(call.site, target)));
                plan.edits.push(Edit::Rewrite(Rewrite {
                    steps: tests.chain([Step::SetCallee(call.site, last)]).collect(),
                }));
            }
        }
    }
}

/// Gives the kernels private copies of the exported functions that they reach, and of what those call. Then all
/// callers of what a kernel runs are known.
pub(crate) struct Privatize;

impl Rewriter for Privatize {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let functions = reached_by_kernels(module);
        let is_exported =
            |&id: &FunctionId| module[id].linkage != Linkage::Local && !is_launched(&module[id]);
        let mut rewrite = Rewrite::default();
        let copies: FxHashMap<_, _> = (reached(module, functions.iter().copied().filter(is_exported))
            .into_iter())
        .map(|function| (function, rewrite.push(Step::Build(Build::Copy(function, ".internalized")))))
        .collect();
        let mut reported = FixedBitSet::with_capacity(module.functions().len());
        for edge in functions.iter().flat_map(|&function| Entries::of(module).from(function)) {
            if let Some(&to) = copies.get(&edge.target) {
                let within = copies.get(&edge.site.function).copied();
                rewrite.push(Step::Build(Build::Redirect {
                    call: edge.site,
                    within,
                    argument: edge.argument,
                    to,
                }));
            } else if module[edge.target].linkage == Linkage::Replaceable
                && !reported.put(edge.target.index())
            {
                let message = format!(
                    "Made no private copy of {}, as the linker may replace it. Remove `weak` to let it be examined.",
                    module[edge.target].name
                );
                plan.remarks.push(Remark::new(
                    RemarkKind::Analysis,
                    "OMP140",
                    Position::Value(edge.site),
                    message,
                ));
            }
        }
        if !rewrite.steps.is_empty() {
            plan.edits.push(Edit::Rewrite(rewrite));
        }
    }
}
