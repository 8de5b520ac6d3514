// Private versions of functions.
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

Function *hide(Function *F) {
  F->setLinkage(GlobalValue::InternalLinkage);
  F->setDLLStorageClass(GlobalValue::DefaultStorageClass);
  F->setComdat(nullptr);
  return F;
}

} // namespace

extern "C" {

LLVMValueRef optimist_private_copy(LLVMValueRef Original) {
  auto *F = unwrap<Function>(Original);
  ValueToValueMapTy Map;
  Function *Copy = hide(CloneFunction(F, Map));
  Copy->setName(F->getName() + ".private");
  return wrap(Copy);
}

void optimist_privatize(LLVMValueRef Original) {
  auto *F = unwrap<Function>(Original);
  // Another module that needs a linkonce symbol has its own definition, unless it gives that up for our comdat.
  const bool HasCompany = F->hasComdat() && F->getComdat()->getUsers().size() > 1;
  if (F->hasLinkOnceLinkage() && !HasCompany && !F->hasAddressTaken()) {
    hide(F);
    return;
  }
  F->replaceUsesWithIf(unwrap(optimist_private_copy(Original)), [F](const Use &U) {
    const auto *Call = dyn_cast<CallBase>(U.getUser());
    return Call && Call->isCallee(&U) && Call->getFunction() != F && !Call->getFunction()->hasOptNone();
  });
}
}
