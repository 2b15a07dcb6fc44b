/* Outside an outage, nothing that is owed waits longer than 2 s and three round trips, and the time that its bytes take
 * at its share of the link. */
#include "match.h"

#define WAIT_SECONDS 2.0
#define WAIT_ROUND_TRIPS 3
/* Every stock policy has its heaviest tier by distance within this, and weighs a player's own entities twice that.
 * Its lightest tier weighs a 24th of it. A predicted avatar weighs four times the heaviest. */
#define NEAR 20.0
#define NEAR_TURNS 2
#define FAR_TURNS 48
#define AVATAR_TURNS 4
#define DELAY_MAX 2.0

/* A record of a thing that has moved and changed, and an event of the largest size. */
enum { RECORD_BYTES = 12, EVENT_BYTES = FLOOD_BYTES + 20 };

static const char *const traffic_names[] = {"state", "large value", "reliable event", "unreliable event"};

/* What may go before an entity's record: each of the others, once for each time that it is heavier. */
static double bytes_before(int turns) { return turns * RECORD_BYTES * (game.thing_count + AVATAR_TURNS); }

/* `delay` is the playback's, for what shows only when that reaches it. */
static bool is_overdue(const viewer *v, debt *d, double bytes, double delay) {
  if (d->capacity == 0) d->capacity = HUGE_VAL;
  d->round_trip = fmax(d->round_trip, round_trip(v));
  d->capacity = fmin(d->capacity, capacity(v));
  d->bytes = fmax(d->bytes, bytes);
  if (the.now >= v->path.out_until) d->waited += 1 / the.tick_rate;
  return d->waited > WAIT_SECONDS + WAIT_ROUND_TRIPS * d->round_trip + d->bytes / (SHARE * d->capacity) + delay;
}

void note_progress(viewer *v, traffic kind) { v->debts[kind] = (debt){0}; }

void forgive_waits(viewer *v) {
  for (traffic kind = 0; kind < TRAFFIC_KINDS; kind++) note_progress(v, kind);
  for (int index = 0; index < game.thing_count; index++) v->of[index].debt = (debt){0};
}

/* A spawn or a despawn follows the reliable events about its id, and a rider follows what it rides. */
static bool waits_its_turn(const viewer *v, int index) {
  for (; index != NONE; index = game.things[index].life ? game.things[index].parent : NONE) {
    const thing *t = &game.things[index];
    const acquaintance *a = &v->of[index];
    bool has_stayed = a->is_shown && a->life == t->life && !(game.lives[t->life].strayed >> v->index & 1);
    if (t->last_event > v->reliable && !has_stayed) return true;
  }
  return false;
}

static double bytes_for(const viewer *v, int index) {
  double bytes = 0;
  for (; index != NONE; index = game.things[index].life ? game.things[index].parent : NONE)
    bytes += bytes_before(distance_to(v, index) < NEAR - 1 ? NEAR_TURNS : FAR_TURNS) +
             game.lives[game.things[index].life].is_heavy * LARGE_BYTES;
  return bytes;
}

/* Returns whether the viewer is owed news of the thing. */
static bool check_thing(viewer *v, int index, double delay) {
  const thing *t = &game.things[index];
  acquaintance *a = &v->of[index];
  bool is_owed = t->life ? a->stamp < t->stamp && distance_to(v, index) < game.policy->reach - 1 : a->is_shown;
  is_owed = is_owed && !waits_its_turn(v, index);
  if (!is_owed || a->stamp >= a->awaited) a->awaited = is_owed ? t->stamp : 0, a->debt = (debt){0};
  if (is_owed && is_overdue(v, &a->debt, bytes_for(v, index), delay))
    fail("wait", "viewer %d has waited %.1f s to draw entity %d as it is", v->index, a->debt.waited, index);
  return is_owed;
}

/* Returns whether the viewer is owed a large value. */
static bool read_books(viewer *v) {
  bool is_owed = false;
  for (int book = 0; book < BOOKS; book++) {
    const tl_state *s = v->versions[book] < game.versions[book] ? tl_client_get(v->client, book_id(book)) : NULL;
    const tl_value *text = s ? tl_state_field(s, "text") : NULL;
    int64_t version = 0;
    if (text && text->count) memcpy(&version, text->as.bytes, sizeof version);
    if (version > v->versions[book]) v->versions[book] = version, note_progress(v, LARGE);
    is_owed |= v->versions[book] < game.versions[book];
  }
  return is_owed;
}

/* An event about an entity waits for that entity, and holds up those behind it. */
static double bytes_before_events(const viewer *v) {
  double bytes = 0;
  for (int index = 0; index < game.thing_count; index++) {
    const thing *t = &game.things[index];
    if (t->last_event > v->reliable && !(v->of[index].is_shown && v->of[index].life == t->life))
      bytes = fmax(bytes, bytes_for(v, index));
  }
  return bytes;
}

static void check_traffic(viewer *v, traffic kind, bool is_owed, double bytes, double delay) {
  if (!is_owed) return note_progress(v, kind);
  if (is_overdue(v, &v->debts[kind], bytes, delay))
    fail(game.floods ? "share" : "stall", "viewer %d has had no %s for %.1f s", v->index, traffic_names[kind],
         v->debts[kind].waited);
}

void check_waits(viewer *v) {
  const tl_client_stats *stats = tl_client_statistics(v->client);
  double delay = tl_bound(stats->delay, 0, DELAY_MAX);
  if (stats->updates != v->updates) v->updates = stats->updates, note_progress(v, STATE);
  bool is_owed = false;
  for (int index = 0; index < game.thing_count; index++) is_owed |= check_thing(v, index, delay);
  check_traffic(v, STATE, is_owed, 0, 0);
  /* These two go in one stream, so each may be behind one of the other, and behind what must be sent again. */
  double stream_bytes = LARGE_BYTES + EVENT_BYTES + v->path.lost_bytes;
  check_traffic(v, LARGE, read_books(v), stream_bytes, 0);
  check_traffic(v, RELIABLE, v->turns_heard < v->turns_sent, stream_bytes + bytes_before_events(v), delay);
  check_traffic(v, UNRELIABLE, true, EVENT_BYTES, delay);
}
