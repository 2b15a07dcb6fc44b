/* Peer-to-peer replication: 2 to 8 peers share characters, with no host. One thread owns each peer. */
#ifndef TIDELOCK_PEER_H
#define TIDELOCK_PEER_H

#include "tidelock/types.h"

#define TL_PEERS_MAX 8
#define TL_PEER_KEY_BYTES 32

typedef struct tl_peer tl_peer;

typedef struct tl_peer_member {
  const char *name;
  const uint8_t *key;  /* its public key; a message in its name must be signed with this */
  const char *address; /* with NULL, it must dial this peer or be discovered */
} tl_peer_member;

/* Zero is the default of every member but size, name, secret and members. */
typedef struct tl_peer_options {
  size_t size;
  const char *name;
  const uint8_t *secret;         /* TL_PEER_KEY_BYTES, as from tl_key_generate */
  const tl_peer_member *members; /* the others */
  size_t member_count;
  const char *listen;      /* with NULL it only dials */
  const char *policy;      /* a Lua file's path; with none, the latest write wins */
  double interval;         /* between full exchanges: 1 to 600; 30 by default */
  double max_age;          /* of a message: 1 or more; 300 by default */
  double expire_after;     /* how long a character outlasts its last write; for ever by default */
  uint32_t max_characters; /* up to 65,536; by default 1,024 for tl_peer_set, and that many a member in all */
  bool logs_decisions;     /* as events */
  /* UDP addresses on which to hear other peers and at which to announce this one, and a name that must match. */
  const char *discovery_listen, *discovery_announce, *network;
  /* The caller's libuv loop, which it must run once more after tl_peer_destroy. With NULL, call tl_peer_run. */
  struct uv_loop_s *loop;
  /* Sends a message over the caller's own transport. With this the peer has no sockets and no clock: see
   * tl_peer_advance. It must make no call on this peer. */
  void (*send)(void *context, const char *to, const uint8_t *bytes, size_t size);
  void *context;
  const tl_allocator *allocator;
  bool plain; /* the fixed format with no encryption, for talking to programs that know no other */
} tl_peer_options;

typedef struct tl_stat {
  const char *name;
  double value;
} tl_stat;

typedef struct tl_character {
  const char *id, *state, *animation; /* the first two must not be empty */
  float x, y;
  const tl_stat *stats, *romance; /* up to 64 each; sorted when read */
  uint32_t stat_count, romance_count;
  /* Ignored when writing. */
  const char *writer;
  uint64_t version; /* counts the changes seen by this peer */
  double time;      /* of the write, since 1970 */
} tl_character;

typedef enum tl_peer_event_type {
  TL_PEER_EVENT_CHANGE, /* other than by this peer's own tl_peer_set */
  TL_PEER_EVENT_EXPIRE,
  TL_PEER_EVENT_REFUSAL,
  TL_PEER_EVENT_DECISION,
  TL_PEER_EVENT_LINK,
  TL_PEER_EVENT_POLICY
} tl_peer_event_type;

/* A member that does not apply is NULL. */
typedef struct tl_peer_event {
  tl_peer_event_type type;
  const char *id;   /* of a character */
  const char *peer; /* in a refusal, only what the message claims */
  const char *code;
  const char *text;  /* a cause, or in a decision the writer that was challenged */
  const char *field; /* in a decision or a failure of a field's own strategy */
} tl_peer_event;

typedef struct tl_peer_counts {
  const char *address, *discovery_address; /* as bound, or NULL */
  uint32_t characters, links;
  uint32_t held;           /* writes that are not due yet */
  uint32_t other_policies; /* members that say they run another policy */
  uint64_t character_bytes;
  uint64_t sent, received, refused;
  uint64_t duplicates; /* valid messages with nothing new */
  uint64_t lost_events, policy_version;
  uint64_t conflicts[4][3]; /* by timestamp, priority, last_write or function; kept, replaced or merged */
} tl_peer_counts;

TL_API tl_status tl_peer_public_key(const uint8_t secret[TL_PEER_KEY_BYTES], uint8_t key[TL_PEER_KEY_BYTES],
                                    tl_error *error);

TL_API tl_status tl_peer_create(const tl_peer_options *options, tl_peer **peer, tl_error *error);
TL_API void tl_peer_destroy(tl_peer *peer);

/* Runs the peer's loop; with 0, only what is ready. */
TL_API void tl_peer_run(tl_peer *peer, double seconds);

/* Writes the whole character. It shows here at once, and is signed and sent when the peer next runs. Only the fields
 * that differ from what is shown contend with other peers' changes; of a new character, those that are not NULL. */
TL_API tl_status tl_peer_set(tl_peer *peer, const tl_character *character, tl_error *error);

/* What these four return lasts until the next call on the peer. NULL if there is none. */
TL_API const tl_character *tl_peer_get(tl_peer *peer, const char *id);
TL_API const tl_character *tl_peer_next(tl_peer *peer, size_t *cursor); /* from a cursor of 0, in no order */
TL_API const tl_peer_event *tl_peer_next_event(tl_peer *peer);
TL_API const tl_peer_counts *tl_peer_statistics(tl_peer *peer);

/* On failure the policy in force stays. A peer with sockets also reloads when a file is saved. */
TL_API tl_status tl_peer_reload(tl_peer *peer, tl_error *error);

/* For a peer with `send`. tl_peer_advance sets its clock, in seconds since 1970, and sends what is due. tl_peer_receive
 * takes one message, and gives TL_INVALID with the refusal's code if it is refused. */
TL_API tl_status tl_peer_advance(tl_peer *peer, double time, tl_error *error);
TL_API tl_status tl_peer_receive(tl_peer *peer, const uint8_t *bytes, size_t size, tl_error *error);

#endif
