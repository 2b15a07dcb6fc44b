/* Sends the strings, lists and maps that are too large for a keyframe over the reliable stream, as differences from
 * what the stream last carried. A slot has one message under way at a time, so a busy field costs bounded memory. */
#include "replicate/replicator.h"

enum { BACKLOG_MAX = TL_CHUNK_WINDOW * TL_CHUNK_BYTES_MAX };

void tl_bulk_release(tl_annex *annex) {
  for (size_t f = 0; annex->bulk && f < TL_FIELDS_MAX; f++) tl_blob_release(annex->bulk->sent[f]);
  tl_release(annex->bulk);
  annex->bulk = NULL;
}

void tl_bulk_want(tl_replicator *replicator, tl_session *session, uint32_t index) {
  tl_memory *memory = replicator->world->memory;
  tl_annex *annex = &session->annexes.items[index];
  if (!annex->bulk) annex->bulk = tl_allocate(memory, sizeof *annex->bulk);
  if (annex->bulk && (annex->bulk->is_waiting || tl_push(memory, &session->bulk_waiting, index)))
    annex->bulk->is_waiting = true;
  else
    tl_slot_mark_pending(session, index, replicator->world->tick);
}

static void send_fields(tl_worker *worker, tl_session *session, uint32_t index, uint64_t fields) {
  const tl_replicator *replicator = worker->replicator;
  const tl_world *world = replicator->world;
  const tl_slot *slot = &session->slots.items[index];
  tl_annex *annex = &session->annexes.items[index];
  const tl_key *key = tl_slot_key(replicator, slot);
  const tl_kind *kind = &world->schema->kinds.items[key->kind];
  size_t most = 32;
  TL_EACH_BIT (f, fields) most += tl_difference_bytes_max(tl_blob_size(key->lanes[kind->fields.items[f].lane].blob));
  tl_writer writer;
  if (!tl_sender_begin(world->memory, &session->sender, TL_MESSAGE_BULK, most, &writer)) return;
  tl_put_number(&writer, index, 6);
  tl_put_number(&writer, (uint64_t)tl_max(key->tick, slot->joined), 16);
  tl_put_number(&writer, fields, 4);
  TL_EACH_BIT (f, fields) {
    tl_blob *blob = key->lanes[kind->fields.items[f].lane].blob;
    tl_put_difference(&writer, annex->bulk->sent[f], blob);
    tl_blob_assign(&annex->bulk->sent[f], blob);
  }
  tl_sender_finish(&session->sender, &writer);
  annex->bulk->stream_end = tl_sender_end(&session->sender);
  worker->tally.tier_bits[slot->tier] += writer.bits;
  worker->tally.state_bits += writer.bits;
}

/* Returns whether the slot needs looking at again. */
static bool serve(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_replicator *replicator = worker->replicator;
  tl_slot *slot = &session->slots.items[index];
  tl_annex *annex = &session->annexes.items[index];
  if (annex->bulk->stream_end > session->sender.delivered) return true;
  if (slot->state != TL_SLOT_VIEWED) return false;
  if (!slot->acknowledged[0] || session->sender.bytes.count > BACKLOG_MAX ||
      tl_slot_must_wait(replicator, session, slot))
    return true;
  const tl_key *key = tl_slot_key(replicator, slot);
  const tl_kind *kind = &replicator->world->schema->kinds.items[key->kind];
  uint64_t fields = 0;
  TL_EACH_BIT (f, key->apart)
    fields |= (uint64_t)(key->lanes[kind->fields.items[f].lane].blob != annex->bulk->sent[f]) << f;
  if (fields) send_fields(worker, session, index, fields);
  return fields;
}

void tl_bulk_send(tl_worker *worker, tl_session *session) {
  const tl_replicator *replicator = worker->replicator;
  tl_indexes *waiting = &session->bulk_waiting;
  uint32_t kept = 0;
  /* Those under way go to the back of the queue. */
  tl_heap *sent = &worker->heap;
  for (uint32_t i = 0; i < waiting->count; i++) {
    uint32_t index = waiting->items[i];
    tl_slot *slot = &session->slots.items[index];
    tl_annex *annex = &session->annexes.items[index];
    if (serve(worker, session, index)) {
      bool is_under_way = annex->bulk->stream_end > session->sender.delivered;
      if (!is_under_way || !tl_heap_push(replicator->world->memory, sent, i, index)) waiting->items[kept++] = index;
      continue;
    }
    annex->bulk->is_waiting = false;
    if (slot->state == TL_SLOT_DRAINING) tl_slot_free(worker, session, index);
  }
  while (sent->count) waiting->items[kept++] = (uint32_t)tl_heap_pop(sent).item;
  waiting->count = kept;
}
