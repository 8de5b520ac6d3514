//! Takes back the attributes that new barriers and new accesses would make false.

use fixedbitset::FixedBitSet;
use optimist_ir::*;

/// What a function comes to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    /// It reads and writes globals.
    Accesses,
    /// It does that, and waits for other threads.
    Barriers,
}

/// Weakens the attributes of `functions`, of all that calls them, and of those calls. Weaker attributes are
/// right by themselves, so these edits go before the rewrites that need them.
pub fn weaken(module: &Module, functions: impl IntoIterator<Item = FunctionId>, gain: Gain, plan: &mut Plan) {
    let mut pending: Vec<_> = functions.into_iter().collect();
    let mut seen = FixedBitSet::with_capacity(module.functions().len());
    let lost = Flags::SPECULATABLE
        | if gain == Gain::Barriers { Flags::NOSYNC | Flags::NOFREE } else { Flags::empty() };
    let take_back = |plan: &mut Plan, target, attributes: &Attributes| {
        if attributes.has(lost) {
            plan.annotate(target, Annotation::Remove(lost));
        }
        if attributes.memory != Memory::ANY {
            plan.annotate(target, Annotation::Memory(Memory::ANY));
        }
    };
    while let Some(function) = pending.pop() {
        if seen.put(function.index()) || !module[function].is_editable() {
            continue;
        }
        take_back(plan, Target::Function(function), module[function].signature.function());
        if gain == Gain::Barriers {
            plan.flag_function(module, function, Flags::CONVERGENT);
        }
        let callers = module.call_graph().callers(function).iter();
        for call in
            callers.filter(|it| module[it.site.function].is_editable()).filter_map(|it| module.call(it.site))
        {
            take_back(plan, Target::Call(call.site), call.info.signature.function());
            pending.push(call.site.function);
        }
    }
}
