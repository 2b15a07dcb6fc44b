/* An id is spawned and despawned in turn, and is drawn only in between. No bolt is drawn twice, and one that a client
 * predicts has the id that the host gives it. */
#include "skirmish.h"

enum { DRAWN_MAX = 256 };

static sighting *sighting_of(fighter *f, tl_id id) {
  for (int i = f->sighting_count; i--;)
    if (f->sightings[i].id == id) return &f->sightings[i];
  if (f->sighting_count == SIGHTINGS_MAX) return fail("call", "too many ids"), f->sightings;
  f->sightings[f->sighting_count] = (sighting){.id = id};
  return &f->sightings[f->sighting_count++];
}

/* A client may have yet to hear of a reload. A shard has no `given_tick`: its id depends on a tick that is a guess. */
static bool must_match(const fighter *f, const deed *d) { return d->given_tick > f->began_tick && the.reloaded == 0; }

void note_spawn(fighter *f, deed *d, tl_id id) {
  if (f) {
    if (d->foreseen != id) trace("player %d predicts the spawn of %" PRIu64, f->index, id);
    d->was_mistaken |= d->foreseen && d->foreseen != id;
    d->foreseen = id;
    return;
  }
  trace("the host spawns %" PRIu64, id);
  if (d->made) fail("spawn", "the host makes both %" PRIu64 " and %" PRIu64 " for one throw", d->made, id);
  d->made = id;
  counted.foreseen += d->foreseen == id;
  const fighter *thrower = &fight.fighters[((char *)d - (char *)fight.fighters) / (ptrdiff_t)sizeof(fighter)];
  if (d->foreseen && d->foreseen != id && must_match(thrower, d))
    fail("spawn", "the host gives the id %" PRIu64 " to what player %d predicted as %" PRIu64, id, thrower->index,
         d->foreseen);
}

void hear_of_life(fighter *f, const tl_event *event) {
  sighting *seen = sighting_of(f, event->id);
  bool is_spawn = event->type == TL_EVENT_SPAWN;
  trace("player %d is told the %s of %" PRIu64, f->index, is_spawn ? "spawn" : "despawn", event->id);
  if (seen->is_shown == is_spawn)
    fail("life", "player %d is told a %s of %" PRIu64, f->index, is_spawn ? "second spawn" : "despawn with no spawn",
         event->id);
  seen->is_shown = is_spawn;
}

void check_drawn(fighter *f) {
  tl_client *client = player_of(f)->client;
  size_t count;
  const tl_id *ids = tl_client_entities(client, true, &count);
  const deed *deeds[DRAWN_MAX] = {0};
  for (size_t i = 0; i < count && i < DRAWN_MAX; i++) {
    const tl_state *drawn = tl_client_sample(client, ids[i]);
    if (!drawn) return fail("life", "player %d lists %" PRIu64 " and cannot draw it", f->index, ids[i]);
    if (!isfinite(drawn->world_position[0] + drawn->world_position[1]))
      fail("life", "player %d draws %" PRIu64 " nowhere", f->index, ids[i]);
    if (!strcmp(drawn->kind, "bolt")) deeds[i] = deed_of(drawn);
    for (size_t j = 0; deeds[i] && j < i; j++)
      if (deeds[j] == deeds[i])
        fail("double", "player %d draws one bolt as both %" PRIu64 " and %" PRIu64, f->index, ids[j], ids[i]);
    if (!sighting_of(f, ids[i])->is_shown) fail("life", "player %d draws %" PRIu64 " with no spawn", f->index, ids[i]);
  }
}
