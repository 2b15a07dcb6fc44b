/* What a tick does, and when. Ticks are timed against absolute deadlines, so that lateness does not add up. */
#include <stdlib.h>

#include "host/host.h"
#include "link/drain.h"
#include "server/animation/animator.h"

/* Ticks that are later than this are skipped rather than hurried through. */
#define CATCH_UP_SECONDS 0.25

enum { TICKS_PER_TURN = 4, SPARE_READS = 4096, READS_PER_CLIENT = 16 };

/* ---- Warning of a wrong rate ----
 *
 * Clients play the world back at tick_rate, so they stutter if the game ticks the host at another rate. A stall is not
 * taken for a wrong rate: it makes only one span slow, and the ticks that make up for it are allowed for. */

#define SPAN_SECONDS 0.75
#define RATE_TOLERANCE 0.05
/* After a warning the rate must be right for this long before there is another. */
#define QUIET_SECONDS 60.0
/* A host that does not listen and runs this many times too fast is not meant to keep time. */
#define FAST_FORWARD 10.0

enum { SPANS_TO_WARN = 3, SPAN_TICKS = 8 };

static void end_span(tl_host *host, double seconds, double now) {
  tl_tick_meter *meter = &host->ticker.meter;
  double due = seconds * host->options.tick_rate, surplus = meter->ticks - due, tolerance = RATE_TOLERANCE * due;
  bool is_slow = surplus < -tolerance;
  bool is_fast = surplus > tolerance + meter->owed && (host->listeners.first || meter->ticks < FAST_FORWARD * due);
  meter->owed = is_slow || surplus > tolerance ? fmax(meter->owed - surplus, 0) : 0;
  meter->streak = is_slow ? (int)tl_min(meter->streak, 0) - 1 : is_fast ? (int)tl_max(meter->streak, 0) + 1 : 0;
  if (abs(meter->streak) < SPANS_TO_WARN) return;
  meter->streak = 0;
  if (now >= meter->quiet_until)
    tl_host_log(host, TL_LOG_WARNING,
                "warning: the host is ticked %.1f times a second, but its tick_rate is %g, so clients will stutter: %s",
                meter->ticks / seconds, host->options.tick_rate,
                is_fast ? "tick it less often, or raise tick_rate"
                        : "tick it more often, make its ticks cheaper, or lower tick_rate");
  meter->quiet_until = now + QUIET_SECONDS;
}

static void meter_tick(tl_host *host, double now) {
  tl_tick_meter *meter = &host->ticker.meter;
  double seconds = now - meter->began;
  meter->ticks++;
  if (meter->began > 0 && (seconds < SPAN_SECONDS || seconds * host->options.tick_rate < SPAN_TICKS)) return;
  if (meter->began > 0) end_span(host, seconds, now);
  meter->began = now;
  meter->ticks = 0;
}

/* ---- One tick ---- */

/* The part of a tick that has no I/O, which is all that a simulation runs. */
void tl_host_step(tl_host *host, double now) {
  if (tl_server_is_closing(host->server)) {
    /* The game is over, and its last world is served to the clients that are still owed events. */
    tl_server_tick(host->server, now);
    tl_policies_check(host);
    return;
  }
  tl_server_begin_tick(host->server, tl_host_is_simulated(host) ? -1 : tl_now());
  TL_NOTIFY(host, begin_tick);
  tl_server_take_messages(host->server);
  double game_start = tl_now();
  tl_host_run_simulation(host);
  if (host->options.tick) host->options.tick(host->options.context, host, 1 / host->options.tick_rate);
  double game_end = tl_now();
  if (!host->driver) tl_animator_tick(host->server);
  tl_policies_check_animation(host);
  tl_host_record_history(host);
  TL_NOTIFY(host, before_send);
  tl_server_tick(host->server, now);
  tl_host_counters(host)->tick_seconds = tl_now() - game_end;
  tl_policies_check(host);
  TL_NOTIFY(host, end_tick, game_end - game_start);
}

/* A whole tick of a host on real time. */
static void tick_now(tl_host *host) {
  double now = host->ticker.ticked_at = tl_now();
  if (!tl_server_is_closing(host->server)) meter_tick(host, now);
  tl_listeners_update(host, now);
  tl_attachments_update(host);
  tl_policies_poll(host);
  tl_host_step(host, now);
  tl_server_flush(host->server);
  tl_listeners_flush(host);
}

void tl_host_tick(tl_host *host) {
  if (host->options.loop || tl_host_is_simulated(host)) return;
  /* One turn of the loop reads only so much, so it runs until nothing is left. The limit lets a flood end too. */
  uint64_t reads = host->listeners.reads;
  uint64_t limit = reads + SPARE_READS + READS_PER_CLIENT * (uint64_t)tl_server_session_count(host->server);
  do {
    reads = host->listeners.reads;
    uv_run(host->loop, UV_RUN_NOWAIT);
  } while (host->listeners.reads != reads && host->listeners.reads < limit);
  tick_now(host);
}

/* ---- The timer ---- */

static void rearm(uv_prepare_t *rearming);

static void fire(uv_timer_t *timer) {
  tl_host *host = timer->data;
  tl_ticker *ticker = &host->ticker;
  if (tl_now() - ticker->next_tick_at > CATCH_UP_SECONDS) ticker->next_tick_at = tl_now();
  for (int i = 0; i < TICKS_PER_TURN && ticker->next_tick_at <= tl_now() + 0.001; i++) {
    if (ticker->is_held && *ticker->is_held) break;
    ticker->next_tick_at += 1 / host->options.tick_rate;
    /* libuv runs timers before it reads sockets. After a stall of the host's own, its clients would seem silent. */
    if (!i && tl_now() - ticker->ticked_at > 1 / host->options.tick_rate + CATCH_UP_SECONDS) tl_listeners_poll(host);
    tick_now(host);
  }
  if (ticker->rearming) uv_prepare_start(ticker->rearming, rearm);
}

/* libuv runs timers for as long as any is due. If `fire` armed its own timer, two slow hosts on one loop would never
 * let it reach the sockets. */
static void rearm(uv_prepare_t *rearming) {
  tl_host *host = rearming->data;
  uv_prepare_stop(rearming);
  tl_timer_arm(host->ticker.timer, fire, host->ticker.next_tick_at);
}

tl_status tl_ticker_start(tl_host *host, tl_error *error) {
  tl_ticker *ticker = &host->ticker;
  ticker->timer = tl_timer_create(host->memory.allocator, host->loop, host);
  if (!ticker->timer || !(ticker->rearming = tl_allocate_from(host->memory.allocator, sizeof *ticker->rearming)))
    return tl_fail_memory(error);
  uv_prepare_init(host->loop, ticker->rearming);
  ticker->rearming->data = host;
  ticker->next_tick_at = tl_now();
  if (host->options.loop) tl_timer_arm(ticker->timer, fire, 0);
  tl_policies_watch(host, NULL);
  return TL_OK;
}

void tl_ticker_stop(tl_host *host) {
  tl_handle_close(host->ticker.timer);
  tl_handle_close(host->ticker.rearming);
  host->ticker.timer = NULL;
  host->ticker.rearming = NULL;
  tl_policies_stop_watching(&host->policies);
}

bool tl_host_simulate_time(tl_host *host) {
  if (tl_host_is_simulated(host) || host->listeners.first || host->attachments.count) return false;
  tl_ticker_stop(host);
  return true;
}

void tl_host_run(tl_host *host, double seconds) {
  if (host->options.loop || tl_host_is_simulated(host)) return;
  tl_timer_arm(host->ticker.timer, fire, host->ticker.next_tick_at);
  tl_loop_run(host->memory.allocator, host->loop, seconds);
  uv_timer_stop(host->ticker.timer);
  uv_prepare_stop(host->ticker.rearming);
}

/* ---- The last ticks: the game stops, and each client is let go once it has its reliable events ---- */

bool tl_host_drain(tl_host *host) {
  if (!tl_server_is_closing(host->server)) {
    tl_server_begin_closing(host->server);
    TL_NOTIFY(host, close);
    if (tl_server_has_departures(host->server) && !tl_host_is_simulated(host)) tick_now(host);
  }
  return !tl_server_has_departures(host->server);
}

/* The caller's loop may be in the middle of a turn, so this reads the sockets without it. */
static void sleep_and_tick(tl_host *host) {
  double wait = host->ticker.ticked_at + 1 / host->options.tick_rate - tl_now();
  if (wait > 0) uv_sleep((unsigned)ceil(wait * 1000));
  tl_listeners_poll(host);
  tick_now(host);
}

void tl_ticker_drain(tl_host *host) {
  tl_server_stop_awaiting_embedder(host->server);
  while (!tl_host_drain(host) && !tl_host_is_simulated(host)) sleep_and_tick(host);
}

bool tl_host_repeat_to_attached(tl_host *host) {
  bool is_owed = !tl_host_drain(host);
  for (int copies = 1; is_owed && copies < TL_DRAIN_COPIES; copies++)
    if ((is_owed = tl_server_repeat_to_embedder(host->server))) sleep_and_tick(host);
  return is_owed;
}
