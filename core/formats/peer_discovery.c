#include <math.h>
#include <string.h>

#include "formats/peer_json.h"

tl_peer_fault tl_peer_discovery_write(tl_memory *memory, const tl_peer_discovery *discovery, tl_bytes *out) {
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  tl_peer_put_text(&writer, "{\"networkId\":", discovery->network_id);
  tl_peer_put_text(&writer, ",\"peerId\":", discovery->peer_id);
  tl_peer_put_number(&writer, ",\"tcpPort\":", discovery->tcp_port, false);
  tl_peer_put(&writer, "}");
  return tl_peer_writer_end(&writer);
}

tl_peer_fault tl_peer_discovery_open(const tl_peer_envelope *envelope, tl_peer_discovery *discovery) {
  if (strcmp(envelope->type, TL_PEER_DISCOVERY) != 0) return TL_PEER_WRONG_TYPE;
  tl_peer_fault fault = TL_PEER_SOUND;
  json_t *root = tl_peer_load(&fault, envelope->payload, envelope->payload_size);
  tl_peer_get_text(&fault, root, "networkId", discovery->network_id);
  tl_peer_get_text(&fault, root, "peerId", discovery->peer_id);
  double port = json_real_value(tl_peer_get_field(&fault, root, "tcpPort", JSON_REAL));
  json_decref(root);
  if (port < 1 || port > UINT16_MAX || port != floor(port)) tl_peer_blame(&fault, TL_PEER_BAD_NUMBER);
  discovery->tcp_port = fault ? 0 : (uint16_t)port;
  return fault;
}
