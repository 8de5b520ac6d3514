//! Tells the back end which memory an access touches, where that was decided in another function.
//!
//! The pointer is cast to its space and back where it enters the function. The back end then does all the
//! arithmetic in that space, which a cast at each access would not get it to do.

use crate::residence::{CONSTANT, GLOBAL, Memories, Residence, SHARED, STEADY, lies_in, residence_of};
use crate::target::{is_kernel, space};
use optimist_domains::pointer::{Pointers, Root, Steps};
use optimist_ir::*;
use std::collections::BTreeMap;

/// Each address that a function accesses, with the instruction and whether it only does a plain read.
fn accesses(module: &Module, function: FunctionId) -> impl Iterator<Item = (InstId, Value, bool)> {
    let body = &module[function].body;
    let single = body.insts().filter_map(|(id, inst)| {
        let (access, address) = inst.op.access()?;
        Some((id, body.operands(id)[address], matches!(inst.op, Op::Load(_)) && access.is_simple()))
    });
    let bulk = module.calls(function).flat_map(|call| {
        let addresses = call.bulk_addresses().iter().enumerate();
        addresses.map(move |(index, &address)| (call.site.inst, address, index == 1 && !call.is_volatile()))
    });
    single.chain(bulk)
}

fn space_of(memories: Memories) -> Option<u16> {
    let spaces = [(GLOBAL | STEADY, space::GLOBAL), (SHARED, space::SHARED), (CONSTANT, space::CONSTANT)];
    spaces.into_iter().find(|&(kinds, _)| lies_in(memories, kinds)).map(|(_, space)| space)
}

/// The value of a root, unless the back end sees for itself where it points.
fn news(module: &Module, function: FunctionId, root: Root) -> Option<Value> {
    match root {
        Root::Inst(inst) if module[function].body[inst].op == Op::Call => Some(Value::Inst(inst)),
        _ if is_kernel(module, function) => None,
        Root::Inst(inst) if matches!(module[function].body[inst].op, Op::Load(_)) => Some(Value::Inst(inst)),
        Root::Argument(index) => Some(Value::Argument(index)),
        _ => None,
    }
}

/// Whether a pointer from another function can reach this one.
fn is_told_pointers(module: &Module, function: FunctionId) -> bool {
    !is_kernel(module, function) || module.calls(function).any(|call| module[call.site].ty.is_pointer())
}

/// Gives generic accesses their address space, and lets loads of steady memory be non-coherent.
pub struct NameSpaces;

impl Rewriter for NameSpaces {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let functions = module.definitions().filter(|&function| is_told_pointers(module, function));
        let ports = functions.flat_map(|function| Port::within(module, Some(function)));
        solver.seed::<Residence>(ports.filter(|&port| Residence::applies(module, port)));
    }

    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        if !is_told_pointers(module, function) {
            return;
        }
        let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
        let (mut spaces, mut allows_constant) = (BTreeMap::new(), true);
        for (inst, address, is_plain_read) in accesses(module, function) {
            let (trace, found) =
                (pointers.trace(module, address), residence_of(&mut solution, function, address));
            let roots = pointers.roots(&trace);
            // PTX has only plain loads for constant memory, so other accesses must stay generic, run or not.
            // A trace ends at a phi of many pointers, though the back end goes on.
            let is_choice = |inst: InstId| matches!(body[inst].op, Op::Phi | Op::Select);
            let is_opaque = |root: &Root| matches!(*root, Root::Inst(inst) if is_choice(inst));
            let values = roots.iter().filter_map(|&root| news(module, function, root));
            let is_constant = |value| lies_in(residence_of(&mut solution, function, value), CONSTANT);
            allows_constant &=
                is_plain_read || !values.clone().any(is_constant) && !roots.iter().any(is_opaque);

            let Some(space) = values.clone().next().and(space_of(found)) else { continue };
            if trace.steps.contains(Steps::SAME_SPACE)
                && module.type_of(function, address) == Type::Pointer(space::GENERIC)
            {
                spaces.extend(values.map(|value| (value, space)));
            }
            if is_plain_read && body[inst].op != Op::Call && lies_in(found, STEADY) {
                plan.edits.push(Edit::Invariant(function.at(inst)));
            }
        }
        spaces.retain(|_, space| allows_constant || *space != space::CONSTANT);
        plan.edits.extend(
            spaces.into_iter().map(|(value, space)| Step::AssumeSpace(function, value, space).into()),
        );
    }
}
