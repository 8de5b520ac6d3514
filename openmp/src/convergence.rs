//! Marks all that may synchronize as `convergent`.
//!
//! clang leaves the attribute off most of the runtime's functions, and flang off the user's too. LLVM may then
//! give some threads their own copy of a call, as jump threading does between two tests for thread 0, and the
//! barriers in the two copies never meet. The attribute only forbids, so it is right anywhere.

use crate::device::Device;
use optimist_framework::{Attribute, Cx, Registry};
use optimist_ir::*;

/// The function neither waits for other threads nor says that it may.
struct NeverWaits;

impl Attribute for NeverWaits {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "never-waits";

    fn known(module: &Module, id: FunctionId) -> Option<bool> {
        let function = &module[id];
        match Device::of(module).row(id) {
            Some(row) => Some(!row.synchronizes()),
            None if function.has(Flags::CONVERGENT) => Some(false),
            None if function.intrinsic.is_some() || function.is_library || function.has(Flags::NOSYNC) => {
                Some(true)
            }
            None => (!function.is_defined()).then_some(false),
        }
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        for call in cx.program().calls(function) {
            match call.info.callee {
                Callee::Direct(callee) => cx.inherit(callee, "calls", call.site),
                Callee::Assembly(assembly) if !assembly.contains(Assembly::CONVERGES) => {}
                _ => return cx.give_up("runs code that may wait", call.site),
            }
        }
        true
    }
}

pub(crate) struct MarkConvergent;

/// The user's functions, and the declarations that are called.
fn candidates(module: &Module) -> impl Iterator<Item = FunctionId> {
    let device = Device::of(module);
    module.functions().filter(move |&id| {
        let is_called = || !module[id].is_defined() && !module.call_graph().callers(id).is_empty();
        device.is_known && !module[id].has(Flags::CONVERGENT) && (device.is_user(module, id) || is_called())
    })
}

impl Rewriter for MarkConvergent {
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<NeverWaits>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<NeverWaits>(candidates(solver.program()));
    }

    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        if Device::of(module).is_user(module, function) {
            let indirect = module.calls(function).filter(|call| call.info.callee == Callee::Indirect);
            for call in indirect.filter(|call| !call.has(Flags::CONVERGENT | Flags::NOSYNC)) {
                plan.annotate(Target::Call(call.site), Annotation::Add(Flags::CONVERGENT));
            }
        }
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let waiting = candidates(module).filter(|&id| !solution.get::<NeverWaits>(id));
        waiting.for_each(|id| plan.flag_function(module, id, Flags::CONVERGENT));
    }
}
