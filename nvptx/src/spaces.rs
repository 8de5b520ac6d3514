//! Tells the back end which memory an access touches, where that was decided in another function.
//!
//! The pointer is cast to its space and back where it enters the function. The back end then does all the
//! arithmetic in that space, which a cast at each access would not get it to do.

use crate::residence::{
    CONSTANT, GLOBAL, LOCAL, Memories, PARAMETER, Residence, SHARED, STEADY, lies_in, residence_of,
};
use crate::target::{is_kernel, space};
use crate::unwritten::{MarkParameters, reads_parameters_in_place};
use optimist_domains::pointer::{Pointers, Root, Steps};
use optimist_ir::*;
use std::cell::LazyCell;
use std::collections::BTreeMap;

/// What an access does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    /// Anything atomic or volatile.
    Ordered,
}

impl Kind {
    fn of(is_plain: bool, is_read: bool) -> Kind {
        match (is_plain, is_read) {
            (true, true) => Kind::Read,
            (true, false) => Kind::Write,
            (false, _) => Kind::Ordered,
        }
    }

    /// The memories for which PTX has no such access.
    fn unfit(self) -> u64 {
        match self {
            Kind::Read => 0,
            Kind::Write => CONSTANT | PARAMETER,
            Kind::Ordered => CONSTANT | PARAMETER | LOCAL,
        }
    }
}

/// Each address that a function accesses, with the instruction and what it does there.
fn accesses(module: &Module, function: FunctionId) -> impl Iterator<Item = (InstId, Value, Kind)> {
    let body = &module[function].body;
    let single = body.insts().filter_map(|(id, inst)| {
        let (access, address) = inst.op.access()?;
        Some((id, body.operands(id)[address], Kind::of(access.is_simple(), matches!(inst.op, Op::Load(_)))))
    });
    let bulk = module.calls(function).flat_map(|call| {
        let addresses = call.bulk_addresses().iter().enumerate();
        addresses.map(move |(index, &address)| {
            (call.site.inst, address, Kind::of(!call.is_volatile(), index == 1))
        })
    });
    single.chain(bulk)
}

/// The one address space that holds the memories, and all that it can hold.
fn space_of(memories: Memories) -> Option<(u64, u16)> {
    let spaces = [
        (GLOBAL | STEADY, space::GLOBAL),
        (SHARED, space::SHARED),
        (CONSTANT, space::CONSTANT),
        (LOCAL, space::LOCAL),
        (PARAMETER, space::PARAMETER),
    ];
    spaces.into_iter().find(|&(kinds, _)| lies_in(memories, kinds))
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
        MarkParameters.seed(solver);
    }

    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        if !is_told_pointers(module, function) {
            return;
        }
        let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
        let (mut spaces, mut barred) = (BTreeMap::new(), 0);
        for (inst, address, kind) in accesses(module, function) {
            let (trace, found) =
                (pointers.trace(module, address), residence_of(&mut solution, function, address));
            let roots = pointers.roots(&trace);
            // An access that a space lacks must stay generic, run or not. A trace ends at a phi of many
            // pointers, though the back end goes on.
            let is_choice = |inst: InstId| matches!(body[inst].op, Op::Phi | Op::Select);
            let is_opaque = |root: &Root| matches!(*root, Root::Inst(inst) if is_choice(inst));
            let values = roots.iter().filter_map(|&root| news(module, function, root));
            let reached =
                values.clone().filter_map(|value| space_of(residence_of(&mut solution, function, value)));
            let opaque = if roots.iter().any(is_opaque) { u64::MAX } else { 0 };
            barred |= kind.unfit() & reached.fold(opaque, |all, (kinds, _)| all | kinds);

            let Some(space) = values.clone().next().and(space_of(found)) else { continue };
            // A slot that is only read may yet give way to what it copies, and a cast would forbid that.
            if space.0 == LOCAL && kind == Kind::Read {
                continue;
            }
            if trace.steps.contains(Steps::SAME_SPACE)
                && module.type_of(function, address) == Type::Pointer(space::GENERIC)
            {
                spaces.extend(values.map(|value| (value, space)));
            }
            if kind == Kind::Read && body[inst].op != Op::Call && lies_in(found, STEADY) {
                plan.edits.push(Edit::Invariant(function.at(inst)));
            }
        }
        // In a callee, `ld.param` reads the callee's own parameters.
        let is_in_place = LazyCell::new(|| reads_parameters_in_place(solution, function));
        spaces.retain(|_, &mut (kinds, _)| kinds & barred == 0 && (kinds != PARAMETER || *is_in_place));
        plan.edits.extend(
            spaces.into_iter().map(|(value, (_, space))| Step::AssumeSpace(function, value, space).into()),
        );
    }
}
