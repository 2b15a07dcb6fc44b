#include "recording/recorded_world.h"

/* The flags of a recorded animation. */
enum { IS_LOGGED = 1, HAS_SPEEDS = 2, CONTINUES = 4 };

bool tl_recorded_entity_init(tl_memory *memory, tl_recorded_entity *entity, const tl_kind *kind, bool has_animations) {
  TL_ASSERT(!entity->lanes);
  unsigned layers = has_animations ? kind->animation_count : 0;
  entity->lanes = tl_allocate(memory, (kind->lane_count + 1U) * sizeof(tl_lane) + layers * sizeof *entity->animations);
  if (!entity->lanes) return false;
  entity->kind = kind;
  entity->animations = layers ? (tl_recorded_animation *)(entity->lanes + kind->lane_count) : NULL;
  for (unsigned i = 0; i < layers; i++)
    entity->animations[i].cue.speed = entity->animations[i].base_speed = TL_USUAL_SPEED;
  return true;
}

void tl_recorded_entity_destroy(tl_recorded_entity *entity) {
  if (entity->kind) tl_fields_release(entity->kind, entity->lanes);
  tl_release(entity->lanes);
  *entity = (tl_recorded_entity){0};
}

static void write_animation(tl_byte_writer *out, int64_t tick, const tl_recorded_animation *animation) {
  const tl_cue *cue = &animation->cue;
  bool has_speeds = tl_cue_is_paced(*cue) || animation->base_speed != TL_USUAL_SPEED;
  tl_write_name(out, animation->state);
  tl_write_name(out, animation->base);
  tl_write_varint(out, (uint64_t)(tick - cue->tick));
  tl_write_varint(out, (uint64_t)tl_clamp(animation->lasts, 0, TL_RECORDED_TICKS_MAX));
  tl_write_varint(out, (cue->is_logged ? IS_LOGGED : 0U) | (has_speeds ? HAS_SPEEDS : 0U) |
                           (animation->continues ? CONTINUES : 0U));
  if (!has_speeds) return;
  tl_write_varint(out, cue->speed);
  tl_write_varint(out, cue->phase);
  tl_write_varint(out, animation->base_speed);
}

void tl_write_record(tl_byte_writer *out, const tl_recorded_entity *entity, uint64_t fields, const tl_lane *before,
                     int64_t tick, uint64_t *last_number) {
  tl_write_varint(out, entity->changes);
  tl_write_delta(out, entity->number, *last_number);
  *last_number = entity->number;
  if (entity->changes & TL_CHANGE_SPAWN) tl_write_varint(out, entity->id);
  if (entity->changes & TL_CHANGE_DESPAWN) return;
  tl_write_varint(out, entity->changes & TL_CHANGE_SPAWN ? entity->kind->index : fields);
  tl_write_lanes(out, entity->kind, fields, entity->lanes, before);
  if (entity->changes & TL_CHANGE_LINKS) {
    tl_write_varint(out, entity->owner);
    tl_write_varint(out, entity->parent);
    tl_write_varint(out, entity->layer);
  }
  if (!(entity->changes & TL_CHANGE_ANIMATION)) return;
  TL_ASSERT(entity->animations && entity->animated);
  if (entity->kind->animation_count > 1) tl_write_varint(out, entity->animated);
  TL_EACH_BIT (f, entity->animated)
    write_animation(out, tick, &entity->animations[entity->kind->fields.items[f].layer]);
}

void tl_write_label(tl_byte_writer *out, const tl_kind *kind, tl_full_state_label label, uint64_t *last_number) {
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  memset(lanes, 0, kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, tl_all_fields(kind) & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t allowed = field->circle ? 0 : tl_clamp(0, field->low, field->high);
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      lanes[i].number = allowed * (tl_is_smooth(field->type) ? TL_RECORDED_PARTS : 1);
  }
  const tl_id ids[] = {label.tick, label.policy_version};
  for (size_t i = 0; i < TL_COUNT(ids); i++) {
    tl_recorded_entity entity = {.id = ids[i], .kind = kind, .lanes = lanes, .changes = TL_CHANGE_SPAWN};
    tl_write_record(out, &entity, tl_all_fields(kind), NULL, 0, last_number);
    entity.changes = TL_CHANGE_DESPAWN;
    tl_write_record(out, &entity, 0, NULL, 0, last_number);
  }
}

tl_full_state_label tl_recorded_world_label(const tl_recorded_world *world) {
  return world->gone.count < 2 ? (tl_full_state_label){0}
                               : (tl_full_state_label){world->gone.items[0], world->gone.items[1]};
}

tl_recorded_entity *tl_recorded_world_find(const tl_recorded_world *world, tl_id id) {
  uint64_t position = tl_map_get(&world->index_of, id ^ world->salt);
  return position ? &world->entities.items[position - 1] : NULL;
}

static tl_recorded_entity *add_entity(tl_recorded_world *world, tl_id id, uint64_t number, const tl_kind *kind) {
  TL_ASSERT(id && world->index_of.count == world->entities.count);
  tl_recorded_entity entity = {.id = id, .number = world->lacks_numbers ? 0 : number};
  if (!tl_reserve(&world->memory, &world->entities, (size_t)world->entities.count + 1) ||
      !tl_map_reserve(&world->memory, &world->index_of, 1) ||
      (!world->lacks_numbers && !tl_map_put(&world->memory, &world->id_of, number ^ world->salt, id)) ||
      !tl_recorded_entity_init(&world->memory, &entity, kind, true))
    return NULL;
  world->entities.items[world->entities.count++] = entity;
  tl_map_put(&world->memory, &world->index_of, id ^ world->salt, world->entities.count);
  world->spawns++;
  return &world->entities.items[world->entities.count - 1];
}

static void remove_entity(tl_recorded_world *world, tl_recorded_entity *entity) {
  TL_ASSERT(tl_recorded_world_find(world, entity->id) == entity);
  tl_recorded_entity *last = &world->entities.items[--world->entities.count];
  tl_map_probe(&world->index_of, last->id ^ world->salt)->value = (uint64_t)(entity - world->entities.items) + 1;
  tl_map_remove(&world->index_of, entity->id ^ world->salt);
  if (!world->lacks_numbers) tl_map_remove(&world->id_of, entity->number ^ world->salt);
  tl_recorded_entity_destroy(entity);
  *entity = *last;
}

static void read_name(tl_byte_reader *in, char name[TL_NAME_MAX + 1]) {
  const char *found = tl_read_name(in, TL_NAME_MAX);
  memcpy(name, found, strlen(found) + 1);
}

static void read_animation(tl_byte_reader *in, int64_t tick, tl_recorded_animation *animation) {
  read_name(in, animation->state);
  read_name(in, animation->base);
  tl_cue *cue = &animation->cue;
  *cue = (tl_cue){.tick = tick - (int64_t)tl_read_varint(in, TL_RECORDED_TICKS_MAX), .speed = TL_USUAL_SPEED};
  animation->lasts = (int64_t)tl_read_varint(in, TL_RECORDED_TICKS_MAX);
  uint64_t flags = tl_read_varint(in, IS_LOGGED | HAS_SPEEDS | CONTINUES);
  cue->is_logged = flags & IS_LOGGED;
  animation->continues = flags & CONTINUES;
  animation->base_speed = TL_USUAL_SPEED;
  if (!(flags & HAS_SPEEDS)) return;
  cue->speed = (uint16_t)tl_read_varint(in, TL_SPEED_MAX);
  cue->phase = (uint32_t)tl_read_varint(in, TL_PHASE_LIMIT - 1);
  animation->base_speed = (uint16_t)tl_read_varint(in, TL_SPEED_MAX);
}

static void read_animations(tl_byte_reader *in, int64_t tick, tl_recorded_entity *entity) {
  const tl_kind *kind = entity->kind;
  entity->animated = kind->animation_count > 1 ? tl_read_varint(in, UINT64_MAX) : kind->animations;
  in->failed |= (entity->animated & ~kind->animations) != 0;
  TL_EACH_BIT (f, entity->animated & kind->animations)
    read_animation(in, tick, &entity->animations[kind->fields.items[f].layer]);
}

/* 0 unless the number is in use, or in a spawn is free. */
static tl_id read_id(const tl_recorded_world *world, tl_byte_reader *in, uint64_t number, bool is_spawn) {
  if (world->lacks_numbers) return number;
  tl_id known = tl_map_get(&world->id_of, number ^ world->salt);
  return !is_spawn ? known : known ? 0 : tl_read_varint(in, UINT64_MAX);
}

static bool read_record(tl_recorded_world *world, const tl_schema *schema, int64_t tick, tl_byte_reader *in,
                        uint64_t *number) {
  unsigned changes = (unsigned)tl_read_varint(in, TL_CHANGE_ALL);
  bool is_spawn = changes & TL_CHANGE_SPAWN;
  *number = tl_read_delta(in, *number);
  tl_id id = read_id(world, in, *number, is_spawn);
  tl_recorded_entity *entity = tl_recorded_world_find(world, id);
  if (in->failed || !id || is_spawn == (entity != NULL)) return false;
  if (changes == TL_CHANGE_DESPAWN) return remove_entity(world, entity), tl_push(&world->memory, &world->gone, id);
  if (is_spawn)
    entity = add_entity(world, id, *number, &schema->kinds.items[tl_read_varint(in, schema->kinds.count - 1)]);
  if (!entity || changes & TL_CHANGE_DESPAWN || (changes & TL_CHANGE_ANIMATION && !entity->animations)) return false;
  uint64_t all = tl_all_fields(entity->kind);
  tl_read_lanes(in, &world->memory, entity->kind, is_spawn ? all : tl_read_varint(in, all), TL_RECORDED_PARTS,
                entity->lanes);
  if (changes & TL_CHANGE_LINKS) {
    entity->owner = tl_read_varint(in, TL_RECORDED_TICKS_MAX);
    entity->parent = tl_read_varint(in, UINT64_MAX);
    entity->layer = (uint32_t)tl_read_varint(in, UINT32_MAX);
    if (entity->owner > world->last_client) world->last_client = entity->owner;
  }
  if (changes & TL_CHANGE_ANIMATION) read_animations(in, tick, entity);
  entity->changes = changes;
  return !in->failed && tl_push(&world->memory, &world->changed, id);
}

bool tl_recorded_world_read(tl_recorded_world *world, const tl_schema *schema, int64_t tick, tl_byte_reader records) {
  for (uint32_t i = 0; i < world->changed.count; i++) {
    tl_recorded_entity *entity = tl_recorded_world_find(world, world->changed.items[i]);
    if (entity) entity->changes = 0;
  }
  world->changed.count = world->gone.count = 0;
  for (uint64_t number = 0; records.at != records.end;)
    if (!read_record(world, schema, tick, &records, &number)) return false;
  return !records.failed;
}

bool tl_recorded_worlds_agree(const tl_recorded_world *a, const tl_recorded_world *b) {
  for (uint32_t i = 0; i < a->entities.count; i++) {
    const tl_recorded_entity *one = &a->entities.items[i], *other = tl_recorded_world_find(b, one->id);
    if (!other || one->number != other->number || one->kind != other->kind || one->owner != other->owner ||
        one->parent != other->parent || one->layer != other->layer ||
        tl_fields_differing(one->kind, one->lanes, other->lanes))
      return false;
  }
  return a->entities.count == b->entities.count;
}

void tl_recorded_world_clear(tl_recorded_world *world) {
  for (uint32_t i = 0; i < world->entities.count; i++) tl_recorded_entity_destroy(&world->entities.items[i]);
  tl_release_all(world->entities.items, world->changed.items, world->gone.items);
  tl_map_destroy(&world->index_of);
  tl_map_destroy(&world->id_of);
  *world = (tl_recorded_world){.memory = world->memory,
                               .lacks_numbers = world->lacks_numbers,
                               .salt = world->salt,
                               .spawns = world->spawns,
                               .last_client = world->last_client};
}
