/* A client's messages in both directions, and its inputs. */
#pragma once

#include "base/heap.h"
#include "link/reliable.h"
#include "protocol/message_fields.h"
#include "protocol/messages.h"

struct tl_server;
struct tl_session;

enum { TL_QUEUED_NEW, TL_QUEUED_WAITING, TL_QUEUED_READY, TL_QUEUED_VOID };

/* A message that waits for the tick to say who sees its entity, or for the client to have that entity. */
typedef struct tl_queued_message {
  tl_blob *message; /* with its type in the first byte */
  tl_id about;
  uint32_t slot;   /* + 1, once known */
  uint32_t serial; /* orders it among those of its tick */
  uint8_t state;
  bool is_unreliable; /* unreliable */
  bool is_chained;
  bool is_last; /* about a slot that has ended */
  union {
    uint32_t entity; /* the index of `about`, whose id may be given to another */
    uint32_t back;   /* once chained, how far back the parcel before it about that slot is; or 0 */
  };
} tl_queued_message;

/* The reliable messages about one slot. */
typedef struct tl_slot_messages {
  uint64_t newest;     /* parcel's position + 1 */
  uint64_t stream_end; /* of the last that is in the stream */
} tl_slot_messages;

typedef struct tl_input {
  int64_t drawn; /* what the client was drawing, in 16ths of a tick */
  uint8_t size;  /* 0 until it has arrived */
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_input;

/* The inputs of one name from one client. */
typedef struct tl_input_account {
  double credit;     /* how many may be applied at once */
  double bank;       /* earned on ticks for which none came, and spent at a bounded rate */
  uint32_t waiting;  /* to be applied */
  uint32_t skipping; /* the oldest, which are not among those */
  int64_t drawn;     /* of the newest; TL_NEVER before any */
  int64_t arrived;   /* the tick on which that came */
  int64_t even;      /* the last tick on which no more waited than the bank could pay for */
} tl_input_account;

typedef struct tl_message_queue {
  tl_ring reliable, unreliable;
  size_t reliable_bytes, unreliable_bytes;
  uint64_t undecided; /* no parcel before this one is new */
  uint32_t admitted;  /* bytes of the oldest parcel that are in the stream */
  TL_ARRAY(tl_slot_messages) by_slot;
  tl_heap ended;                          /* slots, on this tick; in order, which nothing hidden can sway */
  tl_bytes unreliable_out, unreliable_in; /* unreliable messages, each after a u16 size */
  tl_receiver receiver;
  uint16_t unreliable_serial;
  int64_t heard_tick;                  /* when the client last sent more than an acknowledgement */
  int64_t unreliable_tick, input_tick; /* likewise, the last unreliable messages that were taken, and inputs */
  int64_t error_tick;
  int64_t acknowledged, answered_tick; /* the session's as last seen, and when it last moved or had nothing to await */
  int64_t outage_began, outage_ended;  /* ticks, of the last time that it stood still for over a round trip */
  int64_t handled, handled_tick;       /* the last order dealt with, and when */
  bool has_open_runs;                  /* of refusals, whose first answer has yet to arrive */
  int64_t kick_tick;                   /* when it is to be dropped, or 0 */
  const char *kick_cause;              /* for the log */

  tl_ring inputs;    /* a position is a sequence less 1, so the head counts those that are done with */
  uint64_t received; /* all through this sequence */
  uint64_t counted;  /* likewise, those that the accounts know of */
  uint64_t awaited;  /* the newest when one before it was found missing */
  int64_t awaited_since;
  double drawn_tick;           /* of the last input applied; 0 before any */
  tl_input_account accounts[]; /* by kind of input */
} tl_message_queue;

/* post.c. A parcel about an entity goes only if the client sees it, and only after it. It retains the message.
 * False if the client's queue is full. Call it between ticks. */
bool tl_messages_send(struct tl_server *server, struct tl_session *session, tl_blob *message, tl_id about,
                      bool is_unreliable);
/* Its last step, which a tick may take too, before it writes to the client. */
bool tl_messages_queue(struct tl_server *server, struct tl_session *session, tl_queued_message queued);
void tl_messages_send_error(struct tl_server *server, struct tl_session *session, tl_client_error error);
void tl_messages_dispatch(struct tl_server *server, struct tl_session *session);

/* Reliable messages wait here, shared between clients, until the stream is about to send them. */
bool tl_messages_has_ready(struct tl_session *session);
void tl_messages_admit(tl_memory *memory, struct tl_session *session, size_t bytes);

/* As a slot is frozen, before it stops being viewed, and before it is freed. */
void tl_messages_slot_hides(struct tl_session *session, uint32_t slot);
void tl_messages_slot_ends(struct tl_server *server, struct tl_session *session, uint32_t slot);
void tl_messages_slot_is_freed(struct tl_session *session, uint32_t slot);
void tl_messages_destroy(tl_message_queue *messages);

/* upstream.c: what follows the acknowledgement in a client's packet. False if malformed. */
bool tl_messages_read(struct tl_server *server, struct tl_session *session, tl_reader *reader);

/* What a datagram takes beside its body. */
int64_t tl_session_overhead(const struct tl_server *server, const struct tl_session *session);

/* Whether the next packet's head should answer for what came upstream, and with what. */
bool tl_messages_input_ack(const struct tl_server *server, const struct tl_session *session, tl_input_ack *input_ack);

/* inputs.c. The next input is one that is due on this tick, or NULL. */
void tl_messages_open_accounts(const struct tl_server *server, tl_message_queue *messages);
void tl_messages_begin_tick(struct tl_server *server, struct tl_session *session);
const tl_state *tl_messages_next_input(struct tl_server *server, struct tl_session *session, tl_unpacked *into);

/* The client's next message, unreliable ones first, which stays until it is dropped. */
bool tl_messages_peek(const tl_message_queue *messages, tl_reader *message);
void tl_messages_drop(tl_message_queue *messages, const tl_reader *message);
