//! What must be true of a function's pointer arguments, because otherwise code that is sure to run would
//! have undefined behaviour.
//!
//! The walk starts at the entry and ends at anything that may not pass control on, such as a call that may
//! exit. At a branch it keeps what all live sides need. A loop's back edge, and a call that closes a cycle
//! of calls, need nothing: they might go round for ever. In a function that is sure to come back, a loop is
//! left sooner or later, so there only its ways out count.

use super::{Pointers, Root, Steps, receiver};
use crate::alignment::Congruence;
use crate::function::{NoUnwind, WillReturn, always_returns};
use crate::values::{Live, Liveness};
use optimist_framework::lattice::Row;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;

/// The walk looks at no more blocks than this, which also bounds its depth.
const BLOCKS: usize = 64;

/// What is needed of one pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// That it is not null.
    pub nonnull: bool,
    /// Its alignment.
    pub align: Congruence,
    /// That this many bytes can be accessed, at some moment.
    pub bytes: u64,
}

impl Lattice for Need {
    fn best() -> Self {
        Need { nonnull: true, align: Congruence::best(), bytes: u64::MAX }
    }
    fn worst() -> Self {
        Need { nonnull: false, align: Congruence::worst(), bytes: 0 }
    }
    fn meet(&self, other: &Self) -> Self {
        Need {
            nonnull: self.nonnull && other.nonnull,
            align: self.align.meet(&other.align),
            bytes: self.bytes.min(other.bytes),
        }
    }
}

impl Need {
    /// What is needed of a pointer of which both are.
    #[must_use]
    pub fn and(self, other: Need) -> Need {
        Need {
            nonnull: self.nonnull || other.nonnull,
            align: self.align.and(other.align),
            bytes: self.bytes.max(other.bytes),
        }
    }

    /// What a call needs of an argument. The caller must read [`Required`].
    pub(super) fn of_call<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>, index: usize) -> Need {
        let stated = if call.is_volatile() { Need::worst() } else { Need::stated(call, index) };
        receiver(call, index)
            .map_or(stated, |parameter| stated.and(facts.peek::<Required>(parameter.function).get(index)))
    }

    /// What a call's attributes need of an argument. Most only make it poison, unless it is also `noundef`.
    fn stated(call: &Call<'_>, index: usize) -> Need {
        let [ours, theirs] = call.parameter(index);
        if call.parameter_has(index, Flags::COPIED) {
            return Need { bytes: ours.pointee_size.max(theirs.pointee_size), ..Need::worst() };
        }
        let is_copy = matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill));
        let copied = if is_copy { call.arguments()[2].unsigned().unwrap_or(0) } else { 0 };
        let bytes = copied.max(ours.dereferenceable).max(theirs.dereferenceable);
        if bytes == 0 && !call.parameter_has(index, Flags::NOUNDEF) {
            return Need::worst();
        }
        Need {
            nonnull: call.parameter_has(index, Flags::NONNULL),
            align: ours.align.max(theirs.align).into(),
            bytes,
        }
    }
}

/// By argument, or empty if nothing is needed.
type Needs = Vec<Need>;

struct Walk<'a, 'm> {
    cx: &'a mut Cx<'m, Required>,
    function: FunctionId,
    live: &'a Live,
    pointers: &'m Pointers,
    loops_end: bool,
    /// How many more blocks it may look at.
    left: usize,
    /// What is needed from each block with several predecessors on. One that is being walked needs nothing.
    joins: Vec<(BlockId, Option<Needs>)>,
}

impl Walk<'_, '_> {
    fn need(&self, needs: &mut Needs, pointer: Value, need: Need) {
        let module = self.cx.program();
        let trace = self.pointers.trace(module, pointer);
        let Some(Root::Argument(index)) = trace.root().filter(|_| trace.steps.contains(Steps::SAME_SPACE))
        else {
            return;
        };
        let (index, offset, is_inbounds) =
            (index as usize, trace.offset.exact(), trace.steps.contains(Steps::INBOUNDS));
        let bytes = match offset.and_then(|offset| u64::try_from(offset).ok()) {
            Some(offset) if need.bytes > 0 && (offset == 0 || is_inbounds) => {
                need.bytes.saturating_add(offset)
            }
            _ => 0,
        };
        // A step that stays within an object keeps null as it is, or gives poison.
        let function = &module[self.function];
        let excludes_null =
            matches!(function.parameters[index], Type::Pointer(space) if function.excludes_null(space));
        let nonnull = offset == Some(0) && need.nonnull
            || excludes_null && (bytes > 0 || is_inbounds && (need.nonnull || need.bytes > 0));
        let align = need.align.blurred(trace.offset.stride()).plus(trace.offset.bytes().wrapping_neg());
        needs.resize(function.parameters.len(), Need::worst());
        needs[index] = needs[index].and(Need { nonnull, align, bytes });
    }

    /// Adds what a call needs. Returns whether it is sure to return.
    fn call(&mut self, needs: &mut Needs, call: &Call<'_>) -> bool {
        let (module, components) = (self.cx.program(), self.cx.program().call_graph().components());
        if call.is_volatile() {
            return false;
        }
        for (index, &argument) in call.arguments().iter().enumerate() {
            let trace = self.pointers.trace(module, argument);
            if let (Some(Root::Argument(_)), Type::Pointer(space)) =
                (trace.root(), module.type_of(self.function, argument))
            {
                let is_earlier = |parameter: &Argument| {
                    components.precedes(parameter.function.index(), self.function.index())
                };
                let inner = receiver(call, index)
                    .filter(is_earlier)
                    .map(|parameter| self.cx.peek::<Required>(parameter.function).get(index));
                let mut need = Need::stated(call, index).and(inner.unwrap_or(Need::worst()));
                // A step from null that claims to stay within an object gives poison.
                need.nonnull |= trace.steps.contains(Steps::INBOUNDS)
                    && trace.offset.exact().is_some_and(|offset| offset != 0)
                    && module[self.function].excludes_null(space)
                    && call.parameter_has(index, Flags::NOUNDEF);
                // Here, bytes would also say that the pointer is not null.
                if call.allows_null() && module[self.function].excludes_null(0) {
                    need.bytes = 0;
                }
                self.need(needs, argument, need);
            }
        }
        if call.info.callee == Callee::Indirect
            && module[self.function].excludes_null(0)
            && module.type_of(self.function, call.called_value()) == Type::Pointer(0)
        {
            self.need(needs, call.called_value(), Need { nonnull: true, ..Need::worst() });
        }
        always_returns(self.cx, call)
    }

    /// What is needed from a block on, or `None` if all ways on lead back round a loop that ends.
    fn from(&mut self, block: BlockId) -> Option<Needs> {
        if let Some((_, needs)) = self.joins.iter().find(|join| join.0 == block) {
            return needs.clone();
        }
        let Some(left) = self.left.checked_sub(1) else { return Some(Needs::new()) };
        self.left = left;
        if self.cx.program()[self.function].body.predecessors(block).len() < 2 {
            return self.through(block);
        }
        let place = self.joins.len();
        self.joins.push((block, Some(Needs::new())));
        self.joins[place].1 = self.through(block);
        self.joins[place].1.clone()
    }

    fn through(&mut self, block: BlockId) -> Option<Needs> {
        let (module, mut needs) = (self.cx.program(), Needs::new());
        let body = &module[self.function].body;
        let goes_on = body.block(block).all(|inst| match body[inst].op.access() {
            // Its address may be null or outside any object, but is as aligned as it says. A store may not return.
            Some((access, address)) if access.volatile => {
                self.need(
                    &mut needs,
                    body.operands(inst)[address],
                    Need { align: access.align.into(), ..Need::worst() },
                );
                matches!(body[inst].op, Op::Load(_))
            }
            Some((access, address)) => {
                let need =
                    Need { nonnull: false, align: access.align.into(), bytes: access.bytes().unwrap_or(0) };
                self.need(&mut needs, body.operands(inst)[address], need);
                true
            }
            None => match module.call(self.function.at(inst)) {
                Some(call) => self.call(&mut needs, &call),
                None => !matches!(body[inst].op, Op::Unknown),
            },
        });
        if goes_on {
            let is_undefined = |&next: &BlockId| body[InstId(body.span(next).start)].op == Op::Unreachable;
            let (live, mut common) = (self.live, None::<Needs>);
            let mut goes_round = false;
            for next in live.successors(body, block).filter(|next| !is_undefined(next)) {
                let goes_back = self.loops_end
                    && body.cfg().rank(next) <= body.cfg().rank(block)
                    && body.dominators().dominates(next, block);
                let Some(mut later) = (!goes_back).then(|| self.from(next)).flatten() else {
                    goes_round = true;
                    continue;
                };
                if let Some(all) = &common {
                    later.iter_mut().zip(all).for_each(|(later, all)| *later = all.meet(later));
                }
                if common.insert(later).iter().all(Need::is_worst) {
                    break;
                }
            }
            if common.is_none() && goes_round {
                return None;
            }
            let later = common.unwrap_or_default();
            if needs.is_empty() {
                return Some(later);
            }
            needs.resize(needs.len().max(later.len()), Need::worst());
            needs.iter_mut().zip(later).for_each(|(need, later)| *need = need.and(later));
        }
        Some(needs)
    }
}

/// What a function needs of each argument; LLVM's must-be-executed context.
pub struct Required;

impl Attribute for Required {
    type Program = Module;
    type Key = FunctionId;
    type State = Row<Need>;
    const NAME: &'static str = "required";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().alongside::<WillReturn>().alongside::<NoUnwind>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Row<Need>> {
        (!module[function].is_exact() || !module[function].parameters.iter().any(|ty| ty.is_pointer()))
            .then(Row::worst)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Row<Need> {
        let (module, live) = (cx.program(), cx.peek::<Liveness>(function));
        let loops_end = module[function].body.cfg().has_cycle() && cx.get::<WillReturn>(function);
        let mut walk = Walk {
            cx,
            function,
            live: &live,
            loops_end,
            pointers: module.digest(function),
            left: BLOCKS,
            joins: Vec::new(),
        };
        let needs = walk.from(BlockId::ENTRY).unwrap_or_default();
        cx.acquit();
        cx.lower(&needs[..].into(), "is not sure to use its arguments any further", None);
        Row::best()
    }
}

impl Fact for Required {
    const ABOUT: &'static str = "what code that is sure to run needs of the pointer arguments";

    fn show(_: &dyn Names, _: FunctionId, _: &Row<Need>) -> serde_json::Value {
        serde_json::Value::Null
    }
}
