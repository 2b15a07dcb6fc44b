/* The layouts of messages, which travel in the reliable stream or in runs of unreliable ones. A message is a byte for
 * its type and then a body. The tl_code_ functions here code bodies. docs/protocol.md describes them.
 *
 * Either end skips a message of a type that it does not expect, and whatever follows a body that it knows. */
#pragma once

#include "protocol/packet.h"
#include "protocol/schema_codec.h"

typedef enum tl_message {
  TL_MESSAGE_HELLO,
  TL_MESSAGE_BULK,
  TL_MESSAGE_EVENT,
  TL_MESSAGE_CLIENT_ERROR,
  TL_MESSAGE_ANIMATIONS, /* its body is tl_code_clip_library's, and perhaps tl_code_animation_rules's as a tail */
  TL_MESSAGE_PLAY,
  TL_MESSAGE_WRITE_REQUEST,
  TL_MESSAGE_ANSWER,
  TL_MESSAGE_PART,
  TL_MESSAGE_END,
  TL_MESSAGE_TICKET, /* its body is the ticket of a client that presented none */
  TL_MESSAGE_FULL_PLAY,
  TL_MESSAGE_PREDICTION, /* prediction.h has the bodies of these two */
  TL_MESSAGE_CORRECTIONS
} tl_message;

enum {
  TL_RELIABLE_SIZE_BYTES = 4,   /* of the little-endian size before each message in the reliable stream */
  TL_UNRELIABLE_SIZE_BYTES = 2, /* of the little-endian size before each message in an unreliable run */
  TL_MESSAGE_HEAD_ROOM = 64     /* for a type, any body that has no schema or fields in it, and a writer's slack */
};

static inline tl_message tl_code_message_type(tl_coder c, tl_message type) {
  return (tl_message)tl_code_bits(c, type, 8);
}

/* Makes `message` hold just that type, for packed fields to be appended. False when out of memory. */
static inline bool tl_message_start(tl_memory *memory, tl_bytes *message, tl_message type) {
  message->count = 0;
  return tl_push(memory, message, (uint8_t)type);
}

static inline bool tl_message_is(const uint8_t *message, size_t size, tl_message type) {
  return size && message[0] == type;
}

/* Appends a message to a stream or run, behind its size. False when out of memory. */
bool tl_message_append(tl_memory *memory, tl_bytes *run, size_t size_bytes, const uint8_t *message, size_t size);

static inline bool tl_unreliable_append(tl_memory *memory, tl_bytes *run, const uint8_t *message, size_t size) {
  return tl_message_append(memory, run, TL_UNRELIABLE_SIZE_BYTES, message, size);
}

/* The first message of an unreliable run, if it is whole. */
bool tl_unreliable_peek(const uint8_t *run, size_t size, tl_reader *message);

/* How many of a run's first `most` bytes are whole messages. */
size_t tl_unreliable_prefix(const uint8_t *run, size_t size, size_t most);

/* A feature is an addition to the protocol that the other end cannot simply skip, and has a bit in these masks. A host
 * uses one only with clients that have it too, unless it requires it. This release has none. */
#define TL_FEATURES UINT64_C(0)
#define TL_REQUIRED_FEATURES UINT64_C(0)

/* The host's first message. */
typedef struct tl_hello {
  uint64_t features, required_features;
  double tick_rate;
  tl_client_id client;
  const tl_schema *schema;
  const tl_schema *input_types, *event_types; /* or NULL */
} tl_hello;

size_t tl_hello_bytes_max(const tl_hello *hello);

/* A reader gives a zeroed hello and an allocator, and gets the code of a disconnect reason or NULL. Even after a
 * failure the reader owns the schemas. */
const char *tl_code_hello(tl_coder c, const tl_allocator *allocator, tl_hello *hello);

/* A client answers with a hello of its own, as the first message of its reliable stream. Returns its features. */
uint64_t tl_code_client_hello(tl_coder c, uint64_t features);

/* Starts a message of bulk values. A difference (codec/blob.h) follows for each field, lowest first. */
typedef struct tl_bulk_head {
  uint64_t slot;
  int64_t tick;
  uint64_t fields;
  bool is_whole; /* part of a snapshot: the differences are from the empty value */
} tl_bulk_head;

void tl_code_bulk_head(tl_coder c, tl_bulk_head *head);

/* What stands for such a value in the checksum. The tick is in it, as that decides whether the value is shown. */
static inline uint32_t tl_bulk_hash(const tl_blob *value, int64_t tick) {
  return (uint32_t)tl_mix((value ? tl_hash_bytes(value->bytes, value->size) : 0) ^ (uint64_t)tick);
}

/* Starts a host's event, whose packed fields are the message's tail. A client's event is its packed fields alone. */
typedef struct tl_event_head {
  int64_t tick; /* of fixed width, so that the head can be rewritten in place */
  tl_id about;  /* or 0 */
} tl_event_head;

enum { TL_EVENT_TICK_BYTES = TL_FULL_TICK_BITS / 8 };

void tl_code_event_head(tl_coder c, tl_event_head *head);

/* These take a host's whole event message, type included. */
tl_event_head tl_event_head_of(const uint8_t *message, size_t size, tl_reader *fields); /* `fields` may be NULL */
void tl_event_set_tick(uint8_t *message, int64_t tick);

typedef enum tl_client_error {
  TL_INVALID_INPUT,
  TL_INVALID_EVENT,
  TL_RATE_LIMITED,
  TL_KICKED,
  TL_EVENTS_LOST,
  TL_CLIENT_ERRORS /* what a reader makes of any code that a later host adds */
} tl_client_error;

extern const char *const tl_client_error_codes[TL_CLIENT_ERRORS + 1];

static inline tl_client_error tl_code_client_error(tl_coder c, tl_client_error error) {
  return (tl_client_error)tl_min((int64_t)tl_code_bits(c, error, 8), TL_CLIENT_ERRORS);
}

/* Says that one of an entity's animation layers starts a state, or changes its speed. */
typedef struct tl_play_message {
  tl_id id;
  tl_cue cue;
  int64_t duration; /* in ticks; 0 if the state lasts until another message */
  uint8_t after;    /* the number of the state that follows a duration */
  uint16_t after_speed;
  int field;      /* TL_NO_FIELD for the main layer */
  bool continues; /* the state does not start again */
} tl_play_message;

/* TL_MESSAGE_PLAY is shorter, and says only that the main layer starts a state at the usual speed. */
static inline tl_message tl_play_type(const tl_play_message *play) {
  bool is_full = play->field != TL_NO_FIELD || play->continues || tl_cue_is_paced(play->cue) ||
                 play->after_speed != TL_USUAL_SPEED;
  return is_full ? TL_MESSAGE_FULL_PLAY : TL_MESSAGE_PLAY;
}

void tl_code_play(tl_coder c, tl_message type, tl_play_message *play);

/* Starts one part of a long message. The part's data is the tail. */
typedef struct tl_part_head {
  unsigned substream;
  bool is_last;
} tl_part_head;

void tl_code_part_head(tl_coder c, tl_part_head *head);

/* Follows the last reliable message about an entity that has left a slot. */
typedef struct tl_end_marker {
  tl_id id;
  uint64_t slot;
} tl_end_marker;

void tl_code_end_marker(tl_coder c, tl_end_marker *marker);

typedef enum tl_verb {
  TL_VERB_SET,
  TL_VERB_SPAWN,
  TL_VERB_DESPAWN,
  TL_VERB_TAKE,
  TL_VERB_GIVE,
  TL_VERB_SNAPSHOT,
  TL_VERBS /* what a reader makes of any verb that a later client adds */
} tl_verb;

enum { TL_REQUESTS_MAX = 4096 }; /* that a client may keep */

/* What a client asks the host to do to the world. The packed fields of a set or spawn are the message's tail. */
typedef struct tl_write_request {
  tl_verb verb;
  int64_t sequence;
  tl_id id;
  int64_t date; /* the host's time when the game asked, as the client estimates it, in 16ths of a tick */
  int64_t seen; /* the tick of the client's newest keyframe of the entity */
} tl_write_request;

/* This codes the type as well, and padding to a byte. A reader completes the sequence and the date to the nearest. */
void tl_code_write_request(tl_coder c, tl_write_request *request, int64_t near_sequence, int64_t near_tick);

typedef enum tl_answer {
  TL_ANSWER_DONE,
  TL_ANSWER_CLAMPED,
  TL_ANSWER_CONFLICT,
  TL_ANSWER_STALE,
  TL_ANSWER_UNKNOWN_ACTOR,
  TL_ANSWER_UNSUPPORTED,
  /* An honest client can get the answers above by bad luck alone. Those below count toward a kick. */
  TL_ANSWER_INVALID_OWNERSHIP,
  TL_ANSWER_INVALID_STATE,
  TL_ANSWER_RATE_LIMITED,
  TL_ANSWERS /* what a reader makes of any code that a later host adds */
} tl_answer;

extern const char *const tl_answer_codes[TL_ANSWERS + 1];

/* The host's answer to a write request. */
typedef struct tl_answer_message {
  tl_answer answer;
  uint64_t sequence; /* the request's */
  int64_t tick;      /* the first whose state shows the outcome */
  tl_id id;
} tl_answer_message;

void tl_code_answer(tl_coder c, tl_answer_message *message);
