/* A listener for a dialect on UDP. An address is a client from its first sound datagram until it falls silent. */
#include <sodium.h>

#include "host/dialect/dialect.h"
#include "host/listen/listener.h"
#include "uv/udp.h"

enum { NEWCOMERS_PER_TICK = 64 };

typedef struct foreign_listener {
  tl_listener common;
  tl_socket *socket;
  tl_phrasebook book;
  tl_map senders;  /* an address's keyed hash to its sender */
  tl_map crowding; /* a network's to how many senders it has */
  uint32_t newcomers;
  uint8_t hash_key[16];
} foreign_listener;

typedef struct sender {
  foreign_listener *listener;
  tl_foreigner *foreigner;
  tl_local_address local;
  double heard_at;
} sender;

static void send_datagram(void *transport, const uint8_t *bytes, size_t size) {
  const sender *self = transport;
  tl_socket_reply(self->listener->socket, &self->local, &self->foreigner->remote, bytes, size);
}

static void destroy(void *transport) {
  sender *self = transport;
  foreign_listener *listener = self->listener;
  tl_memory *memory = &listener->common.host->memory;
  tl_map_remove(&listener->senders, tl_address_hash(&self->foreigner->remote, listener->hash_key));
  tl_map_count(memory, &listener->crowding, tl_network_hash(&self->foreigner->remote, listener->hash_key), -1);
  tl_release(self);
}

static bool may_come(foreign_listener *listener, const tl_address *from, uint64_t network) {
  const tl_listen_options *options = &listener->common.options;
  uint32_t per_tick = options->max_handshakes ? options->max_handshakes : NEWCOMERS_PER_TICK;
  uint32_t per_address = options->max_per_address;
  if (!per_address) per_address = tl_address_is_loopback(from) ? UINT32_MAX : TL_PER_ADDRESS_DEFAULT;
  return listener->newcomers++ < per_tick && tl_map_get(&listener->crowding, network) < per_address;
}

static sender *add_sender(foreign_listener *listener, const tl_address *from) {
  static const tl_passage passage = {send_datagram, destroy, 0};
  tl_memory *memory = &listener->common.host->memory;
  uint64_t network = tl_network_hash(from, listener->hash_key);
  if (!may_come(listener, from, network) || !tl_map_reserve(memory, &listener->senders, 1) ||
      !tl_map_reserve(memory, &listener->crowding, 1))
    return NULL;
  sender *self = tl_allocate(memory, sizeof *self);
  if (!self || !(self->foreigner = tl_foreigner_create(&listener->book, &passage, self))) return tl_release(self), NULL;
  self->listener = listener;
  self->foreigner->listener = &listener->common;
  self->foreigner->remote = *from;
  tl_map_put(memory, &listener->senders, tl_address_hash(from, listener->hash_key), (uintptr_t)self);
  tl_map_count(memory, &listener->crowding, network, 1);
  return self;
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  foreign_listener *listener = context;
  tl_host *host = listener->common.host;
  sender *self = (sender *)(uintptr_t)tl_map_get(&listener->senders, tl_address_hash(from, listener->hash_key));
  host->reads++;
  if (size > TL_PAYLOAD_MAX || !listener->book.dialect->recognizes(bytes, size)) {
    host->replicator.stats.malformed++;
  } else if (!self && !(self = add_sender(listener, from))) {
    host->replicator.stats.denied++;
  } else {
    self->heard_at = tl_now();
    self->local = tl_socket_written_to(listener->socket);
    tl_foreigner_receive(self->foreigner, bytes, size);
  }
}

static void update(tl_listener *common, double now) {
  ((foreign_listener *)common)->newcomers = 0;
  for (uint32_t i = 0; i < common->host->foreigners.count; i++) {
    tl_foreigner *foreigner = common->host->foreigners.items[i];
    if (foreigner->listener == common &&
        now - ((sender *)foreigner->transport)->heard_at > common->options.read_timeout)
      tl_foreigner_drop(foreigner, NULL);
  }
}

static tl_status open_socket(tl_listener *common, tl_address *local, tl_error *error) {
  foreign_listener *listener = (foreign_listener *)common;
  randombytes_buf(listener->hash_key, sizeof listener->hash_key);
  tl_status status = tl_phrasebook_init(&listener->book, common->host, common->options.dialect, error);
  return status == TL_OK ? tl_socket_open(common->host->memory.allocator, common->host->loop, local, take_datagram,
                                          listener, &listener->socket, error)
                         : status;
}

static void poll_socket(tl_listener *listener) { tl_socket_poll(((foreign_listener *)listener)->socket); }

static void close_socket(tl_listener *common) {
  foreign_listener *listener = (foreign_listener *)common;
  tl_handle_close(listener->socket);
  tl_map_destroy(&listener->senders);
  tl_map_destroy(&listener->crowding);
  tl_phrasebook_destroy(&listener->book);
}

const tl_listener_kind tl_foreign_datagram_listener = {
    sizeof(foreign_listener), open_socket, update, NULL, close_socket, poll_socket};
