// Variants of functions. src/apply/variants.rs is the other half.
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

struct Changes {
  ArrayRef<BasicBlock *> Blocks;
  ArrayRef<std::array<Value *, 2>> Values;
  ArrayRef<Value *> Erased;
  ArrayRef<std::array<Value *, 2>> Calls;
};

constexpr const char *Suffix = ".specialized";

// At the end of a pipeline no pass comes after us, so the empty branches that a variant leaves go here.
void tidy(Function &F) {
  for (bool Changed = true; Changed;) {
    Changed = removeUnreachableBlocks(F);
    for (BasicBlock &Block : make_early_inc_range(F)) {
      Changed |= SimplifyInstructionsInBlock(&Block);
      const auto *Jump = dyn_cast<BranchInst>(Block.getFirstNonPHIOrDbg());
      if (MergeBlockIntoPredecessor(&Block) || (Jump && Jump->isUnconditional() && !Block.isEntryBlock() &&
                                                TryToSimplifyUncondBranchFromEmptyBlock(&Block)))
        Changed = true;
    }
  }
}

// `In` gives what stands in `F` for a value of the original.
void change(Function &F, const Changes &C, function_ref<Value *(Value *)> In) {
  for (const auto &[Old, New] : C.Values)
    In(Old)->replaceAllUsesWith(In(New));
  for (const auto &[Call, Callee] : C.Calls)
    cast<CallBase>(In(Call))->setCalledOperand(Callee);
  SmallVector<Instruction *> Erased;
  for (Value *Old : C.Erased)
    Erased.push_back(cast<Instruction>(In(Old)));
  for (Instruction *I : Erased)
    salvageDebugInfo(*I);
  for (Instruction *I : Erased) {
    if (!I->getType()->isVoidTy())
      I->replaceAllUsesWith(PoisonValue::get(I->getType()));
    I->eraseFromParent();
  }
  tidy(F);
}

// Fills `Copy` with some blocks of `F`. LLVM's own cloners copy or look at all that a constant does not
// rule out, and the device runtime has functions of which one block in ten runs.
void copyBlocks(Function &F, Function &Copy, ArrayRef<BasicBlock *> Blocks, ValueToValueMapTy &Map) {
  for (auto [Old, New] : zip(F.args(), Copy.args())) {
    New.setName(Old.getName());
    Map[&Old] = &New;
  }
  for (BasicBlock *Block : Blocks)
    Map[Block] = CloneBasicBlock(Block, Map, "", &Copy);
  BasicBlock *Never = BasicBlock::Create(F.getContext(), "", &Copy);
  new UnreachableInst(F.getContext(), Never);
  const auto FillIn = [&](Value *Used) {
    if (isa_and_nonnull<Instruction, BasicBlock>(Used) && !Map.count(Used))
      Map[Used] = isa<BasicBlock>(Used) ? static_cast<Value *>(Never) : PoisonValue::get(Used->getType());
  };
  const SmallPtrSet<BasicBlock *, 32> Copied(Blocks.begin(), Blocks.end());
  const RemapFlags Flags = RF_NoModuleLevelChanges | RF_IgnoreMissingLocals;
  for (BasicBlock &Block : Copy)
    for (Instruction &I : Block) {
      if (auto *Phi = dyn_cast<PHINode>(&I))
        Phi->removeIncomingValueIf([&](unsigned N) { return !Copied.contains(Phi->getIncomingBlock(N)); },
                                   /*DeletePHIIfEmpty=*/false);
      for_each(I.operand_values(), FillIn);
      for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange())) {
        for_each(Record.location_ops(), FillIn);
        FillIn(Record.getAddress());
      }
      RemapInstruction(&I, Map, Flags);
      RemapDbgRecordRange(F.getParent(), I.getDbgRecordRange(), Map, Flags);
    }
}

} // namespace

extern "C" {

LLVMValueRef optimist_copy_variant(LLVMValueRef Original, const Changes *C) {
  Function &F = *unwrap<Function>(Original);
  Function *Copy =
      Function::Create(F.getFunctionType(), F.getLinkage(), F.getAddressSpace(), "", F.getParent());
  Copy->copyAttributesFrom(&F);
  Copy->copyMetadata(&F, 0);
  Copy->setDLLStorageClass(GlobalValue::DefaultStorageClass);
  Copy->setLinkage(GlobalValue::InternalLinkage);
  {
    ValueToValueMapTy Map;
    copyBlocks(F, *Copy, C->Blocks, Map);
    // The map follows replacements, which would make an erased instruction's entry a constant.
    DenseMap<Value *, Value *> Fixed;
    for (const auto &Entry : Map)
      if (isa<Instruction, Argument>(Entry.first))
        Fixed[const_cast<Value *>(Entry.first)] = Entry.second;
    change(*Copy, *C, [&](Value *Old) { return Fixed.lookup_or(Old, Old); });
  }
  // Two functions cannot share debug info, and only a whole clone gets its own.
  if (F.getSubprogram()) {
    ValueToValueMapTy Map;
    std::exchange(Copy, CloneFunction(Copy, Map))->eraseFromParent();
  }
  Copy->setName(F.getName() + Suffix);
  return wrap(Copy);
}

void optimist_become_variant(LLVMValueRef Original, const Changes *C, bool Rename) {
  Function &F = *unwrap<Function>(Original);
  change(F, *C, [](Value *Old) { return Old; });
  if (Rename && !F.getName().contains(Suffix))
    F.setName(F.getName() + Suffix);
}

void optimist_delete_unused_globals(LLVMModuleRef M) {
  ModuleAnalysisManager Unused;
  GlobalDCEPass().run(*unwrap(M), Unused);
}
}
