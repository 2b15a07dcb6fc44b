/* Discovery. It is unsigned, so it only suggests where to dial a member; the keys still decide who is there. */
#include "base/error.h"
#include "peer/peer.h"

enum { SECONDS_BETWEEN = 5 };

static void hear(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  tl_peer_beacon *beacon = &peer->beacon;
  tl_ledger *ledger = &peer->ledger;
  tl_peer_message *message;
  tl_peer_discovery heard;
  if (tl_peer_parse(&ledger->memory, bytes, size, &message)) return;
  tl_peer_fault fault = tl_peer_discovery_open(&message->envelope, &heard);
  tl_release(message);
  if (fault || !heard.tcp_port || strcmp(heard.network_id, beacon->own.network_id) != 0) return;
  int member = tl_ledger_member_named(ledger, heard.peer_id);
  if (member < 0 || member == ledger->self || (ledger->linked | peer->addressed) & TL_BIT(member)) return;
  tl_address address = *from;
  address.port = heard.tcp_port;
  tl_peer_move_member(peer, member, &address);
}

void tl_peer_tend_beacon(tl_peer *peer) {
  tl_peer_beacon *beacon = &peer->beacon;
  tl_ledger *ledger = &peer->ledger;
  if (!beacon->target.port || tl_now() < beacon->next) return;
  beacon->next = tl_now() + SECONDS_BETWEEN;
  ledger->payload.count = ledger->line.count = 0;
  if (tl_peer_discovery_write(&ledger->memory, &beacon->own, &ledger->payload)) return;
  tl_peer_envelope envelope = {TL_PEER_DISCOVERY,     beacon->own.peer_id,   NULL,
                               ledger->payload.items, ledger->payload.count, tl_peer_time_from(ledger->now)};
  if (!tl_peer_envelope_write(&ledger->memory, &envelope, &ledger->line))
    tl_socket_send(beacon->socket, &beacon->target, ledger->line.items, ledger->line.count);
}

tl_status tl_peer_open_beacon(tl_peer *peer, const tl_peer_options *options, uint16_t port, tl_error *error) {
  tl_peer_beacon *beacon = &peer->beacon;
  if (!options->discovery_listen && !options->discovery_announce) return TL_OK;
  if (!options->discovery_listen) return tl_fail(error, TL_INVALID, "discovery needs an address to listen on");
  if (options->discovery_announce && !port)
    return tl_fail(error, TL_INVALID, "a peer that announces itself must listen");
  const char *network = options->network ? options->network : "tidelock";
  if (strlen(network) > TL_PEER_TEXT_MAX)
    return tl_fail(error, TL_INVALID, "network has over %d bytes", TL_PEER_TEXT_MAX);
  memcpy(beacon->own.network_id, network, strlen(network) + 1);
  memcpy(beacon->own.peer_id, options->name, strlen(options->name) + 1);
  beacon->own.tcp_port = port;
  tl_address address;
  TL_TRY(tl_address_parse(options->discovery_listen, &address, error));
  if (options->discovery_announce) TL_TRY(tl_address_parse(options->discovery_announce, &beacon->target, error));
  TL_TRY(tl_socket_open(options->allocator, peer->loop, &address, hear, peer, &beacon->socket, error));
  if (options->discovery_announce) tl_socket_allow_broadcast_to(beacon->socket, &beacon->target);
  tl_address_format(&address, beacon->address);
  peer->ledger.counts.discovery_address = beacon->address;
  return TL_OK;
}
