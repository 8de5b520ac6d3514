// Flattens functions and globals into the records of read.h.
//
// Several readers may work on one module at once, so nothing here may write to the module or its context.
// That is why each has its own copy of the data layout, which caches struct layouts as it is used.
#include "read.h"

#include "metadata.h"
#include "symbols.h"
#include "tables.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace optimist;

namespace {

constexpr uint64_t Unknown = UINT64_MAX;
constexpr unsigned MaxSpace = UINT16_MAX;
// Constants nested deeper than this are opaque.
constexpr unsigned MaxDepth = 16;
// So are the parts of an initializer that would take it past this many pieces.
constexpr unsigned MaxPieces = 4096;

template <typename T> RawSlice<T> slice(const SmallVectorImpl<T> &Items) {
  return {Items.data(), Items.size()};
}

// The C API's opcodes, by LLVM's own, which start at one.
constexpr LLVMOpcode Opcodes[] = {
#define HANDLE_INST(Number, Name, Class) LLVM##Name,
#include "llvm/IR/Instruction.def"
};

bool isData(const Type *T, unsigned Depth = 0) {
  if (T->isIntegerTy() || T->isFloatingPointTy())
    return true;
  return Depth < 3 && (T->isAggregateType() || T->isVectorTy()) && T->getNumContainedTypes() <= 16 &&
         all_of(T->subtypes(), [&](const Type *Part) { return isData(Part, Depth + 1); });
}

LLVM_ATTRIBUTE_NOINLINE RawType rawType(const Type *T) {
  if (T->isPointerTy() && T->getPointerAddressSpace() <= MaxSpace)
    return {TypeKind::Pointer, static_cast<uint16_t>(T->getPointerAddressSpace())};
  if (T->isIntegerTy() && T->getIntegerBitWidth() <= 64)
    return {TypeKind::Int, static_cast<uint16_t>(T->getIntegerBitWidth())};
  if (T->isVoidTy())
    return {TypeKind::Void, 0};
  if (T->isFloatingPointTy())
    return {T->isFloatTy() ? TypeKind::Single : T->isDoubleTy() ? TypeKind::Double : TypeKind::Float, 0};
  return {isData(T) ? TypeKind::Data : TypeKind::Other, 0};
}

RawValue rawValue(ValueKind Kind, RawType T, uint32_t Index = 0, int64_t Number = 0) {
  return {Kind, T.Kind, T.Number, Index, Number};
}

RawValue rawInt(int64_t Number, uint16_t Bits = 64) {
  return rawValue(ValueKind::Int, {TypeKind::Int, Bits}, 0, Number);
}

uint32_t saturate(uint64_t Number) { return std::min<uint64_t>(Number, UINT32_MAX); }

RawLinkage rawLinkage(const GlobalValue &G) {
  if (G.isDeclaration())
    return G.hasExternalWeakLinkage() || G.isAbsoluteSymbolRef() ? RawLinkage::Optional
                                                                 : RawLinkage::Declared;
  if (G.hasAppendingLinkage())
    return RawLinkage::Replaceable;
  if (G.isDefinitionExact())
    return G.hasLocalLinkage() ? RawLinkage::Local : RawLinkage::Exported;
  return G.isInterposable() ? RawLinkage::Replaceable : RawLinkage::Equivalent;
}

uint8_t rawOrdering(AtomicOrdering Ordering) {
  return Ordering == AtomicOrdering::NotAtomic   ? 0
         : Ordering == AtomicOrdering::Unordered ? 1
         : Ordering == AtomicOrdering::Monotonic ? 2
                                                 : 3;
}

// These bundles say how to make the call, and neither run code nor touch memory.
bool hasActiveBundle(const CallBase &Call) {
  return Call.hasOperandBundles() && Call.getIntrinsicID() != Intrinsic::assume &&
         Call.hasOperandBundlesOtherThan(
             {LLVMContext::OB_funclet, LLVMContext::OB_kcfi, LLVMContext::OB_convergencectrl});
}

// The search for a handler passes over cleanups.
bool catchesAll(const LandingPadInst &Pad) {
  return !Pad.isCleanup() && any_of(seq(Pad.getNumClauses()), [&](unsigned Index) {
    const Constant *Clause = Pad.getClause(Index);
    return Pad.isCatch(Index) ? Clause->isNullValue() : Clause->getType()->getArrayNumElements() == 0;
  });
}

class Reader {
public:
  Reader(const Module &M, Symbols &All)
      : Layout(M.getDataLayout()), IndexBits(Layout.getIndexSizeInBits(0)), All(All), Hide(All) {}

  RawFunction function(const Function &F) {
    Types.clear(), Callbacks.clear();
    for (const Type *T : F.getFunctionType()->subtypes())
      Types.push_back(type(T));
    readCallbacks(F, Callbacks);
    if (F.getNumOperands() != 0)
      Hide.operandsOf(F);
    body(F);
    const StringRef Name = F.getIntrinsicID() ? Intrinsic::getBaseName(F.getIntrinsicID()) : StringRef();
    return {slice(Types),
            {reinterpret_cast<const void *const *>(Locals.Values.data()), Locals.Values.size()},
            Insts.slice(),
            Operands.slice(),
            Uses.slice(),
            slice(References),
            slice(Calls),
            slice(Starts),
            slice(Edges),
            slice(Incoming),
            slice(Promises),
            slice(Callbacks),
            {Name.begin(), Name.size()},
            F.getAttributes().getRawPointer(),
            F.getAddressSpace(),
            rawLinkage(F),
            F.isVarArg(),
            !F.hasLocalLinkage(),
            F.hasPrologueData() || F.hasGC()};
  }

  RawGlobal global(const GlobalVariable &G) {
    Pieces.clear();
    if (G.hasInitializer()) {
      pieces(*G.getInitializer(), 0, 0);
      Hide.operandsOf(G);
    }
    const uint64_t Size =
        G.getValueType()->isSized() ? bytes(Layout.getTypeAllocSize(G.getValueType())) : Unknown;
    return {slice(Pieces),
            Size == Unknown ? 0 : Size,
            G.getPointerAlignment(Layout).value(),
            G.getAddressSpace(),
            rawLinkage(G),
            G.isConstant(),
            G.isThreadLocal(),
            G.hasSection(),
            G.hasDefinitiveInitializer() && !G.hasAppendingLinkage(),
            !G.hasLocalLinkage() || G.hasSection() || G.isExternallyInitialized()};
  }

  uint64_t pointeeSize(Type *T) const {
    const uint64_t Size = T->isSized() ? bytes(Layout.getTypeAllocSize(T)) : Unknown;
    return Size == Unknown ? 0 : Size;
  }

private:
  const DataLayout Layout;
  const unsigned IndexBits; // Of address space 0.
  const Symbols &All;
  Hider Hide;
  TypeCache<RawType> Kinds;
  TypeCache<uint64_t> StoreSizes, Strides;
  TypeCache<const StructLayout *> Structs;

  Numbering Locals;
  Buffer<RawInst> Insts;
  Buffer<RawValue> Operands;
  Buffer<RawUse> Uses;
  SmallVector<RawType, 0> Types;
  SmallVector<RawReference, 0> References;
  SmallVector<RawCall, 0> Calls;
  SmallVector<RawBlockStart, 0> Starts;
  SmallVector<RawEdge, 0> Edges;
  SmallVector<uint32_t, 0> Incoming, BlockIds;
  SmallVector<uint32_t, 0> Annotated; // The loads that have metadata.
  SmallVector<RawPromises, 0> Promises;
  SmallVector<int64_t, 0> Callbacks;
  SmallVector<RawPiece, 0> Pieces;
  // The instruction that is being read.
  uint32_t Current = 0;

  static uint64_t bytes(TypeSize Size) { return Size.isScalable() ? Unknown : Size.getFixedValue(); }

  LLVM_ATTRIBUTE_ALWAYS_INLINE RawType type(const Type *T) {
    return Kinds.get(T, [&] { return rawType(T); });
  }

  uint64_t storeSize(Type *T) {
    return StoreSizes.get(T, [&] { return bytes(Layout.getTypeStoreSize(T)); });
  }

  uint64_t stride(Type *T) {
    return Strides.get(T, [&] { return bytes(Layout.getTypeAllocSize(T)); });
  }

  uint64_t fieldOffset(StructType *T, unsigned Field) {
    return bytes(Structs.get(T, [&] { return Layout.getStructLayout(T); })->getElementOffset(Field));
  }

  // A value that is neither an instruction nor an argument.
  RawValue constant(const Value &V) {
    const RawType T = type(V.getType());
    if (isa<Function>(V))
      return rawValue(ValueKind::Function, T, All.Numbers[V]);
    if (const auto *Int = dyn_cast<ConstantInt>(&V); Int && T.Kind == TypeKind::Int)
      return rawInt(Int->getSExtValue(), T.Number);
    if (T.Kind == TypeKind::Pointer && isa<ConstantPointerNull>(V))
      return rawValue(ValueKind::Null, T);
    if (const auto *Real = dyn_cast<ConstantFP>(&V);
        Real && (T.Kind == TypeKind::Single || T.Kind == TypeKind::Double))
      return rawValue(ValueKind::Float, T, 0,
                      static_cast<int64_t>(Real->getValueAPF().bitcastToAPInt().getZExtValue()));
    if (isa<UndefValue>(V))
      return rawValue(isa<PoisonValue>(V) ? ValueKind::Poison : ValueKind::Undef, T);
    return address(V, T);
  }

  RawValue address(const Value &V, RawType T) const {
    const Value *Base = &V;
    uint64_t Offset = 0;
    for (unsigned Depth = 0; Depth < MaxDepth && isa<ConstantExpr>(Base) && T.Kind == TypeKind::Pointer;
         Depth++) {
      if (const auto *Gep = dyn_cast<GEPOperator>(Base)) {
        APInt Step(Layout.getIndexTypeSizeInBits(Gep->getType()), 0);
        if (Step.getBitWidth() > 64 || !Gep->accumulateConstantOffset(Layout, Step))
          break;
        Offset += Step.getSExtValue();
      } else if (!isa<AddrSpaceCastOperator>(Base)) {
        break;
      }
      Base = cast<User>(Base)->getOperand(0);
    }
    if (isa<GlobalVariable>(Base))
      return rawValue(ValueKind::Global, T, All.Numbers[*Base] - All.Functions, static_cast<int64_t>(Offset));
    return rawValue(ValueKind::Opaque, T);
  }

  void pieces(const Constant &C, uint64_t Offset, unsigned Depth) {
    Type *T = C.getType();
    const uint64_t Size = storeSize(T);
    if (Size == 0 || Size == Unknown)
      return;
    if (isa<ConstantStruct, ConstantArray>(C) && Depth < MaxDepth &&
        Pieces.size() + C.getNumOperands() <= MaxPieces) {
      auto *Struct = dyn_cast<StructType>(T);
      for (const unsigned Index : seq(C.getNumOperands())) {
        const uint64_t At = Struct ? fieldOffset(Struct, Index) : Index * stride(T->getArrayElementType());
        pieces(*cast<Constant>(C.getOperand(Index)), Offset + At, Depth + 1);
      }
      return;
    }
    // The data is in the host's byte order.
    const auto *Data = dyn_cast<ConstantDataArray>(&C);
    const bool IsPlain =
        Data && Layout.isLittleEndian() && sys::IsLittleEndianHost && Data->getRawDataValues().size() == Size;
    Pieces.push_back({Offset, Size, IsPlain ? Data->getRawDataValues().data() : nullptr, constant(C),
                      isa<ConstantAggregateZero>(C)});
  }

  static const ConstantInt *smallInt(const Value &V) {
    const auto *Int = dyn_cast<ConstantInt>(&V);
    return Int && Int->getBitWidth() <= 64 && Int->getType()->isIntegerTy() ? Int : nullptr;
  }

  // Adds an operand to the current instruction, unless it is a label.
  LLVM_ATTRIBUTE_ALWAYS_INLINE void operand(const Value &V) {
    if (isa<Instruction>(V)) {
      const uint32_t Number = Locals[V];
      Operands.push(rawValue(ValueKind::Inst, {}, Number));
      Uses.push({Number, Current});
    } else if (const auto *Arg = dyn_cast<Argument>(&V)) {
      Operands.push(rawValue(ValueKind::Argument, {}, Arg->getArgNo()));
      Uses.push({static_cast<uint32_t>(Locals.Values.size()) + Arg->getArgNo(), Current});
    } else if (const ConstantInt *Int = smallInt(V)) {
      Operands.push(rawInt(Int->getSExtValue(), Int->getBitWidth()));
    } else if (!isa<BasicBlock>(V)) {
      otherOperand(V);
    }
  }

  LLVM_ATTRIBUTE_NOINLINE void otherOperand(const Value &V) {
    const RawValue Raw = constant(V);
    if (Raw.Kind == ValueKind::Function || Raw.Kind == ValueKind::Global)
      References.push_back({Current, Operands.size()});
    else if (Raw.Kind == ValueKind::Opaque && isa<Constant>(V) && !isa<GlobalValue>(V))
      Hide.operandsOf(cast<Constant>(V));
    Operands.push(Raw);
  }

  LLVM_ATTRIBUTE_ALWAYS_INLINE void operands(ArrayRef<Use> Some) {
    for (const Use &One : Some)
      operand(*One.get());
  }

  // Writes the base, the constant offset, and an index and a scale for each other part.
  bool gep(const GetElementPtrInst &Gep) {
    const unsigned Space = Gep.getAddressSpace();
    const unsigned Bits = Space == 0 ? IndexBits : Layout.getIndexSizeInBits(Space);
    if (!Gep.getType()->isPointerTy() || (Bits > 64 && Gep.hasIndices()))
      return false;
    const size_t First = Operands.size(), FirstUse = Uses.size(), FirstReference = References.size();
    operand(*Gep.getPointerOperand());
    Operands.push(rawInt(0));
    uint64_t Offset = 0;
    Type *Within = nullptr;
    for (const Value *Index : Gep.indices()) {
      const ConstantInt *Int = smallInt(*Index);
      uint64_t Bytes = 0, Count = Int ? Int->getSExtValue() : 0;
      if (!Within) {
        Within = Gep.getSourceElementType();
        Bytes = stride(Within);
      } else if (auto *Struct = dyn_cast<StructType>(Within)) {
        Within = Struct->getElementType(Count);
        Bytes = fieldOffset(Struct, std::exchange(Count, 1));
      } else {
        // A vector's elements have no padding between them.
        const bool IsPacked = Within->isVectorTy();
        Within = Within->getContainedType(0);
        Bytes = IsPacked ? storeSize(Within) : stride(Within);
      }
      if (Bytes == Unknown) {
        Operands.truncate(First), Uses.truncate(FirstUse), References.truncate(FirstReference);
        return false;
      }
      Offset += Bytes * Count;
      if (!Int) {
        operand(*Index);
        Operands.push(rawInt(static_cast<int64_t>(Bytes)));
      }
    }
    Operands[First + 1].Number = SignExtend64(Offset, std::min(Bits, 64U));
    return true;
  }

  template <typename T> void access(RawInst &Raw, const T &I, Type *Accessed, AtomicOrdering Ordering) {
    Raw.Number = saturate(storeSize(Accessed));
    Raw.AlignLog2 = Log2(I.getAlign());
    Raw.Ordering = rawOrdering(Ordering);
    Raw.Flags |=
        (I.isVolatile() ? Volatile : 0) | (I.getSyncScopeID() == SyncScope::SingleThread ? SingleThread : 0);
  }

  static uint16_t fenceFlags(const FenceInst &Fence) {
    const StringRef Scope = Fence.getContext().getSyncScopeName(Fence.getSyncScopeID()).value_or("");
    return (Fence.getSyncScopeID() == SyncScope::SingleThread ? SingleThread : 0) |
           (Scope == "workgroup" || Scope == "block" ? BlockScope : 0) |
           (isReleaseOrStronger(Fence.getOrdering()) ? Releases : 0) |
           (isAcquireOrStronger(Fence.getOrdering()) ? Acquires : 0);
  }

  void call(RawInst &Raw, const CallBase &Call) {
    const auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
    const bool Differs = Callee && (Callee->getFunctionType() != Call.getFunctionType() ||
                                    Callee->getCallingConv() != Call.getCallingConv());
    const CalleeKind Kind = Differs || hasActiveBundle(Call) ? CalleeKind::Irregular
                            : Callee                         ? CalleeKind::Direct
                            : Call.isInlineAsm()             ? CalleeKind::Assembly
                                                             : CalleeKind::Indirect;
    operands({Call.op_begin(), Call.op_end() - 1});
    if (Kind == CalleeKind::Direct)
      Operands.push(rawValue(ValueKind::Function, {}, All.Numbers[*Callee]));
    else
      operand(*Call.getCalledOperand());
    Raw.Detail = Calls.size();
    Calls.push_back({Call.getAttributes().getRawPointer(), Current, Call.arg_size(), Raw.FirstOperand,
                     Operands.size(), Kind});
    if (const auto *Plain = dyn_cast<CallInst>(&Call))
      Raw.Flags |= (Plain->isMustTailCall() ? MustTail : 0) | (Plain->isTailCall() ? Tail : 0);
    if (Raw.Type.Kind != TypeKind::Void && Call.hasMetadataOtherThanDebugLoc() &&
        Call.hasPoisonGeneratingMetadata())
      Raw.Flags |= MayPoison;
  }

  // Fills in what is particular to the instruction. Returns whether that includes its operands.
  LLVM_ATTRIBUTE_ALWAYS_INLINE bool particulars(RawInst &Raw, const Instruction &I) {
    switch (I.getOpcode()) {
    case Instruction::Load: {
      const auto &Load = cast<LoadInst>(I);
      access(Raw, Load, I.getType(), Load.getOrdering());
      if (I.hasMetadataOtherThanDebugLoc())
        Annotated.push_back(Current);
      operand(*Load.getPointerOperand());
      return true;
    }
    case Instruction::Store: {
      const auto &Store = cast<StoreInst>(I);
      access(Raw, Store, Store.getValueOperand()->getType(), Store.getOrdering());
      operand(*Store.getValueOperand());
      operand(*Store.getPointerOperand());
      return true;
    }
    case Instruction::GetElementPtr: {
      const GEPNoWrapFlags Wrap = cast<GEPOperator>(I).getNoWrapFlags();
      const bool IsTakenApart = gep(cast<GetElementPtrInst>(I));
      Raw.Flags |= (Wrap.hasNoUnsignedWrap() ? NoUnsignedWrap : 0) |
                   (Wrap.hasNoUnsignedSignedWrap() ? NoSignedWrap : 0) | (Wrap.isInBounds() ? InBounds : 0) |
                   (IsTakenApart ? 0 : Special);
      return IsTakenApart;
    }
    case Instruction::Call:
    case Instruction::Invoke:
      call(Raw, cast<CallBase>(I));
      return true;
    case Instruction::Br:
      if (cast<BranchInst>(I).isConditional())
        operand(*cast<BranchInst>(I).getCondition());
      return true;
    case Instruction::Switch:
      operand(*cast<SwitchInst>(I).getCondition());
      for (const auto &Case : cast<SwitchInst>(I).cases())
        otherOperand(*Case.getCaseValue());
      return true;
    case Instruction::ICmp:
      Raw.Number = cast<ICmpInst>(I).getPredicate() - CmpInst::FIRST_ICMP_PREDICATE;
      break;
    case Instruction::PHI:
      Raw.Detail = Incoming.size();
      for (const BasicBlock *Block : cast<PHINode>(I).blocks())
        Incoming.push_back(BlockIds[Block->getNumber()]);
      break;
    case Instruction::Alloca: {
      const std::optional<TypeSize> Size = cast<AllocaInst>(I).getAllocationSize(Layout);
      Raw.Number = saturate(Size ? bytes(*Size) : Unknown);
      Raw.AlignLog2 = Log2(cast<AllocaInst>(I).getAlign());
      break;
    }
    case Instruction::ExtractValue:
      Raw.Number = onlyIndex(cast<ExtractValueInst>(I).getIndices());
      break;
    case Instruction::InsertValue:
      Raw.Number = onlyIndex(cast<InsertValueInst>(I).getIndices());
      break;
    case Instruction::LandingPad:
      Raw.Flags |= catchesAll(cast<LandingPadInst>(I)) ? Special : 0;
      break;
    case Instruction::AtomicRMW:
      access(Raw, cast<AtomicRMWInst>(I), I.getType(), cast<AtomicRMWInst>(I).getOrdering());
      break;
    case Instruction::AtomicCmpXchg: {
      const auto &Swap = cast<AtomicCmpXchgInst>(I);
      access(Raw, Swap, Swap.getNewValOperand()->getType(), Swap.getMergedOrdering());
      break;
    }
    case Instruction::Fence:
      Raw.Flags |= fenceFlags(cast<FenceInst>(I));
      break;
    default:
      if (const auto *Wrapping = dyn_cast<OverflowingBinaryOperator>(&I))
        Raw.Flags |= (Wrapping->hasNoUnsignedWrap() ? NoUnsignedWrap : 0) |
                     (Wrapping->hasNoSignedWrap() ? NoSignedWrap : 0);
    }
    return false;
  }

  static uint32_t onlyIndex(ArrayRef<unsigned> Indices) {
    return Indices.size() == 1 ? Indices[0] : UINT32_MAX;
  }

  LLVM_ATTRIBUTE_ALWAYS_INLINE void instruction(const Instruction &I, uint32_t Block) {
    RawInst Raw{Opcodes[I.getOpcode() - 1], 0, Block, UINT32_MAX, Operands.size(),
                type(I.getType()),          0, 0,     0};
    // Every optional flag is one that can make poison, or a fast-math flag.
    Raw.Flags = (I.use_empty() ? 0 : Used) | (I.getRawSubclassOptionalData() ? MayPoison : 0);
    if (Raw.Flags & MayPoison && isa<FPMathOperator>(I))
      Raw.Flags |= FastMath | (I.hasNoNaNs() ? NoNaN : 0) | (I.hasNoInfs() ? NoInfinity : 0);
    if (!particulars(Raw, I))
      operands({I.op_begin(), I.op_end()});
    Insts.push(Raw);
  }

  template <typename Terminator> void edges(const Terminator &I, uint32_t Block) {
    for (const unsigned Index : seq(I.getNumSuccessors()))
      Edges.push_back({Block, BlockIds[I.getSuccessor(Index)->getNumber()]});
  }

  // Numbers the blocks and the instructions, and returns the number of LLVM's operands.
  size_t number(const Function &F) {
    size_t Count = 0;
    BlockIds.resize_for_overwrite(F.getMaxBlockNumber());
    for (const BasicBlock &Block : F) {
      BlockIds[Block.getNumber()] = Starts.size();
      Starts.push_back({static_cast<uint32_t>(Locals.Values.size()), 0});
      for (const Instruction &I : Block) {
        // Instructions mostly lie in memory in their order, and each link of the list is a miss without this.
        for (const unsigned Ahead : {3072, 3136, 3200})
          __builtin_prefetch(reinterpret_cast<const char *>(&I) + Ahead);
        Locals.Values.push_back(&I);
        Count += I.getNumOperands();
        if (isa<CallInst, InvokeInst>(I))
          __builtin_prefetch(cast<CallBase>(I).getCalledOperand());
      }
    }
    Starts.push_back({static_cast<uint32_t>(Locals.Values.size()), 0});
    Locals.index();
    return Count;
  }

  void body(const Function &F) {
    Locals.Values.clear(), References.clear(), Calls.clear(), Starts.clear(), Edges.clear();
    Incoming.clear(), Annotated.clear(), Promises.clear();
    const size_t Count = F.empty() ? 0 : number(F);
    // A getelementptr has up to two operands for each of LLVM's. A switch has one for each label.
    Insts.reset(Locals.Values.size()), Operands.reset(2 * Count), Uses.reset(Count);
    Current = 0;
    for (uint32_t Block = 0; Block + 1 < Starts.size(); Block++) {
      for (const uint32_t End = Starts[Block + 1].Inst; Current < End; Current++)
        instruction(*cast<Instruction>(Locals.Values[Current]), Block);
      const auto &Last = *cast<Instruction>(Locals.Values[Current - 1]);
      if (const auto *Branch = dyn_cast<BranchInst>(&Last))
        edges(*Branch, Block);
      else
        edges(Last, Block);
      Starts[Block + 1].Edge = Edges.size();
    }
    // Each of these misses the cache in the context's table. In a loop of their own, the misses overlap.
    for (const uint32_t Load : Annotated) {
      if (RawPromises Raw{}; readPromises(*cast<Instruction>(Locals.Values[Load]), Raw)) {
        Insts[Load].Detail = Promises.size();
        Insts[Load].Flags |= MayPoison;
        Promises.push_back(Raw);
      }
    }
  }
};

} // namespace

extern "C" {

Reader *optimist_reader_new(LLVMModuleRef M, Symbols *All) { return new Reader(*unwrap(M), *All); }

void optimist_reader_drop(Reader *R) { delete R; }

// The slices in the results last until the reader's next use.
void optimist_read_function(Reader *R, LLVMValueRef F, RawFunction *Out) {
  *Out = R->function(*unwrap<Function>(F));
}

void optimist_read_global(Reader *R, LLVMValueRef G, RawGlobal *Out) {
  *Out = R->global(*unwrap<GlobalVariable>(G));
}

uint64_t optimist_pointee_size(const Reader *R, LLVMAttributeRef A) {
  return R->pointeeSize(unwrap(A).getValueAsType());
}

void optimist_attribute_range(LLVMAttributeRef A, RawRange *Out) { *Out = rawRange(unwrap(A).getRange()); }

bool optimist_attribute_span(LLVMAttributeRef A, size_t Index, RawRange *Out) {
  const ArrayRef<ConstantRange> Spans = unwrap(A).getInitializes();
  if (Index < Spans.size())
    *Out = rawRange(Spans[Index]);
  return Index < Spans.size();
}
}
