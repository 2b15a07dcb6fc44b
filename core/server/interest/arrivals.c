/* Indexes the entities that may have gained viewers on this tick, by place and by owner. Each client then searches only
 * the arrivals that may concern it, and needs no full relevance scan. */
#include "server/interest/interest.h"

static uint32_t table_size(uint32_t count) { return (uint32_t)TL_BIT(tl_bit_length(count | 63)); }

bool tl_arrivals_reserve(tl_memory *memory, tl_arrivals *arrivals, uint32_t entity_count) {
  return tl_reserve(memory, &arrivals->entities, entity_count) &&
         tl_reserve(memory, &arrivals->chained, entity_count) &&
         tl_reserve(memory, &arrivals->heads, 2 * (size_t)table_size(entity_count));
}

void tl_arrivals_destroy(tl_arrivals *arrivals) {
  tl_release_all(arrivals->entities.items, arrivals->chained.items, arrivals->heads.items);
}

/* A cell here is four of the grid's cells across, which is as wide as a view. */
static int64_t cell_of(const tl_grid *grid, unsigned level, double coordinate) {
  return tl_grid_cell(grid, level, coordinate) / 4;
}

static uint32_t *place_head(const tl_arrivals *arrivals, unsigned level, int64_t x, int64_t y, uint32_t layer) {
  return &arrivals->heads.items[tl_grid_hash(level, x, y, layer) & arrivals->mask];
}

static uint32_t *owner_head(const tl_arrivals *arrivals, tl_client_id owner) {
  return &arrivals->heads.items[arrivals->mask + 1 + (owner & arrivals->mask)];
}

static void chain(tl_arrivals *arrivals, unsigned by, uint32_t *head) {
  arrivals->chained.items[arrivals->chained.count - 1].next[by] = *head;
  *head = arrivals->chained.count;
}

static void add(tl_server *server, uint32_t index, bool is_for_all) {
  tl_arrivals *arrivals = &server->arrivals;
  const tl_grid *grid = &server->world->grid;
  const tl_place *place = &grid->places.items[index];
  tl_client_id owner = server->world->entities.items[index].owner;
  int64_t x = cell_of(grid, place->level, place->at[0]), y = cell_of(grid, place->level, place->at[1]);
  arrivals->chained.items[arrivals->chained.count++] =
      (tl_arrival_entry){{place->at[0], place->at[1], place->at[2]}, index, place->layer, {0}, is_for_all};
  arrivals->levels |= 1U << place->level;
  chain(arrivals, TL_BY_PLACE,
        place->bucket == TL_BUCKET_EVERYWHERE ? &arrivals->everywhere
                                              : place_head(arrivals, place->level, x, y, place->layer));
  if (owner && server->rules->shows_owned) chain(arrivals, TL_BY_OWNER, owner_head(arrivals, owner));
}

static bool is_relevance_dirty(const tl_entity *entities, uint32_t index) {
  while (index && !(entities[index].flags & TL_RELEVANCE_DIRTY)) index = entities[index].parent;
  return index;
}

/* Children are decided with their parents, and `classify` hides them with those. */
static void add_descendants(tl_server *server) {
  tl_entity *entities = server->world->entities.items;
  tl_indexes *all = &server->arrivals.entities;
  for (uint32_t i = 0; i < all->count; i++) {
    uint32_t child = entities[all->items[i]].first_child;
    bool must_review = child && is_relevance_dirty(entities, all->items[i]);
    for (; child; child = entities[child].next_sibling) {
      if (must_review || server->rules->classify)
        tl_tracks_mark(&server->tracks, &entities[child], must_review ? TL_MARK_REVIEW : TL_MARK_CLASSIFY);
      if (entities[child].flags & TL_ANY_DIRTY) continue;
      entities[child].flags |= TL_TIER_DIRTY;
      TL_ASSERT(all->count < all->capacity);
      all->items[all->count++] = child;
    }
  }
}

void tl_arrivals_gather(tl_server *server) {
  tl_arrivals *arrivals = &server->arrivals;
  add_descendants(server);
  arrivals->chained.count = arrivals->everywhere = arrivals->levels = 0;
  arrivals->mask = table_size(arrivals->entities.count) - 1;
  memset(arrivals->heads.items, 0, 2 * ((size_t)arrivals->mask + 1) * sizeof *arrivals->heads.items);
  for (uint32_t i = 0; i < arrivals->entities.count; i++) {
    uint32_t index = arrivals->entities.items[i];
    tl_place *place = &server->world->grid.places.items[index];
    const tl_kind_relevance *kind_relevance = &server->rules->kind_relevance[place->kind];
    /* An entity that has not moved gains viewers only if it was hidden from some, or may now match a tier with
     * `always`. */
    bool is_for_all = server->world->entities.items[index].flags & TL_RELEVANCE_DIRTY ||
                      kind_relevance->always & kind_relevance->conditional & place->tiers_met;
    if (is_for_all || place->was_refused) add(server, index, is_for_all);
    place->was_refused = false;
  }
}

static void search_chain(tl_worker *worker, tl_session *session, unsigned by, uint32_t head) {
  const tl_arrival_entry *chained = worker->server->arrivals.chained.items;
  for (uint32_t at = head; at; at = chained[at - 1].next[by])
    tl_session_add_candidate(worker, session, chained[at - 1].entity);
}

/* One that has merely come into range waits for the refresh, or its entry would tell that others are refused it. */
static bool concerns(const tl_session *session, const tl_arrival_entry *arrival, unsigned level) {
  return arrival->is_for_all || level == TL_LEVEL_LAYER || tl_map_get(&session->view.refused, arrival->entity);
}

static void search_around(tl_worker *worker, tl_session *session, const tl_active_viewpoint *viewpoint,
                          unsigned level) {
  const tl_arrivals *arrivals = &worker->server->arrivals;
  const tl_grid *grid = &worker->server->world->grid;
  tl_level range = worker->server->rules->levels[level];
  double reach = level == TL_LEVEL_LAYER ? 0 : range.reach;
  int64_t left = cell_of(grid, level, viewpoint->at[0] - reach), right = cell_of(grid, level, viewpoint->at[0] + reach);
  for (int64_t y = cell_of(grid, level, viewpoint->at[1] - reach); y <= cell_of(grid, level, viewpoint->at[1] + reach);
       y++)
    for (int64_t x = left; x <= right; x++)
      for (uint32_t at = *place_head(arrivals, level, x, y, viewpoint->layer); at;) {
        const tl_arrival_entry *arrival = &arrivals->chained.items[at - 1];
        if (arrival->layer == viewpoint->layer &&
            tl_distance_squared(arrival->at, viewpoint->at) <= range.farthest_squared &&
            concerns(session, arrival, level))
          tl_session_add_candidate(worker, session, arrival->entity);
        at = arrival->next[TL_BY_PLACE];
      }
}

void tl_arrivals_search(tl_worker *worker, tl_session *session, uint32_t levels) {
  const tl_server *server = worker->server;
  const tl_arrivals *arrivals = &server->arrivals;
  if (server->world->entities.items[session->player.avatar].flags & TL_TIER_DIRTY)
    tl_session_add_candidate(worker, session, session->player.avatar);
  if (session->player.is_spectator) {
    for (uint32_t i = 0; i < arrivals->chained.count; i++)
      tl_session_add_candidate(worker, session, arrivals->chained.items[i].entity);
    return;
  }
  if (!session->interest.viewpoint_count) search_around(worker, session, &(tl_active_viewpoint){0}, TL_LEVEL_LAYER);
  search_chain(worker, session, TL_BY_PLACE, arrivals->everywhere);
  search_chain(worker, session, TL_BY_OWNER, *owner_head(arrivals, session->player.id));
  TL_EACH_BIT (level, arrivals->levels & levels)
    for (uint32_t i = 0; i < session->interest.viewpoint_count; i++)
      search_around(worker, session, &session->interest.viewpoints[i], (unsigned)level);
}
