// Decodes the metadata that the snapshot models.
#include "metadata.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Metadata.h"

using namespace llvm;

RawRange optimist::rawRange(const ConstantRange &Range) {
  if (Range.getBitWidth() > 64 || Range.isFullSet() || Range.isEmptySet())
    return {};
  return {Range.getLower().getSExtValue(), Range.getUpper().getSExtValue(), Range.getBitWidth()};
}

void optimist::readCallbacks(const Function &F, SmallVectorImpl<int64_t> &Callbacks) {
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

bool optimist::readPromises(const Instruction &Load, RawPromises &Raw) {
  const auto Number = [](const MDNode *Node) {
    return mdconst::extract<ConstantInt>(Node->getOperand(0))->getZExtValue();
  };
  bool HasAny = false;
  SmallVector<std::pair<unsigned, MDNode *>, 8> Attached;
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
      Raw.Range = Load.getType()->isIntegerTy() ? rawRange(getConstantRangeFromMetadata(*Node)) : RawRange{};
    else
      continue;
    HasAny = true;
  }
  return HasAny;
}
