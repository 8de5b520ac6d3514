//! A plugin whose code panics: in a rule at `@in_rule`, and in a rewrite at `@in_rewrite`.

use optimist::framework::{Attribute, Cx};
use optimist::ir::*;

optimist::plugin!("mine", Domain::new("mine").annotate::<Faulty>());

struct Faulty;

impl Attribute for Faulty {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "faulty";

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        assert!(cx.program()[function].name != "in_rule", "the rule broke");
        true
    }
}

impl Fact for Faulty {
    const ABOUT: &'static str = "nothing";

    fn annotate(module: &Module, function: FunctionId, _: &bool, _: &mut Plan) {
        assert!(module[function].name != "in_rewrite", "the rewrite broke");
    }
}
