/* A client's writes, from being given until the playback has passed their answer. */
#pragma once

#include "authority/order.h"
#include "client/parents.h"
#include "tidelock/authority.h"
#include "world/message.h"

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

typedef struct tl_orders {
  tl_ring given; /* a position is a sequence less 1 */
  uint64_t answered;
  int repeats_left;
  double repeated_at, snapshot_at;
  double offset, offset_until; /* the host's time less ours, by which orders are dated; and how long it stands */
} tl_orders;

/* orders.c. `kind` is that of the fields, or NULL. */
tl_status tl_client_give_order(tl_client *client, tl_order *order, const tl_kind *kind, const tl_field_value *fields,
                               size_t count, uint64_t *sequence, tl_error *error);
void tl_client_repeat_orders(tl_client *client, double now);
void tl_client_take_answered(tl_client *client, const tl_head *head);
bool tl_client_take_answer(tl_client *client, tl_reader *message);
void tl_client_orders_destroy(tl_client *client);
void tl_client_retire_order(tl_client *client);
