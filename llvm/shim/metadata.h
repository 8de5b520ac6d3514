// The metadata that the snapshot models, as the records of read.h.
#pragma once

#include "read.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Function.h"

namespace optimist {

RawRange rawRange(const llvm::ConstantRange &Range);

// Appends what RawFunction::Callbacks holds.
void readCallbacks(const llvm::Function &F, llvm::SmallVectorImpl<int64_t> &Callbacks);

// Adds a load's promises to `Raw`, and says whether it has any.
bool readPromises(const llvm::Instruction &Load, RawPromises &Raw);

} // namespace optimist
