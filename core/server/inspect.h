/* Read-only views of the server's state, for explanations, the inspector and measurements. */
#pragma once

#include "server/server.h"

/* One client's connection, and where it looks from. */
typedef struct tl_session_report {
  bool has_answered; /* so the round trip and loss are measured */
  double rtt, loss, budget;
  uint32_t slot_count, viewpoint_count;
  const double *viewpoint; /* the position of the first, if there is one */
} tl_session_report;
tl_session_report tl_session_inspect(const tl_session *session);

/* Whether the entity at that index is in the client's view, and if so its slot + 1. */
uint32_t tl_session_slot_of(const tl_session *session, uint32_t entity);

typedef struct tl_slot_report {
  uint32_t entity;      /* 0 if the slot is free or has ended */
  bool is_kept;         /* out of view, as the client last saw it */
  uint8_t tier;         /* as last decided, perhaps by an earlier policy */
  uint8_t sending_tier; /* of the rules in force */
} tl_slot_report;
tl_slot_report tl_slot_inspect(const tl_server *server, const tl_session *session, uint32_t slot);

/* Adds to `at` where the client's dead reckoning puts a slot's entity on this tick. False if it lacks a keyframe. */
bool tl_slot_drawn_at(const tl_server *server, const tl_session *session, uint32_t slot, double at[3]);

/* Why an entity in view was not sent on the last tick. */
typedef enum tl_wait_reason {
  TL_WAIT_NONE,
  TL_WAIT_REST,
  TL_WAIT_TOLERANCE,
  TL_WAIT_RATE,
  TL_WAIT_BUDGET,
  TL_WAIT_LINK,
  TL_WAIT_POLICY
} tl_wait_reason;

/* The facts that decide whether an entity is relevant to a client, apart from the policy's `classify`. */
typedef struct tl_relevance_report {
  bool is_shown, is_kept, in_layer, in_view;
  double distance;         /* to the nearest viewpoint; infinite with none */
  uint32_t unknown_parent; /* the index of a parent whose place the client may not know, or 0 */
  bool lacks_parent;       /* it has no position of its own, and its parent is not shown */
  bool carries_child;      /* one that is in view */
  /* If it is shown: */
  uint8_t tier;
  tl_wait_reason wait_reason;
  double last_sent; /* seconds ago, or -1 */
  double bytes_per_second;
} tl_relevance_report;
tl_relevance_report tl_relevance_inspect(tl_server *server, tl_session *session, uint32_t entity);

/* Bits sent for one kind: by field, and last those that belong to no field. */
typedef struct tl_kind_bits {
  double of[TL_FIELDS_MAX + 1];
} tl_kind_bits;

/* Adds an estimate of what one client was sent on the last tick, by kind. `random` picks the client and its slots. */
void tl_server_sample_bits(const tl_server *server, uint64_t random, tl_kind_bits *kinds);
