/* Runs a peer over TCP: keeps its links, and sends over those whose other end has proved its key. */
#include <stdio.h>

#include "base/error.h"
#include "peer/peer.h"

/* A long exchange goes in slices, so that it neither stalls the loop nor overflows a slow link. */
enum { SIGNATURES_A_TURN = 32, QUEUED_MAX = 1 << 18 };

/* A program of the fixed format may say nothing to a caller until its timer fires, every 30 s by default. */
enum { SECONDS_TO_PROVE = 5, SECONDS_FOR_PLAIN_ANSWER = 65 };

/* Of accepted links. Together they stay under the mesh's limit, so that there is always room for one more. */
enum { UNPROVEN_MAX = 16, PROVEN_MAX_EACH = 2 };
_Static_assert(UNPROVEN_MAX + PROVEN_MAX_EACH * (TL_PEERS_MAX - 1) < TL_PEER_LINKS_MAX, "strangers cannot fill it");

#define EACH_LINK(link, peer)                                                                      \
  for (tl_peer_link *link = (peer)->links; link < (peer)->links + TL_COUNT((peer)->links); link++) \
    if (link->id)

static void choose_route(tl_peer *peer, int member, const char *cause);

static void end_link(tl_peer *peer, tl_peer_link *link, const char *cause) {
  int member = link->session.member;
  tl_mesh_close(peer->mesh, link->id);
  sodium_memzero(link, sizeof *link);
  if (member >= 0) choose_route(peer, member, cause);
}

static void end_unproven(tl_peer *peer, tl_peer_link *link, const char *code, const char *what_it_did) {
  char address[TL_ADDRESS_TEXT_MAX], text[2 * TL_ADDRESS_TEXT_MAX];
  tl_address_format(&link->remote, address);
  snprintf(text, sizeof text, "%s %s", address, what_it_did);
  tl_ledger_refuse(&peer->ledger, code, link->session.expected, text);
  end_link(peer, link, NULL);
}

static void tend(uv_timer_t *timer) {
  tl_peer *peer = timer->data;
  tl_ledger *ledger = &peer->ledger;
  uint8_t ready = 0;
  TL_EACH_BIT (member, ledger->linked) {
    if (tl_mesh_queued(peer->mesh, peer->routes[member]) < QUEUED_MAX) ready |= (uint8_t)TL_BIT(member);
  }
  tl_ledger_advance(ledger, tl_unix_nanoseconds());
  tl_ledger_flush(ledger, ready, SIGNATURES_A_TURN);
  tl_peer_tend_beacon(peer);
  double now = tl_now();
  EACH_LINK(link, peer) {
    double patience = ledger->is_plain && link->session.is_dialled ? SECONDS_FOR_PLAIN_ANSWER : SECONDS_TO_PROVE;
    if (link->session.member < 0 && now - link->opened > patience)
      end_unproven(peer, link, "UNPROVEN", "proved no key in time");
  }
  int64_t wait = tl_min(tl_min(ledger->next_due, ledger->next_exchange) - ledger->now, TL_SECOND);
  if (ledger->has_unsent) wait = ready == ledger->linked ? 0 : tl_min(wait, TL_SECOND / 100);
  peer->is_woken = false;
  tl_timer_arm(timer, tend, now + (double)wait / 1e9);
}

void tl_peer_wake(tl_peer *peer) {
  if (!peer->timer || peer->is_woken) return;
  peer->is_woken = true;
  tl_timer_arm(peer->timer, tend, 0);
}

static tl_peer_link *link_of(tl_peer *peer, tl_mesh_link id) {
  for (size_t i = 0; i < TL_COUNT(peer->links); i++)
    if (peer->links[i].id == id) return &peer->links[i];
  return NULL;
}

/* Two peers may each have dialled the other. An answered challenge is surer than a timestamp, one's own link is surer
   than the other's, and a newer one is likelier to be alive. */
static bool is_better(const tl_peer_link *a, const tl_peer_link *b) {
  if (a->session.has_answered != b->session.has_answered) return a->session.has_answered;
  return a->session.is_dialled != b->session.is_dialled ? a->session.is_dialled : a->id > b->id;
}

static void choose_route(tl_peer *peer, int member, const char *cause) {
  tl_ledger *ledger = &peer->ledger;
  const tl_peer_link *best = NULL;
  EACH_LINK(link, peer) {
    if (link->session.member == member && (!best || is_better(link, best))) best = link;
  }
  tl_mesh_link before = peer->routes[member];
  peer->routes[member] = best ? best->id : 0;
  uint8_t bit = (uint8_t)TL_BIT(member);
  ledger->linked = (uint8_t)(best ? ledger->linked | bit : ledger->linked & ~bit);
  if (best && best->id != before) tl_ledger_exchange(ledger, bit);
  if (!before != !best)
    tl_ledger_report(ledger, (tl_peer_event){TL_PEER_EVENT_LINK, NULL, ledger->members[member].name,
                                             best ? "UP" : "DOWN", cause, NULL});
  tl_peer_wake(peer);
}

static bool is_accepted(const tl_peer_link *link, int member) {
  return !link->session.is_dialled && link->session.member == member;
}

/* The oldest from the network that has the most goes, so that a crowd at one address pushes out only its own. */
static void limit_unproven(tl_peer *peer) {
  uint64_t networks[TL_COUNT(peer->links)];
  tl_peer_link *unproven[TL_COUNT(peer->links)], *chosen = NULL;
  size_t count = 0, most = 0;
  EACH_LINK(link, peer) {
    if (!is_accepted(link, -1)) continue;
    networks[count] = tl_network_hash(&link->remote, peer->ledger.hash_key);
    unproven[count++] = link;
  }
  for (size_t i = 0; count > UNPROVEN_MAX && i < count; i++) {
    size_t alike = 0;
    for (size_t j = 0; j < count; j++) alike += networks[j] == networks[i];
    if (!chosen || alike > most || (alike == most && unproven[i]->id < chosen->id)) chosen = unproven[i], most = alike;
  }
  if (chosen) end_unproven(peer, chosen, "TOO_MANY_LINKS", "made way for a newer link");
}

/* A member that keeps vanishing leaves links that seem to be up. */
static void limit_proven(tl_peer *peer, int member) {
  tl_peer_link *worst = NULL;
  size_t count = 0;
  EACH_LINK(link, peer) {
    if (!is_accepted(link, member)) continue;
    count++;
    if (!worst || is_better(worst, link)) worst = link;
  }
  if (count > PROVEN_MAX_EACH) end_link(peer, worst, "TOO_MANY_LINKS");
}

/* -1 if there is none. */
static int member_at(const tl_peer *peer, const tl_address *address) {
  for (int member = 0; member < peer->ledger.member_count; member++)
    if (tl_address_equal(&peer->addresses[member], address)) return member;
  return -1;
}

/* Sends what the session has left to send, and does as it asks. */
static void follow(tl_peer *peer, tl_peer_link *link, const char *cause_to_end) {
  if (peer->outgoing.count) tl_mesh_send(peer->mesh, link->id, peer->outgoing.items, peer->outgoing.count);
  if (cause_to_end) end_link(peer, link, cause_to_end);
}

static void link_up(void *context, tl_mesh_link id, const tl_address *remote, bool is_dialled) {
  tl_peer *peer = context;
  tl_peer_link *link = link_of(peer, 0);
  if (!link) {
    tl_mesh_close(peer->mesh, id);
    return;
  }
  *link = (tl_peer_link){.id = id, .remote = *remote, .opened = tl_now()};
  int expected = is_dialled ? member_at(peer, remote) : -1;
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  follow(peer, link,
         tl_peer_session_open(peer, &link->session, is_dialled,
                              expected < 0 ? NULL : peer->ledger.members[expected].name));
  limit_unproven(peer);
}

static void take_line(void *context, tl_mesh_link id, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_peer_link *link = link_of(peer, id);
  if (!link) return;
  bool was_proven = link->session.member >= 0;
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  follow(peer, link, tl_peer_session_take(peer, &link->session, bytes, size));
  int member = link->id ? link->session.member : -1;
  if (member < 0) return;
  if (!was_proven) {
    choose_route(peer, member, NULL);
    limit_proven(peer, member);
  }
  tl_peer_wake(peer);
}

static void link_down(void *context, tl_mesh_link id, tl_mesh_cause cause) {
  tl_peer *peer = context;
  tl_peer_link *link = id ? link_of(peer, id) : NULL;
  if (cause == TL_MESH_LINE_TOO_LONG || cause == TL_MESH_TOO_MANY_LINKS)
    tl_ledger_refuse(&peer->ledger, tl_mesh_cause_name(cause), NULL, NULL);
  if (cause == TL_MESH_OUT_OF_FILES)
    tl_ledger_refuse(&peer->ledger, tl_mesh_cause_name(cause), NULL, "raise the hard limit on open files");
  if (!link) return;
  if (link->session.member < 0 && link->session.is_dialled)
    end_unproven(peer, link, "UNPROVEN", "hung up: it may not have this peer's key");
  else
    end_link(peer, link, tl_mesh_cause_name(cause));
}

static void send_line(void *context, uint8_t member, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_peer_link *link = link_of(peer, peer->routes[member]);
  /* Without the memory, a new link and its full exchange make up for the message. */
  if (tl_peer_session_send(peer, &link->session, bytes, size))
    tl_mesh_send(peer->mesh, link->id, peer->outgoing.items, peer->outgoing.count);
  else
    tl_mesh_close(peer->mesh, link->id);
}

void tl_peer_move_member(tl_peer *peer, int member, const tl_address *address) {
  tl_address before = peer->addresses[member];
  if (tl_address_equal(&before, address) || tl_mesh_dial(peer->mesh, address, NULL) != TL_OK) return;
  peer->addresses[member] = *address;
  /* Anyone can announce, so the old address may be one at which another member really is. */
  if (!before.port || member_at(peer, &before) >= 0) return;
  tl_mesh_forget(peer->mesh, &before);
  EACH_LINK(link, peer) {
    if (link->session.is_dialled && link->session.member < 0 && tl_address_equal(&link->remote, &before))
      end_link(peer, link, NULL);
  }
}

tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error) {
  peer->ledger.send = send_line;
  peer->loop = options->loop ? options->loop : (peer->own_loop = tl_loop_create(options->allocator));
  if (!peer->loop || !(peer->timer = tl_timer_create(options->allocator, peer->loop, peer)))
    return tl_fail_memory(error);
  peer->started = tl_unix_nanoseconds();
  tl_address own = {0};
  if (options->listen) TL_TRY(tl_address_parse(options->listen, &own, error));
  tl_mesh_options mesh = {.line_max = options->plain ? TL_PEER_LINE_MAX : TL_PEER_ENCRYPTED_LINE_MAX,
                          .links_max = TL_PEER_LINKS_MAX,
                          .allocator = options->allocator,
                          .context = peer,
                          .up = link_up,
                          .line = take_line,
                          .down = link_down};
  TL_TRY(tl_mesh_open(peer->loop, options->listen ? &own : NULL, &mesh, &peer->mesh, error));
  if (options->listen) {
    tl_address_format(&own, peer->address);
    peer->ledger.counts.address = peer->address;
  }
  for (const tl_peer_member *member = options->members; member < options->members + options->member_count; member++) {
    int index = tl_ledger_member_named(&peer->ledger, member->name);
    if (index < 0 || !member->address) continue;
    TL_TRY(tl_address_parse(member->address, &peer->addresses[index], error));
    TL_TRY(tl_mesh_dial(peer->mesh, &peer->addresses[index], error));
    peer->addressed |= (uint8_t)TL_BIT(index);
  }
  tl_peer_wake(peer);
  return tl_peer_open_beacon(peer, options, own.port, error);
}

void tl_peer_run(tl_peer *peer, double seconds) {
  if (peer->loop) tl_loop_run(peer->ledger.memory.allocator, peer->loop, seconds);
}
