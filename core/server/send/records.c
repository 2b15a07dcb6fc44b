/* Encodes each slot's record. A keyframe's difference from a baseline is encoded once,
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
  record->encoded.offset = worker->arena.count;
  record->encoded.bits = (uint32_t)writer->bits;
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
    /* Other threads may be counting references to it. */
    tl_keyframe *cut = (tl_keyframe *)copy;
    memcpy(&cut->tick, &keyframe->tick, tl_keyframe_size(context.kind) - offsetof(tl_keyframe, tick));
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
  if (known->era != worker->era || known->keyframe != record->keyframe || known->baselines.base != baselines.base ||
      known->baselines.older != baselines.older || known->age != record->age) {
    tl_writer writer;
    if (!begin(worker, &writer)) return false;
    memset(writer.bytes, 0, sizeof(uint64_t));
    tl_keyframe_context context = context_for(server, record->keyframe, record->age, baselines.base, baselines.older);
    bool is_plain = tl_keyframe_write(&writer, &context, record->keyframe);
    if (writer.bits <= TL_WORD_BITS)
      record->encoded.word = tl_load_le(writer.bytes, sizeof(uint64_t));
    else
      finish(worker, &writer, record);
    *known = (tl_encoding){record->keyframe, baselines,   record->encoded.word, writer.bits & INT32_MAX,
                           is_plain,         record->age, worker->era};
  }
  record->encoded.word = known->word;
  record->encoded.bits = known->bits;
  record->encoded.shape |= (uint8_t)(TL_SHAPE_DIFFERENCE | (known->is_plain ? TL_SHAPE_PLAIN : 0));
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
  tl_record_head_write(
      &writer, &(tl_record_head){TL_RECORD_FOLLOW, is_plain, .age = record->age, .length = record->encoded.bits}, 0);
  tl_put_stream(&writer, worker->arena.items + record->encoded.offset, record->encoded.bits);
  finish(worker, &writer, record);
  record->encoded.shape |= TL_SHAPE_FOLLOW;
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
  *record = (tl_record){.slot = slot, .encoded.offset = arena->count};
  if (!worker->records.count) worker->messages = 0; /* The scheduler may have started over. */
  if (!session->player.sink->encode(session->player.transport, &update, arena, &messages) ||
      (messages && worker->messages + (worker->messages ? messages : 1) > worker->messages_max))
    return arena->count = record->encoded.offset, false;
  worker->messages += messages;
  if (arena->count > record->encoded.offset)
    record->encoded.bits = 8 * (arena->count - record->encoded.offset + TL_UPDATE_OVERHEAD);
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
  if (keyframe)
    record->encoded = (tl_encoded){.shape = keyframe->steps ? TL_SHAPE_STEPS : 0,
                                   .sharpness = keyframe != slot->sent ? keyframe->sharpness : 0,
                                   .tier = keyframe->tier,
                                   .glides = keyframe->glides};
  tl_baselines baselines = tl_slot_baselines(session, index);
  if (!keyframe || slot->state != TL_SLOT_VIEWED || slot->is_unusual || !(baselines.base || slot->acknowledged[1]))
    return encode_whole(worker, session, record);
  if (keyframe->tick != tick)
    record->age = (uint32_t)tl_min(
        tick - (keyframe->glides || keyframe->steps ? keyframe->tick : tl_slot_date(session, index, keyframe)),
        UINT32_MAX);
  return baselines.base ? encode_difference(worker, baselines, record) : encode_follow(worker, session, record);
}
