#include <sodium.h>
#include <string.h>

#include "fuzz.h"

tl_error failure;
tl_memory heap;

extern const fuzz_target client_target, host_target, predicting_host_target, netcode_host_target,
    handshake_client_target, listeners_target, dialler_target, framing_target, formats_target, dialects_target,
    peer_target, recording_target, trace_target;

const fuzz_target *const fuzz_targets[] = {&client_target,
                                           &host_target,
                                           &predicting_host_target,
                                           &netcode_host_target,
                                           &handshake_client_target,
                                           &listeners_target,
                                           &dialler_target,
                                           &framing_target,
                                           &formats_target,
                                           &dialects_target,
                                           &peer_target,
                                           &recording_target,
                                           &trace_target,
                                           NULL};

static uint64_t draws;

static uint32_t draw(void) { return (uint32_t)tl_mix(++draws); }
static const char *source_name(void) { return "counted"; }

static void fill(void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)draw();
}

void restart_randomness(void) {
  static randombytes_implementation counted = {.implementation_name = source_name, .random = draw, .buf = fill};
  CHECK(!randombytes_set_implementation(&counted) && sodium_init() >= 0);
  draws = 0;
}

const fuzz_target *target_named(const char *name) {
  for (const fuzz_target *const *target = fuzz_targets; name && *target; target++)
    if (!strcmp((*target)->name, name)) return *target;
  return NULL;
}

void run_target(const fuzz_target *target, const uint8_t *bytes, size_t size) {
  restart_randomness();
  target->run(bytes, size);
}
