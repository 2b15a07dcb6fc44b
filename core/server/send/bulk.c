/* Sends the strings, lists and maps that are too large for a keyframe over the reliable stream, as differences from
 * what the stream last carried. A slot has one message in flight at a time, so a busy field costs bounded memory. */
#include "server/send/send.h"

/* Call it before reading `hashes`, and before the next message. It hashes each value once. */
static void hash_delivered(const tl_session *session, tl_bulk *bulk) {
  if (bulk->stream_end > session->link.sender.delivered) return;
  TL_EACH_BIT (f, bulk->last.fields) bulk->hashes[f] = tl_bulk_hash(bulk->sent[f], bulk->last.tick);
  bulk->last = (tl_bulk_head){0};
}

bool tl_bulk_checksum(const tl_session *session, uint32_t index, uint64_t apart, uint64_t *sum) {
  tl_bulk *bulk = tl_cold_at(session, index)->bulk;
  if (bulk) hash_delivered(session, bulk);
  if (bulk && (bulk->must_restate || bulk->last.is_whole)) return false;
  TL_EACH_BIT (f, apart) *sum = tl_mix(*sum ^ (bulk ? bulk->hashes[f] : 0));
  return true;
}

/* Adds more parts of the message that was too large to add at once. */
static void add_parts(tl_memory *memory, tl_session *session, uint64_t end) {
  tl_sender *sender = &session->link.sender;
  if (tl_sender_end(sender) >= end ||
      !tl_sender_add_part(memory, sender, TL_SUBSTREAM_VALUES, sender->value, &sender->value_added,
                          (size_t)(end - tl_sender_end(sender))) ||
      sender->value_added < sender->value->size)
    return;
  tl_blob_assign(&sender->value, NULL);
  tl_cold_at(session, sender->value_slot)->bulk->stream_end = tl_sender_end(sender);
}

static void send_fields(tl_worker *worker, tl_session *session, uint32_t index, uint64_t fields, uint64_t end) {
  const tl_server *server = worker->server;
  const tl_world *world = server->world;
  const tl_slot *slot = tl_slot_at(session, index);
  tl_bulk *bulk = tl_cold_at(session, index)->bulk;
  tl_sender *sender = &session->link.sender;
  const tl_keyframe *keyframe = tl_slot_keyframe(slot);
  const tl_kind *kind = tl_keyframe_kind(world, keyframe);
  size_t most = 32;
  TL_EACH_BIT (f, fields)
    most += tl_difference_bytes_max(tl_blob_size(keyframe->lanes[kind->fields.items[f].lane].blob));
  tl_writer writer;
  if (!tl_sender_begin(world->memory, sender, TL_MESSAGE_BULK, most, &writer)) return;
  hash_delivered(session, bulk);
  bulk->last = (tl_bulk_head){index, tl_slot_date(session, index, keyframe), fields, bulk->must_restate};
  bulk->must_restate = false;
  bulk->outdated &= ~fields;
  tl_code_bulk_head(TL_WRITING(&writer), &bulk->last);
  TL_EACH_BIT (f, fields) {
    tl_blob *blob = keyframe->lanes[kind->fields.items[f].lane].blob;
    tl_put_difference(&writer, bulk->last.is_whole ? NULL : bulk->sent[f], blob);
    tl_blob_assign(&bulk->sent[f], blob);
  }
  worker->counts.tier_bits[slot->tier] += writer.bits;
  worker->counts.state_bits += writer.bits;
  size_t size = tl_whole_bytes(writer.bits);
  if (tl_message_needs_parts(size, (size_t)(end - tl_sender_end(sender))) &&
      tl_blob_create(world->memory, writer.bytes, size, &sender->value)) {
    sender->value_added = 0;
    sender->value_slot = index;
    bulk->stream_end = UINT64_MAX;
    return add_parts(world->memory, session, end);
  }
  tl_sender_finish(sender, &writer);
  bulk->stream_end = tl_sender_end(sender);
}

typedef enum bulk_progress { DONE, NOT_YET, NO_ROOM } bulk_progress;

static bulk_progress serve(tl_worker *worker, tl_session *session, uint32_t index, uint64_t end) {
  const tl_server *server = worker->server;
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_bulk *bulk = tl_cold_at(session, index)->bulk;
  if (bulk->stream_end > session->link.sender.delivered) return NOT_YET;
  bool is_ending = slot->state == TL_SLOT_DYING && slot->is_withheld;
  if (slot->state != TL_SLOT_VIEWED && !is_ending) return DONE;
  if (!tl_slot_is_acknowledged(slot) ||
      (is_ending ? tl_slot_awaits_leaving(server, session, slot) : tl_slot_must_wait(server, session, slot)))
    return NOT_YET;
  /* The snapshot's entry goes first, since it may replace the client's replica. */
  if (bulk->must_restate && slot->absolutes_owed && !is_ending) return NOT_YET;
  const tl_keyframe *keyframe = tl_slot_keyframe(slot);
  const tl_kind *kind = tl_keyframe_kind(server->world, keyframe);
  uint64_t fields = keyframe->apart & (bulk->must_restate ? UINT64_MAX : bulk->outdated);
  TL_EACH_BIT (f, keyframe->apart) {
    const tl_blob *blob = keyframe->lanes[kind->fields.items[f].lane].blob;
    /* A value that returns after a small one is sent again. Whether refs are a copy must not show. */
    fields |= (uint64_t)(kind->refs >> f & 1 ? !tl_blob_equal(blob, bulk->sent[f]) : blob != bulk->sent[f]) << f;
  }
  if (!fields) return DONE;
  if (session->link.sender.value || tl_sender_end(&session->link.sender) >= end) return NO_ROOM;
  send_fields(worker, session, index, fields, end);
  return NOT_YET;
}

bool tl_bulk_admit(tl_worker *worker, tl_session *session, size_t bytes) {
  tl_memory *memory = worker->server->world->memory;
  tl_indexes *waiting = &session->scheduler.bulk_waiting;
  uint64_t end = tl_sender_end(&session->link.sender) + bytes;
  uint32_t kept = 0;
  bool wants_room = false;
  if (session->link.sender.value) add_parts(memory, session, end);
  /* Slots with a message in flight go to the back of the queue. */
  tl_heap *sent = &worker->heap;
  for (uint32_t i = 0; i < waiting->count; i++) {
    uint32_t index = waiting->items[i];
    tl_slot *slot = tl_slot_at(session, index);
    tl_bulk *bulk = tl_cold_at(session, index)->bulk;
    TL_ASSERT(bulk && bulk->is_waiting);
    bulk_progress result = serve(worker, session, index, end);
    wants_room |= result == NO_ROOM;
    if (result != DONE) {
      bool is_in_flight = bulk->stream_end > session->link.sender.delivered;
      if (!is_in_flight || !tl_heap_push(memory, sent, i, index)) waiting->items[kept++] = index;
      continue;
    }
    bulk->is_waiting = bulk->must_restate = false;
    if (slot->state == TL_SLOT_DYING) slot->is_withheld = false;
    if (slot->state == TL_SLOT_DRAINING) tl_slot_free(worker, session, index);
  }
  while (sent->count) waiting->items[kept++] = (uint32_t)tl_heap_pop(sent).item;
  waiting->count = kept;
  return wants_room || session->link.sender.value;
}
