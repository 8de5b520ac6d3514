// Attribute lists and sets. The context keeps one copy of each, so the pointer that each wraps names it.
#include "read.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include <cstring>

using namespace llvm;

namespace {

// Neither class offers a way to and from its pointer.
template <typename To, typename From> To recast(const From &Value) {
  static_assert(sizeof(To) == sizeof(From) && std::is_trivially_copyable_v<To>);
  To Result;
  std::memcpy(static_cast<void *>(&Result), static_cast<const void *>(&Value), sizeof(To));
  return Result;
}

AttributeList listOf(const Value *Owner) {
  const auto *F = dyn_cast<Function>(Owner);
  return F ? F->getAttributes() : cast<CallBase>(Owner)->getAttributes();
}

// Declares library functions once more in a module of its own, where LLVM may add what it knows of them.
struct Library {
  Module Scratch;
  TargetLibraryInfoImpl Tables;

  explicit Library(const Module &M) : Scratch("", M.getContext()), Tables(M.getTargetTriple()) {
    Scratch.setTargetTriple(M.getTargetTriple());
    Scratch.setDataLayout(M.getDataLayout());
  }
};

} // namespace

extern "C" {

const void *optimist_list_of(LLVMValueRef Owner) { return listOf(unwrap(Owner)).getRawPointer(); }

// The sets of the function, the result and then the parameters. Empty ones at the end are left off.
const AttributeSet *optimist_list_sets(const void *List, size_t *Count) {
  const auto Sets = recast<AttributeList>(List);
  *Count = Sets.getNumAttrSets();
  return Sets.begin();
}

const Attribute *optimist_set_members(const void *Set, size_t *Count) {
  const auto Members = recast<AttributeSet>(Set);
  *Count = Members.getNumAttributes();
  return Members.begin();
}

// Gives a function or a call a new list. There must be at least two sets.
void optimist_set_list(LLVMValueRef Owner, const AttributeSet *Sets, size_t Count) {
  Value *V = unwrap(Owner);
  const auto List = AttributeList::get(V->getContext(), Sets[0], Sets[1], ArrayRef(Sets + 2, Count - 2));
  if (auto *F = dyn_cast<Function>(V))
    F->setAttributes(List);
  else
    cast<CallBase>(V)->setAttributes(List);
}

const void *optimist_set_add(LLVMContextRef C, const void *Set, LLVMAttributeRef A) {
  AttrBuilder Builder(*unwrap(C), recast<AttributeSet>(Set));
  return recast<const void *>(AttributeSet::get(*unwrap(C), Builder.addAttribute(unwrap(A))));
}

const void *optimist_set_remove(LLVMContextRef C, const void *Set, unsigned Kind) {
  return recast<const void *>(
      recast<AttributeSet>(Set).removeAttribute(*unwrap(C), static_cast<Attribute::AttrKind>(Kind)));
}

LLVMAttributeRef optimist_initializes(LLVMContextRef C, const int64_t *Bounds, size_t Spans) {
  SmallVector<ConstantRange> Ranges;
  for (size_t Index = 0; Index < Spans; Index++)
    Ranges.emplace_back(APInt(64, Bounds[2 * Index], true), APInt(64, Bounds[2 * Index + 1], true));
  return wrap(Attribute::get(*unwrap(C), Attribute::Initializes, Ranges));
}

Library *optimist_library_new(LLVMModuleRef M) { return new Library(*unwrap(M)); }

void optimist_library_drop(Library *L) { delete L; }

// If a declaration is a library function of the target, finds its list with all that LLVM knows added.
bool optimist_library_list(Library *L, LLVMValueRef Declaration, const void **List) {
  const auto *F = unwrap<Function>(Declaration);
  const TargetLibraryInfo Info(L->Tables, F);
  LibFunc Which;
  if (!Info.getLibFunc(*F, Which) || !Info.has(Which))
    return false;
  Function *Twin =
      Function::Create(F->getFunctionType(), GlobalValue::ExternalLinkage, F->getName(), L->Scratch);
  Twin->setAttributes(F->getAttributes());
  inferNonMandatoryLibFuncAttrs(*Twin, Info);
  *List = Twin->getAttributes().getRawPointer();
  return true;
}
}
