// The numbers of functions and globals, and which of them are used where no body shows it.
#pragma once

#include "tables.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Module.h"
#include <atomic>
#include <vector>

namespace optimist {

// A module's functions and then its globals. All readers share it.
struct Symbols {
  Numbering Numbers;
  uint32_t Functions = 0;
  // It is complete once every function and global is read.
  std::vector<std::atomic<bool>> Hidden;

  explicit Symbols(const llvm::Module &M);
};

// Marks symbols as having uses that no body shows. It starts from the constants that a reader meets, which
// are few and in the cache. A symbol's own list of uses leads to every call of it.
class Hider {
public:
  explicit Hider(Symbols &All) : All(All) {}

  // Marks each symbol that is, or is part of, an operand of `U`.
  void operandsOf(const llvm::User &U);

private:
  Symbols &All;
  llvm::DenseSet<const llvm::User *> Seen;
  llvm::SmallVector<const llvm::User *> Pending;
};

} // namespace optimist
