/* A peer: a ledger, with a policy, a clock and links around it. */
#pragma once

#include "peer/ledger.h"
#include "peer/session.h"
#include "policy/policy.h"
#include "uv/mesh.h"
#include "uv/udp.h"
#include "uv/watch.h"

enum { TL_PEER_EVENTS_MAX = 1024, TL_PEER_LINKS_MAX = 32 };

typedef struct tl_peer_link {
  tl_mesh_link id; /* 0 for a free place */
  tl_address remote;
  double opened;
  tl_peer_session session;
} tl_peer_link;

typedef struct tl_peer_beacon {
  tl_socket *socket;
  tl_address target;
  tl_peer_discovery own;
  double next; /* when to announce */
  char address[TL_ADDRESS_TEXT_MAX];
} tl_peer_beacon;

struct tl_peer {
  tl_ledger ledger;
  void (*send)(void *context, const char *to, const uint8_t *bytes, size_t size);
  void *context;
  uint8_t box_keys[TL_PEERS_MAX][crypto_box_BEFORENMBYTES];
  tl_bytes outgoing, decoded, clear; /* a line to send; one that came, before and after it is decrypted */

  char *policy_path;
  tl_schema *schema;
  tl_policy *policy;
  tl_watch *watch;

  uv_loop_t *loop, *own_loop;
  uv_timer_t *timer;
  bool is_woken;
  tl_mesh *mesh;
  tl_peer_link links[2 * TL_PEER_LINKS_MAX];
  tl_mesh_link routes[TL_PEERS_MAX];
  tl_address addresses[TL_PEERS_MAX]; /* given or discovered; with neither, the port is 0 */
  uint8_t addressed;                  /* a bit for each member whose address was given */
  int64_t started;
  char address[TL_ADDRESS_TEXT_MAX];
  tl_peer_beacon beacon;

  tl_peer_event *events[TL_PEER_EVENTS_MAX], *taken_event;
  uint64_t first_event, next_event;
  uint32_t refusals_queued;
  tl_character character;
  tl_stat stats[2][TL_PEER_STATS_MAX];
};

/* box.c. The second leaves the message in `outgoing`; the third is as tl_ledger_receive. */
tl_status tl_peer_make_box_keys(tl_peer *peer, tl_error *error);
bool tl_peer_box(tl_peer *peer, uint8_t member, const uint8_t *bytes, size_t size);
const char *tl_peer_unbox(tl_peer *peer, const uint8_t *line, size_t size);

/* events.c */
void tl_peer_queue_event(void *context, const tl_peer_event *event);

/* policy.c */
tl_status tl_peer_open_policy(tl_peer *peer, const char *path, tl_error *error);

/* merge.c */
bool tl_peer_merge(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                   tl_outcome *outcome, tl_peer_state **merged);

/* links.c */
tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error);
void tl_peer_wake(tl_peer *peer); /* there may be something to send */

/* Dials a member there, and no longer where it was last found. */
void tl_peer_move_member(tl_peer *peer, int member, const tl_address *address);

/* beacon.c */
tl_status tl_peer_open_beacon(tl_peer *peer, const tl_peer_options *options, uint16_t port, tl_error *error);
void tl_peer_tend_beacon(tl_peer *peer);
