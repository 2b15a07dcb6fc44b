/* Between the world's entities and a recording's figures. */
#include <stdio.h>

#include "base/error.h"
#include "replay/recording.h"
#include "server/animation/animator.h"

static bool is_alive(const tl_entity *entity) { return entity->lanes && !(entity->flags & TL_DESPAWNED); }

static void name_state(const tl_field *field, uint8_t state, char name[TL_NAME_MAX + 1]) {
  const char *known = tl_value_name(field, state);
  snprintf(name, TL_NAME_MAX + 1, "%s", known ? known : "");
}

static tl_recorded_entity portray(const tl_world *world, uint32_t index, bool is_whole, int64_t tick,
                                  tl_recorded_animation *pose) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_recorded_entity recorded = {.id = entity->id,
                                 .parent = world->entities.items[entity->parent].id,
                                 .owner = entity->owner,
                                 .kind = kind,
                                 .lanes = entity->lanes,
                                 .animation = pose,
                                 .layer = world->grid.places.items[index].layer};
  recorded.changes =
      (entity->flags & TL_JUMPED ? TL_CHANGE_JUMP : 0U) | (entity->id_was_chosen ? TL_CHANGE_CHOSEN_ID : 0U);
  if (kind->animation == TL_NO_FIELD || !(is_whole || entity->changed >> kind->animation & 1)) return recorded;
  const tl_animator *actor = &world->animators.items[index];
  int64_t began = tl_animation_began(entity->animated);
  name_state(&kind->fields.items[kind->animation], actor->shown, pose->state);
  name_state(&kind->fields.items[kind->animation], actor->base, pose->base);
  pose->began = tick - (world->tick + 1 - began);
  pose->lasts = actor->has_shot && actor->shot_ends != INT64_MAX ? actor->shot_ends - began : 0;
  pose->is_announced = tl_animation_is_logged(entity->animated);
  recorded.changes |= TL_CHANGE_ANIMATION;
  return recorded;
}

/* Whatever changes an entity wakes it. Despawns go first, since an id may be given again within the tick. */
static void record_changes(const tl_world *world, tl_recording_writer *writer, bool of_living, bool of_all) {
  uint32_t count = world->entities.count, words = (uint32_t)tl_min((count + 63) / 64, world->awake.capacity);
  for (uint32_t word = 0; word < words; word++)
    TL_EACH_BIT (bit, of_all ? UINT64_MAX : world->awake.items[word]) {
      uint32_t index = word * 64 + (uint32_t)bit;
      if (index >= count || is_alive(&world->entities.items[index]) != of_living) continue;
      if (!of_living) {
        tl_recording_writer_despawn(writer, index);
        continue;
      }
      tl_recorded_animation pose;
      tl_recorded_entity recorded =
          portray(world, index, !tl_recording_writer_knows(writer, index), writer->tick, &pose);
      tl_recording_writer_update(writer, index, &recorded);
    }
}

static void record_full(const tl_world *world, tl_recording_writer *writer) {
  tl_recording_writer_begin_full(writer, world->schema);
  for (uint32_t index = 1; index < world->entities.count; index++) {
    if (!is_alive(&world->entities.items[index])) continue;
    tl_recorded_animation pose;
    tl_recorded_entity recorded = portray(world, index, true, writer->tick - 1, &pose);
    tl_recording_writer_add_to_full(writer, &recorded);
  }
  tl_recording_writer_end_full(writer);
}

void tl_mirror_record(const tl_world *world, tl_recording_writer *writer, double tick_rate) {
  record_changes(world, writer, false, false);
  record_changes(world, writer, true, writer->tick == 1);
  tl_recording_writer_end_tick(writer);
  if (tl_recording_writer_wants_full(writer, tick_rate)) record_full(world, writer);
}

void tl_mirror_resume(const tl_world *world, tl_recording_writer *writer) {
  tl_recording_writer_forget(writer);
  record_changes(world, writer, true, true);
  tl_recording_writer_skip_tick(writer);
  record_full(world, writer);
}

static bool revisit(const tl_showing *showing, uint32_t index) {
  tl_recorded_world *scene = showing->scene;
  tl_id id = tl_host_world(showing->host)->entities.items[index].id;
  return tl_push(&scene->memory, &scene->changed, id);
}

/* A despawn cuts the links to the entity. Those that the recording makes again, to the same id, are in no record. */
static tl_status remove_entity(const tl_showing *showing, uint32_t index, tl_error *error) {
  const tl_entity *entities = tl_host_world(showing->host)->entities.items, *entity = &entities[index];
  bool has_room = true;
  for (uint32_t i = 0; i < entity->referrers.count; i++) has_room &= revisit(showing, entity->referrers.items[i]);
  for (uint32_t child = entity->first_child; child; child = entities[child].next_sibling)
    has_room &= revisit(showing, child);
  return has_room ? tl_host_despawn(showing->host, entity->id, error) : tl_fail_memory(error);
}

static tl_status remove_gone(const tl_showing *showing, tl_error *error) {
  const tl_world *world = tl_host_world(showing->host);
  const tl_recorded_world *scene = showing->scene;
  for (uint32_t i = 0; i < (showing->is_cut ? world->entities.count : scene->gone.count); i++) {
    uint32_t index = showing->is_cut ? i : tl_world_find(world, scene->gone.items[i]);
    const tl_entity *entity = &world->entities.items[index];
    if (is_alive(entity) && !(showing->is_cut && tl_recorded_world_find(scene, entity->id)))
      TL_TRY(remove_entity(showing, index, error));
  }
  return TL_OK;
}

typedef tl_status pass(const tl_showing *showing, const tl_recorded_entity *recorded, uint32_t index, double share,
                       tl_error *error);

/* Old parents go before any new one comes, or two entities that change places would make a cycle. */
static tl_status prepare(const tl_showing *showing, const tl_recorded_entity *recorded, uint32_t index, double share,
                         tl_error *error) {
  (void)share;
  tl_world *world = tl_host_world(showing->host);
  const tl_kind *kind = showing->matches[recorded->kind->index].kind;
  const tl_entity *entity = &world->entities.items[index];
  if (index && entity->kind == kind->index) {
    if (world->entities.items[entity->parent].id != recorded->parent) tl_world_set_parent(world, index, 0);
    return TL_OK;
  }
  if (index) TL_TRY(remove_entity(showing, index, error));
  return tl_world_spawn(world, kind->name, &(tl_field_value){"id", tl_int((int64_t)recorded->id)}, 1, NULL, error);
}

static void approach(const tl_field *field, const tl_lane *from, double share, tl_lane *lanes) {
  double alignment = 0;
  for (unsigned i = 0; field->type_class == TL_CLASS_ROTATION && i < 4; i++)
    alignment += (double)from[i].number * (double)lanes[i].number;
  int64_t circle = field->circle * TL_FINE;
  for (unsigned i = 0; alignment >= 0 && i < field->width; i++) {
    int64_t number = from[i].number + (int64_t)((double)tl_turn(lanes[i].number - from[i].number, circle) * share);
    lanes[i].number = circle ? tl_modulo(number, circle) : number;
  }
}

static tl_status set_fields(const tl_showing *showing, const tl_recorded_entity *recorded, uint32_t index, double share,
                            tl_error *error) {
  tl_world *world = tl_host_world(showing->host);
  const tl_match *match = &showing->matches[recorded->kind->index];
  const tl_entity *entity = &world->entities.items[index];
  if (!index || entity->kind != match->kind->index) return TL_OK;
  bool glides = share < 1 && !(recorded->changes & (TL_CHANGE_JUMP | TL_CHANGE_SPAWN));
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  memcpy(lanes, entity->lanes, match->kind->lane_count * sizeof *lanes);
  for (uint32_t f = 0; f < recorded->kind->fields.count; f++) {
    const tl_field *field = &match->kind->fields.items[match->fields[f]];
    if (field->type == TL_ANIMATION) continue;
    memcpy(lanes + field->lane, recorded->lanes + recorded->kind->fields.items[f].lane,
           (tl_is_bulk(field->type) ? 1 : field->width) * sizeof *lanes);
    if (glides && tl_is_smooth(field->type)) approach(field, entity->lanes + field->lane, share, lanes + field->lane);
  }
  return tl_world_set_lanes(world, index, tl_fields_differing(match->kind, lanes, entity->lanes), lanes, error);
}

static void set_pose(const tl_showing *showing, const tl_recorded_entity *recorded, uint32_t index) {
  tl_server *server = tl_host_server(showing->host);
  tl_world *world = tl_host_world(showing->host);
  const tl_kind *kind = showing->matches[recorded->kind->index].kind;
  const tl_clip_library *clip_library = &tl_host_policy(showing->host)->rules->clip_library;
  const tl_recorded_animation *pose = recorded->animation;
  int64_t state = *pose->state ? tl_state_named(clip_library, kind, pose->state)
                               : recorded->lanes[recorded->kind->fields.items[recorded->kind->animation].lane].number;
  int64_t began = tl_max(1, world->tick + 1 - (showing->tick - pose->began));
  tl_animator *actor = &world->animators.items[index];
  actor->base = (uint8_t)tl_max(0, tl_state_named(clip_library, kind, pose->base));
  actor->has_shot = pose->lasts > 0;
  actor->shot_ends = began + pose->lasts;
  bool is_news = !showing->is_cut && pose->began == showing->tick;
  tl_animator_start(server, index, (uint8_t)tl_max(0, state), pose->is_announced && is_news && state >= 0);
  if (!is_news) world->entities.items[index].animated = tl_animated(began, false);
}

static tl_status update(const tl_showing *showing, const tl_recorded_entity *recorded, uint32_t index, double share,
                        tl_error *error) {
  tl_world *world = tl_host_world(showing->host);
  const tl_entity *entity = &world->entities.items[index];
  TL_TRY(set_fields(showing, recorded, index, share, error));
  if (recorded->owner && !tl_world_reserve_owners(world, 1)) return tl_fail_memory(error);
  if (showing->is_cut || recorded->changes & TL_CHANGE_LINKS || entity->born > world->tick)
    tl_world_set_owner(world, index, recorded->owner);
  if (world->entities.items[entity->parent].id != recorded->parent ||
      world->grid.places.items[index].layer != recorded->layer) {
    tl_field_value links[] = {{"parent", tl_int((int64_t)recorded->parent)}, {"layer", tl_int(recorded->layer)}};
    TL_TRY(tl_world_set(world, recorded->id, links, TL_COUNT(links), error));
  }
  if (recorded->animation && (showing->is_cut || recorded->changes & TL_CHANGE_ANIMATION || !entity->animated))
    set_pose(showing, recorded, index);
  if (showing->is_cut || recorded->changes & TL_CHANGE_JUMP) {
    tl_world_mark(world, index, TL_JUMPED);
    tl_world_mark_subtree(world, index, TL_RELEVANCE_DIRTY);
  }
  return TL_OK;
}

static tl_status each_changed(const tl_showing *showing, pass *visit, double share, tl_error *error) {
  const tl_recorded_world *scene = showing->scene;
  for (uint32_t i = 0; i < (showing->is_cut ? scene->entities.count : scene->changed.count); i++) {
    const tl_recorded_entity *recorded =
        showing->is_cut ? &scene->entities.items[i] : tl_recorded_world_find(scene, scene->changed.items[i]);
    if (recorded)
      TL_TRY(visit(showing, recorded, tl_world_find(tl_host_world(showing->host), recorded->id), share, error));
  }
  return TL_OK;
}

tl_status tl_mirror_show(const tl_showing *showing, double share, tl_error *error) {
  TL_TRY(remove_gone(showing, error));
  TL_TRY(each_changed(showing, prepare, share, error));
  return each_changed(showing, update, share, error);
}

tl_status tl_mirror_glide(const tl_showing *showing, double share, tl_error *error) {
  return each_changed(showing, set_fields, share, error);
}
