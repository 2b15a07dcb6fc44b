/* Refs and parents. Both are cut when their target despawns, so that a reused id cannot inherit them. */
#include "base/error.h"
#include "world/world.h"

/* Steps through the targets of a ref, or of a collection of refs. */
static bool next_target(const tl_field *field, tl_lane lane, tl_element *cursor, tl_id *target) {
  if (!tl_is_collection(field->type)) {
    *target = (tl_id)lane.number;
    return !cursor->end++ && *target;
  }
  while (tl_next_element(field, lane.blob, cursor))
    if (cursor->lanes[0].number) return *target = (tl_id)cursor->lanes[0].number, true;
  return false;
}

static uint64_t referral_key(uint32_t target, uint32_t holder) { return (uint64_t)target << 32 | holder; }

static bool add_referral(tl_world *world, uint32_t target, uint32_t holder) {
  tl_indexes *referrers = &world->entities.items[target].referrers;
  uint64_t key = referral_key(target, holder), referral = tl_map_get(&world->referrals, key);
  if (!referral) {
    referral = (uint64_t)referrers->count << 32;
    if (!tl_map_reserve(world->memory, &world->referrals, 1) || !tl_push(world->memory, referrers, holder))
      return false;
  }
  return tl_map_put(world->memory, &world->referrals, key, referral + 1);
}

static void drop_referral(tl_world *world, uint32_t target, uint32_t holder) {
  tl_indexes *referrers = &world->entities.items[target].referrers;
  uint64_t key = referral_key(target, holder), referral = tl_map_get(&world->referrals, key);
  if ((uint32_t)referral > 1) tl_map_put(world->memory, &world->referrals, key, referral - 1);
  if ((uint32_t)referral != 1) return;
  uint32_t last = referrers->items[referral >> 32] = referrers->items[--referrers->count];
  tl_map_entry *moved = tl_map_probe(&world->referrals, referral_key(target, last));
  moved->value = referral >> 32 << 32 | (uint32_t)moved->value;
  tl_map_remove(&world->referrals, key);
}

tl_status tl_world_check_refs(tl_world *world, const tl_field *field, tl_lane lane, tl_error *error) {
  tl_id target;
  uint32_t index;
  for (tl_element cursor = {0}; next_target(field, lane, &cursor, &target);)
    TL_TRY(tl_world_require(world, target, &index, error));
  return TL_OK;
}

static void drop_first(tl_world *world, uint32_t holder, const tl_field *field, tl_lane lane, size_t count) {
  tl_id target;
  for (tl_element cursor = {0}; count-- && next_target(field, lane, &cursor, &target);)
    drop_referral(world, tl_world_find(world, target), holder);
}

void tl_world_drop_refs(tl_world *world, uint32_t holder, const tl_field *field, tl_lane lane) {
  drop_first(world, holder, field, lane, SIZE_MAX);
}

bool tl_world_hold_refs(tl_world *world, uint32_t holder, const tl_field *field, tl_lane lane) {
  tl_id target;
  size_t held = 0;
  for (tl_element cursor = {0}; next_target(field, lane, &cursor, &target); held++)
    if (!add_referral(world, tl_world_find(world, target), holder))
      return drop_first(world, holder, field, lane, held), false;
  return true;
}

static bool points_at(const tl_field *field, tl_lane lane, tl_id id) {
  tl_id target;
  for (tl_element cursor = {0}; next_target(field, lane, &cursor, &target);)
    if (target == id) return true;
  return false;
}

bool tl_any_ref(const tl_kind *kind, const tl_lane *lanes, tl_ref_test *test, const void *context) {
  TL_EACH_BIT (f, kind->refs) {
    const tl_field *field = &kind->fields.items[f];
    tl_id target;
    for (tl_element cursor = {0}; next_target(field, lanes[field->lane], &cursor, &target);)
      if (test(context, target)) return true;
  }
  return false;
}

bool tl_is_successor(const tl_world *world, tl_id id, const tl_map *births) {
  int64_t born = (int64_t)tl_map_get(births, id);
  uint32_t index = born ? tl_world_find(world, id) : 0;
  return born && (!index || world->entities.items[index].born != born);
}

bool tl_points_to_successor(const tl_world *world, const tl_kind *kind, const tl_lane *lanes, const tl_map *births) {
  TL_EACH_BIT (f, kind->refs) {
    const tl_field *field = &kind->fields.items[f];
    tl_id target;
    for (tl_element cursor = {0}; next_target(field, lanes[field->lane], &cursor, &target);)
      if (tl_is_successor(world, target, births)) return true;
  }
  return false;
}

bool tl_world_clear_refs_to(tl_world *world, uint32_t target) {
  tl_id id = world->entities.items[target].id;
  for (tl_indexes *referrers = &world->entities.items[target].referrers; referrers->count; referrers->count--) {
    uint32_t index = referrers->items[referrers->count - 1];
    tl_entity *holder = &world->entities.items[index];
    const tl_kind *kind = tl_kind_of(world, holder);
    TL_EACH_BIT (f, kind->refs) {
      const tl_field *field = &kind->fields.items[f];
      tl_lane *lane = &holder->lanes[field->lane], cleared = {0};
      if (!points_at(field, *lane, id)) continue;
      if (tl_is_collection(field->type)) {
        if (!tl_blob_without_ref(world->memory, field, lane->blob, id, &cleared.blob)) return false;
        tl_blob_release(lane->blob);
      }
      *lane = cleared;
      if (holder->flags & TL_DESPAWNED) continue;
      holder->changed |= TL_BIT(f);
      /* The ref may be given the same id again, which clients must hear of though the lane is unchanged. */
      holder->unlinked = (holder->flags & TL_UNLINKED ? holder->unlinked : 0) | TL_BIT(f);
      tl_world_mark(world, index, world->entities.items[target].id_was_chosen ? TL_UNLINKED : 0);
    }
    tl_map_remove(&world->referrals, referral_key(target, index));
  }
  return true;
}

static unsigned generations_below(const tl_world *world, uint32_t index) {
  const tl_entity *entities = world->entities.items;
  int64_t most = 0;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    most = tl_max(most, generations_below(world, child) + 1);
  return (unsigned)most;
}

tl_status tl_world_check_parent(const tl_world *world, uint32_t child, uint32_t parent, tl_error *error) {
  if (world->entities.items[child].parent == parent) return TL_OK;
  unsigned depth = generations_below(world, child);
  for (uint32_t above = parent; above; above = world->entities.items[above].parent, depth++)
    if (above == child) return tl_fail(error, TL_INVALID, "an entity cannot be its own ancestor");
  return depth <= TL_PARENT_DEPTH_MAX ? TL_OK
                                      : tl_fail(error, TL_LIMIT, "parents nest at most %d deep", TL_PARENT_DEPTH_MAX);
}

void tl_world_mark_family(tl_world *world, uint32_t index, unsigned flags) {
  tl_world_mark(world, index, flags);
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling) {
    world->grid.places.items[child].layer = world->grid.places.items[index].layer;
    tl_world_mark_family(world, child, flags);
  }
}

void tl_world_set_parent(tl_world *world, uint32_t index, uint32_t parent) {
  tl_entity *entities = world->entities.items, *child = &entities[index];
  tl_place *places = world->grid.places.items;
  tl_ties *ties = world->ties.items;
  if (child->parent == parent) return;
  if (child->parent) {
    uint32_t previous = ties[child->next_sibling].previous_sibling = ties[index].previous_sibling;
    *(previous ? &entities[previous].next_sibling : &entities[child->parent].first_child) = child->next_sibling;
    places[child->parent].has_children = entities[child->parent].first_child != 0;
  }
  child->parent = parent;
  child->next_sibling = entities[parent].first_child;
  if (parent) {
    ties[index].previous_sibling = 0;
    ties[child->next_sibling].previous_sibling = entities[parent].first_child = index;
    places[parent].has_children = true;
    places[index].layer = places[parent].layer;
  }
  tl_world_mark(world, index, TL_JUMPED);
  tl_world_mark_family(world, index, TL_ARRIVED);
}

void tl_world_position(const tl_world *world, uint32_t index, double at[3]) {
  at[0] = at[1] = at[2] = 0;
  for (; index; index = world->entities.items[index].parent) {
    const tl_entity *entity = &world->entities.items[index];
    const tl_kind *kind = tl_kind_of(world, entity);
    const tl_field *field = kind->fields.items;
    for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++)
      at[i] += (double)tl_steps_of(field, entity->lanes[i].number) / field->per_unit;
  }
}

/* Each child stays where it is in the world. */
void tl_world_orphan_children(tl_world *world, uint32_t parent) {
  while (world->entities.items[parent].first_child) {
    uint32_t index = world->entities.items[parent].first_child;
    tl_entity *child = &world->entities.items[index];
    const tl_kind *kind = tl_kind_of(world, child);
    const tl_field *field = kind->fields.items;
    double at[3];
    tl_world_position(world, index, at);
    for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width; i++) {
      double inside = tl_bound(at[i], (double)field->low / field->per_unit, (double)field->high / field->per_unit);
      child->lanes[i].number = tl_number_to_lane(field, inside);
    }
    tl_world_set_parent(world, index, 0);
  }
}
