/* Lag compensation: the public calls that search and read the past. server/authority/rewind.c does the searching. */
#include "tidelock/rewind.h"

#include "host/host.h"
#include "server/authority/rewind.h"
#include "tidelock/hierarchy.h"

/* False when out of memory. */
static bool ensure_history(tl_host *host) {
  if (!host->history) host->history = tl_history_create(&host->world);
  return host->history;
}

void tl_host_record_history(tl_host *host) {
  if (!host->options.keeps_history || !ensure_history(host)) return;
  if (tl_host_policy(host)->rules->rewind_max > 0)
    tl_history_record(host->history, &host->world, tl_rewind_span(tl_host_policy(host)->rules));
  else
    tl_history_clear(host->history, &host->world);
}

static tl_status read_ray(const tl_query *query, tl_search *search, tl_error *error) {
  double length = hypot(hypot(query->direction[0], query->direction[1]), query->direction[2]);
  if (!isfinite(length) || length == 0) return tl_fail(error, TL_INVALID, "direction must be finite and not zero");
  if (!(query->range >= 0)) return tl_fail(error, TL_INVALID, "range must not be negative, got %g", query->range);
  for (unsigned i = 0; i < 3; i++) search->heading[i] = query->direction[i] / length;
  search->range = query->range > 0 ? query->range : HUGE_VAL;
  return TL_OK;
}

static tl_status run_query(tl_host *host, const tl_query *given, bool is_ray, tl_hits *hits, tl_error *error) {
  tl_query query;
  TL_TRY(tl_options_read(&query, sizeof query, given, error));
  if (!isfinite(query.from[0]) || !isfinite(query.from[1]) || !isfinite(query.from[2]))
    return tl_fail(error, TL_INVALID, "from must be finite");
  if (!isfinite(query.radius) || query.radius < 0)
    return tl_fail(error, TL_INVALID, "radius must be finite and not negative, got %g", query.radius);
  tl_search search = {.is_ray = is_ray, .from = {query.from[0], query.from[1], query.from[2]}, .radius = query.radius};
  if (query.kind && !(search.kind = tl_schema_find(host->world.schema, query.kind)))
    return tl_fail(error, TL_INVALID, "unknown kind \"%.100s\"", query.kind);
  tl_session *session = NULL;
  if (query.client) TL_TRY(tl_session_require(host->server, query.client, &session, error));
  search.session = session;
  if (query.has_layer)
    search.layer = query.layer;
  else if (session && tl_player_of(session)->avatar)
    search.layer = host->world.grid.places.items[tl_player_of(session)->avatar].layer;
  if (is_ray) TL_TRY(read_ray(&query, &search, error));

  if (!ensure_history(host) || !tl_rewind_search(host->server, host->history, &search)) return tl_fail_memory(error);
  *hits = (tl_hits){host->history->hits.items, host->history->hits.count};
  return TL_OK;
}

tl_status tl_host_raycast(tl_host *host, const tl_query *query, tl_hits *hits, tl_error *error) {
  return run_query(host, query, true, hits, error);
}

tl_status tl_host_overlap(tl_host *host, const tl_query *query, tl_hits *hits, tl_error *error) {
  return run_query(host, query, false, hits, error);
}

static tl_status check_seconds(const tl_host *host, double seconds, tl_error *error) {
  if (!(seconds >= 0)) return tl_fail(error, TL_INVALID, "seconds must not be negative, got %g", seconds);
  if (host->options.keeps_history) return TL_OK;
  return tl_fail(error, TL_INVALID, "the host keeps no history: give it inputs, or the option history");
}

/* False if there is no history, so that the present must do. */
static bool find_past_tick(const tl_host *host, double seconds, double *tick) {
  if (!host->history || !host->history->oldest_tick) return false;
  double wanted = (double)host->world.tick - seconds * host->options.tick_rate;
  /* Seconds that mean a whole number of ticks must give exactly that tick, since a teleport may be just before it. */
  if (fabs(wanted - round(wanted)) < 1e-6) wanted = round(wanted);
  *tick = tl_rewind_cap(host->server, host->history, wanted);
  return true;
}

static const tl_state *read_past(tl_host *host, tl_id id, double seconds) {
  double tick;
  if (!find_past_tick(host, seconds, &tick)) return tl_host_get(host, id);
  uint32_t index = tl_world_find(&host->world, id);
  return index ? tl_history_get(host->history, &host->world, index, tick) : NULL;
}

tl_status tl_host_get_past(tl_host *host, tl_id id, double seconds, const tl_state **state, tl_error *error) {
  TL_TRY(check_seconds(host, seconds, error));
  uint64_t failures = host->memory.failures;
  *state = read_past(host, id, seconds);
  return !*state && host->memory.failures != failures ? tl_fail_memory(error) : TL_OK;
}

static void give_pose(const tl_transform *placed, double position[3], double rotation[4]) {
  if (position) memcpy(position, placed->at, sizeof placed->at);
  if (rotation) memcpy(rotation, placed->rotation, sizeof placed->rotation);
}

tl_status tl_host_world_pose(tl_host *host, tl_id id, double seconds, double position[3], double rotation[4],
                             tl_error *error) {
  uint32_t index;
  double tick;
  tl_past_pose pose;
  if (seconds != 0) TL_TRY(check_seconds(host, seconds, error));
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  if (seconds == 0 || !find_past_tick(host, seconds, &tick))
    pose.placed = tl_world_transform(&host->world, index);
  else if (!tl_history_pose(host->history, &host->world, index, tick, &pose))
    return tl_fail(error, TL_NOT_FOUND, "the entity had not spawned %g seconds ago", seconds);
  give_pose(&pose.placed, position, rotation);
  return TL_OK;
}

tl_status tl_host_lag(tl_host *host, tl_client_id client, double *seconds, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  double tick;
  bool is_past = host->history && tl_rewind_tick(host->server, host->history, session, &tick);
  *seconds = is_past ? ((double)host->world.tick - tick) / host->options.tick_rate : 0;
  return TL_OK;
}
