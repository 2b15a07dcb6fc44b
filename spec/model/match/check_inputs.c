/* From 2 s after an outage or a long frame, each input reaches the game as soon as the link allows. No client takes
 * more steps than time has passed for. */
#include "match.h"

#define RECOVERY_SECONDS 2.0
/* A client may be ahead by what it has saved up. */
#define SAVED_SECONDS 0.1

void upset_inputs(viewer *v, double until) {
  v->upset_at = fmax(v->upset_at, until);
  v->judged = v->given, v->late_skips = 0;
}

/* An input waits for a frame and a packet, crosses the link at its slowest, and waits for a tick. It may also be behind
 * the others of its frame and its packet, which take as long again. */
static double longest_delay(const viewer *v) {
  const tl_conditions *link = &v->path.usual;
  double frame = v->frame_seconds * (1 + v->frame_wobble), packet = 1 / game.policy->packet_rate;
  return link->latency + link->jitter + 2 * (frame + packet + 1 / the.tick_rate);
}

void note_input(viewer *v) {
  if (tl_simulated_link_queue_delay(&v->path.up, the.now) > 1 / the.tick_rate) upset_inputs(v, the.now);
  bool is_promised = !v->is_hasty && the.now > v->upset_at + RECOVERY_SECONDS;
  v->inputs[++v->given % INPUTS_MAX] = (given_input){the.now, is_promised ? the.now + longest_delay(v) : 0};
}

/* A client that has got ahead keeps that delay unless inputs are skipped, and jitter can hide it for seconds. So a
 * little may be skipped late, but only once. */
static void check_skipped(viewer *v, int64_t next) {
  trace("viewer %d has %" PRId64 " inputs skipped", v->index, next - v->applied - 1);
  for (int64_t serial = tl_max(v->applied, v->judged) + 1; serial < next; serial++)
    v->late_skips += v->inputs[serial % INPUTS_MAX].due > 0;
  if ((double)v->late_skips > (2 * v->path.usual.jitter + SAVED_SECONDS) * the.tick_rate + 1)
    fail("input", "viewer %d has had %" PRId64 " inputs skipped, and nothing has held it up for %.1f s", v->index,
         v->late_skips, the.now - v->upset_at);
}

void take_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input) {
  (void)context, (void)host;
  viewer *v = &game.viewers[*client->identity - '0'];
  int64_t serial = integer_of(input, "serial");
  if (serial <= v->applied || serial > v->given)
    return fail("input", "viewer %d's input %" PRId64 " follows %" PRId64, v->index, serial, v->applied);
  if (serial > v->applied + 1) check_skipped(v, serial);
  v->applied = serial;
  if ((double)++v->steps > (the.now - v->joins_at + SAVED_SECONDS) * the.tick_rate + 2)
    fail("speed", "viewer %d has taken %" PRId64 " steps in %.2f s", v->index, v->steps, the.now - v->joins_at);
}

void check_inputs(viewer *v) {
  for (; v->judged < v->given; v->judged++) {
    const given_input *input = &v->inputs[(v->judged + 1) % INPUTS_MAX];
    bool is_applied = v->judged < v->applied;
    counted.inputs += input->due > 0 && is_applied;
    if (input->due == 0 || is_applied) continue;
    if (the.now > input->due)
      fail("input", "viewer %d's input has waited %.3f s, of %.3f, and nothing has held it up for %.1f s", v->index,
           the.now - input->at, input->due - input->at, the.now - v->upset_at);
    return;
  }
}
