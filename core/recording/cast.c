#include "recording/cast.h"

bool tl_figure_init(tl_memory *memory, tl_figure *figure, const tl_kind *kind, bool has_pose) {
  figure->lanes = tl_allocate(memory, (kind->lane_count + 1U) * sizeof(tl_lane) + (has_pose ? sizeof(tl_pose) : 0));
  if (!figure->lanes) return false;
  figure->kind = kind;
  figure->pose = has_pose ? (tl_pose *)(figure->lanes + kind->lane_count) : NULL;
  return true;
}

void tl_figure_destroy(tl_figure *figure) {
  if (figure->kind) tl_fields_release(figure->kind, figure->lanes);
  tl_release(figure->lanes);
  *figure = (tl_figure){0};
}

void tl_out_figure(tl_out *out, const tl_figure *figure, uint64_t fields, const tl_lane *before, int64_t tick,
                   tl_id *last_id) {
  tl_out_number(out, figure->news);
  tl_out_change(out, figure->id, *last_id);
  *last_id = figure->id;
  if (figure->news & TL_NEWS_DESPAWN) return;
  tl_out_number(out, figure->news & TL_NEWS_SPAWN ? figure->kind->index : fields);
  tl_out_fields(out, figure->kind, fields, figure->lanes, before);
  if (figure->news & TL_NEWS_LINKS) {
    tl_out_number(out, figure->owner);
    tl_out_number(out, figure->parent);
    tl_out_number(out, figure->layer);
  }
  if (!(figure->news & TL_NEWS_POSE)) return;
  tl_out_name(out, figure->pose->state);
  tl_out_name(out, figure->pose->base);
  tl_out_number(out, (uint64_t)(tick - figure->pose->began));
  tl_out_number(out, (uint64_t)tl_clamp(figure->pose->lasts, 0, TL_RECORDED_TICKS_MAX));
  tl_out_number(out, figure->pose->is_announced);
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
    tl_figure figure = {.id = ids[i], .kind = kind, .lanes = lanes, .news = TL_NEWS_SPAWN};
    tl_out_figure(out, &figure, tl_all_fields(kind), NULL, 0, last_id);
    figure.news = TL_NEWS_DESPAWN;
    tl_out_figure(out, &figure, 0, NULL, 0, last_id);
  }
}

tl_stamp tl_cast_stamp(const tl_cast *cast) {
  return cast->gone.count < 2 ? (tl_stamp){0} : (tl_stamp){cast->gone.items[0], cast->gone.items[1]};
}

tl_figure *tl_cast_find(const tl_cast *cast, tl_id id) {
  uint64_t place = tl_map_get(&cast->place_of, id ^ cast->salt);
  return place ? &cast->figures.items[place - 1] : NULL;
}

static tl_figure *add(tl_cast *cast, tl_id id, const tl_kind *kind) {
  tl_figure figure = {.id = id};
  if (!tl_reserve(&cast->memory, &cast->figures, (size_t)cast->figures.count + 1) ||
      !tl_map_reserve(&cast->memory, &cast->place_of, 1) ||
      !tl_figure_init(&cast->memory, &figure, kind, kind->animation != TL_NO_FIELD))
    return NULL;
  cast->figures.items[cast->figures.count++] = figure;
  tl_map_put(&cast->memory, &cast->place_of, id ^ cast->salt, cast->figures.count);
  cast->spawns++;
  return &cast->figures.items[cast->figures.count - 1];
}

static void drop(tl_cast *cast, tl_figure *figure) {
  tl_figure *last = &cast->figures.items[--cast->figures.count];
  tl_map_probe(&cast->place_of, last->id ^ cast->salt)->value = (uint64_t)(figure - cast->figures.items) + 1;
  tl_map_remove(&cast->place_of, figure->id ^ cast->salt);
  tl_figure_destroy(figure);
  *figure = *last;
}

static void take_name(tl_in *in, char name[TL_NAME_MAX + 1]) {
  const char *found = tl_in_name(in, TL_NAME_MAX);
  memcpy(name, found, strlen(found) + 1);
}

static void take_pose(tl_in *in, int64_t tick, tl_pose *pose) {
  take_name(in, pose->state);
  take_name(in, pose->base);
  pose->began = tick - (int64_t)tl_in_number(in, TL_RECORDED_TICKS_MAX);
  pose->lasts = (int64_t)tl_in_number(in, TL_RECORDED_TICKS_MAX);
  pose->is_announced = tl_in_number(in, 1);
}

static bool take_record(tl_cast *cast, const tl_schema *schema, int64_t tick, tl_in *in, tl_id *id) {
  unsigned news = (unsigned)tl_in_number(in, TL_NEWS_ALL);
  *id = tl_in_change(in, *id);
  tl_figure *figure = tl_cast_find(cast, *id);
  bool is_spawn = news & TL_NEWS_SPAWN;
  if (in->failed || !*id || is_spawn == (figure != NULL)) return false;
  if (news == TL_NEWS_DESPAWN) return drop(cast, figure), tl_push(&cast->memory, &cast->gone, *id);
  if (is_spawn) figure = add(cast, *id, &schema->kinds.items[tl_in_number(in, schema->kinds.count - 1)]);
  if (!figure || news & TL_NEWS_DESPAWN || (news & TL_NEWS_POSE && !figure->pose)) return false;
  uint64_t all = tl_all_fields(figure->kind);
  tl_in_fields(in, &cast->memory, figure->kind, is_spawn ? all : tl_in_number(in, all), TL_RECORDED_PARTS,
               figure->lanes);
  if (news & TL_NEWS_LINKS) {
    figure->owner = tl_in_number(in, TL_RECORDED_TICKS_MAX);
    figure->parent = tl_in_number(in, UINT64_MAX);
    figure->layer = (uint32_t)tl_in_number(in, UINT32_MAX);
    if (figure->owner > cast->last_client) cast->last_client = figure->owner;
  }
  if (news & TL_NEWS_POSE) take_pose(in, tick, figure->pose);
  figure->news = news;
  return !in->failed && tl_push(&cast->memory, &cast->changed, *id);
}

bool tl_cast_read(tl_cast *cast, const tl_schema *schema, int64_t tick, tl_in records) {
  for (uint32_t i = 0; i < cast->changed.count; i++) {
    tl_figure *figure = tl_cast_find(cast, cast->changed.items[i]);
    if (figure) figure->news = 0;
  }
  cast->changed.count = cast->gone.count = 0;
  for (tl_id id = 0; records.at != records.end;)
    if (!take_record(cast, schema, tick, &records, &id)) return false;
  return !records.failed;
}

bool tl_casts_agree(const tl_cast *a, const tl_cast *b) {
  for (uint32_t i = 0; i < a->figures.count; i++) {
    const tl_figure *one = &a->figures.items[i], *other = tl_cast_find(b, one->id);
    if (!other || one->kind != other->kind || one->owner != other->owner || one->parent != other->parent ||
        one->layer != other->layer || tl_fields_differing(one->kind, one->lanes, other->lanes))
      return false;
  }
  return a->figures.count == b->figures.count;
}

void tl_cast_clear(tl_cast *cast) {
  for (uint32_t i = 0; i < cast->figures.count; i++) tl_figure_destroy(&cast->figures.items[i]);
  tl_release(cast->figures.items);
  tl_release(cast->changed.items);
  tl_release(cast->gone.items);
  tl_map_destroy(&cast->place_of);
  *cast = (tl_cast){.salt = cast->salt, .spawns = cast->spawns, .last_client = cast->last_client};
}
