/* One skirmish: it is played through faults and reloads, and then the links are calm and the players rest. */
#include "skirmish.h"

#define FAULTS_SECONDS 10.0
/* From when a client has caught up, until its clock and its eases have settled. */
#define SETTLE_SECONDS 5.0
#define HEALING_SECONDS_MAX 60.0
#define WATCHED_SECONDS 1.0

enum { PARTS = 6 }; /* of a tick, on which frames fall */

skirmish fight;

#define EACH_FIGHTER(f) for (fighter *f = fight.fighters; f != fight.fighters + fight.fighter_count; f++)

static bool start(uint64_t seed) {
  the = (world){.seed = seed, .dice = tl_mix(tl_mix(~seed))};
  the.tick_rate = ONE_OF(&the.dice, 20, 30, 30, 60);
  fight = (skirmish){.fighters = take(FIGHTERS_MAX * sizeof(fighter)), .has_view = chance(&the.dice, 0.25)};
  open_network();
  invent_prediction();
  tl_schema *schema = NULL, *inputs = NULL, *events = NULL;
  declare_rules(&schema, &inputs, &events);
  tl_host_options options = {.size = sizeof options,
                             .schema = schema,
                             .events = events,
                             .inputs = inputs,
                             .policy = asked.policy_path,
                             .tick_rate = the.tick_rate,
                             .grace = 2 * HEALING_SECONDS_MAX,
                             .step = step_walker,
                             .tick = interfere,
                             .join = admit_fighter,
                             .leveled_log = take_log};
  bool has_host = !the.has_failed && MUST(tl_host_create(&options, &the.host, &last_error));
  tl_schema_destroy(schema);
  tl_schema_destroy(events);
  tl_schema_destroy(inputs);
  tl_simulate kinds[3];
  tl_simulation simulation = simulation_for(NULL, kinds);
  tl_listen_options listening = {.size = sizeof listening, .key = the.key};
  return has_host && MUST(tl_host_set_simulation(the.host, &simulation, &last_error)) &&
         MUST(tl_host_listen(the.host, &listening, NULL, &last_error));
}

static void step(bool host_runs) {
  if (host_runs) {
    become(NULL);
    the.tick++, counted.ticks++;
    tl_host_tick(the.host);
    EACH_FIGHTER(f) check_steps(f);
  }
  for (int part = 0; part < PARTS; part++) {
    the.now += 1 / (PARTS * the.tick_rate);
    EACH_FIGHTER(f) if (!the.has_failed && (part + f->index) % (PARTS / f->frames_a_tick) == 0) run_fighter(f);
  }
}

static void reload(void) {
  become(NULL);
  invent_prediction();
  the.reloaded = the.tick, counted.reloads++;
  MUST(tl_host_reload(the.host, &last_error));
  EACH_FIGHTER(f) f->is_filled = f->avatar && fight.fills;
}

static void play_through_faults(void) {
  dice *d = &the.dice;
  double stalled_until = 0, dt = 1 / the.tick_rate, reloads = ONE_OF(d, 0, 0.2, 0.6);
  set_the_field();
  for (int i = 1 + below(d, FIGHTERS_MAX); i; i--) add_fighter();
  while (the.now < FAULTS_SECONDS && !the.has_failed) {
    if (chance(d, 0.05 * dt)) stalled_until = the.now + between(d, 0.1, 1.5), trace("the host stalls");
    if (chance(d, reloads * dt)) reload();
    step(the.now >= stalled_until);
  }
}

static void play_for(double seconds) {
  for (double end = the.now + seconds; the.now < end && !the.has_failed;) step(true);
}

static bool all_have_caught_up(void) {
  bool have = true;
  EACH_FIGHTER(f) have &= !player_of(f)->client || has_caught_up(f);
  return have;
}

static void calm_down(void) {
  the.is_healing = true;
  trace("healing begins");
  for (double calm_since = the.now; the.now < calm_since + SETTLE_SECONDS && !the.has_failed; step(true)) {
    if (the.now < HEALING_SECONDS_MAX && !all_have_caught_up()) calm_since = the.now;
  }
  fight.is_settled = true;
  EACH_FIGHTER(f) if (player_of(f)->client) f->corrections = tl_client_statistics(player_of(f)->client)->corrections;
  play_for(WATCHED_SECONDS);
  EACH_FIGHTER(f) {
    if (!player_of(f)->client || the.has_failed) continue;
    check_agreement(f);
    check_all_heard(f);
    check_even(f);
  }
}

bool run_skirmish(uint64_t seed) {
  rewind_arena();
  int64_t heap_before = heap_bytes();
  if (start(seed)) play_through_faults(), calm_down();
  fight.is_settled = false;
  EACH_FIGHTER(f) remove_player(player_of(f));
  become(NULL);
  tl_host_destroy(the.host);
  if (heap_bytes() != heap_before) fail("leak", "%" PRId64 " bytes outlast the host", heap_bytes() - heap_before);
  return !the.has_failed;
}
