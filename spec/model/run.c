/* The first game of a seed: two worlds that differ only in secrets, each played through faults and then healed. */
#include "model.h"

#define SETTLE_SECONDS 1.5
#define HEALING_SECONDS_MAX 100.0

/* In two statements, so that every build draws in the same order and plays the same game. */
static uint64_t any_width(dice *d) {
  uint64_t bits = roll(d);
  return bits >> below(d, 50);
}

static void invent_places(void) {
  dice *d = &the.dice;
  the.place_count = GHOSTS + (asked.is_crowd ? 600 + below(d, 100) : 3 + below(d, 14));
  the.places = take((size_t)the.place_count * sizeof *the.places);
  /* The low bits of an id are its place. */
  for (int i = 0; i < the.place_count; i++) {
    the.places[i].id = (tl_id)(i + 1) | (chance(d, 0.3) ? any_width(d) << 10 : 0);
    the.places[i].is_ghost = i >= public_places();
  }
}

static bool start(uint64_t seed, bool is_second) {
  the = (world){.seed = seed, .dice = tl_mix(seed), .secret = tl_mix(tl_mix(seed) + 1 + is_second)};
  dice *d = &the.dice;
  the.is_duel = chance(d, 0.4);
  the.is_bounded = chance(d, 0.4);
  the.has_cloaks = chance(d, 0.5);
  the.tick_rate = ONE_OF(d, 10, 20, 20, 30, 30, 50, 60);
  the.history = take(TICKS_MAX * sizeof *the.history);
  the.sent_events = take(SENT_EVENTS_MAX * sizeof *the.sent_events);
  invent_places();
  the.history[0] = take((size_t)the.place_count * sizeof(moment));
  open_network();
  tl_schema *schema = invent_schema(), *messages = message_schema();
  invent_policy();
  uint32_t threads = chance(d, 0.1) || asked.is_crowd ? 3 : 1;
  tl_host_options options = {.size = sizeof options,
                             .schema = schema,
                             .events = messages,
                             .inputs = messages,
                             .policy = asked.policy_path,
                             .tick_rate = the.tick_rate,
                             .grace = ONE_OF(d, -1, 0.5, 30, 30),
                             .threads = !is_second      ? 1
                                        : asked.threads ? asked.threads
                                                        : threads,
                             .tick = play_tick,
                             .join = on_join,
                             .leave = on_leave,
                             .event = on_event,
                             .input = on_input,
                             .leveled_log = take_log};
  bool has_host = MUST(tl_host_create(&options, &the.host, &last_error));
  tl_schema_destroy(schema);
  tl_schema_destroy(messages);
  tl_listen_options listening = {.size = sizeof listening, .key = the.key};
  return has_host && MUST(tl_host_listen(the.host, &listening, NULL, &last_error));
}

static void step(bool host_runs, int64_t heap_before) {
  the.now += 0.5 / the.tick_rate;
  if (host_runs) {
    become(NULL);
    the.tick++, counted.ticks++;
    tl_host_tick(the.host);
    record_tick();
    check_host();
    for (int i = 0; i < the.player_count; i++) check_budget(&the.players[i]);
    check_memory(heap_before);
  }
  the.now += 0.5 / the.tick_rate;
  for (int i = 0; i < the.player_count && !the.has_failed; i++) run_player(&the.players[i]);
}

static void play_through_faults(int64_t heap_before) {
  dice *d = &the.dice;
  double stalled_until = 0, dt = 1 / the.tick_rate;
  for (int i = asked.is_crowd ? 20 : 1 + below(d, 3); i; i--) add_player();
  for (int steps = asked.is_crowd ? 120 : 120 + below(d, 160); steps && !the.has_failed; steps--) {
    if (chance(d, 0.05 * dt)) stalled_until = the.now + between(d, 0.1, 0.7), trace("the host stalls");
    if (chance(d, 0.2 * dt) && the.player_count < PLAYERS_MAX) add_player();
    if (chance(d, 0.1 * dt) && the.player_count > 1) remove_player(&the.players[1 + below(d, the.player_count - 1)]);
    step(the.now >= stalled_until, heap_before);
  }
}

static bool is_healed(bool complains) {
  bool healed = true;
  for (player *p = the.players; healed && p != the.players + the.player_count; p++)
    healed = !p->client || (has_converged(p, complains) && has_heard_all(p, complains));
  return healed;
}

static void heal(int64_t heap_before) {
  the.is_healing = true;
  trace("healing begins");
  for (double began = the.now; !the.has_failed; step(true, heap_before)) {
    double spent = the.now - began;
    bool is_late = spent > HEALING_SECONDS_MAX;
    if (spent > SETTLE_SECONDS && the.tick % 4 == 0 && (is_healed(is_late) || is_late)) return;
  }
}

static void play_world(uint64_t seed, bool is_second) {
  int64_t heap_before = heap_bytes();
  if (start(seed, is_second)) play_through_faults(heap_before), heal(heap_before);
  for (int i = 0; i < the.player_count; i++) remove_player(&the.players[i]);
  become(NULL);
  tl_host_destroy(the.host);
  if (heap_bytes() != heap_before) fail("leak", "%" PRId64 " bytes outlast the host", heap_bytes() - heap_before);
}

static void compare_plaintext(const world *first) {
  /* The last tick has the packets of closing too. */
  int last = (int)tl_min(first->tick, the.tick) - 1, players = the.is_duel ? 1 : the.player_count;
  for (the.tick = 1; the.tick <= last && !the.has_failed; the.tick++)
    for (int i = 0; i < players; i++) {
      counted.compared += the.players[i].datagrams[the.tick];
      if (first->players[i].digests[the.tick] != the.players[i].digests[the.tick])
        fail("secrecy", "the two worlds send player %d different plaintext", i);
    }
}

bool run_worlds(uint64_t seed) {
  static world first;
  rewind_arena();
  play_world(seed, false);
  if (the.has_failed) return false;
  first = the;
  play_world(seed, true);
  if (!the.has_failed) compare_plaintext(&first);
  return !the.has_failed;
}
