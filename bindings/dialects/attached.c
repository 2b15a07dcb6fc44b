/* Foreign clients on a transport of the embedder's. */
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

tl_status tl_dialect_client_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client,
                                   tl_error *error) {
  attachment *self = tl_allocate(&host->memory, sizeof *self);
  if (!self) return tl_fail_memory(error);
  self->options = *options;
  tl_status status = tl_field_map_init(&self->map, host, options->dialect, error);
  tl_dialect_client *dialect_client = status == TL_OK ? tl_dialect_client_create(&self->map, &passage, self) : NULL;
  if (!dialect_client) return destroy(self), status == TL_OK ? tl_fail_memory(error) : status;
  if (!tl_dialect_client_join(dialect_client, options->identity, options->role)) return tl_fail_memory(error);
  *client = dialect_client->session->id;
  return TL_OK;
}

bool tl_dialect_client_is_attached(const tl_dialect_client *self) { return self->passage == &passage; }
