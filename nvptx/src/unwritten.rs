//! Parameters that nothing writes, and the mark with which the back end reads a kernel's in place.
//!
//! The back end gives each thread a local copy of a `byval` kernel parameter, unless its only uses are loads
//! or it is marked `nvvm.grid_constant`. The mark lets all threads share the launch's own bytes. No thread can
//! tell, as long as none writes them or lets their address out.

use crate::remarks;
use crate::target::{GRID_CONSTANT, by_value, can_address_parameters, is_by_value, is_kernel, is_lowered};
use crate::trail::{self, Obstacle, Purpose, Quarry, Trail, follow};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// Nothing writes through a pointer argument, in this very body or in what it calls, even by way of local
/// tables. Unlike `readonly`, it says nothing of another body that the linker may choose.
pub struct Unwritten;

/// Whether a kernel's parameter is stated to be unwritten. The back end takes `readonly captures(none)` for the
/// mark, but not `readonly` alone.
fn is_promised(module: &Module, argument: Argument) -> bool {
    let stated = module.port_attributes(argument.into());
    let is_read_only = !stated.access().contains(ModRef::WRITE);
    stated.string(GRID_CONSTANT).is_some()
        || is_read_only && (stated.captures.is_empty() || !stated.has(Flags::BYVAL))
}

/// The walk behind [`Unwritten`].
pub fn trail_of<'m>(facts: &mut impl Facts<'m, Module>, argument: Argument) -> Result<Trail, Obstacle> {
    let (module, function) = (facts.program(), argument.function);
    let purpose = match is_by_value(module, argument) {
        false => Purpose::Stay,
        true if is_kernel(module, function) => Purpose::Move,
        true => Purpose::Merge,
    };
    // With no alignment stated, a copy has that of its type, which its source need not have.
    let lowered = Some(module.port_attributes(argument.into()).align)
        .filter(|&align| align == Align::ONE && purpose == Purpose::Merge);
    let trail = follow(
        facts,
        Quarry { function, address: Value::Argument(argument.index), purpose, lowered, fills: &[] },
    )?;
    match trail.claims.is_empty() {
        true => Ok(trail),
        false => Err(Obstacle::new(function.at(trail.users[0]), "must be more aligned than its source is")),
    }
}

impl Attribute for Unwritten {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "unwritten";

    fn reads(reads: &mut Reads<'_>) {
        trail::reads(reads);
    }

    fn known(module: &Module, argument: Argument) -> Option<bool> {
        if is_promised(module, argument) && is_kernel(module, argument.function) {
            return Some(true);
        }
        (!module[argument.function].is_editable() || !Self::applies(module, argument)).then_some(false)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        match trail_of(cx, argument) {
            Ok(_) => true,
            Err(obstacle) => cx.give_up(obstacle.reason, obstacle.site),
        }
    }
}

impl Fact for Unwritten {
    const ABOUT: &'static str = "nothing writes a by-value or kernel parameter, even by way of local tables";

    fn applies(module: &Module, argument: Argument) -> bool {
        module.port_type(argument.into()).is_pointer()
            && (is_by_value(module, argument) || is_kernel(module, argument.function))
    }
}

/// The parameters of a kernel that the back end may yet copy.
pub fn unmarked(module: &Module, function: FunctionId) -> impl Iterator<Item = Argument> {
    let is_unmarked =
        |argument: Argument| module.port_attributes(argument.into()).string(GRID_CONSTANT).is_none();
    let mut found = by_value(module, function).filter(move |&argument| is_unmarked(argument)).peekable();
    let is_open = found.peek().is_some() && is_kernel(module, function) && !is_lowered(module, function);
    found.filter(move |_| is_open)
}

/// Why the back end copies one of the [`unmarked`] parameters, if it does.
pub fn reason_for_copy(mut solution: &Solution<'_>, argument: Argument) -> Option<Obstacle> {
    let is_old = can_address_parameters(&solution.program()[argument.function]) == Some(false);
    if !is_old && solution.get::<Unwritten>(argument) {
        return None;
    }
    match trail_of(&mut solution, argument) {
        Err(obstacle) => Some(obstacle),
        Ok(trail) => trail.indirect.map(|site| Obstacle::new(site, remarks::NEEDS_ADDRESS)),
    }
}

/// Whether the function is a kernel, and each unwritten parameter whose address it takes is sure to stay where
/// the launch put it. [`MarkParameters`] must be seeded.
pub fn reads_parameters_in_place(mut solution: &Solution<'_>, function: FunctionId) -> bool {
    let module = solution.program();
    is_kernel(module, function)
        && can_address_parameters(&module[function]) == Some(true)
        && !is_lowered(module, function)
        && unmarked(module, function).all(|argument| {
            is_promised(module, argument)
                || !solution.get::<Unwritten>(argument)
                || trail_of(&mut solution, argument).is_ok_and(|trail| trail.indirect.is_none())
        })
}

/// Marks the kernel parameters that the back end would copy for nothing.
pub struct MarkParameters;

impl Rewriter for MarkParameters {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<Unwritten>(module.definitions().flat_map(|function| unmarked(module, function)));
    }

    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        // Where the target is not stated, the back end ignores the mark if it must.
        if can_address_parameters(&module[function]) == Some(false) {
            return;
        }
        for argument in unmarked(module, function) {
            if !is_promised(module, argument)
                && solution.get::<Unwritten>(argument)
                && trail_of(&mut solution, argument).is_ok_and(|trail| trail.indirect.is_some())
            {
                plan.annotate(Target::Port(argument.into()), Annotation::String(GRID_CONSTANT, "".into()));
                plan.remarks.push(remarks::read_in_place(module, argument));
            }
        }
    }
}
