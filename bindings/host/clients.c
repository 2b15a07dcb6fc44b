/* A host's clients: joining and leaving, where each sees from, and those on a transport of the embedder's. */
#include "host/host.h"
#include "server/sink.h"

bool tl_host_has_room(const tl_host *host) {
  return !tl_server_is_closing(host->server) && tl_server_session_count(host->server) < host->options.max_clients;
}

tl_session *tl_host_admit(tl_host *host, const tl_client_info *who, const tl_sink *sink,
                          const tl_transport_kind *transport_kind, void *transport) {
  tl_session *session = tl_host_has_room(host) ? tl_session_open(host->server, who->identity, who->role, sink) : NULL;
  if (!session) return NULL;
  tl_player *player = tl_player_of(session);
  player->transport_kind = transport_kind;
  player->transport = transport;
  if (who->avatar) tl_host_set_avatar(host, player->id, who->avatar, NULL);
  tl_client_info info = tl_session_info(host->server, session);
  tl_id offered = host->options.join ? host->options.join(host->options.context, host, &info) : 0;
  tl_error error;
  if (offered && !who->avatar && tl_host_set_avatar(host, player->id, offered, &error) != TL_OK)
    tl_host_log(host, TL_LOG_ERROR, "join: the avatar is not valid: %s", error.message);
  return session;
}

void tl_host_dismiss(tl_host *host, tl_session *session) {
  if (tl_server_is_closing(host->server)) return tl_session_close(host->server, session);
  tl_client_info info = tl_session_info(host->server, session);
  if (host->options.leave) host->options.leave(host->options.context, host, &info);
  TL_NOTIFY(host, leave, session);
  tl_session_despawn_owned(host->server, session);
  tl_session_close(host->server, session);
}

tl_status tl_host_set_avatar(tl_host *host, tl_client_id client, tl_id avatar, tl_error *error) {
  tl_session *session;
  uint32_t index = 0;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  if (avatar) TL_TRY(tl_world_require(&host->world, avatar, &index, error));
  tl_session_set_avatar(host->server, session, index);
  return TL_OK;
}

tl_status tl_host_set_viewpoints(tl_host *host, tl_client_id client, const tl_viewpoint *viewpoints, size_t count,
                                 tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  return tl_session_set_viewpoints(host->server, session, viewpoints, count, error);
}

tl_status tl_host_set_spectator(tl_host *host, tl_client_id client, bool is_spectator, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  tl_session_set_spectator(session, is_spectator);
  return TL_OK;
}

tl_status tl_host_kick(tl_host *host, tl_client_id client, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  return tl_session_kick(host->server, session, "the game kicked it") ? TL_OK : tl_fail_memory(error);
}

/* ---- Attached clients, whose packets the embedder carries ---- */

enum { INBOX_BYTES_MAX = 1 << 18 };

/* An attached client of the native protocol. The embedder may hand over a packet from within a callback, in the middle
 * of a tick, so packets wait in the inbox for the next one. */
typedef struct tl_attachment {
  tl_host *host;
  tl_attach_options options;
  tl_session *session;
  tl_bytes inbox; /* each packet follows its inbox_entry */
  bool has_ended;
} tl_attachment;

typedef struct inbox_entry {
  double time;
  size_t size;
} inbox_entry;

static void send_packet(void *transport, const uint8_t *bytes, size_t size) {
  const tl_attachment *self = transport;
  if (!self->has_ended) self->options.send(self->options.context, bytes, size);
}

static void hang_up(void *transport) { ((tl_attachment *)transport)->has_ended = true; }

static tl_status queue_packet(void *transport, const uint8_t *bytes, size_t size, tl_error *error) {
  tl_attachment *self = transport;
  if (self->has_ended) return TL_OK;
  size_t wanted = self->inbox.count + sizeof(inbox_entry) + size;
  if (wanted > INBOX_BYTES_MAX) {
    tl_host_counters(self->host)->limited++;
    return TL_OK;
  }
  if (!tl_reserve(&self->host->memory, &self->inbox, wanted)) return tl_fail_memory(error);
  tl_append(&self->host->memory, &self->inbox, &(inbox_entry){tl_now(), size}, sizeof(inbox_entry));
  tl_append(&self->host->memory, &self->inbox, bytes, size);
  return TL_OK;
}

tl_status tl_host_attach_native(tl_host *host, const tl_attach_options *options, tl_client_id *client,
                                tl_error *error) {
  static const tl_transport_kind kind = {
      .send = send_packet, .hang_up = hang_up, .receive = queue_packet, .message_max = TL_PAYLOAD_MAX};
  if (tl_host_is_simulated(host))
    return tl_fail(error, TL_INVALID, "a simulated host takes only its simulation's own clients");
  if (!tl_reserve(&host->memory, &host->attachments, host->attachments.count + 1)) return tl_fail_memory(error);
  tl_attachment *self = tl_allocate(&host->memory, sizeof *self);
  if (!self) return tl_fail_memory(error);
  *self = (tl_attachment){.host = host, .options = *options};
  host->attachments.items[host->attachments.count++] = self;
  self->session = tl_host_admit(host, &(tl_client_info){.identity = options->identity, .role = options->role},
                                &tl_native_sink, &kind, self);
  if (!self->session) {
    hang_up(self); /* The next update frees it. */
    return tl_fail_memory(error);
  }
  *client = tl_player_of(self->session)->id;
  return TL_OK;
}

/* Also true of an attached client that speaks a dialect. */
static bool is_attached(const tl_player *player) { return player->transport_kind && player->transport_kind->receive; }

static tl_status require_attached(tl_host *host, tl_client_id client, const tl_player **player, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  *player = tl_player_of(session);
  return is_attached(*player) ? TL_OK : tl_fail(error, TL_INVALID, "that client was not attached");
}

tl_status tl_host_receive(tl_host *host, tl_client_id client, const uint8_t *bytes, size_t size, tl_error *error) {
  const tl_player *player;
  TL_TRY(require_attached(host, client, &player, error));
  uint32_t most = player->transport_kind->message_max;
  if (size > most) return tl_fail(error, TL_LIMIT, "a message of %zu bytes is over the limit of %u", size, most);
  return player->transport_kind->receive(player->transport, bytes, size, error);
}

tl_status tl_host_detach(tl_host *host, tl_client_id client, tl_error *error) {
  const tl_player *player;
  TL_TRY(require_attached(host, client, &player, error));
  player->transport_kind->hang_up(player->transport);
  return TL_OK;
}

void tl_host_let_attached_go(tl_host *host) {
  for (uint32_t i = 0; i < tl_server_session_count(host->server); i++) {
    const tl_player *player = tl_player_of(tl_server_session(host->server, i));
    if (is_attached(player)) player->transport_kind->hang_up(player->transport);
  }
}

static void remove_attachment(tl_host *host, uint32_t index) {
  tl_release_all(host->attachments.items[index]->inbox.items, host->attachments.items[index]);
  host->attachments.items[index] = host->attachments.items[--host->attachments.count];
}

void tl_attachments_update(tl_host *host) {
  for (uint32_t i = host->attachments.count; i--;) {
    tl_attachment *self = host->attachments.items[i];
    inbox_entry entry;
    for (size_t at = 0; at < self->inbox.count; at += sizeof entry + entry.size) {
      memcpy(&entry, self->inbox.items + at, sizeof entry);
      tl_session_receive(host->server, self->session, self->inbox.items + at + sizeof entry, entry.size, entry.time);
    }
    self->inbox.count = 0;
    if (!self->has_ended || (self->session && tl_session_has_messages(host->server, self->session))) continue;
    if (self->session) tl_host_dismiss(host, self->session);
    remove_attachment(host, i);
  }
}

void tl_attachments_destroy(tl_host *host) {
  while (host->attachments.count) remove_attachment(host, 0);
  tl_release(host->attachments.items);
}
