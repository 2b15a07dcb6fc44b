/* A sink encodes what one client is to be told. Interest, tiers and scheduling are the same for every sink.
 *
 * The native sink packs keyframes into Tidelock's own packets. A dialect's sink is given one entity update at a time,
 * and turns it into the messages of another format. */
#pragma once

#include "protocol/keyframe.h"
#include "server/server.h"

struct tl_worker;

typedef enum tl_update_type { TL_UPDATE_ENTER, TL_UPDATE_CHANGE, TL_UPDATE_LEAVE, TL_UPDATE_EVENT } tl_update_type;

/* What a client is to be told of one entity. */
typedef struct tl_entity_update {
  tl_update_type type;
  bool is_whole; /* every field counts as changed */
  tl_id id;
  uint32_t entity;             /* its index in the world, unless it leaves */
  const tl_keyframe *keyframe; /* its state; in a leave, as last sent */
  const tl_keyframe *previous; /* as last sent, or NULL */
} tl_entity_update;

/* What a sink's `encode` made of an update. The sink may change the bytes. */
typedef struct tl_encoded_update {
  tl_update_type type;
  uint8_t *bytes;
  size_t size;
} tl_encoded_update;

/* What a sink asks of one tick. */
typedef struct tl_demand {
  bool wants_all;   /* every entity that the client sees, whatever the budget */
  bool may_lose;    /* the client may drop what it is sent, and never say so */
  int64_t messages; /* the most that it can take */
} tl_demand;

struct tl_sink {
  bool is_acknowledged; /* the client says what it has received; otherwise what is sent counts as received, in order */
  bool extrapolates;    /* the client moves entities on by dead reckoning; otherwise it holds each keyframe */
  bool has_timestamps;  /* the client's inputs and writes say when they were made */
  bool is_thread_safe;  /* any thread of the pool may write to it */

  /* Sends the client its share of a tick. */
  void (*write)(struct tl_worker *worker, tl_session *session);

  /* The rest are for a sink whose `write` is tl_session_write_updates. Each gets the player's transport. */
  tl_demand (*prepare)(void *transport); /* before each tick's scheduling */
  /* Appends to `out`, and counts the messages. The result may be discarded. False has the entity wait. */
  bool (*encode)(void *transport, const tl_entity_update *update, tl_bytes *out, uint32_t *messages);
  size_t (*send)(void *transport, uint32_t count); /* of tl_session_encoded_update; returns the bytes to charge */
  bool (*send_message)(void *transport, const tl_blob *message); /* false has it wait */
  void (*inputs_applied)(void *transport, uint64_t count);       /* so many in all, as of this tick */
};

extern const tl_sink tl_native_sink;

void tl_session_write_updates(struct tl_worker *worker, tl_session *session);

/* One of the updates that were chosen for this tick, during the sink's `send`. Its size may be 0. */
tl_encoded_update tl_session_encoded_update(const tl_server *server, const tl_session *session, uint32_t index);

/* Has an entity that the client sees sent again, whole. */
void tl_session_restate_entity(const tl_server *server, tl_session *session, tl_id id);

/* A sink that reads its own client's messages tells the server of them with the calls below. The first makes room for
 * the others, and is false when out of memory. */
bool tl_session_expect_messages(tl_server *server, tl_session *session);
void tl_session_set_rtt(tl_session *session, double seconds);

/* Adds a packed input, unless the queue is full. It is applied only once a commit counts it. */
bool tl_session_queue_input(tl_server *server, tl_session *session, const uint8_t *bytes, size_t size);
void tl_session_commit_inputs(tl_session *session, uint64_t count); /* so many in all; later ones are dropped */
