/* What a frame costs a client that must roll back 50 pucks and its avatar, and replay them with steps in C. The host
 * nudges a puck on every tick, so each frame replays. The time includes taking in the packet. */
#include "host/host.h"
#include "measure.h"
#include "sim/sim.h"

enum { PUCKS = 50 };

/* With the client's margin, this puts the present 12 ticks after the host's last word. */
#define LATENCY 0.08
#define RINK 20.0

static tl_walk walking = {.input = "move", .max_speed = 6, .acceleration = 40, .friction = 30};

/* `calls` counts them. */
static size_t slide(void *calls, const tl_state *puck, const tl_state *input, double dt, tl_field_value *changes) {
  (void)input;
  ++*(size_t *)calls;
  changes[0] = (tl_field_value){"position", *tl_state_field(puck, "position")};
  changes[1] = (tl_field_value){"velocity", *tl_state_field(puck, "velocity")};
  double *at = changes[0].value.as.vector, *velocity = changes[1].value.as.vector;
  for (size_t axis = 0; axis < 3; axis++) {
    if (fabs(at[axis] + velocity[axis] * dt) > RINK) velocity[axis] = -velocity[axis];
    at[axis] += velocity[axis] * dt;
  }
  return 2;
}

static void add_kind(tl_schema *schema, const char *kind, const char *const names[2], const tl_type types[2]) {
  check(tl_schema_add_kind(schema, kind, &error));
  for (size_t i = 0; i < 2; i++)
    check(tl_schema_add_field(schema, kind, names[i], &(tl_field_options){sizeof(tl_field_options), .type = types[i]},
                              &error));
}

static tl_host *open_rink(const char *policy) {
  static const char *const moving[] = {"position", "velocity"}, *const steering[] = {"x", "y"};
  tl_schema *schema, *inputs;
  tl_host *host;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_create(&inputs, &error));
  add_kind(schema, "player", moving, (tl_type[]){TL_POSITION, TL_VEC3});
  add_kind(schema, "puck", moving, (tl_type[]){TL_POSITION, TL_VEC3});
  add_kind(inputs, "move", steering, (tl_type[]){TL_FLOAT, TL_FLOAT});
  tl_host_options options = {.size = sizeof options,
                             .schema = schema,
                             .inputs = inputs,
                             .policy = policy,
                             .step = tl_walk_step,
                             .step_context = &walking};
  check(tl_host_create(&options, &host, &error));
  tl_schema_destroy(schema);
  tl_schema_destroy(inputs);
  return host;
}

static tl_field_value velocity_at(double heading) {
  return (tl_field_value){"velocity", tl_vec3(5 * cos(heading), 5 * sin(heading), 0)};
}

int main(int count, char **words) {
  if (count != 3) return fputs("usage: replay POLICY FRAMES\n", stderr), 2;
  size_t frames = count_from(words[2]), calls = 0, replayed = 0;
  tl_host *host = open_rink(words[1]);
  tl_simulation simulation = {sizeof simulation, .kinds = &(tl_simulate){"puck", slide, &calls}, .kind_count = 1};
  tl_sim sim;
  tl_sim_connection *link;
  tl_id avatar, pucks[PUCKS];
  check(tl_host_set_simulation(host, &simulation, &error));
  check(tl_sim_init(&sim, host, 1, &error));
  check(tl_host_spawn(host, "player", NULL, 0, &avatar, &error));
  for (size_t i = 0; i < PUCKS; i++)
    check(tl_host_spawn(host, "puck", (tl_field_value[]){velocity_at((double)i)}, 1, &pucks[i], &error));
  check(tl_sim_connect(&sim, &(tl_client_info){.avatar = avatar, .identity = "", .role = "player"},
                       (tl_conditions){.latency = LATENCY}, true, &link, &error));
  tl_client_predict(link->client, tl_walk_step, &walking);
  check(tl_client_set_simulation(link->client, &simulation, &error));

  double *seconds = zeroed(frames, sizeof *seconds);
  for (size_t tick = 0; tick < WARM_TICK + frames; tick++) {
    tl_sim_collect_for_host(&sim);
    check(tl_host_set(host, pucks[tick % PUCKS], (tl_field_value[]){velocity_at((double)tick)}, 1, &error));
    tl_sim_tick_host(&sim);
    tl_server_flush(host->server);
    calls = 0;
    double start = tl_thread_seconds();
    tl_client_frame(link->client);
    if (tick >= WARM_TICK) seconds[tick - WARM_TICK] = tl_thread_seconds() - start, replayed += calls;
    while (tl_client_next_event(link->client)) continue;
    tl_field_value move[] = {{"x", tl_number(cos((double)tick / 30))}, {"y", tl_number(sin((double)tick / 30))}};
    tl_client_input(link->client, "move", move, TL_COUNT(move), NULL, NULL);
  }
  printf("{\"tick_ms_median\":%.4f,\"ticks_replayed\":%.2f}\n", percentile(seconds, frames, 0.5) * 1e3,
         (double)replayed / (double)(PUCKS * frames));
  free(seconds);
  tl_client_destroy(link->client);
  tl_sim_destroy(&sim);
  tl_host_destroy(host);
  return 0;
}
