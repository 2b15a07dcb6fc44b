/* What is told of an id comes in the host's order: a spawn, the events about that life, its last values, its despawn,
 * and only then the next life. Reliable events keep their order among themselves. */
#include "match.h"

/* A spawn does not say which life it is of. The first sample or event does. */
static void meet(viewer *v, int index, int which, const char *how) {
  acquaintance *a = &v->of[index];
  if (!a->is_shown || which < a->life || (a->is_known && which != a->life))
    return fail("order", "viewer %d %s life %d of entity %d %s life %d", v->index, how, which, index,
                a->is_shown ? "during" : "after the despawn of", a->life);
  if (which != a->life) a->health = NONE;
  a->life = which, a->is_known = true;
}

void check_shown(viewer *v, int index, const tl_state *drawn) {
  acquaintance *a = &v->of[index];
  if (!drawn) return;
  meet(v, index, (int)integer_of(drawn, "life"), "draws");
  a->stamp = integer_of(drawn, "stamp");
  if (a->health != game.lives[a->life].health) a->health = integer_of(drawn, "health");
  const tl_state *newest = game.lives[a->life].is_over ? tl_client_get(v->client, id_of(index)) : NULL;
  if (newest && integer_of(newest, "life") == a->life && a->health != game.lives[a->life].health)
    a->health = integer_of(newest, "health");
}

/* Of an entity that never left the view, a despawn is its death. */
static void hear_despawn(viewer *v, int index) {
  acquaintance *a = &v->of[index];
  const life *l = &game.lives[a->life];
  if (!a->is_shown) return fail("order", "viewer %d is told a despawn of entity %d with no spawn", v->index, index);
  if (a->is_known && !(l->strayed >> v->index & 1)) {
    counted.deaths++;
    if (!l->is_over) fail("order", "viewer %d is told a despawn of entity %d, which lives in view", v->index, index);
    if (a->reliable < l->last_owed[v->index])
      fail("order", "viewer %d is told the despawn of entity %d before event %" PRId64 " about it", v->index, index,
           l->last_owed[v->index]);
    if (a->health != NONE && a->health != l->health)
      fail("last-value", "viewer %d is told the despawn of entity %d with a health of %d and not %d", v->index, index,
           (int)a->health, (int)l->health);
  }
  a->is_shown = a->is_known = false;
}

static void hear_note(viewer *v, const tl_event *event) {
  int64_t serial = integer_of(event->message, "serial"), turn = integer_of(event->message, "turn");
  bool is_reliable = integer_of(event->message, "reliable");
  counted.events++;
  note_progress(v, is_reliable ? RELIABLE : UNRELIABLE);
  if (is_reliable && (serial <= v->reliable || (turn && turn != ++v->turns_heard)))
    fail("order", "viewer %d hears reliable event %" PRId64 " next after %" PRId64, v->index, serial, v->reliable);
  if (is_reliable) v->reliable = serial;
  if (!event->id) return;
  int index = (int)event->id - 1;
  trace("viewer %d hears event %" PRId64 " about %d", v->index, serial, index);
  meet(v, index, (int)integer_of(event->message, "life"), "hears an event about");
  int64_t *last = is_reliable ? &v->of[index].reliable : &v->of[index].unreliable;
  if (serial <= *last) fail("order", "viewer %d hears event %" PRId64 " after %" PRId64, v->index, serial, *last);
  *last = serial;
}

/* A write may cross a change of parent or of the view, and inputs that pile up may be skipped. */
static bool is_fair(const char *error) {
  return !strcmp(error, "STALE") || !strcmp(error, "UNKNOWN_ACTOR") || !strcmp(error, "RATE_LIMITED");
}

void check_told(viewer *v) {
  for (const tl_event *event; (event = tl_client_next_event(v->client));) {
    int index = (int)event->id - 1;
    if (event->type == TL_EVENT_MESSAGE) hear_note(v, event);
    if (event->type == TL_EVENT_ERROR && !is_fair(event->text))
      fail("connection", "viewer %d is told %s", v->index, event->text);
    if ((event->type != TL_EVENT_SPAWN && event->type != TL_EVENT_DESPAWN) || index >= THINGS_MAX) continue;
    trace("viewer %d is told the %s of %d", v->index, event->type == TL_EVENT_SPAWN ? "spawn" : "despawn", index);
    if (event->type == TL_EVENT_DESPAWN)
      hear_despawn(v, index);
    else if (v->of[index].is_shown)
      fail("order", "viewer %d is told a second spawn of entity %d", v->index, index);
    else
      v->of[index].is_shown = true;
  }
}
