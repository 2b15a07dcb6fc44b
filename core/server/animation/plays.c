/* Sends a play message to those who may see the layer. */
#include "server/animation/layer.h"

/* A private animation goes only to a client whose keyframes have it, and not on a tick that may change the teams. */
static bool is_told_as_teammate(const tl_layer *layer, const tl_session *session) {
  const tl_world *world = layer->server->world;
  const tl_entity *subjects[] = {layer->entity, &world->entities.items[session->player.avatar]};
  for (size_t i = 0; i < TL_COUNT(subjects); i++) {
    int team = tl_kind_of(world, subjects[i])->team;
    if (team != TL_NO_FIELD && subjects[i]->changed >> team & 1) return false;
  }
  uint64_t slot = tl_slot_of(session, layer->index);
  return slot && layer->kind->visible[tl_slot_at(session, slot - 1)->audience] & tl_layer_bit(layer);
}

static tl_play_message describe(const tl_layer *layer, bool continues) {
  const tl_animator *animator = layer->animator;
  tl_play_message play = {.id = layer->entity->id,
                          .cue = tl_layer_cue(layer),
                          .field = layer->number ? layer->kind->animation_fields[layer->number] : TL_NO_FIELD,
                          .after_speed = TL_USUAL_SPEED,
                          .continues = continues};
  /* A return to a state that does not loop gets a message of its own. */
  if (!animator->has_shot || animator->shot_ends == INT64_MAX || !tl_layer_clip(layer, animator->base)->loop)
    return play;
  play.duration = animator->shot_ends - play.cue.tick;
  play.after = tl_state_number(&layer->server->rules->clip_library, layer->kind, layer->number, animator->base);
  play.after_speed = tl_base_speed(animator);
  return play;
}

void tl_layer_send_play(const tl_layer *layer, bool continues) {
  tl_server *server = layer->server;
  if (!server->sessions.count) return;
  tl_play_message play = describe(layer, continues);
  tl_message type = tl_play_type(&play);
  tl_writer writer = {.bytes = (uint8_t[TL_MESSAGE_HEAD_ROOM]){0}};
  tl_code_message_type(TL_WRITING(&writer), type);
  tl_code_play(TL_WRITING(&writer), type, &play);
  tl_blob *message;
  if (!tl_blob_create(server->world->memory, writer.bytes, tl_whole_bytes(writer.bits), &message)) return;
  if (layer->kind->visible[0] & tl_layer_bit(layer)) {
    tl_server_send(server, NULL, message, play.id, false);
  } else if (layer->kind->visible[TL_AS_OWNER] & tl_layer_bit(layer)) {
    tl_session *owner = tl_session_find(server, layer->entity->owner);
    if (owner) tl_server_send(server, owner, message, play.id, false);
  } else {
    for (uint32_t i = 0; i < server->sessions.count; i++)
      if (is_told_as_teammate(layer, server->sessions.items[i]))
        tl_server_send(server, server->sessions.items[i], message, play.id, false);
  }
  tl_blob_release(message);
}
