/* A viewer's way to the host: one of the simulator's named links, with dips, steps in latency, loss and outages. */
#include "match.h"
#include "sim/sim.h"

/* After a dip the host has this long to find the bandwidth again: whichever is the longer. */
#define RECOVERY_SECONDS 5.0
#define RECOVERY_ROUND_TRIPS 10
#define CAPACITY_MIN 500

static void choose_link(viewer *v) {
  int count = 1;
  while (tl_link_names[count]) count++;
  int which = below(&v->path.dice, count);
  v->path.usual = tl_named_links[which];
  trace("viewer %d is on %s", v->index, tl_link_names[which]);
}

void open_path(viewer *v) {
  path *p = &v->path;
  *p = (path){.dice = roll(&v->dice), .least = HUGE_VAL, .restored_at = HUGE_VAL};
  choose_link(v);
  p->down = (tl_simulated_link){.conditions = p->usual, .random = roll(&p->dice)};
  p->up = (tl_simulated_link){.conditions = p->usual, .random = roll(&p->dice)};
  p->is_polled = chance(&p->dice, 0.5);
  p->changes_at = chance(&p->dice, 0.1) ? HUGE_VAL : v->joins_at + between(&p->dice, 2, 6);
}

void close_path(viewer *v) {
  tl_simulated_link_destroy(&v->path.down);
  tl_simulated_link_destroy(&v->path.up);
}

/* As the library can see it: the queues, a tick and a frame are part of it. */
double round_trip(const viewer *v) {
  const path *p = &v->path;
  return 2 * (p->usual.latency + p->usual.jitter) + tl_simulated_link_queue_delay(&p->down, the.now) +
         tl_simulated_link_queue_delay(&p->up, the.now) + 1 / the.tick_rate + v->frame_seconds;
}

double capacity(const viewer *v) { return fmin(game.budget, v->path.least); }

static void trouble(viewer *v) {
  path *p = &v->path;
  dice *d = &p->dice;
  double seconds = 0;
  int what = below(d, 8);
  if (what == 0) choose_link(v);
  if (what == 1) {
    p->usual.latency = fmax(p->usual.latency + ONE_OF(d, -0.1, -0.01, 0.01, 0.03, 0.2), p->usual.jitter);
    trace("viewer %d has a latency of %g", v->index, p->usual.latency);
  }
  p->down.conditions = p->up.conditions = p->usual;
  if (what >= 2 && what <= 4) {
    seconds = ONE_OF(d, 1, 3, 3, 10);
    p->down.conditions.bandwidth = p->up.conditions.bandwidth = ONE_OF(d, 5000, 5000, 10000, 25000);
    trace("viewer %d dips to %g for %g s", v->index, p->down.conditions.bandwidth, seconds);
  } else if (what > 4) {
    double loss = what == 5 ? ONE_OF(d, 0.1, 0.3, 0.5) : 1;
    int ways = 1 + below(d, 3);
    seconds = loss < 1 ? 3 : ONE_OF(d, 0.2, 0.3, 0.6, 1.5, 3);
    if (ways & 1) p->down.conditions.loss = loss, p->down.conditions.burst = 0;
    if (ways & 2) p->up.conditions.loss = loss, p->up.conditions.burst = 0;
    trace("viewer %d loses %g %s for %g s", v->index, loss,
          ways == 3   ? "both ways"
          : ways == 1 ? "down"
                      : "up",
          seconds);
  }
  p->restored_at = seconds > 0 ? the.now + seconds : HUGE_VAL;
  p->changes_at = the.now + seconds + between(d, 1, 8 + 8 * round_trip(v));
  upset_inputs(v, the.now + seconds);
}

void change_path(viewer *v) {
  path *p = &v->path;
  if (the.now >= p->restored_at) {
    if (p->down.conditions.loss == 1 || p->up.conditions.loss == 1) forgive_waits(v);
    p->down.conditions = p->up.conditions = p->usual;
    p->restored_at = HUGE_VAL;
    trace("viewer %d has its usual link", v->index);
  }
  if (the.now >= p->changes_at) trouble(v), counted.changes++;
  double bandwidth = p->down.conditions.bandwidth > 0 ? p->down.conditions.bandwidth : HUGE_VAL;
  /* Heavy loss that ends while the host tries a lower rate looks like a policer. */
  if (p->down.conditions.loss >= 0.3 && p->down.conditions.loss < 1) bandwidth = CAPACITY_MIN;
  p->lost_bytes = fmax(p->lost_bytes - SHARE * capacity(v) / the.tick_rate, 0);
  if (bandwidth <= p->least || the.now > p->least_until) {
    p->least = bandwidth;
    p->least_until = the.now + fmax(RECOVERY_SECONDS, RECOVERY_ROUND_TRIPS * round_trip(v));
  }
}

/* What a full queue drops is the sender's doing, and no outage. */
static bool is_carried(viewer *v, tl_simulated_link *wire, const uint8_t *bytes, size_t size) {
  bool was_out = wire->is_out;
  tl_simulated_link_send(&game.memory, wire, bytes, size, the.now);
  if (wire->is_out != was_out && wire->conditions.burst > 0)
    trace("viewer %d has a burst of loss %s: it %s", v->index, wire == &v->path.up ? "up" : "down",
          was_out ? "ends" : "begins");
  if (wire->is_out) v->path.out_until = fmax(v->path.out_until, the.now + round_trip(v));
  return !wire->is_out;
}

void send_down(void *context, const uint8_t *bytes, size_t size) {
  viewer *v = context;
  bool is_dropped = tl_simulated_link_queue_delay(&v->path.down, the.now) > 1;
  /* Under a packet rate, even a small one takes a whole turn to send again. */
  double turn = isinf(game.policy->packet_rate) ? 0 : fmin(capacity(v) / game.policy->packet_rate, TL_PAYLOAD_MAX);
  if (!is_carried(v, &v->path.down, bytes, size) || is_dropped) v->path.lost_bytes += fmax((double)size, turn);
}

void send_up(void *context, const uint8_t *bytes, size_t size) {
  viewer *v = context;
  if (!is_carried(v, &v->path.up, bytes, size)) upset_inputs(v, the.now);
}

static void deliver(viewer *v, tl_simulated_link *wire, bool is_prompt) {
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double present = the.now, arrived;
  while (tl_simulated_link_receive(wire, present, bytes, &size, &arrived)) {
    if (is_prompt) the.now = fmin(arrived, present);
    if (wire == &v->path.up)
      MUST(tl_host_receive(the.host, v->id, bytes, size, &last_error));
    else
      MUST(tl_client_receive(v->client, bytes, size, &last_error));
  }
  the.now = present;
}

void deliver_down(viewer *v) { deliver(v, &v->path.down, !v->path.is_polled && the.now < v->framed_at + 0.1); }
void deliver_up(viewer *v) { deliver(v, &v->path.up, !v->path.is_polled && the.now < game.ticked_at + 0.1); }
