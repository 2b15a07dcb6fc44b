/* A predicting player's frame: take in, give the inputs that are due, hear, and draw. */
#include "skirmish.h"

static void predict(fighter *f) {
  tl_simulate kinds[3];
  tl_simulation simulation = simulation_for(f, kinds);
  tl_client_predict(player_of(f)->client, step_walker, f);
  MUST(tl_client_set_simulation(player_of(f)->client, &simulation, &last_error));
}

void add_fighter(void) {
  fighter *f = &fight.fighters[fight.fighter_count];
  f->index = fight.fighter_count++;
  f->dice = roll(&the.dice);
  f->frames_a_tick = 1 + below(&f->dice, 3);
  f->framed_at = the.now;
  add_player();
  player_of(f)->is_calm = chance(&f->dice, 0.25);
  if (player_of(f)->client) predict(f);
}

static void give(const fighter *f, const char *name, const tl_field_value *fields, size_t count) {
  tl_status status = tl_client_input(player_of(f)->client, name, fields, count, NULL, &last_error);
  if (status != TL_FULL) MUST(status);
}

static void throw_bolt(fighter *f) {
  dice *d = &f->dice;
  double heading = between(d, 0, 2 * TL_PI), speed = ONE_OF(d, 2, 12);
  int64_t fuse = 1 + (int64_t)(ONE_OF(d, 0, 0.1, 0.5, 1.5) * the.tick_rate);
  f->deeds[++f->throws][BOLT].given_tick = the.tick;
  trace("player %d gives throw %d, with a fuse of %" PRId64, f->index, f->throws, fuse);
  give(f, "throw",
       FIELDS({"throw", tl_int(f->throws)}, {"fuse", tl_int(fuse)},
              {"velocity", tl_vec2(speed * cos(heading), speed * sin(heading))}));
}

/* At times it gives no steady input, as in a menu. */
static void play_a_tick(fighter *f) {
  dice *d = &f->dice;
  double dt = 1 / the.tick_rate;
  if (the.is_healing) return give(f, "move", NULL, 0);
  for (int axis = 0; axis < 2; axis++)
    if (chance(d, 2 * dt)) f->steering[axis] = ONE_OF(d, -1, 0, 1);
  if (chance(d, 0.15 * dt)) f->idle_until = the.now + ONE_OF(d, 0.1, 0.5, 2);
  if (chance(d, 2 * dt) && f->throws < THROWS_MAX - 1) throw_bolt(f);
  if (chance(d, 0.4 * dt)) {
    tl_id raft = chance(d, 0.4) ? fight.rafts[below(d, RAFTS)] : 0;
    trace("player %d boards %" PRIu64, f->index, raft);
    give(f, "board", &(tl_field_value){"raft", tl_int((int64_t)raft)}, raft != 0);
  }
  if (the.now >= f->idle_until)
    give(f, "move", FIELDS({"x", tl_number(f->steering[0])}, {"y", tl_number(f->steering[1])}));
}

static void hear_error(fighter *f, const char *code) {
  trace("player %d is told %s", f->index, code);
  if (!strcmp(code, "STARTED_OVER"))
    start_over(player_of(f)), forgive_effects(f);
  else if (!strcmp(code, "EVENTS_LOST"))
    forgive_effects(f);
  else if (strcmp(code, "RATE_LIMITED") != 0)
    fail("connection", "player %d is told %s", f->index, code);
}

static void hear(fighter *f) {
  for (const tl_event *event; (event = tl_client_next_event(player_of(f)->client));) {
    if (event->type == TL_EVENT_SPAWN || event->type == TL_EVENT_DESPAWN) hear_of_life(f, event);
    if (event->type == TL_EVENT_MESSAGE) hear_effect(f, event);
    if (event->type == TL_EVENT_ERROR) hear_error(f, event->text);
  }
}

void run_fighter(fighter *f) {
  player *p = player_of(f);
  double rate = the.tick_rate * f->frames_a_tick;
  if (!begin_frame(p, rate)) return;
  counted.frames++;
  hear(f);
  follow_connection(p, tl_client_statistics(p->client));
  /* A game drops the ticks of a long stall. */
  f->inputs_owed += fmin(the.now - f->framed_at, 0.25) * p->clock_rate * the.tick_rate;
  f->framed_at = the.now;
  for (; f->inputs_owed >= 1; f->inputs_owed--)
    if (p->connected_tick) play_a_tick(f);
  hear(f);
  check_drawn(f);
  if (!may_relaunch(p, rate)) return;
  f->sighting_count = 0;
  forgive_effects(f);
  predict(f);
}
