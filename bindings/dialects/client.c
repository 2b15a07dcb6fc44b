/* A foreign client's life. Its messages wait for the tick, where the game and the policy's functions may run. */
#include <stdio.h>

#include "dialects/dialect.h"
#include "host/listen/listener.h"
#include "uv/address.h"

/* What is over the rate is ignored, until the sender is this many seconds' worth ahead. */
#define FLOOD_SECONDS 5.0

enum { INBOX_BYTES_MAX = 1 << 21 };

tl_dialect_client *tl_dialect_client_create(tl_field_map *map, const tl_passage *passage, void *transport) {
  tl_host *host = map->host;
  tl_dialect_client *self = tl_reserve(&host->memory, &host->dialect_clients, host->dialect_clients.count + 1)
                                ? tl_allocate(&host->memory, sizeof *self + map->dialect->state_size)
                                : NULL;
  if (!self) return NULL;
  self->host = host;
  self->map = map;
  self->passage = passage;
  self->transport = transport;
  return host->dialect_clients.items[host->dialect_clients.count++] = self;
}

void tl_dialect_client_send(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  if (self->has_ended) return;
  self->passage->send(self->transport, bytes, size);
  self->unbilled += size + self->passage->framing;
  self->host->server.stats.wire_bytes += size + self->passage->framing;
  self->host->server.stats.packets++;
}

/* The log may run the game's code, so it waits for a safe moment. */
void tl_dialect_client_drop(tl_dialect_client *self, const char *cause) {
  if (!self->has_ended && cause) snprintf(self->cause, sizeof self->cause, "%s", cause);
  self->has_ended = true;
}

static void hang_up(void *self) {
  tl_dialect_client_drop(self, ((tl_dialect_client *)self)->session->messages->kick_cause);
}

bool tl_dialect_client_join(tl_dialect_client *self, const char *identity, const char *role) {
  static const tl_sink carriers[] = {{.hang_up = hang_up, .translator = &tl_foreign_translator},
                                     {.hang_up = hang_up, .translator = &tl_foreign_translator, .is_stream = true}};
  tl_host *host = self->host;
  self->session = tl_host_admit(host, identity, role, 0, &carriers[self->map->dialect->transport != TL_UDP], self);
  if (self->session && tl_session_messages(&host->server, self->session)) return true;
  host->server.stats.denied++;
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
  if (!host->options.admit(host->options.context, host, &admission))
    return tl_dialect_client_drop(self, "the game did not admit it"), false;
  admission.identity[TL_IDENTITY_MAX] = admission.role[TL_ROLE_MAX] = 0;
  return tl_dialect_client_join(self, admission.identity, admission.role);
}

void tl_dialect_client_restate(tl_dialect_client *self, tl_id id) {
  uint32_t place = (uint32_t)tl_map_get(&self->session->slot_of, tl_world_find(&self->host->world, id));
  if (place) tl_slot_restate(&self->host->server, self->session, place - 1);
}

static double spend_quota(tl_dialect_client *self, double rate, double now) {
  return tl_backlog_excuses(&self->backlog, rate, now) ? 0 : tl_quota_spend(&self->quota, rate, now);
}

void tl_dialect_client_receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_host *host = self->host;
  host->reads++;
  if (self->has_ended) return;
  double ahead = self->listener ? spend_quota(self, self->listener->options.max_rate, tl_now()) : 0;
  if (ahead > FLOOD_SECONDS) tl_dialect_client_drop(self, "it sends more messages than max_rate");
  if (ahead > 1 || self->inbox.count + size > INBOX_BYTES_MAX) {
    host->server.stats.limited++;
    return;
  }
  if (!tl_reserve(&host->memory, &self->inbox, self->inbox.count + sizeof(uint32_t) + size))
    return tl_dialect_client_drop(self, TL_DIALECT_NO_MEMORY);
  tl_append(&host->memory, &self->inbox, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
  tl_append(&host->memory, &self->inbox, bytes, size);
}

/* What a client said before it closed still counts, but not what one said before it was dropped. */
static bool may_speak(const tl_dialect_client *self) {
  return (!self->has_ended || (self->session && !*self->cause)) &&
         (!self->session || !self->session->messages->kick_tick) && tl_host_may_write(self->host);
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
  if (self->inbox.count && !tl_append(&self->host->memory, &waiting, self->inbox.items, self->inbox.count))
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

void tl_dialect_clients_update(tl_host *host) {
  for (uint32_t i = 0, count = host->dialect_clients.count; i < count; i++)
    take_messages(host->dialect_clients.items[(i + (uint64_t)host->world.tick) % count]);
  for (uint32_t i = host->dialect_clients.count; i--;) {
    tl_dialect_client *self = host->dialect_clients.items[i];
    if (self->map->oversize && !self->map->has_warned) warn_of_size(self->map);
    if (!self->has_ended) continue;
    if (self->listener && *self->cause) tl_listener_report(self->listener, &self->remote, self->session, self->cause);
    if (self->session) tl_host_dismiss(host, self->session);
    host->dialect_clients.items[i] = host->dialect_clients.items[--host->dialect_clients.count];
    destroy(self);
  }
}

void tl_dialect_clients_destroy(tl_host *host) {
  while (host->dialect_clients.count) destroy(host->dialect_clients.items[--host->dialect_clients.count]);
  tl_release(host->dialect_clients.items);
}
