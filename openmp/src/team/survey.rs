//! What all walks share: the globals that can be followed, and the functions worth entering.

use super::calls::{Role, role};
use crate::entries::escaping_functions;
use fixedbitset::FixedBitSet;
use optimist_domains::pointer::{Next, Use, for_each_use_among};
use optimist_domains::values::Live;
use optimist_framework::Lattice;
use optimist_framework::graph::Graph;
use optimist_ir::*;

/// The address space of a team's shared memory, on both targets.
const SHARED: u16 = 3;

/// A scan of the module's symbols and of who names whom.
pub struct Survey {
    /// Whether the runtime is linked in, or not used.
    pub is_linked: bool,
    /// By function.
    pub roles: Vec<Role>,
    /// The internal globals in shared memory, which start as junk in each team.
    pub followed: FixedBitSet,
    /// The functions from which a followed global, a barrier, the thread's number, unknown code or assembly with
    /// an effect is reached. What LLVM has deduced of them may be false.
    pub relevant: FixedBitSet,
    /// The functions that any unknown code may call.
    pub open: Vec<FunctionId>,
    /// From each function to those that it calls or names.
    pub names: Graph,
    /// Whether a walk can change anything.
    pub has_work: bool,
}

impl Summary for Survey {
    fn scan(module: &Module) -> Self {
        let roles: Vec<_> = module.functions().map(|function| role(module, function)).collect();
        let is_called = |function: FunctionId| !module.call_graph().callers(function).is_empty();
        let has =
            |role| module.functions().any(|function| roles[function.index()] == role && is_called(function));
        let is_linked = !has(Role::Start);
        let is_followed = |global: &Global| {
            let is_junk =
                |piece: &Piece| matches!(piece.content, Content::Value(Value::Undef(_) | Value::Poison(_)));
            is_linked
                && global.space == SHARED
                && !global.has_hidden_uses
                && global.initializer.iter().all(is_junk)
        };
        let followed: FixedBitSet =
            module.globals().filter(|&global| is_followed(&module[global])).map(GlobalId::index).collect();
        let has_work = crate::device::Device::of(module).is_linked
            || !followed.is_clear()
            || module.header().flag("openmp-device").is_some() && has(Role::Barrier);
        let names = Graph::from_lists(module.functions().map(|function| named(module, function)));
        let mut survey = Survey {
            is_linked,
            roles,
            followed,
            relevant: FixedBitSet::new(),
            open: Vec::new(),
            names,
            has_work,
        };
        if has_work {
            survey.relevant =
                reached(&survey.names.reversed(), module.functions().filter(|&f| survey.matters(module, f)));
            survey.open = escaping_functions(module);
            survey.open.retain(|function| survey.relevant.contains(function.index()));
        }
        survey
    }
}

fn named(module: &Module, function: FunctionId) -> impl Iterator<Item = u32> {
    let references = module[function].body.references().iter();
    let mentioned =
        references.filter_map(|entry| if let Value::Function(id) = entry.1 { Some(id) } else { None });
    module.call_graph().callees(function).chain(mentioned).map(|function| function.0)
}

/// The functions that `graph` leads to from `starts`, which are among them.
pub fn reached(graph: &Graph, starts: impl Iterator<Item = FunctionId>) -> FixedBitSet {
    let mut seen = FixedBitSet::with_capacity(graph.len());
    let mut pending: Vec<_> = starts.map(FunctionId::index).collect();
    while let Some(function) = pending.pop() {
        if !seen.put(function) {
            pending.extend(graph.successors(function).iter().map(|&next| next as usize));
        }
    }
    seen
}

impl Survey {
    /// Whether a global is followed.
    pub fn follows(&self, global: GlobalId) -> bool {
        self.followed.contains(global.index())
    }

    /// Whether a function, or its own body, may call code that is not in the module.
    pub fn calls_unknown(&self, module: &Module, function: FunctionId) -> bool {
        let is_unknown = |call: Call<'_>| {
            call.assembly().map_or(!matches!(call.called_value(), Value::Function(_)), |it| {
                it.contains(Assembly::UNKNOWN)
            })
        };
        self.roles[function.index()] == Role::Foreign
            || module[function].body.unknown().next().is_some()
            || module.calls(function).any(is_unknown)
    }

    fn matters(&self, module: &Module, function: FunctionId) -> bool {
        let is_followed =
            |entry: &(InstId, Value)| matches!(entry.1, Value::Global { id, .. } if self.follows(id));
        matches!(self.roles[function.index()], Role::Barrier | Role::Thread)
            || module.calls(function).any(|call| call.assembly().is_some_and(|it| !it.is_empty()))
            || module[function].body.references().iter().any(is_followed)
            || self.calls_unknown(module, function)
    }
}

/// The followed globals that a function's own body names, each with whether it only reads them.
pub struct Footprint(pub Vec<(GlobalId, bool)>);

impl Digest for Footprint {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let (survey, mut globals) = (module.summary::<Survey>(), Vec::new());
        for &(inst, address) in module[function].body.references() {
            if let Value::Global { id, .. } = address
                && survey.follows(id)
            {
                let mut only_reads = true;
                for_each_use_among(module, function, &Live::worst(), address, &[inst], |_, _, used| {
                    only_reads &= match used {
                        Use::Access(_, access) => access == ModRef::READ,
                        Use::Argument(call, index) => call.intrinsic() == Some(Intrinsic::Copy) && index == 1,
                        _ => matches!(used, Use::Compared(..)),
                    };
                    Next::Continue
                });
                globals.push((id, only_reads));
            }
        }
        globals.sort_unstable();
        globals.dedup();
        Footprint(globals)
    }
}
