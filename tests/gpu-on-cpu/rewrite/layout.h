// Orders a function's blocks so that a lower address means earlier in the program, as model/amdgcn.c needs.
#pragma once

#include "emit.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

// Reverse postorder, but with each loop in one piece. The x86 back end keeps it, as it does not optimize.
inline void layOut(Function &F) {
  const DominatorTree Dominators(F);
  const LoopInfo Loops(Dominators);
  // A block's key is the ranks of its loops' headers, from the outside in, and then its own.
  DenseMap<BasicBlock *, SmallVector<unsigned>> Keys;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
    const Loop *Around = Loops.getLoopFor(Block);
    if (Loops.isLoopHeader(Block))
      Around = Around->getParentLoop();
    auto Key = Around ? Keys.lookup(Around->getHeader()) : SmallVector<unsigned>();
    Key.push_back(Blocks.size());
    Keys[Block] = Key;
    Blocks.push_back(Block);
  }
  sort(Blocks, [&](BasicBlock *A, BasicBlock *B) { return Keys.at(A) < Keys.at(B); });
  for (auto [Previous, Block] : zip(Blocks, drop_begin(Blocks)))
    Block->moveAfter(Previous);
}
