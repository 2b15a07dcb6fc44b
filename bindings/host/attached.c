/* Clients on a transport of the embedder's. Their packets wait for the tick, since a callback may hand them over. */
#include "base/error.h"
#include "dialects/dialect.h"

enum { INBOX_BYTES_MAX = 1 << 18 };

struct tl_attachment {
  tl_attach_options options;
  tl_session *session;
  tl_bytes inbox; /* each packet after its `arrival` */
  bool has_ended;
};

typedef struct arrival {
  double time;
  size_t size;
} arrival;

static void send_packet(void *transport, const uint8_t *bytes, size_t size) {
  const tl_attachment *self = transport;
  if (!self->has_ended) self->options.send(self->options.context, bytes, size);
}

static void hang_up(void *transport) { ((tl_attachment *)transport)->has_ended = true; }

static const tl_sink sink = {.send = send_packet, .hang_up = hang_up};

static tl_status attach_native(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error) {
  if (!host->timer) return tl_fail(error, TL_INVALID, "a simulated host takes only its simulation's own clients");
  tl_attachment *self = tl_allocate(&host->memory, sizeof *self);
  if (!self || !tl_push(&host->memory, &host->attachments, self)) return tl_release(self), tl_fail_memory(error);
  self->options = *options;
  self->session = tl_host_admit(host, options->identity, options->role, 0, &sink, self);
  if (!self->session) return hang_up(self), tl_fail_memory(error);
  *client = self->session->id;
  return TL_OK;
}

tl_status tl_host_attach(tl_host *host, const tl_attach_options *given, tl_client_id *client, tl_error *error) {
  tl_attach_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (!options.identity) options.identity = "";
  if (!options.role) options.role = "player";
  if (!options.send) return tl_fail(error, TL_INVALID, "attaching needs send");
  if (strlen(options.identity) > TL_IDENTITY_MAX || strlen(options.role) > TL_ROLE_MAX)
    return tl_fail(error, TL_INVALID, "an identity has at most %d bytes, and a role %d", TL_IDENTITY_MAX, TL_ROLE_MAX);
  if (!tl_host_has_room(host))
    return tl_fail(error, TL_FULL, "the host is at its limit of %u clients", host->options.max_clients);
  return (options.dialect ? tl_dialect_client_attach : attach_native)(host, &options, client, error);
}

bool tl_session_is_attached(const tl_session *session) {
  return session->is_foreign ? tl_dialect_client_is_attached(session->transport) : session->sink == &sink;
}

static tl_status find(tl_host *host, tl_client_id client, tl_session **session, tl_error *error) {
  TL_TRY(tl_host_require_session(host, client, session, error));
  return tl_session_is_attached(*session) ? TL_OK : tl_fail(error, TL_INVALID, "that client was not attached");
}

static tl_status keep_packet(tl_host *host, tl_attachment *self, const uint8_t *bytes, size_t size, tl_error *error) {
  if (self->has_ended) return TL_OK;
  size_t wanted = self->inbox.count + sizeof(arrival) + size;
  if (wanted > INBOX_BYTES_MAX) return host->server.stats.limited++, TL_OK;
  if (!tl_reserve(&host->memory, &self->inbox, wanted)) return tl_fail_memory(error);
  tl_append(&host->memory, &self->inbox, &(arrival){tl_now(), size}, sizeof(arrival));
  tl_append(&host->memory, &self->inbox, bytes, size);
  return TL_OK;
}

tl_status tl_host_receive(tl_host *host, tl_client_id client, const uint8_t *bytes, size_t size, tl_error *error) {
  tl_session *session;
  TL_TRY(find(host, client, &session, error));
  tl_dialect_client *dialect_client = session->transport;
  uint32_t most = session->is_foreign ? dialect_client->map->dialect->message_max : TL_PAYLOAD_MAX;
  if (size > most) return tl_fail(error, TL_LIMIT, "a message of %zu bytes is over the limit of %u", size, most);
  if (!session->is_foreign) return keep_packet(host, session->transport, bytes, size, error);
  tl_dialect_client_receive(dialect_client, bytes, size);
  return TL_OK;
}

tl_status tl_host_detach(tl_host *host, tl_client_id client, tl_error *error) {
  tl_session *session;
  TL_TRY(find(host, client, &session, error));
  if (session->is_foreign)
    tl_dialect_client_drop(session->transport, NULL);
  else
    hang_up(session->transport);
  return TL_OK;
}

static void take_packets(tl_host *host, tl_attachment *self) {
  arrival head;
  for (size_t at = 0; at < self->inbox.count; at += sizeof head + head.size) {
    memcpy(&head, self->inbox.items + at, sizeof head);
    tl_session_receive(&host->server, self->session, self->inbox.items + at + sizeof head, head.size, head.time);
  }
  self->inbox.count = 0;
}

static void destroy(tl_host *host, uint32_t index) {
  tl_attachment *self = host->attachments.items[index];
  host->attachments.items[index] = host->attachments.items[--host->attachments.count];
  tl_release(self->inbox.items);
  tl_release(self);
}

void tl_attachments_update(tl_host *host) {
  for (uint32_t i = host->attachments.count; i--;) {
    tl_attachment *self = host->attachments.items[i];
    take_packets(host, self);
    if (!self->has_ended || (self->session && tl_host_has_messages_from(host, self->session))) continue;
    if (self->session) tl_host_dismiss(host, self->session);
    destroy(host, i);
  }
}

void tl_attachments_destroy(tl_host *host) {
  while (host->attachments.count) destroy(host, 0);
  tl_release(host->attachments.items);
}
