/* A peer: a ledger, with a policy, a clock and links around it. */
#pragma once

#include "authority/peer_ledger.h"
#include "lua/policy/policy.h"
#include "uv/mesh.h"
#include "uv/udp.h"
#include "uv/watch.h"

enum { TL_PEER_EVENTS_MAX = 1024, TL_PEER_LINKS_MAX = 32 };

typedef struct tl_peer_link {
  tl_mesh_link id; /* 0 for a free place */
  int member;      /* -1 until a sound message has come over it */
  bool is_dialled;
  double opened;
} tl_peer_link;

typedef struct tl_peer_beacon {
  tl_socket *socket;
  tl_address target, found[TL_PEERS_MAX];
  uint8_t has_found; /* a bit for each member */
  tl_peer_discovery own;
  double next; /* when to announce */
  char address[TL_ADDRESS_TEXT_MAX];
} tl_peer_beacon;

struct tl_peer {
  tl_ledger ledger;
  void (*send)(void *context, const char *to, const uint8_t *bytes, size_t size);
  void *context;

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
  uint8_t addressed; /* a bit for each member whose address was given */
  char address[TL_ADDRESS_TEXT_MAX];
  tl_peer_beacon beacon;

  tl_peer_event *events[TL_PEER_EVENTS_MAX], *taken_event;
  uint64_t first_event, next_event;
  tl_character character;
  tl_stat stats[2][TL_PEER_STATS_MAX];
};

/* events.c */
void tl_peer_queue_event(void *context, const tl_peer_event *event);

/* policy.c */
tl_status tl_peer_open_policy(tl_peer *peer, const char *path, tl_error *error);

/* merge.c */
bool tl_peer_merge(void *context, const tl_ledger_side *held, const tl_ledger_side *incoming, tl_outcome *outcome,
                   tl_peer_state **merged);

/* links.c */
tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error);
void tl_peer_wake(tl_peer *peer); /* there may be something to send */

/* beacon.c */
tl_status tl_peer_open_beacon(tl_peer *peer, const tl_peer_options *options, uint16_t port, tl_error *error);
void tl_peer_tend_beacon(tl_peer *peer);
