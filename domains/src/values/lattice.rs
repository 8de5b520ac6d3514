//! The values that an operand may have. Each state also allows poison, which may be taken for any value.

use optimist_framework::Lattice;
use optimist_ir::{FunctionId, Module, Range, Value};
use std::fmt::Write;

/// Integers of one width: those in a signed interval whose remainder by 64 is among `residues`.
///
/// That is exact for any set that spans less than 64, and still tells larger members apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integers {
    /// The least.
    pub low: i64,
    /// The greatest.
    pub high: i64,
    /// Bit n is set if a member may leave the remainder n.
    pub residues: u64,
    /// The width.
    pub bits: u8,
}

impl Integers {
    /// Every integer of a width.
    #[inline]
    pub fn all(bits: u8) -> Self {
        Self::between(bits, i64::MIN >> (64 - bits), i64::MAX >> (64 - bits))
    }

    /// From `low` to `high`, both included.
    #[inline]
    pub fn between(bits: u8, low: i64, high: i64) -> Self {
        let residues = (u64::MAX >> 63u64.saturating_sub(high.abs_diff(low))).rotate_left(low as u32 % 64);
        Integers { low, high, residues, bits }
    }

    /// The one member, if there is just one.
    #[inline]
    pub fn only(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether `value` may be a member.
    #[inline]
    pub fn may_be(self, value: i64) -> bool {
        (self.low..=self.high).contains(&value) && self.residues >> (value & 63) & 1 != 0
    }

    /// The members, if they span less than 64 and are at most `most`.
    #[inline]
    pub fn members(self, most: u32) -> Option<impl Iterator<Item = i64> + Clone> {
        let is_few = self.high.abs_diff(self.low) < 64 && self.residues.count_ones() <= most;
        is_few.then(|| (self.low..=self.high).filter(move |&value| self.may_be(value)))
    }

    /// The least and the greatest member, read as unsigned.
    #[inline]
    pub fn unsigned(self) -> (u64, u64) {
        let mask = u64::MAX >> (64 - self.bits);
        if self.low < 0 && self.high >= 0 {
            (0, mask)
        } else {
            (self.low as u64 & mask, self.high as u64 & mask)
        }
    }
}

/// A few functions, and perhaps null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Targets {
    /// In order, and then `u32::MAX`.
    functions: [u32; Self::MOST],
    /// Whether null is among them.
    pub has_null: bool,
}

impl Targets {
    const MOST: usize = 6;
    const NULL: Targets = Targets { functions: [u32::MAX; Self::MOST], has_null: true };

    /// One function.
    #[inline]
    pub fn only(function: FunctionId) -> Self {
        let mut targets = Targets { has_null: false, ..Self::NULL };
        targets.functions[0] = function.0;
        targets
    }

    /// The functions.
    #[inline]
    pub fn functions(self) -> impl Iterator<Item = FunctionId> {
        self.functions.into_iter().take_while(|&function| function != u32::MAX).map(FunctionId)
    }

    fn union(mut self, other: Targets) -> Option<Targets> {
        for FunctionId(function) in other.functions() {
            if let Err(place) = self.functions.binary_search(&function) {
                (self.functions[Self::MOST - 1] == u32::MAX).then_some(())?;
                self.functions[place..].rotate_right(1);
                self.functions[place] = function;
            }
        }
        Some(Targets { has_null: self.has_null || other.has_null, ..self })
    }
}

/// The values that an operand may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// None: it is never computed. This is best.
    None,
    /// Some integers, but not all of their width.
    Integers(Integers),
    /// Addresses of functions, or the null of address space 0.
    Targets(Targets),
    /// One constant of another kind.
    Constant(Value),
    /// Any, `undef` included.
    Any,
}

impl From<Integers> for Values {
    #[inline]
    fn from(integers: Integers) -> Self {
        if integers == Integers::all(integers.bits) { Values::Any } else { Values::Integers(integers) }
    }
}

impl From<Option<Range>> for Values {
    fn from(range: Option<Range>) -> Self {
        let Some(Range { bits, start, end }) = range else { return Values::Any };
        let high = Value::int(bits, end.wrapping_sub(1)).signed().unwrap_or(end);
        if start <= high { Integers::between(bits, start, high).into() } else { Values::Any }
    }
}

impl Values {
    /// The values of an operand that is the same in every function.
    #[inline]
    pub fn of_constant(module: &Module, value: Value) -> Values {
        match value {
            Value::Int { bits, value } => Values::Integers(Integers::between(bits, value, value)),
            Value::Function(function) => Values::Targets(Targets::only(function)),
            Value::Null(0) => Values::Targets(Targets::NULL),
            // The address of a thread-local variable differs from thread to thread.
            Value::Global { id, .. } if module[id].is_thread_local => Values::Any,
            Value::Global { .. } | Value::Null(_) | Value::Float { .. } => Values::Constant(value),
            _ => Values::Any,
        }
    }

    /// The one value, if there is just one.
    #[inline]
    pub fn only(self) -> Option<Value> {
        match self {
            Values::Integers(integers) => {
                integers.only().map(|value| Value::Int { bits: integers.bits, value })
            }
            Values::Targets(Targets::NULL) => Some(Value::Null(0)),
            Values::Targets(targets) => targets
                .functions()
                .next()
                .filter(|&first| targets == Targets::only(first))
                .map(Value::Function),
            Values::Constant(value) => Some(value),
            Values::None | Values::Any => None,
        }
    }

    /// The constant that can take the place of an operand with these values. An address in a global cannot:
    /// accesses through it would no longer be based on what they were based on, which `memory(argmem: ...)`
    /// and `noalias` speak of.
    #[inline]
    pub fn constant(self) -> Option<Value> {
        self.only().filter(|value| !matches!(value, Value::Global { .. }))
    }

    /// The values, as integers of a width.
    #[inline]
    pub fn integers(self, bits: u8) -> Integers {
        match self {
            Values::Integers(integers) if integers.bits == bits => integers,
            _ => Integers::all(bits),
        }
    }

    /// The values in words.
    pub fn describe(self, module: &Module) -> String {
        let set = |members: Vec<String>| format!("{{{}}}", members.join(", "));
        match self {
            Values::None => "none".to_owned(),
            Values::Any => "any".to_owned(),
            Values::Integers(integers) => match integers.members(8) {
                Some(members) => set(members
                    .map(|member| if integers.bits == 1 { -member } else { member }.to_string())
                    .collect()),
                None => format!("{}..={}", integers.low, integers.high),
            },
            Values::Targets(targets) => {
                let functions = targets.functions().map(|function| format!("@{}", module[function].name));
                set(targets.has_null.then(|| "null".to_owned()).into_iter().chain(functions).collect())
            }
            Values::Constant(Value::Global { id, offset, .. }) => {
                let mut text = format!("@{}", module[id].name);
                if offset != 0 {
                    let _ = write!(text, "{offset:+}");
                }
                text
            }
            Values::Constant(Value::Float { bits, .. }) => format!("float {bits:#x}"),
            Values::Constant(_) => "null".to_owned(),
        }
    }
}

impl Lattice for Values {
    #[inline]
    fn best() -> Self {
        Values::None
    }
    #[inline]
    fn worst() -> Self {
        Values::Any
    }
    #[inline]
    fn meet(&self, other: &Self) -> Self {
        match (*self, *other) {
            (Values::None, values) | (values, Values::None) => values,
            (Values::Integers(a), Values::Integers(b)) if a.bits == b.bits => Integers {
                low: a.low.min(b.low),
                high: a.high.max(b.high),
                residues: a.residues | b.residues,
                ..a
            }
            .into(),
            (Values::Targets(a), Values::Targets(b)) => a.union(b).map_or(Values::Any, Values::Targets),
            (Values::Constant(a), Values::Constant(b)) if a == b => *self,
            _ => Values::Any,
        }
    }
    fn widen(&self, next: &Self) -> Self {
        if matches!(self, Values::Integers(_)) && self != next { Values::Any } else { *next }
    }
    #[inline]
    fn is_best(&self) -> bool {
        matches!(self, Values::None)
    }
    #[inline]
    fn is_worst(&self) -> bool {
        matches!(self, Values::Any)
    }
}
