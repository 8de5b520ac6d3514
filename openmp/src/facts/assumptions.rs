//! The `"llvm.assume"` strings that hold in a function.
//!
//! An assumption on a call covers all that the call runs. So one that every call of a function is under holds
//! in the function. `ompx_aligned_barrier` is different: it says what the call itself is.

use optimist_framework::lattice::CommonSet;
use optimist_framework::{Attribute, Cx, Facts, Flow, Lattice};
use optimist_ir::*;
use std::sync::Arc;

/// A set of assumptions.
pub type Assumptions = CommonSet<Arc<str>>;

/// A function's own assumptions, and those common to all its calls; LLVM's `AAAssumptionInfo`.
pub struct AssumptionInfo;

pub(crate) const ALIGNED_BARRIER: &str = "ompx_aligned_barrier";

/// Whether a call or its callee says that all threads of the block reach the call together.
pub(crate) fn says_aligned(call: &Call<'_>) -> bool {
    call.attributes().into_iter().any(states_aligned)
}

/// Whether the attributes of a call or of a function say so.
pub(crate) fn states_aligned(attributes: &Attributes) -> bool {
    stated(attributes).any(|word| word == ALIGNED_BARRIER)
}

fn stated(attributes: &Attributes) -> impl Iterator<Item = &str> {
    attributes.string("llvm.assume").unwrap_or("").split(',').filter(|word| !word.is_empty())
}

/// Whether any of `words` holds during a call. The caller must read [`AssumptionInfo`].
pub fn assumes<'m>(facts: &mut impl Facts<'m, Module>, call: &Call<'_>, words: &[&str]) -> bool {
    call.attributes().into_iter().flat_map(stated).any(|word| words.contains(&word)) || {
        let around = facts.get::<AssumptionInfo>(call.site.function);
        around.members().is_some_and(|members| members.iter().any(|word| words.contains(&&**word)))
    }
}

impl Attribute for AssumptionInfo {
    type Program = Module;
    type Key = FunctionId;
    type State = Assumptions;
    const NAME: &'static str = "assumption-info";
    const FLOW: Flow = Flow::Down;

    fn known(module: &Module, function: FunctionId) -> Option<Assumptions> {
        let stands_alone = module.call_graph().all_callers(function).is_none_or(<[_]>::is_empty);
        stands_alone.then(|| stated(module[function].signature.function()).map(Arc::from).collect())
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Assumptions {
        let module = cx.program();
        let own = || stated(module[function].signature.function());
        for caller in module.call_graph().callers(function) {
            // A broker may make its call after it has returned.
            let call = module.call(caller.site).filter(|_| caller.callback.is_none());
            let around = call.map_or_else(Assumptions::worst, |_| cx.get::<Self>(caller.site.function));
            let Some(around) = around.members() else { continue };
            let on_call = call.into_iter().flat_map(|call| stated(call.info.signature.function()));
            let passed =
                around.iter().map(|word| &**word).chain(on_call).filter(|&word| word != ALIGNED_BARRIER);
            cx.lower(&passed.map(Arc::from).chain(own().map(Arc::from)).collect(), "is called", caller.site);
        }
        Assumptions::best()
    }
}

impl Fact for AssumptionInfo {
    const ABOUT: &'static str = "the OpenMP assumptions that hold in the function, its callers' included";

    fn show(_: &dyn Names, _: FunctionId, assumptions: &Assumptions) -> serde_json::Value {
        assumptions.members().map(|words| words.iter().map(|word| &**word).collect::<Vec<_>>()).into()
    }
}
