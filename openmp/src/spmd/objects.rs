//! The locals of sequential code, in classes of those that one pointer may point to (Steensgaard, 1996).
//!
//! A class is *private* while every pointer to it is in view, no region writes to it, and no access is atomic. Each thread can then
//! have its own copy. Any other class is *shared*: its locals must move to where all threads see them.

use super::Spine;
use super::work::{Work, touches};
use crate::classes::Classes;
use crate::entries::Entries;
use crate::facts::{ArgumentUses, Uses};
use crate::place::allocation::Allocation;
use crate::regions::Handovers;
use fixedbitset::FixedBitSet;
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use rustc_hash::FxHashMap;

/// A variable that sequential code makes.
#[derive(Clone, Debug)]
pub(super) enum Local {
    Stack(Site),
    Globalized(Allocation),
    /// A `byval` parameter.
    Parameter(FunctionId),
}

pub(super) struct Objects {
    /// The number of each function's result. Its parameters and then its instructions follow.
    firsts: FxHashMap<FunctionId, (usize, usize)>,
    /// By number, its class.
    class_of: Vec<u32>,
    /// Each local, with its class.
    pub locals: Vec<(usize, Local)>,
    private: FixedBitSet,
    /// The classes that regions read.
    pub captured: Vec<usize>,
    /// For an array of captures, the classes that it points to.
    contents: FxHashMap<usize, Vec<usize>>,
}

/// What the scan finds, by the numbers of values.
#[derive(Default)]
struct Findings {
    merged: Vec<(usize, usize)>,
    exposed: Vec<usize>,
    captured: Vec<usize>,
    contents: Vec<(usize, usize)>,
    locals: Vec<(usize, Local)>,
}

impl Objects {
    pub fn new(solution: &Solution<'_>, spines: &[Spine]) -> Objects {
        let (module, mut firsts, mut count) = (solution.program(), FxHashMap::default(), 0);
        for spine in spines {
            let function = &module[spine.function];
            firsts.insert(spine.function, (count, count + 1 + function.parameters.len()));
            count += 1 + function.parameters.len() + function.body.len();
        }
        let private = FixedBitSet::with_capacity(count);
        let mut objects = Objects {
            firsts,
            class_of: Vec::new(),
            locals: Vec::new(),
            private,
            captured: Vec::new(),
            contents: FxHashMap::default(),
        };
        let mut found = Findings::default();
        spines.iter().for_each(|spine| objects.scan(solution, spine, &mut found));

        let mut classes = Classes::new(count);
        found.merged.iter().for_each(|&(a, b)| classes.merge(a, b));
        objects.class_of = (0..count).map(|number| classes.of(number) as u32).collect();
        objects.locals =
            found.locals.into_iter().map(|(number, local)| (classes.of(number), local)).collect();
        objects.private.extend(objects.locals.iter().map(|local| local.0));
        objects.captured = found.captured.into_iter().map(|number| classes.of(number)).collect();
        for (array, content) in found.contents {
            objects.contents.entry(classes.of(array)).or_default().push(classes.of(content));
        }
        found.exposed.into_iter().for_each(|number| objects.share(classes.of(number)));
        objects
    }

    fn number(&self, function: FunctionId, value: Value) -> Option<usize> {
        let (result, insts) = self.firsts[&function];
        match value {
            Value::Argument(index) => Some(result + 1 + index as usize),
            Value::Inst(inst) => Some(insts + inst.index()),
            _ => None,
        }
    }

    /// The private class that a value points into, if it does.
    pub fn private(&self, function: FunctionId, value: Value) -> Option<usize> {
        Some(self.class_of[self.number(function, value)?] as usize).filter(|&class| self.is_private(class))
    }

    pub fn is_private(&self, class: usize) -> bool {
        self.private.contains(class)
    }

    /// Makes a class shared, and with it all that it points to.
    pub fn share(&mut self, class: usize) {
        let mut pending = vec![class];
        while let Some(class) = pending.pop() {
            self.private.remove(class);
            pending.extend(self.contents.remove(&class).into_iter().flatten());
        }
    }

    fn scan(&self, solution: &Solution<'_>, spine: &Spine, found: &mut Findings) {
        let (module, function) = (solution.program(), spine.function);
        let result = self.firsts[&function].0;
        for index in 0..module[function].parameters.len() {
            if module[function].signature.parameter(index).has(Flags::BYVAL) {
                found.locals.push((result + 1 + index, Local::Parameter(function)));
            } else if spine.kernel.is_some() {
                found.exposed.push(result + 1 + index);
            }
        }
        for inst in module[function].body.inst_ids() {
            self.scan_inst(solution, function.at(inst), spine.work[inst.index()], found);
        }
    }

    /// Notes that the pointer numbered `to` may be `value`.
    fn flow(&self, module: &Module, function: FunctionId, value: Value, to: usize, found: &mut Findings) {
        match self.number(function, value) {
            _ if !module.type_of(function, value).is_pointer() => {}
            Some(from) => found.merged.push((from, to)),
            None if matches!(value, Value::Null(_) | Value::Undef(_) | Value::Poison(_)) => {}
            None => found.exposed.push(to),
        }
    }

    fn scan_inst(&self, solution: &Solution<'_>, site: Site, work: Work, found: &mut Findings) {
        let (module, function) = (solution.program(), site.function);
        let operands = module[function].body.operands(site.inst);
        let own = self.firsts[&function].1 + site.inst.index();
        let number = |value| self.number(function, value);
        match (module[site].op, module.call(site)) {
            (Op::Alloca { .. }, _) => found.locals.push((own, Local::Stack(site))),
            _ if let Some(allocation) = Allocation::at(module, site) => {
                found.locals.push((own, Local::Globalized(allocation)))
            }
            (
                Op::Gep | Op::Cast(CastOp::AddressSpace | CastOp::Bit) | Op::Phi | Op::Select | Op::Freeze,
                _,
            ) if module[site].ty.is_pointer() => {
                operands.iter().for_each(|&operand| self.flow(module, function, operand, own, found));
            }
            (Op::Return, _) => operands
                .iter()
                .for_each(|&it| self.flow(module, function, it, self.firsts[&function].0, found)),
            (Op::Compare(_), _) => {}
            (_, Some(call)) if let Work::Spine(callee) = work => {
                let result = self.firsts[&callee].0;
                found.merged.push((result, own));
                for (index, &argument) in call.arguments().iter().enumerate() {
                    match index < module[callee].parameters.len() {
                        _ if call.parameter_has(index, Flags::BYVAL) => {}
                        true => self.flow(module, function, argument, result + 1 + index, found),
                        false => found.exposed.extend(number(argument)),
                    }
                }
            }
            (_, Some(call)) => {
                found.exposed.extend((!returns_only_arguments(module, &call)).then_some(own));
                for (pointer, uses) in touches(solution, site) {
                    found.exposed.extend(
                        number(pointer).filter(|_| {
                            uses.intersects(Uses::ESCAPES | Uses::WRITTEN_IN_REGION | Uses::ATOMIC)
                        }),
                    );
                    if uses.contains(Uses::RETURNED) {
                        self.flow(module, function, pointer, own, found);
                    }
                }
            }
            (Op::Store(_), _)
                if let Some(receivers) = module.digest::<Handovers>(function).receivers(site.inst) =>
            {
                let (Some(capture), Some(array)) = (number(operands[0]), number(operands[1])) else { return };
                let uses: Uses =
                    receivers.iter().map(|&receiver| solution.get::<ArgumentUses>(receiver)).collect();
                found.contents.push((array, capture));
                found
                    .exposed
                    .extend(uses.intersects(Uses::ESCAPES | Uses::WRITTEN | Uses::ATOMIC).then_some(capture));
                found.captured.extend(uses.contains(Uses::READ).then_some(capture));
            }
            (op, _) => {
                let kept = operands.iter().enumerate().filter(|&(index, _)| {
                    op.access().is_none_or(|it| it.1 != index || it.0.ordering != Ordering::Plain)
                });
                found.exposed.extend(kept.filter_map(|(_, &operand)| number(operand)).chain([own]));
            }
        }
    }
}

/// Whether a call's result is always computed from one of its arguments.
fn returns_only_arguments(module: &Module, call: &Call<'_>) -> bool {
    let is_examined = |&callee: &FunctionId| !Entries::of(module).is_opaque(callee);
    call.callee().filter(|&callee| module[callee].result.is_pointer()).filter(is_examined).is_some_and(|callee| {
        let (body, pointers) = (&module[callee].body, module.digest::<Pointers>(callee));
        let is_passed = |root: &Root| matches!(*root, Root::Argument(index) if !call.parameter_has(index as usize, Flags::BYVAL));
        body.returns().all(|inst| pointers.roots(&pointers.trace(module, body.operands(inst)[0])).iter().all(is_passed))
    })
}
