/* Between the world's entities and a recording's figures. */
#include <stdio.h>

#include "base/error.h"
#include "host/recording/recording.h"
#include "replicate/animator.h"

static bool is_alive(const tl_entity *entity) { return entity->lanes && !(entity->flags & TL_DESPAWNED); }

static void name_state(const tl_field *field, uint8_t state, char name[TL_NAME_MAX + 1]) {
  const char *known = tl_value_name(field, state);
  snprintf(name, TL_NAME_MAX + 1, "%s", known ? known : "");
}

static tl_figure portray(const tl_world *world, uint32_t index, bool is_whole, int64_t tick, tl_pose *pose) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_figure figure = {.id = entity->id,
                      .parent = world->entities.items[entity->parent].id,
                      .owner = entity->owner,
                      .kind = kind,
                      .lanes = entity->lanes,
                      .pose = pose,
                      .layer = world->grid.places.items[index].layer};
  figure.news = (entity->flags & TL_JUMPED ? TL_NEWS_JUMP : 0U) | (entity->id_was_chosen ? TL_NEWS_CHOSEN_ID : 0U);
  if (kind->animation == TL_NO_FIELD || !(is_whole || entity->changed >> kind->animation & 1)) return figure;
  const tl_actor *actor = &world->actors.items[index];
  int64_t began = tl_animation_began(entity->animated);
  name_state(&kind->fields.items[kind->animation], actor->shown, pose->state);
  name_state(&kind->fields.items[kind->animation], actor->base, pose->base);
  pose->began = tick - (world->tick + 1 - began);
  pose->lasts = actor->has_shot && actor->shot_ends != INT64_MAX ? actor->shot_ends - began : 0;
  pose->is_announced = tl_animation_is_logged(entity->animated);
  figure.news |= TL_NEWS_POSE;
  return figure;
}

/* Whatever changes an entity wakes it. Despawns go first, since an id may be given again within the tick. */
static void record_changes(const tl_world *world, tl_scribe *scribe, bool of_living, bool of_all) {
  uint32_t count = world->entities.count, words = (uint32_t)tl_min((count + 63) / 64, world->awake.capacity);
  for (uint32_t word = 0; word < words; word++)
    TL_EACH_BIT (bit, of_all ? UINT64_MAX : world->awake.items[word]) {
      uint32_t index = word * 64 + (uint32_t)bit;
      if (index >= count || is_alive(&world->entities.items[index]) != of_living) continue;
      if (!of_living) {
        tl_scribe_despawn(scribe, index);
        continue;
      }
      tl_pose pose;
      tl_figure figure = portray(world, index, !tl_scribe_knows(scribe, index), scribe->tick, &pose);
      tl_scribe_update(scribe, index, &figure);
    }
}

static void record_full(const tl_world *world, tl_scribe *scribe) {
  tl_scribe_begin_full(scribe, world->schema);
  for (uint32_t index = 1; index < world->entities.count; index++) {
    if (!is_alive(&world->entities.items[index])) continue;
    tl_pose pose;
    tl_figure figure = portray(world, index, true, scribe->tick - 1, &pose);
    tl_scribe_restate(scribe, &figure);
  }
  tl_scribe_end_full(scribe);
}

void tl_mirror_record(const tl_world *world, tl_scribe *scribe, double tick_rate) {
  record_changes(world, scribe, false, false);
  record_changes(world, scribe, true, scribe->tick == 1);
  tl_scribe_end_tick(scribe);
  if (tl_scribe_wants_full(scribe, tick_rate)) record_full(world, scribe);
}

void tl_mirror_resume(const tl_world *world, tl_scribe *scribe) {
  tl_scribe_forget(scribe);
  record_changes(world, scribe, true, true);
  tl_scribe_skip_tick(scribe);
  record_full(world, scribe);
}

static bool revisit(const tl_showing *showing, uint32_t index) {
  tl_cast *cast = showing->cast;
  tl_id id = showing->host->world.entities.items[index].id;
  return tl_push(&cast->memory, &cast->changed, id);
}

/* A despawn cuts the links to the entity. Those that the recording makes again, to the same id, are in no record. */
static tl_status remove_entity(const tl_showing *showing, uint32_t index, tl_error *error) {
  const tl_entity *entities = showing->host->world.entities.items, *entity = &entities[index];
  bool has_room = true;
  for (uint32_t i = 0; i < entity->referrers.count; i++) has_room &= revisit(showing, entity->referrers.items[i]);
  for (uint32_t child = entity->first_child; child; child = entities[child].next_sibling)
    has_room &= revisit(showing, child);
  return has_room ? tl_host_despawn(showing->host, entity->id, error) : tl_fail_memory(error);
}

static tl_status remove_gone(const tl_showing *showing, tl_error *error) {
  const tl_world *world = &showing->host->world;
  const tl_cast *cast = showing->cast;
  for (uint32_t i = 0; i < (showing->is_cut ? world->entities.count : cast->gone.count); i++) {
    uint32_t index = showing->is_cut ? i : tl_world_find(world, cast->gone.items[i]);
    const tl_entity *entity = &world->entities.items[index];
    if (is_alive(entity) && !(showing->is_cut && tl_cast_find(cast, entity->id)))
      TL_TRY(remove_entity(showing, index, error));
  }
  return TL_OK;
}

typedef tl_status pass(const tl_showing *showing, const tl_figure *figure, uint32_t index, double share,
                       tl_error *error);

/* Old parents go before any new one comes, or two entities that change places would make a cycle. */
static tl_status prepare(const tl_showing *showing, const tl_figure *figure, uint32_t index, double share,
                         tl_error *error) {
  (void)share;
  tl_world *world = &showing->host->world;
  const tl_kind *kind = showing->matches[figure->kind->index].kind;
  const tl_entity *entity = &world->entities.items[index];
  if (index && entity->kind == kind->index) {
    if (world->entities.items[entity->parent].id != figure->parent) tl_world_set_parent(world, index, 0);
    return TL_OK;
  }
  if (index) TL_TRY(remove_entity(showing, index, error));
  return tl_world_spawn(world, kind->name, &(tl_field_value){"id", tl_int((int64_t)figure->id)}, 1, NULL, error);
}

static void approach(const tl_field *field, const tl_lane *from, double share, tl_lane *lanes) {
  double alignment = 0;
  for (unsigned i = 0; field->type == TL_QUAT && i < 4; i++)
    alignment += (double)from[i].number * (double)lanes[i].number;
  int64_t circle = field->circle * TL_FINE;
  for (unsigned i = 0; alignment >= 0 && i < field->width; i++) {
    int64_t number = from[i].number + (int64_t)((double)tl_turn(lanes[i].number - from[i].number, circle) * share);
    lanes[i].number = circle ? tl_modulo(number, circle) : number;
  }
}

static tl_status set_fields(const tl_showing *showing, const tl_figure *figure, uint32_t index, double share,
                            tl_error *error) {
  tl_world *world = &showing->host->world;
  const tl_match *match = &showing->matches[figure->kind->index];
  const tl_entity *entity = &world->entities.items[index];
  if (!index || entity->kind != match->kind->index) return TL_OK;
  bool glides = share < 1 && !(figure->news & (TL_NEWS_JUMP | TL_NEWS_SPAWN));
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  memcpy(lanes, entity->lanes, match->kind->lane_count * sizeof *lanes);
  for (uint32_t f = 0; f < figure->kind->fields.count; f++) {
    const tl_field *field = &match->kind->fields.items[match->fields[f]];
    if (field->type == TL_ANIMATION) continue;
    memcpy(lanes + field->lane, figure->lanes + figure->kind->fields.items[f].lane,
           (tl_is_bulk(field->type) ? 1 : field->width) * sizeof *lanes);
    if (glides && tl_is_smooth(field->type)) approach(field, entity->lanes + field->lane, share, lanes + field->lane);
  }
  return tl_world_set_lanes(world, index, tl_fields_differing(match->kind, lanes, entity->lanes), lanes, error);
}

static void set_pose(const tl_showing *showing, const tl_figure *figure, uint32_t index) {
  tl_replicator *replicator = &showing->host->replicator;
  tl_world *world = replicator->world;
  const tl_kind *kind = showing->matches[figure->kind->index].kind;
  const tl_repertoire *repertoire = &replicator->rules->repertoire;
  const tl_pose *pose = figure->pose;
  int64_t state = *pose->state ? tl_state_named(repertoire, kind, pose->state)
                               : figure->lanes[figure->kind->fields.items[figure->kind->animation].lane].number;
  int64_t began = tl_max(1, world->tick + 1 - (showing->tick - pose->began));
  tl_actor *actor = &world->actors.items[index];
  actor->base = (uint8_t)tl_max(0, tl_state_named(repertoire, kind, pose->base));
  actor->has_shot = pose->lasts > 0;
  actor->shot_ends = began + pose->lasts;
  bool is_news = !showing->is_cut && pose->began == showing->tick;
  tl_animator_start(replicator, index, (uint8_t)tl_max(0, state), pose->is_announced && is_news && state >= 0);
  if (!is_news) world->entities.items[index].animated = tl_animated(began, false);
}

static tl_status update(const tl_showing *showing, const tl_figure *figure, uint32_t index, double share,
                        tl_error *error) {
  tl_world *world = &showing->host->world;
  const tl_entity *entity = &world->entities.items[index];
  TL_TRY(set_fields(showing, figure, index, share, error));
  if (figure->owner && !tl_world_reserve_owners(world, 1)) return tl_fail_memory(error);
  if (showing->is_cut || figure->news & TL_NEWS_LINKS || entity->born > world->tick)
    tl_world_set_owner(world, index, figure->owner);
  if (world->entities.items[entity->parent].id != figure->parent ||
      world->grid.places.items[index].layer != figure->layer) {
    tl_field_value links[] = {{"parent", tl_int((int64_t)figure->parent)}, {"layer", tl_int(figure->layer)}};
    TL_TRY(tl_world_set(world, figure->id, links, TL_COUNT(links), error));
  }
  if (figure->pose && (showing->is_cut || figure->news & TL_NEWS_POSE || !entity->animated))
    set_pose(showing, figure, index);
  if (showing->is_cut || figure->news & TL_NEWS_JUMP) {
    tl_world_mark(world, index, TL_JUMPED);
    tl_world_mark_family(world, index, TL_ARRIVED);
  }
  return TL_OK;
}

static tl_status each_changed(const tl_showing *showing, pass *visit, double share, tl_error *error) {
  const tl_cast *cast = showing->cast;
  for (uint32_t i = 0; i < (showing->is_cut ? cast->figures.count : cast->changed.count); i++) {
    const tl_figure *figure = showing->is_cut ? &cast->figures.items[i] : tl_cast_find(cast, cast->changed.items[i]);
    if (figure) TL_TRY(visit(showing, figure, tl_world_find(&showing->host->world, figure->id), share, error));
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
