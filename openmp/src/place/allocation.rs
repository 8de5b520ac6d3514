//! Globalized variables: the calls of `__kmpc_alloc_shared`, and how each is moved elsewhere.

use crate::device::Device;
use crate::exits::PostDominators;
use crate::runtime::Routine;
use optimist_ir::*;
use rustc_hash::FxHashSet;

/// The address space of shared memory, on both targets.
pub(crate) const SHARED: u16 = 3;
/// The alignment that `__kmpc_alloc_shared` and `malloc` give (Allocator.h).
pub(crate) const HEAP_ALIGN: u64 = 16;

/// One call of `__kmpc_alloc_shared`.
#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    pub site: Site,
    /// Its bytes, if they are constant.
    pub size: Option<u64>,
    pub align: Align,
    /// The calls that free it by name.
    pub frees: Vec<InstId>,
}

/// How long an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    /// It is freed before it is made again, and before its function returns.
    Scoped,
    /// It is freed before it is made again, but its function may return first.
    Leaked,
    /// It may be made again while it lives.
    Overlapping,
}

impl Allocation {
    pub fn at(module: &Module, site: Site) -> Option<Allocation> {
        let is = |routine, call: &Call<'_>| {
            Device::of(module).routine(call) == Some(routine) && module[call.site].op == Op::Call
        };
        let call = module.call(site).filter(|call| is(Routine::Alloc, call))?;
        let users = module[site.function].body.users(Value::Inst(site.inst)).iter().copied();
        let frees = users
            .filter(|&user| module.call(site.function.at(user)).is_some_and(|call| is(Routine::Free, &call)));
        // Without a word from the call, the program may count on what the runtime gives.
        let stated = call.info.signature.result().align;
        let align = if stated == Align::ONE { Align::of(HEAP_ALIGN) } else { stated };
        Some(Allocation { site, size: call.arguments()[0].unsigned(), align, frees: frees.collect() })
    }

    pub fn life(&self, module: &Module) -> Life {
        let body = &module[self.site.function].body;
        let home = body[self.site.inst].block;
        let frees_in = |block| self.frees.iter().filter(move |&&free| body[free].block == block);
        let is_unavoidable = |&free: &InstId| {
            let after = &module.digest::<PostDominators>(self.site.function).0;
            !body.cfg().on_cycle(home) && after.dominates(body[free].block, home)
        };
        if frees_in(home).any(|&free| free > self.site.inst) || self.frees.iter().any(is_unavoidable) {
            return Life::Scoped;
        }
        let (mut life, mut pending, mut seen) = (Life::Scoped, vec![home], FxHashSet::default());
        while let Some(block) = pending.pop() {
            if matches!(body[body.terminator(block)].op, Op::Return | Op::Resume) {
                life = Life::Leaked;
            }
            for next in body.successors(block).filter(|&next| seen.insert(next)) {
                // A free by name before the call itself would not be dominated by it.
                if next == home {
                    return Life::Overlapping;
                }
                pending.extend(frees_in(next).next().is_none().then_some(next));
            }
        }
        life
    }

    /// Adds the steps that make it a slot on its thread's stack. The function must [drop its tail calls](drop_tails).
    pub fn move_to_stack(&self, size: u64, rewrite: &mut Rewrite) {
        let slot = rewrite.push(Step::Alloca { function: self.site.function, size, align: self.align });
        self.replace(slot, rewrite);
    }

    /// Adds the steps that make it a global in shared memory.
    pub fn move_to_shared(&self, size: u64, rewrite: &mut Rewrite) {
        let global = rewrite.push(shared_global(Some(self.site), size, self.align));
        self.replace(global, rewrite);
    }

    fn replace(&self, place: Operand, rewrite: &mut Rewrite) {
        let pointer = rewrite.push(Step::CastPointer(place, Type::Pointer(0)));
        rewrite.push(Step::ReplaceUses(self.site.function, Value::Inst(self.site.inst), pointer));
        let calls = self.frees.iter().chain([&self.site.inst]);
        rewrite.steps.extend(calls.map(|&call| Step::Erase(self.site.function.at(call))));
    }
}

/// The step that makes room in shared memory for the variable that `site` made.
pub(crate) fn shared_global(named_after: Option<Site>, size: u64, align: Align) -> Step {
    Step::Global { name: "_shared".to_owned(), named_after, size, align, space: SHARED }
}

/// Whether a function can be given stack slots that its callees use.
pub(crate) fn can_grow_stack(module: &Module, function: FunctionId) -> bool {
    module.calls(function).all(|call| !module[call.site].flags.contains(InstFlags::MUST_TAIL))
}

/// Takes back the promise of each `tail` call that it leaves the function's stack alone.
pub(crate) fn drop_tails(module: &Module, function: FunctionId, plan: &mut Plan) {
    let tails = module.calls(function).filter(|call| module[call.site].flags.contains(InstFlags::TAIL));
    plan.edits.extend(tails.map(|call| Edit::from(Step::DropTail(call.site))));
}

/// The remark for a variable that is now on the stack.
pub(crate) fn stack_remark(site: Site) -> Remark {
    Remark::new(
        RemarkKind::Passed,
        "OMP110",
        Position::Value(site),
        "Moved a globalized variable to the stack.",
    )
}

/// The remark for a variable that is now in shared memory.
pub(crate) fn shared_remark(site: Site, size: u64) -> Remark {
    let message =
        format!("Replaced a globalized variable with {} of shared memory.", crate::count(size, "byte"));
    Remark::new(RemarkKind::Passed, "OMP111", Position::Value(site), message)
}

/// The instructions that keep a generic pointer from [taking the place](Build::Relocate) of a stack slot or a
/// `byval` parameter, as they need one in the stack's own address space.
pub(crate) fn relocation_obstacles(module: &Module, function: FunctionId, slot: Value) -> Vec<InstId> {
    let body = &module[function].body;
    let is_generic = |value| module.type_of(function, value) == Type::Pointer(0);
    let (mut pending, mut seen, mut obstacles) = (vec![slot], FxHashSet::default(), Vec::new());
    while let Some(pointer) = pending.pop().filter(|_| !is_generic(slot)) {
        for &user in body.users(pointer) {
            let fits = match (body[user].op, module.call(function.at(user))) {
                (Op::Gep | Op::Phi | Op::Select, _) => {
                    pending.extend(seen.insert(user).then_some(Value::Inst(user)));
                    true
                }
                (Op::Cast(CastOp::AddressSpace), _) => is_generic(Value::Inst(user)),
                (Op::Store(_), _) => body.operands(user)[0] != pointer,
                (_, Some(call)) => {
                    !call.bulk_addresses().is_empty() || call.intrinsic() == Some(Intrinsic::Lifetime)
                }
                (op, _) => matches!(op, Op::Load(_) | Op::Compare(_)),
            };
            obstacles.extend((!fits).then_some(user));
        }
    }
    obstacles
}

/// Whether there are none.
pub(crate) fn can_relocate(module: &Module, function: FunctionId, slot: Value) -> bool {
    relocation_obstacles(module, function, slot).is_empty()
}
