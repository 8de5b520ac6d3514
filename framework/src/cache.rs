//! Loads data into the processor's cache ahead of its use.
//!
//! A rule follows one link after another, and waits for memory at each. Loads that do not depend on one another
//! wait together, so it is many times cheaper to read all of a function first.

use std::hint::black_box;

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// Reads `part` of one item in each cache line that `items` covers.
#[inline]
pub fn warm<T, R>(items: &[T], part: impl Fn(&T) -> R) {
    let step = (LINE / size_of::<T>().max(1)).max(1);
    items.chunks_exact(step).for_each(|line| _ = black_box(part(&line[0])));
    black_box(items.last().map(part));
}
