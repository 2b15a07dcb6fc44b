/* Says when a write was made, which is what its speed and rate are judged by. */
#include "host/host.h"

/* A dialect's client that writes nothing for this long may have been cut off, and has so long to catch up. */
#define SILENCE_SECONDS 0.25
#define CATCH_UP_SECONDS 2.0
/* In seconds a second: how fast a long round trip is forgotten. */
#define LEAD_FADING 0.1

double tl_host_tick_seconds(const tl_host *host) { return (double)host->world.tick / host->options.tick_rate; }

/* Clients play on while the host stalls. A simulated host has no timer, and never stalls. */
void tl_host_keep_time(tl_host *host) {
  tl_authority *authority = &host->authority;
  if (!host->timer) return;
  double start = tl_now() - tl_host_tick_seconds(host);
  if (authority->started_at == 0) authority->started_at = start;
  authority->stalled = fmax(authority->stalled, start - authority->started_at);
}

double tl_host_seconds(const tl_host *host) { return tl_host_tick_seconds(host) + host->authority.stalled; }

/* A client sets its dates back when the latency rises or the host has stalled, so only the steps forward count. They
 * lead by up to half a round trip while its measure of that is out of date. */
static void follow_date(const tl_host *host, const tl_session *session, tl_client_ledger *client_ledger,
                        const tl_write_request *request) {
  double claimed = (double)request->date / TL_DRAWN_PARTS / host->options.tick_rate;
  client_ledger->lead = fmax(client_ledger->lead, session->rtt);
  double date = fmin(claimed, tl_host_seconds(host) + client_ledger->lead + 1 / host->options.tick_rate);
  double step = fmax(date - client_ledger->date, 0);
  client_ledger->clock += step;
  client_ledger->lead -= step * LEAD_FADING;
  client_ledger->date = date;
}

/* A dialect has no dates, so what follows a silence may have been written at any time within it. */
static void note_arrival(const tl_host *host, tl_client_ledger *client_ledger) {
  double now = tl_host_seconds(host), silence = client_ledger->clock > 0 ? now - client_ledger->clock : 0;
  if (now > client_ledger->silence_ended + CATCH_UP_SECONDS) client_ledger->silence = 0;
  if (silence > SILENCE_SECONDS && silence > client_ledger->silence) {
    client_ledger->silence = fmin(silence, TL_LATE_SECONDS_MAX);
    client_ledger->silence_ended = now;
  }
  client_ledger->clock = now;
  client_ledger->date = tl_host_tick_seconds(host);
}

tl_client_ledger *tl_host_date_write(tl_host *host, const tl_session *session, const tl_write_request *request) {
  tl_client_ledger *client_ledger = tl_host_client_ledger(host, session);
  if (client_ledger && session->is_foreign) note_arrival(host, client_ledger);
  if (client_ledger && !session->is_foreign) follow_date(host, session, client_ledger, request);
  return client_ledger;
}
