//! The part of a walk that crosses calls.

use super::{Claim, Obstacle, Outcome, Purpose, Shape, Task, Walk};
use crate::target::{is_by_value, tests_space};
use optimist_domains::pointer::{access_at, captures_at, receiver};
use optimist_domains::values::Live;
use optimist_framework::{Facts, Lattice};
use optimist_ir::*;
use std::collections::BTreeSet;

/// A function that the walk has entered. No global variable leads to the object, so only the calls by which
/// the walk entered can get anything back.
#[derive(Default)]
pub(super) struct Frame {
    /// The call that led here first.
    first: Option<Site>,
    calls: BTreeSet<Site>,
    /// What it hands back: in its result, or in the memory behind an argument.
    exports: Vec<(Option<u32>, Shape)>,
    /// The parameters that must point into one object.
    pairs: Vec<[u32; 2]>,
}

impl<'m, F: Facts<'m, Module>> Walk<'_, 'm, F> {
    pub(super) fn argument(&mut self, call: &Call<'_>, index: usize, shape: &Shape) -> Outcome {
        let site = call.site;
        let is_memory_intrinsic = !call.bulk_addresses().is_empty();
        let Some(slots) = shape.slots() else {
            return match (is_memory_intrinsic, index) {
                (true, 0) if self.is_fill(site) => Ok(()),
                (true, 0) => Err(Obstacle::new(site, "is written")),
                _ => self.pass_address(call, index),
            };
        };
        match (is_memory_intrinsic, index) {
            (true, 0) => Ok(()),
            (true, 1) if slots.overlap(self.pointer_bytes(), call.arguments()[2].unsigned()) => {
                self.deposit(site, call.arguments()[0], shape.clone())
            }
            (true, 1) => Ok(()),
            _ => self.enter(call, index, shape),
        }
    }

    /// Deals with a call that receives a pointer into the object itself.
    fn pass_address(&mut self, call: &Call<'_>, index: usize) -> Outcome {
        let (site, [own, callee]) = (call.site, call.parameter(index));
        if !self.module.type_of(site.function, call.arguments()[index]).is_pointer() {
            return self.enter(call, index, &Shape::default());
        }
        if call.parameter_has(index, Flags::BYVAL) {
            // This alignment is part of the calling convention.
            return self.claim(site, own.align.max(callee.align), None);
        }
        if call.parameter_has(index, Flags::COPIED | Flags::WRITABLE | Flags::DEAD_ON_RETURN) {
            return Err(Obstacle::new(site, "is handed to a call that may reuse its memory"));
        }
        if self.quarry.purpose != Purpose::Stay && call.function.is_some_and(tests_space) {
            return Err(Obstacle::new(site, "has its address space tested"));
        }
        self.claim(site, own.align, Some(Claim::Attribute(Target::CallArgument(site, index as u32))))?;

        let captures = captures_at(self.facts, call, index);
        let is_written = access_at(self.facts, &Live::worst(), call, index).contains(ModRef::WRITE);
        let mut harmless = Captures::ADDRESS_IS_NULL;
        harmless.set(Captures::RETURNED, self.module[site].ty.is_pointer());
        if self.quarry.purpose == Purpose::Stay {
            harmless |= Captures::ADDRESS;
        }
        let must_look = match receiver(call, index) {
            Some(_) => self.reads_callees,
            // Unseen code may count on the alignment of the copy's type.
            None => self.quarry.lowered.is_some() && call.intrinsic() != Some(Intrinsic::Copy),
        };
        // A write that `core` knows of is followed too, so that a remark can name it.
        if is_written || must_look || !harmless.contains(captures) {
            self.enter(call, index, &Shape::default())
        } else if captures.intersects(Captures::RETURNED) {
            self.reach_result(site, Shape::default())
        } else {
            Ok(())
        }
    }

    fn enter(&mut self, call: &Call<'_>, index: usize, shape: &Shape) -> Outcome {
        let site = call.site;
        let is_seen = |callee: &FunctionId| {
            self.module[*callee].is_exact() && index < self.module[*callee].parameters.len()
        };
        let Some(callee) = call.callee().filter(is_seen) else {
            return Err(Obstacle::new(site, "has its address passed to code that cannot be seen"));
        };
        if shape.depth() == 0 {
            self.claim_at_port(site, callee.argument(index).into())?;
        }
        self.reach(callee, Value::Argument(index as u32), shape.clone());
        let frame = self.frames.entry(callee).or_default();
        frame.first.get_or_insert(site);
        if frame.calls.insert(site) {
            self.pending.extend(frame.pairs.iter().map(|&indices| Task::Pair(site, indices)));
            for (port, shape) in frame.exports.clone() {
                self.receive(site, port, shape)?;
            }
        }
        Ok(())
    }

    /// Requires each call that the walk comes in by, now or later, to pass one object for two parameters.
    pub(super) fn require_of_callers(&mut self, site: Site, indices: [u32; 2]) -> Outcome {
        let is_copy = |index| is_by_value(self.module, site.function.argument(index as usize));
        if indices.into_iter().any(is_copy) {
            return Err(Obstacle::new(site, "has its address compared with that of a copy"));
        }
        let frame = self.frames.entry(site.function).or_default();
        if !frame.pairs.contains(&indices) {
            frame.pairs.push(indices);
            self.pending.extend(frame.calls.iter().map(|&call| Task::Pair(call, indices)));
        }
        Ok(())
    }

    pub(super) fn pair(&mut self, call: Site, indices: [u32; 2]) -> Outcome {
        self.spend(call)?;
        let arguments = self.module[call.function].body.operands(call.inst);
        self.require_same_object(call, indices.map(|index| arguments[index as usize]))
    }

    /// The calls by which the walk came to a function. Each lies in one that was entered earlier.
    pub(super) fn way_to(&self, function: FunctionId) -> Vec<Site> {
        let entry = |function| self.frames.get(&function)?.first.filter(|_| function != self.quarry.function);
        let mut calls: Vec<_> = std::iter::successors(entry(function), |call| entry(call.function)).collect();
        calls.reverse();
        calls
    }

    /// A signature that other modules see stays as it is.
    fn claim_at_port(&mut self, site: Site, port: Port) -> Outcome {
        let is_ours = self.module[port.function()].linkage == Linkage::Local;
        let claim = is_ours.then_some(Claim::Attribute(Target::Port(port)));
        self.claim(site, self.module.port_attributes(port).align, claim)
    }

    pub(super) fn holds_in_argument(&mut self, site: Site, index: u32, shape: Shape) -> Outcome {
        let function = &self.module[site.function];
        if !function.signature.parameter(index as usize).has(Flags::BYVAL) {
            return self.give_back(site, Some(index), shape);
        }
        // The back end takes any pointer in a kernel's parameter for a global one.
        if function.convention == Convention::Kernel {
            return Err(Obstacle::new(site, "has its address stored in a parameter"));
        }
        self.reach(site.function, Value::Argument(index), shape);
        Ok(())
    }

    /// Hands a shape to the callers, in the result or behind an argument.
    pub(super) fn give_back(&mut self, site: Site, port: Option<u32>, shape: Shape) -> Outcome {
        if site.function == self.quarry.function {
            return Err(Obstacle::new(site, "has its address escape"));
        }
        if port.is_none() && shape.depth() == 0 {
            self.claim_at_port(site, Port::Return(site.function))?;
        }
        let frame = self.frames.entry(site.function).or_default();
        frame.exports.push((port, shape.clone()));
        frame.calls.clone().into_iter().try_for_each(|call| self.receive(call, port, shape.clone()))
    }

    fn receive(&mut self, site: Site, port: Option<u32>, shape: Shape) -> Outcome {
        self.spend(site)?;
        if let Some(index) = port {
            return self.deposit(
                site,
                self.module[site.function].body.operands(site.inst)[index as usize],
                shape,
            );
        }
        if let Some(call) = self.module.call(site).filter(|_| shape.depth() == 0) {
            self.claim(site, call.result()[0].align, Some(Claim::Attribute(Target::CallResult(site))))?;
        }
        self.reach_result(site, shape)
    }
}
