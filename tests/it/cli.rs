//! `optimist opt`, `facts` and `list`, and what they leave as it is.

use crate::support::folder::{Folder, assert_has};
use crate::support::*;
use serde_json::json;

const LOAD: &str = "target triple = \"x86_64-pc-linux-gnu\"
define i32 @f(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
";

/// Much that the snapshot does not model, in a function that gains attributes and loses a block.
const UNMODELLED: &str = r#"
target triple = "x86_64-pc-linux-gnu"
module asm ".globl marker"
$group = comdat any
@table = global [2 x ptr] [ptr @f, ptr blockaddress(@f, %done)], section "tables", comdat($group), !note !8
@other = alias i32 (ptr, i32), ptr @f
declare void @hook()

define i32 @f(ptr %p, i32 %n) section "hot" prefix i32 7 !dbg !4 !note !8 {
entry:
    #dbg_value(i32 %n, !7, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value), !6)
  %v = load i32, ptr %p, align 4, !dbg !6, !nontemporal !9, !note !8
  call void @hook() [ "deopt"(i32 %v), "mine"(ptr %p) ], !dbg !6
  %w = call i32 asm sideeffect "incl $0", "=r,0,~{flags}"(i32 %v), !srcloc !9
  br i1 true, label %done, label %dead
dead:
  ret i32 0
done:
  ret i32 %w, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!mine = !{!8}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "f", file: !1, line: 3, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !{})
!6 = !DILocation(line: 4, column: 2, scope: !4)
!7 = !DILocalVariable(name: "n", arg: 2, scope: !4, file: !1, line: 3)
!8 = !{!"kept"}
!9 = !{i32 1}
"#;

#[test]
fn no_domain_prints_a_module_as_opt_does() {
    for ir in [LOAD, UNMODELLED, ""] {
        assert_eq!(
            run(&mut optimist(["opt", "-S", "--domains", "none", "-"]), ir),
            run(&mut llvm("opt", ["-S"]), ir)
        );
    }
}

#[test]
fn what_is_not_modelled_survives_edits() {
    let before = run(&mut llvm("opt", ["-S"]), UNMODELLED);
    let after = run(&mut optimist(["opt", "-S", "-"]), UNMODELLED);
    let lost: Vec<_> = before.lines().filter(|line| !after.contains(line)).map(str::trim).collect();
    let edited = ["define ", "br i1 true", "dead:", "ret i32 0"];
    assert_eq!(lost.len(), edited.len(), "{lost:#?}");
    assert!(lost.iter().zip(edited).all(|(line, start)| line.starts_with(start)), "{lost:#?}");
    assert_has(&after, &["define ", "section \"hot\" prefix i32 7 !dbg !", " !note !"]);
}

#[test]
fn optnone_and_naked_functions_stay_as_they_are_and_prove_nothing() {
    let ir = "
        define internal i32 @slow(ptr %p) noinline optnone { br i1 true, label %a, label %b  a: ret i32 1  b: ret i32 2 }
        define internal void @bare() naked { call void asm \"ret\", \"\"()  unreachable }
        define i32 @f(ptr %p) { %v = call i32 @slow(ptr %p)  ret i32 %v }
        define void @g() { call void @bare()  ret void }";
    assert_eq!(run(&mut optimist(["opt", "-S", "-"]), ir), run(&mut llvm("opt", ["-S"]), ir));
}

#[test]
fn a_debug_build_is_told_why_nothing_happens() {
    let folder = Folder::new();
    folder.write("f.c", "int f(void) { return 1; }");
    let said =
        |level| folder.run(&format!("clang {level} -c -emit-llvm f.c; optimist opt f.bc -o f.bc 2>&1"));
    assert_has(&said("-O0"), &["f.bc: every function is optnone", "-O1"]);
    assert_eq!(said("-O1"), "");
}

#[test]
fn bitcode_and_text_give_the_same_result() {
    let folder = Folder::new();
    folder
        .write("f.ll", LOAD)
        .run("llvm-as f.ll; optimist opt f.bc -o out.bc; optimist opt -S f.ll -o out.ll");
    assert_has(&folder.read("out.ll"), &["memory(argmem: read)"]);
    assert_eq!(folder.run("llvm-dis <out.bc | tail -n +2"), folder.run("tail -n +2 out.ll"));
}

#[test]
fn the_cap_on_the_readers_memory_leaves_room_for_a_small_file() {
    let ir: String = (0..500).map(|n| format!("define void @f{n}() {{ ret void }}\n")).collect();
    assert_eq!(run(&mut optimist(["facts", "-", "--attribute", "nounwind"]), ir).lines().count(), 500);
}

#[test]
fn a_second_run_changes_nothing() {
    let once = run(&mut optimist(["opt", "-S", "-"]), UNMODELLED);
    assert_eq!(run(&mut optimist(["opt", "-S", "-"]), &once), once);
}

#[test]
fn the_input_can_be_the_output_and_keeps_its_mode_and_its_links() {
    let folder = Folder::new();
    folder.write("f.ll", LOAD).run("chmod 640 f.ll; ln -s f.ll link.ll; optimist opt -S link.ll -o link.ll");
    assert_has(&folder.read("f.ll"), &["nounwind"]);
    assert_eq!(folder.run("stat -c %a f.ll; readlink link.ll; ls -A"), "640\nf.ll\nf.ll\nlink.ll\n");
}

#[test]
fn facts_are_filtered_by_function_and_attribute() {
    let ir = format!("{LOAD} define void @g(ptr %p) {{ ret void }}");
    let facts = |filter: &str| run(optimist(["facts", "-"]).args(filter.split(' ')), &ir);
    assert_eq!(facts("--attribute nounwind"), "@f nounwind\n@g nounwind\n");
    assert_eq!(facts("--function g --attribute nocapture"), "@g:arg0 captures(none)\n");
    let found: serde_json::Value =
        serde_json::from_str(&facts("--function @f --attribute memory --json --check")).unwrap();
    assert_eq!(
        found,
        json!([{"position": "@f", "domain": "core", "attribute": "memory", "value": "argmem: read"}])
    );
}

#[test]
fn list_names_each_domain_and_what_attributes_read() {
    let list = run(&mut optimist(["list"]), "");
    assert_has(&list, &["core\n", "  nounwind ", "never unwinds\n", "reads: ", "nvptx\n", "openmp\n"]);
}

#[test]
fn a_mistyped_domain_gets_the_nearest() {
    let message = Folder::new().write("f.ll", LOAD).fail("optimist opt -S f.ll --domains opemnp");
    assert_has(&message, &["no domain `opemnp`; did you mean openmp?"]);
}

#[test]
fn statistics_have_each_phase_and_each_kind() {
    let folder = Folder::new();
    folder.write("f.ll", LOAD).run("optimist opt f.ll -o f.bc --stats stats.json");
    let stage = &serde_json::from_str::<serde_json::Value>(&folder.read("stats.json")).unwrap()["stages"][0];
    assert_eq!(stage["solver"]["kinds"]["nounwind"]["nodes"], 1);
    assert!(["snapshot", "solve", "plan", "apply"].iter().all(|phase| stage["seconds"][phase].is_f64()));
}

#[test]
fn each_further_edit_adds_one_change_until_all_are_made() {
    let limited =
        |most: usize| attempt(&mut optimist(["opt", "-S", "-", "--max-edits", &most.to_string()]), LOAD);
    let whole = run(&mut optimist(["opt", "-S", "-"]), LOAD);
    let mut last = limited(0).stdout;
    assert_eq!(last, run(&mut llvm("opt", ["-S"]), LOAD).as_bytes());
    for most in 1.. {
        let output = limited(most);
        assert_has(&String::from_utf8_lossy(&output.stderr), &[&format!("edit {most}: "), "@f"]);
        assert_ne!(output.stdout, last);
        last = output.stdout;
        if last == whole.as_bytes() {
            assert!(most > 5);
            break;
        }
    }
}

#[test]
fn a_spent_budget_keeps_only_true_facts() {
    let links = (0..200).map(|n| format!("define void @f{n}() {{ call void @f{}()  ret void }}\n", n + 1));
    let ir = links.collect::<String>() + "declare void @f200()";
    for budget in ["0", "50", "300", "1000"] {
        assert_eq!(
            run(&mut optimist(["facts", "-", "--attribute", "nounwind", "--budget", budget]), &ir),
            ""
        );
    }
}
