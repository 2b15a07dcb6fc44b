/* What a frame costs a client that draws 200 people: taking in its packets, answering them, draining its events, and
 * listing and sampling every entity. The link is simulated, so there is no socket or decryption in it. */
#include "host/host.h"
#include "measure.h"
#include "sim/sim.h"

/* From the middle of this square, all of it is in view. */
enum { PEOPLE = 200, SIDE = 140 };

/* Kept apart, for a profiler to count. Returns how many entities it drew. */
__attribute__((noinline)) static size_t draw_frame(tl_client *client) {
  tl_client_frame(client);
  while (tl_client_next_event(client)) continue;
  size_t count, drawn = 0;
  const tl_id *ids = tl_client_entities(client, true, &count);
  for (size_t i = 0; i < count; i++) drawn += tl_client_sample(client, ids[i]) != NULL;
  return drawn;
}

int main(int count, char **words) {
  if (count != 3) return fputs("usage: frame POLICY FRAMES\n", stderr), 2;
  size_t frames = count_from(words[2]), drawn = 0;
  tl_schema *schema = crowd_schema(false);
  tl_host *host;
  check(tl_host_create(&(tl_host_options){.size = sizeof(tl_host_options), .schema = schema, .policy = words[1]}, &host,
                       &error));
  tl_crowd crowd;
  tl_sim sim;
  tl_sim_connection *link;
  check(tl_crowd_scatter(&crowd, PEOPLE, PEOPLE, SIDE, &error));
  check(tl_sim_init(&sim, host, 1, &error));
  check(tl_crowd_spawn(&crowd, host, &error));
  check(tl_sim_connect(&sim, &(tl_client_info){.identity = "", .role = "player"},
                       (tl_conditions){.latency = 0.05, .loss = 0.02}, true, &link, &error));
  check(tl_host_set_viewpoints(host, tl_player_of(link->session)->id,
                               &(tl_viewpoint){.position = {SIDE / 2.0, SIDE / 2.0}}, 1, &error));
  double *seconds = zeroed(frames, sizeof *seconds);
  for (size_t tick = 0; tick < WARM_TICK + frames; tick++) {
    tl_crowd_move(&crowd);
    tl_sim_collect_for_host(&sim);
    check(tl_crowd_publish(&crowd, host, &error));
    tl_sim_tick_host(&sim);
    tl_server_flush(host->server);
    double start = tl_now();
    size_t now_drawn = draw_frame(link->client);
    if (tick >= WARM_TICK) seconds[tick - WARM_TICK] = tl_now() - start, drawn += now_drawn;
  }
  printf("{\"frame_us_median\":%.2f,\"drawn_mean\":%.1f}\n", percentile(seconds, frames, 0.5) * 1e6,
         (double)drawn / (double)frames);
  free(seconds);
  tl_client_destroy(link->client);
  tl_sim_destroy(&sim);
  tl_host_destroy(host);
  tl_crowd_destroy(&crowd);
  tl_schema_destroy(schema);
  return 0;
}
