/* Gives each client the policy's throttle, and resends its entities whole as often as the throttle's `refresh` asks. */
#include "server/send/send.h"

#define ASK_SECONDS 0.5
/* The rest of a tick's time for Lua is kept for `classify`. */
#define TIME_SHARE 0.5

static void adopt(tl_session *session, tl_throttle throttle) {
  const tl_throttle *old = &session->scheduler.pacer.throttle;
  if (throttle.up_rate != old->up_rate || throttle.down_rate != old->down_rate ||
      throttle.delay_min != old->delay_min || throttle.delay_max != old->delay_max)
    session->scheduler.report_tick = TL_NEVER;
  session->scheduler.pacer.throttle = throttle;
  session->scheduler.has_throttle = true;
  session->scheduler.wants_throttle = false;
}

static void restate(const tl_server *server, tl_session *session) {
  int64_t tick = server->world->tick;
  int64_t interval = tl_max(1, llround(tl_ticks_in(server, session->scheduler.pacer.throttle.refresh)));
  for (int64_t slot = (tick + (int64_t)session->player.id) % interval; slot < session->view.slots.count;
       slot += interval)
    tl_slot_restate(server, session, (uint32_t)slot);
}

void tl_session_ask_throttle(tl_server *server, tl_session *session) {
  tl_rules *rules = server->rules;
  tl_throttle_input link = {session->player.id, session->player.role,          session->player.identity,
                            session->link.rtt,  session->link.congestion.loss, session->link.congestion.jitter};
  tl_throttle throttle = session->scheduler.pacer.throttle;
  if (rules->time_spent < TIME_SHARE && rules->choose_throttle(rules->context, &link, &throttle))
    adopt(session, throttle);
}

bool tl_session_update_throttle(const tl_server *server, tl_session *session) {
  const tl_rules *rules = server->rules;
  if (rules->choose_throttle)
    session->scheduler.wants_throttle |=
        ((uint64_t)server->world->tick + session->player.id) % (uint64_t)fmax(1, ASK_SECONDS * rules->tick_rate) == 0;
  else if (session->scheduler.wants_throttle)
    adopt(session, rules->throttle);
  if (session->scheduler.pacer.throttle.refresh > 0 && session->player.sink->is_acknowledged) restate(server, session);
  return session->scheduler.wants_throttle;
}
