/* How a dialect client joins, is read from, and leaves. Its messages wait in an inbox for the next tick, since only
 * then may the game's and the policy's functions run. */
#include "dialects/client.h"

#include <stdio.h>

enum { INBOX_BYTES_MAX = 1 << 21, SIZE_BYTES = 4 };

/* All of one host's dialect clients. It is the context of this file's observer. */
typedef TL_ARRAY(tl_dialect_client *) dialect_clients;

static void hang_up(void *client) {
  tl_dialect_client_drop(client, tl_session_kick_cause(((tl_dialect_client *)client)->session));
}

static tl_status receive_from_embedder(void *client, const uint8_t *bytes, size_t size, tl_error *error) {
  (void)error;
  tl_dialect_client_receive(client, bytes, size);
  return TL_OK;
}

bool tl_dialect_client_join(tl_dialect_client *self, const char *identity, const char *role) {
  TL_ASSERT(!self->session);
  self->transport_kind = (tl_transport_kind){.hang_up = hang_up,
                                             .receive = self->endpoint->listener ? NULL : receive_from_embedder,
                                             .message_max = self->endpoint->dialect->message_max,
                                             .is_stream = self->endpoint->dialect->transport != TL_UDP};
  const tl_client_info who = {.identity = identity, .role = role};
  self->session = tl_host_admit(self->host, &who, &tl_dialect_sink, &self->transport_kind, self);
  if (self->session && tl_session_expect_messages(self->server, self->session)) return true;
  tl_server_counters(self->server)->denied++;
  if (self->session) tl_host_dismiss(self->host, self->session);
  self->session = NULL;
  tl_dialect_client_drop(self, "the host is full");
  return false;
}

bool tl_dialect_client_admit(tl_dialect_client *self, const char *name) {
  const tl_host_options *game = tl_host_settings(self->host);
  char address[TL_ADDRESS_TEXT_MAX];
  tl_address_format(&self->remote, address);
  tl_admission admission = {self->endpoint->dialect->name, address, name, .role = "player"};
  snprintf(admission.identity, sizeof admission.identity, "%s", name ? name : address);
  if (!game->admit(game->context, self->host, &admission))
    return tl_dialect_client_drop(self, "the game did not admit it"), false;
  admission.identity[TL_IDENTITY_MAX] = admission.role[TL_ROLE_MAX] = 0;
  return tl_dialect_client_join(self, admission.identity, admission.role);
}

void tl_dialect_client_receive(void *client, const uint8_t *bytes, size_t size) {
  tl_dialect_client *self = client;
  const tl_listener *listener = self->endpoint->listener;
  tl_host_note_read(self->host);
  if (self->has_ended) return;
  double ahead = listener ? tl_backlog_spend(&self->backlog, &self->quota, listener->options.max_rate, tl_now()) : 0;
  if (ahead > TL_FLOOD_SECONDS) tl_dialect_client_drop(self, "it sends more messages than max_rate");
  if (ahead > 1 || self->inbox.count + size > INBOX_BYTES_MAX)
    tl_server_counters(self->server)->limited++;
  else if (!tl_message_append(self->memory, &self->inbox, SIZE_BYTES, bytes, size))
    tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
}

/* The messages of a client that has closed still count, but not those of one that was dropped or kicked. */
static bool may_read(const tl_dialect_client *self) {
  return (!self->has_ended || (self->session && !*self->cause)) &&
         (!self->session || !tl_session_kick_cause(self->session)) && tl_server_may_write(self->server);
}

/* The game may add to the inbox meanwhile, which would move it. So the messages are set aside to be read. */
static void read_inbox(tl_dialect_client *self) {
  const tl_dialect_kind *dialect = self->endpoint->dialect;
  if (!self->session && !dialect->has_handshake && !self->has_ended) tl_dialect_client_admit(self, NULL);
  tl_bytes waiting = self->inbox;
  self->inbox = (tl_bytes){0};
  size_t at = 0;
  for (size_t size; at < waiting.count && may_read(self); at += SIZE_BYTES + size) {
    size = (size_t)tl_load_le(waiting.items + at, SIZE_BYTES);
    if (!dialect->receive(self, waiting.items + at + SIZE_BYTES, size)) tl_server_counters(self->server)->malformed++;
  }
  TL_ASSERT(at <= waiting.count);
  if (at) tl_drop_front(&waiting, at);
  if (self->inbox.count && !tl_append(self->memory, &waiting, self->inbox.items, self->inbox.count))
    tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  tl_release(self->inbox.items);
  self->inbox = waiting;
}

static void destroy(tl_dialect_client *self) {
  self->transport->close(self);
  tl_release_all(self->inbox.items, self->inputs.sequences.items, self);
}

static void warn_of_size(tl_dialect_endpoint *endpoint) {
  endpoint->has_warned = true;
  tl_host_log(endpoint->host, TL_LOG_WARNING,
              "warning: \"%s\" is too large for an update of %u bytes. Up to %u it is sent, but may not come in one "
              "read; past that it is left out",
              endpoint->oversize, endpoint->update_max, endpoint->dialect->message_max);
}

/* A different client is read first on each tick, since the policy's time may run out. Logging may run the game's code,
 * so warnings and causes wait until here. */
static void begin_tick(void *context) {
  dialect_clients *clients = context;
  uint64_t tick = clients->count ? (uint64_t)clients->items[0]->world->tick : 0;
  for (uint32_t i = 0, count = clients->count; i < count; i++) read_inbox(clients->items[(i + tick) % count]);
  for (uint32_t i = clients->count; i--;) {
    tl_dialect_client *self = clients->items[i];
    tl_listener *listener = self->endpoint->listener;
    if (self->endpoint->oversize && !self->endpoint->has_warned) warn_of_size(self->endpoint);
    if (!self->has_ended) continue;
    if (listener && *self->cause) tl_listener_report(listener, &self->remote, self->session, self->cause);
    if (self->session) tl_host_dismiss(self->host, self->session);
    clients->items[i] = clients->items[--clients->count];
    destroy(self);
  }
}

static void destroy_all(void *context) {
  dialect_clients *clients = context;
  while (clients->count) destroy(clients->items[--clients->count]);
  tl_release_all(clients->items, clients);
}

static const tl_observer_kind observer = {.begin_tick = begin_tick, .destroy = destroy_all};

tl_dialect_client *tl_dialect_client_create(tl_dialect_endpoint *endpoint, const tl_dialect_transport *transport) {
  tl_host *host = endpoint->host;
  tl_memory *memory = tl_host_memory(host);
  dialect_clients *clients = tl_host_observer(host, &observer);
  if (!clients && !(clients = tl_allocate(memory, sizeof *clients))) return NULL;
  tl_host_set_observer(host, &observer, clients);
  tl_dialect_client *self = tl_allocate(memory, transport->size + endpoint->dialect->state_size);
  if (!self || !tl_push(memory, clients, self)) return tl_release(self), NULL;
  *self =
      (tl_dialect_client){host, memory, tl_host_world(host), tl_host_server(host), endpoint, .transport = transport};
  self->state = (uint8_t *)self + transport->size;
  return self;
}

tl_dialect_client *tl_dialect_client_at(const tl_host *host, uint32_t index) {
  const dialect_clients *clients = tl_host_observer(host, &observer);
  return clients && index < clients->count ? clients->items[index] : NULL;
}
