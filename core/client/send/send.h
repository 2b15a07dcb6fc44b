/* What a client sends: inputs (inputs.c), write requests (write_requests.c), and the packets that carry those with its
 * acknowledgements and events (upstream.c). */
#pragma once

#include "client/prediction/prediction.h"
#include "link/drain.h"
#include "link/reliable.h"
#include "tidelock/authority.h"

enum { TL_SEND_QUEUE_BYTES_MAX = 4 << 20 };

/* When much is unacknowledged, inputs and chunks are resent no faster than this. */
#define TL_RESENT_BYTES_A_SECOND 12000.0

typedef struct tl_client_sender {
  tl_sender stream;    /* reliable events and write requests */
  uint64_t hello_end;  /* its offset after the client's hello */
  tl_bytes unreliable; /* a run of unreliable messages */
  tl_bytes scratch;
  uint16_t unreliable_serial;
  bool has_unsent; /* the game has queued something since the last packet */
  tl_drain drain;
} tl_client_sender;

/* An input, from when it is queued until the host has applied it. */
typedef struct tl_sent_input {
  int64_t drawn;
  double first_sent_at, sent_at;
  bool was_sent;
  tl_logged_input input;
} tl_sent_input;

typedef struct tl_client_inputs {
  tl_ring sent;
  uint64_t received; /* the host has every input through this sequence */
  bool has_overflowed;
  double oldest_sent_at;           /* when the host was last told which is the oldest that the client keeps */
  struct tl_input_merger *mergers; /* by kind of input */
  tl_unpacked unpacked;
} tl_client_inputs;

typedef struct tl_client_writes {
  tl_ring pending;
  uint64_t answered; /* the host has dealt with every request through this sequence */
  int repeats_left;
  double repeated_at, snapshot_at;
  double offset;       /* the host's time less ours, by which requests are dated */
  double offset_until; /* when that is next measured */
  tl_unpacked unpacked;
} tl_client_writes;

/* inputs.c */

/* Fails unless the game may send now. What is reliable may also be sent while the client is away, and waits. */
tl_status tl_client_may_send(const tl_client *client, bool is_reliable, tl_error *error);

/* As a client resumes: gives up the inputs that are too old to act on. */
void tl_client_drop_stale_inputs(tl_client *client, double now);

/* Queues the merged inputs that have come due in a frame of that many ticks. */
void tl_client_release_inputs(tl_client *client, double ticks);

/* What was sent before the time returned should have been acknowledged by now. */
double tl_client_overdue_before(const tl_client *client, double now);
bool tl_client_has_due_inputs(const tl_client *client, double now);

/* Writes a packet's section of inputs, with as many of those that are due as fit. */
void tl_client_write_inputs(tl_client *client, double now, tl_writer *writer);
void tl_client_take_input_ack(tl_client *client, const tl_head *head);

/* write_requests.c */

/* Asks the host to restate the whole view, unless that was asked recently. */
void tl_client_ask_for_snapshot(tl_client *client);

/* Adds unreliable copies of the newest unanswered requests to the next packet. */
void tl_client_repeat_requests(tl_client *client, double now);
void tl_client_take_write_ack(tl_client *client, const tl_head *head);
void tl_client_take_answer(tl_client *client, const tl_answer_message *message);

/* upstream.c */

/* Sends the packets that are due: an acknowledgement, with whatever else waits. */
void tl_client_acknowledge(tl_client *client, double now);
