/* A dialect turns the scheduler's news into one fixed format's messages, and that format's messages into inputs and
 * writes. It deals only in the format's own field names; the phrasebook knows which schema fields those stand for. */
#pragma once

#include "host/backlog.h"
#include "host/listen/listener.h"
#include "link/quota.h"
#include "server/authority/authority.h"
#include "server/sink.h"
#include "tidelock/dialects.h"

typedef struct tl_dialect_client tl_dialect_client;

/* Which schema types a format's field can stand for, and how its value reads in news. */
typedef enum tl_field_shape {
  TL_SHAPE_NUMBER,    /* any scalar: read it by tl_news_number or tl_news_integer */
  TL_SHAPE_VECTOR,    /* a position, vec2 or vec3: three numbers, with 0 for a missing z */
  TL_SHAPE_TEXT,      /* a string, bytes or an enum */
  TL_SHAPE_ANIMATION, /* `integer` is the format's id for the state */
  TL_SHAPE_ANY        /* as the library reads it */
} tl_field_shape;

enum { TL_IN_KINDS = 1 << TL_MAPPED_KIND, TL_IN_INPUTS = 1 << TL_MAPPED_INPUT, TL_IN_EVENTS = 1 << TL_MAPPED_EVENT };

typedef struct tl_format_field {
  const char *name; /* one that ends in a dot stands for every name that starts so; NULL ends a list */
  tl_field_shape shape;
  unsigned uses; /* TL_IN_ bits */
} tl_format_field;

typedef struct tl_told_field {
  const char *name; /* the format's */
  tl_value value;
  bool has_changed; /* since this client was last told */
  const tl_field *field;
} tl_told_field;

/* What one client is to be told of one entity, or an event. A leave has the fields as they were last told. */
typedef struct tl_news {
  tl_update_type type;
  bool is_whole; /* all of it counts as changed: an entry, an event, a refresh or a restatement */
  tl_id id;      /* of an event, the entity that it is about, or 0 */
  const char *kind;
  tl_client_id owner, writer; /* the second made the last change; 0 is the host */
  bool has_new_owner, is_avatar;
  double velocity[3]; /* of the position, as measured */
  bool has_new_velocity;
  const tl_clip *clip; /* if it has an animation that the client may see */
  double clip_time;
  uint32_t count;
  tl_told_field fields[TL_FIELDS_MAX]; /* those that are mapped and that the client may see, sorted by name */
} tl_news;

typedef struct tl_dialect_kind {
  const char *name;
  tl_transport transport; /* of its listener */
  bool is_text;
  bool has_single_reads; /* see tl_channel_config */
  bool greets;   /* the client speaks first, and `take` calls tl_dialect_client_admit; the others are admitted as they
                    come */
  bool is_paced; /* its clients drop what overflows their `queue`, so they are also refreshed */
  uint32_t message_max, rate_max; /* the listener's defaults */
  const tl_format_field *fields;
  size_t state_size; /* zeroed, for each client */

  /* Appends to `out`, or nothing if the format has nothing to say of it. The scheduler may call this again or discard
   * the result, so it must change no state. False when out of memory. */
  bool (*encode)(const tl_dialect_client *self, const tl_news *news, tl_bytes *out);
  /* Optional: how many messages those bytes are, if not one. */
  uint32_t (*count_messages)(const uint8_t *bytes, size_t size);
  /* Once a tick, unless the transport is blocked: the pieces that are not empty, leaves first. Events come alone. */
  void (*send)(tl_dialect_client *self, tl_encoded_update *pieces, size_t count);
  /* One message from the client, at the start of a tick. */
  void (*take)(tl_dialect_client *self, const uint8_t *bytes, size_t size);
  /* On UDP: whether a datagram from a new address is one of this format's, and so a request to join. */
  bool (*recognizes)(const uint8_t *bytes, size_t size);
  /* Optional: on a tick that will have a `send`, after the game's and before anything is encoded. */
  void (*prepare)(tl_dialect_client *self);
} tl_dialect_kind;

extern const tl_dialect_kind tl_component_dialect, tl_actor_dialect, tl_quantized_dialect, tl_animation_dialect;

typedef struct tl_field_map_entry {
  tl_mapped of;
  const tl_kind *kind;
  unsigned field;
  tl_field_shape shape;
  bool is_measured; /* a velocity that is mapped to the position */
  char name[2 * TL_NAME_MAX + 2];
} tl_field_map_entry;

typedef struct tl_field_map {
  tl_host *host;
  const tl_dialect_kind *dialect;
  tl_dialect_options options;           /* with defaults; without its fields */
  TL_ARRAY(tl_field_map_entry) entries; /* sorted by what they are of, then kind, then name */
  uint32_t sequence;                    /* for a format that counts its messages across all clients */
  uint32_t update_max;                  /* bytes, past which an entity goes as several updates */
  const char *oversize;                 /* the name of a field that was too large for one of those by itself */
  bool has_warned;                      /* of that */
  tl_state_buffer state_buffer;
  tl_unpacked unpacked;
  tl_bytes scratch; /* the dialect's, within one call of `send` or `take` */
  tl_bytes event;
  TL_ARRAY(tl_encoded_update) pieces;
} tl_field_map;

/* What a transport does for a foreigner. */
typedef struct tl_passage {
  void (*send)(void *transport, const uint8_t *bytes, size_t size);
  void (*close)(void *transport); /* the foreigner is about to be freed */
  size_t framing;                 /* bytes that it adds to a message */
} tl_passage;

/* In messages. */
typedef struct tl_pace {
  double credit, reserved; /* the second is what events must leave of it for state */
  double earned_at;
  int64_t tick;       /* of that; 0 before the first */
  size_t undelivered; /* the transport's to set, if it knows */
} tl_pace;

/* A client that speaks a dialect. */
struct tl_dialect_client {
  tl_host *host;
  tl_field_map *map;
  tl_session *session; /* NULL until it is admitted */
  bool is_paused;      /* the dialect's to set: news waits, and `send` gets no pieces */
  bool wants_all;      /* likewise: the next `send` has all that it sees, whatever the budget; cleared after that */
  bool has_processed;  /* some input has been applied, and then: */
  uint64_t processed;  /* the last one's sequence, in the format's own count */

  tl_transport_kind transport_kind; /* as the server sees it */
  const tl_passage *passage;
  void *transport;
  tl_listener *listener; /* NULL if it was attached */
  tl_address remote;
  bool has_ended;  /* the next tick frees it */
  char cause[200]; /* for the log */
  tl_bytes inbox;  /* messages, each after a u32 size */
  tl_quota quota;
  tl_backlog backlog;
  tl_pace pace;
  tl_ring sequences;  /* of the inputs that wait, at the same positions */
  uint64_t committed; /* inputs so far */
  size_t unbilled;    /* bytes sent since the pacer was last told */
  TL_ALIGNED(max_align_t) uint8_t state[];
};

/* For dialects. foreigner.c: */
void tl_dialect_client_send(tl_dialect_client *self, const uint8_t *bytes, size_t size);

/* Asks the game's `admit`, and runs its `join`. If either says no, the client is dropped. */
bool tl_dialect_client_admit(tl_dialect_client *self, const char *name);

/* Ends the connection after what has been sent. `cause` goes in the log, unless it is NULL. */
void tl_dialect_client_drop(tl_dialect_client *self, const char *cause);
#define TL_DIALECT_NO_MEMORY "the host is out of memory"

/* Has an entity that it sees told again, whole. */
void tl_dialect_client_restate(tl_dialect_client *self, tl_id id);

/* deeds.c. Values come under the format's names, and those that are not mapped are left out. */

/* Queues one input of each type that any of the values is mapped to. An animation is given as the format's id. */
typedef enum tl_intake { TL_INPUT_TAKEN, TL_INPUT_UNMAPPED, TL_INPUT_INVALID, TL_INPUT_TOO_MANY } tl_intake;
tl_intake tl_dialect_client_input(tl_dialect_client *self, const tl_field_value *values, size_t count,
                                  uint64_t sequence);

/* Keeps so many of the inputs that were ever queued, and drops the rest. */
void tl_dialect_client_commit_inputs(tl_dialect_client *self, uint64_t count);

/* Likewise, of the one type. A type with no fields needs no values. */
tl_intake tl_dialect_client_command(tl_dialect_client *self, const tl_kind *type, const tl_field_value *values,
                                    size_t count, uint64_t sequence);

/* Goes through the policy's `writes`. Mapped fields that the policy does not open are left out, which gives CLAMPED. */
tl_answer tl_dialect_client_write(tl_dialect_client *self, tl_id id, const tl_field_value *values, size_t count);

/* news.c. NULL, or the fallback, if the news has no such field. */
const tl_told_field *tl_news_field(const tl_news *news, const char *name);
double tl_news_number(const tl_news *news, const char *name, double fallback);
int64_t tl_news_integer(const tl_news *news, const char *name, int64_t fallback);
bool tl_news_has_changes(const tl_news *news);

/* For the rest of the host. news.c: */
extern const tl_sink tl_dialect_sink;

/* pacing.c: how many messages may still go on this tick. Those that do are taken from the pace's credit. */
int64_t tl_dialect_client_room(tl_dialect_client *self, bool is_for_events);

/* phrasebook.c */
const tl_dialect_kind *tl_dialect_of(const tl_dialect_options *options); /* NULL if it names none */
tl_status tl_field_map_init(tl_field_map *map, tl_host *host, const tl_dialect_options *options, tl_error *error);
void tl_field_map_destroy(tl_field_map *map);

/* The run of phrases for a kind, an input or an event. */
const tl_field_map_entry *tl_field_map_entries(const tl_field_map *map, const tl_kind *kind, size_t *count);

/* foreigner.c. NULL when out of memory. */
tl_dialect_client *tl_dialect_client_create(tl_field_map *map, const tl_passage *passage, void *transport);
bool tl_dialect_client_join(tl_dialect_client *self, const char *identity, const char *role);
void tl_dialect_client_receive(tl_dialect_client *self, const uint8_t *bytes, size_t size);

/* All of a host's dialect clients. */
uint32_t tl_dialect_client_count(const tl_host *host);
tl_dialect_client *tl_dialect_client_at(const tl_host *host, uint32_t index);

/* attached.c. The options have been checked. */
extern const tl_listener_kind tl_dialect_datagram_listener, tl_dialect_stream_listener;
tl_status tl_dialect_listen(tl_host *host, tl_listen_options *options, const char **bound, tl_error *error);
tl_status tl_dialect_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error);
