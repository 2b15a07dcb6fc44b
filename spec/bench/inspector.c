/* What an open inspector adds to the tick of a crowd of 10,000. From the project's root: build/spec/inspector
 *
 * Two hosts tick in turn through the same motion, and one has a page open, whose end of the socket is on a loop of its
 * own. Each is charged this thread's time for its writes, its tick and a turn of its loop, system calls included. */
#include "tidelock/inspector.h"
#include "host/host.h"
#include "measure.h"
#include "sim/sim.h"
#include "uv/channel/channel.h"

enum { ENTITIES = 10000, WARM_TICKS = 120, TICKS = 1200, VIEW_MESSAGE = 1 };

typedef struct stage {
  tl_host *host;
  tl_sim sim;
  tl_crowd crowd;
  double seconds;
} stage;

typedef struct page {
  tl_channel *channel;
  unsigned frames;
} page;

/* The dearest wish: the first client's view, an explanation, and the whole world behind them. */
static void *open_page(void *self, tl_channel *channel, const tl_address *remote) {
  (void)remote;
  const struct {
    uint64_t client, entity;
    double box[4];
  } wish = {1, 1, {-1e9, -1e9, 1e9, 1e9}};
  tl_channel_send(channel, (const uint8_t *)&wish, sizeof wish);
  tl_channel_flush(channel);
  return self;
}

static void count_frame(void *self, const uint8_t *bytes, size_t size) {
  ((page *)self)->frames += size && *bytes == VIEW_MESSAGE;
}

static void lose_page(void *self, tl_channel_fault fault, const char *cause) {
  (void)self, (void)fault;
  fprintf(stderr, "the page was closed: %s\n", cause), exit(1);
}

static void dial(page *self, uv_loop_t *loop, tl_host *host) {
  const char *url;
  check(tl_host_inspect(host, NULL, &url, &error));
  tl_channel_dial_options options = {.config = {.framing = TL_FRAMING_WEBSOCKET, .message_max = 1 << 24},
                                     .address = url + strlen("http://"),
                                     .context = self,
                                     .hooks = {open_page, count_frame, lose_page, NULL}};
  check(tl_channel_dial(loop, &options, &self->channel, &error));
}

static void build(stage *self, const tl_schema *schema, size_t clients, bool are_spectators) {
  tl_host_options options = {.size = sizeof options, .schema = schema, .policy = "spec/bench/tolerant.lua"};
  check(tl_host_create(&options, &self->host, &error));
  check(tl_sim_init(&self->sim, self->host, 1, &error));
  spawn_crowd(&self->crowd, self->host, ENTITIES);
  for (size_t i = 0; i < clients; i++) {
    tl_client_info who = {.avatar = are_spectators ? 0 : self->crowd.ids[i], .identity = "", .role = "player"};
    tl_sim_connection *link;
    check(tl_sim_connect(&self->sim, &who, (tl_conditions){.latency = 0.05, .loss = 0.02}, false, &link, &error));
    check(tl_host_set_spectator(self->host, tl_player_of(link->session)->id, are_spectators, &error));
  }
}

static void step(stage *self) {
  tl_crowd_move(&self->crowd);
  tl_sim_collect_for_host(&self->sim);
  double start = tl_thread_seconds();
  check(tl_crowd_publish(&self->crowd, self->host, &error));
  tl_sim_tick_host(&self->sim);
  uv_run(self->host->loop, UV_RUN_NOWAIT);
  self->seconds += tl_thread_seconds() - start;
  tl_sim_draw(&self->sim);
}

static void compare(const tl_schema *schema, size_t clients, bool are_spectators) {
  stage stages[2] = {0};
  page watcher = {0};
  uv_loop_t *loop = tl_loop_create(NULL);
  for (int i = 0; i < 2; i++) build(&stages[i], schema, clients, are_spectators);
  dial(&watcher, loop, stages[1].host);
  for (int tick = -WARM_TICKS; tick < TICKS; tick++) {
    if (!tick) stages[0].seconds = stages[1].seconds = 0, watcher.frames = 0;
    for (int i = 0; i < 2; i++) step(&stages[i]), uv_run(loop, UV_RUN_NOWAIT);
  }
  printf("%4zu %s: tick %.3f ms, with a page open %.3f times that; the map has %.1f frames a second\n", clients,
         are_spectators ? "spectators" : "players", stages[0].seconds * 1000 / TICKS,
         stages[1].seconds / stages[0].seconds, watcher.frames * 60.0 / TICKS);
  tl_channel_close(watcher.channel);
  tl_loop_destroy(loop);
  for (int i = 0; i < 2; i++)
    tl_sim_destroy(&stages[i].sim), tl_crowd_destroy(&stages[i].crowd), tl_host_destroy(stages[i].host);
}

int main(void) {
  tl_schema *schema = crowd_schema(false);
  compare(schema, 1, false);
  compare(schema, 1, true);
  compare(schema, 100, false);
  compare(schema, 1000, false);
  tl_schema_destroy(schema);
}
