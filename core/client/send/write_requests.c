/* The game's requests to change the world. Each goes in the reliable stream. A small one is also repeated unreliably,
 * so that a loss costs no round trip. */
#include <inttypes.h>

#include "base/error.h"
#include "client/state.h"

#define OFFSET_SECONDS 1.0

enum { REPEATS = 4, REPEATED_BYTES_MAX = 128, REPEATED_MAX = 16 };

/* The fields are read back from the bytes, so that the client shows just what the host will hold. Out of memory, the
 * write is not predicted. */
static void keep_fields(tl_client *client, tl_pending_write *write, const uint8_t *bytes, size_t size) {
  tl_unpacked *unpacked = &client->writes.unpacked;
  if (!tl_message_unpack(&client->memory, client->host.schema, bytes, size, unpacked)) return;
  write->lanes = tl_allocate(&client->memory, write->kind->lane_count * sizeof *write->lanes);
  if (!write->lanes) return;
  memcpy(write->lanes, unpacked->lanes, write->kind->lane_count * sizeof *write->lanes);
  write->fields = unpacked->fields;
  TL_EACH_BIT (f, write->fields & write->kind->bulk)
    tl_blob_retain(write->lanes[write->kind->fields.items[f].lane].blob);
}

/* The host judges speed by the steps between dates, and ignores a step back. So dates run at the pace of our own clock,
 * and follow a change of latency by a jump now and then. */
static double host_time(tl_client *client) {
  tl_client_writes *writes = &client->writes;
  double now = client->playback.now;
  if (!client->playback.clock.is_drawing) return (double)client->host.tick / client->host.tick_rate;
  if (now >= writes->offset_until) {
    writes->offset = client->playback.clock.offset + client->stats.rtt / 2;
    writes->offset_until = now + OFFSET_SECONDS;
  }
  return now + writes->offset;
}

/* `kind` is that of the fields, or NULL. */
static tl_status send_request(tl_client *client, tl_write_request *request, const tl_kind *kind,
                              const tl_field_value *fields, size_t count, uint64_t *sequence, tl_error *error) {
  tl_memory *memory = &client->memory;
  tl_ring *ring = &client->writes.pending;
  tl_bytes *bytes = &client->send.scratch;
  if (ring->tail - ring->head >= TL_REQUESTS_MAX || client->send.stream.bytes.count > TL_SEND_QUEUE_BYTES_MAX)
    return tl_fail(error, TL_FULL, "too many writes are unanswered");
  if (!tl_reserve(memory, bytes, TL_MESSAGE_HEAD_ROOM) || !tl_ring_reserve(memory, ring, tl_pending_write, 1))
    return tl_fail_memory(error);
  request->sequence = (int64_t)ring->tail + 1;
  request->date = llround(host_time(client) * client->host.tick_rate * TL_DRAWN_PARTS);
  tl_writer writer = {.bytes = bytes->items};
  tl_code_write_request(TL_WRITING(&writer), request, 0, 0);
  uint32_t head = bytes->count = (uint32_t)(writer.bits / 8);

  if (kind)
    TL_TRY(tl_message_pack(memory, client->host.schema, TL_WRITE_FORM, kind->name, fields, count, bytes, error));
  if (!tl_sender_add(memory, &client->send.stream, bytes->items, bytes->count)) return tl_fail_memory(error);

  tl_pending_write *write = tl_write_at(client, ring->tail++);
  *write = (tl_pending_write){.id = request->id, .seen = request->seen, .answered = INT64_MAX, .kind = kind};
  if (bytes->count <= REPEATED_BYTES_MAX) tl_blob_create(memory, bytes->items, bytes->count, &write->message);
  if (kind && request->verb == TL_VERB_SET) keep_fields(client, write, bytes->items + head, bytes->count - head);
  TL_ASSERT(ring->head <= client->writes.answered && client->writes.answered < ring->tail);
  client->writes.repeats_left = REPEATS + 1;
  client->send.has_unsent = true;
  if (sequence) *sequence = ring->tail;
  return TL_OK;
}

void tl_client_ask_for_snapshot(tl_client *client) {
  if (client->playback.now < client->writes.snapshot_at) return;
  client->writes.snapshot_at = client->playback.now + 1.5 + 2 * client->stats.rtt;
  if (send_request(client, &(tl_write_request){.verb = TL_VERB_SNAPSHOT}, NULL, NULL, 0, NULL, NULL) == TL_OK)
    client->stats.desyncs++;
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++) client->replicas.dirty.items[i]->awaits_marker = false;
}

void tl_client_repeat_requests(tl_client *client, double now) {
  tl_client_writes *writes = &client->writes;
  if (!writes->repeats_left || now <= writes->repeated_at || client->send.unreliable.count > TL_PAYLOAD_MAX) return;
  writes->repeats_left--;
  writes->repeated_at = now;
  uint64_t first =
      writes->pending.tail - writes->answered > REPEATED_MAX ? writes->pending.tail - REPEATED_MAX : writes->answered;
  for (uint64_t at = first; at < writes->pending.tail; at++) {
    tl_pending_write *write = tl_write_at(client, at);
    if (write->message && write->repeats++ <= REPEATS)
      tl_unreliable_append(&client->memory, &client->send.unreliable, write->message->bytes, write->message->size);
  }
}

static tl_status request_entity(tl_client *client, tl_verb verb, tl_id id, const tl_field_value *fields, size_t count,
                                uint64_t *sequence, tl_error *error) {
  TL_TRY(tl_client_may_send(client, true, error));
  tl_replica *replica = tl_replica_find(client, id);
  if (!replica || replica->ended != INT64_MAX) {
    tl_client_push_event(
        client, (tl_event){.type = TL_EVENT_ERROR, .id = id, .text = tl_answer_codes[TL_ANSWER_UNKNOWN_ACTOR]});
    return tl_fail(error, TL_NOT_FOUND, "UNKNOWN_ACTOR: the client has no entity with id %" PRId64, (int64_t)id);
  }
  /* Such a write is refused here. An empty one takes its place, so that its sequence is answered like any other. */
  bool is_stale = tl_write_is_misplaced(client, replica, fields, count);
  tl_write_request request = {.verb = verb, .id = id, .seen = tl_node_keyframe(replica->newest)->tick};
  TL_TRY(send_request(client, &request, verb == TL_VERB_SET ? replica->kind : NULL, fields, is_stale ? 0 : count,
                      sequence, error));
  if (is_stale)
    tl_client_push_event(client, (tl_event){.type = TL_EVENT_ERROR,
                                            .id = id,
                                            .text = tl_answer_codes[TL_ANSWER_STALE],
                                            .sequence = client->writes.pending.tail});
  tl_write_predict(client, replica, tl_write_at(client, client->writes.pending.tail - 1));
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
  TL_TRY(tl_client_may_send(client, true, error));
  const tl_kind *kind = tl_schema_find(client->host.schema, name);
  if (!kind) return tl_fail(error, TL_INVALID, "unknown kind \"%.100s\"", name ? name : "");
  return send_request(client, &(tl_write_request){.verb = TL_VERB_SPAWN, .seen = client->host.tick}, kind, fields,
                      count, sequence, error);
}

void tl_client_take_write_ack(tl_client *client, const tl_head *head) {
  tl_client_writes *writes = &client->writes;
  int64_t answered = tl_expand(head->input_ack.handled, TL_COUNTER_BITS, (int64_t)writes->answered);
  for (; (int64_t)writes->answered < answered && writes->answered < writes->pending.tail; writes->answered++) {
    tl_pending_write *write = tl_write_at(client, writes->answered);
    write->answered = tl_min(write->answered, head->tick - (int64_t)head->input_ack.handled_age);
    tl_blob_assign(&write->message, NULL);
  }
  client->stats.acknowledged = writes->answered;
}

/* Later moves went on from a position that the host refused. As long as they showed, so would every move that the game
 * made next. */
static void undo_later_moves(tl_client *client, uint64_t sequence, int64_t tick) {
  tl_id id = tl_write_at(client, sequence - 1)->id;
  for (uint64_t at = sequence; at != client->writes.pending.tail; at++)
    if (tl_write_at(client, at)->id == id && tl_write_moves(tl_write_at(client, at)))
      tl_write_undo(tl_write_at(client, at), tick);
}

void tl_client_take_answer(tl_client *client, const tl_answer_message *message) {
  const tl_ring *ring = &client->writes.pending;
  uint64_t sequence = message->sequence;
  bool is_done = message->answer == TL_ANSWER_DONE;
  if (!is_done && sequence > ring->head && sequence <= ring->tail) {
    tl_pending_write *write = tl_write_at(client, sequence - 1);
    if (message->answer == TL_ANSWER_INVALID_STATE && !write->is_undone && tl_write_moves(write))
      undo_later_moves(client, sequence, message->tick);
    tl_write_undo(write, message->tick);
  }
  tl_client_push_event(client, (tl_event){.type = is_done ? TL_EVENT_CREATED : TL_EVENT_ERROR,
                                          .id = message->id,
                                          .text = is_done ? NULL : tl_answer_codes[message->answer],
                                          .sequence = sequence});
}
