/* Brings in a policy's animation clips: sends them to the clients, and renumbers the states that entities are in. */
#include "server/animation/animator.h"
#include "server/state.h"

static bool begin_message(const tl_server *server, tl_session *session, const tl_clip_library *clip_library,
                          tl_writer *writer) {
  return tl_sender_begin(server->world->memory, &session->link.sender, TL_MESSAGE_ANIMATIONS,
                         tl_clip_library_bytes_max(clip_library), writer);
}

static bool send_clip_library(const tl_server *server, tl_session *session, const tl_clip_library *clip_library) {
  tl_writer writer;
  if (!begin_message(server, session, clip_library, &writer)) return false;
  tl_code_clip_library(TL_WRITING(&writer), NULL, (tl_clip_library *)clip_library, server->world->schema);
  tl_sender_finish(&session->link.sender, &writer);
  return true;
}

bool tl_animator_greet(const tl_server *server, tl_session *session) {
  const tl_clip_library *clip_library = &server->rules->clip_library;
  return !clip_library->set_count || send_clip_library(server, session, clip_library);
}

static bool are_alike(const tl_clip *a, const tl_clip *b) {
  return !strcmp(a->name, b->name) && a->loop == b->loop && a->length == b->length && a->speed == b->speed &&
         a->blend == b->blend && a->fps == b->fps;
}

static bool play_alike(const tl_clip_library *a, const tl_clip_library *b) {
  if (a->set_count != b->set_count || memcmp(a->set_of, b->set_of, sizeof a->set_of) != 0) return false;
  for (uint32_t s = 0; s < a->set_count; s++)
    for (unsigned state = 0; state < TL_STATES_MAX; state++)
      if (!are_alike(&a->sets[s]->clips[state], &b->sets[s]->clips[state])) return false;
  return true;
}

/* States are matched by name. Returns -1 for a state that is gone. */
static int renumber(const tl_clip_library *old, const tl_clip_library *new, const tl_kind *kind, uint8_t state) {
  const char *name = tl_value_name(&kind->fields.items[kind->animation], state);
  if (!name || !strcmp(tl_clip_of(old, kind, state)->name, tl_clip_of(new, kind, state)->name)) return state;
  return tl_state_named(new, kind, name);
}

static void renumber_entity(tl_world *world, uint32_t index, const tl_clip_library *old, const tl_clip_library *new) {
  tl_entity *entity = &world->entities.items[index];
  tl_animator *animator = &world->animators.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_lane *lane = &entity->lanes[kind->fields.items[kind->animation].lane];
  int shown = renumber(old, new, kind, animator->shown);
  if (shown != animator->shown) {
    /* No message will tell of this number, so the keyframe must. */
    entity->animated &= ~(int64_t)TL_ANIMATED_LOGGED;
    entity->changed |= TL_BIT(kind->animation);
    tl_world_mark(world, index, 0);
  }
  animator->has_shot &= shown >= 0;
  animator->shown = (uint8_t)tl_max(shown, 0);
  animator->base = (uint8_t)tl_max(renumber(old, new, kind, animator->base), 0);
  lane->number = tl_max(renumber(old, new, kind, (uint8_t)lane->number), 0);
}

static bool tell_sessions(const tl_server *server, const tl_clip_library *clip_library) {
  tl_writer writer;
  /* Room is reserved for every client first, so that either all are told or none is. */
  for (uint32_t i = 0; i < server->sessions.count; i++)
    if (!begin_message(server, server->sessions.items[i], clip_library, &writer)) return false;
  for (uint32_t i = 0; i < server->sessions.count; i++)
    send_clip_library(server, server->sessions.items[i], clip_library);
  return true;
}

bool tl_animator_set_rules(tl_server *server, const tl_rules *rules) {
  tl_world *world = server->world;
  const tl_clip_library *old = server->rules ? &server->rules->clip_library : &rules->clip_library;
  bool differs = !play_alike(old, &rules->clip_library);
  if (differs && !tell_sessions(server, &rules->clip_library)) return false;
  for (uint32_t index = 1; (differs || rules->has_mappings) && index < world->entities.count; index++) {
    const tl_entity *entity = &world->entities.items[index];
    if (!entity->lanes || tl_kind_of(world, entity)->animation == TL_NO_FIELD) continue;
    if (differs) renumber_entity(world, index, old, &rules->clip_library);
    world->animators.items[index].must_ask = true;
    tl_bit_set(world->animation_dirty.items, index);
  }
  tl_clip_library_name_fields(&rules->clip_library, world->schema);
  return true;
}
