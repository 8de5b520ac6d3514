// Turns a fully linked nvptx64 OpenMP device module into an instrumented
// x86-64 module that runs on gpu.c.  Usage: retarget IN OUT.bc
//
// Nothing is optimized here: what runs is what the optimizer under test left. Only code that can never run
// is dropped, so that it need not be compiled.
#include "tool.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

// Indices into goc_count; keep in step with gpu.h.
enum Counter { Instructions, AllocShared, IndirectCalls };

// Whether a call may pass V for A. Functions that are exported or whose address is taken may get anything.
static bool mayReceive(const Argument &A, const ConstantInt *V) {
  const Function &F = *A.getParent();
  return !F.hasLocalLinkage() || any_of(F.uses(), [&](const Use &U) {
    auto *Call = dyn_cast<CallBase>(U.getUser());
    if (!Call || !Call->isCallee(&U) || Call->getFunctionType() != F.getFunctionType())
      return true;
    const Value *Passed = Call->getArgOperand(A.getArgNo());
    return Passed == V || !isa<ConstantInt>(Passed);
  });
}

// The runtime calls a parallel region through a switch with a case for each number of captures, which is
// most of an unoptimized program's code. A switch counts as one instruction however many cases it has, so
// dropping those that no caller selects changes no count.
static void dropUnselectedCases(Function &F) {
  for (BasicBlock &BB : F) {
    auto *Switch = dyn_cast<SwitchInst>(BB.getTerminator());
    auto *A = Switch ? dyn_cast<Argument>(Switch->getCondition()) : nullptr;
    if (!A)
      continue;
    Switch->setMetadata(LLVMContext::MD_prof, nullptr);
    for (auto Case = Switch->case_begin(); Case != Switch->case_end();) {
      if (mayReceive(*A, Case->getCaseValue())) {
        ++Case;
        continue;
      }
      Case->getCaseSuccessor()->removePredecessor(&BB, /*KeepOneInputPHIs=*/true);
      Case = Switch->removeCase(Case);
    }
  }
  EliminateUnreachableBlocks(F, nullptr, /*KeepOneInputPHIs=*/true);
}

namespace {
struct Retargeter {
  Module &M;
  LLVMContext &Ctx = M.getContext();
  IRBuilder<> B{Ctx};
  Type *I64 = B.getInt64Ty();
  PointerType *Ptr = B.getPtrTy();
  Constant *Null = ConstantPointerNull::get(Ptr);

  CallInst *call(StringRef Name, ArrayRef<Value *> Args) {
    SmallVector<Type *> Types;
    for (Value *A : Args)
      Types.push_back(A->getType());
    auto *Ty = FunctionType::get(B.getVoidTy(), Types, false);
    return B.CreateCall(M.getOrInsertFunction(Name, Ty), Args);
  }

  Constant *data(Constant *Init) {
    return new GlobalVariable(M, Init->getType(), true, GlobalValue::PrivateLinkage, Init, "goc.data");
  }

  Constant *text(StringRef S) { return data(ConstantDataArray::getString(Ctx, S)); }

  void count(Counter C, uint64_t N) {
    Value *P = B.CreateConstGEP1_32(I64, M.getOrInsertGlobal("goc_count", I64), C);
    B.CreateStore(B.CreateAdd(B.CreateLoad(I64, P), B.getInt64(N)), P);
  }

  // Accesses to the function's own stack slots and to constants cannot be seen
  // by another thread, so they are neither checked nor preemption points.
  void access(Value *P, MaybeAlign A) {
    const Value *Base = getUnderlyingObject(P);
    unsigned Space = P->getType()->getPointerAddressSpace();
    auto *G = dyn_cast<GlobalVariable>(Base);
    if (Space == 0 && (isa<AllocaInst>(Base) || (G && G->isConstant())))
      return;
    call("goc_access", {B.CreatePtrToInt(P, I64), B.getInt64(A.valueOrOne().value()), B.getInt64(Space)});
  }

  static bool isFree(const Instruction &I) {
    auto *II = dyn_cast<IntrinsicInst>(&I);
    return isa<PHINode, AllocaInst>(I) || (II && II->isAssumeLikeIntrinsic());
  }

  // Gives undef and poison a loud value instead of a stale register.
  void pinUndef(Instruction &I) {
    for (Use &U : I.operands()) {
      if (!isa<UndefValue>(U))
        continue;
      APInt Junk = APInt::getSplat(64, APInt(8, 0xA5));
      if (U->getType()->isIntegerTy())
        U = B.getInt(Junk.zextOrTrunc(U->getType()->getIntegerBitWidth()));
      else if (U->getType()->isPointerTy())
        U = ConstantExpr::getIntToPtr(B.getInt(Junk), U->getType());
    }
  }

  void instrumentCall(CallInst &C) {
    C.setTailCallKind(CallInst::TCK_None);
    if (C.getCallingConv() == CallingConv::PTX_Device)
      C.setCallingConv(CallingConv::C);
    if (C.isInlineAsm()) {
      StringRef Asm = cast<InlineAsm>(C.getCalledOperand())->getAsmString();
      if (!Asm.empty())
        refuse("inline PTX is not supported: " + Asm);
      return;
    }
    if (auto *Mem = dyn_cast<MemIntrinsic>(&C)) {
      access(Mem->getRawDest(), {});
      if (auto *Copy = dyn_cast<MemTransferInst>(Mem))
        access(Copy->getRawSource(), {});
      return;
    }
    auto *Callee = dyn_cast<Function>(C.getCalledOperand()->stripPointerCasts());
    if (!Callee) {
      count(IndirectCalls, 1);
      call("goc_indirect", {B.CreatePtrToInt(C.getCalledOperand(), I64)});
      return;
    }
    if (Callee->getName().starts_with("__kmpc_alloc_shared"))
      count(AllocShared, 1);
    switch (Callee->getIntrinsicID()) {
    case Intrinsic::vastart:
      refuse("variadic device functions are not supported");
    case Intrinsic::assume:
      call("goc_assume", {B.CreateZExt(C.getArgOperand(0), I64)});
      break;
    case Intrinsic::trap:
    case Intrinsic::debugtrap:
      call("goc_trap", {});
      break;
    case Intrinsic::lifetime_start:
    case Intrinsic::lifetime_end:
      break;
    default:
      if (Callee->getName().starts_with("llvm.nvvm."))
        C.setAttributes({});
      return;
    }
    C.eraseFromParent();
  }

  void instrument(BasicBlock &BB) {
    SmallVector<Instruction *> Original(make_pointer_range(BB));
    B.SetInsertPoint(BB.getFirstInsertionPt());
    count(Instructions, count_if(BB, [](auto &I) { return !isFree(I); }));
    for (Instruction *I : Original) {
      pinUndef(*I);
      B.SetInsertPoint(I);
      if (isa<LoadInst, StoreInst>(I))
        access(getLoadStorePointerOperand(I), getLoadStoreAlignment(I));
      else if (auto *A = dyn_cast<AtomicRMWInst>(I))
        access(A->getPointerOperand(), A->getAlign());
      else if (auto *A = dyn_cast<AtomicCmpXchgInst>(I))
        access(A->getPointerOperand(), A->getAlign());
      else if (isa<UnreachableInst>(I))
        call("goc_unreachable", {});
      else if (auto *C = dyn_cast<CallInst>(I))
        instrumentCall(*C);
      else if (auto *A = dyn_cast<AllocaInst>(I)) {
        B.SetInsertPoint(A->getNextNode());
        // Passed as a pointer: behind a ptrtoint, argument copy elision would
        // miss this write and let the slot share storage with an argument.
        if (auto Size = A->getAllocationSize(M.getDataLayout()))
          call("goc_scribble", {B.CreateAddrSpaceCast(A, Ptr), B.getInt64(*Size)});
      }
    }
  }

  // The kernel's name goes to a host function that launches the whole grid.
  void wrapKernel(Function &K, Constant *Image) {
    std::string Name = K.getName().str();
    Constant *Env = M.getNamedGlobal(Name + "_kernel_environment");
    if (!Env)
      refuse("kernel " + Name + " has no kernel environment");
    K.setName(Name + ".device");
    K.setLinkage(GlobalValue::InternalLinkage);

    auto *Thread = Function::Create(FunctionType::get(B.getVoidTy(), {Ptr}, false),
                                    GlobalValue::InternalLinkage, "goc.thread", M);
    Thread->addFnAttr("frame-pointer", "all");
    B.SetInsertPoint(BasicBlock::Create(Ctx, "", Thread));
    SmallVector<Value *> Args;
    for (Argument &A : K.args())
      Args.push_back(B.CreateLoad(A.getType(), B.CreateConstGEP1_32(I64, Thread->getArg(0), A.getArgNo())));
    B.CreateCall(&K, Args);
    B.CreateRetVoid();

    SmallVector<Type *> Words(K.arg_size(), I64);
    auto *Entry = Function::Create(FunctionType::get(B.getVoidTy(), Words, false),
                                   GlobalValue::ExternalLinkage, Name, M);
    B.SetInsertPoint(BasicBlock::Create(Ctx, "", Entry));
    Value *Slots = B.CreateAlloca(I64, B.getInt32(K.arg_size() + 1));
    for (Argument &A : Entry->args())
      B.CreateStore(&A, B.CreateConstGEP1_32(I64, Slots, A.getArgNo()));
    call("goc_launch", {Image, text(Name), Env, Thread, Slots});
    B.CreateRetVoid();
  }

  void bindDeclaration(Function &F) {
    std::string Name = F.getName().str();
    StringRef N = Name;
    if (F.use_empty())
      return;
    if (N.starts_with("__kmpc_") || N.starts_with("omp_"))
      refuse("device code calls " + N + ", which the linked module does not define");
    if (N.consume_front("llvm.nvvm.") || N == "malloc" || N == "free" || N == "vprintf") {
      std::string New = ("goc_" + N).str();
      llvm::replace(New, '.', '_');
      F.setName(New);
      F.setAttributes({});
      F.setLinkage(GlobalValue::ExternalLinkage);
    }
    if (!F.isIntrinsic()) {
      F.setVisibility(GlobalValue::DefaultVisibility);
      F.setDSOLocal(false);
    }
  }

  // Returns a null-terminated table of {address, size} of the shared globals.
  Constant *placeGlobals() {
    SmallVector<Constant *> Shared;
    for (GlobalVariable &G : M.globals()) {
      if (G.getName() == "__omp_rtl_device_environment") {
        // Debug kind, device count, device number, dynamic shared bytes, clock
        // frequency, indirect call table and its size, hardware parallelism.
        const uint64_t Values[] = {0, 1, 0, 0, 1000000000, 0, 0, 2048};
        auto *Ty = cast<StructType>(G.getValueType());
        SmallVector<Constant *> Fields;
        for (auto [FieldTy, V] : zip_equal(Ty->elements(), Values))
          Fields.push_back(ConstantInt::get(FieldTy, V));
        G.setInitializer(ConstantStruct::get(Ty, Fields));
        G.setLinkage(GlobalValue::InternalLinkage);
      }
      if (G.getAddressSpace() != 3)
        continue;
      if (G.hasInitializer() && !isa<UndefValue>(G.getInitializer()) && !G.getInitializer()->isNullValue())
        refuse("shared memory cannot have an initializer: " + G.getName());
      G.setInitializer(Constant::getNullValue(G.getValueType()));
      G.setLinkage(GlobalValue::InternalLinkage);
      G.setConstant(false);
      G.setSection("goc_shared");
      Shared.push_back(ConstantExpr::getPtrToInt(&G, I64));
      Shared.push_back(B.getInt64(M.getDataLayout().getTypeAllocSize(G.getValueType())));
    }
    Shared.append(2, B.getInt64(0));
    return data(ConstantArray::get(ArrayType::get(I64, Shared.size()), Shared));
  }

  void run() {
    ModuleAnalysisManager NoAnalyses;
    GlobalDCEPass().run(M, NoAnalyses);
    StripDebugInfo(M);
    for (Function &F : M)
      if (F.getName().starts_with("__kmpc_parallel_") && !F.isDeclaration())
        dropUnselectedCases(F);
    SmallVector<Function *> Defined, Declared, Kernels;
    for (Function &F : M)
      (F.isDeclaration() ? Declared : Defined).push_back(&F);

    SmallVector<Constant *> Names;
    for (Function *F : Defined) {
      if (F->getCallingConv() == CallingConv::PTX_Kernel)
        Kernels.push_back(F);
      if (is_contained({CallingConv::PTX_Kernel, CallingConv::PTX_Device}, F->getCallingConv()))
        F->setCallingConv(CallingConv::C);
      F->removeFnAttr("target-cpu");
      F->removeFnAttr("target-features");
      F->addFnAttr("frame-pointer", "all");
      F->setComdat(nullptr);
      for (BasicBlock &BB : *F)
        instrument(BB);
      Names.append({F, text(F->getName())});
    }
    Names.append(2, Null);
    for (Function *F : Declared)
      bindDeclaration(*F);

    Constant *Image = data(ConstantStruct::getAnon(
        {data(ConstantArray::get(ArrayType::get(Ptr, Names.size()), Names)), placeGlobals()}));
    for (Function *K : Kernels)
      wrapKernel(*K, Image);

    M.setTargetTriple(Triple("x86_64-pc-linux-gnu"));
    M.setDataLayout(M.getTargetTriple().computeDataLayout());
  }
};
} // namespace

int main(int Argc, char **Argv) {
  if (Argc != 3)
    refuse("usage: retarget IN OUT.bc");
  LLVMContext Ctx;
  std::unique_ptr<Module> M = readModule(Argv[1], Ctx);
  if (!M->getTargetTriple().isNVPTX())
    refuse("the device module is not for nvptx64");
  Retargeter{*M}.run();
  if (verifyModule(*M, &errs()))
    refuse("retargeting produced invalid IR");
  WriteBitcodeToFile(*M, *openOutput(Argv[2]));
}
