/* Encodes one slot's news. A keyframe's difference from a baseline is made once a tick, for all who share it. */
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
  return (tl_keyframe_context){.kind = &server->world->schema->kinds.items[keyframe->kind],
                               .base = base,
                               .older = older,
                               .tick = server->world->tick - age,
                               .glide_shift = server->tracks.glide_shift,
                               .jumps_after = base->tick};
}

static void put_entry(const tl_server *server, const tl_session *session, const tl_slot *slot, int64_t entered,
                      tl_writer *writer) {
  const tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[slot->entity];
  const tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  int64_t age = tl_record_age(server, slot, keyframe);
  tl_put_special(writer, slot->state == TL_SLOT_DYING ? TL_RECORD_BRIEF : TL_RECORD_ENTER, age);
  if (slot->state == TL_SLOT_DYING) tl_put_number(writer, (uint64_t)(world->tick - entity->died), 0);
  tl_put_number(writer, entity->id, 10);
  tl_put(writer, entity->kind, tl_bit_length(world->schema->kinds.count - 1));
  /* A chosen id can come again, and its birth tells which refs, children and unreliable events mean this entity. */
  bool tells_birth = (entity->id_was_chosen && (world->schema->has_refs || session->needs_births)) ||
                     entity->born == world->tick - age;
  tl_put(writer, tells_birth, 1);
  if (tells_birth) tl_put_number(writer, (uint64_t)(world->tick - age - entity->born), 0);
  tl_keyframe_context context = context_for(server, keyframe, age, server->blank, NULL);
  context.jumps_after = entered;
  TL_ALIGNED(tl_keyframe) uint8_t copy[TL_KEYFRAME_SIZE_MAX];
  if (session->cold_slots.items[slot - session->slots.items].was_kept && keyframe->jumped <= entered) {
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
  bool is_plain = !changes.fields && !changes.header;
  tl_put(&writer, is_plain ? 1 : 2, is_plain ? 1 : 2);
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
  const tl_slot *slot = &session->slots.items[record->slot];
  int64_t entered = session->cold_slots.items[record->slot].entered;
  tl_writer writer;
  if (!begin(worker, &writer)) return false;
  /* No record is late by nothing, so this says that the end which follows has a marker. */
  if (session->cold_slots.items[record->slot].has_marker) tl_put_special(&writer, TL_RECORD_LATE, 0);
  if (slot->state == TL_SLOT_LEAVING)
    tl_put_special(&writer, TL_RECORD_LEAVE, worker->server->world->tick - entered);
  else
    put_entry(worker->server, session, slot, entered, &writer);
  finish(worker, &writer, record);
  return true;
}

/* The first record goes even if it is more messages than there is room for, or it might never. */
static bool encode_update(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record) {
  const tl_slot *from = &session->slots.items[slot];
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
  const tl_slot *slot = &session->slots.items[index];
  *record = (tl_record){.slot = index};
  if (session->player.sink->encode) return encode_update(worker, session, index, record);
  if (!tl_slot_is_plain(slot)) return encode_whole(worker, session, record);
  record->keyframe = tl_slot_keyframe(worker->server, slot);
  record->age = (uint32_t)tl_min(tl_record_age(worker->server, slot, record->keyframe), UINT32_MAX);
  tl_encoded encoded = tl_encoded_of(worker);
  uint32_t first = tl_encoded_first(&encoded, slot->track, record->keyframe);
  return tl_encoded_find(&encoded, first, slot, record) ||
         tl_record_encode_difference(worker, slot, record->keyframe, first, record);
}
