//! Cuts the shared memory that reductions use down to the largest team.
//!
//! Clang passes partial results between warps through an array with one word for each warp that any team
//! could have, and indexes it by warp (`emitInterWarpCopyFunction` in LLVM's `OpenMPIRBuilder`). After the link all
//! kernels are known, and their environments [bound](crate::device::Kernel::most_threads) their teams.

use crate::device::{Device, is_launched};
use optimist_ir::*;

const NAME: &str = "__openmp_nvptx_data_transfer_temporary_storage";
/// No target has fewer threads in a warp.
const WARP: u64 = 32;
const WORD: u64 = 4;

pub(crate) struct ShrinkScratch;

/// The most threads in any team that can run code of this module.
fn largest_team(module: &Module) -> Option<u32> {
    let kernels = Device::of(module).kernels();
    let entries =
        module.definitions().filter(|&id| is_launched(&module[id]) || module[id].linkage != Linkage::Local);
    (entries.count() == kernels.len()).then_some(())?;
    kernels.iter().try_fold(1, |most, kernel| Some(kernel.most_threads(module)?.max(most)))
}

fn shrink(module: &Module) -> Option<Rewrite> {
    let id = module.global_named(NAME).filter(|&id| !module[id].has_hidden_uses)?;
    let Global { align, space, size, .. } = module[id];
    let size =
        Some(u64::from(largest_team(module)?).div_ceil(WARP) * WORD).filter(|&needed| needed < size)?;
    let mut rewrite = Rewrite::default();
    let smaller = rewrite.push(Step::Global {
        name: "reduction_scratch".into(),
        named_after: None,
        size,
        align,
        space,
    });
    for function in module.definitions() {
        for &(inst, value) in module[function].body.references() {
            if matches!(value, Value::Global { id: named, .. } if named == id) {
                let is_plain =
                    value == Value::Global { id, offset: 0, space } && module[function].is_editable();
                rewrite.push(Step::Build(is_plain.then_some(Build::ReplaceIn(
                    function.at(inst),
                    value,
                    smaller,
                ))?));
            }
        }
    }
    (rewrite.steps.len() > 1).then_some(rewrite)
}

impl Rewriter for ShrinkScratch {
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        plan.edits.extend(shrink(solution.program()).map(Edit::Rewrite));
    }
}
