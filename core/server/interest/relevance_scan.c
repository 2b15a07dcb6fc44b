/* Looks around a client for what may have entered its view, left it, or changed its tier. It only measures distances,
 * so any thread can do it; views.c then decides the few that it finds. */
#include "server/interest/frozen.h"

/* A view is four cells wide; it straddles a fifth, and by rounding perhaps a sixth. */
enum { CELLS_ACROSS_MAX = 6 };
#define CELL_SLACK 1.01

typedef struct rough_viewpoint {
  tl_f32x4 at[3];
  float doubt; /* how far off rounding may put a squared distance, beyond TL_BOUNDS_SLACK of it */
} rough_viewpoint;

static rough_viewpoint roughly(const tl_active_viewpoint *viewpoint) {
  rough_viewpoint rough;
  for (int axis = 0; axis < 3; axis++) rough.at[axis] = (tl_f32x4){0} + (float)viewpoint->at[axis];
  double error = (fabs(viewpoint->at[0]) + fabs(viewpoint->at[1]) + fabs(viewpoint->at[2])) * 0x1p-22;
  rough.doubt = (float)fmin(error * error * 4 / TL_BOUNDS_SLACK, 0x1p100);
  return rough;
}

TL_INLINE tl_f32x4 squared_distances(const tl_grid_entry *entries, const uint32_t indexes[4],
                                     const rough_viewpoint *viewpoint) {
  tl_f32x4 a = tl_load_floats(&entries[indexes[0]]), b = tl_load_floats(&entries[indexes[1]]);
  tl_f32x4 c = tl_load_floats(&entries[indexes[2]]), d = tl_load_floats(&entries[indexes[3]]);
  tl_f32x4 first = TL_SHUFFLE(a, b, 0, 4, 1, 5), second = TL_SHUFFLE(c, d, 0, 4, 1, 5);
  tl_f32x4 x = TL_SHUFFLE(first, second, 0, 1, 4, 5) - viewpoint->at[0],
           y = TL_SHUFFLE(first, second, 2, 3, 6, 7) - viewpoint->at[1];
  tl_f32x4 z = TL_SHUFFLE(TL_SHUFFLE(a, b, 2, 6, 3, 7), TL_SHUFFLE(c, d, 2, 6, 3, 7), 0, 1, 4, 5) - viewpoint->at[2];
  return x * x + y * y + z * z;
}

static void try_once(tl_worker *worker, tl_session *session, uint32_t index) {
  if (worker->seen.items[index] != worker->stamp) tl_session_add_candidate(worker, session, index);
  worker->seen.items[index] = worker->stamp;
}

static void search_bucket(tl_worker *worker, tl_session *session, uint32_t bucket) {
  const tl_grid *grid = &worker->server->world->grid;
  for (uint32_t at = grid->heads.items[bucket]; at; at = grid->entries.items[at].next) try_once(worker, session, at);
}

TL_INLINE uint32_t find_cells(const tl_server *server, const tl_active_viewpoint *viewpoint, unsigned level,
                              uint32_t *heads) {
  const tl_grid *grid = &server->world->grid;
  double reach = server->rules->levels[level].reach, across[CELLS_ACROSS_MAX];
  double most = CELL_SLACK * server->rules->levels[level].farthest_squared * tl_square(grid->cells_per_unit[level]);
  int64_t left = tl_grid_cell(grid, level, viewpoint->at[0] - reach),
          bottom = tl_grid_cell(grid, level, viewpoint->at[1] - reach);
  int64_t width = tl_min(tl_grid_cell(grid, level, viewpoint->at[0] + reach) - left + 1, CELLS_ACROSS_MAX);
  int64_t top = tl_min(tl_grid_cell(grid, level, viewpoint->at[1] + reach), bottom + CELLS_ACROSS_MAX - 1);
  for (int64_t x = 0; x < width; x++) across[x] = tl_square(tl_grid_gap(grid, level, left + x, viewpoint->at[0]));
  uint32_t count = 0;
  for (int64_t y = bottom; y <= top; y++) {
    double left_over = most - tl_square(tl_grid_gap(grid, level, y, viewpoint->at[1]));
    for (int64_t x = 0; x < width; x++) {
      heads[count] = grid->heads.items[tl_grid_bucket(grid, level, left + x, y, viewpoint->layer)];
      count += across[x] <= left_over;
    }
  }
  return count;
}

/* `unseen` has room for a last four. */
TL_CLONED static void try_unseen(tl_worker *worker, tl_session *session, const rough_viewpoint *viewpoint,
                                 unsigned level, uint32_t *unseen, size_t count) {
  const tl_grid_entry *entries = worker->server->world->grid.entries.items;
  float farthest = (float)fmin(
      worker->server->rules->levels[level].farthest_squared * (1 + TL_BOUNDS_SLACK) + viewpoint->doubt, 0x1p127);
  memset(unseen + count, 0, 3 * sizeof *unseen);
  for (size_t first = 0; first < count; first += 4) {
    tl_i32x4 is_near = squared_distances(entries, unseen + first, viewpoint) <= farthest;
    if (!tl_any_of(is_near)) continue;
    for (size_t i = 0; i < 4; i++)
      if (is_near[i] && unseen[first + i]) tl_session_add_candidate(worker, session, unseen[first + i]);
  }
}

/* The buckets are walked abreast, so that their misses overlap. Spot 0 ends each, and counts as seen. */
TL_CLONED static void search_around(tl_worker *worker, tl_session *session, const tl_active_viewpoint *viewpoint,
                                    unsigned level) {
  enum { CELLS_MAX = CELLS_ACROSS_MAX * CELLS_ACROSS_MAX, UNSEEN_MAX = 256 };
  const tl_grid_entry *entries = worker->server->world->grid.entries.items;
  const uint8_t *seen = worker->seen.items, stamp = worker->stamp;
  const rough_viewpoint rough = roughly(viewpoint);
  uint32_t cursors[CELLS_MAX], unseen[UNSEEN_MAX + CELLS_MAX + 3];
  size_t unseen_count = 0;
  for (size_t count = find_cells(worker->server, viewpoint, level, cursors), kept; count; count = kept) {
    kept = 0;
    for (size_t i = 0; i < count; i++) {
      uint32_t at = unseen[unseen_count] = cursors[i];
      unseen_count += seen[at] != stamp;
      kept += (cursors[kept] = entries[at].next) != 0;
    }
    if (unseen_count >= UNSEEN_MAX) {
      try_unseen(worker, session, &rough, level, unseen, unseen_count);
      unseen_count = 0;
    }
  }
  try_unseen(worker, session, &rough, level, unseen, unseen_count);
}

TL_CLONED static void check_tier_bounds(tl_worker *worker, tl_session *session, bool is_routine) {
  const tl_world *world = worker->server->world;
  const tl_grid_entry *entries = world->grid.entries.items;
  const rough_viewpoint viewpoint = roughly(session->viewpoints);
  uint8_t *seen = worker->seen.items, stamp = worker->stamp;
  const tl_tier_bounds *tier_bounds = session->tier_bounds.items, *end = tier_bounds + (session->slots.count + 3) / 4;
  float doubt = is_routine ? viewpoint.doubt : INFINITY;
  for (uint32_t first = 0; tier_bounds < end; first += 32) {
    tl_i32x4 doubtful = {0}, bits = {1, 2, 4, 8};
    for (const tl_tier_bounds *last = end - tier_bounds < 8 ? end : tier_bounds + 8; tier_bounds < last;
         tier_bounds++, bits = (tl_i32x4)((tl_u32x4)bits << 4)) {
      const tl_tier_bounds four = *tier_bounds;
      tl_f32x4 squared = squared_distances(entries, four.entities, &viewpoint);
      tl_i32x4 is_sure = (squared - doubt > tl_load_floats(four.low)) & (squared + doubt < tl_load_floats(four.high));
      doubtful |= ~is_sure & ((tl_i32x4)tl_load_floats(four.entities) != 0) & bits;
      for (int i = 0; i < 4; i++) seen[four.entities[i]] = stamp;
    }
    session->dirty.items[first / 64] |= (uint64_t)tl_any_of(doubtful) << first % 64;
    TL_EACH_BIT (bit, tl_any_of(doubtful)) {
      uint32_t entity = session->tier_bounds.items[(first + bit) / 4].entities[bit % 4];
      tl_prefetch_slot(session, first + bit);
      TL_PREFETCH(&world->entities.items[entity]);
      TL_PREFETCH(&world->grid.places.items[entity]);
    }
  }
}

static void search_owned(tl_worker *worker, tl_session *session) {
  const tl_world *world = worker->server->world;
  for (uint32_t at = tl_world_first_owned(world, session->player.id); at; at = tl_world_next_owned(world, at))
    try_once(worker, session, at);
}

/* What is seen from any distance comes into no view by moving, so a routine refresh leaves it out. */
static void search_afar(tl_worker *worker, tl_session *session) {
  const tl_world *world = worker->server->world;
  for (uint32_t at = 1; session->player.is_spectator && at < world->entities.count; at++)
    if (world->grid.places.items[at].bucket) try_once(worker, session, at);
  search_bucket(worker, session, TL_BUCKET_EVERYWHERE);
  if (!session->viewpoint_count)
    search_bucket(worker, session, tl_grid_bucket_at(&world->grid, TL_LEVEL_LAYER, (double[3]){0}, 0));
  for (const tl_active_viewpoint *viewpoint = session->viewpoints;
       viewpoint < session->viewpoints + session->viewpoint_count; viewpoint++)
    search_bucket(worker, session, tl_grid_bucket_at(&world->grid, TL_LEVEL_LAYER, viewpoint->at, viewpoint->layer));
}

static void refresh(tl_worker *worker, tl_session *session, bool is_routine, bool looks_afar) {
  const tl_server *server = worker->server;
  const tl_rules *rules = server->rules;
  if (!++worker->stamp) {
    memset(worker->seen.items, 0, worker->seen.capacity);
    worker->stamp = 1;
  }
  worker->seen.items[0] = worker->stamp;
  session->refreshed_tick = server->world->tick;
  check_tier_bounds(worker, session, is_routine);
  tl_viewer viewer = tl_viewer_of(worker->server, session);
  tl_session_check_kept(&viewer);
  if (looks_afar) search_afar(worker, session);
  if (looks_afar ? rules->shows_owned : rules->shows_owned_within) search_owned(worker, session);
  for (unsigned level = TL_LEVEL_LAYER + 1; level < rules->level_count; level++)
    for (uint32_t i = 0; server->world->grid.counts[level] && i < session->viewpoint_count; i++)
      search_around(worker, session, &session->viewpoints[i], level);
  try_once(worker, session, session->player.avatar);
}

bool tl_session_has_turn(const tl_server *server, const tl_session *session) {
  const tl_rules *rules = server->rules;
  return ((rules->uses_distance && session->viewpoint_count) || server->classify_reads_smooth) &&
         session->refreshed_tick <= server->stirred_tick &&
         !tl_ticks_since_refresh(rules, server->world->tick, session->player.id);
}

void tl_relevance_scan(tl_worker *worker, tl_session *session, bool migrates) {
  const tl_server *server = worker->server;
  bool is_routine = !session->must_refresh && !migrates;
  bool looks_afar = !is_routine || session->is_waiting || (session->has_turn && server->classify_reads_smooth);
  session->was_waiting = session->is_waiting || session->is_behind;
  session->must_refresh = session->is_waiting = false;
  session->is_behind &= !looks_afar && !session->has_turn;
  session->candidates = &worker->candidates;
  session->first_candidate = worker->candidates.count;
  session->candidate_count = 0;
  if (session->is_cut_off) return;
  if (looks_afar || session->has_turn)
    refresh(worker, session, is_routine && session->viewpoint_count == 1, looks_afar);
  if (!looks_afar && server->arrivals.chained.count)
    tl_arrivals_search(worker, session, session->has_turn ? 1U << TL_LEVEL_LAYER : UINT32_MAX);
  session->candidate_count = worker->candidates.count - session->first_candidate;
}
