/* Reads a recording tick by tick, seeks in it, and plays around damage. Whatever a file holds, the memory and time
 * that it takes are in proportion to its size. */
#pragma once

#include "protocol/message_fields.h"
#include "recording/blocks.h"
#include "recording/recorded_world.h"
#include "tidelock/recording.h"

enum { TL_POLICY_FILES_MAX = 256, TL_POLICY_NAME_MAX = 255 };

/* A full state from which playback can start, and the policy that was in force there. */
typedef struct tl_seek_point {
  uint64_t tick;
  tl_block_place place, policy;
  bool ends_gap; /* it follows a gap, so its own tick is among those lost */
} tl_seek_point;

typedef struct tl_recording_reader {
  tl_memory memory;
  tl_blocks blocks;
  tl_recording_info info;
  tl_error problem;     /* the text of info.problem */
  tl_block_place start; /* the block after the head block */
  TL_ARRAY(tl_seek_point) seek_points;
  TL_ARRAY(tl_recording_gap) gaps;
  /* For each gap: the full state after it, or only the next block if it lost no tick. */
  TL_ARRAY(tl_seek_point) gap_ends;

  /* The current position: just after `tick`, which is 0 before the first. */
  uint64_t tick;
  tl_block_place place;
  tl_block_place policy_place; /* of the policy in force; zero before the first, and if it was lost */
  uint32_t next_gap;
  bool has_jumped; /* it reached `tick` over a gap */
  tl_recorded_world world;
  tl_bytes policy_block;
  tl_policy_file files[TL_POLICY_FILES_MAX];
  tl_note policy;
  bool is_policy_unread;
  tl_byte_reader notes; /* this tick's unread notes */
  tl_unpacked message;
} tl_recording_reader;

/* Reads the whole file once, to fill `info`. Damage is reported there. It fails only for a file that is no recording or
 * is of a later version, and when out of memory. */
tl_status tl_recording_reader_open(tl_recording_reader *reader, tl_recording_fetch *fetch, void *context, uint64_t size,
                                   tl_error *error);
void tl_recording_reader_close(tl_recording_reader *reader);

/* These skip lost ticks, and go no further than info.ticks. After a failure, seek to 0. */
tl_status tl_recording_reader_next(tl_recording_reader *reader, tl_error *error);
tl_status tl_recording_reader_seek(tl_recording_reader *reader, uint64_t tick, tl_error *error);

/* Reads the tick's next note, which lasts until the next call. False at the end, or with `notes` failed. */
bool tl_recording_reader_note(tl_recording_reader *reader, tl_note *note);
