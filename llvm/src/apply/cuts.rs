//! The steps that delete instructions, and the blocks that they cut off.

use super::Applier;
use crate::snapshot::warm_inst;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{BlockId, FunctionId, Site};

unsafe extern "C" {
    fn optimist_jump(terminator: LLVMValueRef, target: LLVMBasicBlockRef);
    fn optimist_drop_unwind_edge(invoke: LLVMValueRef);
    fn optimist_unreachable(inst: LLVMValueRef);
    fn optimist_delete_blocks(blocks: *const LLVMBasicBlockRef, count: usize);
    fn optimist_delete_unreachable_blocks(function: LLVMValueRef);
}

/// How many instructions ahead of its deletion one is loaded into the cache.
const AHEAD: usize = 8;

#[derive(Default)]
pub(super) struct Deferred {
    pub erased: Vec<LLVMValueRef>,
    pub cuts: Vec<(Site, Cut)>,
    /// Whether there may be blocks or edges that the snapshot does not show.
    pub has_new_code: bool,
}

/// A step that takes edges away.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    Jump(BlockId, LLVMBasicBlockRef),
    UnwindEdge,
    Unreachable,
}

#[derive(Clone, Copy, Default)]
struct Flow {
    is_reached: bool,
    /// The last that is made in it.
    cut: Option<Cut>,
}

impl Applier<'_> {
    pub(super) fn delete(&mut self) {
        let Deferred { erased, mut cuts, has_new_code } = std::mem::take(&mut self.deferred);
        // One function at a time, while it is in the cache. Within it, `unreachable` is put in last and from
        // the end, as each deletes the rest of its block.
        cuts.sort_by_key(|&(site, cut)| match cut {
            Cut::Jump(..) => (site.function, 0, 0),
            Cut::UnwindEdge => (site.function, 1, 0),
            Cut::Unreachable => (site.function, 2, !site.inst.0),
        });
        unsafe {
            for (place, &inst) in erased.iter().enumerate() {
                erased.get(place + AHEAD).inspect(|&&later| warm_inst(later));
                if !LLVMGetFirstUse(inst).is_null() {
                    LLVMReplaceAllUsesWith(inst, LLVMGetPoison(LLVMTypeOf(inst)));
                }
                LLVMInstructionEraseFromParent(inst);
            }
            for cuts in cuts.chunk_by(|one, other| one.0.function == other.0.function) {
                let function = cuts[0].0.function;
                let dead = (!has_new_code).then(|| self.cut_off(function, cuts));
                for &(site, cut) in cuts {
                    let inst = self.handles.inst(site);
                    match cut {
                        Cut::Jump(_, target) => optimist_jump(inst, target),
                        Cut::UnwindEdge => optimist_drop_unwind_edge(inst),
                        Cut::Unreachable => optimist_unreachable(inst),
                    }
                }
                match dead {
                    Some(blocks) => optimist_delete_blocks(blocks.as_ptr(), blocks.len()),
                    None => optimist_delete_unreachable_blocks(self.handles.function(function)),
                }
            }
        }
    }

    /// The blocks that the entry will not reach after `cuts`. The snapshot tells this without a walk through
    /// all of LLVM's blocks that stay.
    fn cut_off(&self, function: FunctionId, cuts: &[(Site, Cut)]) -> Vec<LLVMBasicBlockRef> {
        let body = &self.module[function].body;
        cuts.iter().for_each(|cut| self.handles.warm(cut.0));
        let mut flows = vec![Flow::default(); body.blocks().len()];
        cuts.iter().for_each(|&(site, cut)| flows[body[site.inst].block.index()].cut = Some(cut));
        let mut pending = vec![BlockId::ENTRY];
        while let Some(block) = pending.pop() {
            let flow = &mut flows[block.index()];
            if !std::mem::replace(&mut flow.is_reached, true) {
                match flow.cut {
                    None => pending.extend(body.successors(block)),
                    Some(Cut::Jump(target, _)) => pending.push(target),
                    Some(Cut::UnwindEdge) => pending.extend(body.successors(block).next()),
                    Some(Cut::Unreachable) => {}
                }
            }
        }
        let dead = || body.blocks().filter(|block| !flows[block.index()].is_reached);
        dead().flat_map(|block| body.block(block)).for_each(|inst| self.handles.warm(function.at(inst)));
        dead().map(|block| self.block(function, block)).collect()
    }
}
