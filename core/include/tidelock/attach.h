/* Attaches clients over the embedder's own transport, in place of Tidelock's sockets. The embedder decides who is
 * admitted, protects the bytes from being read or changed, and notices when a client is gone. For the client's end, see
 * `send` in tl_client_options. */
#ifndef TIDELOCK_ATTACH_H
#define TIDELOCK_ATTACH_H

#include "tidelock/host.h"

/* Zero is the default of every member but size and send. */
typedef struct tl_attach_options {
  size_t size;
  /* See dialects.h. With NULL the client speaks the native protocol, whose packets may be lost, repeated or
   * reordered. */
  const struct tl_dialect_options *dialect;
  const char *identity, *role; /* empty and "player" by default */
  void *context;
  /* Takes one whole message, with no framing. It runs within a tick or tl_host_destroy, and must call nothing on the
   * host. */
  void (*send)(void *context, const uint8_t *bytes, size_t size);
} tl_attach_options;

/* The game's `join` runs before this returns. TL_FULL if the host is full. The client stays until it is detached or
 * kicked; `leave` runs on a later tick. */
TL_API tl_status tl_host_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error);

/* Gives the host one whole message from the client, which is copied for the next tick. TL_NOT_FOUND once the client has
 * left. */
TL_API tl_status tl_host_receive(tl_host *host, tl_client_id client, const uint8_t *bytes, size_t size,
                                 tl_error *error);

/* Says that the client's transport has ended. Nothing more is sent to it. */
TL_API tl_status tl_host_detach(tl_host *host, tl_client_id client, tl_error *error);

#endif
