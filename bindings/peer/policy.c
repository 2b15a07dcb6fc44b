/* A peer's policy: loads and reloads it, hashes it so that peers can tell when theirs differ, and calls its conflict
 * functions. */
#include <stdio.h>

#include "peer/peer.h"

enum { TICK_RATE = 60 /* a policy's tiers are checked against one, and never used */ };

static tl_status make_schema(const tl_allocator *allocator, tl_schema **schema, tl_error *error) {
  static const tl_field_options fields[TL_CHARACTER_FIELDS] = {
      [TL_CHARACTER_POSITION] = {sizeof *fields, .type = TL_POSITION, .dimensions = 2},
      [TL_CHARACTER_ANIMATION] = {sizeof *fields, .type = TL_STRING},
      [TL_CHARACTER_STATE] = {sizeof *fields, .type = TL_STRING},
      [TL_CHARACTER_STATS] = {sizeof *fields, .type = TL_MAP, .of = TL_FLOAT},
      [TL_CHARACTER_ROMANCE] = {sizeof *fields, .type = TL_MAP, .of = TL_FLOAT}};
  TL_TRY(tl_schema_create_from(allocator, schema, error));
  TL_TRY(tl_schema_add_kind(*schema, "character", error));
  for (size_t i = 0; i < TL_COUNT(fields); i++)
    TL_TRY(tl_schema_add_field(*schema, "character", tl_character_field_names[i], &fields[i], error));
  return TL_OK;
}

/* Hashes the contents of the files, since paths differ between machines; and `expire_after`, which also decides what is
 * shown. */
static void hash_policy(tl_peer *peer) {
  crypto_hash_sha256_state hash;
  crypto_hash_sha256_init(&hash);
  uint8_t chunk[4096];
  tl_store_le(chunk, (uint64_t)peer->ledger.expire_after, 8);
  crypto_hash_sha256_update(&hash, chunk, 8);
  const char *paths[TL_POLICY_PATHS_MAX];
  for (size_t i = 0, count = tl_policy_add_paths(peer->policy, paths, 0); i < count; i++) {
    FILE *file = fopen(paths[i], "rb");
    if (!file) continue;
    while (!feof(file) && !ferror(file)) crypto_hash_sha256_update(&hash, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
  }
  crypto_hash_sha256_final(&hash, peer->ledger.digest);
}

static void report(const tl_peer *peer, const char *code, const char *text) {
  tl_ledger_report(&peer->ledger, (tl_peer_event){.type = TL_PEER_EVENT_POLICY, .code = code, .text = text});
}

static void reload_saved(void *context) {
  tl_error error;
  if (tl_peer_reload(context, &error) == TL_OK)
    report(context, "RELOADED", NULL);
  else
    report(context, "FAILED", error.message);
}

/* The files of a policy that failed to load are watched too, as the fix may be saved in one of them. */
static void watch(tl_peer *peer, const tl_policy *failed) {
  const char *paths[TL_POLICY_PATHS_MAX];
  size_t count = tl_policy_add_paths(failed, paths, tl_policy_add_paths(peer->policy, paths, 0));
  if (!peer->loop || !count) return;
  tl_watch *before = peer->watch;
  tl_error error;
  peer->watch = NULL;
  if (tl_watch_open(peer->ledger.memory.allocator, peer->loop, paths, count, reload_saved, peer, &peer->watch,
                    &error) != TL_OK)
    report(peer, "UNWATCHED", error.message);
  tl_watch_close(before);
}

static bool uses_priorities(tl_strategy strategy) { return strategy == TL_BY_PRIORITY || strategy == TL_BY_FUNCTION; }

static void warn(const tl_peer *peer, const char *part, const char *cause) {
  char text[sizeof(tl_error)];
  snprintf(text, sizeof text, "%s: \"%s\" has no effect: %s", peer->policy_path, part, cause);
  report(peer, "WARNING", text);
}

/* These are only warnings, as one file may also serve a host, or peers with other members. */
static void warn_of_unused(const tl_peer *peer) {
  const tl_ledger *ledger = &peer->ledger;
  const tl_policy *policy = peer->policy;
  const char *section;
  for (unsigned i = 1; policy->sandbox && (section = tl_sandbox_listed(policy->sandbox, policy->sections, i)); i++)
    if (strcmp(section, "conflicts") != 0) warn(peer, section, "peers read only \"conflicts\"");
  bool are_used = false;
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    are_used |= uses_priorities(ledger->field_strategies[field]);
  const tl_authority_rules *rules = &policy->rules->authority;
  if (rules->priorities.count && !are_used) warn(peer, "priorities", "no strategy is \"priority\" or a function");
  for (uint32_t i = 0; i < rules->priorities.count; i++)
    if (tl_ledger_member_named(ledger, rules->priorities.items[i].name) < 0)
      warn(peer, rules->priorities.items[i].name, "it has a priority, but no peer has that name");
}

static void apply_policy(tl_peer *peer, tl_policy *policy) {
  tl_ledger *ledger = &peer->ledger;
  tl_policy_destroy(peer->policy);
  peer->policy = policy;
  const tl_authority_rules *rules = &policy->rules->authority;
  ledger->strategy = rules->kinds ? rules->kinds[0].strategy : TL_BY_TIMESTAMP;
  ledger->named_fields = rules->kinds ? (uint8_t)rules->kinds[0].named_fields : 0;
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    ledger->field_strategies[field] = rules->kinds ? rules->kinds[0].fields[field].strategy : TL_BY_TIMESTAMP;
  ledger->window = rules->kinds ? rules->window : 5 * TL_SECOND;
  for (int i = 0; i < ledger->member_count; i++)
    ledger->members[i].priority = tl_priority_of(rules, ledger->members[i].name);
  ledger->counts.policy_version++;
  warn_of_unused(peer);
  hash_policy(peer);
  tl_ledger_resolve_all(ledger);
  tl_ledger_compare_policies(ledger);
  ledger->owed_hello = ledger->linked;
  ledger->has_unsent = true;
  tl_peer_wake(peer);
}

static tl_status load(tl_peer *peer, tl_error *error) {
  tl_policy *policy;
  tl_status status =
      tl_policy_load(peer->policy_path, peer->schema, TICK_RATE, false, TL_POLICY_LIMITS, &policy, error);
  if (status == TL_OK) apply_policy(peer, policy);
  watch(peer, status == TL_OK ? NULL : policy);
  if (status != TL_OK) tl_policy_destroy(policy);
  return status;
}

tl_status tl_peer_open_policy(tl_peer *peer, const char *path, tl_error *error) {
  if (path && !(peer->policy_path = tl_copy_string(peer->ledger.memory.allocator, path))) return tl_fail_memory(error);
  TL_TRY(make_schema(peer->ledger.memory.allocator, &peer->schema, error));
  return load(peer, error);
}

tl_status tl_peer_reload(tl_peer *peer, tl_error *error) {
  return peer->policy_path ? load(peer, error) : tl_fail(error, TL_BAD_POLICY, "the peer has no policy file");
}

/* ---- Calling the policy's function on two characters, or on a field of each ---- */

typedef struct value_storage {
  tl_value fields[2 * TL_CHARACTER_FIELDS], stats[2][2 * TL_PEER_STATS_MAX];
} value_storage;

typedef struct state_storage {
  char texts[2 + 2 * TL_PEER_STATS_MAX][TL_PEER_TEXT_MAX + 1];
  size_t text_count;
  tl_stat stats[2][TL_PEER_STATS_MAX];
} state_storage;

static tl_value stats_value(tl_peer_stats stats, tl_value *items) {
  for (size_t i = 0; i < stats.count; i++) {
    items[2 * i] = tl_string(stats.items[i].name);
    items[2 * i + 1] = tl_number(stats.items[i].value);
  }
  return (tl_value){.type = TL_VALUE_MAP, .count = stats.count, .as.items = items};
}

static tl_contender contender_of(const tl_ledger_side *side, int field, value_storage *storage) {
  const tl_peer_state *state = side->state;
  const tl_value values[TL_CHARACTER_FIELDS] = {
      tl_vec2(state->x, state->y), tl_string(state->animation), tl_string(state->state),
      stats_value(state->game_stats, storage->stats[0]), stats_value(state->romance_stats, storage->stats[1])};
  for (size_t i = 0; i < TL_CHARACTER_FIELDS; i++) {
    storage->fields[2 * i] = tl_string(tl_character_field_names[i]);
    storage->fields[2 * i + 1] = values[i];
  }
  tl_value whole = {.type = TL_VALUE_MAP, .count = TL_CHARACTER_FIELDS, .as.items = storage->fields};
  return (tl_contender){.value = field == TL_CHARACTER_WHOLE ? whole : values[field],
                        .time = (double)side->claim.time / 1e9,
                        .priority = side->claim.priority,
                        .writer = side->writer};
}

static bool read_number(const tl_value *value, double *number) {
  *number = value->type == TL_VALUE_NUMBER ? value->as.number : (double)value->integer;
  return value->type == TL_VALUE_NUMBER || value->type == TL_VALUE_INT;
}

static bool read_text(const tl_value *value, state_storage *storage, const char **text) {
  if (value->type != TL_VALUE_BYTES || value->count > TL_PEER_TEXT_MAX || memchr(value->as.bytes, 0, value->count) ||
      storage->text_count == TL_COUNT(storage->texts))
    return false;
  char *copy = memcpy(storage->texts[storage->text_count++], value->as.bytes, value->count);
  copy[value->count] = 0;
  *text = copy;
  return true;
}

static bool read_stats(const tl_value *value, state_storage *storage, tl_stat *items, tl_peer_stats *stats) {
  bool is_empty_table = value->type == TL_VALUE_LIST && !value->count;
  if ((value->type != TL_VALUE_MAP && !is_empty_table) || value->count > TL_PEER_STATS_MAX) return false;
  *stats = (tl_peer_stats){items, value->count};
  for (size_t i = 0; i < value->count; i++)
    if (!read_text(&value->as.items[2 * i], storage, &items[i].name) ||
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

/* Returns TL_CHARACTER_FIELDS if no field has that name. */
static int field_named(const tl_value *key) {
  int field = 0;
  for (; field < TL_CHARACTER_FIELDS; field++) {
    const char *name = tl_character_field_names[field];
    if (key->type == TL_VALUE_BYTES && key->count == strlen(name) && !memcmp(key->as.bytes, name, key->count)) break;
  }
  return field;
}

static bool read_field(int field, const tl_value *value, state_storage *storage, tl_peer_state *state) {
  switch (field) {
    case TL_CHARACTER_POSITION: return read_position(value, state);
    case TL_CHARACTER_ANIMATION: return read_text(value, storage, &state->animation);
    case TL_CHARACTER_STATE: return read_text(value, storage, &state->state);
    case TL_CHARACTER_STATS: return read_stats(value, storage, storage->stats[0], &state->game_stats);
    case TL_CHARACTER_ROMANCE: return read_stats(value, storage, storage->stats[1], &state->romance_stats);
    default: return false;
  }
}

static bool read_fields(const tl_value *value, state_storage *storage, tl_peer_state *state) {
  if (value->type != TL_VALUE_MAP) return false;
  for (size_t i = 0; i < value->count; i++)
    if (!read_field(field_named(&value->as.items[2 * i]), &value->as.items[2 * i + 1], storage, state)) return false;
  return true;
}

/* Fields that the function leaves out keep their values in `state`, the later write. */
static bool read_merged(tl_peer *peer, int field, const tl_value *value, tl_peer_state state, tl_peer_state **merged) {
  state_storage storage;
  storage.text_count = 0;
  return (field == TL_CHARACTER_WHOLE ? read_fields(value, &storage, &state)
                                      : read_field(field, value, &storage, &state)) &&
         !tl_peer_state_copy(&peer->ledger.memory, &state, merged);
}

bool tl_peer_merge(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                   tl_outcome *outcome, tl_peer_state **merged) {
  tl_peer *peer = context;
  bool is_whole = field == TL_CHARACTER_WHOLE;
  value_storage storage[2];
  tl_contender a = contender_of(held, field, &storage[0]), b = contender_of(incoming, field, &storage[1]);
  tl_value value;
  const char *failure = NULL;
  /* A failure must not outlast its call, or what is shown would depend on the order of arrival. */
  peer->policy->has_failed = false;
  uint64_t failures = peer->ledger.memory.failures;
  if (!tl_policy_resolve(peer->policy, peer->schema->kinds.items, is_whole ? TL_NO_FIELD : field, &a, &b, outcome,
                         &value))
    failure = peer->policy->failure.message;
  else if (*outcome == TL_MERGED && !read_merged(peer, field, &value, *incoming->state, merged))
    failure = peer->ledger.memory.failures != failures ? "out of memory"
              : is_whole                               ? "the merged value is not a character"
                                                       : "the merged value does not suit the field";
  peer->ledger.must_resolve |= failure && (peer->policy->is_out_of_memory || peer->ledger.memory.failures != failures);
  if (failure)
    tl_ledger_report(&peer->ledger, (tl_peer_event){TL_PEER_EVENT_POLICY, incoming->state->id, NULL, "FAILED", failure,
                                                    is_whole ? NULL : tl_character_field_names[field]});
  return !failure;
}
