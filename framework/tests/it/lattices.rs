//! The law suite, on every lattice.

use optimist_framework::lattice::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn obeys_the_laws<L: Lattice>(states: impl Strategy<Value = L>) {
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&vec(states, 3), |samples| Ok(laws::check(&samples)?)).unwrap();
}

fn flat() -> impl Strategy<Value = Flat<u8>> {
    (0..3u8).prop_map(Flat::Only)
}

fn count() -> impl Strategy<Value = u64> {
    prop_oneof![0..4u64, any::<u64>()]
}

fn interval() -> impl Strategy<Value = Interval> {
    let bound = || prop_oneof![-4..4i64, Just(i64::MIN), Just(i64::MAX)];
    (bound(), bound()).prop_map(|(low, high)| Interval::new(low, high))
}

#[test]
fn simple_lattices_obey_the_laws() {
    obeys_the_laws(any::<bool>());
    obeys_the_laws(any::<u64>().prop_map(Bits::<0b1011_0110>::new));
    obeys_the_laws(count().prop_map(Rising));
    obeys_the_laws(count().prop_map(Falling));
    obeys_the_laws(flat());
    obeys_the_laws(interval());
}

#[test]
fn sets_obey_the_laws() {
    obeys_the_laws(vec(0..6u8, 0..5).prop_map(BoundedSet::<u8, 3>::from_iter));
    obeys_the_laws(vec(0..6u8, 0..7).prop_map(CommonSet::from_iter));
}

#[test]
fn products_obey_the_laws() {
    obeys_the_laws((any::<bool>(), interval()));
    obeys_the_laws((flat(), count().prop_map(Rising), interval()));
    obeys_the_laws((any::<bool>(), flat(), count().prop_map(Falling), interval()));
}

#[test]
fn widening_drops_only_the_bound_that_moved() {
    assert_eq!(Interval::new(0, 1).widen(&Interval::new(0, 2)), Interval::new(0, i64::MAX));
    assert_eq!(Interval::new(0, 1).widen(&Interval::new(-1, 1)), Interval::new(i64::MIN, 1));
}

#[test]
fn the_suite_names_a_broken_law() {
    #[derive(Clone, Debug, PartialEq)]
    struct Sum(u8);
    impl Lattice for Sum {
        fn best() -> Self {
            Sum(0)
        }
        fn worst() -> Self {
            Sum(u8::MAX)
        }
        fn meet(&self, other: &Self) -> Self {
            Sum(self.0.saturating_add(other.0))
        }
    }
    assert_eq!(laws::check(&[Sum(1)]).unwrap_err().law, "meet is idempotent");
}
