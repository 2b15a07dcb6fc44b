/* Bodies: the shapes that tl_host_raycast and tl_host_overlap test. docs/rewind.md is the guide. */
#ifndef TIDELOCK_BODIES_H
#define TIDELOCK_BODIES_H

#include "tidelock/host.h"

#define TL_BODY_PARTS_MAX 64

typedef enum tl_part_shape { TL_PART_SPHERE = 1, TL_PART_CAPSULE, TL_PART_BOX } tl_part_shape;

/* One shape, centred on the entity's position plus `offset`. It turns with the entity's rotation in the world. */
typedef struct tl_body_part {
  const char *name; /* or NULL */
  tl_part_shape shape;
  double radius; /* of a sphere or capsule */
  double height; /* of a capsule along z, from tip to tip */
  double box[3]; /* the full lengths of a box's sides */
  double offset[3];
} tl_body_part;

/* Gives every entity of a kind with a position this body, which is copied. With no parts, the kind has none. */
TL_API tl_status tl_host_set_body(tl_host *host, const char *kind, const tl_body_part *parts, size_t count,
                                  tl_error *error);

/* Where a query met a body, in the world. */
typedef struct tl_contact {
  double point[3];  /* on the body; or where the query starts, if that is inside */
  double normal[3]; /* out of the body, with a length of 1 */
  const char *part; /* its name, or NULL */
} tl_contact;

/* The contact of the hit with that index in the last query's result. NULL if that entity has no body, or there is no
 * such hit. It lasts until the next query or tl_host_set_body. */
TL_API const tl_contact *tl_host_contact(const tl_host *host, size_t hit);

#endif
