/* Rules out most tracks on most ticks, without reading them. It follows each track's error in floats, four tracks at a
 * time, and errs toward a check. So it changes what is sent no more than the order of an entity's tracks does. */
#pragma once

#include "server/keyframes/tracks.h"

/* A squared error, in tolerances, from which a track is checked. The rest allows for rounding. */
#define TL_SCREEN_CLOSE 0.97F

/* Puts a track in a group of its entity's, and takes it out. The first is false when out of memory. */
bool tl_screen_add(tl_track_worker *track_worker, tl_entity *entity, tl_track *track);
void tl_screen_remove(tl_track_worker *track_worker, tl_entity *entity, const tl_track *track);

/* Tells the screen of a track's keyframe and error, and keeps the entity awake for as long as that needs. */
void tl_screen_arm(const tl_tracks *tracks, const tl_track *track, tl_entity *entity, const tl_kind *kind,
                   bool checks_next_tick);

/* Has an entity's tracks checked, for more than its movement: a jump, a discrete change, or a field that settles. */
void tl_screen_note_changes(const tl_tracks *tracks, const tl_entity *entity, bool settles);

/* Lists a group's tracks that have their bits set. Out of memory, they are checked on the next tick. */
void tl_screen_list(tl_track_worker *track_worker, tl_entity *entity, tl_track_group *group, unsigned lanes);

/* The first of a field's rows in a group. */
TL_INLINE size_t tl_screen_row(tl_smooth field) { return field.index + 2 * (size_t)field.lane; }

/* Adds a tick's move to the errors in a field, and gives a mask of the tracks that are close to its tolerance. */
TL_INLINE tl_i32x4 tl_screen_field(tl_track_group *group, tl_smooth field, tl_field_motion m, size_t slot) {
  const float *changes = (const float *)&m.motion->changes[slot] + m.first;
  tl_f32x4 *rows = group->rows + tl_screen_row(field), squared = {0};
  for (size_t i = 0; i < field.width; i++) {
    tl_f32x4 error = rows[1 + 2 * i] += changes[i] - rows[2 + 2 * i];
    squared = i ? squared + error * error : error * error;
  }
  return squared * *rows >= TL_SCREEN_CLOSE;
}

/* Lists the tracks that may need a keyframe, of an awake entity whose motions have been advanced. */
TL_INLINE void tl_screen_run(tl_track_worker *track_worker, tl_entity *entity, const tl_kind *kind,
                             const tl_motion_layout *layout, const tl_motion *motions, size_t slot) {
  for (tl_track_group *group = entity->tracks; group; group = group->next) {
    tl_i32x4 waits = group->waits += group->waits > 0, is_due = (group->deadlines += group->deadlines > 0) == 0;
    TL_EACH_SMOOTH(field, kind, kind->smooth,
                   is_due |= tl_screen_field(group, field, tl_field_motion_in(motions, layout, field, 0), slot));
    unsigned lanes = tl_four_bits_of((waits == 0) & is_due) & ((1U << group->count) - 1);
    group->renewed = 0;
    if (lanes) tl_screen_list(track_worker, entity, group, lanes);
  }
}
