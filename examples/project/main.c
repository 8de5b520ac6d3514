// With checksum.c, a program to try the pipelines of docs/pipelines.md on.
#include <stdio.h>

unsigned checksum(const unsigned *words, unsigned count);

int main(int argc, char **argv) {
  _Alignas(32) unsigned words[64];
  for (unsigned i = 0; i < 64; i++)
    words[i] = i * i + argc;
  printf("%u\n", checksum(words, 64) ^ checksum(words + 8, 16));
  return 0;
}
