/* The error meter of `sim` and `tune`: how far what a simulated client draws is from the host's own state at the time
 * shown, by field and by tier. The client draws the past, so the meter keeps a reference history of recent ticks. */
#include <stdlib.h>

#include "cli/native.h"
#include "server/inspect.h"

#define ERROR_METER "tidelock.error_meter"

/* Errors are counted by the leading bits of their floats, so any run takes the same memory, and a percentile is
 * within 0.05%. Those below 2^-17 count as none. */
enum { DROPPED_BITS = 13, FIRST_BIN = (127 - 17) << (23 - DROPPED_BITS), BINS = 56 << (23 - DROPPED_BITS) };
enum { HOST = 1, CLIENT = 2, TIERS = TL_TIERS_MAX + 1 /* the last is for entities in no tier */ };

/* An entity on one tick. */
typedef struct reference_entity {
  tl_id id;
  uint32_t first; /* the index of its numbers, one for each smooth lane */
  uint16_t kind;
  uint8_t tier; /* at the client, or TL_NO_TIER */
  bool has_jumped;
} reference_entity;

typedef struct reference_tick {
  TL_ARRAY(reference_entity) entities; /* by id */
  TL_ARRAY(double) numbers;
} reference_tick;

/* A histogram of one field's errors for each tier. */
typedef struct field_errors {
  const tl_field *field;
  uint64_t *bins[TIERS];
} field_errors;

typedef struct error_meter {
  tl_host *host;
  tl_client *client;
  tl_memory memory;
  tl_ring history; /* of reference_tick; a position is a tick */
  TL_ARRAY(field_errors) fields;
  tl_map index_of; /* a field's address to its index in `fields` + 1; kinds share an entry by name and type */
  double recent_sum, recent_worst, recent_count;
} error_meter;

typedef union float_bits {
  float number;
  uint32_t bits;
} float_bits;

static int compare_ids(const void *a, const void *b) {
  tl_id first = ((const reference_entity *)a)->id, second = ((const reference_entity *)b)->id;
  return (first > second) - (first < second);
}

static bool record_entity(error_meter *self, reference_tick *past, const tl_world *world, uint32_t index,
                          uint8_t tier) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  reference_entity reference = {entity->id, past->numbers.count, entity->kind, tier, entity->flags & TL_JUMPED};
  for (const tl_field *field = kind->fields.items; field < kind->fields.items + kind->smooth_count; field++)
    for (unsigned lane = field->lane; lane < field->lane + field->width; lane++)
      if (!tl_push(&self->memory, &past->numbers, (double)entity->lanes[lane].number / TL_FINE / field->per_unit))
        return false;
  return tl_push(&self->memory, &past->entities, reference);
}

/* Adds the coming tick to the history, once the game has set its state. False when out of memory. */
static bool record_tick(error_meter *self, const tl_session *session) {
  const tl_host *host = self->host;
  const tl_world *world = tl_host_world(host);
  tl_ring *ring = &self->history;
  if (ring->head == ring->tail) ring->head = ring->tail = (uint64_t)world->tick + 1;
  if (!tl_ring_reserve(&self->memory, ring, reference_tick, 1)) return false;
  reference_tick *past = tl_ring_at(ring, reference_tick, ring->tail++);
  *past = (reference_tick){0};
  for (uint32_t index = 1; index < world->entities.count; index++) {
    const tl_entity *entity = &world->entities.items[index];
    if (!tl_is_live(entity) || !tl_kind_of(world, entity)->smooth_count) continue;
    uint32_t place = session ? tl_session_slot_of(session, index) : 0;
    if (!record_entity(self, past, world, index,
                       place ? tl_slot_inspect(tl_host_server(host), session, place - 1).tier : TL_NO_TIER))
      return false;
  }
  if (past->entities.count) qsort(past->entities.items, past->entities.count, sizeof(reference_entity), compare_ids);
  return true;
}

static void forget_ticks(error_meter *self, uint64_t before_tick) {
  for (tl_ring *ring = &self->history; ring->head < ring->tail && ring->head < before_tick; ring->head++) {
    reference_tick *past = tl_ring_at(ring, reference_tick, ring->head);
    tl_release_all(past->entities.items, past->numbers.items);
  }
}

/* NULL if the entity did not live on that tick, or the tick is no longer kept. */
static const reference_entity *find_reference(const error_meter *self, uint64_t tick, tl_id id,
                                              const double **numbers) {
  if (tick < self->history.head || tick >= self->history.tail) return NULL;
  const reference_tick *past = tl_ring_at(&self->history, reference_tick, tick);
  if (!past->entities.count) return NULL;
  const reference_entity *reference = bsearch(&(reference_entity){.id = id}, past->entities.items, past->entities.count,
                                              sizeof *reference, compare_ids);
  TL_ASSERT(!reference || reference->first < past->numbers.count);
  if (reference) *numbers = past->numbers.items + reference->first;
  return reference;
}

/* How far a drawn value is from the true one, which lies `share` of the way between two. Turns are in degrees. */
static double distance_from_reference(const tl_field *field, const double *from, const double *to, double share,
                                      const double *drawn) {
  TL_ASSERT(field->width <= TL_WIDTH_MAX);
  if (field->type_class == TL_CLASS_ANGLE)
    return fabs(remainder(*from + remainder(*to - *from, 360) * share - *drawn, 360));
  double real[TL_WIDTH_MAX] = {0}, squared = 0,
         sign = field->type_class == TL_CLASS_ROTATION && tl_dot(from, to, 4) < 0 ? -1 : 1;
  for (unsigned i = 0; i < field->width; i++) {
    real[i] = from[i] + (sign * to[i] - from[i]) * share;
    squared += (real[i] - drawn[i]) * (real[i] - drawn[i]);
  }
  if (field->type_class != TL_CLASS_ROTATION) return sqrt(squared);
  return acos(fmin(fabs(tl_dot(real, drawn, 4)) / sqrt(tl_dot(real, real, 4) * tl_dot(drawn, drawn, 4)), 1)) * 360 /
         TL_PI;
}

static uint32_t bin_of(double error) {
  uint32_t bin = (float_bits){(float)error}.bits >> DROPPED_BITS;
  return bin < FIRST_BIN ? 0 : bin - FIRST_BIN < BINS ? bin - FIRST_BIN : BINS - 1;
}

static double middle_of_bin(uint32_t bin) {
  return bin ? (float_bits){.bits = (bin + FIRST_BIN) << DROPPED_BITS | 1U << (DROPPED_BITS - 1)}.number : 0;
}

static field_errors *histograms_for(error_meter *self, const tl_field *field) {
  uint64_t at = tl_map_get(&self->index_of, (uintptr_t)field);
  TL_ASSERT(at <= self->fields.count);
  if (at) return &self->fields.items[at - 1];
  while (at < self->fields.count && (self->fields.items[at].field->type != field->type ||
                                     strcmp(self->fields.items[at].field->name, field->name) != 0))
    at++;
  if (at == self->fields.count && !tl_push(&self->memory, &self->fields, (field_errors){.field = field})) return NULL;
  return tl_map_put(&self->memory, &self->index_of, (uintptr_t)field, at + 1) ? &self->fields.items[at] : NULL;
}

static bool count_error(error_meter *self, const tl_field *field, unsigned tier, double error) {
  field_errors *found = histograms_for(self, field);
  if (!found) return false;
  uint64_t **bins = &found->bins[tier < TL_TIERS_MAX ? tier : TL_TIERS_MAX];
  if (!*bins && !(*bins = tl_allocate(&self->memory, BINS * sizeof **bins))) return false;
  (*bins)[bin_of(error)]++;
  if (field->type == TL_POSITION) {
    self->recent_sum += error;
    self->recent_worst = fmax(self->recent_worst, error);
    self->recent_count++;
  }
  return true;
}

/* There is no reference value across a teleport, nor outside an entity's life. False when out of memory. */
static bool measure(error_meter *self, const tl_schema *schema, const tl_state *drawn, double ticks) {
  uint64_t tick = (uint64_t)(ticks + 1e-9);
  const double *from = NULL, *to = NULL;
  const reference_entity *before = find_reference(self, tick, drawn->id, &from);
  const reference_entity *after = find_reference(self, tick + 1, drawn->id, &to);
  if (!before || !after || after->has_jumped || after->kind != before->kind) return true;
  TL_ASSERT(before->kind < schema->kinds.count);
  const tl_kind *kind = &schema->kinds.items[before->kind];
  for (const tl_field *field = kind->fields.items; field < kind->fields.items + kind->smooth_count; field++) {
    const tl_value *value = tl_state_field(drawn, field->name);
    if (!value) continue;
    double error =
        distance_from_reference(field, from + field->lane, to + field->lane, ticks - (double)tick, value->as.vector);
    if (!count_error(self, field, after->tier == TL_NO_TIER ? before->tier : after->tier, error)) return false;
  }
  return true;
}

/* The meter that is argument 1, whose host and client must still be open. */
static error_meter *check_meter(lua_State *L) {
  error_meter *self = luaL_checkudata(L, 1, ERROR_METER);
  lua_getiuservalue(L, 1, HOST), self->host = tl_lua_check_host(L, -1)->host;
  lua_getiuservalue(L, 1, CLIENT), self->client = tl_lua_check_client(L, -1)->client;
  lua_pop(L, 2);
  return self;
}

static int record(lua_State *L) {
  error_meter *self = check_meter(L);
  const tl_sim_connection *link = self->client->transport;
  return record_tick(self, link ? link->session : NULL) ? 0 : luaL_error(L, "out of memory");
}

static int frame(lua_State *L) {
  error_meter *self = check_meter(L);
  double time = tl_client_statistics(self->client)->time, ticks = time * tl_host_settings(self->host)->tick_rate;
  size_t count = 0;
  const tl_id *ids = time >= luaL_checknumber(L, 2) ? tl_client_entities(self->client, true, &count) : NULL;
  for (size_t i = 0; i < count; i++) {
    const tl_state *drawn = tl_client_sample(self->client, ids[i]);
    if (drawn && !measure(self, tl_host_world(self->host)->schema, drawn, ticks)) return luaL_error(L, "out of memory");
  }
  forget_ticks(self, (uint64_t)fmax(ticks - 2, 0));
  while (tl_client_next_event(self->client)) continue;
  return lua_pushnumber(L, time), 1;
}

static int recent(lua_State *L) {
  error_meter *self = luaL_checkudata(L, 1, ERROR_METER);
  if (self->recent_count == 0) return 0;
  lua_pushnumber(L, self->recent_sum / self->recent_count);
  lua_pushnumber(L, self->recent_worst);
  self->recent_sum = self->recent_worst = self->recent_count = 0;
  return 2;
}

static int fields(lua_State *L) {
  const error_meter *self = check_meter(L);
  lua_newtable(L);
  for (uint32_t i = 0; i < self->fields.count; i++)
    tl_lua_set_string(L, self->fields.items[i].field->name, tl_field_types[self->fields.items[i].field->type].name);
  return 1;
}

/* Adds up the histograms of the field that argument 3 names, or of all positions, in the tier of argument 4 or in
 * all tiers. */
static uint64_t merge(lua_State *L, const error_meter *self, uint64_t *sum) {
  const char *name = luaL_optstring(L, 3, NULL);
  lua_Integer wanted = luaL_optinteger(L, 4, 0);
  uint64_t total = 0;
  for (uint32_t i = 0; i < self->fields.count; i++) {
    const field_errors *one = &self->fields.items[i];
    if (name ? strcmp(one->field->name, name) != 0 : one->field->type != TL_POSITION) continue;
    for (int tier = 0; tier < TIERS; tier++)
      for (uint32_t bin = 0; one->bins[tier] && (!wanted || wanted == tier + 1) && bin < BINS; bin++)
        sum[bin] += one->bins[tier][bin], total += one->bins[tier][bin];
  }
  return total;
}

static int percentiles(lua_State *L) {
  const error_meter *self = check_meter(L);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 4);
  uint64_t *sum = memset(lua_newuserdatauv(L, BINS * sizeof *sum, 0), 0, BINS * sizeof *sum);
  uint64_t total = merge(L, self, sum), below = 0;
  if (!total) return 0;
  lua_newtable(L);
  uint32_t bin = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, 2, i) == LUA_TNUMBER; i++) {
    double rank = floor(lua_tonumber(L, -1) * (double)(total - 1));
    while (bin < BINS - 1 && (double)(below + sum[bin]) <= rank) below += sum[bin++];
    lua_pop(L, 1);
    lua_pushnumber(L, middle_of_bin(bin));
    lua_rawseti(L, -2, i);
  }
  lua_pop(L, 1);
  return lua_pushinteger(L, (lua_Integer)total), 2;
}

static int release(lua_State *L) {
  error_meter *self = luaL_checkudata(L, 1, ERROR_METER);
  for (uint32_t i = 0; i < self->fields.count; i++)
    for (int tier = 0; tier < TIERS; tier++) tl_release(self->fields.items[i].bins[tier]);
  tl_map_destroy(&self->index_of);
  forget_ticks(self, UINT64_MAX);
  tl_release_all(self->fields.items, self->history.items);
  *self = (error_meter){0};
  return 0;
}

static int create(lua_State *L) {
  tl_lua_check_host(L, HOST);
  luaL_argcheck(L, tl_lua_check_client(L, CLIENT)->is_simulated, CLIENT, "not a simulated client");
  *(error_meter *)lua_newuserdatauv(L, sizeof(error_meter), CLIENT) = (error_meter){0};
  luaL_setmetatable(L, ERROR_METER);
  for (int i = HOST; i <= CLIENT; i++) lua_pushvalue(L, i), lua_setiuservalue(L, -2, i);
  return 1;
}

void tl_lua_add_error_meter(lua_State *L) {
  static const luaL_Reg methods[] = {{"record", record},           {"frame", frame},
                                     {"recent", recent},           {"fields", fields},
                                     {"percentiles", percentiles}, {NULL, NULL}};
  tl_lua_define(L, &(tl_lua_type){ERROR_METER, methods, .close = release});
  lua_pushcfunction(L, create), lua_setfield(L, -2, "error_meter");
}
