/* Loads and reloads a peer's policy, and sums it up so that peers can tell when theirs differ. */
#include <sodium.h>
#include <stdio.h>

#include "base/error.h"
#include "base/little_endian.h"
#include "peer/peer.h"
#include "policy/write_rules.h"

enum { WATCHED_FILES_MAX = 256, TICK_RATE = 60 /* a policy's tiers are checked against one, and never used */ };

static tl_status make_schema(const tl_allocator *allocator, tl_schema **schema, tl_error *error) {
  static const struct {
    tl_type type, of;
    uint32_t dimensions;
  } fields[TL_CHARACTER_FIELDS] = {[TL_CHARACTER_POSITION] = {TL_POSITION, TL_BOOL, 2},
                                   [TL_CHARACTER_ANIMATION] = {TL_STRING, TL_BOOL, 0},
                                   [TL_CHARACTER_STATE] = {TL_STRING, TL_BOOL, 0},
                                   [TL_CHARACTER_STATS] = {TL_MAP, TL_FLOAT, 0},
                                   [TL_CHARACTER_ROMANCE] = {TL_MAP, TL_FLOAT, 0}};
  TL_TRY(tl_schema_create_from(allocator, schema, error));
  TL_TRY(tl_schema_add_kind(*schema, "character", error));
  for (size_t i = 0; i < TL_COUNT(fields); i++) {
    tl_field_options options = {
        .size = sizeof options, .type = fields[i].type, .of = fields[i].of, .dimensions = fields[i].dimensions};
    TL_TRY(tl_schema_add_field(*schema, "character", tl_character_field_names[i], &options, error));
  }
  return TL_OK;
}

static const char *file_of(const tl_policy *policy, size_t index) {
  return policy && policy->sandbox ? tl_sandbox_file(policy->sandbox, index) : NULL;
}

/* Paths differ between machines, so only contents count; and the expiry, as it too decides what is shown. */
static void sum_up(tl_peer *peer) {
  crypto_hash_sha256_state sum;
  crypto_hash_sha256_init(&sum);
  uint8_t chunk[4096];
  tl_store_le(chunk, (uint64_t)peer->ledger.expire_after, 8);
  crypto_hash_sha256_update(&sum, chunk, 8);
  const char *path;
  for (size_t i = 0; (path = file_of(peer->policy, i)); i++) {
    FILE *file = fopen(path, "rb");
    if (!file) continue;
    while (!feof(file) && !ferror(file)) crypto_hash_sha256_update(&sum, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
  }
  crypto_hash_sha256_final(&sum, peer->ledger.digest);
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

/* The files of a failed attempt count too, as the fix may be saved in one of them. */
static void watch(tl_peer *peer, const tl_policy *failed) {
  const char *paths[WATCHED_FILES_MAX], *path;
  size_t count = 0;
  for (size_t i = 0; count < WATCHED_FILES_MAX && (path = file_of(peer->policy, i)); i++) paths[count++] = path;
  for (size_t i = 1; count < WATCHED_FILES_MAX && (path = file_of(failed, i)); i++) paths[count++] = path;
  if (!peer->loop || !count) return;
  tl_watch *before = peer->watch;
  tl_error error;
  peer->watch = NULL;
  if (tl_watch_open(peer->ledger.memory.allocator, peer->loop, paths, count, reload_saved, peer, &peer->watch,
                    &error) != TL_OK)
    report(peer, "UNWATCHED", error.message);
  tl_watch_close(before);
}

static bool heeds_priorities(tl_strategy strategy) { return strategy == TL_BY_PRIORITY || strategy == TL_BY_FUNCTION; }

static void warn(const tl_peer *peer, const char *part, const char *cause) {
  char text[sizeof(tl_error)];
  snprintf(text, sizeof text, "%s: \"%s\" has no effect: %s", peer->policy_path, part, cause);
  report(peer, "WARNING", text);
}

/* These are no errors, as one file may serve a host too, or peers with other members. */
static void warn_of_unused(const tl_peer *peer) {
  const tl_ledger *ledger = &peer->ledger;
  const tl_policy *policy = peer->policy;
  const char *section;
  for (unsigned i = 1; policy->sandbox && (section = tl_sandbox_listed(policy->sandbox, policy->sections, i)); i++)
    if (strcmp(section, "conflicts") != 0) warn(peer, section, "peers read only \"conflicts\"");
  bool are_heeded = false;
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    are_heeded |= heeds_priorities(ledger->field_strategies[field]);
  const tl_authority_rules *rules = &policy->rules->authority;
  if (rules->priorities.count && !are_heeded) warn(peer, "priorities", "no strategy is \"priority\" or a function");
  for (uint32_t i = 0; i < rules->priorities.count; i++)
    if (tl_ledger_member_named(ledger, rules->priorities.items[i].name) < 0)
      warn(peer, rules->priorities.items[i].name, "it has a priority, but no peer has that name");
}

static void adopt(tl_peer *peer, tl_policy *policy) {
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
  sum_up(peer);
  tl_ledger_refold(ledger);
  tl_ledger_compare_policies(ledger);
  ledger->ungreeted = ledger->linked;
  ledger->has_unsent = true;
  tl_peer_wake(peer);
}

static tl_status load(tl_peer *peer, tl_error *error) {
  tl_policy *policy;
  tl_status status =
      tl_policy_load(peer->policy_path, peer->schema, TICK_RATE, false, TL_POLICY_LIMITS, &policy, error);
  if (status == TL_OK) adopt(peer, policy);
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
