#include "server/authority/rewind.h"

#include <stdlib.h>

#include "server/state.h"
#include "world/nearby.h"

/* A change of velocity shows in a slow tier's picture for a period until it is sent, and up to three more while the
 * correction fades. With the period before it, that is how many are compared. */
enum { PERIODS_COMPARED = 5 };
#define COMPARED_SECONDS_MAX 2.0
#define ROUNDING_SHARE 1e-9

int64_t tl_rewind_span(const tl_rules *rules) {
  uint32_t slowest = 0;
  for (uint32_t t = 0; t < rules->tier_count; t++)
    slowest = (uint32_t)tl_max(slowest, tl_whole_ticks(rules->tiers[t].period));
  double compared = slowest > 1 ? fmin(PERIODS_COMPARED * (double)slowest, COMPARED_SECONDS_MAX * rules->tick_rate) : 0;
  return (int64_t)ceil(rules->rewind_max * rules->tick_rate + compared);
}

double tl_rewind_cap(const tl_server *server, const tl_history *history, double tick) {
  double last = (double)server->world->tick;
  double allowed = last - tl_ticks_in(server, server->rules->rewind_max);
  return tl_bound(tick, fmax(allowed, (double)history->oldest_tick), last);
}

bool tl_rewind_tick(const tl_server *server, const tl_history *history, const tl_session *session, double *tick) {
  if (!history->oldest_tick || !session->messages || session->messages->drawn_tick == 0) return false;
  *tick = tl_rewind_cap(server, history, session->messages->drawn_tick);
  return true;
}

/* What a tier's rate adds to its tolerance: the most by which the entity's moves in its last periods differ. That is
 * nothing for a steady run, which the client predicts. */
static double acceleration_before(const tl_history *history, const tl_world *world, uint32_t index, double tick,
                                  uint32_t period, tl_past_pose later) {
  double moves[PERIODS_COMPARED][3], most = 0;
  for (unsigned age = 0; period > 1 && age < PERIODS_COMPARED; age++) {
    tl_past_pose earlier;
    if (!tl_history_pose(history, world, index, tick - (double)period * (age + 1), &earlier) ||
        earlier.jumped != later.jumped)
      break;
    for (unsigned i = 0; i < 3; i++) moves[age][i] = later.placed.at[i] - earlier.placed.at[i];
    for (unsigned other = 0; other < age; other++)
      most = fmax(most, sqrt(tl_distance_squared(moves[age], moves[other])));
    later = earlier;
  }
  return most;
}

static double tolerance_of(const tl_world *world, const tl_tier *tier, uint32_t index) {
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  return tier->kinds[kind->index].fields[0].tolerance / kind->fields.items[0].per_unit;
}

static bool is_candidate(const tl_world *world, const tl_search *search, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_place *place = &world->grid.places.items[index];
  return tl_is_live(entity) && place->has_position && place->layer == search->layer &&
         (!search->kind || search->kind->index == entity->kind);
}

static bool try_target(const tl_world *world, tl_history *history, const tl_search *search, uint32_t index,
                       const double at[3], double allowance) {
  double along = 0, nearest[3];
  for (unsigned i = 0; i < 3; i++) along += (at[i] - search->from[i]) * search->heading[i];
  along = tl_bound(along, 0, search->range);
  for (unsigned i = 0; i < 3; i++) nearest[i] = search->from[i] + search->heading[i] * along;
  double gap = sqrt(tl_distance_squared(at, nearest));
  if (!(gap <= search->radius + allowance)) return true;
  const tl_entity *entity = &world->entities.items[index];
  tl_hit hit = {entity->id, tl_kind_of(world, entity)->name, search->is_ray ? along : gap, {at[0], at[1], at[2]}};
  return tl_push(world->memory, &history->hits, hit);
}

typedef struct world_search {
  const tl_world *world;
  tl_history *history;
  const tl_search *search;
} world_search;

static bool try_as_it_is(void *context, uint32_t index) {
  const world_search *self = context;
  if (!is_candidate(self->world, self->search, index)) return true;
  double at[3];
  tl_world_position(self->world, index, at);
  return try_target(self->world, self->history, self->search, index, at, 0);
}

static bool search_world(tl_world *world, tl_history *history, const tl_search *search) {
  double low[2], high[2];
  for (unsigned i = 0; i < 2; i++) {
    double from = search->from[i], to = search->heading[i] == 0 ? from : from + search->heading[i] * search->range;
    double margin = search->radius + (fabs(from) + fabs(to) + search->radius) * ROUNDING_SHARE;
    low[i] = fmin(from, to) - margin;
    high[i] = fmax(from, to) + margin;
  }
  return tl_world_visit_nearby(world, search->layer, low, high, try_as_it_is, &(world_search){world, history, search});
}

static bool shows_position(const tl_world *world, const tl_slot *slot) {
  return slot->state == TL_SLOT_VIEWED && !slot->is_withheld &&
         tl_kind_of(world, &world->entities.items[slot->entity])->visible[slot->audience] & 1;
}

static bool search_view(const tl_server *server, tl_history *history, const tl_search *search) {
  const tl_world *world = server->world;
  const tl_session *session = search->session;
  double tick = 0;
  bool is_past = tl_rewind_tick(server, history, session, &tick);
  for (uint32_t s = 0; s < session->view.slots.count; s++) {
    const tl_slot *slot = tl_slot_at(session, s);
    uint32_t index = slot->entity;
    if (tl_slot_at(session, s)->is_kept || !shows_position(world, slot) || index == session->player.avatar ||
        !is_candidate(world, search, index))
      continue;
    /* Just after a reload, a slot may still name a tier of the old rules. */
    const tl_tier *tier = &server->rules->tiers[tl_min(slot->tier, server->rules->tier_count - 1)];
    double allowance = tolerance_of(world, tier, index);
    tl_past_pose pose;
    if (is_past) {
      if ((double)tl_cold_at(session, s)->entered > tick || !tl_history_pose(history, world, index, tick, &pose) ||
          pose.layer != search->layer)
        continue;
      allowance += acceleration_before(history, world, index, tick, tl_whole_ticks(tier->period), pose);
    } else {
      tl_world_position(world, index, pose.placed.at);
    }
    if (!try_target(world, history, search, index, pose.placed.at, allowance)) return false;
  }
  return true;
}

static int compare_hits(const void *first, const void *second) {
  const tl_hit *a = first, *b = second;
  return a->distance != b->distance ? (a->distance > b->distance) - (a->distance < b->distance)
                                    : (a->id > b->id) - (a->id < b->id);
}

bool tl_rewind_search(const tl_server *server, tl_history *history, const tl_search *search) {
  history->hits.count = 0;
  if (!(search->session ? search_view(server, history, search) : search_world(server->world, history, search)))
    return false;
  if (history->hits.count > 1) qsort(history->hits.items, history->hits.count, sizeof(tl_hit), compare_hits);
  /* An entity that was found twice is now next to its duplicate. */
  tl_hit *hits = history->hits.items;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < history->hits.count; i++)
    if (!kept || hits[i].id != hits[kept - 1].id) hits[kept++] = hits[i];
  history->hits.count = kept;
  return true;
}
