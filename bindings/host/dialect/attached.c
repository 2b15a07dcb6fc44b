/* Foreign clients on a transport of the embedder's. */
#include "base/error.h"
#include "host/dialect/dialect.h"

typedef struct attachment {
  tl_phrasebook book;
  tl_attach_options options;
} attachment;

static void send_message(void *transport, const uint8_t *bytes, size_t size) {
  const tl_attach_options *options = &((attachment *)transport)->options;
  options->send(options->context, bytes, size);
}

static void destroy(void *transport) {
  attachment *self = transport;
  tl_phrasebook_destroy(&self->book);
  tl_release(self);
}

static const tl_passage passage = {send_message, destroy, 0};

tl_status tl_foreigner_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error) {
  attachment *self = tl_allocate(&host->memory, sizeof *self);
  if (!self) return tl_fail_memory(error);
  self->options = *options;
  tl_status status = tl_phrasebook_init(&self->book, host, options->dialect, error);
  tl_foreigner *foreigner = status == TL_OK ? tl_foreigner_create(&self->book, &passage, self) : NULL;
  if (!foreigner) return destroy(self), status == TL_OK ? tl_fail_memory(error) : status;
  if (!tl_foreigner_seat(foreigner, options->identity, options->role)) return tl_fail_memory(error);
  *client = foreigner->session->id;
  return TL_OK;
}

bool tl_foreigner_is_attached(const tl_foreigner *self) { return self->passage == &passage; }
