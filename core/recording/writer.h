/* Encodes a recording into memory. The caller drains `out` into a file, and stops if `out` has failed. */
#pragma once

#include "recording/recorded_world.h"
#include "tidelock/recording.h"

typedef struct tl_recording_writer {
  tl_byte_writer out;
  tl_byte_writer records, notes; /* of the tick under way */
  uint64_t offset;               /* in the file, of the next block */
  int64_t tick;                  /* the tick under way, from 1 */
  uint64_t last_number;
  TL_ARRAY(tl_recorded_entity) written; /* as the file has them, by number */
  uint64_t policy_version;
  int64_t full_tick;
  uint64_t full_end, full_size;
} tl_recording_writer;

void tl_recording_writer_begin(tl_recording_writer *writer, double tick_rate, const tl_schema *schema,
                               const tl_schema *inputs, const tl_schema *events);
void tl_recording_writer_end(tl_recording_writer *writer);
void tl_recording_writer_destroy(tl_recording_writer *writer);

/* Call it before the records of the first tick under that policy. */
void tl_recording_writer_policy(tl_recording_writer *writer, uint64_t version, const tl_policy_file *files,
                                size_t count);

/* `kind` and `lanes` are those of an input or event. */
void tl_recording_writer_note(tl_recording_writer *writer, const tl_note *note, const tl_kind *kind,
                              const tl_lane *lanes);

/* An entity's number is the caller's own index for it, which is not 0. For each tick: first the despawns, then an
 * update for each entity that may have changed. The writer finds changed fields and links itself; the caller sets the
 * other bits of `changes`. */
void tl_recording_writer_despawn(tl_recording_writer *writer, uint32_t index);
void tl_recording_writer_update(tl_recording_writer *writer, tl_recorded_entity *entity);
void tl_recording_writer_end_tick(tl_recording_writer *writer);
static inline bool tl_recording_writer_knows(const tl_recording_writer *writer, uint32_t index) {
  return index < writer->written.count && writer->written.items[index].kind;
}

/* Leaves the tick under way out of the file, but keeps its notes for the next. After the last such tick must come a
 * full state, and for that one every entity must have been updated since tl_recording_writer_forget. */
void tl_recording_writer_skip_tick(tl_recording_writer *writer);
void tl_recording_writer_forget(tl_recording_writer *writer);

/* A full state lists every entity, and is a point that a reader can seek to. Write one after a tick if it is due. */
bool tl_recording_writer_wants_full(const tl_recording_writer *writer, double tick_rate);
void tl_recording_writer_begin_full(tl_recording_writer *writer, const tl_schema *schema);
void tl_recording_writer_add_to_full(tl_recording_writer *writer, tl_recorded_entity *entity);
void tl_recording_writer_end_full(tl_recording_writer *writer);
