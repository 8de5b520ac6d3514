use super::Lattice;
use smallvec::SmallVec;
use std::fmt::Debug;
use std::sync::Arc;

/// Some members in order, or all that there can be. It is small, and cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Members<T> {
    Empty,
    Some(Arc<[T]>),
    All,
}

impl<T: Ord> Members<T> {
    /// More than `limit` members count as all.
    fn new(items: impl IntoIterator<Item = T>, limit: usize) -> Self {
        let mut members = SmallVec::<[T; 16]>::new();
        members.extend(items);
        members.sort_unstable();
        members.dedup();
        match members.len() {
            0 => Members::Empty,
            count if count > limit => Members::All,
            _ => Members::Some(members.drain(..).collect()),
        }
    }
}

impl<T> Members<T> {
    #[inline]
    fn list(&self) -> Option<&[T]> {
        match self {
            Members::Empty => Some(&[]),
            Members::Some(members) => Some(members),
            Members::All => None,
        }
    }
}

impl<T: Debug> Debug for Members<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.list().fmt(out)
    }
}

/// A set of at most `LIMIT` possibilities, or "any". The empty set is best, and meet is union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BoundedSet<T, const LIMIT: usize>(Members<T>);

impl<T: Ord, const LIMIT: usize> BoundedSet<T, LIMIT> {
    /// The members in order, or `None` for "any".
    pub fn members(&self) -> Option<&[T]> {
        self.0.list()
    }

    /// Whether `item` is possible.
    pub fn may_hold(&self, item: &T) -> bool {
        self.members().is_none_or(|members| members.binary_search(item).is_ok())
    }
}

impl<T: Ord, const LIMIT: usize> FromIterator<T> for BoundedSet<T, LIMIT> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Members::new(items, LIMIT))
    }
}

impl<T: Clone + Debug + Ord + Send + Sync + 'static, const LIMIT: usize> Lattice for BoundedSet<T, LIMIT> {
    fn best() -> Self {
        Self(Members::Empty)
    }
    fn worst() -> Self {
        Self(Members::All)
    }
    fn meet(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Members::Empty, _) | (_, Members::All) => other.clone(),
            (Members::Some(ours), Members::Some(theirs)) if ours != theirs => {
                ours.iter().chain(&**theirs).cloned().collect()
            }
            _ => self.clone(),
        }
    }
    fn is_best(&self) -> bool {
        self.members().is_some_and(<[T]>::is_empty)
    }
    fn is_worst(&self) -> bool {
        self.members().is_none()
    }
}

/// A set of guarantees. "Every one" is best, the empty set is worst, and meet is intersection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CommonSet<T>(Members<T>);

impl<T: Ord> CommonSet<T> {
    /// The members in order, or `None` for "every one".
    pub fn members(&self) -> Option<&[T]> {
        self.0.list()
    }

    /// Whether `item` is guaranteed.
    pub fn contains(&self, item: &T) -> bool {
        self.members().is_none_or(|members| members.binary_search(item).is_ok())
    }
}

impl<T: Ord> FromIterator<T> for CommonSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Members::new(items, usize::MAX))
    }
}

impl<T: Clone + Debug + Ord + Send + Sync + 'static> Lattice for CommonSet<T> {
    fn best() -> Self {
        Self(Members::All)
    }
    fn worst() -> Self {
        Self(Members::Empty)
    }
    fn meet(&self, other: &Self) -> Self {
        match self.members() {
            Some(ours) => ours.iter().filter(|item| other.contains(item)).cloned().collect(),
            None => other.clone(),
        }
    }
}
