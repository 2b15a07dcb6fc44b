/* Ticks a host in real time, against absolute deadlines so that its rate comes out true. */
#include "base/error.h"
#include "host/animation.h"
#include "host/host.h"
#include "host/rewind.h"

/* Ticks that are later than this are skipped rather than hurried through. */
#define CATCH_UP_SECONDS 0.25

enum { TICKS_PER_TURN = 4, PUMP_TURNS_MAX = 4096 };

void tl_host_step(tl_host *host, double now) {
  tl_host_take_messages(host);
  if (host->options.tick) host->options.tick(host->options.context, host, 1 / host->options.tick_rate);
  double start = tl_now();
  tl_host_animate(host);
  tl_host_record_history(host);
  tl_replicator_tick(&host->replicator, now);
  host->replicator.stats.tick_seconds = tl_now() - start;
  tl_host_check_policy(host);
}

static void tick_now(tl_host *host) {
  double now = tl_now();
  tl_listeners_update(host, now);
  tl_host_poll_loader(host);
  tl_host_step(host, now);
  tl_replicator_flush(&host->replicator);
}

static void fire(uv_timer_t *timer) {
  tl_host *host = timer->data;
  if (tl_now() - host->next_tick_at > CATCH_UP_SECONDS) host->next_tick_at = tl_now();
  for (int i = 0; i < TICKS_PER_TURN && host->next_tick_at <= tl_now() + 0.001; i++) {
    host->next_tick_at += 1 / host->options.tick_rate;
    tick_now(host);
  }
  tl_timer_arm(timer, fire, host->next_tick_at);
}

tl_status tl_ticker_start(tl_host *host, tl_error *error) {
  host->timer = tl_timer_create(host->loop, host);
  if (!host->timer) return tl_fail_memory(error);
  host->next_tick_at = tl_now();
  if (host->options.loop) tl_timer_arm(host->timer, fire, 0);
  tl_host_watch_policy(host, host->policies[0]);
  return TL_OK;
}

void tl_ticker_stop(tl_host *host) {
  tl_handle_close(host->timer);
  tl_watch_close(host->watch);
  tl_host_abandon_loader(host);
  host->timer = NULL;
  host->watch = NULL;
}

void tl_host_run(tl_host *host, double seconds) {
  if (host->options.loop || !host->timer) return;
  tl_timer_arm(host->timer, fire, host->next_tick_at);
  tl_loop_run(host->loop, seconds);
  uv_timer_stop(host->timer);
}

void tl_host_tick(tl_host *host) {
  if (host->options.loop || !host->timer) return;
  /* A turn of the loop reads only a few datagrams. */
  for (int turn = 0; turn < PUMP_TURNS_MAX; turn++) {
    uint64_t reads = host->reads;
    uv_run(host->loop, UV_RUN_NOWAIT);
    if (host->reads == reads) break;
  }
  tick_now(host);
}
