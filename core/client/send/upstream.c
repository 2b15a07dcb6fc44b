/* Builds a client's packets: an acknowledgement, and then inputs, unreliable messages and a chunk of the reliable
 * stream. The game's events are queued here too. */
#include "protocol/upstream.h"
#include "base/error.h"
#include "client/state.h"

/* A chunk waits no longer than this for its ack before it is sent again, but for TL_RESENT_BYTES_A_SECOND. */
#define CHUNK_SECONDS 1.0

enum { UNRELIABLE_QUEUE_BYTES_MAX = 16384, DATAGRAMS_AT_ONCE = 16 };

tl_status tl_client_send(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                         const tl_send_options *given, tl_error *error) {
  tl_memory *memory = &client->memory;
  tl_send_options options = {0};
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(tl_client_may_send(client, !options.unreliable, error));
  tl_bytes *message = &client->send.scratch;
  if (!tl_message_start(memory, message, TL_MESSAGE_EVENT)) return tl_fail_memory(error);
  TL_TRY(tl_message_pack(memory, client->host.event_types, TL_EVENT_FORM(options.unreliable), name, fields, count,
                         message, error));
  if (options.unreliable ? client->send.unreliable.count > UNRELIABLE_QUEUE_BYTES_MAX
                         : client->send.stream.bytes.count + message->count > TL_SEND_QUEUE_BYTES_MAX)
    return tl_fail(error, TL_FULL, "the queue of events is full");
  bool is_queued = options.unreliable
                       ? tl_unreliable_append(memory, &client->send.unreliable, message->items, message->count)
                       : tl_sender_add(memory, &client->send.stream, message->items, message->count);
  client->send.has_unsent = true;
  return is_queued ? TL_OK : tl_fail_memory(error);
}

static bool has_upstream(tl_client *client, double now) {
  if (!client->host.schema) return false;
  tl_client_repeat_requests(client, now);
  double wait =
      CHUNK_SECONDS + (double)(client->send.stream.cut - client->send.stream.delivered) / TL_RESENT_BYTES_A_SECOND;
  tl_sender_expire(&client->send.stream, llround(fmax(tl_client_overdue_before(client, now), now - wait) * 1000));
  return client->send.unreliable.count || tl_sender_has_work(&client->send.stream) ||
         tl_client_has_due_inputs(client, now);
}

static void write_upstream(tl_client *client, double now, tl_writer *writer) {
  tl_client_write_inputs(client, now, writer);

  size_t size =
      tl_unreliable_prefix(client->send.unreliable.items, client->send.unreliable.count, tl_upstream_room(writer));
  if (size) client->send.unreliable_serial++;
  tl_unreliable_section section = {client->send.unreliable_serial, size, client->send.unreliable.items};
  if (tl_code_unreliable_section(TL_WRITING(writer), size ? &section : NULL))
    tl_drop_front(&client->send.unreliable, size);

  tl_chunk *chunk = tl_sender_next(&client->memory, &client->send.stream, tl_upstream_room(writer));
  bool has_chunk = chunk && chunk->size <= tl_upstream_room(writer);
  if (tl_code_has_chunk(TL_WRITING(writer), has_chunk))
    tl_sender_write(&client->send.stream, chunk, llround(now * 1000), writer);
  client->send.has_unsent = false;
}

void tl_client_acknowledge(tl_client *client, double now) {
  /* A host that kicked the client sends on until it hears that the last packet came. */
  bool is_connected = client->stats.connection != TL_DISCONNECTED;
  if (is_connected ? tl_client_is_away(client) : !client->receive.inbox.ack_is_due) return;
  tl_inbox_release(&client->receive.inbox, now);
  for (int sent = 0; sent < DATAGRAMS_AT_ONCE; sent++) {
    uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK];
    tl_writer writer = {.bytes = bytes};
    bool has_more = is_connected && has_upstream(client, now);
    if (!tl_inbox_write_ack(&client->receive.inbox, now, has_more, &writer)) return;
    if (has_more) write_upstream(client, now, &writer);
    TL_ASSERT(tl_whole_bytes(writer.bits) <= TL_PAYLOAD_MAX);
    client->driver->send(client->transport, bytes, tl_whole_bytes(writer.bits));
    client->stats.packets_sent++;
  }
}
