//! Input that cannot be read and output that cannot be written. Each runs under a cap on memory and time.

use crate::support::folder::{Folder, assert_has};
use crate::support::*;
use optimist::llvm::MAX_NESTING;
use std::fs;

const VALID: &str = "; A comment.\ndefine i32 @f(i32 %x) {\n  ret i32 %x\n}\n";

/// Requires every command to refuse the file `name` for `cause`, and to leave its output as it was.
#[track_caller]
fn assert_refused(folder: &Folder, name: &str, cause: &str) {
    folder.write("kept", "old");
    for command in ["opt {} -o kept", "facts {}", "why {} nounwind @f --dot kept", "converge {} --html kept"]
    {
        let message = folder.fail(&format!("RUST_BACKTRACE=1 optimist {}", command.replace("{}", name)));
        assert_has(&message, &["optimist: ", name, cause]);
        assert!(message.len() < 2000 && !message.contains("backtrace"), "{message}");
        assert_eq!(folder.read("kept"), "old");
    }
}

/// A folder with `sample.bc`, which has debug info, exceptions, constants and metadata.
fn with_bitcode() -> (Folder, Vec<u8>) {
    let folder = Folder::new();
    let source = "struct Shape { virtual int sides(); int size[3]; };
        static const char *names[] = {\"a\", \"bc\"};
        static int sum(Shape *s, int n) { int t = 0; for (int i = 0; i < n; i++) t += s->size[i]; return t; }
        int f(Shape *s, int n) {
          try { switch (n) { case 1: return *names[s->sides()]; case 5: return sum(s, 3); } } catch (int) {}
          return __atomic_fetch_add(s->size, 1, __ATOMIC_SEQ_CST) + sum(s, n) * 1.5;
        }";
    folder.write("sample.cpp", source);
    folder.run(
        "clang++ -O1 -g -fdebug-compilation-dir=. -Xclang -disable-llvm-passes -c -emit-llvm sample.cpp",
    );
    let bytes = fs::read(folder.path("sample.bc")).unwrap();
    (folder, bytes)
}

#[test]
fn a_missing_file_and_a_folder() {
    let folder = Folder::new();
    assert_refused(&folder, "absent.ll", "No such file");
    assert_refused(folder.write("folder/file", ""), "folder", "Is a directory");
}

#[test]
fn truncated_bitcode() {
    let (folder, bytes) = with_bitcode();
    for size in [4, 33, bytes.len() / 8 * 4, bytes.len() / 2 + 1] {
        assert_refused(folder.write("cut.bc", &bytes[..size]), "cut.bc", "truncated or corrupt");
    }
    assert_refused(folder.write("cut.bc", ""), "cut.bc", "the file is empty");
}

#[test]
fn source_code_machine_code_and_archives() {
    let folder = Folder::new();
    folder.write("f.c", "int f(void) { return 0; }\n").run("clang -c f.c; llvm-ar rc f.a f.o; cp f.c f.ll");
    assert_refused(&folder, "f.c", "compile it first, with `clang -c -emit-llvm`");
    assert_refused(&folder, "f.ll", ":1:1: expected top-level entity");
    assert_refused(&folder, "f.o", "machine code");
    assert_refused(&folder, "f.a", "an archive");
}

#[test]
fn invalid_ir_with_and_without_debug_info() {
    let ir = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %b\n}\n";
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}";
    for ir in [ir.to_owned(), format!("{ir}{flag}")] {
        let folder = Folder::new();
        folder.write("bad.ll", ir).run("llvm-as -disable-verify -disable-auto-upgrade-debug-info bad.ll");
        assert_refused(&folder, "bad.ll", "invalid IR: Instruction does not dominate all uses");
        assert_refused(&folder, "bad.bc", "invalid IR: Instruction does not dominate all uses");
    }
}

/// Bitcode starts with its producer's name, in fields of 6 or 7 bits.
#[test]
fn bitcode_from_a_newer_llvm() {
    let (folder, mut bytes) = with_bitcode();
    let head = u128::from_le_bytes(bytes[16..32].try_into().unwrap());
    // In the 6-bit alphabet, `M` is 38 and the digits start at 52.
    let version = |major: u128| 38 | (52 + major / 10) << 6 | (52 + major % 10) << 12;
    let shift =
        (0..110).find(|shift| head >> shift & 0x3ffff == version(22)).expect("the producer is LLVM22");
    bytes[16..32].copy_from_slice(&(head ^ (version(22) ^ version(31)) << shift).to_le_bytes());
    assert_refused(folder.write("new.bc", bytes), "new.bc", "from LLVM31");
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let nested =
        |depth| format!("@g = global {}i8{} zeroinitializer", "[1 x ".repeat(depth), "]".repeat(depth));
    let folder = Folder::new();
    folder.write("deep.ll", nested(MAX_NESTING)).run("optimist opt deep.ll -o deep.bc");
    for depth in [MAX_NESTING + 1, 1_000_000] {
        assert_refused(
            folder.write("deep.ll", nested(depth)),
            "deep.ll",
            "nest deeper than the limit of 500",
        );
    }
}

/// Named types nest with no brackets inside one another, and LLVM recurses on them.
#[test]
fn nesting_by_name_that_overflows_llvms_stack() {
    let types: String = (0..100_000).rev().map(|n| format!("%t{} = type {{ %t{n} }}\n", n + 1)).collect();
    let folder = Folder::new();
    folder.write("deep.ll", format!("{types}%t0 = type {{ i8 }}\n@g = global %t100000 zeroinitializer"));
    assert_has(
        &folder.fail("ulimit -s 1024; optimist opt deep.ll -o out.bc"),
        &["deep.ll", "nested too deeply"],
    );
}

#[test]
fn a_full_disk() {
    let folder = Folder::new();
    folder.write("f.ll", VALID);
    for command in ["opt f.ll -o /dev/full", "opt f.ll --stats /dev/full", "converge f.ll --html /dev/full"] {
        assert_has(
            &folder.fail(&format!("optimist {command}")),
            &["cannot write /dev/full", "No space left"],
        );
    }
    assert_has(&folder.fail("optimist facts f.ll >/dev/full"), &["standard output", "No space left"]);
}

#[test]
fn a_write_that_fails_half_way_keeps_the_input_that_it_would_replace() {
    let (folder, bytes) = with_bitcode();
    let message = folder.fail("ulimit -f 1; optimist opt sample.bc -o sample.bc");
    assert_has(&message, &["cannot write sample.bc", "File too large"]);
    assert_eq!(fs::read(folder.path("sample.bc")).unwrap(), bytes);
    assert_eq!(folder.run("ls -A"), "sample.bc\nsample.cpp\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for command in
        ["opt -S -", "facts -", "why - nounwind @f", "converge -", "list", "manual", "completions bash"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let shell = Folder::new();
        let output = attempt(
            shell.shell(&format!("ulimit -v 4000000 -t 60; optimist {command}")).stdout(writer),
            VALID,
        );
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = run(&mut optimist(["opt", "-S", "-"]), VALID);
    let marked = format!("\u{feff}{}", VALID.replace('\n', "\r\n"));
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), wide] {
        assert_eq!(run(&mut optimist(["opt", "-S", "-"]), bytes), clean);
    }
}

#[test]
fn a_thousand_corruptions_end_in_a_result_or_a_message() {
    let (folder, bytes) = with_bitcode();
    let mut crashes = 0;
    for seed in 0..1000 {
        let (mut random, mut corrupt) = (fastrand::Rng::with_seed(seed), bytes.clone());
        for _ in 0..=seed % 3 {
            corrupt[random.usize(..bytes.len())] ^= random.u8(1..);
        }
        folder.write("bad.bc", corrupt);
        let output =
            attempt(&mut folder.shell("ulimit -v 4000000 -t 60; exec optimist opt bad.bc -o out.bc"), "");
        let message = String::from_utf8_lossy(&output.stderr);
        let is_explained = output.status.code() == Some(1) && message.contains("optimist: bad.bc");
        assert!(output.status.success() || is_explained, "seed {seed}: {}\n{message}", output.status);
        assert!(!message.contains("panicked"), "seed {seed}: {message}");
        crashes += usize::from(message.contains("LLVM's reader"));
    }
    assert!(crashes > 0, "no corruption got as far as crashing LLVM's reader");
}
