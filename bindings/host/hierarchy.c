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
  tl_transform frame = tl_world_transform(world, above), placed = tl_world_transform(world, index), local;
  bool keeps_heading = tl_transform_under(kind, &frame, &placed, &local);
  tl_field_value fields[3] = {{"parent", tl_int((int64_t)parent)}};
  size_t count = 1;
  if (kind->position != TL_NO_FIELD) {
    const tl_field *field = &kind->fields.items[kind->position];
    if (field->width < 3 && fabs(local.at[2]) * field->per_unit > 0.5)
      return tl_fail(error, TL_INVALID, "%s.%s: a position with no z cannot hold a height of %.6g", kind->name,
                     field->name, local.at[2]);
    fields[count++] = (tl_field_value){field->name, tl_position_value(kind, &local)};
  }
  if (kind->orientation != TL_NO_FIELD) {
    const char *name = kind->fields.items[kind->orientation].name;
    if (!keeps_heading)
      return tl_fail(error, TL_INVALID, "%s.%s: no angle keeps its heading under a parent that lies on its side",
                     kind->name, name);
    fields[count++] = (tl_field_value){name, tl_orientation_value(kind, &local)};
  }
  return tl_host_set(host, id, fields, count, error);
}
