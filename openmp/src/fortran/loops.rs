//! Writes flang's loops out.
//!
//! `__kmpc_for_static_loop_4u(location, body, data, count, threads, chunk, once)` and its kin come to this where
//! no chunk is given, as flang 22 gives none (`NormalizedLoopNestNoChunk` in Workshare.cpp):
//!
//! ```text
//! for (i = team * threads + thread; i < count; i += teams * threads) {
//!     body(i, data);
//!     if (once) break;
//! }
//! ```
//!
//! A loop among threads has one team, and a loop among teams one thread.

use crate::code::{Code, I32, POINTER, TEAM_COUNT, TEAM_NUMBER, int};
use crate::device::Device;
use crate::runtime::{Among, Routine};
use optimist_ir::*;

const THREAD_NUMBER: &str = "omp_get_thread_num";

/// The edits for all of a module's loops.
pub(super) fn lower(module: &Module) -> Vec<Edit> {
    let device = Device::of(module);
    let routines = module
        .functions()
        .filter(|&id| device.row(id).is_some_and(|row| matches!(row.routine, Routine::Loop { .. })));
    let sites = routines.flat_map(|id| module.call_graph().callers(id)).map(|caller| caller.site);
    let own = sites.filter(|&site| device.is_user(module, site.function) && module[site].op == Op::Call);
    own.filter_map(|site| write(module, &module.call(site)?)).map(Edit::Rewrite).collect()
}

fn write(module: &Module, call: &Call<'_>) -> Option<Rewrite> {
    let (device, site, at) = (Device::of(module), call.site, call.site.into());
    let Routine::Loop { among, is_signed } = device.routine(call)? else { return None };
    let &[_, Value::Function(body), _, count, ref sizes @ .., once] = call.arguments() else { return None };
    let ty @ Type::Int(bits) = module.type_of(site.function, count) else { return None };
    let chunks = &sizes[usize::from(among != Among::Teams)..];
    let can_ask = match among {
        Among::Threads => device.offers(module, THREAD_NUMBER),
        Among::Teams | Among::Both => TEAM_COUNT.is_known(module),
    };
    let is_plain = module[body].result == Type::Void && *module[body].parameters == [ty, POINTER];
    (can_ask && is_plain && chunks.iter().all(|chunk| chunk.signed() == Some(0))).then_some(())?;
    let is_once = once.signed()? != 0;

    let mut code = Code::new(module);
    let [data, count, threads] = [2, 3, 4].map(|index| code.argument(site, index));
    let (thread, threads) = match among {
        Among::Threads => (code.call(at, THREAD_NUMBER, I32, &[]), threads),
        Among::Teams => (int(32, 0), int(bits, 1)),
        Among::Both => (code.thread_id(at), threads),
    };
    let (team, teams) = match among {
        Among::Threads => (int(32, 0), int(32, 1)),
        _ => (code.dimension(at, &TEAM_NUMBER), code.dimension(at, &TEAM_COUNT)),
    };
    let [thread, team, teams] =
        [thread, team, teams].map(|it| code.insert(at, New::Cast(CastOp::ZExt, it, ty)));
    let [skipped, stride] = [team, teams].map(|it| code.insert(at, New::Binary(BinaryOp::Mul, it, threads)));
    let first = code.insert(at, New::Binary(BinaryOp::Add, skipped, thread));
    let counter = code.stack_slot(site.function, u64::from(bits / 8));
    code.insert(at, New::Store(first, counter, None));

    let ((start, end), [test, round]) = (code.split(at), code.blocks(site.function));
    code.insert(start, New::Jump(test));
    let index = code.insert(test, New::Load(ty, counter));
    let goes_on = code
        .insert(test, New::Compare(if is_signed { Predicate::Slt } else { Predicate::Ult }, index, count));
    code.insert(test, New::Branch(goes_on, round, end));
    code.insert(round, New::Call(body.into(), vec![index, data]));
    let next = code.insert(round, New::Binary(BinaryOp::Add, index, stride));
    code.insert(round, New::Store(next, counter, None));
    code.insert(round, New::Jump(if is_once { end } else { test }));
    code.step(Step::Erase(site));
    code.build(Build::PromoteSlots(site.function));
    Some(code.rewrite)
}
