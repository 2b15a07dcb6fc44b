/* A mailbox is how other threads reach a host, client or peer. They post to it, and read the snapshots that it
 * publishes. The owner's thread decides when either takes effect, such as once a tick or frame.
 * The calls marked ANY THREAD are the only ones that another thread may make while the owner runs. */
#ifndef TIDELOCK_MAILBOX_H
#define TIDELOCK_MAILBOX_H

#include "tidelock/messages.h"
#include "tidelock/peer.h"

typedef struct tl_mailbox tl_mailbox;

/* A copy of all of an owner's entities or characters. It never changes, and lasts until it is released. */
typedef struct tl_snapshot {
  uint64_t number;               /* counts the mailbox's snapshots, from 1 */
  double time;                   /* a host's ticks over its rate; the time that a client draws; 0 for a peer */
  const tl_state *const *states; /* a host's entities or a client's samples, sorted by id as signed numbers */
  size_t state_count;
  const tl_character *const *characters; /* a peer's, in no order */
  size_t character_count;
} tl_snapshot;

/* `max_bytes` limits the calls that may wait in the mailbox; 0 means 16 MiB. An owner may have several mailboxes. */
TL_API tl_status tl_host_mailbox(tl_host *host, size_t max_bytes, tl_mailbox **mailbox, tl_error *error);
TL_API tl_status tl_client_mailbox(tl_client *client, size_t max_bytes, tl_mailbox **mailbox, tl_error *error);
TL_API tl_status tl_peer_mailbox(tl_peer *peer, size_t max_bytes, tl_mailbox **mailbox, tl_error *error);

/* Call it once no other thread uses the mailbox. What still waits is dropped; snapshots that are held stay good. */
TL_API void tl_mailbox_destroy(tl_mailbox *mailbox);

/* OWNER'S THREAD. Makes the calls that were posted, in order. If one is refused, it stops and gives that call's error;
 * call it again to go on with the next. */
TL_API tl_status tl_mailbox_deliver(tl_mailbox *mailbox, tl_error *error);

/* OWNER'S THREAD. Copies every entity or character into a new snapshot. It counts as a call on the owner, and on a
 * client as one of tl_client_entities. */
TL_API tl_status tl_mailbox_publish(tl_mailbox *mailbox, tl_error *error);

/* ANY THREAD. Each copies its arguments, for the owner's call of the same name. TL_FULL if the mailbox has no room, and
 * TL_INVALID if the owner has no such call. To know the id of a host's spawn, choose it among the fields. */
TL_API tl_status tl_mailbox_spawn(tl_mailbox *mailbox, const char *kind, const tl_field_value *fields, size_t count,
                                  tl_error *error);
TL_API tl_status tl_mailbox_set(tl_mailbox *mailbox, tl_id id, const tl_field_value *fields, size_t count,
                                tl_error *error);
TL_API tl_status tl_mailbox_despawn(tl_mailbox *mailbox, tl_id id, tl_error *error);
TL_API tl_status tl_mailbox_send(tl_mailbox *mailbox, const char *name, const tl_field_value *fields, size_t count,
                                 const tl_send_options *options, tl_error *error);
TL_API tl_status tl_mailbox_input(tl_mailbox *mailbox, const char *name, const tl_field_value *fields, size_t count,
                                  tl_error *error);
TL_API tl_status tl_mailbox_set_character(tl_mailbox *mailbox, const tl_character *character, tl_error *error);

/* ANY THREAD. Has `call` run in its turn on the owner's thread: for any other call, or for several that must fall in
 * one tick. It may post, but not deliver or destroy. */
TL_API tl_status tl_mailbox_call(tl_mailbox *mailbox, void (*call)(void *context), void *context, tl_error *error);

/* ANY THREAD. The newest snapshot, or NULL before the first. Release each one that is taken. */
TL_API const tl_snapshot *tl_mailbox_read(tl_mailbox *mailbox);
TL_API void tl_snapshot_release(const tl_snapshot *snapshot);

/* ANY THREAD. NULL if it has no such entity. */
TL_API const tl_state *tl_snapshot_get(const tl_snapshot *snapshot, tl_id id);

#endif
