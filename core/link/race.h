/* Finds which of a host's addresses a line can use, after RFC 8305 (Happy Eyeballs). A stream that is slow to answer
 * is kept while the next is tried, and the first to admit the client wins. No I/O happens here. */
#pragma once

#include "link/stream_client.h"

enum { TL_RACE_MAX = TL_TOKEN_ADDRESSES_MAX };

typedef struct tl_race {
  tl_stream_client *connection; /* its `send` goes to the stream that is `current`, and its context to these too */
  bool (*dial)(void *context, uint32_t index); /* false if it failed at once */
  void (*hang_up)(void *context, uint32_t index);
  uint32_t count; /* of addresses; it may grow */
  uint32_t dialled, current;
  double dial_at, greet_at, refused_at;
  bool is_refused;
  const char *reason; /* the most telling so far, or NULL */
  uint8_t stages[TL_RACE_MAX];
} tl_race;

/* The caller has set the members up to `count`, and begins to open the first stream. This starts the line. */
void tl_race_start(tl_race *race, double now);

void tl_race_opened(tl_race *race, uint32_t index, double now);

/* The stream ended or never opened. `reason` is NULL, or a code that lasts. */
void tl_race_closed(tl_race *race, uint32_t index, const char *reason, double now);

/* In place of tl_stream_client_receive and tl_stream_client_update. */
size_t tl_race_receive(tl_race *race, uint32_t index, const uint8_t *bytes, size_t size, double now);
void tl_race_update(tl_race *race, double now);
