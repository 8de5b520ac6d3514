//! The steps that delete instructions, and the blocks that they cut off.

use super::Applier;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{BlockId, Site};

unsafe extern "C" {
    fn optimist_jump(terminator: LLVMValueRef, target: LLVMBasicBlockRef);
    fn optimist_drop_unwind_edge(invoke: LLVMValueRef);
    fn optimist_unreachable(inst: LLVMValueRef);
    fn optimist_delete_blocks(blocks: *const LLVMBasicBlockRef, count: usize);
    fn optimist_delete_unreachable_blocks(function: LLVMValueRef);
}

#[derive(Default)]
pub(super) struct Deferred {
    pub erased: Vec<LLVMValueRef>,
    pub jumps: Vec<(Site, BlockId, LLVMBasicBlockRef)>,
    pub invokes: Vec<Site>,
    pub unreachable: Vec<Site>,
    /// Whether there may be blocks or edges that the snapshot does not show.
    pub has_new_code: bool,
}

/// An instruction after which its block goes on to one successor, or to none.
type Cut = (Site, Option<BlockId>);

#[derive(Clone, Copy, Default)]
struct Flow {
    is_reached: bool,
    /// What it goes on to, if it is cut.
    only: Option<Option<BlockId>>,
}

impl Applier<'_> {
    pub(super) fn finish(&mut self) {
        let Deferred { erased, jumps, invokes, mut unreachable, has_new_code } =
            std::mem::take(&mut self.deferred);
        let normal = |site: Site| self.module[site.function].body.successors(self.module[site].block).next();
        let mut cuts: Vec<Cut> = jumps.iter().map(|&(site, target, _)| (site, Some(target))).collect();
        cuts.extend(invokes.iter().map(|&site| (site, normal(site))));
        cuts.extend(unreachable.iter().map(|&site| (site, None)));
        cuts.sort_unstable_by_key(|cut| cut.0);
        let functions = cuts.chunk_by(|one, other| one.0.function == other.0.function);
        // The snapshot tells which blocks die without a walk through all of LLVM's that live.
        let dead: Vec<_> =
            functions.map(|cuts| (cuts[0].0.function, (!has_new_code).then(|| self.cut_off(cuts)))).collect();
        unreachable.sort_unstable();
        unsafe {
            for inst in erased {
                if !LLVMGetFirstUse(inst).is_null() {
                    LLVMReplaceAllUsesWith(inst, LLVMGetPoison(LLVMTypeOf(inst)));
                }
                LLVMInstructionEraseFromParent(inst);
            }
            jumps.into_iter().for_each(|(site, _, target)| optimist_jump(self.handles.inst(site), target));
            invokes.into_iter().for_each(|site| optimist_drop_unwind_edge(self.handles.inst(site)));
            // Last first, as each deletes the rest of its block.
            unreachable.into_iter().rev().for_each(|site| optimist_unreachable(self.handles.inst(site)));
            for (function, blocks) in dead {
                match blocks {
                    Some(blocks) => optimist_delete_blocks(blocks.as_ptr(), blocks.len()),
                    None => optimist_delete_unreachable_blocks(self.handles.function(function)),
                }
            }
        }
    }

    /// The blocks that the entry does not reach after the sorted `cuts` of one function.
    fn cut_off(&self, cuts: &[Cut]) -> Vec<LLVMBasicBlockRef> {
        let function = cuts[0].0.function;
        let body = &self.module[function].body;
        let mut flows = vec![Flow::default(); body.blocks().len()];
        // A block's first cut decides.
        cuts.iter().rev().for_each(|&(site, next)| flows[body[site.inst].block.index()].only = Some(next));
        let mut pending = vec![BlockId::ENTRY];
        while let Some(block) = pending.pop() {
            let flow = &mut flows[block.index()];
            if !std::mem::replace(&mut flow.is_reached, true) {
                match flow.only {
                    Some(next) => pending.extend(next),
                    None => pending.extend(body.successors(block)),
                }
            }
        }
        let dead = body.blocks().filter(|block| !flows[block.index()].is_reached);
        dead.map(|block| self.block(function, block)).collect()
    }
}
