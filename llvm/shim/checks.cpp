// Adds the code of run-time checks. src/apply/checks.rs is the other half.
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// A function of a condition and a message, which ends the program if the condition is false. With the branch
// in there, a check splits no block.
Function *checker(Module &M) {
  IRBuilder<> B(M.getContext());
  auto *Type = FunctionType::get(B.getVoidTy(), {B.getInt1Ty(), B.getPtrTy()}, false);
  Function *F = Function::Create(Type, GlobalValue::InternalLinkage, "optimist.check", M);
  F->setDoesNotThrow();
  BasicBlock *Entry = BasicBlock::Create(M.getContext(), "", F);
  BasicBlock *Failed = BasicBlock::Create(M.getContext(), "failed", F);
  BasicBlock *Passed = BasicBlock::Create(M.getContext(), "passed", F);
  B.SetInsertPoint(Entry);
  B.CreateCondBr(F->getArg(0), Passed, Failed);
  B.SetInsertPoint(Passed);
  B.CreateRetVoid();
  B.SetInsertPoint(Failed);
  if (M.getTargetTriple().isGPU()) {
    B.CreateIntrinsic(Intrinsic::trap, {});
  } else {
    auto *Print = FunctionType::get(B.getInt32Ty(), {B.getInt32Ty(), B.getPtrTy()}, true);
    B.CreateCall(M.getOrInsertFunction("dprintf", Print),
                 {B.getInt32(2), B.CreateGlobalString("%s\n"), F->getArg(1)});
    B.CreateCall(M.getOrInsertFunction("abort", B.getVoidTy()));
  }
  B.CreateUnreachable();
  return F;
}

// A call in a funclet must name it, and ours do not.
bool hasFunclets(const Function &F) {
  return F.hasPersonalityFn() && isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn()));
}

// Nothing may stand between such a call and its `ret`.
bool isFinalCall(const Instruction *I) {
  const BasicBlock *Block = I->getParent();
  return I == Block->getTerminatingMustTailCall() || I == Block->getTerminatingDeoptimizeCall();
}

bool canBecomeInvoke(const CallInst &Call) {
  return !Call.doesNotThrow() && !isa<IntrinsicInst>(Call) && !Call.isInlineAsm() && !isFinalCall(&Call);
}

bool hasLandingPads(const Function &F) {
  const Triple &Target = F.getParent()->getTargetTriple();
  return !hasFunclets(F) && (F.hasPersonalityFn() || !(Target.isGPU() || Target.isOSWindows()));
}

void addCheck(IRBuilder<> &B, Function *Checker, Value *Holds, const char *Message) {
  // Its facts need not hold where it is not called.
  B.GetInsertBlock()->getParent()->removeFnAttr(Attribute::Speculatable);
  B.CreateCall(Checker, {Holds, B.CreateGlobalString(Message)});
}

// Makes a landing pad that fails. With the clauses of `Like`, it ends the search for a handler as that does.
BasicBlock *failingPad(Function &F, const LandingPadInst *Like, Function *Checker, const char *Message) {
  IRBuilder<> B(BasicBlock::Create(F.getContext(), "unwound", &F));
  if (!F.hasPersonalityFn()) {
    auto *Type = FunctionType::get(B.getInt32Ty(), true);
    F.setPersonalityFn(
        cast<Constant>(F.getParent()->getOrInsertFunction("__gcc_personality_v0", Type).getCallee()));
  }
  LandingPadInst *Pad = Like ? B.Insert(cast<LandingPadInst>(Like->clone())) : nullptr;
  if (!Pad) {
    // All pads of a function have one type.
    const auto Other =
        find_if(F, [](const BasicBlock &Block) { return !Block.empty() && Block.isLandingPad(); });
    Pad = B.CreateLandingPad(Other == F.end() ? StructType::get(B.getPtrTy(), B.getInt32Ty())
                                              : Other->getLandingPadInst()->getType(),
                             0);
  }
  Pad->setCleanup(true);
  addCheck(B, Checker, B.getFalse(), Message);
  B.CreateUnreachable();
  return Pad->getParent();
}

} // namespace

extern "C" {

LLVMValueRef optimist_checker(LLVMModuleRef M) { return wrap(checker(*unwrap(M))); }

// These two give the instruction before which a check goes, or null if there is no room for one.
LLVMValueRef optimist_room_before(LLVMValueRef Inst) {
  auto *I = unwrap<Instruction>(Inst);
  if (hasFunclets(*I->getFunction()) || (I->getPrevNode() && isFinalCall(I->getPrevNode())))
    return nullptr;
  return wrap(isa<PHINode>(I) || I->isEHPad() ? &*I->getParent()->getFirstInsertionPt() : I);
}

LLVMValueRef optimist_room_after(LLVMValueRef Inst) {
  auto *Invoke = dyn_cast<InvokeInst>(unwrap(Inst));
  if (!Invoke)
    return optimist_room_before(wrap(unwrap<Instruction>(Inst)->getNextNode()));
  SplitCriticalEdge(Invoke, 0);
  return optimist_room_before(wrap(&Invoke->getNormalDest()->front()));
}

// Makes the condition under which a `br` or a `switch` goes to its successor of this number.
LLVMValueRef optimist_goes_to(LLVMBuilderRef Builder, LLVMValueRef Terminator, unsigned Successor) {
  IRBuilder<> &B = *unwrap(Builder);
  auto *I = unwrap<Instruction>(Terminator);
  const BasicBlock *Target = I->getSuccessor(Successor);
  if (all_equal(successors(I)))
    return wrap(B.getTrue());
  if (auto *Branch = dyn_cast<BranchInst>(I))
    return wrap(Successor == 0 ? Branch->getCondition() : B.CreateNot(Branch->getCondition()));
  auto *Switch = cast<SwitchInst>(I);
  const bool IsDefault = Switch->getDefaultDest() == Target;
  Value *Differs = B.getFalse();
  for (const auto &Case : Switch->cases())
    if ((Case.getCaseSuccessor() == Target) != IsDefault)
      Differs = B.CreateOr(B.CreateICmpEQ(Switch->getCondition(), Case.getCaseValue()), Differs);
  return wrap(IsDefault ? B.CreateNot(Differs) : Differs);
}

void optimist_add_check(LLVMBuilderRef Builder, LLVMValueRef Checker, LLVMValueRef Holds,
                        const char *Message) {
  addCheck(*unwrap(Builder), unwrap<Function>(Checker), unwrap(Holds), Message);
}

// A `call` is replaced with an `invoke`.
void optimist_check_unwinding(LLVMValueRef Call, LLVMValueRef Checker, const char *Message) {
  Function &F = *unwrap<Instruction>(Call)->getFunction();
  if (!hasLandingPads(F))
    return;
  if (auto *Invoke = dyn_cast<InvokeInst>(unwrap(Call))) {
    BasicBlock *Pad = failingPad(F, Invoke->getLandingPadInst(), unwrap<Function>(Checker), Message);
    Invoke->getUnwindDest()->removePredecessor(Invoke->getParent(), /*KeepOneInputPHIs=*/true);
    Invoke->setUnwindDest(Pad);
  } else if (auto *Plain = unwrap<CallInst>(Call); canBecomeInvoke(*Plain)) {
    changeToInvokeAndSplitBasicBlock(Plain, failingPad(F, nullptr, unwrap<Function>(Checker), Message));
  }
}

// Each `call` that may unwind is replaced with an `invoke`.
void optimist_check_leaving(LLVMValueRef Function, LLVMValueRef Checker, const char *Message) {
  auto &F = *unwrap<llvm::Function>(Function);
  if (!hasLandingPads(F))
    return;
  BasicBlock *Pad = nullptr;
  // Last first, so that each split moves few instructions.
  const auto Insts = to_vector(make_pointer_range(instructions(F)));
  for (Instruction *I : reverse(Insts)) {
    if (auto *Landing = dyn_cast<LandingPadInst>(I)) {
      // An exception that matches no clause now lands too, and goes on to a `resume`.
      Landing->setCleanup(true);
    } else if (isa<ResumeInst>(I)) {
      IRBuilder<> B(I);
      addCheck(B, unwrap<llvm::Function>(Checker), B.getFalse(), Message);
    } else if (auto *Call = dyn_cast<CallInst>(I); Call && canBecomeInvoke(*Call)) {
      Pad = Pad ? Pad : failingPad(F, nullptr, unwrap<llvm::Function>(Checker), Message);
      changeToInvokeAndSplitBasicBlock(Call, Pad);
    }
  }
}
}
