/* How a host records and replays. */
#pragma once

#include "host/plugin.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "tidelock/messages.h"

/* A recorded kind as the host has it: their fields may stand in another order. */
typedef struct tl_match {
  const tl_kind *kind;
  uint8_t fields[TL_FIELDS_MAX];
} tl_match;

typedef struct tl_showing {
  tl_host *host;
  tl_recorded_world *scene;
  const tl_match *matches; /* by recorded kind */
  int64_t tick;
  bool is_cut;
} tl_showing;

/* mirror.c: all that a recording knows of the world's insides */
void tl_mirror_record(const tl_world *world, tl_recording_writer *writer, double tick_rate);
void tl_mirror_resume(const tl_world *world,
                      tl_recording_writer *writer); /* in place of that, after ticks that were skipped */

/* Gives the world the cast's news, or in a cut all of it. Smooth fields go `share` of the way, and the second goes on
 * with them. */
tl_status tl_mirror_show(const tl_showing *showing, double share, tl_error *error);
tl_status tl_mirror_glide(const tl_showing *showing, double share, tl_error *error);
