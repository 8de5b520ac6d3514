//! The threads: order, panics, and helpers that are busy.

use optimist_framework::{Workers, panic_message};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

#[test]
fn a_stream_is_taken_in_order_on_the_calling_thread() {
    for threads in [1, 2, 7] {
        let (workers, mut taken) = (Workers::new(threads).unwrap(), Vec::new());
        workers.stream(1000, |number| number * 2, |made| taken.push((made, workers.current())));
        assert!(taken.into_iter().eq((0..1000).map(|number| (number * 2, 0))));
    }
}

#[test]
fn a_stream_passes_on_its_first_panic() {
    let (workers, mut taken) = (Workers::new(3).unwrap(), 0);
    let make = |number| assert!(number < 40, "{number} fails");
    let panic = catch_unwind(AssertUnwindSafe(|| workers.stream(100, make, |()| taken += 1))).unwrap_err();
    assert_eq!((taken, &*panic_message(&*panic)), (40, "40 fails"));
}

#[test]
fn a_helpers_panic_reaches_the_caller() {
    let (workers, both) = (Workers::new(2).unwrap(), Barrier::new(2));
    let job = |_: &()| {
        both.wait();
        assert!(workers.current() == 0, "the helper fails");
    };
    let panic = catch_unwind(AssertUnwindSafe(|| workers.for_each(&[(), ()], job))).unwrap_err();
    assert_eq!(panic_message(&*panic), "the helper fails");
}

/// Keeps the thread that drops it until another has met it twice.
struct Hold(Arc<Barrier>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.wait();
        self.0.wait();
    }
}

#[test]
fn no_job_waits_for_a_helper_that_is_held_up() {
    let (workers, gate, sum) = (Workers::new(2).unwrap(), Arc::new(Barrier::new(2)), AtomicUsize::new(0));
    workers.discard(Hold(Arc::clone(&gate)));
    gate.wait();
    let job = || workers.for_each(&[1, 2, 3], |&item| _ = sum.fetch_add(item, SeqCst));
    workers.meanwhile(5, |_| _ = sum.fetch_add(100, SeqCst), job);
    gate.wait();
    assert_eq!(sum.load(SeqCst), 6);
}

#[test]
fn an_idle_helper_does_chores_and_leaves_them_for_a_job() {
    let (workers, both, chores) = (Workers::new(2).unwrap(), Barrier::new(2), AtomicUsize::new(0));
    let met = workers.meanwhile(
        usize::MAX / 2,
        |_| _ = chores.fetch_add(1, SeqCst),
        || {
            while chores.load(SeqCst) == 0 {
                std::thread::yield_now();
            }
            let met = AtomicUsize::new(0);
            workers.for_each(&[(), ()], |()| _ = met.fetch_add(usize::from(both.wait().is_leader()), SeqCst));
            met.into_inner()
        },
    );
    assert_eq!(met, 1);
}
