/* Parents and children. A child's position and facing are relative to its parent's, and it is always in its parent's
 * layer. */
#include "world/hierarchy.h"

#include "base/series.h"

static unsigned subtree_height(const tl_world *world, uint32_t index) {
  const tl_entity *entities = world->entities.items;
  int64_t most = 0;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    most = tl_max(most, subtree_height(world, child) + 1);
  return (unsigned)most;
}

tl_status tl_world_check_parent(const tl_world *world, uint32_t child, uint32_t parent, tl_error *error) {
  if (world->entities.items[child].parent == parent) return TL_OK;
  unsigned depth = subtree_height(world, child);
  for (uint32_t above = parent; above; above = world->entities.items[above].parent, depth++)
    if (above == child) return tl_fail(error, TL_INVALID, "an entity cannot be its own ancestor");
  return depth <= TL_PARENT_DEPTH_MAX ? TL_OK
                                      : tl_fail(error, TL_LIMIT, "parents nest at most %d deep", TL_PARENT_DEPTH_MAX);
}

void tl_world_mark_subtree(tl_world *world, uint32_t index, unsigned flags) {
  tl_world_mark(world, index, flags);
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling) {
    world->grid.places.items[child].layer = world->grid.places.items[index].layer;
    tl_world_mark_subtree(world, child, flags);
  }
}

void tl_world_set_parent(tl_world *world, uint32_t index, uint32_t parent) {
  tl_entity *entities = world->entities.items, *child = &entities[index];
  tl_place *places = world->grid.places.items;
  tl_entity_links *links = world->links.items;
  if (child->parent == parent) return;
  if (child->parent) {
    TL_ASSERT(places[child->parent].has_children);
    uint32_t previous = links[child->next_sibling].previous_sibling = links[index].previous_sibling;
    *(previous ? &entities[previous].next_sibling : &entities[child->parent].first_child) = child->next_sibling;
    places[child->parent].has_children = entities[child->parent].first_child != 0;
  }
  child->parent = parent;
  child->next_sibling = entities[parent].first_child;
  if (parent) {
    TL_ASSERT(parent != index && tl_is_live(&entities[parent]));
    links[index].previous_sibling = 0;
    links[child->next_sibling].previous_sibling = entities[parent].first_child = index;
    places[parent].has_children = true;
    places[index].layer = places[parent].layer;
  }
  tl_world_mark(world, index, TL_JUMPED);
  tl_world_mark_subtree(world, index, TL_RELEVANCE_DIRTY);
}

TL_INLINE void add_position(const tl_kind *kind, const tl_lane *lanes, double at[3]) {
  const tl_field *field = kind->fields.items;
  for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++)
    at[i] += (double)tl_steps_of(field, lanes[i].number) / field->per_unit;
}

tl_transform tl_world_local_transform(const tl_world *world, uint32_t index) {
  if (!index) return TL_IDENTITY;
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  TL_EACH_BIT (f, tl_placing_fields(kind)) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = (double)tl_steps_of(field, entity->lanes[i].number);
  }
  return tl_transform_of(kind, steps);
}

tl_transform tl_world_transform(const tl_world *world, uint32_t index) {
  tl_transform placed = tl_world_local_transform(world, index);
  while ((index = world->entities.items[index].parent)) {
    tl_transform parent = tl_world_local_transform(world, index);
    placed = tl_transform_compose(&parent, &placed);
  }
  return placed;
}

TL_NOINLINE static void turn_by(const tl_world *world, uint32_t index, double at[3]) {
  tl_transform local = tl_world_local_transform(world, index);
  tl_rotate(local.rotation, at, at);
}

/* The same position as tl_world_transform gives, with no work on rotations that turn no child. */
void tl_world_position(const tl_world *world, uint32_t index, double at[3]) {
  at[0] = at[1] = at[2] = 0;
  for (uint32_t level = index; level; level = world->entities.items[level].parent) {
    const tl_entity *entity = &world->entities.items[level];
    const tl_kind *kind = tl_kind_of(world, entity);
    if (level != index && kind->orientation != TL_NO_FIELD) turn_by(world, level, at);
    add_position(kind, entity->lanes, at);
  }
}

bool tl_world_has_rotation(const tl_world *world, uint32_t index) {
  for (; index; index = world->entities.items[index].parent)
    if (tl_kind_of(world, &world->entities.items[index])->orientation != TL_NO_FIELD) return true;
  return false;
}

void tl_world_place_state(const tl_world *world, uint32_t index, tl_state *state) {
  state->has_rotation = tl_world_has_rotation(world, index);
  if (!state->has_rotation) return tl_world_position(world, index, state->world_position);
  tl_transform placed = tl_world_transform(world, index);
  memcpy(state->world_position, placed.at, sizeof placed.at);
  memcpy(state->world_rotation, placed.rotation, sizeof placed.rotation);
}

/* A despawn cannot fail, so a position that is out of range stops at the bound. */
static void write_transform(const tl_kind *kind, const tl_transform *transform, tl_lane *lanes) {
  const tl_field *field = kind->fields.items;
  for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width; i++) {
    double low = (double)field->low / field->per_unit, high = (double)field->high / field->per_unit;
    lanes[i].number = tl_number_to_lane(field, tl_bound(transform->at[i], low, high));
  }
  if (kind->orientation == TL_NO_FIELD) return;
  field += kind->orientation;
  for (unsigned i = 0; i < field->width; i++)
    lanes[field->lane + i].number =
        tl_number_to_lane(field, field->circle ? tl_yaw(transform->rotation) : transform->rotation[i]);
}

void tl_world_orphan_children(tl_world *world, uint32_t parent) {
  while (world->entities.items[parent].first_child) {
    uint32_t index = world->entities.items[parent].first_child;
    tl_entity *child = &world->entities.items[index];
    TL_ASSERT(child->parent == parent);
    tl_transform placed = tl_world_transform(world, index);
    write_transform(tl_kind_of(world, child), &placed, child->lanes);
    tl_world_set_parent(world, index, 0);
  }
}
