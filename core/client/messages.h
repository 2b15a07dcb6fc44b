/* What a client sends beside acknowledgements, the host's events until they are due, and the predicted avatar. */
#pragma once

#include "client/prediction/prediction.h"
#include "link/reliable.h"
#include "protocol/message_fields.h"
#include "protocol/messages.h"
#include "tidelock/messages.h"

typedef struct tl_sent_input {
  int64_t drawn;
  double first_sent_at, sent_at;
  tl_blob *outcome; /* the avatar's lanes after it, as predicted */
  bool was_sent;
  uint8_t size;
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_sent_input;

typedef struct tl_pending_event {
  int64_t tick, arrived; /* the second is the newest tick as it came */
  uint64_t serial;       /* in the order of arrival */
  tl_id about;
  struct tl_replica *stay; /* of that entity; or NULL */
  tl_blob *fields;
} tl_pending_event;

typedef struct tl_client_messages {
  tl_schema *input_types, *event_types;
  tl_sender sender;
  tl_bytes unreliable, scratch; /* unreliable messages, each after a u16 size */
  uint16_t unreliable_serial;
  tl_ring inputs; /* a position is a sequence less 1 */
  uint64_t received;
  bool has_news, has_overflowed;
  double now; /* of the last frame */
  tl_ring pending_events, pending_unreliable;
  size_t waiting_bytes, event_bytes; /* of those, and of the events that the game has yet to take */
  tl_unpacked unpacked;
  tl_prediction prediction;
} tl_client_messages;

/* upstream.c */
tl_status tl_client_require_connected(const tl_client *client, tl_error *error);
bool tl_client_queue_input(tl_client *client, const uint8_t *bytes, size_t size); /* false when out of memory */
bool tl_client_has_upstream(tl_client *client, double now);
void tl_client_write_upstream(tl_client *client, double now, tl_writer *writer);
void tl_client_take_input_ack(tl_client *client, const tl_head *head);
void tl_client_messages_destroy(tl_client *client);

/* letters.c. Taking a message returns false if it is malformed. */
bool tl_client_take_event(tl_client *client, tl_reader *message, bool is_unreliable);
bool tl_client_take_marker(tl_client *client, tl_reader *message);
void tl_client_deliver_events(tl_client *client, double through_tick);
void tl_client_release_events(tl_client *client);
