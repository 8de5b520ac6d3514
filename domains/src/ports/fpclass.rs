//! `nofpclass`: the classes of floating-point number that an argument or a result may be in.
//!
//! Each operation is given all the classes that any rounding or flushing mode can give it. `undef` is in all.
//! Fast-math flags allow other results than the exact one, so only `nnan` and `ninf` say anything then.

use super::{for_each_source, is_closed};
use crate::values::Liveness;
use optimist_framework::lattice::Bits;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;

/// A value that is computed by more instructions than this is not followed further.
const STEPS: u32 = 32;

/// The classes, in the order of LLVM's mask.
const NAMES: [&str; 10] =
    ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
const ALL: u16 = 0x3ff;
const NAN: u16 = 0x003;
const NEGATIVE: u16 = 0x03c;
const POSITIVE: u16 = 0x3c0;
const INFINITE: u16 = 0x204;
const NORMAL: u16 = 0x108;
const SUBNORMAL: u16 = 0x090;
const ZERO: u16 = 0x060;

type Classes = Bits<{ ALL as u64 }>;

/// The classes that an argument or a result may be in; LLVM's `AANoFPClass`.
pub struct FpClasses;

fn only_if(condition: bool, classes: u16) -> u16 {
    if condition { classes } else { 0 }
}

fn negated(classes: u16) -> u16 {
    classes & NAN | u16::from(((classes >> 2) as u8).reverse_bits()) << 2
}

/// `magnitudes`, with each sign that `classes` has. A negative number may be flushed to a positive zero.
fn with_signs_of(classes: u16, magnitudes: u16) -> u16 {
    only_if(classes & NAN != 0, NAN)
        | only_if(classes & NEGATIVE != 0, magnitudes & (NEGATIVE | ZERO))
        | only_if(classes & POSITIVE != 0, magnitudes & POSITIVE)
}

fn of_constant(kind: FloatKind, bits: u64) -> u16 {
    let (category, is_negative) = match kind {
        FloatKind::Single => (f32::from_bits(bits as u32).classify(), bits >> 31 != 0),
        _ => (f64::from_bits(bits).classify(), bits >> 63 != 0),
    };
    let magnitude = match category {
        std::num::FpCategory::Nan => return NAN,
        std::num::FpCategory::Infinite => INFINITE,
        std::num::FpCategory::Zero => ZERO,
        std::num::FpCategory::Subnormal => SUBNORMAL,
        std::num::FpCategory::Normal => NORMAL,
    };
    magnitude & if is_negative { NEGATIVE } else { POSITIVE }
}

fn of_value(cx: &mut Cx<'_, FpClasses>, function: FunctionId, value: Value, steps: &mut u32) -> u16 {
    match value {
        Value::Float { kind, bits } => of_constant(kind, bits),
        Value::Argument(index) => cx.get::<FpClasses>(function.argument(index as usize).into()).bits() as u16,
        Value::Inst(inst) if *steps > 0 => {
            *steps -= 1;
            let (site, flags) = (function.at(inst), cx.program()[function.at(inst)].flags);
            let exact = if flags.contains(InstFlags::FAST_MATH) { ALL } else { of_inst(cx, site, steps) };
            let promises = only_if(flags.contains(InstFlags::NO_NAN), NAN)
                | only_if(flags.contains(InstFlags::NO_INFINITY), INFINITE);
            exact & !promises & !cx.program().call(site).map_or(0, |call| call.result()[0].no_fp_class)
        }
        _ => ALL,
    }
}

fn of_inst(cx: &mut Cx<'_, FpClasses>, site: Site, steps: &mut u32) -> u16 {
    let (module, body) = (cx.program(), &cx.program()[site.function].body);
    let (inst, operands, call) = (&body[site.inst], body.operands(site.inst), module.call(site));
    let intrinsic = call.and_then(|call| call.function).filter(|callee| callee.intrinsic.is_some());
    let intrinsic = intrinsic.and_then(|callee| Some(callee.name.rsplit_once('.')?.0));
    if let Some(callee) = call.and_then(|call| call.callee()).filter(|_| intrinsic.is_none()) {
        return cx.get::<FpClasses>(Port::Return(callee)).bits() as u16;
    }
    let mut of = |value| of_value(cx, site.function, value, steps);
    match (inst.op, intrinsic) {
        (Op::Phi, _) => operands.iter().fold(0, |all, &value| all | of(value)),
        (Op::Select, _) => of(operands[1]) | of(operands[2]),
        (Op::Cast(op @ (CastOp::SignedToFloat | CastOp::UnsignedToFloat)), _) => {
            let fits = inst.ty != Type::Float(FloatKind::Other)
                && matches!(module.type_of(site.function, operands[0]), Type::Int(_));
            let positive = POSITIVE & (ZERO | NORMAL | only_if(!fits, INFINITE));
            positive | only_if(op == CastOp::SignedToFloat, negated(positive & !ZERO))
        }
        (Op::Cast(CastOp::FloatTrunc), _) => with_signs_of(of(operands[0]), ALL),
        (Op::Cast(CastOp::FloatExt), _) => {
            let from = of(operands[0]);
            from | with_signs_of(from & (NAN | SUBNORMAL), ZERO | NORMAL)
        }
        (Op::Float(FloatOp::Neg), _) => negated(of(operands[0])),
        (Op::Float(op @ (FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div)), _) => {
            let both = of(operands[0]) | of(operands[1]);
            let may_fail = both & (NAN | INFINITE) != 0 || op == FloatOp::Div;
            POSITIVE | only_if(both & NEGATIVE != 0 || op == FloatOp::Sub, NEGATIVE) | only_if(may_fail, NAN)
        }
        (_, Some("llvm.fabs")) => {
            let from = of(operands[0]);
            (from | negated(from)) & !NEGATIVE
        }
        (_, Some("llvm.sqrt")) => NAN | ZERO | POSITIVE,
        (_, Some("llvm.floor" | "llvm.ceil" | "llvm.trunc" | "llvm.round" | "llvm.rint"))
            if inst.ty != Type::Float(FloatKind::Other) =>
        {
            ALL & !SUBNORMAL
        }
        _ => ALL,
    }
}

fn allowed(module: &Module, port: Port) -> u16 {
    ALL & !module.port_attributes(port).no_fp_class
}

impl Attribute for FpClasses {
    type Program = Module;
    type Key = Port;
    type State = Classes;
    const NAME: &'static str = "nofpclass";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().beside::<super::NoUndef>();
    }

    fn known(module: &Module, port: Port) -> Option<Classes> {
        (is_closed(module, port) || !Self::applies(module, port))
            .then(|| Bits::new(allowed(module, port).into()))
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Classes {
        let allowed = allowed(cx.program(), port);
        let are_known = for_each_source(cx, port, |cx, site, value| {
            let classes = of_value(cx, site.function, value, &mut { STEPS });
            cx.lower(&Bits::new((classes & allowed).into()), "gets a number", site);
            !cx.is_worst()
        });
        if !are_known {
            cx.lower(&Bits::new(allowed.into()), "may get any number from its callers", None);
        }
        Bits::best()
    }
}

impl Fact for FpClasses {
    const ABOUT: &'static str = "the classes of floating-point number that the value is never in";

    fn applies(module: &Module, port: Port) -> bool {
        matches!(module.port_type(port), Type::Float(_))
    }

    fn show(_: &dyn Names, _: Port, classes: &Classes) -> serde_json::Value {
        let absent = NAMES.iter().zip(0..).filter(|&(_, bit)| !classes.any(1 << bit));
        absent.map(|(name, _)| *name).collect::<Vec<_>>().join(" ").into()
    }

    fn annotate(module: &Module, port: Port, classes: &Classes, plan: &mut Plan) {
        if classes.bits() != u64::from(allowed(module, port)) && !classes.is_best() {
            plan.annotate(Target::Port(port), Annotation::NoFpClass(ALL & !classes.bits() as u16));
        }
    }
}
