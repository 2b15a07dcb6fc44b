/* Counts refusals toward a kick. A client goes on writing until it hears of a refusal, and how long that takes depends
 * only on its link. So the writes that are refused for one cause in that time form a run, which counts once. */
#include "server/state.h"

/* A dialect acknowledges nothing, so its client is taken to have an answer after this long. */
#define UNACKNOWLEDGED_ANSWER_SECONDS 1.0
/* The time that the client's game has to act on an answer. */
#define REACTION_SECONDS 0.1
/* With no refusal for this long, the client has stopped. */
#define PAUSE_SECONDS 1.0

/* A client that does not acknowledge the answer is taken to have it once an outage would have ended. */
static void begin_run(const tl_session *session, tl_refusal_run *run, tl_id id, double written_at) {
  bool is_acknowledged = session->player.sink->is_acknowledged;
  double wait = (is_acknowledged ? TL_LATE_SECONDS_MAX : UNACKNOWLEDGED_ANSWER_SECONDS) + 2 * session->link.rtt;
  *run = (tl_refusal_run){.id = id,
                          .began_at = written_at,
                          .known_at = written_at + wait,
                          .answer = is_acknowledged ? TL_RUN_QUEUED : TL_RUN_ANSWERED,
                          .answer_end = session->messages->reliable.tail,
                          .is_unbroken = true};
  session->messages->has_open_refusals |= is_acknowledged;
}

/* Once the client knows of a refusal and still goes on, each one counts. */
static bool counts(const tl_server *server, const tl_session *session, tl_client_ledger *client_ledger,
                   tl_refusal_cause cause, tl_id id) {
  tl_refusal_run *run = &client_ledger->runs[cause];
  double now = tl_server_tick_seconds(server);
  double at = tl_bound(client_ledger->date, now - TL_LATE_SECONDS_MAX - session->link.rtt, now),
         pause = at - run->last_at;
  bool is_under_way = run->known_at > 0 && at <= run->known_at;
  /* No link explains a frame in which a client does several things that it is never allowed. */
  bool is_repeated = cause <= TL_FORBIDDEN && at == run->began_at && client_ledger->silence == 0;
  if (!is_under_way && !(run->is_unbroken && pause < PAUSE_SECONDS)) begin_run(session, run, id, at);
  run->last_at = at;
  return !is_under_way || is_repeated;
}

void tl_session_count_refusal(tl_server *server, tl_session *session, tl_answer answer, tl_refusal_cause cause,
                              tl_id id) {
  server->authority.totals.refusals[answer]++;
  if (answer < TL_ANSWER_INVALID_OWNERSHIP || cause == TL_EXCUSED) return;
  uint32_t most = server->rules->authority.kick_after;
  tl_client_ledger *client_ledger = session->player.sink->has_timestamps ? tl_client_ledger_of(server, session)
                                                                         : tl_session_date_write(server, session, NULL);
  if (client_ledger && counts(server, session, client_ledger, cause, id) && ++client_ledger->strikes >= most && most)
    tl_session_kick(server, session, "too many of its writes were refused");
}

void tl_client_ledger_note_success(tl_client_ledger *client_ledger, tl_id id) {
  for (tl_refusal_run *run = client_ledger->runs; run != client_ledger->runs + TL_CAUSES; run++)
    run->is_unbroken &= run->id != id;
}

void tl_session_follow_refusals(tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  tl_client_ledger *client_ledger = tl_client_ledger_of(server, session);
  messages->has_open_refusals = false;
  for (size_t cause = 0; client_ledger && cause < TL_CAUSES; cause++) {
    tl_refusal_run *run = &client_ledger->runs[cause];
    if (run->answer == TL_RUN_QUEUED && messages->reliable.head >= run->answer_end)
      run->answer = TL_RUN_SENT, run->answer_end = tl_sender_end(&session->link.sender);
    if (run->answer == TL_RUN_SENT && session->link.sender.delivered >= run->answer_end)
      run->answer = TL_RUN_ANSWERED, run->known_at = tl_server_tick_seconds(server) + REACTION_SECONDS;
    messages->has_open_refusals |= run->answer != TL_RUN_ANSWERED;
  }
}

void tl_session_refuse(tl_server *server, tl_session *session, tl_answer answer, tl_id id) {
  tl_session_count_refusal(server, session, answer, answer == TL_ANSWER_INVALID_STATE ? TL_FORBIDDEN : TL_NOT_OWNER,
                           id);
}
