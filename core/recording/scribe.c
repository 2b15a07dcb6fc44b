#include "recording/scribe.h"

#define FULL_SECONDS 5

/* A quiet world waits for changes of this many times its size, so that full states never fill the file. */
enum { CHANGES_PER_FULL = 4 };

static uint32_t begin_block(tl_scribe *scribe, uint8_t type) {
  uint32_t start = scribe->out.bytes.count;
  tl_out_raw(&scribe->out, (uint8_t[TL_BLOCK_HEAD_BYTES]){type}, TL_BLOCK_HEAD_BYTES);
  return start;
}

static void end_block(tl_scribe *scribe, uint32_t start) {
  uint32_t size = scribe->out.bytes.count - start - TL_BLOCK_HEAD_BYTES;
  scribe->out.failed |= size > TL_BLOCK_BYTES_MAX || scribe->records.failed || scribe->notes.failed;
  if (scribe->out.failed) return;
  uint8_t *head = scribe->out.bytes.items + start;
  tl_store_le(head + 1, size, 4);
  tl_store_le(head + 5, tl_block_checksum(scribe->offset, head + TL_BLOCK_HEAD_BYTES, size), 4);
  tl_store_le(head + 9, tl_block_checksum(scribe->offset, head, 9), 4);
  scribe->offset += TL_BLOCK_HEAD_BYTES + (uint64_t)size;
}

void tl_scribe_begin(tl_scribe *scribe, double tick_rate, const tl_schema *schema, const tl_schema *inputs,
                     const tl_schema *events) {
  *scribe = (tl_scribe){.offset = TL_LEAD_BYTES, .tick = 1};
  scribe->out = scribe->records = scribe->notes = (tl_out){.memory.allocator = schema->memory.allocator};
  uint8_t preamble[TL_LEAD_BYTES] = TL_RECORDING_MAGIC;
  tl_store_le(preamble + 8, TL_RECORDING_VERSION, 4);
  tl_store_le(preamble + 12, tl_block_checksum(0, preamble, 12), 4);
  tl_out_raw(&scribe->out, preamble, sizeof preamble);
  uint32_t start = begin_block(scribe, TL_BLOCK_HEAD);
  tl_out_real(&scribe->out, tick_rate);
  tl_out_schema(&scribe->out, schema);
  tl_out_schema(&scribe->out, inputs);
  tl_out_schema(&scribe->out, events);
  end_block(scribe, start);
}

void tl_scribe_end(tl_scribe *scribe) { end_block(scribe, begin_block(scribe, TL_BLOCK_END)); }

void tl_scribe_forget(tl_scribe *scribe) {
  for (uint32_t i = 0; i < scribe->written.count; i++) tl_figure_destroy(&scribe->written.items[i]);
}

void tl_scribe_destroy(tl_scribe *scribe) {
  tl_scribe_forget(scribe);
  void *blocks[] = {scribe->written.items, scribe->records.bytes.items, scribe->notes.bytes.items,
                    scribe->out.bytes.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

void tl_scribe_policy(tl_scribe *scribe, uint64_t version, const tl_policy_file *files, size_t count) {
  uint32_t start = begin_block(scribe, TL_BLOCK_POLICY);
  tl_out_number(&scribe->out, scribe->policy_version = version);
  tl_out_number(&scribe->out, count);
  for (size_t i = 0; i < count; i++) {
    tl_out_name(&scribe->out, files[i].name);
    tl_out_bytes(&scribe->out, files[i].source, files[i].size);
  }
  end_block(scribe, start);
}

void tl_scribe_note(tl_scribe *scribe, const tl_note *note, const tl_kind *kind, const tl_lane *lanes) {
  tl_out *out = &scribe->notes;
  tl_out_number(out, note->type);
  tl_out_number(out, note->client);
  if (note->type == TL_NOTE_JOIN) {
    tl_out_name(out, note->identity);
    tl_out_name(out, note->role);
  }
  if (note->type == TL_NOTE_AVATAR || note->type == TL_NOTE_SEND) tl_out_number(out, note->entity);
  if (note->type == TL_NOTE_SEND) tl_out_number(out, note->unreliable);
  if (!kind) return;
  tl_out_number(out, kind->index);
  tl_out_fields(out, kind, tl_all_fields(kind), lanes, NULL);
}

void tl_scribe_despawn(tl_scribe *scribe, uint32_t index) {
  if (!tl_scribe_knows(scribe, index)) return;
  tl_figure *written = &scribe->written.items[index];
  written->news = TL_NEWS_DESPAWN;
  tl_out_figure(&scribe->records, written, 0, NULL, scribe->tick, &scribe->last_id);
  tl_figure_destroy(written);
}

static bool make_room(tl_scribe *scribe, uint32_t index, const tl_kind *kind) {
  if (!tl_reserve(&scribe->out.memory, &scribe->written, (size_t)index + 1)) return false;
  if (index >= scribe->written.count) scribe->written.count = index + 1;
  return tl_figure_init(&scribe->out.memory, &scribe->written.items[index], kind, false);
}

void tl_scribe_update(tl_scribe *scribe, uint32_t index, tl_figure *figure) {
  bool is_spawn = !tl_scribe_knows(scribe, index);
  scribe->out.failed |= is_spawn && !make_room(scribe, index, figure->kind);
  if (scribe->out.failed) return;
  tl_figure *written = &scribe->written.items[index];
  const tl_kind *kind = figure->kind;
  uint64_t fields = is_spawn ? tl_all_fields(kind) : tl_fields_differing(kind, figure->lanes, written->lanes);
  figure->news = is_spawn ? figure->news | TL_NEWS_SPAWN : figure->news & ~(unsigned)TL_NEWS_CHOSEN_ID;
  if (figure->owner != written->owner || figure->parent != written->parent || figure->layer != written->layer)
    figure->news |= TL_NEWS_LINKS;
  if (!fields && !figure->news) return;
  tl_out_figure(&scribe->records, figure, fields, written->lanes, scribe->tick, &scribe->last_id);
  tl_fields_assign(kind, fields, written->lanes, figure->lanes);
  written->id = figure->id;
  written->owner = figure->owner;
  written->parent = figure->parent;
  written->layer = figure->layer;
}

static void write_records(tl_scribe *scribe, uint8_t type) {
  uint32_t start = begin_block(scribe, type);
  tl_out_bytes(&scribe->out, scribe->records.bytes.items, scribe->records.bytes.count);
  if (type == TL_BLOCK_TICK) {
    tl_out_raw(&scribe->out, scribe->notes.bytes.items, scribe->notes.bytes.count);
    scribe->notes.bytes.count = 0;
  }
  end_block(scribe, start);
  scribe->records.bytes.count = 0;
  scribe->last_id = 0;
}

void tl_scribe_end_tick(tl_scribe *scribe) {
  write_records(scribe, TL_BLOCK_TICK);
  scribe->tick++;
}

void tl_scribe_skip_tick(tl_scribe *scribe) {
  scribe->records.bytes.count = 0;
  scribe->last_id = 0;
  scribe->tick++;
}

bool tl_scribe_wants_full(const tl_scribe *scribe, double tick_rate) {
  return (double)(scribe->tick - 1 - scribe->full_tick) >= FULL_SECONDS * tick_rate &&
         scribe->offset - scribe->full_end >= CHANGES_PER_FULL * scribe->full_size;
}

void tl_scribe_begin_full(tl_scribe *scribe, const tl_schema *schema) {
  tl_stamp stamp = {(uint64_t)scribe->tick - 1, scribe->policy_version};
  tl_out_stamp(&scribe->records, schema->kinds.items, stamp, &scribe->last_id);
}

void tl_scribe_restate(tl_scribe *scribe, tl_figure *figure) {
  figure->news |= TL_NEWS_SPAWN | (figure->owner || figure->parent || figure->layer ? TL_NEWS_LINKS : 0U);
  tl_out_figure(&scribe->records, figure, tl_all_fields(figure->kind), NULL, scribe->tick - 1, &scribe->last_id);
}

void tl_scribe_end_full(tl_scribe *scribe) {
  scribe->full_size = scribe->records.bytes.count;
  write_records(scribe, TL_BLOCK_FULL);
  scribe->full_tick = scribe->tick - 1;
  scribe->full_end = scribe->offset;
}
