//! What an author implements: the program, its keys, and attributes over them.

use crate::graph::{Components, Graph};
use crate::{Cx, Lattice, Reads};
use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;

/// The immutable input that attributes describe, divided into units.
///
/// Units and their edges only steer the schedule. Any attribute may read any other.
pub trait Program: Send + Sync + 'static {
    /// A spot in the program that an explanation can point at.
    type Place: Copy + Debug + PartialEq + Send + Sync + 'static;

    /// One vertex per unit, with edges from users to what they use, as from callers to callees.
    fn units(&self) -> &Graph;

    /// The components of [`Program::units`]. A program that has them already may lend them.
    fn components(&self) -> Cow<'_, Components> {
        Cow::Owned(self.units().components())
    }

    /// How costly the unit is to analyse. A tile holds [`crate::Options::tile_weight`] of this.
    fn weight(&self, _unit: usize) -> u32 {
        1
    }

    /// Hears that rules are about to run on these units, and may [load](crate::warm) what they will look at.
    fn warm(&self, _units: &[u32], _flow: Flow) {}
}

/// What an attribute is about. The keys of one type are numbered densely from zero.
pub trait Key<P>: Copy + Send + Sync + 'static {
    /// Whether an attribute usually has nodes at few of the keys, so that room is made for them as needed.
    const IS_SPARSE: bool = false;

    /// How many keys of this type the program has.
    fn count(program: &P) -> usize;
    /// This key's number, below [`Key::count`].
    fn index(self, program: &P) -> usize;
    /// The inverse of [`Key::index`].
    fn from_index(program: &P, index: usize) -> Self;
    /// The unit that this key belongs to.
    fn unit(self, program: &P) -> usize;
    /// The numbers of one unit's keys, if they are consecutive. It affects speed alone.
    fn indices(_program: &P, _unit: usize) -> Range<usize> {
        0..0
    }
    /// The key as a message names it.
    fn label(self, program: &P) -> String;
}

/// The way in which an attribute's facts mostly travel. It affects speed alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    /// From callees to callers.
    Up,
    /// From callers to callees.
    Down,
}

/// One kind of abstract attribute: a lattice, and the rule that computes a key's state.
///
/// ```
/// use optimist_framework::{graph::Graph, *};
///
/// struct Tasks { needs: Graph, broken: usize }
/// impl Program for Tasks {
///     type Place = usize;
///     fn units(&self) -> &Graph { &self.needs }
/// }
///
/// struct Runnable;
/// impl Attribute for Runnable {
///     type Program = Tasks;
///     type Key = usize;
///     type State = bool;
///     const NAME: &'static str = "runnable";
///
///     fn update(task: usize, cx: &mut Cx<'_, Self>) -> bool {
///         if task == cx.program().broken {
///             return cx.give_up("is broken", task);
///         }
///         cx.program().needs.successors(task).iter().all(|&need| cx.get::<Self>(need as usize))
///     }
/// }
///
/// let tasks = Tasks { needs: Graph::from_lists([vec![1], vec![], vec![2]]), broken: 1 };
/// let mut registry = Registry::default();
/// registry.add::<Runnable>();
/// let mut solver = Solver::new(&tasks, &registry, Options::default());
/// solver.seed::<Runnable>([0, 2]);
/// let solution = solver.solve(&Workers::inline())?;
/// assert!(!solution.get::<Runnable>(0));
/// assert!(solution.get::<Runnable>(2));
/// # Ok::<(), SolveError>(())
/// ```
pub trait Attribute: Sized + 'static {
    /// The input.
    type Program: Program;
    /// What the attribute is about.
    type Key: Key<Self::Program>;
    /// What it says. The worst state must be true of every key.
    type State: Lattice;

    /// The name in statistics and explanations.
    const NAME: &'static str;
    /// Which way the solver sweeps first.
    const FLOW: Flow = Flow::Up;
    /// How often a node may fall before each further fall is [widened](Lattice::widen).
    const WIDEN_AFTER: u32 = 16;
    /// Whether the rule seldom looks at the program, so that [loading](Program::warm) it would not pay.
    const IS_LIGHT: bool = false;

    /// Declares the other kinds that [`Attribute::update`] reads.
    ///
    /// A kind that does not read this one back, directly or not, is in a lower *stratum*. It is seen
    /// only when final, so the rule need not be monotone in it.
    fn reads(_reads: &mut Reads<'_, Self::Program>) {}

    /// An answer that can be read straight off the program. No node is made for such a key.
    fn known(_program: &Self::Program, _key: Self::Key) -> Option<Self::State> {
        None
    }

    /// Computes the key's state from the program and from what `cx` reads, and from nothing else.
    ///
    /// It must not improve when a state of its own stratum falls. It must also cope with any state that
    /// it reads, the best included: a lower node that is not solved yet reads as best, and the result
    /// is then thrown away and computed again.
    fn update(key: Self::Key, cx: &mut Cx<'_, Self>) -> Self::State;
}

/// A unit's number is a key.
impl<P: Program> Key<P> for usize {
    fn count(program: &P) -> usize {
        program.units().len()
    }
    fn index(self, _: &P) -> usize {
        self
    }
    fn from_index(_: &P, index: usize) -> Self {
        index
    }
    fn unit(self, _: &P) -> usize {
        self
    }
    fn label(self, _: &P) -> String {
        format!("unit {self}")
    }
}
