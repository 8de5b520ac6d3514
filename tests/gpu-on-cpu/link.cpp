// Links a device module with the device runtime as device LTO does: links everything, then internalizes all
// that the host cannot name.  Usage: link MODULE RUNTIME OUT.bc
//
// llvm-link followed by opt's internalize gives the same module, but reads and writes the runtime twice.
#include "tool.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

// The runtime comes from LLVM 19, so the linker always warns that the data layouts differ.
static void reportErrors(const DiagnosticInfo *Info, void *) {
  if (Info->getSeverity() != DS_Error)
    return;
  DiagnosticPrinterRawOStream Printer(errs());
  Info->print(Printer);
  errs() << "\n";
}

int main(int Argc, char **Argv) {
  if (Argc != 4)
    refuse("usage: link MODULE RUNTIME OUT.bc");
  LLVMContext Ctx;
  Ctx.setDiagnosticHandlerCallBack(reportErrors);
  std::unique_ptr<Module> Program = readModule(Argv[1], Ctx);
  StringSet<> Public;
  for (const GlobalValue &G : Program->global_values())
    if (G.hasProtectedVisibility() && !(isa<Function>(G) && G.isDeclaration()))
      Public.insert(G.getName());

  Module Linked("llvm-link", Ctx);
  Linker Link(Linked);
  if (Link.linkInModule(std::move(Program)) || Link.linkInModule(readModule(Argv[2], Ctx)))
    refuse("cannot link the device runtime");
  internalizeModule(Linked, [&](const GlobalValue &G) { return Public.contains(G.getName()); });
  // Passes walk use lists, so their order is part of what the post-link optimizer is given.
  WriteBitcodeToFile(Linked, *openOutput(Argv[3]), /*ShouldPreserveUseListOrder=*/true);
}
