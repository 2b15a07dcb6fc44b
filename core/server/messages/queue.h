/* A client's messages in both directions: events (RPCs), write requests and their answers, and inputs. */
#pragma once

#include "base/heap.h"
#include "link/reliable.h"
#include "server/messages/timeline.h"

enum {
  TL_QUEUED_NEW,     /* the tick has yet to decide whether the client sees the entity that it is about */
  TL_QUEUED_WAITING, /* the client has yet to acknowledge that entity */
  TL_QUEUED_READY,
  TL_QUEUED_DONE /* sent or dropped */
};

typedef struct tl_queued_message {
  tl_blob *message; /* with its type in the first byte */
  tl_id about;
  uint32_t slot;   /* of that entity + 1, once it is known */
  uint32_t serial; /* orders the messages of one tick */
  uint8_t state;
  bool is_unreliable;
  bool is_chained; /* to the other messages about its slot */
  bool is_last;    /* the last message about a slot that has ended */
  union {
    uint32_t entity; /* the index of `about`, whose id may be given to another entity */
    uint32_t back;   /* once chained: how far back the previous message about the slot is, or 0 */
  };
} tl_queued_message;

/* The reliable messages about one slot. */
typedef struct tl_slot_messages {
  uint64_t newest;     /* its position in the queue + 1 */
  uint64_t stream_end; /* the offset after the last one that is in the reliable stream */
} tl_slot_messages;

typedef struct tl_input {
  int64_t drawn; /* the time that the client was drawing, in 16ths of a tick */
  int64_t tick;  /* that it is meant for, or 0 */
  uint8_t size;  /* 0 until it has arrived */
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_input;

/* The pacing of one client's inputs of one name. */
typedef struct tl_input_account {
  double credit;     /* how many may be applied at once */
  double bank;       /* earned on ticks for which no input came, and spent at a bounded rate */
  uint32_t waiting;  /* how many are to be applied */
  uint32_t skipping; /* how many older ones are to be skipped */
  int64_t drawn;     /* the time of the newest input, or TL_NEVER */
  int64_t arrived;   /* the tick on which that input came */
  int64_t even;      /* the last tick on which no more were waiting than the bank could pay for */
} tl_input_account;

typedef struct tl_message_queue {
  /* To the client */
  tl_ring reliable, unreliable; /* tl_queued_message */
  size_t reliable_bytes, unreliable_bytes;
  uint64_t undecided;  /* no reliable message before this position is new */
  uint32_t admitted;   /* how many bytes of the oldest reliable message are in the stream */
  bool is_held;        /* nothing more enters the stream for now */
  uint64_t events_end; /* the offset after the last event that is whole in the stream */
  TL_ARRAY(tl_slot_messages) by_slot;
  tl_heap ended;           /* the slots that ended on this tick, sorted so that nothing hidden can affect their order */
  tl_bytes unreliable_out; /* a run of messages that are ready */
  int64_t error_tick;      /* when a client error was last sent */

  /* From the client */
  tl_receiver receiver;
  tl_bytes unreliable_in; /* a run of messages */
  uint16_t unreliable_serial;
  int64_t heard_tick;                  /* when the client last sent more than an acknowledgement */
  int64_t unreliable_tick, input_tick; /* when it last sent unreliable messages, and inputs */

  /* Authority */
  int64_t handled, handled_tick;      /* the last write request that was dealt with, and when */
  int64_t acknowledged;               /* the link's, as last seen */
  int64_t answered_tick;              /* when that last advanced, or had nothing to wait for */
  int64_t outage_began, outage_ended; /* the ticks of the last time that it stood still for over a round trip */
  bool has_open_refusals;             /* the client has yet to get the first answer of some run of refusals */
  int64_t kick_tick;                  /* when a kicked client is to be dropped, or 0 */
  const char *kick_cause;             /* for the log */

  /* Inputs */
  tl_ring inputs;    /* tl_input, at its sequence less 1, so the head counts the inputs that are finished */
  uint64_t received; /* every input through this sequence has arrived */
  uint64_t counted;  /* the accounts know of every input through this sequence */
  uint64_t awaited;  /* the newest input, at the time that an earlier one was found missing */
  int64_t awaited_since;
  double drawn_tick;      /* the time of the last input that was applied, or 0 */
  int64_t predicted_tick; /* the tick that the client was predicting when it gave that input, or 0 */
  tl_steady_input steady;
  TL_ARRAY(tl_correction_count) corrections;
  tl_input_account accounts[]; /* by kind of input */
} tl_message_queue;

struct tl_worker;

/* A deferred message to all who see an entity. */
typedef struct tl_broadcast {
  tl_queued_message queued; /* with no slot */
  uint32_t next;            /* the next broadcast about the same entity + 1 */
  uint32_t last;            /* in the first about an entity: the last about it + 1 */
} tl_broadcast;

typedef struct tl_broadcasts {
  TL_ARRAY(tl_broadcast) all; /* deferred since the last tick */
  size_t bytes;
  bool is_ticking;
  tl_map first_about; /* from an entity's index to a place in `all` + 1 */
  tl_words direct;    /* the clients for which nothing is deferred */
  bool has_given_up;  /* on a client, during this tick */
} tl_broadcasts;

/* ---- queue.c ---- */

/* The session's queue, which is made if need be. NULL when out of memory. */
tl_message_queue *tl_session_messages(tl_server *server, tl_session *session);
void tl_messages_destroy(tl_message_queue *messages);

/* Retains a message and queues it, between ticks. One about an entity goes only if the client sees that entity, and
 * only after it. False if the queue is full. The second is the last step of the first, and a tick may call it too. */
bool tl_messages_send(tl_server *server, tl_session *session, tl_blob *message, tl_id about, bool is_unreliable);
bool tl_messages_queue(tl_server *server, tl_session *session, tl_queued_message queued);

/* Sends a copy of a reliable message that is about no entity. False when out of memory. */
bool tl_messages_send_written(tl_server *server, tl_session *session, const tl_writer *writer);
void tl_messages_send_error(tl_server *server, tl_session *session, tl_client_error error);

/* Finds the messages that are ready, on each tick before the client is written. */
void tl_messages_dispatch(tl_server *server, tl_session *session);

/* Reliable messages stay in the queue, shared between clients, until the stream is about to send them. */
bool tl_messages_has_ready(tl_session *session);
void tl_messages_admit(tl_memory *memory, tl_session *session, size_t bytes);

/* Call these as a slot is frozen, before it stops being viewed, and before it is freed. */
void tl_messages_slot_hides(tl_session *session, uint32_t slot);
void tl_messages_slot_ends(tl_server *server, tl_session *session, uint32_t slot);
void tl_messages_slot_is_freed(tl_session *session, uint32_t slot);

/* ---- restart.c ---- */

/* Before the view is emptied: unties the reliable events that were never sent from their slots, and marks all other
 * messages as done. Returns whether an event that the client was owed may be lost. */
bool tl_messages_keep_unsent(tl_session *session);

/* Queues those events of the `old` queue, which may be NULL, for the new connection. If any are lost, the client is
 * told so first. False when out of memory. */
bool tl_messages_carry_over(tl_server *server, tl_session *session, const tl_message_queue *old, bool has_lost);

/* ---- broadcasts.c ---- */

/* Queues at once all that is deferred for the client, and all that is sent before the next tick. */
void tl_broadcasts_stop_deferring(tl_server *server, tl_session *session);

/* A tick has each entity with broadcasts reviewed. While its view is updated, a client picks up those about the
 * entities that it has or may be about to have. Its queue is then put back in the order of sending. */
void tl_broadcasts_ask_review(tl_server *server);
void tl_broadcasts_pick_up(struct tl_worker *worker, tl_session *session, uint32_t entity);
void tl_broadcasts_restore_order(struct tl_worker *worker, tl_session *session);
void tl_broadcasts_end_tick(tl_server *server);
void tl_broadcasts_destroy(tl_broadcasts *broadcasts);

/* ---- upstream.c ---- */

/* Reads what follows the acknowledgement in a client's packet. False if it is malformed. */
bool tl_messages_read(tl_server *server, tl_session *session, tl_reader *reader);

/* Whether the next packet's head should have an input ack, which it then fills in. */
bool tl_messages_input_ack(const tl_server *server, const tl_session *session, tl_input_ack *input_ack);

/* The client's next message, unreliable ones first. It stays until it is dropped. */
bool tl_messages_peek(const tl_message_queue *messages, tl_reader *message);
void tl_messages_drop(tl_message_queue *messages, const tl_reader *message);

/* ---- inputs.c ---- */

void tl_inputs_begin_tick(tl_server *server, tl_session *session);

/* The next input that is due on this tick, or NULL. It also gives the tick that the input is meant for, or 0. */
const tl_state *tl_inputs_next(tl_server *server, tl_session *session, tl_unpacked *into, int64_t *tick);

/* ---- departures.c ---- */

void tl_departures_update(tl_server *server, double now); /* before each tick */

/* For a close. The first queues what was deferred, and returns whether any client may be owed events. The second lets
 * go of the clients that are owed none, and waits for the others. */
bool tl_departures_may_be_needed(tl_server *server);
void tl_departures_begin_for_all(tl_server *server);
