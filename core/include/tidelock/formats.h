/* The fixed formats, byte for byte; docs/formats.md has their layouts. The binary codecs never allocate.
 *
 * An encoder writes to `bytes` and sets `*size`. If `room` is too small it gives TL_FULL, and `*size` is the room that
 * it needs. A decoder gives TL_INVALID for bad bytes, and what it decodes points into them. A list is decoded into the
 * caller's array, which may be overwritten even on failure; more items than `capacity` is TL_LIMIT. */
#ifndef TIDELOCK_FORMATS_H
#define TIDELOCK_FORMATS_H

#include "tidelock/peer.h"

/* Animation packets. States run from 0 to 9; any other decodes as 0, idle. */
#define TL_ANIM_STATES 10
#define TL_ANIM_PACKET_BYTES 20
#define TL_ANIM_BATCH_HEADER_BYTES 10

typedef struct tl_anim_packet {
  uint64_t entity_id;
  int64_t timestamp; /* microseconds */
  uint16_t frame;
  uint8_t state;
  bool loop;
} tl_anim_packet;

typedef struct tl_anim_batch {
  int64_t timestamp;
  const tl_anim_packet *packets;
  size_t count; /* up to 65,535 */
} tl_anim_batch;

TL_API const char *tl_anim_state_name(unsigned state); /* NULL past the last */
TL_API tl_status tl_anim_packet_encode(const tl_anim_packet *packet, uint8_t *bytes, size_t room, size_t *size,
                                       tl_error *error);
TL_API tl_status tl_anim_packet_decode(const uint8_t *bytes, size_t size, tl_anim_packet *packet, tl_error *error);
TL_API tl_status tl_anim_batch_encode(const tl_anim_batch *batch, uint8_t *bytes, size_t room, size_t *size,
                                      tl_error *error);
TL_API tl_status tl_anim_batch_decode(const uint8_t *bytes, size_t size, tl_anim_batch *batch, tl_anim_packet *packets,
                                      size_t capacity, tl_error *error);

/* A sender's memory of each entity's last state. Only recording a new entity can allocate. */
typedef struct tl_anim_tracker tl_anim_tracker;

TL_API tl_status tl_anim_tracker_create(tl_anim_tracker **tracker, tl_error *error);
TL_API void tl_anim_tracker_destroy(tl_anim_tracker *tracker);
/* Whether the entity is new, or its state differs from the one recorded. */
TL_API bool tl_anim_tracker_changed(const tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state);
TL_API tl_status tl_anim_tracker_record(tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state, tl_error *error);
TL_API void tl_anim_tracker_forget(tl_anim_tracker *tracker, uint64_t entity_id);

/* The component protocol's messages, without the length that precedes each over TCP. */
typedef struct tl_named_data {
  const char *name; /* not terminated; up to 65,535 bytes */
  size_t name_size;
  const uint8_t *data;
  size_t data_size;
} tl_named_data;

typedef struct tl_state_update {
  uint64_t timestamp, entity_id;
  uint32_t sequence;
  uint8_t priority;
  const tl_named_data *components;
  size_t count; /* up to 65,535 */
} tl_state_update;

typedef struct tl_input_command {
  uint64_t player_id, timestamp;
  uint32_t sequence;
  tl_named_data input;
} tl_input_command;

TL_API tl_status tl_state_update_encode(const tl_state_update *update, uint8_t *bytes, size_t room, size_t *size,
                                        tl_error *error);
TL_API tl_status tl_state_update_decode(const uint8_t *bytes, size_t size, tl_state_update *update,
                                        tl_named_data *components, size_t capacity, tl_error *error);
TL_API tl_status tl_input_command_encode(const tl_input_command *command, uint8_t *bytes, size_t room, size_t *size,
                                         tl_error *error);
TL_API tl_status tl_input_command_decode(const uint8_t *bytes, size_t size, tl_input_command *command, tl_error *error);

#define TL_COMPONENT_BYTES_MAX 24

typedef enum tl_component_type {
  TL_COMPONENT_POSITION, /* numbers: x, y */
  TL_COMPONENT_VELOCITY, /* numbers: vx, vy */
  TL_COMPONENT_HEALTH,   /* numbers: current, max */
  TL_COMPONENT_STATS,    /* numbers: attack, defense, magic power */
  TL_COMPONENT_TEAM,     /* id */
  TL_COMPONENT_LEVEL,    /* level: level, experience */
  TL_COMPONENT_INPUT,    /* input: dx, dy */
  TL_COMPONENT_ATTACK,   /* id, of the target */
  TL_COMPONENT_ITEM      /* id */
} tl_component_type;

typedef struct tl_component {
  tl_component_type type;
  union {
    double numbers[3];
    uint64_t id;
    uint32_t level[2];
    int8_t input[2];
  } as;
} tl_component;

TL_API const char *tl_component_name(tl_component_type type); /* as on the wire; NULL past the last */
TL_API tl_status tl_component_encode(const tl_component *component, uint8_t *bytes, size_t room, size_t *size,
                                     tl_error *error);
TL_API tl_status tl_component_decode(tl_component_type type, const uint8_t *bytes, size_t size, tl_component *component,
                                     tl_error *error);

/* Quantized packets. Positions and velocities saturate, and a number that is not finite is refused. */
#define TL_QUANT_POSITION_BYTES 10
#define TL_QUANT_SYNC_BYTES 26
#define TL_QUANT_UPDATE_BYTES 33

/* Zero, or a NULL grid, gives 100 and 102,400. A quadrant may span up to 32,767 steps. */
typedef struct tl_quant_grid {
  double step, quadrant;
} tl_quant_grid;

typedef struct tl_quant_position {
  int16_t x, y, z; /* steps */
  int16_t quadrant_x, quadrant_y;
} tl_quant_position;

typedef struct tl_quant_motion {
  tl_quant_position position;
  float yaw;         /* degrees */
  float velocity[3]; /* sent in tenths */
  uint16_t animation;
} tl_quant_motion;

typedef struct tl_quant_sync { /* from a client */
  tl_quant_motion motion;
  bool is_falling;
} tl_quant_sync;

typedef struct tl_quant_update { /* to a client */
  uint32_t entity_id;
  tl_quant_motion motion;
  uint32_t flags;
} tl_quant_update;

TL_API tl_status tl_quant_position_from_world(const tl_quant_grid *grid, const double world[3],
                                              tl_quant_position *position, tl_error *error);
TL_API tl_status tl_quant_position_to_world(const tl_quant_grid *grid, const tl_quant_position *position,
                                            double world[3], tl_error *error);
TL_API tl_status tl_quant_position_encode(const tl_quant_position *position, uint8_t *bytes, size_t room, size_t *size,
                                          tl_error *error);
TL_API tl_status tl_quant_position_decode(const uint8_t *bytes, size_t size, tl_quant_position *position,
                                          tl_error *error);
TL_API tl_status tl_quant_sync_encode(const tl_quant_sync *sync, uint8_t *bytes, size_t room, size_t *size,
                                      tl_error *error);
TL_API tl_status tl_quant_sync_decode(const uint8_t *bytes, size_t size, tl_quant_sync *sync, tl_error *error);
TL_API tl_status tl_quant_update_encode(const tl_quant_update *update, uint8_t *bytes, size_t room, size_t *size,
                                        tl_error *error);
TL_API tl_status tl_quant_update_decode(const uint8_t *bytes, size_t size, tl_quant_update *update, tl_error *error);

/* Peer state, which is JSON and allocates. Times are RFC 3339. Text is UTF-8, with a NUL held as the bytes C0 80. */
#define TL_CHARACTER_CHECKSUM_BYTES 32

typedef struct tl_character_state {
  tl_character character;
  const char *last_update;
} tl_character_state;

typedef struct tl_signed_message {
  const char *from, *to; /* an empty or NULL `to` means everyone */
  const char *timestamp;
  tl_character_state state;
  uint8_t public_key[TL_PEER_KEY_BYTES]; /* ignored when encoding */
} tl_signed_message;

TL_API tl_status tl_character_checksum(const tl_character_state *state, uint8_t digest[TL_CHARACTER_CHECKSUM_BYTES],
                                       tl_error *error);
TL_API tl_status tl_signed_message_encode(const tl_signed_message *message, const uint8_t secret[TL_PEER_KEY_BYTES],
                                          uint8_t *bytes, size_t room, size_t *size, tl_error *error);
/* Verifies the signature and the checksum, but not the age. With a NULL `key` it takes the one in the message, which
 * proves nothing of the sender. The result is a copy, to be destroyed. */
TL_API tl_status tl_signed_message_decode(const uint8_t *bytes, size_t size, const uint8_t *key,
                                          tl_signed_message **message, tl_error *error);
TL_API void tl_signed_message_destroy(tl_signed_message *message);

/* Checks a message of the actor protocol, either way, and writes its JSON without whitespace. It allocates. */
TL_API tl_status tl_actor_message_encode(const char *json, size_t json_size, uint8_t *bytes, size_t room, size_t *size,
                                         tl_error *error);

#endif
