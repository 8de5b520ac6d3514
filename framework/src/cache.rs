//! Loads data into the processor's cache ahead of its use.
//!
//! A rule follows one link after another, and waits for memory at each. Loads that do not depend on one another
//! wait together, so it is many times cheaper to ask for all of a function first.

use branches::prefetch_read_data;

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// Starts to load each cache line that `items` covers, and does not wait for it.
#[inline]
pub fn warm<T>(items: &[T]) {
    warm_run(items.as_ptr(), size_of_val(items));
}

/// The same for some bytes from `start` on, which need not be valid.
#[inline]
pub fn warm_run<T>(start: *const T, bytes: usize) {
    let start = start.cast::<u8>();
    for offset in (0..bytes + start.addr() % LINE).step_by(LINE) {
        prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}

/// Starts to load the first cache line of `item`.
#[inline]
pub fn warm_one<T>(item: &T) {
    prefetch_read_data::<_, 0>(item);
}
