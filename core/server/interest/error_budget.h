/* A child is drawn as far off as the errors of its whole chain add up to: each level's position, and each level's
 * facing times the arm from it to the child. So a child's position tolerance is a budget. Each level takes a share, and
 * leaves the rest to its parent as a need.
 *
 * All of it is worked out for one client from the entities that it has, so a hidden child changes nothing. */
#pragma once

#include "server/interest/relevance.h"

/* What an entity and its descendants leave to its parent. It fits a value of the family's map, and zero is no need. */
typedef struct tl_need {
  float error;          /* in units of position */
  uint16_t arm;         /* the upper bits of a float: the furthest that any of them may be from the parent */
  uint8_t offset_class; /* bounds the entity's own part of that */
  bool has_moved : 1;   /* since the client has had it under this parent. Until then its position is exact. */
  bool is_set : 1;
} tl_need;

typedef struct tl_error_share {
  tl_narrowing narrowing; /* of the entity's own tolerances */
  tl_need need;
} tl_error_share;

tl_error_share tl_error_share_in_family(const tl_viewer *viewer, uint32_t entity, const tl_decision *decision);

/* For an entity that the decision shows. */
static inline tl_error_share tl_error_share_of(const tl_viewer *viewer, uint32_t entity, const tl_decision *decision) {
  if (TL_LIKELY(!viewer->entities[entity].parent && !viewer->places[entity].has_children)) return (tl_error_share){0};
  return tl_error_share_in_family(viewer, entity, decision);
}

/* Notes a child's need of `parent`, in place of the one that it had of `old_parent`. Either may be 0. Puts in `changed`
 * those two if their shares must be decided again. False when out of memory, which leaves the child with no need. */
bool tl_family_set_need(tl_memory *memory, tl_family *family, uint32_t child, uint32_t old_parent, uint32_t parent,
                        tl_need need, uint32_t changed[2]);

/* For a child on a tick that may have moved it. Has its viewers review it if that may have changed its need. */
void tl_need_note_move(const tl_server *server, uint32_t child);
