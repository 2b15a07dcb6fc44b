/* Lets a client check its acknowledged state, a run of slots at a time, and restates all if it asks. */
#include "protocol/keyframe_codec.h"
#include "server/internal.h"

/* Every slot is covered within this many audits. */
enum { AUDITS_PER_ROUND = 8, RUN_MIN = 32 };

void tl_session_checksum(const tl_server *server, tl_session *session, tl_slot_checksum *checksum) {
  const tl_slot *slots = session->slots.items;
  uint32_t first = session->checksum_from < session->slots.count ? session->checksum_from : 0;
  uint32_t end =
      (uint32_t)tl_min(session->slots.count, first + tl_max(RUN_MIN, session->slots.count / AUDITS_PER_ROUND + 1));
  for (uint32_t i = first; i < end; i++)
    tl_prefetch_keyframe(slots[i].acknowledged[0]), TL_PREFETCH(&server->world->entities.items[slots[i].entity].id);
  uint64_t sum = 0;
  uint32_t at = first;
  /* Whether the client still has a slot that is ending is not known, so the run stops there. */
  for (;
       at < end && slots[at].state != TL_SLOT_LEAVING && slots[at].state != TL_SLOT_DYING && !slots[at].absolutes_owed;
       at++) {
    const tl_keyframe *keyframe = slots[at].acknowledged[0];
    if (keyframe)
      sum = tl_keyframe_checksum(sum, server->world->entities.items[slots[at].entity].id, keyframe,
                                 &server->world->schema->kinds.items[keyframe->kind]);
  }
  *checksum = (tl_slot_checksum){first, at - first, (uint32_t)(sum >> 32), at == session->slots.count};
  session->checksum_from = at + (at < end);
}

void tl_session_restate(tl_server *server, tl_session *session) {
  int64_t tick = server->world->tick;
  if ((double)(tick - session->restated_tick) < (1 + session->rtt) * server->rules->tick_rate) return;
  session->restated_tick = tick;
  server->stats.snapshots++;
  for (uint32_t i = 0; i < session->slots.count; i++) {
    tl_slot *slot = &session->slots.items[i];
    /* One that is ending has its last record under way, and must not have two. */
    if (slot->state != TL_SLOT_FREE && slot->state != TL_SLOT_VIEWED) continue;
    /* The client may hold something in a slot that should be empty. */
    if (slot->state == TL_SLOT_FREE)
      *slot = (tl_slot){.state = TL_SLOT_LEAVING}, session->cold_slots.items[i].entered = tick;
    /* Steps are predicted from two baselines, and both may be wrong. */
    if (slot->state == TL_SLOT_VIEWED) slot->absolutes_owed = 2;
    tl_slot_mark_pending(session, i, tick);
  }
}
