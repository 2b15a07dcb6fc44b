/* A client on a transport of its embedder's, who knows when that begins and ends. */
#include "client/transport.h"

static tl_status open_link(tl_dialler *self, const tl_public_token *token, tl_error *error) {
  (void)token, (void)error;
  self->is_established = true;
  return TL_OK;
}

static void send_payload(tl_dialler *self, const uint8_t *bytes, size_t size) {
  self->options.send(self->options.context, bytes, size);
}

static const char *update(tl_dialler *self, double now) {
  (void)self, (void)now;
  return NULL;
}

static void close_link(tl_dialler *self, bool says_goodbye) { (void)self, (void)says_goodbye; }

const tl_route tl_caller_route = {open_link, send_payload, NULL, update, close_link};
