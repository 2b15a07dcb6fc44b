/* Opens slots, and moves them between tracks. */
#include "server/interest/slots.h"

#include "server/inspect.h"

/* Slots are most of a client's memory, so their arrays grow by a quarter, and not twofold. */
static bool reserve_slots(tl_memory *memory, tl_client_view *view, size_t count) {
  if (count <= view->slots.capacity) return true;
  size_t capacity = ((size_t)tl_max((int64_t)count, view->slots.capacity + view->slots.capacity / 4) + 15) / 16 * 16,
         words = (capacity + 63) / 64;
  return tl_reserve(memory, &view->pages, words) && tl_reserve(memory, &view->pending, words) &&
         tl_reserve(memory, &view->regular, words) && tl_reserve(memory, &view->to_review, words) &&
         tl_reserve_exactly(memory, &view->tier_bounds, capacity / 4) &&
         tl_reserve_exactly(memory, &view->cold, capacity) && tl_reserve_exactly(memory, &view->slots, capacity);
}

void tl_session_expect_slots(tl_memory *memory, tl_session *session, uint32_t count) {
  tl_client_view *view = &session->view;
  if (view->slots.count || !count || count > TL_SLOTS_MAX) return;
  if (reserve_slots(memory, view, count + count / 8)) tl_slot_map_reserve(memory, &view->slot_of, count);
}

/* Finds the lowest free slot, so that numbers stay small. */
static bool find_free(tl_worker *worker, tl_client_view *view, uint32_t *slot) {
  while (view->free_from < view->slots.count && view->slots.items[view->free_from].state != TL_SLOT_FREE)
    view->free_from++;
  *slot = view->free_from;
  if (*slot < view->slots.count) return true;
  tl_memory *memory = worker->server->world->memory;
  size_t words = *slot / 64 + 1;
  if (*slot == TL_SLOTS_MAX || !reserve_slots(memory, view, *slot + 1)) return false;
  if (view->pages.count < words) {
    tl_slot_page *page = tl_pool_take(memory, &worker->track_worker.pools[TL_POOL_PAGES]);
    if (!page) return false;
    view->pages.items[view->pages.count++] = memset(page, 0, sizeof *page);
  }
  view->slots.count++;
  return true;
}

/* Moves a slot to another track, or to its first. False when out of memory, which changes nothing. */
static bool join(tl_worker *worker, tl_session *session, uint32_t index, tl_track_start start) {
  tl_slot *slot = tl_slot_at(session, index);
  TL_ASSERT(!slot->is_regular);
  start.audience |= session->player.sink->extrapolates ? 0 : TL_NO_EXTRAPOLATION;
  tl_track *track = tl_tracks_join(&worker->track_worker, slot->track, tl_viewer_ref_of(session, index), start);
  if (!track) return false;
  slot->track = track;
  slot->is_in_run = false;
  slot->tier = (uint8_t)start.tier;
  slot->audience = start.audience % TL_AUDIENCES;
  if (worker->server->world->schema->has_refs) tl_slot_mark_refs(session, index);
  if (start.held && !start.changed_refs) return true;
  tl_cold_at(session, index)->joined = worker->server->world->tick;
  /* The date of an entry in flight is now forgotten, so nothing more can follow it. */
  if (!slot->acknowledged[0])
    tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]), slot->acknowledged[1] = NULL;
  return true;
}

static tl_track_start start_of(uint32_t entity, tl_detail detail) {
  return (tl_track_start){entity, detail.tier, detail.audience, .narrowing = detail.narrowing};
}

bool tl_slot_open(tl_worker *worker, tl_session *session, uint32_t entity, tl_detail detail) {
  tl_world *world = worker->server->world;
  TL_ASSERT(tl_is_live(&world->entities.items[entity]) && !tl_session_has(session, entity));
  uint32_t slot;
  if (!find_free(worker, &session->view, &slot) || !tl_slot_map_reserve(world->memory, &session->view.slot_of, 1) ||
      !join(worker, session, slot, start_of(entity, detail)))
    return false;
  tl_slot_at(session, slot)->entity = entity;
  tl_slot_at(session, slot)->state = TL_SLOT_VIEWED;
  tl_cold_at(session, slot)->entered = world->tick;
  tl_slot_set_tier_bounds(session, slot, entity, 0, 0);
  tl_slot_map_add(&session->view.slot_of, entity, slot);
  tl_slot_mark_pending(session, slot, world->tick);
  tl_session_note_target(worker->server, session, entity);
  return true;
}

/* If the entity changed while it was kept, it is sent whole, since a difference could give away when it changed. */
bool tl_slot_reopen(tl_worker *worker, tl_session *session, uint32_t index, tl_detail detail) {
  const tl_server *server = worker->server;
  tl_world *world = server->world;
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_cold *cold = tl_cold_at(session, index);
  const tl_entity *entity = &world->entities.items[slot->entity];
  TL_ASSERT(slot->state == TL_SLOT_VIEWED && slot->is_kept);
  tl_keyframe *kept = tl_slot_keyframe(slot);
  bool has_it_all = slot->sent == kept && kept->audience == detail.audience && !entity->parent &&
                    tl_keyframe_is_settled(&server->tracks, kept, entity);
  if (!tl_slot_map_reserve(world->memory, &session->view.slot_of, 1) ||
      !join(worker, session, index, start_of(slot->entity, detail)))
    return false;
  tl_slot_set_tier_bounds(session, index, slot->entity, 0, 0);
  tl_slot_map_add(&session->view.slot_of, slot->entity, index);
  tl_session_note_target(server, session, slot->entity);
  if (has_it_all) return true;
  cold->entered = world->tick;
  cold->was_kept = true;
  if (session->player.sink->is_acknowledged) slot->absolutes_owed = 2;
  tl_slot_restate(server, session, index);
  return true;
}

/* In a tier that is no faster and no narrower, the client goes on from the keyframe that it has. Otherwise it starts
 * from the present, which it need not be sent if the entity is at rest. */
void tl_slot_move(tl_worker *worker, tl_session *session, uint32_t index, tl_detail detail) {
  const tl_server *server = worker->server;
  tl_slot *slot = tl_slot_at(session, index);
  TL_ASSERT(slot->state == TL_SLOT_VIEWED && detail.tier < server->rules->tier_count);
  tl_slot_keep_baselines(server, session, index);
  tl_keyframe *keyframe = tl_slot_keyframe(slot);
  bool is_same_audience = detail.audience == slot->audience;
  bool is_settled = is_same_audience &&
                    tl_keyframe_is_settled(&server->tracks, keyframe, &server->world->entities.items[slot->entity]);
  tl_narrowing was = slot->track->narrowing;
  bool is_narrower = detail.narrowing.position > was.position || detail.narrowing.orientation > was.orientation;
  bool holds = is_same_audience && !is_settled && !is_narrower &&
               tl_whole_ticks(server->rules->tiers[detail.tier].period) >= keyframe->period;
  bool has_it_all = slot->sent && (is_settled || holds) && !tl_bit_test(session->view.pending.items, index);
  tl_track_start start = start_of(slot->entity, detail);
  start.held = holds ? keyframe : NULL;
  start.held_tick = tl_slot_date(session, index, keyframe);
  if (!join(worker, session, index, start)) {
    session->interest.must_refresh = true;
    tl_slot_end(worker, session, index, false);
  } else if (!has_it_all) {
    tl_slot_mark_pending(session, index, server->world->tick);
  }
}

bool tl_slot_change_refs(tl_worker *worker, tl_session *session, uint32_t index, uint64_t fields,
                         const tl_lane *lanes) {
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_keep_baselines(worker->server, session, index);
  tl_keyframe *keyframe = tl_slot_keyframe(slot);
  /* After a reload, the slot's own tier is the old rules' until its review. */
  uint8_t tier = slot->tier;
  tl_track_start start = {
      slot->entity, slot->track->tier,     slot->audience, keyframe, tl_slot_date(session, index, keyframe), fields,
      lanes,        slot->track->narrowing};
  if (!join(worker, session, index, start)) return false;
  slot->tier = tier;
  tl_slot_mark_pending(session, index, worker->server->world->tick);
  return true;
}

/* Relative to the keyframe's parent. */
static tl_transform drawn_transform(const tl_server *server, const tl_keyframe *keyframe) {
  const tl_kind *kind = tl_keyframe_kind(server->world, keyframe);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  TL_EACH_BIT (f, tl_placing_fields(kind)) {
    const tl_field *field = &kind->fields.items[f];
    tl_form form = tl_keyframe_forms(keyframe, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t drawn = keyframe->lanes[i].number;
      if (form.mode == TL_GLIDING)
        drawn += tl_glide(tl_keyframe_velocities(keyframe, kind)[i], tl_grain(form),
                          server->world->tick - keyframe->tick, server->tracks.glide_shift);
      steps[i] = (double)((int)f == kind->position ? tl_clamp(drawn, field->low, field->high) : drawn);
    }
  }
  return tl_transform_of(kind, steps);
}

bool tl_slot_drawn_pose(const tl_server *server, const tl_session *session, uint32_t index, tl_transform *placed) {
  const tl_slot *slot = tl_slot_at(session, index);
  *placed = TL_IDENTITY;
  for (int depth = 0; depth <= TL_PARENT_DEPTH_MAX; depth++) {
    const tl_keyframe *keyframe = tl_slot_last_keyframe(slot);
    if (!keyframe) return false;
    tl_transform local = drawn_transform(server, keyframe);
    *placed = tl_transform_compose(&local, placed);
    if (!keyframe->parent) return true;
    uint32_t place = tl_slot_of(session, tl_world_find(server->world, keyframe->parent));
    if (!place) return false;
    slot = tl_slot_at(session, place - 1);
  }
  return false;
}

bool tl_slot_drawn_at(const tl_server *server, const tl_session *session, uint32_t index, double at[3]) {
  tl_transform placed;
  bool is_drawn = tl_slot_drawn_pose(server, session, index, &placed);
  memcpy(at, placed.at, sizeof placed.at);
  return is_drawn;
}
