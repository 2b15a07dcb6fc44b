/* A host's side of events and inputs. */
#include "tidelock/messages.h"

#include <inttypes.h>

#include "base/error.h"
#include "replay/recording.h"

/* An event's type, tick and entity. */
enum { EVENT_HEAD_BYTES_MAX = 32 };
/* From one client; the rest wait. */
enum { MESSAGES_PER_TICK = 512 };

static tl_status copy_types(const tl_host *host, const tl_schema *given, const char *what, tl_schema **copy,
                            tl_error *error) {
  if (!given || !given->kinds.count) return TL_OK;
  tl_status status = tl_schema_copy(host->memory.allocator, given, TL_EVENT_BYTES_MAX, copy, error);
  if (status != TL_OK) tl_error_prefix(error, "%s: ", what);
  return status;
}

tl_status tl_host_copy_types(tl_host *host, tl_error *error) {
  TL_TRY(copy_types(host, host->options.inputs, "inputs", &host->input_types, error));
  TL_TRY(copy_types(host, host->options.events, "events", &host->event_types, error));
  if (host->options.step && !host->input_types) return tl_fail(error, TL_INVALID, "a step needs inputs");
  host->options.keeps_history |= host->input_types != NULL;
  host->server.input_types = host->input_types;
  host->server.event_types = host->event_types;
  return TL_OK;
}

static void step_avatar(tl_host *host, tl_id avatar, const tl_state *input) {
  const tl_state *state = tl_host_get(host, avatar);
  if (!state) return;
  tl_field_value changes[TL_CHANGES_MAX];
  size_t count = host->options.step(host->options.step_context, state, input, 1 / host->options.tick_rate, changes);
  tl_error error;
  if (tl_host_set(host, avatar, changes, count < TL_CHANGES_MAX ? count : TL_CHANGES_MAX, &error) != TL_OK)
    tl_host_log_rarely(host, "step", error.message);
}

static void take_inputs(tl_host *host, tl_session *session) {
  const tl_host_options *options = &host->options;
  tl_messages_begin_tick(&host->server, session);
  for (const tl_state *input;
       !session->messages->kick_tick && (input = tl_messages_next_input(&host->server, session, &host->unpacked));) {
    tl_recorder_take(host, session, TL_NOTE_INPUT, &host->unpacked);
    double known = session->is_foreign ? tl_host_event_tick(host, session) : session->messages->drawn_tick;
    tl_host_clear_refs(host, session, &host->unpacked, known);
    if (options->step) {
      step_avatar(host, session->avatar_id, input);
      tl_host_clear_refs(host, session, &host->unpacked, known); /* It may have despawned one. */
    }
    tl_client_info client = tl_host_client_info(host, session);
    if (options->input) options->input(options->context, host, &client, input);
  }
}

/* False if it must wait for memory. */
static bool take_event(tl_host *host, tl_session *session, const tl_reader *message) {
  bool is_event =
      message->size > 1 && message->size <= 1 + host->options.max_event && message->bytes[0] == TL_MESSAGE_EVENT;
  tl_watch_memory();
  const tl_state *event = is_event ? tl_message_unpack(&host->memory, host->event_types, message->bytes + 1,
                                                       message->size - 1, &host->unpacked)
                                   : NULL;
  if (!event && tl_memory_ran_out()) return false;
  tl_client_info client = tl_host_client_info(host, session);
  if (event) tl_recorder_take(host, session, TL_NOTE_EVENT, &host->unpacked);
  if (event) tl_host_clear_refs(host, session, &host->unpacked, tl_host_event_tick(host, session));
  if (event && host->options.event) host->options.event(host->options.context, host, &client, event);
  if (event) return true;
  tl_messages_send_error(&host->server, session, TL_INVALID_EVENT);
  host->server.stats.malformed++;
  return true;
}

static void take_from(tl_host *host, tl_session *session) {
  tl_message_queue *messages = session->messages;
  if (messages->kick_tick && host->world.tick >= messages->kick_tick && session->sink)
    session->sink->hang_up(session->transport);
  if (!messages->kick_tick) take_inputs(host, session);
  if (session->is_foreign) tl_dialect_client_note_processed(session->transport);
  if (messages->has_open_runs) tl_host_follow_runs(host, session);
  tl_reader message;
  for (int left = MESSAGES_PER_TICK; left && !messages->kick_tick && tl_messages_peek(messages, &message);
       left--, tl_messages_drop(messages, &message)) {
    tl_reader request = message;
    bool is_request = message.size && message.bytes[0] == TL_MESSAGE_WRITE_REQUEST;
    bool is_taken = is_request ? tl_host_take_request(host, session, &request) : take_event(host, session, &message);
    if (!is_taken && !messages->unreliable_in.count) return;
  }
}

/* The policy's functions for writes have a tick's time of their own. Who goes first moves on while that runs out. */
void tl_host_take_messages(tl_host *host) {
  tl_server *server = &host->server;
  server->rules->time_spent = 0;
  tl_host_keep_time(host);
  tl_host_age_ids(host);
  tl_dialect_clients_update(host);
  uint32_t count = server->has_message_queues ? server->sessions.count : 0, first = host->first_taker;
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = server->sessions.items[(first + i) % count];
    bool had_time = server->rules->time_spent < 1;
    if (session->messages) take_from(host, session);
    if (had_time && server->rules->time_spent >= 1) host->first_taker = (first + i + 1) % count;
  }
  server->rules->time_spent = 0;
}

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
  TL_TRY(tl_message_pack(&host->memory, host->event_types, form, name, fields, count, bytes, error));
  tl_recorder_send(host, options, bytes->items + head, bytes->count - head);
  return tl_blob_create(&host->memory, bytes->items, bytes->count, message) ? TL_OK : tl_fail_memory(error);
}

tl_status tl_host_send(tl_host *host, const char *name, const tl_field_value *fields, size_t count,
                       const tl_send_options *given, tl_error *error) {
  tl_server *server = &host->server;
  tl_send_options options = {0};
  tl_session *only = NULL;
  uint32_t index;
  tl_blob *message;
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.to) TL_TRY(tl_host_require_session(host, options.to, &only, error));
  if (options.about) TL_TRY(tl_world_require(&host->world, options.about, &index, error));
  TL_TRY(pack_event(host, name, fields, count, &options, &message, error));
  tl_watch_memory();
  tl_client_id first_full = tl_server_send(server, only, message, options.about, options.unreliable);
  tl_blob_release(message);
  if (!first_full) return TL_OK;
  return tl_fail(error, TL_FULL, "the queue of events for client %" PRIu64 " is %s", first_full,
                 tl_memory_ran_out() ? "out of memory" : "full");
}
