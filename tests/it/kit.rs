//! What the author of an attribute gets: the test kit, its messages, and feeds into built-in attributes.

use crate::support::folder::assert_has;
use optimist::core::function::{NoSync, NoUnwind};
use optimist::framework::{Attribute, Cx, Lattice, panic_message};
use optimist::ir::*;
use optimist::testing::Case;
use std::panic::{AssertUnwindSafe, catch_unwind};

const IR: &str = "
    declare void @rt_log()
    define void @logs() { call void @rt_log()  ret void }
    define void @outer() { call void @logs()  ret void }
    define void @idle() { ret void }";

/// A rule that is right, or has one of the faults below.
struct Rule<const FAULT: u8>;
const NONE: u8 = 0;
const NOT_MONOTONE: u8 = 1;
const UNDECLARED: u8 = 2;
const PANICS: u8 = 3;

impl<const FAULT: u8> Attribute for Rule<FAULT> {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "mine";

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        let Some(callee) = module.call_graph().callees(function).next() else {
            return module[function].is_defined();
        };
        match if module[function].name == "outer" { FAULT } else { NONE } {
            NOT_MONOTONE => !cx.get::<Self>(callee),
            UNDECLARED => cx.get::<NoUnwind>(callee),
            PANICS => panic!("no rule for this"),
            _ => cx.get::<Self>(callee),
        }
    }
}

impl<const FAULT: u8> Fact for Rule<FAULT> {
    const ABOUT: &'static str = "the first call leads to a leaf";
}

/// What the kit says against a domain.
fn complaint<F: Fact>(expected: &str) -> String {
    let test = || _ = Case::new(Domain::new("test").fact::<F>(), IR).expect(expected);
    panic_message(&*catch_unwind(AssertUnwindSafe(test)).expect_err("the kit found nothing wrong"))
}

#[test]
fn facts_are_compared_with_those_expected() {
    Case::new(Domain::new("test").fact::<Rule<NONE>>(), IR).expect("@idle mine");
    assert_has(&complaint::<Rule<NONE>>("@logs mine"), &["expected:\n@logs mine", "found:\n@idle mine"]);
}

#[test]
fn a_faulty_rule_is_named_with_its_position() {
    assert_has(&complaint::<Rule<NOT_MONOTONE>>(""), &["`mine`", "not monotone", "@outer"]);
    assert_has(&complaint::<Rule<UNDECLARED>>(""), &["`mine`", "@outer", "`nounwind`", "does not declare"]);
    assert_has(&complaint::<Rule<PANICS>>(""), &["`mine`", "@outer", "no rule for this"]);
}

/// Its meet takes the second state, and so is not commutative.
#[derive(Clone, Debug, PartialEq)]
struct Latest(u32);

impl Lattice for Latest {
    fn best() -> Self {
        Latest(0)
    }
    fn worst() -> Self {
        Latest(9)
    }
    fn meet(&self, other: &Self) -> Self {
        other.clone()
    }
}

impl Attribute for Latest {
    type Program = Module;
    type Key = FunctionId;
    type State = Latest;
    const NAME: &'static str = "latest";

    fn update(function: FunctionId, _: &mut Cx<'_, Self>) -> Latest {
        Latest(function.0)
    }
}

impl Fact for Latest {
    const ABOUT: &'static str = "the function's number";
}

#[test]
fn a_lattice_that_breaks_a_law_is_named() {
    assert_has(&complaint::<Latest>(""), &["in the lattice of `latest`"]);
}

#[test]
fn a_feed_reaches_the_callers_of_a_runtime() {
    Case::new(Domain::new("test"), IR).expect_of("nosync", "@idle nosync");
    let runtime = Domain::new("test")
        .feed::<NoSync>(|module, function| module[function].name.starts_with("rt_").then_some(true));
    Case::new(runtime, IR).expect_of("nosync", "@logs nosync\n@outer nosync\n@idle nosync");
}

/// Marks each function, and replaces the argument of `@f20` twice.
struct Clashes;

impl Rewriter for Clashes {
    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        plan.annotate(Target::Function(function), Annotation::String("marked", "".into()));
        for number in (0..2).filter(|_| solution.program()[function].name == "f20") {
            let new = Operand::Existing(function, Value::int(32, number));
            plan.edits.push(Step::ReplaceUses(function, Value::Argument(0), new).into());
        }
    }
}

#[test]
fn a_conflict_changes_nothing_unless_the_stage_runs_in_parts() {
    let marked = |stage: Stage| {
        let ir: String = (0..40).map(|n| format!("define i32 @f{n}(i32 %x) {{ ret i32 %x }}\n")).collect();
        let mut module = optimist::LlvmModule::parse(ir, "m.ll").unwrap();
        let optimist = optimist::Optimist::default().with(Domain::new("test").stage(stage).rewrite(Clashes));
        let error = optimist.optimize(&mut module, &"test".parse().unwrap()).unwrap_err();
        assert_has(&error.to_string(), &["the edits to @f20 conflict"]);
        let text = String::from_utf8(module.to_text()).unwrap();
        assert_eq!(text.matches("ret i32 %x").count(), 40);
        text.matches(") #0 {").count()
    };
    assert_eq!(marked(Stage::new("test")), 0);
    assert!((1..=20).contains(&marked(Stage::new("test").in_parts())));
}
