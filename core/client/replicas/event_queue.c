/* The events that the game has yet to take. A game that takes none loses the oldest, and is told how many. */
#include "client/state.h"

enum { EVENTS_MAX = 1 << 17, EVENT_BYTES_MAX = 64 << 20 };

static void drop_oldest(tl_client *client) {
  TL_ASSERT(client->events.queue.head != client->events.queue.tail);
  tl_blob *fields = tl_ring_at(&client->events.queue, tl_queued_event, client->events.queue.head++)->fields;
  client->events.bytes -= tl_blob_size(fields);
  tl_blob_release(fields);
}

void tl_client_queue_event(tl_client *client, tl_event event, tl_blob *fields) {
  tl_ring *events = &client->events.queue;
  while (events->tail - events->head == EVENTS_MAX ||
         (events->head != events->tail && client->events.bytes > EVENT_BYTES_MAX))
    drop_oldest(client), client->stats.lost_events++;
  if (tl_ring_reserve(&client->memory, events, tl_queued_event, 1)) {
    *tl_ring_at(events, tl_queued_event, events->tail++) = (tl_queued_event){event, fields};
    client->events.bytes += tl_blob_size(fields);
  } else {
    tl_blob_release(fields);
    client->stats.lost_events++;
    tl_client_out_of_memory(client);
  }
}

void tl_client_push_event(tl_client *client, tl_event event) { tl_client_queue_event(client, event, NULL); }

const tl_event *tl_client_pop_event(tl_client *client) {
  while (client->events.queue.head != client->events.queue.tail) {
    tl_queued_event *queued = tl_ring_at(&client->events.queue, tl_queued_event, client->events.queue.head);
    const tl_blob *fields = queued->fields;
    uint64_t failures = client->memory.failures;
    if (fields)
      queued->event.message = tl_message_unpack(&client->memory, client->host.event_types, fields->bytes, fields->size,
                                                &client->events.unpacked);
    if (fields && !queued->event.message && client->memory.failures != failures) return NULL;
    drop_oldest(client);
    if (queued->event.type != TL_EVENT_MESSAGE || queued->event.message) return &queued->event;
    client->stats.dropped++;
  }
  return NULL;
}

void tl_event_queue_destroy(tl_client *client) {
  while (client->events.queue.head != client->events.queue.tail) drop_oldest(client);
  TL_ASSERT(!client->events.bytes);
  tl_release(client->events.queue.items);
  tl_unpacked_destroy(&client->events.unpacked);
}

void tl_client_out_of_memory(tl_client *client) {
  if (client->stats.connection == TL_DISCONNECTED) return;
  client->stats.connection = TL_DISCONNECTED;
  client->stats.reason = "OUT_OF_MEMORY";
  tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = client->stats.reason});
}
