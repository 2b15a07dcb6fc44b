/* Encodes each slot's record, and packs records into packets. A keyframe's difference from a baseline is encoded once
 * a tick, and copied for all the clients that have that baseline. */
#include "server/send/records.h"

#include "protocol/keyframe_codec.h"

static bool begin(tl_worker *worker, tl_writer *writer) {
  tl_bytes *arena = &worker->arena;
  if (!tl_reserve(worker->server->world->memory, arena, (size_t)arena->count + TL_KEYFRAME_BYTES_MAX + 64))
    return false;
  *writer = (tl_writer){.bytes = arena->items + arena->count};
  return true;
}

static void finish(tl_worker *worker, const tl_writer *writer, tl_record *record) {
  record->offset = worker->arena.count;
  record->bits = (uint32_t)writer->bits;
  worker->arena.count += (uint32_t)tl_whole_bytes(writer->bits);
}

/* A keyframe from before the client joined its track is at rest, and is dated from the joining. */
static int64_t record_age(const tl_server *server, const tl_slot *slot, const tl_keyframe *keyframe) {
  return server->world->tick - tl_max(keyframe->tick, slot->joined);
}

static tl_keyframe_context context_for(const tl_server *server, const tl_keyframe *keyframe, int64_t age,
                                       const tl_keyframe *base, const tl_keyframe *older) {
  return (tl_keyframe_context){.kind = tl_keyframe_kind(server->world, keyframe),
                               .base = base,
                               .older = older,
                               .tick = server->world->tick - age,
                               .glide_shift = server->tracks.glide_shift,
                               .jumps_after = base->tick};
}

static void put_entry(const tl_server *server, const tl_session *session, const tl_slot *slot, const tl_slot_cold *cold,
                      tl_writer *writer) {
  const tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[slot->entity];
  const tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  int64_t entered = cold->entered, age = record_age(server, slot, keyframe);
  tl_record_head head = {.type = slot->state == TL_SLOT_DYING ? TL_RECORD_BRIEF : TL_RECORD_ENTER,
                         .has_marker = cold->has_marker,
                         .age = age,
                         .end_age = world->tick - entity->died,
                         .birth_age = world->tick - age - entity->born,
                         .id = entity->id,
                         .kind = entity->kind};
  /* A chosen id can come again, and its birth tells which refs, children and unreliable events mean this entity. */
  head.has_birth =
      !head.birth_age || (entity->id_was_chosen && (world->schema->has_refs || session->view.needs_births));
  tl_record_head_write(writer, &head, world->schema->kinds.count);
  tl_keyframe_context context = context_for(server, keyframe, age, server->blank, NULL);
  context.jumps_after = entered;
  /* An entity that was kept is drawn with a cut when it enters again, as if it had jumped. */
  TL_ALIGNED(tl_keyframe) uint8_t copy[TL_KEYFRAME_SIZE_MAX];
  if (cold->was_kept && keyframe->jumped <= entered) {
    tl_keyframe *cut = memcpy(copy, keyframe, tl_keyframe_size(context.kind));
    cut->jumped = entered;
    context.jumps_after = entered - 1;
    keyframe = cut;
  }
  tl_keyframe_write(writer, &context, keyframe, tl_keyframe_compare(&context, keyframe));
}

bool tl_record_encode_difference(tl_worker *worker, const tl_slot *slot, const tl_keyframe *keyframe, uint32_t first,
                                 tl_record *record) {
  const tl_server *server = worker->server;
  const tl_keyframe *base = slot->acknowledged[0], *older = slot->acknowledged[1];
  tl_writer writer;
  if (!begin(worker, &writer)) return false;
  tl_keyframe_context context = context_for(server, keyframe, record->age, base, older ? older : server->blank);
  tl_keyframe_changes changes = tl_keyframe_compare(&context, keyframe);
  tl_difference_head_write(&writer, !changes.fields && !changes.header);
  tl_keyframe_write(&writer, &context, keyframe, changes);
  finish(worker, &writer, record);
  /* Only steps are predicted from the older baseline. */
  tl_encoding made = {keyframe,     base,        older, record->offset,
                      record->bits, record->age, first, tl_keyframe_has_mode(base, context.kind, TL_STEPPING)};
  tl_memory *memory = server->world->memory;
  if (tl_reserve(memory, &worker->encoded, server->tracks.all.count) && tl_push(memory, &worker->encodings, made))
    worker->encoded.items[slot->track] = worker->encodings.count;
  return true;
}

static bool encode_whole(tl_worker *worker, const tl_session *session, tl_record *record) {
  const tl_slot *slot = tl_slot_at(session, record->slot);
  const tl_slot_cold *cold = tl_cold_at(session, record->slot);
  tl_writer writer;
  if (!begin(worker, &writer)) return false;
  tl_record_head leave = {TL_RECORD_LEAVE, .has_marker = cold->has_marker,
                          .age = worker->server->world->tick - cold->entered};
  if (slot->state == TL_SLOT_LEAVING)
    tl_record_head_write(&writer, &leave, 0);
  else
    put_entry(worker->server, session, slot, cold, &writer);
  finish(worker, &writer, record);
  return true;
}

/* The first record goes even if it makes more messages than there is room for, or it might never be sent. */
static bool encode_update(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record) {
  const tl_slot *from = tl_slot_at(session, slot);
  bool leaves = from->state == TL_SLOT_LEAVING;
  tl_entity_update update = {tl_slot_update_type(from), .id = tl_slot_id(worker->server->world, from),
                             .entity = from->entity,
                             .keyframe = leaves ? from->acknowledged[0] : tl_slot_keyframe(worker->server, from),
                             .previous = from->acknowledged[0]};
  update.is_whole = update.type != TL_UPDATE_CHANGE || from->restates;
  tl_bytes *arena = &worker->arena;
  uint32_t messages = 0;
  *record = (tl_record){.slot = slot, .offset = arena->count};
  if (!worker->records.count) worker->messages = 0; /* The scheduler may have started over. */
  if (!session->player.sink->encode(session->player.transport, &update, arena, &messages) ||
      (messages && worker->messages + (worker->messages ? messages : 1) > worker->messages_max))
    return arena->count = record->offset, false;
  worker->messages += messages;
  if (arena->count > record->offset) record->bits = 8 * (arena->count - record->offset + TL_UPDATE_OVERHEAD);
  return true;
}

bool tl_record_encode(tl_worker *worker, const tl_session *session, uint32_t index, tl_record *record) {
  const tl_slot *slot = tl_slot_at(session, index);
  TL_ASSERT(slot->state == TL_SLOT_VIEWED || slot->state == TL_SLOT_LEAVING || slot->state == TL_SLOT_DYING);
  *record = (tl_record){.slot = index};
  if (session->player.sink->encode) return encode_update(worker, session, index, record);
  if (!tl_slot_is_plain(slot)) return encode_whole(worker, session, record);
  record->keyframe = tl_slot_keyframe(worker->server, slot);
  record->age = (uint32_t)tl_min(record_age(worker->server, slot, record->keyframe), UINT32_MAX);
  tl_encoded encoded = tl_encoded_of(worker);
  uint32_t first = tl_encoded_first(&encoded, slot->track, record->keyframe);
  return tl_encoded_find(&encoded, first, slot, record) ||
         tl_record_encode_difference(worker, slot, record->keyframe, first, record);
}

/* ---- Packing ---- */

/* Keeps the longest run of skips within the room that a packet has for an address. */
enum { DENSE_SKIPS_MAX = 128 };

/* Notes a record that is not a plain difference as sent. Returns its keyframe, or NULL for a leave. */
static tl_keyframe *note_unusual(tl_worker *worker, tl_session *session, tl_sent_record *sent_record) {
  tl_slot *slot = tl_slot_at(session, sent_record->slot);
  sent_record->ends_slot = slot->state != TL_SLOT_VIEWED;
  sent_record->is_absolute = slot->absolutes_owed > 0;
  slot->restates = false;
  if (!slot->was_sent && session->view.ended_ids.count) tl_slot_note_entry(worker->server, session, sent_record->slot);
  return sent_record->keyframe = tl_slot_keyframe(worker->server, slot);
}

TL_CLONED uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                                   int64_t sequence, tl_writer *shared_writer) {
  TL_ASSERT(count > 0);
  tl_writer writer = *shared_writer;
  const uint32_t skipped = records[count - 1].slot + 1 - count;
  const tl_addressing addressing = {skipped <= DENSE_SKIPS_MAX && (TL_SKIP_BITS - 1) * skipped <= count,
                                    tl_bit_length(2 * skipped / (3 * count))};
  const unsigned epoch_shift = tl_epoch_shift(worker->server);
  const uint32_t tick = (uint32_t)worker->server->world->tick;
  const uint8_t *arena = worker->arena.items;
  tl_slot *slots = session->view.slots.items;
  tl_ring in_flight = session->link.in_flight;
  uint32_t next_slot = 0, gliding = session->view.gliding_count;
  tl_code_addressing(TL_WRITING(&writer), addressing);
  const tl_record *record = records;
  for (; record != records + count; next_slot = record++->slot + 1) {
    size_t start = writer.bits;
    tl_record_put(&writer, addressing, record->slot - next_slot, record->age, arena + record->offset, record->bits);
    /* The outbox has room for any record past the end of a datagram. */
    if (TL_UNLIKELY(writer.bits > (size_t)8 * TL_PAYLOAD_MAX) && record != records) {
      writer.bytes[(writer.bits = start) / 8] &= (uint8_t)(TL_BIT(start % 8) - 1);
      break;
    }
    TL_ASSERT(record->slot >= next_slot && in_flight.tail - in_flight.head < in_flight.capacity);
    tl_slot *slot = &slots[record->slot];
    tl_sent_record *sent_record = tl_ring_at(&in_flight, tl_sent_record, in_flight.tail++);
    *sent_record = (tl_sent_record){record->keyframe, record->slot, false, false};
    tl_keyframe *keyframe = slot->sent =
        record->keyframe ? record->keyframe : note_unusual(worker, session, sent_record);
    tl_bit_clear(session->view.pending.items, record->slot);
    slot->last_sequence = (uint32_t)sequence;
    tl_slot_count_sent(slot, (uint32_t)(writer.bits - start), tick, epoch_shift);
    worker->counts.tier_bits[slot->tier] += writer.bits - start;
    if (!keyframe) continue;
    tl_keyframe_retain(&worker->track_worker, keyframe);
    worker->counts.tier_updates[slot->tier]++;
    if (slot->state != TL_SLOT_VIEWED) continue;
    gliding += (uint32_t)keyframe->glides - slot->glides;
    slot->glides = keyframe->glides;
    slot->sent_tier = keyframe->tier;
    if (keyframe->apart) tl_bulk_want(worker->server, session, record->slot);
  }
  session->link.in_flight.tail = in_flight.tail;
  session->view.gliding_count = gliding;
  worker->counts.state_bits += writer.bits - shared_writer->bits;
  *shared_writer = writer;
  return (uint32_t)(record - records);
}
