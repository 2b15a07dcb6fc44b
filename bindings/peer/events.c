/* A peer's queue of events. When nobody drains it, the oldest are lost. Strangers can cause refusals, so those get
   only half of it. */
#include "peer/peer.h"

static tl_peer_event *take_oldest(tl_peer *peer) {
  tl_peer_event *event = peer->events[peer->first_event++ % TL_PEER_EVENTS_MAX];
  peer->refusals_queued -= event->type == TL_PEER_EVENT_REFUSAL;
  return event;
}

void tl_peer_queue_event(void *context, const tl_peer_event *event) {
  tl_peer *peer = context;
  if (event->type == TL_PEER_EVENT_REFUSAL && peer->refusals_queued == TL_PEER_EVENTS_MAX / 2) {
    peer->ledger.counts.lost_events++;
    return;
  }
  const char *texts[] = {event->id, event->peer, event->code, event->text, event->field};
  size_t size = sizeof *event;
  for (size_t i = 0; i < TL_COUNT(texts); i++) size += texts[i] ? strlen(texts[i]) + 1 : 0;
  tl_peer_event *copy = tl_allocate(&peer->ledger.memory, size);
  bool is_full = peer->next_event - peer->first_event == TL_PEER_EVENTS_MAX;
  peer->ledger.counts.lost_events += is_full || !copy;
  if (!copy) return;
  char *room = (char *)(copy + 1);
  for (size_t i = 0; i < TL_COUNT(texts); i++) {
    if (!texts[i]) continue;
    size_t length = strlen(texts[i]) + 1;
    texts[i] = memcpy(room, texts[i], length);
    room += length;
  }
  *copy = (tl_peer_event){event->type, texts[0], texts[1], texts[2], texts[3], texts[4]};
  if (is_full) tl_release(take_oldest(peer));
  peer->refusals_queued += event->type == TL_PEER_EVENT_REFUSAL;
  peer->events[peer->next_event++ % TL_PEER_EVENTS_MAX] = copy;
}

const tl_peer_event *tl_peer_next_event(tl_peer *peer) {
  tl_release(peer->taken_event);
  peer->taken_event = peer->first_event == peer->next_event ? NULL : take_oldest(peer);
  return peer->taken_event;
}
