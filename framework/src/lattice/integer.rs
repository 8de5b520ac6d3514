use super::Lattice;

/// An upper bound that rises, such as a depth. Zero is best, and `u64::MAX` means no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rising(pub u64);

impl Lattice for Rising {
    #[inline]
    fn best() -> Self {
        Self(0)
    }
    #[inline]
    fn worst() -> Self {
        Self(u64::MAX)
    }
    #[inline]
    fn meet(&self, other: &Self) -> Self {
        *self.max(other)
    }
    #[inline]
    fn widen(&self, next: &Self) -> Self {
        if next == self { *self } else { Self::worst() }
    }
    #[inline]
    fn pack(&self) -> Option<u32> {
        self.0.try_into().ok()
    }
    #[inline]
    fn unpack(number: u32) -> Self {
        Self(number.into())
    }
}

/// A lower bound that falls, such as a count of readable bytes. `u64::MAX` is best, and zero worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Falling(pub u64);

impl Lattice for Falling {
    #[inline]
    fn best() -> Self {
        Self(u64::MAX)
    }
    #[inline]
    fn worst() -> Self {
        Self(0)
    }
    #[inline]
    fn meet(&self, other: &Self) -> Self {
        *self.min(other)
    }
    #[inline]
    fn widen(&self, next: &Self) -> Self {
        if next == self { *self } else { Self::worst() }
    }
    #[inline]
    fn pack(&self) -> Option<u32> {
        self.0.try_into().ok()
    }
    #[inline]
    fn unpack(number: u32) -> Self {
        Self(number.into())
    }
}
