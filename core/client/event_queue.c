/* The events that the game has yet to take. A game that takes none loses the oldest, and is told how many. */
#include "client/client.h"

enum { EVENTS_MAX = 1 << 17, EVENT_BYTES_MAX = 64 << 20 };

static void drop_oldest(tl_client *client) {
  tl_blob *fields = tl_ring_at(&client->events, tl_queued_event, client->events.head++)->fields;
  client->messages.event_bytes -= tl_blob_size(fields);
  tl_blob_release(fields);
}

static void push(tl_client *client, tl_queued_event queued) {
  tl_ring *events = &client->events;
  while (events->tail - events->head == EVENTS_MAX ||
         (events->head != events->tail && client->messages.event_bytes > EVENT_BYTES_MAX))
    drop_oldest(client), client->stats.lost_events++;
  if (tl_ring_reserve(&client->memory, events, tl_queued_event, 1)) {
    *tl_ring_at(events, tl_queued_event, events->tail++) = queued;
    client->messages.event_bytes += tl_blob_size(queued.fields);
  } else {
    tl_blob_release(queued.fields);
    client->stats.lost_events++;
    tl_client_disconnect(client, "OUT_OF_MEMORY");
  }
}

void tl_client_push_event(tl_client *client, tl_event event) { push(client, (tl_queued_event){.event = event}); }

void tl_client_push_message(tl_client *client, tl_id about, tl_blob *fields) {
  push(client, (tl_queued_event){{.type = TL_EVENT_MESSAGE, .id = about}, fields});
}

const tl_event *tl_client_next_event(tl_client *client) {
  const tl_event *earlier = client->past ? tl_client_next_event(client->past) : NULL;
  if (earlier || (client->past && client->past->events.head != client->past->events.tail)) return earlier;
  tl_client_destroy(client->past);
  client->past = NULL;
  while (client->events.head != client->events.tail) {
    tl_queued_event *queued = tl_ring_at(&client->events, tl_queued_event, client->events.head);
    const tl_blob *fields = queued->fields;
    tl_watch_memory();
    if (fields)
      queued->event.message = tl_message_unpack(&client->memory, client->messages.event_types, fields->bytes,
                                                fields->size, &client->messages.unpacked);
    if (fields && !queued->event.message && tl_memory_ran_out()) return NULL;
    drop_oldest(client);
    if (queued->event.type != TL_EVENT_MESSAGE || queued->event.message) return &queued->event;
    client->stats.dropped++;
  }
  return NULL;
}

void tl_client_drop_events(tl_client *client) {
  while (client->events.head != client->events.tail) drop_oldest(client);
}
