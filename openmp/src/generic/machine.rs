//! Gives a generic kernel's workers a loop that calls its regions directly, in place of the runtime's
//! (`genericStateMachine` in Kernel.cpp).

use crate::code::{BLOCK_SIZE, Code, I32, NULL, POINTER, int};
use crate::device::{Device, Kernel, Mode};
use crate::entries::Entries;
use crate::facts::{Behaviour, Effects, Obstacle, ReachedRegions, subject, trace};
use optimist_framework::Registry;
use optimist_ir::*;

pub(super) struct StateMachines;

const WAIT: &str = "__kmpc_barrier_simple_generic";
const FETCH: &str = "__kmpc_kernel_parallel";
const FINISH: &str = "__kmpc_kernel_end_parallel";
/// The number of the barrier at which NVIDIA's workers wait (`syncThreads` in Synchronization.cpp).
const WORKERS_BARRIER: i64 = 8;

fn candidates(module: &Module) -> impl Iterator<Item = &Kernel> {
    let generic =
        Device::of(module).kernels().iter().filter(|it| it.mode == Mode::Generic && it.has_state_machine);
    generic.filter(|kernel| kernel.fork.is_some() && !Entries::of(module).is_opaque(kernel.function))
}

impl Rewriter for StateMachines {
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<ReachedRegions>();
    }

    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<Behaviour>(candidates(module).map(|kernel| kernel.function));
        solver.seed::<ReachedRegions>(candidates(module).map(|kernel| kernel.function));
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        candidates(solution.program()).for_each(|kernel| plan_machine(solution, kernel, plan));
    }
}

fn plan_machine(mut solution: &Solution<'_>, kernel: &Kernel, plan: &mut Plan) {
    let module = solution.program();
    let (name, at) = (kernel.name(module), Position::Value(kernel.init));
    let regions = solution.get::<ReachedRegions>(kernel.function);
    let is_wrapper =
        |&id: &FunctionId| module[id].result == Type::Void && *module[id].parameters == [Type::Int(16), I32];
    let wrappers: Vec<_> =
        regions.members().into_iter().flatten().filter_map(|it| it.1.filter(is_wrapper)).collect();
    let is_hidden = solution.get::<Behaviour>(kernel.function).contains(Effects::HIDES_REGIONS);
    let is_complete = !is_hidden && regions.members().is_some_and(|all| all.len() == wrappers.len());
    let can_build = BLOCK_SIZE.is_known(module)
        && [FETCH, FINISH].iter().all(|name| Device::of(module).offers(module, name));

    let mut code = Code::new(module);
    kernel.drop_state_machine(&mut code);
    if is_complete && wrappers.is_empty() {
        let message =
            format!("Removed the state machine of kernel {name}, which reaches no parallel region.");
        plan.remarks.push(Remark::new(RemarkKind::Passed, "OMP130", at, message));
        return plan.edits.push(Edit::Rewrite(code.rewrite));
    }
    if can_build && !wrappers.is_empty() {
        write_machine(module, kernel, &wrappers, is_complete, &mut code);
        plan.flag_function(module, kernel.function, Flags::CONVERGENT);
        plan.edits.push(Edit::Rewrite(code.rewrite));
        let message = format!(
            "Gave kernel {name} a state machine that calls {} directly",
            crate::count(wrappers.len() as u64, "region")
        );
        plan.remarks.push(match is_complete {
            true => Remark::new(RemarkKind::Passed, "OMP131", at, message + "."),
            false => {
                Remark::new(RemarkKind::Analysis, "OMP132", at, message + ", and others through a pointer.")
            }
        });
    }
    let chain =
        if is_hidden { trace(&mut solution, kernel.function, Effects::HIDES_REGIONS) } else { Vec::new() };
    if let Some(&site) = chain.last() {
        let reason = format!("{} may start parallel regions", subject(module, site));
        let advice = "Define the callee in this module, or mark it with the assumption `omp_no_parallelism`";
        let opening = format!("The workers of kernel {name} must be ready for any region");
        plan.remarks.push(Obstacle { chain, reason, advice }.remark(
            module,
            RemarkKind::Analysis,
            "OMP133",
            &opening,
        ));
    }
}

/// Writes the workers' loop: wait, fetch the work, leave if there is none, run it if active, and wait again.
fn write_machine(
    module: &Module,
    kernel: &Kernel,
    wrappers: &[FunctionId],
    is_complete: bool,
    code: &mut Code,
) {
    let (function, thread) = (kernel.function, Operand::from(kernel.init));
    let body = &module[function].body;
    let workers = kernel.fork.expect("a candidate has a fork").workers;
    let (branch, slot) = (function.at(body.terminator(BlockId::ENTRY)).into(), code.stack_slot(function, 8));
    let (start, user) = code.split(branch);
    let exit = code.build(Build::BlockOf(function.at(body.terminator(workers)).into()));
    let [check, wait, fetched, mut choice, finish, done] = code.blocks(function);
    let is_main = code.insert(start, New::Compare(Predicate::Eq, thread, int(32, -1)));
    code.insert(start, New::Branch(is_main, user, check));

    // The main thread is the first of the last warp (`isInLastWarp` in Mapping.cpp).
    // The other threads of the main thread's warp must not arrive at a barrier in its stead.
    let (warp, size) = (code.warp_size(check), code.block_size(check));
    let last = code.insert(check, New::Binary(BinaryOp::Sub, size, int(32, 1)));
    let mask = code.insert(check, New::Binary(BinaryOp::Sub, int(32, 0), warp));
    let main = code.insert(check, New::Binary(BinaryOp::And, last, mask));
    let is_worker = code.insert(check, New::Compare(Predicate::Ult, thread, main));
    code.insert(check, New::Branch(is_worker, wait, exit));

    wait_for_main(code, wait, thread);
    let is_active = code.call(wait, FETCH, Type::Int(1), &[(POINTER, slot)]);
    let work = code.insert(wait, New::Load(POINTER, slot));
    let is_over = code.insert(wait, New::Compare(Predicate::Eq, work, NULL));
    code.insert(wait, New::Branch(is_over, exit, fetched));
    code.insert(fetched, New::Branch(is_active, choice, done));

    let arguments = || vec![int(16, 0), thread];
    let (tested, untested) = wrappers.split_at(wrappers.len() - usize::from(is_complete));
    for &wrapper in tested {
        let [run, next] = code.blocks(function);
        let is_this = code.insert(choice, New::Compare(Predicate::Eq, work, wrapper.into()));
        code.insert(choice, New::Branch(is_this, run, next));
        code.insert(run, New::Call(wrapper.into(), arguments()));
        code.insert(run, New::Jump(finish));
        choice = next;
    }
    code.insert(
        choice,
        untested.first().map_or(New::CallPointer(work, arguments()), |&it| New::Call(it.into(), arguments())),
    );
    code.insert(choice, New::Jump(finish));
    code.call(finish, FINISH, Type::Void, &[]);
    code.insert(finish, New::Jump(done));
    wait_for_main(code, done, thread);
    code.insert(done, New::Jump(wait));
}

/// Meets the main thread. The runtime has its own side of this inlined, so a link may have dropped the function.
fn wait_for_main(code: &mut Code<'_>, at: Operand, thread: Operand) {
    if Device::of(code.module).offers(code.module, WAIT) {
        code.call(at, WAIT, Type::Void, &[(POINTER, NULL), (I32, thread)]);
    } else if code.is_amdgcn {
        code.block_barrier(at);
    } else {
        code.call(at, "llvm.nvvm.barrier.cta.sync.all", Type::Void, &[(I32, int(32, WORKERS_BARRIER))]);
    }
}
