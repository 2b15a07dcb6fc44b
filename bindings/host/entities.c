/* The public calls on entities. The world checks values; what involves clients is checked here. */
#include "base/error.h"
#include "host/host.h"

static tl_status check_owner(tl_host *host, const tl_field_value *fields, size_t count, tl_error *error) {
  for (size_t i = 0; i < count; i++) {
    int64_t owner;
    tl_session *session;
    if (!fields[i].name || strcmp(fields[i].name, "owner") != 0 ||
        tl_value_to_integer(&fields[i].value, &owner, NULL) != TL_OK || !owner)
      continue;
    TL_TRY(tl_host_require_session(host, (tl_client_id)owner, &session, error));
  }
  return TL_OK;
}

tl_status tl_host_spawn(tl_host *host, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                        tl_error *error) {
  TL_TRY(check_owner(host, fields, count, error));
  return tl_world_spawn(&host->world, kind, fields, count, id, error);
}

tl_status tl_host_set(tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  TL_TRY(check_owner(host, fields, count, error));
  TL_TRY(tl_world_set(&host->world, id, fields, count, error));
  tl_host_claim_fields(host, id, fields, count);
  return TL_OK;
}

tl_status tl_host_set_columns(tl_host *host, const tl_id *ids, size_t id_count, const tl_column *columns,
                              size_t column_count, tl_error *error) {
  return tl_world_set_columns(&host->world, ids, id_count, columns, column_count, error);
}

tl_status tl_host_teleport(tl_host *host, tl_id id, tl_value position, tl_error *error) {
  return tl_world_teleport(&host->world, id, position, error);
}

tl_status tl_host_despawn(tl_host *host, tl_id id, tl_error *error) {
  TL_TRY(tl_world_despawn(&host->world, id, error));
  tl_host_forget_entity(host, id);
  return TL_OK;
}

tl_status tl_host_set_owner(tl_host *host, tl_id id, tl_client_id owner, tl_error *error) {
  return tl_host_set(host, id, &(tl_field_value){"owner", tl_int((int64_t)owner)}, 1, error);
}

const tl_state *tl_host_get(tl_host *host, tl_id id) { return tl_world_get(&host->world, id); }
