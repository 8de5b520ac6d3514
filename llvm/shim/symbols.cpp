// The table of a module's functions and globals.
#include "symbols.h"

#include "read.h"
#include "llvm/IR/Constants.h"

using namespace llvm;
using namespace optimist;

Symbols::Symbols(const Module &M) {
  for (const Function &F : M)
    Numbers.Values.push_back(&F);
  Functions = Numbers.Values.size();
  for (const GlobalVariable &G : M.globals())
    Numbers.Values.push_back(&G);
  Numbers.index();
  Hidden = std::vector<std::atomic<bool>>(Numbers.Values.size());
  Hider Hide(*this);
  for (const GlobalAlias &Alias : M.aliases())
    Hide.operandsOf(Alias);
  for (const GlobalIFunc &Resolved : M.ifuncs())
    Hide.operandsOf(Resolved);
}

// Large tables are made of these, and a look at one is cheaper than a note that it was seen.
static bool isSmallData(const Constant &C) {
  return isa<ConstantAggregate>(C) && C.getNumOperands() <= 8 &&
         all_of(C.operand_values(), IsaPred<ConstantData>);
}

void Hider::operandsOf(const User &U) {
  Pending.push_back(&U);
  while (!Pending.empty()) {
    for (const Value *Operand : Pending.pop_back_val()->operand_values()) {
      const auto *Part = dyn_cast_or_null<Constant>(Operand);
      if (!Part || isa<ConstantData, GlobalAlias, GlobalIFunc>(Part) || isSmallData(*Part))
        continue;
      if (isa<GlobalValue>(Part))
        All.Hidden[All.Numbers[*Part]].store(true, std::memory_order_relaxed);
      else if (Seen.insert(Part).second)
        Pending.push_back(Part);
    }
  }
}

extern "C" {

// The slices last as long as the result.
Symbols *optimist_symbols_new(LLVMModuleRef M, RawSlice<const Value *> *Functions,
                              RawSlice<const Value *> *Globals) {
  auto *All = new Symbols(*unwrap(M));
  const ArrayRef<const Value *> Values = All->Numbers.Values;
  *Functions = {Values.data(), All->Functions};
  *Globals = {Values.data() + All->Functions, Values.size() - All->Functions};
  return All;
}

void optimist_symbols_drop(Symbols *All) { delete All; }

// The globals are numbered after the functions.
bool optimist_is_hidden(const Symbols *All, size_t Number) {
  return All->Hidden[Number].load(std::memory_order_relaxed);
}
}
