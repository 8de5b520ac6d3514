// Moves a variable off the stack. src/apply/build.rs is the other half.
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// A memory intrinsic is named for the address spaces of its pointers.
void redeclare(MemIntrinsic &Call) {
  SmallVector<Type *> Types{Call.getRawDest()->getType()};
  if (isa<MemTransferInst>(Call))
    Types.push_back(Call.getArgOperand(1)->getType());
  Types.push_back(Call.getLength()->getType());
  Call.setCalledFunction(Intrinsic::getOrInsertDeclaration(Call.getModule(), Call.getIntrinsicID(), Types));
}

// Gives each pointer that is computed from one in the stack's address space a generic twin, and makes the
// other users take the twins. It deletes nothing, as later steps may name any instruction.
class Generalizer {
  Type *StackPointer, *Generic;
  MapVector<Value *, Value *> Twins;
  SetVector<Instruction *> Users;

  void makeTwins() {
    for (size_t Done = 0; Done < Twins.size(); Done++)
      for (User *U : to_vector((Twins.begin() + Done)->first->users())) {
        auto *I = cast<Instruction>(U);
        if (!isa<GetElementPtrInst, PHINode, SelectInst>(I)) {
          Users.insert(I);
        } else if (I->getType() == StackPointer && !Twins.contains(I)) {
          Instruction *Twin = I->clone();
          Twin->mutateType(Generic);
          Twin->insertBefore(I->getIterator());
          Twins[I] = Twin;
          Users.insert(Twin);
        }
      }
  }

  // Where ours meets a pointer to another object, as in a phi, that one is cast.
  void generalize(Use &Operand) {
    auto *I = cast<Instruction>(Operand.getUser());
    auto *Phi = dyn_cast<PHINode>(I);
    if (Value *Twin = Twins.lookup(Operand))
      Operand = Twin;
    else if (Operand->getType() == StackPointer && !isa<StoreInst>(I))
      Operand = IRBuilder<>(Phi ? Phi->getIncomingBlock(Operand)->getTerminator() : I)
                    .CreateAddrSpaceCast(Operand, Generic);
  }

public:
  Generalizer(Value *Old, Value *New) : StackPointer(Old->getType()), Generic(New->getType()) {
    Twins[Old] = New;
  }

  void run() {
    makeTwins();
    for (Instruction *I : Users) {
      if (isa<AddrSpaceCastInst>(I))
        I->replaceAllUsesWith(Twins.lookup(I->getOperand(0)));
      else if (!I->isLifetimeStartOrEnd())
        for_each(I->operands(), [&](Use &Operand) { generalize(Operand); });
      if (auto *Bulk = dyn_cast<MemIntrinsic>(I))
        redeclare(*Bulk);
    }
  }
};

} // namespace

extern "C" {

void optimist_relocate(LLVMValueRef Old, LLVMValueRef New) {
  if (unwrap(Old)->getType() != unwrap(New)->getType())
    return Generalizer(unwrap(Old), unwrap(New)).run();
  unwrap(Old)->replaceUsesWithIf(
      unwrap(New), [](const Use &U) { return !cast<Instruction>(U.getUser())->isLifetimeStartOrEnd(); });
}

LLVMValueRef optimist_size_of(LLVMValueRef Slot) {
  auto *A = unwrap<AllocaInst>(Slot);
  IRBuilder<> B(A);
  Value *Count = B.CreateZExtOrTrunc(A->getArraySize(), B.getInt64Ty());
  return wrap(B.CreateMul(Count, B.getInt64(A->getDataLayout().getTypeAllocSize(A->getAllocatedType()))));
}
}
