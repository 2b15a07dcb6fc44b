/* Sets the private counters to what a long uptime would have made them. */
#include <math.h>

#include "game.h"

void age_host(game *self) {
  tl_host *host = self->host;
  host->world.tick = self->ages.tick;
  host->world.last_id = (tl_id)self->ages.entity;
  host->replicator.last_client_id = (tl_client_id)self->ages.client;
  host->policies[0]->version = host->last_version += (uint64_t)self->ages.version;
}

static void age_ring(tl_ring *ring, int64_t age) { ring->head = ring->tail = (uint64_t)age; }

static void age_stream(tl_sender *sender, tl_receiver *receiver, int64_t age) {
  sender->delivered = sender->cut = (uint64_t)age;
  age_ring(&sender->chunks, receiver->next_chunk = age);
}

/* Before the link's first packet. */
void age_link(game *self, tl_sim_link *link) {
  int64_t age = self->ages.link;
  tl_session *session = link->session;
  tl_client *client = link->client;
  tl_post *post = tl_session_post(&self->host->replicator, session);
  if (!post) return expect(self, false, "out of memory");

  age_ring(&session->packets, session->sequence = session->acknowledged = age);
  age_ring(&session->flights, age);
  client->inbox.passed = client->inbox.ack.newest = client->inbox.ack.known = age;
  client->inbox.acked_at = HUGE_VAL; /* It has nothing to acknowledge yet. */
  session->datagrams = client->datagrams = (uint64_t)age;

  age_stream(&session->sender, &client->receiver, age);
  session->hello_end += (uint64_t)age;
  age_stream(&client->post.sender, &post->receiver, age);
  age_ring(&post->parcels, age), age_ring(&client->post.letters, age), age_ring(&client->events, age);

  age_ring(&post->inputs, age), age_ring(&client->post.inputs, age);
  post->received = client->post.received = (uint64_t)age;
  post->loose_serial = client->post.loose_serial = (uint16_t)age;
  age_ring(&client->orders.given, post->ordered = age);
  post->ordered_tick = self->host->world.tick;
  client->orders.answered = (uint64_t)age;
}

int64_t least_link_counter(const tl_sim_link *link) {
  const tl_session *session = link->session;
  const int64_t counters[] = {session->acknowledged, link->client->receiver.next_chunk, session->post->ordered,
                              session->post->receiver.next_chunk, (int64_t)session->post->received};
  int64_t least = INT64_MAX;
  for (size_t i = 0; i < TL_COUNT(counters); i++) least = tl_min(least, counters[i]);
  return least;
}

/* Skips ticks on which nothing would have happened. The packets under way must not seem to have taken that long. */
void leap(game *self, int64_t ticks) {
  self->origin += ticks;
  self->sim.now = (double)(self->host->world.tick += ticks) / TICK_RATE;
  for (uint32_t i = 0; i < self->sim.links.count; i++) {
    tl_ring *packets = &self->sim.links.items[i]->session->packets;
    for (uint64_t at = packets->head; at != packets->tail; at++) tl_ring_at(packets, tl_sent_packet, at)->time = NAN;
  }
}
