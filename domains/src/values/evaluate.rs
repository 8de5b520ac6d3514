//! Sparse conditional constant propagation over one function (Wegman and Zadeck, 1991).
//!
//! Blocks are entered in reverse postorder, so code without loops is evaluated exactly once. A later
//! evaluation resumes from the last: it reads its inputs again, and follows only what they change.

use super::exits::{Exits, may_leave};
use super::live::Reached;
use super::{Computed, Output, Values, arithmetic, globals};
use fixedbitset::FixedBitSet;
use optimist_framework::lattice::Row;
use optimist_framework::{Facts, Lattice};
use optimist_ir::*;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A phi that has grown this often is given up, which ends counting loops.
const GROWTH: u8 = 4;

/// What the evaluator holds for a value. Most are [`ANY`], so the rest are kept apart, from [`FIRST`] on.
type Handle = u32;
const NONE: Handle = 0;
const ANY: Handle = 1;
/// Any value, but computed as an address in a global.
const IN_GLOBAL: Handle = 2;
const FIRST: Handle = 3;

/// How much an evaluation may learn from the rest of the module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// Only which calls can return or unwind.
    Alone,
    /// Also the results of calls and the contents of globals.
    Module,
}

struct Evaluator<'a, 'm, F> {
    facts: &'a mut F,
    scope: Scope,
    module: &'m Module,
    function: FunctionId,
    body: &'m Body,
    cfg: &'m Cfg,
    /// Arguments follow the instructions.
    handles: Vec<Handle>,
    /// By handle: the values, and how often they have grown.
    known: Vec<(Values, u8)>,
    insts: FixedBitSet,
    open: FixedBitSet,
    edges: FxHashSet<(BlockId, BlockId)>,
    /// By rank, the blocks to evaluate for the first time.
    blocks: FixedBitSet,
    /// None of them has a lower rank than this.
    first: usize,
    /// Live instructions to evaluate again, each with its block's rank.
    stale: BinaryHeap<Reverse<(u32, InstId)>>,
    is_stale: FixedBitSet,
    /// The blocks that gained an edge after they were evaluated.
    joins: Vec<BlockId>,
}

pub(super) fn evaluate<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    arguments: Row<Values>,
    scope: Scope,
    last: Option<&Reached>,
) -> Reached {
    let module = facts.program();
    let body = &module[function].body;
    let arguments = last.map_or(arguments.clone(), |last| arguments.meet(&last.arguments));
    let blocks = || FixedBitSet::with_capacity(body.blocks().len());
    let mut evaluator = Evaluator {
        facts,
        scope,
        module,
        function,
        body,
        cfg: body.cfg(),
        handles: vec![NONE; body.len() + module[function].parameters.len()],
        known: Vec::with_capacity(16 + last.map_or(body.len() / 8, |last| last.values.len())),
        insts: FixedBitSet::with_capacity(body.len()),
        open: blocks(),
        edges: FxHashSet::default(),
        blocks: blocks(),
        first: 0,
        stale: BinaryHeap::new(),
        is_stale: FixedBitSet::new(),
        joins: Vec::new(),
    };
    evaluator.known.extend([(Values::None, 0), (Values::Any, 0), (Values::Any, 0)]);
    (0..module[function].parameters.len())
        .for_each(|index| evaluator.set(body.len() + index, arguments.get(index)));
    match last {
        Some(last) => evaluator.resume(last),
        None => evaluator.enter(BlockId::ENTRY),
    }
    evaluator.run();
    let Evaluator { insts, open, edges, handles, known, .. } = evaluator;
    let mut edges: Vec<_> = edges.into_iter().filter(|edge| !open.contains(edge.0.index())).collect();
    edges.sort_unstable();
    let mut values = Vec::with_capacity(known.len() - FIRST as usize);
    for (inst, handle) in
        body.inst_ids().zip(handles).filter(|&(_, handle)| !matches!(handle, ANY | IN_GLOBAL))
    {
        values.extend(insts.contains(inst.index()).then(|| (inst, known[handle as usize].0)));
    }
    Reached { insts, open, edges, arguments, values }
}

impl<'m, F: Facts<'m, Module>> Evaluator<'_, 'm, F> {
    fn run(&mut self) {
        let body = self.body;
        loop {
            while let Some(rank) = self.next_block() {
                let span = body.span(self.cfg.order()[rank]);
                let stop = span.clone().map(InstId).find(|&inst| {
                    self.compute(inst);
                    body[inst].op == Op::Call && !self.returns(inst)
                });
                self.insts
                    .insert_range(span.start as usize..stop.map_or(span.end, |call| call.0 + 1) as usize);
                if stop.is_none() {
                    self.leave(InstId(span.end - 1));
                }
            }
            if self.joins.is_empty() && self.stale.is_empty() {
                return;
            }
            // A block with many predecessors is looked at once for all the edges that it has gained.
            while !self.joins.is_empty() || !self.stale.is_empty() {
                let mut joins = std::mem::take(&mut self.joins);
                joins.sort_unstable();
                joins.dedup();
                for insts in joins.into_iter().map(|block| body.block(block)) {
                    insts.take_while(|&phi| matches!(body[phi].op, Op::Phi)).for_each(|phi| self.spoil(phi));
                }
                while let Some(Reverse((_, inst))) = self.stale.pop() {
                    self.is_stale.remove(inst.index());
                    self.refresh(inst);
                }
            }
        }
    }

    /// Takes up the last result, and queues what the arguments, calls and globals have changed since.
    fn resume(&mut self, last: &Reached) {
        let body = self.body;
        self.module.warm_bodies(&[self.function]);
        (self.insts, self.open) = (last.insts.clone(), last.open.clone());
        self.edges.extend(&last.edges);
        self.handles[..body.len()].fill(ANY);
        last.insts.zeroes().for_each(|inst| self.handles[inst] = NONE);
        for &(inst, _) in body.references().iter().filter(|(inst, _)| last.insts.contains(inst.index())) {
            self.set(inst.index(), Values::Any);
        }
        for &(inst, values) in &last.values {
            self.handles[inst.index()] = NONE;
            self.set(inst.index(), values);
        }
        for index in 0..self.handles.len() - body.len() {
            if self.operand(Value::Argument(index as u32)) != last.arguments.get(index) {
                body.users(Value::Argument(index as u32)).iter().for_each(|&user| self.spoil(user));
            }
        }
        for &(inst, _) in &last.values {
            if matches!(body[inst].op, Op::Call | Op::Invoke | Op::Load(_)) {
                self.refresh(inst);
            }
        }
    }

    #[inline]
    fn enter(&mut self, block: BlockId) {
        let start = self.body.span(block).start as usize;
        if !self.insts.contains(start) {
            let rank = self.cfg.rank(block).expect("the entry reaches a live block");
            self.blocks.insert(rank);
            self.first = self.first.min(rank);
        } else if matches!(self.body[InstId(start as u32)].op, Op::Phi) {
            self.joins.push(block);
        }
    }

    #[inline]
    fn next_block(&mut self) -> Option<usize> {
        const BITS: usize = usize::BITS as usize;
        let mut words = self.blocks.as_slice().iter().enumerate().skip(self.first / BITS);
        let found = words
            .find(|word| *word.1 != 0)
            .map(|(place, word)| place * BITS + word.trailing_zeros() as usize);
        self.first = found.unwrap_or(self.blocks.len());
        found.inspect(|&rank| self.blocks.remove(rank))
    }

    /// Queues an instruction to be evaluated again, if that can change anything.
    fn spoil(&mut self, inst: InstId) {
        let Inst { op, block, .. } = self.body[inst];
        let is_open = match op {
            Op::Branch | Op::Switch => !self.open.contains(block.index()),
            _ => !op.is_call() && !matches!(self.handles[inst.index()], ANY | IN_GLOBAL),
        };
        if is_open && self.insts.contains(inst.index()) {
            self.is_stale.grow(self.body.len());
            if !self.is_stale.put(inst.index()) {
                self.stale.extend(self.cfg.rank(block).map(|rank| Reverse((rank as u32, inst))));
            }
        }
    }

    #[inline]
    fn set(&mut self, index: usize, values: Values) {
        let handle = &mut self.handles[index];
        match values {
            Values::None => {}
            Values::Any => {
                let inst = InstId(index as u32);
                let is_in_global = index < self.body.len()
                    && matches!(self.body[inst].op, Op::Gep)
                    && !self.body.operands(inst)[0].is_local();
                *handle = if is_in_global { IN_GLOBAL } else { ANY };
            }
            _ if *handle >= FIRST => self.known[*handle as usize].0 = values,
            _ => {
                *handle = self.known.len() as Handle;
                self.known.push((values, 0));
            }
        }
    }

    /// Evaluates an instruction for the first time.
    #[inline(always)]
    fn compute(&mut self, id: InstId) {
        let inst = &self.body[id];
        let is_opaque = !inst.flags.contains(InstFlags::USED)
            || match inst.op {
                Op::Load(_) => self.is_any(id, 0) && self.body.load_promises(id).range.is_none(),
                Op::Gep | Op::Compare(Predicate::Eq | Predicate::Ne) => self.is_any(id, 0),
                Op::Binary(_) | Op::Compare(_) if self.is_any(id, 0) && self.is_any(id, 1) => true,
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor) => {
                    self.is_any(id, 0) || self.is_any(id, 1)
                }
                Op::Alloca { .. } | Op::Extract(_) | Op::Insert(_) | Op::Float(_) => true,
                _ => false,
            };
        if is_opaque {
            self.handles[id.index()] = ANY;
            return;
        }
        let values = self.result(id);
        self.set(id.index(), values);
    }

    #[inline(always)]
    fn is_any(&self, inst: InstId, operand: usize) -> bool {
        self.handle(self.body.operands(inst)[operand]) == Some(ANY)
    }

    fn refresh(&mut self, inst: InstId) {
        let (op, handle) = (self.body[inst].op, self.handles[inst.index()]);
        if matches!(op, Op::Branch | Op::Switch) {
            return self.branch(inst);
        }
        let (old, growth) = self.known[handle as usize];
        let mut new = old.meet(&self.result(inst));
        if new != old {
            if matches!(op, Op::Phi) && handle >= FIRST {
                self.known[handle as usize].1 = growth.saturating_add(1);
                new = if growth + 1 < GROWTH && !self.is_counter(inst) { new } else { old.widen(&new) };
            }
            self.set(inst.index(), new);
            self.body.users(Value::Inst(inst)).iter().for_each(|&user| self.spoil(user));
        }
    }

    /// The values of a phi that arrive by a live edge.
    #[inline]
    fn arriving(&self, phi: InstId) -> impl Iterator<Item = Value> {
        let block = self.body[phi].block;
        let is_live =
            move |from: BlockId| self.open.contains(from.index()) || self.edges.contains(&(from, block));
        self.body.incoming(phi).filter(move |&(_, from)| is_live(from)).map(|(value, _)| value)
    }

    /// Whether a phi moves by a constant each time round a loop, and so would only go on growing.
    fn is_counter(&self, phi: InstId) -> bool {
        let mut steps =
            self.arriving(phi).filter_map(|next| arithmetic::step_of(self.body, phi, next)?.signed());
        steps.any(|step| step != 0)
    }

    #[inline(always)]
    fn handle(&self, value: Value) -> Option<Handle> {
        match value {
            Value::Inst(inst) => Some(self.handles[inst.index()]),
            Value::Argument(index) => Some(self.handles[self.body.len() + index as usize]),
            _ => None,
        }
    }

    #[inline]
    fn operand(&self, value: Value) -> Values {
        self.handle(value)
            .map_or_else(|| Values::of_constant(self.module, value), |handle| self.known[handle as usize].0)
    }

    #[inline]
    fn returns(&mut self, call: InstId) -> bool {
        may_leave(self.facts, self.function.at(call)).any(Exits::RETURNS)
    }

    /// Opens the edges that a terminator may take.
    #[inline(always)]
    fn leave(&mut self, inst: InstId) {
        let Inst { op, block, .. } = self.body[inst];
        match op {
            Op::Invoke => {
                let exits = may_leave(self.facts, self.function.at(inst));
                self.take_if(block, |place| exits.any([Exits::RETURNS, Exits::UNWINDS][place]));
            }
            Op::Branch | Op::Switch
                if self.body.operands(inst).first().is_some_and(|&value| self.handle(value) != Some(ANY)) =>
            {
                self.branch(inst)
            }
            _ => self.take_all(block),
        }
    }

    fn branch(&mut self, inst: InstId) {
        let (body, Inst { op, block, .. }) = (self.body, self.body[inst]);
        match body.operands(inst).first().map_or(Values::Any, |&value| self.operand(value)) {
            Values::None => {}
            Values::Integers(condition) if matches!(op, Op::Branch) => {
                self.take_if(block, |place| condition.may_be(place as i64 - 1))
            }
            Values::Integers(condition) => {
                let cases = body.operands(inst);
                let is_hit = |place: usize| cases[place].signed().is_none_or(|case| condition.may_be(case));
                let is_covered = condition
                    .members(64)
                    .is_some_and(|all| (1..cases.len()).filter(|&case| is_hit(case)).count() == all.count());
                self.take_if(block, |place| if place == 0 { !is_covered } else { is_hit(place) });
            }
            _ => self.take_all(block),
        }
    }

    #[inline]
    fn take_all(&mut self, from: BlockId) {
        let body = self.body;
        if !self.open.put(from.index()) {
            body.successors(from).for_each(|to| self.enter(to));
        }
    }

    fn take_if(&mut self, from: BlockId, is_taken: impl Fn(usize) -> bool) {
        let body = self.body;
        if (0..body.successors(from).len()).all(&is_taken) {
            return self.take_all(from);
        }
        for (place, to) in body.successors(from).enumerate() {
            if is_taken(place) && self.edges.insert((from, to)) {
                self.enter(to);
            }
        }
    }

    fn result(&mut self, id: InstId) -> Values {
        let inst = &self.body[id];
        if matches!(inst.ty, Type::Data | Type::Other) {
            return Values::Any;
        }
        let operands = self.body.operands(id);
        match (inst.op, inst.ty) {
            (Op::Load(access), _) if !access.volatile => self.load(id),
            (Op::Gep, _) => self.address(id),
            (Op::Call | Op::Invoke, _) => self.call(id),
            (Op::Phi, _) => {
                let (mut all, mut last) = (Values::None, None);
                for value in self.arriving(id) {
                    if self.handle(value) == Some(ANY) || all.is_worst() {
                        return Values::Any;
                    }
                    if last.replace(value) != Some(value) {
                        all = all.meet(&self.operand(value));
                    }
                }
                all
            }
            (Op::Select, _) => match self.operand(operands[0]) {
                Values::None => Values::None,
                Values::Integers(condition) => {
                    self.operand(operands[if condition.may_be(0) { 2 } else { 1 }])
                }
                _ => self.operand(operands[1]).meet(&self.operand(operands[2])),
            },
            (Op::Binary(op), Type::Int(bits)) => match (self.operand(operands[0]), self.operand(operands[1]))
            {
                (Values::None, _) | (_, Values::None) => Values::None,
                (Values::Any, Values::Any) => Values::Any,
                (a, b) => arithmetic::binary(op, a.integers(bits), b.integers(bits)),
            },
            (Op::Cast(op), Type::Int(bits)) => {
                match (self.operand(operands[0]), self.module.type_of(self.function, operands[0])) {
                    (Values::None, _) => Values::None,
                    (from, Type::Int(width)) => arithmetic::cast(op, from.integers(width), bits),
                    _ => Values::Any,
                }
            }
            (Op::Compare(predicate), _) => self.compare(predicate, operands[0], operands[1]),
            // That includes `freeze`, which turns poison into any value.
            _ => Values::Any,
        }
    }

    fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Values {
        let outcome = match (self.operand(left), self.operand(right)) {
            (Values::None, _) | (_, Values::None) => return Values::None,
            (Values::Integers(a), b) => arithmetic::compare(predicate, a, b.integers(a.bits)),
            (a, Values::Integers(b)) => arithmetic::compare(predicate, a.integers(b.bits), b),
            (a, b) if matches!(predicate, Predicate::Eq | Predicate::Ne) => {
                match (self.is_null(a), self.is_null(b)) {
                    (Some(a), Some(b)) if a || b => Some((a == b) == (predicate == Predicate::Eq)),
                    _ => None,
                }
            }
            _ => None,
        };
        outcome.map_or(Values::Any, |is| Values::of_constant(self.module, Value::int(1, is.into())))
    }

    fn is_null(&self, pointer: Values) -> Option<bool> {
        let is_present = |value| crate::pointer::is_nonnull_constant(self.module, self.function, value);
        match pointer {
            Values::Targets(targets) if targets.has_null => {
                targets.functions().next().is_none().then_some(true)
            }
            Values::Targets(targets) => {
                targets.functions().map(Value::Function).all(is_present).then_some(false)
            }
            Values::Constant(value) => is_present(value).then_some(false),
            _ => None,
        }
    }

    /// A `getelementptr` is followed only as far as it gives one address in a global.
    #[inline]
    fn address(&self, inst: InstId) -> Values {
        let gep = self.body.gep(inst);
        let (id, start, space) = match self.operand(gep.base) {
            Values::Constant(Value::Global { id, offset, space }) => (id, offset, space),
            Values::None => return Values::None,
            _ => return Values::Any,
        };
        if gep.terms().any(|(index, _)| self.operand(index).is_best()) {
            return Values::None;
        }
        let add = |sum: i64, (index, scale)| {
            sum.checked_add(self.operand(index).only()?.signed()?.checked_mul(scale)?)
        };
        let offset = start.checked_add(gep.offset).and_then(|sum| gep.terms().try_fold(sum, add));
        // An offset within the global is the same whatever the target's width of index.
        let offset =
            offset.filter(|&offset| u64::try_from(offset).is_ok_and(|offset| offset <= self.module[id].size));
        offset.map_or(Values::Any, |offset| Values::Constant(Value::Global { id, offset, space }))
    }

    #[inline]
    fn load(&mut self, inst: InstId) -> Values {
        let (address, ty) = (self.body.operands(inst)[0], self.body[inst].ty);
        let loaded = match self.operand(address) {
            Values::None => Values::None,
            Values::Constant(Value::Global { id, offset, .. }) => {
                globals::load(self.facts, id, offset, ty, self.scope)
            }
            _ => address
                .inst()
                .map_or(Values::Any, |gep| globals::load_from_table(self.module, self.body, gep, ty)),
        };
        if loaded.is_worst() { self.body.load_promises(inst).range.into() } else { loaded }
    }

    fn call(&mut self, inst: InstId) -> Values {
        let Some(call) = self.module.call(self.function.at(inst)) else { return Values::Any };
        let is_awaited =
            |&callee: &FunctionId| self.scope == Scope::Module && self.facts.get::<Computed>(callee);
        match call.callee().filter(is_awaited).map_or(Values::Any, |callee| self.facts.get::<Output>(callee))
        {
            Values::Any => call.result().iter().find_map(|promises| promises.range).into(),
            values => values,
        }
    }
}
