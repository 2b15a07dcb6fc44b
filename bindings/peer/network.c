/* Runs a peer over TCP: has each link prove its key, limits the links that have not, picks the best link to each member
 * and sends the ledger's writes on it. Members with no given address are found by discovery. */
#include <stdio.h>

#include "peer/peer.h"

/* A long exchange goes in slices, so that it neither stalls the loop nor overflows a slow link. */
enum { SIGNATURES_A_TURN = 32, QUEUED_MAX = 1 << 18 };

/* A program that knows only the fixed format may send nothing until its timer fires, every 30 s by default. */
enum { SECONDS_TO_PROVE = 5, SECONDS_FOR_PLAIN_ANSWER = 65 };

enum { ANNOUNCE_SECONDS = 5 };

/* Limits on accepted links. Together they stay under TL_PEER_LINKS_MAX, so that there is always room for one more. */
enum { UNPROVEN_MAX = 16, PROVEN_MAX_EACH = 2 };
_Static_assert(UNPROVEN_MAX + PROVEN_MAX_EACH * (TL_PEERS_MAX - 1) < TL_PEER_LINKS_MAX, "unproven links leave room");

/* The links that are up and that this file has not ended, oldest first. */
#define EACH_LINK(link, peer)                                               \
  for (tl_peer_link *link = (peer)->links->oldest; link; link = link->next) \
    if (link->secure.is_open)

/* Two peers may each have dialled the other. An answered challenge is surer than a timestamp, a link that this peer
 * dialled is surer than one it accepted, and a newer link is likelier to be alive. */
static bool is_better(const tl_peer_link *newer, const tl_peer_link *older) {
  if (newer->secure.has_answered != older->secure.has_answered) return newer->secure.has_answered;
  return newer->is_dialled || !older->is_dialled;
}

static void choose_best_link(tl_peer *peer, int member, const char *cause) {
  tl_ledger *ledger = &peer->ledger;
  tl_peer_link *best = NULL;
  EACH_LINK(link, peer) {
    if (link->secure.member == member && (!best || is_better(link, best))) best = link;
  }
  const tl_peer_link *before = peer->best_links[member];
  peer->best_links[member] = best;
  uint8_t bit = (uint8_t)TL_BIT(member);
  ledger->linked = (uint8_t)(best ? ledger->linked | bit : ledger->linked & ~bit);
  if (best && best != before) tl_ledger_exchange(ledger, bit);
  if (!before != !best)
    tl_ledger_report(ledger, (tl_peer_event){TL_PEER_EVENT_LINK, NULL, ledger->members[member].name,
                                             best ? "UP" : "DOWN", cause, NULL});
  tl_peer_wake(peer);
}

static void end_link(tl_peer *peer, tl_peer_link *link, const char *cause) {
  int member = link->secure.member;
  TL_ASSERT(link->secure.is_open);
  tl_peer_link_close(link);
  sodium_memzero(&link->secure, sizeof link->secure);
  if (member >= 0) choose_best_link(peer, member, cause);
}

static void end_unproven(tl_peer *peer, tl_peer_link *link, const char *code, const char *what_it_did) {
  char address[TL_ADDRESS_TEXT_MAX], text[2 * TL_ADDRESS_TEXT_MAX];
  tl_address_format(&link->remote, address);
  snprintf(text, sizeof text, "%s %s", address, what_it_did);
  tl_ledger_refuse(&peer->ledger, code, link->secure.expected, text);
  end_link(peer, link, NULL);
}

static void announce_if_due(tl_peer *peer) {
  tl_discovery_state *discovery = &peer->discovery;
  tl_ledger *ledger = &peer->ledger;
  if (!discovery->target.port || tl_now() < discovery->next) return;
  discovery->next = tl_now() + ANNOUNCE_SECONDS;
  ledger->payload.count = ledger->line.count = 0;
  if (tl_peer_discovery_write(&ledger->memory, &discovery->own, &ledger->payload)) return;
  tl_peer_envelope envelope = {TL_PEER_DISCOVERY,     discovery->own.peer_id, NULL,
                               ledger->payload.items, ledger->payload.count,  tl_peer_time_from(ledger->now)};
  if (!tl_peer_envelope_write(&ledger->memory, &envelope, &ledger->line))
    tl_socket_send(discovery->socket, &discovery->target, ledger->line.items, ledger->line.count);
}

static void on_timer(uv_timer_t *timer) {
  tl_peer *peer = timer->data;
  tl_ledger *ledger = &peer->ledger;
  uint8_t ready = 0;
  TL_EACH_BIT (member, ledger->linked) {
    const tl_channel *channel = peer->best_links[member]->channel;
    if (!channel || tl_channel_backlog(channel) < QUEUED_MAX) ready |= (uint8_t)TL_BIT(member);
  }
  tl_ledger_advance(ledger, tl_unix_nanoseconds());
  tl_ledger_flush(ledger, ready, SIGNATURES_A_TURN);
  announce_if_due(peer);
  double now = tl_now();
  EACH_LINK(link, peer) {
    double timeout = ledger->is_plain && link->is_dialled ? SECONDS_FOR_PLAIN_ANSWER : SECONDS_TO_PROVE;
    if (link->secure.member < 0 && now - link->up_at > timeout)
      end_unproven(peer, link, "UNPROVEN", "proved no key in time");
  }
  int64_t wait = tl_min(tl_min(ledger->next_due, ledger->next_exchange) - ledger->now, TL_SECOND);
  if (ledger->has_unsent) wait = ready == ledger->linked ? 0 : tl_min(wait, TL_SECOND / 100);
  peer->is_woken = false;
  tl_timer_arm(timer, on_timer, now + (double)wait / 1e9);
}

void tl_peer_wake(tl_peer *peer) {
  if (!peer->timer || peer->is_woken) return;
  peer->is_woken = true;
  tl_timer_arm(peer->timer, on_timer, 0);
}

static bool is_accepted(const tl_peer_link *link, int member) {
  return !link->is_dialled && link->secure.member == member;
}

/* Drops the oldest unproven link of the network that has the most, so that a flood from one address displaces only its
 * own links. */
static void limit_unproven(tl_peer *peer) {
  uint64_t networks[UNPROVEN_MAX + 1];
  tl_peer_link *unproven[UNPROVEN_MAX + 1], *chosen = NULL;
  size_t count = 0, most = 0;
  EACH_LINK(link, peer) {
    if (!is_accepted(link, -1)) continue;
    TL_ASSERT(count <= UNPROVEN_MAX);
    networks[count] = tl_network_hash(&link->remote, peer->ledger.hash_key);
    unproven[count++] = link;
  }
  for (size_t i = 0; count > UNPROVEN_MAX && i < count; i++) {
    size_t alike = 0;
    for (size_t j = 0; j < count; j++) alike += networks[j] == networks[i];
    if (alike > most) chosen = unproven[i], most = alike;
  }
  if (chosen) end_unproven(peer, chosen, "TOO_MANY_LINKS", "made way for a newer link");
}

/* A member that keeps vanishing leaves links that seem to be up, so the worst of its links is dropped. */
static void limit_proven(tl_peer *peer, int member) {
  tl_peer_link *worst = NULL;
  size_t count = 0;
  EACH_LINK(link, peer) {
    if (!is_accepted(link, member)) continue;
    count++;
    if (!worst || !is_better(link, worst)) worst = link;
  }
  if (count > PROVEN_MAX_EACH) end_link(peer, worst, "TOO_MANY_LINKS");
}

/* The member that is dialled at that address, or -1. */
static int member_at(const tl_peer *peer, const tl_address *address) {
  for (int member = 0; member < peer->ledger.member_count; member++)
    if (tl_address_equal(&peer->addresses[member], address)) return member;
  return -1;
}

/* Sends the line that the handshake left in `outgoing`, if any, and then ends the link if there is a cause. */
static void send_reply(tl_peer *peer, tl_peer_link *link, const char *cause_to_end) {
  if (peer->outgoing.count) tl_peer_link_send(link, peer->outgoing.items, peer->outgoing.count);
  if (cause_to_end) end_link(peer, link, cause_to_end);
}

static void on_link_up(void *context, tl_peer_link *link) {
  tl_peer *peer = context;
  int expected = link->is_dialled ? member_at(peer, &link->remote) : -1;
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  send_reply(peer, link,
             tl_secure_link_open(peer, &link->secure, link->is_dialled,
                                 expected < 0 ? NULL : peer->ledger.members[expected].name));
  limit_unproven(peer);
}

static void on_line(void *context, tl_peer_link *link, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  TL_ASSERT(link->secure.is_open);
  bool was_proven = link->secure.member >= 0;
  tl_ledger_advance(&peer->ledger, tl_unix_nanoseconds());
  send_reply(peer, link, tl_secure_link_receive(peer, &link->secure, bytes, size));
  int member = link->secure.is_open ? link->secure.member : -1;
  if (member < 0) return;
  if (!was_proven) {
    choose_best_link(peer, member, NULL);
    limit_proven(peer, member);
  }
  tl_peer_wake(peer);
}

static void on_link_down(void *context, tl_peer_link *link, const char *cause) {
  tl_peer *peer = context;
  if (!link || !strcmp(cause, "LINE_TOO_LONG"))
    tl_ledger_refuse(&peer->ledger, cause, NULL,
                     !strcmp(cause, "OUT_OF_FILES") ? "raise the hard limit on open files" : NULL);
  if (!link || !link->secure.is_open) return;
  if (link->secure.member < 0 && link->is_dialled)
    end_unproven(peer, link, "UNPROVEN", "hung up: it may not have this peer's key");
  else
    end_link(peer, link, cause);
}

static void send_line(void *context, uint8_t member, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_peer_link *link = peer->best_links[member];
  TL_ASSERT(link && link->secure.member == member);
  /* If memory runs out the link is closed, so that the full exchange on the next link makes up for the message. */
  if (tl_secure_link_send(peer, &link->secure, bytes, size))
    tl_peer_link_send(link, peer->outgoing.items, peer->outgoing.count);
  else
    tl_peer_link_close(link);
}

/* Dials a member at a new address, and no longer where it was last found. */
static void move_member(tl_peer *peer, int member, const tl_address *address) {
  tl_address before = peer->addresses[member];
  if (tl_address_equal(&before, address) || tl_peer_links_dial(peer->links, address, NULL) != TL_OK) return;
  peer->addresses[member] = *address;
  /* Anyone can announce, so the old address may be one at which another member really is. */
  if (!before.port || member_at(peer, &before) >= 0) return;
  tl_peer_links_forget(peer->links, &before);
  EACH_LINK(link, peer) {
    if (link->is_dialled && link->secure.member < 0 && tl_address_equal(&link->remote, &before))
      end_link(peer, link, NULL);
  }
}

/* Announcements are unsigned, so they only suggest where to dial a member; the keys still decide who is there. */
static void on_announcement(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_discovery_state *discovery = &peer->discovery;
  tl_ledger *ledger = &peer->ledger;
  tl_peer_message *message;
  tl_peer_discovery heard;
  if (tl_peer_parse(&ledger->memory, bytes, size, &message)) return;
  tl_peer_fault fault = tl_peer_discovery_open(&message->envelope, &heard);
  tl_release(message);
  if (fault || !heard.tcp_port || strcmp(heard.network_id, discovery->own.network_id) != 0) return;
  int member = tl_ledger_member_named(ledger, heard.peer_id);
  if (member < 0 || member == ledger->self || (ledger->linked | peer->addressed) & TL_BIT(member)) return;
  tl_address address = *from;
  address.port = heard.tcp_port;
  move_member(peer, member, &address);
}

static tl_status open_discovery(tl_peer *peer, const tl_peer_options *options, uint16_t port, tl_error *error) {
  tl_discovery_state *discovery = &peer->discovery;
  if (!options->discovery_listen && !options->discovery_announce) return TL_OK;
  if (!options->discovery_listen) return tl_fail(error, TL_INVALID, "discovery needs an address to listen on");
  if (options->discovery_announce && !port)
    return tl_fail(error, TL_INVALID, "a peer that announces itself must listen");
  const char *network = options->network ? options->network : "tidelock";
  if (strlen(network) > TL_PEER_TEXT_MAX)
    return tl_fail(error, TL_INVALID, "network has over %d bytes", TL_PEER_TEXT_MAX);
  memcpy(discovery->own.network_id, network, strlen(network) + 1);
  memcpy(discovery->own.peer_id, options->name, strlen(options->name) + 1);
  discovery->own.tcp_port = port;
  tl_address address;
  TL_TRY(tl_address_parse(options->discovery_listen, &address, error));
  if (options->discovery_announce) TL_TRY(tl_address_parse(options->discovery_announce, &discovery->target, error));
  TL_TRY(tl_socket_open(options->allocator, peer->loop, &address, on_announcement, peer, &discovery->socket, error));
  if (options->discovery_announce) tl_socket_allow_broadcast_to(discovery->socket, &discovery->target);
  tl_address_format(&address, discovery->address);
  peer->ledger.counts.discovery_address = discovery->address;
  return TL_OK;
}

tl_status tl_peer_open_links(tl_peer *peer, const tl_peer_options *options, tl_error *error) {
  peer->ledger.send = send_line;
  peer->loop = options->loop ? options->loop : (peer->own_loop = tl_loop_create(options->allocator));
  if (!peer->loop || !(peer->timer = tl_timer_create(options->allocator, peer->loop, peer)))
    return tl_fail_memory(error);
  peer->started = tl_unix_nanoseconds();
  tl_address own = {0};
  if (options->listen) TL_TRY(tl_address_parse(options->listen, &own, error));
  tl_peer_links_options links = {.line_max = options->plain ? TL_PEER_LINE_MAX : TL_PEER_ENCRYPTED_LINE_MAX,
                                 .queue_max = 4 << 20,
                                 .links_max = TL_PEER_LINKS_MAX,
                                 .retry_min = 0.1,
                                 .retry_max = 5,
                                 .allocator = options->allocator,
                                 .context = peer,
                                 .up = on_link_up,
                                 .line = on_line,
                                 .down = on_link_down};
  TL_TRY(tl_peer_links_open(peer->loop, options->listen ? &own : NULL, &links, &peer->links, error));
  if (options->listen) {
    tl_address_format(&own, peer->address);
    peer->ledger.counts.address = peer->address;
  }
  for (const tl_peer_member *member = options->members; member < options->members + options->member_count; member++) {
    int index = tl_ledger_member_named(&peer->ledger, member->name);
    if (index < 0 || !member->address) continue;
    TL_TRY(tl_address_parse(member->address, &peer->addresses[index], error));
    TL_TRY(tl_peer_links_dial(peer->links, &peer->addresses[index], error));
    peer->addressed |= (uint8_t)TL_BIT(index);
  }
  tl_peer_wake(peer);
  return open_discovery(peer, options, own.port, error);
}

void tl_peer_run(tl_peer *peer, double seconds) {
  if (peer->loop) tl_loop_run(peer->ledger.memory.allocator, peer->loop, seconds);
}
