/* The actor dialect, which is JSON over WebSocket. outgoing.c writes the host's messages. incoming.c applies a client's
 * state (revision 1) and inputs (revision 2). actor.c has joining, and the checks that come before those. */
#pragma once

#include "dialects/client.h"
#include "formats/actor.h"

/* Prefixes of the format's field names. */
#define TL_ACTOR_PROPERTY "properties."
#define TL_ACTOR_KEY "keys."
#define TL_ACTOR_ACTION "actions."

/* Set in the sequence of an input that is not the last of its message. The other bits are the previous message's. */
#define TL_ACTOR_PARTIAL TL_BIT(63)

enum { TL_ACTOR_FILTERS_MAX = 64, TL_ACTOR_HELD_MAX = 64 };

/* What a client has sent about one actor. If the client got its own writes back a round trip later, the actor would
 * jump back. So those fields are left out of its updates, until something else changes them. */
typedef struct tl_echo_filter {
  tl_id id;
  int64_t used_tick;
  uint64_t sequence;              /* of the client's last message for the actor */
  bool is_by_input;               /* that message was of revision 2 */
  uint64_t suppressed;            /* the fields that are as the client wrote them */
  uint32_t hashes[TL_FIELDS_MAX]; /* of those fields' values */
} tl_echo_filter;

/* The keys that are down. Some clients list a key once as pressed and once as released. Others list every key that is
 * down in each input, and release none. */
typedef struct tl_actor_keys {
  bool has_repeated, has_released; /* what the client has ever done, which tells the two sorts apart */
  uint32_t count;
  const char *names[TL_ACTOR_HELD_MAX]; /* they point into the field map */
} tl_actor_keys;

/* A client sends an input for every frame. Frames that are shorter than a tick are merged here. */
typedef struct tl_actor_frames {
  double ticks;      /* that its frames have lasted, less one for each input made of them */
  uint64_t pressed;  /* a hash of the keys, actions and buttons of the last such input */
  double delta_time; /* this and the mouse's motion are summed over the frames since */
  double mouse_delta[2];
} tl_actor_frames;

/* The `state` of a dialect client. */
typedef struct tl_actor_client {
  char id[TL_IDENTITY_MAX + 1]; /* its clientId; empty until client:ready */
  bool shows_id;                /* other clients see that id, and not an alias */
  bool has_snapshot, wants_snapshot;
  bool was_limited; /* its last message was over the rate */
  double snapshot_at, limited_at;
  tl_quota messages, excesses, offences;
  tl_backlog backlog;
  tl_actor_keys held;
  tl_actor_frames frames;
  uint32_t filter_count;
  tl_echo_filter filters[TL_ACTOR_FILTERS_MAX];
} tl_actor_client;

static inline tl_actor_client *tl_actor_client_of(const tl_dialect_client *self) { return self->state; }

static inline bool tl_actor_is_text(const json_t *string, const char *text) {
  return json_is_string(string) && json_string_length(string) == strlen(text) &&
         !strcmp(json_string_value(string), text);
}

/* 0 if the member is missing, or is not a number. */
static inline double tl_actor_number(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

/* Converts an angle from a circle of `from` units to one of `to` units, and brings it within one turn from 0. */
static inline double tl_actor_angle(double angle, double from, double to) {
  double part = fmod(angle, from) / from;
  return fmod(part < 0 ? part + 1 : part, 1) * to;
}

/* outgoing.c */

bool tl_actor_encode(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out);
void tl_actor_send(tl_dialect_client *self, const tl_encoded_update *updates, size_t count);

/* `message` is the one that is answered, or NULL. An offence counts toward dropping the client. */
void tl_actor_acknowledge(tl_dialect_client *self, const json_t *message);
void tl_actor_refuse(tl_dialect_client *self, const json_t *message, const char *code, const char *cause);
void tl_actor_refuse_offence(tl_dialect_client *self, const json_t *message, const char *code, const char *cause);

/* NULL if the client has sent nothing about that actor. */
tl_echo_filter *tl_echo_filter_find(const tl_dialect_client *self, tl_id id);

/* incoming.c */

/* 0 if the value is not an actor's id. */
tl_id tl_actor_id(const json_t *string);

/* Revisions 1 and 2. The caller has checked the actor, its owner and the sequence. */
void tl_actor_apply_state(tl_dialect_client *self, tl_id id, json_t *message);
void tl_actor_apply_inputs(tl_dialect_client *self, tl_id id, json_t *message);

/* Has the client sent each suppressed field that something else has changed, or with `corrects_all` every field. */
void tl_echo_filters_review(tl_dialect_client *self, bool corrects_all);
