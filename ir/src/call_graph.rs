//! Who calls whom: directly, through a `!callback` broker, or in ways that cannot be seen.

use crate::{Callee, Function, FunctionId, Intrinsic, Module, Site, Value};
use fixedbitset::FixedBitSet;
use optimist_framework::graph::{Components, Graph, Lists};
use optimist_framework::warm;
use std::sync::OnceLock;

/// How many functions ahead of its use a table of calls is loaded.
const AHEAD: usize = 4;

/// One way in which a function is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The call: to the function itself, or to a broker that calls it back.
    pub site: Site,
    /// For a broker, which of its [callbacks](Function::callbacks) this is. The call then happens at some
    /// later time, any number of times, and perhaps on another thread.
    pub callback: Option<u16>,
    /// Whether the call's own attributes have any argument [copied](crate::Flags::COPIED).
    pub makes_copies: bool,
    /// Where the call's operands start among those of its body.
    pub(crate) first_operand: u32,
    arguments: u32,
}

impl Caller {
    /// The caller's value that parameter `index` receives, if that is known.
    #[inline]
    pub fn argument(self, module: &Module, index: usize) -> Option<Value> {
        let Some(callback) = self.callback else {
            let operand = || *module[self.site.function].body.operand(self.first_operand as usize + index);
            return (index < self.arguments as usize).then(operand);
        };
        let call = module.call(self.site)?;
        let callback = &call.function?.callbacks[usize::from(callback)];
        let source = match callback.payload.get(index) {
            Some(&source) => source?,
            None if callback.passes_varargs => {
                call.function?.parameters.len() + index - callback.payload.len()
            }
            None => return None,
        };
        // The broker of a `byval` argument passes on its own copy.
        call.arguments().get(source).copied().filter(|_| !call.parameter_has(source, crate::Flags::COPIED))
    }
}

/// The call graph of a module. Lifetime markers, assumptions and the like run nothing, and are not in it.
#[derive(Debug)]
pub struct CallGraph {
    /// One more vertex follows the functions. It is the unit of globals, and has no edges.
    graph: Graph,
    callers: Lists<Caller>,
    address_taken: FixedBitSet,
    components: OnceLock<Components>,
}

impl CallGraph {
    pub(crate) fn new(functions: &[Function]) -> Self {
        let calls = functions.iter().map(|function| function.body.calls().len()).sum();
        let (mut graph, mut entries) =
            (Graph::with_capacity(functions.len() + 1, 0), Vec::with_capacity(calls));
        let is_note = |function: &Function| {
            matches!(function.intrinsic, Some(Intrinsic::Lifetime | Intrinsic::Assume | Intrinsic::Marker))
        };
        let is_note: Vec<_> = functions.iter().map(is_note).collect();
        let has_brokers = functions.iter().any(|function| !function.callbacks.is_empty());
        // By function, the references to it that are not callbacks.
        let mut references = vec![0u32; functions.len()];
        let mut last_caller = vec![u32::MAX; functions.len()];
        for (function, id) in functions.iter().zip(0..) {
            let (body, first) = (&function.body, entries.len());
            functions.get(id as usize + 2 * AHEAD).inspect(|later| later.body.warm_header());
            functions.get(id as usize + AHEAD).inspect(|later| warm(later.body.calls()));
            for &(_, value) in body.references() {
                if let Value::Function(target) = value {
                    references[target.index()] += 1;
                }
            }
            for call in body.calls() {
                let Callee::Direct(callee) = call.callee else { continue };
                if is_note[callee.index()] {
                    continue;
                }
                let site = FunctionId(id).at(call.inst);
                let direct = Caller {
                    site,
                    callback: None,
                    makes_copies: call.signature.has_copies,
                    first_operand: call.operands.start,
                    arguments: call.arguments,
                };
                entries.push((callee.0, direct));
                if !has_brokers {
                    continue;
                }
                for (callback, number) in functions[callee.index()].callbacks.iter().zip(0..) {
                    let arguments = &body.call_operands(call)[..call.arguments as usize];
                    if let Some(&Value::Function(target)) = arguments.get(callback.callee) {
                        entries.push((target.0, Caller { callback: Some(number), ..direct }));
                        // A broker that also passes the pointer on, or names it twice, may leak it.
                        let brokered = &functions[callee.index()].callbacks;
                        let is_plain =
                            brokered.iter().filter(|other| other.callee == callback.callee).count() == 1
                                && brokered
                                    .iter()
                                    .all(|other| !other.payload.contains(&Some(callback.callee)))
                                && callback.callee < functions[callee.index()].parameters.len();
                        references[target.index()] -= u32::from(is_plain);
                    }
                }
            }
            let callees = entries[first..].iter().map(|entry| entry.0);
            graph.push(
                callees.filter(|&callee| std::mem::replace(&mut last_caller[callee as usize], id) != id),
            );
        }
        graph.push([]);
        let is_taken = |&function: &usize| references[function] > 0 || functions[function].has_hidden_uses;
        CallGraph {
            graph,
            callers: Lists::grouped(functions.len(), &entries),
            address_taken: (0..functions.len()).filter(is_taken).collect(),
            components: OnceLock::new(),
        }
    }

    /// The direct and callback edges, each once.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The strongly connected components of [`CallGraph::graph`]. Recursion through a function pointer or
    /// through code outside the module does not show in them.
    pub fn components(&self) -> &Components {
        self.components.get_or_init(|| self.graph.components())
    }

    /// The functions that `function` calls directly or through a broker, each once.
    pub fn callees(&self, function: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.graph.successors(function.index()).iter().map(|&callee| FunctionId(callee))
    }

    /// The calls of `function` that can be seen, in the module's order. There may be others.
    #[inline]
    pub fn callers(&self, function: FunctionId) -> &[Caller] {
        self.callers.list(function.index())
    }

    /// Whether `function` is visible outside the module, or its address is taken.
    #[inline]
    pub fn has_unknown_callers(&self, function: FunctionId) -> bool {
        self.address_taken.contains(function.index())
    }

    /// The calls of `function`, if there can be no others.
    #[inline]
    pub fn all_callers(&self, function: FunctionId) -> Option<&[Caller]> {
        (!self.has_unknown_callers(function)).then(|| self.callers(function))
    }
}
