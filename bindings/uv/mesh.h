/* Newline-terminated lines over TCP, among equals that each listen and dial.
   Callbacks come only from the loop, never from inside a call below, and may make any of these calls. */
#pragma once

#include "uv/address.h"
#include "uv/loop.h"

typedef struct tl_mesh tl_mesh;

/* Counts up from 1 and is never reused. Calls ignore a link that is down. */
typedef uint64_t tl_mesh_link;

typedef enum tl_mesh_cause {
  TL_MESH_CLOSED, /* by tl_mesh_close */
  TL_MESH_ENDED,  /* by the other side */
  TL_MESH_BROKEN,
  TL_MESH_LINE_TOO_LONG,
  TL_MESH_QUEUE_FULL,
  TL_MESH_TOO_MANY_LINKS, /* reported with link 0, as it was never up */
  TL_MESH_NO_MEMORY,
  TL_MESH_OUT_OF_FILES, /* with link 0, once until a link is accepted again */
  TL_MESH_CAUSES
} tl_mesh_cause;

/* Such as "QUEUE_FULL". */
const char *tl_mesh_cause_name(tl_mesh_cause cause);

/* A zero takes the default. All three callbacks are needed. */
typedef struct tl_mesh_options {
  size_t line_max;             /* bytes before the newline: 64 KiB */
  size_t queue_max;            /* bytes that may wait on one link: 4 MiB */
  uint32_t links_max;          /* accepted links, and separately addresses to dial: 32 */
  double retry_min, retry_max; /* seconds before redialling, doubling from 0.1 to 5 */
  const tl_allocator *allocator;
  void *context;
  void (*up)(void *context, tl_mesh_link link, const tl_address *remote, bool dialled);
  /* Without its newline, and valid only during the call. */
  void (*line)(void *context, tl_mesh_link link, const uint8_t *bytes, size_t size);
  /* Once for each link that was up. A dial that fails is retried in silence. */
  void (*down)(void *context, tl_mesh_link link, tl_mesh_cause cause);
} tl_mesh_options;

/* `listen` gets the port that was bound; NULL only dials. */
tl_status tl_mesh_open(uv_loop_t *loop, tl_address *listen, const tl_mesh_options *options, tl_mesh **mesh,
                       tl_error *error);

/* No callback follows, not even `down`. NULL is allowed. */
void tl_mesh_destroy(tl_mesh *mesh);

/* Keeps a link to the address from now on. Asking again changes nothing. */
tl_status tl_mesh_dial(tl_mesh *mesh, const tl_address *address, tl_error *error);

/* Stops dialling the address. A link that is up stays up. */
void tl_mesh_forget(tl_mesh *mesh, const tl_address *address);

/* Copies the line, which must hold no newline, and adds one. False if the link is down, or goes down for this. */
bool tl_mesh_send(tl_mesh *mesh, tl_mesh_link link, const uint8_t *bytes, size_t size);

/* Bytes that the system has not taken yet, for pacing a long exchange. */
size_t tl_mesh_queued(const tl_mesh *mesh, tl_mesh_link link);

/* No more lines come, and those still queued are lost; `down` follows. A dialled address is dialled again. */
void tl_mesh_close(tl_mesh *mesh, tl_mesh_link link);
