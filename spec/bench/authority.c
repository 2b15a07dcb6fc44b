/* Prints what resolving a conflict, updating a character and holding one cost. Not a test. */
#include <stdio.h>

#include "base/error.h"
#include "policy/conflict.h"
#include "tidelock/peer.h"
#include "uv/loop.h"

enum { CLAIMS = 1 << 16, RESOLUTIONS = 1 << 23, CHARACTERS = 1000, UPDATES = 200000, RUNS = 5 };
static const int64_t SECOND = 1000000000;

static uint32_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*seed >> 32);
}

/* Eight writers over 16 seconds, so that about half of the pairs conflict and no branch can be predicted. */
static void measure_conflicts(tl_strategy strategy) {
  static tl_claim claims[CLAIMS + 1];
  uint64_t seed = 1;
  for (size_t index = 0; index <= CLAIMS; index++) {
    uint32_t writer = next_random(&seed) % 8;
    claims[index] = (tl_claim){.time = (int64_t)next_random(&seed) * 4, .rank = writer, .priority = writer % 3};
  }
  double best = 1e9, wins = 0;
  for (int run = 0; run < RUNS; run++) {
    uint32_t won = 0;
    double start = tl_now();
    for (size_t index = 0; index < RESOLUTIONS; index++)
      won += tl_incoming_wins(strategy, &claims[index % CLAIMS], &claims[index % CLAIMS + 1], 5 * SECOND);
    double spent = tl_now() - start;
    if (spent < best) best = spent;
    wins = won;
  }
  printf("conflict by %s: %.1f ns (target 50), incoming wins %.0f%%\n", tl_strategy_names[strategy],
         best * 1e9 / RESOLUTIONS, wins * 100 / RESOLUTIONS);
}

static void discard(void *context, const char *to, const uint8_t *bytes, size_t size) {
  (void)context, (void)to, (void)bytes, (void)size;
}

static tl_status update_characters(tl_peer *peer, double *seconds, tl_error *error) {
  static char ids[CHARACTERS][24];
  for (int index = 0; index < CHARACTERS; index++) snprintf(ids[index], sizeof ids[index], "character-%d", index);
  tl_stat stats[] = {{"hunger", 0}, {"happiness", 0.75}, {"health", 0.9}, {"energy", 0.27406595851879745}};
  tl_character character = {.state = "walking", .animation = "walk", .y = 150, .stats = stats, .stat_count = 4};
  double start = tl_now();
  for (int index = 0; index < UPDATES; index++) {
    character.id = ids[index % CHARACTERS];
    character.x = (float)index;
    stats[0].value = index * 0.001;
    TL_TRY(tl_peer_set(peer, &character, error));
  }
  *seconds = tl_now() - start;
  return TL_OK;
}

static tl_status measure_updates(tl_peer *peer, tl_error *error) {
  const double date = 1.7e9;
  double best = 1e9;
  TL_TRY(tl_peer_advance(peer, date, error));
  for (int run = 0; run < RUNS; run++) {
    double spent;
    TL_TRY(update_characters(peer, &spent, error));
    if (spent < best) best = spent;
  }
  printf("local update with four stats, before signing: %.0f ns (target 1000)\n", best * 1e9 / UPDATES);
  double start = tl_now();
  TL_TRY(tl_peer_advance(peer, date + 1, error));
  printf("writing and signing it: %.0f ns\n", (tl_now() - start) * 1e9 / CHARACTERS);
  printf("a character with one writer: %.0f bytes (target 1024)\n",
         (double)tl_peer_statistics(peer)->character_bytes / CHARACTERS);
  return TL_OK;
}

static tl_status measure_peer(tl_error *error) {
  uint8_t secret[TL_PEER_KEY_BYTES] = {1}, other_secret[TL_PEER_KEY_BYTES] = {2}, other_key[TL_PEER_KEY_BYTES];
  TL_TRY(tl_peer_public_key(other_secret, other_key, error));
  tl_peer_member other = {.name = "bob", .key = other_key};
  tl_peer_options options = {
      .size = sizeof options, .name = "ann", .secret = secret, .members = &other, .member_count = 1, .send = discard};
  tl_peer *peer;
  TL_TRY(tl_peer_create(&options, &peer, error));
  tl_status status = measure_updates(peer, error);
  tl_peer_destroy(peer);
  return status;
}

int main(void) {
  for (tl_strategy strategy = TL_BY_TIMESTAMP; strategy < TL_BY_FUNCTION; strategy++) measure_conflicts(strategy);
  tl_error error;
  if (measure_peer(&error) == TL_OK) return 0;
  fprintf(stderr, "%s\n", error.message);
  return 1;
}
