use super::Lattice;
use std::sync::Arc;

/// A row of states that meet place by place, such as one for each parameter. Places past the end are
/// worst. The best row is one that nothing has reached yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<T>(Option<Arc<[T]>>);

impl<T: Lattice> Row<T> {
    /// The state at one place.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        self.0.as_ref().map_or_else(T::best, |states| states.get(index).cloned().unwrap_or_else(T::worst))
    }
}

impl<T: Lattice> From<&[T]> for Row<T> {
    fn from(states: &[T]) -> Self {
        match states.iter().rposition(|state| !state.is_worst()) {
            Some(last) => Row(Some(states[..=last].into())),
            None => Self::worst(),
        }
    }
}

impl<T: Lattice> Row<T> {
    fn combine(&self, other: &Self, combine: impl Fn(&T, &T) -> T) -> Self {
        match (&self.0, &other.0) {
            (None, _) => other.clone(),
            (Some(ours), Some(theirs)) if ours != theirs => {
                ours.iter().zip(&**theirs).map(|(a, b)| combine(a, b)).collect::<Vec<T>>()[..].into()
            }
            _ => self.clone(),
        }
    }
}

impl<T: Lattice> Lattice for Row<T> {
    fn best() -> Self {
        Row(None)
    }
    fn worst() -> Self {
        Row(Some(Arc::default()))
    }
    fn meet(&self, other: &Self) -> Self {
        self.combine(other, T::meet)
    }
    fn widen(&self, next: &Self) -> Self {
        self.combine(next, T::widen)
    }
    fn is_best(&self) -> bool {
        self.0.is_none()
    }
    fn is_worst(&self) -> bool {
        self.0.as_ref().is_some_and(|states| states.is_empty())
    }
}
