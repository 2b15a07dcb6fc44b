/* Encodes what one slot has to say. A keyframe's difference from a baseline is made once a tick, for all who share it.
 */
#include "replicate/replicator.h"
#include "world/key_codec.h"

static bool begin(tl_replicator *replicator, tl_writer *writer) {
  tl_bytes *arena = &replicator->arena;
  if (!tl_reserve(replicator->world->memory, arena, (size_t)arena->count + TL_KEY_BYTES_MAX + 64)) return false;
  *writer = (tl_writer){.bytes = arena->items + arena->count};
  return true;
}

static void finish(tl_replicator *replicator, const tl_writer *writer, tl_record *record) {
  record->offset = replicator->arena.count;
  record->bits = (uint32_t)writer->bits;
  replicator->arena.count += (uint32_t)tl_whole_bytes(writer->bits);
}

static void put_special(tl_writer *writer, tl_special special, int64_t age) {
  tl_put(writer, (uint64_t)special << 2, 4);
  tl_put_number(writer, (uint64_t)age, 0);
}

static tl_key_context context_for(const tl_replicator *replicator, const tl_key *key, int64_t age, const tl_key *base,
                                  const tl_key *older) {
  return (tl_key_context){.kind = &replicator->world->schema->kinds.items[key->kind],
                          .base = base,
                          .older = older,
                          .tick = replicator->world->tick - age,
                          .glide_shift = replicator->tracks.glide_shift,
                          .jumps_after = base->tick};
}

/* A keyframe from before the client joined its track is at rest, and is dated from the joining. */
static int64_t age_of(const tl_replicator *replicator, const tl_slot *slot, const tl_key *key) {
  return replicator->world->tick - tl_max(key->tick, slot->joined);
}

static void put_entry(const tl_replicator *replicator, const tl_slot *slot, tl_writer *writer) {
  const tl_world *world = replicator->world;
  const tl_entity *entity = &world->entities.items[slot->entity];
  const tl_key *key = tl_slot_key(replicator, slot);
  int64_t age = age_of(replicator, slot, key);
  put_special(writer, slot->state == TL_SLOT_DYING ? TL_RECORD_BRIEF : TL_RECORD_ENTER, age);
  if (slot->state == TL_SLOT_DYING) tl_put_number(writer, (uint64_t)(world->tick - entity->died), 0);
  tl_put_number(writer, entity->id, 10);
  tl_put(writer, entity->kind, tl_bit_length(world->schema->kinds.count - 1));
  /* A chosen id can come again, and its birth tells which refs mean this entity. */
  bool tells_birth = (entity->id_was_chosen && world->schema->has_refs) || entity->born == world->tick - age;
  tl_put(writer, tells_birth, 1);
  if (tells_birth) tl_put_number(writer, (uint64_t)(world->tick - age - entity->born), 0);
  tl_key_context context = context_for(replicator, key, age, replicator->blank, NULL);
  context.jumps_after = slot->entered;
  tl_key_write(writer, &context, key, tl_key_compare(&context, key));
}

static bool encode_difference(tl_replicator *replicator, tl_key *key, const tl_key *base, const tl_key *older,
                              tl_record *record) {
  const tl_encoding *encodings = replicator->encodings.items;
  /* A number left from an earlier tick is out of range or belongs to another key. */
  uint32_t first =
      key->encodings && key->encodings <= replicator->encodings.count && encodings[key->encodings - 1].key == key
          ? key->encodings
          : 0;
  for (uint32_t at = first; at; at = encodings[at - 1].next) {
    const tl_encoding *cached = &encodings[at - 1];
    if (cached->base == base && cached->age == record->age && (!cached->older || cached->older == older))
      return record->offset = cached->offset, record->bits = cached->bits, true;
  }
  tl_writer writer;
  if (!begin(replicator, &writer)) return false;
  tl_key_context context = context_for(replicator, key, record->age, base, older);
  tl_key_changes changes = tl_key_compare(&context, key);
  bool is_plain = !changes.fields && !changes.header;
  tl_put(&writer, is_plain ? 1 : 2, is_plain ? 1 : 2);
  tl_key_write(&writer, &context, key, changes);
  finish(replicator, &writer, record);
  /* Only steps are predicted from the older baseline. */
  tl_encoding made = {base,
                      tl_key_has_mode(base, context.kind, TL_STEPPING) ? older : NULL,
                      record->offset,
                      record->bits,
                      record->age,
                      first,
                      key};
  if (tl_push(replicator->world->memory, &replicator->encodings, made)) key->encodings = replicator->encodings.count;
  return true;
}

bool tl_record_encode(tl_replicator *replicator, const tl_session *session, uint32_t index, tl_record *record) {
  const tl_slot *slot = &session->slots.items[index];
  *record = (tl_record){.slot = index};
  if (slot->state == TL_SLOT_VIEWED && slot->acknowledged[0] && !slot->restates && !slot->absolutes_owed) {
    tl_key *key = tl_slot_key(replicator, slot);
    record->age = (uint32_t)tl_min(age_of(replicator, slot, key), UINT32_MAX);
    return encode_difference(replicator, key, slot->acknowledged[0],
                             slot->acknowledged[1] ? slot->acknowledged[1] : replicator->blank, record);
  }
  tl_writer writer;
  if (!begin(replicator, &writer)) return false;
  if (slot->state == TL_SLOT_LEAVING)
    put_special(&writer, TL_RECORD_LEAVE, replicator->world->tick - slot->entered);
  else
    put_entry(replicator, slot, &writer);
  finish(replicator, &writer, record);
  return true;
}

size_t tl_record_width(const tl_record *record) {
  return record->bits + (record->age ? 4 + tl_number_width(record->age, 0) : 0);
}

void tl_record_write(const tl_replicator *replicator, const tl_record *record, tl_writer *writer) {
  if (record->age) put_special(writer, TL_RECORD_LATE, record->age);
  tl_put_stream(writer, replicator->arena.items + record->offset, record->bits);
}
