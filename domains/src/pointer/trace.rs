//! Traces each pointer of a function back to the values that it is computed from.
//!
//! A trace passes through `getelementptr`, casts, phis and selects, and stops at anything else. It ignores
//! liveness, and so holds on every path. In a loop, a root stands for any of the values that it has had.

use super::low_bits::LowBits;
use crate::ports::Returned;
use fixedbitset::FixedBitSet;
use optimist_framework::Facts;
use optimist_framework::lattice::Flat;
use optimist_ir::*;
use smallvec::SmallVec;

/// A phi or select with more roots than this is a root itself.
const ROOTS: usize = 8;
/// Loops whose phis are still changing after this many passes make them roots.
const PASSES: usize = 8;

/// Where a trace stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// A parameter.
    Argument(u32),
    /// An `alloca`.
    Stack(InstId),
    /// A global variable.
    Global(GlobalId),
    /// A function.
    Function(FunctionId),
    /// The null pointer of this address space.
    Null(u16),
    /// `undef` or `poison`.
    Undefined,
    /// The result of a load, a call or any other instruction. It may be based on anything.
    Inst(InstId),
    /// A constant that is not modelled.
    Unknown,
}

/// A distance from a root: `bytes` plus any multiple of a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed)]
pub struct Offset {
    bytes: i32,
    /// The logarithm of the power of two, or `EXACT`.
    stride: u8,
}

impl Offset {
    const EXACT: u8 = 64;
    /// No distance.
    pub const ZERO: Offset = Offset { bytes: 0, stride: Self::EXACT };

    #[inline]
    fn new(bytes: i64, stride: u32) -> Offset {
        match i32::try_from(bytes) {
            Ok(bytes) if stride >= Self::EXACT.into() => Offset { bytes, stride: Self::EXACT },
            _ => Offset { bytes: (bytes & ((1 << stride.min(31)) - 1)) as i32, stride: stride.min(31) as u8 },
        }
    }

    /// The distance, if it is always the same.
    #[inline]
    pub fn exact(self) -> Option<i64> {
        (self.stride == Self::EXACT).then_some(self.bytes.into())
    }

    /// The distance, up to a multiple of [`Offset::stride`].
    #[inline]
    pub fn bytes(self) -> i64 {
        self.bytes.into()
    }

    /// The step by which the distance may vary.
    #[inline]
    pub fn stride(self) -> Align {
        Align::from_log2(self.stride.into())
    }

    fn either(self, other: Offset) -> Offset {
        let apart = (self.bytes() - other.bytes()).trailing_zeros();
        Offset::new(self.bytes(), apart.min(self.stride.min(other.stride).into()))
    }
}

bitflags::bitflags! {
    /// What is true of every way from a root to the pointer.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Steps: u8 {
        /// Each step stays within the root's object, or gives poison.
        const INBOUNDS = 1;
        /// No step takes a pointer that is not null to null, other than by giving poison.
        const NO_WRAP = 2;
        /// Each step is forward by a constant.
        const FORWARD = 4;
        /// No step changes the address space.
        const SAME_SPACE = 8;
        /// Some step cannot give null, whatever the root, and no later one can either.
        const LEAVES_NULL = 16;
        /// No step is a `select`, whose condition may be poison.
        const NO_SELECT = 32;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Roots {
    /// Not yet reached.
    None,
    One(Root),
    /// An index into [`Pointers::sets`].
    Many(u32),
}

/// How one pointer is computed. [`Pointers::roots`] gives its roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    roots: Roots,
    /// Its distance from whichever root it has.
    pub offset: Offset,
    /// What is true of the way there.
    pub steps: Steps,
}

impl Trace {
    const UNREACHED: Trace = Trace { roots: Roots::None, offset: Offset::ZERO, steps: Steps::all() };

    #[inline]
    fn at(root: Root) -> Trace {
        Trace {
            roots: Roots::One(root),
            offset: Offset::ZERO,
            steps: Steps::all().difference(Steps::LEAVES_NULL),
        }
    }

    /// The root, if there is just one.
    #[inline]
    pub fn root(&self) -> Option<Root> {
        if let Roots::One(root) = self.roots { Some(root) } else { None }
    }

    /// The root and the distance from it, if both are always the same.
    #[inline]
    pub fn place(&self) -> Option<(Root, i64)> {
        self.root().zip(self.offset.exact())
    }

    /// The parameter and the distance from it, if both are always the same and no cast lies between.
    #[inline]
    pub fn in_argument(&self) -> Option<(usize, i64)> {
        let Some(Root::Argument(index)) = self.root() else { return None };
        Some((index as usize, self.offset.exact().filter(|_| self.steps.contains(Steps::SAME_SPACE))?))
    }
}

/// The trace of each pointer in a function: LLVM's `AAUnderlyingObjects`, with offsets.
pub struct Pointers {
    traces: Vec<Trace>,
    sets: Vec<SmallVec<[Root; 4]>>,
    has_stack: bool,
}

impl Pointers {
    /// The trace of an operand. One that is not a pointer, or is in unreachable code, is its own root.
    #[inline]
    pub fn trace(&self, module: &Module, value: Value) -> Trace {
        match (value, self.so_far(module, value)) {
            (Value::Inst(inst), Trace { roots: Roots::None, .. }) => Trace::at(Root::Inst(inst)),
            (_, trace) => trace,
        }
    }

    /// Whether any trace has a [stack slot](Root::Stack) for a root.
    #[inline]
    pub fn has_stack(&self) -> bool {
        self.has_stack
    }

    /// The roots of a trace.
    #[inline]
    pub fn roots<'a>(&'a self, trace: &'a Trace) -> &'a [Root] {
        match &trace.roots {
            Roots::None => &[],
            Roots::One(root) => std::slice::from_ref(root),
            &Roots::Many(set) => &self.sets[set as usize],
        }
    }

    #[inline]
    fn so_far(&self, module: &Module, value: Value) -> Trace {
        Trace::at(match value {
            Value::Inst(inst) => return self.traces[inst.index()],
            Value::Global { id, offset, space } => {
                let mut trace = Trace { offset: Offset::new(offset, 64), ..Trace::at(Root::Global(id)) };
                let is_inside = u64::try_from(offset).is_ok_and(|offset| offset <= module[id].size);
                trace.steps.set(Steps::INBOUNDS | Steps::NO_WRAP | Steps::FORWARD, is_inside);
                trace.steps.set(Steps::SAME_SPACE, space == module[id].space);
                return trace;
            }
            Value::Argument(index) => Root::Argument(index),
            Value::Function(function) => Root::Function(function),
            Value::Null(space) => Root::Null(space),
            Value::Undef(_) | Value::Poison(_) => Root::Undefined,
            _ => Root::Unknown,
        })
    }

    #[inline]
    fn step(&mut self, module: &Module, function: FunctionId, inst: InstId) -> Trace {
        let body = &module[function].body;
        let operands = body.operands(inst);
        let cast =
            |trace: Trace| Trace { steps: trace.steps - Steps::SAME_SPACE - Steps::LEAVES_NULL, ..trace };
        match body[inst].op {
            Op::Gep => advance(self.so_far(module, operands[0]), &module[function], inst),
            Op::Alloca { .. } => {
                self.has_stack = true;
                Trace::at(Root::Stack(inst))
            }
            Op::Cast(CastOp::AddressSpace) => cast(self.so_far(module, operands[0])),
            Op::Cast(CastOp::Bit) if module.type_of(function, operands[0]).is_pointer() => {
                self.so_far(module, operands[0])
            }
            Op::Phi => self.merge(module, inst, operands, Steps::all()),
            Op::Select => self.merge(module, inst, &operands[1..], Steps::all() - Steps::NO_SELECT),
            Op::Call
                if module
                    .call(function.at(inst))
                    .is_some_and(|call| call.intrinsic() == Some(Intrinsic::Wrap)) =>
            {
                cast(self.so_far(module, operands[0]))
            }
            _ => Trace::at(Root::Inst(inst)),
        }
    }

    fn merge(&mut self, module: &Module, inst: InstId, choices: &[Value], keeps: Steps) -> Trace {
        let (old, own) = (self.traces[inst.index()], Trace::at(Root::Inst(inst)));
        if old == own {
            return own;
        }
        let (mut merged, mut roots) = (old, SmallVec::<[Root; 4]>::from_slice(self.roots(&old)));
        for trace in choices
            .iter()
            .map(|&choice| self.so_far(module, choice))
            .filter(|trace| trace.roots != Roots::None)
        {
            merged.offset = if roots.is_empty() { trace.offset } else { merged.offset.either(trace.offset) };
            merged.steps &= trace.steps & keeps;
            for root in self.roots(&trace) {
                if let Err(place) = roots.binary_search(root) {
                    roots.insert(place, *root);
                }
            }
            if roots.len() > ROOTS {
                return own;
            }
        }
        if roots.len() > self.roots(&old).len() {
            merged.roots = match roots[..] {
                [root] => Roots::One(root),
                _ => {
                    self.sets.push(roots);
                    Roots::Many(self.sets.len() as u32 - 1)
                }
            };
        }
        merged
    }
}

/// Whether a `getelementptr` gives null only for a base that is null.
#[inline]
pub(super) fn cannot_wrap(function: &Function, gep: InstId) -> bool {
    let inst = &function.body[gep];
    inst.flags.contains(InstFlags::NO_UNSIGNED_WRAP)
        || inst.flags.contains(InstFlags::INBOUNDS)
            && matches!(inst.ty, Type::Pointer(space) if function.excludes_null(space))
}

/// The trace of a `getelementptr`, from that of its base.
#[inline]
fn advance(base: Trace, function: &Function, inst: InstId) -> Trace {
    let (body, gep) = (&function.body, function.body.gep(inst));
    let (mut bytes, mut stride) = (base.offset.bytes().wrapping_add(gep.offset), base.offset.stride.into());
    for (index, scale) in gep.terms() {
        let term = LowBits::of(body, index).times(LowBits::exactly(scale));
        (bytes, stride) = (bytes.wrapping_add(term.value), term.count.min(stride).min(63));
    }
    let offset = Offset::new(bytes, stride);
    let mut steps = base.steps;
    if gep.constant_offset() != Some(0) {
        let is_inbounds = body[inst].flags.contains(InstFlags::INBOUNDS);
        let cannot_wrap = cannot_wrap(function, inst);
        let is_forward = gep.constant_offset().is_some_and(|offset| offset > 0);
        steps.set(Steps::INBOUNDS, base.steps.contains(Steps::INBOUNDS) && is_inbounds);
        steps.set(Steps::NO_WRAP, base.steps.contains(Steps::NO_WRAP) && cannot_wrap);
        steps.set(Steps::FORWARD, base.steps.contains(Steps::FORWARD) && is_forward);
        steps.set(
            Steps::LEAVES_NULL,
            cannot_wrap && (base.steps.contains(Steps::LEAVES_NULL) || gep.constant_offset().is_some()),
        );
    }
    Trace { roots: base.roots, offset, steps }
}

impl Digest for Pointers {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let (body, cfg) = (&module[function].body, module[function].body.cfg());
        let mut pointers =
            Pointers { traces: vec![Trace::UNREACHED; body.len()], sets: Vec::new(), has_stack: false };
        // Only what is computed from a phi can change in a later pass.
        let (mut varying, mut varies) = (Vec::new(), FixedBitSet::new());
        for &block in cfg.order() {
            for inst in body.block(block).filter(|&inst| body[inst].ty.is_pointer()) {
                pointers.traces[inst.index()] = pointers.step(module, function, inst);
                let follows =
                    |operand: &Value| operand.inst().is_some_and(|inst| varies.contains(inst.index()));
                let is_varying = match body[inst].op {
                    Op::Phi => cfg.has_cycle(),
                    Op::Load(_) => false,
                    _ => !varying.is_empty() && body.operands(inst).iter().take(3).any(follows),
                };
                if is_varying {
                    varying.push(inst);
                    varies.grow(body.len());
                    varies.insert(inst.index());
                }
            }
        }
        for pass in 1.. {
            let mut changed = false;
            for &inst in &varying {
                let gives_up = pass >= PASSES && matches!(body[inst].op, Op::Phi);
                let trace = if gives_up {
                    Trace::at(Root::Inst(inst))
                } else {
                    pointers.step(module, function, inst)
                };
                changed |= std::mem::replace(&mut pointers.traces[inst.index()], trace) != trace;
            }
            if !changed {
                break;
            }
        }
        pointers
    }

    fn warm(&self) {
        optimist_framework::warm(&self.traces);
    }
}

/// Calls `each` with every object that a pointer may be based on. Unlike a [`Trace`], this looks through
/// calls that return an argument. The caller must read [`Returned`].
#[inline]
pub fn for_each_object<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    pointer: Value,
    mut each: impl FnMut(Root),
) {
    let module = facts.program();
    let pointers = module.digest::<Pointers>(function);
    let (mut pending, mut calls) = (SmallVec::<[Value; 4]>::new(), 0..ROOTS);
    let mut next = Some(pointer);
    while let Some(pointer) = next {
        let trace = pointers.trace(module, pointer);
        for &root in pointers.roots(&trace) {
            let call = if let Root::Inst(inst) = root { module.call(function.at(inst)) } else { None };
            match call.filter(|_| calls.next().is_some()).map_or(Flat::Any, |call| Returned::by(facts, &call))
            {
                Flat::Unreached => {}
                Flat::Only(argument) => pending.push(argument),
                Flat::Any => each(root),
            }
        }
        next = pending.pop();
    }
}
