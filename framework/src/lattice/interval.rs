use super::Lattice;

/// A range of integers that holds every possible value. The empty range is best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    low: i64,
    high: i64,
}

impl Interval {
    /// From `low` to `high`, both included. It is empty if `low` is the greater.
    pub fn new(low: i64, high: i64) -> Self {
        if low <= high { Self { low, high } } else { Self::best() }
    }

    /// The least and the greatest member, unless it is empty.
    pub fn bounds(self) -> Option<(i64, i64)> {
        (self.low <= self.high).then_some((self.low, self.high))
    }
}

impl Lattice for Interval {
    fn best() -> Self {
        Self { low: i64::MAX, high: i64::MIN }
    }
    fn worst() -> Self {
        Self { low: i64::MIN, high: i64::MAX }
    }
    fn meet(&self, other: &Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
    /// Drops each bound that moved (Cousot and Cousot, 1977).
    fn widen(&self, next: &Self) -> Self {
        if self.is_best() {
            return *next;
        }
        Self {
            low: if next.low < self.low { i64::MIN } else { self.low },
            high: if next.high > self.high { i64::MAX } else { self.high },
        }
    }
}
