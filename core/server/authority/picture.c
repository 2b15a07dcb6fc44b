#include "server/authority/picture.h"

/* A change of velocity shows in a slow tier's picture for a period until it is sent, and up to three more while the
 * correction fades. With the period before it, that is how many are compared. */
enum { PERIODS_COMPARED = 5 };
#define COMPARED_SECONDS_MAX 2.0

double tl_picture_lookback(const tl_rules *rules) {
  uint32_t slowest = 0;
  for (uint32_t t = 0; t < rules->tier_count; t++)
    slowest = (uint32_t)tl_max(slowest, tl_whole_ticks(rules->tiers[t].period));
  return slowest > 1 ? fmin(PERIODS_COMPARED * (double)slowest, COMPARED_SECONDS_MAX * rules->tick_rate) : 0;
}

static const tl_track *track_of(const tl_picture *picture, uint32_t entity) {
  uint32_t place = tl_slot_of(picture->session, entity);
  return place ? tl_slot_at(picture->session, place - 1)->track : NULL;
}

unsigned tl_picture_tier(const tl_picture *picture, uint32_t entity) {
  const tl_track *track = track_of(picture, entity);
  return track ? track->tier : TL_NO_TIER;
}

/* An avatar that its client neither predicts nor writes is drawn in the past, like any other entity. */
static bool leads_avatar(const tl_picture *picture) {
  const tl_server *server = picture->server;
  const tl_entity *avatar = &server->world->entities.items[picture->session->player.avatar];
  return server->rules->predicts || tl_write_rule(server, avatar->kind)->writable & 1;
}

static double tick_of(const tl_picture *picture, uint32_t entity, unsigned tier) {
  if (entity == picture->session->player.avatar && leads_avatar(picture)) return TL_PRESENT;
  return tier == picture->server->rules->predicted_tier ? picture->predicted_tick : picture->drawn_tick;
}

/* A parent that is newer than its tick is taken as it is now. */
static tl_transform compose_levels(const tl_picture *picture, uint32_t entity, unsigned tier) {
  const tl_world *world = picture->server->world;
  tl_transform placed = TL_IDENTITY, local;
  /* Links from different times may form a circle. */
  for (unsigned depth = 0; entity && depth <= TL_PARENT_DEPTH_MAX; depth++) {
    double tick = tick_of(picture, entity, depth ? tl_picture_tier(picture, entity) : tier);
    uint32_t parent = world->entities.items[entity].parent;
    if (tick == TL_PRESENT || !tl_history_link(picture->history, world, entity, tick, &parent, &local))
      local = tl_world_local_transform(world, entity);
    placed = tl_transform_compose(&local, &placed);
    entity = parent;
  }
  return placed;
}

bool tl_picture_pose(const tl_picture *picture, uint32_t entity, unsigned tier, tl_past_pose *pose) {
  const tl_world *world = picture->server->world;
  double tick = tick_of(picture, entity, tier);
  if (tick == TL_PRESENT)
    *pose = (tl_past_pose){.jumped = TL_NEVER, .layer = world->grid.places.items[entity].layer};
  else if (!tl_history_pose(picture->history, world, entity, tick, pose))
    return false;
  if (tick == TL_PRESENT || pose->has_parent) pose->placed = compose_levels(picture, entity, tier);
  return true;
}

/* What a tier's rate adds to its tolerance: the most by which the entity's moves in its last periods differ. That is
 * nothing for a steady run, which the client predicts. */
static double acceleration_before(const tl_picture *picture, uint32_t entity, uint32_t period) {
  const tl_world *world = picture->server->world;
  double moves[PERIODS_COMPARED][3], most = 0, tick = picture->drawn_tick;
  tl_past_pose later, earlier;
  if (period <= 1 || tick == TL_PRESENT || !tl_history_pose(picture->history, world, entity, tick, &later)) return 0;
  for (unsigned age = 0; age < PERIODS_COMPARED; age++) {
    if (!tl_history_pose(picture->history, world, entity, tick - (double)period * (age + 1), &earlier) ||
        earlier.jumped != later.jumped)
      break;
    for (unsigned i = 0; i < 3; i++) moves[age][i] = later.placed.at[i] - earlier.placed.at[i];
    for (unsigned other = 0; other < age; other++)
      most = fmax(most, sqrt(tl_distance_squared(moves[age], moves[other])));
    later = earlier;
  }
  return most;
}

static void allow_for_facing(const tl_picture *picture, uint32_t entity, unsigned tier, tl_narrowing narrowing,
                             tl_picture_error *allowance) {
  const tl_world *world = picture->server->world;
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[entity]);
  if (kind->orientation == TL_NO_FIELD) return;
  const tl_field *field = &kind->fields.items[kind->orientation];
  double steps = tl_tier_at(picture->server->rules, tier)->kinds[kind->index].fields[kind->orientation].tolerance;
  allowance->radians += tl_narrowed_tolerance(field, steps, narrowing.orientation) * tl_radians_per_step(field);
  allowance->may_tilt |= !field->circle;
}

tl_picture_error tl_picture_allowance(const tl_picture *picture, const tl_sighting *sighting) {
  const tl_world *world = picture->server->world;
  const tl_entity *entity = &world->entities.items[sighting->entity];
  /* A sighting from before a reload may name a tier of the old rules. */
  const tl_tier *tier = tl_tier_at(picture->server->rules, sighting->tier);
  tl_picture_error allowance = {.distance = tier->kinds[entity->kind].fields->tolerance /
                                            tl_kind_of(world, entity)->fields.items->per_unit};
  allowance.distance += acceleration_before(picture, sighting->entity, tl_whole_ticks(tier->period));
  allow_for_facing(picture, sighting->entity, sighting->tier, sighting->narrowing, &allowance);
  for (uint32_t above = entity->parent; above; above = world->entities.items[above].parent) {
    const tl_track *track = track_of(picture, above);
    if (track) allow_for_facing(picture, above, track->tier, track->narrowing, &allowance);
  }
  return allowance;
}
