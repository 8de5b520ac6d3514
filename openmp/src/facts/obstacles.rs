//! Finds the instruction behind an effect, and the calls that lead to it.

use super::{Behaviour, Effects, body_effects, effects_at};
use crate::device::{Device, Kernel};
use crate::entries::Entries;
use crate::launch;
use crate::regions::Region;
use optimist_framework::Facts;
use optimist_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Something that stands against an optimization.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The calls that lead to it, and last the instruction itself.
    pub chain: Vec<Site>,
    /// What is wrong with that instruction.
    pub reason: String,
    /// What the user can do about it.
    pub advice: &'static str,
}

impl Obstacle {
    /// The instruction.
    pub fn site(&self) -> Site {
        self.chain[self.chain.len() - 1]
    }

    /// A remark that ends in the reason and the advice, with a note for each link of the chain.
    pub fn remark(&self, module: &Module, kind: RemarkKind, id: &'static str, opening: &str) -> Remark {
        let message = format!("{opening}: {}. {}.", self.reason, self.advice);
        let note = |pair: &[Site]| {
            let (from, to) = (&module[pair[0].function].name, &module[pair[1].function].name);
            let is_region = module.call(pair[0]).is_some_and(|call| Region::of(module, &call).is_some());
            (pair[0], format!("{from} {} {to}", if is_region { "starts the region" } else { "calls" }))
        };
        let last = (self.site(), format!("in {}, {}", module[self.site().function].name, self.reason));
        let notes = self.chain.windows(2).map(note).chain([last]).collect();
        Remark { notes, ..Remark::new(kind, id, Position::Value(self.site()), message) }
    }
}

/// The calls from `function` down to an instruction that has `effect` of its own. It is empty if there is none.
/// The caller must read what [`effects_at`] does.
pub fn trace<'m>(facts: &mut impl Facts<'m, Module>, function: FunctionId, effect: Effects) -> Vec<Site> {
    let module = facts.program();
    let (mut chain, mut seen) = (Vec::new(), FxHashSet::from_iter([function]));
    let mut pending = vec![(function, module[function].body.inst_ids())];
    while let Some((function, insts)) = pending.last_mut() {
        let Some(site) =
            insts.map(|inst| function.at(inst)).find(|&site| effects_at(facts, site).contains(effect))
        else {
            pending.pop();
            chain.pop();
            continue;
        };
        let inner = module.call(site).and_then(|call| match Region::of(module, &call) {
            Some(region) => region.body.filter(|_| effect == Effects::THREAD_STATE),
            None => call.callee(),
        });
        let is_source = |&inner: &FunctionId| {
            !Entries::of(module).is_opaque(inner) && facts.get::<Behaviour>(inner).contains(effect)
        };
        match inner.filter(is_source) {
            Some(inner) if seen.insert(inner) => {
                chain.push(site);
                pending.push((inner, module[inner].body.inst_ids()));
            }
            Some(_) => {}
            None => return [chain, vec![site]].concat(),
        }
    }
    chain
}

/// The calls from `function` down to `site`, or just `site` if none lead there.
pub(crate) fn path_from(module: &Module, function: FunctionId, site: Site) -> Vec<Site> {
    let (mut pending, mut entered) = (vec![function], FxHashMap::from_iter([(function, None)]));
    while let Some(caller) = pending.pop().filter(|_| !entered.contains_key(&site.function)) {
        for edge in Entries::of(module).from(caller) {
            entered.entry(edge.target).or_insert_with(|| {
                pending.push(edge.target);
                Some(edge.site)
            });
        }
    }
    let mut chain: Vec<_> = std::iter::successors(Some(site), |site| *entered.get(&site.function)?).collect();
    chain.reverse();
    chain
}

/// Whether [`spmd_obstacle`] finds nothing, without the cost of explaining what it does find.
pub(crate) fn is_convertible<'m>(facts: &mut impl Facts<'m, Module>, kernel: &Kernel) -> bool {
    let (module, effects) = (facts.program(), facts.get::<Behaviour>(kernel.function));
    !effects.contains(Effects::BLOCKS_SPMD)
        && !effects.may_serialize(module)
        && spmd_obstacle(facts, kernel).is_none()
}

/// What in its code keeps a generic kernel from SPMD mode. The caller must read what [`effects_at`] does.
pub fn spmd_obstacle<'m>(facts: &mut impl Facts<'m, Module>, kernel: &Kernel) -> Option<Obstacle> {
    let module = facts.program();
    let at_init =
        |reason: &str, advice| Obstacle { chain: vec![kernel.init], reason: reason.to_owned(), advice };
    if Entries::of(module).is_opaque(kernel.function) {
        let advice = "Compile with optimization, and optimize before the runtime is inlined";
        return Some(at_init("the kernel must be left as it is, or holds code of the runtime", advice));
    }
    if kernel.fork.is_none() || kernel.environment.or(kernel.mode_global(module)).is_none() {
        let advice = "Optimize the module before another pass gives it a state machine";
        return Some(at_init("the kernel does not start as clang makes kernels start", advice));
    }
    let effects = facts.get::<Behaviour>(kernel.function);
    let effect = match effects {
        _ if effects.contains(Effects::BLOCKS_SPMD) => Effects::BLOCKS_SPMD,
        _ if effects.may_serialize(module) => Effects::THREAD_STATE,
        _ => return None,
    };
    let chain = Some(trace(facts, kernel.function, effect)).filter(|chain| !chain.is_empty());
    let Some(chain) = chain else { return Some(at_init("the analysis did not finish", "Raise the budget")) };
    let site = chain[chain.len() - 1];
    let (reason, advice) = if effect == Effects::THREAD_STATE {
        let reason = "may make the runtime serialize later regions, which all threads would then repeat";
        let advice =
            "Avoid tasks, `omp_set_*` and nested regions with unknown calls, or assume `omp_no_openmp`";
        (format!("{} {reason}", subject(module, site)), advice)
    } else {
        explain(facts, site)
    };
    Some(Obstacle { chain, reason, advice })
}

/// An instruction, as the subject of a sentence.
pub(crate) fn subject(module: &Module, site: Site) -> String {
    match module.call(site) {
        Some(call) if Region::of(module, &call).is_some() => "a parallel region".to_owned(),
        Some(Call { function: Some(callee), .. }) => format!("the call of {}", callee.name),
        Some(call) if call.assembly().is_some() => "inline assembly".to_owned(),
        Some(_) => "an indirect call".to_owned(),
        None => "an instruction".to_owned(),
    }
}

fn explain<'m>(facts: &mut impl Facts<'m, Module>, site: Site) -> (String, &'static str) {
    let module = facts.program();
    let call = module.call(site).filter(|_| module[site].op == Op::Call);
    let region = call.and_then(|call| Region::of(module, &call));
    let of_region = region.and_then(|region| launch::obstacle(module, &region, body_effects(facts, &region)));
    let is_known = |call: Call<'_>| {
        call.intrinsic().is_some()
            || Device::of(module).routine(&call).is_some()
            || call.assembly().is_some_and(|assembly| !assembly.contains(Assembly::UNKNOWN))
    };
    let (reason, advice) = match call {
        _ if let Some(obstacle) = of_region => obstacle,
        None => ("is one that a guard cannot hold", "Compile the device code without exceptions"),
        Some(call) if is_known(call) => (
            "depends on which thread makes it, or on the runtime's state",
            "Move it into a parallel region, or out of the target region",
        ),
        Some(_) => (
            "runs code that cannot be examined",
            "Define the callee in this module, or mark it with the assumption `omp_no_openmp` or `ompx_spmd_amenable`",
        ),
    };
    (format!("{} {reason}", subject(module, site)), advice)
}
