/* Keeps each client's slots in step with what it sees. This changes tracks and may run Lua, so one thread does it. */
#include "server/interest/frozen.h"

static void pick_up_messages(const tl_viewer *v, uint32_t entity) {
  if (v->server->sends.all.count) tl_sends_pick_up(v->server, v->session, entity);
}

static tl_decision decide(const tl_viewer *v, uint32_t entity, unsigned current) {
  tl_decision decision = tl_relevance_decide(v, entity, current);
  if (decision.classify_flags & TL_CLASSIFY_IS_MISSING) v->session->is_waiting = true, pick_up_messages(v, entity);
  if (decision.classify_flags & TL_CLASSIFY_IS_DUE) {
    v->session->is_behind = true;
    v->rules->classify_cache.is_overdue |= decision.tier == TL_CLASSIFY_WAIT && v->session->was_waiting;
  }
  if (decision.tier < TL_TIERS_MAX && v->entities[entity].parent) v->session->needs_births = true;
  return decision;
}

static void review(const tl_viewer *v, uint32_t index, bool may_postpone);
static void admit(const tl_viewer *v, uint32_t entity);

/* A parent is reviewed after the children that it may gain or lose on this tick. Its slot is marked until then. */
static void postpone(const tl_viewer *v, uint32_t index) {
  tl_session *session = v->session;
  if (tl_bit_test(session->dirty.items, index)) return;
  int64_t depth = 0;
  for (uint32_t at = session->slots.items[index].entity; at; at = v->entities[at].parent) depth++;
  if (tl_heap_push(v->server->world->memory, &v->server->postponed, -depth, index))
    tl_bit_set(session->dirty.items, index);
  else
    review(v, index, false);
}

static void review_later(const tl_viewer *v, uint32_t entity) {
  uint32_t place = entity ? (uint32_t)tl_map_get(&v->session->slot_of, entity) : 0;
  if (place) postpone(v, place - 1);
}

/* Notes what the entity needs of a parent, or of none, and brings that parent in. False when out of memory. */
static bool link_to(const tl_viewer *v, uint32_t entity, uint32_t parent, unsigned tier) {
  tl_session *session = v->session;
  uint32_t changed[2];
  if (!parent && !session->family.map.count) return true;
  bool is_linked = tl_family_link(v->server->world->memory, &session->family, entity, parent, tier, changed);
  review_later(v, changed[0]);
  review_later(v, changed[1]);
  if (is_linked && parent && !tl_session_has(session, parent)) admit(v, parent);
  session->must_refresh |= !is_linked;
  return is_linked;
}

/* What is kept of an earlier entity with the id makes way. */
static bool give_slot(const tl_viewer *v, uint32_t entity, unsigned tier) {
  uint32_t kept = tl_kept_slot(v->session, v->entities[entity].id);
  unsigned audience = tl_relevance_audience(v, entity);
  if (kept && v->session->slots.items[kept - 1].entity == entity) return tl_kept_thaw(v, kept - 1, tier, audience);
  if (kept) tl_kept_end(v, kept - 1);
  return tl_slot_open(v->server, v->session, entity, tier, audience);
}

static void admit_followers(const tl_viewer *v, uint32_t parent) {
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling)
    if (tl_relevance_follows_parent(v, child) && !tl_session_has(v->session, child) &&
        !tl_family_parent(&v->session->family, child))
      admit(v, child);
}

/* Parents get their slots first, so that they are sent first. */
static void bring_in(const tl_viewer *v, uint32_t entity, tl_decision decision) {
  uint32_t parent = decision.needs_parent ? v->entities[entity].parent : 0;
  if (decision.tier >= TL_TIERS_MAX || !link_to(v, entity, parent, decision.parents_tier)) return;
  /* It gets its band from the next refresh. */
  v->session->refreshed_tick = TL_NEVER;
  if (give_slot(v, entity, decision.tier)) return pick_up_messages(v, entity), admit_followers(v, entity);
  v->session->must_refresh = true;
  link_to(v, entity, 0, TL_ANY_TIER);
}

static void admit(const tl_viewer *v, uint32_t entity) { bring_in(v, entity, decide(v, entity, TL_NO_TIER)); }

/* Children that the client still has are hidden with it. */
static void let_go(const tl_viewer *v, uint32_t entity) {
  link_to(v, entity, 0, TL_ANY_TIER);
  for (uint32_t child = v->entities[entity].first_child; child; child = v->entities[child].next_sibling)
    review_later(v, child);
}

static void carry_out(const tl_viewer *v, uint32_t index, tl_decision decision) {
  tl_session *session = v->session;
  tl_slot *slot = &session->slots.items[index];
  uint32_t entity = slot->entity, parent = v->entities[entity].parent;
  /* One whose parent has yet to get a slot asks again. */
  double high = parent && !tl_session_has(session, parent) ? -1 : decision.high;
  tl_slot_set_tier_bounds(session, index, entity, (float)(decision.low * (1 + TL_BOUNDS_SLACK)),
                          (float)(high * (1 - TL_BOUNDS_SLACK)));
  slot->is_withheld = decision.tier == TL_CLASSIFY_WAIT;
  if (slot->is_withheld) {
    if (tl_family_parent(&session->family, entity) != parent) link_to(v, entity, 0, TL_ANY_TIER);
    return;
  }
  unsigned audience = tl_relevance_audience(v, entity);
  if (decision.tier != slot->tier || audience != slot->audience)
    tl_slot_move(v->server, session, index, decision.tier, audience);
  if (slot->state == TL_SLOT_VIEWED)
    link_to(v, entity, decision.needs_parent ? parent : 0, decision.parents_tier);
  else
    let_go(v, entity);
}

/* The client learns what became of a kept entity once it sees the place again, or the policy stops freezing it. */
static void review_kept(const tl_viewer *v, uint32_t index) {
  const tl_slot *slot = &v->session->slots.items[index];
  uint32_t entity = slot->entity;
  bool is_wanted = tl_kept_is_wanted(v, index);
  if (is_wanted && tl_kept_is_unseen(v, index)) return;
  if (v->entities[entity].flags & TL_DESPAWNED) return tl_kept_end(v, index);
  tl_decision decision = decide(v, entity, is_wanted ? TL_NO_TIER : v->server->tracks.all.items[slot->track].tier);
  if (decision.tier == TL_NO_TIER) return tl_kept_end(v, index);
  bring_in(v, entity, decision);
}

/* A despawn on the tick that the client looks away is not seen either. */
static tl_decision decide_gone(const tl_viewer *v, uint32_t entity, unsigned current) {
  bool freezes = v->rules->kind_relevance[v->places[entity].kind].freezes &&
                 tl_relevance_overlooks(v, &v->places[entity]) && tl_relevance_decide(v, entity, current).freezes;
  return (tl_decision){.tier = TL_NO_TIER, .freezes = freezes};
}

static void review(const tl_viewer *v, uint32_t index, bool may_postpone) {
  tl_slot *slot = &v->session->slots.items[index];
  uint32_t entity = slot->entity;
  if (v->session->is_cut_off) return;
  if (v->session->cold_slots.items[index].is_kept) return review_kept(v, index);
  pick_up_messages(v, entity);
  if (may_postpone && tl_family_tiers(&v->session->family, entity)) return postpone(v, index);
  slot->tier = v->server->tracks.all.items[slot->track].tier;
  bool is_gone = v->entities[entity].flags & TL_DESPAWNED;
  tl_decision decision = is_gone ? decide_gone(v, entity, slot->tier) : decide(v, entity, slot->tier);
  if (decision.tier != TL_NO_TIER && !decision.freezes) return carry_out(v, index, decision);
  /* A child may yet enter and keep it, or its new parent. One that was never sent ends at once, so that hidden children
   * sway no slot. */
  if (may_postpone && (v->places[entity].has_children || tl_relevance_follows_parent(v, entity)) && slot->was_sent)
    return postpone(v, index);
  if (!decision.freezes || !tl_slot_keep(v, index))
    tl_slot_end(v->server, v->session, index,
                is_gone && (tl_session_is_kicked(v->session) || tl_relevance_hides_last_values(v, entity)));
  let_go(v, entity);
}

/* Newcomers are taken in the order of their ids, so that nothing hidden can sway their slots. */
static void admit_nominees(const tl_viewer *v) {
  uint32_t entities[64], count = 0;
  for (; count < TL_COUNT(entities) && count < v->server->workers->heap.count; count++) {
    entities[count] = (uint32_t)v->server->workers->heap.items[count].item;
    tl_map_prefetch(&v->session->slot_of, entities[count]);
  }
  if (count) tl_tracks_prefetch(&v->server->tracks, entities, count, true);
  while (v->server->workers->heap.count) {
    uint32_t index = (uint32_t)tl_heap_pop(&v->server->workers->heap).item;
    if (!tl_session_has(v->session, index)) admit(v, index);
  }
}

static void review_marked(const tl_viewer *v, uint64_t start) {
  tl_session *session = v->session;
  uint32_t words = (session->slots.count + 63) / 64;
  for (uint32_t i = 0, word = start && words ? (uint32_t)(start % words) : 0; i < words;
       i++, word = word + 1 < words ? word + 1 : 0) {
    uint64_t marked = session->dirty.items[word];
    uint32_t entities[64], count = 0, first = word * 64;
    session->dirty.items[word] = 0;
    TL_EACH_BIT (bit, marked) entities[count++] = session->slots.items[first + bit].entity;
    if (count) tl_tracks_prefetch(&v->server->tracks, entities, count, true);
    unsigned turn = start >> 32 & 63;
    TL_EACH_BIT (bit, marked >> turn | marked << (-turn & 63)) {
      uint32_t slot = first + (uint32_t)(bit + turn) % 64;
      if (session->slots.items[slot].state == TL_SLOT_DEAD) tl_slot_free(v->server->workers, session, slot);
      if (session->slots.items[slot].state == TL_SLOT_VIEWED) review(v, slot, true);
    }
  }
}

static void review_postponed(const tl_viewer *v) {
  tl_session *session = v->session;
  while (v->server->postponed.count) {
    uint32_t slot = (uint32_t)tl_heap_pop(&v->server->postponed).item;
    if (!tl_bit_test(session->dirty.items, slot)) continue;
    tl_bit_clear(session->dirty.items, slot);
    if (session->slots.items[slot].state == TL_SLOT_VIEWED) review(v, slot, false);
  }
}

static void nominate_candidates(const tl_viewer *v, uint64_t start) {
  tl_session *session = v->session;
  uint32_t count = session->candidate_count;
  for (uint32_t i = 0, at = start && count ? (uint32_t)(start % count) : 0; i < count;
       i++, at = at + 1 < count ? at + 1 : 0) {
    uint32_t index = session->candidates->items[session->first_candidate + at];
    if (tl_session_has(session, index) || decide(v, index, TL_NO_TIER).tier >= TL_TIERS_MAX) continue;
    if (!tl_heap_push(v->server->world->memory, &v->server->workers->heap, (int64_t)v->entities[index].id, index))
      session->must_refresh = true;
  }
}

static void prefetch_entity(const tl_world *world, uint32_t index) {
  TL_PREFETCH(&world->entities.items[index]);
  TL_PREFETCH(&world->grid.places.items[index]);
}

void tl_session_prefetch_revision(const tl_server *server, const tl_session *session) {
  for (uint32_t first = 0; first < session->slots.count; first += 64)
    TL_EACH_BIT (bit, session->dirty.items[first / 64]) {
      tl_prefetch_slot(session, first + bit);
      prefetch_entity(server->world, session->tier_bounds.items[(first + bit) / 4].entities[bit % 4]);
    }
  for (uint32_t i = 0; !tl_relevance_scans_late(session) && i < session->candidate_count; i++) {
    uint32_t index = session->candidates->items[session->first_candidate + i];
    tl_map_prefetch(&session->slot_of, index);
    prefetch_entity(server->world, index);
  }
}

void tl_session_revise(tl_server *server, tl_session *session) {
  tl_viewer v = tl_viewer_of(server, session);
  bool migrates = session->has_old_rules && tl_session_migrates(server, session);
  if (session->wants_throttle) tl_session_ask_throttle(server, session);
  session->has_turn |= session->is_behind && server->rules->time_spent < TL_RENEWAL_SHARE;
  if (tl_relevance_scans_late(session)) tl_relevance_scan(server->workers, session, migrates);
  /* While Lua is short of time each tick starts elsewhere, or a reload could forget the first answers before the last
   * were ever asked for. */
  uint64_t start = session->was_waiting ? tl_mix((uint64_t)server->world->tick) : 0;
  bool are_newcomers_first = start >> 63;
  if (are_newcomers_first) nominate_candidates(&v, start);
  review_marked(&v, start);
  if (!are_newcomers_first) nominate_candidates(&v, start);
  /* Opening a slot is several times the work of moving one. */
  if (migrates)
    session->has_old_rules = false,
    server->migration_left -= session->slots.count + 2 * (int64_t)server->workers->heap.count;
  admit_nominees(&v);
  review_postponed(&v);
  if (session->is_out_of_order) tl_sends_restore_order(server, session);
  if (tl_session_is_kicked(session) && !session->is_cut_off) tl_session_cut_off(server, session);
}
