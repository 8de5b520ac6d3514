// Puts a Rust function into LLVM's pass pipelines. src/plugin.rs is the other half.
#include "llvm-c/Core.h"
#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace {

// As optimist_ir::Points.
enum Point : unsigned {
  ByName = 1,
  EarlySimplification = 2,
  OptimizerEarly = 4,
  OptimizerLast = 8,
  LinkEarly = 16,
  LinkLast = 32
};

// As optimist_llvm::Changed.
enum class Changed : unsigned { Nothing, Attributes, Code };

struct Hooks {
  const char *Name, *Version;
  unsigned Points;
  // On failure it sets a message.
  Changed (*Run)(LLVMModuleRef, const char *Options, unsigned Point, char **Error);
  bool (*ReplacesOpenMPOpt)(LLVMModuleRef, const char *Options);
};

// Each plugin has its own copy of the shim, and so of these.
Hooks Plugin;
cl::opt<std::string> *PipelineOptions;

struct OptimistPass : PassInfoMixin<OptimistPass> {
  Point At;
  std::string Options;

  static StringRef name() { return Plugin.Name; }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)>) const {
    Out << name() << (Options.empty() ? "" : "<" + Options + ">");
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) const {
    char *Error = nullptr;
    const Changed What = Plugin.Run(wrap(&M), Options.c_str(), At, &Error);
    if (Error) {
      M.getContext().emitError(name() + ": " + Error);
      LLVMDisposeMessage(Error);
    }
    if (What == Changed::Nothing)
      return PreservedAnalyses::all();
    PreservedAnalyses Kept;
    if (What == Changed::Attributes) {
      Kept.preserveSet<CFGAnalyses>();
      Kept.preserve<FunctionAnalysisManagerModuleProxy>();
    }
    return Kept;
  }
};

// What the callbacks of one pass builder share.
struct Pipeline {
  // Whether the pass has joined a standard pipeline.
  bool HasJoined = false;
  // The answer for the last module. It is asked once, as inlining may later hide the runtime's interface.
  const Module *Asked = nullptr;
  bool Replaces = false;

  bool shouldRun(StringRef Pass, const Any &Unit) {
    if (!HasJoined || !Pass.starts_with("OpenMPOpt"))
      return true;
    const auto *const *Component = any_cast<const LazyCallGraph::SCC *>(&Unit);
    const Module *M =
        Component ? (*Component)->begin()->getFunction().getParent() : any_cast<const Module *>(Unit);
    if (std::exchange(Asked, M) != M)
      Replaces =
          M->getModuleFlag("openmp-device") && Plugin.ReplacesOpenMPOpt(wrap(M), PipelineOptions->c_str());
    return !Replaces;
  }
};

void registerCallbacks(PassBuilder &Builder) {
  const auto Shared = std::make_shared<Pipeline>();
  const auto Adder = [&](Point At) {
    return [At, Shared](ModulePassManager &Passes, OptimizationLevel Level, auto...) {
      if (Level != OptimizationLevel::O0 && (Plugin.Points & At)) {
        Passes.addPass(OptimistPass{{}, At, *PipelineOptions});
        Shared->HasJoined = true;
      }
    };
  };
  Builder.registerPipelineParsingCallback(
      [](StringRef Text, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement> Inner) {
        const bool Ours = Inner.empty() && Text.consume_front(Plugin.Name) &&
                          (Text.empty() || (Text.consume_front("<") && Text.consume_back(">")));
        if (Ours)
          Passes.addPass(OptimistPass{{}, ByName, Text.str()});
        return Ours;
      });
  Builder.registerPipelineEarlySimplificationEPCallback(Adder(EarlySimplification));
  Builder.registerOptimizerEarlyEPCallback(Adder(OptimizerEarly));
  Builder.registerOptimizerLastEPCallback(Adder(OptimizerLast));
  Builder.registerFullLinkTimeOptimizationEarlyEPCallback(Adder(LinkEarly));
  Builder.registerFullLinkTimeOptimizationLastEPCallback(Adder(LinkLast));
  if (PassInstrumentationCallbacks *Callbacks = Builder.getPassInstrumentationCallbacks()) {
    Callbacks->addClassToPassName(Plugin.Name, Plugin.Name);
    Callbacks->registerShouldRunOptionalPassCallback(
        [Shared](StringRef Pass, const Any &Unit) { return Shared->shouldRun(Pass, Unit); });
  }
}

} // namespace

// A host may call this many times, from several threads.
extern "C" void optimist_plugin_info(const Hooks *From, PassPluginLibraryInfo *Info) {
  [[maybe_unused]] static const bool Once = [&] {
    Plugin = *From;
    const auto *Flag = new std::string(std::string(Plugin.Name) + "-options");
    PipelineOptions =
        new cl::opt<std::string>(StringRef(*Flag), cl::desc("Options of the pass in standard pipelines"));
    return true;
  }();
  *Info = {LLVM_PLUGIN_API_VERSION, Plugin.Name, Plugin.Version, registerCallbacks};
}
