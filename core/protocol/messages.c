#include "protocol/messages.h"

#include "protocol/cue_codec.h"
#include "protocol/ids.h"
#include "protocol/message_fields.h"
#include "protocol/options.h"

const char *const tl_client_error_codes[] = {"INVALID_INPUT", "INVALID_EVENT", "RATE_LIMITED",
                                             "KICKED",        "EVENTS_LOST",   "REFUSED"};
const char *const tl_answer_codes[] = {"DONE",          "CLAMPED",     "CONFLICT",          "STALE",
                                       "UNKNOWN_ACTOR", "UNSUPPORTED", "INVALID_OWNERSHIP", "INVALID_STATE",
                                       "RATE_LIMITED",  "REFUSED"};

bool tl_message_append(tl_memory *memory, tl_bytes *run, size_t size_bytes, const uint8_t *message, size_t size) {
  TL_ASSERT((uint64_t)size < TL_BIT(8 * size_bytes));
  return tl_reserve(memory, run, run->count + size_bytes + size) &&
         tl_append(memory, run, &(uint64_t){size}, size_bytes) && tl_append(memory, run, message, size);
}

bool tl_unreliable_peek(const uint8_t *run, size_t size, tl_reader *message) {
  if (size < TL_UNRELIABLE_SIZE_BYTES) return false;
  *message =
      (tl_reader){.bytes = run + TL_UNRELIABLE_SIZE_BYTES, .size = (size_t)tl_load_le(run, TL_UNRELIABLE_SIZE_BYTES)};
  return message->size <= size - TL_UNRELIABLE_SIZE_BYTES;
}

size_t tl_unreliable_prefix(const uint8_t *run, size_t size, size_t most) {
  size_t end = size < most ? size : most, at = 0;
  for (tl_reader message; end && tl_unreliable_peek(run + at, end - at, &message);)
    at += TL_UNRELIABLE_SIZE_BYTES + message.size;
  return at;
}

size_t tl_hello_bytes_max(const tl_hello *hello) {
  return 64 + tl_schema_bytes_max(hello->schema) + (hello->input_types ? tl_schema_bytes_max(hello->input_types) : 0) +
         (hello->event_types ? tl_schema_bytes_max(hello->event_types) : 0);
}

TL_ONE_WAY static tl_status code_schema(tl_coder c, const tl_allocator *allocator, uint32_t blob_max,
                                        const tl_schema **schema) {
  if (!c.reads) tl_schema_write(*schema, c.writer);
  return c.reads ? tl_schema_read(allocator, c.reader, blob_max, (tl_schema **)schema, NULL) : TL_OK;
}

TL_ONE_WAY const char *tl_code_hello(tl_coder c, const tl_allocator *allocator, tl_hello *hello) {
  if (tl_code_bits(c, TL_PROTOCOL_VERSION, 16) != TL_PROTOCOL_VERSION) return "WRONG_VERSION";
  hello->features = tl_code_number(c, hello->features, 0, UINT64_MAX);
  hello->required_features = tl_code_number(c, hello->required_features, 0, UINT64_MAX);
  /* A required feature may change all that follows. */
  if (hello->required_features & ~TL_FEATURES) return "MISSING_FEATURE";
  tl_code_bytes(c, &hello->tick_rate, sizeof hello->tick_rate);
  tl_code_bytes(c, &hello->client, sizeof hello->client);
  if (c.reads && !(hello->tick_rate >= 1 && hello->tick_rate <= 1000)) return "MALFORMED_MESSAGE";
  tl_status status = code_schema(c, allocator, TL_BLOB_MAX, &hello->schema);
  const tl_schema **types[] = {&hello->input_types, &hello->event_types};
  for (size_t i = 0; status == TL_OK && i < TL_COUNT(types); i++)
    if (tl_code_flag(c, *types[i])) status = code_schema(c, allocator, TL_EVENT_BYTES_MAX, types[i]);
  tl_code_options(c);
  if (status == TL_OK && c.reads && c.reader->failed) status = TL_INVALID;
  return status == TL_OK ? NULL : status == TL_NO_MEMORY ? "OUT_OF_MEMORY" : "MALFORMED_MESSAGE";
}

TL_ONE_WAY uint64_t tl_code_client_hello(tl_coder c, uint64_t features) {
  features = tl_code_number(c, features, 0, UINT64_MAX);
  tl_code_options(c);
  return features;
}

TL_ONE_WAY void tl_code_bulk_head(tl_coder c, tl_bulk_head *head) {
  head->slot = tl_code_number(c, head->slot, 6, UINT64_MAX);
  head->tick = tl_code_ticks(c, head->tick, 16);
  head->fields = tl_code_number(c, head->fields, 4, UINT64_MAX);
  head->is_whole = tl_code_flag(c, head->is_whole);
}

TL_ONE_WAY void tl_code_event_head(tl_coder c, tl_event_head *head) {
  head->tick = (int64_t)tl_code_bits(c, (uint64_t)head->tick, TL_FULL_TICK_BITS);
  head->about = tl_code_id(c, head->about);
}

tl_event_head tl_event_head_of(const uint8_t *message, size_t size, tl_reader *fields) {
  tl_reader reader = {.bytes = message, .size = size, .bits = 8};
  tl_event_head head = {0};
  tl_code_event_head(TL_READING(&reader), &head);
  if (fields) *fields = reader.failed ? (tl_reader){0} : tl_tail_of(&reader);
  return head;
}

void tl_event_set_tick(uint8_t *message, int64_t tick) {
  tl_store_le(message + 1, (uint64_t)tick, TL_EVENT_TICK_BYTES);
}

TL_ONE_WAY void tl_code_play(tl_coder c, tl_message type, tl_play_message *play) {
  if (c.reads)
    *play = (tl_play_message){.cue.speed = TL_USUAL_SPEED, .after_speed = TL_USUAL_SPEED, .field = TL_NO_FIELD};
  play->id = tl_code_id(c, play->id);
  play->cue.tick = tl_code_ticks(c, play->cue.tick, 16);
  play->cue.number = (uint8_t)tl_code_bits(c, play->cue.number, 8);
  play->duration = tl_code_ticks(c, play->duration, 4);
  if (play->duration) play->after = (uint8_t)tl_code_bits(c, play->after, 8);
  if (type == TL_MESSAGE_PLAY) return;
  play->field = (int)tl_code_number(c, (unsigned)(play->field + 1), 2, TL_FIELDS_MAX) - 1;
  play->continues = tl_code_flag(c, play->continues);
  tl_code_pace(c, &play->cue);
  if (play->duration) play->after_speed = tl_code_speed(c, play->after_speed);
}

TL_ONE_WAY void tl_code_part_head(tl_coder c, tl_part_head *head) {
  head->is_last = tl_code_flag(c, head->is_last);
  head->substream = (unsigned)tl_code_bits(c, head->substream, 7);
}

TL_ONE_WAY void tl_code_end_marker(tl_coder c, tl_end_marker *marker) {
  marker->id = tl_code_id(c, marker->id);
  marker->slot = tl_code_number(c, marker->slot, 6, UINT64_MAX);
}

TL_ONE_WAY void tl_code_write_request(tl_coder c, tl_write_request *request, int64_t near_sequence, int64_t near_tick) {
  tl_code_message_type(c, TL_MESSAGE_WRITE_REQUEST);
  request->verb = (tl_verb)tl_min((int64_t)tl_code_number(c, request->verb, 0, INT64_MAX), TL_VERBS);
  request->sequence = tl_code_counter(c, request->sequence, TL_COUNTER_BITS, near_sequence);
  request->id = tl_code_id(c, request->id);
  request->date = tl_code_counter(c, request->date, TL_DRAWN_BITS, near_tick * TL_DRAWN_PARTS);
  int64_t tick = request->date / TL_DRAWN_PARTS;
  request->seen = tick - tl_code_signed(c, tick - request->seen, 4);
  tl_code_bits(c, 0, (unsigned)(-(c.reads ? c.reader->bits : c.writer->bits) % 8));
}

TL_ONE_WAY void tl_code_answer(tl_coder c, tl_answer_message *message) {
  message->answer = (tl_answer)tl_min((int64_t)tl_code_bits(c, message->answer, 8), TL_ANSWERS);
  message->sequence = tl_code_bits(c, message->sequence, 48);
  message->tick = (int64_t)tl_code_bits(c, (uint64_t)message->tick, TL_FULL_TICK_BITS);
  message->id = tl_code_id(c, message->id);
}
