#include "recording/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"

enum { CLIENT_TEXT_MAX = 1024 };

static bool read_policy(tl_recording_reader *reader, tl_byte_reader in) {
  tl_bytes *copy = &reader->policy_block;
  copy->count = 0;
  reader->policy = (tl_note){.type = TL_NOTE_POLICY, .files = reader->files};
  if (in.at == in.end || !tl_append(&reader->memory, copy, in.at, (size_t)(in.end - in.at))) return false;
  in = (tl_byte_reader){copy->items, copy->items + copy->count, false};
  reader->policy.version = tl_read_varint(&in, INT64_MAX);
  reader->policy.file_count = (size_t)tl_read_varint(&in, TL_POLICY_FILES_MAX);
  for (size_t i = 0; i < reader->policy.file_count; i++) {
    const char *name = tl_read_name(&in, TL_POLICY_NAME_MAX);
    tl_byte_reader source = tl_read_sized(&in);
    reader->files[i] = (tl_policy_file){name, (const char *)source.at, (size_t)(source.end - source.at)};
  }
  return !in.failed && in.at == in.end;
}

static const tl_state *read_message(tl_recording_reader *reader, const tl_schema *schema) {
  tl_byte_reader *in = &reader->notes;
  tl_unpacked *message = &reader->message;
  if (!schema) return NULL;
  if (message->kind) tl_fields_release(message->kind, message->lanes);
  const tl_kind *kind = message->kind = &schema->kinds.items[tl_read_varint(in, schema->kinds.count - 1)];
  memset(message->lanes, 0, kind->lane_count * sizeof *message->lanes);
  tl_read_lanes(in, &reader->memory, kind, tl_all_fields(kind), 1, message->lanes);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)message->lanes[i].number;
  size_t size = 0;
  TL_EACH_BIT (f, kind->bulk) size += tl_blob_size(message->lanes[kind->fields.items[f].lane].blob);
  if (in->failed || size > TL_EVENT_BYTES_MAX) return NULL;
  bool is_read =
      tl_state_buffer_fill(&reader->memory, &message->state_buffer, kind, tl_all_fields(kind), steps, message->lanes);
  return is_read ? &message->state_buffer.state : NULL;
}

bool tl_recording_reader_note(tl_recording_reader *reader, tl_note *note) {
  tl_byte_reader *in = &reader->notes;
  if (reader->is_policy_unread) {
    *note = reader->policy;
    note->tick = reader->tick;
    return reader->is_policy_unread = false, true;
  }
  if (in->failed || in->at == in->end) return false;
  *note = (tl_note){.type = (tl_note_type)tl_read_varint(in, TL_NOTE_SEND), .tick = reader->tick};
  note->client = tl_read_varint(in, INT64_MAX);
  if (note->type == TL_NOTE_JOIN) {
    note->identity = tl_read_name(in, CLIENT_TEXT_MAX);
    note->role = tl_read_name(in, CLIENT_TEXT_MAX);
  }
  if (note->type == TL_NOTE_AVATAR || note->type == TL_NOTE_SEND) note->entity = tl_read_varint(in, UINT64_MAX);
  if (note->type == TL_NOTE_SEND) note->unreliable = tl_read_varint(in, 1);
  if (note->type >= TL_NOTE_INPUT) {
    note->message = read_message(reader, note->type == TL_NOTE_INPUT ? reader->info.inputs : reader->info.events);
    in->failed |= !note->message;
  }
  return !in->failed;
}

/* Replaces the world with the contents of a full state. */
static bool load_full_state(tl_recording_reader *reader, tl_byte_reader in) {
  uint64_t spawns = reader->world.spawns;
  tl_recorded_world_clear(&reader->world);
  bool is_good = tl_recorded_world_read(&reader->world, reader->info.schema, (int64_t)reader->tick, tl_read_sized(&in));
  reader->world.spawns = spawns;
  return is_good && in.at == in.end;
}

/* Applies a tick or policy block, and moves past it. A full state is only passed over. */
static bool apply_block(tl_recording_reader *reader, const tl_block *block) {
  reader->place = block->next;
  reader->notes = (tl_byte_reader){0};
  if (block->type == TL_BLOCK_POLICY) {
    reader->is_policy_unread = read_policy(reader, block->contents);
    if (reader->is_policy_unread) reader->policy_place = block->place;
    return reader->is_policy_unread;
  }
  if (block->type != TL_BLOCK_TICK) return block->type == TL_BLOCK_FULL;
  reader->notes = block->contents;
  return tl_recorded_world_read(&reader->world, reader->info.schema, (int64_t)++reader->tick,
                                tl_read_sized(&reader->notes));
}

static void forget_policy(tl_recording_reader *reader) { reader->policy_place = (tl_block_place){0}; }

void tl_recording_reader_close(tl_recording_reader *reader) {
  tl_recorded_world_clear(&reader->world);
  tl_unpacked_destroy(&reader->message);
  const tl_schema *schemas[] = {reader->info.schema, reader->info.inputs, reader->info.events};
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy((tl_schema *)schemas[i]);
  tl_release_all(reader->seek_points.items, reader->gaps.items, reader->gap_ends.items, reader->blocks.contents.items,
                 reader->policy_block.items);
}

/* Whether an allocation has failed since forget_failures. Such a failure must not pass for damage. */
static bool lacks_memory(const tl_recording_reader *reader) {
  return reader->memory.failures || reader->blocks.memory.failures || reader->world.memory.failures;
}

static void forget_failures(tl_recording_reader *reader) {
  reader->memory.failures = reader->blocks.memory.failures = reader->world.memory.failures = 0;
}

static tl_status fail_at(const tl_recording_reader *reader, uint64_t offset, tl_error *error) {
  if (lacks_memory(reader)) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "the recording is damaged at byte %" PRIu64 ", or has changed since it was opened",
                 offset);
}

static bool read_and_apply(tl_recording_reader *reader, tl_block_place place, tl_block *block) {
  return tl_block_read(&reader->blocks, place, block) == TL_BLOCK_GOOD && apply_block(reader, block);
}

static bool go_to(tl_recording_reader *reader, const tl_seek_point *point) {
  tl_block block;
  reader->tick = point->tick;
  return (point->policy.offset == reader->policy_place.offset || read_and_apply(reader, point->policy, &block)) &&
         read_and_apply(reader, point->place, &block) && load_full_state(reader, block.contents);
}

static bool skip_gap(tl_recording_reader *reader) {
  TL_ASSERT(reader->next_gap < reader->gap_ends.count);
  if (reader->gaps.items[reader->next_gap].lacks_policy) forget_policy(reader);
  const tl_seek_point *to = &reader->gap_ends.items[reader->next_gap++];
  reader->has_jumped |= to->ends_gap;
  reader->place = to->place;
  return !to->ends_gap || go_to(reader, to);
}

tl_status tl_recording_reader_next(tl_recording_reader *reader, tl_error *error) {
  forget_failures(reader);
  reader->is_policy_unread = reader->has_jumped = false;
  for (tl_block block = {0}; block.type != TL_BLOCK_TICK && reader->tick < reader->info.ticks;) {
    uint64_t offset = reader->place.offset;
    bool is_gap = reader->next_gap < reader->gaps.count && reader->gaps.items[reader->next_gap].offset == offset;
    if (!(is_gap ? skip_gap(reader) : read_and_apply(reader, reader->place, &block)))
      return fail_at(reader, offset, error);
  }
  return TL_OK;
}

static void rewind_reader(tl_recording_reader *reader) {
  tl_recorded_world_clear(&reader->world);
  reader->tick = reader->next_gap = 0;
  reader->place = reader->start;
  forget_policy(reader);
  reader->notes = (tl_byte_reader){0};
  reader->is_policy_unread = false;
}

tl_status tl_recording_reader_seek(tl_recording_reader *reader, uint64_t tick, tl_error *error) {
  const tl_seek_point *points = reader->seek_points.items;
  uint32_t passed = 0;
  while (passed < reader->seek_points.count && points[passed].tick + points[passed].ends_gap <= tick) passed++;
  rewind_reader(reader);
  forget_failures(reader);
  if (passed && !go_to(reader, &points[passed - 1])) return fail_at(reader, points[passed - 1].place.offset, error);
  while (reader->next_gap < reader->gaps.count && reader->gaps.items[reader->next_gap].offset < reader->place.offset)
    reader->next_gap++;
  while (reader->tick < tick && reader->tick < reader->info.ticks) TL_TRY(tl_recording_reader_next(reader, error));
  return TL_OK;
}

/* Opening a recording scans it once: to check it, count it, and work out how to play around its damage. */
typedef struct file_scan {
  tl_recording_reader *reader;
  uint64_t good_tick; /* the last tick for which the world is known */
  uint64_t policy_version;
  uint64_t tick_blocks, tick_bytes; /* totals over all the tick blocks found */

  /* Between damage and the next full state, the world is not known. */
  bool is_lost;
  tl_recording_gap gap;
  uint64_t unknown_bytes;
} file_scan;

static bool read_head(tl_recording_reader *reader, tl_byte_reader in) {
  tl_recording_info *info = &reader->info;
  double tick_rate = tl_read_double(&in);
  tl_schema *schemas[3];
  for (size_t i = 0; i < TL_COUNT(schemas); i++)
    schemas[i] = tl_read_recorded_schema(&in, &reader->memory, i ? TL_EVENT_BYTES_MAX : TL_BLOB_MAX);
  if (!in.failed && in.at == in.end && schemas[0] && tick_rate >= 1 && tick_rate <= 1000) {
    info->schema = schemas[0];
    info->inputs = schemas[1];
    info->events = schemas[2];
    return info->tick_rate = tick_rate, true;
  }
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy(schemas[i]);
  return false;
}

static void open_gap(file_scan *scan, uint64_t offset) {
  if (scan->is_lost) return;
  scan->is_lost = true;
  scan->gap = (tl_recording_gap){.offset = offset, .first = scan->good_tick + 1};
  scan->unknown_bytes = 0;
}

static void close_gap(file_scan *scan, tl_seek_point to) {
  TL_ASSERT(scan->is_lost);
  tl_recording_reader *reader = scan->reader;
  scan->is_lost =
      !tl_push(&reader->memory, &reader->gap_ends, to) || !tl_push(&reader->memory, &reader->gaps, scan->gap);
}

static void lose_block(file_scan *scan, uint64_t offset, uint8_t type) {
  open_gap(scan, offset);
  scan->gap.ticks += type == TL_BLOCK_TICK;
  scan->gap.lacks_policy |= type == TL_BLOCK_POLICY;
}

/* If the damage cost no tick, the world is still known and the gap closes at once. */
static void scan_damage(file_scan *scan, uint64_t offset, const tl_damage *damage) {
  bool was_lost = scan->is_lost;
  lose_block(scan, offset, damage->type);
  scan->unknown_bytes += damage->unknown_bytes;
  if (was_lost || scan->gap.ticks || scan->unknown_bytes) return;
  if (scan->gap.lacks_policy) forget_policy(scan->reader);
  close_gap(scan, (tl_seek_point){.place = damage->next});
}

/* If the full state has no label, the ticks in the unreadable bytes are estimated from the mean size of a tick. */
static void count_lost(file_scan *scan, tl_full_state_label label) {
  tl_recording_gap *gap = &scan->gap;
  double mean_size = scan->tick_blocks ? (double)scan->tick_bytes / (double)scan->tick_blocks : INFINITY;
  gap->is_estimate = !label.tick && scan->unknown_bytes;
  if (gap->is_estimate) gap->ticks += (uint64_t)fmax(1, round((double)scan->unknown_bytes / mean_size));
  if (label.tick) gap->ticks = label.tick - scan->good_tick;
  if (label.tick) gap->lacks_policy |= label.policy_version != scan->policy_version;
  gap->lacks_policy |= !scan->reader->policy_place.offset;
}

static void resume_after_gap(file_scan *scan, const tl_block *block) {
  tl_recording_reader *reader = scan->reader;
  TL_ASSERT(scan->is_lost && block->type == TL_BLOCK_FULL);
  if (!load_full_state(reader, block->contents)) return;
  tl_full_state_label label = tl_recorded_world_label(&reader->world);
  if (label.tick && (label.tick < scan->good_tick || label.tick > TL_RECORDED_TICKS_MAX)) return;
  count_lost(scan, label);
  if (scan->gap.lacks_policy) forget_policy(reader);
  reader->tick = scan->good_tick += scan->gap.ticks;
  tl_seek_point point = {reader->tick, block->place, reader->policy_place, .ends_gap = true};
  if (tl_push(&reader->memory, &reader->seek_points, point)) close_gap(scan, point);
}

/* A full state must agree with the ticks before it, so that playing and seeking give the same world. A label with a
 * later tick means that the writer skipped ticks. */
static void check_full(file_scan *scan, const tl_block *block) {
  tl_recording_reader *reader = scan->reader;
  tl_recorded_world full = {.lacks_numbers = reader->world.lacks_numbers, .salt = reader->world.salt};
  tl_byte_reader in = block->contents;
  bool is_read =
      tl_recorded_world_read(&full, reader->info.schema, (int64_t)reader->tick, tl_read_sized(&in)) && in.at == in.end;
  uint64_t labelled_tick = tl_recorded_world_label(&full).tick;
  bool agrees = is_read && reader->tick && (!labelled_tick || labelled_tick == reader->tick) &&
                tl_recorded_worlds_agree(&full, &reader->world);
  reader->memory.failures += full.memory.failures;
  tl_recorded_world_clear(&full);
  tl_seek_point point = {.tick = reader->tick, .place = block->place, .policy = reader->policy_place};
  if (agrees && tl_push(&reader->memory, &reader->seek_points, point)) return;
  open_gap(scan, block->place.offset);
  if (labelled_tick > reader->tick) resume_after_gap(scan, block);
}

static bool check_tick(file_scan *scan, const tl_block *block) {
  tl_recording_reader *reader = scan->reader;
  tl_recording_info *info = &reader->info;
  if (!(reader->policy_place.offset || reader->gaps.count) || !apply_block(reader, block)) return false;
  for (tl_note note; tl_recording_reader_note(reader, &note);) continue;
  if (reader->notes.failed) return false;
  info->ticks = scan->good_tick = reader->tick;
  info->spawns = reader->world.spawns;
  if (reader->world.entities.count > info->most_entities) info->most_entities = reader->world.entities.count;
  return true;
}

static void scan_block(file_scan *scan, const tl_block *block) {
  if (block->type == TL_BLOCK_FULL) {
    (scan->is_lost ? resume_after_gap : check_full)(scan, block);
  } else if (block->type == TL_BLOCK_TICK) {
    scan->tick_blocks++;
    scan->tick_bytes += block->next.offset - block->place.offset;
    if (scan->is_lost || !check_tick(scan, block)) lose_block(scan, block->place.offset, block->type);
  } else if (apply_block(scan->reader, block)) {
    scan->policy_version = scan->reader->policy.version;
    scan->gap.lacks_policy &= !scan->is_lost;
  } else {
    lose_block(scan, block->place.offset, block->type);
  }
}

/* Returns how the recording ends, and sets `*offset` to where. */
static tl_block_state scan_blocks(file_scan *scan, uint64_t *offset) {
  tl_recording_reader *reader = scan->reader;
  tl_block block;
  tl_block_state state = tl_block_read(&reader->blocks, (tl_block_place){*offset, *offset}, &block);
  if (state != TL_BLOCK_GOOD) return state;
  if (block.type != TL_BLOCK_HEAD || !read_head(reader, block.contents)) return TL_BLOCK_DAMAGED;
  for (tl_block_place place = reader->start = block.next; !lacks_memory(reader);) {
    tl_damage damage;
    *offset = place.offset;
    state = tl_block_read(&reader->blocks, place, &block);
    if (state == TL_BLOCK_GOOD && block.type == TL_BLOCK_END)
      return (*offset = block.next.offset) == reader->info.bytes ? TL_BLOCK_GOOD : TL_BLOCK_DAMAGED;
    if (state == TL_BLOCK_GOOD)
      scan_block(scan, &block), place = block.next;
    else if (tl_blocks_skip_damage(&reader->blocks, place, &damage))
      scan_damage(scan, place.offset, &damage), place = damage.next;
    else
      break;
  }
  return state;
}

/* A gap with no tick after it is where the recording ends. */
static tl_block_state scan_file(tl_recording_reader *reader, uint64_t *offset) {
  file_scan scan = {.reader = reader};
  reader->world.salt = tl_blocks_digest(&reader->blocks);
  *offset = TL_RECORDING_PREAMBLE_BYTES;
  tl_block_state state = scan_blocks(&scan, offset);
  if (scan.is_lost) *offset = scan.gap.offset, state = TL_BLOCK_DAMAGED;
  for (uint32_t i = 0; i < reader->gaps.count; i++) {
    const tl_recording_gap *gap = &reader->gaps.items[i];
    if (gap->first > reader->info.ticks && reader->gap_ends.items[i].ends_gap) {
      reader->gaps.count = i;
      return *offset = gap->offset, TL_BLOCK_DAMAGED;
    }
    reader->info.lost_ticks += gap->ticks;
  }
  return state;
}

static tl_status check_preamble(tl_recording_reader *reader, tl_block_state *state, tl_error *error) {
  uint8_t preamble[TL_RECORDING_PREAMBLE_BYTES];
  size_t size = reader->info.bytes < sizeof preamble ? (size_t)reader->info.bytes : sizeof preamble;
  if (!reader->blocks.fetch(reader->blocks.context, 0, size, preamble))
    return tl_fail(error, TL_IO, "it cannot be read");
  if (memcmp(preamble, TL_RECORDING_MAGIC, size < 8 ? size : 8) != 0)
    return tl_fail(error, TL_INVALID, "not a Tidelock recording");
  if (size < sizeof preamble) return *state = TL_BLOCK_CUT, TL_OK;
  *state =
      tl_load_le(preamble + 12, 4) == (uint32_t)tl_block_checksum(0, preamble, 12) ? TL_BLOCK_GOOD : TL_BLOCK_DAMAGED;
  if (*state == TL_BLOCK_DAMAGED) return TL_OK;
  reader->info.version = (uint32_t)tl_load_le(preamble + 8, 4);
  reader->world.lacks_numbers = reader->info.version == 1;
  if (reader->info.version >= 1 && reader->info.version <= TL_RECORDING_VERSION) return TL_OK;
  return tl_fail(error, TL_INVALID,
                 "the recording is in format version %u, and this release reads up to version %d: use a later release",
                 reader->info.version, TL_RECORDING_VERSION);
}

static void describe_problem(tl_recording_reader *reader, tl_block_state state, uint64_t offset) {
  tl_recording_info *info = &reader->info;
  const char *ending = state == TL_BLOCK_CUT ? "cut short" : "damaged";
  info->ending = state == TL_BLOCK_CUT && !info->gap_count ? TL_RECORDING_CUT : TL_RECORDING_DAMAGED;
  info->problem = reader->problem.message;
  if (!info->gap_count) {
    tl_describe(&reader->problem, TL_INVALID,
                "%s at byte %" PRIu64 " of %" PRIu64 "; the %" PRIu64 " ticks before are whole", ending, offset,
                info->bytes, info->ticks);
    return;
  }
  char more[64] = "", end[64] = "";
  if (info->gap_count > 1) snprintf(more, sizeof more, ", and at %zu more", info->gap_count - 1);
  if (state != TL_BLOCK_GOOD) snprintf(end, sizeof end, "; it ends %s at byte %" PRIu64, ending, offset);
  tl_describe(&reader->problem, TL_INVALID,
              "damaged at byte %" PRIu64 " of %" PRIu64 "%s; %" PRIu64 " ticks are whole%s", info->gaps->offset,
              info->bytes, more, info->ticks - info->lost_ticks, end);
}

tl_status tl_recording_reader_open(tl_recording_reader *reader, tl_recording_fetch *fetch, void *context, uint64_t size,
                                   tl_error *error) {
  *reader = (tl_recording_reader){.info.bytes = size};
  tl_blocks_init(&reader->blocks, fetch, context, size);
  tl_block_state state = TL_BLOCK_GOOD;
  uint64_t offset = 0;
  TL_TRY(check_preamble(reader, &state, error));
  forget_failures(reader);
  if (state == TL_BLOCK_GOOD) state = scan_file(reader, &offset);
  if (lacks_memory(reader)) return tl_fail_memory(error);
  reader->info.gaps = reader->gaps.items;
  reader->info.gap_count = reader->gaps.count;
  if (state != TL_BLOCK_GOOD || reader->gaps.count) describe_problem(reader, state, offset);
  return tl_recording_reader_seek(reader, 0, error);
}
