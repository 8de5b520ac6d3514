// Every form of inline assembly that rewrite/assembly.h knows. Each thread reads what another wave stored.
// With -DRACE nothing orders the two, and with -DUNFENCED only a bare barrier does.
#include <omp.h>
#include <stdio.h>

enum { THREADS = 128 };

#pragma omp begin declare target
// Returns (x ^ 5) + 3.
static unsigned compute(unsigned x) {
  unsigned y = 0, z = 0;
#if defined(__NVPTX__)
  __asm__ volatile("mov.u32 %0, %%laneid;" : "=r"(z));
  z -= omp_get_thread_num() % 32;
  __asm__("mov.b32 %0, %1;\n\txor.b32 %0, %0, 5;" : "=r"(y) : "r"(x));
  __asm__("add.s32 %0, %0, 4; add.u32 %1, %1, -1;" : "+r"(y), "+r"(z));
  __asm__ volatile("pmevent 0;");
#elif defined(__AMDGCN__)
  __asm__("v_mov_b32 %0, 3" : "=v"(z));
  __asm__("v_xor_b32 %0, 5, %1" : "=v"(y) : "v"(x));
  __asm__ volatile("s_nop 0\n\ts_ttracedata");
#endif
  return y + z;
}

static void store(unsigned *p, unsigned x) {
#if defined(__NVPTX__)
  __asm__ volatile("st.global.u32 [%0], %1;" : : "l"(p), "r"(x) : "memory");
#else
  *p = x;
#endif
}

static void meet(void) {
#if defined(RACE)
#elif defined(__NVPTX__)
  __asm__ volatile("bar.sync 0;" : : : "memory");
#elif defined(__AMDGCN__)
#ifndef UNFENCED
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
#endif
  __asm__ volatile("s_barrier" : : : "memory");
#endif
}

// Returns *p if all ways to load it agree.
static unsigned load(const unsigned *p) {
  unsigned a = 0, b = 0;
#if defined(__NVPTX__)
  unsigned c;
  float d;
  __asm__ volatile("ld.u32 %0, [%1];" : "=r"(a) : "l"(p));
  __asm__ volatile("ld.global.u32 %0, [%1+4];" : "=r"(b) : "l"((unsigned long)p - 4));
  __asm__ volatile("ld.global.cg.u32 %0, [%1];" : "=r"(c) : "l"(p));
  __asm__ volatile("ld.global.nc.f32 %0, [%1];" : "=f"(d) : "l"(p));
  if (a != c || a != __builtin_bit_cast(unsigned, d))
    return 0;
#elif defined(__AMDGCN__)
  __asm__ volatile("flat_load_dword %0, %1\n\ts_waitcnt vmcnt(0) lgkmcnt(0)" : "=v"(a) : "v"(p));
  __asm__ volatile("global_load_dword %0, %1, off\n\ts_waitcnt vmcnt(0)" : "=v"(b) : "v"(p));
#endif
  return a == b ? a : 0;
}
#pragma omp end declare target

int main(void) {
  unsigned stored[THREADS] = {0}, loaded[THREADS];
#pragma omp target parallel num_threads(THREADS) map(to : stored) map(from : loaded)
  {
    int i = omp_get_thread_num();
    store(&stored[i], compute(i));
    meet();
    loaded[THREADS - 1 - i] = load(&stored[THREADS - 1 - i]);
  }
  int right = 0;
  for (unsigned i = 0; i < THREADS; i++)
    right += loaded[i] == (i ^ 5) + 3;
  printf("%d of %d\n", right, THREADS);
}
