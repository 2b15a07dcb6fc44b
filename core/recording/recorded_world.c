#include "recording/recorded_world.h"

bool tl_recorded_entity_init(tl_memory *memory, tl_recorded_entity *recorded, const tl_kind *kind, bool has_pose) {
  recorded->lanes =
      tl_allocate(memory, (kind->lane_count + 1U) * sizeof(tl_lane) + (has_pose ? sizeof(tl_recorded_animation) : 0));
  if (!recorded->lanes) return false;
  recorded->kind = kind;
  recorded->pose = has_pose ? (tl_recorded_animation *)(recorded->lanes + kind->lane_count) : NULL;
  return true;
}

void tl_recorded_entity_destroy(tl_recorded_entity *recorded) {
  if (recorded->kind) tl_fields_release(recorded->kind, recorded->lanes);
  tl_release(recorded->lanes);
  *recorded = (tl_recorded_entity){0};
}

void tl_out_entity(tl_out *out, const tl_recorded_entity *recorded, uint64_t fields, const tl_lane *before,
                   int64_t tick, tl_id *last_id) {
  tl_out_number(out, recorded->changes);
  tl_out_change(out, recorded->id, *last_id);
  *last_id = recorded->id;
  if (recorded->changes & TL_CHANGE_DESPAWN) return;
  tl_out_number(out, recorded->changes & TL_CHANGE_SPAWN ? recorded->kind->index : fields);
  tl_out_fields(out, recorded->kind, fields, recorded->lanes, before);
  if (recorded->changes & TL_CHANGE_LINKS) {
    tl_out_number(out, recorded->owner);
    tl_out_number(out, recorded->parent);
    tl_out_number(out, recorded->layer);
  }
  if (!(recorded->changes & TL_CHANGE_ANIMATION)) return;
  tl_out_name(out, recorded->pose->state);
  tl_out_name(out, recorded->pose->base);
  tl_out_number(out, (uint64_t)(tick - recorded->pose->began));
  tl_out_number(out, (uint64_t)tl_clamp(recorded->pose->lasts, 0, TL_RECORDED_TICKS_MAX));
  tl_out_number(out, recorded->pose->is_announced);
}

void tl_out_stamp(tl_out *out, const tl_kind *kind, tl_stamp stamp, tl_id *last_id) {
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  memset(lanes, 0, kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, tl_all_fields(kind) & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t allowed = field->circle ? 0 : tl_clamp(0, field->low, field->high);
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      lanes[i].number = allowed * (tl_is_smooth(field->type) ? TL_RECORDED_PARTS : 1);
  }
  const tl_id ids[] = {stamp.tick, stamp.policy_version};
  for (size_t i = 0; i < TL_COUNT(ids); i++) {
    tl_recorded_entity recorded = {.id = ids[i], .kind = kind, .lanes = lanes, .changes = TL_CHANGE_SPAWN};
    tl_out_entity(out, &recorded, tl_all_fields(kind), NULL, 0, last_id);
    recorded.changes = TL_CHANGE_DESPAWN;
    tl_out_entity(out, &recorded, 0, NULL, 0, last_id);
  }
}

tl_stamp tl_recorded_world_stamp(const tl_recorded_world *scene) {
  return scene->gone.count < 2 ? (tl_stamp){0} : (tl_stamp){scene->gone.items[0], scene->gone.items[1]};
}

tl_recorded_entity *tl_recorded_world_find(const tl_recorded_world *scene, tl_id id) {
  uint64_t place = tl_map_get(&scene->place_of, id ^ scene->salt);
  return place ? &scene->entities.items[place - 1] : NULL;
}

static tl_recorded_entity *add(tl_recorded_world *scene, tl_id id, const tl_kind *kind) {
  tl_recorded_entity recorded = {.id = id};
  if (!tl_reserve(&scene->memory, &scene->entities, (size_t)scene->entities.count + 1) ||
      !tl_map_reserve(&scene->memory, &scene->place_of, 1) ||
      !tl_recorded_entity_init(&scene->memory, &recorded, kind, kind->animation != TL_NO_FIELD))
    return NULL;
  scene->entities.items[scene->entities.count++] = recorded;
  tl_map_put(&scene->memory, &scene->place_of, id ^ scene->salt, scene->entities.count);
  scene->spawns++;
  return &scene->entities.items[scene->entities.count - 1];
}

static void drop(tl_recorded_world *scene, tl_recorded_entity *recorded) {
  tl_recorded_entity *last = &scene->entities.items[--scene->entities.count];
  tl_map_probe(&scene->place_of, last->id ^ scene->salt)->value = (uint64_t)(recorded - scene->entities.items) + 1;
  tl_map_remove(&scene->place_of, recorded->id ^ scene->salt);
  tl_recorded_entity_destroy(recorded);
  *recorded = *last;
}

static void take_name(tl_in *in, char name[TL_NAME_MAX + 1]) {
  const char *found = tl_in_name(in, TL_NAME_MAX);
  memcpy(name, found, strlen(found) + 1);
}

static void take_pose(tl_in *in, int64_t tick, tl_recorded_animation *pose) {
  take_name(in, pose->state);
  take_name(in, pose->base);
  pose->began = tick - (int64_t)tl_in_number(in, TL_RECORDED_TICKS_MAX);
  pose->lasts = (int64_t)tl_in_number(in, TL_RECORDED_TICKS_MAX);
  pose->is_announced = tl_in_number(in, 1);
}

static bool take_record(tl_recorded_world *scene, const tl_schema *schema, int64_t tick, tl_in *in, tl_id *id) {
  unsigned changes = (unsigned)tl_in_number(in, TL_CHANGE_ALL);
  *id = tl_in_change(in, *id);
  tl_recorded_entity *recorded = tl_recorded_world_find(scene, *id);
  bool is_spawn = changes & TL_CHANGE_SPAWN;
  if (in->failed || !*id || is_spawn == (recorded != NULL)) return false;
  if (changes == TL_CHANGE_DESPAWN) return drop(scene, recorded), tl_push(&scene->memory, &scene->gone, *id);
  if (is_spawn) recorded = add(scene, *id, &schema->kinds.items[tl_in_number(in, schema->kinds.count - 1)]);
  if (!recorded || changes & TL_CHANGE_DESPAWN || (changes & TL_CHANGE_ANIMATION && !recorded->pose)) return false;
  uint64_t all = tl_all_fields(recorded->kind);
  tl_in_fields(in, &scene->memory, recorded->kind, is_spawn ? all : tl_in_number(in, all), TL_RECORDED_PARTS,
               recorded->lanes);
  if (changes & TL_CHANGE_LINKS) {
    recorded->owner = tl_in_number(in, TL_RECORDED_TICKS_MAX);
    recorded->parent = tl_in_number(in, UINT64_MAX);
    recorded->layer = (uint32_t)tl_in_number(in, UINT32_MAX);
    if (recorded->owner > scene->last_client) scene->last_client = recorded->owner;
  }
  if (changes & TL_CHANGE_ANIMATION) take_pose(in, tick, recorded->pose);
  recorded->changes = changes;
  return !in->failed && tl_push(&scene->memory, &scene->changed, *id);
}

bool tl_recorded_world_read(tl_recorded_world *scene, const tl_schema *schema, int64_t tick, tl_in records) {
  for (uint32_t i = 0; i < scene->changed.count; i++) {
    tl_recorded_entity *recorded = tl_recorded_world_find(scene, scene->changed.items[i]);
    if (recorded) recorded->changes = 0;
  }
  scene->changed.count = scene->gone.count = 0;
  for (tl_id id = 0; records.at != records.end;)
    if (!take_record(scene, schema, tick, &records, &id)) return false;
  return !records.failed;
}

bool tl_recorded_worlds_agree(const tl_recorded_world *a, const tl_recorded_world *b) {
  for (uint32_t i = 0; i < a->entities.count; i++) {
    const tl_recorded_entity *one = &a->entities.items[i], *other = tl_recorded_world_find(b, one->id);
    if (!other || one->kind != other->kind || one->owner != other->owner || one->parent != other->parent ||
        one->layer != other->layer || tl_fields_differing(one->kind, one->lanes, other->lanes))
      return false;
  }
  return a->entities.count == b->entities.count;
}

void tl_recorded_world_clear(tl_recorded_world *scene) {
  for (uint32_t i = 0; i < scene->entities.count; i++) tl_recorded_entity_destroy(&scene->entities.items[i]);
  tl_release(scene->entities.items);
  tl_release(scene->changed.items);
  tl_release(scene->gone.items);
  tl_map_destroy(&scene->place_of);
  *scene = (tl_recorded_world){.salt = scene->salt, .spawns = scene->spawns, .last_client = scene->last_client};
}
