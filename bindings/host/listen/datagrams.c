/* The native protocol's UDP listener. It joins a socket to the netcode server, which does the handshake and the
 * encryption, and that to the host's sessions. */
#include "host/host.h"
#include "link/netcode/server.h"
#include "uv/udp.h"

enum { SPARE_HANDSHAKES = 1024 };

/* One thread takes datagrams in batches that stay in its cache. A pool needs larger ones to be worth waking. */
enum { BATCH_ALONE = 2 * TL_BATCH_MAX, BATCH_SHARED = 512, SHARED_ARRIVALS_MIN = 64 };

/* How many datagrams ahead each step from a session to its connection, or back, is prefetched. */
enum { LOOKAHEAD = 4 };

typedef struct datagram_listener {
  tl_listener common;
  tl_socket *socket;
  tl_netcode_server server;
  const tl_incoming_datagram *batch;     /* the one being received */
  TL_ARRAY(tl_netcode_arrival) arrivals; /* room for each of its datagrams */
  tl_work_queue work;
} datagram_listener;

static tl_host *host_of(void *context) { return ((tl_listener *)context)->host; }

static void send_datagram(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                          size_t size) {
  tl_socket_reply(((datagram_listener *)context)->socket, from, to, bytes, size);
}

static bool is_named(void *context, const tl_connect_info *info) { return tl_host_is_named(host_of(context), info); }

static bool has_room(void *context) { return tl_host_may_connect(host_of(context)); }

static void send_payloads(const uint8_t *outbox, const tl_datagram *datagrams, uint32_t count) {
  tl_datagram_batch batch;
  batch.count = 0;
  for (const tl_datagram *payload = datagrams; payload != datagrams + count; payload++) {
    ptrdiff_t left = datagrams + count - payload;
    if (left > 2 * LOOKAHEAD) TL_PREFETCH(&tl_player_of(payload[2 * LOOKAHEAD].session)->transport);
    if (left > LOOKAHEAD) tl_netcode_prefetch_sending(tl_player_of(payload[LOOKAHEAD].session)->transport);
    tl_netcode_connection *peer = tl_player_of(payload->session)->transport;
    tl_outgoing_datagram *datagram =
        tl_batch_add(&batch, ((datagram_listener *)peer->server->hooks.context)->socket, &peer->local, &peer->address);
    datagram->size = tl_netcode_connection_seal(peer, outbox + payload->offset, payload->size, datagram->bytes);
  }
  tl_batch_send(&batch);
}

static void hang_up(void *peer) { ((tl_netcode_connection *)peer)->must_drop = true; }
static void detach(void *peer) { tl_netcode_connection_end(peer); }

static void *admit(void *context, tl_netcode_connection *peer, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket) {
  static const tl_transport_kind transport_kind = {.send_many = send_payloads, .hang_up = hang_up, .detach = detach};
  tl_handshake handshake = {user_data, ticket, peer->state_id, tl_state_id(peer->up_key, peer->down_key)};
  return tl_host_connect(host_of(context), &handshake, &transport_kind, peer, &peer->is_resumed);
}

static void take_payload(void *context, void *session, const uint8_t *bytes, size_t size) {
  tl_session_receive(host_of(context)->server, session, bytes, size, ((datagram_listener *)context)->server.now);
}

static void dismiss(void *context, void *session, bool has_timed_out) {
  tl_host_disconnect(host_of(context), session, has_timed_out);
}

static void open_datagrams(void *context, uint32_t worker) {
  (void)worker;
  datagram_listener *self = context;
  const tl_incoming_datagram *batch = self->batch;
  for (uint32_t i, end; tl_work_take(&self->work, &i, &end);)
    for (; i < end; i++) {
      if (i + LOOKAHEAD < end) tl_netcode_prefetch_receiving(&self->server, &batch[i + LOOKAHEAD].from);
      tl_netcode_server_open(&self->server, &batch[i].from, batch[i].bytes, batch[i].size, &self->arrivals.items[i]);
    }
}

static void prefetch_session(const datagram_listener *self, const tl_netcode_arrival *arrival) {
  if (arrival->version == self->server.version && arrival->conn && arrival->conn->session)
    tl_session_prefetch_receive(arrival->conn->session);
}

/* The pool decrypts. This thread then acts on the datagrams in the order in which they came. */
static void take_datagrams(void *context, const tl_incoming_datagram *batch, uint32_t count) {
  datagram_listener *self = context;
  tl_host *host = host_of(self);
  tl_host_stats *stats = tl_host_counters(host);
  self->server.now = tl_now();
  self->server.clock = tl_listener_clock(&self->common);
  self->batch = batch;
  /* With no memory for a larger batch, its last datagrams are lost. */
  if (!tl_reserve(&host->memory, &self->arrivals, count)) count = self->arrivals.capacity;
  tl_parallel_for(&host->world.thread_pool, &self->work, count, SHARED_ARRIVALS_MIN, open_datagrams, self);
  for (uint32_t i = 0; i < count; i++) {
    if (i + LOOKAHEAD < count) prefetch_session(self, &self->arrivals.items[i + LOOKAHEAD]);
    tl_host_note_read(host);
    self->server.local = batch[i].to;
    tl_netcode_result result =
        tl_netcode_server_take(&self->server, &batch[i].from, batch[i].bytes, batch[i].size, &self->arrivals.items[i]);
    stats->malformed += result == TL_MALFORMED;
    stats->forged += result == TL_FORGED;
    stats->replayed += result == TL_REPLAYED || result == TL_EXPIRED || result == TL_STALE;
    stats->denied += result == TL_DENIED || result == TL_EARLY;
    stats->limited += result == TL_LIMITED;
  }
}

static tl_status open_socket(tl_listener *listener, tl_address *local, tl_error *error) {
  datagram_listener *self = (datagram_listener *)listener;
  tl_host *host = listener->host;
  const tl_listen_options *options = &listener->options;
  self->server = (tl_netcode_server){
      .memory = &host->memory,
      .hooks = {self, send_datagram, is_named, has_room, admit, take_payload, dismiss, tl_listener_warn_of_token},
      .key = listener->key,
      .used_tokens = &host->listeners.used_tokens,
      .clients_max = host->options.max_clients,
      .handshakes_max =
          options->max_handshakes ? options->max_handshakes : host->options.max_clients + SPARE_HANDSHAKES,
      .per_address_max = options->max_per_address,
      .token_lifetime = options->token_lifetime,
      .rate_max = options->max_rate};
  tl_netcode_server_start(&self->server);
  uint32_t capacity = host->world.thread_pool.size > 1 ? BATCH_SHARED : BATCH_ALONE;
  if (!tl_reserve(&host->memory, &self->arrivals, BATCH_ALONE)) return tl_fail_memory(error);
  return tl_socket_open_batched(host->memory.allocator, host->loop, local, capacity, take_datagrams, self,
                                &self->socket, error);
}

static void update(tl_listener *listener, double now) {
  datagram_listener *self = (datagram_listener *)listener;
  tl_socket_catch_up(self->socket);
  self->server.now = now;
  tl_netcode_server_update(&self->server);
}

static void poll_socket(tl_listener *listener) { tl_socket_poll(((datagram_listener *)listener)->socket); }

static void close_socket(tl_listener *listener) {
  datagram_listener *self = (datagram_listener *)listener;
  tl_netcode_server_stop(&self->server);
  tl_socket_close_batched(self->socket);
  tl_release(self->arrivals.items);
}

const tl_listener_kind tl_datagram_listener = {
    sizeof(datagram_listener), open_socket, update, NULL, close_socket, poll_socket, true};
