//! Replaces calls of the runtime with what they come to in one context.

use super::context::{Context, Launch, Team};
use crate::code::{Code, I32, NULL, int};
use crate::device::{Device, Mode};
use crate::entries::Entries;
use crate::facts::{Effects, body_effects};
use crate::regions::{Region, argument};
use crate::runtime::{Query, Routine};
use crate::static_loop::{self, Schedule};
use optimist_ir::*;

/// The rewrite of one function in one context.
pub(crate) struct Folder<'a, 'm> {
    pub solution: &'a Solution<'m>,
    pub code: &'a mut Code<'m>,
    pub remarks: &'a mut Vec<Remark>,
    /// Whether it has made a barrier.
    pub has_barrier: bool,
}

impl Folder<'_, '_> {
    pub fn fold(&mut self, call: &Call<'_>, context: Context) {
        let (module, site) = (self.solution.program(), call.site);
        if let Some(region) = Region::of(module, call) {
            return self.region(&region, context);
        }
        let has_team = context.team != Team::Unknown;
        match Device::of(module).routine(call).filter(|_| module[site].op == Op::Call) {
            Some(Routine::Query(query)) => {
                let Some(answer) = self.answer(call, query, context) else { return };
                self.code.replace(site, answer);
            }
            Some(Routine::StaticLoop { is_signed }) if has_team => {
                let schedule @ (Schedule::Chunks | Schedule::Even) = Schedule::of(call) else { return };
                let team = (self.thread_number(site, context.team), self.team_size(site, context.team));
                static_loop::expand(self.code, module, call, schedule, is_signed, team);
            }
            Some(Routine::Barrier) if has_team => {
                match context.team {
                    // The runtime flushes for a team of one (`__kmpc_barrier` in Synchronization.cpp).
                    Team::One => self.code.flush(site.into()),
                    Team::Counted => self.code.counted_barrier(site),
                    _ if context.is_in_step => self.code.barrier(site.into()),
                    _ => _ = self.code.block_barrier(site.into()),
                }
                self.has_barrier |= context.team != Team::One;
                self.code.step(Step::Erase(site));
            }
            Some(Routine::Reduce) if matches!(context.team, Team::One | Team::Each) => {
                self.code.replace(site, int(32, 1))
            }
            Some(Routine::Empty) => {
                self.code.step(Step::Erase(site));
                return;
            }
            _ => return,
        }
        let name = call.function.map_or("", |callee| &callee.name);
        self.remark(
            "OMP180",
            site,
            format!("Replaced the call of {name} with what it comes to in its context."),
        );
    }

    fn remark(&mut self, id: &'static str, site: Site, message: impl Into<String>) {
        self.remarks.push(Remark::new(RemarkKind::Passed, id, Position::Value(site), message));
    }

    fn barrier(&mut self, site: Site) {
        self.has_barrier = true;
        self.code.barrier(site.into());
    }

    fn thread_number(&mut self, site: Site, team: Team) -> Operand {
        if matches!(team, Team::One | Team::Each) { int(32, 0) } else { self.code.thread_id(site.into()) }
    }

    fn team_size(&mut self, site: Site, team: Team) -> Operand {
        match team {
            Team::One | Team::Each => int(32, 1),
            Team::First(threads) => {
                let (block, most) = (self.code.block_size(site.into()), int(32, threads.into()));
                let is_smaller = self.code.insert(site.into(), New::Compare(Predicate::Ult, block, most));
                self.code.insert(site.into(), New::Select(is_smaller, block, most))
            }
            Team::Counted => self.code.counted_size(site.into()),
            Team::Block | Team::Unknown => self.code.block_size(site.into()),
        }
    }

    fn answer(&mut self, call: &Call<'_>, query: Query, context: Context) -> Option<Operand> {
        let (site, team) = (call.site, Some(context.team).filter(|&team| team != Team::Unknown));
        let Type::Int(bits) = self.solution.program()[site].ty else { return None };
        Some(match query {
            Query::ThreadNumber => self.thread_number(site, team?),
            Query::TeamSize => self.team_size(site, team?),
            Query::Level => int(bits, context.level.into()),
            Query::IsActive if context.team == Team::Counted => {
                let size = self.code.counted_size(site.into());
                let is_active = self.code.insert(site.into(), New::Compare(Predicate::Ugt, size, int(32, 1)));
                self.code.insert(site.into(), New::Cast(CastOp::ZExt, is_active, I32))
            }
            Query::IsActive => int(bits, context.is_active?.into()),
            Query::IsSpmd => int(bits, (context.mode? == Mode::Spmd).into()),
            Query::IsChosen => {
                let number = self.thread_number(site, team?);
                let filter =
                    if call.arguments().len() > 2 { self.code.argument(site, 2) } else { int(32, 0) };
                let is_chosen = self.code.insert(site.into(), New::Compare(Predicate::Eq, number, filter));
                self.code.insert(site.into(), New::Cast(CastOp::ZExt, is_chosen, I32))
            }
        })
    }

    fn region(&mut self, region: &Region<'_>, context: Context) {
        let body = body_effects(&mut self.solution, region);
        let (launch, inner) = context.launch(self.solution.program(), region, body);
        let site = region.call.site;
        // The runtime has barriers with fences around a region (`__kmpc_parallel_spmd` in Parallelism.cpp). Code that
        // is being converted gets its own where it needs them.
        let keeps_barriers =
            context.start.is_some_and(|start| start.mode == Mode::Spmd && !start.is_converted);
        match launch {
            Launch::Runtime => {
                let is_counted = inner.is_some_and(|inner| inner.team == Team::Counted);
                let size = is_counted.then(|| self.code.count_team(region, body.contains(Effects::REDUCES)));
                return self.leave_to_runtime(region, context, size);
            }
            Launch::Skip => self.remark("OMP160", site, "Removed a parallel region that has no effect."),
            Launch::Serial => {
                self.call_body(region, Team::One);
                self.remark("OMP-direct", site, "Called a parallel region directly, as one thread runs it.");
            }
            Launch::Direct(threads) => {
                if keeps_barriers {
                    self.barrier(site);
                }
                let first = self.call_body(region, Team::Block);
                if let Some(threads) = threads {
                    self.code.guard(first, site.into(), threads);
                }
                self.remark("OMP-direct", site, "Called a parallel region directly, as its team is known.");
            }
        }
        if keeps_barriers && launch != Launch::Serial {
            self.barrier(site);
        }
        self.code.step(Step::Erase(site));
    }

    /// Calls the body as the runtime would. Returns the first instruction that it makes.
    fn call_body(&mut self, region: &Region<'_>, team: Team) -> Operand {
        let (site, at) = (region.call.site, region.call.site.into());
        let body = region.body.expect("a region that needs no runtime has a known body");
        let numbers = [(); 2].map(|()| self.code.stack_slot(site.function, 4));
        let first = self.code.insert(at, New::Store(int(32, 0), numbers[1], None));
        let number = self.thread_number(site, team);
        self.code.insert(at, New::Store(number, numbers[0], None));
        let captures = self.code.argument(site, argument::CAPTURES);
        self.code.call_body(at, body, numbers, captures);
        // clang calls every body `norecurse`, which a direct call would let LLVM act on.
        if Entries::of(self.solution.program()).is_recursive(body) {
            self.code.step(Step::Annotate(Target::Function(body), Annotation::Remove(Flags::NORECURSE)));
        }
        // With the array gone, the captures are seen to be plain arguments.
        self.code.build(Build::PromoteSlots(site.function));
        first
    }

    /// `size` is that of a counted team.
    fn leave_to_runtime(&mut self, region: &Region<'_>, context: Context, size: Option<Operand>) {
        let site = region.call.site;
        // Only the workers of a generic kernel use the wrapper, and they run no nested region.
        if region.wrapper().is_some() && context.start.is_none_or(|start| start.mode == Mode::Spmd) {
            self.code.step(Step::SetOperand(site, argument::WRAPPER, NULL));
        }
        // In SPMD mode every thread would run a region whose condition is false. A team of one runs it once.
        let may_be_off = context.is_converted() && region.condition() != Some(true);
        let size = size.or_else(|| {
            may_be_off.then(|| {
                let wanted = self.code.argument(site, argument::THREADS);
                self.code.unless_off(region, wanted)
            })
        });
        if let Some(size) = size {
            self.code.step(Step::SetOperand(site, argument::THREADS, size));
            self.code.step(Step::SetOperand(site, argument::CONDITION, int(32, 1)));
        }
    }
}
