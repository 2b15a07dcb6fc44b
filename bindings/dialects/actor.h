/* What the parts of the actor dialect share. */
#pragma once

#include "dialects/dialect.h"
#include "formats/actor.h"
#include "link/quota.h"

#define TL_ACTOR_PROPERTY "properties."
#define TL_ACTOR_KEY "keys."
#define TL_ACTOR_ACTION "actions."

/* Marks the sequence of an input that is not the last of its message. The rest of it is the previous message's. */
#define TL_ACTOR_PARTIAL ((uint64_t)1 << 63)

enum { TL_ACTOR_REINS_MAX = 64, TL_ACTOR_HELD_MAX = 64 };

/* What a client has said of one actor. */
typedef struct tl_actor_rein {
  tl_id id;
  int64_t used_tick;
  uint64_t sequence;
  bool is_by_input;
  uint64_t agreed;                /* fields that stand as the client wrote them, and so are not told back to it */
  uint32_t prints[TL_FIELDS_MAX]; /* of those fields' values */
} tl_actor_rein;

/* Some clients list a key once as pressed and once as released. Others list all that are down, and release none. */
typedef struct tl_actor_keys {
  bool has_repeated, has_released;
  uint32_t count;
  const char *names[TL_ACTOR_HELD_MAX]; /* the phrasebook's */
} tl_actor_keys;

/* A client gives an input on every frame. Those of frames shorter than a tick are merged. */
typedef struct tl_actor_frames {
  double ticks;      /* that its frames have lasted, less the inputs made of them */
  uint64_t pressed;  /* a hash of the keys, actions and buttons of the last of those inputs */
  double delta_time; /* summed over the frames since, as is the mouse's motion */
  double mouse_delta[2];
} tl_actor_frames;

typedef struct tl_actor_client {
  char id[TL_IDENTITY_MAX + 1]; /* its clientId; empty until it is ready */
  bool shows_id;                /* to the others */
  bool has_snapshot, wants_snapshot, was_limited;
  double snapshot_at, limited_at;
  tl_quota messages, excesses, offences;
  tl_backlog backlog;
  tl_actor_keys held;
  tl_actor_frames frames;
  uint32_t rein_count;
  tl_actor_rein reins[TL_ACTOR_REINS_MAX];
} tl_actor_client;

static inline tl_actor_client *tl_actor_client_of(const tl_dialect_client *self) {
  return (tl_actor_client *)self->state;
}
static inline double tl_actor_now(const tl_dialect_client *self) {
  return tl_server_seconds(tl_host_server(self->host));
}

/* What follows the prefix; NULL if the name does not start so. */
static inline const char *tl_actor_after(const char *prefix, const char *name) {
  return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}

static inline bool tl_actor_is_text(const json_t *string, const char *text) {
  return json_is_string(string) && json_string_length(string) == strlen(text) &&
         !strcmp(json_string_value(string), text);
}

static inline uint64_t tl_actor_sequence(const json_t *message) {
  return (uint64_t)json_number_value(json_object_get(message, "sequence"));
}

/* actor_news.c */
bool tl_actor_encode(const tl_dialect_client *self, const tl_news *news, tl_bytes *out);
void tl_actor_send(tl_dialect_client *self, tl_encoded_update *pieces, size_t count);

/* actor_answers.c. A message is written in the phrasebook's scratch, from its opening to before its closing brace. */
tl_actor_writer tl_actor_begin(tl_dialect_client *self, const char *opening);
void tl_actor_finish(tl_dialect_client *self, tl_actor_writer *writer);
int64_t tl_actor_timestamp(const tl_dialect_client *self);

/* `message` is the one that is answered, or NULL. An offence counts toward being dropped. */
void tl_actor_acknowledge(tl_dialect_client *self, const json_t *message);
void tl_actor_refuse(tl_dialect_client *self, const json_t *message, const char *code, const char *cause);
void tl_actor_refuse_offence(tl_dialect_client *self, const json_t *message, const char *code, const char *cause);

/* actor_values.c. An id is 0 if the value is not one. */
tl_id tl_actor_id(const json_t *string);
void tl_actor_put_id(tl_actor_writer *writer, const char *before, tl_id id);
void tl_actor_put_value(tl_actor_writer *writer, const char *before, const tl_field *field, const tl_value *value);
tl_value tl_actor_vector(const json_t *object);

/* `room` must have as many values as the first asks for, and is moved past those that are used. */
size_t tl_actor_room_for(json_t *json);
tl_value tl_actor_value(const tl_field *field, json_t *json, tl_value **room);

/* actor_reins.c. The first gives NULL if the client has said nothing of the actor. */
tl_actor_rein *tl_actor_rein_of(const tl_dialect_client *self, tl_id id);
tl_actor_rein *tl_actor_take_rein(tl_dialect_client *self, tl_id id);
void tl_actor_agree(tl_dialect_client *self, tl_actor_rein *rein, uint64_t fields);
void tl_actor_correct(tl_dialect_client *self, tl_actor_rein *rein);

/* Has the client told of each agreed field that something else has changed since. */
void tl_actor_review_reins(tl_dialect_client *self);

/* actor_writes.c and actor_inputs.c: revisions 1 and 2, once the actor, its owner and the sequence are checked. */
void tl_actor_take_update(tl_dialect_client *self, tl_id id, json_t *message);
void tl_actor_take_inputs(tl_dialect_client *self, tl_id id, json_t *message);

/* An angle from a circle of `from` units to one of `to`, from 0 up to a whole turn. */
static inline double tl_actor_turn(double angle, double from, double to) {
  double part = fmod(angle, from) / from;
  return fmod(part < 0 ? part + 1 : part, 1) * to;
}
