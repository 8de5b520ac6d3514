//! What is done with a pointer, in its function, in callees and in the regions that capture it.
//!
//! `core` sees a capture as an escape into the runtime. Here it is an argument of the region's body.

use super::{AssumptionInfo, assumes, union_lattice};
use crate::device::Device;
use crate::entries::Entries;
use crate::regions::Handovers;
use crate::runtime::Routine;
use optimist_domains::pointer::{Next, Use, for_each_use};
use optimist_domains::values::Live;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;

bitflags::bitflags! {
    /// What may be done with a pointer, or with one computed from it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Uses: u8 {
        /// It is read through.
        const READ = 1;
        /// It is written through.
        const WRITTEN = 2;
        /// A parallel region captures it.
        const CAPTURED = 4;
        /// A parallel region writes through it.
        const WRITTEN_IN_REGION = 8;
        /// It is returned.
        const RETURNED = 16;
        /// It is stored, its address is looked at, or unknown code may keep it.
        const ESCAPES = 32;
        /// It may be accessed atomically, which a GPU cannot do to a thread's stack.
        const ATOMIC = 64;
    }
}
union_lattice!(Uses);

impl Uses {
    /// All that may follow from an escape.
    pub const ESCAPE: Uses = Uses::all().difference(Uses::RETURNED);

    fn of(access: ModRef) -> Uses {
        Uses::from_bits_retain(access.bits())
    }
}

/// What a function does with a pointer argument.
pub struct ArgumentUses;

/// What a call does with one argument. The caller must read [`ArgumentUses`] and [`AssumptionInfo`].
pub fn uses_at<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>, index: usize) -> Uses {
    let module = facts.program();
    if call.parameter_has(index, Flags::BYVAL) {
        return Uses::READ;
    }
    if let Some(callee) = call.callee() {
        if let Some(row) = Device::of(module).row(callee) {
            return row.uses(index);
        }
        if !Entries::of(module).is_opaque(callee) && index < module[callee].parameters.len() {
            return facts.get::<ArgumentUses>(callee.argument(index));
        }
    }
    let mut access = Uses::of(call.parameter_access(index));
    // Code that is not seen may read and write in one atomic update.
    let is_plain = call.function.is_some_and(|callee| callee.is_library) || !call.bulk_addresses().is_empty();
    access.set(Uses::ATOMIC, access == Uses::READ | Uses::WRITTEN && !is_plain);
    match call.intrinsic() {
        Some(Intrinsic::Lifetime) => Uses::empty(),
        _ if !call.parameter_captures(index).is_empty() => Uses::ESCAPE,
        Some(_) => access,
        None if call.has(Flags::NOSYNC) || assumes(facts, call, &["omp_no_openmp", "omp_no_parallelism"]) => {
            access
        }
        None => in_region(access),
    }
}

/// What a region's uses of a capture are to the code that starts it.
fn in_region(uses: Uses) -> Uses {
    let written = if uses.contains(Uses::WRITTEN) { Uses::WRITTEN_IN_REGION } else { Uses::empty() };
    uses | written | Uses::CAPTURED
}

/// Calls `each` with every use of `root`. The caller must read [`ArgumentUses`] and [`AssumptionInfo`].
pub fn visit_uses<'m, F: Facts<'m, Module>>(
    facts: &mut F,
    function: FunctionId,
    root: Value,
    mut each: impl FnMut(&mut F, Uses, Site),
) {
    let module = facts.program();
    let routine = |site| Device::of(module).routine(&module.call(site)?);
    let is_allocation = root.inst().is_some_and(|inst| routine(function.at(inst)) == Some(Routine::Alloc));
    for_each_use(module, function, &Live::worst(), root, |site, pointer, used| {
        let uses = match used {
            Use::Access(how, access) if how.ordering != Ordering::Plain => Uses::of(access) | Uses::ATOMIC,
            Use::Access(_, access) => Uses::of(access),
            // Two pointers into objects that stay with their thread compare alike in every thread.
            Use::Compared(..) => Uses::empty(),
            Use::Argument(..) if is_allocation && pointer == root && routine(site) == Some(Routine::Free) => {
                Uses::empty()
            }
            Use::Argument(call, index) => uses_at(facts, &call, index),
            Use::Stored(_) => match module.digest::<Handovers>(function).receivers(site.inst) {
                Some(receivers) => receivers
                    .iter()
                    .map(|&receiver| in_region(facts.get::<ArgumentUses>(receiver)) - Uses::RETURNED)
                    .collect(),
                None => Uses::ESCAPE,
            },
            Use::Returned => Uses::RETURNED,
            Use::Called | Use::Address | Use::Escapes => Uses::ESCAPE,
        };
        if matches!(used, Use::Argument(..)) && uses.contains(Uses::RETURNED) {
            each(facts, uses - Uses::RETURNED, site);
            return Next::Follow;
        }
        each(facts, uses, site);
        Next::Continue
    });
}

/// All uses of `root`. The caller must read [`ArgumentUses`] and [`AssumptionInfo`].
pub fn uses_of<'m>(facts: &mut impl Facts<'m, Module>, function: FunctionId, root: Value) -> Uses {
    let mut all = Uses::empty();
    visit_uses(facts, function, root, |_, uses, _| all |= uses);
    all
}

impl Attribute for ArgumentUses {
    type Program = Module;
    type Key = Argument;
    type State = Uses;
    const NAME: &'static str = "openmp-uses";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<AssumptionInfo>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Uses> {
        if !module.port_type(argument.into()).is_pointer() {
            return Some(Uses::ESCAPE);
        }
        if module[argument.function].is_defined()
            && module[argument.function].body.users(Value::Argument(argument.index)).is_empty()
            && module[argument.function].is_exact()
        {
            return Some(Uses::empty());
        }
        Entries::of(module).is_opaque(argument.function).then_some(Uses::ESCAPE)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Uses {
        let root = Value::Argument(argument.index);
        visit_uses(cx, argument.function, root, |cx, uses, site| cx.lower(&uses, "is used", site));
        Uses::empty()
    }
}

impl Fact for ArgumentUses {
    const ABOUT: &'static str = "what the function and its parallel regions may do with a pointer argument";

    fn applies(module: &Module, argument: Argument) -> bool {
        module.port_type(argument.into()).is_pointer()
            && Device::of(module).is_user(module, argument.function)
    }

    fn show(_: &dyn Names, _: Argument, uses: &Uses) -> serde_json::Value {
        uses.names()
    }
}
