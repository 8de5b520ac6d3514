//! Runs a kernel on what is [known](Known), through its calls, until nothing changes.
//!
//! Each chain of calls has a [`Frame`] of its own, because the runtime's functions do different things at
//! different points of a kernel. A call that is not entered may do all that its callee's text allows.

use super::calls::{Launch, Role};
use super::frame::Frame;
use super::known::{Calculator, Known};
use super::memory::{Blur, Shared, View};
use super::survey::Survey;
use crate::device::is_launched;
use optimist_ir::*;

/// Calls below this depth are not entered.
const DEPTH: usize = 48;

struct Walk<'a, 'm> {
    module: &'m Module,
    survey: &'m Survey,
    shared: &'a mut Shared<'m>,
    launch: Launch<'m>,
    stack: Vec<FunctionId>,
    /// How many more instructions may be evaluated before no new call is entered.
    budget: usize,
}

/// Walks a kernel, again and again until what it has assumed of the whole launch is true.
pub fn walk<'m>(module: &'m Module, kernel: FunctionId, budget: usize) -> (Frame<'m>, Shared<'m>) {
    let mut shared = Shared::new(module);
    let parameter = |index: usize| {
        // Of other types the snapshot says too little to tell whether a load has the same one.
        let is_scalar = matches!(
            module[kernel].parameters[index],
            Type::Int(_) | Type::Pointer(_) | Type::Float(FloatKind::Single | FloatKind::Double)
        );
        let is_shared = is_scalar && !module[kernel].signature.parameter(index).has(Flags::COPIED);
        if is_shared { Known::Parameter(index as u32) } else { Known::Any }
    };
    let arguments: Vec<_> = (0..module[kernel].parameters.len()).map(parameter).collect();
    loop {
        let (survey, launch) = (module.summary(), Launch::of(module, kernel));
        let mut frame = Frame::new(module, kernel);
        let mut walk = Walk { module, survey, shared: &mut shared, launch, stack: Vec::new(), budget };
        walk.run(&mut frame, &View::start(), &arguments);
        // A thread that leaves lets others through a barrier, which is how a generic kernel's workers end.
        shared.synchronize(&mut frame.exit);
        if shared.settle() {
            return (frame, shared);
        }
    }
}

impl<'m> Walk<'_, 'm> {
    fn run(&mut self, frame: &mut Frame<'m>, view: &View, arguments: &[Known]) {
        let mut has_changed = self.shared.merge(&mut frame.visit(BlockId::ENTRY).view, view);
        for (old, &new) in frame.arguments.iter_mut().zip(arguments) {
            has_changed |= self.widen(old, new);
        }
        self.stack.push(frame.function);
        while std::mem::take(&mut has_changed) {
            for &block in frame.body.cfg().order() {
                if let Some(place) = frame.place(block) {
                    has_changed |= self.block(frame, block, place);
                }
            }
            has_changed &= frame.has_loop;
        }
        self.stack.pop();
    }

    fn widen(&mut self, old: &mut Known, new: Known) -> bool {
        let both = self.shared.either(*old, new);
        std::mem::replace(old, both) != both
    }

    /// Evaluates a block, and says whether that changed anything that an earlier block may depend on.
    fn block(&mut self, frame: &mut Frame<'m>, block: BlockId, place: usize) -> bool {
        let mut view = frame.visits[place].view.clone();
        let mut has_changed = false;
        let span = frame.body.span(block);
        self.budget = self.budget.saturating_sub(span.len());
        for (inst, slot) in span.clone().map(InstId).zip(frame.slot(InstId(span.start)).unwrap_or(0)..) {
            frame.visits[place].end = frame.visits[place].end.max(inst.0 + 1);
            let result = self.step(frame, inst, &mut view);
            has_changed |= self.widen(&mut frame.values[slot], result);
            if view.is_unreached() {
                return has_changed;
            }
        }
        self.leave(frame, block, &view) || has_changed
    }

    fn leave(&mut self, frame: &mut Frame<'m>, block: BlockId, view: &View) -> bool {
        let (body, last) = (frame.body, frame.body.terminator(block));
        let operands = body.operands(last);
        let first = operands.first().map_or(Known::Nothing, |&value| frame.get(value));
        if body[last].op == Op::Return {
            self.widen(&mut frame.result, first);
            self.shared.merge(&mut frame.exit, view);
        }
        let case = match (body[last].op, first) {
            (Op::Switch, Known::Constant(value)) => {
                Some(operands[1..].iter().position(|&case| case == value).map_or(0, |place| place + 1))
            }
            _ => None,
        };
        let outcomes = first.outcomes().filter(|_| body[last].op == Op::Branch);
        let mut has_changed = false;
        for (place, next) in
            body.successors(block).enumerate().filter(|entry| case.is_none_or(|at| at == entry.0))
        {
            let view = view.only(outcomes.map_or([true; 2], |sides| sides.map(|is| is == (place == 0))));
            if !view.is_unreached() {
                frame.has_loop |= body.cfg().rank(next) <= body.cfg().rank(block);
                has_changed |= frame.edges.insert((block, next));
                has_changed |= self.shared.merge(&mut frame.visit(next).view, &view);
            }
        }
        has_changed
    }

    fn step(&mut self, frame: &mut Frame<'m>, inst: InstId, view: &mut View) -> Known {
        let (module, function) = (self.module, frame.function);
        match frame.body[inst].op {
            Op::Phi | Op::Select => frame
                .choices(inst)
                .fold(Known::Nothing, |all, value| self.shared.either(all, frame.get(value))),
            Op::Load(access) if access.is_simple() => self.load(frame, inst, view),
            Op::Store(access) if access.is_simple() => {
                self.store(frame, inst, view);
                Known::Nothing
            }
            Op::Call | Op::Invoke => self.call(frame, inst, view),
            Op::Branch | Op::Switch | Op::Return => Known::Nothing,
            Op::Fence if self.launch.is_part_of_barrier(frame, inst) => Known::Nothing,
            op => {
                let calculator = Calculator { module, function, operand: |value| frame.get(value) };
                calculator.result(inst).unwrap_or_else(|| {
                    self.lose_all(frame, frame.body.operands(inst));
                    if op == Op::Fence || op.access().is_some() {
                        self.shared.synchronize(view);
                    }
                    Known::Any
                })
            }
        }
    }

    fn lose_all(&mut self, frame: &Frame<'m>, values: &[Value]) {
        values.iter().for_each(|&value| self.shared.lose(frame.get(value)));
    }

    fn load(&mut self, frame: &Frame<'m>, inst: InstId, view: &View) -> Known {
        let Some(cell) = frame.cell(self.module, inst) else {
            self.shared.blur(frame.get(frame.body.operands(inst)[0]), Blur::READ);
            return Known::Any;
        };
        let global = &self.module[cell.global];
        if !global.is_constant {
            return self.shared.load(view, cell);
        }
        // Before the link, a kernel's environment may still change.
        let offset =
            u64::try_from(cell.offset).ok().filter(|_| global.is_definitive && self.survey.is_linked);
        offset.and_then(|offset| global.initial_value(offset, cell.ty)).map_or(Known::Any, Known::of_constant)
    }

    fn store(&mut self, frame: &Frame<'m>, inst: InstId, view: &mut View) {
        let operands = frame.body.operands(inst);
        let value = match frame.get(operands[0]) {
            // It may be based on a `noalias` parameter, so the global itself cannot stand for a load of it.
            Known::Constant(Value::Global { id, .. })
                if operands[0].is_local() && !self.module[id].is_constant =>
            {
                Known::Inside(id)
            }
            value => value,
        };
        match frame.cell(self.module, inst) {
            Some(cell) => self.shared.store(view, cell, value),
            None => {
                self.shared.blur(frame.get(operands[1]), Blur::WRITTEN);
                self.shared.lose(value);
            }
        }
    }

    fn call(&mut self, frame: &mut Frame<'m>, inst: InstId, view: &mut View) -> Known {
        let Some(call) = self.module.call(frame.function.at(inst)) else { return Known::Any };
        let Known::Constant(Value::Function(callee)) = frame.get(call.called_value()) else {
            frame.callees.remove(&inst);
            self.shared.calls_unknown |= call.assembly().is_none_or(|it| it.contains(Assembly::UNKNOWN));
            return self.pass_over(frame, &call, view);
        };
        match self.launch.role(callee) {
            Role::Barrier if self.launch.barrier(frame, inst).is_some() => self.shared.barrier(view),
            Role::Barrier => self.shared.synchronize(view),
            Role::Thread => return Known::Thread,
            Role::Inert => {}
            Role::Defined if frame.callees.contains_key(&inst) || self.should_enter(frame, &call, callee) => {
                return self.enter(frame, &call, callee, view);
            }
            _ => return self.skip(frame, &call, callee, view),
        }
        Known::Any
    }

    /// A call of a known function that is not entered.
    fn skip(&mut self, frame: &Frame<'m>, call: &Call<'m>, callee: FunctionId, view: &mut View) -> Known {
        let argument = |place: usize| frame.get(call.arguments()[place]);
        match call.intrinsic().filter(|_| !call.is_volatile()) {
            Some(Intrinsic::Fill) => self.shared.blur(argument(0), Blur::WRITTEN),
            Some(Intrinsic::Copy) => {
                self.shared.blur(argument(0), Blur::WRITTEN);
                self.shared.blur(argument(1), Blur::READ);
            }
            _ => {
                self.shared.run_unwalked(callee);
                return self.pass_over(frame, call, view);
            }
        }
        Known::Any
    }

    fn pass_over(&mut self, frame: &Frame<'m>, call: &Call<'m>, view: &mut View) -> Known {
        self.lose_all(frame, call.arguments());
        self.lose_all(frame, call.bundle_operands());
        if !call.has(Flags::NOSYNC) {
            self.shared.synchronize(view);
        }
        Known::Any
    }

    fn should_enter(&self, frame: &Frame<'m>, call: &Call<'m>, callee: FunctionId) -> bool {
        let function = &self.module[callee];
        let is_followed =
            |&value: &Value| frame.get(value).global().is_some_and(|id| self.survey.follows(id));
        (self.survey.relevant.contains(callee.index()) || call.arguments().iter().any(is_followed))
            && self.budget > 0
            && self.stack.len() < DEPTH
            && !self.stack.contains(&callee)
            && super::can_walk(function)
            && !is_launched(function)
            && !crate::growth::is_pinned(function)
            && !function.is_variadic
            && function.parameters.len() == call.arguments().len()
            && function.result == self.module[call.site].ty
            && self.module[call.site].op == Op::Call
            && call.bundle_operands().is_empty()
    }

    fn enter(
        &mut self,
        frame: &mut Frame<'m>,
        call: &Call<'m>,
        callee: FunctionId,
        view: &mut View,
    ) -> Known {
        let function = &self.module[callee];
        // Numbers would make a variant of the user's code for each call, which is not this stage's business.
        let takes_numbers = super::is_runtime(function) || super::is_runtime(&self.module[frame.function]);
        let mut arguments = smallvec::SmallVec::<[Known; 10]>::new();
        for (index, &value) in call.arguments().iter().enumerate() {
            let known = frame.get(value);
            let is_copied = function.signature.parameter(index).has(Flags::COPIED);
            let is_number =
                matches!(known, Known::Constant(Value::Int { .. } | Value::Float { .. } | Value::Null(_)));
            let is_passed = function.parameters[index] == self.module.type_of(frame.function, value)
                && !is_copied
                && !call.parameter_has(index, Flags::COPIED)
                && (takes_numbers || !is_number);
            if !is_passed {
                self.shared.lose(known);
            }
            arguments.push(if is_passed { known } else { Known::Any });
        }
        let inner = frame.callees.entry(call.site.inst).or_insert_with(|| Frame::new(self.module, callee));
        self.run(inner, view, &arguments);
        *view = inner.exit.clone();
        inner.result
    }
}
