//! Simplifies the queries that no calling context answered: by launch bounds, and by asking only once.

use crate::code::int;
use crate::device::{Device, Kernel, field};
use crate::entries::Entries;
use crate::facts::{ReachedBy, Roles};
use crate::runtime::{Query, Routine};
use optimist_ir::*;

pub(crate) struct Queries;

fn is_bounded(routine: Routine) -> bool {
    matches!(routine, Routine::BlockSize | Routine::TeamCount)
}

/// The number that `read` gives for each kernel that reaches a function, if they are all known and give one.
pub(crate) fn of_kernels(
    solution: &Solution<'_>,
    function: FunctionId,
    read: impl Fn(&Kernel) -> Option<i64>,
) -> Option<Vec<i64>> {
    let (kernels, roles) = solution.get::<ReachedBy>(function);
    let kernels = kernels.members().filter(|_| !roles.is_empty() && !roles.contains(Roles::UNKNOWN))?;
    kernels.iter().map(|&kernel| read(Device::of(solution.program()).kernel(kernel)?)).collect()
}

/// The most teams that a launch can have. The host may launch any smaller number, down to one: by `OMP_NUM_TEAMS`,
/// or by the device's limit (`GenericKernelTy::getNumBlocks` in libomptarget). It never reads this field, so the
/// bound rests on clang giving the host the same constant, as it does if the kernel has the attribute too.
fn most_teams(module: &Module, kernel: &Kernel) -> Option<i64> {
    let stated = module[kernel.function].signature.function().string("omp_target_num_teams")?.parse().ok();
    let agrees = [0, 4].iter().all(|offset| kernel.field(module, field::TEAMS + offset, 32) == stated);
    stated.filter(|&teams| agrees && teams > 0)
}

/// The answer to a query, if the launch bounds give it. A launch may be smaller than its bounds, so they give
/// only a range unless they are one.
fn bound(solution: &Solution<'_>, call: &Call<'_>, routine: Routine, plan: &mut Plan) -> Option<i64> {
    let module = solution.program();
    let read = |kernel: &Kernel| match routine {
        Routine::TeamCount => most_teams(module, kernel),
        _ => kernel.most_threads(module).map(i64::from),
    };
    let most = of_kernels(solution, call.site.function, read)?.into_iter().max()?;
    if most > 1 && most < i32::MAX.into() && call.info.signature.result().range.is_none() {
        plan.annotate(
            Target::CallResult(call.site),
            Annotation::Range(Range { bits: 32, start: 1, end: most + 1 }),
        );
    }
    (most == 1).then_some(1)
}

fn replace(call: &Call<'_>, value: Operand, id: &'static str, verb: &str, plan: &mut Plan) {
    let site = call.site;
    let steps = vec![Step::ReplaceUses(site.function, Value::Inst(site.inst), value), Step::Erase(site)];
    plan.edits.push(Edit::Rewrite(Rewrite { steps }));
    let message =
        format!("Replaced the call of {} with {verb}.", call.function.map_or("", |callee| &callee.name));
    plan.remarks.push(Remark::new(RemarkKind::Passed, id, Position::Value(site), message));
}

impl Rewriter for Queries {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        let asked = module
            .functions()
            .filter(|&id| Device::of(module).row(id).is_some_and(|row| is_bounded(row.routine)));
        solver.seed::<ReachedBy>(
            asked.flat_map(|id| module.call_graph().callers(id)).map(|caller| caller.site.function),
        );
    }

    /// A region restores the runtime's state when it ends (`ValueRAII` in State.h), so within one function each
    /// answer stays the same.
    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        let (device, body) = (Device::of(module), &module[function].body);
        if !device.is_known || Entries::of(module).is_opaque(function) {
            return;
        }
        let mut asked = Vec::new();
        for call in module.calls(function).filter(|call| module[call.site].op == Op::Call) {
            let question = match device.routine(&call) {
                Some(Routine::Init) if device.kernel(function).is_none() => return,
                Some(routine)
                    if is_bounded(routine)
                        && let Some(answer) = bound(solution, &call, routine, plan) =>
                {
                    replace(&call, int(32, answer), "OMP180", "what the launch bounds say", plan);
                    continue;
                }
                Some(Routine::Query(Query::IsChosen)) => continue,
                Some(Routine::Query(query)) => Ok(query),
                Some(Routine::BlockSize | Routine::TeamCount | Routine::Constant) => Err(call.callee()),
                _ => continue,
            };
            let block = module[call.site].block;
            let is_after_init =
                device.kernel(function).is_none_or(|kernel| kernel.is_user_code(module, block));
            if is_after_init && body.cfg().rank(block).is_some() {
                asked.push(((question, module[call.site].ty), call));
            }
        }
        if asked.len() < 2 {
            return;
        }
        asked.sort_by_key(|(key, call)| (*key, body.dominators().subtree(module[call.site].block).start));
        let mut earlier = None;
        for (key, call) in asked {
            match earlier {
                Some((same, first)) if same == key && body.dominates(first, call.site.inst) => {
                    replace(
                        &call,
                        function.at(first).into(),
                        "OMP170",
                        "the result of an earlier call",
                        plan,
                    );
                }
                _ => earlier = Some((key, call.site.inst)),
            }
        }
    }
}
