//! Passes a kernel parameter on by reference, where the program passes it by value.
//!
//! A `byval` call copies its argument. If nothing ever writes the source, and the callee neither writes its
//! copy nor tells it from the source, the callee can read the source. A callee that has other callers too
//! keeps its signature for them, and ours get a clone. A struct that travels in registers is left there.

use crate::registers::InRegisters;
use crate::remarks;
use crate::residence::{PARAMETER, Residence, lies_in, residence_of};
use crate::target::{by_value, has_kernel_parameters, is_kernel, space};
use crate::trail::Obstacle;
use crate::unwritten::{Unwritten, trail_of};
use optimist_domains::alignment::{Alignment, alignment_of};
use optimist_domains::pointer::{Pointers, Root};
use optimist_domains::values::known_callers;
use optimist_ir::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The calls that pass part of an unwritten kernel parameter for `parameter`, each with what it passes.
pub fn forwarding_calls(
    mut solution: &Solution<'_>,
    parameter: Argument,
) -> impl Iterator<Item = (Site, Value)> {
    let module = solution.program();
    let callers = module.call_graph().callers(parameter.function).iter();
    callers
        .filter(|caller| caller.callback.is_none() && module[caller.site.function].is_editable())
        .filter_map(move |caller| Some((caller.site, caller.argument(module, parameter.index as usize)?)))
        .filter(move |&(site, source)| lies_in(residence_of(&mut solution, site.function, source), PARAMETER))
}

/// The `byval` parameters of functions other than kernels.
fn parameters(module: &Module) -> impl Iterator<Item = Argument> {
    let functions =
        module.functions().filter(|&function| has_kernel_parameters(module) && !is_kernel(module, function));
    functions.flat_map(|function| by_value(module, function))
}

/// Those of them that take up local memory.
pub fn costly_parameters(solution: &Solution<'_>) -> impl Iterator<Item = Argument> {
    parameters(solution.program()).filter(|&parameter| !solution.get::<InRegisters>(parameter))
}

/// The arguments and results from which the sources of a parameter are computed.
pub fn source_ports(module: &Module, parameter: Argument) -> impl Iterator<Item = Port> {
    module.call_graph().callers(parameter.function).iter().flat_map(move |caller| {
        let (function, source) = (caller.site.function, caller.argument(module, parameter.index as usize));
        let pointers = module.digest::<Pointers>(function);
        let trace = source.map(|source| pointers.trace(module, source));
        let port = |root: &Root| match *root {
            Root::Argument(index) => Some(function.argument(index as usize).into()),
            Root::Inst(inst) => module.call(function.at(inst))?.callee().map(Port::Return),
            _ => None,
        };
        trace.iter().flat_map(|trace| pointers.roots(trace)).filter_map(port).collect::<SmallVec<[Port; 2]>>()
    })
}

/// What in a callee's body keeps it from reading its argument's source, if anything does.
pub fn callee_obstacle(mut solution: &Solution<'_>, parameter: Argument) -> Option<Obstacle> {
    let module = solution.program();
    match must_tail_call(module, parameter.function) {
        Some(site) => Some(Obstacle::new(site, "belongs to a function whose signature must stay")),
        None => trail_of(&mut solution, parameter).err(),
    }
}

/// What keeps one call from passing its source, if anything does.
pub fn call_obstacle(
    mut solution: &Solution<'_>,
    parameter: Argument,
    call: Site,
    source: Value,
) -> Option<Obstacle> {
    let module = solution.program();
    let (callee, needed) = (&module[parameter.function], module.port_attributes(parameter.into()).align);
    let reason = if !callee.is_exact() {
        "is passed to code that cannot be seen"
    } else if callee.convention != Convention::Ordinary
        || module.port_type(parameter.into()) != Type::Pointer(space::GENERIC)
        || module[call].op != Op::Call
        || module[call].flags.contains(InstFlags::MUST_TAIL)
    {
        "is passed by a call whose signature must stay"
    } else if alignment_of(&mut solution, call.function, source).align() < needed {
        "must be more aligned than its source is"
    } else {
        return None;
    };
    Some(Obstacle::new(call, reason))
}

/// A call that ties a function's signature to another's.
pub fn must_tail_call(module: &Module, function: FunctionId) -> Option<Site> {
    module
        .calls(function)
        .map(|call| call.site)
        .find(|&site| module[site].flags.contains(InstFlags::MUST_TAIL))
}

/// Turns `byval` parameters into plain pointers.
pub struct PassByReference;

impl Rewriter for PassByReference {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<Unwritten>(parameters(module));
        solver.seed::<InRegisters>(parameters(module));
        let ports = || parameters(module).flat_map(|parameter| source_ports(module, parameter));
        solver.seed::<Residence>(ports());
        solver.seed::<Alignment>(ports());
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let (mut clones, mut cloned) = (Vec::new(), FxHashSet::default());
        for parameter in costly_parameters(solution) {
            let callee = parameter.function;
            let calls: Vec<Site> = forwarding_calls(solution, parameter)
                .filter(|&(call, source)| call_obstacle(solution, parameter, call, source).is_none())
                .map(|(call, _)| call)
                .collect();
            if calls.is_empty() || callee_obstacle(solution, parameter).is_some() {
                continue;
            }
            if known_callers(module, callee).is_some_and(|callers| callers.len() == calls.len()) {
                plan.edits.push(by_reference(module, parameter, &calls));
                plan.remarks
                    .extend(calls.iter().map(|&call| remarks::passed_by_reference(module, parameter, call)));
            } else if !module.call_graph().components().on_cycle(callee.index())
                && !module[callee].has(Flags::SMALL)
                && cloned.insert(callee)
            {
                clones.push((callee, calls));
            }
        }
        // A clone must not be made of a body that is half rewritten. The next round changes its signature.
        if !plan.edits.iter().any(|edit| matches!(edit, Edit::Rewrite(_))) {
            plan.edits.extend(clones.into_iter().map(|(callee, calls)| specialize(callee, &calls)));
        }
    }
}

fn by_reference(module: &Module, parameter: Argument, calls: &[Site]) -> Edit {
    let (callee, stated) = (parameter.function, module.port_attributes(parameter.into()));
    let owned =
        Flags::BYVAL | Flags::WRITABLE | Flags::INITIALIZES | Flags::DEAD_ON_RETURN | Flags::DEAD_ON_UNWIND;
    // What is stated of memory need not have covered the function's own copy.
    let reads = |target, memory: Memory| {
        let wider = memory | Memory::only(Location::Argument, ModRef::READ);
        (wider != memory).then_some(Step::Annotate(target, Annotation::Memory(wider)))
    };
    let own = Target::Port(parameter.into());
    let mut steps = vec![Step::Annotate(own, Annotation::Remove(owned))];
    if stated.pointee_size > stated.dereferenceable {
        steps.push(Step::Annotate(own, Annotation::Dereferenceable(stated.pointee_size)));
    }
    steps.extend(reads(Target::Function(callee), module[callee].signature.function().memory));
    for call in calls.iter().filter_map(|&site| module.call(site)) {
        steps.push(Step::Annotate(
            Target::CallArgument(call.site, parameter.index),
            Annotation::Remove(owned),
        ));
        steps.extend(reads(Target::Call(call.site), call.attributes()[0].memory));
        // A tail call promises not to touch its caller's `byval` parameters.
        steps.push(Step::DropTail(call.site));
    }
    Edit::Rewrite(Rewrite { steps })
}

fn specialize(callee: FunctionId, calls: &[Site]) -> Edit {
    let mut rewrite = Rewrite::default();
    let to = rewrite.push(Step::Build(Build::Copy(callee, ".private")));
    let redirect = |&call| Step::Build(Build::Redirect { call, within: None, argument: None, to });
    rewrite.steps.extend(calls.iter().map(redirect));
    Edit::Rewrite(rewrite)
}
