/* The public call that changes an entity's parent and keeps its pose in the world. */
#include "tidelock/hierarchy.h"

#include "host/host.h"
#include "world/hierarchy.h"

tl_status tl_host_set_parent(tl_host *host, tl_id id, tl_id parent, tl_error *error) {
  const tl_world *world = &host->world;
  uint32_t index, above = 0;
  TL_TRY(tl_world_require(world, id, &index, error));
  if (parent) TL_TRY(tl_world_require(world, parent, &above, error));
  if (world->entities.items[index].parent == above) return TL_OK;
  TL_TRY(tl_world_check_parent(world, index, above, error));

  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  tl_transform frame = tl_world_transform(world, above), placed = tl_world_transform(world, index);
  tl_field_value fields[TL_REPARENTING_FIELDS];
  size_t count;
  TL_TRY(tl_reparenting_write(kind, parent, &frame, &placed, fields, &count, error));
  return tl_host_set(host, id, fields, count, error);
}
