/* Sets the private counters to what a long uptime would have made them. */
#include <math.h>

#include "game.h"

/* The source's ids reach `id`, a power of two, once it has given `left` more. */
static void age_ids(tl_id_source *source, unsigned bits, int64_t id, uint64_t left) {
  if (!id) return;
  tl_id_source_skip(source, bits, (uint64_t)id / 2 - 1);
  source->place = (uint64_t)id / 2 - left;
}

void age_host(game *self) {
  tl_host *host = self->host;
  host->world.tick = self->ages.tick;
  age_ids(&host->world.ids, TL_ENTITY_ID_BITS, self->ages.entity, 40);
  age_ids(&host->server->client_ids, TL_CLIENT_ID_BITS, self->ages.client, 1);
  tl_host_policy(host)->version = host->policies.last_version += (uint64_t)self->ages.version;
}

static void age_ring(tl_ring *ring, int64_t age) { ring->head = ring->tail = (uint64_t)age; }

static void age_stream(tl_sender *sender, tl_receiver *receiver, int64_t age) {
  sender->delivered = sender->cut = (uint64_t)age;
  age_ring(&sender->chunks, receiver->next_chunk = age);
}

/* Before the link's first packet. */
void age_link(game *self, tl_sim_connection *link) {
  int64_t age = self->ages.link;
  tl_session *session = link->session;
  tl_client *client = link->client;
  tl_message_queue *messages = tl_session_messages(self->host->server, session);
  if (!messages) return expect(self, false, "out of memory");

  age_ring(&session->link.packets, session->link.sequence = session->link.acknowledged = age);
  age_ring(&session->link.flights.packets, age), age_ring(&session->link.flights.words, age);
  age_ring(&session->link.flights.records, age);
  client->receive.inbox.passed = client->receive.inbox.ack.newest = client->receive.inbox.ack.known = age;
  client->receive.inbox.acked_at = HUGE_VAL; /* It has nothing to acknowledge yet. */
  session->link.datagrams = client->receive.datagrams = (uint64_t)age;

  age_stream(&session->link.sender, &client->receive.stream, age);
  session->link.hello_end += (uint64_t)age;
  age_stream(&client->send.stream, &messages->receiver, age);
  age_ring(&messages->reliable, age), age_ring(&client->playback.reliable, age), age_ring(&client->events.queue, age);

  age_ring(&messages->inputs, age), age_ring(&client->inputs.sent, age);
  age_ring(&client->prediction.inputs, age);
  client->prediction.progress[TL_CONFIRMED].inputs = client->prediction.progress[TL_PRESENT].inputs = (uint64_t)age;
  messages->received = client->inputs.received = (uint64_t)age;
  messages->unreliable_serial = client->send.unreliable_serial = (uint16_t)age;
  age_ring(&client->writes.pending, messages->handled = age);
  messages->handled_tick = self->host->world.tick;
  client->writes.answered = (uint64_t)age;
}

int64_t least_link_counter(const tl_sim_connection *link) {
  const tl_session *session = link->session;
  const int64_t counters[] = {session->link.acknowledged, link->client->receive.stream.next_chunk,
                              session->messages->handled, session->messages->receiver.next_chunk,
                              (int64_t)session->messages->received};
  int64_t least = INT64_MAX;
  for (size_t i = 0; i < TL_COUNT(counters); i++) least = tl_min(least, counters[i]);
  return least;
}

/* Skips ticks on which nothing would have happened. The packets under way must not seem to have taken that long. */
void leap(game *self, int64_t ticks) {
  self->origin += ticks;
  self->sim.now = (double)(self->host->world.tick += ticks) / TICK_RATE;
  for (uint32_t i = 0; i < self->sim.connections.count; i++) {
    tl_ring *packets = &self->sim.connections.items[i]->session->link.packets;
    for (uint64_t at = packets->head; at != packets->tail; at++) tl_ring_at(packets, tl_sent_packet, at)->time = NAN;
  }
}
