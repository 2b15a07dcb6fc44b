/* Lag compensation: the public calls that search and read the past. server/authority/rewind.c does the searching. */
#include "tidelock/rewind.h"

#include "host/host.h"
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

tl_status tl_host_set_body(tl_host *host, const char *kind, const tl_body_part *parts, size_t count, tl_error *error) {
  const tl_kind *found = tl_schema_find(host->world.schema, kind);
  if (!found) return tl_fail(error, TL_INVALID, "bodies: unknown kind \"%.100s\"", kind ? kind : "");
  TL_TRY(tl_bodies_set(&host->bodies, &host->memory, found, parts, count, error));
  /* The last query's contacts may name the old parts. */
  host->findings.all.count = 0;
  return TL_OK;
}

const tl_contact *tl_host_contact(const tl_host *host, size_t hit) {
  if (hit >= host->findings.all.count) return NULL;
  const tl_finding *finding = &host->findings.all.items[hit];
  return finding->has_contact ? &finding->contact : NULL;
}

static tl_status read_ray(const tl_query *query, tl_sweep *sweep, tl_error *error) {
  double length = hypot(hypot(query->direction[0], query->direction[1]), query->direction[2]);
  if (!isfinite(length) || length == 0) return tl_fail(error, TL_INVALID, "direction must be finite and not zero");
  if (!(query->range >= 0)) return tl_fail(error, TL_INVALID, "range must not be negative, got %g", query->range);
  for (unsigned i = 0; i < 3; i++) sweep->heading[i] = query->direction[i] / length;
  sweep->range = query->range > 0 ? query->range : HUGE_VAL;
  return TL_OK;
}

static bool is_finite(const double vector[3]) {
  return isfinite(vector[0]) && isfinite(vector[1]) && isfinite(vector[2]);
}
static bool is_zero(const double vector[3]) { return vector[0] == 0 && vector[1] == 0 && vector[2] == 0; }

static tl_status check_origin(const tl_query *query, tl_error *error) {
  if (!is_finite(query->from)) return tl_fail(error, TL_INVALID, "from must be finite");
  if (!is_finite(query->offset)) return tl_fail(error, TL_INVALID, "offset must be finite");
  if (!query->from_avatar)
    return is_zero(query->offset) ? TL_OK : tl_fail(error, TL_INVALID, "offset needs from_avatar");
  if (!query->client) return tl_fail(error, TL_INVALID, "from_avatar needs a client");
  return is_zero(query->from) ? TL_OK : tl_fail(error, TL_INVALID, "from must be zero with from_avatar");
}

/* False if the client has no avatar, which is no error: a shot may be on its way when its shooter dies. */
static bool start_at_avatar(const tl_host *host, const double offset[3], tl_search *search) {
  uint32_t avatar = tl_world_find(&host->world, tl_player_of(search->session)->avatar_id);
  tl_transform seen;
  if (!avatar) return false;
  if (!tl_rewind_pose(host->server, host->history, search->session, avatar, &seen))
    seen = tl_world_transform(&host->world, avatar);
  tl_rotate(seen.rotation, offset, search->sweep.from);
  for (unsigned i = 0; i < 3; i++) search->sweep.from[i] += seen.at[i];
  return true;
}

static tl_status run_query(tl_host *host, const tl_query *given, bool is_ray, tl_hits *hits, tl_error *error) {
  tl_query query;
  TL_TRY(tl_options_read(&query, sizeof query, given, error));
  TL_TRY(check_origin(&query, error));
  if (!isfinite(query.radius) || query.radius < 0)
    return tl_fail(error, TL_INVALID, "radius must be finite and not negative, got %g", query.radius);
  tl_search search = {.bodies = &host->bodies,
                      .sweep = {{query.from[0], query.from[1], query.from[2]}, .radius = query.radius}};
  if (query.kind && !(search.kind = tl_schema_find(host->world.schema, query.kind)))
    return tl_fail(error, TL_INVALID, "unknown kind \"%.100s\"", query.kind);
  tl_session *session = NULL;
  if (query.client) TL_TRY(tl_session_require(host->server, query.client, &session, error));
  search.session = session;
  if (query.has_layer)
    search.layer = query.layer;
  else if (session && tl_player_of(session)->avatar)
    search.layer = host->world.grid.places.items[tl_player_of(session)->avatar].layer;
  if (is_ray) TL_TRY(read_ray(&query, &search.sweep, error));

  tl_findings *found = &host->findings;
  if (query.from_avatar && !start_at_avatar(host, query.offset, &search))
    found->all.count = found->hits.count = 0;
  else if (!tl_rewind_search(host->server, host->history, &search, found))
    return found->all.count = 0, tl_fail_memory(error);
  *hits = (tl_hits){found->hits.items, found->hits.count};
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

tl_status tl_host_seen_pose(tl_host *host, tl_id id, tl_client_id client, double position[3], double rotation[4],
                            tl_error *error) {
  tl_session *session;
  uint32_t index;
  tl_transform placed;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  if (!tl_rewind_pose(host->server, host->history, session, index, &placed))
    return tl_fail(error, TL_NOT_FOUND, "the entity had not spawned at the time that the client was drawing");
  give_pose(&placed, position, rotation);
  return TL_OK;
}

tl_status tl_host_lag(tl_host *host, tl_client_id client, double *seconds, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  double tick;
  bool is_past = tl_rewind_tick(host->server, host->history, session, &tick);
  *seconds = is_past ? ((double)host->world.tick - tick) / host->options.tick_rate : 0;
  return TL_OK;
}
