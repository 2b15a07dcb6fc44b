/* The public calls on entities. The world checks values; what involves clients is checked here. */
#include "base/error.h"
#include "host/host.h"
#include "server/authority/authority.h"

tl_status tl_host_spawn(tl_host *host, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                        tl_error *error) {
  return tl_server_spawn(host->server, kind, fields, count, id, error);
}

tl_status tl_host_set(tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  return tl_server_set(host->server, id, fields, count, error);
}

tl_status tl_host_set_columns(tl_host *host, const tl_id *ids, size_t id_count, const tl_column *columns,
                              size_t column_count, tl_error *error) {
  return tl_world_set_columns(&host->world, ids, id_count, columns, column_count, error);
}

tl_status tl_host_teleport(tl_host *host, tl_id id, tl_value position, tl_error *error) {
  return tl_world_teleport(&host->world, id, position, error);
}

tl_status tl_host_despawn(tl_host *host, tl_id id, tl_error *error) {
  return tl_server_despawn(host->server, id, error);
}

tl_status tl_host_set_owner(tl_host *host, tl_id id, tl_client_id owner, tl_error *error) {
  return tl_server_set_owner(host->server, id, owner, error);
}

const tl_state *tl_host_get(tl_host *host, tl_id id) { return tl_world_get(&host->world, id); }

tl_status tl_host_version(tl_host *host, tl_id id, uint64_t *version, tl_client_id *writer, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  *version = host->world.entities.items[index].version;
  *writer = tl_server_last_writer(host->server, index);
  return TL_OK;
}

const tl_conflict *tl_host_next_conflict(tl_host *host) {
  tl_ring *conflicts = &tl_server_write_totals(host->server)->conflicts;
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
  return row < TL_STRATEGIES && column < TL_OUTCOMES ? tl_server_write_totals(host->server)->outcomes[row][column] : 0;
}

uint64_t tl_host_refusal_count(const tl_host *host, const char *code) {
  size_t answer = place_of(code, tl_answer_codes, TL_ANSWERS);
  return answer < TL_ANSWERS ? tl_server_write_totals(host->server)->refusals[answer] : 0;
}
