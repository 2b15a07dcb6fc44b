/* Ends and frees slots, so that a client hears of each entity's last values, and hears of the entities that share a
 * reused id in the order in which they lived.
 *
 * For an id that the game chose, the ended slots that the client has yet to acknowledge form a chain, newest first. */
#include "server/interest/slots.h"

/* An entity that despawns before there was room to send it is still sent, unless it has been in view this long. */
#define UNSENT_SECONDS 0.5

static bool is_recent(const tl_server *server, int64_t tick) {
  return (double)(server->world->tick - tick) <= tl_ticks_in(server, UNSENT_SECONDS);
}

static uint32_t index_of(const tl_session *session, const tl_slot *slot) {
  return (uint32_t)(slot - session->view.slots.items);
}

/* `place` is a slot + 1, as in the chains. */
static tl_slot_cold *cold_of(const tl_session *session, uint32_t place) {
  TL_ASSERT(place > 0);
  return tl_cold_at(session, place - 1);
}

/* Even an entity that only leaves the view may despawn, and have its id reused, before the client hears of it. */
static bool chain_id(tl_memory *memory, tl_session *session, uint32_t slot, const tl_entity *entity) {
  if (!tl_map_reserve(memory, &session->view.ended_ids, 1) || !tl_map_reserve(memory, &session->view.ended_births, 1))
    return false;
  uint32_t earlier = tl_cold_at(session, slot)->earlier = (uint32_t)tl_map_get(&session->view.ended_ids, entity->id);
  if (!earlier) tl_map_put(memory, &session->view.ended_births, entity->id, (uint64_t)entity->born);
  tl_map_put(memory, &session->view.ended_ids, entity->id, slot + 1);
  return true;
}

void tl_slot_unchain_id(const tl_server *server, tl_session *session, uint32_t slot) {
  tl_id id = tl_slot_id(server->world, session, slot);
  uint32_t newest = (uint32_t)tl_map_get(&session->view.ended_ids, id), *link = &newest;
  while (*link != slot + 1) link = &cold_of(session, *link)->earlier;
  *link = tl_cold_at(session, slot)->earlier;
  if (newest) return (void)tl_map_put(server->world->memory, &session->view.ended_ids, id, newest);
  tl_map_remove(&session->view.ended_ids, id);
  tl_map_remove(&session->view.ended_births, id);
}

void tl_session_note_target(const tl_server *server, tl_session *session, uint32_t entity) {
  const tl_indexes *referrers = &server->world->entities.items[entity].referrers;
  if (referrers->count > session->view.slots.count) {
    for (uint32_t index = 0; index < session->view.slots.count; index++) tl_slot_mark_refs(session, index);
    return;
  }
  for (uint32_t i = 0; i < referrers->count; i++) {
    uint32_t place = tl_slot_of(session, referrers->items[i]);
    if (place) tl_slot_mark_refs(session, place - 1);
  }
}

void tl_bulk_release(tl_slot_cold *cold) {
  for (size_t f = 0; cold->bulk && f < TL_FIELDS_MAX; f++) tl_blob_release(cold->bulk->sent[f]);
  tl_release(cold->bulk);
  cold->bulk = NULL;
}

void tl_bulk_want(tl_server *server, tl_session *session, uint32_t index) {
  tl_memory *memory = server->world->memory;
  tl_slot_cold *cold = tl_cold_at(session, index);
  if (!cold->bulk) cold->bulk = tl_allocate(memory, sizeof *cold->bulk);
  if (cold->bulk && (cold->bulk->is_waiting || tl_push(memory, &session->scheduler.bulk_waiting, index)))
    cold->bulk->is_waiting = true;
  else
    tl_slot_restate(server, session, index);
}

void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  tl_slot_cold *cold = tl_cold_at(session, index);
  tl_slot *slot = tl_slot_at(session, index);
  if (session->messages) tl_messages_slot_is_freed(session, index);
  if (slot->is_id_chained) tl_slot_unchain_id(server, session, index);
  *cold = (tl_slot_cold){.bulk = cold->bulk};
  tl_tracks_leave(&worker->track_worker, slot->track, tl_viewer_ref_of(session, index));
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[0]);
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  tl_bit_clear(session->view.pending.items, index);
  /* A slot in the list of waiting bulk values is freed when that list lets go of it. */
  if (cold->bulk && cold->bulk->is_waiting) {
    *slot = (tl_slot){.state = TL_SLOT_DRAINING};
    return;
  }
  tl_bulk_release(cold);
  *slot = (tl_slot){.state = TL_SLOT_FREE};
  if (index < session->view.free_from) session->view.free_from = index;
}

/* Whether the client may lack the last discrete values of a despawned entity, which its track now holds. */
static bool owes_last_values(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  const tl_keyframe *last = tl_slot_keyframe(slot), *known = slot->acknowledged[0];
  const tl_kind *kind = tl_keyframe_kind(server->world, last);
  const tl_bulk *bulk = tl_cold_at(session, index_of(session, slot))->bulk;
  return !known || (bulk && bulk->is_waiting) || tl_keyframe_differs_discretely(known, last, kind) ||
         (slot->sent != known && (!slot->sent || tl_keyframe_differs_discretely(slot->sent, last, kind)));
}

void tl_slot_leave(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  tl_slot *slot = tl_slot_at(session, index);
  slot->state = TL_SLOT_LEAVING;
  tl_cold_at(session, index)->left_id = server->world->entities.items[slot->entity].id;
  tl_tracks_leave(&worker->track_worker, slot->track, tl_viewer_ref_of(session, index));
  slot->track = NULL;
  tl_cold_at(session, index)->entered = server->world->tick;
  tl_slot_mark_pending(session, index, server->world->tick);
}

void tl_slot_finish_dying(tl_worker *worker, tl_session *session, uint32_t index) {
  tl_server *server = worker->server;
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_cold *cold = tl_cold_at(session, index);
  cold->awaits_refs = false;
  if (!owes_last_values(server, session, slot)) return tl_slot_leave(worker, session, index);
  if (slot->acknowledged[0] && tl_slot_keyframe(slot)->apart && session->player.sink->is_acknowledged) {
    /* Bulk values go first, in the reliable stream. */
    tl_bulk_want(server, session, index);
    slot->is_withheld = cold->bulk && cold->bulk->is_waiting;
  }
  tl_slot_mark_pending(session, index, server->world->tick);
}

void tl_slot_end(tl_worker *worker, tl_session *session, uint32_t index, bool hides_last_values) {
  tl_server *server = worker->server;
  tl_slot_keep_baselines(server, session, index);
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_cold *cold = tl_cold_at(session, index);
  const tl_entity *entity = &server->world->entities.items[slot->entity];
  TL_ASSERT(slot->state == TL_SLOT_VIEWED && session->view.gliding_count >= slot->glides);
  cold->has_died = entity->flags & TL_DESPAWNED && !slot->is_withheld && (!hides_last_values || slot->acknowledged[0]);
  if (session->messages) tl_messages_slot_ends(server, session, index);
  tl_slot_map_remove(&session->view.slot_of, slot->entity);
  tl_session_note_target(server, session, slot->entity);
  tl_slot_set_tier_bounds(session, index, 0, -INFINITY, INFINITY);
  session->view.gliding_count -= slot->glides;
  slot->glides = slot->is_withheld = false;
  /* For a client that is away, it is dropped on this tick unless a reliable message is about it. */
  bool may_follow =
      cold->has_died && session->player.sink->is_acknowledged &&
      (tl_session_is_away(session) ? session->messages != NULL : is_recent(server, session->scheduler.sent_tick));
  if (!slot->was_sent && !may_follow) return tl_slot_free(worker, session, index);

  /* A dialect sends the last values and then the leave, which a client must not apply to a new entity with that id. */
  bool may_linger = cold->has_died && !hides_last_values &&
                    !(!session->player.sink->is_acknowledged && tl_world_find(server->world, entity->id));
  slot->state = TL_SLOT_DYING;
  slot->is_id_chained = entity->id_was_chosen && chain_id(server->world->memory, session, index, entity);
  if (!may_linger) return tl_slot_leave(worker, session, index);
  cold->awaits_refs = tl_kind_of(server->world, entity)->refs != 0;
  cold->awaits_refs ? tl_slot_mark_refs(session, index) : tl_slot_finish_dying(worker, session, index);
}

static bool died_unacknowledged(const tl_slot *slot) { return slot->state == TL_SLOT_DYING && !slot->acknowledged[0]; }

bool tl_slot_expire(const tl_server *server, tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_slot_cold *cold = tl_cold_at(session, index);
  return slot->state == TL_SLOT_DYING && !slot->was_sent && !cold->has_marker && !is_recent(server, cold->entered) &&
         tl_slot_drop(session, index);
}

void tl_slot_note_entry(const tl_server *server, tl_session *session, uint32_t index) {
  tl_id id = tl_slot_id(server->world, session, index);
  for (uint32_t place = tl_slot_earlier_with_id(session, index, id); place; place = cold_of(session, place)->earlier)
    cold_of(session, place)->is_overtaken = true;
}

bool tl_slot_give_up(tl_session *session, uint32_t index) {
  return died_unacknowledged(tl_slot_at(session, index)) && tl_cold_at(session, index)->is_overtaken &&
         tl_slot_drop(session, index);
}

/* An earlier entity with the id, which the client may not know of, is sent first. If there are events about that
 * entity, its record must also be acknowledged. */
static bool awaits_earlier_entity(const tl_world *world, const tl_session *session, const tl_slot *slot) {
  uint32_t index = index_of(session, slot);
  for (uint32_t place = tl_slot_earlier_with_id(session, index, tl_slot_id(world, session, index)); place;
       place = cold_of(session, place)->earlier)
    if (died_unacknowledged(tl_slot_at(session, place - 1)) &&
        (tl_bit_test(session->view.pending.items, place - 1) || cold_of(session, place)->has_marker))
      return true;
  return false;
}

typedef struct referrer {
  const tl_world *world;
  const tl_session *session;
  const tl_slot *slot;
  int64_t keyframe_tick;
} referrer;

/* Other slots may be waiting for this despawned entity, so it waits only for targets that ended before it did. */
static bool awaits_target(void *context, tl_id id) {
  const referrer *r = context;
  const tl_entity *entities = r->world->entities.items;
  for (uint32_t place = (uint32_t)tl_map_get(&r->session->view.ended_ids, id); place;
       place = cold_of(r->session, place)->earlier) {
    int64_t ended = tl_slot_ended_at(r->world, r->session, place - 1);
    if (ended <= r->keyframe_tick && ended < entities[r->slot->entity].died) return true;
  }
  return false;
}

bool tl_slot_awaits_leaving(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  const tl_slot_cold *cold = tl_cold_at(session, index_of(session, slot));
  /* Its events go once its end is acknowledged. By then the client must have heard the id's earlier entity end. */
  if (slot->state != TL_SLOT_VIEWED && slot->is_id_chained && cold->has_marker && cold->earlier) return true;
  if (slot->state != TL_SLOT_VIEWED && slot->state != TL_SLOT_DYING) return false;
  const tl_world *world = server->world;
  const tl_keyframe *keyframe = tl_slot_keyframe(slot);
  const tl_kind *kind = tl_keyframe_kind(world, keyframe);
  if (!slot->was_sent && session->player.sink->is_acknowledged && awaits_earlier_entity(world, session, slot))
    return true;
  if (!tl_id_is_reused(world, keyframe->parent, &session->view.ended_births) &&
      !tl_refs_reused_id(world, kind, keyframe->lanes, &session->view.ended_births))
    return false;
  referrer r = {world, session, slot, keyframe->tick};
  return slot->state == TL_SLOT_VIEWED || awaits_target(&r, keyframe->parent) ||
         tl_any_ref(kind, keyframe->lanes, awaits_target, &r);
}
