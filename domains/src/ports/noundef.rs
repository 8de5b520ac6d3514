//! `noundef`: the value is never `undef` or `poison`.
//!
//! It must come, by operations that make neither, from constants, `freeze`, and values with the same promise,
//! or have been used already in a way that would otherwise be undefined. Attributes such as `nonnull` make
//! a value poison when they are broken, so any that the input states on the way must be proven too.

use super::{for_each_source, is_closed};
use crate::alignment::{Alignment, alignment_of};
use crate::pointer::{NonNull, is_nonnull};
use crate::values::{Liveness, Values};
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use smallvec::{SmallVec, smallvec};

/// A value that is computed by more instructions than this is not followed.
const STEPS: usize = 48;
/// A value's first uses are searched for one that needs it defined, up to this many.
const USES: usize = 8;

/// An argument or a result is never `undef` or `poison`.
pub struct NoUndef;

fn is_promised(attributes: &Attributes) -> bool {
    attributes.has(Flags::NOUNDEF) || attributes.dereferenceable > 0 || attributes.dereferenceable_or_null > 0
}

fn may_poison(attributes: &Attributes) -> bool {
    attributes.has(Flags::NONNULL | Flags::RANGE)
        || attributes.align > Align::ONE
        || attributes.no_fp_class != 0
}

/// Whether a value is sure to keep the promises of the attributes that it passes at `site`.
fn keeps(cx: &mut Cx<'_, NoUndef>, attributes: &Attributes, site: Site, value: Value) -> bool {
    let is_in_range = |cx: &mut Cx<'_, NoUndef>| {
        let allowed = Values::from(attributes.range);
        matches!(allowed, Values::Integers(_)) && {
            let found = cx.peek::<Liveness>(site.function).values(cx.program(), value);
            optimist_framework::Lattice::is_below(&allowed, &found)
        }
    };
    attributes.no_fp_class == 0
        && (!attributes.has(Flags::NONNULL) || is_nonnull(cx, site, value))
        && (attributes.align == Align::ONE
            || alignment_of(cx, site.function, value).align() >= attributes.align)
        && (!attributes.has(Flags::RANGE) || is_in_range(cx))
}

/// Whether `value` was branched on, accessed or passed as `noundef` on every way to `site`.
fn was_needed(module: &Module, site: Site, value: Value) -> bool {
    let body = &module[site.function].body;
    body.users(value).iter().take(USES).any(|&user| {
        let operands = body.operands(user);
        let needs = match module.call(site.function.at(user)) {
            Some(call) => (0..call.arguments().len())
                .any(|index| operands[index] == value && call.parameter_has(index, Flags::NOUNDEF)),
            None => {
                matches!(body[user].op, Op::Branch | Op::Switch)
                    || body[user].op.access().is_some_and(|(_, address)| operands[address] == value)
            }
        };
        needs && body.dominates(user, site.inst)
    })
}

/// The operands that must be defined for an instruction's result to be, or `None` if that is not enough.
fn depends_on<'m>(cx: &mut Cx<'m, NoUndef>, site: Site) -> Option<&'m [Value]> {
    let (module, body) = (cx.program(), &cx.program()[site.function].body);
    let (inst, operands) = (&body[site.inst], body.operands(site.inst));
    let is_plain = !inst.flags.contains(InstFlags::MAY_POISON);
    if let Some(call) = module.call(site) {
        if call.result().into_iter().any(is_promised) {
            return Some(&[]);
        }
        let is_plain = is_plain && !may_poison(call.result()[0]);
        if is_plain && call.has(Flags::NOCREATEUNDEFORPOISON) && !may_poison(call.result()[1]) {
            return Some(call.arguments());
        }
        return (is_plain && cx.get::<NoUndef>(Port::Return(call.callee()?))).then_some(&[]);
    }
    match inst.op {
        Op::Freeze | Op::Alloca { .. } => Some(&[]),
        Op::Load(_) => is_promised(body.load_promises(site.inst)).then_some(&[]),
        Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) => {
            let is_in_width = matches!((inst.ty, operands[1].unsigned()), (Type::Int(bits), Some(shift)) if shift < bits.into());
            (is_plain && is_in_width).then_some(operands)
        }
        Op::Cast(CastOp::FloatToSigned | CastOp::FloatToUnsigned | CastOp::AddressSpace) => None,
        Op::Phi
        | Op::Select
        | Op::Gep
        | Op::Binary(_)
        | Op::Float(_)
        | Op::Cast(_)
        | Op::Compare(_)
        | Op::Extract(_) => is_plain.then_some(operands),
        _ => None,
    }
}

fn is_defined(cx: &mut Cx<'_, NoUndef>, site: Site, value: Value) -> bool {
    let (module, function) = (cx.program(), site.function);
    let body = &module[function].body;
    // Each value comes with the instruction at which it is taken.
    let mut pending: SmallVec<[(Value, InstId); 8]> = smallvec![(value, site.inst)];
    let mut seen = SmallVec::<[InstId; 8]>::new();
    while let Some((value, user)) = pending.pop() {
        let is_defined = match value {
            Value::Inst(inst) if seen.contains(&inst) => true,
            Value::Argument(index) if cx.get::<NoUndef>(function.argument(index as usize).into()) => true,
            Value::Argument(_) | Value::Inst(_) if was_needed(module, function.at(user), value) => true,
            Value::Inst(inst) => {
                seen.push(inst);
                let Some(operands) = depends_on(cx, function.at(inst)).filter(|_| seen.len() <= STEPS) else {
                    return false;
                };
                match body[inst].op {
                    Op::Phi => {
                        let live = cx.peek::<Liveness>(function);
                        let incoming =
                            body.incoming(inst).filter(|&(_, from)| live.has_edge(from, body[inst].block));
                        pending.extend(incoming.map(|(value, from)| (value, body.terminator(from))));
                    }
                    _ => pending.extend(operands.iter().map(|&operand| (operand, inst))),
                }
                true
            }
            Value::Global { id, offset, space } => {
                space == module[id].space && offset as u64 <= module[id].size
            }
            Value::Argument(_) | Value::Undef(_) | Value::Poison(_) | Value::Opaque(_) => false,
            Value::Int { .. } | Value::Float { .. } | Value::Function(_) | Value::Null(_) => true,
        };
        if !is_defined {
            return false;
        }
    }
    true
}

impl Attribute for NoUndef {
    type Program = Module;
    type Key = Port;
    type State = bool;
    const NAME: &'static str = "noundef";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<NonNull>().alongside::<Alignment>();
    }

    fn known(module: &Module, port: Port) -> Option<bool> {
        let is_stated = is_promised(module.port_attributes(port));
        // MemorySanitizer passes no shadow for such a value, so both sides must agree on the attribute.
        (is_stated || is_closed(module, port) || module[port.function()].has(Flags::SANITIZE_MEMORY))
            .then_some(is_stated)
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        let are_known = for_each_source(cx, port, |cx, site, value| {
            let on_call = match (port, module.call(site)) {
                (Port::Argument(_), Some(call)) if call.callee() != Some(port.function()) => None,
                (Port::Argument(argument), Some(call)) => {
                    Some(call.info.signature.parameter(argument.index as usize))
                }
                _ => Some(Attributes::none()),
            };
            let holds = on_call.is_some_and(|on_call| {
                (is_promised(on_call) || is_defined(cx, site, value) && keeps(cx, on_call, site, value))
                    && keeps(cx, module.port_attributes(port), site, value)
            });
            cx.lower(&holds, "gets a value that may be undef or poison", site);
            holds
        });
        are_known || cx.give_up("may get any value from its callers", None)
    }
}

impl Fact for NoUndef {
    const ABOUT: &'static str = "the value is never undef or poison";

    fn applies(module: &Module, port: Port) -> bool {
        !matches!(module.port_type(port), Type::Void | Type::Other)
    }

    fn annotate(module: &Module, port: Port, _: &bool, plan: &mut Plan) {
        if !is_promised(module.port_attributes(port)) {
            plan.flag_port(module, port, Flags::NOUNDEF);
        }
    }
}
