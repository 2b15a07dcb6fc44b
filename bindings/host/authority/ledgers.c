/* What the host remembers of writes, and the public calls that read it. */
#include "base/error.h"
#include "host/host.h"

static void *find_or_add(tl_host *host, tl_map *map, uint64_t key, size_t size, bool *is_new) {
  void *found = (void *)(uintptr_t)tl_map_get(map, key);
  *is_new = !found;
  if (found || !tl_map_reserve(&host->memory, map, 1) || !(found = tl_allocate(&host->memory, size))) return found;
  tl_map_put(&host->memory, map, key, (uintptr_t)found);
  return found;
}

tl_entity_ledger *tl_host_ledger(tl_host *host, uint32_t index) {
  const tl_entity *entity = &host->world.entities.items[index];
  size_t size = sizeof(tl_entity_ledger) + tl_kind_of(&host->world, entity)->fields.count * sizeof(tl_holding);
  bool is_new;
  tl_entity_ledger *ledger = find_or_add(host, &host->authority.ledgers, entity->id, size, &is_new);
  if (ledger && is_new) ledger->distance.real_at = (double)entity->born / host->options.tick_rate - TL_SAVING_SECONDS;
  return ledger;
}

tl_client_ledger *tl_host_client_ledger(tl_host *host, const tl_session *session) {
  uint32_t kinds = host->world.schema->kinds.count;
  bool is_new;
  tl_client_ledger *client_ledger = find_or_add(host, &host->authority.client_ledgers, session->id,
                                                sizeof *client_ledger + kinds * sizeof *client_ledger->writes, &is_new);
  for (uint32_t k = 0; client_ledger && is_new && k < kinds; k++)
    client_ledger->writes[k] = (tl_savings){.dated_at = -HUGE_VAL, .real_at = -HUGE_VAL};
  return client_ledger;
}

const tl_kind_authority *tl_host_rule(const tl_host *host, unsigned kind) {
  static const tl_kind_authority none = {0};
  const tl_kind_authority *kinds = host->server.rules->authority.kinds;
  return kinds ? &kinds[kind] : &none;
}

void tl_host_forget_entity(tl_host *host, tl_id id) {
  tl_release((void *)(uintptr_t)tl_map_get(&host->authority.ledgers, id));
  tl_map_remove(&host->authority.ledgers, id);
  tl_host_retire_id(host, id);
  tl_host_forget_avatar(host, id);
}

static void release_client_ledger(uint64_t address) {
  tl_client_ledger *client_ledger = (tl_client_ledger *)(uintptr_t)address;
  if (client_ledger) tl_release(client_ledger->spawned.items);
  tl_release(client_ledger);
}

void tl_host_forget_client(tl_host *host, tl_client_id id) {
  release_client_ledger(tl_map_get(&host->authority.client_ledgers, id));
  tl_map_remove(&host->authority.client_ledgers, id);
}

void tl_host_destroy_authority(tl_host *host) {
  tl_authority *authority = &host->authority;
  for (uint32_t i = 0; i < authority->ledgers.capacity; i++)
    tl_release((void *)(uintptr_t)authority->ledgers.entries[i].value);
  for (uint32_t i = 0; i < authority->client_ledgers.capacity; i++)
    release_client_ledger(authority->client_ledgers.entries[i].value);
  tl_map_destroy(&authority->ledgers);
  tl_map_destroy(&authority->client_ledgers);
  tl_unpacked_destroy(&authority->unpacked);
  tl_release(authority->conflicts.items);
  tl_release(authority->retired.items);
  tl_map_destroy(&authority->retirements);
  tl_map_destroy(&authority->avatars);
}

tl_status tl_host_version(tl_host *host, tl_id id, uint64_t *version, tl_client_id *writer, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  const tl_entity_ledger *ledger = (const tl_entity_ledger *)(uintptr_t)tl_map_get(&host->authority.ledgers, id);
  *version = host->world.entities.items[index].version;
  *writer = ledger && ledger->written_version == *version ? ledger->writer : 0;
  return TL_OK;
}

const tl_conflict *tl_host_next_conflict(tl_host *host) {
  tl_ring *conflicts = &host->authority.conflicts;
  return conflicts->head == conflicts->tail ? NULL : tl_ring_at(conflicts, tl_conflict, conflicts->head++);
}

static size_t place_of(const char *name, const char *const *names, size_t count) {
  size_t at = 0;
  while (at < count && (!name || strcmp(names[at], name) != 0)) at++;
  return at;
}

uint64_t tl_host_conflict_count(const tl_host *host, const char *strategy, const char *outcome) {
  size_t row = place_of(strategy, tl_strategy_names, TL_STRATEGIES),
         column = place_of(outcome, tl_outcome_names, TL_OUTCOMES);
  return row < TL_STRATEGIES && column < TL_OUTCOMES ? host->authority.outcomes[row][column] : 0;
}

uint64_t tl_host_refusal_count(const tl_host *host, const char *code) {
  size_t answer = place_of(code, tl_answer_codes, TL_ANSWERS);
  return answer < TL_ANSWERS ? host->authority.refusals[answer] : 0;
}
