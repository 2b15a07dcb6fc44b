#include "client/silence.h"

/* After a pause, a host that is still there is heard within this and a round trip. */
#define ANSWER_SECONDS 1.0
/* A host sends at least this often on a stream, even to a client that does not read. */
#define FRESH_SECONDS 0.75

void tl_silence_start(tl_silence *silence, int32_t timeout, bool is_stream, double now) {
  *silence = (tl_silence){.timeout = fmax(timeout, 0), .is_stream = is_stream, .heard_at = now, .resumed_at = now};
}

bool tl_silence_turn(tl_silence *silence, tl_client *client, double now, double backlog) {
  if (!tl_clock_turn(&client->clock, now, backlog)) return false;
  silence->has_overslept |= silence->timeout > 0 && now - client->clock.paused_at > silence->timeout;
  silence->resumed_at = now;
  return true;
}

/* On a stream a host says when it gives up, so a recent tick shows that it has not. On UDP it only falls silent. */
void tl_silence_hear(tl_silence *silence, const tl_client *client, double now) {
  const tl_clock *clock = &client->clock;
  silence->heard_at = fmax(silence->heard_at, tl_clock_earliest_arrival(clock, now));
  if (silence->is_stream && clock->samples && now + clock->offset - clock->newest < FRESH_SECONDS)
    silence->has_overslept = false;
}

bool tl_silence_has_timed_out(const tl_silence *silence, const tl_client *client, double now) {
  return silence->has_overslept || (silence->timeout > 0 && now - silence->heard_at > silence->timeout &&
                                    now - silence->resumed_at > ANSWER_SECONDS + client->stats.rtt);
}
