//! `align`, as a stride and an offset.
//!
//! A pointer's alignment is that of its roots, moved by its offset from them. An argument's is what all live
//! calls pass, or what an access that is sure to run claims. A `byval` argument is a copy, so it has the
//! alignment that it states and no other.

use crate::pointer::{Need, Pointers, Required, Root, Steps, any_earlier_call, any_evidence};
use crate::ports::{for_each_source, is_closed, stated_at};
use crate::values::Liveness;
use optimist_framework::{Attribute, Cx, Facts, Flow, Lattice};
use optimist_ir::*;

/// Earlier accesses are searched only for a pointer that is less aligned than this, as few claim more.
const WORD: Align = Align::from_log2(3);

/// The addresses that leave one remainder when divided by a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Congruence(Option<(Align, u32)>);

impl From<Align> for Congruence {
    #[inline]
    fn from(align: Align) -> Self {
        Congruence::new(align, 0)
    }
}

impl Congruence {
    /// `offset` plus any multiple of `stride`.
    #[inline]
    pub fn new(stride: Align, offset: i64) -> Self {
        Congruence(Some((stride, (offset as u64 & (stride.bytes() - 1)) as u32)))
    }

    /// The stride and the offset. The best state, which no address has, gives `None`.
    #[inline]
    pub fn parts(self) -> Option<(Align, u32)> {
        self.0
    }

    /// The alignment that all the addresses have.
    #[inline]
    pub fn align(self) -> Align {
        self.0.map_or(Align::MAX, |(stride, offset)| stride.min(Align::of(offset.into())))
    }

    /// The addresses moved by `bytes`.
    #[inline]
    #[must_use]
    pub fn plus(self, bytes: i64) -> Self {
        self.0.map_or(self, |(stride, offset)| Congruence::new(stride, bytes.wrapping_add(offset.into())))
    }

    /// The addresses moved by any multiple of `step`.
    #[inline]
    #[must_use]
    pub fn blurred(self, step: Align) -> Self {
        self.0.map_or(self, |(stride, offset)| Congruence::new(stride.min(step), offset.into()))
    }

    /// What is known of an address that has both.
    #[inline]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self.0, other.0) {
            (Some((ours, _)), Some((theirs, _))) if ours >= theirs => self,
            (Some(_), _) => other,
            (None, _) => self,
        }
    }
}

impl Lattice for Congruence {
    #[inline]
    fn best() -> Self {
        Congruence(None)
    }
    #[inline]
    fn worst() -> Self {
        Align::ONE.into()
    }
    #[inline]
    fn meet(&self, other: &Self) -> Self {
        match (self.0, other.0) {
            (Some((_, ours)), Some((stride, theirs))) => {
                self.blurred(stride.min(Align::of((ours ^ theirs).into())))
            }
            (ours, theirs) => Congruence(ours.or(theirs)),
        }
    }
    #[inline]
    fn pack(&self) -> Option<u32> {
        self.0.and_then(|(stride, offset)| Some(offset.checked_mul(64)? | stride.log2()))
    }
    #[inline]
    fn unpack(number: u32) -> Self {
        Congruence(Some((Align::from_log2(number % 64), number / 64)))
    }
}

/// What is known of a pointer's address in `function`. The caller must read [`Alignment`].
#[inline]
pub fn alignment_of<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    pointer: Value,
) -> Congruence {
    let module = facts.program();
    let (body, pointers) = (&module[function].body, module.digest::<Pointers>(function));
    let trace = pointers.trace(module, pointer);
    let of_root = |root: Root| match root {
        Root::Argument(index) => facts.get::<Alignment>(function.argument(index as usize).into()),
        Root::Global(global) => module[global].align.into(),
        Root::Null(_) => Align::MAX.into(),
        Root::Stack(inst) | Root::Inst(inst) => match (body[inst].op, module.call(function.at(inst))) {
            (Op::Alloca { align, .. }, _) => align.into(),
            (Op::Load(_), _) => body.load_promises(inst).align.into(),
            (_, Some(call)) => {
                let found = call
                    .callee()
                    .map_or(Congruence::worst(), |callee| facts.get::<Alignment>(Port::Return(callee)));
                found.and(call.result()[0].align.into())
            }
            _ => Congruence::worst(),
        },
        Root::Function(_) | Root::Undefined | Root::Unknown => Congruence::worst(),
    };
    let roots = pointers.roots(&trace);
    // A cast between address spaces adds the start of a window, which on these targets is well aligned.
    // AMD's null pointers are not all zero, though.
    let window = match (!trace.steps.contains(Steps::SAME_SPACE)).then(|| module.header().arch()) {
        None => Align::MAX,
        Some(Arch::Nvptx) => Align::of(256),
        Some(Arch::Amdgcn) if roots.iter().all(|root| matches!(root, Root::Stack(_) | Root::Global(_))) => {
            Align::of(256)
        }
        _ => Align::ONE,
    };
    let base = roots.iter().copied().map(of_root).fold(Congruence::best(), |all, root| all.meet(&root));
    base.blurred(trace.offset.stride().min(window)).plus(trace.offset.bytes())
}

/// The alignment of an argument or a result; LLVM's `AAAlign`.
pub struct Alignment;

impl Attribute for Alignment {
    type Program = Module;
    type Key = Port;
    type State = Congruence;
    const NAME: &'static str = "align";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Required>();
    }

    fn known(module: &Module, port: Port) -> Option<Congruence> {
        is_closed(module, port).then(|| module.port_attributes(port).align.into())
    }

    fn update(port: Port, cx: &mut Cx<'_, Self>) -> Congruence {
        let mut least = Congruence::from(cx.program().port_attributes(port).align);
        if let Port::Argument(Argument { function, index }) = port {
            least = least.and(cx.peek::<Required>(function).get(index as usize).align);
        }
        let are_known = for_each_source(cx, port, |cx, site, pointer| {
            let mut found = alignment_of(cx, site.function, pointer);
            if found.align() < WORD {
                let stated = Congruence::from(stated_at(cx.program(), port, site).align);
                found = if found.is_below(&stated) { stated } else { found };
            }
            if found.align() < WORD {
                let mut suffices = |need: Need| {
                    found = if found.is_below(&need.align) { need.align } else { found };
                    found.align() >= WORD
                };
                if !any_evidence(cx.program(), site, pointer, |_, need| suffices(need)) {
                    any_earlier_call(cx, site, pointer, suffices);
                }
            }
            // A pointer that contradicts what is stated or needed is poison, or leads to undefined behaviour.
            let found = if least.is_below(&found) { found } else { least };
            cx.lower(&found, "gets a pointer that is aligned no further", site);
            found != least
        });
        if !are_known {
            cx.lower(&least, "may get any pointer from its callers", None);
        }
        Congruence::best()
    }
}

impl Fact for Alignment {
    const ABOUT: &'static str = "the pointer's alignment, as a stride and an offset";

    fn applies(module: &Module, port: Port) -> bool {
        module.port_type(port).is_pointer()
    }

    fn show(_: &dyn Names, _: Port, found: &Congruence) -> serde_json::Value {
        match found.parts() {
            Some((stride, offset)) if offset != 0 => format!("{}n+{offset}", stride.bytes()).into(),
            parts => parts.map(|(stride, _)| stride.bytes()).into(),
        }
    }

    fn annotate(module: &Module, port: Port, found: &Congruence, plan: &mut Plan) {
        if found.align() > module.port_attributes(port).align && !found.is_best() {
            plan.annotate(Target::Port(port), Annotation::Align(found.align()));
        }
    }
}

/// Raises the alignment of loads, stores and memory intrinsics to that of their addresses. [`Alignment`] must
/// be seeded.
pub struct AlignAccesses;

impl Rewriter for AlignAccesses {
    fn plan_function(&self, mut solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let body = &solution.program()[function].body;
        let pointers = solution.program().digest::<Pointers>(function);
        // Most addresses come from one, and nothing is known of those.
        let is_plain_load = |root| matches!(root, Root::Inst(inst) if matches!(body[inst].op, Op::Load(_)) && body.load_promises(inst).align == Align::ONE);
        for (id, inst) in body.insts().filter(|(_, inst)| matches!(inst.op, Op::Load(_) | Op::Store(_))) {
            let Some((access, address)) = inst.op.access() else { continue };
            let address = body.operands(id)[address];
            if pointers.trace(solution.program(), address).root().is_some_and(is_plain_load) {
                continue;
            }
            let found = alignment_of(&mut solution, function, address).align();
            if found > access.align && found < Align::MAX {
                plan.edits.push(Edit::Align(function.at(id), found));
            }
        }
        for call in solution.program().calls(function) {
            for (index, &address) in call.bulk_addresses().iter().enumerate() {
                let found = alignment_of(&mut solution, function, address).align();
                if found > call.parameter(index)[0].align && found < Align::MAX {
                    plan.annotate(Target::CallArgument(call.site, index as u32), Annotation::Align(found));
                }
            }
        }
    }
}
