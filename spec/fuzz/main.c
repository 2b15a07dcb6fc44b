/* The program that run.sh drives, and that replays inputs where there is no libFuzzer.
 *   fuzz list | fuzz sow TARGET FOLDER | fuzz replay TARGET FILE... | fuzz run TARGET LIBFUZZER_ARGUMENT... */
#include <string.h>

#include "fuzz.h"

static const fuzz_target *target;

#ifdef HAS_LIBFUZZER
int LLVMFuzzerRunDriver(int *count, char ***arguments, int (*test)(const uint8_t *bytes, size_t size));

static int test(const uint8_t *bytes, size_t size) { return run_target(target, bytes, size), 0; }
#endif

static void replay(const char *path) {
  tl_bytes bytes = read_file(path);
  run_target(target, bytes.items, bytes.count);
  tl_release(bytes.items);
  printf("%s\n", path);
}

int main(int count, char **arguments) {
  const char *verb = count > 1 ? arguments[1] : "";
  if (!strcmp(verb, "list")) {
    for (const fuzz_target *const *each = fuzz_targets; *each; each++) puts((*each)->name);
    return 0;
  }
  if (count < 4 || !(target = target_named(arguments[2]))) return fputs("fuzz: no such command or target\n", stderr), 2;
  if (!strcmp(verb, "sow")) return write_seeds(target, arguments[3]), 0;
#ifdef HAS_LIBFUZZER
  if (!strcmp(verb, "run")) {
    arguments[2] = arguments[0];
    return LLVMFuzzerRunDriver(&(int){count - 2}, &(char **){arguments + 2}, test);
  }
#endif
  if (strcmp(verb, "replay") != 0) return fputs("fuzz: no such command\n", stderr), 2;
  for (int i = 3; i < count; i++) replay(arguments[i]);
  return 0;
}
