/* A client that is about to close first sees its events and writes through to the host. */
#include "client/client.h"

static bool owes_messages(const tl_client *client) {
  return client->transport && client->stats.connection == TL_CONNECTED && client->messages.sender.bytes.count;
}

bool tl_client_drain(tl_client *client) {
  client->retry.attempts_max = 0;
  client->retry.stage = TL_RETRY_IDLE;
  if (client->stats.connection == TL_RECONNECTING) tl_client_disconnect(client, client->stats.reason);
  if (owes_messages(client)) {
    double now = client->port->pump(client->transport);
    tl_client_acknowledge(client, now);
    double answer_time = client->stats.rtt + client->fastest_period / client->tick_rate;
    if (owes_messages(client))
      return tl_drain_has_expired(&client->drain, client->messages.sender.delivered, answer_time, now);
  }
  client->drain = (tl_drain){0};
  return true;
}
