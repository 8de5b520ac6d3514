// Changes to control flow. None of them deletes a phi, so the handles of other instructions stay valid.
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

extern "C" {

void optimist_jump(LLVMValueRef Terminator, LLVMBasicBlockRef Target) {
  auto *Old = unwrap<Instruction>(Terminator);
  bool Kept = false;
  for (BasicBlock *Next : successors(Old))
    if (Next != unwrap(Target) || std::exchange(Kept, true))
      Next->removePredecessor(Old->getParent(), /*KeepOneInputPHIs=*/true);
  IRBuilder<>(Old).CreateBr(unwrap(Target))->copyMetadata(*Old, {LLVMContext::MD_loop, LLVMContext::MD_dbg});
  Old->eraseFromParent();
}

void optimist_drop_unwind_edge(LLVMValueRef Invoke) {
  auto *Old = unwrap<InvokeInst>(Invoke);
  CallInst *Call = createCallMatchingInvoke(Old);
  Call->insertBefore(Old->getIterator());
  Call->takeName(Old);
  Old->replaceAllUsesWith(Call);
  optimist_jump(Invoke, wrap(Old->getNormalDest()));
}

void optimist_unreachable(LLVMValueRef I) {
  changeToUnreachable(unwrap<Instruction>(I), /*PreserveLCSSA=*/true);
}

// Nothing but each other may lead to the blocks.
void optimist_delete_blocks(BasicBlock *const *Blocks, size_t Count) { DeleteDeadBlocks({Blocks, Count}); }

void optimist_delete_unreachable_blocks(LLVMValueRef F) { EliminateUnreachableBlocks(*unwrap<Function>(F)); }
}
