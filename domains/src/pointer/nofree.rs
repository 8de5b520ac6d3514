//! `nofree` on arguments: nothing is freed through a pointer based on the argument.
//!
//! Freeing is a call that writes. So the argument is safe if the function frees nothing, or if each call that
//! is given it keeps it safe and nothing is freed once the right to write through it has escaped. An `sret`
//! argument is promised to last for the whole call. So is a Rust reference, which is the only thing that `rustc`
//! marks both `noalias` and `dereferenceable`. Clang gives the same marks to `int p[restrict static 4]`, which may
//! be freed.

use super::held::{self, local_copy};
use super::{Capturing, Next, Use, captures_at, for_each_use, is_pointer, receiver};
use crate::function::{NoFree, may_free};
use crate::values::{Live, Liveness};
use fixedbitset::FixedBitSet;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;

/// The function does not free what an argument points to.
pub struct NotFreed;

/// Whether anything that can run after `site` may free memory. `clean` has what earlier searches passed, none
/// of which found any.
fn may_free_after(cx: &mut Cx<'_, NotFreed>, live: &Live, site: Site, clean: &mut FixedBitSet) -> bool {
    let (module, body) = (cx.program(), &cx.program()[site.function].body);
    clean.grow(body.len());
    let (mut pending, mut inst) = (Vec::new(), site.inst);
    if body[inst].op == Op::Unknown {
        return true;
    }
    loop {
        let block = body[inst].block;
        match inst == body.terminator(block) {
            true => pending.extend(live.successors(body, block).map(|next| InstId(body.span(next).start))),
            false => pending.push(InstId(inst.0 + 1)),
        }
        let Some(next) = std::iter::from_fn(|| pending.pop()).find(|next| !clean.put(next.index())) else {
            return false;
        };
        inst = next;
        if matches!(body[inst].op, Op::Unknown)
            || module.call(site.function.at(inst)).is_some_and(|call| may_free(cx, &call))
        {
            return true;
        }
    }
}

impl Attribute for NotFreed {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "not-freed";

    fn reads(reads: &mut Reads<'_>) {
        held::add_reads(reads.add::<Liveness>().alongside::<NoFree>());
    }

    fn known(module: &Module, argument: Argument) -> Option<bool> {
        let stated = module.port_attributes(argument.into());
        let is_reference =
            module.header().is_from_rustc && stated.has(Flags::NOALIAS) && stated.dereferenceable > 0;
        let is_stated = stated.has(Flags::NOFREE | Flags::READONLY | Flags::READNONE)
            || module[argument.function].is_exact() && (stated.has(Flags::SRET) || is_reference);
        (is_stated || !module[argument.function].is_exact() || !is_pointer(module, argument))
            .then_some(is_stated)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        if cx.get::<NoFree>(argument.function) {
            return true;
        }
        let live = cx.peek::<Liveness>(argument.function);
        let mut clean = FixedBitSet::new();
        for_each_use(
            cx.program(),
            argument.function,
            &live,
            Value::Argument(argument.index),
            |site, _, used| {
                let mut captures = Captures::empty();
                match used {
                    Use::Stored(_)
                        if !cx.get::<Capturing>(argument).intersects(Captures::PROVENANCE)
                            && local_copy(cx, &live, site)
                                .is_some_and(|how| !how.contains(ModRef::WRITE)) => {}
                    Use::Stored(_) | Use::Escapes => captures = Captures::ESCAPED,
                    Use::Argument(call, index) => {
                        captures = captures_at(cx, &call, index);
                        let is_safe = call.parameter_has(index, Flags::NOFREE)
                            || !call.parameter_access(index).contains(ModRef::WRITE);
                        if !is_safe && may_free(cx, &call) {
                            match receiver(&call, index) {
                                Some(parameter) => cx.inherit(parameter, "is passed to", site),
                                None => drop(cx.give_up("is passed to a call that may free it", site)),
                            }
                        }
                    }
                    _ => {}
                }
                let is_opaque_call = matches!(used, Use::Escapes) && cx.program()[site].op.is_call();
                if captures.contains(Captures::PROVENANCE)
                    && (is_opaque_call || may_free_after(cx, &live, site, &mut clean))
                {
                    cx.give_up("escapes, and the function may then free memory", site);
                }
                match captures.intersects(Captures::RETURNED) {
                    _ if cx.is_worst() => Next::Stop,
                    true => Next::Follow,
                    false => Next::Continue,
                }
            },
        );
        true
    }
}

impl Fact for NotFreed {
    const ABOUT: &'static str = "nofree on an argument: nothing is freed through it";
    const ALIASES: &'static [&'static str] = &["nofree"];

    fn applies(module: &Module, argument: Argument) -> bool {
        is_pointer(module, argument)
    }

    fn annotate(module: &Module, argument: Argument, _: &bool, plan: &mut Plan) {
        plan.flag_port(module, argument.into(), Flags::NOFREE);
    }
}
