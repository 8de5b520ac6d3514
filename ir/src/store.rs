//! The memory of a snapshot's tables.
//!
//! A reader puts the tables of one function next to each other, in a few large blocks that the
//! [`Module`](crate::Module) owns. So they take no more room than they need, and are freed all at once.

use std::fmt;
use std::ops::Deref;

/// Where a reader puts tables.
pub trait Store {
    /// Makes a table, whose items are never dropped. It need last only as long as the module that it is for,
    /// so it may be kept nowhere but in a [`Stored`] within that module.
    fn table<T>(&self, items: impl ExactSizeIterator<Item = T>) -> &'static mut [T];

    /// How many bytes lie between the start of a table and the end of the latest, as far as they are side by side.
    fn bytes_since<T>(&self, table: &[T]) -> usize;

    /// The same, for a table that is complete.
    #[inline]
    fn keep<T>(&self, items: impl ExactSizeIterator<Item = T>) -> Stored<[T]> {
        Stored(self.table(items))
    }
}

/// Something in a module's memory. It cannot be copied, and lends its content for no longer than it is itself
/// borrowed, so nothing of it outlives the module.
#[derive(PartialEq, Eq)]
pub struct Stored<T: ?Sized + 'static>(&'static T);

impl<T: ?Sized> Stored<T> {
    /// Takes what a [`Store`] made.
    #[inline]
    pub fn new(content: &'static T) -> Self {
        Stored(content)
    }
}

impl<T> Default for Stored<[T]> {
    fn default() -> Self {
        Stored(&[])
    }
}

impl<T: ?Sized> Deref for Stored<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        self.0
    }
}

impl<'a, T> IntoIterator for &'a Stored<[T]> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;
    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Stored<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
