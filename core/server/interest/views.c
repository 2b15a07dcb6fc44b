/* Carries out relevance decisions: opens, moves and ends a client's slots so that they match what it may see. */
#include "server/interest/error_budget.h"
#include "server/interest/interest.h"
#include "server/interest/sightings.h"

enum { PREFETCHED_ROWS_MAX = 16, FEW_CLIENTS = 16, FEW_SLOTS = 4096 };

static void put_or_remove(tl_memory *memory, tl_map *map, uint64_t key, uint64_t value) {
  if (value)
    tl_map_put(memory, map, key, value);
  else
    tl_map_remove(map, key);
}

/* Returns the parent if that has gained or lost the tier, and otherwise 0. */
static uint32_t count_link(tl_memory *memory, tl_family *family, uint64_t link, int change) {
  if (!link) return 0;
  uint32_t parent = (uint32_t)(link >> TL_TAG_BITS);
  tl_map_count(memory, &family->map, link, change);
  if (tl_map_get(&family->map, link) != (change > 0 ? 1U : 0U)) return 0;
  put_or_remove(memory, &family->map, tl_family_key(parent, TL_TAG_TIERS),
                tl_family_tiers(family, parent) ^ TL_BIT(link % TL_BIT(TL_TAG_BITS)));
  return parent;
}

/* Replaces the child's link, or with no parent removes it. Fills `changed` with the old and the new parent, or with 0
 * for one whose tiers are as before. False when out of memory, which leaves the child with no link. */
static bool relink(tl_memory *memory, tl_family *family, uint32_t child, uint32_t parent, unsigned tier,
                   uint32_t changed[2]) {
  uint64_t key = tl_family_key(child, TL_TAG_LINK), old = tl_map_get(&family->map, key);
  uint64_t link = parent ? tl_family_key(parent, tier) : 0;
  changed[0] = changed[1] = 0;
  if (link == old) return true;
  bool has_room = !link || tl_map_reserve(memory, &family->map, 3);
  if (!has_room) link = 0;
  put_or_remove(memory, &family->map, key, link);
  changed[0] = count_link(memory, family, old, -1);
  changed[1] = count_link(memory, family, link, 1);
  return has_room;
}

static void pick_up_messages(const tl_viewer *v, uint32_t entity) {
  if (v->server->broadcasts.all.count) tl_broadcasts_pick_up(v->worker, v->session, entity);
}

static tl_decision decide(const tl_viewer *v, uint32_t entity, unsigned current) {
  tl_decision decision = tl_relevance_decide(v, entity, current);
  if (decision.classify_flags & TL_CLASSIFY_IS_MISSING)
    v->session->interest.awaits_classify = true, pick_up_messages(v, entity);
  if (decision.classify_flags & TL_CLASSIFY_IS_DUE) {
    v->session->interest.has_stale_classify = true;
    v->rules->classify_cache.is_overdue |= decision.tier == TL_CLASSIFY_WAIT && v->session->interest.awaited_classify;
  }
  if (decision.tier < TL_TIERS_MAX && v->entities[entity].parent) v->session->view.needs_births = true;
  return decision;
}

static void review(const tl_viewer *v, uint32_t index, bool may_postpone);
static void admit(const tl_viewer *v, uint32_t entity);

/* A parent is reviewed after the children that it may gain or lose on this tick. Its slot is marked until then. One
 * that has despawned comes last, since its children now have its depth. */
static void postpone(const tl_viewer *v, uint32_t index) {
  tl_session *session = v->session;
  if (tl_bit_test(session->view.to_review.items, index)) return;
  int64_t depth = 0;
  for (uint32_t at = tl_slot_at(session, index)->entity; at; at = v->entities[at].parent)
    depth += !(v->entities[at].flags & TL_DESPAWNED);
  if (tl_heap_push(v->server->world->memory, &v->worker->postponed, -depth, index))
    tl_bit_set(session->view.to_review.items, index);
  else
    review(v, index, false);
}

static void review_later(const tl_viewer *v, uint32_t entity) {
  uint32_t place = tl_slot_of(v->session, entity);
  if (place) postpone(v, place - 1);
}

/* Notes what the entity needs of a parent, or of none, and brings that parent in. False when out of memory. */
static bool link_to(const tl_viewer *v, uint32_t entity, uint32_t parent, unsigned tier, tl_need need) {
  tl_session *session = v->session;
  uint32_t changed[2];
  if (!parent && !session->view.family.map.count) return true;
  tl_memory *memory = v->server->world->memory;
  tl_family *family = &session->view.family;
  uint32_t old_parent = tl_family_parent(family, entity);
  bool is_linked = relink(memory, family, entity, parent, tier, changed);
  session->interest.must_refresh |=
      !tl_family_set_need(memory, family, entity, old_parent, is_linked ? parent : 0, need, changed);
  review_later(v, changed[0]);
  review_later(v, changed[1]);
  if (is_linked && parent && !tl_session_has(session, parent)) admit(v, parent);
  session->interest.must_refresh |= !is_linked;
  return is_linked;
}

static void unlink_child(const tl_viewer *v, uint32_t entity) { link_to(v, entity, 0, TL_ANY_TIER, (tl_need){0}); }

/* Tiers are numbered anew by each policy, and what a client predicts must not change until the slot is reviewed. */
static void note_prediction(const tl_viewer *v, uint32_t index, unsigned tier) {
  tl_words *predicted = &v->session->view.predicted;
  if (tier == v->rules->predicted_tier && v->server->prediction.has_ticks) {
    if (tl_reserve(v->server->world->memory, predicted, index / 64 + 1)) tl_bit_set(predicted->items, index);
  } else if (index / 64 < predicted->capacity) {
    tl_bit_clear(predicted->items, index);
  }
}

/* A kept slot of an earlier entity with the same id is ended first. */
static bool give_slot(const tl_viewer *v, uint32_t entity, unsigned tier, tl_narrowing narrowing) {
  uint32_t kept = tl_kept_slot(v->session, v->entities[entity].id);
  tl_detail detail = {tier, tl_relevance_audience(v, entity), narrowing};
  if (kept && tl_slot_at(v->session, kept - 1)->entity == entity) return tl_kept_thaw(v, kept - 1, detail);
  if (kept) tl_kept_end(v, kept - 1);
  return tl_slot_open(v->worker, v->session, entity, detail);
}

static void admit_followers(const tl_viewer *v, uint32_t parent) {
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling)
    if (tl_relevance_follows_parent(v, child) && !tl_session_has(v->session, child) &&
        !tl_family_parent(&v->session->view.family, child))
      admit(v, child);
}

/* Parents get their slots first, so that they are sent first. */
static void bring_in(const tl_viewer *v, uint32_t entity, tl_decision decision) {
  uint32_t parent = decision.needs_parent ? v->entities[entity].parent : 0;
  if (decision.tier >= TL_TIERS_MAX) return;
  tl_error_share share = tl_error_share_of(v, entity, &decision);
  if (!link_to(v, entity, parent, decision.parents_tier, share.need)) return;
  /* The next refresh gives the slot its tier bounds. */
  v->session->view.refreshed_tick = TL_NEVER;
  if (give_slot(v, entity, decision.tier, share.narrowing)) {
    uint32_t index = tl_slot_of(v->session, entity) - 1;
    tl_slot_at(v->session, index)->classified = decision.classified;
    note_prediction(v, index, decision.tier);
    return pick_up_messages(v, entity), admit_followers(v, entity);
  }
  v->session->interest.must_refresh = true;
  unlink_child(v, entity);
}

static void admit(const tl_viewer *v, uint32_t entity) { bring_in(v, entity, decide(v, entity, TL_NO_TIER)); }

/* For an entity that has left the view. Children that the client still has are hidden with it. */
static void leave_family(const tl_viewer *v, uint32_t entity) {
  unlink_child(v, entity);
  for (uint32_t child = v->entities[entity].first_child; child; child = v->entities[child].next_sibling)
    review_later(v, child);
}

static void carry_out(const tl_viewer *v, uint32_t index, tl_decision decision) {
  tl_session *session = v->session;
  tl_slot *slot = tl_slot_at(session, index);
  uint32_t entity = slot->entity, parent = v->entities[entity].parent;
  /* If the parent has no slot yet, the next refresh reviews the child again. */
  double high = parent && !tl_session_has(session, parent) ? -1 : decision.high;
  tl_slot_set_tier_bounds(session, index, entity, (float)(decision.low * (1 + TL_BOUNDS_SLACK)),
                          (float)(high * (1 - TL_BOUNDS_SLACK)));
  slot->classified = decision.classified;
  slot->is_withheld = decision.tier == TL_CLASSIFY_WAIT;
  if (slot->is_withheld) {
    tl_slot_keep_baselines(v->server, session, index);
    if (tl_family_parent(&session->view.family, entity) != parent) unlink_child(v, entity);
    return;
  }
  note_prediction(v, index, decision.tier);
  tl_error_share share = tl_error_share_of(v, entity, &decision);
  tl_detail detail = {decision.tier, tl_relevance_audience(v, entity), share.narrowing};
  if (detail.audience != slot->audience) tl_sighting_ends(v->server, session, index);
  if (detail.tier != slot->tier || detail.audience != slot->audience ||
      !tl_is_same_narrowing(detail.narrowing, slot->track->narrowing))
    tl_slot_move(v->worker, session, index, detail);
  if (slot->state == TL_SLOT_VIEWED)
    link_to(v, entity, decision.needs_parent ? parent : 0, decision.parents_tier, share.need);
  else
    leave_family(v, entity);
}

/* The client learns what became of a kept entity once it sees the place again, or the policy stops freezing it. */
static void review_kept(const tl_viewer *v, uint32_t index) {
  const tl_slot *slot = tl_slot_at(v->session, index);
  uint32_t entity = slot->entity;
  bool is_wanted = tl_kept_is_wanted(v, index);
  if (is_wanted && tl_kept_is_unseen(v, index)) return;
  if (v->entities[entity].flags & TL_DESPAWNED) return tl_kept_end(v, index);
  tl_decision decision = decide(v, entity, is_wanted ? TL_NO_TIER : slot->track->tier);
  if (decision.tier == TL_NO_TIER) return tl_kept_end(v, index);
  bring_in(v, entity, decision);
}

/* A client that looks away on the tick of a despawn does not see the despawn. */
static tl_decision decide_gone(const tl_viewer *v, uint32_t entity, unsigned current) {
  bool freezes = v->rules->kind_relevance[v->places[entity].kind].freezes &&
                 tl_place_is_out_of_view(v, &v->places[entity]) && tl_relevance_decide(v, entity, current).freezes;
  return (tl_decision){.tier = TL_NO_TIER, .freezes = freezes};
}

static void review(const tl_viewer *v, uint32_t index, bool may_postpone) {
  tl_slot *slot = tl_slot_at(v->session, index);
  uint32_t entity = slot->entity;
  TL_ASSERT(slot->state == TL_SLOT_VIEWED);
  if (v->session->is_cut_off) return;
  if (tl_slot_at(v->session, index)->is_kept) return review_kept(v, index);
  pick_up_messages(v, entity);
  if (may_postpone && tl_family_tiers(&v->session->view.family, entity)) return postpone(v, index);
  slot->tier = slot->track->tier;
  bool is_gone = v->entities[entity].flags & TL_DESPAWNED;
  tl_decision decision = is_gone ? decide_gone(v, entity, slot->tier) : decide(v, entity, slot->tier);
  if (decision.tier != TL_NO_TIER && !decision.freezes) return carry_out(v, index, decision);
  /* A child or a new parent may yet enter on this tick, and keep the entity in view. An entity that was never sent ends
   * at once, so that hidden children cannot affect slot numbers. */
  if (may_postpone && (v->places[entity].has_children || tl_relevance_follows_parent(v, entity)) && slot->was_sent)
    return postpone(v, index);
  tl_sighting_ends(v->server, v->session, index);
  if (!decision.freezes || !tl_slot_keep(v, index))
    tl_slot_end(v->worker, v->session, index,
                is_gone && (tl_session_is_kicked(v->session) || tl_relevance_hides_last_values(v, entity)));
  leave_family(v, entity);
}

/* Fetches what joining the entities' tracks will read. */
static void prefetch_entities(const tl_viewer *v, const uint32_t *entities, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    const tl_entity *entity = &v->entities[entities[i]];
    TL_PREFETCH(&entity->owner);
    tl_prefetch(entity->lanes, v->server->world->rows[entity->kind].block_size);
  }
}

/* Entities enter in the order of their ids, so that nothing hidden can affect their slot numbers. */
static void admit_entering(const tl_viewer *v) {
  tl_heap *entering = &v->worker->heap;
  tl_session_expect_slots(v->server->world->memory, v->session, entering->count);
  uint32_t entities[64], count = 0;
  for (; count < TL_COUNT(entities) && count < entering->count; count++) {
    entities[count] = (uint32_t)entering->items[count].item;
    tl_slot_map_prefetch(&v->session->view.slot_of, entities[count]);
  }
  if (count) prefetch_entities(v, entities, count);
  while (entering->count) {
    uint32_t index = (uint32_t)tl_heap_pop(entering).item;
    if (!tl_session_has(v->session, index)) admit(v, index);
  }
}

/* Marks for review the slots whose answer from `classify` has changed with a field that it reads. */
static void check_classified(const tl_viewer *v) {
  const tl_client_view *view = &v->session->view;
  for (uint32_t word = 0; word < view->pages.count; word++) {
    uint64_t *marked = &view->pages.items[word]->marks[TL_MARK_CLASSIFY];
    TL_EACH_BIT (bit, *marked & ~view->to_review.items[word]) {
      const tl_slot *slot = tl_slot_at(v->session, 64 * word + bit);
      if (slot->state == TL_SLOT_VIEWED && tl_relevance_is_reclassified(v, slot))
        view->to_review.items[word] |= TL_BIT(bit);
    }
    *marked = 0;
  }
}

static void review_marked(const tl_viewer *v, uint64_t start) {
  tl_session *session = v->session;
  uint32_t words = (session->view.slots.count + 63) / 64;
  for (uint32_t i = 0, word = start && words ? (uint32_t)(start % words) : 0; i < words;
       i++, word = word + 1 < words ? word + 1 : 0) {
    uint64_t marked = session->view.to_review.items[word];
    uint32_t entities[64], count = 0, first = word * 64;
    session->view.to_review.items[word] = 0;
    TL_EACH_BIT (bit, marked) entities[count++] = tl_slot_at(session, first + bit)->entity;
    if (count) prefetch_entities(v, entities, count);
    unsigned turn = start >> 32 & 63;
    TL_EACH_BIT (bit, marked >> turn | marked << (-turn & 63)) {
      uint32_t slot = first + (uint32_t)(bit + turn) % 64;
      if (tl_slot_at(session, slot)->state == TL_SLOT_DEAD) tl_slot_free(v->worker, session, slot);
      if (tl_slot_at(session, slot)->state == TL_SLOT_VIEWED) review(v, slot, true);
    }
  }
}

static void review_postponed(const tl_viewer *v) {
  tl_session *session = v->session;
  while (v->worker->postponed.count) {
    uint32_t slot = (uint32_t)tl_heap_pop(&v->worker->postponed).item;
    if (!tl_bit_test(session->view.to_review.items, slot)) continue;
    tl_bit_clear(session->view.to_review.items, slot);
    if (tl_slot_at(session, slot)->state == TL_SLOT_VIEWED) review(v, slot, false);
  }
}

/* Puts the candidates that are to enter in the worker's heap. */
static void select_entering(const tl_viewer *v, uint64_t start) {
  tl_session *session = v->session;
  uint32_t count = session->interest.candidate_count;
  for (uint32_t i = 0; v->rules->classify && i < count && i < PREFETCHED_ROWS_MAX; i++)
    TL_PREFETCH(v->entities[session->interest.candidates->items[session->interest.first_candidate + i]].lanes);
  for (uint32_t i = 0, at = start && count ? (uint32_t)(start % count) : 0; i < count;
       i++, at = at + 1 < count ? at + 1 : 0) {
    uint32_t index = session->interest.candidates->items[session->interest.first_candidate + at];
    if (tl_session_has(session, index) || decide(v, index, TL_NO_TIER).tier >= TL_TIERS_MAX) continue;
    if (!tl_heap_push(v->server->world->memory, &v->worker->heap, (int64_t)v->entities[index].id, index))
      session->interest.must_refresh = true;
  }
}

void tl_session_prefetch_view_update(const tl_server *server, const tl_session *session) {
  for (uint32_t first = 0; first < session->view.slots.count; first += 64)
    TL_EACH_BIT (bit, session->view.to_review.items[first / 64]) {
      TL_PREFETCH(tl_slot_at(session, first + bit));
      tl_prefetch_entity(server->world, session->view.tier_bounds.items[(first + bit) / 4].entities[bit % 4]);
    }
  for (uint32_t word = 0; server->rules->classify && word < session->view.pages.count; word++)
    TL_EACH_BIT (bit, session->view.pages.items[word]->marks[TL_MARK_CLASSIFY])
      tl_prefetch_entity(server->world, tl_slot_at(session, 64 * word + bit)->entity);
  for (uint32_t i = 0; !tl_relevance_scans_late(session) && i < session->interest.candidate_count; i++) {
    uint32_t index = session->interest.candidates->items[session->interest.first_candidate + i];
    tl_slot_map_prefetch(&session->view.slot_of, index);
    tl_prefetch_entity(server->world, index);
  }
}

/* An entity with relatives may have others decided too. */
static bool may_ask_classify(const tl_viewer *v, uint32_t entity) {
  return v->entities[entity].parent || v->places[entity].has_children ||
         tl_family_parent(&v->session->view.family, entity) || !tl_relevance_is_cached(v, entity);
}

bool tl_session_may_ask_classify(tl_worker *worker, tl_session *session) {
  const tl_viewer v = tl_viewer_of(worker, session);
  const tl_interest *interest = &session->interest;
  for (uint32_t i = 0; i < interest->candidate_count; i++)
    if (may_ask_classify(&v, interest->candidates->items[interest->first_candidate + i])) return true;
  for (uint32_t word = 0; word < session->view.pages.count; word++)
    TL_EACH_BIT (bit, session->view.to_review.items[word] | session->view.pages.items[word]->marks[TL_MARK_CLASSIFY]) {
      const tl_slot *slot = tl_slot_at(session, 64 * word + bit);
      if (slot->state == TL_SLOT_VIEWED && may_ask_classify(&v, slot->entity)) return true;
    }
  return false;
}

/* Whether a view with old rules moves to the new ones on this tick. Turns go by the tick and not by when the rules
 * came, so that reloads cannot put a turn off. In a small game, views need not wait for their turns. That is judged
 * by the client's own view, so that it tells nothing of what others see. */
static bool must_migrate(const tl_server *server, const tl_session *session) {
  uint32_t clients = server->sessions.count;
  bool is_small = clients <= FEW_CLIENTS && clients * session->view.slots.count <= FEW_SLOTS;
  return session->interest.must_refresh || (is_small && !session->interest.awaits_classify) ||
         ((uint64_t)server->world->tick + session->player.id) % (uint64_t)tl_migration_ticks(server) == 0;
}

void tl_session_update_view(tl_worker *worker, tl_session *session) {
  tl_server *server = worker->server;
  tl_viewer v = tl_viewer_of(worker, session);
  bool migrates = session->interest.has_old_rules && must_migrate(server, session);
  session->interest.is_refresh_due |=
      session->interest.has_stale_classify && server->rules->time_spent < TL_RENEWAL_SHARE;
  if (tl_relevance_scans_late(session)) tl_relevance_scan(worker, session, migrates);
  /* While Lua is short of time, each tick starts at a different entity. Otherwise a reload could discard the first
   * results of `classify` before the last were ever asked for. */
  uint64_t start = session->interest.awaited_classify ? tl_mix((uint64_t)server->world->tick) : 0;
  bool are_candidates_first = start >> 63;
  if (are_candidates_first) select_entering(&v, start);
  if (server->rules->classify) check_classified(&v);
  review_marked(&v, start);
  if (!are_candidates_first) select_entering(&v, start);
  session->interest.has_old_rules &= !migrates;
  admit_entering(&v);
  review_postponed(&v);
  if (session->is_out_of_order) tl_broadcasts_restore_order(worker, session);
  if (tl_session_is_kicked(session) && !session->is_cut_off) tl_session_cut_off(worker, session);
}
