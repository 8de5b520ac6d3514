//! The `byval` parameters that cost no memory.
//!
//! `ptxas` passes a struct in registers if the callee only reads it at fixed places, and often goes on to read
//! the kernel's parameter in its stead. A reference would turn those reads into loads.

use crate::target::is_by_value;
use crate::widths::LONG_COPY;
use optimist_domains::pointer::{Next, Pointers, Use, for_each_use};
use optimist_domains::values::Live;
use optimist_framework::{Attribute, Cx, Lattice};
use optimist_ir::*;

/// A device function only reads its `byval` parameter at fixed places, or passes it on to one that does.
pub struct InRegisters;

impl Attribute for InRegisters {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "in_registers";

    fn known(module: &Module, parameter: Argument) -> Option<bool> {
        (!module[parameter.function].is_defined() || !Self::applies(module, parameter)).then_some(false)
    }

    fn update(parameter: Argument, cx: &mut Cx<'_, Self>) -> bool {
        let (module, function) = (cx.program(), parameter.function);
        let (pointers, own) = (module.digest::<Pointers>(function), Value::Argument(parameter.index));
        for_each_use(module, function, &Live::worst(), own, |site, pointer, used| {
            let is_fixed = pointers.trace(module, pointer).in_argument().is_some();
            match used {
                Use::Access(_, ModRef::READ) if is_fixed => {}
                Use::Argument(call, 1)
                    if is_fixed
                        && call.intrinsic() == Some(Intrinsic::Copy)
                        && call.arguments()[2].unsigned().is_some_and(|length| length < LONG_COPY) => {}
                Use::Argument(call, index) if is_fixed && call.parameter_has(index, Flags::BYVAL) => {
                    let is_seen = call.function.is_some_and(|f| f.is_exact() && index < f.parameters.len());
                    if let Some(callee) = call.callee().filter(|_| is_seen) {
                        cx.inherit(callee.argument(index), "is passed on to memory", site);
                    }
                }
                _ => cx.lower(&false, "is used other than by a read at a fixed place", site),
            }
            if cx.is_worst() { Next::Stop } else { Next::Continue }
        });
        true
    }
}

impl Fact for InRegisters {
    const ABOUT: &'static str = "a device function's by-value parameter needs no memory";

    fn applies(module: &Module, parameter: Argument) -> bool {
        is_by_value(module, parameter) && module[parameter.function].convention != Convention::Kernel
    }
}
