/* A frozen slot keeps the state that its client last had, and is told nothing more of its entity. A tier with `keep`
 * freezes what leaves the view, and a kick freezes everything. */
#pragma once

#include "server/interest/relevance.h"

/* Freezes a slot whose entity is out of view. False if it must end instead. */
bool tl_slot_keep(const tl_viewer *viewer, uint32_t slot);

/* The kept slot + 1 of an id, or 0. It may be that of an earlier entity with the id. */
uint32_t tl_kept_slot(const tl_session *session, tl_id id);

/* Whether the policy still keeps such an entity, and whether the place where it was last seen is still out of view. */
bool tl_kept_is_wanted(const tl_viewer *viewer, uint32_t slot);
bool tl_kept_is_unseen(const tl_viewer *viewer, uint32_t slot);

/* Marks for review the kept slots for which either of those has ceased to hold. Any thread may call it. */
void tl_session_check_kept(const tl_viewer *viewer);

/* Its entity is seen again. False when out of memory. */
bool tl_kept_thaw(const tl_viewer *viewer, uint32_t slot, unsigned tier, unsigned audience);
void tl_kept_end(const tl_viewer *viewer, uint32_t slot);

/* For a kicked client, once its view has been revised for the last time. */
void tl_session_cut_off(tl_server *server, tl_session *session);
