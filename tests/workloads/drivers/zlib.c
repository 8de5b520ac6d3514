// Compresses a file at each level and with each strategy, as a stream and as a gzip file, and reads it back,
// also after damage.
#include "common.h"
#include <zlib.h>

static unsigned char packed[CAPACITY], unpacked[CAPACITY];

// Hands over `step` bytes at a time.
static size_t pack(size_t size, int level, int strategy, int window, size_t step) {
  z_stream stream = {.next_in = input, .next_out = packed};
  REQUIRE(deflateInit2(&stream, level, Z_DEFLATED, window, 1 + level % 9, strategy) == Z_OK);
  for (int status = Z_OK; status != Z_STREAM_END;) {
    size_t left = size - stream.total_in;
    stream.avail_in = least(step, left);
    stream.avail_out = step;
    status = deflate(&stream, left <= step ? Z_FINISH : stream.total_in % 7 ? Z_NO_FLUSH : Z_SYNC_FLUSH);
    REQUIRE(status == Z_OK || status == Z_STREAM_END);
  }
  REQUIRE(deflateEnd(&stream) == Z_OK);
  return stream.total_out;
}

static int unpack(size_t size, int window, size_t step, const char **complaint) {
  z_stream stream = {.next_in = packed, .next_out = unpacked};
  int status = inflateInit2(&stream, window);
  while (status == Z_OK) {
    stream.avail_in = least(step, size - stream.total_in);
    stream.avail_out = least(step, CAPACITY - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  *complaint = stream.msg ? stream.msg : "none";
  REQUIRE(inflateEnd(&stream) == Z_OK);
  return status;
}

static void round_trip(size_t size, int level, int strategy) {
  int window = (int[]){15, -11, 16 + 15}[(level + strategy) % 3];
  size_t step = level % 2 ? 101 : 65536, length = pack(size, level, strategy, window, step);
  const char *complaint;
  memset(unpacked, 0, size);
  REQUIRE(unpack(length, window, step, &complaint) == Z_STREAM_END && !memcmp(input, unpacked, size));
  printf("level %d, strategy %d: %zu %x\n", level, strategy, length, hash(packed, length));
}

static void through_a_file(size_t size) {
  gzFile file = gzopen("workload.gz", "wb6");
  REQUIRE(file && gzprintf(file, "%zu\n", size) > 0 && gzwrite(file, input, size) == (int)size);
  REQUIRE(gzclose(file) == Z_OK && (file = gzopen("workload.gz", "rb")));
  int lines = 0;
  for (char line[200]; gzgets(file, line, sizeof line);)
    lines++;
  REQUIRE(gzeof(file) && gzseek(file, 5000, SEEK_SET) == 5000 && gzungetc(gzgetc(file), file) >= 0);
  REQUIRE(gzread(file, unpacked, 20000) == 20000 && gzclose(file) == Z_OK);
  printf("%d lines, %x\n", lines, hash(unpacked, 20000));
}

int main(int argc, char **argv) {
  size_t size = read_input(argc, argv);
  for (int level = 0; level <= 9; level++)
    round_trip(size, level, Z_DEFAULT_STRATEGY);
  for (int strategy = Z_FILTERED; strategy <= Z_FIXED; strategy++)
    round_trip(size, 5, strategy);
  through_a_file(size);
  uLong halves = crc32_combine(crc32(0, input, 1001), crc32(0, input + 1001, size - 1001), size - 1001);
  REQUIRE(halves == crc32(0, input, size));
  printf("%lx %lx\n", halves, adler32(1, input, size));
  size_t length = pack(20000, 6, Z_DEFAULT_STRATEGY, 15, 4096);
  for (size_t place = 0; place < length; place += 1 + place / 16) {
    const char *complaint;
    packed[place] ^= 0x5a;
    int status = unpack(length, 15, 4096, &complaint);
    printf("damage at %zu: %d, %s\n", place, status, complaint);
    packed[place] ^= 0x5a;
  }
}
