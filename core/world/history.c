#include "world/history.h"

/* A snapshot of one entity. It holds from its tick until the entity's next snapshot. */
struct tl_past_state {
  tl_past_state *older; /* of the same entity */
  tl_past_state *next;  /* in the order taken */
  int64_t tick;
  tl_past_pose pose;
  tl_client_id owner;
  tl_id parent;
  uint16_t kind;
  bool is_queued; /* is in the list that starts at the history's `first` */
  bool is_final;  /* its entity has despawned */
  tl_lane lanes[];
};

/* An entity at a fractional tick: `share` of the way from one snapshot to another, which may be the same. */
typedef struct snapshot_pair {
  const tl_past_state *from, *to;
  double share;
} snapshot_pair;

tl_history *tl_history_create(tl_world *world) {
  uint32_t kind_count = world->schema->kinds.count;
  tl_history *history = tl_allocate(world->memory, sizeof *history + kind_count * sizeof(tl_pool));
  if (!history) return NULL;
  history->pools = (tl_pool *)(history + 1);
  for (uint32_t k = 0; k < kind_count; k++)
    history->pools[k].block_size = sizeof(tl_past_state) + world->schema->kinds.items[k].lane_count * sizeof(tl_lane);
  return history;
}

static void release(tl_history *history, tl_world *world, tl_past_state *snapshot) {
  TL_ASSERT(!snapshot->is_queued && !snapshot->older);
  tl_fields_release(&world->schema->kinds.items[snapshot->kind], snapshot->lanes);
  tl_pool_give(&history->pools[snapshot->kind], snapshot);
}

/* A snapshot that is as old as the oldest tick makes the one before it needless. */
static void forget_before(tl_history *history, tl_world *world, int64_t tick) {
  while (history->first && history->first->tick <= tick) {
    tl_past_state *snapshot = history->first;
    history->first = snapshot->next;
    if (snapshot->older) release(history, world, snapshot->older);
    snapshot->older = NULL;
    snapshot->is_queued = false;
    if (snapshot->is_final) release(history, world, snapshot);
  }
}

static void end_lifetime(tl_history *history, tl_world *world, uint32_t index) {
  tl_past_state *snapshot = history->newest.items[index];
  history->newest.items[index] = NULL;
  if (!snapshot) return;
  snapshot->is_final = true;
  if (!snapshot->is_queued) release(history, world, snapshot);
}

void tl_history_clear(tl_history *history, tl_world *world) {
  for (uint32_t index = 0; index < history->newest.count; index++) end_lifetime(history, world, index);
  forget_before(history, world, INT64_MAX);
  history->newest.count = 0;
  history->oldest_tick = 0;
}

void tl_history_destroy(tl_history *history, tl_world *world) {
  if (!history) return;
  tl_history_clear(history, world);
  for (uint32_t k = 0; k < world->schema->kinds.count; k++) tl_pool_destroy(&history->pools[k]);
  tl_release_all(history->newest.items, history);
}

static tl_past_state *take_snapshot(tl_history *history, tl_world *world, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_ASSERT(index < history->newest.count);
  tl_past_state *older = history->newest.items[index];
  if (older && older->tick > world->tick) return older;
  tl_past_state *snapshot = tl_pool_take(world->memory, &history->pools[entity->kind]);
  if (!snapshot) return NULL;
  *snapshot = (tl_past_state){.older = older,
                              .tick = world->tick + 1,
                              .pose = {.placed = TL_IDENTITY,
                                       .jumped = older ? older->pose.jumped : TL_NEVER,
                                       .layer = world->grid.places.items[index].layer},
                              .owner = entity->owner,
                              .parent = world->entities.items[entity->parent].id,
                              .kind = entity->kind,
                              .is_queued = true};
  snapshot->pose.has_parent = entity->parent;
  snapshot->pose.has_rotation = tl_world_has_rotation(world, index);
  if (snapshot->pose.has_rotation)
    snapshot->pose.placed = tl_world_transform(world, index);
  else
    tl_world_position(world, index, snapshot->pose.placed.at);
  memcpy(snapshot->lanes, entity->lanes, kind->lane_count * sizeof(tl_lane));
  TL_EACH_BIT (f, kind->bulk) tl_blob_retain(snapshot->lanes[kind->fields.items[f].lane].blob);
  *(history->first ? &history->last->next : &history->first) = snapshot;
  return history->last = history->newest.items[index] = snapshot;
}

/* Children are recorded with their parent, so that a pose in the world never needs a parent that may be gone. */
static bool record_subtree(tl_history *history, tl_world *world, uint32_t index, bool jumps) {
  tl_past_state *snapshot = take_snapshot(history, world, index);
  if (!snapshot) return false;
  if (jumps) snapshot->pose.jumped = snapshot->tick;
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    if (!record_subtree(history, world, child, jumps)) return false;
  return true;
}

static bool record_changes(tl_history *history, tl_world *world) {
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  for (uint32_t word = 0; word < words; word++) {
    TL_EACH_BIT (bit, world->awake.items[word]) {
      uint32_t index = word * 64 + (uint32_t)bit;
      const tl_entity *entity = &world->entities.items[index];
      if (entity->flags & TL_DESPAWNED)
        end_lifetime(history, world, index);
      else if ((entity->changed || entity->flags) && !record_subtree(history, world, index, entity->flags & TL_JUMPED))
        return false;
    }
  }
  return true;
}

static bool record_everything(tl_history *history, tl_world *world) {
  history->oldest_tick = world->tick + 1;
  for (uint32_t index = 1; index < world->entities.count; index++)
    if (tl_is_live(&world->entities.items[index]) && !take_snapshot(history, world, index)) return false;
  return true;
}

void tl_history_record(tl_history *history, tl_world *world, int64_t span) {
  bool has_room = tl_reserve(world->memory, &history->newest, world->entities.count);
  if (has_room) history->newest.count = world->entities.count;
  if (!has_room || !(history->oldest_tick ? record_changes : record_everything)(history, world)) {
    tl_history_clear(history, world);
    return;
  }
  history->oldest_tick = tl_max(history->oldest_tick, world->tick + 1 - span);
  forget_before(history, world, history->oldest_tick);
}

static bool find_pair(const tl_history *history, uint32_t index, double tick, snapshot_pair *found) {
  if (index >= history->newest.count || tick < (double)history->oldest_tick) return false;
  const tl_past_state *from = history->newest.items[index], *to = NULL;
  while (from && (double)from->tick > tick) to = from, from = from->older;
  if (!from) return false;
  TL_ASSERT(!to || to->tick > from->tick);
  /* A change takes one tick, however long the rest before it was. */
  bool is_under_way = to && tick > (double)(to->tick - 1) && to->pose.jumped == from->pose.jumped;
  *found = is_under_way ? (snapshot_pair){from, to, tick - (double)(to->tick - 1)} : (snapshot_pair){from, from, 0};
  return true;
}

/* In steps. Angles and quaternions turn the short way. */
static void blend_field(const tl_field *field, snapshot_pair pair, double *steps) {
  const tl_lane *from = pair.from->lanes + field->lane, *to = pair.to->lanes + field->lane;
  bool is_rotation = field->type_class == TL_CLASS_ROTATION;
  double dot = 0, length_squared = 0;
  for (unsigned i = 0; is_rotation && i < 4; i++) dot += (double)from[i].number * (double)to[i].number;
  for (unsigned i = 0; i < field->width; i++) {
    int64_t start = tl_steps_of(field, from[i].number), end = tl_steps_of(field, to[i].number);
    steps[i] = (double)start + (double)tl_turn((dot < 0 ? -end : end) - start, field->circle) * pair.share;
    length_squared += steps[i] * steps[i];
  }
  if (field->circle) steps[0] -= (double)field->circle * floor(steps[0] / (double)field->circle);
  for (unsigned i = 0; is_rotation && pair.share > 0 && i < field->width; i++)
    steps[i] *= field->per_unit / sqrt(length_squared);
}

static tl_transform blend_placed(snapshot_pair pair) {
  const tl_transform *to = &pair.to->pose.placed;
  tl_transform blended = pair.from->pose.placed;
  for (unsigned i = 0; i < 3; i++) blended.at[i] += (to->at[i] - blended.at[i]) * pair.share;
  if (pair.share == 0 || !pair.from->pose.has_rotation) return blended;
  double sign = tl_dot(blended.rotation, to->rotation, 4) < 0 ? -1 : 1;
  for (unsigned i = 0; i < 4; i++) blended.rotation[i] += (sign * to->rotation[i] - blended.rotation[i]) * pair.share;
  tl_rotation_normalize(blended.rotation);
  return blended;
}

static tl_transform blend_link(const tl_world *world, snapshot_pair pair, uint32_t *parent) {
  *parent = pair.from->parent ? tl_world_find(world, pair.from->parent) : 0;
  /* A later entity may have the parent's id. */
  if (world->entities.items[*parent].born > pair.from->tick) *parent = 0;
  if (!*parent && (pair.from->parent || !pair.from->pose.has_rotation)) return blend_placed(pair);
  const tl_kind *kind = &world->schema->kinds.items[pair.from->kind];
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  TL_EACH_BIT (f, tl_placing_fields(kind))
    blend_field(&kind->fields.items[f], pair, steps + kind->fields.items[f].lane);
  return tl_transform_of(kind, steps);
}

bool tl_history_link(const tl_history *history, const tl_world *world, uint32_t index, double tick, uint32_t *parent,
                     tl_transform *local) {
  snapshot_pair pair;
  if (!find_pair(history, index, tick, &pair)) return false;
  *local = blend_link(world, pair, parent);
  return true;
}

/* Between two ticks, the child of a turning parent follows an arc. So each level is blended by itself. */
static tl_transform blend_pose(const tl_history *history, const tl_world *world, snapshot_pair pair, double tick) {
  if (pair.share == 0 || !pair.from->pose.has_rotation) return blend_placed(pair);
  uint32_t parent;
  tl_transform placed = blend_link(world, pair, &parent), above;
  while (parent) {
    if (!tl_history_link(history, world, parent, tick, &parent, &above)) return blend_placed(pair);
    placed = tl_transform_compose(&above, &placed);
  }
  return placed;
}

bool tl_history_pose(const tl_history *history, const tl_world *world, uint32_t index, double tick,
                     tl_past_pose *pose) {
  snapshot_pair pair;
  if (!find_pair(history, index, tick, &pair)) return false;
  *pose = pair.from->pose;
  pose->placed = blend_pose(history, world, pair, tick);
  return true;
}

const tl_state *tl_history_get(const tl_history *history, tl_world *world, uint32_t index, double tick) {
  snapshot_pair pair;
  if (!find_pair(history, index, tick, &pair)) return NULL;
  const tl_kind *kind = &world->schema->kinds.items[pair.from->kind];
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX] = {0};
  TL_EACH_BIT (f, kind->smooth) blend_field(&kind->fields.items[f], pair, steps + kind->fields.items[f].lane);
  tl_state_buffer *buffer = tl_state_ring_take(world->memory, &world->states);
  if (!tl_state_buffer_fill(world->memory, buffer, kind, tl_all_fields(kind), steps, pair.from->lanes)) return NULL;
  tl_state *state = &buffer->state;
  state->id = world->entities.items[index].id;
  state->owner = pair.from->owner;
  state->parent = pair.from->parent;
  state->layer = pair.from->pose.layer;
  state->has_rotation = pair.from->pose.has_rotation;
  tl_transform placed = blend_pose(history, world, pair, tick);
  memcpy(state->world_position, placed.at, sizeof placed.at);
  memcpy(state->world_rotation, placed.rotation, sizeof placed.rotation);
  return state;
}
