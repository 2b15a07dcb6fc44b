/* The crowd over real, encrypted UDP on loopback. The host has this thread, and all the bots share another.
 * Twice a second the host sets the time in an exact field of each avatar, and its bot gets it. */
#include <stdatomic.h>
#include <sys/resource.h>

#include "measure.h"
#include "tidelock/client.h"
#include "tidelock/token.h"
#include "uv/loop.h"

#define POLL_SECONDS 0.004
#define JOIN_SECONDS_MAX 10.0
#define SETTLE_SECONDS 1.0

enum { STAMP_EVERY = TICK_RATE / 2, SPARE_FILES = 64, JOINS_PER_POLL = 8, SQUAD_SIZE = 32, FILES_PER_LOOP = 4 };

typedef struct bot {
  tl_client *client;
  int64_t stamp;
  uint64_t packets; /* when it last looked */
} bot;

typedef struct trial {
  tl_crowd crowd;
  double walking; /* the seconds that the game took to move it */
  uint8_t key[TL_KEY_BYTES];
  const char *address;
  double began;
  size_t bot_count, connected, ticks, stamps, delay_count, delays_max;
  double *delays;
  bool is_stamping;
  atomic_bool is_over;
} trial;

static int64_t microseconds(const trial *t) { return (int64_t)((tl_now() - t->began) * 1e6); }

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  return ((trial *)context)->crowd.ids[count_from(client->identity) - 1];
}

static void tick(void *context, tl_host *host, double dt) {
  (void)dt;
  trial *t = context;
  double before = tl_thread_seconds();
  tl_crowd_move(&t->crowd);
  if (t->is_stamping) t->walking += tl_thread_seconds() - before;
  check(tl_crowd_publish(&t->crowd, host, &error));
  for (size_t i = t->ticks++ % STAMP_EVERY; t->is_stamping && i < t->bot_count; i += STAMP_EVERY, t->stamps++)
    check(tl_host_set(host, t->crowd.ids[i], &(tl_field_value){"stamp", tl_int(microseconds(t))}, 1, &error));
}

static tl_client *connect_bot(const trial *t, uv_loop_t *loop, size_t number) {
  char identity[24];
  uint8_t token[TL_TOKEN_BYTES];
  snprintf(identity, sizeof identity, "%zu", number);
  tl_token_options info = {.size = sizeof info, .key = t->key, .address = t->address, .identity = identity};
  check(tl_token_issue(&info, token, &error));
  tl_client *client;
  check(tl_client_connect(&(tl_client_options){.size = sizeof(tl_client_options), .token = token, .loop = loop},
                          &client, &error));
  return client;
}

static void poll_bot(trial *t, bot *self, tl_id avatar) {
  uint64_t packets = tl_client_statistics(self->client)->packets;
  if (packets == self->packets) return;
  self->packets = packets;
  const tl_value *stamp = tl_state_field(tl_client_get(self->client, avatar), "stamp");
  if (!stamp || stamp->integer == self->stamp) return;
  self->stamp = stamp->integer;
  if (t->delay_count < t->delays_max) t->delays[t->delay_count++] = (double)(microseconds(t) - self->stamp) / 1e3;
  while (tl_client_next_event(self->client)) continue;
}

/* Bots are in squads, each with a loop, so that none waits to look until a thousand others have read their packets. */
static void run_bots(void *context) {
  trial *t = context;
  bot *bots = zeroed(t->bot_count, sizeof *bots);
  size_t count = 0, squads = (t->bot_count + SQUAD_SIZE - 1) / SQUAD_SIZE;
  uv_loop_t *loops = zeroed(squads, sizeof *loops);
  for (size_t i = 0; i < squads; i++)
    if (uv_loop_init(&loops[i])) fputs("cannot make a loop\n", stderr), exit(1);
  while (!atomic_load(&t->is_over)) {
    double next_round = tl_now() + POLL_SECONDS;
    for (int joins = 0; joins < JOINS_PER_POLL && count < t->bot_count; joins++, count++)
      bots[count].client = connect_bot(t, &loops[count / SQUAD_SIZE], count + 1);
    for (size_t i = 0; i < count; i++) {
      if (i % SQUAD_SIZE == 0) uv_run(&loops[i / SQUAD_SIZE], UV_RUN_NOWAIT);
      poll_bot(t, &bots[i], t->crowd.ids[i]);
    }
    uv_sleep((unsigned)tl_bound((next_round - tl_now()) * 1e3 + 0.5, 0, 1e3));
  }
  for (size_t i = 0; i < count; i++) {
    t->connected += tl_client_statistics(bots[i].client)->connection == TL_CONNECTED;
    tl_client_destroy(bots[i].client);
  }
  for (size_t i = 0; i < squads; i++) uv_run(&loops[i], UV_RUN_NOWAIT), uv_loop_close(&loops[i]);
  free(loops);
  free(bots);
}

static void allow_sockets(size_t count) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= count + SPARE_FILES) return;
  limit.rlim_cur = count + SPARE_FILES;
  if (setrlimit(RLIMIT_NOFILE, &limit)) fputs("too few open files are allowed (see ulimit -n)\n", stderr), exit(1);
}

static void measure(trial *t, tl_host *host, double seconds) {
  uv_thread_t bots;
  if (uv_thread_create(&bots, run_bots, t)) fputs("cannot start a thread\n", stderr), exit(1);
  while (tl_host_statistics(host)->clients < t->bot_count && tl_now() - t->began < JOIN_SECONDS_MAX)
    tl_host_run(host, 0.1);
  tl_host_run(host, SETTLE_SECONDS);
  double start = tl_now(), all_used = (double)clock(), host_used = tl_thread_seconds();
  size_t ticks = t->ticks;
  t->is_stamping = true;
  tl_host_run(host, seconds);
  t->is_stamping = false;
  ticks = t->ticks - ticks, seconds = tl_now() - start;
  all_used = ((double)clock() - all_used) / CLOCKS_PER_SEC, host_used = tl_thread_seconds() - host_used;
  tl_host_run(host, SETTLE_SECONDS);
  atomic_store(&t->is_over, true);
  uv_thread_join(&bots);
  printf(
      "{\"ticks_per_second\":%.2f,\"connected\":%zu,\"sets\":%zu,\"gets\":%zu,\"set_to_get_ms_median\":%.1f,"
      "\"set_to_get_ms_p99\":%.1f,\"host_ms_per_tick\":%.2f,\"other_threads_ms_per_tick\":%.2f,"
      "\"game_ms_per_tick\":%.2f}\n",
      (double)ticks / seconds, t->connected, t->stamps, t->delay_count, percentile(t->delays, t->delay_count, 0.5),
      percentile(t->delays, t->delay_count, 0.99), host_used * 1e3 / (double)ticks,
      (all_used - host_used) * 1e3 / (double)ticks, t->walking * 1e3 / (double)ticks);
}

int main(int count, char **words) {
  if (count != 6 || count_from(words[3]) > count_from(words[2]) || count_from(words[4]) > 600)
    return fputs("usage: loopback POLICY ENTITIES BOTS SECONDS THREADS\n", stderr), 2;
  size_t seconds = count_from(words[4]);
  trial t = {.began = tl_now(), .bot_count = count_from(words[3])};
  t.delays = zeroed(t.delays_max = t.bot_count * (seconds + 1) * 4, sizeof *t.delays);
  allow_sockets(t.bot_count + (t.bot_count / SQUAD_SIZE + 1) * FILES_PER_LOOP);
  tl_schema *schema = crowd_schema(true);
  tl_host_options options = {.size = sizeof options,
                             .schema = schema,
                             .policy = words[1],
                             .context = &t,
                             .latency_warning = -1,
                             .tick = tick,
                             .join = join,
                             .threads = (uint32_t)count_from(words[5])};
  tl_host *host;
  check(tl_host_create(&options, &host, &error));
  spawn_crowd(&t.crowd, host, count_from(words[2]));
  check(tl_key_generate(t.key, &error));
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = t.key};
  check(tl_host_listen(host, &listening, &t.address, &error));
  measure(&t, host, (double)seconds);
  tl_host_destroy(host);
  tl_crowd_destroy(&t.crowd);
  tl_schema_destroy(schema);
  free(t.delays);
  return 0;
}
