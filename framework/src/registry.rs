//! The registered kinds of attribute, with their types erased, and their strata.

use crate::context::{Reader, Source, or_best};
use crate::graph::Graph;
use crate::solver::board::{Board, Horizon, Stamp};
use crate::solver::column::Column;
use crate::solver::run::Run;
use crate::solver::tile::Task;
use crate::{Attribute, Cx, Flow, Key, Program};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::marker::PhantomData;

/// A kind of attribute, by its place in a [`Registry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KindId(pub(crate) u32);

impl KindId {
    /// Its number, counted from zero in the order of [`Registry::kinds`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One attribute at one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    /// The attribute.
    pub kind: KindId,
    /// The key's [index](Key::index).
    pub key: u32,
}

type Feed<A> = fn(&<A as Attribute>::Program, <A as Attribute>::Key) -> Option<<A as Attribute>::State>;

pub(crate) struct Kind<P: Program> {
    pub name: &'static str,
    pub flow: Flow,
    /// The type of its keys, unless they are sparse.
    pub dense_keys: Option<TypeId>,
    /// The kind itself comes first.
    pub reads: Vec<(TypeId, KindId)>,
    /// The kinds that are solved together with it, though it may not read them.
    companions: Vec<KindId>,
    pub rule: Box<dyn Rule<P>>,
    /// Each is a [`Feed`] of this kind.
    feeds: Vec<Box<dyn Any + Send + Sync>>,
}

/// The places in [`Registry::shortcuts`]: enough that few of the built-in kinds share one.
const SHORTCUTS: usize = 256;

#[inline(always)]
fn shortcut<A: 'static>() -> usize {
    FxBuildHasher.hash_one(TypeId::of::<A>()) as usize % SHORTCUTS
}

/// The kinds of attribute that a solve may create.
pub struct Registry<P: Program> {
    pub(crate) kinds: Vec<Kind<P>>,
    ids: FxHashMap<TypeId, KindId>,
    /// Some of `ids`, each at a place that the compiler works out from the type.
    shortcuts: Box<[Option<(TypeId, KindId)>; SHORTCUTS]>,
}

impl<P: Program> Default for Registry<P> {
    fn default() -> Self {
        Self { kinds: Vec::new(), ids: FxHashMap::default(), shortcuts: Box::new([None; SHORTCUTS]) }
    }
}

impl<P: Program> Registry<P> {
    /// Registers `A` and all that it reads. Doing so again changes nothing.
    pub fn add<A: Attribute<Program = P>>(&mut self) -> KindId {
        if let Some(id) = self.id::<A>() {
            return id;
        }
        let id = KindId(self.kinds.len() as u32);
        self.ids.insert(TypeId::of::<A>(), id);
        self.shortcuts[shortcut::<A>()] = Some((TypeId::of::<A>(), id));
        self.kinds.push(Kind {
            name: A::NAME,
            flow: A::FLOW,
            dense_keys: (!A::Key::IS_SPARSE).then(TypeId::of::<A::Key>),
            reads: vec![(TypeId::of::<A>(), id)],
            companions: Vec::new(),
            rule: Box::new(Erased::<A>(PhantomData)),
            feeds: Vec::new(),
        });
        A::reads(&mut Reads { registry: self, reader: id });
        id
    }

    /// Adds a source of answers for `A`, asked before [`Attribute::known`]. They are taken on trust.
    pub fn feed<A: Attribute<Program = P>>(&mut self, answer: fn(&P, A::Key) -> Option<A::State>) {
        let id = self.add::<A>();
        self.kinds[id.index()].feeds.push(Box::new(answer));
    }

    /// The id of `A`, if it is registered.
    #[inline]
    pub fn id<A: Attribute<Program = P>>(&self) -> Option<KindId> {
        match self.shortcuts[shortcut::<A>()] {
            Some((known, id)) if known == TypeId::of::<A>() => Some(id),
            _ => self.ids.get(&TypeId::of::<A>()).copied(),
        }
    }

    /// Every registered kind.
    pub fn kinds(&self) -> impl ExactSizeIterator<Item = KindId> + use<P> {
        (0..self.kinds.len() as u32).map(KindId)
    }

    /// A kind's [name](Attribute::NAME).
    pub fn name(&self, kind: KindId) -> &'static str {
        self.kinds[kind.index()].name
    }

    /// The other kinds that `kind` reads.
    pub fn reads(&self, kind: KindId) -> impl Iterator<Item = KindId> {
        self.kinds[kind.index()].reads[1..].iter().map(|read| read.1)
    }

    /// The node of `A` at `key`.
    ///
    /// # Panics
    /// If `A` is not registered.
    #[inline]
    pub fn node<A: Attribute<Program = P>>(&self, program: &P, key: A::Key) -> Node {
        Node { kind: self.kind::<A>(), key: key.index(program) as u32 }
    }

    #[inline]
    pub(crate) fn kind<A: Attribute<Program = P>>(&self) -> KindId {
        self.id::<A>().unwrap_or_else(|| panic!("the attribute `{}` is not registered", A::NAME))
    }

    /// A node's key, as a message names it.
    pub fn label(&self, program: &P, node: Node) -> String {
        self.rule(node).label(program, node.key)
    }

    /// The unit that a node belongs to.
    pub fn unit(&self, program: &P, node: Node) -> usize {
        self.rule(node).unit(program, node.key)
    }

    pub(crate) fn rule(&self, node: Node) -> &dyn Rule<P> {
        &*self.kinds[node.kind.index()].rule
    }

    #[inline]
    pub(crate) fn known<A: Attribute<Program = P>>(
        &self,
        kind: KindId,
        program: &P,
        key: A::Key,
    ) -> Option<A::State> {
        let mut feeds = self.kinds[kind.index()].feeds.iter();
        feeds
            .find_map(|feed| feed.downcast_ref::<Feed<A>>()?(program, key))
            .or_else(|| A::known(program, key))
    }

    /// Each kind's stratum, counted from zero. Kinds that read each other share one. So do unrelated kinds
    /// of equal depth and flow, which saves barriers and visits each unit while it is in the cache.
    pub fn strata(&self) -> Vec<usize> {
        let needs =
            |kind: KindId| self.reads(kind).chain(self.kinds[kind.index()].companions.iter().copied());
        let graph = Graph::from_lists(self.kinds().map(|kind| needs(kind).map(|need| need.0)));
        let mut levels = vec![(0, Flow::Up); graph.len()];
        for members in graph.components().members().iter() {
            let members = members.iter().map(|&kind| kind as usize);
            let below =
                members.clone().flat_map(|kind| graph.successors(kind)).map(|&read| levels[read as usize].0);
            let depth = 1 + below.max().unwrap_or(0);
            let flow = members.clone().map(|kind| self.kinds[kind].flow).max().unwrap_or(Flow::Up);
            members.for_each(|kind| levels[kind] = (depth, flow));
        }
        let mut distinct = levels.clone();
        distinct.sort_unstable();
        distinct.dedup();
        levels.iter().map(|level| distinct.partition_point(|lower| lower < level)).collect()
    }
}

/// Collects the kinds that one attribute reads. See [`Attribute::reads`].
pub struct Reads<'a, P: Program> {
    registry: &'a mut Registry<P>,
    reader: KindId,
}

impl<P: Program> Reads<'_, P> {
    /// Declares a read of `A`, and registers `A`.
    pub fn add<A: Attribute<Program = P>>(&mut self) -> &mut Self {
        let read = (TypeId::of::<A>(), self.registry.add::<A>());
        let reads = &mut self.registry.kinds[self.reader.index()].reads;
        if !reads.contains(&read) {
            reads.push(read);
        }
        self
    }

    /// Declares a read of `A` in which the rule is monotone, and puts both in one stratum. That saves a sweep
    /// over the program. `A` must then be monotone in whatever lies between them, too.
    pub fn alongside<A: Attribute<Program = P>>(&mut self) -> &mut Self {
        let kind = self.registry.add::<A>();
        self.registry.kinds[kind.index()].companions.push(self.reader);
        self.add::<A>()
    }

    /// Puts this kind in the stratum of `A`, which it need not read. That saves a sweep if both have one
    /// [flow](Attribute::FLOW). Neither may depend on a final state of the other.
    pub fn beside<A: Attribute<Program = P>>(&mut self) -> &mut Self {
        let kind = self.registry.add::<A>();
        self.registry.kinds[kind.index()].companions.push(self.reader);
        self.registry.kinds[self.reader.index()].companions.push(kind);
        self
    }
}

/// What the solvers need of an attribute without knowing its type.
pub(crate) trait Rule<P: Program>: Send + Sync {
    fn unit(&self, program: &P, key: u32) -> usize;
    /// Loads the states of some units into the cache.
    fn warm(&self, program: &P, board: &Board, units: &[u32], with_cells: bool);
    fn label(&self, program: &P, key: u32) -> String;
    /// A column that holds just the known answer, if there is one.
    fn known(&self, program: &P, registry: &Registry<P>, node: Node) -> Option<Box<dyn Column>>;
    fn column(&self) -> Box<dyn Column>;
    /// A column that holds just the final state, if there is one.
    fn last(&self, board: &Board, key: u32) -> Option<Box<dyn Column>>;
    /// Makes a node final, at its best for `None`.
    fn settle(&self, program: &P, board: &Board, key: u32, stamp: Stamp, state: Option<&dyn Any>);
    fn demand(&self, run: &mut Run<'_, P>, node: Node);
    fn execute(&self, run: &mut Run<'_, P>, task: Task);
    /// Runs the rule from `start` or the best state, and returns a column that holds just the result.
    fn evaluate(
        &self,
        program: &P,
        registry: &Registry<P>,
        node: Node,
        start: Option<&dyn Any>,
        source: &mut dyn Source<P>,
    ) -> Box<dyn Column>;
}

struct Erased<A>(PhantomData<fn() -> A>);

impl<P: Program, A: Attribute<Program = P>> Rule<P> for Erased<A> {
    fn unit(&self, program: &P, key: u32) -> usize {
        A::Key::from_index(program, key as usize).unit(program)
    }
    fn warm(&self, program: &P, board: &Board, units: &[u32], with_cells: bool) {
        board.warm::<A::State>(units.iter().map(|&unit| A::Key::indices(program, unit as usize)), with_cells);
    }
    fn label(&self, program: &P, key: u32) -> String {
        A::Key::from_index(program, key as usize).label(program)
    }
    fn known(&self, program: &P, registry: &Registry<P>, node: Node) -> Option<Box<dyn Column>> {
        let state =
            registry.known::<A>(node.kind, program, A::Key::from_index(program, node.key as usize))?;
        Some(Box::new(vec![state]))
    }
    fn column(&self) -> Box<dyn Column> {
        Box::new(Vec::<A::State>::new())
    }
    fn last(&self, board: &Board, key: u32) -> Option<Box<dyn Column>> {
        let word = Some(board.word(key)).filter(|word| word.is_final(Horizon::ALL))?;
        Some(Box::new(vec![board.state(key, word, |it| it, A::State::clone)]))
    }
    fn settle(&self, program: &P, board: &Board, key: u32, stamp: Stamp, state: Option<&dyn Any>) {
        board.settle(board.cell::<P, A::Key>(program, key), key, stamp, or_best::<A::State>(state));
    }
    fn demand(&self, run: &mut Run<'_, P>, node: Node) {
        run.demand::<A>(node, A::Key::from_index(run.program(), node.key as usize));
    }
    fn execute(&self, run: &mut Run<'_, P>, task: Task) {
        run.execute::<A>(task);
    }
    fn evaluate(
        &self,
        program: &P,
        registry: &Registry<P>,
        node: Node,
        start: Option<&dyn Any>,
        source: &mut dyn Source<P>,
    ) -> Box<dyn Column> {
        let reader = Reader::new(program, registry, node.kind, source);
        let key = A::Key::from_index(program, node.key as usize);
        Box::new(vec![Cx::<A>::evaluate(reader, key, or_best(start)).0])
    }
}
