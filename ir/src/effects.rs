//! Memory effects and captures, in LLVM's own encodings. Each is a lattice whose best state is empty.

use optimist_framework::Lattice;
use std::fmt;
use std::ops::{BitAnd, BitOr};

bitflags::bitflags! {
    /// Whether memory may be read or written.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ModRef: u8 {
        /// It may be read.
        const READ = 1;
        /// It may be written.
        const WRITE = 2;
    }

    /// What of a pointer may outlive a call: LLVM's `captures`. The low four bits say what may leave
    /// through the result, and the high four what may leave in any other way.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Captures: u8 {
        /// Everything, through the result.
        const RETURNED = 0x0f;
        /// Whether it is null.
        const ADDRESS_IS_NULL = 0x10;
        /// Its address.
        const ADDRESS = 0x30;
        /// The right to read through it.
        const READ_PROVENANCE = 0x40;
        /// The right to read and write through it.
        const PROVENANCE = 0xc0;
        /// Everything, other than through the result.
        const ESCAPED = 0xf0;
    }
}

/// A part of memory, as the `memory` attribute divides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// What is reached through pointers based on the arguments.
    Argument,
    /// What the module cannot reach.
    Inaccessible,
    /// `errno`
    Errno,
    /// All the rest.
    Other,
    /// State that a target defines.
    Target0,
    /// More such state.
    Target1,
}

impl Location {
    const NAMES: [(Location, &str); 5] = [
        (Location::Argument, "argmem"),
        (Location::Inaccessible, "inaccessiblemem"),
        (Location::Errno, "errnomem"),
        (Location::Target0, "target_mem0"),
        (Location::Target1, "target_mem1"),
    ];
}

/// What may happen to each [`Location`]: LLVM's `memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory(pub u16);

impl Memory {
    /// No access.
    pub const NONE: Memory = Memory(0);
    /// Any access.
    pub const ANY: Memory = Memory(0xfff);

    /// `access` to one location, and none to the others.
    #[inline]
    pub const fn only(location: Location, access: ModRef) -> Memory {
        Memory((access.bits() as u16) << (2 * location as u16))
    }

    /// `access` to every location.
    #[inline]
    pub const fn everywhere(access: ModRef) -> Memory {
        Memory(access.bits() as u16 * 0x555)
    }

    /// The access to one location.
    #[inline]
    pub fn at(self, location: Location) -> ModRef {
        ModRef::from_bits_truncate((self.0 >> (2 * location as u16)) as u8)
    }

    /// The same, with no access to `location`.
    #[inline]
    pub fn without(self, location: Location) -> Memory {
        Memory(self.0 & !Memory::only(location, ModRef::all()).0)
    }

    /// The access to all locations together.
    #[inline]
    pub fn anywhere(self) -> ModRef {
        ModRef::from_bits_retain(u8::from(self.0 & 0x555 != 0) | u8::from(self.0 & 0xaaa != 0) << 1)
    }
}

impl BitOr for Memory {
    type Output = Memory;
    #[inline]
    fn bitor(self, other: Memory) -> Memory {
        Memory(self.0 | other.0)
    }
}

impl BitAnd for Memory {
    type Output = Memory;
    #[inline]
    fn bitand(self, other: Memory) -> Memory {
        Memory(self.0 & other.0)
    }
}

macro_rules! union_lattice {
    ($name:ident, $best:expr, $worst:expr, $bits:expr, $from_bits:expr) => {
        impl Lattice for $name {
            #[inline]
            fn best() -> Self {
                $best
            }
            #[inline]
            fn worst() -> Self {
                $worst
            }
            #[inline]
            fn meet(&self, other: &Self) -> Self {
                *self | *other
            }
            #[inline]
            fn pack(&self) -> Option<u32> {
                Some($bits(self).into())
            }
            #[inline]
            fn unpack(number: u32) -> Self {
                $from_bits(number as _)
            }
        }
    };
}
union_lattice!(ModRef, ModRef::empty(), ModRef::all(), ModRef::bits, ModRef::from_bits_retain);
union_lattice!(Captures, Captures::empty(), Captures::all(), Captures::bits, Captures::from_bits_retain);
union_lattice!(Memory, Memory::NONE, Memory::ANY, |memory: &Memory| memory.0, Memory);

impl fmt::Display for ModRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(["none", "read", "write", "readwrite"][self.bits() as usize])
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = self.at(Location::Other);
        let exceptions = Location::NAMES.iter().filter(|(location, _)| self.at(*location) != default);
        let parts = (!default.is_empty() || self.is_best()).then(|| default.to_string()).into_iter();
        let parts: Vec<_> = parts
            .chain(exceptions.map(|(location, name)| format!("{name}: {}", self.at(*location))))
            .collect();
        out.write_str(&parts.join(", "))
    }
}

impl fmt::Display for Captures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |bits: u8| {
            let address = ["", "address_is_null", "address", "address"][usize::from(bits & 3)];
            let provenance = ["", "read_provenance", "provenance", "provenance"][usize::from(bits >> 2)];
            match (address, provenance) {
                ("", "") => "none".to_owned(),
                (word, "") | ("", word) => word.to_owned(),
                _ => format!("{address}, {provenance}"),
            }
        };
        match (self.bits() >> 4, self.bits() & 15) {
            (other, returned) if other == returned => write!(out, "{}", words(other)),
            (0, returned) => write!(out, "ret: {}", words(returned)),
            (other, returned) => write!(out, "{}, ret: {}", words(other), words(returned)),
        }
    }
}
