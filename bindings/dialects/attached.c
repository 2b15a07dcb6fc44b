/* The two ways in for a dialect's clients: a listener, and a transport of the embedder's. */
#include "base/error.h"
#include "dialects/dialect.h"

typedef struct attachment {
  tl_field_map map;
  tl_attach_options options;
} attachment;

static void send_message(void *transport, const uint8_t *bytes, size_t size) {
  const tl_attach_options *options = &((attachment *)transport)->options;
  options->send(options->context, bytes, size);
}

static void destroy(void *transport) {
  attachment *self = transport;
  tl_field_map_destroy(&self->map);
  tl_release(self);
}

static const tl_passage passage = {send_message, destroy, 0};

tl_status tl_dialect_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error) {
  attachment *self = tl_allocate(tl_host_memory(host), sizeof *self);
  if (!self) return tl_fail_memory(error);
  self->options = *options;
  tl_status status = tl_field_map_init(&self->map, host, options->dialect, error);
  tl_dialect_client *dialect_client = status == TL_OK ? tl_dialect_client_create(&self->map, &passage, self) : NULL;
  if (!dialect_client) return destroy(self), status == TL_OK ? tl_fail_memory(error) : status;
  if (!tl_dialect_client_join(dialect_client, options->identity, options->role)) return tl_fail_memory(error);
  *client = tl_player_of(dialect_client->session)->id;
  return TL_OK;
}

tl_status tl_dialect_listen(tl_host *host, tl_listen_options *options, const char **bound, tl_error *error) {
  const tl_dialect_kind *dialect = tl_dialect_of(options->dialect);
  if (!dialect) return tl_fail(error, TL_INVALID, "dialect is not known");
  if (!tl_host_settings(host)->admit)
    return tl_fail(error, TL_INVALID, "the %s format has no credentials, so the game needs an admit function",
                   dialect->name);
  if (options->key || options->guests || options->public_address || options->token_lifetime != 0)
    return tl_fail(error, TL_INVALID,
                   "a dialect has no tokens, so it takes no key, guests, public_address or token_lifetime");
  if (options->transport && options->transport != dialect->transport)
    return tl_fail(error, TL_INVALID, "the %s format does not go over that transport", dialect->name);
  options->transport = dialect->transport;
  if (!options->max_message) options->max_message = dialect->message_max;
  if (!options->max_rate) options->max_rate = dialect->rate_max;
  if (options->read_timeout == 0) options->read_timeout = 10;
  const tl_listener_kind *kind =
      options->transport == TL_UDP ? &tl_dialect_datagram_listener : &tl_dialect_stream_listener;
  return tl_host_add_listener(host, kind, *options, bound, error);
}
