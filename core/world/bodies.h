/* Each kind's body, and the test of a ray or a point against one. */
#pragma once

#include "base/error.h"
#include "base/transform.h"
#include "schema/schema.h"
#include "tidelock/bodies.h"
#include "world/rounded_box.h"

typedef struct tl_solid_part {
  tl_rounded_box shape;
  double offset[3];
  double lever, level_lever; /* how far a turn of one radian moves it at most: about any axis, and about z */
  char name[TL_NAME_MAX + 1];
} tl_solid_part;

/* A body, ready to be tested. */
typedef struct tl_solid {
  double reach; /* no part is further than this from the entity's position */
  size_t count;
  tl_solid_part parts[];
} tl_solid;

typedef struct tl_bodies {
  TL_ARRAY(tl_solid *) by_kind;
  double reach; /* the greatest */
} tl_bodies;

/* A failure changes nothing. */
tl_status tl_bodies_set(tl_bodies *bodies, tl_memory *memory, const tl_kind *kind, const tl_body_part *parts,
                        size_t count, tl_error *error);
void tl_bodies_destroy(tl_bodies *bodies);

/* NULL if the kind has none. */
static inline const tl_solid *tl_solid_of(const tl_bodies *bodies, uint32_t kind) {
  return kind < bodies->by_kind.count ? bodies->by_kind.items[kind] : NULL;
}

/* A ray with a thickness. One with no heading and no range is a ball. */
typedef struct tl_sweep {
  double from[3], heading[3]; /* the heading's length is 1 */
  double range, radius;
} tl_sweep;

/* How far a client's picture of an entity may be off. */
typedef struct tl_picture_error {
  double distance, radians;
  bool may_tilt; /* and not only turn about z */
} tl_picture_error;

/* Returns the distance along the ray to the nearest part that it meets, or from a ball's centre to the nearest part;
 * or -1. A part that is met only by the allowance counts if no part is met without it. */
double tl_solid_test(const tl_solid *body, const tl_transform *placed, const tl_sweep *sweep,
                     tl_picture_error allowance, tl_contact *contact);
