// Linked into the host program. Hands the retargeted image to libomptarget's
// x86-64 plugin, which does all data mapping, and tells gpu.c each launch's
// clauses, which that plugin does not pass on.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Offload entries as clang 22 and clang 19 write them.
struct entry {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  void *address;
  char *name;
  uint64_t size, data;
  void *aux;
};
struct entry19 {
  void *address;
  char *name;
  uint64_t size;
  uint32_t flags, data;
};
extern struct entry __start_llvm_offload_entries[] __attribute__((weak)),
    __stop_llvm_offload_entries[] __attribute__((weak));
extern struct entry19 __start_omp_offloading_entries[] __attribute__((weak)),
    __stop_omp_offloading_entries[] __attribute__((weak));

struct device_image {
  char *start, *end;
  struct entry *first, *last;
};
struct binary {
  int32_t image_count;
  struct device_image *images;
  struct entry *first, *last;
};
struct kernel_arguments {
  uint32_t version, count;
  void *arrays[6];
  uint64_t trips, flags;
  int32_t teams[3], threads[3];
};

void __tgt_register_lib(struct binary *);
void __tgt_unregister_lib(struct binary *);
int __real___tgt_target_kernel(void *, int64_t, int32_t, int32_t, void *, struct kernel_arguments *);
void goc_request(int32_t teams, int32_t threads, uint64_t trips);

static struct device_image image;
static struct binary binary;

static _Noreturn void die(const char *why) {
  fflush(stdout);
  fprintf(stderr, "gpu-on-cpu: %s\n", why);
  _exit(70);
}

static void unregister_image(void) { __tgt_unregister_lib(&binary); }

__attribute__((constructor(101))) static void register_image(void) {
  const char *path = getenv("GPU_ON_CPU_IMAGE");
  FILE *file = path ? fopen(path, "rb") : NULL;
  if (!file)
    die("cannot open the image named by GPU_ON_CPU_IMAGE");
  fseek(file, 0, SEEK_END);
  size_t size = ftell(file);
  rewind(file);
  char *bytes = malloc(size);
  if (fread(bytes, 1, size, file) != size)
    die("cannot read the device image");
  fclose(file);

  struct entry *first = __start_llvm_offload_entries, *last = __stop_llvm_offload_entries;
  struct entry19 *old = __start_omp_offloading_entries, *end = __stop_omp_offloading_entries;
  if (old != end)
    first = last = calloc(end - old, sizeof *first);
  for (; old != end; old++)
    *last++ = (struct entry){0, 1, 1, old->flags, old->address, old->name, old->size, old->data, 0};

  image = (struct device_image){bytes, bytes + size, first, last};
  binary = (struct binary){1, &image, first, last};
  __tgt_register_lib(&binary);
  atexit(unregister_image);
}

int __wrap___tgt_target_kernel(void *location, int64_t device, int32_t teams, int32_t threads, void *region,
                               struct kernel_arguments *args) {
  goc_request(teams, args->threads[0], args->trips);
  // Falling back to the host version would make any device code look right.
  if (__real___tgt_target_kernel(location, device, teams, threads, region, args))
    die("a target region did not run on the device");
  return 0;
}
