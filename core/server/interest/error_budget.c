#include "server/interest/error_budget.h"

#include "world/hierarchy.h"

/* A facing's share of a budget, beside a position's 1. */
#define FACING_WEIGHT 0.5

/* An exact field cannot glide, which costs bytes and shows each loss. So a facing may take up to this much of a budget
 * for the least tolerance that a field can have, which is about this many steps in each lane. */
#define FACING_SHARE_MAX 0.6
#define LEAST_STEPS 1.1

/* An arm's bound follows it down only once it is this many classes shorter, which is a quarter of the length. */
enum { SLACK_CLASSES = 4 };

/* ---- Needs, as the family's map holds them ---- */

static float arm_of(tl_need need) {
  uint32_t bits = (uint32_t)need.arm << 16;
  float arm;
  return memcpy(&arm, &bits, sizeof arm), arm;
}

/* It rounds up. */
static uint16_t to_arm(double length) {
  float arm = (float)fmin(length, 1e30);
  uint32_t bits;
  return memcpy(&bits, &arm, sizeof bits), (uint16_t)((bits + UINT16_MAX) >> 16);
}

static uint64_t pack(tl_need need) {
  uint32_t error;
  memcpy(&error, &need.error, sizeof error);
  return need.is_set ? (uint64_t)error << 32 | (uint64_t)need.arm << 16 | (uint64_t)need.offset_class << 8 |
                           (uint64_t)need.has_moved << 1 | 1
                     : 0;
}

static tl_need find_need(const tl_family *family, uint32_t entity, unsigned tag) {
  uint64_t bits = tl_map_get(&family->map, tl_family_key(entity, tag));
  tl_need need = {0, (uint16_t)(bits >> 16), (uint8_t)(bits >> 8), bits >> 1 & 1, bits & 1};
  memcpy(&need.error, &(uint32_t){(uint32_t)(bits >> 32)}, sizeof need.error);
  return need;
}

/* The least error and the longest arm among the needs of the children that the client has. The result is kept until a
 * child changes it, so most reviews look at no child. */
static tl_need need_of_children(const tl_viewer *v, uint32_t parent) {
  tl_family *family = &v->session->view.family;
  tl_need all = find_need(family, parent, TL_TAG_NEED_OF_CHILDREN);
  if (all.is_set || !(tl_family_tiers(family, parent) & ~TL_BIT(TL_ANY_TIER))) return all;
  for (uint32_t child = v->entities[parent].first_child; child; child = v->entities[child].next_sibling) {
    tl_need need = find_need(family, child, TL_TAG_NEED);
    if (!need.is_set || tl_family_parent(family, child) != parent) continue;
    all = (tl_need){all.is_set ? fminf(all.error, need.error) : need.error, (uint16_t)tl_max(all.arm, need.arm),
                    .is_set = true};
  }
  if (all.is_set)
    tl_map_put(v->server->world->memory, &family->map, tl_family_key(parent, TL_TAG_NEED_OF_CHILDREN), pack(all));
  return all;
}

/* Returns the parent if a need that comes or goes may change what its children need of it, and otherwise 0. */
static uint32_t outdate(tl_family *family, uint32_t parent, tl_need need, bool goes) {
  if (!need.is_set) return 0;
  tl_need all = find_need(family, parent, TL_TAG_NEED_OF_CHILDREN);
  bool is_within = goes ? need.error > all.error && need.arm < all.arm : need.error >= all.error && need.arm <= all.arm;
  if (all.is_set && is_within) return 0;
  tl_map_remove(&family->map, tl_family_key(parent, TL_TAG_NEED_OF_CHILDREN));
  return parent;
}

bool tl_family_set_need(tl_memory *memory, tl_family *family, uint32_t child, uint32_t old_parent, uint32_t parent,
                        tl_need need, uint32_t changed[2]) {
  tl_need old = find_need(family, child, TL_TAG_NEED);
  if (!parent) need = (tl_need){0};
  if (pack(old) == pack(need) && old_parent == parent) return true;
  uint64_t key = tl_family_key(child, TL_TAG_NEED);
  bool is_noted = need.is_set && tl_map_put(memory, &family->map, key, pack(need));
  if (!is_noted) tl_map_remove(&family->map, key);
  if (outdate(family, old_parent, old, true)) changed[0] = old_parent;
  if (outdate(family, parent, need, false)) changed[1] = parent;
  return is_noted || !need.is_set;
}

/* ---- A child's offset from its parent ---- */

static tl_field_motion position_motion(const tl_world *world, const tl_entity *entity) {
  return tl_field_motion_of(world, entity, tl_smooth_at(tl_kind_of(world, entity), 0));
}

static bool moved_on(tl_field_motion motion, unsigned ago) {
  return tl_four_bits_of(tl_field_change(motion, ago) != 0);
}

/* The bits in the offset's squared length in steps, now or before this tick's move. */
static uint8_t offset_class(const tl_world *world, const tl_entity *entity, bool is_before) {
  tl_field_motion motion = position_motion(world, entity);
  double squared = 0;
  for (unsigned i = 0; i < motion.width; i++) {
    int64_t fine = entity->lanes[i].number - (is_before ? (int64_t)tl_field_change(motion, 0)[i] : 0);
    squared += tl_square((double)tl_whole_steps(fine, 0));
  }
  int bits;
  return frexp(squared, &bits), (uint8_t)bits;
}

void tl_need_note_move(const tl_server *server, uint32_t child) {
  const tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[child];
  if (!entity->tracks || tl_kind_of(world, entity)->position == TL_NO_FIELD) return;
  tl_field_motion motion = position_motion(world, entity);
  if (!moved_on(motion, 0)) return;
  if (!moved_on(motion, 1) || (tl_world_has_rotation(world, entity->parent) &&
                               offset_class(world, entity, false) != offset_class(world, entity, true)))
    tl_tracks_mark_seeing(&server->tracks, entity, 1, TL_MARK_REVIEW);
}

/* Fills in what a need says of the child's own position, and returns the bound on its offset. The child's past counts
 * only as far as this client has seen it, or dead reckoning would tell. */
static double follow_offset(const tl_viewer *v, uint32_t child, tl_need *need) {
  const tl_world *world = v->server->world;
  const tl_family *family = &v->session->view.family;
  const tl_entity *entity = &v->entities[child];
  tl_need last = tl_family_parent(family, child) == entity->parent ? find_need(family, child, TL_TAG_NEED) : *need;
  need->has_moved = last.has_moved;
  for (unsigned ago = 0; ago < TL_MOTION_TICKS; ago++) need->has_moved |= moved_on(position_motion(world, entity), ago);
  if (!tl_world_has_rotation(world, entity->parent)) return 0;
  uint8_t now = offset_class(world, entity, false);
  need->offset_class = now <= last.offset_class && now + SLACK_CLASSES > last.offset_class ? last.offset_class : now;
  return need->offset_class ? sqrt(ldexp(1, need->offset_class)) / tl_kind_of(world, entity)->fields.items->per_unit
                            : 0;
}

/* ---- Shares ---- */

static double weight_of_ancestors(const tl_viewer *v, uint32_t entity) {
  double weight = 0;
  for (uint32_t at = v->entities[entity].parent; at; at = v->entities[at].parent) {
    const tl_kind *kind = tl_kind_of(v->server->world, &v->entities[at]);
    weight += (kind->position != TL_NO_FIELD) + (kind->orientation != TL_NO_FIELD) * FACING_WEIGHT;
  }
  return weight;
}

/* Narrows a facing to move the end of an arm by a share of a budget, and returns how far it then may. */
static double narrow_facing(const tl_field *field, double tolerance, double arm, double budget, double share,
                            uint8_t *narrowing) {
  double per_step = arm * tl_radians_per_step(field);
  /* A tolerance is kept on the value before it is rounded to a step, but children are placed by the step. */
  double rounding = sqrt(field->width) / 2;
  double steps = budget * share / per_step - rounding, least = LEAST_STEPS * sqrt(field->width);
  if (steps < least && (least + rounding) * per_step <= budget * FACING_SHARE_MAX) steps = least;
  *narrowing = tl_narrowing_to(field, tolerance, steps);
  tolerance = tl_narrowed_tolerance(field, tolerance, *narrowing);
  return tolerance > 0 ? (tolerance + rounding) * per_step : 0;
}

tl_error_share tl_error_share_in_family(const tl_viewer *v, uint32_t entity, const tl_decision *decision) {
  const tl_kind *kind = tl_kind_of(v->server->world, &v->entities[entity]);
  bool shows_position = kind->position != TL_NO_FIELD && kind->visible[tl_relevance_audience(v, entity)] & 1;
  tl_need below = need_of_children(v, entity);
  tl_error_share share = {0};
  if (!below.is_set && !(shows_position && v->entities[entity].parent)) return share;

  const tl_field *fields = kind->fields.items;
  const tl_tier_field *precisions = v->rules->tiers[decision->tier].kinds[kind->index].fields;
  double left = below.is_set ? below.error : HUGE_VAL, arm = arm_of(below), above = weight_of_ancestors(v, entity);
  if (kind->orientation != TL_NO_FIELD && arm > 0)
    left -= narrow_facing(&fields[kind->orientation], precisions[kind->orientation].tolerance, arm, left,
                          FACING_WEIGHT / (FACING_WEIGHT + shows_position + above), &share.narrowing.orientation);
  if (shows_position) {
    /* A predicted entity is sent exactly, but asks of its parents only what its ordinary tier does. */
    const tl_tier_field *own = v->rules->tiers[decision->parents_tier].kinds[kind->index].fields;
    left = fmin(left, own->tolerance / fields->per_unit);
    share.narrowing.position = tl_narrowing_to(fields, precisions->tolerance, left / (1 + above) * fields->per_unit);
    if (v->entities[entity].parent) arm += follow_offset(v, entity, &share.need);
    if (share.need.has_moved)
      left -= tl_narrowed_tolerance(fields, precisions->tolerance, share.narrowing.position) / fields->per_unit;
  }
  share.need.error = (float)tl_bound(left, 0, 1e30);
  share.need.arm = to_arm(arm);
  share.need.is_set = true;
  return share;
}
