/* How a slot ends, so that a client hears of each entity's last values, and of the lives of one id in their order.
 *
 * The ended slots of a chosen id that the client has yet to acknowledge are chained, the newest first. */
#include "server/internal.h"

/* An entity that despawns before there was room to send it is still sent, unless it has been in view this long. */
#define UNSENT_SECONDS 0.5

static bool is_recent(const tl_server *server, int64_t tick) {
  return (double)(server->world->tick - tick) <= UNSENT_SECONDS * server->rules->tick_rate;
}

static tl_slot_cold *cold_of(const tl_session *session, uint32_t place) {
  return &session->cold_slots.items[place - 1];
}

tl_id tl_slot_id(const tl_world *world, const tl_slot *slot) {
  return slot->state == TL_SLOT_LEAVING ? slot->left_id : world->entities.items[slot->entity].id;
}

int64_t tl_slot_ended_at(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  return slot->state == TL_SLOT_LEAVING ? session->cold_slots.items[index].entered
                                        : world->entities.items[slot->entity].died;
}

uint32_t tl_slot_earlier_stay(const tl_session *session, uint32_t slot, tl_id id) {
  if (session->slots.items[slot].state != TL_SLOT_VIEWED) return session->cold_slots.items[slot].earlier;
  return (uint32_t)tl_map_get(&session->freed_ids, id);
}

/* Even one that only leaves the view may despawn, and have its id reused, before the client hears. */
static bool chain_id(tl_memory *memory, tl_session *session, uint32_t slot, const tl_entity *entity) {
  if (!tl_map_reserve(memory, &session->freed_ids, 1) || !tl_map_reserve(memory, &session->freed_births, 1))
    return false;
  uint32_t earlier = session->cold_slots.items[slot].earlier = (uint32_t)tl_map_get(&session->freed_ids, entity->id);
  if (!earlier) tl_map_put(memory, &session->freed_births, entity->id, (uint64_t)entity->born);
  tl_map_put(memory, &session->freed_ids, entity->id, slot + 1);
  return true;
}

void tl_slot_unchain_id(const tl_server *server, tl_session *session, uint32_t slot) {
  tl_id id = tl_slot_id(server->world, &session->slots.items[slot]);
  uint32_t newest = (uint32_t)tl_map_get(&session->freed_ids, id), *link = &newest;
  while (*link != slot + 1) link = &cold_of(session, *link)->earlier;
  *link = session->cold_slots.items[slot].earlier;
  if (newest) return (void)tl_map_put(server->world->memory, &session->freed_ids, id, newest);
  tl_map_remove(&session->freed_ids, id);
  tl_map_remove(&session->freed_births, id);
}

/* Whether the client may lack the last discrete values of a despawned entity, which its track now holds. */
static bool owes_last_values(tl_server *server, const tl_session *session, const tl_slot *slot) {
  tl_tracks_finish(&server->workers->track_worker, slot->track);
  const tl_keyframe *last = tl_slot_keyframe(server, slot), *known = slot->acknowledged[0];
  const tl_kind *kind = &server->world->schema->kinds.items[last->kind];
  const tl_bulk *bulk = session->cold_slots.items[slot - session->slots.items].bulk;
  return !known || (bulk && bulk->is_waiting) || tl_keyframe_differs_discretely(known, last, kind) ||
         (slot->sent != known && (!slot->sent || tl_keyframe_differs_discretely(slot->sent, last, kind)));
}

void tl_slot_leave(const tl_server *server, tl_session *session, uint32_t index) {
  tl_slot *slot = &session->slots.items[index];
  slot->state = TL_SLOT_LEAVING;
  slot->left_id = server->world->entities.items[slot->entity].id;
  tl_tracks_leave(&server->workers->track_worker, slot->track);
  slot->track = 0;
  session->cold_slots.items[index].entered = server->world->tick;
  tl_slot_mark_pending(session, index, server->world->tick);
}

void tl_slot_end(tl_server *server, tl_session *session, uint32_t index, bool hides_last_values) {
  tl_slot *slot = &session->slots.items[index];
  tl_slot_cold *cold = &session->cold_slots.items[index];
  const tl_entity *entity = &server->world->entities.items[slot->entity];
  cold->has_died = entity->flags & TL_DESPAWNED && !slot->is_withheld && (!hides_last_values || slot->acknowledged[0]);
  if (session->messages) tl_messages_slot_ends(server, session, index);
  tl_map_remove(&session->slot_of, slot->entity);
  session->watched.items[index] = 0;
  tl_slot_set_tier_bounds(session, index, 0, -INFINITY, INFINITY);
  session->gliding_count -= slot->glides;
  slot->glides = slot->is_withheld = false;
  bool may_follow = cold->has_died && session->player.sink->is_acknowledged && is_recent(server, session->sent_tick);
  if (!slot->was_sent && !may_follow) return tl_slot_free(server->workers, session, index);

  /* A dialect sends the last values and then the leave, which must not fall on a new entity of that id. */
  bool may_linger = cold->has_died && !hides_last_values &&
                    !(!session->player.sink->is_acknowledged && tl_world_find(server->world, entity->id));
  slot->state = TL_SLOT_DYING;
  slot->frees_id = entity->id_was_chosen && chain_id(server->world->memory, session, index, entity);
  if (!may_linger || !owes_last_values(server, session, slot)) {
    tl_slot_leave(server, session, index);
  } else if (slot->acknowledged[0] && tl_slot_keyframe(server, slot)->apart && session->player.sink->is_acknowledged) {
    /* Large values go first, by the stream. */
    tl_bulk_want(server, session, index);
    slot->is_withheld = cold->bulk && cold->bulk->is_waiting;
  }
  tl_slot_mark_pending(session, index, server->world->tick);
}

static void drop(tl_session *session, uint32_t index) {
  session->slots.items[index].state = TL_SLOT_DEAD;
  tl_bit_clear(session->pending.items, index);
  tl_bit_set(session->dirty.items, index);
}

static bool is_unknown_life(const tl_slot *slot) { return slot->state == TL_SLOT_DYING && !slot->acknowledged[0]; }

bool tl_slot_expire(const tl_server *server, tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  const tl_slot_cold *cold = &session->cold_slots.items[index];
  if (slot->state != TL_SLOT_DYING || slot->was_sent || cold->has_marker || is_recent(server, cold->entered))
    return false;
  return drop(session, index), true;
}

void tl_slot_note_entry(const tl_server *server, tl_session *session, uint32_t index) {
  tl_id id = tl_slot_id(server->world, &session->slots.items[index]);
  for (uint32_t place = tl_slot_earlier_stay(session, index, id); place; place = cold_of(session, place)->earlier)
    cold_of(session, place)->is_overtaken = true;
}

bool tl_slot_give_up(tl_session *session, uint32_t index) {
  if (!is_unknown_life(&session->slots.items[index]) || !session->cold_slots.items[index].is_overtaken) return false;
  return drop(session, index), true;
}

/* A short life that the client may not know of goes first. With events about it, it must also be known to have come. */
static bool awaits_earlier_life(const tl_world *world, const tl_session *session, const tl_slot *slot) {
  uint32_t index = (uint32_t)(slot - session->slots.items);
  for (uint32_t place = tl_slot_earlier_stay(session, index, tl_slot_id(world, slot)); place;
       place = cold_of(session, place)->earlier)
    if (is_unknown_life(&session->slots.items[place - 1]) &&
        (tl_bit_test(session->pending.items, place - 1) || cold_of(session, place)->has_marker))
      return true;
  return false;
}

typedef struct referrer {
  const tl_world *world;
  const tl_session *session;
  const tl_slot *slot;
  int64_t keyframe_tick;
} referrer;

/* Others may wait for a short life in turn, so it waits only for what ended before it. */
static bool awaits_target(const void *context, tl_id id) {
  const referrer *r = context;
  const tl_entity *entities = r->world->entities.items;
  for (uint32_t place = (uint32_t)tl_map_get(&r->session->freed_ids, id); place;
       place = cold_of(r->session, place)->earlier) {
    int64_t ended = tl_slot_ended_at(r->world, r->session, place - 1);
    if (ended <= r->keyframe_tick && ended < entities[r->slot->entity].died) return true;
  }
  return false;
}

bool tl_slot_awaits_leaving(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  const tl_slot_cold *cold = &session->cold_slots.items[slot - session->slots.items];
  /* Its events go once its end is acknowledged, and must not find an earlier life still open. */
  if (slot->state != TL_SLOT_VIEWED && slot->frees_id && cold->has_marker && cold->earlier) return true;
  if (slot->state != TL_SLOT_VIEWED && slot->state != TL_SLOT_DYING) return false;
  const tl_world *world = server->world;
  const tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  const tl_kind *kind = &world->schema->kinds.items[keyframe->kind];
  if (!slot->was_sent && session->player.sink->is_acknowledged && awaits_earlier_life(world, session, slot))
    return true;
  if (!tl_id_is_reused(world, keyframe->parent, &session->freed_births) &&
      !tl_refs_reused_id(world, kind, keyframe->lanes, &session->freed_births))
    return false;
  referrer r = {world, session, slot, keyframe->tick};
  return slot->state == TL_SLOT_VIEWED || awaits_target(&r, keyframe->parent) ||
         tl_any_ref(kind, keyframe->lanes, awaits_target, &r);
}
