/* The host's side: walkers that come and go, a sprite that teleports and hides, and a stone that rests. */
#include "game.h"

#include <math.h>
#include <string.h>

enum { LAP_TICKS = 600, NAME_BYTES = 1500 };

void walker_position(int64_t walker, double step, double at[2]) {
  double angle = 2 * TL_PI * fmod(step, LAP_TICKS) / LAP_TICKS + (double)walker;
  at[0] = 9 * (double)walker + 3 * cos(angle), at[1] = 3 * sin(2 * angle);
}

static void add_field(game *self, tl_schema *schema, const char *kind, const char *name, tl_type type) {
  if (!tl_schema_find(schema, kind)) MUST(self, tl_schema_add_kind(schema, kind, &failure));
  tl_field_options options = {.size = sizeof options, .type = type, .dimensions = type == TL_POSITION ? 2 : 0};
  MUST(self, tl_schema_add_field(schema, kind, name, &options, &failure));
}

static void create_host(game *self, const char *policy) {
  enum { KINDS, INPUTS, EVENTS };
  static const struct {
    const char *kind, *name;
    int schema;
    tl_type type;
  } fields[] = {{"unit", "position", KINDS, TL_POSITION},
                {"unit", "yaw", KINDS, TL_ANGLE},
                {"unit", "walker", KINDS, TL_INT},
                {"unit", "health", KINDS, TL_INT},
                {"unit", "hidden", KINDS, TL_BOOL},
                {"unit", "name", KINDS, TL_STRING},
                {"unit", "animation", KINDS, TL_ANIMATION},
                {"player", "position", KINDS, TL_POSITION},
                {"player", "velocity", KINDS, TL_VEC2},
                {"player", "mark", KINDS, TL_INT},
                {"move", "x", INPUTS, TL_FLOAT},
                {"move", "y", INPUTS, TL_FLOAT},
                {"move", "n", INPUTS, TL_INT},
                {"note", "n", EVENTS, TL_INT},
                {"unreliable", "n", EVENTS, TL_INT}};
  tl_schema *schemas[3];
  for (size_t i = 0; i < TL_COUNT(schemas); i++) MUST(self, tl_schema_create(&schemas[i], &failure));
  for (size_t i = 0; i < TL_COUNT(fields); i++)
    add_field(self, schemas[fields[i].schema], fields[i].kind, fields[i].name, fields[i].type);
  self->walk = (tl_walk){.input = "move", .max_speed = 2, .acceleration = 20, .friction = 20};
  tl_host_options options = {.size = sizeof options,
                             .schema = schemas[KINDS],
                             .inputs = schemas[INPUTS],
                             .events = schemas[EVENTS],
                             .policy = policy,
                             .tick_rate = TICK_RATE,
                             .context = self,
                             .step = tl_walk_step,
                             .step_context = &self->walk,
                             .input = host_hears_input,
                             .event = host_hears_event};
  MUST(self, tl_host_create(&options, &self->host, &failure));
  for (size_t i = 0; i < TL_COUNT(schemas); i++) tl_schema_destroy(schemas[i]);
}

static void set(game *self, tl_id id, const char *name, tl_value value) {
  MUST(self, tl_host_set(self->host, id, &(tl_field_value){name, value}, 1, &failure));
}

static tl_id spawn(game *self, int64_t walker, double x, double y) {
  tl_id id;
  tl_field_value fields[] = {{"walker", tl_int(walker)}, {"position", tl_vec2(x, y)}};
  MUST(self, tl_host_spawn(self->host, "unit", fields, TL_COUNT(fields), &id, &failure));
  self->host->world.entities.items[tl_world_find(&self->host->world, id)].version += (uint64_t)self->ages.version;
  self->tally.spawns++;
  return id;
}

void game_start(game *self, const char *policy) {
  create_host(self, policy);
  age_host(self);
  MUST(self, tl_sim_init(&self->sim, self->host, 1, &failure));
  self->origin = self->host->world.tick;
  self->stone = spawn(self, -1, self->stone_x = 2.5, 0);
  self->sprite = spawn(self, -1, 0, 0);
}

/* The first walker lives for ever. */
static void move_walkers(game *self, int64_t step) {
  int64_t replaced = step % 40 ? -1 : 1 + step / 40 % (WALKERS - 1);
  for (int64_t i = 0; i < WALKERS; i++) {
    double at[2];
    walker_position(i, (double)step, at);
    if (i == replaced) MUST(self, tl_host_despawn(self->host, self->walkers[i], &failure));
    if (i == replaced || !self->walkers[i]) self->walkers[i] = spawn(self, i, at[0], at[1]);
    tl_field_value fields[] = {{"position", tl_vec2(at[0], at[1])},
                               {"yaw", tl_number((double)(step % 120 * 3))},
                               {"health", tl_int(step / 25 % 8)}};
    MUST(self, tl_host_set(self->host, self->walkers[i], fields, TL_COUNT(fields), &failure));
  }
}

static void play_sprite(game *self, int64_t step) {
  if (step % 50 == 0) MUST(self, tl_host_teleport(self->host, self->sprite, tl_vec2((double)(step % 4), 4), &failure));
  if (step % 100 == 20) set(self, self->sprite, "hidden", tl_bool(step % 300 == 20));
  if (step % 200) return;
  char name[NAME_BYTES + 1] = {0};
  set(self, self->sprite, "name", tl_string(memset(name, 'a' + (int)(step / 200 % 3), NAME_BYTES)));
}

static void run_host(game *self, int64_t step) {
  move_walkers(self, step);
  play_sprite(self, step);
  if (step % 5 == 0)
    MUST(self, tl_host_send(self->host, "note", &(tl_field_value){"n", tl_int(++self->notes_sent)}, 1, NULL, &failure));
  if (step % 60 == 59 && step > 60)
    MUST(self, tl_host_play(self->host, self->walkers[0], "attack", NULL, &failure)), self->one_shots_played++;
  if (step % 3000 == 400) MUST(self, tl_host_reload(self->host, &failure)), self->tally.reloads++;
}

static void draw_frame(game *self) {
  tl_sim_frame(&self->sim, (double)(self->host->world.tick + 1) / TICK_RATE - self->sim.now);
  for (player *who = self->players; who != self->players + PLAYERS; who++)
    if (who->link) player_watch(self, who);
}

void game_play(game *self, int64_t ticks) {
  self->is_paused = false;
  for (; ticks > 0; ticks--) {
    int64_t step = self->host->world.tick + 1 - self->origin;
    run_host(self, step);
    if (step == 30) player_join(self, self->players);
    if (step % 150 == 40) player_join(self, &self->players[1]);
    for (player *who = self->players; who != self->players + PLAYERS; who++)
      if (who->link) player_act(self, who, step);
    draw_frame(self);
  }
}

void game_pause(game *self, int64_t ticks) {
  self->is_paused = true;
  for (; ticks > 0; ticks--, self->origin++) draw_frame(self);
}

void game_stop(game *self) {
  for (player *who = self->players; who != self->players + PLAYERS; who++)
    if (who->link) tl_client_destroy(who->link->client);
  tl_sim_destroy(&self->sim);
  tl_host_destroy(self->host);
}
