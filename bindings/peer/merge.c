/* Puts two characters, or a field of each, to the policy's function, and checks what it makes of them. */
#include "peer/peer.h"
#include "policy/authority.h"

typedef struct value_room {
  tl_value fields[2 * TL_CHARACTER_FIELDS], stats[2][2 * TL_PEER_STATS_MAX];
} value_room;

typedef struct state_room {
  char texts[2 + 2 * TL_PEER_STATS_MAX][TL_PEER_TEXT_MAX + 1];
  size_t text_count;
  tl_peer_stat stats[2][TL_PEER_STATS_MAX];
} state_room;

static tl_value stats_value(tl_peer_stats stats, tl_value *items) {
  for (size_t i = 0; i < stats.count; i++) {
    items[2 * i] = tl_string(stats.items[i].name);
    items[2 * i + 1] = tl_number(stats.items[i].value);
  }
  return (tl_value){.type = TL_VALUE_MAP, .count = stats.count, .as.items = items};
}

static tl_contender contender_of(const tl_ledger_side *side, int field, value_room *room) {
  const tl_peer_state *state = side->state;
  const tl_value values[TL_CHARACTER_FIELDS] = {tl_vec2(state->x, state->y), tl_string(state->animation),
                                                tl_string(state->state), stats_value(state->game_stats, room->stats[0]),
                                                stats_value(state->romance_stats, room->stats[1])};
  for (size_t i = 0; i < TL_CHARACTER_FIELDS; i++) {
    room->fields[2 * i] = tl_string(tl_character_field_names[i]);
    room->fields[2 * i + 1] = values[i];
  }
  tl_value whole = {.type = TL_VALUE_MAP, .count = TL_CHARACTER_FIELDS, .as.items = room->fields};
  return (tl_contender){.value = field == TL_CHARACTER_WHOLE ? whole : values[field],
                        .time = (double)side->claim.time / 1e9,
                        .priority = side->claim.priority,
                        .writer = side->writer};
}

static bool read_number(const tl_value *value, double *number) {
  *number = value->type == TL_VALUE_NUMBER ? value->as.number : (double)value->integer;
  return value->type == TL_VALUE_NUMBER || value->type == TL_VALUE_INT;
}

static bool read_text(const tl_value *value, state_room *room, const char **text) {
  if (value->type != TL_VALUE_BYTES || value->count > TL_PEER_TEXT_MAX || memchr(value->as.bytes, 0, value->count) ||
      room->text_count == TL_COUNT(room->texts))
    return false;
  char *copy = memcpy(room->texts[room->text_count++], value->as.bytes, value->count);
  copy[value->count] = 0;
  *text = copy;
  return true;
}

static bool read_stats(const tl_value *value, state_room *room, tl_peer_stat *items, tl_peer_stats *stats) {
  bool is_empty_table = value->type == TL_VALUE_LIST && !value->count;
  if ((value->type != TL_VALUE_MAP && !is_empty_table) || value->count > TL_PEER_STATS_MAX) return false;
  *stats = (tl_peer_stats){items, value->count};
  for (size_t i = 0; i < value->count; i++)
    if (!read_text(&value->as.items[2 * i], room, &items[i].name) ||
        !read_number(&value->as.items[2 * i + 1], &items[i].value))
      return false;
  return true;
}

static bool read_position(const tl_value *value, tl_peer_state *state) {
  double x, y;
  if (value->type != TL_VALUE_LIST || value->count != 2 || !read_number(&value->as.items[0], &x) ||
      !read_number(&value->as.items[1], &y))
    return false;
  state->x = (float)x;
  state->y = (float)y;
  return true;
}

/* TL_CHARACTER_FIELDS if there is none. */
static int field_named(const tl_value *key) {
  int field = 0;
  for (; field < TL_CHARACTER_FIELDS; field++) {
    const char *name = tl_character_field_names[field];
    if (key->type == TL_VALUE_BYTES && key->count == strlen(name) && !memcmp(key->as.bytes, name, key->count)) break;
  }
  return field;
}

static bool read_field(int field, const tl_value *value, state_room *room, tl_peer_state *state) {
  switch (field) {
    case TL_CHARACTER_POSITION: return read_position(value, state);
    case TL_CHARACTER_ANIMATION: return read_text(value, room, &state->animation);
    case TL_CHARACTER_STATE: return read_text(value, room, &state->state);
    case TL_CHARACTER_STATS: return read_stats(value, room, room->stats[0], &state->game_stats);
    case TL_CHARACTER_ROMANCE: return read_stats(value, room, room->stats[1], &state->romance_stats);
    default: return false;
  }
}

static bool read_fields(const tl_value *value, state_room *room, tl_peer_state *state) {
  if (value->type != TL_VALUE_MAP) return false;
  for (size_t i = 0; i < value->count; i++)
    if (!read_field(field_named(&value->as.items[2 * i]), &value->as.items[2 * i + 1], room, state)) return false;
  return true;
}

/* What the function leaves out is as the later write has it. */
static bool read_merged(tl_peer *peer, int field, const tl_value *value, tl_peer_state state, tl_peer_state **merged) {
  state_room room;
  room.text_count = 0;
  return (field == TL_CHARACTER_WHOLE ? read_fields(value, &room, &state) : read_field(field, value, &room, &state)) &&
         !tl_peer_state_copy(&peer->ledger.memory, &state, merged);
}

bool tl_peer_merge(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                   tl_outcome *outcome, tl_peer_state **merged) {
  tl_peer *peer = context;
  bool is_whole = field == TL_CHARACTER_WHOLE;
  value_room rooms[2];
  tl_contender a = contender_of(held, field, &rooms[0]), b = contender_of(incoming, field, &rooms[1]);
  tl_value value;
  const char *failure = NULL;
  /* A failure must not outlast its call, or what is shown would depend on the order of arrival. */
  peer->policy->has_failed = false;
  if (!tl_policy_resolve(peer->policy, peer->schema->kinds.items, is_whole ? TL_NO_FIELD : field, &a, &b, outcome,
                         &value))
    failure = peer->policy->failure.message;
  else if (*outcome == TL_MERGED && !read_merged(peer, field, &value, *incoming->state, merged))
    failure = tl_memory_ran_out() ? "out of memory"
              : is_whole          ? "the merged value is not a character"
                                  : "the merged value does not suit the field";
  peer->ledger.must_refold |= failure && tl_memory_ran_out();
  if (failure)
    tl_ledger_report(&peer->ledger, (tl_peer_event){TL_PEER_EVENT_POLICY, incoming->state->id, NULL, "FAILED", failure,
                                                    is_whole ? NULL : tl_character_field_names[field]});
  return !failure;
}
