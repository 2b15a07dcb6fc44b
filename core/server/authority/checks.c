/* Checks a client's write against the policy's rule for its kind: rate, writable fields, bounds, speed and `check`. */
#include "server/state.h"

/* A path that a format has rounded to a coarse grid is a staircase, and longer than the one that was walked. So what is
 * paid for is the smooth path of a point that trails it by up to this many steps. */
#define SLACK_STEPS 1.5

static void top_up(double *saved, double *since, double now, double per_second, double most) {
  *saved = fmin(*saved + per_second * fmax(now - *since, 0), most);
  *since = now;
}

static bool spend(const tl_write *write, tl_token_buckets *buckets, double cost, double per_second, double least) {
  const tl_client_ledger *client_ledger = write->client_ledger;
  top_up(&buckets->dated, &buckets->dated_at, client_ledger->clock, per_second,
         fmax(per_second * (TL_SAVING_SECONDS + client_ledger->silence), least));
  /* What a client wrote while it was away comes all at once when it resumes. */
  const tl_session_link *link = &write->session->link;
  bool has_resumed =
      (double)(write->server->world->tick - link->resumed_tick) < tl_ticks_in(write->server, TL_LATE_SECONDS_MAX);
  top_up(&buckets->real, &buckets->real_at, tl_server_seconds(write->server), per_second,
         per_second * (TL_LATE_SECONDS_MAX + (has_resumed ? link->absence : 0)) + least);
  if (cost > fmin(buckets->dated, buckets->real) + 1e-9) return false;
  buckets->dated -= cost;
  buckets->real -= cost;
  return true;
}

static bool is_within_rate(const tl_write *write) {
  return write->rule->rate == 0 ||
         spend(write, &write->client_ledger->writes[write->kind->index], 1, write->rule->rate, 1);
}

static tl_answer refuse(tl_write *write, tl_refusal_cause cause) {
  write->cause = cause;
  return cause == TL_TOO_OFTEN ? TL_ANSWER_RATE_LIMITED : TL_ANSWER_INVALID_STATE;
}

static bool sees(const tl_write *write, const tl_value *target) {
  const tl_server *server = write->server;
  const tl_session *session = write->session;
  double known = !session->player.sink->has_timestamps
                     ? tl_session_event_tick(server, session)
                     : (double)write->request.date / TL_DRAWN_PARTS - tl_ticks_in(server, session->link.rtt);
  return target->type == TL_VALUE_NIL || tl_session_may_name(server, session, (tl_id)target->integer, known);
}

/* Whether a ref's target exists must not show in the answer, so a client may name only what it sees. */
static bool sees_targets(const tl_write *write, const tl_value *value) {
  bool is_map = value->type == TL_VALUE_MAP, seen = value->type == TL_VALUE_LIST || is_map || sees(write, value);
  for (uint32_t i = 0; (value->type == TL_VALUE_LIST || is_map) && i < value->count; i++)
    seen &= sees(write, &value->as.items[is_map ? 2 * i + 1 : i]);
  return seen;
}

static tl_answer check_field(tl_write *write, const tl_field_value *given) {
  int f = tl_kind_find(write->kind, given->name);
  const tl_field *field = &write->kind->fields.items[f];
  const tl_value *value = &given->value;
  if (!(write->rule->writable >> f & 1)) return refuse(write, TL_FORBIDDEN);
  if (field->scalar_class == TL_CLASS_REF && !sees_targets(write, value)) return TL_ANSWER_UNKNOWN_ACTOR;
  for (unsigned i = 0; field->type_class & TL_NUMERIC_CLASSES && i < field->width; i++) {
    double number = field->type_class == TL_CLASS_INTEGER ? (double)value->integer : value->as.vector[i];
    if (number < write->rule->fields[f].low[i] || number > write->rule->fields[f].high[i])
      return refuse(write, TL_OUT_OF_BOUNDS);
  }
  return TL_ANSWER_DONE;
}

/* The position, if it is written, is the first field. */
static bool moves(const tl_write *write) {
  return write->index && write->count && write->kind->position != TL_NO_FIELD &&
         write->fields[0].name == write->kind->fields.items[0].name;
}

/* A position and a facing mean something else under another parent. */
static bool depends_on_parent(const tl_write *write) {
  const tl_kind *kind = write->kind;
  for (size_t i = 0; write->index && kind->orientation != TL_NO_FIELD && i < write->count; i++)
    if (write->fields[i].name == kind->fields.items[kind->orientation].name) return true;
  return moves(write);
}

static bool is_within_speed(const tl_write *write) {
  if (write->rule->max_speed == 0 || !moves(write)) return true;
  tl_entity_ledger *ledger = tl_entity_ledger_of(write->server, write->index);
  if (!ledger) return false;
  const tl_field *field = write->kind->fields.items;
  const tl_lane *lanes = write->server->world->entities.items[write->index].lanes;
  double step = write->client_ledger->position_step, ahead[3] = {0}, squared = 0;
  for (unsigned i = 0; i < field->width; i++) {
    ahead[i] = write->fields[0].value.as.vector[i] - (double)tl_steps_of(field, lanes[i].number) / field->per_unit;
    if (step > 0) ahead[i] += ledger->slack[i];
    squared += pow(ahead[i], 2);
  }
  double slack = fmin(SLACK_STEPS * step, sqrt(squared)), distance = sqrt(squared) - slack;
  /* Rounding to the step lengthens a path a little. */
  double speed = write->rule->max_speed * 1.02, least = 2 * fmax(1 / field->per_unit, step);
  /* A dialect's stream loses nothing in a silence, so what follows one comes in the usual strides. */
  const tl_transport_kind *transport_kind = write->session->player.transport_kind;
  if (transport_kind && transport_kind->is_stream && distance > fmax(speed * TL_SAVING_SECONDS, least)) return false;
  /* Two clients' dates cannot be compared, so the host's clock measures the time between them. */
  if (ledger->mover != write->session->player.id)
    ledger->distance.dated_at =
        write->client_ledger->clock - (tl_server_seconds(write->server) - ledger->distance.real_at);
  ledger->mover = write->session->player.id;
  if (!spend(write, &ledger->distance, distance, speed, least)) return false;
  for (unsigned i = 0; i < field->width; i++) ledger->slack[i] = slack > 0 ? ahead[i] * slack / sqrt(squared) : 0;
  return true;
}

static tl_answer ask_policy(tl_write *write) {
  tl_server *server = write->server;
  const tl_field_value *fields = write->fields;
  tl_client_info client = tl_session_info(server, write->session);
  const tl_state *entity = write->index ? tl_world_get(server->world, write->request.id) : NULL;
  tl_answer answer =
      server->hooks.check_write(server->hooks.context, write->kind, entity, &client, &fields, &write->count);
  if (answer != TL_ANSWER_DONE) return answer == TL_ANSWER_STALE ? answer : refuse(write, TL_CHECK_FAILED);
  if (fields == write->fields) return TL_ANSWER_DONE;
  /* The answer is kept past the policy's next call, so it goes through the same packing as a client's. */
  tl_bytes *bytes = &server->authority.packed;
  tl_error error;
  bytes->count = 0;
  if (tl_message_pack(server->world->memory, server->world->schema, TL_WRITE_FORM, write->kind->name, fields,
                      write->count, bytes, &error) != TL_OK) {
    server->hooks.log_error(server->hooks.context, "writes", error.message);
    return TL_ANSWER_STALE;
  }
  write->was_changed = bytes->count != write->packed_size || memcmp(bytes->items, write->packed, bytes->count) != 0;
  const tl_state *state = tl_message_unpack(server->world->memory, server->world->schema, bytes->items, bytes->count,
                                            &server->authority.unpacked);
  if (!state) return TL_ANSWER_STALE;
  memcpy(write->fields, state->fields, (write->count = state->field_count) * sizeof *write->fields);
  return TL_ANSWER_DONE;
}

tl_answer tl_write_check(tl_write *write) {
  const tl_entity *entity = &write->server->world->entities.items[write->index];
  if (!write->rule->has_rule) return refuse(write, TL_FORBIDDEN);
  if (depends_on_parent(write) && (entity->flags & TL_JUMPED || entity->jumped > write->request.seen))
    return TL_ANSWER_STALE;
  if (!is_within_rate(write)) return refuse(write, TL_TOO_OFTEN);
  for (size_t i = 0; i < write->count; i++) {
    tl_answer answer = check_field(write, &write->fields[i]);
    if (answer != TL_ANSWER_DONE) return answer;
  }
  if (!is_within_speed(write)) return refuse(write, TL_TOO_FAST);
  return write->rule->has_check ? ask_policy(write) : TL_ANSWER_DONE;
}
