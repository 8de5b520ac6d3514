// The C library that a GPU gives to device code: its heap and printf.
#define _GNU_SOURCE
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct chunk {
  uint64_t size, mark;
};
static const uint64_t LIVE_CHUNK = 0x6b6e756863657669;

void *goc_malloc(uint64_t size) {
  struct chunk *c = malloc(sizeof *c + size);
  if (!c)
    return NULL;
  *c = (struct chunk){size, LIVE_CHUNK};
  goc_count[MALLOCS]++;
  return memset(c + 1, junk, size);
}

void goc_free(void *p) {
  if (!p)
    return;
  struct chunk *c = (struct chunk *)p - 1;
  if (is_local((uintptr_t)p) || is_shared((uintptr_t)p) || c->mark != LIVE_CHUNK)
    fault(HERE, "free of %p, which is not a live device allocation", p);
  explicit_bzero(&c->mark, sizeof c->mark);
  memset(p, junk, c->size);
  __asm__ volatile("" : : "r"(p) : "memory"); // keep the scribble
  free(c);
}

// Arguments arrive packed in one buffer, each at its natural alignment.
static const void *take(const char **args, uintptr_t size) {
  const char *p = (const char *)(((uintptr_t)*args + size - 1) & -size);
  *args = p + size;
  return p;
}
#define TAKE(type) (*(type const *)take(&args, sizeof(type)))

int goc_vprintf(const char *format, const char *args) {
  int converted = 0;
  while (*format) {
    if (*format != '%') {
      putchar(*format++);
      continue;
    }
    char spec[64] = {*format++};
    size_t n = 1;
    for (; *format && strchr("-+ #.*0123456789hlzjt", *format) && n < 48; format++) {
      if (*format == '*')
        n += sprintf(spec + n, "%d", TAKE(int));
      else
        spec[n++] = *format;
    }
    char kind = spec[n] = *format;
    if (!kind)
      break;
    format++;
    if (kind == '%') {
      putchar('%');
      continue;
    }
    converted++;
    if (strchr("aAeEfFgG", kind))
      printf(spec, TAKE(double));
    else if (strchr("sp", kind))
      printf(spec, TAKE(char *));
    else if (!strchr("cdiouxX", kind))
      fault(HERE, "unsupported printf conversion %s", spec);
    else if (strpbrk(spec, "lzjt"))
      printf(spec, TAKE(long));
    else
      printf(spec, TAKE(int));
  }
  return converted;
}
