/* Reads the host's messages. A malformed reliable one ends the connection, as the stream cannot go past it. One that a
 * later release has added is skipped. */
#include "client/state.h"
#include "protocol/animation_rules.h"
#include "protocol/keyframe_codec.h"

/* False when out of memory. */
static bool answer_hello(tl_client *client) {
  tl_sender *stream = &client->send.stream;
  tl_writer writer;
  if (!tl_sender_begin(&client->memory, stream, TL_MESSAGE_HELLO, TL_MESSAGE_HEAD_ROOM, &writer)) return false;
  tl_code_client_hello(TL_WRITING(&writer), TL_FEATURES);
  tl_sender_finish(stream, &writer);
  client->send.hello_end = tl_sender_end(stream);
  return true;
}

static const char *take_hello(tl_client *client, tl_reader *message) {
  tl_hello hello = {0};
  const char *failure = tl_code_hello(TL_READING(message), client->memory.allocator, &hello);
  if (!hello.schema) return failure;
  client->host.schema = (tl_schema *)hello.schema;
  client->host.input_types = (tl_schema *)hello.input_types;
  client->host.event_types = (tl_schema *)hello.event_types;
  client->host.tick_rate = hello.tick_rate;
  client->host.glide_shift = tl_glide_shift(hello.tick_rate);
  client->receive.blank = tl_blank_keyframe(&client->memory);
  bool has_pools = tl_replicas_start(client);
  if (!client->receive.blank || !has_pools) return "OUT_OF_MEMORY";
  if (failure) return failure;
  if (!answer_hello(client)) return "OUT_OF_MEMORY";
  client->host.features = hello.features & TL_FEATURES;
  client->stats.id = hello.client;
  client->stats.reconnections += client->stats.connection == TL_RECONNECTING;
  client->stats.connection = TL_CONNECTED;
  client->stats.reason = NULL;
  return NULL;
}

static void keep_streamed(tl_bulk_field *bulk, tl_blob *value, int64_t tick, int64_t sequence) {
  /* The stream is in order, so its last value gives way to this one even if its tick was wrong. */
  if (bulk->shown && bulk->shown == bulk->streamed) bulk->shown_tick = tl_min(bulk->shown_tick, tick);
  tl_blob_assign(&bulk->streamed, value);
  bulk->streamed_tick = tick;
  bulk->sequence = sequence;
  bulk->earlier_hash = bulk->hash;
  bulk->hash = tl_bulk_hash(value, tick);
}

static const char *take_bulk(tl_client *client, tl_reader *message) {
  client->receive.state_bits += 8 * message->size;
  tl_bulk_head head = {0};
  tl_code_bulk_head(TL_READING(message), &head);
  tl_replica *replica = tl_replica_in(client, head.slot);
  /* The entity left while its message was under way. */
  if (!replica) return NULL;
  if (!tl_replica_reserve_bulk(client, replica)) return "OUT_OF_MEMORY";
  uint64_t failures = client->memory.failures;
  message->failed |= (head.fields & ~replica->kind->bulk) != 0;
  TL_EACH_BIT (f, message->failed ? 0 : head.fields) {
    tl_bulk_field *bulk = &replica->bulk[f];
    tl_blob *blob = tl_take_difference(message, &client->memory, head.is_whole ? NULL : bulk->streamed, TL_BLOB_MAX);
    message->failed |= !tl_blob_is_valid(&replica->kind->fields.items[f], blob);
    if (!message->failed) keep_streamed(bulk, blob, head.tick, client->receive.stream_sequence);
    tl_blob_release(blob);
  }
  tl_replica_show_bulk(replica);
  if (!message->failed) return NULL;
  if (client->memory.failures != failures) return "OUT_OF_MEMORY";
  /* A wrong earlier value can make a sound difference unreadable. */
  return tl_client_ask_for_snapshot(client), NULL;
}

static void take_error(tl_client *client, tl_reader *message) {
  tl_client_error code = tl_code_client_error(TL_READING(message), 0);
  if (message->failed) return;
  if (code == TL_KICKED) return tl_client_disconnect(client, tl_client_error_codes[code]);
  tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR, .text = tl_client_error_codes[code]});
}

/* Events that wait for the game must not point into the old names. */
static void rename_events(tl_client *client, const tl_clip_library *clips) {
  for (uint64_t at = client->events.queue.head; at != client->events.queue.tail; at++) {
    tl_event *event = &tl_ring_at(&client->events.queue, tl_queued_event, at)->event;
    if (event->type != TL_EVENT_ANIMATION) continue;
    const tl_kind *kind = tl_schema_find(client->host.schema, event->kind);
    unsigned layer = kind->fields.items[tl_kind_find(kind, event->layer)].layer;
    int state = tl_state_named(clips, kind, layer, event->text);
    event->text = state < 0 ? "idle" : tl_clip_of(clips, kind, layer, (uint8_t)state)->name;
  }
}

/* The client's own writes are shown until they are answered, and hold states by their ids. */
static void rename_writes(tl_client *client, const tl_clip_library *clips) {
  for (uint64_t at = client->writes.pending.head; at != client->writes.pending.tail; at++) {
    const tl_pending_write *write = tl_ring_at(&client->writes.pending, tl_pending_write, at);
    TL_EACH_BIT (f, write->lanes ? write->fields & write->kind->animations : 0) {
      const tl_field *field = &write->kind->fields.items[f];
      int64_t *id = &write->lanes[field->lane].number;
      uint8_t number = tl_state_number(&client->host.clips, write->kind, field->layer, (uint8_t)*id);
      *id = tl_numbered_state(clips, write->kind, field->layer, number);
    }
  }
}

static void take_clips(tl_client *client, tl_reader *message) {
  tl_clip_library clips = {0};
  tl_code_clip_library(TL_READING(message), &client->memory, &clips, client->host.schema);
  tl_reader rules = tl_tail_of(message);
  if (rules.size && !message->failed)
    tl_code_animation_rules(TL_READING(&rules), &client->memory, &clips, NULL, client->host.schema);
  message->failed |= rules.failed;
  if (message->failed) return tl_clip_library_destroy(&clips);
  rename_events(client, &clips);
  rename_writes(client, &clips);
  tl_clip_library old = client->host.clips;
  client->host.clips = clips;
  tl_clip_library_name_fields(&client->host.clips, client->host.schema);
  tl_animation_learn_names(client, &old);
  tl_clip_library_destroy(&old);
}

/* The earliest lifetime about which reliable messages may still come, in that slot unless `slot` is NULL. The stream
 * has all that is about one lifetime before anything about the next. */
static tl_replica *oldest_open(const tl_client *client, tl_id id, const uint64_t *slot) {
  tl_replica *found = NULL;
  for (tl_replica *replica = tl_replica_find(client, id); replica; replica = replica->earlier) {
    bool is_open = !replica->has_marker && (replica->ended == INT64_MAX || replica->awaits_marker);
    if (is_open && (!slot || replica->slot == *slot)) found = replica;
  }
  return found;
}

/* The host dates an unreliable event a tick early if the next entity with its id is born on its own tick. */
static tl_replica *lifetime_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = NULL;
  for (tl_replica *replica = tl_replica_find(client, id); replica; replica = replica->earlier)
    if (tick < replica->ended || (tick == replica->ended && (!found || found->born > tick))) found = replica;
  return found && tick >= found->born ? found : NULL;
}

/* False if it is malformed, and when out of memory. */
static bool take_event(tl_client *client, const tl_reader *message, bool is_unreliable) {
  tl_reader fields;
  tl_event_head head = tl_event_head_of(message->bytes, message->size, &fields);
  if (!fields.size) return false;
  if (!is_unreliable && tl_effects_answer(client, head, fields)) return true;
  tl_replica *replica = NULL;
  if (head.about)
    replica = is_unreliable ? lifetime_at(client, head.about, head.tick) : oldest_open(client, head.about, NULL);
  /* An unreliable event may have missed its entity. */
  if (is_unreliable && head.about && !replica) return true;
  return tl_client_delay_event(client, head, replica, &fields, is_unreliable);
}

static void take_marker(tl_client *client, tl_reader *message) {
  tl_end_marker marker = {0};
  tl_code_end_marker(TL_READING(message), &marker);
  tl_replica *found = oldest_open(client, marker.id, &marker.slot);
  if (found && !message->failed) found->has_marker = true;
}

static void take_answer(tl_client *client, tl_reader *message) {
  tl_answer_message answer = {0};
  tl_code_answer(TL_READING(message), &answer);
  if (!message->failed) tl_client_take_answer(client, &answer);
}

static void take_play(tl_client *client, tl_message type, tl_reader *message) {
  tl_play_message play = {0};
  tl_code_play(TL_READING(message), type, &play);
  if (!message->failed) tl_client_take_play(client, &play, tl_layers_answer(client, &play));
}

/* Returns why the connection must end, or NULL. */
static const char *take_message(tl_client *client, tl_reader *message) {
  tl_message type = tl_code_message_type(TL_READING(message), 0);
  if (message->failed || (type == TL_MESSAGE_HELLO) != !client->host.schema) return "MALFORMED_MESSAGE";
  switch (type) {
    case TL_MESSAGE_HELLO: return take_hello(client, message);
    case TL_MESSAGE_BULK: return take_bulk(client, message);
    case TL_MESSAGE_EVENT: message->failed = !take_event(client, message, false); break;
    case TL_MESSAGE_END: take_marker(client, message); break;
    case TL_MESSAGE_CLIENT_ERROR: take_error(client, message); break;
    case TL_MESSAGE_ANSWER: take_answer(client, message); break;
    case TL_MESSAGE_ANIMATIONS: take_clips(client, message); break;
    case TL_MESSAGE_PLAY:
    case TL_MESSAGE_FULL_PLAY: take_play(client, type, message); break;
    case TL_MESSAGE_PREDICTION: tl_prediction_take_settings(client, message); break;
    default: break;
  }
  return message->failed ? "MALFORMED_MESSAGE" : NULL;
}

static const char *take_message_or_part(tl_client *client, tl_reader *message) {
  if (!tl_message_is(message->bytes, message->size, TL_MESSAGE_PART)) return take_message(client, message);
  tl_reader whole;
  tl_code_message_type(TL_READING(message), 0);
  if (!tl_receiver_take_part(&client->memory, &client->receive.stream, message, &whole)) return "MALFORMED_MESSAGE";
  return whole.size ? take_message(client, &whole) : NULL;
}

void tl_client_take_messages(tl_client *client) {
  tl_reader message;
  while (client->stats.connection != TL_DISCONNECTED && tl_receiver_peek(&client->receive.stream, &message)) {
    uint64_t failures = client->memory.failures;
    const char *failure = take_message_or_part(client, &message);
    if (failure) tl_client_disconnect(client, client->memory.failures != failures ? "OUT_OF_MEMORY" : failure);
    tl_receiver_drop(&client->receive.stream, &message);
  }
}

void tl_client_take_unreliable(tl_client *client, tl_reader run) {
  tl_reader message;
  for (const uint8_t *at = run.bytes, *end = at + run.size; tl_unreliable_peek(at, (size_t)(end - at), &message);
       at = message.bytes + message.size)
    client->stats.dropped +=
        !message.size || (message.bytes[0] == TL_MESSAGE_EVENT && !take_event(client, &message, true));
}
