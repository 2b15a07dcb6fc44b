#include "recording/writer.h"

#define FULL_SECONDS 5

/* A full state waits until the ticks since the last have taken this many times its size, or a quiet world would fill
 * the file with them. */
enum { CHANGES_PER_FULL = 4 };

static uint32_t begin_block(tl_recording_writer *writer, uint8_t type) {
  uint32_t start = writer->out.bytes.count;
  tl_write_raw(&writer->out, (uint8_t[TL_BLOCK_HEADER_BYTES]){type}, TL_BLOCK_HEADER_BYTES);
  return start;
}

static void end_block(tl_recording_writer *writer, uint32_t start) {
  uint32_t size = writer->out.bytes.count - start - TL_BLOCK_HEADER_BYTES;
  writer->out.failed |= size > TL_BLOCK_BYTES_MAX || writer->records.failed || writer->notes.failed;
  if (writer->out.failed) return;
  TL_ASSERT(start + TL_BLOCK_HEADER_BYTES <= writer->out.bytes.count);
  uint8_t *head = writer->out.bytes.items + start;
  tl_store_le(head + 1, size, 4);
  tl_store_le(head + 5, tl_block_checksum(writer->offset, head + TL_BLOCK_HEADER_BYTES, size), 4);
  tl_store_le(head + 9, tl_block_checksum(writer->offset, head, 9), 4);
  writer->offset += TL_BLOCK_HEADER_BYTES + (uint64_t)size;
}

void tl_recording_writer_begin(tl_recording_writer *writer, double tick_rate, const tl_schema *schema,
                               const tl_schema *inputs, const tl_schema *events) {
  *writer = (tl_recording_writer){.offset = TL_RECORDING_PREAMBLE_BYTES, .tick = 1};
  writer->out = writer->records = writer->notes = (tl_byte_writer){.memory.allocator = schema->memory.allocator};
  uint8_t preamble[TL_RECORDING_PREAMBLE_BYTES] = TL_RECORDING_MAGIC;
  tl_store_le(preamble + 8, TL_RECORDING_VERSION, 4);
  tl_store_le(preamble + 12, tl_block_checksum(0, preamble, 12), 4);
  tl_write_raw(&writer->out, preamble, sizeof preamble);
  uint32_t start = begin_block(writer, TL_BLOCK_HEAD);
  tl_write_double(&writer->out, tick_rate);
  tl_write_recorded_schema(&writer->out, schema);
  tl_write_recorded_schema(&writer->out, inputs);
  tl_write_recorded_schema(&writer->out, events);
  end_block(writer, start);
}

void tl_recording_writer_end(tl_recording_writer *writer) { end_block(writer, begin_block(writer, TL_BLOCK_END)); }

void tl_recording_writer_forget(tl_recording_writer *writer) {
  for (uint32_t i = 0; i < writer->written.count; i++) tl_recorded_entity_destroy(&writer->written.items[i]);
}

void tl_recording_writer_destroy(tl_recording_writer *writer) {
  tl_recording_writer_forget(writer);
  tl_release_all(writer->written.items, writer->records.bytes.items, writer->notes.bytes.items,
                 writer->out.bytes.items);
}

void tl_recording_writer_policy(tl_recording_writer *writer, uint64_t version, const tl_policy_file *files,
                                size_t count) {
  uint32_t start = begin_block(writer, TL_BLOCK_POLICY);
  tl_write_varint(&writer->out, writer->policy_version = version);
  tl_write_varint(&writer->out, count);
  for (size_t i = 0; i < count; i++) {
    tl_write_name(&writer->out, files[i].name);
    tl_write_sized(&writer->out, files[i].source, files[i].size);
  }
  end_block(writer, start);
}

void tl_recording_writer_note(tl_recording_writer *writer, const tl_note *note, const tl_kind *kind,
                              const tl_lane *lanes) {
  tl_byte_writer *out = &writer->notes;
  tl_write_varint(out, note->type);
  tl_write_varint(out, note->client);
  if (note->type == TL_NOTE_JOIN) {
    tl_write_name(out, note->identity);
    tl_write_name(out, note->role);
  }
  if (note->type == TL_NOTE_AVATAR || note->type == TL_NOTE_SEND) tl_write_varint(out, note->entity);
  if (note->type == TL_NOTE_SEND) tl_write_varint(out, note->unreliable);
  if (!kind) return;
  tl_write_varint(out, kind->index);
  tl_write_lanes(out, kind, tl_all_fields(kind), lanes, NULL);
}

void tl_recording_writer_despawn(tl_recording_writer *writer, uint32_t index) {
  if (!tl_recording_writer_knows(writer, index)) return;
  tl_recorded_entity *written = &writer->written.items[index];
  written->changes = TL_CHANGE_DESPAWN;
  tl_write_record(&writer->records, written, 0, NULL, writer->tick, &writer->last_number);
  tl_recorded_entity_destroy(written);
}

static bool make_room(tl_recording_writer *writer, uint32_t index, const tl_kind *kind) {
  if (!tl_reserve(&writer->out.memory, &writer->written, (size_t)index + 1)) return false;
  if (index >= writer->written.count) writer->written.count = index + 1;
  return tl_recorded_entity_init(&writer->out.memory, &writer->written.items[index], kind, false);
}

void tl_recording_writer_update(tl_recording_writer *writer, tl_recorded_entity *entity) {
  uint32_t index = (uint32_t)entity->number;
  bool is_spawn = !tl_recording_writer_knows(writer, index);
  writer->out.failed |= is_spawn && !make_room(writer, index, entity->kind);
  if (writer->out.failed) return;
  tl_recorded_entity *written = &writer->written.items[index];
  const tl_kind *kind = entity->kind;
  TL_ASSERT(written->kind == kind);
  uint64_t fields = is_spawn ? tl_all_fields(kind) : tl_fields_differing(kind, entity->lanes, written->lanes);
  entity->changes = is_spawn ? entity->changes | TL_CHANGE_SPAWN : entity->changes & ~(unsigned)TL_CHANGE_CHOSEN_ID;
  if (entity->owner != written->owner || entity->parent != written->parent || entity->layer != written->layer)
    entity->changes |= TL_CHANGE_LINKS;
  if (!fields && !entity->changes) return;
  tl_write_record(&writer->records, entity, fields, written->lanes, writer->tick, &writer->last_number);
  tl_fields_assign(kind, fields, written->lanes, entity->lanes);
  written->number = index;
  written->owner = entity->owner;
  written->parent = entity->parent;
  written->layer = entity->layer;
}

static void write_records(tl_recording_writer *writer, uint8_t type) {
  uint32_t start = begin_block(writer, type);
  tl_write_sized(&writer->out, writer->records.bytes.items, writer->records.bytes.count);
  if (type == TL_BLOCK_TICK) {
    tl_write_raw(&writer->out, writer->notes.bytes.items, writer->notes.bytes.count);
    writer->notes.bytes.count = 0;
  }
  end_block(writer, start);
  writer->records.bytes.count = 0;
  writer->last_number = 0;
}

void tl_recording_writer_end_tick(tl_recording_writer *writer) {
  write_records(writer, TL_BLOCK_TICK);
  writer->tick++;
}

void tl_recording_writer_skip_tick(tl_recording_writer *writer) {
  writer->records.bytes.count = 0;
  writer->last_number = 0;
  writer->tick++;
}

bool tl_recording_writer_wants_full(const tl_recording_writer *writer, double tick_rate) {
  return (double)(writer->tick - 1 - writer->full_tick) >= FULL_SECONDS * tick_rate &&
         writer->offset - writer->full_end >= CHANGES_PER_FULL * writer->full_size;
}

void tl_recording_writer_begin_full(tl_recording_writer *writer, const tl_schema *schema) {
  TL_ASSERT(!writer->records.bytes.count && !writer->last_number);
  tl_full_state_label label = {(uint64_t)writer->tick - 1, writer->policy_version};
  tl_write_label(&writer->records, schema->kinds.items, label, &writer->last_number);
}

void tl_recording_writer_add_to_full(tl_recording_writer *writer, tl_recorded_entity *entity) {
  entity->changes |= TL_CHANGE_SPAWN | (entity->owner || entity->parent || entity->layer ? TL_CHANGE_LINKS : 0U);
  tl_write_record(&writer->records, entity, tl_all_fields(entity->kind), NULL, writer->tick - 1, &writer->last_number);
}

void tl_recording_writer_end_full(tl_recording_writer *writer) {
  writer->full_size = writer->records.bytes.count;
  write_records(writer, TL_BLOCK_FULL);
  writer->full_tick = writer->tick - 1;
  writer->full_end = writer->offset;
}
