#include "link/happy_eyeballs.h"

#define DIAL_SECONDS 0.25
/* The wait before greeting on another stream. It is longer than a round trip, since the host refuses the second of two
 * greetings. */
#define GREET_SECONDS 1.0

enum { IDLE, OPENING, OPEN, GREETED };

/* The first stream at that stage, or `dialled`. */
static uint32_t find(const tl_happy_eyeballs *race, uint8_t stage) {
  uint32_t index = 0;
  while (index < race->dialled && race->stages[index] != stage) index++;
  return index;
}

static bool has(const tl_happy_eyeballs *race, uint8_t stage) { return find(race, stage) < race->dialled; }
static bool is_decided(const tl_happy_eyeballs *race) { return race->connection->stage >= TL_ESTABLISHED; }

static void greet_next(tl_happy_eyeballs *race, double now) {
  if (!has(race, OPEN) || (has(race, GREETED) && now < race->greet_at)) return;
  race->current = find(race, OPEN);
  race->stages[race->current] = GREETED;
  race->greet_at = race->dial_at = now + GREET_SECONDS;
  race->connection->received_at = now;
  tl_stream_client_greet(race->connection, now);
}

static void dial_next(tl_happy_eyeballs *race, double now) {
  TL_ASSERT(race->count <= TL_HAPPY_EYEBALLS_MAX);
  while (race->dialled < race->count && now >= race->dial_at) {
    uint32_t index = race->dialled++;
    if (!race->dial(race->connection->context, index)) continue;
    race->stages[index] = OPENING;
    race->dial_at = now + DIAL_SECONDS;
    race->connection->received_at = now;
  }
}

/* A refusal is final, unless another stream had just presented the same token; so that stream gets a little time
 * to be admitted. */
static void advance(tl_happy_eyeballs *race, double now) {
  if (is_decided(race)) return;
  if (!race->is_refused) greet_next(race, now), dial_next(race, now);
  bool may_succeed = race->is_refused ? has(race, GREETED) && now - race->refused_at < GREET_SECONDS
                                      : has(race, OPENING) || has(race, OPEN) || has(race, GREETED);
  if (!may_succeed || tl_stream_client_is_silent(race->connection, now))
    tl_stream_client_lose(race->connection, race->reason);
}

void tl_happy_eyeballs_start(tl_happy_eyeballs *race, double now) {
  TL_ASSERT(race->dialled == 0);
  tl_stream_client_start(race->connection, now);
  race->stages[race->dialled++] = OPENING;
  race->dial_at = now + DIAL_SECONDS;
}

void tl_happy_eyeballs_opened(tl_happy_eyeballs *race, uint32_t index, double now) {
  TL_ASSERT(index < race->dialled);
  race->stages[index] = OPEN;
  advance(race, now);
}

void tl_happy_eyeballs_closed(tl_happy_eyeballs *race, uint32_t index, const char *reason, double now) {
  TL_ASSERT(index < race->dialled);
  if (is_decided(race)) return tl_stream_client_lose(race->connection, reason);
  race->stages[index] = IDLE;
  if (!race->reason) race->reason = reason;
  race->dial_at = now;
  advance(race, now);
}

static void choose(tl_happy_eyeballs *race, uint32_t winner) {
  race->current = winner;
  for (uint32_t index = 0; index < race->dialled; index++)
    if (index != winner && race->stages[index] != IDLE) race->hang_up(race->connection->context, index);
}

size_t tl_happy_eyeballs_receive(tl_happy_eyeballs *race, uint32_t index, const uint8_t *bytes, size_t size,
                                 double now) {
  TL_ASSERT(index < race->dialled);
  if (is_decided(race)) return tl_stream_client_receive(race->connection, bytes, size, now);
  bool was_greeted = race->stages[index] == GREETED;
  if (was_greeted && tl_stream_is(bytes, size, TL_STREAM_GREETING))
    return choose(race, index), tl_stream_client_receive(race->connection, bytes, size, now);
  if (was_greeted && tl_stream_is_unknown(bytes, size)) return 0;
  const char *goodbye = tl_goodbye_read(bytes, size);
  if (was_greeted && goodbye && !race->is_refused)
    race->is_refused = true, race->refused_at = now, race->reason = goodbye;
  race->hang_up(race->connection->context, index);
  tl_happy_eyeballs_closed(race, index, goodbye ? NULL : "MALFORMED_MESSAGE", now);
  return 0;
}

void tl_happy_eyeballs_update(tl_happy_eyeballs *race, double now) {
  advance(race, now);
  tl_stream_client_update(race->connection, now);
}
