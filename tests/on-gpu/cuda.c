// The runtime calls of ../programs/cuda/cuda.h, over NVIDIA's driver. CUDA's own runtime has dropped these
// launch calls, and this way the programs link with no SDK.
//
// A managed array is a host array with a twin in plain device memory, so that no time includes a page fault.
// A launch redirects the pointers in its parameters, and copies the arrays that they name there and back.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARAMETERS = 64, FULL_BLOCK = 256 };

struct dim3 {
  unsigned x, y, z;
};
struct kernel {
  const void *stub;
  void *function;
  struct kernel *next;
};
struct array {
  char *host, *device;
  size_t size;
  int in_use;
  struct array *next;
};

static void *driver, *module;
static struct kernel *kernels;
static struct array *arrays;
static struct dim3 grid, block;
static void *parameters[MOST_PARAMETERS];
static int parameter_count;

static void require(int status, const char *what) {
  if (status) {
    fprintf(stderr, "on-gpu: %s failed with %d\n", what, status);
    exit(1);
  }
}

// With no prototype, each argument must already have its parameter's width.
#pragma clang diagnostic ignored "-Wdeprecated-non-prototype"
#define DRIVER(name, ...) require(((int (*)())dlsym(driver, #name))(__VA_ARGS__), #name)

// `wrapper` has a magic number and a version, and then points to the cubin.
void *__cudaRegisterFatBinary(void **wrapper) {
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  require(!driver, "loading libcuda.so.1");
  void *context;
  DRIVER(cuInit, 0);
  DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  DRIVER(cuCtxSetCurrent, context);
  DRIVER(cuModuleLoadData, &module, wrapper[1]);
  return module;
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaRegisterVar(void) {}

void __cudaRegisterFunction(void *binary, const void *stub, const char *name) {
  struct kernel *kernel = malloc(sizeof *kernel);
  *kernel = (struct kernel){stub, NULL, kernels};
  DRIVER(cuModuleGetFunction, &kernel->function, module, name);
  kernels = kernel;
}

int cudaMallocManaged(void **out, size_t size, unsigned flags) {
  struct array *array = malloc(sizeof *array);
  *array = (struct array){aligned_alloc(256, (size + 255) / 256 * 256), NULL, size, 0, arrays};
  DRIVER(cuMemAlloc_v2, &array->device, size);
  arrays = array;
  *out = array->host;
  return 0;
}

int cudaDeviceSynchronize(void) { return 0; }

int cudaConfigureCall(struct dim3 blocks, struct dim3 threads, size_t shared, void *stream) {
  grid = blocks;
  block = threads;
  return 0;
}

int cudaSetupArgument(const void *bytes, size_t size, size_t offset) {
  require(parameter_count == MOST_PARAMETERS, "adding a parameter");
  uintptr_t *words = parameters[parameter_count++] = memcpy(malloc(size), bytes, size);
  for (size_t i = 0; i < size / sizeof *words; i++)
    for (struct array *array = arrays; array; array = array->next)
      if (words[i] - (uintptr_t)array->host < array->size) {
        words[i] += (uintptr_t)array->device - (uintptr_t)array->host;
        array->in_use = 1;
      }
  return 0;
}

// ON_GPU_COPIES repeats the grid along the y axis, which the programs do not look at, in full blocks. The
// copies race with each other, so what they write is dropped.
int cudaLaunch(const void *stub) {
  const struct kernel *kernel = kernels;
  while (kernel->stub != stub)
    kernel = kernel->next;
  const unsigned copies = atoi(getenv("ON_GPU_COPIES") ?: "0");
  if (copies) {
    block.y = FULL_BLOCK / block.x;
    grid.y = (copies + block.y - 1) / block.y;
  }
  for (struct array *array = arrays; array; array = array->next)
    if (array->in_use)
      DRIVER(cuMemcpyHtoD_v2, array->device, array->host, array->size);
  DRIVER(cuLaunchKernel, kernel->function, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, NULL,
         parameters, NULL);
  DRIVER(cuCtxSynchronize, );
  for (struct array *array = arrays; array; array = array->next) {
    if (array->in_use && !copies)
      DRIVER(cuMemcpyDtoH_v2, array->host, array->device, array->size);
    array->in_use = 0;
  }
  while (parameter_count)
    free(parameters[--parameter_count]);
  return 0;
}
