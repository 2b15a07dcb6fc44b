/* Measures what a simulated client draws against the host's own state at the time shown, by field and by tier. */
#include "cli/native.h"
#include "cli/truth.h"

#define GAUGE "tidelock.gauge"

/* Errors are counted by the leading bits of their floats, so any run takes the same memory, and a percentile is
 * within 0.05%. Those below 2^-17 count as none. */
enum { DROPPED_BITS = 13, FIRST_BIN = (127 - 17) << (23 - DROPPED_BITS), BINS = 56 << (23 - DROPPED_BITS) };
enum { HOST = 1, CLIENT = 2, TIERS = TL_TIERS_MAX + 1 /* the last for what was in none */ };

typedef struct series {
  const tl_field *field;
  uint64_t *bins[TIERS];
} series;

typedef struct gauge {
  tl_truth truth;
  TL_ARRAY(series) all;
  tl_map series_of; /* a field's address to its series + 1, which kinds share by name and type */
  double recent_sum, recent_worst, recent_count;
} gauge;

typedef union float_bits {
  float number;
  uint32_t bits;
} float_bits;

static uint32_t bin_of(double error) {
  uint32_t bin = (float_bits){(float)error}.bits >> DROPPED_BITS;
  return bin < FIRST_BIN ? 0 : bin - FIRST_BIN < BINS ? bin - FIRST_BIN : BINS - 1;
}

static double error_of(uint32_t bin) {
  return bin ? (float_bits){.bits = (bin + FIRST_BIN) << DROPPED_BITS | 1U << (DROPPED_BITS - 1)}.number : 0;
}

static series *series_for(gauge *self, const tl_field *field) {
  uint64_t at = tl_map_get(&self->series_of, (uintptr_t)field);
  if (at) return &self->all.items[at - 1];
  while (at < self->all.count &&
         (self->all.items[at].field->type != field->type || strcmp(self->all.items[at].field->name, field->name) != 0))
    at++;
  if (at == self->all.count && !tl_push(&self->truth.memory, &self->all, (series){.field = field})) return NULL;
  return tl_map_put(&self->truth.memory, &self->series_of, (uintptr_t)field, at + 1) ? &self->all.items[at] : NULL;
}

static bool count_error(gauge *self, const tl_field *field, unsigned tier, double error) {
  series *found = series_for(self, field);
  if (!found) return false;
  uint64_t **bins = &found->bins[tier < TL_TIERS_MAX ? tier : TL_TIERS_MAX];
  if (!*bins && !(*bins = tl_allocate(&self->truth.memory, BINS * sizeof **bins))) return false;
  (*bins)[bin_of(error)]++;
  if (field->type == TL_POSITION) {
    self->recent_sum += error;
    self->recent_worst = fmax(self->recent_worst, error);
    self->recent_count++;
  }
  return true;
}

/* Nothing is true across a teleport, nor outside an entity's life. */
static bool measure(gauge *self, const tl_schema *schema, const tl_state *drawn, double ticks) {
  uint64_t tick = (uint64_t)(ticks + 1e-9);
  const double *from = NULL, *to = NULL;
  const tl_fact *before = tl_truth_find(&self->truth, tick, drawn->id, &from);
  const tl_fact *after = tl_truth_find(&self->truth, tick + 1, drawn->id, &to);
  if (!before || !after || after->has_jumped || after->kind != before->kind) return true;
  const tl_kind *kind = &schema->kinds.items[before->kind];
  for (const tl_field *field = kind->fields.items; field < kind->fields.items + kind->smooth_count; field++) {
    const tl_value *value = tl_state_field(drawn, field->name);
    if (!value) continue;
    double error = tl_truth_error(field, from + field->lane, to + field->lane, ticks - (double)tick, value->as.vector);
    if (!count_error(self, field, after->tier == TL_NO_TIER ? before->tier : after->tier, error)) return false;
  }
  return true;
}

static gauge *open_gauge(lua_State *L, tl_host **host, tl_client **client) {
  gauge *self = luaL_checkudata(L, 1, GAUGE);
  lua_getiuservalue(L, 1, HOST), *host = tl_lua_check_host(L, -1)->host;
  lua_getiuservalue(L, 1, CLIENT), *client = tl_lua_check_client(L, -1)->client;
  lua_pop(L, 2);
  return self;
}

static int note(lua_State *L) {
  tl_host *host;
  tl_client *client;
  gauge *self = open_gauge(L, &host, &client);
  const tl_sim_connection *link = client->transport;
  return tl_truth_note(&self->truth, host, link ? link->session : NULL) ? 0 : luaL_error(L, "out of memory");
}

static int frame(lua_State *L) {
  tl_host *host;
  tl_client *client;
  gauge *self = open_gauge(L, &host, &client);
  double time = tl_client_statistics(client)->time, ticks = time * tl_host_settings(host)->tick_rate;
  size_t count = 0;
  const tl_id *ids = time >= luaL_checknumber(L, 2) ? tl_client_entities(client, true, &count) : NULL;
  for (size_t i = 0; i < count; i++) {
    const tl_state *drawn = tl_client_sample(client, ids[i]);
    if (drawn && !measure(self, tl_host_world(host)->schema, drawn, ticks)) return luaL_error(L, "out of memory");
  }
  tl_truth_forget(&self->truth, (uint64_t)fmax(ticks - 2, 0));
  while (tl_client_next_event(client)) {
  }
  return lua_pushnumber(L, time), 1;
}

static int recent(lua_State *L) {
  gauge *self = luaL_checkudata(L, 1, GAUGE);
  if (self->recent_count == 0) return 0;
  lua_pushnumber(L, self->recent_sum / self->recent_count);
  lua_pushnumber(L, self->recent_worst);
  self->recent_sum = self->recent_worst = self->recent_count = 0;
  return 2;
}

static int fields(lua_State *L) {
  tl_host *host;
  tl_client *client;
  const gauge *self = open_gauge(L, &host, &client);
  lua_newtable(L);
  for (uint32_t i = 0; i < self->all.count; i++)
    tl_lua_set_string(L, self->all.items[i].field->name, tl_type_names[self->all.items[i].field->type]);
  return 1;
}

/* Adds up the series of the field that argument 3 names, or of all positions, in the tier of argument 4 or in all. */
static uint64_t merge(lua_State *L, const gauge *self, uint64_t *sum) {
  const char *name = luaL_optstring(L, 3, NULL);
  lua_Integer wanted = luaL_optinteger(L, 4, 0);
  uint64_t total = 0;
  for (uint32_t i = 0; i < self->all.count; i++) {
    const series *one = &self->all.items[i];
    if (name ? strcmp(one->field->name, name) != 0 : one->field->type != TL_POSITION) continue;
    for (int tier = 0; tier < TIERS; tier++)
      for (uint32_t bin = 0; one->bins[tier] && (!wanted || wanted == tier + 1) && bin < BINS; bin++)
        sum[bin] += one->bins[tier][bin], total += one->bins[tier][bin];
  }
  return total;
}

static int percentiles(lua_State *L) {
  tl_host *host;
  tl_client *client;
  const gauge *self = open_gauge(L, &host, &client);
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
    lua_pushnumber(L, error_of(bin));
    lua_rawseti(L, -2, i);
  }
  lua_pop(L, 1);
  return lua_pushinteger(L, (lua_Integer)total), 2;
}

static int release(lua_State *L) {
  gauge *self = luaL_checkudata(L, 1, GAUGE);
  for (uint32_t i = 0; i < self->all.count; i++)
    for (int tier = 0; tier < TIERS; tier++) tl_release(self->all.items[i].bins[tier]);
  tl_release(self->all.items);
  tl_map_destroy(&self->series_of);
  tl_truth_destroy(&self->truth);
  *self = (gauge){0};
  return 0;
}

static int create(lua_State *L) {
  tl_lua_check_host(L, HOST);
  luaL_argcheck(L, tl_lua_check_client(L, CLIENT)->is_simulated, CLIENT, "not a simulated client");
  *(gauge *)lua_newuserdatauv(L, sizeof(gauge), CLIENT) = (gauge){0};
  luaL_setmetatable(L, GAUGE);
  for (int i = HOST; i <= CLIENT; i++) lua_pushvalue(L, i), lua_setiuservalue(L, -2, i);
  return 1;
}

void tl_lua_add_gauge(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"note", note}, {"frame", frame}, {"recent", recent}, {"fields", fields}, {"percentiles", percentiles},
      {NULL, NULL}};
  tl_lua_define(L, GAUGE, methods, release);
  lua_pop(L, 1);
  lua_pushcfunction(L, create), lua_setfield(L, -2, "gauge");
}
