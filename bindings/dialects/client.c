/* A foreign client's life. Its messages wait for the tick, where the game and the policy's functions may run. */
#include <stdio.h>

#include "dialects/dialect.h"
#include "host/listen/listener.h"
#include "uv/address.h"

/* What is over the rate is ignored, until the sender is this many seconds' worth ahead. */
#define FLOOD_SECONDS 5.0

enum { INBOX_BYTES_MAX = 1 << 21 };

/* The context of a host's observer. */
typedef struct client_list {
  tl_host *host;
  TL_ARRAY(tl_dialect_client *) clients;
} client_list;

void tl_dialect_client_send(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  if (self->has_ended) return;
  self->passage->send(self->transport, bytes, size);
  self->unbilled += size + self->passage->framing;
  tl_host_counters(self->host)->wire_bytes += size + self->passage->framing;
  tl_host_counters(self->host)->packets++;
}

/* The log may run the game's code, so it waits for a safe moment. */
void tl_dialect_client_drop(tl_dialect_client *self, const char *cause) {
  if (!self->has_ended && cause) snprintf(self->cause, sizeof self->cause, "%s", cause);
  self->has_ended = true;
}

static void hang_up(void *self) {
  tl_dialect_client_drop(self, tl_session_kick_cause(((tl_dialect_client *)self)->session));
}

static tl_status receive_from_embedder(void *self, const uint8_t *bytes, size_t size, tl_error *error) {
  (void)error;
  return tl_dialect_client_receive(self, bytes, size), TL_OK;
}

bool tl_dialect_client_join(tl_dialect_client *self, const char *identity, const char *role) {
  tl_host *host = self->host;
  self->transport_kind = (tl_transport_kind){.hang_up = hang_up,
                                             .receive = self->listener ? NULL : receive_from_embedder,
                                             .message_max = self->map->dialect->message_max,
                                             .is_stream = self->map->dialect->transport != TL_UDP};
  self->session = tl_host_admit(host, &(tl_client_info){.identity = identity, .role = role}, &tl_dialect_sink,
                                &self->transport_kind, self);
  if (self->session && tl_session_expect_messages(tl_host_server(host), self->session)) return true;
  tl_host_counters(host)->denied++;
  if (self->session) tl_host_dismiss(host, self->session), self->session = NULL;
  tl_dialect_client_drop(self, "the host is full");
  return false;
}

bool tl_dialect_client_admit(tl_dialect_client *self, const char *name) {
  if (self->session) return true;
  tl_host *host = self->host;
  char address[TL_ADDRESS_TEXT_MAX];
  tl_address_format(&self->remote, address);
  tl_admission admission = {self->map->dialect->name, address, name, .role = "player"};
  snprintf(admission.identity, sizeof admission.identity, "%s", name ? name : address);
  if (!tl_host_settings(host)->admit(tl_host_settings(host)->context, host, &admission))
    return tl_dialect_client_drop(self, "the game did not admit it"), false;
  admission.identity[TL_IDENTITY_MAX] = admission.role[TL_ROLE_MAX] = 0;
  return tl_dialect_client_join(self, admission.identity, admission.role);
}

void tl_dialect_client_restate(tl_dialect_client *self, tl_id id) {
  tl_session_restate_entity(tl_host_server(self->host), self->session, id);
}

static double spend_quota(tl_dialect_client *self, double rate, double now) {
  return tl_backlog_excuses(&self->backlog, rate, now) ? 0 : tl_quota_spend(&self->quota, rate, now);
}

void tl_dialect_client_receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_host *host = self->host;
  tl_host_note_read(host);
  if (self->has_ended) return;
  double ahead = self->listener ? spend_quota(self, self->listener->options.max_rate, tl_now()) : 0;
  if (ahead > FLOOD_SECONDS) tl_dialect_client_drop(self, "it sends more messages than max_rate");
  if (ahead > 1 || self->inbox.count + size > INBOX_BYTES_MAX) {
    tl_host_counters(host)->limited++;
    return;
  }
  if (!tl_reserve(tl_host_memory(host), &self->inbox, self->inbox.count + sizeof(uint32_t) + size))
    return tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  tl_append(tl_host_memory(host), &self->inbox, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
  tl_append(tl_host_memory(host), &self->inbox, bytes, size);
}

/* What a client said before it closed still counts, but not what one said before it was dropped. */
static bool may_speak(const tl_dialect_client *self) {
  return (!self->has_ended || (self->session && !*self->cause)) &&
         (!self->session || !tl_session_kick_cause(self->session)) && tl_server_may_write(tl_host_server(self->host));
}

/* The game may hand this client more bytes meanwhile, so they are taken from a buffer that cannot move. */
static void take_messages(tl_dialect_client *self) {
  const tl_dialect_kind *dialect = self->map->dialect;
  if (!self->session && !dialect->greets && !self->has_ended) tl_dialect_client_admit(self, NULL);
  tl_bytes waiting = self->inbox;
  self->inbox = (tl_bytes){0};
  uint32_t at = 0, size;
  for (; at < waiting.count && may_speak(self); at += (uint32_t)sizeof size + size) {
    memcpy(&size, waiting.items + at, sizeof size);
    dialect->take(self, waiting.items + at + sizeof size, size);
  }
  if (at) tl_drop_front(&waiting, at);
  if (self->inbox.count && !tl_append(tl_host_memory(self->host), &waiting, self->inbox.items, self->inbox.count))
    tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  tl_release(self->inbox.items);
  self->inbox = waiting;
}

static void destroy(tl_dialect_client *self) {
  self->passage->close(self->transport);
  tl_release(self->inbox.items);
  tl_release(self->sequences.items);
  tl_release(self);
}

static void warn_of_size(tl_field_map *map) {
  map->has_warned = true;
  tl_host_log(
      map->host, TL_LOG_WARNING,
      "warning: \"%s\" is too large for an update of %u bytes. Up to %u it is sent, but may not come in one read; "
      "past that it is left out",
      map->oversize, map->update_max, map->dialect->message_max);
}

static void update_all(void *context) {
  client_list *list = context;
  tl_host *host = list->host;
  for (uint32_t i = 0, count = list->clients.count; i < count; i++)
    take_messages(list->clients.items[(i + (uint64_t)tl_host_world(host)->tick) % count]);
  for (uint32_t i = list->clients.count; i--;) {
    tl_dialect_client *self = list->clients.items[i];
    if (self->map->oversize && !self->map->has_warned) warn_of_size(self->map);
    if (!self->has_ended) continue;
    if (self->listener && *self->cause) tl_listener_report(self->listener, &self->remote, self->session, self->cause);
    if (self->session) tl_host_dismiss(host, self->session);
    list->clients.items[i] = list->clients.items[--list->clients.count];
    destroy(self);
  }
}

static void destroy_all(void *context) {
  client_list *list = context;
  while (list->clients.count) destroy(list->clients.items[--list->clients.count]);
  tl_release(list->clients.items);
  tl_release(list);
}

static const tl_observer_kind observer = {.begin_tick = update_all, .destroy = destroy_all};

tl_dialect_client *tl_dialect_client_create(tl_field_map *map, const tl_passage *passage, void *transport) {
  tl_host *host = map->host;
  client_list *list = tl_host_observer(host, &observer);
  if (!list && !(list = tl_allocate(tl_host_memory(host), sizeof *list))) return NULL;
  list->host = host;
  tl_host_set_observer(host, &observer, list);
  tl_dialect_client *self = tl_reserve(tl_host_memory(host), &list->clients, list->clients.count + 1)
                                ? tl_allocate(tl_host_memory(host), sizeof *self + map->dialect->state_size)
                                : NULL;
  if (!self) return NULL;
  self->host = host;
  self->map = map;
  self->passage = passage;
  self->transport = transport;
  return list->clients.items[list->clients.count++] = self;
}

uint32_t tl_dialect_client_count(const tl_host *host) {
  const client_list *list = tl_host_observer(host, &observer);
  return list ? list->clients.count : 0;
}

tl_dialect_client *tl_dialect_client_at(const tl_host *host, uint32_t index) {
  return ((client_list *)tl_host_observer(host, &observer))->clients.items[index];
}
