/* Seeds are made afresh for each run, so they follow the protocol as it changes. */
#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

void (*take_seed)(const uint8_t *bytes, size_t size);

static tl_bytes seed;
static const char *seed_folder;

void sow_bytes(const void *bytes, size_t size) { CHECK(!size || tl_append(&heap, &seed, bytes, size)); }

void end_seed(void) {
  take_seed(seed.items, seed.count);
  seed.count = 0;
  restart_randomness();
}

static void write_seed(const uint8_t *bytes, size_t size) {
  static unsigned count;
  char path[4096];
  snprintf(path, sizeof path, "%s/seed-%u", seed_folder, ++count);
  FILE *file = fopen(path, "wb");
  CHECK(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

void write_seeds(const fuzz_target *target, const char *folder) {
  seed_folder = folder;
  take_seed = write_seed;
  restart_randomness();
  target->sow();
}

tl_bytes read_file(const char *path) {
  tl_bytes bytes = {0};
  uint8_t part[4096];
  FILE *file = fopen(path, "rb");
  CHECK(file);
  for (size_t size; (size = fread(part, 1, sizeof part, file));) CHECK(tl_append(&heap, &bytes, part, size));
  fclose(file);
  return bytes;
}

const char *as_file(const uint8_t *bytes, size_t size) {
  static int file = -1;
  static char path[32];
  if (file < 0) snprintf(path, sizeof path, "/proc/self/fd/%d", file = memfd_create("input", 0));
  CHECK(!ftruncate(file, 0) && pwrite(file, bytes, size, 0) == (ssize_t)size);
  return path;
}
