#include "server/animation/animator.h"

#include "server/internal.h"

enum { PLAY_BYTES_MAX = 64 };

static const tl_clip *clip_of(const tl_server *server, const tl_kind *kind, uint8_t state) {
  return tl_clip_of(&server->rules->clip_library, kind, state);
}

/* A private field goes only where a keyframe already takes it, and not on a tick that may change who that is. */
static bool is_told_as_teammate(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  const tl_entity *subjects[] = {entity, &world->entities.items[session->player.avatar]};
  for (size_t i = 0; i < TL_COUNT(subjects); i++) {
    int team = tl_kind_of(world, subjects[i])->team;
    if (team != TL_NO_FIELD && subjects[i]->changed >> team & 1) return false;
  }
  uint64_t slot = tl_map_get(&session->slot_of, index);
  return slot && kind->visible[session->slots.items[slot - 1].audience] >> kind->animation & 1;
}

static void log_start(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_animator *actor = &world->animators.items[index];
  int64_t tick = world->tick + 1;
  /* A return to a state that is logged has a message of its own. */
  bool returns =
      actor->has_shot && actor->shot_ends != INT64_MAX && clip_of(server, tl_kind_of(world, entity), actor->base)->loop;
  uint8_t bytes[PLAY_BYTES_MAX + TL_WRITER_SLACK];
  tl_writer writer = {.bytes = bytes};
  tl_put(&writer, TL_MESSAGE_PLAY, 8);
  tl_put_number(&writer, entity->id, 10);
  tl_put_number(&writer, (uint64_t)tick, 16);
  tl_put(&writer, actor->shown, 8);
  tl_put_number(&writer, returns ? (uint64_t)(actor->shot_ends - tick) : 0, 4);
  if (returns) tl_put(&writer, actor->base, 8);
  tl_blob *message;
  if (!server->sessions.count || !tl_blob_create(world->memory, bytes, tl_whole_bytes(writer.bits), &message)) return;
  const tl_kind *kind = tl_kind_of(world, entity);
  if (kind->visible[0] >> kind->animation & 1) {
    tl_server_send(server, NULL, message, entity->id, false);
  } else if (kind->visible[TL_AS_OWNER] >> kind->animation & 1) {
    tl_session *owner = tl_session_find(server, entity->owner);
    if (owner) tl_server_send(server, owner, message, entity->id, false);
  } else {
    for (uint32_t i = 0; i < server->sessions.count; i++)
      if (is_told_as_teammate(world, server->sessions.items[i], index))
        tl_server_send(server, server->sessions.items[i], message, entity->id, false);
  }
  tl_blob_release(message);
}

void tl_animator_start(tl_server *server, uint32_t index, uint8_t state, bool is_logged) {
  tl_world *world = server->world;
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  entity->lanes[kind->fields.items[kind->animation].lane].number = world->animators.items[index].shown = state;
  entity->animated = tl_animated(world->tick + 1, is_logged);
  entity->changed |= TL_BIT(kind->animation);
  tl_world_mark(world, index, 0);
  if (is_logged) log_start(server, index);
}

/* Whether the game's choice of a base state stands. The first that a mapping overrides is noted for the log. */
static bool may_choose(tl_rules *rules, const tl_kind *kind, const tl_animator *actor, uint8_t state) {
  tl_mapping *mapping = &rules->mappings[kind->index];
  if (!tl_mapping_exists(mapping) || !mapping->overrides) return true;
  if (state != actor->base && mapping->discard == TL_NO_DISCARD)
    mapping->discard = TL_DISCARD_UNLOGGED, rules->has_unlogged_discard = true;
  return false;
}

/* What the game wrote to the field is its wish for the base state. */
static void take_written(tl_server *server, uint32_t index) {
  tl_entity *entity = &server->world->entities.items[index];
  tl_animator *actor = &server->world->animators.items[index];
  const tl_kind *kind = tl_kind_of(server->world, entity);
  tl_lane *lane = &entity->lanes[kind->fields.items[kind->animation].lane];
  if (lane->number == actor->shown) return;
  if (may_choose(server->rules, kind, actor, (uint8_t)lane->number)) actor->base = (uint8_t)lane->number;
  lane->number = actor->shown;
  if (tl_animation_began(entity->animated) <= server->world->tick) entity->changed &= ~TL_BIT(kind->animation);
}

bool tl_animator_play(tl_server *server, uint32_t index, uint8_t state) {
  tl_world *world = server->world;
  tl_animator *actor = &world->animators.items[index];
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  const tl_clip *clip = clip_of(server, kind, state);
  int64_t tick = world->tick + 1;
  take_written(server, index);
  uint8_t rival = actor->has_shot && actor->shot_ends > tick ? actor->shown : actor->base;
  if (!clip->loop && clip->priority < clip_of(server, kind, rival)->priority) return false;
  actor->has_shot = !clip->loop;
  actor->shot_ends =
      clip->hold || clip->length == 0 ? INT64_MAX : tick + tl_max(1, llround(clip->length * server->rules->tick_rate));
  if (clip->loop) {
    /* State 0 is how a game ends a one-shot that holds, so it gives the entity back to the mapping. */
    if (state && may_choose(server->rules, kind, actor, state))
      tl_bit_set(world->animation_written.items, index);
    else
      tl_bit_clear(world->animation_written.items, index);
    actor->base = state, actor->must_ask = true;
  }
  tl_animator_start(server, index, state, true);
  tl_bit_set(world->animation_dirty.items, index);
  return true;
}

/* Returns whether the next tick must look again. */
static bool animate(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  if (!entity->lanes || entity->flags & TL_DESPAWNED || kind->animation == TL_NO_FIELD) return false;
  tl_animator *actor = &world->animators.items[index];
  take_written(server, index);
  bool is_unsettled = tl_mapping_apply(server->rules, world, index);
  if (!actor->has_shot && actor->base == actor->shown && entity->animated) return is_unsettled;
  const tl_clip *base = clip_of(server, kind, actor->base);
  if (actor->has_shot && actor->shot_ends > world->tick + 1 &&
      clip_of(server, kind, actor->shown)->priority >= base->priority)
    return is_unsettled || actor->shot_ends != INT64_MAX;
  actor->has_shot = false;
  tl_animator_start(server, index, actor->base, !base->loop && entity->animated);
  return is_unsettled;
}

void tl_animator_tick(tl_server *server) {
  tl_world *world = server->world;
  tl_rules *rules = server->rules;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->animation_dirty.capacity);
  rules->time_spent = 0;
  for (uint32_t i = 0, word = words ? server->first_animated % words : 0; i < words;
       i++, word = word + 1 < words ? word + 1 : 0) {
    uint64_t due = world->animation_dirty.items[word] | (rules->has_mappings ? world->awake.items[word] : 0), again = 0;
    if (!due) continue;
    bool had_time = rules->time_spent < TL_MAPPING_SHARE;
    TL_EACH_BIT (bit, due) again |= (uint64_t)animate(server, word * 64 + (uint32_t)bit) << bit;
    world->animation_dirty.items[word] = again;
    /* Those that had to wait for the mapping function go first next time. */
    if (had_time && rules->time_spent >= TL_MAPPING_SHARE) server->first_animated = word + (i == 0);
  }
}
