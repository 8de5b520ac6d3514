//! The threads that a run may use: the calling one, and a pool of helpers.
//!
//! The caller starts on each job at once, and never sleeps. A short run would otherwise spend much of its time
//! waiting for threads to start and to wake.

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder, Yield};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock};

/// A waiting thread looks this often before it starts to offer its core to others.
const SPINS: u32 = 4000;

/// Waits for another thread, which is expected to be quick.
pub(crate) fn wait_until(mut is_over: impl FnMut() -> bool) {
    let mut spins = 0..SPINS;
    while !is_over() {
        spins.next().map_or_else(std::thread::yield_now, |_| std::hint::spin_loop());
    }
}

type Work = &'static (dyn Fn() + Sync);

/// Work that helpers may join until it is taken back.
struct Offer {
    work: RwLock<Option<Work>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Offer {
    fn accept(&self) {
        if let Ok(work) = self.work.try_read()
            && let Some(Err(panic)) = work.map(|work| catch_unwind(AssertUnwindSafe(work)))
            && let Ok(mut first) = self.panic.lock()
        {
            first.get_or_insert(panic);
        }
    }
}

/// The calling thread, and any others. Results never depend on how many.
#[derive(Debug, Default)]
pub struct Workers(Option<ThreadPool>);

impl Workers {
    /// Runs everything on the calling thread.
    pub fn inline() -> Self {
        Self(None)
    }

    /// Runs on `threads` threads, the calling one among them.
    pub fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        Self::with_hooks(threads, |_| {}, || {})
    }

    /// The same, and each new thread calls `greeting` with its [number](Workers::current) as it starts, and
    /// `farewell` as it ends, after all that was [discarded](Workers::discard).
    pub fn with_hooks(
        threads: usize,
        greeting: impl Fn(usize) + Send + Sync + 'static,
        farewell: fn(),
    ) -> Result<Self, ThreadPoolBuildError> {
        let builder = ThreadPoolBuilder::new()
            .num_threads(threads.saturating_sub(1))
            .start_handler(move |helper| greeting(helper + 1))
            .exit_handler(move |_| farewell());
        Ok(Self((threads > 1).then(|| builder.build()).transpose()?))
    }

    /// How many threads do the work.
    pub fn threads(&self) -> usize {
        1 + self.0.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// The calling thread's number, below [`Workers::threads`]. Any thread but the helpers has zero.
    pub fn current(&self) -> usize {
        self.0.as_ref().and_then(ThreadPool::current_thread_index).map_or(0, |helper| helper + 1)
    }

    /// Runs `own` here, and `other` on up to `most - 1` helpers, if they get to it before `own` ends.
    fn together<R>(&self, most: usize, other: impl Fn() + Sync, own: impl FnOnce() -> R) -> R {
        let Some(pool) = self.0.as_ref().filter(|_| most > 1) else { return own() };
        // A scope of rayon's would wait for helpers that are asleep, or that a busy machine does not run.
        #[allow(unsafe_code)]
        // SAFETY: helpers use the reference only under the lock, and it is taken back below on every path.
        let other = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Work>(&other) };
        let offer = Arc::new(Offer { work: RwLock::new(Some(other)), panic: Mutex::new(None) });
        let result = catch_unwind(AssertUnwindSafe(|| {
            for offer in (1..most.min(self.threads())).map(|_| Arc::clone(&offer)) {
                pool.spawn(move || offer.accept());
            }
            own()
        }));
        wait_until(|| offer.work.try_write().is_ok_and(|mut work| work.take().is_some()));
        let panic = offer.panic.lock().ok().and_then(|mut panic| panic.take());
        panic.map_or(result, Err).unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Calls `job` on each item. They are started in order, so one may wait for an earlier one.
    pub fn for_each<T: Sync>(&self, items: &[T], job: impl Fn(&T) + Sync) {
        let next = AtomicUsize::new(0);
        let work = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).for_each(&job);
        self.together(items.len(), work, work);
    }

    /// Calls `make` with each number below `count` on any thread, and `take` with the results on this one, in
    /// order, while later ones are being made.
    pub fn stream<R: Send>(&self, count: usize, make: impl Fn(usize) -> R + Sync, mut take: impl FnMut(R)) {
        let (next, results): (_, Vec<_>) =
            (AtomicUsize::new(0), (0..count).map(|_| Mutex::new(None)).collect());
        let make_one = || {
            let number = next.fetch_add(1, Relaxed);
            let Some(mut result) = results.get(number).and_then(|result| result.lock().ok()) else {
                return false;
            };
            *result = Some(catch_unwind(AssertUnwindSafe(|| make(number))));
            true
        };
        let take_all = || {
            for result in &results {
                let mut made = None;
                wait_until(|| {
                    loop {
                        made = result.try_lock().ok().and_then(|mut result| result.take());
                        if made.is_some() || !make_one() {
                            return made.is_some();
                        }
                    }
                });
                made.into_iter().for_each(|made| take(made.unwrap_or_else(|panic| resume_unwind(panic))));
            }
        };
        self.together(count, || while make_one() {}, take_all);
    }

    /// Runs `job`. Helpers that it leaves idle call `chore` with the numbers below `count`, as far as they get.
    pub fn meanwhile<R>(&self, count: usize, chore: impl Fn(usize) + Sync, job: impl FnOnce() -> R) -> R {
        let next = AtomicUsize::new(0);
        let idle = || {
            loop {
                while rayon::yield_now() == Some(Yield::Executed) {}
                match next.fetch_add(1, Relaxed) {
                    number if number < count => chore(number),
                    _ => return,
                }
            }
        };
        self.together(count, idle, || (job(), next.store(count, Relaxed)).0)
    }

    /// Drops `garbage` on another thread, if there is one.
    pub fn discard(&self, garbage: impl Send + 'static) {
        if let Some(pool) = &self.0 {
            pool.spawn(move || drop(garbage));
        }
    }
}
