/* Plays a cart past a client in virtual time, while the host stalls or the link changes, and prints a line for each
 * frame: the time, the newest x received, the x drawn, the host's time being drawn, and the jitter.
 *
 * stalls SEED TICK_RATE LATENCY JITTER LOSS BURST SECONDS [WHAT FROM AMOUNT]...
 * WHAT is "skip" or "burst" for a stall and what the host does about it, "outage", or "latency" for a new one. */
#include "../../../support/check.h"
#include "client/client.h"
#include "host/host.h"
#include "link/simulated_link.h"
#include "server/sink.h"

enum { CART = 1, FRAMES_A_SECOND = 100, FIRST_CHANGE = 8 };

static tl_memory memory;
static tl_simulated_link down, up;
static double now = 1;
static tl_client *client;

static void send_over(void *wire, const uint8_t *bytes, size_t size) {
  tl_simulated_link_send(&memory, wire, bytes, size, now);
}
static void ignore(void *transport) { (void)transport; }

static double pump(void *transport) {
  (void)transport;
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  for (double arrived; tl_simulated_link_receive(&down, now, bytes, &size, &arrived);)
    tl_client_take_packet(client, bytes, size, arrived);
  return now;
}

/* The cart's x is the host's time. */
static void tick(tl_host *host, tl_session *session) {
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  for (double arrived; tl_simulated_link_receive(&up, now, bytes, &size, &arrived);)
    tl_session_receive(host->server, session, bytes, size, arrived);
  tl_value place = tl_vec2((double)(host->world.tick + 1) / host->options.tick_rate, 0);
  check(tl_host_set(host, CART, &(tl_field_value){"position", place}, 1, &error));
  tl_host_step(host, now);
  tl_server_flush(host->server);
}

static tl_host *create_host(double tick_rate) {
  tl_schema *schema;
  tl_host *host;
  tl_field_options position = {.size = sizeof position, .type = TL_POSITION, .step = 0.0001};
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "cart", &error));
  check(tl_schema_add_field(schema, "cart", "position", &position, &error));
  check(tl_host_create(&(tl_host_options){sizeof(tl_host_options), schema, .tick_rate = tick_rate}, &host, &error));
  check(tl_host_spawn(host, "cart", &(tl_field_value){"id", tl_int(CART)}, 1, &(tl_id){0}, &error));
  tl_schema_destroy(schema);
  return host;
}

static double x_of(const tl_state *state) { return state ? tl_state_field(state, "position")->as.vector[0] : 0; }
static double number(const char *text) { return strtod(text, NULL); }

int main(int count, char **words) {
  static const tl_client_driver port = {.send = send_over, .pump = pump, .close = ignore};
  static const tl_transport_kind transport_kind = {.send = send_over, .hang_up = ignore};
  if (count < FIRST_CHANGE) return 1;
  tl_conditions link = {.latency = number(words[3]), .jitter = number(words[4]), .burst = number(words[6])};
  down.random = tl_mix((uint64_t)number(words[1])), up.random = tl_mix(down.random);
  tl_host *host = create_host(number(words[2]));
  tl_session *session =
      tl_host_admit(host, &(tl_client_info){.identity = "", .role = "player"}, &tl_native_sink, &transport_kind, &down);
  client = tl_client_create(NULL, &port, &up);

  double next_tick_at = now, stalled_until = 0, out_until = 0;
  for (int step = 0, change = FIRST_CHANGE; (now = 1 + step / 1000.0) < 1 + number(words[7]); step++) {
    for (; change + 2 < count && now >= 1 + number(words[change + 1]); change += 3) {
      double amount = number(words[change + 2]);
      if (!strcmp(words[change], "latency")) link.latency = amount;
      if (!strcmp(words[change], "outage")) out_until = now + amount;
      if (!strcmp(words[change], "burst")) stalled_until = now + amount;
      if (!strcmp(words[change], "skip")) next_tick_at += amount;
    }
    link.loss = now < out_until ? 1 : number(words[5]);
    down.conditions = up.conditions = link;
    for (; now >= stalled_until && next_tick_at <= now; next_tick_at += 1 / host->options.tick_rate)
      tick(host, session);
    if (step % (1000 / FRAMES_A_SECOND)) continue;
    tl_client_frame(client);
    double received = x_of(tl_client_get(client, CART)), drawn = x_of(tl_client_sample(client, CART));
    const tl_client_stats *stats = tl_client_statistics(client);
    printf("%.2f %.4f %.4f %.4f %.4f\n", now - 1, received, drawn, stats->time, stats->jitter);
  }
  tl_client_destroy(client);
  tl_host_destroy(host);
  tl_simulated_link_destroy(&down), tl_simulated_link_destroy(&up);
}
