//! Random programs that store, load and pass pointers about, run before and after forwarding.

use crate::support::{facts, llvm, optimize, run};
use fastrand::Rng;

const PROGRAMS: usize = 120;
const FUNCTIONS: usize = 3;

/// What all programs share. `@note` mixes a value into the result, and `@coin` decides branches by it.
const COMMON: &str = "@result = global i32 0
    @format = constant [4 x i8] c\"%x\\0A\\00\"
    declare i32 @printf(ptr, ...)
    define void @note(i32 %v) {
      %old = load i32, ptr @result  %m = mul i32 %old, 1000003  %new = add i32 %m, %v
      store i32 %new, ptr @result  ret void }
    define i1 @coin() {
      call void @note(i32 77)  %r = load i32, ptr @result  %s = lshr i32 %r, 13  %c = trunc i32 %s to i1  ret i1 %c }
    define void @print() { %r = load i32, ptr @result  call i32 (ptr, ...) @printf(ptr @format, i32 %r)  ret void }\n";

struct Writer {
    random: Rng,
    lines: Vec<String>,
    program: usize,
    function: usize,
}

impl Writer {
    /// Adds an instruction, and returns the name of its result.
    fn value(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    fn pointer(&mut self) -> String {
        let global = format!("@g{}", self.program);
        let base = ["%slot", "%slot", "%p", "%p", "%q", &global][self.random.usize(..6)];
        let offset = 4 * self.random.usize(..2);
        self.value(format!("getelementptr i8, ptr {base}, i64 {offset}"))
    }

    fn call(&mut self) {
        let (p, q) = (self.pointer(), self.pointer());
        let is_recursive = self.random.usize(..8) == 0;
        let callee = if is_recursive { self.random.usize(..=self.function) } else { self.function + 1 };
        let call = format!("call void @f{}_{callee}(ptr {p}, ptr {q}, i32 %less)", self.program);
        if is_recursive {
            let n = self.lines.len();
            self.lines.push(format!(
                "br i1 %fuelled, label %a{n}, label %b{n}  a{n}: {call}  br label %b{n}  b{n}:"
            ));
        } else if callee < FUNCTIONS {
            self.lines.push(call);
        }
    }

    fn statement(&mut self, depth: u32) {
        let (pointer, n, constant) = (self.pointer(), self.lines.len(), self.random.u8(..3));
        match self.random.usize(..if depth < 2 { 20 } else { 17 }) {
            0..5 => self.lines.push(format!("store i32 {constant}, ptr {pointer}")),
            5 => {
                let value = self.value("load i32, ptr @result".to_owned());
                self.lines.push(format!("store i32 {value}, ptr {pointer}"));
            }
            6 if constant == 0 => self.lines.push(format!("store i8 9, ptr {pointer}")),
            6 => self.lines.push(format!(
                "call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {}, i1 0)",
                4 * constant
            )),
            7..13 => {
                let value = self.value(format!("load i32, ptr {pointer}"));
                self.lines.push(format!("call void @note(i32 {value})"));
            }
            13..17 => self.call(),
            kind => {
                let test = format!("%c{n} = call i1 @coin()  br i1 %c{n}, label %a{n}, label %b{n}");
                let jump = |to| format!("br label %{to}{n}");
                let (start, end) = if kind == 17 { (jump('a'), test) } else { (test, jump('b')) };
                self.lines.push(format!("{start}  a{n}:"));
                (0..2).for_each(|_| self.statement(depth + 1));
                self.lines.push(format!("{end}  b{n}:"));
            }
        }
    }

    fn function(&mut self) {
        self.lines.push(format!(
            "define internal void @f{}_{}(ptr %p, ptr %q, i32 %fuel) {{
             %slot = alloca [32 x i32]  call void @llvm.memset.p0.i64(ptr %slot, i8 0, i64 128, i1 0)
             %less = sub i32 %fuel, 1  %fuelled = icmp sgt i32 %fuel, 0",
            self.program, self.function
        ));
        (0..self.random.usize(2..7)).for_each(|_| self.statement(0));
        self.lines.push("ret void }".to_owned());
    }
}

fn module(seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), lines: Vec::new(), program: 0, function: 0 };
    let mut main = String::new();
    for program in 0..PROGRAMS {
        writer.lines.push(format!("@g{program} = internal global [32 x i32] zeroinitializer"));
        for function in 0..FUNCTIONS {
            (writer.program, writer.function) = (program, function);
            writer.function();
        }
        let second = ["%a", "%b", &format!("@g{program}")][writer.random.usize(..3)].to_owned();
        writer.lines.push(format!(
            "define void @run{program}() {{
             %a = alloca [32 x i32]  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 128, i1 0)
             %b = alloca [32 x i32]  call void @llvm.memset.p0.i64(ptr %b, i8 0, i64 128, i1 0)
             call void @f{program}_0(ptr %a, ptr {second}, i32 3)  call void @print()  ret void }}"
        ));
        main += &format!("call void @run{program}()  call void @run{program}()\n");
    }
    format!("{COMMON}{}\ndefine i32 @main() {{ {main} ret i32 0 }}", writer.lines.join("\n"))
}

#[test]
fn random_programs_keep_their_results() {
    for seed in 0..4 {
        let ir = module(seed);
        let forwarded: usize =
            facts(&ir, "forwarded").values().map(|loads| loads.as_object().unwrap().len()).sum();
        assert!(forwarded > PROGRAMS, "seed {seed}: only {forwarded} loads are forwarded");
        let output = |ir: &str| run(&mut llvm("lli", ["-O0"]), ir);
        let (before, after) = (output(&ir), output(&optimize(&ir, "core")));
        let wrong = before.lines().zip(after.lines()).position(|(before, after)| before != after);
        assert_eq!((wrong.map(|line| line / 2), after.lines().count()), (None, 2 * PROGRAMS), "seed {seed}");
    }
}
