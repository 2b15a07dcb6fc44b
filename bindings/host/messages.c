/* A host's side of events and inputs. */
#include "tidelock/messages.h"

#include <inttypes.h>

#include "base/error.h"
#include "host/host.h"

/* An event's type, tick and entity. */
enum { EVENT_HEAD_BYTES_MAX = 32 };
static tl_status pack_event(tl_host *host, const char *name, const tl_field_value *fields, size_t count,
                            const tl_send_options *options, tl_blob **message, tl_error *error) {
  tl_bytes *bytes = &host->event_bytes;
  if (!tl_reserve(&host->memory, bytes, EVENT_HEAD_BYTES_MAX + TL_WRITER_SLACK)) return tl_fail_memory(error);
  tl_writer writer = {.bytes = bytes->items};
  tl_put(&writer, TL_MESSAGE_EVENT, 8);
  tl_put(&writer, (uint64_t)host->world.tick + 1, 48);
  tl_put_number(&writer, options->about, 0);
  uint32_t head = bytes->count = (uint32_t)tl_whole_bytes(writer.bits);
  tl_message_form *form = TL_EVENT_FORM(options->unreliable);
  if (form->bytes_max > host->options.max_event) form->bytes_max = host->options.max_event;
  TL_TRY(tl_message_pack(&host->memory, host->options.events, form, name, fields, count, bytes, error));
  TL_NOTIFY(host, send, options, bytes->items + head, bytes->count - head);
  return tl_blob_create(&host->memory, bytes->items, bytes->count, message) ? TL_OK : tl_fail_memory(error);
}

tl_status tl_host_send(tl_host *host, const char *name, const tl_field_value *fields, size_t count,
                       const tl_send_options *given, tl_error *error) {
  tl_server *server = host->server;
  tl_send_options options = {0};
  tl_session *only = NULL;
  uint32_t index;
  tl_blob *message;
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.to) TL_TRY(tl_session_require(host->server, options.to, &only, error));
  if (options.about) TL_TRY(tl_world_require(&host->world, options.about, &index, error));
  TL_TRY(pack_event(host, name, fields, count, &options, &message, error));
  tl_watch_memory();
  tl_client_id first_full = tl_server_send(server, only, message, options.about, options.unreliable);
  tl_blob_release(message);
  if (!first_full) return TL_OK;
  return tl_fail(error, TL_FULL, "the queue of events for client %" PRIu64 " is %s", first_full,
                 tl_memory_ran_out() ? "out of memory" : "full");
}
