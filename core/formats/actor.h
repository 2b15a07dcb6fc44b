/* The actor protocol's messages: JSON objects, each with a `type`. Members that the format does not name are kept. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "tidelock/types.h"

enum { TL_ACTOR_BYTES_MAX = 1 << 20, TL_ACTOR_DEPTH_MAX = 32 };

typedef enum tl_actor_type {
  TL_ACTOR_SNAPSHOT,
  TL_ACTOR_SPAWN,
  TL_ACTOR_UPDATE,
  TL_ACTOR_DESPAWN,
  TL_ACTOR_READY,
  TL_ACTOR_OWNER_UPDATE,
  TL_ACTOR_INPUT,
  TL_ACTOR_REQUEST_SNAPSHOT,
  TL_ACTOR_ACK,
  TL_ACTOR_ERROR
} tl_actor_type;

/* actor_reader.c. The caller releases the message with json_decref. TL_LIMIT if it is too long or too deep. */
tl_status tl_actor_read(const char *text, size_t size, json_t **message, tl_actor_type *type, tl_error *error);
/* Reading checks the format's own limit; this is for a lower one. */
tl_status tl_actor_check_depth(const uint8_t *text, size_t size, int most, tl_error *error);

/* actor_shapes.c. The error names the member at fault, such as "updates[2].position.x must be a number". */
tl_status tl_actor_check(const json_t *message, tl_actor_type *type, tl_error *error);
/* actor_writer.c. Checks a message and appends it without whitespace or terminator; on failure, appends nothing. */
tl_status tl_actor_compact(tl_memory *memory, const char *text, size_t size, tl_bytes *out, tl_error *error);

/* A writer remembers that memory ran out, so a run of calls is checked once. `before` is written as it stands: the
 * punctuation and key that lead up to the value. */
typedef struct tl_actor_writer {
  tl_memory *memory;
  tl_bytes *out;
  bool has_failed;
} tl_actor_writer;

void tl_actor_put_bytes(tl_actor_writer *writer, const void *raw, size_t size);
void tl_actor_put(tl_actor_writer *writer, const char *raw);
void tl_actor_put_integer(tl_actor_writer *writer, const char *before, int64_t value);
void tl_actor_put_number(tl_actor_writer *writer, const char *before, double value); /* null if it is not finite */

/* Each byte that is not part of a UTF-8 character becomes U+FFFD. */
void tl_actor_put_text(tl_actor_writer *writer, const char *before, const char *text, size_t size);
