//! Loads the functions that rules are about to look at into the cache. See [`optimist_framework::warm`].
//!
//! Each loop here follows one link for all the functions, so that their loads do not wait for one another.

use crate::{Caller, Digest, FunctionId, Module, Value};
use optimist_framework::{Flow, warm, warm_one};
use smallvec::SmallVec;
use std::hint::black_box;

/// Most rules have their answer after this many callers.
const CALLERS: usize = 3;

/// Loads one type of digest, for the functions that have it.
pub(crate) type Warmer = fn(&Module, &[FunctionId]);

pub(crate) fn digests<D: Digest>(module: &Module, functions: &[FunctionId]) {
    let made = || functions.iter().map(|function| module.digests::<D>()[function.index()].get());
    black_box(made().flatten().count());
    made().flatten().for_each(D::warm);
}

impl Module {
    fn warm_headers(&self, functions: impl Iterator<Item = FunctionId>) {
        for function in functions.map(|function| &self[function]) {
            warm_one(function);
            function.body.warm_header();
        }
    }

    /// Loads some functions and their digests into the cache, which pays before a walk over most of them.
    pub fn warm_bodies(&self, functions: &[FunctionId]) {
        self.warm_headers(functions.iter().copied());
        for &function in functions {
            self[function].body.warm();
            warm(&self[function].parameters);
        }
        // The lock is let go first, as a digest that is being added holds up its readers and wants the lock.
        let warmers = self
            .warmers
            .read()
            .map_or_else(|_| SmallVec::new(), |all| SmallVec::<[Warmer; 8]>::from_slice(&all));
        warmers.iter().for_each(|warm| warm(self, functions));
    }

    /// Loads the arguments of some calls into the cache.
    pub fn warm_arguments<'a>(&self, callers: impl Iterator<Item = &'a Caller> + Clone) {
        callers.clone().for_each(|caller| warm_one(&self[caller.site.function].body));
        for caller in callers {
            warm_one(self[caller.site.function].body.operand(caller.first_operand as usize));
        }
    }

    /// Loads some functions, and the functions or calls from which facts flow to them.
    pub(crate) fn warm_functions(&self, functions: &[FunctionId], flow: Flow) {
        self.warm_bodies(functions);
        for &function in functions {
            for &callee in self.call_graph().graph().successors(function.index()) {
                warm_one(&self[FunctionId(callee)]);
            }
        }
        if flow == Flow::Down {
            let callers = functions.iter().filter_map(|&function| self.call_graph().all_callers(function));
            let callers: SmallVec<[_; 64]> = callers.flat_map(|all| all.iter().take(CALLERS)).collect();
            self.warm_headers(callers.iter().map(|caller| caller.site.function));
            callers.iter().for_each(|caller| warm_one(&self[caller.site]));
            self.warm_arguments(callers.iter().copied());
            for site in callers.iter().map(|caller| caller.site) {
                for &operand in self[site.function].body.operands(site.inst) {
                    let inst = if let Value::Inst(inst) = operand { inst } else { site.inst };
                    warm_one(&self[site.function.at(inst)]);
                }
            }
        }
    }
}
