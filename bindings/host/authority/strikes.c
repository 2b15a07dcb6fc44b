/* Counts refusals toward a kick. How many writes follow a refused one before the client can know of it depends on its
 * link alone, so those that are refused for the same cause are a run, which counts once. */
#include "host/host.h"

/* A dialect acknowledges nothing. */
#define FOREIGN_ANSWER_SECONDS 1.0
/* For the game to act on the answer. */
#define REACTION_SECONDS 0.1
/* With no refusal for this long, the client has stopped. */
#define PAUSE_SECONDS 1.0

/* A client that does not acknowledge the answer is taken to have it once an outage would have ended. */
static void begin_run(const tl_session *session, tl_run *run, tl_id id, double written_at) {
  double wait = (session->is_foreign ? FOREIGN_ANSWER_SECONDS : TL_LATE_SECONDS_MAX) + 2 * session->rtt;
  *run = (tl_run){.id = id,
                  .began_at = written_at,
                  .known_at = written_at + wait,
                  .answer = session->is_foreign ? TL_RUN_ANSWERED : TL_RUN_QUEUED,
                  .answer_end = session->post->parcels.tail,
                  .is_unbroken = true};
  session->post->has_open_runs |= !session->is_foreign;
}

/* Once the client knows of a refusal and still goes on, each one counts. */
static bool counts(const tl_host *host, const tl_session *session, tl_standing *standing, tl_cause cause, tl_id id) {
  tl_run *run = &standing->runs[cause];
  double now = tl_host_tick_seconds(host);
  double at = tl_bound(standing->date, now - TL_LATE_SECONDS_MAX - session->rtt, now), pause = at - run->last_at;
  bool is_under_way = run->known_at > 0 && at <= run->known_at;
  /* No link explains a frame in which a client does several things that it is never allowed. */
  bool is_repeated = cause <= TL_FORBIDDEN && at == run->began_at && standing->silence == 0;
  if (!is_under_way && !(run->is_unbroken && pause < PAUSE_SECONDS)) begin_run(session, run, id, at);
  run->last_at = at;
  return !is_under_way || is_repeated;
}

void tl_host_count_refusal(tl_host *host, tl_session *session, tl_answer answer, tl_cause cause, tl_id id) {
  host->authority.refusals[answer]++;
  if (answer < TL_ANSWER_INVALID_OWNERSHIP || cause == TL_EXCUSED) return;
  uint32_t most = host->replicator.rules->authority.kick_after;
  tl_standing *standing =
      session->is_foreign ? tl_host_date_write(host, session, NULL) : tl_host_standing(host, session);
  if (standing && counts(host, session, standing, cause, id) && ++standing->strikes >= most && most)
    tl_host_kick_session(host, session, "too many of its writes were refused");
}

void tl_standing_note_success(tl_standing *standing, tl_id id) {
  for (tl_run *run = standing->runs; run != standing->runs + TL_CAUSES; run++) run->is_unbroken &= run->id != id;
}

void tl_host_follow_runs(tl_host *host, tl_session *session) {
  tl_post *post = session->post;
  tl_standing *standing = tl_host_standing(host, session);
  post->has_open_runs = false;
  for (size_t cause = 0; standing && cause < TL_CAUSES; cause++) {
    tl_run *run = &standing->runs[cause];
    if (run->answer == TL_RUN_QUEUED && post->parcels.head >= run->answer_end)
      run->answer = TL_RUN_SENT, run->answer_end = tl_sender_end(&session->sender);
    if (run->answer == TL_RUN_SENT && session->sender.delivered >= run->answer_end)
      run->answer = TL_RUN_ANSWERED, run->known_at = tl_host_tick_seconds(host) + REACTION_SECONDS;
    post->has_open_runs |= run->answer != TL_RUN_ANSWERED;
  }
}
