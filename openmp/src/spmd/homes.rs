//! Where the locals of sequential code live once every thread runs it.

use super::Spine;
use super::objects::{Local, Objects};
use super::work::{Work, touches};
use crate::code::{Code, POINTER};
use crate::entries::Entries;
use crate::facts::Uses;
use crate::place::allocation::*;
use crate::place::budget::Budget;
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use rustc_hash::FxHashSet;

/// Every thread would have to fill its own copy of a larger variable, which costs more than sharing one.
const MOST_PRIVATE_BYTES: u64 = 4 << 10;

/// The locals that cannot be private.
#[derive(Default)]
pub(super) struct Homes {
    /// Their numbers in [`Objects::locals`].
    settled: FxHashSet<usize>,
    /// The globalized ones that the leader goes on getting from the runtime.
    pub allocated: FxHashSet<Site>,
}

/// Shares the classes of globalized variables that do not suit the stack.
pub(super) fn share_unfit(module: &Module, objects: &mut Objects) {
    let is_unfit = |local: &Local| match local {
        Local::Globalized(allocation) => {
            allocation.size.is_none_or(|size| size > MOST_PRIVATE_BYTES)
                || allocation.life(module) == Life::Overlapping
        }
        Local::Stack(_) | Local::Parameter(_) => false,
    };
    let unfit: Vec<_> =
        objects.locals.iter().filter(|(_, local)| is_unfit(local)).map(|local| local.0).collect();
    unfit.into_iter().for_each(|class| objects.share(class));
}

/// An instruction before a kernel's user code that writes to a local which is to be shared. All threads run it,
/// so only a store of what all of them have can stay.
pub(super) fn early_write(solution: &Solution<'_>, spine: &Spine, objects: &Objects) -> Option<Site> {
    let (module, body) = (solution.program(), &solution.program()[spine.function].body);
    let pointers = module.digest::<Pointers>(spine.function);
    let is_shared_local = |pointer| {
        let is_slot = matches!(pointers.trace(module, pointer).root(), Some(Root::Stack(_)));
        is_slot && objects.private(spine.function, pointer).is_none()
    };
    let init = spine.kernel?.init;
    body.block(BlockId::ENTRY).map(|inst| spine.function.at(inst)).find(|&site| {
        let is_same_everywhere = matches!(module[site].op, Op::Store(_)) && site < init;
        let writes =
            |(pointer, uses): &(Value, Uses)| uses.contains(Uses::WRITTEN) && is_shared_local(*pointer);
        spine.work[site.inst.index()] == Work::Scope(site.inst)
            || !is_same_everywhere && touches(solution, site).iter().any(writes)
    })
}

impl Homes {
    /// Finds room for the locals of shared classes that have none yet. It fails at one that cannot move.
    pub fn settle(&mut self, module: &Module, objects: &Objects, budget: &mut Budget) -> Result<(), Site> {
        for (number, (class, local)) in objects.locals.iter().enumerate() {
            if objects.is_private(*class) || !self.settled.insert(number) {
                continue;
            }
            let mut fits = |function, size, align| {
                !Entries::of(module).is_recursive(function) && budget.take(function, size, align)
            };
            match *local {
                Local::Globalized(ref it) => {
                    if !it.size.is_some_and(|size| {
                        it.life(module) == Life::Scoped && fits(it.site.function, size, it.align)
                    }) {
                        self.allocated.insert(it.site);
                    }
                }
                Local::Stack(site) => match module[site].op {
                    Op::Alloca { size, align }
                        if size != Access::UNKNOWN_SIZE
                            && module[site].block == BlockId::ENTRY
                            && can_relocate(module, site.function, Value::Inst(site.inst))
                            && fits(site.function, size.into(), align) => {}
                    _ => return Err(site),
                },
                Local::Parameter(function) => return Err(function.at(InstId(0))),
            }
        }
        Ok(())
    }

    /// Moves the locals.
    pub fn write(&self, module: &Module, objects: &Objects, code: &mut Code, plan: &mut Plan) {
        for (class, local) in &objects.locals {
            match (local, objects.is_private(*class)) {
                (Local::Globalized(it), is_private)
                    if let Some(size) = it.size.filter(|_| !self.allocated.contains(&it.site)) =>
                {
                    if is_private {
                        it.move_to_stack(size, &mut code.rewrite);
                        plan.remarks.push(stack_remark(it.site));
                    } else {
                        it.move_to_shared(size, &mut code.rewrite);
                        plan.remarks.push(shared_remark(it.site, size));
                    }
                }
                (&Local::Stack(site), false) if let Op::Alloca { size, align } = module[site].op => {
                    let global = code.step(shared_global(Some(site), size.into(), align));
                    let pointer = code.step(Step::CastPointer(global, POINTER));
                    code.build(Build::Relocate(site.function, Value::Inst(site.inst), pointer));
                }
                _ => {}
            }
        }
    }
}
