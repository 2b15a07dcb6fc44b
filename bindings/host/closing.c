/* The orderly end of a host: the game stops, and each client is let go once it has its reliable events. */
#include "host/host.h"
#include "link/drain.h"

bool tl_host_drain(tl_host *host) {
  if (!tl_server_is_closing(host->server)) {
    tl_server_begin_closing(host->server);
    TL_NOTIFY(host, close);
    if (tl_server_has_departures(host->server) && host->timer) tl_ticker_tick(host, false);
  }
  return !tl_server_has_departures(host->server);
}

static void tick_on_time(tl_host *host) {
  double wait = host->ticked_at + 1 / host->options.tick_rate - tl_now();
  if (wait > 0) uv_sleep((unsigned)ceil(wait * 1000));
  tl_ticker_tick(host, true);
}

/* The caller's loop may be in the middle of a turn, so it is left alone. */
void tl_host_drain_fully(tl_host *host) {
  tl_server_stop_awaiting_embedder(host->server);
  while (!tl_host_drain(host) && host->timer) tick_on_time(host);
}

bool tl_host_repeat_to_attached(tl_host *host) {
  bool is_owed = !tl_host_drain(host);
  for (int copies = 1; is_owed && copies < TL_DRAIN_COPIES; copies++)
    if ((is_owed = tl_server_repeat_to_embedder(host->server))) tick_on_time(host);
  return is_owed;
}

void tl_host_let_attached_go(tl_host *host) {
  for (uint32_t i = 0; i < tl_server_session_count(host->server); i++) {
    const tl_player *player = tl_player_of(tl_server_session(host->server, i));
    if (player->transport_kind && player->transport_kind->receive) player->transport_kind->hang_up(player->transport);
  }
}
