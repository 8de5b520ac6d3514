//! What a rule sees while it runs.

use crate::solver::board::{Board, Horizon, KNOWN};
use crate::{Attribute, Key, KindId, Lattice, Node, Program, Registry};
use std::any::{Any, TypeId};
use std::borrow::Cow;

/// Why a state fell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause<Place> {
    /// What the rule said of the key, such as "calls an unknown function".
    pub reason: &'static str,
    /// Where it saw that.
    pub place: Option<Place>,
    /// The imperfect state that it passed on, if it did.
    pub via: Option<Node>,
}

/// Where a running rule's reads go: a tile, the slow solver, or a finished solution.
pub(crate) trait Source<P: Program> {
    /// The node's state, or `None` if that is its best or is now in the reader's view. With `heir`, later falls are met in without a rerun.
    fn read(&mut self, node: Node, unit: usize, heir: Option<Cause<P::Place>>) -> Option<&dyn Any>;
    fn record(&mut self, _cause: Cause<P::Place>) {}
    /// Whether reads of known answers are to go through [`Source::read`] too, which then has no say in them.
    fn hears_known(&self) -> bool {
        false
    }
}

/// Anything that answers for attributes: a running rule's [`Cx`], or a finished [`crate::Solution`].
/// It lets one function serve both a rule and the code that acts on the results.
pub trait Facts<'p, P: Program> {
    /// The program.
    fn program(&self) -> &'p P;
    /// The state of `A` at `key`.
    fn get<A: Attribute<Program = P>>(&mut self, key: A::Key) -> A::State;
    /// The same, lent where that spares a clone.
    fn peek<A: Attribute<Program = P>>(&mut self, key: A::Key) -> Cow<'p, A::State> {
        Cow::Owned(self.get::<A>(key))
    }
}

/// The part of a rule's context that is the same for every attribute.
pub(crate) struct Reader<'a, P: Program> {
    program: &'a P,
    registry: &'a Registry<P>,
    source: &'a mut dyn Source<P>,
    /// The final states that need not be asked of the source. It is empty if all must be.
    view: &'a [Board],
    horizon: Horizon,
    /// The reader's own kind comes first.
    declared: &'a [(TypeId, KindId)],
    reads: u64,
    /// The last imperfect state read since the last call of `lower`.
    suspect: Option<Node>,
    explains: bool,
}

impl<'a, P: Program> Reader<'a, P> {
    #[inline]
    pub fn new(
        program: &'a P,
        registry: &'a Registry<P>,
        kind: KindId,
        source: &'a mut dyn Source<P>,
    ) -> Self {
        let (declared, horizon) = (&registry.kinds[kind.index()].reads, Horizon::ALL);
        Self {
            program,
            registry,
            source,
            view: &[],
            horizon,
            declared,
            reads: 0,
            suspect: None,
            explains: false,
        }
    }

    /// Lets it read final states itself, and with `explains`, [record](Source::record) causes.
    #[inline]
    pub fn viewing(self, view: &'a [Board], horizon: Horizon, explains: bool) -> Self {
        Self { view, horizon, explains, ..self }
    }

    #[inline(always)]
    fn node<B: Attribute<Program = P>>(&self, key: B::Key) -> Node {
        let Some(&(_, kind)) = self.declared.iter().find(|read| read.0 == TypeId::of::<B>()) else {
            undeclared(B::NAME);
        };
        Node { kind, key: key.index(self.program) as u32 }
    }

    fn get<B: Attribute<Program = P>>(&mut self, key: B::Key) -> B::State {
        let node = self.node::<B>(key);
        let state =
            self.last(node, |it| it, B::State::clone).unwrap_or_else(|| self.ask::<B>(node, key, None));
        self.note(node, &state);
        state
    }

    fn peek<B: Attribute<Program = P>>(&mut self, key: B::Key) -> Cow<'a, B::State> {
        let node = self.node::<B>(key);
        let state = self.last(node, Cow::Owned, Cow::Borrowed);
        let state = state.unwrap_or_else(|| Cow::Owned(self.ask::<B>(node, key, None)));
        self.note(node, &*state);
        state
    }

    #[inline(always)]
    fn note(&mut self, node: Node, state: &impl Lattice) {
        if self.explains && !state.is_best() {
            self.suspect = Some(node);
        }
    }

    /// A state that is in view.
    #[inline(always)]
    fn last<S: Lattice, R>(
        &mut self,
        node: Node,
        give: impl FnOnce(S) -> R,
        lend: impl FnOnce(&'a S) -> R,
    ) -> Option<R> {
        let board = self.view.get(node.kind.index())?;
        let word = Some(board.word(node.key)).filter(|word| word.is_final(self.horizon))?;
        self.reads += u64::from(word.stamp() != KNOWN);
        Some(board.state(node.key, word, give, lend))
    }

    #[inline(never)]
    fn ask<B: Attribute<Program = P>>(
        &mut self,
        node: Node,
        key: B::Key,
        heir: Option<Cause<P::Place>>,
    ) -> B::State {
        let (program, unit) = (self.program, key.unit(self.program));
        if let Some(known) = self.registry.known::<B>(node.kind, program, key) {
            // Any tile may note it, as it is the same whoever does, and a read of it does not count.
            if let Some(board) = self.view.get(node.kind.index()) {
                board.settle(board.cell::<P, B::Key>(program, node.key), node.key, KNOWN, known.clone());
            } else if self.source.hears_known() {
                self.source.read(node, unit, heir);
            }
            return known;
        }
        let reads = self.reads + 1;
        let state = self.source.read(node, unit, heir).map(|state| typed::<B::State>(state).clone());
        let state = state.or_else(|| self.last(node, |it| it, B::State::clone));
        self.reads = reads;
        state.unwrap_or_else(B::State::best)
    }
}

#[cold]
fn undeclared(name: &str) -> ! {
    panic!("it reads `{name}`, which its `reads` does not declare")
}

/// The context of one run of `A`'s rule.
///
/// It carries a running state, which [`Cx::lower`], [`Cx::inherit`] and [`Cx::give_up`] lower while
/// noting why. The node's new state is that, met with what the rule returns.
pub struct Cx<'a, A: Attribute> {
    reader: Reader<'a, A::Program>,
    state: A::State,
}

impl<'a, P: Program, A: Attribute<Program = P>> Cx<'a, A> {
    /// Runs the rule from `state`. Returns the new state, and the number of reads.
    #[inline(always)]
    pub(crate) fn evaluate(reader: Reader<'a, P>, key: A::Key, state: A::State) -> (A::State, u64) {
        let mut cx = Self { reader, state };
        let result = A::update(key, &mut cx);
        cx.meet(&result, Cause { reason: "follows from its rule", place: None, via: cx.reader.suspect });
        (cx.state, cx.reader.reads)
    }

    /// The program.
    #[inline]
    pub fn program(&self) -> &'a P {
        self.reader.program
    }

    /// The current state of `B` at `key`; LLVM's `getAAFor`. The node is created if it is new, and this
    /// rule runs again if it falls.
    ///
    /// # Panics
    /// If [`Attribute::reads`] does not declare `B`.
    #[inline]
    pub fn get<B: Attribute<Program = P>>(&mut self, key: B::Key) -> B::State {
        self.reader.get::<B>(key)
    }

    /// As [`Cx::get`], but a final state is lent rather than cloned.
    #[inline]
    pub fn peek<B: Attribute<Program = P>>(&mut self, key: B::Key) -> Cow<'a, B::State> {
        self.reader.peek::<B>(key)
    }

    /// Meets in this attribute's state at another key, now and whenever it falls. The rule does not run
    /// again for that, which keeps high fan-in linear.
    #[inline]
    pub fn inherit(&mut self, key: A::Key, reason: &'static str, place: impl Into<Option<P::Place>>) {
        if !self.is_worst() {
            let (node, reader) = (self.reader.node::<A>(key), &mut self.reader);
            let cause = Cause { reason, place: place.into(), via: Some(node) };
            let state = reader.last(node, |it| it, A::State::clone);
            let state = state.unwrap_or_else(|| reader.ask::<A>(node, key, Some(cause)));
            self.meet(&state, cause);
        }
    }

    /// Meets `state` in, blaming `place` and the last imperfect state read since the previous call.
    #[inline]
    pub fn lower(&mut self, state: &A::State, reason: &'static str, place: impl Into<Option<P::Place>>) {
        let via = self.reader.suspect.take();
        self.meet(state, Cause { reason, place: place.into(), via });
    }

    /// Falls to the worst state, and returns it. The blame lies with `place` alone.
    pub fn give_up(&mut self, reason: &'static str, place: impl Into<Option<P::Place>>) -> A::State {
        self.meet(&A::State::worst(), Cause { reason, place: place.into(), via: None });
        A::State::worst()
    }

    /// Clears earlier reads of blame for the next [`Cx::lower`]. Call it after reading something that only
    /// steers the rule, such as which code is live.
    #[inline]
    pub fn acquit(&mut self) {
        self.reader.suspect = None;
    }

    /// The running state. It starts as the node's state so far, so a costly rule may resume from there.
    #[inline]
    pub fn state(&self) -> &A::State {
        &self.state
    }

    /// Whether the running state can fall no further, so that the rule may as well return.
    #[inline]
    pub fn is_worst(&self) -> bool {
        self.state.is_worst()
    }

    #[inline]
    fn meet(&mut self, state: &A::State, cause: Cause<P::Place>) {
        if state.is_best() {
            return;
        }
        let met = self.state.meet(state);
        if self.reader.explains && met != self.state {
            self.reader.source.record(cause);
        }
        self.state = met;
    }
}

impl<'a, P: Program, A: Attribute<Program = P>> Facts<'a, P> for Cx<'a, A> {
    #[inline]
    fn program(&self) -> &'a P {
        self.reader.program
    }
    #[inline]
    fn get<B: Attribute<Program = P>>(&mut self, key: B::Key) -> B::State {
        Cx::get::<B>(self, key)
    }
    #[inline]
    fn peek<B: Attribute<Program = P>>(&mut self, key: B::Key) -> Cow<'a, B::State> {
        Cx::peek::<B>(self, key)
    }
}

/// A copy of a state, where `None` stands for the best.
#[inline]
pub(crate) fn or_best<S: Lattice>(state: Option<&dyn Any>) -> S {
    state.map_or_else(S::best, |state| typed::<S>(state).clone())
}

#[inline]
pub(crate) fn typed<S: Lattice>(state: &dyn Any) -> &S {
    state.downcast_ref().expect("a kind's states all have its state type")
}
