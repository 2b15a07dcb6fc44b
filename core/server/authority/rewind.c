#include "server/authority/rewind.h"

#include <stdlib.h>

#include "server/authority/picture.h"
#include "world/nearby.h"

#define ROUNDING_SHARE 1e-9

int64_t tl_rewind_span(const tl_rules *rules) {
  return (int64_t)ceil(rules->rewind_max * rules->tick_rate + tl_picture_lookback(rules));
}

double tl_rewind_cap(const tl_server *server, const tl_history *history, double tick) {
  double last = (double)server->world->tick;
  double allowed = last - tl_ticks_in(server, server->rules->rewind_max);
  return tl_bound(tick, fmax(allowed, (double)history->oldest_tick), last);
}

bool tl_rewind_tick(const tl_server *server, const tl_history *history, const tl_session *session, double *tick) {
  if (!history || !history->oldest_tick || !session->messages || session->messages->drawn_tick == 0) return false;
  *tick = tl_rewind_cap(server, history, session->messages->drawn_tick);
  return true;
}

static tl_picture picture_of(const tl_server *server, const tl_history *history, const tl_session *session) {
  tl_picture picture = {server, history, session, TL_PRESENT, TL_PRESENT};
  if (!tl_rewind_tick(server, history, session, &picture.drawn_tick)) return picture;
  int64_t predicted = session->messages->predicted_tick;
  if (predicted && predicted <= server->world->tick)
    picture.predicted_tick = tl_rewind_cap(server, history, (double)predicted);
  return picture;
}

bool tl_rewind_pose(const tl_server *server, const tl_history *history, const tl_session *session, uint32_t entity,
                    tl_transform *placed) {
  tl_picture picture = picture_of(server, history, session);
  tl_past_pose pose;
  if (!tl_picture_pose(&picture, entity, tl_picture_tier(&picture, entity), &pose)) return false;
  *placed = pose.placed;
  return true;
}

typedef struct searcher {
  const tl_world *world;
  const tl_search *search;
  tl_findings *found;
} searcher;

static bool is_candidate(const searcher *self, uint32_t index) {
  const tl_entity *entity = &self->world->entities.items[index];
  return tl_is_live(entity) && self->world->grid.places.items[index].has_position &&
         (!self->search->kind || self->search->kind->index == entity->kind);
}

/* Returns whether the sweep meets the entity. */
static bool test_target(const searcher *self, uint32_t index, const tl_transform *placed, tl_picture_error allowance,
                        tl_finding *finding) {
  const tl_sweep *sweep = &self->search->sweep;
  const tl_entity *entity = &self->world->entities.items[index];
  const tl_solid *body = tl_solid_of(self->search->bodies, entity->kind);
  const double *at = placed->at;
  double along = 0, nearest[3], reach = body ? body->reach * (1 + ROUNDING_SHARE) : 0;
  for (unsigned i = 0; i < 3; i++) along += (at[i] - sweep->from[i]) * sweep->heading[i];
  along = tl_bound(along, 0, sweep->range);
  for (unsigned i = 0; i < 3; i++) nearest[i] = sweep->from[i] + sweep->heading[i] * along;
  double gap = sqrt(tl_distance_squared(at, nearest));
  if (!(gap <= sweep->radius + allowance.distance + reach * (1 + allowance.radians))) return false;
  *finding = (tl_finding){
      {entity->id, tl_kind_of(self->world, entity)->name, sweep->range > 0 ? along : gap, {at[0], at[1], at[2]}},
      .has_contact = body != NULL};
  if (body) finding->hit.distance = tl_solid_test(body, placed, sweep, allowance, &finding->contact);
  return finding->hit.distance >= 0;
}

static bool try_as_it_is(void *context, uint32_t index) {
  const searcher *self = context;
  const tl_world *world = self->world;
  if (!is_candidate(self, index) || world->grid.places.items[index].layer != self->search->layer) return true;
  tl_transform placed = TL_IDENTITY;
  if (tl_solid_of(self->search->bodies, world->entities.items[index].kind))
    placed = tl_world_transform(world, index);
  else
    tl_world_position(world, index, placed.at);
  tl_finding finding;
  return !test_target(self, index, &placed, (tl_picture_error){0}, &finding) ||
         tl_push(world->memory, &self->found->all, finding);
}

static bool search_world(tl_world *world, searcher *self) {
  const tl_search *search = self->search;
  const tl_sweep *sweep = &search->sweep;
  double low[2], high[2], reach = sweep->radius + search->bodies->reach;
  for (unsigned i = 0; i < 2; i++) {
    double from = sweep->from[i], to = sweep->heading[i] == 0 ? from : from + sweep->heading[i] * sweep->range;
    double margin = reach + (fabs(from) + fabs(to) + reach) * ROUNDING_SHARE;
    low[i] = fmin(from, to) - margin;
    high[i] = fmax(from, to) + margin;
  }
  return tl_world_visit_nearby(world, search->layer, low, high, try_as_it_is, self);
}

/* False when out of memory. */
static bool try_as_it_was_seen(const searcher *self, const tl_picture *picture, const tl_sighting *sighting) {
  uint32_t index = sighting->entity;
  tl_past_pose pose;
  tl_finding finding;
  if (!sighting->shows_position || index == picture->session->player.avatar || !is_candidate(self, index) ||
      !tl_picture_pose(picture, index, sighting->tier, &pose) || pose.layer != self->search->layer ||
      !test_target(self, index, &pose.placed, tl_picture_allowance(picture, sighting), &finding))
    return true;
  const tl_sighting *ended = tl_sightings_find(self->world, picture->session, index, picture->drawn_tick);
  return (ended && ended != sighting) || tl_push(self->world->memory, &self->found->all, finding);
}

static bool search_picture(const searcher *self, const tl_picture *picture) {
  const tl_session *session = picture->session;
  bool is_past = picture->drawn_tick != TL_PRESENT;
  for (uint32_t s = 0; s < session->view.slots.count; s++) {
    const tl_slot *slot = tl_slot_at(session, s);
    if (slot->state != TL_SLOT_VIEWED || slot->is_kept || (slot->is_withheld && !is_past)) continue;
    tl_sighting sighting = tl_sighting_of(self->world, session, s);
    if ((double)sighting.entered <= picture->drawn_tick && !try_as_it_was_seen(self, picture, &sighting)) return false;
  }
  const tl_ring *ended = &session->view.sightings;
  for (uint64_t at = ended->head; at != ended->tail; at++) {
    const tl_sighting *sighting = tl_ring_at(ended, tl_sighting, at);
    if (tl_sighting_covers(self->world, sighting, picture->drawn_tick) && !try_as_it_was_seen(self, picture, sighting))
      return false;
  }
  return true;
}

static int compare_findings(const void *first, const void *second) {
  const tl_hit *a = &((const tl_finding *)first)->hit, *b = &((const tl_finding *)second)->hit;
  return a->distance != b->distance ? (a->distance > b->distance) - (a->distance < b->distance)
                                    : (a->id > b->id) - (a->id < b->id);
}

bool tl_rewind_search(const tl_server *server, const tl_history *history, const tl_search *search, tl_findings *found) {
  searcher self = {server->world, search, found};
  tl_picture picture = search->session ? picture_of(server, history, search->session) : (tl_picture){0};
  found->all.count = found->hits.count = 0;
  if (!(search->session ? search_picture(&self, &picture) : search_world(server->world, &self)) ||
      !tl_reserve(server->world->memory, &found->hits, found->all.count))
    return false;
  tl_finding *all = found->all.items;
  if (found->all.count > 1) qsort(all, found->all.count, sizeof *all, compare_findings);
  /* An entity that was found twice is now next to its duplicate. */
  uint32_t kept = 0;
  for (uint32_t i = 0; i < found->all.count; i++) {
    if (kept && all[i].hit.id == all[kept - 1].hit.id) continue;
    all[kept] = all[i];
    found->hits.items[kept++] = all[i].hit;
  }
  found->all.count = found->hits.count = kept;
  return true;
}
