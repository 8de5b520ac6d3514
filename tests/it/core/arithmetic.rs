//! Random functions of one byte, run on every input. What they return must lie in the `range` that they get.

use super::stated;
use crate::support::optimize;
use fastrand::Rng;

/// A value on each of the 256 inputs. `None` is poison, or follows undefined behaviour.
type Table = Vec<Option<i8>>;

const OPERATIONS: [&str; 13] =
    ["add", "sub", "mul", "shl", "udiv", "sdiv", "urem", "srem", "lshr", "ashr", "and", "or", "xor"];
const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const EXTREMES: [&str; 4] = ["umin", "umax", "smin", "smax"];

/// An operation on numbers that were extended as its flag or its name says.
fn exactly(operation: &str, a: i32, b: i32) -> Option<i32> {
    let shift = (0..8).contains(&b).then_some(b);
    Some(match operation {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "shl" => a << shift?,
        "udiv" | "sdiv" => a.checked_div(b).filter(|_| (a, b) != (-128, -1))?,
        "urem" | "srem" => a.checked_rem(b).filter(|_| (a, b) != (-128, -1))?,
        "lshr" | "ashr" => a >> shift?,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "umin" | "smin" => a.min(b),
        _ => a.max(b),
    })
}

fn extend(value: i8, is_unsigned: bool) -> i32 {
    if is_unsigned { (value as u8).into() } else { value.into() }
}

fn compute(operation: &str, flag: &str, a: i8, b: i8) -> Option<i8> {
    let is_unsigned = flag == "nuw" || operation.starts_with(['u', 'l']);
    let result = exactly(operation, extend(a, is_unsigned), extend(b, is_unsigned))?;
    (flag.is_empty() || extend(result as i8, is_unsigned) == result).then_some(result as i8)
}

fn compare(predicate: &str, a: i8, b: i8) -> bool {
    let [a, b] = [a, b].map(|value| extend(value, predicate.starts_with('u')));
    match predicate.trim_start_matches(['u', 's']) {
        "eq" => a == b,
        "ne" => a != b,
        "lt" => a < b,
        "le" => a <= b,
        "gt" => a > b,
        _ => a >= b,
    }
}

struct Generator {
    random: Rng,
    code: String,
    /// The operands that may be used here.
    values: Vec<(String, Table)>,
    names: usize,
}

impl Generator {
    fn pick<const N: usize>(&mut self, choices: [&'static str; N]) -> &'static str {
        choices[self.random.usize(..N)]
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn constant(&mut self) -> (String, Table) {
        let value =
            [self.random.i8(..), self.random.i8(0..8), self.random.i8(-2..3) ^ -128][self.random.usize(..3)];
        (value.to_string(), vec![Some(value); 256])
    }

    /// Two operands. The first is mostly the newest value, and the second mostly a constant.
    fn operands(&mut self) -> [(String, Table); 2] {
        let newest = self.values.len() - 1;
        let [mut a, mut b] = [newest, self.random.usize(..=newest)].map(|index| self.values[index].clone());
        if self.random.u8(..3) > 0 {
            b = self.constant();
        }
        if self.random.u8(..5) == 0 {
            std::mem::swap(&mut a, &mut b);
        }
        [a, b]
    }

    fn define(&mut self, text: &str, table: impl Fn(usize) -> Option<i8>) {
        let name = format!("%v{}", self.fresh());
        self.code += &format!("{name} = {text}\n");
        self.values.push((name, (0..256).map(table).collect()));
    }

    fn operation(&mut self) {
        let ([(a, left), (b, right)], n) = (self.operands(), self.fresh());
        let (mut operation, mut flag) = (self.pick(OPERATIONS), "");
        let text = match self.random.u8(..10) {
            0 => {
                let (cast, width) = (self.pick(["zext", "sext"]), self.random.u8(1..8));
                self.code += &format!("%t{n} = trunc i8 {a} to i{width}\n");
                let back = |a: i8| (extend(a << (8 - width), cast == "zext") >> (8 - width)) as i8;
                return self.define(&format!("{cast} i{width} %t{n} to i8"), |x| left[x].map(back));
            }
            1 => {
                operation = self.pick(EXTREMES);
                format!("call i8 @llvm.{operation}.i8(i8 {a}, i8 {b})")
            }
            _ => {
                flag = if OPERATIONS[..4].contains(&operation) { self.pick(["", "nsw", "nuw"]) } else { "" };
                format!("{operation} {flag} i8 {a}, {b}")
            }
        };
        self.define(&text, |x| compute(operation, flag, left[x]?, right[x]?));
    }

    /// Chooses between two values, by a `select` or by a branch with an operation on each side.
    fn choice(&mut self) {
        let ([(a, left), (b, right)], predicate, n) = (self.operands(), self.pick(PREDICATES), self.fresh());
        self.code += &format!("%c{n} = icmp {predicate} i8 {a}, {b}\n");
        let (text, [yes, no]) = if self.random.bool() {
            let [yes, no] = self.operands();
            (format!("select i1 %c{n}, i8 {}, i8 {}", yes.0, no.0), [yes.1, no.1])
        } else {
            self.code += &format!("br i1 %c{n}, label %yes{n}, label %no{n}\n");
            let [yes, no] = ["yes", "no"].map(|side| {
                self.code += &format!("{side}{n}:\n");
                self.operation();
                self.code += &format!("br label %join{n}\n");
                self.values.pop().unwrap()
            });
            self.code += &format!("join{n}:\n");
            (format!("phi i8 [ {}, %yes{n} ], [ {}, %no{n} ]", yes.0, no.0), [yes.1, no.1])
        };
        self.define(&text, |x| if compare(predicate, left[x]?, right[x]?) { yes[x] } else { no[x] });
    }
}

/// A function, and what it returns. A division that may be undefined leaves nothing to check on that input.
fn function(number: u64) -> (String, Table) {
    let input = ("%x".to_owned(), (0..=255u8).map(|x| Some(x as i8)).collect());
    let mut generator =
        Generator { random: Rng::with_seed(number), code: String::new(), values: vec![input], names: 0 };
    for _ in 0..generator.random.u8(1..6) {
        if generator.random.u8(..4) == 0 { generator.choice() } else { generator.operation() }
    }
    let is_defined = |x: usize| generator.values.iter().all(|value| value.1[x].is_some());
    let (name, table) = generator.values.last().unwrap();
    let text = format!("define i8 @f{number}(i8 %x) {{\n{}ret i8 {name}\n}}\n", generator.code);
    (text, (0..256).map(|x| table[x].filter(|_| is_defined(x))).collect())
}

#[test]
fn every_result_lies_in_its_range() {
    let functions: Vec<_> = (0..6000).map(function).collect();
    let found = stated(&optimize(&functions.iter().map(|function| &*function.0).collect::<String>(), "core"));
    let mut ranges = 0;
    for (number, (text, results)) in functions.iter().enumerate() {
        let words = &found[&format!("@f{number}:return")];
        let Some(range) = words.iter().find_map(|word| word.strip_prefix("range(i8 ")) else { continue };
        let (start, end) = range.trim_end_matches(')').split_once(", ").unwrap();
        let [start, end] = [start, end].map(|bound| bound.parse::<i8>().unwrap() as u8);
        for &result in results.iter().flatten() {
            assert!(
                (result as u8).wrapping_sub(start) < end.wrapping_sub(start),
                "{result} is outside {range}:\n{text}"
            );
        }
        ranges += 1;
    }
    assert!(ranges > 1000, "only {ranges} results have a range");
}
