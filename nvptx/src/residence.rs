//! Which memory a pointer argument or result points into.
//!
//! The facts start at kernels and flow down. As the back end does, we take a kernel's pointer parameters, and
//! the pointers inside its `byval` ones, to be global: CUDA lets a launch pass no others.
//!
//! Global memory is *steady* if no thread writes it while the kernel runs. That holds of a constant, and of
//! what a kernel reads through a `noalias` parameter that it never writes through, as every thread runs the
//! same code. A callee's own `noalias` lasts only for one call, and proves nothing here.

use crate::target::{is_by_value, is_kernel, space};
use crate::unwritten::Unwritten;
use optimist_domains::device::may_gain_callers;
use optimist_domains::pointer::{Pointers, Root};
use optimist_domains::values::known_callers;
use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Facts, Flow, Lattice};
use optimist_ir::*;

/// The kinds of memory that a pointer may point into.
pub type Memories = Bits<0x7f>;

/// Global memory that no thread writes while the kernel runs.
pub const STEADY: u64 = 1;
/// Any other global memory.
pub const GLOBAL: u64 = 2;
/// Shared memory.
pub const SHARED: u64 = 4;
/// Constant memory.
pub const CONSTANT: u64 = 8;
/// A kernel's `byval` parameter, or a callee's copy of part of one, that nothing writes.
pub const PARAMETER: u64 = 16;
/// A stack slot.
pub const LOCAL: u64 = 32;

const NAMES: [(u64, &str); 6] = [
    (STEADY, "steady"),
    (GLOBAL, "global"),
    (SHARED, "shared"),
    (CONSTANT, "constant"),
    (PARAMETER, "parameter"),
    (LOCAL, "local"),
];

/// Whether the pointer points somewhere, and only into `kinds`.
pub fn lies_in(memories: Memories, kinds: u64) -> bool {
    memories.any(kinds) && !memories.any(!kinds)
}

fn of_space(space: u16) -> Memories {
    match space {
        space::GLOBAL => Memories::new(GLOBAL),
        space::SHARED => Memories::new(SHARED),
        space::CONSTANT => Memories::new(CONSTANT),
        _ => Memories::worst(),
    }
}

fn of_type(ty: Type) -> Memories {
    if let Type::Pointer(space) = ty { of_space(space) } else { Memories::worst() }
}

fn is_launched_by_cuda(module: &Module) -> bool {
    !module.header().triple.ends_with("nvcl")
}

/// Where a pointer in `function` points. The caller must read [`Residence`].
pub fn residence_of<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    pointer: Value,
) -> Memories {
    trace(facts, function, pointer, true)
}

/// Only a load from a parameter tells anything, and no load gives a parameter's address. So one level will do.
fn trace<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    pointer: Value,
    follows_loads: bool,
) -> Memories {
    let module = facts.program();
    let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
    let found = pointers.trace(module, pointer);
    let of_root = |&root: &Root| match root {
        Root::Argument(index) => facts.get::<Residence>(function.argument(index as usize).into()),
        Root::Global(global) => match &module[global] {
            // The back end puts a variable that names no space in global memory.
            Global { space: space::GLOBAL | space::GENERIC, is_constant, .. } => {
                Memories::new(if *is_constant { STEADY } else { GLOBAL })
            }
            global => of_space(global.space),
        },
        // A launch may pass null, so the back end's casts to global memory keep it.
        Root::Null(space::GENERIC) => Memories::new(STEADY),
        Root::Stack(_) => Memories::new(LOCAL),
        Root::Inst(inst) => {
            match (body[inst].op, module.call(function.at(inst)).and_then(|call| call.callee())) {
                (_, Some(callee)) => facts.get::<Residence>(Port::Return(callee)),
                (Op::Load(_), _) if body[inst].ty == Type::Pointer(space::GENERIC) => {
                    let holder = follows_loads.then(|| trace(facts, function, body.operands(inst)[0], false));
                    match holder.filter(|holder| !holder.any(!PARAMETER) && is_launched_by_cuda(module)) {
                        Some(holder) if holder.is_best() => holder,
                        Some(_) => Memories::new(GLOBAL),
                        None => Memories::worst(),
                    }
                }
                _ => of_type(body[inst].ty),
            }
        }
        _ => Memories::worst(),
    };
    pointers.roots(&found).iter().map(of_root).fold(Memories::best(), |all, root| all.meet(&root))
}

/// The memory that an argument or a result points into; LLVM's `AAAddressSpace`.
pub struct Residence;

impl Residence {
    fn at_launch(argument: Argument, cx: &mut Cx<'_, Self>) -> Memories {
        let (module, port) = (cx.program(), Port::from(argument));
        let (stated, ty) = (module.port_attributes(port), module.port_type(port));
        if is_by_value(module, argument) {
            return if cx.get::<Unwritten>(argument) { Memories::new(PARAMETER) } else { Memories::worst() };
        }
        let is_global = ty == Type::Pointer(space::GLOBAL)
            || ty == Type::Pointer(space::GENERIC) && is_launched_by_cuda(module);
        if !is_global {
            return of_type(ty);
        }
        let is_steady = stated.has(Flags::NOALIAS) && cx.get::<Unwritten>(argument);
        Memories::new(if is_steady { STEADY } else { GLOBAL })
    }
}

impl Attribute for Residence {
    type Program = Module;
    type Key = Port;
    type State = Memories;
    const NAME: &'static str = "residence";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Unwritten>();
    }

    fn known(module: &Module, port: Port) -> Option<Memories> {
        let function = port.function();
        let is_open = match port {
            // A call to OpenMP's runtime may yet give way to something else, as an allocation to a stack slot.
            Port::Return(_) => module[function].is_exact() && !may_gain_callers(module, function),
            Port::Argument(_) if module[function].convention == Convention::Kernel => {
                is_kernel(module, function)
            }
            Port::Argument(_) => known_callers(module, function).is_some(),
        };
        (!is_open || !Self::applies(module, port)).then(|| of_type(module.port_type(port)))
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Memories {
        let (module, function) = (cx.program(), port.function());
        let Port::Argument(argument) = port else {
            let body = &module[function].body;
            for inst in body.returns() {
                let found = residence_of(cx, function, body.operands(inst)[0]);
                cx.lower(&found, "returns a pointer to other memory", function.at(inst));
            }
            return Memories::best();
        };
        if is_kernel(module, function) {
            let found = Self::at_launch(argument, cx);
            cx.lower(&found, "is what a launch passes", None);
            return found;
        }
        let is_copy = module.port_attributes(port).has(Flags::COPIED);
        if is_copy && !(is_by_value(module, argument) && cx.get::<Unwritten>(argument)) {
            cx.lower(&Memories::worst(), "is a copy that may be written", None);
        }
        // Dead calls count too: what follows from this is code that the back end must be able to compile.
        for &caller in known_callers(module, function).unwrap_or_default() {
            // A callback may run after the kernel that asked for it.
            let call = module.call(caller.site).filter(|call| {
                caller.callback.is_none()
                    && call.parameter_has(argument.index as usize, Flags::COPIED) == is_copy
            });
            let value = call.map(|call| call.arguments()[argument.index as usize]);
            let found = value
                .map(|value| residence_of(cx, caller.site.function, value))
                .filter(|found| !is_copy || !found.any(!PARAMETER));
            cx.lower(&found.unwrap_or_else(Memories::worst), "gets a pointer to other memory", caller.site);
        }
        Memories::best()
    }
}

impl Fact for Residence {
    const ABOUT: &'static str = "the kinds of GPU memory that a pointer may point into";

    fn applies(module: &Module, port: Port) -> bool {
        module.port_type(port).is_pointer()
    }

    fn show(_: &dyn Names, _: Port, found: &Memories) -> serde_json::Value {
        NAMES.iter().filter(|(kind, _)| found.any(*kind)).map(|(_, name)| *name).collect()
    }
}
