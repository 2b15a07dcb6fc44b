/* A frozen slot keeps the state that its client last had, and is told nothing more of its entity. A tier with `keep`
 * freezes what leaves the view, and a kick freezes everything. */
#include "server/interest/interest.h"

enum { KEPT_MAX = 1 << 16 };

/* A client shows an entity only once it has a first value of each field. A large one may never have been sent, if a
 * small one replaced it in a keyframe that the client will now not get. */
static bool lacks_large_value(const tl_bulk *bulk, const tl_keyframe *keyframe) {
  TL_EACH_BIT (f, bulk ? keyframe->apart : 0)
    if (!bulk->sent[f]) return true;
  return false;
}

/* The slot keeps its number and its baselines, and moves to a track that never changes. */
TL_NONNULL static bool freeze(tl_worker *worker, tl_session *session, uint32_t index, tl_keyframe *keyframe) {
  tl_server *server = worker->server;
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_keep_baselines(server, session, index);
  tl_track *track = tl_tracks_freeze(&worker->track_worker, slot->track, tl_viewer_ref_of(session, index), keyframe);
  if (!track) return false;
  slot->track = track;
  slot->is_withheld = slot->is_in_run = false;
  tl_slot_set_tier_bounds(session, index, 0, -INFINITY, INFINITY);
  /* A keyframe of this tick may have marked the slot as pending. */
  tl_bit_clear(session->view.pending.items, index);
  if (slot->sent != keyframe || slot->is_unusual) tl_slot_mark_pending(session, index, server->world->tick);
  if (lacks_large_value(tl_cold_at(session, index)->bulk, keyframe)) tl_bulk_want(server, session, index);
  return true;
}

/* Whether the slot's last keyframe may be from before it joined its track. Its record would give the date of the
 * joining, so it must not be sent again. */
static bool is_stale(const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  return !slot->sent || (int32_t)(slot->sent_tick - (uint32_t)tl_cold_at(session, index)->joined) < 0;
}

typedef struct keyframe_ticks {
  const tl_world *world;
  int64_t made, sent; /* the tick on which it was made, and the tick that its record will give */
} keyframe_ticks;

static bool is_newer(void *context, tl_id id) {
  const keyframe_ticks *keyframe = context;
  int64_t born = keyframe->world->entities.items[tl_world_find(keyframe->world, id)].born;
  return born > keyframe->made && born <= keyframe->sent;
}

/* Returns a retained keyframe that rests where the client draws the entity, or NULL if there can be none. A child is
 * detached from its parent, which may move on or end. */
static tl_keyframe *at_rest(const tl_viewer *v, uint32_t index, const tl_transform *drawn) {
  tl_server *server = v->server;
  const tl_world *world = server->world;
  const tl_slot *slot = tl_slot_at(v->session, index);
  const tl_slot_cold *cold = tl_cold_at(v->session, index);
  tl_keyframe *last = tl_slot_last_keyframe(slot);
  const tl_kind *kind = tl_keyframe_kind(world, last);
  tl_track_worker *track_worker = &v->worker->track_worker;
  bool is_reusable = !is_stale(v->session, index) && !last->parent && tl_keyframe_is_still(last, kind) &&
                     !tl_keyframe_has_velocity(last, kind, kind->smooth_lanes);
  /* Under a later tick, a ref would be taken to mean a later entity with its target's id. */
  keyframe_ticks date = {world, last->tick, is_reusable ? cold->joined : world->tick};
  if (tl_any_ref(kind, last->lanes, is_newer, &date)) return NULL;
  if (is_reusable) return tl_keyframe_retain(track_worker, last);
  tl_keyframe *keyframe = tl_keyframe_at_rest(track_worker, last, world->tick);
  if (!keyframe || !keyframe->parent) return keyframe;
  keyframe->parent = 0;
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  tl_transform_to_steps(kind, drawn, steps);
  TL_EACH_BIT (f, tl_placing_fields(kind) & kind->visible[keyframe->audience]) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      double whole = round(steps[i]);
      if ((int)f == kind->position && (whole < (double)field->low || whole > (double)field->high))
        return tl_keyframe_release(track_worker, keyframe), NULL;
      keyframe->lanes[i].number = field->circle ? tl_modulo((int64_t)whole, field->circle) : (int64_t)whole;
    }
  }
  return keyframe;
}

static bool is_unseen(const tl_viewer *v, const tl_kept *kept) { return tl_place_is_out_of_view(v, &kept->place); }

bool tl_slot_keep(const tl_viewer *v, uint32_t index) {
  tl_session *session = v->session;
  tl_memory *memory = v->server->world->memory;
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_entity *entity = &v->entities[slot->entity];
  tl_kept kept = {v->places[slot->entity], index};
  const tl_keyframe *last = tl_slot_last_keyframe(slot);
  tl_transform drawn;
  /* A parent is reviewed late, when the next entity with its id may already have a slot. */
  uint32_t successor = tl_world_find(v->server->world, entity->id);
  if (successor && successor != slot->entity && tl_session_has(session, successor)) return false;
  if (session->view.kept.count == KEPT_MAX || !tl_slot_drawn_pose(v->server, session, index, &drawn)) return false;
  /* An entity that walks out is last seen just outside the view. One that leaps is last seen where it leapt from. */
  const tl_kind *kind = tl_kind_of(v->server->world, entity);
  if (kind->visible[last->audience] & 1 &&
      (last->jumped != entity->jumped ||
       tl_distance_squared(drawn.at, kept.place.at) > tl_square(v->rules->rescan_distance)))
    memcpy(kept.place.at, drawn.at, sizeof drawn.at);
  if (!is_unseen(v, &kept) || !tl_reserve(memory, &session->view.kept, session->view.kept.count + 1) ||
      !tl_map_reserve(memory, &session->view.kept_of, 1))
    return false;
  tl_keyframe *keyframe = at_rest(v, index, &drawn);
  bool is_frozen = keyframe && freeze(v->worker, session, index, keyframe);
  tl_keyframe_release(&v->worker->track_worker, keyframe);
  if (!is_frozen) return false;
  session->view.kept.items[session->view.kept.count++] = kept;
  tl_map_put(memory, &session->view.kept_of, entity->id, session->view.kept.count);
  tl_slot_map_remove(&session->view.slot_of, slot->entity);
  tl_slot_at(session, index)->is_kept = true;
  if (session->messages) tl_messages_slot_hides(session, index);
  return true;
}

static tl_id id_in(const tl_viewer *v, uint32_t slot) { return v->entities[tl_slot_at(v->session, slot)->entity].id; }

static tl_kept *find(const tl_session *session, tl_id id) {
  uint64_t place = session->view.kept.count ? tl_map_get(&session->view.kept_of, id) : 0;
  return place ? &session->view.kept.items[place - 1] : NULL;
}

uint32_t tl_kept_slot(const tl_session *session, tl_id id) {
  const tl_kept *kept = find(session, id);
  return kept ? kept->slot + 1 : 0;
}

static bool is_wanted(const tl_viewer *v, const tl_kept *kept) {
  return v->rules->kind_relevance[kept->place.kind].freezes;
}

bool tl_kept_is_wanted(const tl_viewer *v, uint32_t slot) { return is_wanted(v, find(v->session, id_in(v, slot))); }
bool tl_kept_is_unseen(const tl_viewer *v, uint32_t slot) { return is_unseen(v, find(v->session, id_in(v, slot))); }

void tl_session_check_kept(const tl_viewer *v) {
  tl_session *session = v->session;
  for (const tl_kept *kept = session->view.kept.items; kept != session->view.kept.items + session->view.kept.count;
       kept++)
    if (!is_wanted(v, kept) || !is_unseen(v, kept)) tl_bit_set(session->view.to_review.items, kept->slot);
}

static void unlist(const tl_viewer *v, uint32_t slot) {
  tl_session *session = v->session;
  tl_kept *kept = find(session, id_in(v, slot));
  TL_ASSERT(kept && kept->slot == slot);
  *kept = session->view.kept.items[--session->view.kept.count];
  tl_map_put(v->server->world->memory, &session->view.kept_of, id_in(v, kept->slot),
             (uint64_t)(kept - session->view.kept.items) + 1);
  tl_map_remove(&session->view.kept_of, id_in(v, slot));
  tl_slot_at(session, slot)->is_kept = false;
}

bool tl_kept_thaw(const tl_viewer *v, uint32_t slot, tl_detail detail) {
  if (!tl_slot_reopen(v->worker, v->session, slot, detail)) return false;
  unlist(v, slot);
  return true;
}

/* The slot ends as a withheld one does, which does not tell the client whether the entity has despawned, or when. */
void tl_kept_end(const tl_viewer *v, uint32_t slot) {
  unlist(v, slot);
  tl_slot_at(v->session, slot)->is_withheld = true;
  tl_slot_end(v->worker, v->session, slot, true);
}

/* Marks the slots of the entities that queued events are about, and of their parents. */
static void mark_awaited(const tl_world *world, tl_session *session) {
  const tl_ring *reliable = &session->messages->reliable;
  for (uint64_t at = reliable->head; at != reliable->tail; at++) {
    tl_queued_message *queued = tl_ring_at(reliable, tl_queued_message, at);
    if (queued->state > TL_QUEUED_WAITING) continue;
    uint32_t entity = queued->is_chained ? tl_slot_at(session, queued->slot - 1)->entity : queued->entity;
    for (uint32_t place; (place = tl_slot_of(session, entity)); entity = world->entities.items[entity].parent)
      tl_bit_set(session->view.to_review.items, place - 1);
  }
}

/* An entity with no keyframe that can be sent again is sent only if an event needs it, and as it is on this tick. */
void tl_session_cut_off(tl_worker *worker, tl_session *session) {
  session->is_cut_off = true;
  session->interest.awaits_classify = false;
  mark_awaited(worker->server->world, session);
  for (uint32_t index = 0; index < session->view.slots.count; index++) {
    tl_slot *slot = tl_slot_at(session, index);
    if (slot->state != TL_SLOT_VIEWED) continue;
    bool is_awaited = tl_bit_test(session->view.to_review.items, index), was_withheld = slot->is_withheld;
    tl_bit_clear(session->view.to_review.items, index);
    if (slot->is_kept) continue;
    tl_keyframe *last = is_stale(session, index) ? NULL : slot->sent;
    bool is_frozen = freeze(worker, session, index, last ? last : slot->track->keyframe);
    slot->is_withheld = !is_frozen || was_withheld || (!last && !is_awaited);
    if (slot->is_withheld) tl_bit_clear(session->view.pending.items, index);
  }
}
