/* struct tl_client, which is made of one part for each owner. The folders are layers, and each calls only into those
 * before it: replicas, playback, prediction, send, receive, and then the files beside this one. */
#pragma once

#include "client/receive/receive.h"
#include "client/send/send.h"

/* How a client reaches whatever carries its packets. */
typedef struct tl_client_driver {
  void (*send)(void *transport, const uint8_t *bytes, size_t size);
  double (*pump)(void *transport); /* takes in what has arrived, and returns the time */
  void (*close)(void *transport);
} tl_client_driver;

/* What the host has said of itself, in its hello and in the heads of its packets. */
typedef struct tl_remote_host {
  tl_schema *schema;                    /* NULL until the hello */
  tl_schema *input_types, *event_types; /* or NULL */
  uint64_t features;                    /* that both ends have */
  double tick_rate;
  unsigned glide_shift;
  int64_t tick;                   /* of the newest packet */
  int64_t complete[TL_TIERS_MAX]; /* through this tick, an entity of that tier with no new keyframe has not changed */
  tl_report report;               /* the latest */
  tl_clip_library clips;
} tl_remote_host;

struct tl_client {
  tl_memory memory;
  const tl_client_driver *driver;
  void *transport;
  struct tl_client_connection *connection; /* NULL in the simulator */
  tl_client *previous; /* the client as it was on an earlier link, until the game has taken that one's events */
  tl_client_stats stats;
  tl_client_receiver receive;
  tl_replicas replicas;
  tl_remote_host host;
  tl_playback playback;
  tl_client_sender send;
  tl_client_inputs inputs;
  tl_client_writes writes;
  tl_prediction prediction;
  tl_event_queue events;
};

/* Whether it has lost its connection, and holds a state that the next may resume. */
static inline bool tl_client_is_away(const tl_client *client) {
  return client->stats.connection == TL_RECONNECTING && client->host.schema;
}

/* NULL if the slot is empty. */
static inline tl_replica *tl_replica_in(const tl_client *client, uint64_t slot) {
  return slot < client->replicas.slots.capacity ? client->replicas.slots.items[slot].replica : NULL;
}

/* The newest replica of that id, or NULL. */
static inline tl_replica *tl_replica_find(const tl_client *client, tl_id id) {
  uint64_t index = tl_map_get(&client->replicas.index_of, id);
  return index ? client->replicas.all.items[index - 1] : NULL;
}

/* A position is a sequence less 1. */
static inline tl_sent_input *tl_input_at(const tl_client *client, uint64_t position) {
  return tl_ring_at(&client->inputs.sent, tl_sent_input, position);
}

static inline tl_pending_write *tl_write_at(const tl_client *client, uint64_t position) {
  return tl_ring_at(&client->writes.pending, tl_pending_write, position);
}
