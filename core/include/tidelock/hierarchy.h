/* Parents that move and turn their children: changing an entity's parent in place, and reading its pose in the world.
 * docs/hierarchy.md is the guide. */
#ifndef TIDELOCK_HIERARCHY_H
#define TIDELOCK_HIERARCHY_H

#include "tidelock/host.h"

/* Gives an entity a parent, or with 0 none, and rewrites its position and its field that orients so that it keeps its
 * place and facing in the world. If those fields cannot hold that, it fails and changes nothing. */
TL_API tl_status tl_host_set_parent(tl_host *host, tl_id id, tl_id parent, tl_error *error);

/* An entity's position, and its rotation as a quaternion; either may be NULL. With 0 seconds they are the present's.
 * Otherwise they are from that long before the last tick, as in tl_host_get_past. TL_NOT_FOUND if the entity did not
 * exist then, or has been despawned. */
TL_API tl_status tl_host_world_pose(tl_host *host, tl_id id, double seconds, double position[3], double rotation[4],
                                    tl_error *error);

#endif
