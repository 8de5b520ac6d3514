use super::Lattice;

/// An upper bound that rises, such as a depth. Zero is best, and `u64::MAX` means no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rising(pub u64);

impl Lattice for Rising {
    fn best() -> Self {
        Self(0)
    }
    fn worst() -> Self {
        Self(u64::MAX)
    }
    fn meet(&self, other: &Self) -> Self {
        *self.max(other)
    }
    fn widen(&self, next: &Self) -> Self {
        if next == self { *self } else { Self::worst() }
    }
}

/// A lower bound that falls, such as a count of readable bytes. `u64::MAX` is best, and zero worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Falling(pub u64);

impl Lattice for Falling {
    fn best() -> Self {
        Self(u64::MAX)
    }
    fn worst() -> Self {
        Self(0)
    }
    fn meet(&self, other: &Self) -> Self {
        *self.min(other)
    }
    fn widen(&self, next: &Self) -> Self {
        if next == self { *self } else { Self::worst() }
    }
}
