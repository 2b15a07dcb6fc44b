/* How one slot stands. Nothing here changes it. */
#include "server/internal.h"

static tl_wait_reason why_it_waits(const tl_session *session, const tl_slot *slot) {
  const tl_throttle *throttle = &session->pacer.throttle;
  if (slot->is_withheld || !session->has_throttle) return TL_WAIT_POLICY;
  bool is_throttled = throttle->budget > 0 || throttle->down_rate > 0;
  bool is_link_short =
      session->is_blocked || session->is_short_of_link || session->sequence - session->acknowledged >= TL_WINDOW / 2;
  return is_throttled && !is_link_short ? TL_WAIT_BUDGET : TL_WAIT_LINK;
}

tl_wait_reason tl_slot_wait_reason(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  const tl_world *world = server->world;
  if (slot->was_sent && slot->sent_tick == (uint32_t)world->tick) return TL_WAIT_NONE;
  if (slot->is_withheld || tl_bit_test(session->pending.items, index)) return why_it_waits(session, slot);
  tl_track track = server->tracks.all.items[slot->track];
  const tl_entity *entity = &world->entities.items[slot->entity];
  track.was_postponed = true;
  tl_keyframe_due need = tl_track_keyframe_due(&server->tracks, &track, entity, tl_kind_of(world, entity));
  return need == TL_DUE_NOW ? TL_WAIT_RATE : need == TL_DUE_LATER ? TL_WAIT_TOLERANCE : TL_WAIT_REST;
}

bool tl_slot_drawn_at(const tl_server *server, const tl_session *session, const tl_slot *slot, double at[3]) {
  const tl_world *world = server->world;
  for (int depth = 0; depth <= TL_PARENT_DEPTH_MAX; depth++) {
    const tl_keyframe *keyframe = tl_slot_last_keyframe(slot);
    if (!keyframe) return false;
    const tl_kind *kind = &world->schema->kinds.items[keyframe->kind];
    const tl_field *field = kind->fields.items;
    for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++) {
      tl_form form = tl_keyframe_forms(keyframe, kind)[0];
      int64_t steps = keyframe->lanes[i].number;
      if (form.mode == TL_GLIDING)
        steps += tl_glide(tl_keyframe_velocities(keyframe, kind)[i], form.grain, world->tick - keyframe->tick,
                          server->tracks.glide_shift);
      at[i] += (double)tl_clamp(steps, field->low, field->high) / field->per_unit;
    }
    if (!keyframe->parent) return true;
    uint32_t parent = tl_world_find(world, keyframe->parent);
    uint64_t place = parent ? tl_map_get(&session->slot_of, parent) : 0;
    if (!place) return false;
    slot = &session->slots.items[place - 1];
  }
  return false;
}

double tl_slot_bytes_per_second(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  int64_t tick = server->world->tick, entered = session->cold_slots.items[index].entered;
  unsigned shift = tl_epoch_shift(server);
  double epoch = (double)TL_BIT(shift), ticks = (double)(tick - tl_max(entered, tick >> shift << shift) + 1);
  /* Each earlier epoch counts for half of the one after it. */
  for (int64_t end = tick >> shift << shift, halves = 1; end > entered && halves < 16; end -= (int64_t)epoch, halves++)
    ticks += fmin(epoch, (double)(end - entered)) / (double)TL_BIT(halves);
  return tl_slot_recent_bits(slot, (uint32_t)tick, shift) / 8.0 / fmax(ticks / server->rules->tick_rate, 0.25);
}
