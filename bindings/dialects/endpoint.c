/* The table of dialects, the setting up of an endpoint for one of them, and attached clients. */
#include "dialects/endpoint.h"

/* The default is the component client's. A UDP socket with Linux's default buffer holds about as many datagrams. */
enum { QUEUE_DEFAULT = 256, QUEUE_MIN = 8 };

/* By tl_dialect. */
static const tl_dialect_kind *const dialects[] = {&tl_component_dialect, &tl_actor_dialect, &tl_quantized_dialect,
                                                  &tl_animation_dialect};

const tl_dialect_kind *tl_dialect_of(const tl_dialect_options *options) {
  bool is_given = options->size > offsetof(tl_dialect_options, dialect);
  return is_given && (size_t)options->dialect < TL_COUNT(dialects) ? dialects[options->dialect] : NULL;
}

tl_status tl_dialect_endpoint_create(tl_host *host, tl_listener *listener, const tl_dialect_options *given,
                                     tl_dialect_endpoint **endpoint, tl_error *error) {
  tl_dialect_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.queue && options.dialect == TL_DIALECT_ACTOR)
    return tl_fail(error, TL_INVALID, "the actor protocol's clients drop nothing, so it takes no queue");
  if (options.step == 0) options.step = 100;
  if (options.quadrant == 0) options.quadrant = 102400;
  if (!(options.step > 0 && options.quadrant >= options.step && options.quadrant / options.step <= INT16_MAX))
    return tl_fail(error, TL_INVALID, "a quadrant must hold from 1 to 32767 steps");
  if (!options.queue) options.queue = QUEUE_DEFAULT;
  if (options.queue < QUEUE_MIN) return tl_fail(error, TL_INVALID, "queue must be at least %d", QUEUE_MIN);
  if (!options.field_count || !options.fields) return tl_fail(error, TL_INVALID, "a dialect needs mapped fields");
  const tl_dialect_kind *dialect = tl_dialect_of(given);
  if (!dialect) return tl_fail(error, TL_INVALID, "dialect is not known");

  tl_dialect_endpoint *self = *endpoint = tl_allocate(tl_host_memory(host), sizeof *self);
  if (!self) return tl_fail_memory(error);
  *self = (tl_dialect_endpoint){host, listener, dialect, options, .update_max = dialect->message_max};
  self->options.fields = NULL;
  return tl_field_map_init(&self->map, host, dialect->name, dialect->fields, &options, error);
}

void tl_dialect_endpoint_destroy(tl_dialect_endpoint *self) {
  if (!self) return;
  tl_unpacked_destroy(&self->unpacked);
  tl_release_all(self->map.items, self->state_buffer.items.items, self->message.items, self->scratch.items,
                 self->updates.items, self);
}

/* A client on the embedder's own transport. */
typedef struct attached_dialect_client {
  tl_dialect_client common;
  tl_attach_options options;
} attached_dialect_client;

static void send_to_embedder(tl_dialect_client *client, const uint8_t *bytes, size_t size) {
  const tl_attach_options *options = &((attached_dialect_client *)client)->options;
  options->send(options->context, bytes, size);
}

static void close_attached(tl_dialect_client *client) { tl_dialect_endpoint_destroy(client->endpoint); }

tl_status tl_dialect_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error) {
  static const tl_dialect_transport transport = {sizeof(attached_dialect_client), send_to_embedder, close_attached, 0};
  tl_dialect_endpoint *endpoint = NULL;
  tl_status status = tl_dialect_endpoint_create(host, NULL, options->dialect, &endpoint, error);
  tl_dialect_client *self = status == TL_OK ? tl_dialect_client_create(endpoint, &transport) : NULL;
  if (!self) return tl_dialect_endpoint_destroy(endpoint), status == TL_OK ? tl_fail_memory(error) : status;
  ((attached_dialect_client *)self)->options = *options;
  if (!tl_dialect_client_join(self, options->identity, options->role)) return tl_fail_memory(error);
  *client = tl_player_of(self->session)->id;
  return TL_OK;
}
