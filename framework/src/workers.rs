//! The threads that a run may use.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A private thread pool, or the calling thread alone. Results never depend on which.
#[derive(Debug, Default)]
pub struct Workers(Option<ThreadPool>);

impl Workers {
    /// Runs everything on the calling thread.
    pub fn inline() -> Self {
        Self(None)
    }

    /// Runs on `threads` threads. A count of one starts none.
    pub fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        Self::with_hooks(threads, |_| {}, || {})
    }

    /// The same, and each thread calls `greeting` with its number as it starts, and `farewell` as it ends, after all
    /// that was [discarded](Workers::discard).
    pub fn with_hooks(
        threads: usize,
        greeting: impl Fn(usize) + Send + Sync + 'static,
        farewell: fn(),
    ) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(greeting)
            .exit_handler(move |_| farewell());
        Ok(Self((threads > 1).then(|| builder.build()).transpose()?))
    }

    /// How many threads do the work.
    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, ThreadPool::current_num_threads)
    }

    /// Runs `job` inside the pool, so that the parallel loops in it start without waking a thread.
    pub fn install<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(job),
            None => job(),
        }
    }

    /// Calls `job` on each item. They are started in order, so one may wait for an earlier one.
    pub fn for_each<T: Sync>(&self, items: &[T], job: impl Fn(&T) + Send + Sync) {
        let next = AtomicUsize::new(0);
        let work = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&job);
        match &self.0 {
            Some(pool) => pool.scope(|scope| {
                (1..self.threads().min(items.len())).for_each(|_| scope.spawn(|_| work()));
                work();
            }),
            None => work(),
        }
    }

    /// Collects `job` of each number below `count`, in order.
    pub fn map<R: Send>(&self, count: usize, job: impl Fn(usize) -> R + Send + Sync) -> Vec<R> {
        // Items differ widely in cost, and rayon's own splitting stops at a few pieces per thread.
        let piece = (count / (32 * self.threads())).max(1);
        match &self.0 {
            Some(pool) => pool.install(|| (0..count).into_par_iter().with_max_len(piece).map(job).collect()),
            None => (0..count).map(job).collect(),
        }
    }

    /// Drops `garbage` on another thread, if there is one.
    pub fn discard(&self, garbage: impl Send + 'static) {
        if let Some(pool) = &self.0 {
            pool.spawn(move || drop(garbage));
        }
    }

    /// The calling thread's number, below [`Workers::threads`].
    pub fn current(&self) -> usize {
        self.0.as_ref().and_then(ThreadPool::current_thread_index).unwrap_or(0)
    }
}
