//! The checking mode: what a plan would assume, as run-time checks.
//!
//! No edit is made, since one wrong fact would let LLVM remove the checks of others. Facts that a run cannot
//! observe, such as `memory` or `noalias`, are dropped.
//!
//! Most facts allow poison, which a run cannot tell from other values. So a check is left out where LLVM's
//! own passes put poison into a right program: in parameters that are not used, in results that are not
//! read, and in arithmetic that was moved above its condition.

use crate::ir::*;

/// Gathers the checks for the edits of plans.
pub struct Checks<'a> {
    names: &'a dyn Names,
    module: &'a Module,
    pub list: Vec<Check>,
}

fn is_undefined(value: Value) -> bool {
    matches!(value, Value::Undef(_) | Value::Poison(_))
}

fn is_comparable(ty: Type) -> bool {
    matches!(ty, Type::Int(_) | Type::Pointer(_))
}

/// What an attribute says of a value, and its name.
fn property(annotation: &Annotation) -> Option<(Property, String)> {
    match *annotation {
        Annotation::Add(flags) if flags.contains(Flags::NONNULL) => {
            Some((Property::NonNull, "nonnull".into()))
        }
        Annotation::Align(align) => Some((Property::Aligned(align), format!("align {}", align.bytes()))),
        Annotation::Range(range) => {
            Some((Property::Within(range), format!("range [{}, {})", range.start, range.end)))
        }
        _ => None,
    }
}

/// Whether a step only says what the code does already. Among other steps it may mean something else.
fn is_simplification(step: &Step) -> bool {
    matches!(
        step,
        Step::ReplaceUses(_, _, Operand::Existing(..))
            | Step::SetCallee(..)
            | Step::Erase(_)
            | Step::Jump(..)
            | Step::DropUnwindEdge(_)
            | Step::Unreachable(_)
    )
}

impl<'a> Checks<'a> {
    pub fn new(names: &'a dyn Names) -> Self {
        Checks { names, module: names.module(), list: Vec::new() }
    }

    pub fn add(&mut self, edit: &Edit) {
        match edit {
            Edit::Annotate(target, annotation) if self.module[target.function()].is_editable() => {
                if let Some((property, fact)) = property(annotation) {
                    self.on_value(*target, property, &fact);
                }
                if let Annotation::Add(flags) = *annotation {
                    flags.iter().for_each(|flag| self.on_flag(*target, flag));
                }
            }
            &Edit::Align(site, align) => {
                if let Some((_, address)) = self.module[site].op.access() {
                    let claim = Claim::Has(Subject::Operand(address as u32), Property::Aligned(align));
                    self.push(Moment::Before(site), claim, &format!("align {}", align.bytes()), site);
                }
            }
            Edit::Rewrite(rewrite) if rewrite.steps.iter().all(is_simplification) => {
                rewrite.steps.iter().for_each(|step| self.on_step(step));
            }
            _ => {}
        }
    }

    fn on_flag(&mut self, target: Target, flag: Flags) {
        match (target, flag) {
            (Target::Function(function), Flags::NORETURN) => {
                for exit in self.module[function].body.returns() {
                    self.push(Moment::Before(function.at(exit)), Claim::Never, "noreturn", function);
                }
            }
            (Target::Function(function), Flags::NOUNWIND) => {
                self.push(Moment::Leaving(function), Claim::Never, "nounwind", function);
            }
            (Target::Call(site), Flags::NORETURN) => {
                self.push(Moment::After(site), Claim::Never, "noreturn", site)
            }
            (Target::Call(site), Flags::NOUNWIND) => {
                self.push(Moment::Unwinding(site), Claim::Never, "nounwind", site);
            }
            (Target::Port(port @ Port::Argument(Argument { function, index })), Flags::RETURNED)
                if self.module.port_type(port) == self.module[function].result =>
            {
                self.on_returns(function, Property::Equals(Value::Argument(index)), "returned", port);
            }
            _ => {}
        }
    }

    fn on_value(&mut self, target: Target, property: Property, fact: &str) {
        let module = self.module;
        let (moment, subject, value, position) = match target {
            Target::Port(port @ Port::Return(function)) => {
                return self.on_returns(function, property, fact, port);
            }
            Target::Port(port @ Port::Argument(Argument { function, index })) => {
                let value = Value::Argument(index);
                if module[function].body.users(value).is_empty()
                    && !module.port_attributes(port).has(Flags::NOUNDEF)
                {
                    return;
                }
                (Moment::Before(function.at(InstId(0))), Subject::Parameter(index), value, port.position())
            }
            Target::CallResult(site) => {
                (Moment::After(site), Subject::Result, Value::Inst(site.inst), site.position())
            }
            Target::CallArgument(site, index) => {
                let value = module[site.function].body.operands(site.inst)[index as usize];
                (Moment::Before(site), Subject::Operand(index), value, site.position())
            }
            Target::Function(_) | Target::Call(_) => return,
        };
        if is_comparable(module.type_of(target.function(), value)) && !is_undefined(value) {
            self.push_at(moment, Claim::Has(subject, property), fact, position);
        }
    }

    fn on_returns(&mut self, function: FunctionId, property: Property, fact: &str, port: Port) {
        let body = &self.module[function].body;
        if is_comparable(self.module[function].result) {
            for exit in body.returns().filter(|&exit| !is_undefined(body.operands(exit)[0])) {
                self.push(
                    Moment::Before(function.at(exit)),
                    Claim::Has(Subject::Operand(0), property),
                    fact,
                    port,
                );
            }
        }
    }

    fn on_step(&mut self, step: &Step) {
        match *step {
            Step::Unreachable(site) => self.push(Moment::Before(site), Claim::Never, "unreachable", site),
            Step::Jump(site, target) => {
                let fact = format!("branch only to {}", self.names.block(site.function, target));
                self.push(Moment::Before(site), Claim::GoesTo(target), &fact, site);
            }
            Step::DropUnwindEdge(site) => self.push(Moment::Unwinding(site), Claim::Never, "nounwind", site),
            Step::SetCallee(site, callee)
                if self.module.call(site).is_some_and(|call| call.info.callee == Callee::Indirect) =>
            {
                let last = self.module[site.function].body.operands(site.inst).len() as u32 - 1;
                let claim = Claim::Has(Subject::Operand(last), Property::Equals(Value::Function(callee)));
                self.push(
                    Moment::Before(site),
                    claim,
                    &format!("callee @{}", self.module[callee].name),
                    site,
                );
            }
            Step::ReplaceUses(function, old, Operand::Existing(_, new))
                if !new.is_local() && !is_undefined(new) =>
            {
                self.on_constant(function, old, new);
            }
            _ => {}
        }
    }

    fn on_constant(&mut self, function: FunctionId, old: Value, constant: Value) {
        let body = &self.module[function].body;
        let target = match old {
            Value::Argument(index) => Target::Port(function.argument(index as usize).into()),
            Value::Inst(inst) => match (body[inst].op, body.operands(inst)) {
                // Other memory may not have been written yet.
                (Op::Call | Op::Invoke, _) | (Op::Load(_), [Value::Global { .. }]) => {
                    Target::CallResult(function.at(inst))
                }
                _ => return,
            },
            _ => return,
        };
        if !body.users(old).is_empty() {
            self.on_value(target, Property::Equals(constant), "constant");
        }
    }

    fn push(&mut self, moment: Moment, claim: Claim, fact: &str, about: impl Located) {
        self.push_at(moment, claim, fact, about.position());
    }

    fn push_at(&mut self, moment: Moment, claim: Claim, fact: &str, position: Position) {
        let source = self.names.source(position).map_or_else(String::new, |line| format!(" ({line})"));
        let message = format!("optimist: check failed: {fact} at {}{source}", self.names.position(position));
        self.list.push(Check { moment, claim, message: crate::positions::printable(&message) });
    }
}
