/* A client that speaks a dialect, as the host keeps it. This is the part that is the same for every format: turning
 * keyframes into updates, turning values into inputs and writes, and joining and leaving. */
#pragma once

#include "dialects/dialect.h"
#include "host/backlog.h"
#include "host/listen/listener.h"
#include "link/quota.h"
#include "server/authority/authority.h"

/* What carries a dialect client's messages. Each transport has a struct that starts with the client. */
typedef struct tl_dialect_transport {
  size_t size; /* of that struct */
  void (*send)(tl_dialect_client *self, const uint8_t *bytes, size_t size);
  void (*close)(tl_dialect_client *self); /* the client is about to be freed */
  size_t framing;                         /* bytes that it adds to each message */
} tl_dialect_transport;

/* What the clients of one listener share. An attached client has an endpoint to itself. */
typedef struct tl_dialect_endpoint {
  tl_host *host;
  tl_listener *listener; /* NULL for an attached client */
  const tl_dialect_kind *dialect;
  tl_dialect_options options; /* with defaults, and without `fields` */
  tl_field_map map;

  /* For the component protocol: */
  uint32_t sequence;    /* of the next update, which is counted across all clients */
  uint32_t update_max;  /* bytes, past which an entity is split into several updates */
  const char *oversize; /* the name of a field that was over that size by itself */
  bool has_warned;      /* of that field */

  /* Buffers, which hold nothing from one call to the next: */
  tl_state_buffer state_buffer;
  tl_unpacked unpacked;
  tl_bytes message; /* a packed input or write, or an encoded event */
  tl_bytes scratch; /* for the dialect's `send` and `receive` */
  TL_ARRAY(tl_encoded_update) updates;
} tl_dialect_endpoint;

/* How many messages a client has room for. */
typedef struct tl_dialect_pace {
  double credit;
  double reserved;    /* the part of the credit that events must leave for entities */
  double earned_at;   /* when credit was last added */
  int64_t tick;       /* on which that was; 0 before the first time */
  size_t undelivered; /* messages in flight, if the transport knows */
} tl_dialect_pace;

/* The format's own sequence numbers for a client's inputs. */
typedef struct tl_dialect_inputs {
  tl_ring sequences;  /* at the same positions as the inputs in the server's queue */
  uint64_t committed; /* the position after the last input that may be applied */
  uint64_t applied;   /* the sequence of the last one that was */
} tl_dialect_inputs;

struct tl_dialect_client {
  tl_host *host;
  tl_memory *memory;
  const tl_world *world;
  tl_server *server;
  tl_dialect_endpoint *endpoint;
  void *state; /* the dialect's */

  /* The connection (client.c): */
  const tl_dialect_transport *transport;
  tl_transport_kind transport_kind; /* as the server sees it */
  tl_address remote;
  tl_session *session; /* NULL until it is admitted */
  bool has_ended;      /* the next tick frees it */
  char cause[200];     /* why it was dropped, for the log */
  tl_bytes inbox;      /* messages that wait for the tick, each after its size */
  tl_quota quota;
  tl_backlog backlog;

  /* outgoing.c: */
  bool wants_all;   /* a dialect sets this to have the next `send` hold the whole view, whatever the budget */
  size_t uncharged; /* bytes sent, which the budget has yet to be charged for */
  tl_dialect_pace pace;

  /* incoming.c: */
  tl_dialect_inputs inputs;
};

/* outgoing.c */

extern const tl_sink tl_dialect_sink;

void tl_dialect_client_send(tl_dialect_client *self, const uint8_t *bytes, size_t size);

/* A dialect's `send`, where each encoded update is one message. */
void tl_dialect_client_send_each(tl_dialect_client *self, const tl_encoded_update *updates, size_t count);

/* Has an entity that the client sees sent again, whole. */
void tl_dialect_client_restate(tl_dialect_client *self, tl_id id);

/* Sends nothing more, and has the next tick end the connection. `cause` goes in the log, unless it is NULL. */
void tl_dialect_client_drop(tl_dialect_client *self, const char *cause);
#define TL_DIALECT_NO_MEMORY "the host is out of memory"

/* incoming.c. Values have the format's names, and those that are not mapped are left out. An animation is given as the
 * format's id for its state. */

/* The last two are failures. */
typedef enum tl_input_result {
  TL_INPUT_QUEUED,
  TL_INPUT_UNMAPPED,
  TL_INPUT_INVALID,
  TL_INPUT_TOO_MANY
} tl_input_result;

/* Queues an input of type `only`, which needs no values if it has no fields. If `only` is NULL, it queues an input of
 * each type that any of the values is mapped to. */
tl_input_result tl_dialect_client_queue_inputs(tl_dialect_client *self, const tl_kind *only,
                                               const tl_field_value *values, size_t count, uint64_t sequence);

/* Ends a message's inputs: keeps all of them if the result is QUEUED, and otherwise none. Returns the result. */
tl_input_result tl_dialect_client_commit_inputs(tl_dialect_client *self, tl_input_result result);

/* Writes to an entity under the policy's `writes`. Fields that those do not allow are left out, which gives CLAMPED. */
tl_answer tl_dialect_client_write(tl_dialect_client *self, tl_id id, const tl_field_value *values, size_t count);

/* client.c */

/* The host frees the client, on the tick after it is dropped. NULL when out of memory. */
tl_dialect_client *tl_dialect_client_create(tl_dialect_endpoint *endpoint, const tl_dialect_transport *transport);

/* Each of a host's dialect clients, and NULL past the last. */
tl_dialect_client *tl_dialect_client_at(const tl_host *host, uint32_t index);

/* The first asks the game's `admit` and then calls the second, which runs its `join`. False drops the client. */
bool tl_dialect_client_admit(tl_dialect_client *self, const char *name);
bool tl_dialect_client_join(tl_dialect_client *self, const char *identity, const char *role);

/* Keeps a message for the next tick, unless the client is over its limits. Its type suits a channel's hook. */
void tl_dialect_client_receive(void *client, const uint8_t *bytes, size_t size);
