/* The host's reliable messages. One that cannot be read ends the connection, since the stream cannot go on past it. */
#include "client/client.h"
#include "protocol/keyframe_codec.h"

static const char *take_hello(tl_client *client, tl_reader *message) {
  if (tl_take(message, 16) != TL_PROTOCOL_VERSION) return "WRONG_VERSION";
  double tick_rate = tl_take_double(message);
  tl_client_id id = tl_take_wide(message, 64);
  tl_schema *schema;
  if (!(tick_rate >= 1 && tick_rate <= 1000) ||
      tl_schema_read(client->memory.allocator, message, TL_BLOB_MAX, &schema, NULL) != TL_OK)
    return "MALFORMED_MESSAGE";
  client->schema = schema;
  client->tick_rate = tick_rate;
  client->glide_shift = tl_glide_shift(tick_rate);
  client->blank = tl_blank_keyframe(&client->memory);
  client->pools = tl_allocate(&client->memory, schema->kinds.count * sizeof *client->pools);
  if (!client->blank || !client->pools) return "OUT_OF_MEMORY";
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    client->pools[k].nodes.block_size = tl_node_size(&schema->kinds.items[k]);
    client->pools[k].replicas.block_size = tl_replica_size(&schema->kinds.items[k]);
  }
  tl_schema **types[] = {&client->messages.input_types, &client->messages.event_types};
  for (size_t i = 0; i < TL_COUNT(types); i++)
    if (tl_take(message, 1) &&
        tl_schema_read(client->memory.allocator, message, TL_EVENT_BYTES_MAX, types[i], NULL) != TL_OK)
      return "MALFORMED_MESSAGE";
  client->stats.id = id;
  client->stats.reconnections += client->stats.connection == TL_RECONNECTING;
  client->stats.connection = TL_CONNECTED;
  client->stats.reason = NULL;
  return NULL;
}

static const char *take_bulk(tl_client *client, tl_reader *message) {
  client->state_bits += 8 * message->size;
  uint64_t slot = tl_take_number(message, 6);
  int64_t tick = (int64_t)tl_take_bounded(message, 16, TL_BIT(48));
  uint64_t fields = tl_take_number(message, 4);
  tl_replica *replica = tl_replica_in(client, slot);
  /* The entity left while its message was under way. */
  if (!replica) return NULL;
  if (fields & ~replica->kind->bulk) return "MALFORMED_MESSAGE";
  if (!tl_replica_has_bulk(client, replica)) return "OUT_OF_MEMORY";
  TL_EACH_BIT (f, fields) {
    tl_bulk_field *bulk = &replica->bulk[f];
    tl_blob *blob = tl_take_difference(message, &client->memory, bulk->streamed, TL_BLOB_MAX);
    message->failed |= !tl_blob_is_valid(&replica->kind->fields.items[f], blob);
    if (!message->failed) tl_blob_assign(&bulk->streamed, blob), bulk->streamed_tick = tick;
    tl_blob_release(blob);
  }
  tl_replica_show_bulk(replica);
  return message->failed ? "MALFORMED_MESSAGE" : NULL;
}

static bool take_error(tl_client *client, tl_reader *message) {
  static const char *const codes[] = {"INVALID_INPUT", "INVALID_EVENT", "RATE_LIMITED"};
  uint64_t code = tl_take(message, 8);
  if (code == TL_KICKED) return tl_client_disconnect(client, "KICKED"), true;
  if (code < TL_COUNT(codes)) tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = codes[code]});
  return code < TL_COUNT(codes);
}

/* Returns why the connection must end, or NULL. */
static const char *take_message(tl_client *client, tl_reader *message) {
  tl_message type = (tl_message)tl_take(message, 8);
  if (message->failed || (type == TL_MESSAGE_HELLO) != !client->schema) return "MALFORMED_MESSAGE";
  bool is_sound = false;
  switch (type) {
    case TL_MESSAGE_HELLO: return take_hello(client, message);
    case TL_MESSAGE_BULK: return take_bulk(client, message);
    case TL_MESSAGE_EVENT: is_sound = tl_client_take_event(client, message, false); break;
    case TL_MESSAGE_END: is_sound = tl_client_take_marker(client, message); break;
    case TL_MESSAGE_CLIENT_ERROR: is_sound = take_error(client, message); break;
    case TL_MESSAGE_ANSWER: is_sound = tl_client_take_answer(client, message); break;
    case TL_MESSAGE_PART:
    case TL_MESSAGE_WRITE_REQUEST: break;
    case TL_MESSAGE_ANIMATIONS:
    case TL_MESSAGE_PLAY: is_sound = tl_animation_take_message(client, type, message); break;
  }
  return is_sound ? NULL : "MALFORMED_MESSAGE";
}

static const char *take_message_or_part(tl_client *client, tl_reader *message) {
  if (!message->size || message->bytes[0] != TL_MESSAGE_PART) return take_message(client, message);
  tl_reader whole;
  tl_take(message, 8);
  if (!tl_receiver_take_part(&client->memory, &client->receiver, message, &whole)) return "MALFORMED_MESSAGE";
  return whole.size ? take_message(client, &whole) : NULL;
}

void tl_client_take_messages(tl_client *client) {
  tl_reader message;
  while (client->stats.connection != TL_DISCONNECTED && tl_receiver_peek(&client->receiver, &message)) {
    tl_watch_memory();
    const char *failure = take_message_or_part(client, &message);
    if (failure) tl_client_disconnect(client, tl_memory_ran_out() ? "OUT_OF_MEMORY" : failure);
    tl_receiver_drop(&client->receiver, &message);
  }
}
