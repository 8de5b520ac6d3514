// Compresses a file with each strategy, as a stream and with a trained dictionary, and reads it back, also
// after damage.
#include "common.h"
#include <zdict.h>
#include <zstd.h>

static unsigned char packed[CAPACITY], unpacked[CAPACITY];
static ZSTD_CCtx *packer;
static ZSTD_DCtx *unpacker;

static size_t checked(size_t result) {
  REQUIRE(!ZSTD_isError(result));
  return result;
}

static size_t round_trip(const unsigned char *text, size_t size, int level) {
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, level));
  size_t length = checked(ZSTD_compress2(packer, packed, CAPACITY, text, size));
  memset(unpacked, 0, size);
  REQUIRE(ZSTD_decompressDCtx(unpacker, unpacked, CAPACITY, packed, length) == size);
  REQUIRE(!memcmp(text, unpacked, size));
  printf("%zu bytes at level %d: %zu %x\n", size, level, length, hash(packed, length));
  return length;
}

static void stream(size_t size) {
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, 1));
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_windowLog, 17));
  ZSTD_outBuffer out = {packed, CAPACITY, 0};
  for (ZSTD_inBuffer in = {input, 0, 0}; in.pos < size;) {
    in.size = least(size, in.pos + 3001);
    checked(ZSTD_compressStream2(packer, &out, &in, in.pos % 11 ? ZSTD_e_continue : ZSTD_e_flush));
  }
  REQUIRE(ZSTD_endStream(packer, &out) == 0);
  memset(unpacked, 0, size);
  ZSTD_inBuffer in = {packed, 0, 0};
  for (ZSTD_outBuffer back = {unpacked, 0, 0}; in.pos < out.pos || back.pos < size;) {
    in.size = least(out.pos, in.pos + 517);
    back.size = back.pos + 4000;
    checked(ZSTD_decompressStream(unpacker, &back, &in));
  }
  REQUIRE(!memcmp(input, unpacked, size));
  printf("stream: %zu %x\n", out.pos, hash(packed, out.pos));
  checked(ZSTD_CCtx_reset(packer, ZSTD_reset_session_and_parameters));
}

static void damage(void) {
  checked(ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1));
  size_t length = round_trip(input, 20000, 5);
  for (size_t place = 0; place < length; place += 1 + place / 16) {
    packed[place] ^= 0x5a;
    size_t status = ZSTD_decompressDCtx(unpacker, unpacked, CAPACITY, packed, length);
    printf("damage at %zu: %s\n", place, ZSTD_getErrorName(status));
    packed[place] ^= 0x5a;
  }
}

static void with_a_dictionary(void) {
  enum { SAMPLES = 200, SAMPLE = 1000 };
  static unsigned char dictionary[8192];
  size_t sizes[SAMPLES];
  for (int i = 0; i < SAMPLES; i++)
    sizes[i] = SAMPLE;
  size_t size = ZDICT_trainFromBuffer(dictionary, sizeof dictionary, input, sizes, SAMPLES);
  REQUIRE(!ZDICT_isError(size));
  printf("dictionary: %zu %x\n", size, hash(dictionary, size));
  checked(ZSTD_DCtx_loadDictionary(unpacker, dictionary, size));
  for (int level = 1; level <= 19; level += 2) {
    checked(ZSTD_CCtx_loadDictionary(packer, dictionary, size));
    round_trip(input + SAMPLES * SAMPLE, 3000, level);
    round_trip(input + SAMPLES * SAMPLE, 40000, level);
  }
}

int main(int argc, char **argv) {
  size_t size = read_input(argc, argv);
  packer = ZSTD_createCCtx();
  unpacker = ZSTD_createDCtx();
  for (int level = 19; level >= -3; level -= 2)
    round_trip(input, level > 12 ? size / 4 : size, level);
  stream(size);
  damage();
  with_a_dictionary();
  ZSTD_freeCCtx(packer);
  ZSTD_freeDCtx(unpacker);
}
