use super::Lattice;

/// A set of things that may happen, as bits out of `ALL`. The empty set is best, and meet is union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits<const ALL: u64>(u64);

impl<const ALL: u64> Bits<ALL> {
    /// The set of those `bits` that are in `ALL`.
    pub const fn new(bits: u64) -> Self {
        Self(bits & ALL)
    }

    /// The members.
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// Whether any of `bits` is a member.
    pub const fn any(self, bits: u64) -> bool {
        self.0 & bits != 0
    }
}

impl<const ALL: u64> Lattice for Bits<ALL> {
    fn best() -> Self {
        Self(0)
    }
    fn worst() -> Self {
        Self(ALL)
    }
    fn meet(&self, other: &Self) -> Self {
        Self(self.0 | other.0)
    }
    fn pack(&self) -> Option<u32> {
        self.0.try_into().ok()
    }
    fn unpack(number: u32) -> Self {
        Self(number.into())
    }
}
