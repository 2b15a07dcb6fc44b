#include "client/client.h"

/* The longest that a packet waits for one it overtook, and the wait while the host's clock is unknown. */
#define HOLD_MAX 0.25
#define FIRST_HOLD 0.03

enum { DATAGRAMS_AT_ONCE = 16, PASTS_MAX = 4 };

static void begin(tl_client *client, const tl_allocator *allocator, const tl_client_port *port, void *transport) {
  client->memory.allocator = allocator;
  client->port = port;
  client->transport = transport;
  client->inbox = (tl_inbox){.memory = &client->memory, .context = client, .deliver = tl_client_decode};
  client->clock.delay_max = TL_DELAY_MAX;
  client->drawn_tick = (double)TL_NEVER;
  client->fastest_period = 1;
}

tl_client *tl_client_create(const tl_allocator *allocator, const tl_client_port *port, void *transport) {
  tl_client *client = tl_allocate_from(allocator, sizeof *client);
  if (client) begin(client, allocator, port, transport);
  return client;
}

static void forget_distant_past(tl_client *client) {
  tl_client *last = client;
  for (int kept = 0; kept < PASTS_MAX && last->past; kept++) last = last->past;
  if (!last->past) return;
  client->stats.lost_events += last->past->events.tail - last->past->events.head;
  tl_client_destroy(last->past);
  last->past = NULL;
}

/* Queued events point into the schema that they came with, so the old state lives on beside the new. */
bool tl_client_start_over(tl_client *client) {
  tl_client *past = tl_allocate(&client->memory, sizeof *past);
  if (!past) return false;
  tl_client_announce_the_end(client);
  *past = *client;
  memset(client, 0, sizeof *client);
  begin(client, past->memory.allocator, past->port, past->transport);
  past->transport = NULL;
  client->past = past;
  client->stats = past->stats;
  client->stats.avatar = client->stats.acknowledged = 0;
  client->state_bits = past->state_bits;
  client->tick_rate = past->tick_rate;
  client->retry = past->retry;
  tl_client_predict(client, past->messages.prediction.step, past->messages.prediction.context);
  forget_distant_past(client);
  return true;
}

void tl_client_destroy(tl_client *client) {
  if (!client) return;
  if (client->transport) client->port->close(client->transport);
  tl_client_destroy(client->past);
  while (client->replicas.count) tl_replica_destroy(client, client->replicas.items[0]);
  tl_client_drop_events(client);
  tl_client_requests_destroy(client);
  tl_unpacked_destroy(&client->requests_unpacked);
  tl_client_messages_destroy(client);
  tl_clip_library_destroy(&client->clip_library);
  for (uint32_t k = 0; client->pools && k < client->schema->kinds.count; k++) {
    tl_pool_destroy(&client->pools[k].nodes);
    tl_pool_destroy(&client->pools[k].replicas);
  }
  tl_schema_destroy(client->schema);
  tl_inbox_destroy(&client->inbox);
  tl_receiver_destroy(&client->receiver);
  tl_map_destroy(&client->place_of);
  void *blocks[] = {client->pools,
                    client->blank,
                    client->slots.items,
                    client->replicas.items,
                    client->noted.items,
                    client->updates.items,
                    client->events.items,
                    client->heap.items,
                    client->ids.items,
                    client->unsorted_ids.items,
                    client->state_buffer.items.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
  tl_release(client);
}

/* Nothing more will come, so the game is told at once of all that waits for the playback. */
static void play_out(tl_client *client) {
  tl_clock_finish(&client->clock, (double)(client->newest_tick + 1) / client->tick_rate);
  tl_client_announce_the_rest(client);
}

void tl_client_disconnect(tl_client *client, const char *reason) {
  if (client->stats.connection == TL_DISCONNECTED) return;
  client->stats.connection = TL_DISCONNECTED;
  client->stats.reason = reason;
  /* Memory can run out in the middle of any change. */
  if (client->tick_rate > 0 && strcmp(reason, "OUT_OF_MEMORY") != 0) play_out(client);
  tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = reason});
}

void tl_client_take_packet(tl_client *client, const uint8_t *bytes, size_t size, double now) {
  if (client->stats.connection == TL_DISCONNECTED) {
    client->inbox.ack_is_due |= !strcmp(client->stats.reason, "KICKED");
    return;
  }
  tl_payload_prefix prefix = {0};
  tl_code_prefix(TL_READING(&((tl_reader){.bytes = bytes, .size = size})), &prefix, 0, client->newest_tick);
  bool is_timed = !prefix.is_fragment && client->clock.samples;
  int64_t tick = prefix.tick;
  double sent = is_timed ? (double)tick / client->tick_rate : 0;
  double wait = is_timed ? tl_clock_overdue(&client->clock, sent) - now : FIRST_HOLD + 4 * client->clock.deviation;
  if (is_timed && client->clock.held > 0) {
    tl_clock_resume(&client->clock, sent);
    client->drawn_tick = client->clock.drawn * client->tick_rate;
  }
  tl_arrival arrival = tl_inbox_receive(&client->inbox, bytes, size, now, now + tl_bound(wait, 0, HOLD_MAX));
  /* One that came too late says the most about jitter. */
  if (arrival == TL_ARRIVAL_LATE && is_timed && tick <= client->newest_tick) tl_clock_sample(&client->clock, sent, now);
  client->stats.dropped += arrival == TL_ARRIVAL_MALFORMED || arrival == TL_ARRIVAL_REPEATED;
  if (arrival == TL_ARRIVAL_REPEATED) return;
  client->stats.wire_bytes += tl_wire_size(size, client->datagrams++);
  client->stats.packets++;
}

void tl_client_acknowledge(tl_client *client, double now) {
  /* A host that kicked it sends on until it hears that the last packet came. */
  bool is_connected = client->stats.connection != TL_DISCONNECTED;
  if (!is_connected && !client->inbox.ack_is_due) return;
  tl_inbox_release(&client->inbox, now);
  for (int sent = 0; sent < DATAGRAMS_AT_ONCE; sent++) {
    uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK];
    tl_writer writer = {.bytes = bytes};
    bool has_more = is_connected && tl_client_has_upstream(client, now);
    if (!tl_inbox_write_ack(&client->inbox, now, has_more, &writer)) return;
    if (has_more) tl_client_write_upstream(client, now, &writer);
    client->port->send(client->transport, bytes, tl_whole_bytes(writer.bits));
    client->stats.packets_sent++;
  }
}

void tl_client_frame(tl_client *client) {
  if (!client->transport) return;
  double now = client->port->pump(client->transport);
  tl_client_acknowledge(client, now);
  if (!client->clock.samples) return;
  client->clock.cover = (client->fastest_period + 1) / client->tick_rate;
  tl_clock_advance(&client->clock, now);
  client->drawn_tick = client->clock.drawn * client->tick_rate;
  tl_client_announce(client);
  tl_prediction_update(client, now);
  tl_client_age_overlays(client);
}

const tl_client_stats *tl_client_statistics(tl_client *client) {
  tl_client_stats *stats = &client->stats;
  stats->state_bytes = (client->state_bits + 7) / 8;
  stats->tick_rate = client->tick_rate;
  stats->loss = client->inbox.loss;
  stats->jitter = client->clock.deviation;
  stats->delay = tl_clock_delay(&client->clock);
  stats->time = client->clock.drawn;
  return stats;
}
