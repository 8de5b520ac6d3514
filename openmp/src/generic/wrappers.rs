//! Gives a region the wrapper by which a generic kernel's workers enter it.
//!
//! flang passes none, and a null wrapper tells the workers to leave (`genericStateMachine` in Kernel.cpp).

use crate::code::{Code, I32, POINTER, int};
use crate::device::Device;
use crate::facts::{ReachedBy, Roles};
use crate::regions::{Region, argument, regions};
use optimist_ir::*;

const SHARED_VARIABLES: &str = "__kmpc_get_shared_variables";

pub(crate) struct AddWrappers;

fn unwrapped(module: &Module) -> impl Iterator<Item = Region<'_>> {
    let device = Device::of(module);
    regions(module).filter(|region| {
        region.argument(argument::WRAPPER) == Value::Null(0)
            && region.is_callable(module)
            && device.offers(module, SHARED_VARIABLES)
    })
}

fn write(code: &mut Code<'_>, site: Site, body: FunctionId) {
    let wrapper =
        code.build(Build::Function { like: body, suffix: "_wrapper", parameters: vec![Type::Int(16), I32] });
    let [at] = code.blocks(wrapper);
    let [number, zero, array] = [4, 4, 8].map(|size| code.insert(at, New::Alloca(size, Align::of(size))));
    let thread = code.build(Build::Parameter(wrapper, 1));
    code.insert(at, New::Store(thread, number, None));
    code.insert(at, New::Store(int(32, 0), zero, None));
    code.call(at, SHARED_VARIABLES, Type::Void, &[(POINTER, array)]);
    let captures = code.insert(at, New::Load(POINTER, array));
    code.call_body(at, body, [number, zero], captures);
    code.insert(at, New::Return);
    code.step(Step::SetOperand(site, argument::WRAPPER, wrapper));
}

impl Rewriter for AddWrappers {
    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<ReachedBy>(unwrapped(solver.program()).map(|region| region.call.site.function));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for Region { call, body } in unwrapped(module) {
            let roles = solution.get::<ReachedBy>(call.site.function).1;
            if let Some(body) = body.filter(|_| roles.intersects(Roles::GENERIC_SEQUENTIAL | Roles::UNKNOWN))
            {
                let mut code = Code::new(module);
                write(&mut code, call.site, body);
                plan.edits.push(Edit::Rewrite(code.rewrite));
            }
        }
    }
}
