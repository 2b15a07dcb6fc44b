/* Who owns what. Each client's entities are in a list, so that finding them costs no more than their number. */
#include "world/world.h"

bool tl_world_reserve_owners(tl_world *world, uint32_t more) {
  return tl_map_reserve(world->memory, &world->first_owned, more);
}

void tl_world_unlist_owned(tl_world *world, uint32_t index) {
  tl_client_id owner = world->entities.items[index].owner;
  tl_ties *ties = world->ties.items;
  uint32_t previous = ties[index].previous_owned, next = ties[index].next_owned;
  if (!owner) return;
  if (next) ties[next].previous_owned = previous;
  if (previous)
    ties[previous].next_owned = next;
  else if (next)
    tl_map_put(world->memory, &world->first_owned, owner, next);
  else
    tl_map_remove(&world->first_owned, owner);
}

void tl_world_set_owner(tl_world *world, uint32_t index, tl_client_id owner) {
  tl_entity *entity = &world->entities.items[index];
  tl_ties *ties = world->ties.items;
  if (entity->owner == owner) return;
  tl_world_unlist_owned(world, index);
  entity->owner = owner;
  entity->owned_since = world->tick + 1;
  tl_world_mark(world, index, TL_ARRIVED | TL_RESTATED);
  if (!owner) return;
  uint32_t next = ties[index].next_owned = tl_world_first_owned(world, owner);
  ties[index].previous_owned = 0;
  if (next) ties[next].previous_owned = index;
  tl_map_put(world->memory, &world->first_owned, owner, index);
}
