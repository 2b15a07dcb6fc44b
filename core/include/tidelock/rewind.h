/* Lag compensation: queries on the world as it was, or as a client was drawing it. A host that has inputs or
 * `keeps_history` remembers as many seconds as its policy's `rewind.max`. */
#ifndef TIDELOCK_REWIND_H
#define TIDELOCK_REWIND_H

#include "tidelock/host.h"

/* Zero is the default of every member but size. */
typedef struct tl_query {
  size_t size;
  double from[3];
  double direction[3], range; /* of a ray. The direction has any length; a range of 0 has no end. */
  double radius;              /* how near to the ray, or to `from`, an entity's body or else its position must be */
  /* Searches what this client was drawing when it sent its last applied input, without its avatar. With 0, searches the
   * present. */
  tl_client_id client;
  const char *kind; /* only entities of this kind; NULL for all */
  bool has_layer;   /* without it, the layer is that of the client's avatar, or 0 */
  uint32_t layer;
  /* Starts where the client saw its own avatar, which holds on a moving platform too. `from` must then be zero. If the
   * client has no avatar, nothing is found. */
  bool from_avatar;
  double offset[3]; /* from that avatar to an eye or a muzzle. It turns with the avatar. */
} tl_query;

typedef struct tl_hit {
  tl_id id;
  const char *kind;
  double distance;    /* along the ray, or from the centre: to the body, or with none to the nearest approach */
  double position[3]; /* in the world, at the time searched */
} tl_hit;

/* The nearest comes first. The hits last until the host's next query, so their entities may be changed meanwhile.
 * tl_host_contact, in bodies.h, tells where each met a body. */
typedef struct tl_hits {
  const tl_hit *items;
  size_t count;
} tl_hits;

TL_API tl_status tl_host_raycast(tl_host *host, const tl_query *query, tl_hits *hits, tl_error *error);
TL_API tl_status tl_host_overlap(tl_host *host, const tl_query *query, tl_hits *hits, tl_error *error);

/* An entity's state that many seconds before the last tick, but no further back than `rewind.max`. `*state` is NULL if
 * the entity did not exist then, or has been despawned. */
TL_API tl_status tl_host_get_past(tl_host *host, tl_id id, double seconds, const tl_state **state, tl_error *error);

/* How many seconds before the last tick a query for this client looks. */
TL_API tl_status tl_host_lag(tl_host *host, tl_client_id client, double *seconds, tl_error *error);

/* Where a query for this client takes an entity to be: its position, and its rotation as a quaternion; either may be
 * NULL. It does not ask whether the client was shown it. TL_NOT_FOUND if it did not exist then, or has been despawned.
 */
TL_API tl_status tl_host_seen_pose(tl_host *host, tl_id id, tl_client_id client, double position[3], double rotation[4],
                                   tl_error *error);

#endif
