// Turns a CUDA program's nvptx64 module into an x86-64 module that runs on runtime.cpp and checks what the
// module claims.  Usage: retarget IN OUT.bc
//
// Each object lies at an odd multiple of its alignment, so that a claim of more cannot hold by luck.
#include "../gpu-on-cpu/rewrite/tool.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

namespace {

// As in runtime.cpp.
enum Kind { Claim, Cast, Read, NonCoherentRead, Write };

struct Retargeter {
  Module &M;
  LLVMContext &Ctx = M.getContext();
  const DataLayout &Layout = M.getDataLayout();
  IRBuilder<> B{Ctx};
  Type *I64 = B.getInt64Ty();
  PointerType *Ptr = B.getPtrTy();
  Constant *Where = nullptr;

  Constant *data(Constant *Init) {
    return new GlobalVariable(M, Init->getType(), true, GlobalValue::PrivateLinkage, Init, "cuda.data");
  }

  Constant *text(StringRef S) { return data(ConstantDataArray::getString(Ctx, S)); }

  // Exports words, followed by a zero.
  void table(StringRef Name, SmallVector<Constant *> Words) {
    for (Constant *&Word : Words)
      Word = Word->getType() == I64 ? Word : ConstantExpr::getPtrToInt(Word, I64);
    Words.push_back(B.getInt64(0));
    auto *Init = ConstantArray::get(ArrayType::get(I64, Words.size()), Words);
    new GlobalVariable(M, Init->getType(), true, GlobalValue::ExternalLinkage, Init, Name);
  }

  void check(Kind K, Value *P, Value *Size, MaybeAlign A) {
    if (K == Claim && !A)
      return;
    const FunctionCallee Check =
        M.getOrInsertFunction("cuda_check", B.getVoidTy(), I64, I64, I64, I64, I64, Ptr);
    B.CreateCall(Check, {B.getInt64(K), B.CreatePtrToInt(P, I64), B.CreateZExt(Size, I64),
                         B.getInt64(A.valueOrOne().value()),
                         B.getInt64(P->getType()->getPointerAddressSpace()), Where});
  }

  void claim(Value *P, MaybeAlign A) { check(Claim, P, B.getInt64(0), A); }

  Value *sizeOf(Type *T) { return B.getInt64(Layout.getTypeStoreSize(T)); }

  Value *skewedSlot(uint64_t Size, Align A) {
    AllocaInst *Slot = B.CreateAlloca(ArrayType::get(B.getInt8Ty(), Size + A.value()));
    Slot->setAlignment(Align(2 * A.value()));
    return B.CreateConstGEP1_64(B.getInt8Ty(), Slot, A.value());
  }

  Align alignOf(const Argument &A) const {
    return A.getParamAlign().value_or(Layout.getABITypeAlign(A.getParamByValType()));
  }

  // A kernel reads a parameter that is marked as unwritten where the launch put it, which is protected.
  void receive(Argument &A) {
    const bool IsMarked = A.onlyReadsMemory() ||
                          A.getParent()->getAttributes().hasParamAttr(A.getArgNo(), "nvvm.grid_constant");
    if (!A.hasByValAttr() || (IsMarked && A.getParent()->getCallingConv() == CallingConv::PTX_Kernel))
      return claim(&A, A.getParamAlign());
    const uint64_t Size = Layout.getTypeAllocSize(A.getParamByValType());
    Value *Copy = skewedSlot(Size, alignOf(A));
    A.replaceAllUsesWith(Copy);
    B.CreateMemCpy(Copy, Align(), &A, Align(), Size);
  }

  void instrumentCall(CallInst &C) {
    if (C.isLifetimeStartOrEnd()) {
      C.eraseFromParent();
      return;
    }
    if (auto *Mem = dyn_cast<MemIntrinsic>(&C))
      check(Write, Mem->getRawDest(), Mem->getLength(), {});
    if (auto *Copy = dyn_cast<MemTransferInst>(&C))
      check(Read, Copy->getRawSource(), Copy->getLength(), {});
    for (const unsigned Index : seq(C.arg_size())) {
      // LLVM passes poison for a parameter that is not used, and keeps its claims. Null meets them.
      if (isa<UndefValue>(C.getArgOperand(Index)))
        C.setArgOperand(Index, Constant::getNullValue(C.getArgOperand(Index)->getType()));
      claim(C.getArgOperand(Index), C.getParamAlign(Index));
      C.removeParamAttr(Index, Attribute::ByVal);
    }
    C.setTailCallKind(CallInst::TCK_None);
    B.SetInsertPoint(C.getNextNode());
    claim(&C, C.getRetAlign());
  }

  void instrument(Instruction &I) {
    B.SetInsertPoint(&I);
    if (auto *Load = dyn_cast<LoadInst>(&I)) {
      const Kind K = I.hasMetadata(LLVMContext::MD_invariant_load) ? NonCoherentRead : Read;
      check(K, Load->getPointerOperand(), sizeOf(I.getType()), Load->getAlign());
    } else if (auto *Store = dyn_cast<StoreInst>(&I)) {
      check(Write, Store->getPointerOperand(), sizeOf(getLoadStoreType(Store)), Store->getAlign());
    } else if (auto *Update = dyn_cast<AtomicRMWInst>(&I)) {
      check(Write, Update->getPointerOperand(), sizeOf(I.getType()), Update->getAlign());
    } else if (auto *Swap = dyn_cast<AtomicCmpXchgInst>(&I)) {
      check(Write, Swap->getPointerOperand(), sizeOf(Swap->getNewValOperand()->getType()), Swap->getAlign());
    } else if (isa<AddrSpaceCastInst>(I)) {
      B.SetInsertPoint(I.getNextNode());
      check(Cast, &I, B.getInt64(0), {});
    } else if (auto *Slot = dyn_cast<AllocaInst>(&I)) {
      if (const auto Size = Slot->getAllocationSize(Layout))
        Slot->replaceAllUsesWith(skewedSlot(*Size, Slot->getAlign()));
    } else if (auto *Call = dyn_cast<CallInst>(&I)) {
      instrumentCall(*Call);
    }
  }

  void instrument(Function &F) {
    Where = text(F.getName());
    const SmallVector<Instruction *> Original(make_pointer_range(instructions(F)));
    B.SetInsertPoint(Original.front());
    for (Argument &A : F.args())
      receive(A);
    for (Instruction *I : Original)
      instrument(*I);
  }

  // Makes a function that takes the addresses of the kernel's parameters, and adds a row for it.
  void wrapKernel(Function &K, SmallVector<Constant *> &Rows) {
    auto *Thread = Function::Create(FunctionType::get(B.getVoidTy(), {Ptr}, false),
                                    GlobalValue::InternalLinkage, "cuda.thread", M);
    B.SetInsertPoint(BasicBlock::Create(Ctx, "", Thread));
    SmallVector<Value *> Args;
    SmallVector<uint64_t> Aligns;
    for (const Argument &A : K.args()) {
      Value *Address = B.CreateLoad(Ptr, B.CreateConstGEP1_32(Ptr, Thread->getArg(0), A.getArgNo()));
      Args.push_back(A.hasByValAttr() ? Address : B.CreateLoad(A.getType(), Address));
      Aligns.push_back((A.hasByValAttr() ? alignOf(A) : Layout.getABITypeAlign(A.getType())).value());
    }
    B.CreateCall(&K, Args);
    B.CreateRetVoid();
    Rows.append({text(K.getName()), Thread, data(ConstantDataArray::get(Ctx, Aligns))});
    K.setCallingConv(CallingConv::C);
  }

  void placeGlobals() {
    SmallVector<Constant *> Rows;
    for (GlobalVariable *G : SmallVector<GlobalVariable *>(make_pointer_range(M.globals()))) {
      if (!G->hasInitializer() || G->hasAppendingLinkage()) {
        if (!G->use_empty())
          refuse("device code uses " + G->getName() + ", which it does not define");
        G->eraseFromParent();
        continue;
      }
      const uint64_t Skew = G->getPointerAlignment(Layout).value();
      auto *Init = ConstantStruct::getAnon(
          {Constant::getNullValue(ArrayType::get(B.getInt8Ty(), Skew)), G->getInitializer()}, true);
      auto *Placed = new GlobalVariable(M, Init->getType(), false, GlobalValue::InternalLinkage, Init, "",
                                        nullptr, GlobalValue::NotThreadLocal, G->getAddressSpace());
      Placed->setAlignment(Align(2 * Skew));
      Constant *Address = ConstantExpr::getGetElementPtr(B.getInt8Ty(), Placed, B.getInt64(Skew));
      Rows.append({Address, B.getInt64(Layout.getTypeAllocSize(G->getValueType())),
                   B.getInt64(std::max(G->getAddressSpace(), 1U))});
      G->replaceAllUsesWith(Address);
      G->eraseFromParent();
    }
    table("cuda_variables", Rows);
  }

  void run() {
    StripDebugInfo(M);
    placeGlobals();
    SmallVector<Constant *> Kernels;
    for (Function *F : SmallVector<Function *>(make_pointer_range(M))) {
      if (F->getName().starts_with("llvm.nvvm.")) {
        std::string Name = ("cuda_" + F->getName().drop_front(10)).str();
        llvm::replace(Name, '.', '_');
        F->setName(Name);
        F->setAttributes({});
      }
      if (F->isDeclaration())
        continue;
      instrument(*F);
      if (F->getCallingConv() == CallingConv::PTX_Kernel)
        wrapKernel(*F, Kernels);
      F->setLinkage(GlobalValue::InternalLinkage);
      F->setComdat(nullptr);
    }
    // Each callee now makes its own copies.
    for (Function &F : M)
      if (!F.isIntrinsic())
        F.setAttributes({});
    table("cuda_kernels", Kernels);
    M.setTargetTriple(Triple("x86_64-pc-linux-gnu"));
    M.setDataLayout(M.getTargetTriple().computeDataLayout());
  }
};

} // namespace

int main(int Argc, char **Argv) {
  if (Argc != 3)
    refuse("usage: retarget IN OUT.bc");
  LLVMContext Ctx;
  const std::unique_ptr<Module> M = readModule(Argv[1], Ctx);
  Retargeter{*M}.run();
  if (verifyModule(*M, &errs()))
    refuse("retargeting produced invalid IR");
  WriteBitcodeToFile(*M, *openOutput(Argv[2]));
}
