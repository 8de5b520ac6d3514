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
    warm_run(items, size_of_val(items));
}

/// The same for some bytes from the start of `items` on. They may reach past its end.
#[inline]
pub fn warm_run<T>(items: &[T], bytes: usize) {
    let start = items.as_ptr().cast::<u8>();
    for offset in (0..bytes + start.addr() % LINE).step_by(LINE) {
        prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}

/// Starts to load the first cache line of `item`.
#[inline]
pub fn warm_one<T>(item: &T) {
    prefetch_read_data::<_, 0>(item);
}
