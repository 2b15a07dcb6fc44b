/* Holds a client's write to its kind's rule. */
#include "host/host.h"
#include "lua/policy/authority.h"

/* Writes and distance are saved up for this long, so that what the network bunched up is not refused. */
#define SAVING_SECONDS 0.5

static double top_up(const tl_host *host, double saved, int64_t *since, double per_second, double least) {
  double seconds = (double)(host->world.tick - *since) / host->options.tick_rate;
  *since = host->world.tick;
  return fmin(saved + per_second * seconds, fmax(per_second * SAVING_SECONDS, least));
}

static bool is_within_rate(const tl_write *write) {
  if (write->rule->rate == 0) return true;
  tl_standing *standing = tl_host_standing(write->host, write->session);
  if (!standing) return false;
  double *saved = &standing->saved[write->kind->index].writes;
  *saved = top_up(write->host, *saved, &standing->saved[write->kind->index].tick, write->rule->rate, 1);
  if (*saved < 1 - 1e-9) return false;
  --*saved;
  return true;
}

static bool sees(const tl_write *write, const tl_value *target) {
  return target->type == TL_VALUE_NIL ||
         tl_session_has(write->session, tl_world_find(&write->host->world, (tl_id)target->integer));
}

/* Whether a ref's target exists must not show in the answer, so a client may name only what it sees. */
static bool sees_targets(const tl_write *write, const tl_value *value) {
  bool is_map = value->type == TL_VALUE_MAP, seen = value->type == TL_VALUE_LIST || is_map || sees(write, value);
  for (uint32_t i = 0; (value->type == TL_VALUE_LIST || is_map) && i < value->count; i++)
    seen &= sees(write, &value->as.items[is_map ? 2 * i + 1 : i]);
  return seen;
}

static tl_answer check_field(const tl_write *write, const tl_field_value *given) {
  int f = tl_kind_find(write->kind, given->name);
  const tl_field *field = &write->kind->fields.items[f];
  const tl_value *value = &given->value;
  if (!(write->rule->writable >> f & 1)) return TL_ANSWER_INVALID_STATE;
  if (field->scalar == TL_REF && !sees_targets(write, value)) return TL_ANSWER_UNKNOWN_ACTOR;
  for (unsigned i = 0; (field->type == TL_INT || tl_is_smooth(field->type)) && i < field->width; i++) {
    double number = field->type == TL_INT ? (double)value->integer : value->as.vector[i];
    if (number < write->rule->fields[f].low[i] || number > write->rule->fields[f].high[i])
      return TL_ANSWER_INVALID_STATE;
  }
  return TL_ANSWER_DONE;
}

/* The position, if it is written, is the first field. */
static bool moves(const tl_write *write) {
  return write->index && write->count && write->kind->position != TL_NO_FIELD &&
         write->fields[0].name == write->kind->fields.items[0].name;
}

static bool is_within_speed(const tl_write *write) {
  if (write->rule->max_speed == 0 || !moves(write)) return true;
  tl_ledger *ledger = tl_host_ledger(write->host, write->index);
  if (!ledger) return false;
  const tl_field *field = write->kind->fields.items;
  const tl_lane *lanes = write->host->world.entities.items[write->index].lanes;
  double squared = 0;
  for (unsigned i = 0; i < field->width; i++)
    squared +=
        pow(write->fields[0].value.as.vector[i] - (double)tl_steps_of(field, lanes[i].number) / field->per_unit, 2);
  /* Rounding to the step lengthens a path a little. */
  ledger->distance_saved = top_up(write->host, ledger->distance_saved, &ledger->saved_tick,
                                  write->rule->max_speed * 1.02, 2 / field->per_unit);
  if (sqrt(squared) > ledger->distance_saved) return false;
  ledger->distance_saved -= sqrt(squared);
  return true;
}

static tl_answer ask_policy(tl_write *write) {
  tl_host *host = write->host;
  const tl_field_value *fields = write->fields;
  tl_client_info client = tl_host_client_info(host, write->session);
  const tl_state *entity = write->index ? tl_host_get(host, write->order.id) : NULL;
  tl_policy *policy = host->policies[0];
  if (!tl_policy_check_write(policy, write->kind, entity, &client, &fields, &write->count))
    return policy->has_failed ? TL_ANSWER_STALE : TL_ANSWER_INVALID_STATE;
  if (fields == write->fields) return TL_ANSWER_DONE;
  /* The answer is kept past the policy's next call, so it goes through the same packing as a client's. */

  tl_bytes *bytes = &host->event_bytes;
  tl_error error;
  bytes->count = 0;
  if (tl_message_pack(&host->memory, host->world.schema, TL_WRITE_FORM, write->kind->name, fields, write->count, bytes,
                      &error) != TL_OK) {
    tl_host_log_rarely(host, "writes", error.message);
    return TL_ANSWER_STALE;
  }
  write->was_changed = bytes->count != write->packed_size || memcmp(bytes->items, write->packed, bytes->count) != 0;
  const tl_state *state =
      tl_message_unpack(&host->memory, host->world.schema, bytes->items, bytes->count, &host->authority.unpacked);
  if (!state) return TL_ANSWER_STALE;
  memcpy(write->fields, state->fields, (write->count = state->field_count) * sizeof *write->fields);
  return TL_ANSWER_DONE;
}

tl_answer tl_write_check(tl_write *write) {
  const tl_entity *entity = &write->host->world.entities.items[write->index];
  if (!write->rule->has_rule) return TL_ANSWER_INVALID_STATE;
  if (moves(write) && (entity->flags & TL_JUMPED || entity->jumped > write->order.seen)) return TL_ANSWER_STALE;
  if (!is_within_rate(write)) return TL_ANSWER_RATE_LIMITED;
  for (size_t i = 0; i < write->count; i++) {
    tl_answer answer = check_field(write, &write->fields[i]);
    if (answer != TL_ANSWER_DONE) return answer;
  }
  if (!is_within_speed(write)) return TL_ANSWER_INVALID_STATE;
  return write->rule->has_check ? ask_policy(write) : TL_ANSWER_DONE;
}
