//! Where a globalized variable may live.

use super::allocation::{Allocation, Life, can_grow_stack};
use crate::device::Device;
use crate::entries::Entries;
use crate::facts::*;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// A larger variable is not put on the stack, as every thread of the launch would get that much more.
const MOST_STACK_BYTES: u64 = 16 << 10;

fn applies(module: &Module, site: Site) -> bool {
    Allocation::at(module, site).is_some() && Device::of(module).is_user(module, site.function)
}

/// No other thread can get the variable's address, so it may live on its thread's stack; LLVM's `AAHeapToStack`.
///
/// A GPU has no atomic access to a stack. A region runs on other threads only if the main thread of a generic kernel starts it. In SPMD mode each
/// thread hands the body its own captures, and a nested region runs on the thread that starts it.
pub struct HeapToStack;

impl Attribute for HeapToStack {
    type Program = Module;
    type Key = Site;
    type State = bool;
    const NAME: &'static str = "heap-to-stack";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<ArgumentUses>().add::<AssumptionInfo>().add::<ReachedBy>();
    }

    fn update(site: Site, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        let Some(allocation) = Allocation::at(module, site) else { return false };
        match allocation.size {
            None => return cx.give_up("has a size that is not constant", site),
            Some(size) if size > MOST_STACK_BYTES => return cx.give_up("is too large for the stack", site),
            Some(_) => {}
        }
        visit_uses(cx, site.function, Value::Inst(site.inst), |cx, uses, user| {
            cx.lower(&!uses.intersects(Uses::ESCAPES | Uses::RETURNED), "may have its address kept", user);
            cx.lower(&!uses.contains(Uses::ATOMIC), "may be accessed atomically", user);
            if uses.contains(Uses::CAPTURED) {
                let has_workers = Roles::GENERIC_SEQUENTIAL | Roles::UNKNOWN;
                let is_shared = cx.get::<ReachedBy>(site.function).1.intersects(has_workers);
                cx.lower(&!is_shared, "may be used by the workers of a generic kernel", user);
            }
        });
        if allocation.life(module) == Life::Overlapping {
            return cx.give_up("may be made again before it is freed", site);
        }
        can_grow_stack(module, site.function) || cx.give_up("is in a function with a `musttail` call", site)
    }
}

impl Fact for HeapToStack {
    const ABOUT: &'static str = "the globalized variable may live on its thread's stack";

    fn applies(module: &Module, site: Site) -> bool {
        applies(module, site)
    }
}

/// A team never has two of the variable at once, so one place in shared memory can hold it; LLVM's
/// `AAHeapToShared`.
pub struct HeapToShared;

impl Attribute for HeapToShared {
    type Program = Module;
    type Key = Site;
    type State = bool;
    const NAME: &'static str = "heap-to-shared";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<MainThreadOnly>().add::<ReachedBy>();
    }

    fn update(site: Site, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        let Some(allocation) = Allocation::at(module, site) else { return false };
        if allocation.size.is_none() {
            return cx.give_up("has a size that is not constant", site);
        }
        let is_alone = is_main_thread_only(cx, site.function, module[site].block);
        cx.lower(&is_alone, "may be made by more threads than the main one", site);
        if Entries::of(module).is_recursive(site.function) {
            return cx.give_up("is in a recursive function", site);
        }
        allocation.life(module) == Life::Scoped || cx.give_up("may be made again before it is freed", site)
    }
}

impl Fact for HeapToShared {
    const ABOUT: &'static str = "only the main thread makes the globalized variable, and never two at once";

    fn applies(module: &Module, site: Site) -> bool {
        applies(module, site)
    }
}
