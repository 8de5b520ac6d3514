//! GPU thread uniformity across calls: which values are the same in all threads of a block that compute them
//! together, and so which branches can split a warp.
//!
//!     cargo run --example uniformity -- opt kernels.bc --domains uniformity --remarks -o /dev/null
//!
//! A value varies if it is computed from one that does, or if a branch that varies chooses it.
//! Only memory that cannot change gives uniform loads.
//! So when threads leave a loop at different times, all that is uniform in it is the same in every round.

use optimist::core::pointer::ArgumentAccess;
use optimist::framework::graph::Graph;
use optimist::framework::{Attribute, Cx};
use optimist::ir::*;
use std::collections::HashSet;

optimist::plugin!("uniformity", domain());

fn domain() -> Domain {
    Domain::new("uniformity")
        .only_if(|header| header.arch() != Arch::Other)
        .fact::<Uniform>()
        .rewrite(ReportBranches)
}

/// Intrinsics that give all threads of a block one answer. The others of these targets may not.
const SAME_FOR_ALL: &[&str] = &[
    "llvm.nvvm.read.ptx.sreg.ntid.",
    "llvm.nvvm.read.ptx.sreg.ctaid.",
    "llvm.nvvm.read.ptx.sreg.nctaid.",
    "llvm.nvvm.read.ptx.sreg.warpsize",
    "llvm.amdgcn.workgroup.id.",
];

/// Whether all threads that compute a value together get the same. At a branch: whether they go the same way.
struct Uniform;

impl Attribute for Uniform {
    type Program = Module;
    type Key = Position;
    type State = bool;
    const NAME: &'static str = "uniform";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<ArgumentAccess>();
    }

    fn known(module: &Module, position: Position) -> Option<bool> {
        match position {
            Position::Global(global) => Some(!module[global].is_thread_local),
            _ => (!module[position.function()?].is_editable()).then_some(false),
        }
    }

    fn update(position: Position, cx: &mut Cx<'_, Self>) -> bool {
        match position {
            Position::Value(site) => instruction(site, cx),
            Position::Port(Port::Argument(argument)) => parameter(argument, cx),
            Position::Port(Port::Return(function)) => result(function, cx),
            Position::Global(_) | Position::Function(_) | Position::Module => true,
        }
    }
}

/// Varies if any of some values that the instruction at `site` uses does.
fn follow(values: &[Value], reason: &'static str, site: Site, cx: &mut Cx<'_, Uniform>) -> bool {
    for source in values.iter().filter_map(|&value| Position::of(site.function, value)) {
        cx.inherit(source, reason, site);
    }
    true
}

fn instruction(site: Site, cx: &mut Cx<'_, Uniform>) -> bool {
    let (module, function) = (cx.program(), site.function);
    let operands = module[function].body.operands(site.inst);
    match module[site].op {
        Op::Alloca { .. } => return cx.give_up("is each thread's own", site),
        Op::Atomic(_) | Op::LandingPad { .. } | Op::Unknown => {
            return cx.give_up("may differ by thread", site);
        }
        Op::Load(_) if !is_constant_memory(module, function, operands[0]) => {
            return cx.give_up("reads memory that may change", site);
        }
        Op::Phi => follow_branches(function, module[site].block, site, cx),
        _ => {}
    }
    let Some(call) = module.call(site) else { return follow(operands, "is computed from", site, cx) };
    let Some((id, callee)) = call.callee().zip(call.function) else {
        return cx.give_up("comes from unknown code", site);
    };
    let is_generic = !["llvm.nvvm.", "llvm.amdgcn."].iter().any(|target| callee.name.starts_with(target));
    if callee.is_defined() && callee.linkage != Linkage::Replaceable {
        cx.inherit(Port::Return(id).position(), "is returned by", site);
        true
    } else if callee.intrinsic.is_some() && is_generic && call.memory() == Memory::NONE {
        follow(call.arguments(), "is computed from", site, cx)
    } else {
        SAME_FOR_ALL.iter().any(|name| callee.name.starts_with(name))
            || cx.give_up("may differ by thread", site)
    }
}

/// Whether an address lies in a constant, or in a kernel's parameter.
fn is_constant_memory(module: &Module, function: FunctionId, address: Value) -> bool {
    let body = &module[function].body;
    let base = |&value: &Value| {
        let step =
            value.inst().filter(|&inst| matches!(body[inst].op, Op::Gep | Op::Cast(CastOp::AddressSpace)));
        step.map(|inst| body.operands(inst)[0])
    };
    // In dead code, an address can be computed from itself.
    match std::iter::successors(Some(address), base).take(100).last() {
        Some(Value::Global { id, .. }) => module[id].is_constant,
        Some(Value::Argument(index)) => {
            module[function].signature.parameter(index as usize).has(Flags::BYVAL)
        }
        _ => false,
    }
}

fn parameter(argument: Argument, cx: &mut Cx<'_, Uniform>) -> bool {
    let module = cx.program();
    let is_kernel = module[argument.function].convention == Convention::Kernel;
    if module.port_attributes(argument.into()).has(Flags::BYVAL) {
        let is_shared = is_kernel && !cx.get::<ArgumentAccess>(argument).contains(ModRef::WRITE);
        return is_shared || cx.give_up("points to each thread's own copy", None);
    }
    if !is_kernel && module.call_graph().has_unknown_callers(argument.function) {
        return cx.give_up("has unknown callers", None);
    }
    module.call_graph().callers(argument.function).iter().all(|caller| {
        match caller.argument(module, argument.index as usize) {
            Some(value) => follow(&[value], "is passed", caller.site, cx),
            None => cx.give_up("is filled in by a runtime", caller.site),
        }
    })
}

fn result(function: FunctionId, cx: &mut Cx<'_, Uniform>) -> bool {
    let body = &cx.program()[function].body;
    let is_chosen = body.returns().count() > 1;
    for ret in body.returns() {
        follow(body.operands(ret), "is computed from", function.at(ret), cx);
    }
    for branch in body.blocks().filter(|&block| is_chosen && body.successors(block).len() > 1) {
        let branch = function.at(body.terminator(branch));
        cx.inherit(branch.position(), "is chosen by", branch);
    }
    true
}

/// Varies if a branch that decides by which edge threads enter `join` does. Those lie between it and its
/// dominator, apart from the ones whose sides meet again on the way.
fn follow_branches(function: FunctionId, join: BlockId, phi: Site, cx: &mut Cx<'_, Uniform>) {
    let body = &cx.program()[function].body;
    let (before, after) = (body.dominators(), &cx.program().digest::<PostDominators>(function).0);
    let (mut pending, mut seen) = (Vec::from_iter(body.predecessors(join)), HashSet::new());
    while let Some(mut block) = pending.pop() {
        if !seen.insert(block) {
            continue;
        }
        if body.successors(block).len() > 1 {
            cx.inherit(function.at(body.terminator(block)).position(), "is chosen by a branch", phi);
        }
        let goes_on = |block| block != join && Some(block) != before.parent(join);
        while goes_on(block)
            && let Some(top) = before.parent(block).filter(|&top| after.dominates(block, top))
        {
            block = top;
        }
        if goes_on(block) {
            pending.extend(body.predecessors(block));
        }
    }
}

/// A function's post-dominators, from one added exit that follows all of its own.
struct PostDominators(Dominators);

impl Digest for PostDominators {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let graph = module[function].body.graph();
        let exit = [graph.len() as u32];
        let lists = graph.iter().map(|next| if next.is_empty() { &exit[..] } else { next });
        let forward = Graph::from_lists(lists.chain([&[][..]]).map(|next| next.iter().copied()));
        PostDominators(Dominators::new(&forward.reversed(), &forward, BlockId(exit[0])))
    }
}

fn is_branch(module: &Module, site: Site) -> bool {
    let (body, block) = (&module[site.function].body, module[site].block);
    body.terminator(block) == site.inst && body.successors(block).len() > 1
}

impl Fact for Uniform {
    const ABOUT: &'static str = "threads of a block that compute the value together get the same";

    fn applies(module: &Module, position: Position) -> bool {
        position.ty(module) != Type::Void
            || matches!(position, Position::Value(site) if is_branch(module, site))
    }
}

/// Remarks on each branch that can split a warp, with the way to the cause.
struct ReportBranches;

fn branches(module: &Module, function: FunctionId) -> impl Iterator<Item = Position> {
    Site::within(module, Some(function)).filter(|&site| is_branch(module, site)).map(Site::position)
}

impl Rewriter for ReportBranches {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<Uniform>(module.definitions().flat_map(|function| branches(module, function)));
    }

    fn plan_function(&self, solution: &Solution<'_>, function: FunctionId, plan: &mut Plan) {
        let module = solution.program();
        for branch in branches(module, function).filter(|&branch| !solution.get::<Uniform>(branch)) {
            let mut remark = Remark::new(RemarkKind::Analysis, "divergence", branch, "threads may part here");
            let root = solution.chain(solution.registry().node::<Uniform>(module, branch)).last();
            remark.notes.extend(root.and_then(|(_, cause)| Some((cause.place?, cause.reason.into()))));
            plan.remarks.push(remark);
        }
    }
}

#[cfg(test)]
mod tests {
    use optimist::testing::Case;

    fn case(ir: &str) -> Case {
        Case::new(super::domain(), &format!("target triple = \"nvptx64-nvidia-cuda\"\n{ir}"))
    }

    /// The named values that are uniform.
    fn uniform(ir: &str) -> String {
        let facts = case(ir).facts();
        facts.iter().filter_map(|fact| Some(fact.position.split_once('%')?.1)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_thread_id_varies_through_calls_and_the_block_id_does_not() {
        let ir = "
            define internal i32 @twice(i32 %x) { %doubled = add i32 %x, %x  ret i32 %doubled }
            define internal void @guard(i32 %x) { %c = icmp eq i32 %x, 0  br i1 %c, label %a, label %b
              a: ret void  b: ret void }
            define ptx_kernel void @k(ptr %p, ptr byval(i32) %fixed) {
              %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
              %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
              %start = call i32 @twice(i32 %block)
              %cell = load i32, ptr %p  %field = load i32, ptr %fixed
              call void @guard(i32 %start)  call void @guard(i32 %thread)
              ret void
            }";
        assert_eq!(uniform(ir), "doubled block start field");
        assert_eq!(
            case(ir).remarks(),
            ["@guard:#1: threads may part here [divergence]\n  @k:%thread: may differ by thread"]
        );
    }

    #[test]
    fn a_varying_branch_spoils_what_it_chooses_and_a_loop_that_it_ends() {
        let kernel = |limit: &str| {
            format!(
                "define ptx_kernel void @k(i32 %n) {{
                 entry: %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  br label %head
                 head: %i = phi i32 [0, %entry], [%next, %join]
                       %mine = icmp eq i32 %i, %thread  br i1 %mine, label %side, label %join
                 side: br label %join
                 join: %took = phi i32 [0, %head], [1, %side]  %next = add i32 %i, 1
                       %more = icmp ult i32 %next, {limit}  br i1 %more, label %head, label %end
                 end: %last = add i32 %i, 0  ret void
                 }}"
            )
        };
        assert_eq!(uniform(&kernel("%n")), "i next more last");
        assert_eq!(uniform(&kernel("%thread")), "");
    }
}
