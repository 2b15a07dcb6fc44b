/* Warns of a host that is ticked at another rate than its tick_rate, by which its clients play it back. A stall makes
 * one span slow, and the ticks that make up for it are owed, so neither is taken for a wrong rate. */
#include <stdlib.h>

#include "host/host.h"

#define SPAN_SECONDS 0.75
#define TOLERANCE 0.05
/* After a warning the rate must be right for this long before there is another. */
#define QUIET_SECONDS 60.0
/* A host that does not listen and runs this many times too fast is not meant to keep time. */
#define FAST_FORWARD 10.0

enum { SPANS = 3, SPAN_TICKS = 8 };

static void warn(tl_host *host, double rate) {
  double wanted = host->options.tick_rate;
  tl_host_log(host, TL_LOG_WARNING,
              "warning: the host is ticked %.1f times a second, but its tick_rate is %g, so clients will stutter: %s",
              rate, wanted,
              rate > wanted ? "tick it less often, or raise tick_rate"
                            : "tick it more often, make its ticks cheaper, or lower tick_rate");
}

static void end_span(tl_host *host, double seconds, double now) {
  tl_tick_meter *meter = &host->meter;
  double due = seconds * host->options.tick_rate, surplus = meter->ticks - due;
  bool is_slow = surplus < -TOLERANCE * due;
  bool is_fast = surplus > TOLERANCE * due + meter->owed && (host->listeners || meter->ticks < FAST_FORWARD * due);
  meter->owed = is_slow || surplus > TOLERANCE * due ? fmax(meter->owed - surplus, 0) : 0;
  meter->streak = is_slow ? (int)tl_min(meter->streak, 0) - 1 : is_fast ? (int)tl_max(meter->streak, 0) + 1 : 0;
  if (abs(meter->streak) < SPANS) return;
  meter->streak = 0;
  if (now >= meter->quiet_until) warn(host, meter->ticks / seconds);
  meter->quiet_until = now + QUIET_SECONDS;
}

void tl_host_meter_tick(tl_host *host, double now) {
  tl_tick_meter *meter = &host->meter;
  double seconds = now - meter->began;
  meter->ticks++;
  if (meter->began > 0 && (seconds < SPAN_SECONDS || seconds * host->options.tick_rate < SPAN_TICKS)) return;
  if (meter->began > 0) end_span(host, seconds, now);
  meter->began = now;
  meter->ticks = 0;
}
