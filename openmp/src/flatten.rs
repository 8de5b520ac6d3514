//! Makes one loop of the two that `distribute parallel for` is lowered to.
//!
//! By default each team takes chunks of one iteration per thread, and starts a parallel region for each, with
//! its barriers and its reduction. Here a team starts one region, which runs from the team's first chunk to
//! the end of the loop with a stride of all threads of all teams. Each thread runs the same iterations in
//! the same order. All that is lost is the order between chunks, which `distribute` does not promise.

use crate::code::{Code, TEAM_COUNT};
use crate::device::{Device, Mode};
use crate::runtime::Routine;
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use rustc_hash::FxHashMap;

/// The runtime's numbers for chunks that go to teams, and to threads, in turn.
const TEAM_CHUNKS: i64 = 91;
const THREAD_CHUNKS: i64 = 33;

/// A call that shares out a loop, and the stack slots through which it answers.
struct Share {
    site: Site,
    lower: Value,
    upper: Value,
    stride: Value,
    chunk: Value,
    /// The width of the loop's counter.
    bits: u8,
}

/// The only call of its kind in a function.
fn only_call(module: &Module, function: FunctionId, is_kind: impl Fn(Routine) -> bool) -> Option<Call<'_>> {
    let mut calls =
        module.calls(function).filter(|call| Device::of(module).routine(call).is_some_and(&is_kind));
    calls.next().filter(|call| calls.next().is_none() && module[call.site].op == Op::Call)
}

impl Share {
    /// A function's only shared loop, if it has this schedule and nothing asks who runs the last iteration.
    fn of(module: &Module, function: FunctionId, schedule: i64) -> Option<Share> {
        let body = &module[function].body;
        let call = only_call(module, function, |routine| matches!(routine, Routine::StaticLoop { .. }))?;
        let &[_, _, kind, last, lower, upper, stride, step, chunk] = call.arguments() else { return None };
        let Type::Int(bits) = module.type_of(function, step) else { return None };
        let root = |pointer| module.digest::<Pointers>(function).trace(module, pointer).root();
        let is_slot = |pointer| matches!(root(pointer), Some(Root::Stack(_)));
        let mut loads = body.inst_ids().filter(|&inst| matches!(body[inst].op, Op::Load(_)));
        let is_unread = loads.all(|load| root(body.operands(load)[0]) != root(last));
        let is_plain = kind.signed() == Some(schedule) && step.signed() == Some(1) && is_unread;
        (is_plain && [last, lower, upper, stride].into_iter().all(is_slot) && module[function].is_editable())
            .then_some(Share { site: call.site, lower, upper, stride, chunk, bits })
    }

    fn after(&self) -> Operand {
        self.site.function.at(InstId(self.site.inst.0 + 1)).into()
    }

    fn operand(&self, value: Value) -> Operand {
        Operand::Existing(self.site.function, value)
    }
}

/// The value that `value` is a conversion of.
fn uncast(body: &Body, mut value: Value) -> Value {
    for _ in 0..3 {
        let Some(inst) = value.inst().filter(|&inst| matches!(body[inst].op, Op::Cast(_))) else { break };
        value = body.operands(inst)[0];
    }
    value
}

/// Whether only the threads of one kernel in SPMD mode run a function, outside any region.
fn is_teams_function(module: &Module, mut function: FunctionId) -> bool {
    for _ in 0..4 {
        if let Some(kernel) = Device::of(module).kernel(function) {
            return kernel.mode == Mode::Spmd;
        }
        let Some([Caller { site, callback: None, .. }]) = module.call_graph().all_callers(function) else {
            break;
        };
        function = site.function;
    }
    false
}

/// The only store to one element of a region's arguments, if it stores what the team was given in `slot`.
/// A loop that is flat already stores the bound that it had before it was shared out.
fn passes(module: &Module, teams: &Share, region: &Call<'_>, element: i64, slot: Value) -> Option<Site> {
    let function = region.site.function;
    let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
    let array =
        pointers.trace(module, region.arguments()[7]).root().filter(|root| matches!(root, Root::Stack(_)));
    let mut stores = body.inst_ids().filter(|&inst| {
        let is_element = |address| {
            let trace = pointers.trace(module, address);
            trace.root() == array && trace.offset.exact().is_none_or(|offset| offset == 8 * element)
        };
        array.is_some() && matches!(body[inst].op, Op::Store(_)) && is_element(body.operands(inst)[1])
    });
    let store = stores.next().filter(|_| stores.next().is_none())?;
    let load = uncast(body, body.operands(store)[0]).inst()?;
    let is_given = matches!(body[load].op, Op::Load(_)) && body.operands(load)[0] == slot;
    (is_given && body.dominates(teams.site.inst, load)).then_some(function.at(store))
}

/// Whether a parameter is stored to one of a loop's slots before the loop is shared out.
fn takes(module: &Module, share: &Share, parameter: u32, slot: Value) -> bool {
    let body = &module[share.site.function].body;
    body.users(slot).iter().any(|&user| {
        matches!(body[user].op, Op::Store(_))
            && uncast(body, body.operands(user)[0]) == Value::Argument(parameter)
            && body.dominates(user, share.site.inst)
    })
}

/// The two loops of one combined construct.
struct Nest {
    teams: Share,
    threads: Share,
    /// The store that gives the region its upper bound.
    bound: Site,
}

impl Nest {
    fn find(module: &Module, function: FunctionId) -> Option<Nest> {
        let (body, teams) = (&module[function].body, Share::of(module, function, TEAM_CHUNKS)?);
        let chunk = module.call(function.at(uncast(body, teams.chunk).inst()?))?;
        let region = only_call(module, function, |routine| routine == Routine::Parallel)?;
        let &[_, _, condition, size, _, Value::Function(outlined), ..] = region.arguments() else {
            return None;
        };
        let threads = Share::of(module, outlined, THREAD_CHUNKS)?;
        passes(module, &teams, &region, 0, teams.lower)?;
        let bound = passes(module, &teams, &region, 1, teams.upper)?;
        // A chunk must be exactly one iteration for each thread of the region.
        let is_whole_block = Device::of(module).routine(&chunk) == Some(Routine::BlockSize)
            && (condition.signed(), size.signed(), threads.chunk.signed()) == (Some(1), Some(-1), Some(1))
            && is_teams_function(module, function);
        let is_nested = takes(module, &threads, 2, threads.lower)
            && takes(module, &threads, 3, threads.upper)
            && teams.bits == threads.bits;
        (is_whole_block && is_nested).then_some(Nest { teams, threads, bound })
    }

    fn flatten(&self, module: &Module) -> Rewrite {
        let (Nest { teams, threads, bound }, mut code) = (self, Code::new(module));
        let (counter, count) = (Type::Int(teams.bits), code.dimension(threads.after(), &TEAM_COUNT));
        let mut add = |at: Operand, new: New| code.insert(at, new);

        // The team's first step now ends its loop. The chunk's end is moved back so that it cannot overflow.
        let end = add(teams.site.into(), New::Load(counter, teams.operand(teams.upper)));
        let start = add(teams.after(), New::Load(counter, teams.operand(teams.lower)));
        let rest = add(teams.after(), New::Binary(BinaryOp::Sub, end, start));
        let step =
            add(teams.after(), New::Binary(BinaryOp::Add, rest, teams.operand(Value::int(teams.bits, 1))));
        add(teams.after(), New::Store(step, teams.operand(teams.stride), None));
        add(teams.after(), New::Store(start, teams.operand(teams.upper), None));

        let count = add(threads.after(), New::Cast(CastOp::ZExt, count, counter));
        let stride = add(threads.after(), New::Load(counter, threads.operand(threads.stride)));
        let stride = add(threads.after(), New::Binary(BinaryOp::Mul, stride, count));
        add(threads.after(), New::Store(stride, threads.operand(threads.stride), None));

        let end = add((*bound).into(), New::Cast(CastOp::ZExt, end, Type::Int(64)));
        let end = add((*bound).into(), New::Cast(CastOp::IntToPtr, end, Type::Pointer(0)));
        code.step(Step::SetOperand(*bound, 0, end));
        code.rewrite
    }
}

pub(crate) struct Flatten;

impl Rewriter for Flatten {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let (module, device) = (solution.program(), Device::of(solution.program()));
        let users = module.definitions().filter(|&function| device.is_user(module, function));
        let nests: Vec<_> = users.filter_map(|function| Nest::find(module, function)).collect();
        if nests.is_empty() || !TEAM_COUNT.is_known(module) {
            return;
        }
        let mut mentions: FxHashMap<Value, u32> = FxHashMap::default();
        for (_, value) in module.definitions().flat_map(|function| module[function].body.references()) {
            *mentions.entry(*value).or_default() += 1;
        }
        for nest in nests {
            let outlined = nest.threads.site.function;
            let is_called =
                module.call_graph().callers(outlined).iter().any(|caller| caller.callback.is_none());
            if mentions[&Value::Function(outlined)] == 1 && !module[outlined].has_hidden_uses && !is_called {
                plan.edits.push(Edit::Rewrite(nest.flatten(module)));
                let message =
                    "Each team now starts one parallel region for this loop, instead of one for each chunk.";
                plan.remarks.push(Remark::new(
                    RemarkKind::Passed,
                    "OMP-flatten",
                    nest.teams.site.position(),
                    message,
                ));
            }
        }
    }
}
