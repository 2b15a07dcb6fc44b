/* Encodes each slot's record, and packs records into packets. A keyframe's difference from a baseline is encoded once,
 * and copied for all the clients that have that baseline. */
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

static tl_keyframe_context context_for(const tl_server *server, const tl_keyframe *keyframe, int64_t age,
                                       const tl_keyframe *base, const tl_keyframe *older) {
  return (tl_keyframe_context){.kind = tl_keyframe_kind(server->world, keyframe),
                               .base = base,
                               .older = older,
                               .tick = server->world->tick - age,
                               .glide_shift = server->tracks.glide_shift,
                               .jumps_after = base->tick};
}

static void put_entry(const tl_server *server, const tl_session *session, const tl_record *record, tl_writer *writer) {
  const tl_world *world = server->world;
  const tl_slot *slot = tl_slot_at(session, record->slot);
  const tl_slot_cold *cold = tl_cold_at(session, record->slot);
  const tl_entity *entity = &world->entities.items[slot->entity];
  const tl_keyframe *keyframe = record->keyframe;
  int64_t entered = cold->entered, age = world->tick - tl_slot_date(session, record->slot, keyframe);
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
  tl_keyframe_write(writer, &context, keyframe);
}

/* No keyframe's address is reused within a tick. */
static bool encode_difference(tl_worker *worker, tl_baselines baselines, tl_record *record) {
  const tl_server *server = worker->server;
  if (!baselines.base->steps) baselines.older = NULL;
  uint64_t hash = ((uintptr_t)record->keyframe + 3 * (uintptr_t)baselines.base) * 0x9E3779B97F4A7C15U;
  tl_encoding *known = &worker->encodings.items[hash >> 40 & (worker->encodings.capacity - 1)];
  uint32_t tick = (uint32_t)server->world->tick & INT32_MAX;
  if (known->keyframe != record->keyframe || known->baselines.base != baselines.base ||
      known->baselines.older != baselines.older || known->age != record->age || known->tick != tick) {
    tl_writer writer;
    if (!begin(worker, &writer)) return false;
    tl_keyframe_context context = context_for(server, record->keyframe, record->age, baselines.base, baselines.older);
    bool is_plain = tl_keyframe_write(&writer, &context, record->keyframe);
    finish(worker, &writer, record);
    *known = (tl_encoding){record->keyframe, baselines,        record->offset, record->bits,
                           record->age,      tick & INT32_MAX, is_plain};
  }
  record->offset = known->offset;
  record->bits = known->bits;
  record->shape = (uint8_t)(TL_SHAPE_DIFFERENCE | (known->is_plain ? TL_SHAPE_PLAIN : 0));
  return true;
}

/* A difference from the entry in flight gives its length, so that a client without the entry can skip it. */
static bool encode_follow(tl_worker *worker, const tl_session *session, tl_record *record) {
  const tl_keyframe *entry = tl_slot_at(session, record->slot)->acknowledged[1];
  tl_keyframe_context context = context_for(worker->server, record->keyframe, record->age, entry, NULL);
  context.follows_entry = true;
  context.base_tick = tl_slot_date(session, record->slot, entry);
  tl_writer writer;
  if (!begin(worker, &writer)) return false;
  bool is_plain = tl_keyframe_write(&writer, &context, record->keyframe);
  finish(worker, &writer, record);
  if (!begin(worker, &writer)) return false;
  tl_record_head_write(&writer,
                       &(tl_record_head){TL_RECORD_FOLLOW, is_plain, .age = record->age, .length = record->bits}, 0);
  tl_put_stream(&writer, worker->arena.items + record->offset, record->bits);
  finish(worker, &writer, record);
  record->shape = TL_SHAPE_FOLLOW;
  return true;
}

static bool encode_whole(tl_worker *worker, const tl_session *session, tl_record *record) {
  const tl_slot_cold *cold = tl_cold_at(session, record->slot);
  tl_writer writer;
  if (!begin(worker, &writer)) return false;
  tl_record_head leave = {TL_RECORD_LEAVE, .has_marker = cold->has_marker,
                          .age = worker->server->world->tick - cold->entered};
  if (record->keyframe)
    put_entry(worker->server, session, record, &writer);
  else
    tl_record_head_write(&writer, &leave, 0);
  finish(worker, &writer, record);
  return true;
}

/* The first record goes even if it makes more messages than there is room for, or it might never be sent. */
static bool encode_update(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record) {
  const tl_slot *from = tl_slot_at(session, slot);
  bool leaves = from->state == TL_SLOT_LEAVING;
  tl_entity_update update = {
      tl_slot_update_type(from), .id = tl_slot_id(worker->server->world, session, slot), .entity = from->entity,
      .keyframe = leaves ? from->acknowledged[0] : tl_slot_keyframe(from), .previous = from->acknowledged[0]};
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
  int64_t tick = worker->server->world->tick;
  if (slot->is_regular && tl_record_share(slot, index, tl_horizon_at(tl_session_horizon(session), index), tick, record))
    return true;
  tl_keyframe *keyframe = tl_slot_keyframe(slot);
  *record = (tl_record){.keyframe = keyframe, .slot = index};
  if (keyframe) record->tier = keyframe->tier, record->glides = keyframe->glides, record->steps = keyframe->steps;
  if (keyframe && keyframe != slot->sent) record->sharpness = keyframe->sharpness;
  tl_baselines baselines = tl_slot_baselines(session, index);
  if (!keyframe || slot->state != TL_SLOT_VIEWED || slot->is_unusual || !(baselines.base || slot->acknowledged[1]))
    return encode_whole(worker, session, record);
  if (keyframe->tick != tick)
    record->age = (uint32_t)tl_min(
        tick - (keyframe->glides || keyframe->steps ? keyframe->tick : tl_slot_date(session, index, keyframe)),
        UINT32_MAX);
  return baselines.base ? encode_difference(worker, baselines, record) : encode_follow(worker, session, record);
}

/* ---- Packing ---- */

/* With fewer records that step, an earlier packet's slots would not repay the bits that name it. */
enum { SET_STEPS_MIN = 8, SET_HEAD_BITS = 16 };

/* The set of the newest packet that the client has taken, a whole number of cycles ago; or NULL. */
static const tl_slot_set *earlier_set(const tl_server *server, const tl_session *session, int64_t sequence) {
  for (int64_t at = session->link.acknowledged; at > 0 && at >= sequence - TL_SLOT_SETS; at--) {
    const tl_sent_set *sent = &session->link.flights.sets[at % TL_SLOT_SETS];
    if (sent->set.sequence == at && (uint32_t)(server->world->tick - sent->tick) % (uint32_t)server->rules->cycle == 0)
      return &sent->set;
  }
  return NULL;
}

/* Keeps the slots of a packet, and names them by an earlier packet's if few differ. */
TL_INLINE void try_earlier_set(const tl_server *server, tl_session *session, const tl_record *records, uint32_t count,
                               int64_t sequence, tl_records_head *head, uint64_t changes[TL_SET_WORDS]) {
  tl_flights *flights = &session->link.flights;
  if (!flights->sets && !(flights->sets = tl_allocate(server->world->memory, TL_SLOT_SETS * sizeof *flights->sets)))
    return;
  tl_slot_set set = {sequence, {0}};
  uint64_t slots = 0;
  for (uint32_t i = 0, word = 0; i < count; word = records[i++].slot / 64) {
    slots = (records[i].slot / 64 == word ? slots : 0) | TL_BIT(records[i].slot % 64);
    set.slots[records[i].slot / 64] = slots;
  }
  const tl_slot_set *earlier = earlier_set(server, session, sequence);
  uint32_t changed = 0, span = 0;
  for (uint32_t word = 0; earlier && word < TL_SET_WORDS; word++) {
    changed += tl_count_bits(changes[word] = set.slots[word] ^ earlier->slots[word]);
    if (changes[word]) span = 64 * word + tl_bit_length(changes[word]);
  }
  unsigned order = changed ? (unsigned)tl_min(tl_gap_order(span, changed), 7) : 0;
  uint32_t usual_bits = count * (1 + head->order) + ((records[count - 1].slot + 1 - count) >> head->order);
  if (earlier && SET_HEAD_BITS + changed * (1 + order) + (span >> order) < usual_bits)
    head->order = order, head->back = (unsigned)(sequence - earlier->sequence), head->changes = changed;
  flights->sets[sequence % TL_SLOT_SETS] = (tl_sent_set){server->world->tick, set};
}

/* Chooses and writes the head of a body. */
TL_INLINE tl_records_head put_head(const tl_server *server, tl_session *session, const tl_record *records,
                                   uint32_t count, int64_t sequence, tl_writer *writer) {
  uint32_t shapes = TL_SHAPE_PLAIN, ages = 0, one_tick_old = 0, stepping = 0;
  uint64_t bits = writer->bits;
  for (const tl_record *record = records; record != records + count; record++) {
    shapes &= record->shape;
    ages |= record->age;
    one_tick_old += record->age == 1;
    stepping += record->steps;
    bits += record->bits;
  }
  /* Stating an age takes 5 bits more. */
  bool has_ages = 5 * one_tick_old > count;
  uint32_t end = records[count - 1].slot + 1;
  tl_records_head head = {tl_gap_order(end - (records->slot > TL_SET_SLOTS ? records->slot : 0), count),
                          .is_all_plain = shapes && ages <= has_ages, .has_ages = has_ages};
  /* A packet that starts from a set must have room for all its records, with the longest heads and gaps. */
  uint64_t changes[TL_SET_WORDS] = {0};
  bits += SET_HEAD_BITS + 2 * TL_SET_SLOTS + (uint64_t)count * (ages > 1 ? 7 + 2 * tl_bit_length(ages) : 6);
  if (stepping >= SET_STEPS_MIN && end <= TL_SET_SLOTS && bits <= (uint64_t)8 * TL_PAYLOAD_MAX)
    try_earlier_set(server, session, records, count, sequence, &head, changes);
  tl_code_records_head(TL_WRITING(writer), head);
  for (uint32_t word = 0, next = 0; head.changes && word < TL_SET_WORDS; word++)
    TL_EACH_BIT (bit, changes[word]) {
      tl_gap_write(writer, head.order, 64 * word + (uint32_t)bit - next);
      next = 64 * word + (uint32_t)bit + 1;
    }
  return head;
}

TL_NOINLINE static size_t put_record(tl_writer writer, tl_records_head head, uint32_t gap, const tl_record *record,
                                     const uint8_t *arena) {
  if (!head.back) tl_gap_write(&writer, head.order, gap);
  if (record->shape & TL_SHAPE_DIFFERENCE)
    tl_difference_head_write(&writer, head, record->shape & TL_SHAPE_PLAIN, record->age);
  tl_put_stream(&writer, record->shape & TL_SHAPE_SHARED ? (const uint8_t *)&record->word : arena + record->offset,
                record->bits);
  return writer.bits;
}

/* Only an entry that is the one in flight can be followed, or the client might hold another. */
static void note_entry(tl_worker *worker, tl_session *session, tl_slot *slot, const tl_record *record) {
  const tl_server *server = worker->server;
  if (!slot->was_sent && session->view.ended_ids.count) tl_slot_note_entry(server, session, record->slot);
  slot->restates = false;
  if (slot->acknowledged[0] || slot->state != TL_SLOT_VIEWED) return;
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  bool may_follow = record->keyframe && !slot->sent && !tl_cold_at(session, record->slot)->was_kept;
  slot->acknowledged[1] = may_follow ? tl_keyframe_retain(&worker->track_worker, record->keyframe) : NULL;
  /* A client draws a new entity only once the next tick has come. */
  session->view.is_urgent |= server->world->entities.items[slot->entity].born == server->world->tick;
}

/* Notes the record of a slot that is not regular as in flight. */
TL_NOINLINE static void note_own(tl_worker *worker, tl_session *session, const tl_record *record, int64_t sequence) {
  tl_flights *flights = &session->link.flights;
  tl_slot *slot = tl_slot_at(session, record->slot);
  tl_keyframe *keyframe = record->keyframe;
  TL_ASSERT(flights->records.tail - flights->records.head < flights->records.capacity);
  *tl_ring_at(&flights->records, tl_sent_record, flights->records.tail++) =
      (tl_sent_record){keyframe ? tl_keyframe_retain(&worker->track_worker, keyframe) : NULL, record->slot,
                       slot->state != TL_SLOT_VIEWED, record->shape & TL_SHAPE_FOLLOW, slot->absolutes_owed > 0};
  if (!record->shape) note_entry(worker, session, slot, record);
  if (!record->shape || !slot->is_in_run || slot->sent->newer != keyframe ||
      tl_keyframe_replaced(slot->sent) <= flights->clear_tick)
    slot->run_from = (uint32_t)sequence;
  slot->is_in_run = slot->state == TL_SLOT_VIEWED && slot->track->oldest;
  slot->was_sent = true;
}

TL_INLINE void note_regular(tl_flights *flights, tl_flight *flight, tl_mask_word word) {
  if (!word.slots) return;
  TL_ASSERT(flights->words.tail - flights->words.head < flights->words.capacity);
  *tl_ring_at(&flights->words, tl_mask_word, flights->words.tail++) = word;
  flight->word_count++;
  flight->regular_count += tl_count_bits(word.slots);
}

/* Takes the slots before `end` off the pending list, if they are in the packet, and notes the packet as in flight. */
TL_INLINE void note_flight(tl_session *session, const tl_record *records, const tl_record *end, tl_flight flight) {
  tl_flights *flights = &session->link.flights;
  flight.first_word = flights->words.tail;
  for (const tl_record *record = records; record != end;) {
    tl_mask_word word = {0, record->slot / 64};
    do word.slots |= TL_BIT(record->slot % 64);
    while (++record != end && record->slot / 64 == word.index);
    session->view.pending.items[word.index] &= ~word.slots;
    word.slots &= session->view.regular.items[word.index];
    note_regular(flights, &flight, word);
  }
  flight.record_count = (uint32_t)(end - records) - flight.regular_count;
  flights->regular_count += flight.regular_count;
  *tl_ring_at(&flights->packets, tl_flight, flights->packets.tail++) = flight;
}

TL_CLONED uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                                   uint32_t first_slot, int64_t sequence, tl_writer *shared_writer) {
  TL_ASSERT(count > 0);
  tl_writer writer = *shared_writer;
  const tl_records_head head = put_head(worker->server, session, records, count, sequence, &writer);
  const unsigned epoch_shift = tl_epoch_shift(worker->server);
  const int64_t tick = worker->server->world->tick;
  tl_slot *slots = session->view.slots.items;
  worker->counts.tier_bits[slots[records->slot].tier] += writer.bits - shared_writer->bits;
  uint32_t next_slot = 0, gliding = session->view.gliding_count;
  uint64_t apart = 0;
  const tl_record *record = records;
  for (; record != records + count; next_slot = record++->slot + 1) {
    size_t start = writer.bits;
    TL_ASSERT(record->slot >= next_slot);
    bool is_shared = record->shape & TL_SHAPE_SHARED;
    if (TL_UNLIKELY(!is_shared ||
                    !tl_short_difference_write(&writer, head, record->slot - next_slot, record->shape & TL_SHAPE_PLAIN,
                                               record->age, record->word, record->bits)))
      writer.bits = put_record(writer, head, record->slot - next_slot, record, worker->arena.items);
    /* The outbox has room for any record past the end of a datagram. */
    if (TL_UNLIKELY(writer.bits > (size_t)8 * TL_PAYLOAD_MAX) && record != records) {
      TL_ASSERT(!head.back);
      writer.bytes[(writer.bits = start) / 8] &= (uint8_t)(TL_BIT(start % 8) - 1);
      break;
    }
    tl_slot *slot = &slots[record->slot];
    if (TL_UNLIKELY(!is_shared) && !slot->is_regular) note_own(worker, session, record, sequence);
    slot->sent = record->keyframe;
    slot->last_sequence = (uint32_t)sequence;
    tl_slot_count_sent(slot, (uint32_t)(writer.bits - start), (uint32_t)tick, epoch_shift);
    worker->counts.tier_bits[slot->tier] += writer.bits - start;
    worker->counts.tier_updates[slot->tier] += record->keyframe != NULL;
    if (TL_UNLIKELY(!is_shared) && slot->state != TL_SLOT_VIEWED) continue;
    gliding += (uint32_t)record->glides - slot->glides;
    slot->glides = record->glides;
    slot->sent_tier = record->tier;
    if (TL_UNLIKELY(!is_shared)) apart |= record->keyframe->apart;
  }
  note_flight(session, records, record,
              (tl_flight){tick, session->link.flights.clear_tick, .first_slot = first_slot, .end_slot = next_slot});
  /* Out of memory, this restates a slot, so it must wait until the packet is in flight. */
  for (const tl_record *each = records; apart && each != record; each++)
    if (!(each->shape & TL_SHAPE_SHARED) && slots[each->slot].state == TL_SLOT_VIEWED && each->keyframe->apart)
      tl_bulk_want(worker->server, session, each->slot);
  session->view.gliding_count = gliding;
  worker->counts.state_bits += writer.bits - shared_writer->bits;
  *shared_writer = writer;
  return (uint32_t)(record - records);
}
