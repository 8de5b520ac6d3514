// Replaces simple inline assembly with the IR that does the same, so that it gets the same checks and counts.
#pragma once

#include "emit.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/Regex.h"

class AssemblyLowering : Emitter {
  enum class Action { Nothing, Move, LaneId, Add, Xor, Load, Store, Barrier };
  enum Space : unsigned { Generic = 0, Global = 1 };

  // The groups of `Pattern` are the operands, in the order of the text.
  struct Form {
    Regex Pattern;
    Action Does;
    Space Where = Generic;
  };

  struct Statement {
    const Form *Shape;
    SmallVector<std::string> Operands;
  };

  CallInst &Call;
  Type *I32 = B.getInt32Ty();
  // By operand number: the outputs, then the inputs.
  SmallVector<Value *> Registers;
  unsigned Outputs = 0;

  // In `Text`, R stands for a register, V for a register or number, and A for a PTX address.
  static Regex pattern(StringRef Text) {
    std::string Whole = "^";
    for (char C : Text)
      Whole += C == 'R'   ? R"((\$[0-9]+))"
               : C == 'V' ? R"((\$[0-9]+|-?[0-9]+|0x[0-9a-fA-F]+))"
               : C == 'A' ? R"(\[ *(\$[0-9]+) *\+? *(-?[0-9]*) *\])"
               : C == ',' ? " *, *"
               : C == ' ' ? " +"
                          : std::string(1, C);
    return {Whole + "$"};
  }

  static ArrayRef<Form> forms(bool IsAMD) {
    static const Form PTX[] = {
        {pattern("mov.[bsu]32 R,V"), Action::Move},
        {pattern("mov.[bsu]32 R,%laneid"), Action::LaneId},
        {pattern("add.[su]32 R,V,V"), Action::Add},
        {pattern("xor.b32 R,V,V"), Action::Xor},
        {pattern("ld.[bsuf]32 R,A"), Action::Load},
        {pattern("ld.global.[bsuf]32 R,A"), Action::Load, Global},
        {pattern("ld.global.cg.[bsuf]32 R,A"), Action::Load, Global},
        {pattern("ld.global.nc.[bsuf]32 R,A"), Action::Load, Global},
        {pattern("st.global.[bsuf]32 A,V"), Action::Store, Global},
        {pattern("bar.sync 0"), Action::Barrier},
        {pattern("pmevent [0-9]+"), Action::Nothing},
    };
    static const Form GCN[] = {
        {pattern("v_mov_b32 R,V"), Action::Move},
        {pattern("v_xor_b32 R,V,V"), Action::Xor},
        {pattern("flat_load_dword R,R"), Action::Load},
        {pattern("global_load_dword R,R,off"), Action::Load, Global},
        {pattern("s_barrier"), Action::Barrier},
        {pattern("s_nop [0-9]+"), Action::Nothing},
        {pattern("s_ttracedata"), Action::Nothing},
        // It waits for the load before it. The missing-fence check does not take it for a fence.
        {pattern("s_waitcnt [a-z0-9()&[:space:]]+"), Action::Nothing},
    };
    return IsAMD ? ArrayRef<Form>(GCN) : ArrayRef<Form>(PTX);
  }

  bool readConstraints(const InlineAsm &Asm) {
    InlineAsm::ConstraintInfoVector Constraints = Asm.ParseConstraints();
    SmallVector<Value *> Inputs(Call.args());
    for (const InlineAsm::ConstraintInfo &Operand : Constraints) {
      if (Operand.isIndirect)
        return false;
      Outputs += Operand.Type == InlineAsm::isOutput;
    }
    for (const InlineAsm::ConstraintInfo &Output : ArrayRef(Constraints).take_front(Outputs))
      Registers.push_back(Output.hasMatchingInput() ? Inputs[Output.MatchingInput - Outputs]
                                                    : PoisonValue::get(I32));
    Registers.append(Inputs);
    return true;
  }

  static unsigned registerNumber(StringRef Operand) { return std::stoul(Operand.drop_front().str()); }

  std::optional<Statement> parse(StringRef Text) {
    std::string Line = Text.str();
    replace(Line, '\t', ' ');
    for (const Form &Shape : forms(M.getTargetTriple().isAMDGCN()))
      if (SmallVector<StringRef> Groups; Shape.Pattern.match(Line, &Groups))
        return Statement{&Shape, SmallVector<std::string>(Groups.begin() + 1, Groups.end())};
    return std::nullopt;
  }

  Value *convert(Value *V, Type *To) {
    auto Bits = [&](Type *Ty) { return B.getIntNTy(M.getDataLayout().getTypeSizeInBits(Ty)); };
    if (V->getType() == To)
      return V;
    return B.CreateBitOrPointerCast(
        B.CreateZExtOrTrunc(B.CreateBitOrPointerCast(V, Bits(V->getType())), Bits(To)), To);
  }

  Value *read(const std::string &Operand) {
    if (Operand[0] == '$')
      return convert(Registers[registerNumber(Operand)], I32);
    return B.getInt32(static_cast<uint32_t>(std::stoll(Operand, nullptr, 0)));
  }

  // `Operands` are a register and, in PTX, an offset that may be empty.
  Value *address(ArrayRef<std::string> Operands, Space Where) {
    Value *P = Registers[registerNumber(Operands[0])];
    P = P->getType()->isPointerTy() ? B.CreateAddrSpaceCast(P, B.getPtrTy(Where))
                                    : B.CreateIntToPtr(P, B.getPtrTy(Where));
    if (Operands.size() > 1 && !Operands[1].empty())
      P = B.CreatePtrAdd(P, B.getInt64(std::stoll(Operands[1])));
    return P;
  }

  void emit(const Statement &S) {
    ArrayRef<std::string> Operands = S.Operands;
    auto Write = [&](Value *V) { Registers[registerNumber(Operands[0])] = V; };
    switch (S.Shape->Does) {
    case Action::Nothing:
      return;
    case Action::Move:
      return Write(read(Operands[1]));
    case Action::LaneId:
      return Write(B.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_laneid, {}));
    case Action::Add:
      return Write(B.CreateAdd(read(Operands[1]), read(Operands[2])));
    case Action::Xor:
      return Write(B.CreateXor(read(Operands[1]), read(Operands[2])));
    case Action::Load:
      return Write(B.CreateAlignedLoad(I32, address(Operands.drop_front(), S.Shape->Where), Align(4)));
    case Action::Store:
      B.CreateAlignedStore(read(Operands[2]), address(Operands.drop_back(), S.Shape->Where), Align(4));
      return;
    case Action::Barrier:
      if (M.getTargetTriple().isAMDGCN())
        B.CreateIntrinsic(Intrinsic::amdgcn_s_barrier, {});
      else
        B.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {B.getInt32(0)});
    }
  }

  Value *result() {
    auto *Fields = dyn_cast<StructType>(Call.getType());
    if (!Fields)
      return convert(Registers[0], Call.getType());
    Value *All = PoisonValue::get(Fields);
    for (unsigned N = 0; N < Outputs; N++)
      All = B.CreateInsertValue(All, convert(Registers[N], Fields->getElementType(N)), N);
    return All;
  }

public:
  explicit AssemblyLowering(CallInst &Call) : Emitter(*Call.getModule()), Call(Call) {}

  // Leaves the call alone unless it knows every statement.
  void run() {
    const auto &Asm = *cast<InlineAsm>(Call.getCalledOperand());
    SmallVector<StringRef> Lines;
    SplitString(Asm.getAsmString(), Lines, ";\n");
    SmallVector<Statement> Statements;
    for (StringRef Line : Lines) {
      if (Line.trim().empty())
        continue;
      std::optional<Statement> Known = parse(Line.trim());
      if (!Known)
        return;
      Statements.push_back(*Known);
    }
    if (Statements.empty() || !readConstraints(Asm))
      return;
    B.SetInsertPoint(&Call);
    for (const Statement &S : Statements)
      emit(S);
    if (Outputs)
      Call.replaceAllUsesWith(result());
    Call.eraseFromParent();
  }
};

inline void lowerAssembly(Module &M) {
  SmallVector<CallInst *> Calls;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallInst>(&I); Call && Call->isInlineAsm())
        Calls.push_back(Call);
  for (CallInst *Call : Calls)
    AssemblyLowering(*Call).run();
}
