/* Who may see what and who must, worked out for every pair on every tick from the rules in docs/policy.md. */
#include <stdlib.h>

#include "model.h"

#define REFRESH_SECONDS 0.1
#define MIGRATION_SECONDS 0.35
#define EDGE 0.01
#define LEAP_MAX 7.5 /* an eighth of the widest view */

static int refresh_ticks(void) { return (int)fmax(1, REFRESH_SECONDS * the.tick_rate); }
static int migrated_tick(void) {
  return the.reloaded ? the.reloaded + (int)ceil(MIGRATION_SECONDS * the.tick_rate) : 0;
}
static bool has_no_viewpoints(const player *p) { return !p->viewpoints[0].is_open && !p->viewpoints[1].is_open; }

static bool is_teammate(const player *p, const state *s) {
  return p->avatar != NONE && kind_of(s)->team != NONE &&
         s->values[kind_of(s)->team].integer == the.places[p->avatar].now.values[the.kinds->team].integer;
}

static bool is_cloaked(const policy *rules, const player *p, int index) {
  for (; rules->cloaks && index != NONE; index = the.places[index].now.parent) {
    const state *s = &the.places[index].now;
    int64_t cloak = kind_of(s)->cloak == NONE ? 0 : s->values[kind_of(s)->cloak].integer;
    if (cloak == FULL_CLOAK || (cloak && !is_teammate(p, s) && !(rules->exempts_admins && p->is_admin))) return true;
  }
  return false;
}

/* With an infinite `beyond`, this asks only about layers. */
static bool is_in_view(const player *p, const place *target, double beyond) {
  const policy *rules = &the.policy;
  const state *s = &target->now;
  bool is_placed = kind_of(s)->position != NONE;
  bool is_unlimited = p->is_spectator || s->kind == rules->always || (rules->radius == 0 && rules->box[0] == 0);
  if (!s->layer && (!is_placed || (has_no_viewpoints(p) && (is_unlimited || isinf(beyond))))) return true;
  for (const stored_viewpoint *e = p->viewpoints; e != p->viewpoints + TL_COUNT(p->viewpoints); e++) {
    if (!e->is_open || e->layer != s->layer) continue;
    double x = target->at[0] - e->at[0], y = target->at[1] - e->at[1], z = target->at[2] - e->at[2];
    if (!is_placed || is_unlimited) return true;
    if (rules->radius > 0 ? sqrt(x * x + y * y + z * z) <= rules->radius + beyond
                          : fmax(fabs(x) - rules->box[0] / 2, fabs(y) - rules->box[1] / 2) <= beyond)
      return true;
  }
  return false;
}

static bool is_kept_live(const player *p, int index, bool was_held) {
  return (was_held || p->bonds[index].may_be_kept) && the.places[index].now.kind == the.policy.keep &&
         !the.policy.freezes;
}

/* Whether the player may hold a frozen entity there. It is drawn a little short of where it left the view. */
bool may_keep(const player *p, const char *kind_name, const double at[3]) {
  const policy *rules = &the.policy;
  if (!rules->freezes || (strcmp(kind_name, the.kinds[rules->keep].name) != 0 && !rules->cloaks)) return false;
  place ghost = {.now.kind = (int)strtol(kind_name + 1, NULL, 10), .at = {at[0], at[1], at[2]}};
  for (; ghost.now.layer < 2; ghost.now.layer++)
    if (is_in_view(p, &ghost, HUGE_VAL) && !is_in_view(p, &ghost, -LEAP_MAX)) return true;
  return false;
}

/* A parent comes with a child that is in view or kept, and may stay with one that an earlier policy showed. */
static void find_near(const player *p, const moment *before, bool *is_due) {
  for (int index = 0; index < the.place_count; index++) {
    const place *target = &the.places[index];
    if (!target->now.life) continue;
    bool was_held = target->born != the.tick && before[index].sight[p->index];
    bool stays = is_kept_live(p, index, was_held) || (was_held && the.tick <= migrated_tick());
    if (is_cloaked(&the.policy, p, index) || !is_in_view(p, target, stays ? HUGE_VAL : the.policy.margin + EDGE))
      continue;
    if (!is_in_view(p, target, the.policy.margin + EDGE)) {
      for (int at = target->now.parent; at != NONE; at = the.places[at].now.parent) p->bonds[at].reached = the.tick;
      continue;
    }
    for (int at = index; at != NONE; at = the.places[at].now.parent) p->bonds[at].reached = the.tick;
    if (!is_in_view(p, target, -EDGE)) continue;
    is_due[index] = true;
    for (int at = index; at != NONE; at = the.places[at].now.parent) is_due[at] = true;
  }
}

static unsigned sight_of(const player *p, int index, bool was_held) {
  const place *target = &the.places[index];
  const bond *b = &p->bonds[index];
  if (!is_in_view(p, target, HUGE_VAL)) return 0;
  bool is_near = (b->reached && the.tick - b->reached <= refresh_ticks()) || is_kept_live(p, index, was_held);
  bool lingers = was_held && the.tick <= migrated_tick() &&
                 !(is_cloaked(&the.old_policy, p, index) && is_cloaked(&the.policy, p, index));
  if (!lingers && (!is_near || is_cloaked(&the.policy, p, index))) return 0;
  return MAY_SEE | (target->now.owner == p->id ? AS_OWNER : 0) | (is_teammate(p, &target->now) ? AS_TEAM : 0);
}

static bool has_changed_team(const place *target, const state *before) {
  int team = kind_of(&target->now)->team;
  return target->born != the.tick && team != NONE && before->values[team].integer != target->now.values[team].integer;
}

static void record_sight(player *p, moment *now, const moment *before) {
  bool is_due[PLACES_MAX] = {0};
  if (p->avatar != NONE) {
    memcpy(p->viewpoints->at, the.places[p->avatar].at, sizeof p->viewpoints->at);
    p->viewpoints->layer = the.places[p->avatar].now.layer;
  }
  for (int index = 0; index < the.place_count; index++)
    if (the.places[index].born == the.tick) p->bonds[index] = (bond){.cursors = p->bonds[index].cursors};
  find_near(p, before, is_due);
  for (int index = 0; index < the.place_count; index++) {
    const place *target = &the.places[index];
    const kind *k = kind_of(&target->now);
    bond *b = &p->bonds[index];
    bool is_newborn = target->born == the.tick;
    unsigned sight = target->now.life ? sight_of(p, index, !is_newborn && before[index].sight[p->index]) : 0;
    now[index].sight[p->index] = (uint8_t)sight;
    if (the.policy.freezes && before[index].sight[p->index] && before[index].state->kind == the.policy.keep &&
        (is_newborn || !is_due[index]))
      now[index].may_freeze |= 1U << p->index, b->may_be_kept = !is_newborn;
    /* A parent that goes out of view may leave before a child that has come into view brings it back. */
    bool was_in_view = b->is_in_view;
    b->is_in_view = is_due[index] && is_in_view(p, target, -EDGE);
    /* What came into view just before a reload may enter only when the view moves to the new policy. */
    if (the.tick == the.reloaded && b->due_since > the.tick) b->due_since = b->told_since = 0;
    if (!is_due[index] || (was_in_view && !b->is_in_view))
      b->due_since = 0;
    else if (!b->due_since)
      b->due_since = is_newborn && target->now.parent == NONE && the.tick > migrated_tick()
                         ? the.tick
                         : (int)tl_max(the.tick, migrated_tick()) + refresh_ticks() + 1;
    if (!b->due_since || k->animation == NONE || !is_in_audience(&k->fields[k->animation], sight) ||
        (k->fields[k->animation].options.to == TL_TO_TEAM && has_changed_team(target, before[index].state)))
      b->told_since = 0;
    else if (!b->told_since)
      b->told_since = (int)tl_max(b->due_since, the.tick + (k->fields[k->animation].options.to != TL_TO_ALL));
  }
}

void record_tick(void) {
  moment *now = the.history[the.tick] = take((size_t)the.place_count * sizeof *now);
  const moment *before = the.history[the.tick - 1];
  for (int index = 0; index < the.place_count; index++) {
    place *p = &the.places[index];
    if (p->last.life) now[index].last = memcpy(take(sizeof p->last), &p->last, sizeof p->last);
    p->last.life = 0;
    if (!p->now.life) continue;
    int animation = kind_of(&p->now)->animation, shown = the.tick < p->shot_ends ? p->shot : p->base;
    if (animation != NONE && p->now.values[animation].integer != shown)
      p->now.values[animation].integer = shown, p->has_changed = true;
    size_t size = offsetof(state, values) + (size_t)kind_of(&p->now)->field_count * sizeof(tl_value);
    now[index].state = p->has_changed ? memcpy(take(size), &p->now, size) : before[index].state;
    p->has_changed = false;
    locate(index, p->at);
  }
  for (player *p = the.players; p != the.players + the.player_count; p++)
    if (p->id) record_sight(p, now, before);
}

/* Whether the player has had to hold that entity, on one connection, from that tick until now. */
bool was_due(const player *p, int index, uint32_t life, int tick, bool is_animation) {
  int since = is_animation ? p->bonds[index].told_since : p->bonds[index].due_since;
  return the.places[index].now.life == life && since && since <= tick && p->connected_tick && p->connected_tick < tick;
}
