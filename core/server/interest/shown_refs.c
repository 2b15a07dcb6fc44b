/* Keeps the refs in a client's keyframes to what it may know: a ref to an entity that the client lacks is sent empty.
 *
 * Tracks copy refs from one keyframe to the next, and never read an entity's. A slot is marked when its refs may have
 * changed for its client, and moves to a track with other refs only if they have. So a write that the client cannot see
 * leaves no trace in its packets. */
#include "server/interest/interest.h"

/* What is learnt while one slot's refs are looked up. */
typedef struct ref_lookup {
  const tl_world *world;
  const tl_session *session;
  bool is_last;       /* the holder has despawned */
  bool has_arrival;   /* a target has entered the view on this tick */
  bool may_be_reborn; /* that target's id may have been another's, which the client would take an older value to mean */
} ref_lookup;

/* Last values do not wait for an end on their own tick, as two might wait for each other. So the client could take
 * the ref to mean the entity that ended. */
static bool has_just_ended(const ref_lookup *lookup, tl_id id) {
  uint32_t place = (uint32_t)tl_map_get(&lookup->session->view.ended_ids, id);
  return place && tl_slot_ended_at(lookup->world, lookup->session, place - 1) == lookup->world->tick;
}

static bool is_hidden(void *context, tl_id id) {
  ref_lookup *lookup = context;
  uint32_t entity = tl_world_find(lookup->world, id), place = tl_slot_of(lookup->session, entity);
  if (!place) {
    place = tl_kept_slot(lookup->session, id);
    return !place || tl_slot_at(lookup->session, place - 1)->entity != entity;
  }
  if (lookup->is_last && has_just_ended(lookup, id)) return true;
  bool has_arrived = tl_cold_at(lookup->session, place - 1)->entered == lookup->world->tick;
  lookup->has_arrival |= has_arrived;
  lookup->may_be_reborn |= has_arrived && lookup->world->entities.items[entity].id_was_chosen;
  return false;
}

/* A slot's refs as its client should have them. `lanes` holds a reference to the blobs of `changed`. */
typedef struct shown_refs {
  uint64_t changed;
  bool has_arrival;
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
} shown_refs;

/* False when out of memory. */
static bool find_shown(const tl_world *world, const tl_session *session, const tl_slot *slot, shown_refs *shown) {
  const tl_entity *entity = &world->entities.items[slot->entity];
  const tl_kind *kind = tl_kind_of(world, entity);
  const tl_keyframe *keyframe = tl_slot_keyframe(slot);
  /* What was written for a new owner or team on the tick of a despawn is not for the old one. */
  unsigned audience = keyframe->audience & ~(entity->flags & TL_DESPAWNED ? entity->lost_audiences : 0U);
  shown->changed = shown->has_arrival = 0;
  TL_EACH_BIT (f, kind->refs & kind->visible[audience]) {
    const tl_field *field = &kind->fields.items[f];
    ref_lookup lookup = {world, session, .is_last = entity->flags & TL_DESPAWNED};
    tl_lane *lane = &shown->lanes[field->lane], sent = keyframe->lanes[field->lane];
    bool is_collection = tl_is_collection(field->type);
    *lane = entity->lanes[field->lane];
    if (is_collection && !tl_blob_without_refs(world->memory, field, lane->blob, is_hidden, &lookup, &lane->blob))
      return false;
    if (!is_collection && lane->number && is_hidden(&lookup, (tl_id)lane->number)) lane->number = 0;
    if (lookup.may_be_reborn || (is_collection ? !tl_blob_equal(lane->blob, sent.blob) : lane->number != sent.number))
      shown->changed |= TL_BIT(f), shown->has_arrival |= lookup.has_arrival;
    else if (is_collection)
      tl_blob_release(lane->blob);
  }
  return true;
}

/* A change waits for the tier's rate like any other, but a target's arrival does not. */
static bool may_send(const tl_server *server, const tl_session *session, uint32_t index, const shown_refs *shown) {
  const tl_track *track = tl_slot_at(session, index)->track;
  int64_t tick = server->world->tick;
  return shown->has_arrival || track->next_allowed <= tick * TL_TICK_PARTS ||
         tl_max(tl_keyframe_made(track->keyframe), tl_cold_at(session, index)->joined) == tick ||
         shown->changed & tl_track_settings(&server->tracks, track, track->keyframe->kind)->immediate;
}

/* A despawned entity's last refs go in a keyframe for this client alone. */
static bool give_last_refs(tl_worker *worker, tl_session *session, uint32_t index, const shown_refs *shown) {
  tl_track_worker *track_worker = &worker->track_worker;
  const tl_world *world = worker->server->world;
  tl_slot *slot = tl_slot_at(session, index);
  tl_keyframe *keyframe = tl_track_last_keyframe(track_worker, slot->track);
  if (!keyframe) return false;
  tl_keyframe_set_refs(keyframe, tl_keyframe_kind(world, keyframe), shown->changed, shown->lanes);
  tl_track *track = tl_tracks_freeze(track_worker, slot->track, tl_viewer_ref_of(session, index), keyframe);
  tl_keyframe_release(track_worker, keyframe);
  if (track) slot->track = track;
  return track;
}

/* Returns whether the slot's refs are now right. */
static bool update_slot(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_slot_cold *cold = tl_cold_at(session, index);
  if (slot->state == TL_SLOT_VIEWED ? slot->is_kept || session->is_cut_off : !cold->awaits_refs) return true;
  const tl_kind *kind = tl_keyframe_kind(server->world, tl_slot_keyframe(slot));
  shown_refs shown;
  bool is_right = find_shown(server->world, session, slot, &shown);
  if (is_right && shown.changed)
    is_right = slot->state != TL_SLOT_VIEWED
                   ? give_last_refs(worker, session, index, &shown)
                   : may_send(server, session, index, &shown) &&
                         tl_slot_change_refs(worker, session, index, shown.changed, shown.lanes);
  if (is_right && cold->bulk) cold->bulk->outdated |= shown.changed;
  TL_EACH_BIT (f, shown.changed & kind->bulk) tl_blob_release(shown.lanes[kind->fields.items[f].lane].blob);
  if (slot->state == TL_SLOT_VIEWED) return is_right;
  tl_slot_finish_dying(worker, session, index);
  return true;
}

void tl_session_update_refs(tl_worker *worker, tl_session *session) {
  for (uint32_t word = 0; word < session->view.pages.count; word++) {
    uint64_t *marked = &session->view.pages.items[word]->marks[TL_MARK_REFS];
    TL_EACH_BIT (bit, *marked)
      if (update_slot(worker, session, 64 * word + (uint32_t)bit)) *marked &= ~TL_BIT(bit);
  }
}
