/* The life of a slot: it opens, moves between tracks, ends and is freed. */
#pragma once

#include "schema/placement.h"
#include "server/send/baselines.h"

static inline tl_keyframe *tl_slot_keyframe(const tl_slot *slot) { return slot->track ? slot->track->keyframe : NULL; }

/* The tick that the client is given for a keyframe. One from before it joined the track is at rest, and is dated from
 * the joining. */
static inline int64_t tl_slot_date(const tl_session *session, uint32_t slot, const tl_keyframe *keyframe) {
  return tl_max(keyframe->tick, tl_cold_at(session, slot)->joined);
}

/* The newest keyframe that was sent and is not known to be lost, or NULL. */
static inline tl_keyframe *tl_slot_last_keyframe(const tl_slot *slot) {
  return slot->sent ? slot->sent : slot->acknowledged[0];
}

static inline tl_id tl_slot_id(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  return slot->state == TL_SLOT_LEAVING ? tl_cold_at(session, index)->left_id : world->entities.items[slot->entity].id;
}

static inline void tl_slot_set_tier_bounds(tl_session *session, uint32_t slot, uint32_t entity, float low, float high) {
  tl_tier_bounds *tier_bounds = &session->view.tier_bounds.items[slot / 4];
  tier_bounds->entities[slot % 4] = entity;
  tier_bounds->low[slot % 4] = low;
  tier_bounds->high[slot % 4] = high;
}

/* Has a record sent for the slot, as soon as the scheduler finds room. */
static inline void tl_slot_mark_pending(tl_session *session, uint32_t slot, int64_t tick) {
  TL_ASSERT(!tl_slot_at(session, slot)->is_regular);
  session->view.is_urgent = true;
  if (tl_bit_test(session->view.pending.items, slot)) return;
  tl_bit_set(session->view.pending.items, slot);
  tl_slot_at(session, slot)->waiting_since = (uint32_t)tick;
}

static inline void tl_slot_mark_refs(tl_session *session, uint32_t slot) {
  session->view.pages.items[slot / 64]->marks[TL_MARK_REFS] |= TL_BIT(slot % 64);
}

/* Has a viewed slot sent whole, and not as a difference. */
static inline void tl_slot_restate(const tl_server *server, tl_session *session, uint32_t slot) {
  if (tl_slot_at(session, slot)->state != TL_SLOT_VIEWED) return;
  tl_slot_keep_baselines(server, session, slot);
  tl_slot_at(session, slot)->restates = true;
  tl_slot_mark_pending(session, slot, server->world->tick);
}

/* Ends a slot that the client never heard of, and returns true. */
static inline bool tl_slot_drop(tl_session *session, uint32_t index) {
  tl_slot_at(session, index)->state = TL_SLOT_DEAD;
  tl_bit_clear(session->view.pending.items, index);
  tl_bit_set(session->view.to_review.items, index);
  return true;
}

/* Whether the next tick may bring the entity into the client's view. */
static inline bool tl_session_may_gain(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  return entity->flags & TL_RELEVANCE_DIRTY || entity->changed & server->rules->watched[entity->kind][TL_OF_ENTITY] ||
         session->interest.must_refresh;
}

/* What a slot is sent of its entity. */
typedef struct tl_detail {
  unsigned tier, audience;
  tl_narrowing narrowing;
} tl_detail;

/* ---- slots.c. The first two are false when out of memory. ---- */

bool tl_slot_open(tl_worker *worker, tl_session *session, uint32_t entity, tl_detail detail);
bool tl_slot_reopen(tl_worker *worker, tl_session *session, uint32_t slot, tl_detail detail);
/* Moves a slot to a track whose keyframe has these refs. False when out of memory. */
bool tl_slot_change_refs(tl_worker *worker, tl_session *session, uint32_t slot, uint64_t fields, const tl_lane *lanes);

void tl_slot_move(tl_worker *worker, tl_session *session, uint32_t slot, tl_detail detail);

/* Where the client draws a slot's entity in the world on this tick. False if it lacks that or a parent. */
bool tl_slot_drawn_pose(const tl_server *server, const tl_session *session, uint32_t slot, tl_transform *placed);

/* Gives an empty view room for about that many entities, in one step. */
void tl_session_expect_slots(tl_memory *memory, tl_session *session, uint32_t count);

/* ---- slot_endings.c ---- */

/* For an entity that has left the view or despawned. The slot leaves its track at once, by tl_slot_leave, unless the
 * client is still owed the entity's last values. */
void tl_slot_end(tl_worker *worker, tl_session *session, uint32_t slot, bool hides_last_values);
/* Decides whether a despawned entity's last values are sent. With refs, that waits until the view is up to date. */
void tl_slot_finish_dying(tl_worker *worker, tl_session *session, uint32_t slot);

void tl_slot_leave(tl_worker *worker, tl_session *session, uint32_t slot);
void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t slot);
void tl_slot_unchain_id(const tl_server *server, tl_session *session, uint32_t slot);

/* Has the slot's bulk values sent; and frees the record of them. */
void tl_bulk_want(tl_server *server, tl_session *session, uint32_t slot);
void tl_bulk_release(tl_slot_cold *cold);

/* An entity that despawned before the client had it is never sent in two cases. It expires if there has long been no
 * room for it. It is given up if its record is lost after a later entity with its id was sent, as tl_slot_note_entry
 * records. Both return whether they dropped the slot. */
bool tl_slot_expire(const tl_server *server, tl_session *session, uint32_t slot);
bool tl_slot_give_up(tl_session *session, uint32_t slot);
void tl_slot_note_entry(const tl_server *server, tl_session *session, uint32_t slot);

/* An entity with a reused id, or with a ref to one, waits until the client cannot take that for the earlier entity. */
bool tl_slot_awaits_leaving(const tl_server *server, const tl_session *session, const tl_slot *slot);

static inline bool tl_slot_must_wait(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  return slot->is_withheld || (session->view.ended_ids.count && tl_slot_awaits_leaving(server, session, slot));
}

/* The tick on which an ending slot's entity left the view or despawned. */
static inline int64_t tl_slot_ended_at(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  return slot->state == TL_SLOT_LEAVING ? tl_cold_at(session, index)->entered
                                        : world->entities.items[slot->entity].died;
}

/* The slot + 1 that had this id before the given slot, if the client has yet to acknowledge its end; or 0. */
static inline uint32_t tl_slot_earlier_with_id(const tl_session *session, uint32_t slot, tl_id id) {
  if (tl_slot_at(session, slot)->state != TL_SLOT_VIEWED) return tl_cold_at(session, slot)->earlier;
  return (uint32_t)tl_map_get(&session->view.ended_ids, id);
}

/* Marks the refs to an entity that the client has just gained or lost. */
void tl_session_note_target(const tl_server *server, tl_session *session, uint32_t entity);

/* ---- shown_refs.c ---- */

/* Call it once the view is up to date, and before anything is sent. */
void tl_session_update_refs(tl_worker *worker, tl_session *session);
