// Turns a crash of this process into a message and a failure status. src/guard.rs says why.
#include "llvm/Support/ErrorHandling.h"
#include <atomic>
#include <csignal>
#include <cstring>
#include <initializer_list>
#include <new>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

namespace {

std::atomic<const char *> Before, After;
// The addresses at which a fault means that the main thread's stack is used up.
uintptr_t StackLow, StackHigh;
rlimit OwnDataLimit;

// Signal handlers call this, so it does not allocate.
[[noreturn]] void fail(const char *What, const char *Detail = "") {
  for (const char *Part : {Before.load(), What, Detail, After.load()})
    if (write(STDERR_FILENO, Part, strlen(Part)) < 0)
      break;
  _exit(1);
}

void onSignal(int Signal, siginfo_t *Info, void *) {
  const auto Address = reinterpret_cast<uintptr_t>(Info->si_addr);
  if (Signal == SIGSEGV && StackLow <= Address && Address < StackHigh)
    fail("ran out of stack on something that is nested too deeply");
  fail(Signal == SIGVTALRM ? "ran out of time" : "crashed");
}

void install() {
  rlimit Stack{};
  getrlimit(RLIMIT_STACK, &Stack);
  getrlimit(RLIMIT_DATA, &OwnDataLimit);
  StackHigh = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  StackLow = Stack.rlim_cur < StackHigh / 2 ? StackHigh - Stack.rlim_cur - (1 << 20) : StackHigh;

  // Rust gives each of its threads the alternate stack.
  struct sigaction Action{};
  Action.sa_sigaction = onSignal;
  Action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int Signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGVTALRM})
    sigaction(Signal, &Action, nullptr);
  // A write past the limit on file size then fails like any other.
  signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler([] { fail("ran out of memory"); });
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { fail("ran out of memory"); });
  llvm::install_fatal_error_handler([](void *, const char *Reason, bool) { fail("gave up: ", Reason); });
}

} // namespace

// The strings must last for ever. A limit of zero is none.
extern "C" void optimist_guard(const char *NewBefore, const char *NewAfter, uint64_t Bytes,
                               uint64_t Seconds) {
  After = NewAfter;
  if (!Before.exchange(NewBefore))
    install();
  rlimit Data = OwnDataLimit;
  if (Bytes != 0 && Bytes < Data.rlim_cur)
    Data.rlim_cur = Bytes;
  setrlimit(RLIMIT_DATA, &Data);
  const itimerval Timer{{}, {static_cast<time_t>(Seconds), 0}};
  setitimer(ITIMER_VIRTUAL, &Timer, nullptr);
}
