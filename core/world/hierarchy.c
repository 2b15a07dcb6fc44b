/* Parents and children. A child's position is relative to its parent's, and it is always in its parent's layer. */
#include "world/world.h"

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

void tl_world_orphan_children(tl_world *world, uint32_t parent) {
  while (world->entities.items[parent].first_child) {
    uint32_t index = world->entities.items[parent].first_child;
    tl_entity *child = &world->entities.items[index];
    TL_ASSERT(child->parent == parent);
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
