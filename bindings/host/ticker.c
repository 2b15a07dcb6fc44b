/* Ticks a host in real time, against absolute deadlines so that its rate comes out true. */
#include "base/error.h"
#include "host/animation.h"
#include "host/host.h"
#include "host/rewind.h"

/* Ticks that are later than this are skipped rather than hurried through. */
#define CATCH_UP_SECONDS 0.25

enum { TICKS_PER_TURN = 4, SPARE_READS = 4096, READS_PER_CLIENT = 16 };

/* The game is over, and its last world is served to those who are still owed events. */
static void step_closing(tl_host *host, double now) {
  tl_server_tick(host->server, now);
  tl_host_check_policy(host);
}

void tl_host_step(tl_host *host, double now) {
  if (tl_server_is_closing(host->server)) return step_closing(host, now);
  tl_server_begin_tick(host->server, host->timer ? tl_now() : -1);
  TL_NOTIFY(host, begin_tick);
  tl_server_take_messages(host->server);
  double game_start = tl_now();
  if (host->options.tick) host->options.tick(host->options.context, host, 1 / host->options.tick_rate);
  double start = tl_now();
  tl_host_animate(host);
  tl_host_record_history(host);
  TL_NOTIFY(host, before_send);
  tl_server_tick(host->server, now);
  tl_host_counters(host)->tick_seconds = tl_now() - start;
  tl_host_check_policy(host);
  TL_NOTIFY(host, end_tick, start - game_start);
}

void tl_ticker_tick(tl_host *host, bool polls) {
  if (polls) tl_listeners_poll(host);
  double now = host->ticked_at = tl_now();
  if (!tl_server_is_closing(host->server)) tl_host_meter_tick(host, now);
  tl_listeners_update(host, now);
  tl_attachments_update(host);
  tl_host_poll_loader(host);
  tl_host_step(host, now);
  tl_server_flush(host->server);
  tl_listeners_flush(host);
}

static void fire(uv_timer_t *timer);

/* libuv runs timers for as long as any is due. Two slow hosts that armed their own would never let it reach the
 * sockets. */
static void rearm(uv_prepare_t *rearming) {
  tl_host *host = rearming->data;
  uv_prepare_stop(rearming);
  tl_timer_arm(host->timer, fire, host->next_tick_at);
}

static void fire(uv_timer_t *timer) {
  tl_host *host = timer->data;
  if (tl_now() - host->next_tick_at > CATCH_UP_SECONDS) host->next_tick_at = tl_now();
  for (int i = 0; i < TICKS_PER_TURN && host->next_tick_at <= tl_now() + 0.001; i++) {
    if (host->is_held && *host->is_held) break;
    host->next_tick_at += 1 / host->options.tick_rate;
    /* Timers run before sockets, and a stall of the host's own is not its clients' silence. */
    tl_ticker_tick(host, !i && tl_now() - host->ticked_at > 1 / host->options.tick_rate + CATCH_UP_SECONDS);
  }
  if (host->rearming) uv_prepare_start(host->rearming, rearm);
}

tl_status tl_ticker_start(tl_host *host, tl_error *error) {
  host->timer = tl_timer_create(host->memory.allocator, host->loop, host);
  if (!host->timer || !(host->rearming = tl_allocate_from(host->memory.allocator, sizeof *host->rearming)))
    return tl_fail_memory(error);
  uv_prepare_init(host->loop, host->rearming);
  host->rearming->data = host;
  host->next_tick_at = tl_now();
  if (host->options.loop) tl_timer_arm(host->timer, fire, 0);
  tl_host_watch_policy(host, host->policies[0]);
  return TL_OK;
}

void tl_ticker_stop(tl_host *host) {
  tl_handle_close(host->timer);
  tl_handle_close(host->rearming);
  tl_watch_close(host->watch);
  tl_host_abandon_loader(host);
  host->timer = NULL;
  host->rearming = NULL;
  host->watch = NULL;
}

bool tl_host_simulate_time(tl_host *host) {
  if (!host->timer || host->listeners || host->attachments.count) return false;
  tl_ticker_stop(host);
  return true;
}

void tl_host_run(tl_host *host, double seconds) {
  if (host->options.loop || !host->timer) return;
  tl_timer_arm(host->timer, fire, host->next_tick_at);
  tl_loop_run(host->memory.allocator, host->loop, seconds);
  uv_timer_stop(host->timer);
  uv_prepare_stop(host->rearming);
}

void tl_host_tick(tl_host *host) {
  if (host->options.loop || !host->timer) return;
  /* A turn of the loop reads only so much, and a flood must not keep the tick from the game. */
  uint64_t reads, most = host->reads + SPARE_READS + READS_PER_CLIENT * (uint64_t)tl_server_session_count(host->server);
  do {
    reads = host->reads;
    uv_run(host->loop, UV_RUN_NOWAIT);
  } while (host->reads != reads && host->reads < most);
  tl_ticker_tick(host, false);
}
