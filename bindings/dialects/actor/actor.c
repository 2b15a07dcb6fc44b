/* Reads the actor protocol's messages: joining, rate limits, and the checks that both revisions share. */
#include "dialects/actor/actor.h"

#include <stdio.h>

/* The least time between snapshots. */
#define SNAPSHOT_SECONDS 1.0
/* A client whose last message was over the rate is corrected once it has been quiet for this long. */
#define SETTLE_SECONDS 0.25

/* Messages a second. A burst may have one second's worth, and then EXCESS_SECONDS' worth of refused ones. */
enum { MESSAGE_RATE = 120, EXCESS_RATE = 30, EXCESS_SECONDS = 4 };

static void refuse_malformed(tl_dialect_client *self, const json_t *message, const char *cause) {
  tl_server_counters(self->server)->malformed++;
  tl_actor_refuse_offence(self, message, "MALFORMED_MESSAGE", cause);
}

/* Counts one message, and refuses it if it is over the rate. */
static bool is_within_rate(tl_dialect_client *self) {
  tl_actor_client *client = self->state;
  double now = tl_server_seconds(self->server);
  if (tl_backlog_excuses(&client->backlog, MESSAGE_RATE, now)) return true;
  tl_quota spent = client->messages;
  if (tl_quota_spend(&spent, MESSAGE_RATE, now) <= 1) return client->messages = spent, true;
  client->was_limited = true;
  client->limited_at = now;
  tl_server_counters(self->server)->limited++;
  tl_actor_refuse(self, NULL, "RATE_LIMITED", "more than 120 messages a second");
  if (tl_quota_spend(&client->excesses, EXCESS_RATE, now) > EXCESS_SECONDS)
    tl_dialect_client_drop(self, "it keeps sending more than 120 messages a second");
  return false;
}

static bool is_shown_by_another(const tl_host *host, const char *id) {
  const tl_dialect_client *other;
  for (uint32_t i = 0; (other = tl_dialect_client_at(host, i)); i++) {
    if (other->endpoint->dialect != &tl_actor_dialect || other->has_ended) continue;
    if (tl_actor_client_of(other)->shows_id && !strcmp(tl_actor_client_of(other)->id, id)) return true;
  }
  return false;
}

static void take_ready(tl_dialect_client *self, const json_t *message) {
  tl_actor_client *client = self->state;
  const json_t *given = json_object_get(message, "clientId");
  const char *id = json_string_value(given);
  char cause[80];
  snprintf(cause, sizeof cause, "clientId must have 1 to %d bytes, and no NUL", TL_IDENTITY_MAX);
  if (!*id || strlen(id) > TL_IDENTITY_MAX || !tl_actor_is_text(given, id))
    return refuse_malformed(self, message, cause);
  if (*client->id && strcmp(client->id, id) != 0) return refuse_malformed(self, message, "clientId cannot change");
  client->wants_snapshot = true;
  /* An attached client has its session from the start. */
  if (*client->id || (!self->session && !tl_dialect_client_admit(self, id))) return;
  client->shows_id = *id != '#' && !is_shown_by_another(self->host, id);
  snprintf(client->id, sizeof client->id, "%s", id);
}

/* The client must own the actor, and the ownerId that it claims must be right. */
static tl_answer check_owner(tl_dialect_client *self, tl_id id, const tl_entity *entity, const json_t *claimed) {
  tl_answer answer = tl_session_check_owner(self->server, self->session, id);
  if (answer != TL_ANSWER_DONE || tl_actor_is_text(claimed, tl_actor_client_of(self)->id)) return answer;
  if (json_is_null(claimed) && !entity->owner) return answer;
  tl_session_refuse(self->server, self->session, TL_ANSWER_INVALID_OWNERSHIP, id);
  return TL_ANSWER_INVALID_OWNERSHIP;
}

/* Whether the client may not have known yet that the actor has a new owner. */
static bool has_just_lost(const tl_dialect_client *self, const tl_entity *entity) {
  double ticks_max = TL_BACKLOG_SILENCE_MAX * tl_host_settings(self->host)->tick_rate;
  return entity->owner != tl_player_of(self->session)->id && entity->owned_since > entity->born &&
         (double)(self->world->tick - entity->owned_since) < ticks_max;
}

/* Takes an actor's state or inputs. */
static void take_command(tl_dialect_client *self, tl_actor_type type, json_t *message) {
  tl_id id = tl_actor_id(json_object_get(message, "actorId"));
  uint32_t index = tl_world_find(self->world, id);
  const tl_entity *entity = &self->world->entities.items[index];
  size_t mapped = 0;
  if (index) tl_field_map_entries(&self->endpoint->map, tl_kind_of(self->world, entity), &mapped);
  /* An entity whose kind is not mapped was never sent, so the answer must not give away that it exists. */
  tl_answer answer = check_owner(self, mapped ? id : 0, entity, json_object_get(message, "ownerId"));
  if (answer == TL_ANSWER_UNKNOWN_ACTOR)
    return tl_actor_refuse(self, message, "UNKNOWN_ACTOR", "there is no such actor");
  if (answer != TL_ANSWER_DONE)
    return (has_just_lost(self, entity) ? tl_actor_refuse : tl_actor_refuse_offence)(
        self, message, "INVALID_OWNERSHIP", "the actor, or the ownerId, is not this client's");
  const tl_echo_filter *filter = tl_echo_filter_find(self, id);
  if (filter && (uint64_t)tl_actor_number(message, "sequence") <= filter->sequence)
    return tl_actor_refuse_offence(self, message, "INVALID_SEQUENCE", "an actor's sequence must increase");
  tl_actor_client_of(self)->was_limited = false;
  (type == TL_ACTOR_INPUT ? tl_actor_apply_inputs : tl_actor_apply_state)(self, id, message);
}

static void take_message(tl_dialect_client *self, tl_actor_type type, json_t *message) {
  if (type < TL_ACTOR_READY) return refuse_malformed(self, message, "only a server sends that type");
  if (type == TL_ACTOR_READY) return take_ready(self, message);
  if (!*tl_actor_client_of(self)->id) return refuse_malformed(self, message, "client:ready must come first");
  if (type == TL_ACTOR_REQUEST_SNAPSHOT) tl_actor_client_of(self)->wants_snapshot = true;
  if (type == TL_ACTOR_OWNER_UPDATE || type == TL_ACTOR_INPUT) take_command(self, type, message);
}

static void read_message(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  json_t *message;
  tl_actor_type type;
  tl_error error;
  tl_status status = tl_actor_check_depth(bytes, size, (int)tl_host_settings(self->host)->max_json_depth, &error);
  if (status == TL_OK) status = tl_actor_read((const char *)bytes, size, &message, &type, &error);
  if (status == TL_NO_MEMORY) return tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  if (status != TL_OK) return refuse_malformed(self, NULL, error.message);
  take_message(self, type, message);
  json_decref(message);
}

/* A malformed message is counted where it is refused. */
static bool receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  if (is_within_rate(self)) read_message(self, bytes, size);
  return true;
}

static void prepare(tl_dialect_client *self) {
  tl_actor_client *client = self->state;
  double now = tl_server_seconds(self->server);
  if (client->wants_snapshot && (!client->has_snapshot || now - client->snapshot_at >= SNAPSHOT_SECONDS)) {
    self->wants_all = true;
    tl_server_counters(self->server)->snapshots += client->has_snapshot;
    client->wants_snapshot = false;
    client->snapshot_at = now;
  }
  bool has_settled = client->was_limited && now - client->limited_at >= SETTLE_SECONDS;
  if (has_settled) client->was_limited = false;
  tl_echo_filters_review(self, has_settled);
}

static const tl_format_field fields[] = {
    {"position", TL_SHAPE_VECTOR, TL_IN_KINDS},       {"rotation", TL_SHAPE_NUMBER, TL_IN_KINDS},
    {"layer", TL_SHAPE_NUMBER, TL_IN_KINDS},          {"name", TL_SHAPE_TEXT, TL_IN_KINDS},
    {TL_ACTOR_PROPERTY, TL_SHAPE_ANY, TL_IN_KINDS},   {TL_ACTOR_KEY, TL_SHAPE_NUMBER, TL_IN_INPUTS},
    {TL_ACTOR_ACTION, TL_SHAPE_NUMBER, TL_IN_INPUTS}, {"mouse.position", TL_SHAPE_VECTOR, TL_IN_INPUTS},
    {"mouse.delta", TL_SHAPE_VECTOR, TL_IN_INPUTS},   {"mouse.buttons", TL_SHAPE_NUMBER, TL_IN_INPUTS},
    {"deltaTime", TL_SHAPE_NUMBER, TL_IN_INPUTS},     {0}};

const tl_dialect_kind tl_actor_dialect = {.name = "actor",
                                          .transport = TL_WEBSOCKET,
                                          .is_text = true,
                                          .has_handshake = true,
                                          .message_max = 1 << 16,
                                          .fields = fields,
                                          .state_size = sizeof(tl_actor_client),
                                          .encode = tl_actor_encode,
                                          .send = tl_actor_send,
                                          .receive = receive,
                                          .prepare = prepare};
