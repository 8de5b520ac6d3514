//! Which instructions of a walked kernel are still needed.
//!
//! A value that is a constant needs nothing. A store to a followed global is dead if no needed load of this
//! kernel can read it, since shared memory does not outlive its team.

use super::frame::Frame;
use super::known::Known;
use super::memory::{Blur, Cell, Shared};
use super::survey::Survey;
use crate::device::is_launched;
use fixedbitset::FixedBitSet;
use optimist_ir::*;
use rustc_hash::FxHashSet;

/// What a kernel may still read of shared memory.
pub struct Reads<'a, 'm> {
    module: &'m Module,
    shared: &'a Shared<'m>,
    /// `None` while that is being worked out.
    cells: Option<FxHashSet<Cell>>,
    globals: FxHashSet<GlobalId>,
}

/// What is left of one frame.
pub struct Needs {
    /// By [slot](Frame::slot), the instructions that stay.
    pub kept: FixedBitSet,
    /// The values that they use, and for which something simpler can stand.
    pub replaced: Vec<(Value, Value)>,
}

impl Needs {
    /// Whether an instruction stays.
    pub fn keeps(&self, frame: &Frame<'_>, inst: InstId) -> bool {
        frame.slot(inst).is_some_and(|slot| self.kept.contains(slot))
    }
}

impl<'a, 'm> Reads<'a, 'm> {
    pub fn new(module: &'m Module, kernel: &Frame<'m>, shared: &'a Shared<'m>) -> Self {
        let mut reads = Reads { module, shared, cells: None, globals: FxHashSet::default() };
        let (mut pending, mut cells) = (vec![kernel], FxHashSet::default());
        while let Some(frame) = pending.pop() {
            pending.extend(frame.callees.values());
            let is_load =
                |&inst: &InstId| matches!(frame.body[inst].op, Op::Load(_)) && reads.is_shared(frame, inst);
            let loads: Vec<_> = frame.insts().filter(is_load).collect();
            if loads.iter().any(|&load| reads.replacement(frame, Value::Inst(load)).is_none()) {
                let needs = reads.needs(frame);
                let loads = loads.into_iter().filter(|&load| needs.keeps(frame, load));
                cells.extend(loads.filter_map(|load| frame.cell(module, load)));
            }
        }
        reads.globals = cells.iter().map(|cell| cell.global).collect();
        Reads { cells: Some(cells), ..reads }
    }

    /// The cells that are still loaded.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().flatten()
    }

    /// Whether an instruction accesses a followed global.
    pub fn is_shared(&self, frame: &Frame<'m>, inst: InstId) -> bool {
        let global = frame.address(inst).and_then(Known::global);
        global.is_some_and(|global| self.module.summary::<Survey>().follows(global))
    }

    fn is_dead_store(&self, frame: &Frame<'m>, store: InstId) -> bool {
        let (Some(cells), Some(global)) = (&self.cells, frame.address(store).and_then(Known::global)) else {
            return false;
        };
        let blur = self.shared.blur_of(global);
        let is_read = match frame.cell(self.module, store) {
            // The cells of a global that is not blurred are the same or apart.
            Some(cell) if blur.is_empty() => cells.contains(&cell),
            _ => self.globals.contains(&global),
        };
        !is_read && !blur.contains(Blur::READ)
    }

    /// Whether a condition is computed from a followed global, a few steps back.
    fn depends_on_shared(&self, frame: &Frame<'m>, value: Value, depth: u32) -> bool {
        value.inst().is_some_and(|inst| match frame.body[inst].op {
            Op::Load(_) => self.is_shared(frame, inst),
            Op::Call | Op::Invoke => false,
            _ if depth == 0 => false,
            _ => frame
                .body
                .operands(inst)
                .iter()
                .take(3)
                .any(|&from| self.depends_on_shared(frame, from, depth - 1)),
        })
    }

    /// Whether an instruction is a barrier for one thread, as the runtime has for a team of one. It waits for
    /// nothing, and must go, because `ptxas` refuses a constant count that is not of whole warps.
    pub fn is_lone_barrier(&self, frame: &Frame<'m>, inst: InstId) -> bool {
        self.module.call(frame.function.at(inst)).is_some_and(|call| {
            call.function.is_some_and(|callee| callee.name == "llvm.nvvm.barrier.cta.sync.count")
                && matches!(frame.get(call.arguments()[1]), Known::Constant(Value::Int { value: 1, .. }))
        })
    }

    /// Whether an instruction stays even if nothing uses its result.
    fn has_effect(&self, frame: &Frame<'m>, inst: InstId) -> bool {
        match frame.body[inst].op {
            Op::Load(access) => !access.is_simple(),
            Op::Store(access) => !access.is_simple() || !self.is_dead_store(frame, inst),
            Op::Call if self.is_lone_barrier(frame, inst) => false,
            // The runtime states what it has just stored. That must not keep the store alive.
            Op::Call => !self.module.call(frame.function.at(inst)).is_some_and(|call| {
                call.intrinsic() == Some(Intrinsic::Assume)
                    && self.depends_on_shared(frame, call.arguments()[0], 3)
            }),
            Op::Gep | Op::Phi | Op::Select | Op::Freeze | Op::Extract(_) | Op::Insert(_) | Op::Pure => false,
            Op::Binary(_) | Op::Float(_) | Op::Cast(_) | Op::Compare(_) => false,
            _ => true,
        }
    }

    fn replacement(&self, frame: &Frame<'m>, value: Value) -> Option<Value> {
        let inst = value.inst().map(|inst| &frame.body[inst]);
        let is_load = inst.is_some_and(|inst| matches!(inst.op, Op::Load(_)));
        let new = match frame.get(value) {
            // Any other pointer must stay based on what it was based on, for `noalias` and `memory`.
            Known::Constant(address @ Value::Global { id, .. }) => {
                Some(address).filter(|_| is_load && !self.module[id].is_thread_local)
            }
            Known::Constant(constant) => Some(constant),
            Known::Parameter(index) if is_load && is_launched(&self.module[frame.function]) => {
                Some(Value::Argument(index))
            }
            _ => None,
        };
        new.filter(|_| !inst.is_some_and(|inst| inst.flags.contains(InstFlags::MUST_TAIL)))
    }

    /// What is left of a frame.
    pub fn needs(&self, frame: &Frame<'m>) -> Needs {
        let mut needs = Needs { kept: FixedBitSet::with_capacity(frame.values.len()), replaced: Vec::new() };
        let mut pending: Vec<_> = frame.insts().filter(|&inst| self.has_effect(frame, inst)).collect();
        while let Some(inst) = pending.pop() {
            if frame.slot(inst).is_none_or(|slot| needs.kept.put(slot)) {
                continue;
            }
            let (op, operands) = (frame.body[inst].op, frame.body.operands(inst));
            let plain = match op {
                Op::Phi => &[],
                Op::Select => &operands[..1],
                _ if frame.callees.contains_key(&inst) => &operands[..operands.len() - 1],
                _ => operands,
            };
            for value in plain.iter().copied().chain(frame.choices(inst)).filter(|value| value.is_local()) {
                match self.replacement(frame, value) {
                    Some(new) => needs.replaced.push((value, new)),
                    None => pending.extend(value.inst()),
                }
            }
        }
        needs.replaced.sort_unstable();
        needs.replaced.dedup();
        needs
    }
}
