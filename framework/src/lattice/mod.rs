//! Lattices of states. The best state claims the most, and the worst claims nothing.
//!
//! `bool` is the Boolean lattice, with `true` as its best state. Tuples are products.

mod bits;
mod flat;
mod integer;
mod interval;
pub mod laws;
mod row;
mod set;

pub use bits::Bits;
pub use flat::Flat;
pub use integer::{Falling, Rising};
pub use interval::Interval;
pub use row::Row;
pub use set::{BoundedSet, CommonSet};

use std::fmt::Debug;

/// A bounded meet-semilattice. [`laws::check`] tests an implementation.
///
/// Most reads clone the state, so a large one should keep its data behind an `Arc`.
///
/// ```
/// use optimist_framework::lattice::{Lattice, laws};
///
/// #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
/// enum Secrecy { Public, Internal, Secret }
///
/// impl Lattice for Secrecy {
///     fn best() -> Self { Secrecy::Public }
///     fn worst() -> Self { Secrecy::Secret }
///     fn meet(&self, other: &Self) -> Self { *self.max(other) }
/// }
/// assert_eq!(laws::check(&[Secrecy::Internal]), Ok(()));
/// ```
pub trait Lattice: Clone + Debug + PartialEq + Send + Sync + 'static {
    /// The optimistic start.
    fn best() -> Self;
    /// The state that is true of anything.
    fn worst() -> Self;
    /// The best state that claims no more than either.
    #[must_use]
    fn meet(&self, other: &Self) -> Self;

    /// Having fallen from `self` to `next`, a state no better than `next`, such that repeated widening
    /// ends soon. The default suits lattices of small height.
    #[must_use]
    fn widen(&self, next: &Self) -> Self {
        next.clone()
    }

    /// Whether this is [`Lattice::best`].
    #[inline]
    fn is_best(&self) -> bool {
        *self == Self::best()
    }

    /// Whether this is [`Lattice::worst`].
    #[inline]
    fn is_worst(&self) -> bool {
        *self == Self::worst()
    }

    /// Whether this claims no more than `other`.
    #[inline]
    fn is_below(&self, other: &Self) -> bool {
        self.meet(other) == *self
    }

    /// A number that stands for this state, if one does. Such a state is cheaper to keep and to read. The
    /// best and the worst need none.
    #[inline]
    fn pack(&self) -> Option<u32> {
        None
    }

    /// The state that [`Lattice::pack`] gave this number for.
    #[inline]
    fn unpack(_number: u32) -> Self {
        Self::worst()
    }
}

impl Lattice for bool {
    #[inline]
    fn best() -> Self {
        true
    }
    #[inline]
    fn worst() -> Self {
        false
    }
    #[inline]
    fn meet(&self, other: &Self) -> Self {
        *self && *other
    }
}

macro_rules! product {
    ($($part:ident $index:tt),+) => {
        impl<$($part: Lattice),+> Lattice for ($($part,)+) {
            fn best() -> Self {
                ($($part::best(),)+)
            }
            fn worst() -> Self {
                ($($part::worst(),)+)
            }
            fn meet(&self, other: &Self) -> Self {
                ($(self.$index.meet(&other.$index),)+)
            }
            fn widen(&self, next: &Self) -> Self {
                ($(self.$index.widen(&next.$index),)+)
            }
        }
    };
}
product!(A 0, B 1);
product!(A 0, B 1, C 2);
product!(A 0, B 1, C 2, D 3);
