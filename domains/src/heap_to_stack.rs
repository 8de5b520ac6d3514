//! Moves small allocations that do not escape to the stack; LLVM's `AAHeapToStack`.
//!
//! An allocation may be taken to succeed. A stack slot then differs from it in three ways:
//! - It ends with the call. So no pointer to it may outlive that, nor may its address, which a later call
//!   would get again.
//! - It cannot be freed. So each `free` that may be given it must be given nothing else, and is deleted, and no
//!   other call may free it. A path with no `free` only loses a leak.
//! - It is the same each time round a loop. So there, each pointer to it must come from the allocation alone.
//!   A phi that the allocation does not dominate has another source, and any other value is computed anew
//!   after each allocation. Hence no pointer to an earlier round's memory is ever used.
//!
//! A GPU thread's stack is closed to other threads and to atomics, so there the pointer stays in the function.
//! Where recursion shows, nothing moves, as each level would add to the stack.

use crate::function::{HasHiddenLoops, NoFree, NoRecurse, may_free};
use crate::pointer::{
    Capturing, Next, NotFreed, Pointers, Root, Steps, Use, captures_at, for_each_use, receiver,
};
use crate::values::{Live, Liveness};
use optimist_framework::{Attribute, Cx, Facts};
use optimist_ir::*;

/// The most bytes of one allocation.
const LARGEST: u64 = 128;
/// The most bytes that one function's frame gains.
const FRAME: u64 = 256;
/// The logarithm of the alignment that `malloc` gives, or more.
const MALLOC_ALIGN: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routine {
    Malloc,
    Calloc,
    AlignedAlloc,
    Free,
}

impl Routine {
    /// [`Function::is_library`] comes from LLVM's tables, and honours `nobuiltin` and freestanding code.
    fn of(function: &Function) -> Option<Routine> {
        match function.is_library.then_some(&*function.name)? {
            "malloc" => Some(Routine::Malloc),
            "calloc" => Some(Routine::Calloc),
            "aligned_alloc" => Some(Routine::AlignedAlloc),
            "free" => Some(Routine::Free),
            _ => None,
        }
    }

    /// An invoke cannot simply be deleted.
    fn called(module: &Module, call: &Call<'_>) -> Option<Routine> {
        let inst = module[call.site];
        Routine::of(call.function?)
            .filter(|_| inst.op == Op::Call && !inst.flags.contains(InstFlags::MUST_TAIL))
    }
}

/// The calls of allocators, in order.
struct Allocations(Vec<Site>);

impl Summary for Allocations {
    fn scan(module: &Module) -> Self {
        let allocates =
            |&function: &FunctionId| Routine::of(&module[function]).is_some_and(|r| r != Routine::Free);
        let callers =
            module.functions().filter(allocates).flat_map(|function| module.call_graph().callers(function));
        let mut sites: Vec<_> =
            callers.filter(|caller| caller.callback.is_none()).map(|caller| caller.site).collect();
        sites.sort();
        Allocations(sites)
    }
}

/// The size and alignment of the slot for an allocation, if they are constant and small.
fn slot(module: &Module, live: &Live, call: &Call<'_>) -> Option<(u64, Align)> {
    let number = |index: usize| live.values(module, call.arguments()[index]).only()?.unsigned();
    let (size, align) = match Routine::called(module, call)? {
        Routine::Malloc => (number(0)?, 1),
        Routine::Calloc => (number(0)?.checked_mul(number(1)?)?, 1),
        Routine::AlignedAlloc => (number(1)?, number(0).filter(|align| align.is_power_of_two())?),
        Routine::Free => return None,
    };
    let stated = call.result().map(|attributes| attributes.align);
    let align = Align::of(align).max(Align::from_log2(MALLOC_ALIGN)).max(stated[0]).max(stated[1]);
    ((1..=LARGEST).contains(&size) && align.bytes() <= LARGEST).then_some((size, align))
}

/// What stands against a move, and where.
type Obstacle = (&'static str, Site);

/// Follows the pointers to one allocation.
struct Walk<'a, F> {
    facts: &'a mut F,
    allocation: Site,
    /// What the move does to the calls that were met.
    steps: Vec<Step>,
}

impl<'m, F: Facts<'m, Module>> Walk<'_, F> {
    fn run(facts: &mut F, allocation: Site) -> Result<Vec<Step>, Obstacle> {
        let (module, live) = (facts.program(), facts.get::<Liveness>(allocation.function));
        let (mut walk, mut obstacle) = (Walk { facts, allocation, steps: Vec::new() }, None);
        for_each_use(
            module,
            allocation.function,
            &live,
            Value::Inst(allocation.inst),
            |site, pointer, used| {
                walk.visit(pointer, used).unwrap_or_else(|reason| {
                    obstacle = Some((reason, site));
                    Next::Stop
                })
            },
        );
        obstacle.map_or(Ok(walk.steps), Err)
    }

    /// Whether a pointer is this allocation's, unless it is null.
    fn is_only_source(&self, pointer: Value, may_be_null: bool) -> bool {
        let module = self.facts.program();
        let pointers = module.digest::<Pointers>(self.allocation.function);
        let is_allowed =
            |&root: &Root| root == Root::Inst(self.allocation.inst) || may_be_null && root == Root::Null(0);
        pointers.roots(&pointers.trace(module, pointer)).iter().all(is_allowed)
    }

    fn visit(&mut self, pointer: Value, used: Use<'m>) -> Result<Next, &'static str> {
        let (module, function) = (self.facts.program(), self.allocation.function);
        let is_repeated = module[function].body.cfg().on_cycle(module[self.allocation].block);
        if is_repeated && !self.is_only_source(pointer, false) {
            return Err("may be used in a later round of the loop");
        }
        if module.type_of(function, pointer) != module[self.allocation].ty
            || !module.digest::<Pointers>(function).trace(module, pointer).steps.contains(Steps::SAME_SPACE)
        {
            return Err("is cast to another address space");
        }
        match used {
            Use::Access(access, _) if access.volatile => Err("is accessed as volatile"),
            Use::Access(access, _) if is_gpu(module) && !access.is_simple() => Err("is accessed atomically"),
            Use::Access(..) | Use::Compared(..) => Ok(Next::Continue),
            Use::Argument(call, _) if Routine::called(module, &call) == Some(Routine::Free) => {
                self.steps.push(Step::Erase(call.site));
                let is_ours = self.is_only_source(pointer, true);
                if is_ours {
                    Ok(Next::Continue)
                } else {
                    Err("is freed by a call that may free something else")
                }
            }
            Use::Argument(call, index) => self.pass(&call, index),
            Use::Returned => Err("is returned"),
            Use::Stored(_) => Err("is stored"),
            Use::Called | Use::Address | Use::Escapes => Err("escapes"),
        }
    }

    fn pass(&mut self, call: &Call<'m>, index: usize) -> Result<Next, &'static str> {
        let module = self.facts.program();
        let (captures, flags) = (captures_at(self.facts, call, index), module[call.site].flags);
        if !(captures - Captures::RETURNED - Captures::ADDRESS_IS_NULL).is_empty() {
            return Err("is passed to a call that may capture it");
        }
        let is_kept = call.parameter_has(index, Flags::NOFREE)
            || !call.parameter_access(index).contains(ModRef::WRITE)
            || !may_free(self.facts, call)
            || receiver(call, index).is_some_and(|parameter| self.facts.get::<NotFreed>(parameter));
        if !is_kept {
            return Err("is passed to a call that may free it");
        }
        if is_gpu(module) && !matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill)) {
            return Err("is passed to a call on a GPU");
        }
        if flags.contains(InstFlags::MUST_TAIL) {
            return Err("is passed to a musttail call");
        }
        self.steps.extend(flags.contains(InstFlags::TAIL).then_some(Step::DropTail(call.site)));
        Ok(if captures.intersects(Captures::RETURNED) { Next::Follow } else { Next::Continue })
    }
}

fn is_gpu(module: &Module) -> bool {
    module.header().arch() != Arch::Other
}

/// Neither the function nor any that it reaches calls through a pointer, or passes a function on.
pub struct DirectCalls;

impl Attribute for DirectCalls {
    type Program = Module;
    type Key = FunctionId;
    type State = bool;
    const NAME: &'static str = "no-function-pointers";

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> bool {
        for call in cx.program().calls(function).filter(|call| call.assembly().is_none()) {
            let passes_code = call.arguments().iter().any(|argument| matches!(argument, Value::Function(_)));
            match call.callee().filter(|_| !passes_code) {
                Some(callee) => cx.inherit(callee, "calls", call.site),
                None => return cx.give_up("may call through a pointer", call.site),
            }
        }
        true
    }
}

impl Fact for DirectCalls {
    const ABOUT: &'static str =
        "nothing that the function reaches calls through a pointer or passes a function";
}

/// A call of `malloc`, `calloc` or `aligned_alloc` that a stack slot can stand in for.
pub struct FitsStack;

impl Attribute for FitsStack {
    type Program = Module;
    type Key = Site;
    type State = bool;
    const NAME: &'static str = "fits-stack";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().add::<Capturing>().add::<NotFreed>().add::<NoFree>();
        reads.add::<NoRecurse>().add::<DirectCalls>();
    }

    fn update(site: Site, cx: &mut Cx<'_, Self>) -> bool {
        let (module, function) = (cx.program(), site.function);
        let live = cx.peek::<Liveness>(function);
        // A sanitizer would no longer see a use after `free`.
        let sanitizers = Flags::SANITIZE_ADDRESS
            | Flags::SANITIZE_HWADDRESS
            | Flags::SANITIZE_MEMORY
            | Flags::SANITIZE_THREAD;
        if !module[function].is_editable() || module[function].has(sanitizers) {
            return cx.give_up("is in a function that must keep its allocations", site);
        }
        if !live.contains(site.inst)
            || module.call(site).and_then(|call| slot(module, &live, &call)).is_none()
        {
            return cx.give_up("does not allocate a small, constant size", site);
        }
        if module.digest::<HasHiddenLoops>(function).0 {
            return cx.give_up("is in a function that calls one that returns twice", site);
        }
        if let Err((reason, place)) = Walk::run(cx, site) {
            return cx.give_up(reason, place);
        }
        let is_on_cycle = module.call_graph().components().on_cycle(function.index());
        cx.get::<NoRecurse>(function)
            || !is_on_cycle && cx.get::<DirectCalls>(function)
            || cx.give_up("is in a function that may recurse", site)
    }
}

impl Fact for FitsStack {
    const ABOUT: &'static str = "a stack slot can stand in for the allocation";

    fn applies(module: &Module, site: Site) -> bool {
        module.summary::<Allocations>().0.binary_search(&site).is_ok()
    }
}

/// Makes the moves that [`FitsStack`] allows, while the frame has room.
pub(crate) struct HeapToStack;

impl Rewriter for HeapToStack {
    fn seed(&self, solver: &mut Solver<'_>) {
        solver.seed::<FitsStack>(solver.program().summary::<Allocations>().0.iter().copied());
    }

    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        for sites in module.summary::<Allocations>().0.chunk_by(|a, b| a.function == b.function) {
            let mut room = FRAME;
            for &site in sites.iter().filter(|&&site| solution.get::<FitsStack>(site)) {
                if let Some((size, rewrite)) = rewrite(solution, site).filter(|&(size, _)| size <= room) {
                    room -= size;
                    plan.edits.push(Edit::Rewrite(rewrite));
                    let message = format!("Moved an allocation of {size} bytes to the stack.");
                    plan.remarks.push(Remark::new(
                        RemarkKind::Passed,
                        "heap-to-stack",
                        site.position(),
                        message,
                    ));
                }
            }
        }
    }
}

/// The size of one allocation, and its move.
fn rewrite(mut solution: &Solution<'_>, site: Site) -> Option<(u64, Rewrite)> {
    let (module, function) = (solution.program(), site.function);
    let call = module.call(site)?;
    let (size, align) = slot(module, &solution.get::<Liveness>(function), &call)?;
    let mut rewrite = Rewrite::default();
    let memory = rewrite.push(Step::Alloca { function, size, align });
    let pointer = rewrite.push(Step::CastPointer(memory, module[site].ty));
    if Routine::called(module, &call) == Some(Routine::Calloc) {
        let parameters = vec![Type::Pointer(0), Type::Int(8), Type::Int(64), Type::Int(1)];
        let declare = Build::Declare { name: "llvm.memset.p0.i64", result: Type::Void, parameters };
        let (fill, generic) =
            (rewrite.push(Step::Build(declare)), rewrite.push(Step::CastPointer(memory, Type::Pointer(0))));
        let int = |bits, value| Operand::Existing(function, Value::int(bits, value));
        let arguments = vec![generic, int(8, 0), int(64, size as i64), int(1, 0)];
        rewrite.push(Step::Build(Build::Insert(site.into(), New::Call(fill, arguments))));
    }
    rewrite.steps.extend([Step::ReplaceUses(function, Value::Inst(site.inst), pointer), Step::Erase(site)]);
    rewrite.steps.extend(Walk::run(&mut solution, site).ok()?);
    Some((size, rewrite))
}
