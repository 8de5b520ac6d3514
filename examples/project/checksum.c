__attribute__((noinline)) static unsigned mix(const unsigned *word, unsigned sum, unsigned shift) {
  return shift < 32 ? (sum << shift | sum >> (32 - shift)) + *word : sum;
}

__attribute__((noinline)) unsigned checksum(const unsigned *words, unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum = mix(words + i, sum, 1 + i % 7);
  return sum;
}
