#include "client/client.h"

enum { PREVIOUS_CLIENTS_MAX = 4 };

static void begin(tl_client *client, const tl_allocator *allocator, const tl_client_driver *driver, void *transport) {
  client->memory.allocator = allocator;
  client->driver = driver;
  client->transport = transport;
  client->receive.inbox = (tl_inbox){.memory = &client->memory, .context = client, .deliver = tl_client_decode};
  client->playback.clock.delay_max = TL_DELAY_MAX;
  client->playback.tick = (double)TL_NEVER;
  client->host.report.fastest_period = 1;
}

tl_client *tl_client_create(const tl_allocator *allocator, const tl_client_driver *driver, void *transport) {
  tl_client *client = tl_allocate_from(allocator, sizeof *client);
  if (!client) return NULL;
  begin(client, allocator, driver, transport);
  tl_prediction_start(client, NULL);
  return client;
}

static void limit_previous(tl_client *client) {
  tl_client *last = client;
  for (int kept = 0; kept < PREVIOUS_CLIENTS_MAX && last->previous; kept++) last = last->previous;
  if (!last->previous) return;
  client->stats.lost_events += last->previous->events.queue.tail - last->previous->events.queue.head;
  tl_client_destroy(last->previous);
  last->previous = NULL;
}

/* Queued events point into the schema that they came with, so the old state lives on beside the new. */
bool tl_client_start_over(tl_client *client) {
  tl_client *previous = tl_allocate(&client->memory, sizeof *previous);
  if (!previous) return false;
  tl_client_announce_the_end(client);
  *previous = *client;
  memset(client, 0, sizeof *client);
  begin(client, previous->memory.allocator, previous->driver, previous->transport);
  previous->transport = NULL;
  client->connection = previous->connection;
  client->previous = previous;
  client->stats = previous->stats;
  client->stats.avatar = client->stats.acknowledged = 0;
  client->receive.state_bits = previous->receive.state_bits;
  client->host.tick_rate = previous->host.tick_rate;
  tl_prediction_start(client, previous);
  limit_previous(client);
  if (previous->host.schema) tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = "STARTED_OVER"});
  return true;
}

void tl_client_resume(tl_client *client, double now) {
  tl_inbox_change_path(&client->receive.inbox);
  client->receive.datagrams = 0;
  client->playback.clock.has_new_path = true;
  tl_sender_expire(&client->send.stream, INT64_MAX);
  client->send.unreliable.count = 0;
  /* Otherwise the hello is still to come, and will complete the connection. */
  if (!client->host.schema) return;
  tl_client_drop_stale_inputs(client, now);
  client->stats.connection = TL_CONNECTED;
  client->stats.reason = NULL;
  client->stats.reconnections++;
  client->stats.resumptions++;
}

void tl_client_destroy(tl_client *client) {
  if (!client) return;
  if (client->transport) client->driver->close(client->transport);
  tl_client_destroy(client->previous);
  tl_playback_destroy(client);
  tl_prediction_destroy(client);
  tl_client_writes_destroy(client);
  tl_replicas_destroy(client);
  tl_event_queue_destroy(client);
  tl_unpacked_destroy(&client->inputs.unpacked);
  tl_sender_destroy(&client->send.stream);
  tl_inbox_destroy(&client->receive.inbox);
  tl_receiver_destroy(&client->receive.stream);
  tl_clip_library_destroy(&client->host.clips);
  tl_schema_destroy(client->host.schema);
  tl_schema_destroy(client->host.input_types);
  tl_schema_destroy(client->host.event_types);
  tl_release(client->receive.blank);
  tl_release(client->receive.updates.items);
  tl_release(client->send.unreliable.items);
  tl_release(client->send.scratch.items);
  tl_release(client->inputs.sent.items);
  tl_release(client->inputs.mergers);
  tl_release(client);
}

void tl_client_frame(tl_client *client) {
  if (!client->transport) return;
  double now = client->driver->pump(client->transport);
  tl_client_acknowledge(client, now);
  if (!client->playback.clock.samples) return;
  client->playback.clock.cover = (client->host.report.fastest_period + 1) / client->host.tick_rate;
  tl_clock_advance(&client->playback.clock, now);
  client->playback.tick = client->playback.clock.drawn * client->host.tick_rate;
  tl_client_announce(client);
  tl_client_release_inputs(client, tl_client_begin_frame(client, now));
  tl_prediction_update(client);
  tl_client_age_writes(client);
}

const tl_event *tl_client_next_event(tl_client *client) {
  const tl_event *earlier = client->previous ? tl_client_next_event(client->previous) : NULL;
  if (earlier || (client->previous && client->previous->events.queue.head != client->previous->events.queue.tail))
    return earlier;
  tl_client_destroy(client->previous);
  client->previous = NULL;
  return tl_client_pop_event(client);
}

const tl_client_stats *tl_client_statistics(tl_client *client) {
  tl_client_stats *stats = &client->stats;
  stats->state_bytes = (client->receive.state_bits + 7) / 8;
  stats->tick_rate = client->host.tick_rate;
  stats->loss = client->receive.inbox.loss;
  stats->jitter = client->playback.clock.deviation;
  stats->delay = tl_clock_delay(&client->playback.clock);
  stats->time = client->playback.clock.drawn;
  return stats;
}
