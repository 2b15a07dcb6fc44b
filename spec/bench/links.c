/* Plays one client through a dip, a step in latency, and then a capped link or a policer, and prints for each seed
 * how it fared. The crowd is restless, so the client is always owed state. */
#include "host/host.h"
#include "measure.h"
#include "sim/sim.h"

enum { PEOPLE = 80, SIDE = 14, SETTLE_SECONDS = 5, LIMITED_SECONDS = 30, DATAGRAMS_MAX = 1 << 16, SLOWEST = 1000 };

typedef struct match {
  tl_host *host;
  tl_crowd crowd;
  tl_sim sim;
  tl_sim_connection *link;
  uint64_t random, state_bits;
  double owed_since, worst_wait; /* the second as a share of what is allowed */
  double slowest_trip;
  uint64_t received[TICK_RATE]; /* wire bytes so far, as of each of the last second's ticks */

  double policed_rate, tokens, filled_at;
  size_t sent_bytes, dropped_bytes, wait_count;
  double waits[DATAGRAMS_MAX];
} match;

static double between(match *m, double low, double high) {
  return low + (high - low) * (double)(tl_mix(++m->random) >> 11) * 0x1p-53;
}

static double round_trip(const match *m) { return 2 * m->link->down.conditions.latency; }

static void change_link(match *m, tl_conditions conditions) {
  m->link->down.conditions = m->link->up.conditions = conditions;
  m->slowest_trip = fmax(m->slowest_trip, round_trip(m));
}

/* A token bucket that holds a tenth of a second, or two datagrams. */
static size_t watch_and_police(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  (void)bytes;
  match *m = context;
  if (is_up) return size;
  size_t wire_size = tl_wire_size(size, 256);
  if (m->wait_count < DATAGRAMS_MAX)
    m->waits[m->wait_count++] = tl_simulated_link_queue_delay(&m->link->down, m->sim.now);
  m->sent_bytes += wire_size;
  if (!m->policed_rate) return size;
  m->tokens = fmin(m->tokens + (m->sim.now - m->filled_at) * m->policed_rate, fmax(m->policed_rate / 10, 2500));
  m->filled_at = m->sim.now;
  if (m->tokens < (double)wire_size) return m->dropped_bytes += wire_size, 0;
  m->tokens -= (double)wire_size;
  return size;
}

/* Returns the wire bytes that the client got in the last second. */
static double tick(match *m) {
  for (size_t i = 0; i < PEOPLE; i++) {
    for (size_t axis = X; axis <= Y; axis++) m->crowd.positions[3 * i + axis] = between(m, 0, SIDE);
    m->crowd.yaws[i] = between(m, 0, 360);
  }
  check(tl_crowd_publish(&m->crowd, m->host, &error));
  tl_sim_frame(&m->sim, 1.0 / TICK_RATE);
  tl_client *client = m->link->client;
  while (tl_client_next_event(client)) continue;
  if (client->receive.state_bits != m->state_bits || m->link->down.is_out) m->owed_since = m->sim.now;
  m->state_bits = client->receive.state_bits;
  m->worst_wait = fmax(m->worst_wait, (m->sim.now - m->owed_since) / (2 + 3 * m->slowest_trip));
  uint64_t *then = &m->received[m->host->world.tick % TICK_RATE], bytes = client->stats.wire_bytes - *then;
  *then = client->stats.wire_bytes;
  return (double)bytes;
}

/* Returns the wire bytes a second that the client got. */
static double play(match *m, double seconds) {
  uint64_t before = m->link->client->stats.wire_bytes;
  for (int left = (int)(seconds * TICK_RATE); left; left--) tick(m);
  return (double)(m->link->client->stats.wire_bytes - before) / seconds;
}

static void step_latency(match *m, tl_conditions *link, double usual) {
  link->latency = fmax(usual * between(m, 0.7, 1.5) + between(m, 0, 0.03), link->jitter);
}

/* Returns the time until a second brought 80% of `rate` again, as a share of what is allowed. */
static double dip_and_recover(match *m, tl_conditions *link, double rate) {
  tl_conditions dip = *link;
  if (between(m, 0, 1) < 0.2)
    dip.loss = 1;
  else
    dip.bandwidth = fmax(rate * between(m, 0.05, 0.5), SLOWEST);
  change_link(m, dip);
  play(m, between(m, 1, 8));
  if (between(m, 0, 1) < 0.5) step_latency(m, link, link->latency);
  change_link(m, *link);
  double allowed = fmax(5, 10 * round_trip(m)), ended = m->sim.now;
  /* The second must lie wholly after the dip. */
  play(m, 1);
  while (tick(m) < 0.8 * rate && m->sim.now - ended < 10 * allowed) continue;
  return (m->sim.now - ended) / allowed;
}

static void run(match *m, tl_conditions link, bool is_policed) {
  double usual_latency = link.latency;
  change_link(m, link);
  play(m, SETTLE_SECONDS);
  double rate = play(m, 4), recovery = dip_and_recover(m, &link, rate);
  step_latency(m, &link, usual_latency);
  change_link(m, link);
  /* A policy may give another budget at another latency. */
  play(m, 2);
  double limit = fmax(play(m, 3) * between(m, 0.2, 0.9), SLOWEST);
  if (is_policed)
    m->policed_rate = limit;
  else
    link.bandwidth = limit;
  change_link(m, link);
  play(m, fmax(SETTLE_SECONDS, 10 * round_trip(m)));
  m->sent_bytes = m->dropped_bytes = m->wait_count = 0;
  double used = play(m, LIMITED_SECONDS) / limit;
  printf("{\"wait\":%.3f,\"recovery\":%.3f,\"used\":%.3f,", m->worst_wait, recovery, used);
  if (is_policed)
    printf("\"loss\":%.4f}", (double)m->dropped_bytes / (double)m->sent_bytes);
  else
    printf("\"queue\":%.4f}", percentile(m->waits, m->wait_count, 0.95));
}

int main(int count, char **words) {
  size_t link = 0;
  while (count == 5 && tl_link_names[link] && strcmp(tl_link_names[link], words[2]) != 0) link++;
  if (count != 5 || !tl_link_names[link]) return fputs("usage: links POLICY LINK FIRST_SEED LAST_SEED\n", stderr), 2;
  tl_schema *schema = crowd_schema(false);
  match *m = zeroed(1, sizeof *m);
  for (size_t first = count_from(words[3]), seed = first; seed <= count_from(words[4]); seed++) {
    *m = (match){.random = tl_mix(seed)};
    tl_host_options options = {.size = sizeof options, .schema = schema, .policy = words[1]};
    check(tl_host_create(&options, &m->host, &error));
    check(tl_crowd_scatter(&m->crowd, PEOPLE, PEOPLE, SIDE, &error));
    check(tl_sim_init(&m->sim, m->host, seed, &error));
    check(tl_crowd_spawn(&m->crowd, m->host, &error));
    tl_client_info who = {.identity = "", .role = "player", .avatar = m->crowd.ids[0]};
    check(tl_sim_connect(&m->sim, &who, tl_named_links[link], true, &m->link, &error));
    m->link->tap = watch_and_police;
    m->link->tap_context = m;
    putchar(seed == first ? '[' : ',');
    run(m, tl_named_links[link], seed % 2 == 0);
    tl_client_destroy(m->link->client);
    tl_sim_destroy(&m->sim);
    tl_host_destroy(m->host);
    tl_crowd_destroy(&m->crowd);
  }
  puts("]");
  free(m);
  tl_schema_destroy(schema);
  return 0;
}
