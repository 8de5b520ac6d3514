// The part of CUDA's runtime that clang's launches call, and the checks that retarget.cpp inserts.
//
// Blocks run one after another. A block's threads are fibers, which take turns at each barrier.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unordered_set>
#include <vector>

struct Dim3 {
  unsigned X, Y, Z;
};

struct Kernel {
  const char *Name;
  void (*Thread)(void **);
  const uint64_t *Aligns;
};

struct Region {
  uint64_t Start, Size, Space;
};

extern "C" const Kernel cuda_kernels[];
extern "C" const Region cuda_variables[];

namespace {

// As in retarget.cpp.
enum Kind : uint64_t { Claim, Cast, Read, NonCoherentRead, Write };

constexpr int Fault = 70;
constexpr uint64_t Global = 1, Constant = 4, Local = 5, Param = 101;
constexpr size_t StackBytes = 1 << 17, ParameterBytes = 1 << 16;

struct Fiber {
  ucontext_t Context;
  std::vector<char> Stack = std::vector<char>(StackBytes);
  bool Done = false;
};

// Registration runs from constructors, so nothing here may wait for one of its own.
struct Device {
  std::map<const void *, std::string> Names;
  std::vector<Region> Allocations;
  std::vector<std::string> Arguments;
  std::vector<void *> Parameters;
  std::vector<Fiber> Fibers;
  std::unordered_set<uint64_t> Written, ReadNonCoherently;
  const Kernel *Running = nullptr;
  ucontext_t Scheduler;
  Dim3 Grid, Block;
  unsigned BlockIndex, ThreadIndex;
};

Device &device() {
  static Device TheDevice;
  return TheDevice;
}

[[noreturn]] void fault(const char *What, const char *Where) {
  fprintf(stderr, "cuda-on-cpu: %s in %s\n", What, Where);
  _exit(Fault);
}

void onSegfault(int, siginfo_t *Info, void *) {
  const char *Where = device().Running->Name;
  for (void *Parameter : device().Parameters)
    if (reinterpret_cast<uint64_t>(Info->si_addr) - reinterpret_cast<uint64_t>(Parameter) < ParameterBytes)
      fault("a write to a parameter that is marked as unwritten", Where);
  fault("a bad address", Where);
}

// The address space of the variable, allocation, stack or parameter that holds all the bytes, or zero.
uint64_t spaceOf(uint64_t Address, uint64_t Size) {
  const auto Holds = [&](const Region &R) {
    return Address >= R.Start && Address + Size <= R.Start + R.Size;
  };
  for (const Region *Variable = cuda_variables; Variable->Start; Variable++)
    if (Holds(*Variable))
      return Variable->Space;
  for (const Region &Allocation : device().Allocations)
    if (Holds(Allocation))
      return Global;
  if (Holds({reinterpret_cast<uint64_t>(device().Fibers[device().ThreadIndex].Stack.data()), StackBytes,
             Local}))
    return Local;
  for (void *Parameter : device().Parameters)
    if (Holds({reinterpret_cast<uint64_t>(Parameter), ParameterBytes, Param}))
      return Param;
  return 0;
}

void runThread() {
  Device &D = device();
  D.Running->Thread(D.Parameters.data());
  D.Fibers[D.ThreadIndex].Done = true;
}

void runBlock() {
  Device &D = device();
  for (Fiber &F : D.Fibers) {
    getcontext(&F.Context);
    F.Context.uc_stack = {F.Stack.data(), 0, StackBytes};
    F.Context.uc_link = &D.Scheduler;
    F.Done = false;
    makecontext(&F.Context, runThread, 0);
  }
  for (bool Busy = true; Busy;) {
    Busy = false;
    for (D.ThreadIndex = 0; D.ThreadIndex < D.Fibers.size(); D.ThreadIndex++)
      if (!D.Fibers[D.ThreadIndex].Done) {
        Busy = true;
        swapcontext(&D.Scheduler, &D.Fibers[D.ThreadIndex].Context);
      }
  }
}

// Gives each parameter read-only pages, at an odd multiple of its alignment.
void placeParameters() {
  Device &D = device();
  D.Parameters.clear();
  for (size_t Index = 0; Index < D.Arguments.size(); Index++) {
    void *Pages = mmap(nullptr, ParameterBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    D.Parameters.push_back(static_cast<char *>(Pages) + D.Running->Aligns[Index]);
    memcpy(D.Parameters.back(), D.Arguments[Index].data(), D.Arguments[Index].size());
    mprotect(Pages, ParameterBytes, PROT_READ);
  }
  D.Arguments.clear();
}

unsigned volume(Dim3 Size) { return Size.X * Size.Y * Size.Z; }

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): clang chooses these names.
extern "C" {

void *__cudaRegisterFatBinary(void *) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void *) {}
void __cudaUnregisterFatBinary(void *) {}
void __cudaRegisterVar() {}
void __cudaRegisterFunction(void *, const void *Stub, const char *Name) { device().Names[Stub] = Name; }
// NOLINTEND(bugprone-reserved-identifier)

int cudaMallocManaged(void **Out, size_t Size, unsigned) {
  *Out = aligned_alloc(256, (Size + 255) / 256 * 256);
  device().Allocations.push_back({reinterpret_cast<uint64_t>(*Out), Size, Global});
  return 0;
}

int cudaDeviceSynchronize() { return 0; }

int cudaConfigureCall(Dim3 Grid, Dim3 Block, size_t, void *) {
  device().Grid = Grid;
  device().Block = Block;
  return 0;
}

int cudaSetupArgument(const char *Bytes, size_t Size, size_t) {
  device().Arguments.emplace_back(Bytes, Size);
  return 0;
}

int cudaLaunch(const void *Stub) {
  Device &D = device();
  for (D.Running = cuda_kernels; D.Running->Name && D.Names[Stub] != D.Running->Name;)
    D.Running++;
  if (!D.Running->Name)
    fault("a missing kernel", D.Names[Stub].c_str());
  struct sigaction Action = {};
  Action.sa_sigaction = onSegfault;
  Action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &Action, nullptr);
  placeParameters();
  D.Written.clear();
  D.ReadNonCoherently.clear();
  D.Fibers.resize(volume(D.Block));
  for (D.BlockIndex = 0; D.BlockIndex < volume(D.Grid); D.BlockIndex++)
    runBlock();
  return 0;
}

void cuda_check(Kind K, uint64_t Address, uint64_t Size, uint64_t Align, uint64_t Space, const char *Where) {
  Device &D = device();
  if (Address % Align)
    fault("a pointer with less than its claimed alignment", Where);
  if (K == Claim)
    return;
  const uint64_t Actual = spaceOf(Address, Size);
  if ((Space && (K == Cast ? Address : Size) && Space != Actual) || (K == Write && Actual == Constant))
    fault("an access to the wrong address space", Where);
  if (K == Cast || K == Read || Actual != Global)
    return;
  for (uint64_t Byte = Address; Byte < Address + Size; Byte++) {
    (K == Write ? D.Written : D.ReadNonCoherently).insert(Byte);
    if ((K == Write ? D.ReadNonCoherently : D.Written).count(Byte))
      fault("a non-coherent load of memory that the kernel writes", Where);
  }
}

void cuda_barrier_cta_sync_aligned_all(int) {
  swapcontext(&device().Fibers[device().ThreadIndex].Context, &device().Scheduler);
}

#define REGISTERS(Index, Count, Number, Size)                                                                \
  unsigned cuda_read_ptx_sreg_##Index##_x() { return device().Number % device().Size.X; }                    \
  unsigned cuda_read_ptx_sreg_##Index##_y() { return device().Number / device().Size.X % device().Size.Y; }  \
  unsigned cuda_read_ptx_sreg_##Index##_z() { return device().Number / device().Size.X / device().Size.Y; }  \
  unsigned cuda_read_ptx_sreg_##Count##_x() { return device().Size.X; }                                      \
  unsigned cuda_read_ptx_sreg_##Count##_y() { return device().Size.Y; }                                      \
  unsigned cuda_read_ptx_sreg_##Count##_z() { return device().Size.Z; }
REGISTERS(tid, ntid, ThreadIndex, Block)
REGISTERS(ctaid, nctaid, BlockIndex, Grid)
}
