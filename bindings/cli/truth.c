#include "cli/truth.h"

#include "server/inspect.h"

#include <stdlib.h>

static int compare_ids(const void *a, const void *b) {
  tl_id first = ((const tl_fact *)a)->id, second = ((const tl_fact *)b)->id;
  return (first > second) - (first < second);
}

static bool note_entity(tl_truth *truth, tl_moment *moment, const tl_world *world, uint32_t index, uint8_t tier) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_fact fact = {entity->id, moment->numbers.count, entity->kind, tier, entity->flags & TL_JUMPED};
  for (const tl_field *field = kind->fields.items; field < kind->fields.items + kind->smooth_count; field++)
    for (unsigned lane = field->lane; lane < field->lane + field->width; lane++)
      if (!tl_push(&truth->memory, &moment->numbers, (double)entity->lanes[lane].number / TL_FINE / field->per_unit))
        return false;
  return tl_push(&truth->memory, &moment->facts, fact);
}

bool tl_truth_note(tl_truth *truth, const tl_host *host, const tl_session *session) {
  const tl_world *world = tl_host_world(host);
  tl_ring *ring = &truth->moments;
  if (ring->head == ring->tail) ring->head = ring->tail = (uint64_t)world->tick + 1;
  if (!tl_ring_reserve(&truth->memory, ring, tl_moment, 1)) return false;
  tl_moment *moment = tl_ring_at(ring, tl_moment, ring->tail++);
  *moment = (tl_moment){0};
  for (uint32_t index = 1; index < world->entities.count; index++) {
    const tl_entity *entity = &world->entities.items[index];
    if (!entity->id || entity->flags & TL_DESPAWNED || tl_world_find(world, entity->id) != index) continue;
    if (!tl_kind_of(world, entity)->smooth_count) continue;
    uint32_t place = session ? tl_session_slot_of(session, index) : 0;
    if (!note_entity(truth, moment, world, index,
                     place ? tl_slot_inspect(tl_host_server(host), session, place - 1).tier : TL_NO_TIER))
      return false;
  }
  if (moment->facts.count) qsort(moment->facts.items, moment->facts.count, sizeof(tl_fact), compare_ids);
  return true;
}

void tl_truth_forget(tl_truth *truth, uint64_t before_tick) {
  for (tl_ring *ring = &truth->moments; ring->head < ring->tail && ring->head < before_tick; ring->head++) {
    tl_moment *moment = tl_ring_at(ring, tl_moment, ring->head);
    tl_release(moment->facts.items);
    tl_release(moment->numbers.items);
  }
}

void tl_truth_destroy(tl_truth *truth) {
  tl_truth_forget(truth, UINT64_MAX);
  tl_release(truth->moments.items);
  *truth = (tl_truth){0};
}

const tl_fact *tl_truth_find(const tl_truth *truth, uint64_t tick, tl_id id, const double **numbers) {
  if (tick < truth->moments.head || tick >= truth->moments.tail) return NULL;
  const tl_moment *moment = tl_ring_at(&truth->moments, tl_moment, tick);
  if (!moment->facts.count) return NULL;
  const tl_fact *fact =
      bsearch(&(tl_fact){.id = id}, moment->facts.items, moment->facts.count, sizeof *fact, compare_ids);
  if (fact) *numbers = moment->numbers.items + fact->first;
  return fact;
}

static double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]; }

double tl_truth_error(const tl_field *field, const double *from, const double *to, double share, const double *drawn) {
  if (field->type == TL_ANGLE) return fabs(remainder(*from + remainder(*to - *from, 360) * share - *drawn, 360));
  double real[TL_WIDTH_MAX] = {0}, squared = 0, sign = field->type == TL_QUAT && dot(from, to) < 0 ? -1 : 1;
  for (unsigned i = 0; i < field->width; i++) {
    real[i] = from[i] + (sign * to[i] - from[i]) * share;
    squared += (real[i] - drawn[i]) * (real[i] - drawn[i]);
  }
  if (field->type != TL_QUAT) return sqrt(squared);
  return acos(fmin(fabs(dot(real, drawn)) / sqrt(dot(real, real) * dot(drawn, drawn)), 1)) * 360 / TL_PI;
}
