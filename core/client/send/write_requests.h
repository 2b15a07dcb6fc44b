/* A client's writes, from being given until the playback has passed their answer. */
#pragma once

#include "client/playback/parents.h"
#include "protocol/message_fields.h"
#include "protocol/messages.h"
#include "tidelock/authority.h"

struct tl_replica;

typedef struct tl_given {
  tl_id id;
  tl_client_id owner; /* of the entity, when this was given */
  int64_t seen;
  tl_space space;   /* of its position */
  int64_t answered; /* the host's tick; INT64_MAX until known */
  bool is_undone;
  uint32_t repeats;
  tl_blob *message; /* until answered, if it is small enough to repeat */
  const tl_kind *kind;
  uint64_t fields;
  tl_lane *lanes;    /* of a set */
  uint64_t previous; /* the sequence of the last order before it about the same replica, or 0 */
} tl_given;

typedef struct tl_write_requests {
  tl_ring given; /* a position is a sequence less 1 */
  uint64_t answered;
  int repeats_left;
  double repeated_at, snapshot_at;
  double offset, offset_until; /* the host's time less ours, by which orders are dated; and how long it stands */
} tl_write_requests;

/* orders.c. `kind` is that of the fields, or NULL. */
tl_status tl_client_send_request(tl_client *client, tl_write_request *request, const tl_kind *kind,
                                 const tl_field_value *fields, size_t count, uint64_t *sequence, tl_error *error);
void tl_client_repeat_requests(tl_client *client, double now);
void tl_client_take_answered(tl_client *client, const tl_head *head);
bool tl_client_take_answer(tl_client *client, tl_reader *message);
void tl_client_requests_destroy(tl_client *client);
void tl_client_retire_request(tl_client *client);
