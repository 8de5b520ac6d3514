// The start of every generated file. It includes no header by default, as reading one takes longer than
// compiling a program.
int printf(const char *, ...), fflush(void *);
void *malloc(unsigned long), free(void *), omp_set_num_threads(int);
int omp_get_level(void), omp_in_parallel(void), omp_get_thread_num(void), omp_get_num_threads(void);
int omp_get_team_size(int), omp_get_team_num(void), omp_get_num_teams(void);
char *getenv(const char *), *strstr(const char *, const char *);
struct row { unsigned v[6]; };
typedef unsigned helper(unsigned *c, unsigned *a, unsigned v, unsigned d);

#if defined(LIBDEVICE)
#include <math.h>
#define MATH(f, x) f(x)
#elif defined(LIBM)
double sin(double), cos(double), sqrt(double), log1p(double), tanh(double);
float sinf(float), cosf(float);
#define MATH(f, x) f(x)
#else // the program links without a math library
#define MATH(f, x) ((x) / 32)
#endif

// KIND is `volatile` or nothing. No load has a memory clobber.
#if defined(__NVPTX__)
#define MOVE(KIND, x, a) __asm__ KIND("mov.b32 %0, %1;" : "=r"(x) : "r"(a))
#define XOR(KIND, x, a, b) __asm__ KIND("xor.b32 %0, %1, %2;" : "=r"(x) : "r"(a), "r"(b))
#define ADD(KIND, x, a, b) __asm__ KIND("add.u32 %0, %1, %2;" : "=r"(x) : "r"(a), "r"(b))
#define LOAD(KIND, x, p) __asm__ KIND("ld.u32 %0, [%1];" : "=r"(x) : "l"(p))
#define LOAD_GLOBAL(KIND, x, p) __asm__ KIND("ld.global.u32 %0, [%1];" : "=r"(x) : "l"(p))
#define OBSCURE() __asm__ volatile("pmevent 0;")
#elif defined(__AMDGCN__)
#define WAIT "\n\ts_waitcnt vmcnt(0) lgkmcnt(0)"
#define MOVE(KIND, x, a) __asm__ KIND("v_mov_b32 %0, %1" : "=v"(x) : "v"(a))
#define XOR(KIND, x, a, b) __asm__ KIND("v_xor_b32 %0, %1, %2" : "=v"(x) : "v"(a), "v"(b))
#define ADD(KIND, x, a, b) __asm__ KIND("v_mov_b32 %0, %1\n\ts_nop 0" : "=v"(x) : "v"((a) + (b)))
#define LOAD(KIND, x, p) __asm__ KIND("flat_load_dword %0, %1" WAIT : "=v"(x) : "v"(p))
#define LOAD_GLOBAL(KIND, x, p) __asm__ KIND("global_load_dword %0, %1, off" WAIT : "=v"(x) : "v"(p))
#define OBSCURE() __asm__ volatile("s_ttracedata")
#else
#define MOVE(KIND, x, a) x = (a)
#define XOR(KIND, x, a, b) x = (a) ^ (b)
#define ADD(KIND, x, a, b) x = (a) + (b)
#define LOAD(KIND, x, p) x = *(p)
#define LOAD_GLOBAL(KIND, x, p) x = *(p)
#define OBSCURE()
#endif

// Whether to run a program. `seed` has a space on each side, as have those that the variable SKIP lists.
static int announce(const char *seed) {
  const char *skip = getenv("SKIP");
  if (skip && strstr(skip, seed))
    return 0;
  printf("program%sprints\n", seed);
  fflush(0);
  return 1;
}

static unsigned hash(const unsigned *p, int n) { return n ? hash(p + 1, n - 1) * 33 + *p : 0; }
