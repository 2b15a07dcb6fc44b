/* Runs the game's step, `simulate` functions and physics on the host's world. */
#include "host/host.h"
#include "server/authority/rewind.h"
#include "tidelock/messages.h"
#include "world/hierarchy.h"
#include "world/nearby.h"

static tl_host *host_of(tl_step_world *steps) { return (tl_host *)((char *)steps - offsetof(tl_host, steps)); }

/* A late input must find the ship where its player did. Only the top of a chain of parents is taken from the past,
 * since the late steps before this one may have moved the rest. */
static tl_transform place_at_tick(const tl_host *host, uint32_t index) {
  const tl_world *world = &host->world;
  const tl_entity *entity = &world->entities.items[index];
  tl_transform local = tl_world_local_transform(world, index);
  if (entity->parent) {
    tl_transform parent = place_at_tick(host, entity->parent);
    return tl_transform_compose(&parent, &local);
  }
  tl_past_pose past;
  bool is_late = host->steps.tick < host->steps.open_tick && entity->id != host->steps.self && host->history;
  return is_late && tl_history_pose(host->history, world, index,
                                    tl_rewind_cap(host->server, host->history, (double)host->steps.tick - 1), &past)
             ? past.placed
             : local;
}

static tl_transform frame_of(tl_step_world *steps, tl_id parent) {
  return place_at_tick(host_of(steps), tl_world_find(&host_of(steps)->world, parent));
}

static bool carries_self(const tl_host *host, uint32_t index) {
  const tl_entity *entities = host->world.entities.items;
  uint32_t above = entities[tl_world_find(&host->world, host->steps.self)].parent;
  while (above && above != index) above = entities[above].parent;
  return above;
}

static tl_state *read_entity(tl_step_world *steps, tl_id id, tl_state_buffer *buffer) {
  tl_world *world = &host_of(steps)->world;
  uint32_t index = tl_world_find(world, id);
  const tl_entity *entity = &world->entities.items[index];
  if (!index || !tl_step_hold(steps, tl_kind_of(world, entity), entity->lanes)) return NULL;
  tl_state *state = tl_world_read(world, index, buffer);
  if (!state || steps->tick == steps->open_tick || !(entity->parent || carries_self(host_of(steps), index)))
    return state;
  tl_transform placed = place_at_tick(host_of(steps), index);
  memcpy(state->world_position, placed.at, sizeof placed.at);
  memcpy(state->world_rotation, placed.rotation, sizeof placed.rotation);
  return state;
}

typedef struct search {
  tl_step_world *steps;
  const double *centre;
  double radius;
  const tl_kind *kind;
} search;

static bool try_entity(void *context, uint32_t index) {
  const search *wanted = context;
  const tl_world *world = &host_of(wanted->steps)->world;
  const tl_entity *entity = &world->entities.items[index];
  if (!tl_is_live(entity) || (wanted->kind && wanted->kind->index != entity->kind)) return true;
  if (wanted->steps->self && world->grid.places.items[index].layer != wanted->steps->layer) return true;
  double at[3];
  if (wanted->centre) tl_world_position(world, index, at);
  bool is_near = !wanted->centre || (tl_kind_of(world, entity)->position != TL_NO_FIELD &&
                                     tl_distance_squared(at, wanted->centre) <= tl_square(wanted->radius));
  return !is_near || tl_step_found(wanted->steps, entity->id);
}

/* Physics has no layer of its own, so it searches them all. */
static bool find_near(tl_step_world *steps, const double *centre, double radius, const tl_kind *kind) {
  double reach = centre && steps->self ? radius * (1 + 1e-9) : HUGE_VAL, low[2], high[2];
  for (unsigned i = 0; i < 2; i++)
    low[i] = (centre ? centre[i] : 0) - reach, high[i] = (centre ? centre[i] : 0) + reach;
  return tl_world_visit_nearby(&host_of(steps)->world, steps->layer, low, high, try_entity,
                               &(search){steps, centre, radius, kind});
}

static tl_status set(tl_step_world *steps, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  return tl_host_set(host_of(steps), id, fields, count, error);
}

static tl_status spawn(tl_step_world *steps, const tl_kind *kind, const tl_field_value *fields, size_t count, tl_id *id,
                       tl_error *error) {
  tl_host *host = host_of(steps);
  tl_field_value all[TL_FIELDS_MAX + 9];
  memcpy(all, fields, count * sizeof *all);
  bool is_predicted = *id && tl_server_may_predict(host->server, kind) && !tl_world_find(&host->world, *id);
  if (is_predicted) all[count++] = (tl_field_value){"id", tl_int((int64_t)*id)};
  return tl_server_spawn(host->server, kind, &(tl_given_fields){.by_name = all, .count = count}, id, error);
}

static tl_status despawn(tl_step_world *steps, tl_id id, tl_error *error) {
  return tl_host_despawn(host_of(steps), id, error);
}

static tl_status play(tl_step_world *steps, tl_id id, const char *state, const tl_play_options *options,
                      tl_error *error) {
  return tl_host_play_with(host_of(steps), id, state, options, NULL, error);
}

/* A step cannot act on a full queue, since its client would not know of it. */
static tl_status send_event(tl_step_world *steps, const char *name, const tl_field_value *fields, size_t count,
                            tl_id about, tl_error *error) {
  tl_status status = tl_host_send(host_of(steps), name, fields, count,
                                  &(tl_send_options){sizeof(tl_send_options), .about = about}, error);
  return status == TL_FULL ? TL_OK : status;
}

static uint64_t id_secret(tl_step_world *steps, tl_client_id owner) {
  const tl_session *session = tl_session_find(host_of(steps)->server, owner);
  return session ? tl_session_id_secret(session) : 0;
}

static void report(tl_step_world *steps, const char *what, const tl_error *error) {
  tl_host_log_rarely(host_of(steps), what, error->message);
}

void tl_host_start_simulation(tl_host *host) {
  static const tl_step_ops ops = {read_entity, frame_of, find_near,  set,       spawn,
                                  despawn,     play,     send_event, id_secret, report};
  host->steps.ops = &ops;
  host->steps.memory = &host->memory;
  host->steps.functions.step = host->options.step;
  host->steps.functions.step_context = host->options.step_context;
}

tl_status tl_host_set_simulation(tl_host *host, const tl_simulation *simulation, tl_error *error) {
  TL_TRY(tl_step_world_set_simulation(&host->steps, simulation, host->world.schema, error));
  tl_server_set_has_simulation(host->server, tl_has_simulation(&host->steps.functions));
  return TL_OK;
}

static bool prepare(tl_host *host) {
  host->steps.open_tick = host->world.tick + 1;
  return tl_step_world_bind(&host->steps, host->world.schema, host->options.tick_rate);
}

bool tl_host_step_avatar(tl_host *host, tl_id avatar, const tl_state *input, int64_t tick, uint64_t sequence) {
  if (!prepare(host)) return false;
  tl_run_step(&host->steps, avatar, input, tick, sequence);
  return host->steps.has_side_effects;
}

/* Most ticks simulate the same entities as the last, and then nothing is sorted. False when out of memory. */
static bool list_simulated(tl_host *host) {
  const tl_world *world = &host->world;
  tl_simulated_entities *list = &host->simulated;
  uint32_t count = 0;
  bool is_same = true;
  for (uint32_t index = 1; index < world->entities.count; index++) {
    const tl_entity *entity = &world->entities.items[index];
    if (!tl_is_live(entity) || !host->steps.by_kind[entity->kind]) continue;
    if (!tl_reserve(&host->memory, &list->unsorted, count + 1)) return list->unsorted.count = 0, false;
    tl_ranked *place = &list->unsorted.items[count++];
    is_same = is_same && place->rank == (int64_t)entity->id && place->item == entity->kind;
    *place = (tl_ranked){(int64_t)entity->id, entity->kind};
  }
  if (is_same && count == list->unsorted.count) return true;
  tl_heap *heap = &host->steps.found;
  heap->count = list->unsorted.count = list->sorted.count = 0;
  if (!tl_reserve(&host->memory, heap, count) || !tl_reserve(&host->memory, &list->sorted, count)) return false;
  for (uint32_t i = 0; i < count; i++)
    tl_heap_push(&host->memory, heap, list->unsorted.items[i].rank, list->unsorted.items[i].item);
  while (heap->count) list->sorted.items[list->sorted.count++] = tl_heap_pop(heap);
  list->unsorted.count = count;
  return true;
}

void tl_host_run_simulation(tl_host *host) {
  if (!tl_has_simulation(&host->steps.functions) || !prepare(host)) return;
  if (host->steps.functions.simulation.kind_count && list_simulated(host))
    for (uint32_t i = 0; i < host->simulated.sorted.count; i++) {
      tl_ranked entity = host->simulated.sorted.items[i];
      tl_run_simulate(&host->steps, (tl_id)entity.rank, &host->world.schema->kinds.items[entity.item]);
    }
  tl_run_physics(&host->steps);
}
