/* Reads a recording. Whatever the bytes, memory and time stay in proportion to their number. */
#pragma once

#include "recording/cast.h"
#include "tidelock/recording.h"
#include "world/message.h"

enum { TL_POLICY_FILES_MAX = 256, TL_POLICY_NAME_MAX = 255 };

/* Copies bytes that lie within the recording's size. */
typedef bool tl_tape_fetch(void *context, uint64_t offset, size_t size, uint8_t *into);

/* Where a full state is, and the policy that was in force there. */
typedef struct tl_bookmark {
  uint64_t tick, offset, policy_offset;
} tl_bookmark;

typedef struct tl_tape {
  tl_memory memory;
  tl_tape_fetch *fetch;
  void *context;
  tl_recording_info info;
  tl_error ending; /* the text of info.problem */
  TL_ARRAY(tl_bookmark) bookmarks;

  /* Where it stands: after `tick`, which is 0 before the first. */
  uint64_t tick, offset, policy_offset;
  tl_cast cast;
  tl_bytes block, policy_block;
  tl_policy_file files[TL_POLICY_FILES_MAX];
  tl_note policy;
  bool is_policy_unread;
  tl_in notes; /* those of that tick which have yet to be read */
  tl_unpacked message;
} tl_tape;

/* Reads it through, to fill `info`. It fails only for what is no recording, or is of a later version. */
tl_status tl_tape_open(tl_tape *tape, tl_tape_fetch *fetch, void *context, uint64_t size, tl_error *error);
void tl_tape_close(tl_tape *tape);

/* These go no further than info.ticks. After a failure, seek to 0. */
tl_status tl_tape_next(tl_tape *tape, tl_error *error);
tl_status tl_tape_seek(tl_tape *tape, uint64_t tick, tl_error *error);

/* notes.c. The tick's next note, which lasts until the next call; false at the end, or with `notes` failed. */
bool tl_tape_note(tl_tape *tape, tl_note *note);
bool tl_tape_take_policy(tl_tape *tape, tl_in in);
