/* An order goes in the reliable stream. A small one is also repeated unreliably, so that a loss costs no round trip. */
#include <inttypes.h>

#include "base/error.h"
#include "client/client.h"

#define OFFSET_SECONDS 1.0

enum { REPEATS = 4, REPEATED_BYTES_MAX = 128, REPEATED_MAX = 16, QUEUE_BYTES_MAX = 4 << 20 };

static tl_given *given_at(const tl_client *client, uint64_t position) {
  return tl_ring_at(&client->requests.given, tl_given, position);
}

void tl_client_retire_request(tl_client *client) {
  tl_given *given = given_at(client, client->requests.given.head++);
  TL_EACH_BIT (f, given->lanes ? given->fields & given->kind->bulk : 0)
    tl_blob_release(given->lanes[given->kind->fields.items[f].lane].blob);
  tl_release(given->lanes);
  tl_blob_release(given->message);
}

void tl_client_requests_destroy(tl_client *client) {
  while (client->requests.given.head != client->requests.given.tail) tl_client_retire_request(client);
  tl_release(client->requests.given.items);
}

/* Read back from the bytes, so that it shows just what the host will hold. Out of memory, it is not shown early. */
static void keep_fields(tl_client *client, tl_given *given, const uint8_t *bytes, size_t size) {
  tl_unpacked *unpacked = &client->requests_unpacked;
  if (!tl_message_unpack(&client->memory, client->schema, bytes, size, unpacked)) return;
  given->lanes = tl_allocate(&client->memory, given->kind->lane_count * sizeof *given->lanes);
  if (!given->lanes) return;
  memcpy(given->lanes, unpacked->lanes, given->kind->lane_count * sizeof *given->lanes);
  given->fields = unpacked->fields;
  TL_EACH_BIT (f, given->fields & given->kind->bulk)
    tl_blob_retain(given->lanes[given->kind->fields.items[f].lane].blob);
}

/* The host judges speed by the steps between dates, and ignores a step back. So dates run at the pace of our own clock,
 * and follow a change of latency by a jump now and then. */
static double host_time(tl_client *client) {
  tl_write_requests *requests = &client->requests;
  double now = client->messages.now;
  if (!client->clock.is_drawing) return (double)client->newest_tick / client->tick_rate;
  if (now >= requests->offset_until) {
    requests->offset = client->clock.offset + client->stats.rtt / 2;
    requests->offset_until = now + OFFSET_SECONDS;
  }
  return now + requests->offset;
}

tl_status tl_client_send_request(tl_client *client, tl_write_request *request, const tl_kind *kind,
                                 const tl_field_value *fields, size_t count, uint64_t *sequence, tl_error *error) {
  tl_memory *memory = &client->memory;
  tl_ring *ring = &client->requests.given;
  tl_bytes *bytes = &client->messages.scratch;
  if (ring->tail - ring->head >= TL_REQUESTS_MAX || client->messages.sender.bytes.count > QUEUE_BYTES_MAX)
    return tl_fail(error, TL_FULL, "too many writes are unanswered");
  if (!tl_reserve(memory, bytes, TL_MESSAGE_HEAD_ROOM) || !tl_ring_reserve(memory, ring, tl_given, 1))
    return tl_fail_memory(error);
  request->sequence = (int64_t)ring->tail + 1;
  request->date = llround(host_time(client) * client->tick_rate * TL_DRAWN_PARTS);
  tl_writer writer = {.bytes = bytes->items};
  tl_write_request_write(&writer, request);
  uint32_t head = bytes->count = (uint32_t)(writer.bits / 8);

  if (kind) TL_TRY(tl_message_pack(memory, client->schema, TL_WRITE_FORM, kind->name, fields, count, bytes, error));
  if (!tl_sender_add(memory, &client->messages.sender, bytes->items, bytes->count)) return tl_fail_memory(error);

  tl_given *given = given_at(client, ring->tail++);
  *given = (tl_given){.id = request->id, .seen = request->seen, .answered = INT64_MAX, .kind = kind};
  if (bytes->count <= REPEATED_BYTES_MAX) tl_blob_create(memory, bytes->items, bytes->count, &given->message);
  if (kind && request->verb == TL_VERB_SET) keep_fields(client, given, bytes->items + head, bytes->count - head);
  client->requests.repeats_left = REPEATS + 1;
  client->messages.has_news = true;
  if (sequence) *sequence = ring->tail;
  return TL_OK;
}

void tl_client_repeat_requests(tl_client *client, double now) {
  tl_write_requests *requests = &client->requests;
  if (!requests->repeats_left || now <= requests->repeated_at || client->messages.unreliable.count > TL_PAYLOAD_MAX)
    return;
  requests->repeats_left--;
  requests->repeated_at = now;
  uint64_t first = requests->given.tail - requests->answered > REPEATED_MAX ? requests->given.tail - REPEATED_MAX
                                                                            : requests->answered;
  for (uint64_t at = first; at < requests->given.tail; at++) {
    tl_given *given = given_at(client, at);
    if (given->message && given->repeats++ <= REPEATS)
      tl_unreliable_append(&client->memory, &client->messages.unreliable, given->message->bytes, given->message->size);
  }
}

static tl_status request_entity(tl_client *client, tl_verb verb, tl_id id, const tl_field_value *fields, size_t count,
                                uint64_t *sequence, tl_error *error) {
  TL_TRY(tl_client_require_connected(client, error));
  tl_replica *replica = tl_replica_find(client, id);
  if (!replica || replica->ended != INT64_MAX) {
    tl_client_push_event(
        client, (tl_event){.type = TL_EVENT_ERROR, .id = id, .text = tl_answer_codes[TL_ANSWER_UNKNOWN_ACTOR]});
    return tl_fail(error, TL_NOT_FOUND, "UNKNOWN_ACTOR: the client has no entity with id %" PRId64, (int64_t)id);
  }
  tl_write_request request = {.verb = verb, .id = id, .seen = tl_replica_seen(client, replica)};
  TL_TRY(tl_client_send_request(client, &request, verb == TL_VERB_SET ? replica->kind : NULL, fields, count, sequence,
                                error));
  tl_client_overlay_request(client, replica, given_at(client, client->requests.given.tail - 1));
  return TL_OK;
}

tl_status tl_client_set(tl_client *client, tl_id id, const tl_field_value *fields, size_t count, uint64_t *sequence,
                        tl_error *error) {
  return request_entity(client, TL_VERB_SET, id, fields, count, sequence, error);
}

tl_status tl_client_despawn(tl_client *client, tl_id id, uint64_t *sequence, tl_error *error) {
  return request_entity(client, TL_VERB_DESPAWN, id, NULL, 0, sequence, error);
}

tl_status tl_client_own(tl_client *client, tl_id id, bool owned, uint64_t *sequence, tl_error *error) {
  return request_entity(client, owned ? TL_VERB_TAKE : TL_VERB_GIVE, id, NULL, 0, sequence, error);
}

tl_status tl_client_spawn(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                          uint64_t *sequence, tl_error *error) {
  TL_TRY(tl_client_require_connected(client, error));
  const tl_kind *kind = tl_schema_find(client->schema, name);
  if (!kind) return tl_fail(error, TL_INVALID, "unknown kind \"%.100s\"", name ? name : "");
  return tl_client_send_request(client, &(tl_write_request){.verb = TL_VERB_SPAWN, .seen = client->newest_tick}, kind,
                                fields, count, sequence, error);
}

void tl_client_take_answered(tl_client *client, const tl_head *head) {
  tl_write_requests *requests = &client->requests;
  int64_t answered = tl_expand(head->input_ack.handled, TL_COUNTER_BITS, (int64_t)requests->answered);
  for (; (int64_t)requests->answered < answered && requests->answered < requests->given.tail; requests->answered++) {
    tl_given *given = given_at(client, requests->answered);
    given->answered = tl_min(given->answered, head->tick - (int64_t)head->input_ack.handled_age);
    tl_blob_assign(&given->message, NULL);
  }
  client->stats.acknowledged = requests->answered;
}

static bool moves(const tl_given *given) {
  return given->lanes && given->kind->position != TL_NO_FIELD && given->fields & 1;
}

static void undo(tl_given *given, int64_t tick) {
  given->is_undone = true;
  given->answered = tl_min(given->answered, tick);
}

/* They went on from a place that the host refused. While they showed, so would every move that the game made next. */
static void undo_later_moves(tl_client *client, uint64_t sequence, int64_t tick) {
  tl_id id = given_at(client, sequence - 1)->id;
  for (uint64_t at = sequence; at != client->requests.given.tail; at++)
    if (given_at(client, at)->id == id && moves(given_at(client, at))) undo(given_at(client, at), tick);
}

bool tl_client_take_answer(tl_client *client, tl_reader *message) {
  const tl_ring *ring = &client->requests.given;
  tl_answer_message taken = {0};
  tl_code_answer(TL_READING(message), &taken);
  if (message->failed) return false;
  uint64_t answer = taken.answer, sequence = taken.sequence;
  int64_t tick = taken.tick;
  if (answer != TL_ANSWER_DONE && sequence > ring->head && sequence <= ring->tail) {
    tl_given *given = given_at(client, sequence - 1);
    if (answer == TL_ANSWER_INVALID_STATE && !given->is_undone && moves(given))
      undo_later_moves(client, sequence, tick);
    undo(given, tick);
  }
  bool is_done = answer == TL_ANSWER_DONE;
  tl_client_push_event(client, (tl_event){.type = is_done ? TL_EVENT_CREATED : TL_EVENT_ERROR,
                                          .id = taken.id,
                                          .text = is_done ? NULL : tl_answer_codes[answer],
                                          .sequence = sequence});
  return true;
}
