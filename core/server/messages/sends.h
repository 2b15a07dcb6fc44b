/* Finds the clients that a message goes to. One about an entity waits for the tick, in which each client that has the
 * entity or gains it picks the message up, so it costs the others nothing. */
#pragma once

#include "base/map.h"
#include "server/messages/queue.h"

typedef struct tl_send {
  tl_queued_message queued; /* with no slot */
  uint32_t next;            /* about the same entity, + 1 */
  /* In the first about an entity: */
  uint32_t last;
  tl_client_id taker; /* the last to pick them up */
} tl_send;

typedef struct tl_sends {
  TL_ARRAY(tl_send) all; /* that have been deferred since the last tick */
  size_t bytes;
  bool is_ticking;
  tl_map first_about; /* by entity, a place in `all` + 1 */
  tl_words direct;    /* clients for which nothing is deferred */
  TL_ARRAY(tl_queued_message) sorting;
} tl_sends;

/* Queues at once all that is deferred for the client, and all that is sent before the next tick. */
void tl_sends_hasten(struct tl_server *server, struct tl_session *session);

/* A tick has each entity with messages reviewed. A client that is being revised picks up those about an entity that it
 * has or may be about to have, and then its queue is put back in the order of sending. */
void tl_sends_ask_review(struct tl_server *server);
void tl_sends_pick_up(struct tl_server *server, struct tl_session *session, uint32_t entity);
void tl_sends_restore_order(struct tl_server *server, struct tl_session *session);
void tl_sends_clear(tl_sends *sends);
void tl_sends_destroy(tl_sends *sends);
