/* Tests each entity against the tiers' `when` once for all clients, and puts it in the level of the spatial grid that
 * reaches as far as it can then be seen. */
#include "server/interest/interest.h"

static uint32_t tiers_met(const tl_server *server, const tl_entity *entity) {
  const tl_rules *rules = server->rules;
  uint32_t met = UINT32_MAX;
  TL_EACH_BIT (t, rules->kind_relevance[entity->kind].conditional) {
    const tl_when *conditions = &rules->tiers[t].kinds[entity->kind].conditions;
    if (!tl_when_holds(conditions, tl_kind_of(server->world, entity), entity->lanes)) met &= ~(1U << t);
  }
  return met;
}

void tl_server_choose_level(tl_server *server, uint32_t index) {
  const tl_rules *rules = server->rules;
  tl_grid *grid = &server->world->grid;
  tl_place *place = &grid->places.items[index];
  const tl_kind_relevance *kind_relevance = &rules->kind_relevance[place->kind];
  uint8_t level = kind_relevance->level;
  place->tiers_met = tiers_met(server, &server->world->entities.items[index]);
  TL_EACH_BIT (t, kind_relevance->always & place->tiers_met) level = (uint8_t)tl_min(level, rules->tiers[t].level);
  tl_grid_set_level(grid, index, level);
}

bool tl_rules_have_same_levels(const tl_rules *a, const tl_rules *b) {
  bool is_alike = true;
  for (unsigned level = 0; level < TL_LEVELS; level++) is_alike &= a->levels[level].reach == b->levels[level].reach;
  for (uint32_t k = 0; k < a->schema->kinds.count; k++) {
    const tl_kind_relevance *first = &a->kind_relevance[k], *second = &b->kind_relevance[k];
    is_alike &=
        first->level == second->level && first->always == second->always && !first->conditional && !second->conditional;
    TL_EACH_BIT (t, first->always) is_alike &= a->tiers[t].level == b->tiers[t].level;
  }
  return is_alike;
}

static void rebuild_levels(tl_server *server) {
  tl_world *world = server->world;
  for (unsigned level = 0; level < server->rules->level_count; level++)
    world->grid.cells_per_unit[level] = 2 / server->rules->levels[level].reach;
  for (uint32_t index = 1; index < world->entities.count; index++) {
    if (!tl_is_live(&world->entities.items[index])) continue;
    tl_server_choose_level(server, index);
    tl_grid_rebucket(&world->grid, index);
  }
}

/* A smooth field may cross a bound on every tick, so each entity is tested only once in each refresh interval. */
static void test_smooth_fields(tl_server *server, uint32_t words) {
  tl_world *world = server->world;
  const tl_rules *rules = server->rules;
  uint64_t *smooth_changed = server->smooth_changed.items;
  for (uint32_t word = 0; word < words; word++)
    TL_EACH_BIT (bit, world->awake.items[word] & ~smooth_changed[word]) {
      const tl_entity *entity = &world->entities.items[(size_t)word * 64 + bit];
      if (entity->changed & rules->kind_relevance[entity->kind].smooth_tested) smooth_changed[word] |= TL_BIT(bit);
    }
  for (int64_t word = world->tick % rules->refresh_ticks; word < words; word += rules->refresh_ticks) {
    TL_EACH_BIT (bit, smooth_changed[word]) {
      uint32_t index = (uint32_t)word * 64 + (uint32_t)bit;
      const tl_entity *entity = &world->entities.items[index];
      if (tl_is_live(entity) && tiers_met(server, entity) != world->grid.places.items[index].tiers_met)
        tl_world_mark(world, index, TL_TIER_DIRTY);
    }
    smooth_changed[word] = 0;
  }
}

void tl_server_update_levels(tl_server *server, uint32_t words) {
  if (server->rules->tests_smooth) test_smooth_fields(server, words);
  if (server->must_rebuild_levels) rebuild_levels(server);
  server->must_rebuild_levels = false;
}
