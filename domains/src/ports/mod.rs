//! Facts about arguments and results of any type, and the walk over the values that flow into them.

mod fpclass;
mod noundef;
mod returned;

pub use fpclass::FpClasses;
pub use noundef::NoUndef;
pub use returned::Returned;

use crate::values::{Liveness, known_callers};
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// Whether nothing can be deduced for a port: the body may not be what runs, or the argument's
/// attributes are part of the calling convention, as with a copy.
#[inline]
pub fn is_closed(module: &Module, port: Port) -> bool {
    !module[port.function()].is_exact()
        || module.port_attributes(port).has(Flags::COPIED | Flags::BYREF | Flags::SWIFTERROR)
}

/// The value that one call passes for a parameter, if it is known and has the parameter's type.
#[inline]
pub fn passed(module: &Module, parameter: Argument, caller: Caller) -> Option<Value> {
    let value = caller.argument(module, parameter.index as usize)?;
    if caller.callback.is_some() {
        let ty = module.port_type(parameter.into());
        return (module.type_of(caller.site.function, value) == ty
            && !matches!(ty, Type::Data | Type::Other))
        .then_some(value);
    }
    let is_copied = caller.makes_copies
        && module.call(caller.site)?.info.signature.parameter(parameter.index as usize).has(Flags::COPIED);
    (!is_copied).then_some(value)
}

/// What the source at `site` itself states of the value that it gives to a port.
#[inline]
pub fn stated_at(module: &Module, port: Port, site: Site) -> &Attributes {
    let Port::Argument(argument) = port else { return Attributes::none() };
    match module.call(site).filter(|call| call.callee() == Some(argument.function)) {
        Some(call) => call.info.signature.parameter(argument.index as usize),
        None => Attributes::none(),
    }
}

/// Calls `each` with every value that flows into a port, until it returns false: what live calls pass for an
/// argument, or what live returns give. `A` must read [`Liveness`].
///
/// Returns false if the sources are not all known, or if there are none. What holds of all of no values
/// would be sound, but it would describe no function that a reader recognizes.
pub fn for_each_source<'m, A: Attribute<Program = Module>>(
    cx: &mut Cx<'m, A>,
    port: Port,
    mut each: impl FnMut(&mut Cx<'m, A>, Site, Value) -> bool,
) -> bool {
    let (module, function) = (cx.program(), port.function());
    let Port::Argument(parameter) = port else {
        let (live, body) = (cx.peek::<Liveness>(function), &module[function].body);
        cx.acquit();
        let mut returns = live.returns(body).peekable();
        let has_any = returns.peek().is_some();
        returns.all(|inst| each(cx, function.at(inst), body.operands(inst)[0]));
        return has_any;
    };
    let mut has_any = false;
    for calls in known_callers(module, function)
        .unwrap_or_default()
        .chunk_by(|a, b| a.site.function == b.site.function)
    {
        let live = cx.peek::<Liveness>(calls[0].site.function);
        for &caller in calls.iter().filter(|caller| live.is_called() && live.contains(caller.site.inst)) {
            let Some(value) = passed(module, parameter, caller) else { return false };
            cx.acquit();
            has_any = true;
            if !each(cx, caller.site, value) {
                return true;
            }
        }
    }
    has_any
}
