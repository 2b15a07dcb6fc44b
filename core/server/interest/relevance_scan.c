/* Looks around a client for what may have entered its view, left it, or changed its tier. It only measures distances,
 * so any thread can do it. views.c then decides on the few entities that it finds. */
#include "server/interest/interest.h"

/* A view is four cells wide; it straddles a fifth, and by rounding perhaps a sixth. */
enum { CELLS_ACROSS_MAX = 6 };
#define CELL_SLACK 1.01

typedef struct float_viewpoint {
  tl_f32x4 at[3];
  float rounding; /* the rounding error in a squared distance, beyond the share that TL_BOUNDS_SLACK allows for */
} float_viewpoint;

static float_viewpoint to_floats(const tl_active_viewpoint *viewpoint) {
  float_viewpoint rounded;
  for (int axis = 0; axis < 3; axis++) rounded.at[axis] = (tl_f32x4){0} + (float)viewpoint->at[axis];
  double error = (fabs(viewpoint->at[0]) + fabs(viewpoint->at[1]) + fabs(viewpoint->at[2])) * 0x1p-22;
  rounded.rounding = (float)fmin(error * error * 4 / TL_BOUNDS_SLACK, 0x1p100);
  return rounded;
}

TL_INLINE tl_f32x4 squared_distances(const tl_grid_entry *entries, const uint32_t indexes[4],
                                     const float_viewpoint *viewpoint) {
  tl_f32x4 a = tl_load_floats(&entries[indexes[0]]), b = tl_load_floats(&entries[indexes[1]]);
  tl_f32x4 c = tl_load_floats(&entries[indexes[2]]), d = tl_load_floats(&entries[indexes[3]]);
  tl_f32x4 first = TL_SHUFFLE(a, b, 0, 4, 1, 5), second = TL_SHUFFLE(c, d, 0, 4, 1, 5);
  tl_f32x4 x = TL_SHUFFLE(first, second, 0, 1, 4, 5) - viewpoint->at[0],
           y = TL_SHUFFLE(first, second, 2, 3, 6, 7) - viewpoint->at[1];
  tl_f32x4 z = TL_SHUFFLE(TL_SHUFFLE(a, b, 2, 6, 3, 7), TL_SHUFFLE(c, d, 2, 6, 3, 7), 0, 1, 4, 5) - viewpoint->at[2];
  return x * x + y * y + z * z;
}

static void try_spot(tl_worker *worker, tl_session *session, uint32_t spot) {
  if (worker->seen.items[spot] != worker->stamp)
    tl_session_add_candidate(worker, session, tl_grid_entity_at(&worker->server->world->grid, spot));
  worker->seen.items[spot] = worker->stamp;
}

static void try_once(tl_worker *worker, tl_session *session, uint32_t index) {
  try_spot(worker, session, worker->server->world->grid.entries.items[index].spot);
}

static void search_bucket(tl_worker *worker, tl_session *session, uint32_t bucket) {
  const tl_grid *grid = &worker->server->world->grid;
  for (uint32_t at = grid->heads.items[bucket]; at; at = tl_grid_next_spot(grid, at)) try_spot(worker, session, at);
}

TL_INLINE uint32_t find_cells(const tl_server *server, const tl_active_viewpoint *viewpoint, unsigned level,
                              uint32_t *blocks) {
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
      blocks[count] = grid->heads.items[tl_grid_bucket(grid, level, left + x, y, viewpoint->layer)] / TL_BLOCK_SPOTS;
      count += (across[x] <= left_over) & (blocks[count] != 0);
    }
  }
  return count;
}

/* A bit for each of a block's spots that is near, and whose entity the client does not have. */
TL_INLINE unsigned find_unseen(const tl_grid_block *block, const uint8_t *seen, uint8_t stamp,
                               const float_viewpoint *viewpoint, float farthest) {
  const tl_f32x8 *at = (const tl_f32x8 *)block->at;
  tl_f32x8 x = at[0] - viewpoint->at[0][0], y = at[1] - viewpoint->at[1][0], z = at[2] - viewpoint->at[2][0];
  tl_i64x4 is_near = (tl_i64x4)(x * x + y * y + z * z <= farthest);
  unsigned near = tl_four_bits_of((tl_i32x4)(tl_i64x2){is_near[0], is_near[1]}) |
                  tl_four_bits_of((tl_i32x4)(tl_i64x2){is_near[2], is_near[3]}) << 4;
  tl_i8x16 stamps = (tl_i8x16)(tl_i64x2){(int64_t)tl_load_le(seen, TL_BLOCK_SPOTS), 0};
  return near & ~(unsigned)tl_bits_of(stamps == (int8_t)stamp);
}

/* The buckets are walked in step, so that their cache misses overlap. */
TL_CLONED static void search_around(tl_worker *worker, tl_session *session, const tl_active_viewpoint *viewpoint,
                                    unsigned level) {
  const tl_grid *grid = &worker->server->world->grid;
  const tl_grid_block *blocks = grid->blocks.items;
  const uint32_t *next_blocks = grid->next_blocks.items;
  const uint8_t *seen = worker->seen.items, stamp = worker->stamp;
  const float_viewpoint rounded = to_floats(viewpoint);
  float farthest = (float)fmin(
      worker->server->rules->levels[level].farthest_squared * (1 + TL_BOUNDS_SLACK) + rounded.rounding, 0x1p127);
  uint32_t cursors[CELLS_ACROSS_MAX * CELLS_ACROSS_MAX + 1];
  for (size_t count = find_cells(worker->server, viewpoint, level, cursors), kept; count; count = kept) {
    kept = 0;
    for (size_t i = 0; i < count; i++) {
      size_t block = cursors[i];
      TL_EACH_BIT (bit, find_unseen(&blocks[block], seen + block * TL_BLOCK_SPOTS, stamp, &rounded, farthest))
        tl_session_add_candidate(worker, session, blocks[block].entities[bit]);
      kept += (cursors[kept] = next_blocks[block]) != 0;
    }
  }
}

/* Marks for review each slot whose distance may have left its tier's bounds, and notes the entities as seen. */
TL_CLONED static void check_tier_bounds(tl_worker *worker, tl_session *session, bool is_routine) {
  const tl_world *world = worker->server->world;
  const tl_grid_entry *entries = world->grid.entries.items;
  const float_viewpoint viewpoint = to_floats(session->interest.viewpoints);
  uint8_t *seen = worker->seen.items, stamp = worker->stamp;
  const tl_tier_bounds *tier_bounds = session->view.tier_bounds.items,
                       *end = tier_bounds + (session->view.slots.count + 3) / 4;
  float rounding = is_routine ? viewpoint.rounding : INFINITY;
  for (uint32_t first = 0; tier_bounds < end; first += 32) {
    tl_i32x4 unsure = {0}, bits = {1, 2, 4, 8};
    for (const tl_tier_bounds *last = end - tier_bounds < 8 ? end : tier_bounds + 8; tier_bounds < last;
         tier_bounds++, bits = (tl_i32x4)((tl_u32x4)bits << 4)) {
      TL_PREFETCH((const void *)((uintptr_t)tier_bounds + (size_t)6 * TL_CACHE_LINE));
      const tl_tier_bounds four = *tier_bounds;
      tl_f32x4 squared = squared_distances(entries, four.entities, &viewpoint);
      tl_i32x4 is_sure =
          (squared - rounding > tl_load_floats(four.low)) & (squared + rounding < tl_load_floats(four.high));
      unsure |= ~is_sure & ((tl_i32x4)tl_load_floats(four.entities) != 0) & bits;
      for (int i = 0; i < 4; i++) seen[entries[four.entities[i]].spot] = stamp;
    }
    session->view.to_review.items[first / 64] |= (uint64_t)tl_any_of(unsure) << first % 64;
    TL_EACH_BIT (bit, tl_any_of(unsure)) {
      uint32_t entity = session->view.tier_bounds.items[(first + bit) / 4].entities[bit % 4];
      TL_PREFETCH(tl_slot_at(session, first + bit));
      tl_prefetch_entity(world, entity);
    }
  }
}

static void search_owned(tl_worker *worker, tl_session *session) {
  const tl_world *world = worker->server->world;
  for (uint32_t at = tl_world_first_owned(world, session->player.id); at; at = tl_world_next_owned(world, at))
    try_once(worker, session, at);
}

/* Finds what is seen from any distance. Movement cannot bring that into a view, so a routine refresh leaves it out. */
static void search_afar(tl_worker *worker, tl_session *session) {
  const tl_world *world = worker->server->world;
  for (uint32_t at = 1; session->player.is_spectator && at < world->entities.count; at++)
    if (world->grid.places.items[at].bucket) try_once(worker, session, at);
  search_bucket(worker, session, TL_BUCKET_EVERYWHERE);
  if (!session->interest.viewpoint_count)
    search_bucket(worker, session, tl_grid_bucket_at(&world->grid, TL_LEVEL_LAYER, (double[3]){0}, 0));
  for (const tl_active_viewpoint *viewpoint = session->interest.viewpoints;
       viewpoint < session->interest.viewpoints + session->interest.viewpoint_count; viewpoint++)
    search_bucket(worker, session, tl_grid_bucket_at(&world->grid, TL_LEVEL_LAYER, viewpoint->at, viewpoint->layer));
}

static void refresh(tl_worker *worker, tl_session *session, bool is_routine, bool looks_afar) {
  const tl_server *server = worker->server;
  const tl_rules *rules = server->rules;
  if (!++worker->stamp) {
    memset(worker->seen.items, 0, (size_t)server->world->grid.blocks.count * TL_BLOCK_SPOTS);
    worker->stamp = 1;
  }
  worker->seen.items[0] = worker->stamp;
  session->view.refreshed_tick = server->world->tick;
  tl_map_clear(&session->view.refused);
  check_tier_bounds(worker, session, is_routine);
  tl_viewer viewer = tl_viewer_of(worker, session);
  tl_session_check_kept(&viewer);
  if (looks_afar) search_afar(worker, session);
  if (looks_afar ? rules->shows_owned : rules->shows_owned_within) search_owned(worker, session);
  for (unsigned level = TL_LEVEL_LAYER + 1; level < rules->level_count; level++)
    for (uint32_t i = 0; server->world->grid.counts[level] && i < session->interest.viewpoint_count; i++)
      search_around(worker, session, &session->interest.viewpoints[i], level);
  try_once(worker, session, session->player.avatar);
}

bool tl_session_refresh_is_due(const tl_server *server, const tl_session *session) {
  const tl_rules *rules = server->rules;
  return ((rules->uses_distance && session->interest.viewpoint_count) || server->classify_reads_smooth) &&
         session->view.refreshed_tick <= server->motion_tick &&
         !tl_ticks_since_refresh(rules, server->world->tick, session->player.id);
}

void tl_relevance_scan(tl_worker *worker, tl_session *session, bool migrates) {
  const tl_server *server = worker->server;
  bool is_routine = !session->interest.must_refresh && !migrates;
  bool looks_afar = !is_routine || session->interest.awaits_classify ||
                    (session->interest.is_refresh_due && server->classify_reads_smooth);
  session->interest.awaited_classify = session->interest.awaits_classify || session->interest.has_stale_classify;
  session->interest.must_refresh = session->interest.awaits_classify = false;
  session->interest.has_stale_classify &= !looks_afar && !session->interest.is_refresh_due;
  session->interest.candidates = &worker->candidates;
  session->interest.first_candidate = worker->candidates.count;
  session->interest.candidate_count = 0;
  if (session->is_cut_off) return;
  if (looks_afar || session->interest.is_refresh_due)
    refresh(worker, session, is_routine && session->interest.viewpoint_count == 1, looks_afar);
  if (!looks_afar && server->arrivals.chained.count)
    tl_arrivals_search(worker, session, session->interest.is_refresh_due ? 1U << TL_LEVEL_LAYER : UINT32_MAX);
  session->interest.candidate_count = worker->candidates.count - session->interest.first_candidate;
}
