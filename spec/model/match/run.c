/* One match: the host's ticks and each viewer's frames, in the order of their times. */
#include "match.h"

/* Long enough for a change of the link, and for the longest wait after it. */
#define MATCH_SECONDS 14.0
#define MATCH_ROUND_TRIPS 12

match game;

typedef struct field_type {
  const char *name;
  tl_type type;
} field_type;

static void add_kind(tl_schema **schema, const char *name, const field_type *fields) {
  if (!*schema) MUST(tl_schema_create(schema, &last_error));
  MUST(tl_schema_add_kind(*schema, name, &last_error));
  for (; fields->name; fields++) {
    tl_field_options options = {
        .size = sizeof options, .type = fields->type, .orients = asked.turns && fields->type == TL_ANGLE};
    MUST(tl_schema_add_field(*schema, name, fields->name, &options, &last_error));
  }
}
#define ADD_KIND(schema, name, ...) add_kind(schema, name, (const field_type[]){__VA_ARGS__, {0}})

static void run_tick(void *context, tl_host *host, double dt) {
  (void)context, (void)host, (void)dt;
  move_things();
  send_traffic();
  locate_things();
}

static bool start_host(void) {
  tl_schema *schema = NULL, *events = NULL, *inputs = NULL;
  ADD_KIND(&schema, "thing", {"position", TL_POSITION}, {"yaw", TL_ANGLE}, {"velocity", TL_VEC3}, {"life", TL_INT},
           {"stamp", TL_INT}, {"health", TL_INT}, {"text", TL_BYTES});
  ADD_KIND(&schema, "book", {"text", TL_BYTES});
  ADD_KIND(&events, "note", {"serial", TL_INT}, {"reliable", TL_BOOL}, {"life", TL_INT}, {"turn", TL_INT},
           {"text", TL_BYTES});
  ADD_KIND(&inputs, "move", {"x", TL_FLOAT}, {"y", TL_FLOAT}, {"serial", TL_INT});
  tl_host_options options = {.size = sizeof options,
                             .schema = schema,
                             .events = events,
                             .inputs = inputs,
                             .policy = asked.policy_path,
                             .tick_rate = the.tick_rate,
                             .step = tl_walk_step,
                             .step_context = &walking,
                             .tick = run_tick,
                             .join = admit_viewer,
                             .input = take_input,
                             .leveled_log = take_log};
  bool has_host = !the.has_failed && MUST(tl_host_create(&options, &the.host, &last_error));
  tl_schema_destroy(schema);
  tl_schema_destroy(events);
  tl_schema_destroy(inputs);
  return has_host;
}

static bool start(uint64_t seed) {
  the = (world){.seed = seed, .dice = tl_mix(~seed)};
  dice *d = &the.dice;
  the.tick_rate = ONE_OF(d, 20, 30, 60);
  game = (match){.viewer_count = 1 + chance(d, 0.25), .has_floods = chance(d, 0.4)};
  game.floods_change_at = between(d, 1, 6);
  open_network();
  choose_stock_policy();
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++) invent_viewer(v);
  invent_things();
  return start_host();
}

/* Returns the time of the next. */
static double tick(void) {
  become(NULL);
  the.tick++, counted.ticks++;
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    if (v->client) change_path(v), deliver_up(v);
  tl_host_tick(the.host);
  game.ticked_at = the.now;
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++) {
    become(&the.players[v->index]);
    if (v->client) check_inputs(v), check_waits(v);
  }
  if (!chance(&the.dice, 0.015 / the.tick_rate)) return the.now + 1 / the.tick_rate;

  double end = the.now + ONE_OF(&the.dice, 0.3, 0.6, 1.5);
  trace("the host stalls for %.1f s", end - the.now);
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    upset_inputs(v, end), v->path.out_until = fmax(v->path.out_until, end + round_trip(v));
  return end;
}

static void play_to_the_end(void) {
  open_books();
  double end = MATCH_SECONDS + MATCH_ROUND_TRIPS * round_trip(game.viewers);
  for (double next_tick_at = 0; the.now < end && !the.has_failed;) {
    viewer *first = game.viewers;
    for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
      if (v->next_frame_at < first->next_frame_at) first = v;
    the.now = fmin(next_tick_at, first->next_frame_at);
    if (next_tick_at <= first->next_frame_at)
      next_tick_at = tick();
    else
      run_frame(first);
  }
}

bool run_match(uint64_t seed) {
  rewind_arena();
  int64_t heap_before = heap_bytes();
  if (start(seed)) play_to_the_end();
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    become(&the.players[v->index]), tl_client_destroy(v->client);
  become(NULL);
  tl_host_destroy(the.host);
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++) close_path(v);
  if (heap_bytes() != heap_before) fail("leak", "%" PRId64 " bytes outlast the host", heap_bytes() - heap_before);
  return !the.has_failed;
}
