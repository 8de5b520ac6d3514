//! Finds the contexts in which each function runs, and copies a function that runs in several.

use super::context::{Context, Launch, Team};
use crate::device::{Device, Mode};
use crate::entries::{Edge, Entries};
use crate::facts::{Behaviour, Effects, body_effects, is_trusted};
use crate::growth::is_pinned;
use crate::regions::{Region, argument};
use optimist_ir::*;
use rustc_hash::FxHashMap;

/// A function, and its context if that is known.
pub(crate) type Version = (FunctionId, Option<Context>);

/// Every version that may run. A function that cannot observe its context has no version with one.
#[derive(Default)]
pub(crate) struct Versions {
    pub all: Vec<Version>,
    numbers: FxHashMap<Version, usize>,
    /// From and to a number in `all`.
    pub edges: Vec<(usize, Edge, usize)>,
}

/// The context at one instruction of a version. A kernel has one only in the user's code.
pub(crate) fn context_at(module: &Module, (function, context): Version, inst: InstId) -> Option<Context> {
    let kernel = Device::of(module).kernel(function);
    context.filter(|_| {
        kernel.is_none_or(|kernel| kernel.is_user_code(module, module[function].body[inst].block))
    })
}

/// Whether a function is pinned, and is right in any context as it is.
fn ignores_context(solution: &Solution<'_>, function: FunctionId) -> bool {
    is_pinned(&solution.program()[function])
        && !solution.get::<Behaviour>(function).intersects(Effects::NEEDS_CONTEXT)
}

/// The version that an edge enters, unless it enters none or any will do.
fn enter(mut facts: &Solution<'_>, context: Option<Context>, edge: &Edge) -> Option<Version> {
    let module = facts.program();
    let (Some(context), Some(call)) = (context, module.call(edge.site)) else {
        return Some((edge.target, None));
    };
    let effects = facts.get::<Behaviour>(edge.target);
    let inner = match Region::of(module, &call) {
        Some(region) => {
            let (launch, inner) = context.launch(module, &region, body_effects(&mut facts, &region));
            let has_workers =
                launch == Launch::Runtime && context.start.is_some_and(|it| it.mode == Mode::Generic);
            if launch == Launch::Skip || edge.argument == Some(argument::WRAPPER) && !has_workers {
                return None;
            }
            inner
        }
        // A team of one exchanges nothing in a reduction.
        None if edge.argument.is_some() && matches!(context.team, Team::One | Team::Each) => return None,
        None if context.is_converted() && is_trusted(&mut facts, &call, effects) => Some(context.trusted()),
        None => Some(context),
    };
    let inner = inner.map(|inner| match inner.team {
        Team::First(_) if is_pinned(&module[edge.target]) => Context { team: Team::Unknown, ..inner },
        _ => inner,
    });
    match inner
        .filter(|_| !Entries::of(module).is_opaque(edge.target) && !ignores_context(facts, edge.target))
    {
        Some(inner) => Some((edge.target, Some(inner.seen_by(effects)?))),
        None => Some((edge.target, None)),
    }
}

impl Versions {
    /// Walks the module, given which generic kernels turn SPMD.
    pub fn find(solution: &Solution<'_>, is_converted: impl Fn(FunctionId) -> bool) -> Versions {
        let module = solution.program();
        let (entries, mut versions) = (Entries::of(module), Versions::default());
        for function in module.definitions() {
            if let Some(kernel) = Device::of(module).kernel(function) {
                let (is_converted, effects) = (is_converted(function), solution.get::<Behaviour>(function));
                let mode = if is_converted { Mode::Spmd } else { kernel.mode };
                let context = Context::of_kernel(module, mode, is_converted, effects);
                let is_clear = kernel.fork.is_some() && !entries.is_opaque(function);
                versions.number((function, is_clear.then_some(context)));
            } else if entries.is_open(function)
                || entries.is_opaque(function)
                || ignores_context(solution, function)
            {
                versions.number((function, None));
            }
        }
        let mut from = 0;
        while let Some(&version) = versions.all.get(from) {
            for edge in entries.from(version.0) {
                if let Some(entered) = enter(solution, context_at(module, version, edge.site.inst), edge) {
                    let to = versions.number(entered);
                    versions.edges.push((from, *edge, to));
                }
            }
            from += 1;
        }
        versions
    }

    fn number(&mut self, version: Version) -> usize {
        *self.numbers.entry(version).or_insert_with(|| {
            self.all.push(version);
            self.all.len() - 1
        })
    }

    /// By number, whether a version needs a copy of its function. Callers that we cannot see or change keep the
    /// original.
    fn copied(&self) -> impl Iterator<Item = bool> {
        let mut keepers = FxHashMap::default();
        self.all.iter().map(move |&(function, context)| {
            let is_needed_as_is = context.is_some() && self.numbers.contains_key(&(function, None));
            is_needed_as_is || *keepers.entry(function).or_insert(context) != context
        })
    }

    /// The function of each copy that a [pin](crate::growth) would save. Code that needs its context keeps a
    /// copy for each kind of team, of which there are few.
    pub fn optional_copies(&self, solution: &Solution<'_>) -> Vec<FunctionId> {
        let is_optional = |&(function, context): &Version| {
            !is_pinned(&solution.program()[function])
                && (!solution.get::<Behaviour>(function).intersects(Effects::NEEDS_CONTEXT)
                    || context.is_some_and(|context| matches!(context.team, Team::First(_))))
        };
        let copies = self.all.iter().zip(self.copied()).filter(|it| it.1 && is_optional(it.0));
        copies.map(|(version, _)| version.0).collect()
    }

    /// The rewrite that gives each version a function of its own, if some share one.
    pub fn separate(&self) -> Option<Rewrite> {
        let mut rewrite = Rewrite::default();
        let copy = |(&(function, _), is_copy): (&Version, bool)| {
            is_copy.then(|| rewrite.push(Step::Build(Build::Copy(function, ".context"))))
        };
        let copies: Vec<_> = self.all.iter().zip(self.copied()).map(copy).collect();
        for &(from, edge, to) in &self.edges {
            if let Some(to) = copies[to] {
                let redirect =
                    Build::Redirect { call: edge.site, within: copies[from], argument: edge.argument, to };
                rewrite.push(Step::Build(redirect));
            }
        }
        (!rewrite.steps.is_empty()).then_some(rewrite)
    }
}
