/* Writes numeric fields of many entities at once. All values are checked and then all are written, both in parallel. */
#include <inttypes.h>

#include "tidelock/host.h"
#include "world/animators.h"

enum {
  BATCH = 64,        /* entities that are written column by column, while their rows are in the cache */
  SHARED_MIN = 2048, /* fewer are not worth waking the thread pool for */
  STRIPE_BITS = 9,   /* a cache line of a bit set */
  IDS_AHEAD = 16
};

/* Added to a number within SMALL of zero, it leaves the nearest whole number in the low bits. */
#define ROUNDER 0x1.8p52
#define SMALL 0x1p50

typedef struct field_column {
  const tl_field *field;
  const double *values;
  uint64_t bit; /* 0 if a later column has the same field */
} field_column;

typedef struct column_write {
  tl_world *world;
  const tl_id *ids;
  const tl_kind *kind;
  uint32_t count, column_count, parts;
  field_column columns[TL_FIELDS_MAX];
  tl_work_queue work;
  atomic_bool has_bad_ids;
  atomic_ullong needs_full_check; /* a bit for each column that failed the quick check */
} column_write;

/* Returns where it stopped: at an id that is unknown or of another kind, or else at the end. */
static uint32_t find_entities(const column_write *job, uint32_t first, uint32_t end) {
  uint32_t *indexes = job->world->column_indexes.items;
  const tl_entity *entities = job->world->entities.items;
  const tl_id *ids = job->ids;
  uint16_t kind = job->kind->index;
  for (size_t i = first; i < end; i++) {
    if (i + IDS_AHEAD < end) TL_PREFETCH(&entities[indexes[i + IDS_AHEAD]]);
    /* Callers tend to pass the same ids every tick. */
    const tl_entity *entity = &entities[indexes[i]];
    if (TL_UNLIKELY(!ids[i] || entity->id != ids[i] || entity->flags & TL_DESPAWNED)) {
      if (!(indexes[i] = tl_world_find(job->world, ids[i]))) return (uint32_t)i;
      entity = &entities[indexes[i]];
    }
    if (entity->kind != kind) return (uint32_t)i;
  }
  return end;
}

TL_INLINE tl_i32x4 fits(tl_f64x2 numbers, double low, double high, bool must_be_whole) {
  tl_i32x4 mask = (tl_i32x4)(numbers >= low) & (tl_i32x4)(numbers <= high);
  return must_be_whole ? mask & (tl_i32x4)(numbers + ROUNDER - ROUNDER == numbers) : mask;
}

TL_INLINE bool all_fit(const double *values, size_t count, double low, double high, bool must_be_whole) {
  tl_i32x4 mask = fits((tl_f64x2){values[count - 1], values[count - 1]}, low, high, must_be_whole);
#pragma GCC unroll 4
  for (size_t i = 0; i < count / 2; i++) mask &= fits(((const tl_f64x2 *)values)[i], low, high, must_be_whole);
  return mask[0] & mask[2];
}

/* Whether the values are in range, and small enough for the quick conversions. */
TL_INLINE bool passes_quick_check(const tl_field *field, const double *values, size_t count) {
  bool is_smooth = tl_is_smooth(field->type);
  double most = is_smooth ? SMALL / TL_FINE : SMALL;
  double low = fmax((double)field->low, -most) / field->per_unit,
         high = fmin((double)field->high, most) / field->per_unit;
  if (field->type_class == TL_CLASS_ROTATION) return false;
  return is_smooth ? all_fit(values, count, low, high, false) : all_fit(values, count, low, high, true);
}

TL_CLONED static void check_quickly(void *argument, uint32_t worker) {
  (void)worker;
  column_write *job = argument;
  for (uint32_t first, end; tl_work_take(&job->work, &first, &end);) {
    if (find_entities(job, first, end) != end) job->has_bad_ids = true;
    for (uint32_t c = 0; c < job->column_count; c++) {
      size_t width = job->columns[c].field->width;
      if (!passes_quick_check(job->columns[c].field, job->columns[c].values + first * width, (end - first) * width))
        job->needs_full_check |= TL_BIT(c);
    }
  }
}

static tl_status to_lanes(tl_world *world, const tl_field *field, const double *numbers, tl_lane *lanes,
                          tl_error *error) {
  tl_value value = {.type = field->width == 1 ? TL_VALUE_NUMBER : TL_VALUE_VECTOR, .count = field->width};
  memcpy(value.as.vector, numbers, field->width * sizeof *numbers);
  if (field->type_class == TL_CLASS_BOOL && tl_number_fits(field, *numbers)) value = tl_bool(*numbers != 0);
  return tl_value_to_lanes(world->memory, field, &value, lanes, error);
}

static tl_status check_values(const column_write *job, const field_column *c, tl_error *error) {
  for (size_t i = 0; i < job->count; i++) {
    tl_lane lanes[TL_WIDTH_MAX];
    tl_status status = to_lanes(job->world, c->field, c->values + i * c->field->width, lanes, error);
    if (status != TL_OK)
      return tl_error_prefix(error, "%s of entity %" PRId64 ": ", c->field->name, (int64_t)job->ids[i]), status;
  }
  return TL_OK;
}

static tl_status check(column_write *job, tl_error *error) {
  tl_parallel_for(&job->world->thread_pool, &job->work, job->count, SHARED_MIN, check_quickly, job);
  if (job->has_bad_ids) {
    tl_id id = job->ids[find_entities(job, 0, job->count)];
    TL_TRY(tl_world_require(job->world, id, &(uint32_t){0}, error));
    return tl_fail(error, TL_INVALID, "entity %" PRId64 " is of another kind than the first", (int64_t)id);
  }
  TL_EACH_BIT (c, job->needs_full_check) TL_TRY(check_values(job, &job->columns[c], error));
  return TL_OK;
}

typedef struct row_batch {
  size_t count;
  uint32_t positions[BATCH]; /* in `ids` */
  tl_lane *rows[BATCH];
  uint64_t changed[BATCH];
} row_batch;

static void write_checked(tl_world *world, field_column c, row_batch *b) {
  size_t width = c.field->width;
  for (size_t i = 0; i < b->count; i++) {
    tl_lane lanes[TL_WIDTH_MAX] = {0}, *row = b->rows[i] + c.field->lane;
    to_lanes(world, c.field, c.values + b->positions[i] * width, lanes, NULL);
    if (memcmp(row, lanes, width * sizeof *row) != 0) b->changed[i] |= c.bit;
    memcpy(row, lanes, width * sizeof *row);
  }
}

TL_INLINE void write_discrete(field_column c, row_batch *b) {
  size_t lane = c.field->lane;
#pragma GCC unroll 4
  for (size_t i = 0, count = b->count; i < count; i++) {
    int64_t number = (int64_t)c.values[b->positions[i]];
    if (TL_UNLIKELY(b->rows[i][lane].number != number)) b->rows[i][lane].number = number, b->changed[i] |= c.bit;
  }
}

/* Rounds down, as tl_number_to_lane does. */
TL_INLINE tl_i64x2 floor_pair(tl_f64x2 numbers) {
  tl_f64x2 raised = numbers + ROUNDER;
  return (tl_i64x2)raised - (tl_i64x2)(tl_f64x2){ROUNDER, ROUNDER} + (tl_i64x2)(raised - ROUNDER > numbers);
}

TL_INLINE void write_smooth(const tl_field *field, unsigned width, field_column c, row_batch *b) {
  double scale = field->per_unit * TL_FINE;
  int64_t circle = width == 1 ? field->circle * TL_FINE : 0;
  size_t lane = field->lane;
  for (size_t i = 0, count = b->count; i < count; i++) {
    const double *numbers = c.values + (size_t)b->positions[i] * width;
    tl_lane *row = b->rows[i] + lane;
    int64_t differences = 0;
    if (width > 1) {
      tl_i64x2 fine = floor_pair(*(const tl_f64x2 *)numbers * scale), old;
      memcpy(&old, row, sizeof old);
      memcpy(row, &fine, sizeof fine);
      differences = (old ^ fine)[0] | (old ^ fine)[1];
    }
    if (width % 2) {
      int64_t fine = floor_pair((tl_f64x2){numbers[width - 1] * scale})[0];
      if (TL_UNLIKELY((uint64_t)fine >= (uint64_t)circle) && circle) fine = tl_modulo(fine, circle);
      differences |= row[width - 1].number ^ fine;
      row[width - 1].number = fine;
    }
    b->changed[i] |= -(uint64_t)(differences != 0) & c.bit;
  }
}

TL_CLONED static void write_batch(const column_write *job, row_batch *b) {
  tl_world *world = job->world;
  tl_entity *entities = world->entities.items;
  const uint32_t *indexes = world->column_indexes.items;
  size_t count = b->count;
  TL_ASSERT(count <= BATCH);
  for (size_t i = 0; i < count; i++) TL_PREFETCH(b->rows[i] = entities[indexes[b->positions[i]]].lanes);
  memset(b->changed, 0, sizeof b->changed);
  uint64_t fields = 0;
  for (uint32_t at = 0; at < job->column_count; at++) {
    field_column c = job->columns[at];
    if (!c.bit) continue;
    fields |= c.bit;
    if (job->needs_full_check >> at & 1)
      write_checked(world, c, b);
    else if (tl_is_smooth(c.field->type))
      TL_BY_WIDTH(c.field, write_smooth, c, b);
    else
      write_discrete(c, b);
  }
  uint64_t animations = job->kind->animations, main_layer = animations ? TL_BIT(job->kind->animation) : 0;
  for (size_t i = 0; fields & animations & ~main_layer && i < count; i++)
    tl_layers_note_written(world, indexes[b->positions[i]], job->kind, fields & animations & ~main_layer);
  /* Neighbours in `ids` tend to share a word of each bit set, which is then written once. */
  for (size_t i = 0; i < count;) {
    size_t word = indexes[b->positions[i]] / 64;
    uint64_t written = 0, woken = 0;
    for (size_t index; i < count && (index = indexes[b->positions[i]]) / 64 == word; i++) {
      uint64_t changed = b->changed[i], has_changed = changed != 0;
      entities[index].changed |= changed;
      entities[index].version += has_changed;
      written |= TL_BIT(index % 64);
      woken |= has_changed << index % 64;
      if (TL_UNLIKELY((changed & animations) != 0)) tl_bit_set(world->animation_dirty.items, index);
    }
    world->awake.items[word] |= woken;
    if (fields & main_layer) world->animation_written.items[word] |= written;
  }
}

/* Each part takes stripes of the world, not of `ids`. So an entity that is named twice is written in order, and no
 * two threads write to one cache line of a bit set. */
static void write_parts(void *argument, uint32_t worker) {
  (void)worker;
  column_write *job = argument;
  const uint32_t *indexes = job->world->column_indexes.items, count = job->count, parts = job->parts;
  row_batch b;
  for (uint32_t part, end; tl_work_take(&job->work, &part, &end);)
    for (uint32_t at = 0; at < count;) {
      size_t taken = 0;
      if (parts == 1) {
        for (uint32_t i = 0; i < BATCH; i++) b.positions[i] = at + i;
        at += (uint32_t)(taken = (size_t)tl_min(BATCH, count - at));
      }
      for (; at < count && taken < BATCH; at++) {
        uint32_t its_part = (uint32_t)((uint64_t)((indexes[at] >> STRIPE_BITS) * 0x9E3779B9U) * parts >> 32);
        b.positions[taken] = at;
        taken += its_part - part < end - part;
      }
      b.count = taken;
      write_batch(job, &b);
    }
}

static tl_status add_column(column_write *job, const tl_column *given, tl_error *error) {
  const char *name = given->name ? given->name : "";
  int f = tl_kind_find(job->kind, name);
  if (f == TL_NO_FIELD) return tl_fail(error, TL_INVALID, "%s.%.100s: unknown field", job->kind->name, name);
  const tl_field *field = &job->kind->fields.items[f];
  if (field->type_class & (TL_BULK_CLASSES | TL_CLASS_REF) || !given->values)
    return tl_fail(error, TL_INVALID, "%s: a column needs a numeric field and its values", field->name);
  for (uint32_t c = 0; c < job->column_count; c++) job->columns[c].bit &= ~TL_BIT(f);
  job->columns[job->column_count++] = (field_column){field, given->values, TL_BIT(f)};
  return TL_OK;
}

tl_status tl_world_set_columns(tl_world *world, const tl_id *ids, size_t id_count, const tl_column *columns,
                               size_t column_count, tl_error *error) {
  if (!id_count) return TL_OK;
  if (column_count > TL_FIELDS_MAX) return tl_fail(error, TL_INVALID, "more than %d columns", TL_FIELDS_MAX);
  if (!tl_reserve(world->memory, &world->column_indexes, id_count)) return tl_fail_memory(error);
  uint32_t first;
  TL_TRY(tl_world_require(world, *ids, &first, error));
  column_write job = {.world = world,
                      .ids = ids,
                      .kind = tl_kind_of(world, &world->entities.items[first]),
                      .count = (uint32_t)id_count,
                      .parts = id_count > SHARED_MIN && world->thread_pool.size > 1 ? world->thread_pool.size : 1};
  for (size_t c = 0; c < column_count; c++) TL_TRY(add_column(&job, &columns[c], error));
  TL_TRY(check(&job, error));
  tl_parallel_for(&world->thread_pool, &job.work, job.parts, 1, write_parts, &job);
  for (size_t i = 0; i < id_count && tl_world_lists_writes(world); i++)
    tl_world_list_write(world, world->column_indexes.items[i]);
  return TL_OK;
}
