/* The crowd for Lua, and the benchmark that runs it over simulated links. Clients join at tick 240, ticks 301 to 600
 * are measured, and then the world stands still, after which the clients must equal the host. */
#include <sys/resource.h>
#include <time.h>

#include "cli/crowd.h"
#include "cli/native.h"
#include "server/inspect.h"

#define CROWD "tidelock.crowd"

enum {
  JOIN_TICK = 240,
  WARM_UP_TICK = 300,
  LAST_TICK = 600,
  STILL_TICKS = 120,
  DECODERS = 16,
  HISTORY = 64,
  SAMPLE_EVERY = 3
};

typedef struct crowd_bench {
  lua_State *L;
  tl_host *host;
  tl_sim *sim;
  tl_crowd *crowd;
  double *history;     /* the true positions of the people who move, in the last HISTORY ticks */
  uint32_t *person_of; /* an index in the crowd, by the entity's index less 1 */
  double latency;
  size_t client_count, decoder_count;
  tl_sim_connection *decoders[DECODERS]; /* only these clients decode what they are sent */
  double visible_sum, visible_samples;
  int times, errors; /* stack indexes of the lists of results */
} crowd_bench;

static double seconds_used(const tl_host *host) {
  if (tl_host_world(host)->thread_pool.size > 1) return tl_now();
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void append(lua_State *L, int list, double number) {
  list = lua_absindex(L, list);
  lua_pushnumber(L, number);
  lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

static double *positions_at(const crowd_bench *b, int64_t tick) {
  return b->history + (size_t)tick % HISTORY * 3 * b->crowd->moving;
}

static size_t history_bytes(const crowd_bench *b) { return sizeof(double) * HISTORY * 3 * b->crowd->moving; }

static void index_people(crowd_bench *b) {
  b->person_of = lua_newuserdatauv(b->L, sizeof *b->person_of * b->crowd->count, 0);
  for (uint32_t i = 0; i < b->crowd->count; i++)
    b->person_of[tl_world_find(tl_host_world(b->host), b->crowd->ids[i]) - 1] = i;
}

static void connect_clients(crowd_bench *b) {
  for (size_t i = 0; i < b->client_count; i++) {
    tl_client_info who = {.avatar = b->crowd->ids[i], .identity = "", .role = "player"};
    tl_sim_connection *link;
    tl_error error;
    if (tl_sim_connect(b->sim, &who, (tl_conditions){.latency = b->latency, .loss = 0.02}, i < DECODERS, &link,
                       &error) != TL_OK)
      tl_lua_fail(b->L, &error);
    if (i < DECODERS) b->decoders[b->decoder_count++] = link;
  }
}

static void measure_errors(crowd_bench *b, const tl_sim_connection *link) {
  double drawn = link->client->playback.tick, share = drawn - floor(drawn);
  if (drawn < (double)(tl_host_world(b->host)->tick - HISTORY + 1)) return;
  for (uint32_t i = 0; i < tl_session_inspect(link->session).slot_count; i++) {
    tl_slot_report slot = tl_slot_inspect(tl_host_server(b->host), link->session, i);
    tl_id id = tl_host_world(b->host)->entities.items[slot.entity].id;
    const tl_state *state = slot.entity ? tl_client_sample(link->client, id) : NULL;
    if (!state) continue;
    size_t person = b->person_of[slot.entity - 1];
    TL_ASSERT(person < b->crowd->count && b->crowd->ids[person] == id);
    bool moves = person < b->crowd->moving;
    const double *before = moves ? positions_at(b, (int64_t)drawn) : b->crowd->positions,
                 *after = moves ? positions_at(b, (int64_t)drawn + 1) : before;
    double squared = 0;
    for (size_t axis = 0, at = 3 * person; axis < 3; axis++, at++)
      squared += pow(state->world_position[axis] - (before[at] + (after[at] - before[at]) * share), 2);
    luaL_getsubtable(b->L, b->errors, tl_tier_at(tl_host_policy(b->host)->rules, slot.tier)->name);
    append(b->L, -1, sqrt(squared));
    lua_pop(b->L, 1);
  }
  size_t held;
  tl_client_entities(link->client, false, &held);
  b->visible_sum += (double)held;
  b->visible_samples++;
}

static void run_tick(crowd_bench *b, int tick) {
  if (tick <= LAST_TICK) tl_crowd_move(b->crowd);
  memcpy(positions_at(b, tick), b->crowd->positions, 3 * b->crowd->moving * sizeof(double));
  tl_error error;
  tl_sim_collect_for_host(b->sim);
  double start = seconds_used(b->host);
  if (tl_crowd_publish(b->crowd, b->host, &error) != TL_OK) tl_lua_fail(b->L, &error);

  tl_sim_tick_host(b->sim);
  double seconds = seconds_used(b->host) - start;
  tl_sim_draw(b->sim);
  if (tick <= WARM_UP_TICK || tick > LAST_TICK) return;
  append(b->L, b->times, seconds);
  for (size_t i = 0; i < b->decoder_count; i++)
    if (((size_t)tick + i) % SAMPLE_EVERY == 0) measure_errors(b, b->decoders[i]);
}

static bool same_value(const tl_value *a, const tl_value *b) {
  if (!b || a->type != b->type) return false;
  if (a->type != TL_VALUE_NUMBER && a->type != TL_VALUE_VECTOR) return a->integer == b->integer;
  for (uint32_t i = 0; i < a->count; i++)
    if (a->as.vector[i] != b->as.vector[i]) return false;
  return true;
}

/* 1 if the view must hold an entity at this offset, -1 if it must not, 0 where the margin leaves it open. */
static int expected_in_view(const tl_view *view, const double *viewpoint, const double *at) {
  double beyond = -HUGE_VAL, squared = 0;
  for (int axis = 0; axis < 3; axis++) {
    beyond = fmax(beyond, fabs(at[axis] - viewpoint[axis]) - view->reach[axis]);
    squared += pow(at[axis] - viewpoint[axis], 2);
  }
  if (view->shape == TL_VIEW_RADIUS) beyond = sqrt(squared) - view->reach[0];
  return view->shape == TL_VIEW_ALL || beyond < -1e-9 ? 1 : beyond > view->margin + 1e-9 ? -1 : 0;
}

static uint64_t count_mismatches(const crowd_bench *b, const tl_sim_connection *link) {
  const tl_rules *rules = tl_host_policy(b->host)->rules;
  double viewpoint[3];
  memcpy(viewpoint, tl_host_get(b->host, tl_player_of(link->session)->avatar_id)->world_position, sizeof viewpoint);
  uint64_t mismatches = 0;
  for (size_t i = 0; i < b->crowd->count; i++) {
    tl_id id = b->crowd->ids[i];
    const tl_state *real = tl_host_get(b->host, id), *held = tl_client_get(link->client, id);
    bool is_viewed = tl_session_slot_of(link->session, tl_world_find(tl_host_world(b->host), id));
    /* Where the view alone decides, it is checked by geometry too, apart from the host's own lists. */
    int expected = rules->view_decides_alone ? expected_in_view(rules->views, viewpoint, real->world_position) : 0;
    bool differs = is_viewed != (held != NULL) || expected == (held ? -1 : 1);
    for (uint32_t f = 0; held && f < real->field_count; f++)
      differs |= !same_value(&real->fields[f].value, tl_state_field(held, real->fields[f].name));
    mismatches += differs;
  }
  return mismatches;
}

static void push_results(const crowd_bench *b, const tl_host_stats *before, const tl_host_stats *after) {
  lua_State *L = b->L;
  double client_seconds = (double)b->client_count * (LAST_TICK - WARM_UP_TICK) / 60;
  uint64_t mismatches = 0;
  for (size_t i = 0; i < b->decoder_count; i++) mismatches += count_mismatches(b, b->decoders[i]);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  lua_newtable(L);
  tl_lua_set_number(L, "state_bytes_per_client_second",
                    round((double)(after->state_bytes - before->state_bytes) / client_seconds));
  tl_lua_set_number(L, "wire_bytes_per_client_second",
                    round((double)(after->wire_bytes - before->wire_bytes) / client_seconds));
  tl_lua_set_number(L, "datagrams_per_client_second", (double)(after->packets - before->packets) / client_seconds);
  tl_lua_set_number(L, "history_mb", (double)history_bytes(b) / (1 << 20));
  tl_lua_set_number(L, "visible_mean", b->visible_sum / b->visible_samples);
  tl_lua_set_number(L, "peak_rss_mb", (double)usage.ru_maxrss / 1024);
  tl_lua_set_integer(L, "mismatches", mismatches);
  tl_lua_set_integer(L, "allocations", after->allocations - before->allocations);
  tl_lua_set_vector(L, "entity0", b->crowd->positions, 3);
}

static tl_crowd *check_crowd(lua_State *L, int index) { return luaL_checkudata(L, index, CROWD); }

static int crowd_create(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  lua_Integer count = luaL_checkinteger(L, 2);
  luaL_argcheck(L, count > 0 && count <= tl_host_settings(host)->max_entities, 2, "out of range");
  lua_Integer moving = luaL_optinteger(L, 3, count);
  luaL_argcheck(L, moving >= 0 && moving <= count, 3, "out of range");
  double side = luaL_optnumber(L, 4, 0);
  bool sets_each = lua_toboolean(L, 5);
  tl_crowd *crowd = tl_lua_new_object(L, CROWD, sizeof(tl_crowd));
  tl_error error;
  if (tl_crowd_scatter(crowd, (size_t)count, (size_t)moving, side, &error) != TL_OK) return tl_lua_fail(L, &error);
  crowd->sets_each = sets_each;
  return tl_crowd_spawn(crowd, host, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

static int crowd_step(lua_State *L) {
  tl_crowd *crowd = check_crowd(L, 1);
  tl_error error;
  tl_crowd_move(crowd);
  return tl_crowd_publish(crowd, tl_lua_check_host(L, 2)->host, &error) == TL_OK ? 0 : tl_lua_fail(L, &error);
}

static int crowd_id(lua_State *L) {
  const tl_crowd *crowd = check_crowd(L, 1);
  lua_Integer number = luaL_checkinteger(L, 2);
  luaL_argcheck(L, number >= 1 && (size_t)number <= crowd->count, 2, "out of range");
  return lua_pushinteger(L, (lua_Integer)crowd->ids[number - 1]), 1;
}

static int crowd_release(lua_State *L) { return tl_crowd_destroy(check_crowd(L, 1)), 0; }

/* Takes a fresh host, its crowd and the number of clients. Returns totals, the ticks' seconds, and errors by tier. */
static int run_bench(lua_State *L) {
  tl_lua_host *owner = tl_lua_check_host(L, 1);
  crowd_bench b = {.L = L,
                   .host = owner->host,
                   .sim = &owner->sim,
                   .crowd = check_crowd(L, 2),
                   .latency = luaL_checknumber(L, 4),
                   .client_count = (size_t)luaL_checkinteger(L, 3)};
  luaL_argcheck(L, b.client_count >= 1 && b.client_count <= b.crowd->count, 3, "out of range");
  b.history = lua_newuserdatauv(L, history_bytes(&b), 0);
  index_people(&b);
  lua_newtable(L), b.times = lua_gettop(L);
  lua_newtable(L), b.errors = lua_gettop(L);
  tl_error error;
  if (tl_sim_init(b.sim, b.host, 1, &error) != TL_OK) return tl_lua_fail(L, &error);
  tl_host_stats before = {0}, after = {0};
  for (int tick = 1; tick <= LAST_TICK + STILL_TICKS; tick++) {
    run_tick(&b, tick);
    if (tick == JOIN_TICK) connect_clients(&b);
    if (tick == WARM_UP_TICK) before = *tl_host_statistics(b.host);
    if (tick == LAST_TICK) after = *tl_host_statistics(b.host);
  }
  push_results(&b, &before, &after);
  while (b.decoder_count) tl_client_destroy(b.decoders[--b.decoder_count]->client);
  lua_insert(L, b.times);
  return 3;
}

void tl_lua_add_bench(lua_State *L) {
  tl_lua_define(L, &(tl_lua_type){CROWD, (const luaL_Reg[]){{"step", crowd_step}, {"id", crowd_id}, {NULL, NULL}},
                                  .close = crowd_release});
  luaL_setfuncs(L, (const luaL_Reg[]){{"crowd", crowd_create}, {"bench", run_bench}, {NULL, NULL}}, 0);
}
