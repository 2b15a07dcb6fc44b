/* An event from a step or a `simulate` function reaches each client once, whether it is predicted or the host's. */
#include "skirmish.h"

/* The event of a `simulate` function is another one, if a correction moves it by more than this, or to another id. */
#define SHIFT_SECONDS 0.25

void note_sending(const fighter *f, deed *d, tl_id about, int64_t tick) {
  d->earliest = d->earliest ? tl_min(d->earliest, tick) : tick;
  d->latest = tl_max(d->latest, tick);
  if (f) return;
  trace("the host sends an event about %" PRIu64 " for tick %" PRId64, about, tick);
  for (const fighter *to = fight.fighters; to != fight.fighters + fight.fighter_count; to++) {
    const player *p = player_of(to);
    /* What a client holds may have left its view already. */
    d->is_owed[to->index] =
        p->client && p->connected_tick && (!fight.has_view || about == to->avatar) && tl_client_get(p->client, about);
  }
}

void hear_effect(fighter *f, const tl_event *event) {
  deed *d = deed_of(event->message);
  int64_t maker = count_in(event->message, "maker"), throw = count_in(event->message, "throw");
  stage when = (stage)count_in(event->message, "stage");
  trace("player %d hears stage %d of player %" PRId64 "'s throw %" PRId64 ", about %" PRIu64, f->index, when, maker,
        throw, event->id);
  counted.events++;
  bool has_moved = when != THROWN && ((double)(d->latest - d->earliest) > SHIFT_SECONDS * the.tick_rate ||
                                      d->was_mistaken || (d->foreseen && d->foreseen != d->made));
  if (d->heard[f->index]++ && !has_moved)
    fail("effect", "player %d hears stage %d of player %" PRId64 "'s throw %" PRId64 " again", f->index, when, maker,
         throw);
}

/* A client that starts over may lose events, and forgets those that it predicted. */
void forgive_effects(fighter *f) {
  f->began_tick = the.tick;
  for (fighter *maker = fight.fighters; maker != fight.fighters + fight.fighter_count; maker++)
    for (int throw = 1; throw <= maker->throws; throw ++)
      for (deed *d = maker->deeds[throw]; d != maker->deeds[throw] + STAGES; d++)
        d->is_owed[f->index] = false, d->heard[f->index] = 0;
}

unheard unheard_by(const fighter *f) {
  for (int maker = 0; maker < fight.fighter_count; maker++)
    for (int throw = 1; throw <= fight.fighters[maker].throws; throw ++)
      for (stage when = 0; when < STAGES; when++) {
        const deed *d = &fight.fighters[maker].deeds[throw][when];
        if (d->is_owed[f->index] && !d->heard[f->index]) return (unheard){d, maker, throw, when};
      }
  return (unheard){0};
}

void check_all_heard(const fighter *f) {
  unheard first = unheard_by(f);
  if (first.deed)
    fail("effect", "player %d never hears stage %d of player %d's throw %d", f->index, first.when, first.maker,
         first.throw);
}
