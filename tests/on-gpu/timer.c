// Preloaded into a program. Calls its main ON_GPU_REPEATS times, and writes a line to the file ON_GPU_TIMES
// for each launch: the repeat, the kernel, and the nanoseconds from its start to its end on the GPU.
#define _GNU_SOURCE
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int main_function(int, char **, char **);

static main_function *program;
static FILE *times;
static int repeat;

static void require(int condition, const char *what) {
  if (!condition) {
    fprintf(stderr, "on-gpu: cannot %s\n", what);
    exit(1);
  }
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
  *size = 1 << 20;
  *buffer = malloc(*size);
  *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  CUpti_Activity *record = NULL;
  while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
    fprintf(times, "%d %s %lu\n", repeat, kernel->name, kernel->end - kernel->start);
  }
  free(buffer);
}

static int timed_main(int argc, char **argv, char **environment) {
  times = fopen(getenv("ON_GPU_TIMES"), "w");
  require(times != NULL, "write ON_GPU_TIMES");
  require(!cuptiActivityRegisterCallbacks(give_buffer, take_buffer), "start CUPTI");
  // Unlike CONCURRENT_KERNEL, this adds no code to the kernel.
  require(!cuptiActivityEnable(CUPTI_ACTIVITY_KIND_KERNEL), "trace kernels");
  int status = 0;
  for (; !status && repeat < atoi(getenv("ON_GPU_REPEATS")); repeat++) {
    status = program(argc, argv, environment);
    require(!cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "read the trace");
  }
  return status;
}

int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                      void *stack_end) {
  __typeof__(__libc_start_main) *start = dlsym(RTLD_NEXT, "__libc_start_main");
  program = main;
  return start(timed_main, argc, argv, init, fini, loader_fini, stack_end);
}
