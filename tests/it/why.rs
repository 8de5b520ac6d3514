//! `optimist why`

use crate::support::folder::{Folder, assert_has};
use optimist::{FactFilter, LlvmModule, Optimist, Options};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A function name with what has a meaning in HTML, JSON, DOT and a terminal, in LLVM's spelling and as it is.
pub const ODD_NAME: (&str, &str) =
    (r"</td><b id=x>\22];x->y\5CN&amp;\1B", "</td><b id=x>\"];x->y\\N&amp;\x1b");

fn chain() -> Folder {
    let source = "void raise_error();
namespace app {
void bottom() { raise_error(); }
void middle() { bottom(); }
void top() { middle(); }
int leaf(const int *p) { return *p; }
int calm(const int *p) { return leaf(p); }
}
";
    let folder = Folder::new();
    folder
        .write("chain.cpp", source)
        .run("clang++ -O1 -g -Xclang -disable-llvm-passes -c -emit-llvm chain.cpp");
    folder
}

#[test]
fn a_failure_names_each_function_and_the_instruction_at_the_bottom() {
    assert_has(
        &chain().run("optimist why chain.bc nounwind @_ZN3app3topEv"),
        &[
            "nounwind fails at @_ZN3app3topEv (app::top())\n",
            "(app::top()) calls\n",
            "chain.cpp:5:14: call void @_ZN3app6middleEv()\n",
            "(app::middle()) calls\n",
            "chain.cpp:4:17: ",
            "(app::bottom()) calls\n",
            "chain.cpp:3:17: call void @_Z11raise_errorv()\n",
            "(raise_error()) is only declared",
        ],
    );
}

#[test]
fn a_fact_that_holds_names_what_it_rests_on() {
    assert_has(
        &chain().run("optimist why chain.bc nofree @_ZN3app4calmEPKi"),
        &["nofree holds at", "It rests on:\n", "nofree holds at @_ZN3app4leafEPKi (app::leaf(int const*))"],
    );
}

#[test]
fn a_range_leads_to_the_calls_and_nonnull_to_the_use() {
    let ir = "define internal i32 @f(i32 %n, ptr %p) { store i32 %n, ptr %p  ret i32 %n }
              define void @g(ptr %p) { call i32 @f(i32 1, ptr %p)  call i32 @f(i32 9, ptr %p)  ret void }";
    let folder = Folder::new();
    let why = |question: &str| folder.write("f.ll", ir).run(&format!("optimist why f.ll {question}"));
    assert_has(&why("range @f:arg0"), &["range({1, 9}) holds", "call i32 @f(i32 1", "call i32 @f(i32 9"]);
    assert_has(&why("nonnull @g:arg0"), &["It rests on:\n", "sure to run"]);
}

#[test]
fn a_function_can_be_named_as_its_source_names_it() {
    let folder = chain();
    let mangled = folder.run("optimist why chain.bc captures @_ZN3app4calmEPKi:arg0");
    for position in ["app::calm:arg0", "'@app::calm(int const*):arg0'"] {
        assert_eq!(folder.run(&format!("optimist why chain.bc captures {position}")), mangled);
    }
    assert_eq!(
        folder.run("optimist facts chain.bc --function app::leaf --attribute nofree"),
        "@_ZN3app4leafEPKi nofree\n"
    );
}

#[test]
fn overloads_are_not_guessed_between() {
    let folder = Folder::new();
    folder.write("f.ll", "define void @_Z1fi(i32) { ret void } define void @_Z1fd(double) { ret void }");
    assert_has(
        &folder.fail("optimist why f.ll nounwind f"),
        &["did you mean @_Z1fd (f(double)) or @_Z1fi (f(int))?"],
    );
}

#[test]
fn mistakes_get_the_nearest_matches() {
    let folder = chain();
    for (question, hint) in [
        ("nounwnid @_ZN3app3topEv", "did you mean nounwind"),
        ("nounwind app::midle", "did you mean @_ZN3app6middleEv (app::middle())"),
        ("captures @_ZN3app4leafEPKi:arg1", "did you mean @_ZN3app4leafEPKi:arg0"),
        ("captures @_ZN3app4leafEPKi", "did you mean @_ZN3app4leafEPKi:arg0"),
    ] {
        assert_has(&folder.fail(&format!("optimist why chain.bc {question}")), &["chain.bc", hint]);
    }
}

#[test]
fn a_long_chain_keeps_its_two_ends() {
    let links = (0..20_000).map(|n| format!("define void @f{n}() {{ call void @f{}()  ret void }}\n", n + 1));
    let folder = Folder::new();
    folder.write("long.ll", links.collect::<String>() + "declare void @f20000()");
    let text = folder.run("optimist why long.ll nounwind @f0");
    assert_has(&text, &["@f0 calls", "... 19951 more ...", "@f20000 is only declared"]);
}

#[test]
fn names_stay_text_in_the_graph_in_json_and_on_a_terminal() {
    let (spelled, name) = ODD_NAME;
    let folder = Folder::new();
    folder.write(
        "odd.ll",
        format!(r#"declare void @"{spelled}"() define void @f() {{ call void @"{spelled}"() ret void }}"#),
    );
    assert!(!folder.run("optimist why odd.ll nounwind @f").contains('\x1b'));

    let json = folder.run("optimist why odd.ll nounwind @f --json --dot why.dot");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["causes"][1]["position"], format!("@{name}"));

    let drawn: serde_json::Value = serde_json::from_str(&folder.run("dot -Tjson why.dot")).unwrap();
    let nodes = drawn["objects"].as_array().unwrap();
    assert!(nodes.iter().all(|node| node["name"].as_str().unwrap().starts_with('n')));
    let mut lines = nodes.iter().flat_map(|node| node["_ldraw_"].as_array().unwrap()).map(|op| &op["text"]);
    assert!(lines.any(|line| *line == format!("@{}", name.replace('\x1b', "\\1B"))), "{drawn}");
}

#[test]
fn every_position_that_facts_prints_can_be_asked_about() {
    let (optimist, options) = (Optimist::default(), Options::default());
    let config =
        Config { cases: 50, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new(config);
    let ask = |name: String| {
        let spelled: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
        let ir = format!(
            "define ptr @\"{spelled}\"(ptr %p) {{ %q = load ptr, ptr %p, !nonnull !{{}}  ret ptr %q }}"
        );
        let mut module = LlvmModule::parse(ir, "odd.ll").unwrap();
        for fact in optimist.facts(&mut module, &FactFilter::default(), &options).unwrap() {
            let claim = optimist.why(&mut module, fact.attribute, &fact.position, &options).unwrap().claim;
            assert!(claim.position == fact.position && claim.holds.is_some(), "{fact:?}: {claim:?}");
        }
        Ok(())
    };
    runner.run(&"(f|arg0|return|module|[:@%#\" é]){1,4}", ask).unwrap();
}
