// What libc.c needs of the GPU model in gpu.c.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum counter { // The first three are updated by generated code.
  INSTRUCTIONS,
  ALLOC_SHARED,
  INDIRECT_CALLS,
  BARRIERS_DONE,
  BARRIER_ARRIVALS,
  MALLOCS,
  CRITICAL_PATH,
  SHARED_BYTES,
  GENERIC_LAUNCHES,
  SPMD_LAUNCHES,
  TEAMS,
  THREADS,
  COUNTERS
};
extern uint64_t goc_count[COUNTERS];

// Hidden, so that the program under test may use these names too.
#pragma GCC visibility push(hidden)

// The byte that memory holds before it is written.
extern unsigned char junk;

bool is_local(uintptr_t p);
bool is_shared(uintptr_t p);

// Reports against the running thread if `frame` is given, else the whole team.
__attribute__((format(printf, 2, 3))) _Noreturn void fault(uintptr_t *frame, const char *format, ...);
#define HERE ((uintptr_t *)__builtin_frame_address(0))

#pragma GCC visibility pop
