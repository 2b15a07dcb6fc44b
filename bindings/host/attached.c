/* Clients on a transport of the embedder's. Their packets wait for the tick, since a callback may hand them over. */
#include "base/error.h"
#include "host/host.h"
#include "server/sink.h"

enum { INBOX_BYTES_MAX = 1 << 18 };

struct tl_attachment {
  tl_host *host;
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

static tl_status keep_packet(void *transport, const uint8_t *bytes, size_t size, tl_error *error) {
  tl_attachment *self = transport;
  tl_host *host = self->host;
  if (self->has_ended) return TL_OK;
  size_t wanted = self->inbox.count + sizeof(arrival) + size;
  if (wanted > INBOX_BYTES_MAX) return tl_host_counters(host)->limited++, TL_OK;
  if (!tl_reserve(&host->memory, &self->inbox, wanted)) return tl_fail_memory(error);
  tl_append(&host->memory, &self->inbox, &(arrival){tl_now(), size}, sizeof(arrival));
  tl_append(&host->memory, &self->inbox, bytes, size);
  return TL_OK;
}

tl_status tl_host_read_attach_options(const tl_host *host, const tl_attach_options *given, tl_attach_options *options,
                                      tl_error *error) {
  TL_TRY(tl_options_read(options, sizeof *options, given, error));
  if (!options->identity) options->identity = "";
  if (!options->role) options->role = "player";
  if (!options->send) return tl_fail(error, TL_INVALID, "attaching needs send");
  if (strlen(options->identity) > TL_IDENTITY_MAX || strlen(options->role) > TL_ROLE_MAX)
    return tl_fail(error, TL_INVALID, "an identity has at most %d bytes, and a role %d", TL_IDENTITY_MAX, TL_ROLE_MAX);
  if (!tl_host_has_room(host))
    return tl_fail(error, TL_FULL, "the host is at its limit of %u clients", host->options.max_clients);
  return TL_OK;
}

tl_status tl_host_attach_native(tl_host *host, const tl_attach_options *options, tl_client_id *client,
                                tl_error *error) {
  static const tl_transport_kind kind = {
      .send = send_packet, .hang_up = hang_up, .receive = keep_packet, .message_max = TL_PAYLOAD_MAX};
  if (!host->timer) return tl_fail(error, TL_INVALID, "a simulated host takes only its simulation's own clients");
  tl_attachment *self = tl_allocate(&host->memory, sizeof *self);
  if (!self || !tl_push(&host->memory, &host->attachments, self)) return tl_release(self), tl_fail_memory(error);
  self->host = host;
  self->options = *options;
  self->session = tl_host_admit(host, &(tl_client_info){.identity = options->identity, .role = options->role},
                                &tl_native_sink, &kind, self);
  if (!self->session) return hang_up(self), tl_fail_memory(error);
  *client = tl_player_of(self->session)->id;
  return TL_OK;
}

static tl_status find(tl_host *host, tl_client_id client, const tl_player **player, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  *player = tl_player_of(session);
  bool is_attached = (*player)->transport_kind && (*player)->transport_kind->receive;
  return is_attached ? TL_OK : tl_fail(error, TL_INVALID, "that client was not attached");
}

tl_status tl_host_receive(tl_host *host, tl_client_id client, const uint8_t *bytes, size_t size, tl_error *error) {
  const tl_player *player;
  TL_TRY(find(host, client, &player, error));
  uint32_t most = player->transport_kind->message_max;
  if (size > most) return tl_fail(error, TL_LIMIT, "a message of %zu bytes is over the limit of %u", size, most);
  return player->transport_kind->receive(player->transport, bytes, size, error);
}

tl_status tl_host_detach(tl_host *host, tl_client_id client, tl_error *error) {
  const tl_player *player;
  TL_TRY(find(host, client, &player, error));
  player->transport_kind->hang_up(player->transport);
  return TL_OK;
}

static void take_packets(tl_host *host, tl_attachment *self) {
  arrival head;
  for (size_t at = 0; at < self->inbox.count; at += sizeof head + head.size) {
    memcpy(&head, self->inbox.items + at, sizeof head);
    tl_session_receive(host->server, self->session, self->inbox.items + at + sizeof head, head.size, head.time);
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
    if (!self->has_ended || (self->session && tl_session_has_messages(host->server, self->session))) continue;
    if (self->session) tl_host_dismiss(host, self->session);
    destroy(host, i);
  }
}

void tl_attachments_destroy(tl_host *host) {
  while (host->attachments.count) destroy(host, 0);
  tl_release(host->attachments.items);
}
