// The parts of making new code that the C API lacks. src/apply/build.rs is the other half.
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

namespace {

// Returns null if no integer starts at the offset. It recurses once for each struct around that integer.
Constant *withInteger(const DataLayout &Layout, Constant *Old, uint64_t Offset, int64_t Number) {
  auto *Struct = dyn_cast<StructType>(Old->getType());
  if (!Struct)
    return Offset == 0 && Old->getType()->isIntegerTy() ? ConstantInt::getSigned(Old->getType(), Number)
                                                        : nullptr;
  const StructLayout *Fields = Layout.getStructLayout(Struct);
  const unsigned Index = Fields->getElementContainingOffset(Offset);
  SmallVector<Constant *> Parts;
  for (const unsigned Part : seq(Struct->getNumElements()))
    Parts.push_back(Old->getAggregateElement(Part));
  Parts[Index] = withInteger(Layout, Parts[Index], Offset - Fields->getElementOffset(Index), Number);
  return Parts[Index] ? ConstantStruct::get(Struct, Parts) : nullptr;
}

Function *hide(Function *F) {
  F->setLinkage(GlobalValue::InternalLinkage);
  F->setDLLStorageClass(GlobalValue::DefaultStorageClass);
  F->setComdat(nullptr);
  // No host knows this name, so nothing launches it.
  F->removeFnAttr("kernel");
  return F;
}

} // namespace

extern "C" {

// `Place` is an instruction or a block. In a function with debug info, every call needs a location.
void optimist_position(LLVMBuilderRef Builder, LLVMValueRef Place) {
  IRBuilder<> &B = *unwrap(Builder);
  if (auto *Block = dyn_cast<BasicBlock>(unwrap(Place)))
    B.SetInsertPoint(Block);
  else
    B.SetInsertPoint(unwrap<Instruction>(Place));
  DISubprogram *Scope = B.GetInsertBlock()->getParent()->getSubprogram();
  if (Scope && !B.getCurrentDebugLocation())
    B.SetCurrentDebugLocation(DILocation::get(B.getContext(), 0, 0, Scope));
}

// A call must repeat the attributes that say how its callee's integers are extended.
LLVMValueRef optimist_call(LLVMBuilderRef Builder, LLVMValueRef Callee, LLVMValueRef *Arguments,
                           unsigned Count) {
  auto *F = unwrap<Function>(Callee);
  CallInst *Call = unwrap(Builder)->CreateCall(F, ArrayRef(unwrap(Arguments), Count));
  Call->setCallingConv(F->getCallingConv());
  for (const Argument &Parameter : F->args())
    for (const Attribute::AttrKind Kind : {Attribute::ZExt, Attribute::SExt})
      if (Parameter.hasAttribute(Kind))
        Call->addParamAttr(Parameter.getArgNo(), Kind);
  return wrap(Call);
}

void optimist_move(LLVMValueRef I, LLVMBuilderRef To) {
  unwrap<Instruction>(I)->moveBefore(*unwrap(To)->GetInsertBlock(), unwrap(To)->GetInsertPoint());
}

void optimist_replace_in(LLVMValueRef I, LLVMValueRef Old, LLVMValueRef New) {
  unwrap<Instruction>(I)->replaceUsesOfWith(unwrap(Old), unwrap(New));
}

LLVMValueRef optimist_function(LLVMValueRef Like, const char *Suffix, LLVMTypeRef Type) {
  auto *Model = unwrap<Function>(Like);
  auto *F = Function::Create(unwrap<FunctionType>(Type), GlobalValue::InternalLinkage,
                             Model->getAddressSpace(), Model->getName() + Suffix, Model->getParent());
  for (const Attribute &One : Model->getAttributes().getFnAttrs())
    if (One.isStringAttribute())
      F->addFnAttr(One);
  F->setConvergent();
  return wrap(F);
}

// The old function is left with no body and no use.
LLVMValueRef optimist_add_parameters(LLVMValueRef Original, unsigned Count) {
  auto *Old = unwrap<Function>(Original);
  SmallVector<Type *> Types(Old->getFunctionType()->params());
  Types.append(Count, PointerType::getUnqual(Old->getContext()));
  auto *New = Function::Create(FunctionType::get(Old->getReturnType(), Types, false), Old->getLinkage(),
                               Old->getAddressSpace());
  Old->getParent()->getFunctionList().insert(Old->getIterator(), New);
  New->copyAttributesFrom(Old);
  New->copyMetadata(Old, 0);
  New->takeName(Old);
  New->splice(New->begin(), Old);
  for (auto [From, To] : zip(Old->args(), New->args())) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  Old->replaceAllUsesWith(New);
  return wrap(New);
}

LLVMValueRef optimist_split(LLVMValueRef Before) {
  auto *I = unwrap<Instruction>(Before);
  BasicBlock *Head = I->getParent()->splitBasicBlockBefore(I);
  Head->getTerminator()->eraseFromParent();
  return wrap(static_cast<Value *>(Head));
}

void optimist_forward(LLVMBasicBlockRef To, LLVMBasicBlockRef *From, size_t Count) {
  SplitBlockPredecessors(unwrap(To), ArrayRef(reinterpret_cast<BasicBlock **>(From), Count), ".join");
}

void optimist_funnel(const std::array<BasicBlock *, 2> *Edges, size_t Count) {
  MapVector<BasicBlock *, SmallVector<BasicBlock *>> Sources;
  for (const auto &[From, To] : ArrayRef(Edges, Count))
    Sources[To].push_back(From);
  BasicBlock *First = Sources.front().first;
  IRBuilder<> B(BasicBlock::Create(First->getContext(), "funnel", First->getParent(), First));
  PHINode *Way = B.CreatePHI(B.getInt32Ty(), Sources.size());
  SwitchInst *Choice = B.CreateSwitch(Way, First);
  for (const auto &[To, From] : Sources) {
    BasicBlock *Mouth = SplitBlockPredecessors(To, From, ".way");
    ConstantInt *Number = B.getInt32(Way->getNumIncomingValues());
    Way->addIncoming(Number, Mouth);
    Mouth->getTerminator()->setSuccessor(0, B.GetInsertBlock());
    To->replacePhiUsesWith(Mouth, B.GetInsertBlock());
    if (To != First)
      Choice->addCase(Number, To);
  }
}

void optimist_repair_dominance(LLVMValueRef Function) {
  auto &F = *unwrap<llvm::Function>(Function);
  const DominatorTree Tree(F);
  for (Instruction *I : to_vector(make_pointer_range(instructions(F)))) {
    SmallVector<Use *> Stray;
    for (Use &U : I->uses())
      if (!Tree.dominates(I, U))
        Stray.push_back(&U);
    if (Stray.empty())
      continue;
    SSAUpdater Updater;
    Updater.Initialize(I->getType(), I->getName());
    Updater.AddAvailableValue(I->getParent(), I);
    for (Use *U : Stray)
      Updater.RewriteUse(*U);
  }
}

void optimist_promote_slots(LLVMValueRef F) {
  FunctionAnalysisManager Analyses;
  Analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  Analyses.registerPass([] { return DominatorTreeAnalysis(); });
  Analyses.registerPass([] { return TargetIRAnalysis(); });
  Analyses.registerPass([] { return AssumptionAnalysis(); });
  SROAPass(SROAOptions::PreserveCFG).run(*unwrap<Function>(F), Analyses);
}

void optimist_try_callee(LLVMValueRef Call, LLVMValueRef Callee) {
  if (isLegalToPromote(*unwrap<CallBase>(Call), unwrap<Function>(Callee)))
    promoteCallWithIfThenElse(*unwrap<CallBase>(Call), unwrap<Function>(Callee));
}

// Returns the callee, if nothing needs it any more.
LLVMValueRef optimist_inline(LLVMValueRef Call) {
  Function *Callee = unwrap<CallBase>(Call)->getCalledFunction();
  InlineFunctionInfo Info;
  InlineFunction(*unwrap<CallBase>(Call), Info, /*MergeAttributes=*/true, nullptr, /*InsertLifetime=*/false);
  return wrap(Callee->hasLocalLinkage() && Callee->use_empty() ? Callee : nullptr);
}

LLVMValueRef optimist_declare(LLVMModuleRef M, const char *Name, LLVMTypeRef Type) {
  if (GlobalValue *Old = unwrap(M)->getNamedValue(Name))
    return wrap(Old);
  auto *F = Function::Create(unwrap<FunctionType>(Type), GlobalValue::ExternalLinkage, Name, unwrap(M));
  if (!F->isIntrinsic())
    F->setConvergent();
  return wrap(F);
}

bool optimist_set_initializer(LLVMValueRef Global, uint64_t Offset, int64_t Number) {
  auto *G = unwrap<GlobalVariable>(Global);
  Constant *New = withInteger(G->getDataLayout(), G->getInitializer(), Offset, Number);
  if (New)
    G->setInitializer(New);
  return New != nullptr;
}

// Replaces each of the function's instructions in `Insts` with its twin in the copy.
LLVMValueRef optimist_copy(LLVMValueRef Original, const char *Suffix, LLVMValueRef *Insts, size_t Count) {
  auto *F = unwrap<Function>(Original);
  ValueToValueMapTy Map;
  Function *Copy = hide(CloneFunction(F, Map));
  Copy->setName(F->getName() + Suffix);
  for (LLVMValueRef &I : MutableArrayRef(Insts, Count))
    I = wrap(&*Map[unwrap(I)]);
  return wrap(Copy);
}

void optimist_privatize(LLVMValueRef Original) {
  auto *F = unwrap<Function>(Original);
  // Another module that needs a linkonce symbol has its own definition, unless it drops that for our comdat.
  const bool HasCompany = F->hasComdat() && F->getComdat()->getUsers().size() > 1;
  if (F->hasLinkOnceLinkage() && !HasCompany && !F->hasAddressTaken()) {
    hide(F);
    return;
  }
  F->replaceUsesWithIf(unwrap(optimist_copy(Original, ".private", nullptr, 0)), [F](const Use &U) {
    const auto *Call = dyn_cast<CallBase>(U.getUser());
    return Call && Call->isCallee(&U) && Call->getFunction() != F && !Call->getFunction()->hasOptNone();
  });
}
}
