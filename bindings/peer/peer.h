/* The state of a tl_peer: a ledger of writes (core/peer), with a policy, a clock and links around it. */
#pragma once

#include "peer/ledger.h"
#include "peer/links.h"
#include "policy/policy.h"
#include "uv/udp.h"
#include "uv/watch.h"

enum { TL_PEER_EVENTS_MAX = 1024, TL_PEER_LINKS_MAX = 32 };

/* Announces this peer by UDP, and listens for the announcements of others. */
typedef struct tl_discovery_state {
  tl_socket *socket;
  tl_address target;
  tl_peer_discovery own;
  double next; /* when to announce */
  char address[TL_ADDRESS_TEXT_MAX];
} tl_discovery_state;

struct tl_peer {
  tl_ledger ledger;
  void (*send)(void *context, const char *to, const uint8_t *bytes, size_t size); /* only in a manual peer */
  void *context;
  uint8_t box_keys[TL_PEERS_MAX][crypto_box_BEFORENMBYTES];
  tl_bytes outgoing, decoded, clear; /* a line to send; and one received, before and after it is decrypted */

  char *policy_path;
  tl_schema *schema;
  tl_policy *policy;
  tl_watch *watch;

  uv_loop_t *loop, *own_loop;
  uv_timer_t *timer;
  bool is_woken; /* the timer is about to fire */
  tl_peer_links *links;
  tl_peer_link *best_links[TL_PEERS_MAX]; /* the link on which each member is sent to, or NULL */
  tl_address addresses[TL_PEERS_MAX];     /* given or discovered; with neither, the port is 0 */
  uint8_t addressed;                      /* a bit for each member whose address was given */
  int64_t started;
  char address[TL_ADDRESS_TEXT_MAX];
  tl_discovery_state discovery;

  tl_peer_event *events[TL_PEER_EVENTS_MAX], *taken_event;
  uint64_t first_event, next_event;
  uint32_t refusals_queued;
  tl_character character; /* the last one read */
};

/* ---- network.c ---- */

tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error);

/* Says that there may be something to send. */
void tl_peer_wake(tl_peer *peer);

/* ---- policy.c ---- */

tl_status tl_peer_open_policy(tl_peer *peer, const char *path, tl_error *error);

/* The ledger's `resolve` callback, which calls the policy's function. */
bool tl_peer_merge(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                   tl_outcome *outcome, tl_peer_state **merged);
