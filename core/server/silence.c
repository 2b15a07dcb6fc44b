/* Tells how long a client has not answered. */
#include "server/state.h"

#define SILENCE_SECONDS 2.0

double tl_session_silence(const tl_server *server, const tl_session *session) {
  double lasted = (double)(server->world->tick - session->link.began_tick) / server->rules->tick_rate;
  return tl_bound(server->now - session->link.answered_at, 0, lasted);
}

bool tl_session_is_silent(const tl_server *server, const tl_session *session) {
  double up_rate = session->scheduler.pacer.throttle.up_rate;
  return session->link.acknowledged < session->link.sequence &&
         tl_session_silence(server, session) > SILENCE_SECONDS + session->link.rtt + (up_rate > 0 ? 1 / up_rate : 0);
}
