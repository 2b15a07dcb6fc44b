/* The actor protocol: joining, pacing, and the checks that both revisions share. */
#include "dialects/actor.h"

#include <stdio.h>

#define SNAPSHOT_SECONDS 1.0
/* A client whose last word was over the rate is corrected once it has been quiet for this long. */
#define SETTLE_SECONDS 0.25

/* Each is a second's worth. The burst is one second of messages, and EXCESS_SECONDS of those over the rate. */
enum { MESSAGE_RATE = 120, EXCESS_RATE = 30, EXCESS_SECONDS = 4 };

static void refuse_malformed(tl_dialect_client *self, const json_t *message, const char *cause) {
  tl_host_counters(self->host)->malformed++;
  tl_actor_refuse_offence(self, message, "MALFORMED_MESSAGE", cause);
}

static bool is_within_rate(tl_dialect_client *self) {
  tl_actor_client *client = tl_actor_client_of(self);
  double now = tl_actor_now(self);
  if (tl_backlog_excuses(&client->backlog, MESSAGE_RATE, now)) return true;
  tl_quota spent = client->messages;
  if (tl_quota_spend(&spent, MESSAGE_RATE, now) <= 1) return client->messages = spent, true;
  client->was_limited = true;
  client->limited_at = now;
  tl_host_counters(self->host)->limited++;
  tl_actor_refuse(self, NULL, "RATE_LIMITED", "more than 120 messages a second");
  if (tl_quota_spend(&client->excesses, EXCESS_RATE, now) > EXCESS_SECONDS)
    tl_dialect_client_drop(self, "it keeps sending more than 120 messages a second");
  return false;
}

static bool is_shown_by_another(const tl_host *host, const char *id) {
  for (uint32_t i = 0; i < tl_dialect_client_count(host); i++) {
    const tl_dialect_client *other = tl_dialect_client_at(host, i);
    if (other->map->dialect != &tl_actor_dialect || other->has_ended) continue;
    if (tl_actor_client_of(other)->shows_id && !strcmp(tl_actor_client_of(other)->id, id)) return true;
  }
  return false;
}

static void take_ready(tl_dialect_client *self, const json_t *message) {
  tl_actor_client *client = tl_actor_client_of(self);
  const json_t *given = json_object_get(message, "clientId");
  const char *id = json_string_value(given);
  char cause[80];
  snprintf(cause, sizeof cause, "clientId must have 1 to %d bytes, and no NUL", TL_IDENTITY_MAX);
  if (!*id || strlen(id) > TL_IDENTITY_MAX || !tl_actor_is_text(given, id))
    return refuse_malformed(self, message, cause);
  if (*client->id && strcmp(client->id, id) != 0) return refuse_malformed(self, message, "clientId cannot change");
  client->wants_snapshot = true;
  if (*client->id || !tl_dialect_client_admit(self, id)) return;
  client->shows_id = *id != '#' && !is_shown_by_another(self->host, id);
  snprintf(client->id, sizeof client->id, "%s", id);
}

/* An entity of a kind that is not mapped was never told, so it must not show in the answer. */
static tl_answer check_owner(tl_dialect_client *self, tl_id id, const json_t *claimed) {
  const tl_world *world = tl_host_world(self->host);
  uint32_t index = tl_world_find(world, id);
  size_t count = 0;
  if (index) tl_field_map_entries(self->map, &world->schema->kinds.items[world->entities.items[index].kind], &count);
  tl_answer answer = tl_session_check_owner(tl_host_server(self->host), self->session, count ? id : 0);
  if (answer != TL_ANSWER_DONE || tl_actor_is_text(claimed, tl_actor_client_of(self)->id)) return answer;
  if (json_is_null(claimed) && !world->entities.items[index].owner) return answer;
  tl_session_refuse(tl_host_server(self->host), self->session, TL_ANSWER_INVALID_OWNERSHIP, id);
  return TL_ANSWER_INVALID_OWNERSHIP;
}

/* Whether the message may have left before the client knew that the actor has another owner. */
static bool has_just_lost(const tl_dialect_client *self, tl_id id) {
  const tl_world *world = tl_host_world(self->host);
  const tl_entity *entity = &world->entities.items[tl_world_find(world, id)];
  return entity->owner != tl_player_of(self->session)->id && entity->owned_since > entity->born &&
         (double)(world->tick - entity->owned_since) < TL_BACKLOG_SILENCE_MAX * tl_host_settings(self->host)->tick_rate;
}

static void take_deed(tl_dialect_client *self, tl_actor_type type, json_t *message) {
  tl_id id = tl_actor_id(json_object_get(message, "actorId"));
  tl_answer answer = check_owner(self, id, json_object_get(message, "ownerId"));
  if (answer == TL_ANSWER_UNKNOWN_ACTOR)
    return tl_actor_refuse(self, message, "UNKNOWN_ACTOR", "there is no such actor");
  if (answer != TL_ANSWER_DONE)
    return (has_just_lost(self, id) ? tl_actor_refuse : tl_actor_refuse_offence)(
        self, message, "INVALID_OWNERSHIP", "the actor, or the ownerId, is not this client's");
  const tl_actor_rein *rein = tl_actor_rein_of(self, id);
  if (rein && tl_actor_sequence(message) <= rein->sequence)
    return tl_actor_refuse_offence(self, message, "INVALID_SEQUENCE", "an actor's sequence must increase");
  tl_actor_client_of(self)->was_limited = false;
  (type == TL_ACTOR_INPUT ? tl_actor_take_inputs : tl_actor_take_update)(self, id, message);
}

static void take(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_actor_client *client = tl_actor_client_of(self);
  json_t *message;
  tl_actor_type type;
  tl_error error;
  if (!is_within_rate(self)) return;
  tl_status status = tl_actor_check_depth(bytes, size, (int)tl_host_settings(self->map->host)->max_json_depth, &error);
  if (status == TL_OK) status = tl_actor_read((const char *)bytes, size, &message, &type, &error);
  if (status == TL_NO_MEMORY) return tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  if (status != TL_OK) return refuse_malformed(self, NULL, error.message);
  if (type < TL_ACTOR_READY)
    refuse_malformed(self, message, "only a server sends that type");
  else if (type == TL_ACTOR_READY)
    take_ready(self, message);
  else if (!*client->id)
    refuse_malformed(self, message, "client:ready must come first");
  else if (type == TL_ACTOR_REQUEST_SNAPSHOT)
    client->wants_snapshot = true;
  else if (type == TL_ACTOR_OWNER_UPDATE || type == TL_ACTOR_INPUT)
    take_deed(self, type, message);
  json_decref(message);
}

static void prepare(tl_dialect_client *self) {
  tl_actor_client *client = tl_actor_client_of(self);
  double now = tl_actor_now(self);
  if (client->wants_snapshot && (!client->has_snapshot || now - client->snapshot_at >= SNAPSHOT_SECONDS)) {
    self->wants_all = true;
    tl_host_counters(self->host)->snapshots += client->has_snapshot;
    client->wants_snapshot = false;
    client->snapshot_at = now;
  }
  if (client->was_limited && now - client->limited_at >= SETTLE_SECONDS) {
    for (uint32_t i = 0; i < client->rein_count; i++) tl_actor_correct(self, &client->reins[i]);
    client->was_limited = false;
  }
  tl_actor_review_reins(self);
}

static const tl_format_field fields[] = {
    {"position", TL_SHAPE_VECTOR, TL_IN_KINDS},       {"rotation", TL_SHAPE_NUMBER, TL_IN_KINDS},
    {"layer", TL_SHAPE_NUMBER, TL_IN_KINDS},          {"name", TL_SHAPE_TEXT, TL_IN_KINDS},
    {TL_ACTOR_PROPERTY, TL_SHAPE_ANY, TL_IN_KINDS},   {TL_ACTOR_KEY, TL_SHAPE_NUMBER, TL_IN_INPUTS},
    {TL_ACTOR_ACTION, TL_SHAPE_NUMBER, TL_IN_INPUTS}, {"mouse.position", TL_SHAPE_VECTOR, TL_IN_INPUTS},
    {"mouse.delta", TL_SHAPE_VECTOR, TL_IN_INPUTS},   {"mouse.buttons", TL_SHAPE_NUMBER, TL_IN_INPUTS},
    {"deltaTime", TL_SHAPE_NUMBER, TL_IN_INPUTS},     {0}};

/* The listener's rate is well above the format's, since what is over the listener's gets no answer. */
const tl_dialect_kind tl_actor_dialect = {.name = "actor",
                                          .transport = TL_WEBSOCKET,
                                          .is_text = true,
                                          .greets = true,
                                          .message_max = 1 << 16,
                                          .rate_max = 1000,
                                          .fields = fields,
                                          .state_size = sizeof(tl_actor_client),
                                          .encode = tl_actor_encode,
                                          .send = tl_actor_send,
                                          .take = take,
                                          .prepare = prepare};
