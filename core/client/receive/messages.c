/* The host's reliable messages. One that cannot be read ends the connection, since the stream cannot go on past it. */
#include "client/client.h"
#include "protocol/keyframe_codec.h"

static const char *take_hello(tl_client *client, tl_reader *message) {
  tl_hello hello;
  const char *failure = tl_hello_read(message, client->memory.allocator, &hello);
  if (!hello.schema) return failure;
  const tl_schema *schema = client->schema = (tl_schema *)hello.schema;
  client->messages.input_types = (tl_schema *)hello.input_types;
  client->messages.event_types = (tl_schema *)hello.event_types;
  client->tick_rate = hello.tick_rate;
  client->glide_shift = tl_glide_shift(hello.tick_rate);
  client->blank = tl_blank_keyframe(&client->memory);
  client->pools = tl_allocate(&client->memory, schema->kinds.count * sizeof *client->pools);
  if (!client->blank || !client->pools) return "OUT_OF_MEMORY";
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    client->pools[k].nodes.block_size = tl_node_size(&schema->kinds.items[k]);
    client->pools[k].replicas.block_size = tl_replica_size(&schema->kinds.items[k]);
  }
  if (failure) return failure;
  client->stats.id = hello.client;
  client->stats.reconnections += client->stats.connection == TL_RECONNECTING;
  client->stats.connection = TL_CONNECTED;
  client->stats.reason = NULL;
  return NULL;
}

static const char *take_bulk(tl_client *client, tl_reader *message) {
  client->state_bits += 8 * message->size;
  tl_bulk_head head = {0};
  tl_code_bulk_head(TL_READING(message), &head);
  tl_replica *replica = tl_replica_in(client, head.slot);
  /* The entity left while its message was under way. */
  if (!replica) return NULL;
  if (head.fields & ~replica->kind->bulk) return "MALFORMED_MESSAGE";
  if (!tl_replica_has_bulk(client, replica)) return "OUT_OF_MEMORY";
  TL_EACH_BIT (f, head.fields) {
    tl_bulk_field *bulk = &replica->bulk[f];
    tl_blob *blob = tl_take_difference(message, &client->memory, bulk->streamed, TL_BLOB_MAX);
    message->failed |= !tl_blob_is_valid(&replica->kind->fields.items[f], blob);
    if (!message->failed) tl_blob_assign(&bulk->streamed, blob), bulk->streamed_tick = head.tick;
    tl_blob_release(blob);
  }
  tl_replica_show_bulk(replica);
  return message->failed ? "MALFORMED_MESSAGE" : NULL;
}

static bool take_error(tl_client *client, tl_reader *message) {
  static const char *const codes[] = {"INVALID_INPUT", "INVALID_EVENT", "RATE_LIMITED"};
  tl_client_error code = tl_code_client_error(TL_READING(message), 0);
  if (code == TL_KICKED) return tl_client_disconnect(client, "KICKED"), true;
  if (code < TL_COUNT(codes)) tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = codes[code]});
  return code < TL_COUNT(codes);
}

/* Returns why the connection must end, or NULL. */
static const char *take_message(tl_client *client, tl_reader *message) {
  tl_message type = tl_code_message_type(TL_READING(message), 0);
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
  if (!tl_message_is(message->bytes, message->size, TL_MESSAGE_PART)) return take_message(client, message);
  tl_reader whole;
  tl_code_message_type(TL_READING(message), 0);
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
