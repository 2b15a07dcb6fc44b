/* Watches the plaintext on both sides of the encryption, and bounds the bytes sent and the memory held. */
#include "../support/wrap.h"
#include "client/client.h"
#include "link/netcode/server.h"
#include "model.h"
#include "server/state.h"

/* The first covers the four versions of a policy that stay loaded. It and the second cover four states with long lists.
 */
enum { HOST_BYTES = 3 << 20, PLAYER_BYTES = 1 << 20, PAIR_BYTES = 16 << 10 };

WRAP(size_t, tl_netcode_connection_seal, tl_netcode_connection *peer, const uint8_t *bytes, size_t size,
     uint8_t *datagram) {
  player *p = player_named(((const tl_session *)peer->session)->player.identity);
  size_t sealed = REAL(tl_netcode_connection_seal)(peer, bytes, size, datagram);
  if (p->peer != peer->client_id) p->peer = peer->client_id, p->peer_tick = the.tick;
  p->bytes[the.tick] += (uint32_t)sealed;
  p->datagrams[the.tick]++;
  uint64_t digest = p->digests[the.tick] + size;
  for (size_t i = 0; i < size; i++) digest = (digest ^ bytes[i]) * 0x100000001B3U;
  p->digests[the.tick] = digest;
  if (asked.is_verbose) {
    char hex[2 * TL_PAYLOAD_MAX + 1] = "";
    for (size_t i = 0; i < size; i++) snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    trace("to player %d: %s", p->index, hex);
  }
  return sealed;
}

WRAP(void, tl_client_take_packet, tl_client *client, const uint8_t *bytes, size_t size, double now) {
  if (is_delivering_damage()) return fail("damage", "a client took a damaged datagram");
  REAL(tl_client_take_packet)(client, bytes, size, now);
}

WRAP(bool, tl_session_receive, tl_server *server, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  if (is_delivering_damage()) return fail("damage", "the host took a damaged datagram"), false;
  if (!REAL(tl_session_receive)(server, session, bytes, size, now))
    fail("connection", "the host could not read a sound packet of player %s", session->player.identity);
  return true;
}

/* Over each second that lies within one connection and one policy. */
void check_budget(const player *p) {
  int first = the.tick - (int)the.tick_rate + 1;
  uint32_t bytes = 0, datagrams = 0;
  if (first < p->peer_tick || first < the.reloaded || first < 1) return;
  for (int tick = first; tick <= the.tick; tick++) bytes += p->bytes[tick], datagrams += p->datagrams[tick];
  if (the.policy.budget > 0 && bytes > the.policy.budget)
    fail("budget", "player %d was sent %u bytes in a second, of %g", p->index, bytes, the.policy.budget);
  if (the.policy.packet_rate > 0 && datagrams > the.policy.packet_rate + 1)
    fail("budget", "player %d was sent %u datagrams in a second, of %g", p->index, datagrams, the.policy.packet_rate);
}

void check_memory(int64_t before) {
  int64_t held = heap_bytes() - before;
  int64_t most = HOST_BYTES + the.player_count * (PLAYER_BYTES + (int64_t)the.place_count * PAIR_BYTES);
  counted.peak_bytes = (uint64_t)tl_max((int64_t)counted.peak_bytes, held);
  if (held > most) fail("memory", "%" PRId64 " bytes are held, of %" PRId64, held, most);
}
