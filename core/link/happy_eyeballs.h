/* Happy Eyeballs (RFC 8305): finds which of a host's addresses a stream connection can use. A stream that is slow to
 * answer is kept while the next address is tried, and the first stream to admit the client wins. It does no I/O. */
#pragma once

#include "link/stream_client.h"

enum { TL_HAPPY_EYEBALLS_MAX = TL_TOKEN_ADDRESSES_MAX };

typedef struct tl_happy_eyeballs {
  tl_stream_client *connection; /* its `send` must go to the `current` stream; the two callbacks get its context */
  bool (*dial)(void *context, uint32_t index); /* false if it failed at once */
  void (*hang_up)(void *context, uint32_t index);
  uint32_t count; /* of addresses; it may grow */
  uint32_t dialled, current;
  double dial_at, greet_at, refused_at;
  bool is_refused;
  const char *reason; /* the most informative failure so far, or NULL */
  uint8_t stages[TL_HAPPY_EYEBALLS_MAX];
} tl_happy_eyeballs;

/* Starts `connection`. The caller has set the members up to `count`, and begins to open the first stream. */
void tl_happy_eyeballs_start(tl_happy_eyeballs *race, double now);

void tl_happy_eyeballs_opened(tl_happy_eyeballs *race, uint32_t index, double now);

/* The stream ended or never opened. `reason` is NULL, or a static string. */
void tl_happy_eyeballs_closed(tl_happy_eyeballs *race, uint32_t index, const char *reason, double now);

/* Call these in place of tl_stream_client_receive and tl_stream_client_update. */
size_t tl_happy_eyeballs_receive(tl_happy_eyeballs *race, uint32_t index, const uint8_t *bytes, size_t size,
                                 double now);
void tl_happy_eyeballs_update(tl_happy_eyeballs *race, double now);
