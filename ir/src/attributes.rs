//! The attributes that the input states.

use crate::{Captures, Memory, ModRef, Stored};
use optimist_framework::Lattice;

macro_rules! flags {
    ($($name:ident)*) => {
        #[expect(clippy::upper_case_acronyms, non_camel_case_types, reason = "these are the flags' names")]
        enum Bit { $($name),* }
        bitflags::bitflags! {
            /// Attributes that are there or not. Each is LLVM's attribute of the same name in lower case.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Flags: u64 {
                $(#[doc = stringify!($name)] const $name = 1 << Bit::$name as u32;)*
            }
        }
    };
}
flags! {
    NOUNWIND NOSYNC NOFREE NORECURSE NORETURN WILLRETURN MUSTPROGRESS NOCALLBACK CONVERGENT SPECULATABLE
    RETURNS_TWICE NULL_POINTER_IS_VALID OPTNONE NAKED NOINLINE ALWAYSINLINE NODUPLICATE NOBUILTIN BUILTIN
    PRESPLITCOROUTINE STRICTFP NOCREATEUNDEFORPOISON OPTSIZE MINSIZE
    SANITIZE_ADDRESS SANITIZE_HWADDRESS SANITIZE_MEMORY SANITIZE_THREAD
    NONNULL NOUNDEF NOALIAS RETURNED READNONE READONLY WRITEONLY WRITABLE DEAD_ON_UNWIND DEAD_ON_RETURN
    BYVAL BYREF SRET INALLOCA PREALLOCATED SWIFTERROR NEST IMMARG ALLOCPTR RANGE INITIALIZES
}

impl Flags {
    /// The ways of passing an argument whose parameter is not simply the caller's pointer.
    pub const COPIED: Flags = Flags::BYVAL.union(Flags::INALLOCA).union(Flags::PREALLOCATED);
    /// What `-Os` and `-Oz` put on a function.
    pub const SMALL: Flags = Flags::OPTSIZE.union(Flags::MINSIZE);
}

/// An alignment. As a lattice, the largest is best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Align(u8);

impl Align {
    /// No alignment.
    pub const ONE: Align = Align(0);
    /// The largest that LLVM can state.
    pub const MAX: Align = Align(32);

    /// Two to the power of `log2`, or [`Align::MAX`] if that is less.
    #[inline]
    pub const fn from_log2(log2: u32) -> Align {
        Align(if log2 < 32 { log2 as u8 } else { 32 })
    }

    /// The largest alignment that divides `bytes`.
    #[inline]
    pub fn of(bytes: u64) -> Align {
        Align::from_log2(bytes.trailing_zeros())
    }

    /// Its logarithm.
    #[inline]
    pub fn log2(self) -> u32 {
        self.0.into()
    }

    /// Its value.
    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.0
    }
}

impl Lattice for Align {
    fn best() -> Self {
        Align::MAX
    }
    fn worst() -> Self {
        Align::ONE
    }
    fn meet(&self, other: &Self) -> Self {
        *self.min(other)
    }
}

/// LLVM's `range`: the values from `start` up to but not including `end`, wrapping round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    /// The width, at most 64.
    pub bits: u8,
    /// The first member, sign-extended.
    pub start: i64,
    /// The first value after the members, sign-extended.
    pub end: i64,
}

/// The attributes at one position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// Those with no value, and whether some others are present.
    pub flags: Flags,
    /// `memory`
    pub memory: Memory,
    /// `captures`
    pub captures: Captures,
    /// `align`
    pub align: Align,
    /// `nofpclass`, as LLVM's mask.
    pub no_fp_class: u16,
    /// `dereferenceable`
    pub dereferenceable: u64,
    /// `dereferenceable_or_null`
    pub dereferenceable_or_null: u64,
    /// The size of the type of `byval`, `byref`, `sret`, `inalloca` or `preallocated`.
    pub pointee_size: u64,
    /// `range`, on an integer of at most 64 bits.
    pub range: Option<Range>,
    /// `initializes`: start and end of each span.
    pub initializes: Vec<(i64, i64)>,
    /// String attributes: key and value.
    pub strings: Vec<(String, String)>,
}

static NO_ATTRIBUTES: Attributes = Attributes::NONE;

impl Attributes {
    /// No attributes.
    pub const NONE: Attributes = Attributes {
        flags: Flags::empty(),
        memory: Memory::ANY,
        captures: Captures::all(),
        align: Align::ONE,
        no_fp_class: 0,
        dereferenceable: 0,
        dereferenceable_or_null: 0,
        pointee_size: 0,
        range: None,
        initializes: Vec::new(),
        strings: Vec::new(),
    };

    /// A reference to [`Attributes::NONE`].
    pub fn none() -> &'static Attributes {
        &NO_ATTRIBUTES
    }

    /// Whether any of `flags` is present.
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// A string attribute's value.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.strings.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    /// What `readnone`, `readonly` and `writeonly` leave possible.
    #[inline]
    pub fn access(&self) -> ModRef {
        let mut access = ModRef::empty();
        access.set(ModRef::READ, !self.has(Flags::READNONE.union(Flags::WRITEONLY)));
        access.set(ModRef::WRITE, !self.has(Flags::READNONE.union(Flags::READONLY)));
        access
    }
}

/// The attributes of a function or a call, its result and its parameters.
#[derive(Debug, PartialEq, Eq)]
pub struct Signature {
    positions: Stored<[Stored<Attributes>]>,
    /// Copies from the function's own attributes, which nearly every rule asks for.
    pub(crate) flags: Flags,
    pub(crate) memory: Memory,
    /// Whether any parameter is [copied](Flags::COPIED).
    pub(crate) has_copies: bool,
}

impl Signature {
    /// Takes the function's attributes, the result's, and then each parameter's. The end may be left off.
    #[inline]
    pub fn new(positions: Stored<[Stored<Attributes>]>) -> Self {
        let own = positions.first().map_or(&NO_ATTRIBUTES, |own| own);
        let has_copies = positions.iter().any(|position| position.has(Flags::COPIED));
        Signature { flags: own.flags, memory: own.memory, has_copies, positions }
    }

    /// Whether any of `flags` is among the function attributes.
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Those of the function or call itself.
    #[inline]
    pub fn function(&self) -> &Attributes {
        self.position(0)
    }

    /// Those of the result.
    #[inline]
    pub fn result(&self) -> &Attributes {
        self.position(1)
    }

    /// Those of one parameter.
    #[inline]
    pub fn parameter(&self, index: usize) -> &Attributes {
        self.position(2 + index)
    }

    #[inline]
    fn position(&self, index: usize) -> &Attributes {
        self.positions.get(index).map_or(&NO_ATTRIBUTES, |attributes| attributes)
    }
}
