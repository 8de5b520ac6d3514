// Reading a module as `opt` does, and what the C API cannot say of one.
#include "llvm/IR/Module.h"
#include "llvm-c/Core.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/raw_ostream.h"
#include <mutex>

using namespace llvm;

namespace {

// While it reads debug info, LLVM verifies the module and aborts if that fails. We verify it ourselves.
void leaveDebugInfoToUs() {
  static std::once_flag Once;
  std::call_once(Once, [] {
    cl::Option *Option = cl::getRegisteredOptions().lookup("disable-auto-upgrade-debug-info");
    static_cast<cl::opt<bool> *>(Option)->setValue(true);
  });
}

std::optional<std::string> defaultLayout(StringRef Target, StringRef Layout) {
  const Triple Parsed(Target);
  if (!Layout.empty() || Parsed.getArch() == Triple::UnknownArch)
    return std::nullopt;
  return Parsed.computeDataLayout();
}

// LLVM reads older bitcode, but in newer bitcode it skips or misreads what it does not know.
std::optional<std::string> newerProducer(MemoryBufferRef Buffer) {
  std::string Producer = expectedToOptional(getBitcodeProducerString(Buffer)).value_or("");
  StringRef Version = Producer;
  unsigned Major = 0;
  if (Version.consume_front("LLVM") && !Version.consumeInteger(10, Major) && Major > LLVM_VERSION_MAJOR)
    return Producer;
  return std::nullopt;
}

// Says why the reader is not to be tried, if there is a reason.
std::optional<std::string> refusal(MemoryBufferRef Buffer) {
  const file_magic Kind = identify_magic(Buffer.getBuffer());
  if (Kind == file_magic::bitcode)
    if (const std::optional<std::string> Producer = newerProducer(Buffer))
      return "the bitcode is from " + *Producer + ", which is newer than this LLVM " LLVM_VERSION_STRING;
  if (Kind == file_magic::archive)
    return "this is an archive, not LLVM IR; take its members out with llvm-ar";
  if (Buffer.getBuffer().starts_with("\177ELF"))
    return "this is machine code, not LLVM IR; compile with -emit-llvm";
  return std::nullopt;
}

template <typename Remark> void emit(const char *Id, StringRef Message, const Value *At) {
  const auto *I = dyn_cast<Instruction>(At);
  const Function *F = I ? I->getFunction() : cast<Function>(At);
  Remark R = I ? Remark("optimist", Id, I) : Remark("optimist", Id, F->getSubprogram(), &F->getEntryBlock());
  R << Message;
  F->getContext().diagnose(R);
}

} // namespace

extern "C" {

// `Data[Size]` must be zero. On failure it returns null and a message.
LLVMModuleRef optimist_parse(LLVMContextRef C, const char *Data, size_t Size, const char *Name,
                             char **Error) {
  leaveDebugInfoToUs();
  std::string Message;
  raw_string_ostream Out(Message);
  const MemoryBufferRef Buffer(StringRef(Data, Size), Name);
  const std::optional<std::string> Refusal = refusal(Buffer);
  SMDiagnostic Problem;
  std::unique_ptr<Module> M =
      Refusal ? nullptr : parseIR(Buffer, Problem, *unwrap(C), ParserCallbacks(defaultLayout));
  bool BrokenDebugInfo = false;
  if (Refusal) {
    Out << Name << ": " << *Refusal;
  } else if (!M && identify_magic(Buffer.getBuffer()) == file_magic::bitcode) {
    Out << Name << ": the bitcode is truncated or corrupt: " << Problem.getMessage();
  } else if (!M) {
    Problem.print(nullptr, Out, /*ShowColors=*/false, /*ShowKindLabel=*/false);
  } else if (Out << Name << ": invalid IR: "; !verifyModule(*M, &Out, &BrokenDebugInfo)) {
    const unsigned Version = getDebugMetadataVersionFromModule(*M);
    if (BrokenDebugInfo && Version == DEBUG_METADATA_VERSION) {
      M->getContext().diagnose(DiagnosticInfoIgnoringInvalidDebugMetadata(*M));
      StripDebugInfo(*M);
    } else if (Version != DEBUG_METADATA_VERSION && StripDebugInfo(*M)) {
      M->getContext().diagnose(DiagnosticInfoDebugMetadataVersion(*M, Version));
    }
    M->removeDebugIntrinsicDeclarations();
    return wrap(M.release());
  }
  *Error = LLVMCreateMessage(Message.c_str());
  return nullptr;
}

char *optimist_demangle(const char *Name) { return LLVMCreateMessage(demangle(Name).c_str()); }

unsigned optimist_stack_space(LLVMModuleRef M) { return unwrap(M)->getDataLayout().getAllocaAddrSpace(); }

// Linking keeps the name of each compiler that had a part in the module.
bool optimist_is_from_rustc(LLVMModuleRef M) {
  const NamedMDNode *Names = unwrap(M)->getNamedMetadata("llvm.ident");
  return Names && Names->getNumOperands() != 0 && all_of(Names->operands(), [](const MDNode *Name) {
           return cast<MDString>(Name->getOperand(0))->getString().starts_with("rustc ");
         });
}

// Calls `Each` for every module flag that has an integer value.
void optimist_module_flags(LLVMModuleRef M, void *State,
                           void (*Each)(void *, const char *, size_t, int64_t)) {
  SmallVector<Module::ModuleFlagEntry> Flags;
  unwrap(M)->getModuleFlagsMetadata(Flags);
  for (const Module::ModuleFlagEntry &Flag : Flags)
    if (const auto *Number = mdconst::dyn_extract_or_null<ConstantInt>(Flag.Val);
        Number && Number->getBitWidth() <= 64)
      Each(State, Flag.Key->getString().begin(), Flag.Key->getLength(), Number->getSExtValue());
}

bool optimist_wants_remarks(LLVMModuleRef M) {
  LLVMContext &C = unwrap(M)->getContext();
  return C.getLLVMRemarkStreamer() || C.getDiagHandlerPtr()->isAnyRemarkEnabled("optimist");
}

// `At` is an instruction or a defined function, and `Kind` an optimist_ir::RemarkKind.
void optimist_remark(unsigned Kind, const char *Id, const char *Message, size_t Size, LLVMValueRef At) {
  const auto Emit = Kind == 0   ? emit<OptimizationRemark>
                    : Kind == 1 ? emit<OptimizationRemarkMissed>
                                : emit<OptimizationRemarkAnalysis>;
  Emit(Id, StringRef(Message, Size), unwrap(At));
}
}
