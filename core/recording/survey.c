/* Reads a recording through once: checks it, counts it, and works out how to play around its damage. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "recording/reader.h"

typedef struct survey {
  tl_recording_reader *reader;
  uint64_t good_tick; /* the last whose world is known */
  uint64_t policy_version;
  uint64_t tick_blocks, tick_bytes; /* of all that were found */

  /* While the world is not known, and a full state is awaited: */
  bool is_lost;
  tl_recording_gap gap;
  uint64_t unknown_bytes;
} survey;

static bool take_head(tl_recording_reader *reader, tl_in in) {
  tl_recording_info *info = &reader->info;
  double tick_rate = tl_in_real(&in);
  tl_schema *schemas[3];
  for (size_t i = 0; i < TL_COUNT(schemas); i++) schemas[i] = tl_in_schema(&in, i ? TL_EVENT_BYTES_MAX : TL_BLOB_MAX);
  if (!in.failed && in.at == in.end && schemas[0] && tick_rate >= 1 && tick_rate <= 1000) {
    info->schema = schemas[0];
    info->inputs = schemas[1];
    info->events = schemas[2];
    return info->tick_rate = tick_rate, true;
  }
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy(schemas[i]);
  return false;
}

static void open_gap(survey *self, uint64_t offset) {
  if (self->is_lost) return;
  self->is_lost = true;
  self->gap = (tl_recording_gap){.offset = offset, .first = self->good_tick + 1};
  self->unknown_bytes = 0;
}

static void close_gap(survey *self, tl_bookmark to) {
  tl_recording_reader *reader = self->reader;
  self->is_lost =
      !tl_push(&reader->memory, &reader->detours, to) || !tl_push(&reader->memory, &reader->gaps, self->gap);
}

static void lose_block(survey *self, uint64_t offset, uint8_t type) {
  open_gap(self, offset);
  self->gap.ticks += type == TL_BLOCK_TICK;
  self->gap.lacks_policy |= type == TL_BLOCK_POLICY;
}

/* Where no tick was hit, the world is still known. */
static void take_damage(survey *self, uint64_t offset, const tl_damage *damage) {
  bool was_lost = self->is_lost;
  lose_block(self, offset, damage->type);
  self->unknown_bytes += damage->unknown_bytes;
  if (was_lost || self->gap.ticks || self->unknown_bytes) return;
  if (self->gap.lacks_policy) tl_recording_reader_lose_policy(self->reader);
  close_gap(self, (tl_bookmark){.place = damage->next});
}

/* Without the full state's own word for it, the ticks in what cannot be read are judged by their usual size. */
static void count_lost(survey *self, tl_stamp stamp) {
  tl_recording_gap *gap = &self->gap;
  double usual = self->tick_blocks ? (double)self->tick_bytes / (double)self->tick_blocks : INFINITY;
  gap->is_estimate = !stamp.tick && self->unknown_bytes;
  if (gap->is_estimate) gap->ticks += (uint64_t)fmax(1, round((double)self->unknown_bytes / usual));
  if (stamp.tick) gap->ticks = stamp.tick - self->good_tick;
  if (stamp.tick) gap->lacks_policy |= stamp.policy_version != self->policy_version;
  gap->lacks_policy |= !self->reader->policy_place.offset;
}

static void resume(survey *self, const tl_block *block) {
  tl_recording_reader *reader = self->reader;
  if (!tl_recording_reader_take_full(reader, block->contents)) return;
  tl_stamp stamp = tl_recorded_world_stamp(&reader->scene);
  if (stamp.tick && (stamp.tick < self->good_tick || stamp.tick > TL_RECORDED_TICKS_MAX)) return;
  count_lost(self, stamp);
  if (self->gap.lacks_policy) tl_recording_reader_lose_policy(reader);
  reader->tick = self->good_tick += self->gap.ticks;
  tl_bookmark mark = {reader->tick, block->place, reader->policy_place, .ends_gap = true};
  if (tl_push(&reader->memory, &reader->bookmarks, mark)) close_gap(self, mark);
}

/* The ticks that follow must read the same whether they were played up to or sought. A later stamp tells of ticks that
 * were never written. */
static void check_full(survey *self, const tl_block *block) {
  tl_recording_reader *reader = self->reader;
  tl_recorded_world full = {.salt = reader->scene.salt};
  tl_in in = block->contents;
  bool is_read =
      tl_recorded_world_read(&full, reader->info.schema, (int64_t)reader->tick, tl_in_bytes(&in)) && in.at == in.end;
  uint64_t stamped = tl_recorded_world_stamp(&full).tick;
  bool agrees = is_read && reader->tick && (!stamped || stamped == reader->tick) &&
                tl_recorded_worlds_agree(&full, &reader->scene);
  tl_recorded_world_clear(&full);
  tl_bookmark mark = {.tick = reader->tick, .place = block->place, .policy = reader->policy_place};
  if (agrees && tl_push(&reader->memory, &reader->bookmarks, mark)) return;
  open_gap(self, block->place.offset);
  if (stamped > reader->tick) resume(self, block);
}

static bool check_tick(survey *self, const tl_block *block) {
  tl_recording_reader *reader = self->reader;
  tl_recording_info *info = &reader->info;
  if (!(reader->policy_place.offset || reader->gaps.count) || !tl_recording_reader_take_block(reader, block))
    return false;
  for (tl_note note; tl_recording_reader_note(reader, &note);) continue;
  if (reader->notes.failed) return false;
  info->ticks = self->good_tick = reader->tick;
  info->spawns = reader->scene.spawns;
  if (reader->scene.entities.count > info->most_entities) info->most_entities = reader->scene.entities.count;
  return true;
}

static void take_block(survey *self, const tl_block *block) {
  if (block->type == TL_BLOCK_FULL) {
    (self->is_lost ? resume : check_full)(self, block);
  } else if (block->type == TL_BLOCK_TICK) {
    self->tick_blocks++;
    self->tick_bytes += block->next.offset - block->place.offset;
    if (self->is_lost || !check_tick(self, block)) lose_block(self, block->place.offset, block->type);
  } else if (tl_recording_reader_take_block(self->reader, block)) {
    self->policy_version = self->reader->policy.version;
    self->gap.lacks_policy &= !self->is_lost;
  } else {
    lose_block(self, block->place.offset, block->type);
  }
}

/* Gives how it ends, and where. */
static tl_block_state read_blocks(survey *self, uint64_t *offset) {
  tl_recording_reader *reader = self->reader;
  tl_block block;
  tl_block_state state = tl_block_read(&reader->blocks, (tl_block_place){*offset, *offset}, &block);
  if (state != TL_BLOCK_GOOD) return state;
  if (block.type != TL_BLOCK_HEAD || !take_head(reader, block.contents)) return TL_BLOCK_DAMAGED;
  for (tl_block_place place = reader->start = block.next; !tl_memory_ran_out();) {
    tl_damage damage;
    *offset = place.offset;
    state = tl_block_read(&reader->blocks, place, &block);
    if (state == TL_BLOCK_GOOD && block.type == TL_BLOCK_END)
      return (*offset = block.next.offset) == reader->info.bytes ? TL_BLOCK_GOOD : TL_BLOCK_DAMAGED;
    if (state == TL_BLOCK_GOOD)
      take_block(self, &block), place = block.next;
    else if (tl_blocks_pass_damage(&reader->blocks, place, &damage))
      take_damage(self, place.offset, &damage), place = damage.next;
    else
      break;
  }
  return state;
}

/* A gap with no tick after it is where the recording ends. */
static tl_block_state read_all(tl_recording_reader *reader, uint64_t *offset) {
  survey self = {.reader = reader};
  reader->scene.salt = tl_blocks_digest(&reader->blocks);
  *offset = TL_LEAD_BYTES;
  tl_block_state state = read_blocks(&self, offset);
  if (self.is_lost) *offset = self.gap.offset, state = TL_BLOCK_DAMAGED;
  for (uint32_t i = 0; i < reader->gaps.count; i++) {
    const tl_recording_gap *gap = &reader->gaps.items[i];
    if (gap->first > reader->info.ticks && reader->detours.items[i].ends_gap) {
      reader->gaps.count = i;
      return *offset = gap->offset, TL_BLOCK_DAMAGED;
    }
    reader->info.lost_ticks += gap->ticks;
  }
  return state;
}

static tl_status check_preamble(tl_recording_reader *reader, tl_block_state *state, tl_error *error) {
  uint8_t preamble[TL_LEAD_BYTES];
  size_t size = reader->info.bytes < sizeof preamble ? (size_t)reader->info.bytes : sizeof preamble;
  if (!reader->blocks.fetch(reader->blocks.context, 0, size, preamble))
    return tl_fail(error, TL_IO, "it cannot be read");
  if (memcmp(preamble, TL_RECORDING_MAGIC, size < 8 ? size : 8) != 0)
    return tl_fail(error, TL_INVALID, "not a Tidelock recording");
  if (size < sizeof preamble) return *state = TL_BLOCK_CUT, TL_OK;
  if (tl_load_le(preamble + 12, 4) != (uint32_t)tl_block_checksum(0, preamble, 12)) {
    *state = TL_BLOCK_DAMAGED;
    return TL_OK;
  }
  reader->info.version = (uint32_t)tl_load_le(preamble + 8, 4);
  if (reader->info.version == TL_RECORDING_VERSION) return *state = TL_BLOCK_GOOD, TL_OK;
  return tl_fail(error, TL_INVALID,
                 "the recording is in format version %u, and this release reads version %d: use a later release",
                 reader->info.version, TL_RECORDING_VERSION);
}

static void describe_problem(tl_recording_reader *reader, tl_block_state state, uint64_t offset) {
  tl_recording_info *info = &reader->info;
  const char *ending = state == TL_BLOCK_CUT ? "cut short" : "damaged";
  info->ending = state == TL_BLOCK_CUT && !info->gap_count ? TL_RECORDING_CUT : TL_RECORDING_DAMAGED;
  info->problem = reader->ending.message;
  if (!info->gap_count) {
    tl_describe(&reader->ending, TL_INVALID,
                "%s at byte %" PRIu64 " of %" PRIu64 "; the %" PRIu64 " ticks before are whole", ending, offset,
                info->bytes, info->ticks);
    return;
  }
  char more[64] = "", end[64] = "";
  if (info->gap_count > 1) snprintf(more, sizeof more, ", and at %zu more", info->gap_count - 1);
  if (state != TL_BLOCK_GOOD) snprintf(end, sizeof end, "; it ends %s at byte %" PRIu64, ending, offset);
  tl_describe(&reader->ending, TL_INVALID,
              "damaged at byte %" PRIu64 " of %" PRIu64 "%s; %" PRIu64 " ticks are whole%s", info->gaps->offset,
              info->bytes, more, info->ticks - info->lost_ticks, end);
}

tl_status tl_recording_reader_open(tl_recording_reader *reader, tl_recording_reader_fetch *fetch, void *context,
                                   uint64_t size, tl_error *error) {
  *reader = (tl_recording_reader){.info.bytes = size};
  tl_blocks_init(&reader->blocks, fetch, context, size);
  tl_block_state state = TL_BLOCK_GOOD;
  uint64_t offset = 0;
  TL_TRY(check_preamble(reader, &state, error));
  tl_watch_memory();
  if (state == TL_BLOCK_GOOD) state = read_all(reader, &offset);
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  reader->info.gaps = reader->gaps.items;
  reader->info.gap_count = reader->gaps.count;
  if (state != TL_BLOCK_GOOD || reader->gaps.count) describe_problem(reader, state, offset);
  return tl_recording_reader_seek(reader, 0, error);
}
