// Flattens functions and globals into the records of read.h.
//
// Several readers may work on one module at once, so nothing here may write to the module or its context.
// That is why each has its own copy of the data layout, which caches struct layouts as it is used.
#include "read.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace {

constexpr uint64_t Unknown = UINT64_MAX;
constexpr unsigned MaxSpace = UINT16_MAX;
// Constants nested deeper than this are opaque.
constexpr unsigned MaxDepth = 16;

template <typename T> RawSlice<T> slice(const SmallVectorImpl<T> &Items) {
  return {Items.data(), Items.size()};
}

bool isData(const Type *T, unsigned Depth = 0) {
  if (T->isIntegerTy() || T->isFloatingPointTy())
    return true;
  return Depth < 3 && (T->isAggregateType() || T->isVectorTy()) && T->getNumContainedTypes() <= 16 &&
         all_of(T->subtypes(), [&](const Type *Part) { return isData(Part, Depth + 1); });
}

RawType rawType(const Type *T) {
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

RawValue rawInt(int64_t Number, uint16_t Bits = 64) {
  return {ValueKind::Int, {TypeKind::Int, Bits}, nullptr, Number};
}

RawRange rawRange(const ConstantRange &Range) {
  if (Range.getBitWidth() > 64 || Range.isFullSet() || Range.isEmptySet())
    return {};
  return {Range.getLower().getSExtValue(), Range.getUpper().getSExtValue(), Range.getBitWidth()};
}

RawLinkage rawLinkage(const GlobalValue &G) {
  if (G.isDeclaration())
    return G.hasExternalWeakLinkage() || G.isAbsoluteSymbolRef() ? RawLinkage::Optional
                                                                 : RawLinkage::Declared;
  if (G.isInterposable() || G.hasAppendingLinkage())
    return RawLinkage::Replaceable;
  if (!G.isDefinitionExact())
    return RawLinkage::Equivalent;
  return G.hasLocalLinkage() ? RawLinkage::Local : RawLinkage::Exported;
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
  explicit Reader(const Module &M) : Layout(M.getDataLayout()) {}

  RawFunction function(const Function &F) {
    Types.clear(), Insts.clear(), Operands.clear(), Labels.clear(), Promises.clear(), Callbacks.clear();
    for (const Type *T : F.getFunctionType()->subtypes())
      Types.push_back(rawType(T));
    callbacks(F);
    BlockIds.resize(F.getMaxBlockNumber());
    uint32_t Blocks = 0;
    Edges = Calls = 0;
    for (const BasicBlock &Block : F)
      BlockIds[Block.getNumber()] = Blocks++;
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        instruction(I);
    numberOperands();
    const StringRef Name = F.getIntrinsicID() ? Intrinsic::getBaseName(F.getIntrinsicID()) : StringRef();
    return {slice(Types),
            slice(Insts),
            slice(Operands),
            slice(Labels),
            slice(Promises),
            slice(Callbacks),
            {Name.begin(), Name.size()},
            F.getAttributes().getRawPointer(),
            Blocks,
            Edges,
            Calls,
            F.getAddressSpace(),
            rawLinkage(F),
            F.isVarArg(),
            !F.hasLocalLinkage() || hasHiddenUses(F),
            F.hasPrologueData() || F.hasGC()};
  }

  RawGlobal global(const GlobalVariable &G) {
    Pieces.clear();
    if (G.hasInitializer())
      pieces(*G.getInitializer(), 0, 0);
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
            !G.hasLocalLinkage() || G.hasSection() || G.isExternallyInitialized() || hasHiddenUses(G)};
  }

  uint64_t pointeeSize(Type *T) const {
    const uint64_t Size = T->isSized() ? bytes(Layout.getTypeAllocSize(T)) : Unknown;
    return Size == Unknown ? 0 : Size;
  }

private:
  const DataLayout Layout;
  SmallVector<RawType, 0> Types;
  SmallVector<RawInst, 0> Insts;
  SmallVector<RawValue, 0> Operands;
  SmallVector<uint32_t, 0> Labels, BlockIds;
  SmallVector<RawPromises, 0> Promises;
  SmallVector<int64_t, 0> Callbacks;
  SmallVector<RawPiece, 0> Pieces;
  DenseMap<const void *, uint32_t> Numbers;
  const Instruction *Previous = nullptr;
  uint32_t Edges = 0, Calls = 0;

  SmallVector<std::pair<unsigned, MDNode *>> Attached;

  static uint64_t bytes(TypeSize Size) { return Size.isScalable() ? Unknown : Size.getFixedValue(); }

  // Whether a use would not appear in a body as this very function or global.
  bool hasHiddenUses(const Constant &C) const {
    return any_of(C.users(), [&](const User *U) {
      if (isa<Instruction>(U))
        return false;
      if (isa<ConstantExpr>(U) && value(*U).Kind == ValueKind::Global)
        return hasHiddenUses(cast<Constant>(*U));
      return !isa<Constant>(U) || isa<GlobalValue>(U) || cast<Constant>(U)->isConstantUsed();
    });
  }

  LLVM_ATTRIBUTE_ALWAYS_INLINE RawValue value(const Value &V) const {
    return isa<Instruction>(V) ? RawValue{ValueKind::Inst, {}, &V, 0} : nonInstruction(V);
  }

  RawValue nonInstruction(const Value &V) const {
    if (const auto *Arg = dyn_cast<Argument>(&V))
      return {ValueKind::Argument, {}, &V, Arg->getArgNo()};
    const RawType T = rawType(V.getType());
    if (const auto *Int = dyn_cast<ConstantInt>(&V); Int && T.Kind == TypeKind::Int)
      return rawInt(Int->getSExtValue(), T.Number);
    if (const auto *Real = dyn_cast<ConstantFP>(&V);
        Real && (T.Kind == TypeKind::Single || T.Kind == TypeKind::Double))
      return {ValueKind::Float, T, &V,
              static_cast<int64_t>(Real->getValueAPF().bitcastToAPInt().getZExtValue())};
    if (isa<UndefValue>(V))
      return {isa<PoisonValue>(V) ? ValueKind::Poison : ValueKind::Undef, T, &V, 0};
    if (isa<Function>(V))
      return {ValueKind::Function, T, &V, 0};
    if (T.Kind == TypeKind::Pointer && isa<ConstantPointerNull>(V))
      return {ValueKind::Null, T, &V, 0};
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
      return {ValueKind::Global, T, Base, static_cast<int64_t>(Offset)};
    return {ValueKind::Opaque, T, &V, 0};
  }

  void pieces(const Constant &C, uint64_t Offset, unsigned Depth) {
    Type *T = C.getType();
    const uint64_t Size = bytes(Layout.getTypeStoreSize(T));
    if (Size == 0 || Size == Unknown)
      return;
    if (isa<ConstantStruct, ConstantArray>(C) && Depth < MaxDepth) {
      auto *Struct = dyn_cast<StructType>(T);
      for (const unsigned Index : seq(C.getNumOperands())) {
        const uint64_t At = Struct
                                ? Layout.getStructLayout(Struct)->getElementOffset(Index).getFixedValue()
                                : Index * Layout.getTypeAllocSize(T->getArrayElementType()).getFixedValue();
        pieces(*cast<Constant>(C.getOperand(Index)), Offset + At, Depth + 1);
      }
      return;
    }
    // The data is in the host's byte order.
    const auto *Data = dyn_cast<ConstantDataArray>(&C);
    const bool IsPlain =
        Data && Layout.isLittleEndian() && sys::IsLittleEndianHost && Data->getRawDataValues().size() == Size;
    Pieces.push_back({Offset, Size, IsPlain ? Data->getRawDataValues().data() : nullptr, value(C),
                      isa<ConstantAggregateZero>(C)});
  }

  void callbacks(const Function &F) {
    const MDNode *All = F.hasMetadata() ? F.getMetadata(LLVMContext::MD_callback) : nullptr;
    for (const MDOperand &One : All ? All->operands() : ArrayRef<MDOperand>()) {
      // The verifier does not look at these.
      const auto *Node = dyn_cast_or_null<MDNode>(One.get());
      const auto IsNumber = [](const MDOperand &Part) {
        const auto *Number = mdconst::dyn_extract_or_null<ConstantInt>(Part);
        return Number && Number->getBitWidth() <= 64;
      };
      if (!Node || Node->getNumOperands() < 2 || !all_of(Node->operands(), IsNumber))
        continue;
      const auto Number = [](const MDOperand &Part) {
        return mdconst::extract<ConstantInt>(Part)->getSExtValue();
      };
      const ArrayRef<MDOperand> Parts = Node->operands();
      Callbacks.insert(Callbacks.end(),
                       {Number(Parts.front()), Number(Parts.back()), static_cast<int64_t>(Parts.size()) - 2});
      for (const MDOperand &Part : Parts.drop_front().drop_back())
        Callbacks.push_back(Number(Part));
    }
  }

  // Writes the base, the constant offset, and an index and a scale for each other part.
  bool gep(const GetElementPtrInst &Gep) {
    if (!Gep.getType()->isPointerTy())
      return false;
    const unsigned Bits = Layout.getIndexSizeInBits(Gep.getAddressSpace());
    const size_t First = Operands.size();
    Operands.append({value(*Gep.getPointerOperand()), rawInt(0)});
    uint64_t Offset = 0;
    for (auto Step = gep_type_begin(Gep); Step != gep_type_end(Gep); ++Step) {
      const RawValue Index = value(*Step.getOperand());
      StructType *Struct = Step.getStructTypeOrNull();
      const uint64_t Bytes = bytes(Struct ? Layout.getStructLayout(Struct)->getElementOffset(Index.Number)
                                          : Step.getSequentialElementStride(Layout));
      if (Bytes == Unknown || Bits > 64) {
        Operands.resize(First);
        return false;
      }
      if (Struct)
        Offset += Bytes;
      else if (Index.Kind == ValueKind::Int)
        Offset += Bytes * static_cast<uint64_t>(Index.Number);
      else
        Operands.append({Index, rawInt(static_cast<int64_t>(Bytes))});
    }
    Operands[First + 1].Number = SignExtend64(Offset, std::min(Bits, 64U));
    return true;
  }

  template <typename T> void access(RawInst &Raw, const T &I, Type *Accessed, AtomicOrdering Ordering) const {
    Raw.Number = bytes(Layout.getTypeStoreSize(Accessed));
    Raw.AlignLog2 = Log2(I.getAlign());
    Raw.Ordering = rawOrdering(Ordering);
    Raw.Flags |=
        (I.isVolatile() ? Volatile : 0) | (I.getSyncScopeID() == SyncScope::SingleThread ? SingleThread : 0);
  }

  // Returns the flags that a load's metadata adds.
  uint16_t promises(const Instruction &Load) {
    const auto Number = [](const MDNode *Node) {
      return mdconst::extract<ConstantInt>(Node->getOperand(0))->getZExtValue();
    };
    RawPromises Raw{};
    bool HasAny = false;
    Attached.clear();
    Load.getAllMetadataOtherThanDebugLoc(Attached);
    for (const auto &[Kind, Node] : Attached) {
      if (Kind == LLVMContext::MD_noundef)
        Raw.NoUndef = true;
      else if (Kind == LLVMContext::MD_nonnull)
        Raw.NonNull = true;
      else if (Kind == LLVMContext::MD_invariant_load)
        Raw.Invariant = true;
      else if (Kind == LLVMContext::MD_align)
        Raw.Align = Number(Node);
      else if (Kind == LLVMContext::MD_dereferenceable)
        Raw.Dereferenceable = Number(Node);
      else if (Kind == LLVMContext::MD_dereferenceable_or_null)
        Raw.DereferenceableOrNull = Number(Node);
      else if (Kind == LLVMContext::MD_range)
        Raw.Range =
            Load.getType()->isIntegerTy() ? rawRange(getConstantRangeFromMetadata(*Node)) : RawRange{};
      else
        continue;
      HasAny = true;
    }
    if (!HasAny)
      return 0;
    Promises.push_back(Raw);
    return HasPromises | MayPoison;
  }

  void call(RawInst &Raw, const CallBase &Call) {
    Calls++;
    const auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
    const bool Differs = Callee && (Callee->getFunctionType() != Call.getFunctionType() ||
                                    Callee->getCallingConv() != Call.getCallingConv());
    Raw.Attributes = Call.getAttributes().getRawPointer();
    Raw.Number = Call.arg_size();
    Raw.Flags |= (Differs || hasActiveBundle(Call) ? Special : 0) | (Call.isInlineAsm() ? Assembly : 0) |
                 (Call.isMustTailCall() ? MustTail : 0) | (Call.isTailCall() ? Tail : 0);
    if (Call.hasMetadataOtherThanDebugLoc() && Call.hasPoisonGeneratingMetadata())
      Raw.Flags |= MayPoison;
  }

  // Fills in what is particular to the instruction. Returns whether that includes its operands.
  bool particulars(RawInst &Raw, const Instruction &I) {
    if (const auto *Load = dyn_cast<LoadInst>(&I)) {
      access(Raw, *Load, I.getType(), Load->getOrdering());
      Raw.Flags |= I.hasMetadataOtherThanDebugLoc() ? promises(I) : 0;
    } else if (const auto *Gep = dyn_cast<GetElementPtrInst>(&I)) {
      const GEPNoWrapFlags Wrap = Gep->getNoWrapFlags();
      Raw.Flags |= (Wrap.hasNoUnsignedWrap() ? NoUnsignedWrap : 0) |
                   (Wrap.hasNoUnsignedSignedWrap() ? NoSignedWrap : 0) | (Wrap.isInBounds() ? InBounds : 0) |
                   (gep(*Gep) ? 0 : Special);
      return !(Raw.Flags & Special);
    } else if (const auto *Store = dyn_cast<StoreInst>(&I)) {
      access(Raw, *Store, Store->getValueOperand()->getType(), Store->getOrdering());
    } else if (isa<CallInst, InvokeInst>(I)) {
      call(Raw, cast<CallBase>(I));
    } else if (const auto *Compare = dyn_cast<ICmpInst>(&I)) {
      Raw.Number = Compare->getPredicate() - CmpInst::FIRST_ICMP_PREDICATE;
    } else if (const auto *Phi = dyn_cast<PHINode>(&I)) {
      for (const BasicBlock *Block : Phi->blocks())
        Labels.push_back(BlockIds[Block->getNumber()]);
    } else if (const auto *Wrapping = dyn_cast<OverflowingBinaryOperator>(&I)) {
      Raw.Flags |= (Wrapping->hasNoUnsignedWrap() ? NoUnsignedWrap : 0) |
                   (Wrapping->hasNoSignedWrap() ? NoSignedWrap : 0);
    } else if (const auto *Alloca = dyn_cast<AllocaInst>(&I)) {
      const std::optional<TypeSize> Size = Alloca->getAllocationSize(Layout);
      Raw.Number = Size ? bytes(*Size) : Unknown;
      Raw.AlignLog2 = Log2(Alloca->getAlign());
    } else if (const auto *Switch = dyn_cast<SwitchInst>(&I)) {
      Operands.push_back(value(*Switch->getCondition()));
      for (const auto &Case : Switch->cases())
        Operands.push_back(value(*Case.getCaseValue()));
      return true;
    } else if (const auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
      Raw.Number = Extract->getNumIndices() == 1 ? Extract->getIndices()[0] : Unknown;
    } else if (const auto *Insert = dyn_cast<InsertValueInst>(&I)) {
      Raw.Number = Insert->getNumIndices() == 1 ? Insert->getIndices()[0] : Unknown;
    } else if (const auto *Pad = dyn_cast<LandingPadInst>(&I)) {
      Raw.Flags |= catchesAll(*Pad) ? Special : 0;
    } else if (const auto *Update = dyn_cast<AtomicRMWInst>(&I)) {
      access(Raw, *Update, I.getType(), Update->getOrdering());
    } else if (const auto *Swap = dyn_cast<AtomicCmpXchgInst>(&I)) {
      access(Raw, *Swap, Swap->getNewValOperand()->getType(), Swap->getMergedOrdering());
    } else if (const auto *Fence = dyn_cast<FenceInst>(&I)) {
      Raw.Flags |= Fence->getSyncScopeID() == SyncScope::SingleThread ? SingleThread : 0;
    }
    return false;
  }

  // Most results have one use, in the next instruction. Only the others go into the map.
  void number(const Instruction &I, MutableArrayRef<RawValue> Own) {
    if (Previous) {
      const auto Number = static_cast<uint32_t>(Insts.size() - 2);
      auto *Use = find_if(Own, [&](const RawValue &Operand) { return Operand.Handle == Previous; });
      if (Use != Own.end() && Previous->hasOneUse())
        *Use = {ValueKind::Inst, {}, nullptr, Number};
      else
        Numbers.try_emplace(Previous, Number);
    }
    Previous = I.use_empty() ? nullptr : &I;
  }

  void numberOperands() {
    if (Previous)
      Numbers.try_emplace(std::exchange(Previous, nullptr), Insts.size() - 1);
    for (RawValue &Operand : Operands)
      if (Operand.Kind == ValueKind::Inst && Operand.Handle)
        Operand.Number = Numbers.lookup(Operand.Handle);
    Numbers.clear();
  }

  void instruction(const Instruction &I) {
    RawInst &Raw = Insts.emplace_back();
    const size_t FirstOperand = Operands.size(), FirstLabel = Labels.size();
    Raw.Handle = wrap(&I);
    Raw.Type = rawType(I.getType());
    Raw.Opcode = LLVMGetInstructionOpcode(Raw.Handle);
    // Every optional flag is one that can make poison, or a fast-math flag.
    Raw.Flags = (I.use_empty() ? 0 : Used) | (I.getRawSubclassOptionalData() ? MayPoison : 0);
    if (Raw.Flags & MayPoison && isa<FPMathOperator>(I))
      Raw.Flags |= FastMath | (I.hasNoNaNs() ? NoNaN : 0) | (I.hasNoInfs() ? NoInfinity : 0);
    if (!particulars(Raw, I))
      for (const Value *Operand : I.operand_values())
        if (!isa<BasicBlock>(Operand))
          Operands.push_back(value(*Operand));
    if (I.isTerminator()) {
      Raw.Flags |= EndsBlock;
      Edges += I.getNumSuccessors();
      for (const unsigned Index : seq(I.getNumSuccessors()))
        Labels.push_back(BlockIds[I.getSuccessor(Index)->getNumber()]);
    }
    const auto Own = MutableArrayRef<RawValue>(Operands).drop_front(FirstOperand);
    number(I, Own);
    for (const RawValue &Operand : Own)
      Raw.HasSymbols |= Operand.Kind == ValueKind::Function || Operand.Kind == ValueKind::Global;
    Raw.Operands = Operands.size() - FirstOperand;
    Raw.Labels = Labels.size() - FirstLabel;
  }
};

} // namespace

extern "C" {

Reader *optimist_reader_new(LLVMModuleRef M) { return new Reader(*unwrap(M)); }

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
