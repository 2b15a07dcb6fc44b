/* A dialect lets the clients of one fixed format join a host. It encodes the server's updates as that format's
 * messages, and decodes the format's messages into inputs and writes. This header is what a dialect implements.
 *
 * Each part of this folder calls only into those before it: field_map.h; client.h; the dialects (animation.c,
 * quantized.c, component.c and actor/); endpoint.h. */
#pragma once

#include "dialects/field_map.h"
#include "server/sink.h"

typedef struct tl_dialect_client tl_dialect_client;

typedef struct tl_update_field {
  const char *name; /* in the format */
  tl_value value;
  bool has_changed;      /* since it was last sent to this client */
  const tl_field *field; /* in the schema */
} tl_update_field;

/* What one client is to be sent of one entity or event. A leave has the fields as they were last sent. */
typedef struct tl_dialect_update {
  tl_update_type type;
  tl_id id; /* for an event, the entity that it is about, or 0 */
  const tl_kind *kind;
  tl_client_id owner;
  bool has_changes, has_new_owner, has_new_velocity;
  bool acknowledges_input; /* it is the client's avatar, as it stands after the last input that was applied */
  double velocity[3];      /* measured from the position */
  const tl_clip *clip;     /* NULL unless it has an animation that the client may see */
  double clip_time;
  uint32_t count;
  tl_update_field *fields; /* those that are mapped and that the client may see, sorted by name */
} tl_dialect_update;

/* Each gives NULL, or the fallback, if the update has no field of that name. */
const tl_update_field *tl_update_find(const tl_dialect_update *update, const char *name);
double tl_update_number(const tl_dialect_update *update, const char *name, double fallback);
int64_t tl_update_integer(const tl_dialect_update *update, const char *name, int64_t fallback);

typedef struct tl_dialect_kind {
  const char *name;
  tl_transport transport;         /* of its listener */
  bool is_text, has_single_reads; /* see tl_channel_config */
  bool has_handshake; /* `receive` calls tl_dialect_client_admit; otherwise a client is admitted as it connects */
  bool is_paced;      /* its clients drop what overflows their queue, so they are paced and refreshed */
  uint32_t message_max;
  const tl_format_field *fields;
  size_t state_size; /* of each client's `state`, which starts zeroed */

  /* Appends the update to `out`, unless the format has no use for it. The scheduler may call this again or discard
   * the result, so it must change no state. False has the update wait, as when out of memory. */
  bool (*encode)(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out);
  /* Optional: how many messages an encoded update is, if that may be more than one. */
  uint32_t (*count_messages)(const uint8_t *bytes, size_t size);
  /* Gets the tick's encoded updates that are not empty, leaves first. Each event comes in a call of its own. */
  void (*send)(tl_dialect_client *self, const tl_encoded_update *updates, size_t count);
  /* Gets one message from the client, at the start of a tick. False counts it as malformed. */
  bool (*receive)(tl_dialect_client *self, const uint8_t *bytes, size_t size);
  /* On UDP: whether a datagram is well formed. Only such a one lets a new address join. */
  bool (*recognizes)(const uint8_t *bytes, size_t size);
  /* Optional: runs after the game's tick, before this client's updates are encoded. */
  void (*prepare)(tl_dialect_client *self);
} tl_dialect_kind;

extern const tl_dialect_kind tl_component_dialect, tl_actor_dialect, tl_quantized_dialect, tl_animation_dialect;
