/* The host's events wait here for the playback to reach their tick, and for their entity to be drawn. Each is tied to
 * the stay of its entity that it is about, which is not despawned before it. Reliable and unreliable ones queue apart,
 * so that neither can hold up the other. */
#include "client/client.h"

/* An unreliable one waits no longer than this for its entity, since others are behind it. */
#define UNRELIABLE_WAIT_SECONDS 0.5

enum { PENDING_EVENTS_MAX = 1 << 17 };

static bool is_open(const tl_replica *stay) {
  return !stay->has_marker && (stay->ended == INT64_MAX || stay->awaits_marker);
}

/* The stream has all that is about one stay before anything about the next. */
static tl_replica *oldest_open_stay(const tl_client *client, tl_id id) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, id); stay; stay = stay->earlier)
    if (is_open(stay)) found = stay;
  return found;
}

/* The host dates an unreliable event a tick early if the next entity with its id is born on its own tick. */
static tl_replica *stay_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, id); stay; stay = stay->earlier)
    if (tick < stay->ended || (tick == stay->ended && (!found || found->born > tick))) found = stay;
  return found && tick >= found->born ? found : NULL;
}

static tl_pending_event *oldest_in(const tl_ring *pending_events) {
  return pending_events->head != pending_events->tail
             ? tl_ring_at(pending_events, tl_pending_event, pending_events->head)
             : NULL;
}

static void remove_oldest(tl_client *client, tl_ring *pending_events, bool tells) {
  const tl_pending_event *pending = tl_ring_at(pending_events, tl_pending_event, pending_events->head++);
  client->messages.waiting_bytes -= pending->fields->size;
  if (pending->stay) pending->stay->pending_events--;
  if (tells)
    tl_client_push_message(client, pending->about, pending->fields);
  else
    tl_blob_release(pending->fields);
}

static void keep_within_bounds(tl_client *client) {
  tl_client_messages *messages = &client->messages;
  tl_ring *reliable = &messages->pending_events, *unreliable = &messages->pending_unreliable;
  while (reliable->tail - reliable->head + unreliable->tail - unreliable->head > PENDING_EVENTS_MAX ||
         messages->waiting_bytes > (size_t)16 * TL_EVENT_BYTES_MAX)
    remove_oldest(client, oldest_in(unreliable) ? unreliable : reliable, true);
}

bool tl_client_take_event(tl_client *client, tl_reader *message, bool is_unreliable) {
  tl_client_messages *messages = &client->messages;
  tl_ring *pending_events = is_unreliable ? &messages->pending_unreliable : &messages->pending_events;
  tl_reader fields;
  tl_event_head head = tl_event_head_of(message->bytes, message->size, &fields);
  if (!fields.size) return false;
  tl_pending_event pending = {.tick = head.tick,
                              .arrived = client->newest_tick,
                              .serial = messages->pending_events.tail + messages->pending_unreliable.tail,
                              .about = head.about};
  if (pending.about)
    pending.stay =
        is_unreliable ? stay_at(client, pending.about, pending.tick) : oldest_open_stay(client, pending.about);
  /* An unreliable one has missed its entity. */
  if (is_unreliable && pending.about && !pending.stay) return true;
  if (!tl_ring_reserve(&client->memory, pending_events, tl_pending_event, 1) ||
      !tl_blob_create(&client->memory, fields.bytes, fields.size, &pending.fields))
    return false;
  *tl_ring_at(pending_events, tl_pending_event, pending_events->tail++) = pending;
  if (pending.stay) pending.stay->pending_events++;
  messages->waiting_bytes += pending.fields->size;
  keep_within_bounds(client);
  return true;
}

bool tl_client_take_marker(tl_client *client, tl_reader *message) {
  tl_end_marker marker = {0};
  tl_code_end_marker(TL_READING(message), &marker);
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, marker.id); stay; stay = stay->earlier)
    if (is_open(stay) && stay->slot == marker.slot) found = stay;
  if (found && !message->failed) found->has_marker = true;
  return !message->failed;
}

/* The oldest that can be told by that tick, or NULL. Those about an entity that was never shown go untold. */
static const tl_pending_event *next_due(tl_client *client, tl_ring *pending_events, double through_tick) {
  for (const tl_pending_event *pending; (pending = oldest_in(pending_events));
       remove_oldest(client, pending_events, false)) {
    if ((double)pending->tick > through_tick) return NULL;
    if (!pending->stay || pending->stay->is_announced || isinf(through_tick)) return pending;
    bool is_stale = pending_events == &client->messages.pending_unreliable &&
                    client->drawn_tick > (double)pending->arrived + UNRELIABLE_WAIT_SECONDS * client->tick_rate;
    if (!pending->stay->is_missed && !is_stale) return NULL;
  }
  return NULL;
}

void tl_client_deliver_events(tl_client *client, double through_tick) {
  tl_client_messages *messages = &client->messages;
  for (;;) {
    const tl_pending_event *reliable = next_due(client, &messages->pending_events, through_tick);
    const tl_pending_event *unreliable = next_due(client, &messages->pending_unreliable, through_tick);
    if (!reliable && !unreliable) return;
    bool is_unreliable_first =
        unreliable && (!reliable || unreliable->tick < reliable->tick ||
                       (unreliable->tick == reliable->tick && unreliable->serial < reliable->serial));
    remove_oldest(client, is_unreliable_first ? &messages->pending_unreliable : &messages->pending_events, true);
  }
}

void tl_client_release_events(tl_client *client) {
  tl_ring *rings[] = {&client->messages.pending_events, &client->messages.pending_unreliable};
  for (size_t i = 0; i < TL_COUNT(rings); i++) {
    for (; oldest_in(rings[i]); rings[i]->head++) tl_blob_release(oldest_in(rings[i])->fields);
    tl_release(rings[i]->items);
  }
}
