/* Carries out a client's write requests in order. A request is answered unless it was a plain success. */
#include "server/send/send.h"

static void send_answer(const tl_write *write, tl_answer answer) {
  tl_answer_message message = {answer, (uint64_t)write->request.sequence, write->server->world->tick + 1,
                               write->request.id};
  tl_writer writer = {.bytes = (uint8_t[TL_MESSAGE_HEAD_ROOM]){0}};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_ANSWER);
  tl_code_answer(TL_WRITING(&writer), &message);
  tl_messages_send_written(write->server, write->session, &writer);
}

static void note_writer(const tl_write *write, tl_entity_ledger *ledger, uint64_t version_before) {
  uint64_t version = write->server->world->entities.items[write->index].version;
  if (version != version_before) {
    ledger->writer = write->session->player.id;
    ledger->written_version = version;
  }
}

static tl_answer set(tl_write *write) {
  tl_answer answer = tl_write_check(write);
  if (answer != TL_ANSWER_DONE) return answer;
  tl_world *world = write->server->world;
  tl_entity_ledger *ledger = tl_entity_ledger_of(write->server, write->index);
  if (!ledger) return TL_ANSWER_STALE;
  uint64_t version = world->entities.items[write->index].version;
  if (!world->entities.items[write->index].owner)
    answer = tl_write_contested(write, ledger);
  else if (tl_world_set(world, write->request.id, write->fields, write->count, NULL) != TL_OK)
    answer = TL_ANSWER_INVALID_STATE;
  write->cause = TL_OUT_OF_BOUNDS; /* What the world refuses is past one of its limits. */
  note_writer(write, ledger, version);
  return answer == TL_ANSWER_DONE && write->was_changed ? TL_ANSWER_CLAMPED : answer;
}

static uint32_t count_spawned(const tl_write *write, tl_client_ledger *client_ledger) {
  const tl_world *world = write->server->world;
  uint32_t kept = 0, of_kind = 0;
  for (uint32_t i = 0; i < client_ledger->spawned.count; i++) {
    uint32_t index = tl_world_find(world, client_ledger->spawned.items[i]);
    if (index) client_ledger->spawned.items[kept++] = client_ledger->spawned.items[i];
    of_kind += index && world->entities.items[index].kind == write->kind->index;
  }
  client_ledger->spawned.count = kept;
  return of_kind;
}

/* The entity appears in its owner's layer. */
static tl_answer spawn(tl_write *write) {
  tl_server *server = write->server;
  tl_client_ledger *client_ledger = write->client_ledger;
  if (!write->rule->spawn_max) return TL_ANSWER_INVALID_OWNERSHIP;
  uint32_t most = write->rule->spawn_max;
  write->cause = TL_TOO_MANY;
  if ((client_ledger->spawned.count >= most && count_spawned(write, client_ledger) >= most) ||
      !tl_reserve(server->world->memory, &client_ledger->spawned, client_ledger->spawned.count + 1))
    return TL_ANSWER_RATE_LIMITED;
  tl_answer answer = tl_write_check(write);
  if (answer != TL_ANSWER_DONE) return answer;
  write->fields[write->count++] = (tl_field_value){"owner", tl_int((int64_t)write->session->player.id)};
  write->fields[write->count++] = (tl_field_value){
      "layer", tl_int(write->session->interest.viewpoint_count ? write->session->interest.viewpoints->layer : 0)};
  tl_given_fields given = {.by_name = write->fields, .count = write->count};
  if (tl_server_spawn(server, write->kind, &given, &write->request.id, NULL) != TL_OK) return TL_ANSWER_STALE;
  client_ledger->spawned.items[client_ledger->spawned.count++] = write->request.id;
  write->index = tl_world_find(server->world, write->request.id);
  tl_entity_ledger *ledger = tl_entity_ledger_of(server, write->index);
  if (ledger) note_writer(write, ledger, 0);
  return TL_ANSWER_DONE;
}

/* Existence comes before ownership, and what the client cannot see does not exist for it. */
static tl_answer act_on_entity(tl_write *write) {
  tl_server *server = write->server;
  tl_verb verb = write->request.verb;
  write->index = tl_world_find(server->world, write->request.id);
  if (!write->index || !tl_session_has(write->session, write->index)) return TL_ANSWER_UNKNOWN_ACTOR;
  const tl_entity *entity = &server->world->entities.items[write->index];
  if (entity->born > write->request.seen || (verb == TL_VERB_SET && write->kind->index != entity->kind))
    return TL_ANSWER_UNKNOWN_ACTOR;
  write->rule = tl_write_rule(server, entity->kind);
  bool is_mine = entity->owner == write->session->player.id;
  bool is_open = !entity->owner &&
                 (verb == TL_VERB_SET ? write->rule->is_shared : verb == TL_VERB_TAKE && write->rule->is_requestable);
  /* The owner changed after the client last heard, which is no fault of its own. */
  bool is_excused = entity->owned_since > write->request.seen || (verb == TL_VERB_TAKE && write->rule->is_requestable);
  write->cause = is_excused ? TL_EXCUSED : TL_NOT_OWNER;
  if (!is_mine && !is_open) return TL_ANSWER_INVALID_OWNERSHIP;
  if (verb == TL_VERB_SET) return entity->owned_since > write->request.seen ? TL_ANSWER_STALE : set(write);
  bool is_allowed = verb == TL_VERB_DESPAWN ? write->rule->spawn_max > 0 : write->rule->is_requestable;
  if (!is_allowed) return TL_ANSWER_INVALID_OWNERSHIP;
  tl_status status =
      verb == TL_VERB_DESPAWN
          ? tl_server_despawn(server, entity->id, NULL)
          : tl_server_set_owner(server, entity->id, verb == TL_VERB_TAKE ? write->session->player.id : 0, NULL);
  return status == TL_OK ? TL_ANSWER_DONE : TL_ANSWER_STALE;
}

static bool unpack(tl_write *write, const tl_reader *message) {
  tl_server *server = write->server;
  write->packed = tl_tail_of(message).bytes;
  write->packed_size = tl_tail_of(message).size;
  const tl_state *state = tl_message_unpack(server->world->memory, server->world->schema, write->packed,
                                            write->packed_size, &server->authority.unpacked);
  if (!state) return false;
  write->kind = server->authority.unpacked.kind;
  write->rule = tl_write_rule(server, write->kind->index);
  memcpy(write->fields, state->fields, (write->count = state->field_count) * sizeof *write->fields);
  return true;
}

static tl_answer carry_out(tl_write *write, const tl_reader *message) {
  tl_verb verb = write->request.verb;
  if (verb == TL_VERBS) return TL_ANSWER_UNSUPPORTED;
  if (verb == TL_VERB_SNAPSHOT) return tl_session_send_snapshot(write->server, write->session), TL_ANSWER_DONE;
  if (!write->client_ledger || write->server->authority.refuses_writes) return TL_ANSWER_STALE;
  if ((verb == TL_VERB_SET || verb == TL_VERB_SPAWN) && !unpack(write, message)) return TL_ANSWER_INVALID_STATE;
  return verb == TL_VERB_SPAWN ? spawn(write) : act_on_entity(write);
}

bool tl_server_may_write(const tl_server *server) {
  return server->rules->time_spent < 1 && !server->hooks.awaits_rollback(server->hooks.context);
}

static tl_answer answer_request(tl_server *server, tl_session *session, const tl_write_request *request,
                                const tl_reader *fields) {
  tl_write write = {.server = server, .session = session, .request = *request, .cause = TL_FORBIDDEN};
  uint64_t failures = server->world->memory->failures;
  write.client_ledger = tl_session_date_write(server, session, request);
  tl_answer answer = carry_out(&write, fields);
  /* The host's lack of memory must not count toward a kick. */
  if (answer >= TL_ANSWER_INVALID_OWNERSHIP && server->world->memory->failures != failures) answer = TL_ANSWER_STALE;
  if (session->player.sink->is_acknowledged && (answer != TL_ANSWER_DONE || request->verb == TL_VERB_SPAWN))
    send_answer(&write, answer);
  if (answer != TL_ANSWER_DONE) tl_session_count_refusal(server, session, answer, write.cause, request->id);
  if (answer <= TL_ANSWER_CONFLICT && write.client_ledger)
    tl_client_ledger_note_success(write.client_ledger, request->id);
  return answer;
}

bool tl_session_take_request(tl_server *server, tl_session *session, tl_reader *message) {
  tl_message_queue *messages = session->messages;
  tl_write_request request = {0};
  message->bits = 0;
  tl_code_write_request(TL_READING(message), &request, messages->handled, server->world->tick);
  server->stats.malformed += message->failed;
  if (message->failed || request.sequence != messages->handled + 1) return true;
  if (!tl_server_may_write(server)) return false;
  messages->handled++;
  messages->handled_tick = messages->heard_tick = server->world->tick + 1;
  session->scheduler.owes_heartbeat = true;
  answer_request(server, session, &request, message);
  return true;
}

/* The entity as the client was last sent it; NULL if it has not been, or may mean an earlier one with that id. */
static const tl_keyframe *last_sent(const tl_server *server, const tl_session *session, tl_id id) {
  uint64_t place = tl_slot_of(session, tl_world_find(server->world, id));
  bool is_meant = tl_session_may_name(server, session, id, tl_session_event_tick(server, session));
  return is_meant ? tl_slot_baselines(session, (uint32_t)place - 1).base : NULL;
}

tl_answer tl_session_check_owner(tl_server *server, tl_session *session, tl_id id) {
  const tl_keyframe *sent = last_sent(server, session, id);
  const tl_entity *entity = &server->world->entities.items[tl_world_find(server->world, id)];
  if (sent && (entity->owner ? entity->owner == session->player.id : tl_write_rule(server, entity->kind)->is_shared))
    return TL_ANSWER_DONE;
  tl_answer answer = sent ? TL_ANSWER_INVALID_OWNERSHIP : TL_ANSWER_UNKNOWN_ACTOR;
  tl_session_count_refusal(server, session, answer,
                           sent && entity->owned_since > sent->tick ? TL_EXCUSED : TL_NOT_OWNER, id);
  return answer;
}

tl_answer tl_session_set_fields(tl_server *server, tl_session *session, tl_id id, const uint8_t *packed, size_t size) {
  tl_write_request request = {TL_VERB_SET, .id = id, .date = server->world->tick * TL_DRAWN_PARTS,
                              .seen = last_sent(server, session, id)->tick};
  return answer_request(server, session, &request, &(tl_reader){.bytes = packed, .size = size});
}
