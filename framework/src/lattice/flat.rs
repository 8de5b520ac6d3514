use super::Lattice;
use std::fmt::Debug;

/// One value or none: the lattice of constant propagation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flat<T> {
    /// No value arrives. This is best.
    Unreached,
    /// Only this value arrives.
    Only(T),
    /// Any value may.
    Any,
}

impl<T> Flat<T> {
    /// The one value, if there is exactly one.
    pub fn only(self) -> Option<T> {
        match self {
            Flat::Only(value) => Some(value),
            Flat::Unreached | Flat::Any => None,
        }
    }
}

impl<T: Clone + Debug + PartialEq + Send + Sync + 'static> Lattice for Flat<T> {
    fn best() -> Self {
        Flat::Unreached
    }
    fn worst() -> Self {
        Flat::Any
    }
    fn meet(&self, other: &Self) -> Self {
        match (self, other) {
            (Flat::Unreached, state) | (state, Flat::Unreached) => state.clone(),
            _ if self == other => self.clone(),
            _ => Flat::Any,
        }
    }
}
