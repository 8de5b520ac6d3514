//! How attributes are offered to users and turned into edits. Built-in domains and plugins use the same API.

use crate::{BlockId, Digest, FunctionId, Header, Located, Module, Plan, Position, Site, Solution, Solver};
use optimist_framework::{Attribute, Key, KindId, Lattice, Node, Options, Registry, SolveError, Workers};
use serde_json::Value as Json;
use smallvec::SmallVec;
use std::marker::PhantomData;

/// The names and source lines that a snapshot leaves in LLVM.
pub trait Names {
    /// The snapshot.
    fn module(&self) -> &Module;
    /// An instruction's name as LLVM prints it, such as `%sum` or `%3`. One with no result has none.
    fn value(&self, site: Site) -> Option<String>;
    /// A block's name as LLVM prints it, such as `%entry`.
    fn block(&self, function: FunctionId, block: BlockId) -> String;
    /// An instruction as LLVM prints it.
    fn text(&self, site: Site) -> String;
    /// `file:line:column` of a position, if there is debug info.
    fn source(&self, position: Position) -> Option<String>;

    /// A position as users write it.
    fn position(&self, position: Position) -> String {
        if let Position::Value(site) = position
            && let Some(name) = self.value(site)
        {
            return format!("@{}:{name}", self.module()[site.function].name);
        }
        position.label(self.module())
    }
}

/// An attribute that users see in `list` and `facts`, and that may be written into the module.
///
/// ```
/// use optimist_framework::{Attribute, Cx};
/// use optimist_ir::*;
///
/// struct Leaf;
/// impl Attribute for Leaf {
///     type Program = Module;
///     type Key = FunctionId;
///     type State = bool;
///     const NAME: &'static str = "leaf";
///
///     fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
///         match cx.program().calls(function).next() {
///             Some(call) => cx.give_up("makes a call", call.site),
///             None => cx.program()[function].is_exact(),
///         }
///     }
/// }
/// impl Fact for Leaf {
///     const ABOUT: &'static str = "the function calls nothing";
///
///     fn annotate(_: &Module, function: FunctionId, _: &bool, plan: &mut Plan) {
///         plan.annotate(Target::Function(function), Annotation::String("leaf", "".into()));
///     }
/// }
/// let domain = Domain::new("mine").annotate::<Leaf>();
/// ```
pub trait Fact: Attribute<Program = Module, Key: Located> {
    /// One line that says what it means.
    const ABOUT: &'static str;
    /// Other names that users may ask for it by, such as its spellings in LLVM IR.
    const ALIASES: &'static [&'static str] = &[];

    /// Whether it has a meaning at `key`. Only such keys are seeded and listed.
    fn applies(_module: &Module, _key: Self::Key) -> bool {
        true
    }

    /// A state other than the worst, for `facts`. `null` leaves it out.
    fn show(_names: &dyn Names, _key: Self::Key, state: &Self::State) -> Json {
        let text = format!("{state:?}");
        if text == "true" { Json::Bool(true) } else { Json::String(text) }
    }

    /// Plans the edits for a state other than the worst. Functions that are not editable are left out.
    fn annotate(_module: &Module, _key: Self::Key, _state: &Self::State, _plan: &mut Plan) {}
}

/// Decides edits from solved attributes.
///
/// ```
/// use optimist_ir::*;
///
/// struct CountKernels;
/// impl Rewriter for CountKernels {
///     fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
///         let module = solution.program();
///         let count = module.definitions().filter(|&f| module[f].convention == Convention::Kernel).count();
///         plan.remarks.push(Remark::new(RemarkKind::Analysis, "kernels", Position::Module, count.to_string()));
///     }
/// }
/// let domain = Domain::new("mine").rewrite(CountKernels);
/// ```
pub trait Rewriter: Send + Sync + 'static {
    /// Registers the attributes that it seeds, unless its domain has them as facts.
    fn register(&self, _registry: &mut Registry<Module>) {}
    /// Asks for all that it will read. Anything else may read as the worst state.
    fn seed(&self, _solver: &mut Solver<'_>) {}
    /// Plans the edits of one editable function. Functions are planned in parallel.
    fn plan_function(&self, _solution: &Solution<'_>, _function: FunctionId, _plan: &mut Plan) {}
    /// Plans the edits that need a view of the whole module.
    fn plan_module(&self, _solution: &Solution<'_>, _plan: &mut Plan) {}
}

/// A [`Fact`], with its type erased.
pub trait FactKind: Send + Sync {
    /// Its [name](Attribute::NAME).
    fn name(&self) -> &'static str;
    /// Its [meaning](Fact::ABOUT).
    fn about(&self) -> &'static str;
    /// Its [other names](Fact::ALIASES).
    fn aliases(&self) -> &'static [&'static str];
    /// Registers it.
    fn register(&self, registry: &mut Registry<Module>);
    /// Its id in a registry that has it.
    fn id(&self, registry: &Registry<Module>) -> KindId;
    /// The positions where it applies, within a defined function or outside all functions.
    fn positions(&self, module: &Module, function: Option<FunctionId>) -> Vec<Position>;
    /// Its node at a position, if it applies there.
    fn node(&self, registry: &Registry<Module>, module: &Module, position: Position) -> Option<Node>;
    /// The position of one of its nodes.
    fn position(&self, module: &Module, node: Node) -> Position;
    /// What holds at a position, if anything does.
    fn show(&self, solution: &Solution<'_>, names: &dyn Names, position: Position) -> Option<Json>;
}

struct Erased<F>(PhantomData<fn() -> F>);

impl<F: Fact> Erased<F> {
    fn keys(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = F::Key> {
        F::Key::within(module, function).filter(|&key| F::applies(module, key))
    }

    #[inline]
    fn plan(solution: &Solution<'_>, function: Option<FunctionId>, plan: &mut Plan) {
        for key in Self::keys(solution.program(), function) {
            let state = solution.get::<F>(key);
            if !state.is_worst() {
                F::annotate(solution.program(), key, &state, plan);
            }
        }
    }
}

impl<F: Fact> FactKind for Erased<F> {
    fn name(&self) -> &'static str {
        F::NAME
    }
    fn about(&self) -> &'static str {
        F::ABOUT
    }
    fn aliases(&self) -> &'static [&'static str] {
        F::ALIASES
    }
    fn register(&self, registry: &mut Registry<Module>) {
        registry.add::<F>();
    }
    fn id(&self, registry: &Registry<Module>) -> KindId {
        registry.id::<F>().expect("a domain's facts are registered with it")
    }
    fn positions(&self, module: &Module, function: Option<FunctionId>) -> Vec<Position> {
        Self::keys(module, function).map(Located::position).collect()
    }
    fn node(&self, registry: &Registry<Module>, module: &Module, position: Position) -> Option<Node> {
        F::Key::at(position).filter(|&key| F::applies(module, key)).map(|key| registry.node::<F>(module, key))
    }
    fn position(&self, module: &Module, node: Node) -> Position {
        F::Key::from_index(module, node.key as usize).position()
    }
    fn show(&self, solution: &Solution<'_>, names: &dyn Names, position: Position) -> Option<Json> {
        let key = F::Key::at(position)?;
        let state = Some(solution.get::<F>(key)).filter(|state| !state.is_worst())?;
        Some(F::show(names, key, &state)).filter(|shown| !shown.is_null())
    }
}

/// Seeds a fact, and plans nothing.
struct Seeded<F>(PhantomData<fn() -> F>);

impl<F: Fact> Rewriter for Seeded<F> {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        // The unit after the functions holds the globals and the module.
        solver.seed_units::<F, _>(move |unit| {
            let function = (unit < module.functions().len()).then_some(FunctionId(unit as u32));
            function
                .is_none_or(|function| module[function].is_defined())
                .then(|| Erased::<F>::keys(module, function))
        });
    }
}

impl<F: Fact> Rewriter for Erased<F> {
    fn seed(&self, solver: &mut Solver<'_>) {
        Seeded::<F>(PhantomData).seed(solver);
    }
    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        Self::plan(solution, Some(function), plan);
    }
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        Self::plan(solution, None, plan);
    }
}

bitflags::bitflags! {
    /// Where the pass plugin runs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Points: u32 {
        /// Where a user asks for it: in `-passes`, the CLI or the library. Every stage runs there.
        const BY_NAME = 1;
        /// After the first clean-up of the front end's output, before inlining. ThinLTO's link has it too.
        const EARLY_SIMPLIFICATION = 2;
        /// After inlining, before vectorization.
        const OPTIMIZER_EARLY = 4;
        /// At the end of the optimizer.
        const OPTIMIZER_LAST = 8;
        /// At the start of a full LTO link.
        const LINK_EARLY = 16;
        /// At the end of a full LTO link.
        const LINK_LAST = 32;
    }
}

/// How many functions a thread takes at a time, to scan or to plan.
const BATCH: usize = 8;

fn batches(module: &Module) -> usize {
    module.functions().len().div_ceil(BATCH)
}

/// The editable functions of one batch, on their way into the cache.
fn batch(module: &Module, number: usize) -> SmallVec<[FunctionId; BATCH]> {
    let all = (number * BATCH..module.functions().len()).take(BATCH).map(|index| FunctionId(index as u32));
    let functions: SmallVec<_> = all.filter(|&function| module[function].is_editable()).collect();
    module.warm_bodies(&functions);
    functions
}

/// One round of solving, deciding and editing. The next stage sees a new snapshot.
pub struct Stage {
    /// Its name in statistics.
    pub name: &'static str,
    /// The most times that it runs. It runs again only if it changed code.
    pub rounds: usize,
    /// Where it runs.
    pub points: Points,
    explains: bool,
    is_in_parts: bool,
    digests: Vec<fn(&Module, FunctionId)>,
    rewriters: Vec<Box<dyn Rewriter>>,
}

impl Stage {
    /// A stage that runs once, early in compilation and early in a link.
    pub fn new(name: &'static str) -> Self {
        let points = Points::BY_NAME | Points::EARLY_SIMPLIFICATION | Points::LINK_EARLY;
        Stage {
            name,
            rounds: 1,
            points,
            explains: true,
            is_in_parts: false,
            digests: Vec::new(),
            rewriters: Vec::new(),
        }
    }

    /// Sets [`Stage::rounds`].
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Stage { rounds, ..self }
    }

    /// Sets where it runs in the standard pipelines.
    #[must_use]
    pub fn at(self, points: Points) -> Self {
        Stage { points: points | Points::BY_NAME, ..self }
    }

    /// Says that its rewriters ask for no [causes](optimist_framework::Solution::causes), which saves memory.
    #[must_use]
    pub fn without_causes(self) -> Self {
        Stage { explains: false, ..self }
    }

    /// Has the edits of the first functions made while later ones are being planned. [`Rewriter::plan_module`]
    /// then starts from an empty plan, and a conflict leaves the edits before it in place.
    #[must_use]
    pub fn in_parts(self) -> Self {
        Stage { is_in_parts: true, ..self }
    }

    /// Says that its rules need `D` of nearly every function, so that threads may make it while they are idle.
    #[must_use]
    pub fn scanning<D: Digest>(mut self) -> Self {
        self.digests.push(|module, function| _ = module.digest::<D>(function));
        self
    }

    /// Solves all that the stage will read.
    pub fn solve<'m>(
        &self,
        module: &'m Module,
        registry: &'m Registry<Module>,
        options: Options,
        workers: &Workers,
    ) -> Result<Solution<'m>, SolveError> {
        let scan = |number| {
            for function in batch(module, number) {
                self.digests.iter().for_each(|make| make(module, function));
            }
        };
        workers.meanwhile(if self.digests.is_empty() { 0 } else { batches(module) }, scan, || {
            let mut solver = Solver::new(module, registry, options);
            self.seed(&mut solver);
            solver.solve(workers)
        })
    }

    /// Asks for all that the stage will read.
    pub fn seed(&self, solver: &mut Solver<'_>) {
        if !self.explains {
            solver.forget_causes();
        }
        self.rewriters.iter().for_each(|rewriter| rewriter.seed(solver));
    }

    /// Decides the edits: each function's in the module's order, and then those of the whole module. `take` gets
    /// them on the calling thread, all at once unless the stage runs [in parts](Stage::in_parts).
    pub fn plan(&self, solution: &Solution<'_>, workers: &Workers, mut take: impl FnMut(Plan)) {
        let module = solution.program();
        let part = |number| {
            let (mut plan, functions) = (Plan::default(), batch(module, number));
            solution.warm(&functions.iter().map(|function| function.0).collect::<SmallVec<[_; BATCH]>>());
            for function in functions {
                self.rewriters
                    .iter()
                    .for_each(|rewriter| rewriter.plan_function(solution, function, &mut plan));
            }
            plan
        };
        let mut rest = Plan::default();
        let hand_on = |part| if self.is_in_parts { take(part) } else { rest.append(part) };
        workers.stream(batches(module), part, hand_on);
        self.rewriters.iter().for_each(|rewriter| rewriter.plan_module(solution, &mut rest));
        take(rest);
    }
}

type Registration = Box<dyn Fn(&mut Registry<Module>) + Send + Sync>;

/// A named set of facts and rewrites, which `--domains` selects.
pub struct Domain {
    name: &'static str,
    applies: fn(&Header) -> bool,
    replaces_openmp_opt: Option<fn(&Module) -> bool>,
    unwanted: &'static [&'static str],
    facts: Vec<Box<dyn FactKind>>,
    stages: Vec<Stage>,
    feeds: Vec<Registration>,
}

impl Domain {
    /// An empty domain that applies to every module.
    pub fn new(name: &'static str) -> Self {
        Domain {
            name,
            applies: |_| true,
            replaces_openmp_opt: None,
            unwanted: &[],
            facts: Vec::new(),
            stages: Vec::new(),
            feeds: Vec::new(),
        }
    }

    /// Limits it to some modules. On the others it does nothing.
    #[must_use]
    pub fn only_if(self, applies: fn(&Header) -> bool) -> Self {
        Domain { applies, ..self }
    }

    /// Makes the pass plugin keep LLVM's `openmp-opt` from the modules that pass this test.
    #[must_use]
    pub fn replacing_openmp_opt(self, test: fn(&Module) -> bool) -> Self {
        Domain { replaces_openmp_opt: Some(test), ..self }
    }

    /// The test of [`Domain::replacing_openmp_opt`], if it has one.
    pub fn replaces_openmp_opt(&self) -> Option<fn(&Module) -> bool> {
        self.replaces_openmp_opt
    }

    /// Has the unused internal functions whose names start in one of these ways deleted before the first
    /// snapshot, which then need not read them.
    #[must_use]
    pub fn dropping_unused(self, unwanted: &'static [&'static str]) -> Self {
        Domain { unwanted, ..self }
    }

    /// The names of [`Domain::dropping_unused`].
    pub fn unwanted(&self) -> &'static [&'static str] {
        self.unwanted
    }

    /// Adds a fact that users can list. It is created only when something asks for it.
    #[must_use]
    pub fn fact<F: Fact>(mut self) -> Self {
        self.facts.push(Box::new(Erased::<F>(PhantomData)));
        self
    }

    /// Adds a fact that the current stage solves wherever it applies, for others to read.
    #[must_use]
    pub fn solve<F: Fact>(self) -> Self {
        self.fact::<F>().rewrite(Seeded::<F>(PhantomData))
    }

    /// Adds a fact that the current stage solves wherever it applies, and [writes](Fact::annotate).
    #[must_use]
    pub fn annotate<F: Fact>(self) -> Self {
        self.fact::<F>().rewrite(Erased::<F>(PhantomData))
    }

    /// Adds a rewriter to the current stage.
    #[must_use]
    pub fn rewrite(mut self, rewriter: impl Rewriter) -> Self {
        let mut stage = self.stages.pop().unwrap_or_else(|| Stage::new(self.name));
        stage.rewriters.push(Box::new(rewriter));
        self.stages.push(stage);
        self
    }

    /// Starts a new stage.
    #[must_use]
    pub fn stage(mut self, stage: Stage) -> Self {
        self.stages.push(stage);
        self
    }

    /// Gives answers for an attribute of any domain. See [`Registry::feed`].
    #[must_use]
    pub fn feed<A: Attribute<Program = Module>>(
        mut self,
        answer: fn(&Module, A::Key) -> Option<A::State>,
    ) -> Self {
        self.feeds.push(Box::new(move |registry| registry.feed::<A>(answer)));
        self
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it has anything to do with a module.
    pub fn applies_to(&self, header: &Header) -> bool {
        (self.applies)(header)
    }

    /// Its facts.
    pub fn facts(&self) -> impl Iterator<Item = &dyn FactKind> {
        self.facts.iter().map(|fact| &**fact)
    }

    /// Its stages, in order.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Registers all of its attributes and feeds.
    pub fn register(&self, registry: &mut Registry<Module>) {
        self.facts.iter().for_each(|fact| fact.register(registry));
        self.stages
            .iter()
            .flat_map(|stage| &stage.rewriters)
            .for_each(|rewriter| rewriter.register(registry));
        self.feeds.iter().for_each(|feed| feed(registry));
    }
}
