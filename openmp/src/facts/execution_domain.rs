//! Which threads run each block.
//!
//! Only a team's main thread runs a block that lies behind a test for it: `__kmpc_target_init` returning -1 in
//! a generic kernel, or thread 0 of the block. The same goes for a function that only such blocks call.

use super::{Behaviour, Effects, ReachedBy, Roles, effects_at, says_aligned};
use crate::device::{Device, Mode};
use crate::entries::Entries;
use crate::runtime::Routine;
use fixedbitset::FixedBitSet;
use optimist_framework::graph::Graph;
use optimist_framework::lattice::Flat;
use optimist_framework::{Attribute, Cx, Facts, Flow};
use optimist_ir::*;
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// The blocks of a function that lie behind a test for the main thread.
struct Tested(FixedBitSet);

/// The successor of a block's branch that only the main thread takes.
fn main_successor(module: &Module, function: FunctionId, block: BlockId) -> Option<BlockId> {
    const THREAD_IDS: [&str; 3] = [
        "llvm.nvvm.read.ptx.sreg.tid.x",
        "llvm.amdgcn.workitem.id.x",
        "__kmpc_get_hardware_thread_id_in_block",
    ];
    let body = &module[function].body;
    let last = Some(body.terminator(block)).filter(|&last| body[last].op == Op::Branch)?;
    let test = body.operands(last).first()?.inst()?;
    let (Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne)), &[a, b]) =
        (body[test].op, body.operands(test))
    else {
        return None;
    };
    let call = module.call(function.at(a.inst().or(b.inst())?))?;
    let is_main = match a.signed().or(b.signed())? {
        0 => THREAD_IDS.contains(&call.function?.name.as_str()),
        -1 => Device::of(module)
            .kernel(function)
            .is_some_and(|it| it.init == call.site && it.mode == Mode::Generic),
        _ => false,
    };
    let next = body.successors(block).nth(usize::from(predicate == Predicate::Ne))?;
    (is_main && body.successors(block).any(|other| other != next)).then_some(next)
}

impl Digest for Tested {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let body = &module[function].body;
        let (mut tested, mut pending) =
            (FixedBitSet::with_capacity(body.blocks().len()), vec![BlockId::ENTRY]);
        tested.insert_range(1..);
        while let Some(block) = pending.pop() {
            let main = main_successor(module, function, block);
            for next in body.successors(block).filter(|&next| Some(next) != main) {
                if tested.contains(next.index()) {
                    tested.remove(next.index());
                    pending.push(next);
                }
            }
        }
        Tested(tested)
    }
}

/// Only a team's main thread enters the function.
pub struct MainThreadOnly;

/// Whether only a team's main thread runs a block. The caller must read [`MainThreadOnly`] and [`ReachedBy`].
pub fn is_main_thread_only<'m>(
    facts: &mut impl Facts<'m, Module>,
    function: FunctionId,
    block: BlockId,
) -> bool {
    // A CUDA-style kernel may have more dimensions, and so many threads with an x of 0.
    facts.program().digest::<Tested>(function).0.contains(block.index())
        && !facts.get::<ReachedBy>(function).1.contains(Roles::UNKNOWN)
        || facts.get::<MainThreadOnly>(function)
}

impl Attribute for MainThreadOnly {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "main-thread-only";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<ReachedBy>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<bool> {
        let device = Device::of(module);
        (!device.is_user(module, function) || device.kernel(function).is_some()).then_some(false)
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        if Entries::of(module).is_open(function) {
            return cx.give_up("may have callers that cannot be seen", None);
        }
        for edge in Entries::of(module).to(function) {
            let (kernels, roles) = cx.get::<ReachedBy>(edge.site.function);
            cx.acquit();
            if roles.is_empty() && kernels.members().is_some() {
                continue;
            }
            if edge.argument.is_some() {
                return cx.give_up("is run as a region", edge.site);
            }
            let is_alone = is_main_thread_only(cx, edge.site.function, module[edge.site].block);
            cx.lower(&is_alone, "is called by more threads than the main one", edge.site);
        }
        true
    }
}

impl Fact for MainThreadOnly {
    const ABOUT: &'static str = "only a team's main thread enters the function";

    fn applies(module: &Module, function: FunctionId) -> bool {
        Device::of(module).is_user(module, function)
    }
}

/// Whether a call is a barrier that all threads of the block reach together.
pub fn is_aligned_barrier(module: &Module, call: &Call<'_>) -> bool {
    const INTRINSICS: [&str; 2] = ["llvm.nvvm.barrier.cta.sync.aligned.all", "llvm.amdgcn.s.barrier"];
    Device::of(module).routine(call) == Some(Routine::AlignedBarrier)
        || call.function.is_some_and(|callee| INTRINSICS.contains(&callee.name.as_str()))
        || says_aligned(call)
}

/// The state of [`ExecutionDomain`]. Each set holds numbers of blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// Those that only a team's main thread runs.
    pub main_thread_only: FixedBitSet,
    /// Those for which the nearest synchronization on every path, both before and after, is an aligned
    /// barrier. An SPMD kernel's start and end count as such.
    pub between_aligned_barriers: FixedBitSet,
}

/// Which blocks only the main thread runs, and which lie between aligned barriers; LLVM's `AAExecutionDomain`.
pub struct ExecutionDomain;

/// For each synchronization in a block, whether it is an aligned barrier.
fn synchronizations(cx: &mut Cx<'_, ExecutionDomain>, function: FunctionId, block: BlockId) -> Vec<bool> {
    let module = cx.program();
    let waits = Effects::BARRIER | Effects::REDUCES | Effects::HARDWARE_SYNC | Effects::NEEDS_TEAM;
    let is_spmd = cx.get::<ReachedBy>(function).1 == Roles::SPMD_SEQUENTIAL;
    let is_in_spmd_kernel = Roles::SPMD.contains(cx.get::<ReachedBy>(function).1);
    let mut classify = |call: Call<'_>| match Device::of(module).routine(&call) {
        _ if is_aligned_barrier(module, &call) => Some(true),
        Some(Routine::Init) => Some(is_spmd),
        Some(Routine::Barrier) => Some(is_in_spmd_kernel),
        _ => effects_at(cx, call.site).intersects(waits).then_some(false),
    };
    module[function].body.block(block).filter_map(|inst| classify(module.call(function.at(inst))?)).collect()
}

/// Removes from `aligned` each block that one of `sources` reaches through blocks with no synchronization.
fn spoil(graph: &Graph, kinds: &[Vec<bool>], sources: Vec<usize>, aligned: &mut FixedBitSet) {
    let (mut pending, mut seen) = (sources, FixedBitSet::with_capacity(kinds.len()));
    while let Some(block) = pending.pop() {
        if !seen.put(block) {
            aligned.remove(block);
            if kinds[block].is_empty() {
                pending.extend(graph.successors(block).iter().map(|&next| next as usize));
            }
        }
    }
}

impl Attribute for ExecutionDomain {
    type Program = Module;
    type Key = FunctionId;
    type State = Flat<Arc<Blocks>>;
    const NAME: &'static str = "execution-domain";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<MainThreadOnly>().add::<ReachedBy>();
        Behaviour::read_by(reads);
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let module = cx.program();
        let body = &module[function].body;
        let kinds: Vec<_> = body.blocks().map(|block| synchronizations(cx, function, block)).collect();
        let is_whole = Device::of(module).kernel(function).is_some_and(|kernel| kernel.mode == Mode::Spmd);
        let exits: Vec<_> = body.returns().map(|inst| body[inst].block.index()).collect();
        let mut aligned: FixedBitSet =
            (0..kinds.len()).filter(|&block| !kinds[block].contains(&false)).collect();
        aligned.grow(kinds.len());
        let lasts: Vec<_> = kinds.iter().map(|kinds| kinds.last()).collect();
        let firsts: Vec<_> = kinds.iter().map(|kinds| kinds.first()).collect();
        for (graph, ends, nearest) in
            [(body.graph(), vec![0], lasts), (body.cfg().predecessors(), exits, firsts)]
        {
            let unaligned = (0..kinds.len()).filter(|&block| nearest[block] == Some(&false));
            let next = unaligned.flat_map(|block| graph.successors(block)).map(|&block| block as usize);
            spoil(graph, &kinds, next.chain(ends.into_iter().filter(|_| !is_whole)).collect(), &mut aligned);
        }
        let alone = body.blocks().filter(|&block| is_main_thread_only(cx, function, block));
        let main_thread_only = alone.map(BlockId::index).collect();
        Flat::Only(Arc::new(Blocks { main_thread_only, between_aligned_barriers: aligned }))
    }
}

impl Fact for ExecutionDomain {
    const ABOUT: &'static str =
        "the blocks that only the main thread runs, and those between aligned barriers";

    fn applies(module: &Module, function: FunctionId) -> bool {
        Device::of(module).is_user(module, function)
    }

    fn show(names: &dyn Names, function: FunctionId, state: &Self::State) -> Json {
        let Flat::Only(blocks) = state else { return Json::Null };
        let list = |set: &FixedBitSet| -> Json {
            set.ones().map(|at| names.block(function, BlockId(at as u32))).collect()
        };
        json!({
            "main_thread_only": list(&blocks.main_thread_only),
            "between_aligned_barriers": list(&blocks.between_aligned_barriers),
        })
    }
}
