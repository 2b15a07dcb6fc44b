/* Writes a recording's bytes. The caller empties `out` into a file, and stops if it has failed. */
#pragma once

#include "recording/cast.h"
#include "tidelock/recording.h"

typedef struct tl_scribe {
  tl_out out;
  tl_out records, notes; /* of the tick under way */
  uint64_t offset;       /* in the file, of the next block */
  int64_t tick;          /* the one under way, from 1 */
  tl_id last_id;
  TL_ARRAY(tl_figure) written; /* as the file has them, by the caller's own index */
  uint64_t policy_version;
  int64_t full_tick;
  uint64_t full_end, full_size;
} tl_scribe;

void tl_scribe_begin(tl_scribe *scribe, double tick_rate, const tl_schema *schema, const tl_schema *inputs,
                     const tl_schema *events);
void tl_scribe_end(tl_scribe *scribe);
void tl_scribe_destroy(tl_scribe *scribe);

/* Before the records of the first tick that it rules. */
void tl_scribe_policy(tl_scribe *scribe, uint64_t version, const tl_policy_file *files, size_t count);

/* `kind` and `lanes` are those of an input or event. */
void tl_scribe_note(tl_scribe *scribe, const tl_note *note, const tl_kind *kind, const tl_lane *lanes);

/* A tick is its despawns, then what may have changed. The figure brings the news that no comparison shows. */
void tl_scribe_despawn(tl_scribe *scribe, uint32_t index);
void tl_scribe_update(tl_scribe *scribe, uint32_t index, tl_figure *figure);
void tl_scribe_end_tick(tl_scribe *scribe);
static inline bool tl_scribe_knows(const tl_scribe *scribe, uint32_t index) {
  return index < scribe->written.count && scribe->written.items[index].kind;
}

/* Leaves the tick under way out of the file, but keeps its notes for the next. After the last such tick must come a
 * full state, and for that one every entity must have been updated since `forget`. */
void tl_scribe_skip_tick(tl_scribe *scribe);
void tl_scribe_forget(tl_scribe *scribe);

/* After a tick, if one is due: a full state is every entity, restated. */
bool tl_scribe_wants_full(const tl_scribe *scribe, double tick_rate);
void tl_scribe_begin_full(tl_scribe *scribe, const tl_schema *schema);
void tl_scribe_restate(tl_scribe *scribe, tl_figure *figure);
void tl_scribe_end_full(tl_scribe *scribe);
