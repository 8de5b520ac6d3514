//! What a rule sees while it runs.

use crate::solver::board::{Boards, Horizon, KNOWN};
use crate::{Attribute, Key, Lattice, Node, Program, Registry};
use std::any::{Any, TypeId};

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
    /// The node's state, or `None` for its best. With `heir`, later falls are met in without a rerun.
    fn read(&mut self, node: Node, unit: usize, heir: Option<Cause<P::Place>>) -> Option<&dyn Any>;
    fn record(&mut self, _cause: Cause<P::Place>) {}
    /// Takes the number of reads that a rule made, once it has ended.
    fn count(&mut self, _reader: Node, _reads: u64) {}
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
}

/// The context of one run of `A`'s rule.
///
/// It carries a running state, which [`Cx::lower`], [`Cx::inherit`] and [`Cx::give_up`] lower while
/// noting why. The node's new state is that, met with what the rule returns.
pub struct Cx<'a, A: Attribute> {
    program: &'a A::Program,
    registry: &'a Registry<A::Program>,
    source: &'a mut dyn Source<A::Program>,
    /// The final states that need not be asked of the source.
    view: Option<(&'a Boards, Horizon)>,
    declared: &'a [(TypeId, crate::KindId)],
    reads: u64,
    node: Node,
    state: A::State,
    /// The last imperfect state read since the last call of `lower`.
    suspect: Option<Node>,
    tells_known: bool,
}

impl<'a, P: Program, A: Attribute<Program = P>> Cx<'a, A> {
    pub(crate) fn evaluate(
        program: &'a P,
        registry: &'a Registry<P>,
        node: Node,
        state: A::State,
        view: Option<(&'a Boards, Horizon)>,
        source: &'a mut dyn Source<P>,
    ) -> A::State {
        let tells_known = view.is_none() && source.hears_known();
        let declared = &registry.kinds[node.kind.index()].reads;
        let mut cx = Self {
            program,
            registry,
            source,
            view,
            declared,
            reads: 0,
            node,
            state,
            suspect: None,
            tells_known,
        };
        let result = A::update(A::Key::from_index(program, node.key as usize), &mut cx);
        cx.meet(&result, Cause { reason: "follows from its rule", place: None, via: cx.suspect });
        cx.source.count(node, cx.reads);
        cx.state
    }

    /// The program.
    #[inline]
    pub fn program(&self) -> &'a P {
        self.program
    }

    /// The current state of `B` at `key`; LLVM's `getAAFor`. The node is created if it is new, and this
    /// rule runs again if it falls.
    ///
    /// # Panics
    /// If [`Attribute::reads`] does not declare `B`.
    #[inline]
    pub fn get<B: Attribute<Program = P>>(&mut self, key: B::Key) -> B::State {
        let Some(&(_, kind)) = self.declared.iter().find(|read| read.0 == TypeId::of::<B>()) else {
            panic!("it reads `{}`, which its `reads` does not declare", B::NAME);
        };
        let node = Node { kind, key: key.index(self.program) as u32 };
        let state = self.fetch::<B>(node, key, None);
        if !state.is_best() {
            self.suspect = Some(node);
        }
        state
    }

    /// Meets in this attribute's state at another key, now and whenever it falls. The rule does not run
    /// again for that, which keeps high fan-in linear.
    #[inline]
    pub fn inherit(&mut self, key: A::Key, reason: &'static str, place: impl Into<Option<P::Place>>) {
        if !self.is_worst() {
            let node = Node { kind: self.node.kind, key: key.index(self.program) as u32 };
            let cause = Cause { reason, place: place.into(), via: Some(node) };
            let state = self.fetch::<A>(node, key, Some(cause));
            self.meet(&state, cause);
        }
    }

    /// Meets `state` in, blaming `place` and the last imperfect state read since the previous call.
    #[inline]
    pub fn lower(&mut self, state: &A::State, reason: &'static str, place: impl Into<Option<P::Place>>) {
        let via = self.suspect.take();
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
        self.suspect = None;
    }

    /// Whether the running state can fall no further, so that the rule may as well return.
    #[inline]
    pub fn is_worst(&self) -> bool {
        self.state.is_worst()
    }

    #[inline]
    fn fetch<B: Attribute<Program = P>>(
        &mut self,
        node: Node,
        key: B::Key,
        heir: Option<Cause<P::Place>>,
    ) -> B::State {
        let last =
            |(boards, horizon): (&'a Boards, _)| boards.cells::<B::State>(node.kind)?.last(node.key, horizon);
        let Some((stamp, state)) = self.view.and_then(last) else { return self.ask::<B>(node, key, heir) };
        self.reads += u64::from(*stamp != KNOWN);
        state.clone()
    }

    #[inline(never)]
    fn ask<B: Attribute<Program = P>>(
        &mut self,
        node: Node,
        key: B::Key,
        heir: Option<Cause<P::Place>>,
    ) -> B::State {
        match self.registry.known::<B>(node.kind, self.program, key) {
            Some(known) if !self.tells_known => {
                // Any tile may note it, as it is the same whoever does, and a read of it does not count.
                if let Some(cells) = self.view.and_then(|(boards, _)| boards.cells::<B::State>(node.kind)) {
                    cells.settle(node.key, KNOWN, known.clone());
                }
                known
            }
            known => {
                self.reads += 1;
                let state = self.source.read(node, key.unit(self.program), heir);
                known.or_else(|| Some(typed::<B::State>(state?).clone())).unwrap_or_else(B::State::best)
            }
        }
    }

    #[inline]
    fn meet(&mut self, state: &A::State, cause: Cause<P::Place>) {
        if state.is_best() {
            return;
        }
        let met = self.state.meet(state);
        if met != self.state {
            self.state = met;
            self.source.record(cause);
        }
    }
}

impl<'a, P: Program, A: Attribute<Program = P>> Facts<'a, P> for Cx<'a, A> {
    #[inline]
    fn program(&self) -> &'a P {
        self.program
    }
    #[inline]
    fn get<B: Attribute<Program = P>>(&mut self, key: B::Key) -> B::State {
        Cx::get::<B>(self, key)
    }
}

#[inline]
pub(crate) fn typed<S: Lattice>(state: &dyn Any) -> &S {
    state.downcast_ref().expect("a kind's states all have its state type")
}
