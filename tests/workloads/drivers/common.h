// What the drivers share.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                                   \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1)))

enum { CAPACITY = 4 << 20 };
static unsigned char input[CAPACITY];

// Reads the file that the one argument names into `input`, and returns its size.
static inline size_t read_input(int argc, char **argv) {
  REQUIRE(argc == 2);
  FILE *file = fopen(argv[1], "rb");
  REQUIRE(file);
  size_t size = fread(input, 1, CAPACITY, file);
  REQUIRE(size < CAPACITY && fclose(file) == 0);
  return size;
}

static inline unsigned hash(const unsigned char *bytes, size_t size) {
  unsigned sum = 0;
  while (size--)
    sum = sum * 31 + *bytes++;
  return sum;
}

static inline size_t least(size_t a, size_t b) { return a < b ? a : b; }
