#include "server/interest/relevance.h"

#include "schema/placement.h"

TL_INLINE bool is_inside(const tl_view *view, const double offset[3], double squared, bool is_shown) {
  double margin = is_shown ? view->margin : 0;
  if (view->shape == TL_VIEW_RADIUS) return squared <= (view->reach[0] + margin) * (view->reach[0] + margin);
  return view->shape == TL_VIEW_ALL ||
         (fabs(offset[0]) <= view->reach[0] + margin && fabs(offset[1]) <= view->reach[1] + margin &&
          fabs(offset[2]) <= view->reach[2] + margin);
}

TL_INLINE tl_view_test measure(const tl_viewer *v, const tl_place *place, bool is_shown) {
  const tl_session *session = v->session;
  tl_view_test seen = {HUGE_VAL, false, false};
  if (!session->interest.viewpoint_count && !place->layer)
    seen.in_layer = true, seen.in_view = !place->has_position || !v->rules->has_view;
  for (const tl_active_viewpoint *viewpoint = session->interest.viewpoints;
       viewpoint < session->interest.viewpoints + session->interest.viewpoint_count; viewpoint++) {
    if (!place->has_position) seen.in_layer = seen.in_view |= !place->layer || place->layer == viewpoint->layer;
    if (!place->has_position || place->layer != viewpoint->layer) continue;
    double offset[3] = {place->at[0] - viewpoint->at[0], place->at[1] - viewpoint->at[1],
                        place->at[2] - viewpoint->at[2]};
    double squared = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
    seen.in_layer = true;
    seen.in_view |= is_inside(&v->rules->views[place->kind], offset, squared, is_shown);
    if (squared < seen.squared) seen.squared = squared;
  }
  seen.in_view |= seen.in_layer && session->player.is_spectator;
  return seen;
}

tl_view_test tl_relevance_test_view(const tl_viewer *v, uint32_t index, bool is_shown) {
  return measure(v, &v->places[index], is_shown);
}

/* Tiers with a `when` do not count, since the answer could then give away the hidden entity's state. */
bool tl_place_is_out_of_view(const tl_viewer *v, const tl_place *place) {
  const tl_kind_relevance *kind_relevance = &v->rules->kind_relevance[place->kind];
  tl_view_test seen = measure(v, place, false);
  TL_EACH_BIT (t, kind_relevance->always & ~kind_relevance->conditional)
    seen.in_view |= v->rules->tiers[t].owned == TL_OWNED_OR_NOT && seen.squared <= v->rules->tiers[t].within_squared;
  return seen.in_layer && !seen.in_view;
}

/* Whether the tier matches in all but distance. */
static bool tier_matches(const tl_viewer *v, unsigned t, uint32_t index) {
  const tl_tier *tier = &v->rules->tiers[t];
  return tier->kinds[v->places[index].kind].matches && v->places[index].tiers_met >> t & 1 &&
         (tier->owned == TL_OWNED_OR_NOT ||
          (v->entities[index].owner == v->session->player.id) == (tier->owned == TL_OWNED));
}

/* The list of reads is long, and is left as it is. */
TL_INLINE void begin_query(const tl_viewer *v, uint32_t entity, tl_policy_query *query) {
  const tl_player *player = &v->session->player;
  query->world = v->server->world;
  query->entities[TL_OF_ENTITY] = entity;
  query->entities[TL_OF_VIEWER] = player->avatar;
  query->client = player->id;
  query->role = player->role;
  query->identity = player->identity;
}

bool tl_relevance_is_cached(const tl_viewer *v, uint32_t entity) {
  tl_policy_query query;
  begin_query(v, entity, &query);
  return tl_classify_is_cached(&v->rules->classify_cache, &query);
}

/* A child is hidden with its parent, whose place and id it would give away. */
static unsigned classify(const tl_viewer *v, uint32_t index, uint8_t *classify_flags) {
  tl_policy_query query;
  unsigned result = TL_CLASSIFY_NONE;
  for (uint32_t at = index; at; at = v->entities[at].parent) {
    begin_query(v, at, &query);
    unsigned found = tl_classify(v->rules, &query, classify_flags);
    if (found == TL_NO_TIER || found == TL_CLASSIFY_WAIT) return found;
    if (at == index) result = found;
  }
  return result;
}

static const tl_kind *kind_at(const tl_viewer *v, uint32_t index) {
  return &v->server->world->schema->kinds.items[v->places[index].kind];
}

/* Which of an entity's position and its field that orients are private from the client. */
static uint64_t hidden_placing(const tl_viewer *v, uint32_t index) {
  const tl_kind *kind = kind_at(v, index);
  uint64_t not_public = tl_placing_fields(kind) & ~kind->visible[0];
  return not_public ? not_public & ~kind->visible[tl_relevance_audience(v, index)] : 0;
}

/* A child's position needs its ancestors' positions and facings, and its facing needs only their facings. */
static bool cannot_place(const tl_viewer *v, uint32_t child, uint32_t ancestor) {
  uint64_t hidden = hidden_placing(v, ancestor);
  if (!hidden) return false;
  uint64_t shown = tl_placing_fields(kind_at(v, child)) & ~hidden_placing(v, child);
  return (v->places[child].has_position && shown & 1) ||
         (shown && hidden & ~(uint64_t)v->places[ancestor].has_position);
}

uint32_t tl_relevance_unknown_parent(const tl_viewer *v, uint32_t index) {
  /* A family shares a layer, but an entity with no position in layer 0 is seen from the other layers too. */
  bool may_cross_layers = !v->places[index].has_position && index != v->session->player.avatar &&
                          !tl_family_tiers(&v->session->view.family, index);
  for (uint32_t at = v->entities[index].parent; at; at = v->entities[at].parent) {
    if (may_cross_layers && v->places[at].has_position && !measure(v, &v->places[at], false).in_layer) return at;
    if (cannot_place(v, index, at)) return at;
  }
  return 0;
}

static bool reaches_out_of_view(const tl_tier *tier, bool is_shown) { return tier->always || (tier->keep && is_shown); }

/* Chooses the first tier in the policy's list that matches. If distance rules them all out, it chooses the last that
 * matches otherwise. Returns whether coming into view might change the choice. */
static bool match_list(const tl_viewer *v, uint32_t index, unsigned current, tl_view_test seen, tl_decision *decision) {
  double last_low = -1;
  bool depends_on_view = false;
  for (unsigned t = 0; t < v->rules->tier_count; t++) {
    const tl_tier *tier = &v->rules->tiers[t];
    if (tier->is_fallback && decision->tier != TL_NO_TIER) break;
    if (!tier_matches(v, t, index)) continue;
    if (!seen.in_view && !reaches_out_of_view(tier, current != TL_NO_TIER)) {
      depends_on_view = true;
      continue;
    }
    double bound = t == current ? tier->leave_squared : tier->within_squared;
    if (seen.squared <= bound) {
      decision->tier = t;
      decision->high = fmin(decision->high, tier->leave_squared);
      return depends_on_view;
    }
    last_low = decision->low;
    decision->low = fmax(decision->low, tier->within_squared);
    if (seen.in_view || (tier->keep && current != TL_NO_TIER)) {
      decision->tier = t;
      continue;
    }
    /* This tier cannot be the last resort, so coming within its bound would change the choice. */
    last_low = decision->low;
    depends_on_view = true;
  }
  /* Within the last tier's bound or beyond it makes no difference. */
  decision->low = last_low;
  return depends_on_view;
}

/* The squared distance up to which a tier with `always` goes on showing the entity, or -1. */
static double shown_afar(const tl_viewer *v, uint32_t index) {
  double bound = -1;
  TL_EACH_BIT (t, v->rules->kind_relevance[v->places[index].kind].always)
    if (tier_matches(v, (unsigned)t, index)) bound = fmax(bound, v->rules->tiers[t].leave_squared);
  return bound;
}

/* Squared distances: within the first an entity is sure to stay in view, and beyond the second to stay out. */
static double inner_bound(const tl_view *view) {
  double reach = fmin(fmin(view->reach[0], view->reach[1]), view->reach[2]) + view->margin;
  return view->shape == TL_VIEW_ALL ? HUGE_VAL : reach * reach;
}

static double outer_bound(const tl_view *view) {
  double squared = 0;
  for (int axis = 0; axis < (view->shape == TL_VIEW_BOX ? 3 : 1); axis++)
    squared += tl_square(view->reach[axis] + view->margin);
  return squared;
}

/* Whether tier `a` gives the better picture of the entity: by rate, then by tolerance, and then by weight. */
static bool is_finer(const tl_tier *a, const tl_tier *b, const tl_place *place) {
  if (a->period != b->period) return a->period < b->period;
  double first = place->has_position ? a->kinds[place->kind].fields->tolerance : 0;
  double second = place->has_position ? b->kinds[place->kind].fields->tolerance : 0;
  return first != second ? first < second : a->weight > b->weight;
}

/* A child is drawn no better than its parents are. So an entity with a position takes the finest of its own tier and
 * the tiers that its children need, and asks the same of its parent. One without a position passes the need on, and
 * meets it too if it turns its children. */
static void serve_children(const tl_viewer *v, const tl_place *place, uint64_t needed, tl_decision *decision) {
  unsigned finest = place->has_position ? decision->tier : TL_ANY_TIER;
  TL_EACH_BIT (t, needed & (TL_BIT(v->rules->tier_count) - 1))
    if (finest == TL_ANY_TIER || is_finer(&v->rules->tiers[t], &v->rules->tiers[finest], place)) finest = (unsigned)t;
  decision->parents_tier = finest;
  if (place->has_position ||
      (finest != TL_ANY_TIER && v->server->world->schema->kinds.items[place->kind].orientation != TL_NO_FIELD &&
       is_finer(&v->rules->tiers[finest], &v->rules->tiers[decision->tier], place)))
    decision->tier = finest;
}

/* Puts an entity that the client predicts in the exact tier. */
static void choose_prediction(const tl_viewer *v, uint32_t index, unsigned current, double squared,
                              tl_decision *decision) {
  const tl_rules *rules = v->rules;
  if (index == v->session->player.avatar) {
    if (rules->predicts) decision->tier = rules->predicted_tier;
    return;
  }
  const tl_predicted_kind *rule = rules->prediction.kinds ? &rules->prediction.kinds[v->places[index].kind] : NULL;
  if (!rule || !rule->is_named || decision->freezes || v->session->player.sink != &tl_native_sink) return;
  bool is_owned = v->entities[index].owner == v->session->player.id;
  if (rule->owned != TL_OWNED_OR_NOT && is_owned != (rule->owned == TL_OWNED)) return;
  if (v->places[index].has_position &&
      squared > (current == rules->predicted_tier ? rule->leave_squared : rule->within_squared)) {
    decision->low = fmax(decision->low, rule->within_squared);
    return;
  }
  decision->tier = rules->predicted_tier;
  decision->high = fmin(decision->high, rule->leave_squared);
}

/* A change to what the policy read then has the entity decided again at once. */
static void note_refusal(const tl_viewer *v, uint32_t index) {
  TL_ATOMIC_SET(&v->server->world->grid.places.items[index].was_refused);
  if (!tl_map_put(v->server->world->memory, &v->session->view.refused, index, 1))
    v->session->interest.must_refresh = true;
}

tl_decision tl_relevance_decide(const tl_viewer *v, uint32_t index, unsigned current) {
  TL_ASSERT(index > 0 && index < v->server->world->entities.count);
  const tl_place *place = &v->places[index];
  const tl_view *view = &v->rules->views[place->kind];
  bool is_shown = current != TL_NO_TIER;
  /* A child's position means nothing without its parents, so they are in view for as long as the client has it. */
  uint64_t needed = tl_family_tiers(&v->session->view.family, index);
  tl_view_test seen = measure(v, place, is_shown);
  bool may_leave = seen.in_view && !needed && !v->session->player.is_spectator;
  tl_decision decision = {TL_NO_TIER,      -1, may_leave ? inner_bound(view) : HUGE_VAL, TL_ANY_TIER, true, false, 0,
                          TL_CLASSIFY_NONE};
  bool follows = tl_relevance_follows_parent(v, index) && !needed && index != v->session->player.avatar;
  if (follows) seen.in_view = tl_session_has(v->session, v->entities[index].parent);
  seen.in_view |= needed || index == v->session->player.avatar;
  if (!seen.in_view &&
      (!seen.in_layer || (!is_shown && !(v->rules->kind_relevance[place->kind].always & place->tiers_met))))
    return decision;
  if (v->entities[index].parent && tl_relevance_unknown_parent(v, index)) return note_refusal(v, index), decision;
  bool depends_on_view = match_list(v, index, current, seen, &decision);
  /* `classify` may put an entity that no tier matches in a tier that keeps it. */
  if (v->rules->classify && (decision.tier != TL_NO_TIER || is_shown)) {
    unsigned result = classify(v, index, &decision.classify_flags);
    decision.classified = decision.classify_flags ? TL_CLASSIFY_WAIT : (uint8_t)result;
    bool is_out_of_reach =
        result < TL_TIERS_MAX && !seen.in_view && !reaches_out_of_view(&v->rules->tiers[result], is_shown);
    if (result != TL_CLASSIFY_NONE && !is_out_of_reach) decision.tier = result;
    if (result == TL_NO_TIER || result == TL_CLASSIFY_WAIT) note_refusal(v, index);
    depends_on_view |= is_out_of_reach;
  }
  if (decision.tier < TL_TIERS_MAX && !seen.in_view && v->rules->tiers[decision.tier].keep == TL_KEEP_FROZEN) {
    double bound = shown_afar(v, index);
    decision.freezes = !(seen.squared <= bound);
    decision.high = fmin(decision.high, bound);
  }
  if (decision.tier < TL_TIERS_MAX) {
    decision.needs_parent =
        !follows || v->rules->tiers[decision.tier].keep == TL_KEEP_LIVE || seen.squared <= shown_afar(v, index);
    serve_children(v, place, needed, &decision);
    if (v->rules->predicted_tier != TL_TIERS_MAX) choose_prediction(v, index, current, seen.squared, &decision);
  }
  if (depends_on_view) decision.low = fmax(decision.low, outer_bound(view));
  if (!place->has_position) decision.low = -1, decision.high = HUGE_VAL;
  if (decision.classify_flags & TL_CLASSIFY_EXPIRES || decision.tier == TL_CLASSIFY_WAIT) decision.high = -1;
  return decision;
}

bool tl_relevance_is_reclassified(const tl_viewer *v, const tl_slot *slot) {
  uint8_t flags = 0;
  return slot->classified == TL_CLASSIFY_WAIT || classify(v, slot->entity, &flags) != slot->classified || flags;
}

bool tl_relevance_hides_last_values(const tl_viewer *v, uint32_t index) {
  if (index != v->session->player.avatar && !measure(v, &v->places[index], true).in_layer) return true;
  unsigned result = v->rules->classify ? classify(v, index, &(uint8_t){0}) : TL_CLASSIFY_NONE;
  return result == TL_NO_TIER || result == TL_CLASSIFY_WAIT;
}

static bool are_teammates(const tl_world *world, const tl_entity *a, const tl_entity *b) {
  const tl_kind *a_kind = tl_kind_of(world, a), *b_kind = tl_kind_of(world, b);
  if (b_kind->team == TL_NO_FIELD) return false;
  const tl_field *a_field = &a_kind->fields.items[a_kind->team], *b_field = &b_kind->fields.items[b_kind->team];
  tl_lane a_team = a->lanes[a_field->lane], b_team = b->lanes[b_field->lane];
  if (a_field->type != b_field->type) return false;
  if (a_field->type_class == TL_CLASS_ENUM)
    return !strcmp(tl_value_name(a_field, a_team.number), tl_value_name(b_field, b_team.number));
  return a_field->type_class == TL_CLASS_TEXT ? tl_blob_equal(a_team.blob, b_team.blob)
                                              : a_team.number == b_team.number;
}

unsigned tl_relevance_audience(const tl_viewer *v, uint32_t index) {
  const tl_world *world = v->server->world;
  unsigned offered = world->schema->kinds.items[v->places[index].kind].audiences, audience = 0;
  const tl_entity *entity = &v->entities[index];
  if (offered & TL_AS_OWNER && entity->owner == v->session->player.id) audience |= TL_AS_OWNER;
  if (offered & TL_AS_TEAM && v->session->player.avatar &&
      are_teammates(world, entity, &v->entities[v->session->player.avatar]))
    audience |= TL_AS_TEAM;
  return audience;
}
