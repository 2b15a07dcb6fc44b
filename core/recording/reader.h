/* Reads a recording. Whatever the bytes, memory and time stay in proportion to their number. */
#pragma once

#include "protocol/message_fields.h"
#include "recording/blocks.h"
#include "recording/recorded_world.h"
#include "tidelock/recording.h"

enum { TL_POLICY_FILES_MAX = 256, TL_POLICY_NAME_MAX = 255 };

/* Where a full state is, and the policy that was in force there. */
typedef struct tl_bookmark {
  uint64_t tick;
  tl_block_place place, policy;
  bool ends_gap; /* so its own tick is lost */
} tl_bookmark;

typedef struct tl_recording_reader {
  tl_memory memory;
  tl_blocks blocks;
  tl_recording_info info;
  tl_error ending;      /* the text of info.problem */
  tl_block_place start; /* after the head */
  TL_ARRAY(tl_bookmark) bookmarks;
  TL_ARRAY(tl_recording_gap) gaps;
  TL_ARRAY(tl_bookmark) detours; /* where each gap leads: to a full state, or if no tick was hit just to a place */

  /* Where it stands: after `tick`, which is 0 before the first. */
  uint64_t tick;
  tl_block_place place;
  tl_block_place policy_place; /* zero before the first, and while the one in force is lost */
  uint32_t next_gap;
  bool has_jumped; /* to that tick, over a gap */
  tl_recorded_world scene;
  tl_bytes policy_block;
  tl_policy_file files[TL_POLICY_FILES_MAX];
  tl_note policy;
  bool is_policy_unread;
  tl_in notes; /* those of that tick which have yet to be read */
  tl_unpacked message;
} tl_recording_reader;

/* survey.c. Reads it through, to fill `info`. It fails only for what is no recording, or is of a later version. */
tl_status tl_recording_reader_open(tl_recording_reader *reader, tl_recording_reader_fetch *fetch, void *context,
                                   uint64_t size, tl_error *error);

void tl_recording_reader_close(tl_recording_reader *reader);

/* The first moves past a block, and has no use for a full state's contents. The second makes them the cast. */
bool tl_recording_reader_take_block(tl_recording_reader *reader, const tl_block *block);
bool tl_recording_reader_take_full(tl_recording_reader *reader, tl_in contents);
void tl_recording_reader_lose_policy(tl_recording_reader *reader);

/* These pass over lost ticks, and go no further than info.ticks. After a failure, seek to 0. */
tl_status tl_recording_reader_next(tl_recording_reader *reader, tl_error *error);
tl_status tl_recording_reader_seek(tl_recording_reader *reader, uint64_t tick, tl_error *error);

/* notes.c. The tick's next note, which lasts until the next call; false at the end, or with `notes` failed. */
bool tl_recording_reader_note(tl_recording_reader *reader, tl_note *note);
bool tl_recording_reader_take_policy(tl_recording_reader *reader, tl_in in);
