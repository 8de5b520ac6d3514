//! The states of one kind, stored unboxed behind one erased handle.

use crate::Lattice;
use crate::context::typed;
use crate::lattice::laws::{self, Broken};
use std::any::Any;

pub(crate) trait Column: Any + Send + Sync {
    /// Adds a row at the best state, and returns its number.
    fn push_best(&mut self) -> u32;
    fn state(&self, row: u32) -> &dyn Any;
    /// Overwrites a row, or adds the next one.
    fn put(&mut self, row: u32, state: &dyn Any);
    /// Meets `state` into a row, and says whether it fell.
    fn lower(&mut self, row: u32, state: &dyn Any) -> bool;
    fn set_worst(&mut self, row: u32);
    fn is_worst(&self, row: u32) -> bool;
    fn is_best(&self, row: u32) -> bool;
    fn describe(&self, row: u32) -> String;
    /// Tests the lattice laws on the first few distinct states.
    fn check_laws(&self) -> Result<(), Broken>;
    /// Whether meeting `state` into a row would leave it as it is.
    fn is_below(&self, row: u32, state: &dyn Any) -> bool;
}

impl<S: Lattice> Column for Vec<S> {
    fn push_best(&mut self) -> u32 {
        self.push(S::best());
        self.len() as u32 - 1
    }
    fn state(&self, row: u32) -> &dyn Any {
        &self[row as usize]
    }
    fn put(&mut self, row: u32, state: &dyn Any) {
        let state = typed::<S>(state).clone();
        match self.get_mut(row as usize) {
            Some(old) => *old = state,
            None => self.push(state),
        }
    }
    fn lower(&mut self, row: u32, state: &dyn Any) -> bool {
        let met = self[row as usize].meet(typed(state));
        std::mem::replace(&mut self[row as usize], met) != self[row as usize]
    }
    fn set_worst(&mut self, row: u32) {
        self[row as usize] = S::worst();
    }
    fn is_worst(&self, row: u32) -> bool {
        self[row as usize].is_worst()
    }
    fn is_best(&self, row: u32) -> bool {
        self[row as usize].is_best()
    }
    fn describe(&self, row: u32) -> String {
        format!("{:?}", self[row as usize])
    }
    fn check_laws(&self) -> Result<(), Broken> {
        let mut samples = Vec::new();
        for state in self {
            if samples.len() < 16 && !samples.contains(state) {
                samples.push(state.clone());
            }
        }
        laws::check(&samples)
    }
    fn is_below(&self, row: u32, state: &dyn Any) -> bool {
        self[row as usize].is_below(typed(state))
    }
}
