#include "recording/tape.h"

#include <inttypes.h>

#include "base/error.h"

typedef enum outcome { GOOD, CUT, DAMAGED } outcome;

typedef struct block {
  uint8_t type;
  uint64_t offset, end, checksum;
  tl_in contents;
} block;

/* The head has a checksum of its own, so that a damaged size cannot pass for a cut. */
static outcome read_block(tl_tape *tape, uint64_t offset, block *found) {
  uint8_t head[TL_BLOCK_HEAD_BYTES];
  if (tape->info.bytes - offset < sizeof head) return CUT;
  if (!tape->fetch(tape->context, offset, sizeof head, head)) return DAMAGED;
  size_t size = (size_t)tl_load_le(head + 1, 4);
  if (tl_load_le(head + 9, 4) != (uint32_t)tl_block_checksum(offset, head, 9) || size > TL_BLOCK_BYTES_MAX)
    return DAMAGED;
  if (tape->info.bytes - offset - sizeof head < size) return CUT;
  if (!tl_reserve(&tape->memory, &tape->block, size + 1) ||
      !tape->fetch(tape->context, offset + sizeof head, size, tape->block.items))
    return DAMAGED;
  const uint8_t *bytes = tape->block.items;
  *found = (block){head[0], offset, offset + sizeof head + size, tl_block_checksum(offset, bytes, size),
                   (tl_in){bytes, bytes + size, false}};
  return tl_load_le(head + 5, 4) == (uint32_t)found->checksum ? GOOD : DAMAGED;
}

static bool take_head(tl_tape *tape, tl_in in) {
  tl_recording_info *info = &tape->info;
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

static bool take_full(tl_tape *tape, tl_in in) {
  uint64_t spawns = tape->cast.spawns;
  tl_cast_clear(&tape->cast);
  bool is_good = tl_cast_read(&tape->cast, tape->info.schema, (int64_t)tape->tick, tl_in_bytes(&in));
  tape->cast.spawns = spawns;
  return is_good && in.at == in.end;
}

/* Moves past a block. Playing on has no use for a full state. */
static bool take_block(tl_tape *tape, const block *found) {
  tape->offset = found->end;
  tape->notes = (tl_in){0};
  if (found->offset == TL_LEAD_BYTES)
    return found->type == TL_BLOCK_HEAD && (tape->info.schema || take_head(tape, found->contents));
  if (found->type == TL_BLOCK_POLICY) {
    tape->policy_offset = found->offset;
    return tape->is_policy_unread = tl_tape_take_policy(tape, found->contents);
  }
  if (found->type != TL_BLOCK_TICK) return found->type == TL_BLOCK_FULL;
  tape->notes = found->contents;
  return tape->policy_offset &&
         tl_cast_read(&tape->cast, tape->info.schema, (int64_t)++tape->tick, tl_in_bytes(&tape->notes));
}

static void rewind_tape(tl_tape *tape) {
  tl_cast_clear(&tape->cast);
  tape->tick = tape->policy_offset = 0;
  tape->offset = TL_LEAD_BYTES;
  tape->notes = (tl_in){0};
  tape->is_policy_unread = false;
}

/* The ticks that follow must read the same whether they were played up to or sought. */
static bool restates_cast(const tl_tape *tape, tl_in in) {
  tl_cast full = {.salt = tape->cast.salt};
  bool is_good = tl_cast_read(&full, tape->info.schema, (int64_t)tape->tick, tl_in_bytes(&in)) && in.at == in.end &&
                 tl_casts_agree(&full, &tape->cast);
  tl_cast_clear(&full);
  return is_good;
}

static bool survey_block(tl_tape *tape, const block *found) {
  tl_recording_info *info = &tape->info;
  if (!take_block(tape, found)) return false;
  if (found->type == TL_BLOCK_FULL)
    return tape->tick && restates_cast(tape, found->contents) &&
           tl_push(&tape->memory, &tape->bookmarks, ((tl_bookmark){tape->tick, found->offset, tape->policy_offset}));
  for (tl_note note; tl_tape_note(tape, &note);) continue;
  if (tape->notes.failed) return false;
  info->ticks = tape->tick;
  info->spawns = tape->cast.spawns;
  if (tape->cast.figures.count > info->most_entities) info->most_entities = tape->cast.figures.count;
  return true;
}

static outcome survey(tl_tape *tape, uint64_t *offset) {
  block found;
  for (uint64_t at = TL_LEAD_BYTES; read_block(tape, at, &found) == GOOD; at = found.end)
    tape->cast.salt = tl_mix(tape->cast.salt ^ found.checksum);
  for (rewind_tape(tape);;) {
    outcome result = read_block(tape, *offset = tape->offset, &found);
    if (result != GOOD) return result;
    if (found.type == TL_BLOCK_END && tape->info.schema)
      return (*offset = found.end) == tape->info.bytes ? GOOD : DAMAGED;
    if (!survey_block(tape, &found)) return DAMAGED;
  }
}

static tl_status check_preamble(tl_tape *tape, outcome *result, tl_error *error) {
  uint8_t preamble[TL_LEAD_BYTES];
  size_t size = tape->info.bytes < sizeof preamble ? (size_t)tape->info.bytes : sizeof preamble;
  if (!tape->fetch(tape->context, 0, size, preamble)) return tl_fail(error, TL_IO, "it cannot be read");
  if (memcmp(preamble, TL_RECORDING_MAGIC, size < 8 ? size : 8) != 0)
    return tl_fail(error, TL_INVALID, "not a Tidelock recording");
  if (size < sizeof preamble) return *result = CUT, TL_OK;
  if (tl_load_le(preamble + 12, 4) != (uint32_t)tl_block_checksum(0, preamble, 12)) {
    *result = DAMAGED;
    return TL_OK;
  }
  tape->info.version = (uint32_t)tl_load_le(preamble + 8, 4);
  if (tape->info.version == TL_RECORDING_VERSION) return *result = GOOD, TL_OK;
  return tl_fail(error, TL_INVALID,
                 "the recording is in format version %u, and this release reads version %d: use a later release",
                 tape->info.version, TL_RECORDING_VERSION);
}

tl_status tl_tape_open(tl_tape *tape, tl_tape_fetch *fetch, void *context, uint64_t size, tl_error *error) {
  *tape = (tl_tape){.fetch = fetch, .context = context, .info.bytes = size};
  tl_recording_info *info = &tape->info;
  outcome result = GOOD;
  uint64_t offset = 0;
  TL_TRY(check_preamble(tape, &result, error));
  tl_watch_memory();
  if (result == GOOD) result = survey(tape, &offset);
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  rewind_tape(tape);
  if (result == GOOD) return TL_OK;
  info->ending = result == CUT ? TL_RECORDING_CUT : TL_RECORDING_DAMAGED;
  tl_describe(&tape->ending, TL_INVALID,
              "%s at byte %" PRIu64 " of %" PRIu64 "; the %" PRIu64 " ticks before are whole",
              result == CUT ? "cut short" : "damaged", offset, size, info->ticks);
  info->problem = tape->ending.message;
  return TL_OK;
}

void tl_tape_close(tl_tape *tape) {
  tl_cast_clear(&tape->cast);
  tl_unpacked_destroy(&tape->message);
  const tl_schema *schemas[] = {tape->info.schema, tape->info.inputs, tape->info.events};
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy((tl_schema *)schemas[i]);
  void *blocks[] = {tape->bookmarks.items, tape->block.items, tape->policy_block.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

static tl_status fail_at(uint64_t offset, tl_error *error) {
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "the recording is damaged at byte %" PRIu64 ", or has changed since it was opened",
                 offset);
}

tl_status tl_tape_next(tl_tape *tape, tl_error *error) {
  tl_watch_memory();
  tape->is_policy_unread = false;
  for (block found = {0}; found.type != TL_BLOCK_TICK && tape->tick < tape->info.ticks;) {
    uint64_t offset = tape->offset;
    if (read_block(tape, offset, &found) != GOOD || !take_block(tape, &found)) return fail_at(offset, error);
  }
  return TL_OK;
}

static bool go_to(tl_tape *tape, const tl_bookmark *mark) {
  block found;
  tape->tick = mark->tick;
  return read_block(tape, mark->policy_offset, &found) == GOOD && take_block(tape, &found) &&
         read_block(tape, mark->offset, &found) == GOOD && take_block(tape, &found) && take_full(tape, found.contents);
}

tl_status tl_tape_seek(tl_tape *tape, uint64_t tick, tl_error *error) {
  const tl_bookmark *marks = tape->bookmarks.items;
  uint32_t passed = 0;
  while (passed < tape->bookmarks.count && marks[passed].tick <= tick) passed++;
  rewind_tape(tape);
  tl_watch_memory();
  if (passed && !go_to(tape, &marks[passed - 1])) return fail_at(marks[passed - 1].offset, error);
  while (tape->tick < tick && tape->tick < tape->info.ticks) TL_TRY(tl_tape_next(tape, error));
  return TL_OK;
}
