use super::Lattice;
use smallvec::SmallVec;
use std::fmt::Debug;

/// A set of at most `LIMIT` possibilities, or "any". The empty set is best, and meet is union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BoundedSet<T, const LIMIT: usize>(Option<SmallVec<[T; 4]>>);

impl<T: Ord, const LIMIT: usize> BoundedSet<T, LIMIT> {
    /// The members in order, or `None` for "any".
    pub fn members(&self) -> Option<&[T]> {
        self.0.as_deref()
    }

    /// Whether `item` is possible.
    pub fn may_hold(&self, item: &T) -> bool {
        self.members().is_none_or(|members| members.binary_search(item).is_ok())
    }
}

impl<T: Ord, const LIMIT: usize> FromIterator<T> for BoundedSet<T, LIMIT> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Some(sorted(items)).filter(|members| members.len() <= LIMIT))
    }
}

impl<T: Clone + Debug + Ord + Send + Sync + 'static, const LIMIT: usize> Lattice for BoundedSet<T, LIMIT> {
    fn best() -> Self {
        Self(Some(SmallVec::new()))
    }
    fn worst() -> Self {
        Self(None)
    }
    fn meet(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(ours), _) if ours.is_empty() => other.clone(),
            (Some(ours), Some(theirs)) => ours.iter().chain(theirs).cloned().collect(),
            _ => Self(None),
        }
    }
    fn is_best(&self) -> bool {
        self.members().is_some_and(<[T]>::is_empty)
    }
    fn is_worst(&self) -> bool {
        self.0.is_none()
    }
}

/// A set of guarantees. "Every one" is best, the empty set is worst, and meet is intersection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CommonSet<T>(Option<SmallVec<[T; 4]>>);

impl<T: Ord> CommonSet<T> {
    /// The members in order, or `None` for "every one".
    pub fn members(&self) -> Option<&[T]> {
        self.0.as_deref()
    }

    /// Whether `item` is guaranteed.
    pub fn contains(&self, item: &T) -> bool {
        self.members().is_none_or(|members| members.binary_search(item).is_ok())
    }
}

impl<T: Ord> FromIterator<T> for CommonSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Some(sorted(items)))
    }
}

impl<T: Clone + Debug + Ord + Send + Sync + 'static> Lattice for CommonSet<T> {
    fn best() -> Self {
        Self(None)
    }
    fn worst() -> Self {
        Self(Some(SmallVec::new()))
    }
    fn meet(&self, other: &Self) -> Self {
        match &self.0 {
            Some(ours) => ours.iter().filter(|item| other.contains(item)).cloned().collect(),
            None => other.clone(),
        }
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> SmallVec<[T; 4]> {
    let mut members: SmallVec<[T; 4]> = items.into_iter().collect();
    members.sort_unstable();
    members.dedup();
    members
}
