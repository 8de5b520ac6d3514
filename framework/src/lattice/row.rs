use super::Lattice;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
enum States<T> {
    Best,
    /// The last is not the worst.
    Some(Arc<[T]>),
    Worst,
}

/// A row of states that meet place by place, such as one for each parameter. Places past the end are
/// worst. The best row is one that nothing has reached yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<T>(States<T>);

impl<T: Lattice> Row<T> {
    /// The state at one place.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        match &self.0 {
            States::Best => T::best(),
            States::Some(states) if index < states.len() => states[index].clone(),
            _ => T::worst(),
        }
    }

    fn combine(&self, other: &Self, combine: impl Fn(&T, &T) -> T) -> Self {
        match (&self.0, &other.0) {
            (States::Best, _) | (_, States::Worst) => other.clone(),
            (States::Some(ours), States::Some(theirs)) if ours != theirs => {
                ours.iter().zip(&**theirs).map(|(a, b)| combine(a, b)).collect::<Vec<T>>()[..].into()
            }
            _ => self.clone(),
        }
    }
}

impl<T: Lattice> From<&[T]> for Row<T> {
    fn from(states: &[T]) -> Self {
        let last = states.iter().rposition(|state| !state.is_worst());
        Row(last.map_or(States::Worst, |last| States::Some(states[..=last].into())))
    }
}

impl<T: Lattice> Lattice for Row<T> {
    fn best() -> Self {
        Row(States::Best)
    }
    fn worst() -> Self {
        Row(States::Worst)
    }
    fn meet(&self, other: &Self) -> Self {
        self.combine(other, T::meet)
    }
    fn widen(&self, next: &Self) -> Self {
        self.combine(next, T::widen)
    }
    fn is_best(&self) -> bool {
        matches!(self.0, States::Best)
    }
    fn is_worst(&self) -> bool {
        matches!(self.0, States::Worst)
    }
}
