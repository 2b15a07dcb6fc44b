/* Runs a peer over TCP: learns who is at the end of each link, and sends when there is something to send. */
#include "base/error.h"
#include "host/peer/peer.h"

/* A long exchange goes in slices, so that it neither stalls the loop nor overflows a slow link. */
enum { SIGNATURES_A_TURN = 32, QUEUED_MAX = 1 << 18, SECONDS_TO_IDENTIFY = 5 };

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
  for (const tl_peer_link *link = peer->links; link < peer->links + TL_COUNT(peer->links); link++)
    if (link->id && link->member < 0 && now - link->opened > SECONDS_TO_IDENTIFY) tl_mesh_close(peer->mesh, link->id);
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

/* Two peers may each have dialled the other. One's own link is surer, and a newer one likelier to be alive. */
static void choose_route(tl_peer *peer, int member, const char *cause) {
  tl_ledger *ledger = &peer->ledger;
  const tl_peer_link *best = NULL;
  for (const tl_peer_link *link = peer->links; link < peer->links + TL_COUNT(peer->links); link++) {
    if (!link->id || link->member != member) continue;
    if (!best || (link->is_dialled != best->is_dialled ? link->is_dialled : link->id > best->id)) best = link;
  }
  tl_mesh_link before = peer->routes[member];
  peer->routes[member] = best ? best->id : 0;
  uint8_t bit = (uint8_t)TL_BIT(member);
  ledger->linked = (uint8_t)(best ? ledger->linked | bit : ledger->linked & ~bit);
  if (best && best->id != before) tl_ledger_exchange(ledger, bit);
  if (!before != !best)
    tl_ledger_report(
        ledger, (tl_peer_event){TL_PEER_EVENT_LINK, NULL, ledger->members[member].name, best ? "UP" : "DOWN", cause});
  tl_peer_wake(peer);
}

static void link_up(void *context, tl_mesh_link id, const tl_address *remote, bool is_dialled) {
  (void)remote;
  tl_peer *peer = context;
  tl_peer_link *link = link_of(peer, 0);
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  if (!link || !tl_ledger_write_hello(&peer->ledger)) {
    tl_mesh_close(peer->mesh, id);
    return;
  }
  *link = (tl_peer_link){id, -1, is_dialled, tl_now()};
  peer->ledger.counts.sent++;
  tl_mesh_send(peer->mesh, id, peer->ledger.line.items, peer->ledger.line.count);
}

static void take_line(void *context, tl_mesh_link id, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_peer_link *link = link_of(peer, id);
  uint8_t sender = 0;
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  if (tl_ledger_receive(&peer->ledger, bytes, size, &sender)) return;
  if (link && link->member < 0) {
    link->member = sender;
    choose_route(peer, sender, NULL);
  }
  tl_peer_wake(peer);
}

static void link_down(void *context, tl_mesh_link id, tl_mesh_cause cause) {
  tl_peer *peer = context;
  tl_peer_link *link = id ? link_of(peer, id) : NULL;
  if (cause == TL_MESH_LINE_TOO_LONG || cause == TL_MESH_TOO_MANY_LINKS) {
    peer->ledger.counts.refused++;
    tl_ledger_report(&peer->ledger, (tl_peer_event){.type = TL_PEER_EVENT_REFUSAL, .code = tl_mesh_cause_name(cause)});
  }
  if (!link) return;
  link->id = 0;
  if (link->member >= 0) choose_route(peer, link->member, tl_mesh_cause_name(cause));
}

static void send_line(void *context, uint8_t member, const uint8_t *bytes, size_t size) {
  const tl_peer *peer = context;
  tl_mesh_send(peer->mesh, peer->routes[member], bytes, size);
}

tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error) {
  peer->ledger.send = send_line;
  peer->loop = options->loop ? options->loop : (peer->own_loop = tl_loop_create(options->allocator));
  if (!peer->loop || !(peer->timer = tl_timer_create(options->allocator, peer->loop, peer)))
    return tl_fail_memory(error);
  tl_address own = {0}, other;
  if (options->listen) TL_TRY(tl_address_parse(options->listen, &own, error));
  tl_mesh_options mesh = {.links_max = TL_PEER_LINKS_MAX,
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
    if (!member->address) continue;
    TL_TRY(tl_address_parse(member->address, &other, error));
    TL_TRY(tl_mesh_dial(peer->mesh, &other, error));
    for (int i = 0; i < peer->ledger.member_count; i++)
      if (!strcmp(peer->ledger.members[i].name, member->name)) peer->addressed |= (uint8_t)TL_BIT(i);
  }
  tl_peer_wake(peer);
  return tl_peer_open_beacon(peer, options, own.port, error);
}

void tl_peer_run(tl_peer *peer, double seconds) {
  if (peer->loop) tl_loop_run(peer->ledger.memory.allocator, peer->loop, seconds);
}
