#include "recording/tape.h"

#include <inttypes.h>

#include "base/error.h"

bool tl_tape_take_full(tl_tape *tape, tl_in in) {
  uint64_t spawns = tape->cast.spawns;
  tl_cast_clear(&tape->cast);
  bool is_good = tl_cast_read(&tape->cast, tape->info.schema, (int64_t)tape->tick, tl_in_bytes(&in));
  tape->cast.spawns = spawns;
  return is_good && in.at == in.end;
}

bool tl_tape_take_block(tl_tape *tape, const tl_block *block) {
  tape->place = block->next;
  tape->notes = (tl_in){0};
  if (block->type == TL_BLOCK_POLICY) {
    tape->is_policy_unread = tl_tape_take_policy(tape, block->contents);
    if (tape->is_policy_unread) tape->policy_place = block->place;
    return tape->is_policy_unread;
  }
  if (block->type != TL_BLOCK_TICK) return block->type == TL_BLOCK_FULL;
  tape->notes = block->contents;
  return tl_cast_read(&tape->cast, tape->info.schema, (int64_t)++tape->tick, tl_in_bytes(&tape->notes));
}

void tl_tape_lose_policy(tl_tape *tape) { tape->policy_place = (tl_block_place){0}; }

void tl_tape_close(tl_tape *tape) {
  tl_cast_clear(&tape->cast);
  tl_unpacked_destroy(&tape->message);
  const tl_schema *schemas[] = {tape->info.schema, tape->info.inputs, tape->info.events};
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy((tl_schema *)schemas[i]);
  void *blocks[] = {tape->bookmarks.items, tape->gaps.items, tape->detours.items, tape->blocks.contents.items,
                    tape->policy_block.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

static tl_status fail_at(uint64_t offset, tl_error *error) {
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "the recording is damaged at byte %" PRIu64 ", or has changed since it was opened",
                 offset);
}

static bool pass_block(tl_tape *tape, tl_block_place place, tl_block *block) {
  return tl_block_read(&tape->blocks, place, block) == TL_BLOCK_GOOD && tl_tape_take_block(tape, block);
}

static bool go_to(tl_tape *tape, const tl_bookmark *mark) {
  tl_block block;
  tape->tick = mark->tick;
  return (mark->policy.offset == tape->policy_place.offset || pass_block(tape, mark->policy, &block)) &&
         pass_block(tape, mark->place, &block) && tl_tape_take_full(tape, block.contents);
}

static bool take_detour(tl_tape *tape) {
  if (tape->gaps.items[tape->next_gap].lacks_policy) tl_tape_lose_policy(tape);
  const tl_bookmark *to = &tape->detours.items[tape->next_gap++];
  tape->has_jumped |= to->ends_gap;
  tape->place = to->place;
  return !to->ends_gap || go_to(tape, to);
}

tl_status tl_tape_next(tl_tape *tape, tl_error *error) {
  tl_watch_memory();
  tape->is_policy_unread = tape->has_jumped = false;
  for (tl_block block = {0}; block.type != TL_BLOCK_TICK && tape->tick < tape->info.ticks;) {
    uint64_t offset = tape->place.offset;
    bool is_gap = tape->next_gap < tape->gaps.count && tape->gaps.items[tape->next_gap].offset == offset;
    if (!(is_gap ? take_detour(tape) : pass_block(tape, tape->place, &block))) return fail_at(offset, error);
  }
  return TL_OK;
}

static void rewind_tape(tl_tape *tape) {
  tl_cast_clear(&tape->cast);
  tape->tick = tape->next_gap = 0;
  tape->place = tape->start;
  tape->policy_place = (tl_block_place){0};
  tape->notes = (tl_in){0};
  tape->is_policy_unread = false;
}

tl_status tl_tape_seek(tl_tape *tape, uint64_t tick, tl_error *error) {
  const tl_bookmark *marks = tape->bookmarks.items;
  uint32_t passed = 0;
  while (passed < tape->bookmarks.count && marks[passed].tick + marks[passed].ends_gap <= tick) passed++;
  rewind_tape(tape);
  tl_watch_memory();
  if (passed && !go_to(tape, &marks[passed - 1])) return fail_at(marks[passed - 1].place.offset, error);
  while (tape->next_gap < tape->gaps.count && tape->gaps.items[tape->next_gap].offset < tape->place.offset)
    tape->next_gap++;
  while (tape->tick < tick && tape->tick < tape->info.ticks) TL_TRY(tl_tape_next(tape, error));
  return TL_OK;
}
