/* Revision 1: an owner sends its actor's state. */
#include "dialects/actor.h"

typedef struct update {
  tl_field_value values[TL_FIELDS_MAX];
  unsigned fields[TL_FIELDS_MAX];
  size_t count;
} update;

static void read_update(const tl_dialect_client *self, const tl_kind *kind, json_t *state, tl_value *room,
                        update *given) {
  size_t count;
  given->count = 0;
  for (const tl_field_map_entry *entry = tl_field_map_entries(self->map, kind, &count); count; count--, entry++) {
    const char *property = tl_actor_after(TL_ACTOR_PROPERTY, entry->name);
    json_t *json = json_object_get(json_object_get(state, "deltaState"), property ? property : entry->name);
    tl_value value;
    if (!strcmp(entry->name, "position"))
      value = tl_actor_vector(json_object_get(state, "position"));
    else if (!strcmp(entry->name, "rotation"))
      value = tl_number(tl_actor_turn(json_number_value(json_object_get(state, "rotation")), 2 * M_PI, 360));
    else if (json)
      value = tl_actor_value(&kind->fields.items[entry->field], json, &room);
    else
      continue;
    given->fields[given->count] = entry->field;
    given->values[given->count++] = (tl_field_value){entry->name, value};
  }
}

static bool is_near(const tl_field *field, double given, double present) {
  return fabs(field->circle ? remainder(given - present, 360) : given - present) * field->per_unit <= 0.501;
}

/* Whether the host has what was given, to the field's step. Lists and maps are not compared, and so are told back. */
static bool stands(const tl_field *field, const tl_value *given, const tl_state *entity) {
  const tl_value *present = tl_state_field(entity, field->name);
  if (present->type == TL_VALUE_NUMBER && given->type == TL_VALUE_INT)
    return is_near(field, (double)given->integer, present->as.number);
  if (present->type != given->type) return false;
  bool is_same = given->type < TL_VALUE_LIST;
  for (uint32_t i = 0; given->type == TL_VALUE_VECTOR && i < given->count; i++)
    is_same &= is_near(field, given->as.vector[i], present->as.vector[i]);
  switch (given->type) {
    case TL_VALUE_BOOL:
    case TL_VALUE_INT: return given->integer == present->integer;
    case TL_VALUE_NUMBER: return is_near(field, given->as.number, present->as.number);
    case TL_VALUE_BYTES:
      return given->count == present->count && !memcmp(given->as.bytes, present->as.bytes, given->count);
    default: return is_same;
  }
}

/* What a client may not write, or the policy changed, is told back without what stands. */
static void settle(tl_dialect_client *self, tl_actor_rein *rein, const tl_kind *kind, const update *given,
                   bool is_exact) {
  const tl_state *entity = is_exact ? NULL : tl_host_get(self->host, rein->id);
  uint64_t agreed = 0, disputed = 0;
  for (size_t i = 0; i < given->count; i++) {
    bool is_agreed = is_exact || stands(&kind->fields.items[given->fields[i]], &given->values[i].value, entity);
    *(is_agreed ? &agreed : &disputed) |= TL_BIT(given->fields[i]);
  }
  tl_actor_agree(self, rein, agreed);
  rein->agreed &= ~disputed;
  if (disputed) tl_dialect_client_restate(self, rein->id);
}

static void refuse(tl_dialect_client *self, const json_t *message, tl_answer answer) {
  if (answer == TL_ANSWER_RATE_LIMITED)
    tl_actor_refuse(self, message, "RATE_LIMITED", "more updates than the game allows");
  else if (answer == TL_ANSWER_UNKNOWN_ACTOR)
    tl_actor_refuse(self, message, "UNKNOWN_ACTOR", "the state names an actor that there is not");
  else
    tl_actor_refuse(
        self, message, "INVALID_STATE",
        answer == TL_ANSWER_STALE ? "the server has changed the actor since" : "the game does not allow that state");
}

void tl_actor_take_update(tl_dialect_client *self, tl_id id, json_t *message) {
  tl_host *host = self->host;
  const tl_kind *kind =
      &tl_host_world(host)
           ->schema->kinds.items[tl_host_world(host)->entities.items[tl_world_find(tl_host_world(host), id)].kind];
  json_t *state = json_object_get(message, "state");
  tl_bytes *room = &self->map->scratch;
  if (!tl_reserve(tl_host_memory(host), room, tl_actor_room_for(state) * sizeof(tl_value)))
    return tl_dialect_client_drop(self, "out of memory");
  update given;
  read_update(self, kind, state, (tl_value *)room->items, &given);
  tl_answer answer = tl_dialect_client_write(self, id, given.values, given.count);
  tl_actor_rein *rein = tl_actor_take_rein(self, id);
  rein->sequence = tl_actor_sequence(message);
  rein->is_by_input = false;
  if (answer > TL_ANSWER_CONFLICT) return tl_actor_correct(self, rein), refuse(self, message, answer);
  if (tl_world_find(tl_host_world(host), id)) settle(self, rein, kind, &given, answer == TL_ANSWER_DONE);
  tl_actor_acknowledge(self, message);
}
