#include "recording/reader.h"

#include <inttypes.h>

#include "base/error.h"

bool tl_recording_reader_take_full(tl_recording_reader *reader, tl_in in) {
  uint64_t spawns = reader->scene.spawns;
  tl_recorded_world_clear(&reader->scene);
  bool is_good = tl_recorded_world_read(&reader->scene, reader->info.schema, (int64_t)reader->tick, tl_in_bytes(&in));
  reader->scene.spawns = spawns;
  return is_good && in.at == in.end;
}

bool tl_recording_reader_take_block(tl_recording_reader *reader, const tl_block *block) {
  reader->place = block->next;
  reader->notes = (tl_in){0};
  if (block->type == TL_BLOCK_POLICY) {
    reader->is_policy_unread = tl_recording_reader_take_policy(reader, block->contents);
    if (reader->is_policy_unread) reader->policy_place = block->place;
    return reader->is_policy_unread;
  }
  if (block->type != TL_BLOCK_TICK) return block->type == TL_BLOCK_FULL;
  reader->notes = block->contents;
  return tl_recorded_world_read(&reader->scene, reader->info.schema, (int64_t)++reader->tick,
                                tl_in_bytes(&reader->notes));
}

void tl_recording_reader_lose_policy(tl_recording_reader *reader) { reader->policy_place = (tl_block_place){0}; }

void tl_recording_reader_close(tl_recording_reader *reader) {
  tl_recorded_world_clear(&reader->scene);
  tl_unpacked_destroy(&reader->message);
  const tl_schema *schemas[] = {reader->info.schema, reader->info.inputs, reader->info.events};
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy((tl_schema *)schemas[i]);
  void *blocks[] = {reader->bookmarks.items, reader->gaps.items, reader->detours.items, reader->blocks.contents.items,
                    reader->policy_block.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

static tl_status fail_at(uint64_t offset, tl_error *error) {
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "the recording is damaged at byte %" PRIu64 ", or has changed since it was opened",
                 offset);
}

static bool pass_block(tl_recording_reader *reader, tl_block_place place, tl_block *block) {
  return tl_block_read(&reader->blocks, place, block) == TL_BLOCK_GOOD && tl_recording_reader_take_block(reader, block);
}

static bool go_to(tl_recording_reader *reader, const tl_bookmark *mark) {
  tl_block block;
  reader->tick = mark->tick;
  return (mark->policy.offset == reader->policy_place.offset || pass_block(reader, mark->policy, &block)) &&
         pass_block(reader, mark->place, &block) && tl_recording_reader_take_full(reader, block.contents);
}

static bool take_detour(tl_recording_reader *reader) {
  if (reader->gaps.items[reader->next_gap].lacks_policy) tl_recording_reader_lose_policy(reader);
  const tl_bookmark *to = &reader->detours.items[reader->next_gap++];
  reader->has_jumped |= to->ends_gap;
  reader->place = to->place;
  return !to->ends_gap || go_to(reader, to);
}

tl_status tl_recording_reader_next(tl_recording_reader *reader, tl_error *error) {
  tl_watch_memory();
  reader->is_policy_unread = reader->has_jumped = false;
  for (tl_block block = {0}; block.type != TL_BLOCK_TICK && reader->tick < reader->info.ticks;) {
    uint64_t offset = reader->place.offset;
    bool is_gap = reader->next_gap < reader->gaps.count && reader->gaps.items[reader->next_gap].offset == offset;
    if (!(is_gap ? take_detour(reader) : pass_block(reader, reader->place, &block))) return fail_at(offset, error);
  }
  return TL_OK;
}

static void rewind_reader(tl_recording_reader *reader) {
  tl_recorded_world_clear(&reader->scene);
  reader->tick = reader->next_gap = 0;
  reader->place = reader->start;
  reader->policy_place = (tl_block_place){0};
  reader->notes = (tl_in){0};
  reader->is_policy_unread = false;
}

tl_status tl_recording_reader_seek(tl_recording_reader *reader, uint64_t tick, tl_error *error) {
  const tl_bookmark *marks = reader->bookmarks.items;
  uint32_t passed = 0;
  while (passed < reader->bookmarks.count && marks[passed].tick + marks[passed].ends_gap <= tick) passed++;
  rewind_reader(reader);
  tl_watch_memory();
  if (passed && !go_to(reader, &marks[passed - 1])) return fail_at(marks[passed - 1].place.offset, error);
  while (reader->next_gap < reader->gaps.count && reader->gaps.items[reader->next_gap].offset < reader->place.offset)
    reader->next_gap++;
  while (reader->tick < tick && reader->tick < reader->info.ticks) TL_TRY(tl_recording_reader_next(reader, error));
  return TL_OK;
}
