//! The checking mode: true facts pass their checks, and false ones are caught.

use crate::support::{attempt, llvm, optimist, optimize, plugin, run};
use optimist::framework::{Attribute, Cx};
use optimist::ir::*;
use optimist::testing::Case;

/// Compiles IR and runs it. Gives what it prints if it succeeds, and else its complaint.
fn execute(ir: &str, level: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    run(llvm("clang++", ["-w", level, "-x", "ir", "-", "-o"]).arg(&program), ir);
    let output = attempt(&mut std::process::Command::new(program), "");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// A broken rule: it makes the same edit, whatever the code does.
struct Lie(fn(&Module, FunctionId) -> Edit);

impl Rewriter for Lie {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        plan.edits.push(self.0(solution.program(), solution.program().function_named("f").unwrap()));
    }
}

/// `@f` is called with `good`, for which the edit is right, and then with `bad`. Only that may fail, with
/// this message, and -O2 must not change that.
#[track_caller]
fn catches(f: &str, [good, bad]: [&str; 2], edit: fn(&Module, FunctionId) -> Edit, message: &str) {
    let result = f.split(' ').nth(1).unwrap();
    let ir = format!(
        r#"{f}
        @bytes = global [32 x i8] zeroinitializer, align 16
        @text = constant [5 x i8] c"good\00"
        @_ZTIi = external constant ptr
        @_ZTId = external constant ptr
        declare ptr @__cxa_allocate_exception(i64)
        declare void @__cxa_throw(ptr, ptr, ptr)
        declare i32 @__gxx_personality_v0(...)
        declare i32 @dprintf(i32, ptr, ...)
        define void @throw_if(i1 %c) {{
          br i1 %c, label %throw, label %done
        throw:
          %e = call ptr @__cxa_allocate_exception(i64 4)
          call void @__cxa_throw(ptr %e, ptr @_ZTIi, ptr null)
          unreachable
        done:
          ret void
        }}
        define void @other(i1 %c) {{ ret void }}
        define i32 @main() personality ptr @__gxx_personality_v0 {{
          invoke {result} @f({good}) to label %next unwind label %first
        first:
          landingpad {{ ptr, i32 }} catch ptr null
          br label %next
        next:
          call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @text)
          invoke {result} @f({bad}) to label %done unwind label %second
        second:
          landingpad {{ ptr, i32 }} catch ptr null
          br label %done
        done:
          ret i32 0
        }}"#
    );
    let checked = Case::new(Domain::new("lie").rewrite(Lie(edit)), &ir).with_checks();
    assert_eq!(execute(&checked, "-O2"), Err(format!("goodoptimist: check failed: {message}\n")));
}

const IDENTITY: &str = "define ptr @f(ptr %p) { ret ptr %p }";
const POINTERS: [&str; 2] = ["ptr @bytes", "ptr null"];
const ALIGNMENTS: [&str; 2] =
    ["ptr getelementptr (i8, ptr @bytes, i64 8)", "ptr getelementptr (i8, ptr @bytes, i64 4)"];
const FLAGS: [&str; 2] = ["i1 false", "i1 true"];
const CALLS: &str = "define void @f(i1 %c) { call void @throw_if(i1 %c)  ret void }";
const CATCHES_DOUBLE: &str = "define void @f(i1 %c) personality ptr @__gxx_personality_v0 {
      invoke void @throw_if(i1 %c) to label %done unwind label %pad
    pad:
      %e = landingpad { ptr, i32 } catch ptr @_ZTId
      resume { ptr, i32 } %e
    done:
      ret void
    }";
const SWITCHES: &str = "define i8 @f(i8 %x) {
      switch i8 %x, label %other [i8 1, label %odd  i8 2, label %other  i8 3, label %odd]
    odd:
      ret i8 1
    other:
      ret i8 0
    }";

fn on_argument(function: FunctionId, annotation: Annotation) -> Edit {
    Edit::Annotate(Target::Port(function.argument(0).into()), annotation)
}

fn on_result(function: FunctionId, annotation: Annotation) -> Edit {
    Edit::Annotate(Target::Port(Port::Return(function)), annotation)
}

fn on_function(function: FunctionId, flag: Flags) -> Edit {
    Edit::Annotate(Target::Function(function), Annotation::Add(flag))
}

#[test]
fn a_false_nonnull_is_caught() {
    const NONNULL: Annotation = Annotation::Add(Flags::NONNULL);
    catches(IDENTITY, POINTERS, |_, f| on_argument(f, NONNULL), "nonnull at @f:arg0");
    catches(IDENTITY, POINTERS, |_, f| on_result(f, NONNULL), "nonnull at @f:return");
    let invokes = "define ptr @f(ptr %p) personality ptr @__gxx_personality_v0 {
          br i1 true, label %call, label %done
        call:
          %q = invoke ptr @same(ptr %p) to label %done unwind label %pad
        pad:
          %e = landingpad { ptr, i32 } cleanup
          resume { ptr, i32 } %e
        done:
          %r = phi ptr [%q, %call], [null, %0]
          ret ptr %r
        }
        define ptr @same(ptr %p) { ret ptr %p }";
    let result = |_: &Module, f: FunctionId| Edit::Annotate(Target::CallResult(f.at(InstId(1))), NONNULL);
    catches(invokes, POINTERS, result, "nonnull at @f:%q");
    let argument =
        |_: &Module, f: FunctionId| Edit::Annotate(Target::CallArgument(f.at(InstId(1)), 0), NONNULL);
    catches(invokes, POINTERS, argument, "nonnull at @f:%q");
}

#[test]
fn a_false_alignment_is_caught() {
    catches(
        IDENTITY,
        ALIGNMENTS,
        |_, f| on_argument(f, Annotation::Align(Align::of(8))),
        "align 8 at @f:arg0",
    );
    let stores = "define void @f(ptr %p) { store i8 1, ptr %p  ret void }";
    catches(stores, ALIGNMENTS, |_, f| Edit::Align(f.at(InstId(0)), Align::of(8)), "align 8 at @f:#0");
}

#[test]
fn a_false_range_is_caught_at_either_end() {
    let edit = |_: &Module, f| on_result(f, Annotation::Range(Range { bits: 8, start: -2, end: 3 }));
    for arguments in [["i8 2", "i8 3"], ["i8 -2", "i8 -3"]] {
        catches("define i8 @f(i8 %x) { ret i8 %x }", arguments, edit, "range [-2, 3) at @f:return");
    }
}

#[test]
fn a_false_returned_is_caught() {
    let edit = |_: &Module, f| on_argument(f, Annotation::Add(Flags::RETURNED));
    catches(SWITCHES, ["i8 1", "i8 3"], edit, "returned at @f:arg0");
}

#[test]
fn a_false_noreturn_is_caught() {
    catches(CALLS, ["i1 true", "i1 false"], |_, f| on_function(f, Flags::NORETURN), "noreturn at @f");
}

#[test]
fn a_false_nounwind_is_caught() {
    catches(CALLS, FLAGS, |_, f| on_function(f, Flags::NOUNWIND), "nounwind at @f");
    catches(CATCHES_DOUBLE, FLAGS, |_, f| on_function(f, Flags::NOUNWIND), "nounwind at @f");
    catches(CATCHES_DOUBLE, FLAGS, |_, f| Step::DropUnwindEdge(f.at(InstId(0))).into(), "nounwind at @f:#0");
    let call = |_: &Module, f: FunctionId| {
        Edit::Annotate(Target::Call(f.at(InstId(0))), Annotation::Add(Flags::NOUNWIND))
    };
    catches(CALLS, FLAGS, call, "nounwind at @f:#0");
}

#[test]
fn live_code_that_is_taken_for_dead_is_caught() {
    catches(
        SWITCHES,
        ["i8 2", "i8 3"],
        |_, f| Step::Unreachable(f.at(InstId(1))).into(),
        "unreachable at @f:#1",
    );
    let to_case = |_: &Module, f: FunctionId| Step::Jump(f.at(InstId(0)), BlockId(1)).into();
    catches(SWITCHES, ["i8 3", "i8 4"], to_case, "branch only to %odd at @f:#0");
    let to_default = |_: &Module, f: FunctionId| Step::Jump(f.at(InstId(0)), BlockId(2)).into();
    catches(SWITCHES, ["i8 2", "i8 3"], to_default, "branch only to %other at @f:#0");
    let branches = "define i8 @f(i1 %c) { br i1 %c, label %yes, label %no  yes: ret i8 1  no: ret i8 0 }";
    catches(branches, FLAGS, to_default, "branch only to %no at @f:#0");
}

#[test]
fn a_false_constant_or_callee_is_caught() {
    let constant = |_: &Module, f| {
        Step::ReplaceUses(f, Value::Argument(0), Operand::Existing(f, Value::int(8, 7))).into()
    };
    catches(SWITCHES, ["i8 7", "i8 8"], constant, "constant at @f:arg0");
    let callee = |module: &Module, f: FunctionId| {
        Step::SetCallee(f.at(InstId(0)), module.function_named("other").unwrap()).into()
    };
    let indirect = "define void @f(ptr %p) { call void %p(i1 false)  ret void }";
    catches(indirect, ["ptr @other", "ptr @throw_if"], callee, "callee @other at @f:#0");
}

/// A rule that forgets that a function's name may be called from outside, and from where it is stored.
struct CallersSeen;

impl Attribute for CallersSeen {
    type Program = Module;
    type Key = Argument;
    type State = bool;
    const NAME: &'static str = "careless-nonnull";

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        let mut callers = module.call_graph().callers(argument.function).iter();
        callers.all(|caller| {
            matches!(caller.argument(module, argument.index as usize), Some(Value::Global { .. }))
        })
    }
}

impl Fact for CallersSeen {
    const ABOUT: &'static str = "each direct call passes a global";

    fn annotate(module: &Module, argument: Argument, _: &bool, plan: &mut Plan) {
        plan.flag_port(module, argument.into(), Flags::NONNULL);
    }
}

#[test]
fn a_rule_that_forgets_indirect_calls_is_caught() {
    let ir = "@table = global ptr @is_set
        define internal i1 @is_set(ptr %p) { %set = icmp ne ptr %p, null  ret i1 %set }
        define i32 @main() {
          call i1 @is_set(ptr @table)
          %callee = load ptr, ptr @table
          call i1 %callee(ptr null)
          ret i32 0
        }";
    let careless = Case::new(Domain::new("careless").annotate::<CallersSeen>(), ir).with_checks();
    assert_eq!(execute(&careless, "-O0"), Err("optimist: check failed: nonnull at @is_set:arg0\n".into()));
    assert_eq!(execute(&optimize(ir, "check"), "-O0"), Ok(String::new()));
}

const PROGRAM: &str = r#"
    #include <cstdio>
    #include <stdexcept>
    alignas(32) static int numbers[8];
    static int *same(int *p) { *p += 1; return p; }
    static int pick(int n) { switch (n) { case 1: return 5; case 2: return 6; case 9: puts("dead"); } return 7; }
    static void throws() { throw std::runtime_error("thrown"); }
    static void fail() { throws(); }
    static int guarded(void (*f)()) { try { f(); } catch (...) { return 1; } return 0; }
    int main(int count, char **) {
      try { fail(); } catch (const std::exception &e) { puts(e.what()); }
      printf("%d %d\n", *same(numbers) + *same(numbers + 4), pick(count > 1 ? 2 : 1) + guarded(fail));
    }"#;

#[test]
fn true_facts_pass_their_checks_through_each_interface() {
    let compile = ["-x", "c++", "-", "-g1", "-O2", "-S", "-emit-llvm", "-o", "-"];
    let fresh = run(llvm("clang", compile).args(["-Xclang", "-disable-llvm-passes"]), PROGRAM);
    let ir = run(&mut llvm("opt", ["-S", "-passes=sroa"]), fresh);
    let checked = optimize(&ir, "check");
    let facts = ["nonnull", "align 16", "range [1, 3)", "returned", "noreturn", "nounwind", "unreachable"];
    for fact in facts {
        assert!(checked.contains(&format!("check failed: {fact} at ")), "no check of {fact} in {checked}");
    }
    let is_header = |line: &&str| line.starts_with("define ") && !line.contains("@optimist.check");
    let headers = |text: &str| {
        text.lines()
            .filter(is_header)
            .map(|line| line.split(" #").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(headers(&checked), headers(&ir), "nothing is assumed");
    assert_eq!(execute(&checked, "-O0"), Ok("thrown\n2 6\n".into()));

    let messages = |text: &str| text.matches("check failed").count();
    assert_eq!(messages(&run(&mut optimist(["opt", "-S", "--check", "-"]), &ir)), messages(&checked));
    let by_name =
        run(&mut llvm("opt", ["-S", "-load-pass-plugin", plugin(), "-passes=optimist<check>"]), &ir);
    assert_eq!(messages(&by_name), messages(&checked));
    let options =
        ["-fno-inline", &format!("-fpass-plugin={}", plugin()), "-mllvm", "-optimist-options=check"];
    let in_clang = run(llvm("clang", compile).args(options), PROGRAM);
    assert!(messages(&in_clang) > 0);
    assert_eq!(execute(&in_clang, "-O0"), Ok("thrown\n2 6\n".into()));
}

#[test]
fn no_check_goes_where_there_is_no_room_or_where_poison_is_harmless() {
    let ir = "@g = global i64 0
        define internal ptr @last(ptr %p) { ret ptr @g }
        define ptr @forward(ptr %p) { %r = musttail call ptr @last(ptr %p)  ret ptr %r }
        define internal ptr @unread(ptr %unused) { ret ptr poison }
        define i32 @main() {
          call ptr @unread(ptr @g)
          call ptr @unread(ptr poison)
          call ptr @forward(ptr null)
          ret i32 0
        }";
    let checked = optimize(ir, "check");
    assert!(checked.contains("nonnull at @last:return") && !checked.contains("at @unread:"), "{checked}");
    assert_eq!(execute(&checked, "-O0"), Ok(String::new()));
}

#[test]
fn a_check_on_a_gpu_traps() {
    let ir = r#"target triple = "nvptx64-nvidia-cuda"
        define internal i32 @read(ptr %p) { %v = load i32, ptr %p  ret i32 %v }
        define ptx_kernel void @k(ptr align 16 %p) { call i32 @read(ptr %p)  ret void }"#;
    let ptx = run(&mut llvm("llc", ["-o", "-"]), optimize(ir, "check"));
    assert!(ptx.contains("trap;") && !ptx.contains("abort"), "{ptx}");
}
