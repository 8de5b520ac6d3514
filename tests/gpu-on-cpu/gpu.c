// A small model of an NVIDIA GPU: each thread is a fiber, one team runs at a
// time. Entry points named goc_<intrinsic> stand in for llvm.nvvm.<intrinsic>;
// the other goc_ functions are called by the code that retarget.cpp inserts.
#define _GNU_SOURCE
#include "gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum { WARP = 32, MAX_THREADS = 1024, BARRIERS = 16, STACK = 512 << 10, GUARD = 64 << 10 };
enum { FAULT_STATUS = 70, LONG_SLICE = 20000, MAX_FRAMES = 12 };
enum { MODE_GENERIC = 1, MODE_SPMD = 2 };
enum { SPACE_GLOBAL = 1, SPACE_SHARED = 3, SPACE_LOCAL = 5 };

// ---- Layouts fixed by clang and the device runtime ----

struct kernel_environment {
  uint8_t use_generic_state_machine, may_nest, mode;
  int32_t min_threads, max_threads, min_teams, max_teams;
  int32_t reduction_size, reduction_length;
};
struct launch_environment {
  uint32_t count, iteration;
  void *reduction_buffer;
};

// ---- Tables written by retarget.cpp, each ended by a zero entry ----

struct function {
  uintptr_t address;
  const char *name;
};
struct region {
  uintptr_t address, size;
};
struct image {
  const struct function *functions;
  const struct region *shared;
};

// ---- State ----

static const char *const counter_names[COUNTERS] = {
    "instructions",     "alloc_shared",   "indirect_calls", "barriers",
    "barrier_arrivals", "device_mallocs", "critical_path",  "shared_bytes",
    "generic_launches", "spmd_launches",  "teams",          "threads"};
uint64_t goc_count[COUNTERS];

enum state { READY, AT_BARRIER, AT_WARP, EXITED };
enum warp_op { WARP_SYNC, WARP_SHUFFLE, WARP_BALLOT };
struct thread {
  void *sp;
  enum state state;
  uintptr_t *frame; // where it blocked
  uint64_t time;    // instructions on the longest chain of work leading here
  unsigned barrier;
  enum warp_op op;
  uint32_t mask, value, source, result;
};
struct barrier {
  unsigned arrived, wanted /* 0: every live thread */, first;
  bool aligned;
  uint64_t time;
};

static enum { FORWARD, REVERSE, LOCKSTEP, RANDOM } schedule;
static bool lax;
static unsigned default_teams, default_threads;
static uint64_t random_state, ticks, charged, last_exit;
unsigned char junk;

static const struct image *image;
static const char *kernel_name;
static void (*kernel_body)(uint64_t *);
static uint64_t *kernel_args;
static unsigned team, team_count, thread_count, live, ready, tid, slice;
static bool on_fiber, restart_order;
static struct thread threads[MAX_THREADS];
static struct barrier barriers[BARRIERS];
static struct region shared_span;
static char *stacks;
static void *scheduler_sp;

// What the target construct being launched asked for; set by host.c.
static __thread struct {
  int32_t teams, threads;
  uint64_t trips;
} request;

static uint32_t next_random(void) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return random_state >> 33;
}

static bool within(uintptr_t p, uintptr_t start, uintptr_t size) { return p - start < size; }
bool is_local(uintptr_t p) { return stacks && within(p, (uintptr_t)stacks, (uintptr_t)MAX_THREADS * STACK); }
bool is_shared(uintptr_t p) { return within(p, shared_span.address, shared_span.size); }

// ---- Reports ----

static const char *function_at(uintptr_t pc) {
  const struct function *best = NULL;
  uintptr_t last = 0;
  for (const struct function *f = image->functions; f->name; f++) {
    if (f->address <= pc && (!best || f->address > best->address))
      best = f;
    if (f->address > last)
      last = f->address;
  }
  return best && pc < last + (1 << 20) ? best->name : NULL;
}

// A frame is {caller's frame, return address}; the outermost has no caller.
static uintptr_t *caller(uintptr_t *frame) {
  return frame && frame[0] > (uintptr_t)frame && is_local(frame[0]) ? (uintptr_t *)frame[0] : NULL;
}

static void print_stack(uintptr_t *frame) {
  if (!is_local((uintptr_t)frame))
    return;
  // The outermost frames are thread_main and the kernel's argument unpacker.
  for (int n = 0; n < MAX_FRAMES && caller(caller(caller(frame))); frame = caller(frame), n++) {
    const char *name = function_at(frame[1]);
    if (name)
      fprintf(stderr, "    in %s\n", name);
  }
}

static bool same_stack(uintptr_t *a, uintptr_t *b) {
  for (; a && b; a = caller(a), b = caller(b))
    if (a[1] != b[1])
      return false;
  return a == b;
}

static void print_blocked(void) {
  for (unsigned i = 0, j; i < thread_count; i = j) {
    struct thread *t = &threads[i];
    bool blocked = t->state == AT_BARRIER || t->state == AT_WARP;
    for (j = i + 1; j < thread_count && threads[j].state == t->state; j++)
      if (blocked && !same_stack(t->frame, threads[j].frame))
        break;
    fprintf(stderr, "  threads %u-%u: ", i, j - 1);
    if (t->state == AT_BARRIER)
      fprintf(stderr, "at barrier %u\n", t->barrier);
    else if (t->state == AT_WARP)
      fprintf(stderr, "at a warp operation, mask %#x\n", t->mask);
    else
      fputs(t->state == READY ? "runnable\n" : "exited\n", stderr);
    if (blocked)
      print_stack(t->frame);
  }
}

_Noreturn void fault(uintptr_t *frame, const char *format, ...) {
  va_list args;
  va_start(args, format);
  fflush(stdout);
  fputs("gpu-on-cpu: ", stderr);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
  if (kernel_name) {
    fprintf(stderr, "  kernel %s, team %u of %u, %u threads\n", kernel_name, team, team_count, thread_count);
    if (frame) {
      fprintf(stderr, "  thread %u\n", tid);
      print_stack(frame);
    } else {
      print_blocked();
    }
  }
  _exit(FAULT_STATUS);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  if (number == SIGPROF)
    fault(NULL, "timeout: endless loop or livelock");
  if (!on_fiber)
    fault(NULL, "host code died: %s", strsignal(number));
  greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
  const char *name = function_at(regs[REG_RIP]);
  fault((uintptr_t *)regs[REG_RBP], "%s in %s (address %p%s)", strsignal(number),
        name ? name : "a library call", info->si_addr,
        is_local((uintptr_t)info->si_addr) ? ", stack overflow" : "");
}

// ---- Fibers and scheduling ----

// Saves the callee-saved registers and stack pointer, and resumes `to`.
__attribute__((naked, noinline)) static void switch_stack(void **from, void *to) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
          "mov %rsp, (%rdi); mov %rsi, %rsp\n"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

static void charge_time(void) {
  threads[tid].time += goc_count[INSTRUCTIONS] - charged;
  charged = goc_count[INSTRUCTIONS];
}

static void yield(void) {
  charge_time();
  switch_stack(&threads[tid].sp, scheduler_sp);
}

static void block(enum state state, uintptr_t *frame) {
  charge_time();
  threads[tid].state = state;
  threads[tid].frame = frame;
  ready--;
}

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

static void wake(struct thread *t, uint64_t time) {
  t->state = READY;
  t->time = time;
  ready++;
}

static void try_release_barrier(unsigned id) {
  struct barrier *b = &barriers[id];
  if (!b->arrived || b->arrived < (b->wanted ? b->wanted : live))
    return;
  uint64_t time = later(b->time, b->wanted ? 0 : last_exit);
  for (unsigned i = 0; i < thread_count; i++)
    if (threads[i].state == AT_BARRIER && threads[i].barrier == id)
      wake(&threads[i], time);
  b->arrived = 0;
  goc_count[BARRIERS_DONE]++;
  restart_order = true;
}

// Completes the warp operation `who` waits at, once all its live lanes are there.
static void try_release_warp(unsigned who) {
  unsigned base = who & -WARP;
  struct thread *lanes = &threads[base];
  uint32_t mask = threads[who].mask, present = 0, ballot = 0;
  uint64_t time = 0;
  for (unsigned l = 0; l < WARP && base + l < thread_count; l++) {
    if (!(mask >> l & 1) || lanes[l].state == EXITED)
      continue;
    if (lanes[l].state != AT_WARP || lanes[l].mask != mask || lanes[l].op != threads[who].op)
      return;
    present |= 1u << l;
    time = later(time, lanes[l].time);
    ballot |= (lanes[l].value & 1) << l;
  }
  for (unsigned l = 0; l < WARP; l++) {
    if (!(present >> l & 1))
      continue;
    struct thread *t = &lanes[l];
    if (t->op == WARP_BALLOT)
      t->result = ballot;
    else
      t->result = present >> t->source & 1 ? lanes[t->source].value : junk * 0x01010101u;
    wake(t, time);
  }
}

static void thread_main(void) {
  kernel_body(kernel_args);
  block(EXITED, NULL);
  live--;
  last_exit = later(last_exit, threads[tid].time);
  // The hardware stops waiting for a thread that has exited.
  for (unsigned id = 0; id < BARRIERS; id++)
    try_release_barrier(id);
  for (unsigned i = tid & -WARP; i < (tid & -WARP) + WARP && i < thread_count; i++)
    if (threads[i].state == AT_WARP)
      try_release_warp(i);
  yield();
}

static void pick_thread(void) {
  unsigned step = schedule == REVERSE ? thread_count - 1 : 1;
  if (schedule == RANDOM)
    tid = next_random() % thread_count;
  else if (restart_order)
    tid = schedule == REVERSE ? thread_count - 1 : 0;
  else
    tid = (tid + step) % thread_count;
  restart_order = false;
  while (threads[tid].state != READY)
    tid = (tid + step) % thread_count;
  slice = schedule == LOCKSTEP ? 1
          : schedule == RANDOM ? 1 + next_random() % (1u << next_random() % 9)
                               : LONG_SLICE;
}

static void run_team(void) {
  memset((void *)shared_span.address, junk, shared_span.size);
  memset(barriers, 0, sizeof barriers);
  for (unsigned i = 0; i < thread_count; i++) {
    // What switch_stack pops: six registers, then where to go; then the null
    // return address of thread_main.
    void **sp = (void **)(stacks + (size_t)(i + 1) * STACK) - 8;
    memset(sp, 0, 8 * sizeof *sp);
    sp[6] = (void *)thread_main;
    threads[i] = (struct thread){.sp = sp, .state = READY};
  }
  live = ready = thread_count;
  charged = goc_count[INSTRUCTIONS];
  last_exit = 0;
  restart_order = true;
  while (live) {
    if (!ready)
      fault(NULL, "deadlock: every live thread is waiting");
    pick_thread();
    on_fiber = true;
    switch_stack(&scheduler_sp, threads[tid].sp);
    on_fiber = false;
  }
  goc_count[CRITICAL_PATH] += last_exit;
}

// ---- Launching ----

static uint64_t setting(const char *name, uint64_t fallback) {
  const char *value = getenv(name);
  return value ? strtoull(value, NULL, 10) : fallback;
}

static void write_stats(void) {
  const char *path = getenv("GPU_ON_CPU_STATS");
  FILE *out = path ? fopen(path, "w") : NULL;
  if (!out)
    return;
  for (int i = 0; i < COUNTERS; i++)
    fprintf(out, "%c\"%s\": %lu", i ? ',' : '{', counter_names[i], goc_count[i]);
  fputs("}\n", out);
  fclose(out);
}

__attribute__((constructor)) static void start_up(void) {
  schedule = setting("GPU_ON_CPU_SCHEDULE", FORWARD);
  random_state = setting("GPU_ON_CPU_SEED", 1);
  default_teams = setting("GPU_ON_CPU_TEAMS", 4);
  default_threads = setting("GPU_ON_CPU_THREADS", 128);
  lax = setting("GPU_ON_CPU_LAX", 0);
  junk = (unsigned char[]){0xA5, 0x5A, 0xFF, 0x00}[schedule];
  thread_count = team_count = 1; // as seen by device constructors

  static char signal_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaction(numbers[i], &action, NULL);
  // CPU time, so that a busy machine causes no timeouts.
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = setting("GPU_ON_CPU_TIMEOUT", 0)}, NULL);
  atexit(write_stats);
}

void goc_request(int32_t teams, int32_t threads, uint64_t trips) {
  request.teams = teams;
  request.threads = threads;
  request.trips = trips;
}

static void choose_grid(const struct kernel_environment *env) {
  int64_t n = default_threads;
  if (env->min_threads > n)
    n = env->min_threads;
  if (request.threads > 0)
    n = (int64_t)request.threads + (env->mode == MODE_GENERIC ? WARP : 0);
  // The kernel is compiled on the promise that a block never exceeds this.
  if (env->max_threads > 0 && n > env->max_threads)
    n = env->max_threads;
  thread_count = n > MAX_THREADS ? MAX_THREADS : n;

  uint64_t useful = request.trips;
  if (env->mode == MODE_SPMD)
    useful = (useful + thread_count - 1) / thread_count;
  if (request.teams)
    team_count = request.teams < 0 ? 1 : request.teams;
  else
    team_count = useful && useful < default_teams ? useful : default_teams;
}

static void prepare_stacks(void) {
  static unsigned usable;
  if (!stacks)
    stacks = mmap(NULL, (size_t)MAX_THREADS * STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                  -1, 0);
  if (stacks == MAP_FAILED)
    fault(NULL, "cannot reserve thread stacks");
  for (; usable < thread_count; usable++)
    if (mprotect(stacks + (size_t)usable * STACK + GUARD, STACK - GUARD, PROT_READ | PROT_WRITE))
      fault(NULL, "cannot map a thread stack");
}

static void find_shared_memory(void) {
  uintptr_t low = UINTPTR_MAX, high = 0, bytes = 0;
  for (const struct region *r = image->shared; r->address; r++) {
    if (r->address < low)
      low = r->address;
    if (r->address + r->size > high)
      high = r->address + r->size;
    bytes += r->size;
  }
  shared_span = high ? (struct region){low, high - low} : (struct region){0, 0};
  goc_count[SHARED_BYTES] = bytes;
}

void goc_launch(const struct image *im, const char *name, const struct kernel_environment *env,
                void (*body)(uint64_t *), uint64_t *args) {
  static pthread_mutex_t device = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&device);
  image = im;
  choose_grid(env);
  prepare_stacks();
  find_shared_memory();

  size_t bytes = (size_t)env->reduction_size * env->reduction_length;
  struct launch_environment launch = {0};
  if (bytes)
    launch.reduction_buffer = memset(malloc(bytes), junk, bytes);
  args[0] = (uintptr_t)&launch;
  kernel_name = name;
  kernel_body = body;
  kernel_args = args;

  goc_count[env->mode & MODE_SPMD ? SPMD_LAUNCHES : GENERIC_LAUNCHES]++;
  goc_count[TEAMS] += team_count;
  goc_count[THREADS] += (uint64_t)team_count * thread_count;
  // With more teams than reduction slots, late teams wait for early ones.
  bool in_order = bytes && team_count > (unsigned)env->reduction_length;
  unsigned shift = schedule == RANDOM ? next_random() % team_count : 0;
  for (unsigned i = 0; i < team_count; i++) {
    team = in_order ? i : schedule == REVERSE ? team_count - 1 - i : (i + shift) % team_count;
    run_team();
  }
  free(launch.reduction_buffer);
  kernel_name = NULL;
  pthread_mutex_unlock(&device);
}

// ---- Checks ----

// Called before each memory access that another thread might observe.
void goc_access(uintptr_t p, uint64_t align, uint64_t space) {
  if (!on_fiber)
    return;
  if (is_local(p) && (p - (uintptr_t)stacks) / STACK != tid)
    fault(HERE, "access to the stack of thread %lu, which is private on a GPU",
          (p - (uintptr_t)stacks) / STACK);
  if ((space == SPACE_SHARED && !is_shared(p)) || (space == SPACE_LOCAL && !is_local(p)) ||
      (space == SPACE_GLOBAL && (is_shared(p) || is_local(p))))
    fault(HERE, "address %#lx is not in address space %lu", p, space);
  // No GPU access is wider than 16 bytes, nor does the runtime align further.
  if (p & ((align < 16 ? align : 16) - 1))
    fault(HERE, "address %#lx does not have the promised alignment %lu", p, align);
  if (ready > 1 && !--slice)
    yield();
}

void goc_indirect(uintptr_t target) {
  if (!on_fiber)
    return;
  for (const struct function *f = image->functions; f->name; f++)
    if (f->address == target)
      return;
  fault(HERE, "indirect call to %#lx, which is not a device function", target);
}

void goc_assume(uint64_t holds) {
  if (!holds && !lax)
    fault(HERE, "an llvm.assume does not hold");
}
void goc_unreachable(void) { fault(HERE, "reached 'unreachable'"); }
void goc_trap(void) { fault(HERE, "device trap"); }
void goc_scribble(void *p, uint64_t size) { memset(p, junk, size); }

// ---- Barriers ----

static void arrive(unsigned id, unsigned wanted, bool aligned, uintptr_t *frame) {
  if (!on_fiber)
    return;
  if (id >= BARRIERS)
    fault(frame, "there is no barrier %u", id);
  if (wanted % WARP && !lax)
    fault(frame, "barrier for %u threads: not whole warps", wanted);
  struct barrier *b = &barriers[id];
  goc_count[BARRIER_ARRIVALS]++;
  threads[tid].barrier = id;
  block(AT_BARRIER, frame);
  if (!b->arrived)
    *b = (struct barrier){0, wanted, tid, aligned, 0};
  else if (b->wanted != wanted)
    fault(NULL, "threads disagree on the size of barrier %u", id);
  else if ((aligned || b->aligned) && !lax && !same_stack(frame, threads[b->first].frame))
    fault(NULL, "divergent barrier: threads reach aligned barrier %u from different places", id);
  b->arrived++;
  b->time = later(b->time, threads[tid].time);
  try_release_barrier(id);
  yield();
}

void goc_barrier_cta_sync_all(unsigned id) { arrive(id, 0, false, HERE); }
void goc_barrier_cta_sync_count(unsigned id, unsigned n) { arrive(id, n, false, HERE); }
void goc_barrier_cta_sync_aligned_all(unsigned id) { arrive(id, 0, true, HERE); }
void goc_barrier_cta_sync_aligned_count(unsigned id, unsigned n) { arrive(id, n, true, HERE); }

// Memory is sequentially consistent here.
void goc_membar_cta(void) {}
void goc_membar_gl(void) {}
void goc_membar_sys(void) {}

// ---- Warp operations ----

static uint32_t meet(enum warp_op op, uint32_t mask, uint32_t value, uint32_t source, uintptr_t *frame) {
  if (!on_fiber)
    return value;
  if (!(mask >> tid % WARP & 1))
    fault(frame, "warp mask %#x leaves out the caller", mask);
  struct thread *t = &threads[tid];
  t->op = op;
  t->mask = mask;
  t->value = value;
  t->source = source;
  block(AT_WARP, frame);
  try_release_warp(tid);
  yield();
  return t->result;
}

// `control` holds a segment mask in bits 8-12 and a clamp in bits 0-4. A lane
// whose source lies past the clamp keeps its own value.
static uint32_t shuffle(uint32_t mask, uint32_t value, uint32_t source, uint32_t control, uintptr_t *frame) {
  uint32_t lane = tid % WARP, segment = control >> 8 & 31;
  uint32_t last = (lane & segment) | (control & 31 & ~segment);
  return meet(WARP_SHUFFLE, mask, value, source <= last ? source : lane, frame);
}

uint32_t goc_shfl_sync_down_i32(uint32_t mask, uint32_t value, uint32_t by, uint32_t control) {
  return shuffle(mask, value, tid % WARP + (by & 31), control, HERE);
}
uint32_t goc_shfl_sync_idx_i32(uint32_t mask, uint32_t value, uint32_t from, uint32_t control) {
  uint32_t segment = control >> 8 & 31;
  return shuffle(mask, value, (tid & segment) | (from & 31 & ~segment), control, HERE);
}
uint32_t goc_vote_ballot_sync(uint32_t mask, uint32_t bit) {
  return meet(WARP_BALLOT, mask, bit & 1, 0, HERE);
}
void goc_bar_warp_sync(uint32_t mask) { meet(WARP_SYNC, mask, 0, 0, HERE); }

// Lanes are scheduled independently, so each is alone in its active mask.
uint32_t goc_activemask(void) { return 1u << tid % WARP; }

// ---- Special registers ----

#define REGISTER(name, value)                                                                                \
  uint64_t goc_read_ptx_sreg_##name(void) { return value; }
#define AXES(name, x, other) REGISTER(name##_x, x) REGISTER(name##_y, other) REGISTER(name##_z, other)
AXES(tid, tid, 0)
AXES(ntid, thread_count, 1)
AXES(ctaid, team, 0)
AXES(nctaid, team_count, 1)
REGISTER(warpsize, WARP)
REGISTER(laneid, tid % WARP)
REGISTER(lanemask_lt, (1u << tid % WARP) - 1)
REGISTER(lanemask_gt, ~1u << tid % WARP)
REGISTER(clock, ticks += 1000)
REGISTER(clock64, ticks += 1000)
REGISTER(globaltimer, ticks += 1000)

bool goc_isspacep_shared(uintptr_t p) { return is_shared(p); }
bool goc_isspacep_local(uintptr_t p) { return is_local(p); }
bool goc_isspacep_global(uintptr_t p) { return !is_shared(p) && !is_local(p); }
