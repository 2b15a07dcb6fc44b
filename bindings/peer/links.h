/* A peer's links: channels that carry lines of text. This accepts links, and keeps one to each address that it is asked
 * to dial, redialling with backoff. It knows nothing of members or of what the lines say.
 *
 * Callbacks come only from the loop, never from inside a call below, and may make any of these calls. */
#pragma once

#include "peer/secure_link.h"
#include "uv/channel/channel.h"

typedef struct tl_peer_links tl_peer_links;

/* A link is valid until its `down` callback returns. */
typedef struct tl_peer_link {
  tl_peer_links *links;
  struct tl_peer_link *next; /* a newer one */
  tl_channel *channel;       /* NULL once it has ended; the timer then frees it */
  tl_address remote;
  bool is_dialled, was_up;
  const char *cause;
  double started_at, up_at;
  tl_secure_link secure; /* for the owner: zero at first, and wiped at the end */
} tl_peer_link;

typedef struct tl_peer_links_options {
  uint32_t line_max;           /* bytes before the newline */
  size_t queue_max;            /* bytes that may wait on one link */
  uint32_t links_max;          /* accepted links, and separately addresses to dial */
  double retry_min, retry_max; /* seconds before redialling, doubling from the one to the other */
  const tl_allocator *allocator;
  void *context;
  void (*up)(void *context, tl_peer_link *link);
  /* The line comes without its newline, and is valid only during the call. */
  void (*line)(void *context, tl_peer_link *link, const uint8_t *bytes, size_t size);
  /* Runs once for each link that was up; a dial that fails is retried in silence. The cause is CLOSED (by
   * tl_peer_link_close), ENDED (by the other end), BROKEN, LINE_TOO_LONG, QUEUE_FULL or NO_MEMORY. It also runs with no
   * link when one cannot be accepted: for TOO_MANY_LINKS, and for OUT_OF_FILES once until one is accepted again. */
  void (*down)(void *context, tl_peer_link *link, const char *cause);
} tl_peer_links_options;

typedef struct tl_link_target {
  tl_address address;
  double due, delay; /* when to dial, which is never while it has a link; and the wait after the next failure */
} tl_link_target;

struct tl_peer_links {
  uv_timer_t timer; /* closing it frees this struct, which so outlives a callback that destroys it */
  tl_memory memory;
  tl_peer_links_options options;
  tl_channel_config config;
  tl_channel_server *server;
  tl_peer_link *oldest;
  TL_ARRAY(tl_link_target) targets;
  bool is_out_of_files;
};

/* `listen` gets the port that was bound; with NULL, links are only dialled. */
tl_status tl_peer_links_open(uv_loop_t *loop, tl_address *listen, const tl_peer_links_options *options,
                             tl_peer_links **links, tl_error *error);

/* No callback follows, not even `down`. NULL is allowed. */
void tl_peer_links_destroy(tl_peer_links *links);

/* Keeps a link to the address from now on. Asking again changes nothing. */
tl_status tl_peer_links_dial(tl_peer_links *links, const tl_address *address, tl_error *error);

/* Stops dialling the address. A link that is up stays up. */
void tl_peer_links_forget(tl_peer_links *links, const tl_address *address);

/* Sends a line, which must hold no newline. False if the link has ended, or ends because of this. */
bool tl_peer_link_send(tl_peer_link *link, const uint8_t *bytes, size_t size);

/* No more lines come, and queued ones may be lost; `down` follows. A dialled address is dialled again. */
void tl_peer_link_close(tl_peer_link *link);
