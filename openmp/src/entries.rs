//! The call graph of the user's code, with an edge from each start of a region to its body and its wrapper, and
//! from each reduction to the function that holds its barriers.

use crate::device::{Device, is_launched};
use crate::regions::{Region, argument, exchanger};
use crate::runtime;
use fixedbitset::FixedBitSet;
use optimist_framework::graph::{Components, Graph, Lists};
use optimist_ir::*;

/// One way from a function into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The call.
    pub site: Site,
    /// The function that is entered.
    pub target: FunctionId,
    /// For the start of a region or a reduction, the argument that names the function.
    pub argument: Option<u32>,
}

/// How each function with a body is entered.
#[derive(Debug)]
pub struct Entries {
    from: Lists<Edge>,
    to: Lists<Edge>,
    open: FixedBitSet,
    opaque: FixedBitSet,
    components: Components,
}

impl Entries {
    /// The summary of a module.
    pub fn of(module: &Module) -> &Entries {
        module.summary()
    }

    /// The edges that leave a function, in the order of its calls. None leads into the runtime.
    pub fn from(&self, function: FunctionId) -> &[Edge] {
        self.from.list(function.index())
    }

    /// The edges that enter a function.
    pub fn to(&self, function: FunctionId) -> &[Edge] {
        self.to.list(function.index())
    }

    /// Whether a function may be entered in other ways than by its edges or as an OpenMP kernel.
    pub fn is_open(&self, function: FunctionId) -> bool {
        self.open.contains(function.index())
    }

    /// Whether a function's body does not tell us what it does to the runtime: it is not ours to read or
    /// change, or some of the runtime's own code has been inlined into it.
    pub fn is_opaque(&self, function: FunctionId) -> bool {
        self.opaque.contains(function.index())
    }

    /// Whether the edges lead from a function back to itself.
    pub fn is_recursive(&self, function: FunctionId) -> bool {
        self.components.on_cycle(function.index())
    }
}

impl Summary for Entries {
    fn scan(module: &Module) -> Self {
        let (device, count) = (Device::of(module), module.functions().len());
        let is_runtime: FixedBitSet = (module.functions())
            .filter(|&id| device.row(id).is_some() || runtime::is_reserved(&module[id].name))
            .map(FunctionId::index)
            .collect();
        let is_state: FixedBitSet =
            module.globals().filter(|&id| runtime::is_state(&module[id].name)).map(GlobalId::index).collect();
        let (mut from, mut references) = (Lists::default(), vec![0usize; count]);
        let (mut open, mut opaque) = (FixedBitSet::with_capacity(count), FixedBitSet::with_capacity(count));
        for id in module.functions() {
            let (function, kernel) = (&module[id], device.kernel(id));
            let mut is_opaque = !device.is_user(module, id)
                || function.linkage == Linkage::Replaceable && !is_launched(function);
            for &(_, value) in function.body.references() {
                match value {
                    Value::Function(target) => references[target.index()] += 1,
                    Value::Global { id, .. } => is_opaque |= is_state.contains(id.index()),
                    _ => {}
                }
            }
            let mut edges = Vec::new();
            for call in module.calls(id) {
                let Some(callee) = call.callee() else { continue };
                is_opaque |= is_runtime.contains(callee.index()) && device.row(callee).is_none();
                edges.push(Edge { site: call.site, target: callee, argument: None });
                let parts = Region::of(module, &call).into_iter().flat_map(|region| {
                    [region.body.zip(Some(argument::BODY)), region.wrapper().zip(Some(argument::WRAPPER))]
                });
                for (target, argument) in parts.flatten().chain(exchanger(module, &call)) {
                    references[target.index()] -= 1;
                    edges.push(Edge { site: call.site, target, argument: Some(argument) });
                }
            }
            edges.retain(|edge| {
                module[edge.target].is_defined()
                    && !is_runtime.contains(edge.target.index())
                    && device.kernel(edge.target).is_none()
            });
            if is_runtime.contains(id.index()) {
                edges.drain(..).for_each(|edge| open.insert(edge.target.index()));
            }
            from.push(edges);
            opaque.set(id.index(), is_opaque);
            if kernel.is_none() && function.is_defined() && function.has_hidden_uses {
                open.insert(id.index());
            }
        }
        open.extend((0..count).filter(|&index| references[index] > 0));
        let all: Vec<_> = from.iter().flatten().map(|&edge: &Edge| (edge.target.0, edge)).collect();
        let graph = Graph::from_lists(from.iter().map(|edges| edges.iter().map(|edge| edge.target.0)));
        Entries { to: Lists::grouped(count, &all), from, open, opaque, components: graph.components() }
    }
}

/// The functions that unknown code may call. One that is only handed to the runtime is not among them: the
/// runtime calls it before it returns, and keeps no pointer to it.
pub(crate) fn escaping_functions(module: &Module) -> Vec<FunctionId> {
    let is_exposed = |&id: &FunctionId| module[id].has_hidden_uses && !is_launched(&module[id]);
    let mut open: Vec<_> = module.definitions().filter(is_exposed).collect();
    for function in module.definitions() {
        for &(inst, value) in module[function].body.references() {
            let Value::Function(target) = value else { continue };
            let is_contained = match module.call(function.at(inst)) {
                Some(call) => {
                    call.function.is_some_and(|it| runtime::is_reserved(&it.name))
                        || !call.arguments().contains(&value)
                }
                None => matches!(module[function.at(inst)].op, Op::Compare(_)),
            };
            open.extend((!is_contained).then_some(target));
        }
    }
    open.sort_unstable();
    open.dedup();
    open
}
