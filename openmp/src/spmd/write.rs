//! The edits of a conversion.

use super::guards::Guard;
use super::work::Work;
use super::{Conversion, Spine};
use crate::code::{Code, int};
use crate::device::{Device, Kernel, field};
use crate::place::allocation::{SHARED, drop_tails};
use crate::runtime::Routine;
use optimist_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// The mode of a generic kernel that now runs in SPMD mode. The device takes it for SPMD (`__kmpc_target_init` in
/// Kernel.cpp). The host launches as many teams as before, but no extra warp for a main thread
/// (`GenericKernelTy::getNumBlocks` and `getNumThreads` in libomptarget).
const GENERIC_SPMD: i64 = 3;
const SPMD: i64 = 2;

/// Guards share slots: the nth value of one type always goes through the same one.
type Slots = FxHashMap<(Type, usize), Operand>;

impl Conversion {
    /// Adds the steps to `code`, and to `plan` the remarks and the edits that must go first.
    pub fn write(&self, module: &Module, code: &mut Code, plan: &mut Plan) {
        let (mut slots, mut starts) = (Slots::default(), FxHashSet::default());
        for ((spine, slice), layout) in self.spines.iter().zip(&self.slices).zip(&self.layouts) {
            let function = spine.function;
            drop_tails(module, function, plan);
            release_parameters(module, spine, plan);
            let markers =
                module[function].body.inst_ids().filter(|inst| spine.work[inst.index()] == Work::Marker);
            markers.for_each(|marker| _ = code.step(Step::Erase(function.at(marker))));
            let mut copies = FxHashMap::default();
            for guard in &layout.guards {
                if self.barriers.contains(&function.at(guard.first)) {
                    code.barrier(function.at(guard.first).into());
                }
                starts.insert(function.at(guard.first));
                write_guard(module, function, guard, &mut slots, &mut copies, code);
                for &inst in &guard.broadcast {
                    let users = module[function].body.users(Value::Inst(inst)).iter();
                    let is_after = |user: &&InstId| {
                        slice.task(**user).is_some_and(|it| it.is_team)
                            && guard.repeated.binary_search(user).is_err()
                    };
                    for &user in users.filter(is_after) {
                        code.build(Build::ReplaceIn(function.at(user), Value::Inst(inst), copies[&inst]));
                    }
                }
            }
            code.build(Build::RepairDominance(function));
        }
        self.barriers
            .iter()
            .filter(|site| !starts.contains(*site))
            .for_each(|&site| code.barrier(site.into()));
        if let Some(homes) = &self.homes {
            homes.write(module, &self.objects, code, plan);
        }
        for kernel in &self.kernels {
            set_mode(module, kernel, code);
        }
        plan.remarks.extend(self.remarks(module));
    }
}

fn write_guard(
    module: &Module,
    function: FunctionId,
    guard: &Guard,
    slots: &mut Slots,
    copies: &mut FxHashMap<InstId, Operand>,
    code: &mut Code,
) {
    let (first, resume) = (function.at(guard.first).into(), function.at(guard.resume).into());
    guard.hoisted.iter().for_each(|&inst| _ = code.build(Build::Move(function.at(inst), first)));
    let (mut counts, mut filled) = (FxHashMap::default(), Vec::new());
    for &inst in &guard.broadcast {
        let (ty, value) = (module[function.at(inst)].ty, function.at(inst).into());
        let count: &mut usize = counts.entry(ty).or_default();
        *count += 1;
        let mut make = || code.build(Build::Slot { name: "broadcast", like: value, space: SHARED });
        let is_exact = !matches!(ty, Type::Data | Type::Other | Type::Float(FloatKind::Other));
        let slot = if is_exact { *slots.entry((ty, *count)).or_insert_with(make) } else { make() };
        code.insert(resume, New::Store(value, slot, None));
        filled.push((inst, slot));
    }
    code.guard(first, resume, 1);
    if !filled.is_empty() {
        code.barrier(resume);
    }
    copies.extend(filled.into_iter().map(|(inst, slot)| (inst, code.insert(resume, New::LoadSlot(slot)))));
    for &store in &guard.repeated {
        let site = function.at(store);
        let [value, address] = [0, 1].map(|index| {
            let operand = module[function].body.operands(store)[index as usize];
            operand
                .inst()
                .and_then(|inst| copies.get(&inst).copied())
                .unwrap_or_else(|| code.argument(site, index))
        });
        code.insert(
            resume,
            New::Store(value, address, module[site].op.access().map(|(access, _)| access.align)),
        );
    }
}

/// What the leader now writes through a pointer, other threads read, and the leader may broadcast the pointer.
fn release_parameters(module: &Module, spine: &Spine, plan: &mut Plan) {
    let function = spine.function;
    let mut release = |target, attributes: &Attributes| {
        let lost = Flags::NOALIAS | Flags::INITIALIZES;
        if attributes.has(lost) {
            plan.annotate(target, Annotation::Remove(lost));
        }
        if attributes.captures != Captures::all() {
            plan.annotate(target, Annotation::Captures(Captures::all()));
        }
    };
    for index in 0..module[function].parameters.len() {
        release(Target::Port(function.argument(index).into()), module[function].signature.parameter(index));
    }
    for call in
        module.calls(function).filter(|call| matches!(spine.work[call.site.inst.index()], Work::Spine(_)))
    {
        for index in 0..call.arguments().len() {
            release(Target::CallArgument(call.site, index as u32), call.info.signature.parameter(index));
        }
    }
}

fn set_mode(module: &Module, kernel: &Kernel, code: &mut Code) {
    kernel.drop_state_machine(code);
    if let Some(environment) = kernel.environment {
        code.build(Build::SetInitializer(environment, field::MODE, GENERIC_SPMD));
        return;
    }
    kernel
        .mode_global(module)
        .inspect(|&global| _ = code.build(Build::SetInitializer(global, 0, GENERIC_SPMD)));
    for call in module.calls(kernel.function) {
        if matches!(Device::of(module).routine(&call), Some(Routine::Init | Routine::Deinit)) {
            code.step(Step::SetOperand(call.site, 1, int(8, SPMD)));
        }
    }
}
