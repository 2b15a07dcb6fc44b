#include "replicate/sight.h"

TL_INLINE bool is_inside(const tl_view *view, const double offset[3], double squared, bool is_held) {
  double margin = is_held ? view->margin : 0;
  if (view->shape == TL_VIEW_RADIUS) return squared <= (view->reach[0] + margin) * (view->reach[0] + margin);
  return view->shape == TL_VIEW_ALL ||
         (fabs(offset[0]) <= view->reach[0] + margin && fabs(offset[1]) <= view->reach[1] + margin &&
          fabs(offset[2]) <= view->reach[2] + margin);
}

TL_INLINE tl_sight look(const tl_viewer *v, const tl_place *place, bool is_held) {
  const tl_session *session = v->session;
  tl_sight seen = {HUGE_VAL, false, false};
  if (!session->eye_count) seen.in_layer = seen.in_view = !place->layer;
  for (const tl_eye *eye = session->eyes; eye < session->eyes + session->eye_count; eye++) {
    if (!place->has_position) seen.in_layer = seen.in_view |= !place->layer || place->layer == eye->layer;
    if (!place->has_position || place->layer != eye->layer) continue;
    double offset[3] = {place->at[0] - eye->at[0], place->at[1] - eye->at[1], place->at[2] - eye->at[2]};
    double squared = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
    seen.in_layer = true;
    seen.in_view |= is_inside(&v->rules->views[place->kind], offset, squared, is_held);
    if (squared < seen.squared) seen.squared = squared;
  }
  return seen;
}

tl_sight tl_sight_look(const tl_viewer *v, uint32_t index, bool is_held) { return look(v, &v->places[index], is_held); }

/* Apart from distance. */
static bool tier_matches(const tl_viewer *v, const tl_tier *tier, uint32_t index, bool *expires) {
  const tl_plan *plan = &tier->plans[v->places[index].kind];
  const tl_entity *entity = &v->entities[index];
  if (!plan->matches ||
      (tier->owned != TL_OWNED_OR_NOT && (entity->owner == v->session->id) != (tier->owned == TL_OWNED)))
    return false;
  *expires |= plan->reads_smooth;
  return !plan->conditions.count ||
         tl_when_holds(&plan->conditions, tl_kind_of(v->replicator->world, entity), entity->lanes);
}

/* A child is hidden with its parent, whose place and id it would give away. */
static unsigned classify(const tl_viewer *v, uint32_t index, bool *expires) {
  const tl_session *session = v->session;
  tl_question question;
  question.world = v->replicator->world;
  question.entities[TL_OF_VIEWER] = session->avatar;
  question.client = session->id;
  question.role = session->role;
  question.identity = session->identity;
  unsigned verdict = TL_VERDICT_NONE;
  for (uint32_t at = index; at; at = v->entities[at].parent) {
    question.entities[TL_OF_ENTITY] = at;
    unsigned found = tl_verdict_for(v->rules, &question, expires);
    if (found == TL_NO_TIER || found == TL_VERDICT_WAIT)
      return question.world->grid.places.items[index].was_refused = true, found;
    if (at == index) verdict = found;
  }
  return verdict;
}

/* A child's position means nothing without its parents, so they come with it. One that is hidden brings no one. */
static bool carries_one_in_view(const tl_viewer *v, uint32_t parent, bool is_held, bool *expires) {
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling) {
    bool has_child = tl_session_has(v->session, child);
    if (look(v, &v->places[child], is_held || has_child).in_view) {
      unsigned verdict = v->rules->classify ? classify(v, child, expires) : TL_VERDICT_NONE;
      if (verdict == TL_VERDICT_WAIT ? has_child : verdict != TL_NO_TIER) return true;
    } else if (carries_one_in_view(v, child, is_held, expires)) {
      return true;
    }
  }
  return false;
}

static bool reaches_out_of_view(const tl_tier *tier, bool is_held) { return tier->always || (tier->keep && is_held); }

/* The first tier that matches; where distance rules out them all, the last that matches otherwise. */
static void match_list(const tl_viewer *v, uint32_t index, unsigned current, tl_sight seen, tl_decision *decision,
                       bool *expires) {
  double last_low = -1;
  for (unsigned t = 0; t < v->rules->tier_count; t++) {
    const tl_tier *tier = &v->rules->tiers[t];
    if (tier->is_fallback && decision->tier != TL_NO_TIER) break;
    if ((!seen.in_view && !reaches_out_of_view(tier, current != TL_NO_TIER)) || !tier_matches(v, tier, index, expires))
      continue;
    double bound = t == current ? tier->leave_squared : tier->within_squared;
    if (seen.squared <= bound) {
      *decision = (tl_decision){t, decision->low, fmin(decision->high, tier->leave_squared)};
      return;
    }
    last_low = decision->low;
    decision->low = fmax(decision->low, tier->within_squared);
    if (seen.in_view || (tier->keep && current != TL_NO_TIER)) decision->tier = t;
  }
  /* Within the last tier's bound or beyond it makes no difference. */
  decision->low = last_low;
}

static double view_bound(const tl_view *view) {
  double reach = fmin(fmin(view->reach[0], view->reach[1]), view->reach[2]) + view->margin;
  return view->shape == TL_VIEW_ALL ? HUGE_VAL : reach * reach;
}

tl_decision tl_sight_decide(const tl_viewer *v, uint32_t index, unsigned current) {
  const tl_place *place = &v->places[index];
  bool is_held = current != TL_NO_TIER, expires = false;
  tl_sight seen = look(v, place, is_held);
  if (!seen.in_view)
    seen.in_view =
        index == v->session->avatar || (place->has_children && carries_one_in_view(v, index, is_held, &expires));
  tl_decision decision = {TL_NO_TIER, -1, view_bound(&v->rules->views[place->kind])};
  if (!seen.in_view && (!seen.in_layer || (!is_held && place->bucket != TL_BUCKET_EVERYWHERE))) return decision;
  match_list(v, index, current, seen, &decision, &expires);
  /* What the list lets go of, classify may yet put in a tier that keeps it. */
  if (v->rules->classify && (decision.tier != TL_NO_TIER || is_held)) {
    unsigned verdict = classify(v, index, &expires);
    bool is_out_of_reach =
        verdict < TL_TIERS_MAX && !seen.in_view && !reaches_out_of_view(&v->rules->tiers[verdict], is_held);
    if (verdict != TL_VERDICT_NONE && !is_out_of_reach) decision.tier = verdict;
  }
  if (v->rules->predicts && index == v->session->avatar && decision.tier < TL_TIERS_MAX)
    decision.tier = v->rules->avatar_tier;
  if (!place->has_position) decision.low = -1, decision.high = HUGE_VAL;
  if (expires || !seen.in_view || decision.tier == TL_VERDICT_WAIT || v->entities[index].parent) decision.high = -1;
  return decision;
}

static bool are_teammates(const tl_world *world, const tl_entity *a, const tl_entity *b) {
  const tl_kind *a_kind = tl_kind_of(world, a), *b_kind = tl_kind_of(world, b);
  if (b_kind->team == TL_NO_FIELD) return false;
  const tl_field *a_field = &a_kind->fields.items[a_kind->team], *b_field = &b_kind->fields.items[b_kind->team];
  tl_lane a_team = a->lanes[a_field->lane], b_team = b->lanes[b_field->lane];
  if (a_field->type != b_field->type) return false;
  if (a_field->type == TL_ENUM)
    return !strcmp(tl_value_name(a_field, a_team.number), tl_value_name(b_field, b_team.number));
  return a_field->type == TL_STRING ? tl_blob_equal(a_team.blob, b_team.blob) : a_team.number == b_team.number;
}

unsigned tl_sight_audience(const tl_viewer *v, uint32_t index) {
  const tl_world *world = v->replicator->world;
  unsigned offered = world->schema->kinds.items[v->places[index].kind].audiences, audience = 0;
  const tl_entity *entity = &v->entities[index];
  if (offered & TL_AS_OWNER && entity->owner == v->session->id) audience |= TL_AS_OWNER;
  if (offered & TL_AS_TEAM && v->session->avatar && are_teammates(world, entity, &v->entities[v->session->avatar]))
    audience |= TL_AS_TEAM;
  return audience;
}
