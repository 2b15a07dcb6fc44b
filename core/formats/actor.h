/* Parses and validates the actor protocol's messages, which are JSON objects with a `type`. Members that the format
 * does not name are kept. */
#pragma once

#include "formats/json_writer.h"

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

/* Parses and validates a message, which the caller releases with json_decref. TL_LIMIT if it is too long or too deep.
 * An error names the member at fault, such as "updates[2].position.x must be a number". */
tl_status tl_actor_read(const char *text, size_t size, json_t **message, tl_actor_type *type, tl_error *error);

/* tl_actor_read checks TL_ACTOR_DEPTH_MAX itself; this is for a lower limit. */
tl_status tl_actor_check_depth(const uint8_t *text, size_t size, int most, tl_error *error);
