/* Relevance: decides whether one client sees one entity, in which tier, and as which audience. The policy's views,
 * tiers and `classify` are applied here. Start at tl_relevance_decide. */
#pragma once

#include "server/interest/slots.h"

/* A relevance scan measures in floats, so tier bounds are narrowed by this share. */
#define TL_BOUNDS_SLACK 0x1p-11

/* One client, with what decisions about its view read most. */
typedef struct tl_viewer {
  tl_worker *worker;
  tl_server *server;
  tl_session *session;
  tl_rules *rules;
  const tl_place *places;
  const tl_entity *entities;
} tl_viewer;

static inline tl_viewer tl_viewer_of(tl_worker *worker, tl_session *session) {
  tl_server *server = worker->server;
  return (tl_viewer){
      worker, server, session, server->rules, server->world->grid.places.items, server->world->entities.items};
}

typedef struct tl_view_test {
  double squared; /* the squared distance to the nearest viewpoint */
  bool in_layer, in_view;
} tl_view_test;

/* An entity that is shown already has the view's margin to leave by. */
tl_view_test tl_relevance_test_view(const tl_viewer *viewer, uint32_t entity, bool is_shown);

/* Whether a place is in a layer that the client sees, but where it would not be shown an entity of that kind. */
bool tl_place_is_out_of_view(const tl_viewer *viewer, const tl_place *place);

typedef struct tl_decision {
  unsigned tier; /* or TL_NO_TIER, or TL_CLASSIFY_WAIT */
  /* Until a watched field changes, this holds while the squared distance to a lone viewpoint is in this range. */
  double low, high;
  unsigned parents_tier;  /* the tier that the entity needs its parent in, or TL_ANY_TIER */
  bool needs_parent;      /* it brings its parent into view; otherwise it is shown only while its parent is */
  bool freezes;           /* it is out of view, and only its tier's `keep` holds it */
  uint8_t classify_flags; /* of the `classify` results that the decision rests on */
  uint8_t classified;     /* for tl_slot */
} tl_decision;

/* A child with no position of its own is where its parent is. */
static inline bool tl_relevance_follows_parent(const tl_viewer *viewer, uint32_t entity) {
  return !viewer->places[entity].has_position && viewer->entities[entity].parent;
}

/* `current` is the tier that the client has it in, or TL_NO_TIER. */
tl_decision tl_relevance_decide(const tl_viewer *viewer, uint32_t entity, unsigned current);

/* Whether `classify` may now give a viewed slot another answer than it has. */
bool tl_relevance_is_reclassified(const tl_viewer *viewer, const tl_slot *slot);

/* For an entity with no parent: see tl_classify_is_cached. */
bool tl_relevance_is_cached(const tl_viewer *viewer, uint32_t entity);

/* For a despawned entity: whether what was written on its last tick would have hidden it. */
bool tl_relevance_hides_last_values(const tl_viewer *viewer, uint32_t entity);

/* The first ancestor whose layer, position or facing is hidden from the client, so that the entity cannot be placed; or
 * 0. */
uint32_t tl_relevance_unknown_parent(const tl_viewer *viewer, uint32_t entity);

/* The TL_AS_ bits of the private fields that the client may see. */
unsigned tl_relevance_audience(const tl_viewer *viewer, uint32_t entity);
